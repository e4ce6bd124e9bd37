//! What outlives a process: records by kind and key, in a SQLite file or on Redis.
//!
//! Every record expires, and every operation is atomic among all the processes that share the store. Nothing is opened
//! until something needs it.

mod backend;
mod counter;
mod error;
mod file;
mod lease;
mod messages;
mod open;
mod record;
#[cfg(feature = "redis")]
mod redis;
#[cfg(not(feature = "redis"))]
#[path = "without_redis.rs"]
mod redis;
mod seal;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use self::backend::{Change, Condition, Id, Row};
pub use self::error::StoreError;
pub use self::lease::Lease;
pub use self::messages::Inbox;
use self::open::Shared;
pub use self::open::StoreState;
pub use self::record::{Bounds, Kind, Record, Stored, WhenFull, is_due, renewable, renewal_interval};
pub use self::redis::{OpenError, Redis};
pub use self::seal::Revision;

/// How often a change is tried while other processes get in between its read and its write.
const MAX_ATTEMPTS: usize = 100;
/// What [`Store::seal`] makes. None of it is stored.
const CARRIED: Kind = Kind::secret("carried", 0, WhenFull::Refuse);

/// Clones share it. A key may be any text, a secret too: only its digest is stored in the clear.
#[derive(Clone)]
pub struct Store(Arc<Shared>);

impl Store {
    pub async fn get<R: Record>(&self, key: &str) -> Result<Option<R>, StoreError> {
        let stored = self.row(&R::KIND, key).await?.map_or(Ok(None), |row| self.decode(&row))?;
        Ok(stored.map(|stored| stored.value))
    }

    /// It is new at each write, so what was made of a record holds for as long as this stays the same.
    pub async fn revision<R: Record>(&self, key: &str) -> Result<Option<Revision>, StoreError> {
        Ok(self.row(&R::KIND, key).await?.map(|row| Revision::of(&row.sealed)))
    }

    /// Every record of the kind, in no order.
    pub async fn list<R: Record>(&self) -> Result<Vec<Stored<R>>, StoreError> {
        let rows = self.opened().await?.list(R::KIND.name).await?;
        rows.iter().filter_map(|row| self.decode(row).transpose()).collect()
    }

    pub async fn put<R: Record>(&self, key: &str, value: &R, ttl: Duration) -> Result<(), StoreError> {
        self.put_within(key, value, ttl, R::KIND.bounds).await
    }

    /// For a kind whose bounds are a setting.
    pub async fn put_within<R: Record>(
        &self,
        key: &str,
        value: &R,
        ttl: Duration,
        bounds: Bounds,
    ) -> Result<(), StoreError> {
        let id = Id::of(key);
        let change = Change::Put { sealed: self.encode(id, key, value)?, ttl, bounds };
        self.opened().await?.change(R::KIND.name, id, Condition::Always, change).await.map(drop)
    }

    /// Writes what `change` makes of the record, with the time that it is to last. `None` leaves it as it is. `change`
    /// is asked again if another process gets in between. Gives what was written.
    pub async fn update<R: Record>(
        &self,
        key: &str,
        mut change: impl FnMut(Option<R>) -> Option<(R, Duration)>,
    ) -> Result<Option<R>, StoreError> {
        let _turn = self.0.turn(Id::of(key)).await;
        for _ in 0..MAX_ATTEMPTS {
            let row = self.row(&R::KIND, key).await?;
            let condition = row.as_ref().map_or(Condition::Absent, |row| Condition::Is(Revision::of(&row.sealed)));
            let stored = row.map_or(Ok(None), |row| self.decode(&row))?;
            let Some((value, ttl)) = change(stored.map(|stored| stored.value)) else { return Ok(None) };
            if self.write(key, &value, ttl, condition).await?.is_some() {
                return Ok(Some(value));
            }
        }
        Err(StoreError::Busy)
    }

    pub async fn remove<R: Record>(&self, key: &str) -> Result<(), StoreError> {
        self.delete(&R::KIND, key, Condition::Always).await.map(drop)
    }

    /// Encrypts what somebody else is to carry, such as a cookie. It opens only in the same `context`.
    pub fn seal(&self, context: &str, plain: &[u8]) -> Result<String, StoreError> {
        Ok(URL_SAFE_NO_PAD.encode(self.0.keys.seal(&CARRIED, Id::of(context), plain)?))
    }

    pub fn unseal(&self, context: &str, text: &str) -> Option<Vec<u8>> {
        let row = Row { id: Id::of(context), sealed: URL_SAFE_NO_PAD.decode(text).ok()? };
        self.0.keys.open(&CARRIED, &row).ok().flatten()
    }

    async fn row(&self, kind: &Kind, key: &str) -> Result<Option<Row>, StoreError> {
        self.opened().await?.read(kind.name, Id::of(key)).await
    }

    /// The new revision, where the condition held.
    async fn write<R: Record>(
        &self,
        key: &str,
        value: &R,
        ttl: Duration,
        condition: Condition,
    ) -> Result<Option<Revision>, StoreError> {
        let (id, bounds) = (Id::of(key), R::KIND.bounds);
        let sealed = self.encode(id, key, value)?;
        let revision = Revision::of(&sealed);
        let is_written = self.opened().await?.change(R::KIND.name, id, condition, Change::Put { sealed, ttl, bounds });
        Ok(is_written.await?.then_some(revision))
    }

    async fn delete(&self, kind: &Kind, key: &str, condition: Condition) -> Result<bool, StoreError> {
        self.opened().await?.change(kind.name, Id::of(key), condition, Change::Delete).await
    }

    fn encode<R: Record>(&self, id: Id, key: &str, value: &R) -> Result<Vec<u8>, StoreError> {
        let json = serde_json::to_vec(&(key, value)).map_err(|_| StoreError::Damaged(R::KIND.name.into()))?;
        self.0.keys.seal(&R::KIND, id, &json)
    }

    fn decode<R: Record>(&self, row: &Row) -> Result<Option<Stored<R>>, StoreError> {
        let Some(json) = self.0.keys.open(&R::KIND, row)? else { return Ok(None) };
        // serde's own message could quote a secret.
        let (key, value) = serde_json::from_slice(&json).map_err(|_| StoreError::Damaged(R::KIND.name.into()))?;
        Ok(Some(Stored { key, value }))
    }
}
