//! Shares work on a large API among the cores, since a desktop client waits for it at every start.

use std::num::NonZeroUsize;
use std::thread;

/// Fewer items are done before a thread has started.
const MIN_CHUNK_SIZE: usize = 200;

/// `work` done on each item, in the items' order.
pub fn map<T: Sync, U: Send>(items: &[T], work: impl Fn(&T) -> U + Sync) -> Vec<U> {
    share(items, |share| share.iter().map(&work).collect::<Vec<_>>()).into_iter().flatten().collect()
}

/// `work` done on each core's share of the items, in the items' order.
pub fn share<T: Sync, U: Send>(items: &[T], work: impl Fn(&[T]) -> U + Sync) -> Vec<U> {
    if items.len() <= MIN_CHUNK_SIZE {
        return vec![work(items)];
    }
    let cores = thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let mut shares = items.chunks(items.len().div_ceil(cores).max(MIN_CHUNK_SIZE));
    let own = shares.next().unwrap_or_default();
    thread::scope(|scope| {
        let others: Vec<_> =
            shares.map(|share| (share, thread::Builder::new().spawn_scoped(scope, || work(share)))).collect();
        let mut done = vec![work(own)];
        for (share, thread) in others {
            done.push(thread.ok().and_then(|thread| thread.join().ok()).unwrap_or_else(|| work(share)));
        }
        done
    })
}
