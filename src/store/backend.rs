//! The few operations on bytes that a file and Redis each provide.

use std::sync::Arc;
use std::time::Duration;

use ring::digest;

use super::file::Database;
use super::seal::Revision;
use super::{Bounds, Redis, StoreError};

pub enum Backend {
    File(Arc<Database>),
    Redis(Arc<Redis>),
}

/// The SHA-256 of a record's key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Id(pub [u8; 32]);

impl Id {
    pub fn of(key: &str) -> Self {
        let mut id = [0; 32];
        id.copy_from_slice(digest::digest(&digest::SHA256, key.as_bytes()).as_ref());
        Self(id)
    }
}

pub struct Row {
    pub id: Id,
    pub sealed: Vec<u8>,
}

/// What has to be stored under the key for a change to be made.
#[derive(Clone, Copy)]
pub enum Condition {
    Always,
    Absent,
    Is(Revision),
}

pub enum Change {
    Put {
        sealed: Vec<u8>,
        ttl: Duration,
        bounds: Bounds,
    },
    /// The same record under another key. Its size and expiry stay.
    Reseal(Vec<u8>),
    Delete,
}

// Boxed, since these futures are large and would be part of every call's.
impl Backend {
    pub async fn read(&self, kind: &str, id: Id) -> Result<Option<Row>, StoreError> {
        let sealed = match self {
            Self::File(database) => Box::pin(database.read(kind, id)).await,
            Self::Redis(redis) => Box::pin(redis.read(kind, id)).await,
        };
        Ok(sealed?.map(|sealed| Row { id, sealed }))
    }

    pub async fn list(&self, kind: &str) -> Result<Vec<Row>, StoreError> {
        match self {
            Self::File(database) => Box::pin(database.list(kind)).await,
            Self::Redis(redis) => Box::pin(redis.list(kind)).await,
        }
    }

    /// The names of the kinds that may have records.
    pub async fn kinds(&self) -> Result<Vec<String>, StoreError> {
        match self {
            Self::File(database) => Box::pin(database.kinds()).await,
            Self::Redis(redis) => Box::pin(redis.kinds()).await,
        }
    }

    /// Whether the condition held.
    pub async fn change(&self, kind: &str, id: Id, condition: Condition, change: Change) -> Result<bool, StoreError> {
        match self {
            Self::File(database) => Box::pin(database.change(kind, id, condition, change)).await,
            Self::Redis(redis) => Box::pin(redis.change(kind, id, condition, change)).await,
        }
    }

    /// For messages.
    pub fn place(&self) -> String {
        match self {
            Self::File(database) => database.path().display().to_string(),
            Self::Redis(redis) => format!("on Redis at {}", redis.address()),
        }
    }
}
