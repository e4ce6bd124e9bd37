//! Results that did not fit, held for a while so that their caller can read on.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use tokio::sync::OnceCell;

use super::Body;
use crate::config::Limits;
use crate::store;
use crate::system::random;

/// Each entry is charged at least this fraction of the capacity, which keeps a search of all of them cheap.
const MAX_ENTRIES: usize = 4096;
const HANDLE_PREFIX: &str = "res_";

/// The kept results of all callers. It outlives a reload, and clones share their entries.
#[derive(Clone, Default)]
pub struct KeptResults(Arc<Mutex<VecDeque<KeptEntry>>>);

/// The kept results under one configuration's limits.
#[derive(Clone)]
pub struct Kept {
    /// The least recently used is first.
    entries: KeptResults,
    pub(super) capacity: usize,
    pub(super) ttl: Duration,
}

struct KeptEntry {
    handle: String,
    owner: String,
    held: Stored,
    size: usize,
    used: Instant,
    shared: SharedAt,
}

/// When a result was last put in the store, once that is done.
type SharedAt = Arc<OnceCell<SystemTime>>;

#[derive(Clone)]
pub enum Stored {
    Whole {
        body: Arc<Body>,
        is_csv: bool,
    },
    /// A selection is evaluated again at each reading. A copy of what it picks could evict the result it came from.
    Part {
        of: String,
        select: String,
    },
}

/// What a handle stands for.
pub struct Found {
    /// The handle of the whole body.
    pub handle: String,
    pub body: Arc<Body>,
    pub is_csv: bool,
    pub select: Option<String>,
}

impl Kept {
    pub fn new(limits: &Limits, entries: KeptResults) -> Self {
        Self { entries, capacity: limits.kept_capacity(), ttl: limits.kept_ttl }
    }

    /// The new handle, unless the result is larger than the whole capacity.
    pub fn keep(&self, owner: &str, held: Stored, now: Instant) -> Option<String> {
        self.insert(owner, format!("{HANDLE_PREFIX}{:024x}", random::number()? >> 32), held, None, now)
    }

    pub(super) fn insert(
        &self,
        owner: &str,
        handle: String,
        held: Stored,
        shared: Option<SystemTime>,
        now: Instant,
    ) -> Option<String> {
        let size = match &held {
            Stored::Whole { body, .. } => match &**body {
                Body::File(file) => file.data.len(),
                other => other.size(),
            },
            Stored::Part { select, .. } => select.len(),
        };
        if size > self.capacity {
            return None;
        }
        let size = size.max(self.capacity.div_ceil(MAX_ENTRIES));
        let mut entries = self.live(now);
        // Two calls may have fetched it from the store at once.
        entries.retain(|entry| entry.handle != handle);
        while entries.iter().map(|entry| entry.size).sum::<usize>() + size > self.capacity {
            let evicted = next_to_evict(&entries, owner, size)?;
            entries.remove(evicted);
        }
        entries.push_back(KeptEntry {
            handle: handle.clone(),
            owner: owner.into(),
            held,
            size,
            used: now,
            shared: Arc::new(OnceCell::new_with(shared)),
        });
        Some(handle)
    }

    /// Another owner's handle is as good as none. Reading a result starts its lifetime anew.
    pub fn find(&self, owner: &str, handle: &str, now: Instant) -> Option<Found> {
        let mut entries = self.live(now);
        let (mut handle, mut select) = (handle.to_owned(), None);
        loop {
            let position = entries.iter().position(|entry| entry.owner == owner && entry.handle == handle)?;
            let mut entry = entries.remove(position)?;
            if entry.shared.get().is_some_and(|written| store::is_due(*written, self.ttl)) {
                entry.shared = SharedAt::default();
            }
            let held = entry.held.clone();
            entries.push_back(KeptEntry { used: now, ..entry });
            match held {
                Stored::Whole { body, is_csv } => return Some(Found { handle, body, is_csv, select }),
                Stored::Part { of, select: source } => (handle, select) = (of, Some(source)),
            }
        }
    }

    pub(super) fn held(&self, owner: &str, handle: &str, now: Instant) -> Option<Stored> {
        let entries = self.live(now);
        entries.iter().find(|entry| entry.owner == owner && entry.handle == handle).map(|entry| entry.held.clone())
    }

    pub(super) fn unshared(&self, owner: &str, now: Instant) -> Vec<(String, Stored, SharedAt)> {
        let entries = self.live(now);
        let unshared = entries.iter().filter(|entry| !entry.shared.initialized() && entry.owner == owner);
        unshared.map(|entry| (entry.handle.clone(), entry.held.clone(), Arc::clone(&entry.shared))).collect()
    }

    /// The number of results and their bytes.
    pub fn usage(&self, now: Instant) -> (usize, usize) {
        let entries = self.live(now);
        (entries.len(), entries.iter().map(|entry| entry.size).sum())
    }

    fn live(&self, now: Instant) -> MutexGuard<'_, VecDeque<KeptEntry>> {
        let mut entries = self.entries.0.lock().unwrap_or_else(PoisonError::into_inner);
        entries.retain(|entry| now.saturating_duration_since(entry.used) < self.ttl);
        entries
    }
}

/// What looks like a handle in this text.
pub fn handles_in(text: &str) -> impl Iterator<Item = String> {
    let digits = text.split(HANDLE_PREFIX).skip(1).filter_map(|rest| rest.get(..24));
    digits
        .filter(|digits| digits.bytes().all(|byte| byte.is_ascii_hexdigit()))
        .map(|digits| format!("{HANDLE_PREFIX}{digits}"))
}

/// The oldest entry of whoever would hold the most, so that one busy caller does not evict the results of the rest.
fn next_to_evict(entries: &VecDeque<KeptEntry>, newcomer: &str, size: usize) -> Option<usize> {
    let mut held = HashMap::new();
    for entry in entries {
        *held.entry(&entry.owner).or_insert(if entry.owner == newcomer { size } else { 0 }) += entry.size;
    }
    let most = held.values().max();
    entries.iter().position(|entry| held.get(&entry.owner) == most)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept(capacity: usize) -> Kept {
        Kept::new(
            &Limits { kept_size: capacity, kept_ttl: Duration::from_secs(60), ..Limits::default() },
            KeptResults::default(),
        )
    }

    fn text(size: usize) -> Stored {
        Stored::Whole { body: Arc::new(Body::Text("x".repeat(size))), is_csv: false }
    }

    #[test]
    fn a_result_expires_once_nobody_reads_it() {
        let (kept, start) = (kept(100), Instant::now());
        let handle = kept.keep("ann", text(10), start).unwrap();
        let found_after = |seconds| kept.find("ann", &handle, start + Duration::from_secs(seconds)).is_some();
        assert_eq!([found_after(59), found_after(118), found_after(178)], [true, true, false]);
    }

    #[test]
    fn a_busy_caller_evicts_only_its_own_results() {
        let (kept, now) = (kept(100), Instant::now());
        let quiet = kept.keep("ann", text(30), now).unwrap();
        let busy: Vec<_> = (0..9).map(|_| kept.keep("bob", text(30), now).unwrap()).collect();
        assert!(kept.find("ann", &quiet, now).is_some() && kept.find("bob", &quiet, now).is_none());
        assert_eq!(busy.iter().position(|handle| kept.find("bob", handle, now).is_some()), Some(7));
        assert_eq!(kept.usage(now), (3, 90));
    }

    #[test]
    fn a_result_larger_than_the_capacity_evicts_nothing() {
        let (kept, now) = (kept(100), Instant::now());
        kept.keep("ann", text(100), now).unwrap();
        assert_eq!((kept.keep("ann", text(101), now), kept.usage(now)), (None, (1, 100)));
    }

    #[test]
    fn results_outlive_a_reload() {
        let (before, now) = (kept(100), Instant::now());
        let handle = before.keep("ann", text(10), now).unwrap();
        assert!(Kept::new(&Limits::default(), before.entries).find("ann", &handle, now).is_some());
    }
}
