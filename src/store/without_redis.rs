//! The interface of Redis in a build without the feature, where no connection can be made.

#![expect(clippy::unused_async, reason = "the signatures are those of the real connection")]

use std::time::Duration;

use super::StoreError;
use super::backend::{Change, Condition, Id, Row};
use super::messages::Inboxes;
use crate::config::Secret;

#[derive(Debug, thiserror::Error)]
#[error("is set, but this build has no Redis client; build with the Cargo feature `redis`, or remove the setting")]
pub struct OpenError;

pub enum Redis {}

impl Redis {
    pub fn open(_: &Secret) -> Result<Self, OpenError> {
        Err(OpenError)
    }

    pub fn password(&self) -> Option<&str> {
        match *self {}
    }

    pub fn address(&self) -> String {
        match *self {}
    }

    pub async fn eval(&self, _: &str, _: &[&str], _: &[u64]) -> Option<Vec<u64>> {
        match *self {}
    }

    pub async fn claim(&self, _: &str, _: Duration) -> Option<bool> {
        match *self {}
    }

    pub fn health(&self) -> (bool, u64) {
        match *self {}
    }

    pub(super) fn inboxes(&self) -> &Inboxes {
        match *self {}
    }

    pub(super) async fn publish(&self, _: &[u8]) -> Result<(), StoreError> {
        match *self {}
    }

    pub(super) async fn listen(&self) {
        match *self {}
    }

    pub(super) async fn read(&self, _: &str, _: Id) -> Result<Option<Vec<u8>>, StoreError> {
        match *self {}
    }

    pub(super) async fn list(&self, _: &str) -> Result<Vec<Row>, StoreError> {
        match *self {}
    }

    pub(super) async fn kinds(&self) -> Result<Vec<String>, StoreError> {
        match *self {}
    }

    pub(super) async fn change(&self, _: &str, _: Id, _: Condition, _: Change) -> Result<bool, StoreError> {
        match *self {}
    }
}
