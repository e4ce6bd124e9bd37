//! What is stored: records, each of a kind that has a version and bounds of its own.

use std::time::{Duration, SystemTime};

use serde::Serialize;
use serde::de::DeserializeOwned;

/// A type that can be stored, as JSON. Its fields are a stored format, so a new one needs a default.
pub trait Record: Serialize + DeserializeOwned {
    const KIND: Kind;
}

#[derive(Clone, Copy, Debug)]
pub struct Kind {
    /// Lower-case words with `_`. It is stored, so it never changes.
    pub name: &'static str,
    /// Raise it when an earlier release could misread the record.
    pub version: u8,
    /// Whether it is encrypted, and so needs `state_key`.
    pub is_secret: bool,
    pub bounds: Bounds,
}

/// They hold for one kind, so a flood of it leaves the others alone.
#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    pub count: usize,
    /// Of all the records together.
    pub bytes: usize,
    pub when_full: WhenFull,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WhenFull {
    /// A new record is refused with [`StoreError::Full`](super::StoreError::Full).
    Refuse,
    /// The records that would expire first make room.
    Evict,
}

impl Kind {
    /// An encrypted kind at version 1, of at most `count` records that average at most 16 KiB.
    pub const fn secret(name: &'static str, count: usize, when_full: WhenFull) -> Self {
        let bounds = Bounds { count, bytes: count.saturating_mul(16 << 10), when_full };
        Self { name, version: 1, is_secret: true, bounds }
    }

    /// The same for what needs no `state_key`.
    pub const fn plain(name: &'static str, count: usize, when_full: WhenFull) -> Self {
        Self { is_secret: false, ..Self::secret(name, count, when_full) }
    }

    /// One that is sent between replicas, and never stored.
    pub const fn message(name: &'static str) -> Self {
        Self::secret(name, 0, WhenFull::Refuse)
    }
}

/// What lasts for `ttl` after its last use is not written at each use, but once in this time.
pub fn renewal_interval(ttl: Duration) -> Duration {
    ttl / 4
}

/// The time to store such a record for.
pub fn renewable(ttl: Duration) -> Duration {
    ttl + renewal_interval(ttl)
}

pub fn is_due(written: SystemTime, ttl: Duration) -> bool {
    written.elapsed().is_ok_and(|age| age >= renewal_interval(ttl))
}

#[derive(Clone, Debug)]
pub struct Stored<R> {
    pub key: String,
    pub value: R,
}
