//! Finds the store that the settings name, and opens it: checks `state_key`, and moves records off the old keys.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::{Mutex, MutexGuard, OnceCell};

use super::backend::{Backend, Change, Condition, Id};
use super::file::Database;
use super::seal::{Keys, Revision};
use super::{Kind, Redis, Store, StoreError, WhenFull};
use crate::config::{Config, Secret, StoreLocation};
use crate::secrets::Secrets;
use crate::system::shared::SharedBySettings;

/// An empty record, which opens only with the right key.
const KEY_CHECK: Kind = Kind::secret("key_check", 1, WhenFull::Refuse);
const KEY_CHECK_TTL: Duration = Duration::from_secs(400 * 24 * 3600);

/// Keeps the store open across reloads.
#[derive(Default)]
pub struct StoreState {
    stores: SharedBySettings<Settings, Shared>,
    /// By its URL alone, so that inboxes outlast a change of keys.
    redis: SharedBySettings<Secret, Redis>,
}

/// `store`, `state_key` and `old_state_keys`.
type Settings = (Option<StoreLocation>, Option<Secret>, Vec<Secret>);

pub struct Shared {
    pub keys: Keys,
    backend: Backend,
    is_required: AtomicBool,
    checked: OnceCell<()>,
    turns: [Mutex<()>; 32],
}

impl Shared {
    /// This process's updates of one record queue here, where they would otherwise make each other start again.
    pub async fn turn(&self, id: Id) -> MutexGuard<'_, ()> {
        self.turns[usize::from(id.0[0]) % self.turns.len()].lock().await
    }
}

impl StoreState {
    /// The store of this configuration. It opens nothing.
    pub fn get(&self, config: &Config, secrets: &Secrets) -> Result<Store, StoreError> {
        let settings = (config.store.clone(), config.state_key.clone(), config.old_state_keys.clone());
        let store = Store(self.stores.get_or_open(&settings, || {
            let backend = match &config.store {
                Some(StoreLocation::Redis(url)) => Backend::Redis(self.redis.get_or_open(url, || Redis::open(url))?),
                Some(StoreLocation::File(path)) => Backend::File(Database::at(Some(path.clone()))),
                None => Backend::File(Database::at(None)),
            };
            Ok::<_, StoreError>(Shared {
                keys: Keys::new(config.state_key.as_ref(), &config.old_state_keys),
                backend,
                is_required: AtomicBool::new(false),
                checked: OnceCell::new(),
                turns: Default::default(),
            })
        })?);
        let keys = config.state_key.iter().chain(&config.old_state_keys).map(Secret::expose);
        keys.chain(store.redis().and_then(|redis| redis.password())).for_each(|secret| secrets.keep(secret));
        if store.redis().is_some() {
            store.require_with_key()?;
        }
        Ok(store)
    }
}

impl Store {
    /// Has the store opened when serving starts, so that a fault shows then and not at some later call.
    pub fn require(&self) {
        self.0.is_required.store(true, Ordering::Relaxed);
    }

    /// The same, for whatever stores secrets.
    pub fn require_with_key(&self) -> Result<(), StoreError> {
        self.0.keys.can_encrypt().then(|| self.require()).ok_or(StoreError::NoKey)
    }

    /// A Redis that is down does not keep a replica from starting. It is checked when it first answers.
    pub async fn open_if_required(&self) -> Result<(), StoreError> {
        if !self.0.is_required.load(Ordering::Relaxed) {
            return Ok(());
        }
        match self.opened().await {
            Ok(_) | Err(StoreError::Unreachable(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// The connection, where the store is on Redis.
    pub fn redis(&self) -> Option<&Arc<Redis>> {
        if let Backend::Redis(redis) = &self.0.backend { Some(redis) } else { None }
    }

    pub(super) async fn opened(&self) -> Result<&Backend, StoreError> {
        self.0.checked.get_or_try_init(|| Box::pin(self.check())).await?;
        Ok(&self.0.backend)
    }

    async fn check(&self) -> Result<(), StoreError> {
        let (Shared { keys, backend, .. }, id) = (&*self.0, Id::of(""));
        if !keys.can_encrypt() {
            return backend.read(KEY_CHECK.name, id).await.map(drop);
        }
        let renew = async |condition| {
            let (sealed, bounds) = (keys.seal(&KEY_CHECK, id, &[])?, KEY_CHECK.bounds);
            backend.change(KEY_CHECK.name, id, condition, Change::Put { sealed, ttl: KEY_CHECK_TTL, bounds }).await
        };
        if renew(Condition::Absent).await? {
            return self.reseal().await;
        }
        let row = backend.read(KEY_CHECK.name, id).await?.ok_or(StoreError::Busy)?;
        keys.open(&KEY_CHECK, &row)?.ok_or_else(|| StoreError::WrongKey(backend.place()))?;
        // The check moves to the new key last, so that it never vouches for records that are still under the old one.
        self.reseal().await?;
        renew(Condition::Is(Revision::of(&row.sealed))).await.map(drop)
    }

    async fn reseal(&self) -> Result<(), StoreError> {
        let (Shared { keys, backend, .. }, mut count) = (&*self.0, 0);
        if !keys.has_old() {
            return Ok(());
        }
        for kind in backend.kinds().await?.iter().filter(|kind| *kind != KEY_CHECK.name) {
            for row in backend.list(kind).await? {
                let Some(sealed) = keys.reseal(kind, &row) else { continue };
                let unchanged = Condition::Is(Revision::of(&row.sealed));
                count += usize::from(backend.change(kind, row.id, unchanged, Change::Reseal(sealed)).await?);
            }
        }
        tracing::info!("the store is encrypted under `state_key`; {count} records were under `old_state_keys`");
        Ok(())
    }
}
