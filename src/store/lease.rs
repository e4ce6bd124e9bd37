//! A lock among processes, which ends by itself if its holder dies.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;
use tokio::time::Instant;

use super::backend::Condition;
use super::seal::Revision;
use super::{Kind, Record, Store, StoreError, WhenFull};

const POLL_INTERVAL: Duration = Duration::from_millis(40);

/// Held until it is dropped, or its time is up.
#[must_use]
pub struct Lease {
    store: Store,
    name: String,
    revision: Revision,
}

#[derive(Serialize, Deserialize)]
struct Held;

impl Record for Held {
    const KIND: Kind = Kind::plain("lease", 100_000, WhenFull::Refuse);
}

impl Store {
    /// Waits until nobody else holds `name`, and holds it for at most `ttl`, which the work has to end within. Read
    /// what the lease guards only after this, since the last holder may have done the work.
    pub async fn lease(&self, name: &str, ttl: Duration) -> Result<Lease, StoreError> {
        // Long enough to outlast a holder that has died.
        let deadline = Instant::now() + ttl + Duration::from_secs(1);
        while Instant::now() < deadline {
            if let Some(revision) = self.write(name, &Held, ttl, Condition::Absent).await? {
                return Ok(Lease { store: self.clone(), name: name.to_owned(), revision });
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        Err(StoreError::Busy)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let (store, name, own) = (self.store.clone(), std::mem::take(&mut self.name), Condition::Is(self.revision));
        // Where this fails, the lease expires.
        if let Ok(runtime) = Handle::try_current() {
            runtime.spawn(async move { store.delete(&Held::KIND, &name, own).await });
        }
    }
}
