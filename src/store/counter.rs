//! Counters that start again after a fixed time.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::{Kind, Record, Store, StoreError, WhenFull};
use crate::system::clock;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Count {
    pub value: u64,
    pub resets_at: SystemTime,
}

impl Record for Count {
    const KIND: Kind = Kind::plain("counter", 1_000_000, WhenFull::Refuse);
}

impl Store {
    /// Adds to a counter, which stays at 0 or above. It starts again `window` after its first addition.
    pub async fn add(&self, name: &str, amount: i64, window: Duration) -> Result<Count, StoreError> {
        let added = self.update(name, |count: Option<Count>| {
            let now = clock::now();
            let count = count.unwrap_or(Count { value: 0, resets_at: now + window });
            let left = count.resets_at.duration_since(now).unwrap_or_default();
            Some((Count { value: count.value.saturating_add_signed(amount), ..count }, left))
        });
        added.await?.ok_or(StoreError::Busy)
    }
}
