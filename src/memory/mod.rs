//! `limits.memory`: one budget, from which whatever grows with input reserves before it allocates.
//!
//! Sizes are estimates from above, made from a length or a count before the work begins. What does not fit waits
//! briefly and is then refused, so a server under too much load sheds some and stays up.

mod buffer;
mod container;
mod ledger;
#[cfg(test)]
mod tests;

use std::fmt;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

pub use self::buffer::Buffer;
pub use self::container::default_limit;
pub use self::ledger::Account;
use self::ledger::{Ledger, is_large};

/// How long work waits for memory before it is refused.
const MAX_WAIT: Duration = Duration::from_secs(3);
/// The program itself, its threads and its queues.
const BASE: usize = 16 << 20;
/// Memory of this size is returned to the system before it is offered to other work.
const TRIM_THRESHOLD: usize = 8 << 20;

/// It has no limit until one is set. Clones share it.
#[derive(Clone, Default)]
pub struct Budget(Arc<Shared>);

#[derive(Default)]
struct Shared {
    ledger: Mutex<Ledger>,
    released: Notify,
    refusals: AtomicU64,
}

/// What one message draws on the budget through. The reservations of one share do not compete with each other.
#[derive(Clone)]
pub struct Share(Arc<ShareData>);

struct ShareData {
    budget: Budget,
    account: Option<Account>,
    /// The sum of its large reservations. It changes only under the ledger's lock.
    large: AtomicUsize,
}

/// Memory that is held until this is dropped.
#[must_use]
pub struct Reservation {
    share: Share,
    size: usize,
}

/// Completes a sentence about what needed the memory.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OutOfMemory {
    #[error("needs more memory than is free for this caller just now (limits.memory); retry in a few seconds")]
    Busy,
    #[error(
        "needs about {} MiB of memory, and limits.memory leaves {} MiB for any one thing; make it smaller",
        .needed.div_ceil(1 << 20),
        .most >> 20
    )]
    TooLarge { needed: usize, most: usize },
}

impl Budget {
    /// `set_aside` is what has a bound of its own, and so reserves nothing. A sixteenth is left to the allocator.
    pub fn set_limit(&self, limit: usize, set_aside: usize) {
        let capacity = (limit - limit / 16).saturating_sub(BASE).saturating_sub(set_aside);
        // A description that is too large for the limit should still be served.
        self.ledger().capacity = capacity.max(limit / 4);
        self.0.released.notify_waiters();
    }

    /// Without an account, it may take all that is free.
    pub fn share(&self, account: Option<Account>) -> Share {
        Share(Arc::new(ShareData { budget: self.clone(), account, large: AtomicUsize::new(0) }))
    }

    /// The bytes that are reserved, and that can be.
    pub fn usage(&self) -> (usize, usize) {
        let ledger = self.ledger();
        (ledger.used(), ledger.capacity)
    }

    pub fn refusals(&self) -> u64 {
        self.0.refusals.load(Ordering::Relaxed)
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.0.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Share {
    /// For work that no server's budget covers, such as loading.
    pub fn unlimited() -> Self {
        Budget::default().share(None)
    }

    pub async fn reserve(&self, size: usize) -> Result<Reservation, OutOfMemory> {
        let mut reservation = self.empty();
        reservation.grow_to(size).await.map(|()| reservation)
    }

    /// Counts memory that is taken already. It may overdraw the budget, and later work then waits.
    pub fn charge(&self, size: usize) -> Reservation {
        let mut reservation = self.empty();
        reservation.set(size);
        reservation
    }

    /// A reservation to grow.
    pub fn empty(&self) -> Reservation {
        Reservation { share: self.clone(), size: 0 }
    }

    pub fn account(&self) -> Option<Account> {
        self.0.account
    }

    /// The largest reservation that would be granted now.
    pub fn available(&self) -> usize {
        self.0.budget.ledger().available(self.0.account, self.0.large.load(Ordering::Relaxed))
    }

    fn record(&self, ledger: &mut Ledger, from: usize, to: usize) {
        ledger.change(self.0.account, from, to);
        let large = |size| if is_large(size) { size } else { 0 };
        self.0.large.store(self.0.large.load(Ordering::Relaxed) - large(from) + large(to), Ordering::Relaxed);
    }

    fn resize(&self, from: usize, to: usize) {
        self.record(&mut self.0.budget.ledger(), from, to);
        if to < from {
            self.0.budget.0.released.notify_waiters();
        }
    }
}

impl Reservation {
    pub fn share(&self) -> &Share {
        &self.share
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// Waits up to [`MAX_WAIT`] for the difference.
    pub async fn grow_to(&mut self, size: usize) -> Result<(), OutOfMemory> {
        let outcome = match self.attempt(size) {
            Err(OutOfMemory::Busy) => Box::pin(self.wait_for(size)).await,
            outcome => outcome,
        };
        self.counted(outcome)
    }

    /// For work that cannot wait.
    pub fn try_grow_to(&mut self, size: usize) -> Result<(), OutOfMemory> {
        let outcome = self.attempt(size);
        self.counted(outcome)
    }

    /// For work that finds its size as it goes. It grows in steps, so most calls cost a comparison.
    pub fn cover(&mut self, size: usize) -> Result<(), OutOfMemory> {
        if size <= self.size { Ok(()) } else { self.try_grow_to(size.saturating_add(size / 4).max(16 << 10)) }
    }

    /// Makes it this size, whether or not that fits.
    pub fn set(&mut self, size: usize) {
        self.share.resize(std::mem::replace(&mut self.size, size), size);
    }

    /// The same bytes, which hold this reservation for as long as any part of them lives.
    pub fn attach(self, bytes: Bytes) -> Bytes {
        struct Counted(Bytes, #[expect(dead_code, reason = "it is held for its drop")] Reservation);

        impl AsRef<[u8]> for Counted {
            fn as_ref(&self) -> &[u8] {
                &self.0
            }
        }

        Bytes::from_owner(Counted(bytes, self))
    }

    async fn wait_for(&mut self, size: usize) -> Result<(), OutOfMemory> {
        let (budget, deadline) = (self.share.0.budget.clone(), Instant::now() + MAX_WAIT);
        loop {
            // Made before the attempt, so that a release right after it is not missed.
            let released = budget.0.released.notified();
            match self.attempt(size) {
                Err(OutOfMemory::Busy) if Instant::now() < deadline => _ = timeout_at(deadline, released).await,
                outcome => return outcome,
            }
        }
    }

    fn attempt(&mut self, size: usize) -> Result<(), OutOfMemory> {
        if size > self.size {
            let ShareData { budget, account, large } = &*self.share.0;
            let mut ledger = budget.ledger();
            ledger.admit(*account, large.load(Ordering::Relaxed), self.size, size)?;
            self.share.record(&mut ledger, self.size, size);
            self.size = size;
        }
        Ok(())
    }

    fn counted(&self, outcome: Result<(), OutOfMemory>) -> Result<(), OutOfMemory> {
        outcome.inspect_err(|_| _ = self.share.0.budget.0.refusals.fetch_add(1, Ordering::Relaxed))
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let size = self.size;
        if size >= TRIM_THRESHOLD
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let share = self.share.clone();
            runtime.spawn_blocking(move || {
                trim(true);
                share.resize(size, 0);
            });
        } else if size > 0 {
            self.share.resize(size, 0);
        }
    }
}

impl fmt::Debug for Reservation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Reservation").field(&self.size).finish()
    }
}

impl fmt::Debug for Share {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Share").finish_non_exhaustive()
    }
}

/// Returns to the system the memory that has been free for some seconds, or all that is free. The allocator does
/// that by itself only while it is busy. An application that embeds the library has an allocator of its own.
#[cfg_attr(not(feature = "cli"), expect(unused_variables))]
pub fn trim(all: bool) {
    #[cfg(feature = "cli")]
    mimalloc::collect(all);
}
