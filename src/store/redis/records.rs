//! The store's records on Redis. Each is a key that expires, and each kind has an index that bounds it.

use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use redis::{Cmd, FromRedisValue, Script};

use super::{PREFIX, Redis};
use crate::store::backend::{Change, Condition, Id, Row};
use crate::store::{StoreError, WhenFull};

static CHANGE: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("change.lua")));
/// How many records of a list are fetched at once.
const BATCH_SIZE: usize = 100;

impl Redis {
    pub(in crate::store) async fn read(&self, kind: &str, id: Id) -> Result<Option<Vec<u8>>, StoreError> {
        self.ask(redis::cmd("GET").arg(format!("{}:{}", index(kind), URL_SAFE_NO_PAD.encode(id.0)))).await
    }

    pub(in crate::store) async fn list(&self, kind: &str) -> Result<Vec<Row>, StoreError> {
        let (index, mut rows) = (index(kind), Vec::new());
        let ids: Vec<String> = self.ask(redis::cmd("ZRANGE").arg(&index).arg(0).arg(-1)).await?;
        for ids in ids.chunks(BATCH_SIZE) {
            let keys: Vec<_> = ids.iter().map(|id| format!("{index}:{id}")).collect();
            let found: Vec<Option<Vec<u8>>> = self.ask(redis::cmd("MGET").arg(keys)).await?;
            rows.extend(ids.iter().zip(found).filter_map(|(id, sealed)| {
                Some(Row { id: Id(URL_SAFE_NO_PAD.decode(id).ok()?.try_into().ok()?), sealed: sealed? })
            }));
        }
        Ok(rows)
    }

    pub(in crate::store) async fn kinds(&self) -> Result<Vec<String>, StoreError> {
        self.ask(redis::cmd("SMEMBERS").arg(format!("{PREFIX}kinds"))).await
    }

    pub(in crate::store) async fn change(
        &self,
        kind: &str,
        id: Id,
        condition: Condition,
        change: Change,
    ) -> Result<bool, StoreError> {
        let mut script = CHANGE.key(index(kind));
        script.key(format!("{PREFIX}sizes:{kind}")).key(format!("{PREFIX}kinds"));
        script.arg(kind).arg(URL_SAFE_NO_PAD.encode(id.0));
        match condition {
            Condition::Always => script.arg("always"),
            Condition::Absent => script.arg("absent"),
            Condition::Is(revision) => script.arg(&revision.0[..]),
        };
        match change {
            Change::Delete => script.arg("delete"),
            Change::Reseal(sealed) => script.arg("reseal").arg(sealed),
            Change::Put { sealed, ttl, bounds } => {
                // Lua writes a larger number with an exponent, which Redis does not take.
                let ttl = ttl.as_millis().clamp(1, 10_u128.pow(13));
                script.arg("put").arg(sealed).arg(ttl.to_string()).arg(bounds.count).arg(bounds.bytes);
                script.arg(u8::from(bounds.when_full == WhenFull::Evict))
            }
        };
        let script = &script;
        match self.query(|mut connection| async move { script.invoke_async::<u8>(&mut connection).await }).await {
            Some(0) => Ok(false),
            Some(1) => Ok(true),
            Some(_) => Err(StoreError::Full(kind.to_owned())),
            None => Err(self.unreachable()),
        }
    }

    pub(super) async fn ask<T: FromRedisValue>(&self, command: &Cmd) -> Result<T, StoreError> {
        let answer = self.query(|mut connection| async move { command.query_async(&mut connection).await });
        answer.await.ok_or_else(|| self.unreachable())
    }

    fn unreachable(&self) -> StoreError {
        StoreError::Unreachable(self.address())
    }
}

fn index(kind: &str) -> String {
    format!("{PREFIX}records:{kind}")
}
