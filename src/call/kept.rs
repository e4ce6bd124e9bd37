//! Has the kept results that a call names at hand before it runs, and those that it made in the store before it ends.

use serde_json::{Map, Value};

use super::Context;
use crate::reply::handles_in;

impl Context {
    pub(super) async fn share_kept(&self) {
        let (store, kept) = (self.generation.store(), self.generation.shaper().kept_results());
        if store.is_shared() {
            Box::pin(kept.share(store, self.kept_owner().as_str())).await;
        }
    }

    pub(super) async fn recall(&self, handle: &str) {
        let (store, kept) = (self.generation.store(), self.generation.shaper().kept_results());
        if store.is_shared() {
            Box::pin(kept.recall(store, self.kept_owner().as_str(), handle.trim(), &self.memory)).await;
        }
    }

    /// Each `{handle}` that stands for a file.
    pub(super) async fn recall_files(&self, arguments: &Map<String, Value>) {
        /// Each may cost a query.
        const MAX_HANDLES: usize = 100;
        if !self.generation.store().is_shared() || self.generation.config().files.is_none() {
            return;
        }
        let (mut unvisited, mut handles): (Vec<&Value>, Vec<String>) = (arguments.values().collect(), Vec::new());
        while let Some(value) = unvisited.pop() {
            match value {
                Value::Array(items) => unvisited.extend(items),
                Value::Object(fields) => unvisited.extend(fields.values()),
                // Some clients send an object as its JSON text.
                Value::String(text) => handles.extend(handles_in(text).take(MAX_HANDLES - handles.len())),
                _ => {}
            }
        }
        for handle in handles {
            self.recall(&handle).await;
        }
    }
}
