//! The thread that owns the audit file, and the queue in front of it.
//!
//! The thread takes whatever has gathered, writes it in one go and syncs once if anybody waits. So concurrent writes
//! share a sync, reads never touch the disk, and the file keeps the order in which records were handed in.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Duration;
use std::{io, mem, thread};

use tokio::sync::oneshot;

use super::file::ChainFile;

/// The most that waits for a stalled disk. Past it, records go to the log instead.
const MAX_QUEUED_BYTES: usize = 16 << 20;
/// The pause after a batch. Under load it saves each read from waking the thread.
const BATCH_INTERVAL: Duration = Duration::from_millis(5);
const SYNC_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Writer(Arc<Shared>);

#[derive(Default)]
struct Shared {
    queue: Mutex<Queue>,
    wake: Condvar,
    health: Mutex<Health>,
}

/// Since the file was opened.
#[derive(Clone, Copy, Default)]
pub struct Health {
    pub written: u64,
    /// Records that went to the log instead.
    pub lost: u64,
    pub is_failing: bool,
    pub queued_bytes: usize,
}

/// Is told whether its batch is safely on the disk.
type Waiter = Box<dyn FnOnce(bool) + Send>;

#[derive(Default)]
struct Queue {
    records: Vec<String>,
    bytes: usize,
    waiters: Vec<Waiter>,
    overflowed: u64,
    asleep: bool,
    closed: bool,
}

impl Shared {
    fn health(&self) -> MutexGuard<'_, Health> {
        self.health.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Writer {
    /// `name` is what log messages call the file.
    pub fn spawn(file: ChainFile, name: String) -> io::Result<Self> {
        let shared = Arc::new(Shared::default());
        let theirs = Arc::clone(&shared);
        thread::Builder::new().name("audit".into()).spawn(move || run(&theirs, file, &name))?;
        Ok(Self(shared))
    }

    pub fn health(&self) -> Health {
        let queued_bytes = self.0.queue().bytes;
        Health { queued_bytes, ..*self.0.health() }
    }

    /// Hands a record in without waiting for the disk.
    pub fn append(&self, record: String) {
        self.enqueue(record, None);
    }

    /// Hands a record in, and says whether it reached the disk.
    pub async fn commit(&self, record: String) -> bool {
        let (done, synced) = oneshot::channel();
        self.enqueue(record, Some(Box::new(move |safe| _ = done.send(safe))));
        let Ok(safe) = tokio::time::timeout(SYNC_TIMEOUT, synced).await else {
            tracing::error!(
                "the audit file took no record for {SYNC_TIMEOUT:?}: is its disk stalled, or its lock held?"
            );
            return false;
        };
        safe.unwrap_or(false)
    }

    /// Blocks until everything handed in so far is on the disk, or has failed.
    pub fn flush(&self) {
        let (done, synced) = mpsc::channel();
        self.0.queue().waiters.push(Box::new(move |safe| _ = done.send(safe)));
        self.0.wake.notify_one();
        if synced.recv_timeout(SYNC_TIMEOUT).is_err() {
            tracing::error!("gave up waiting for the audit file; its last records may be missing");
        }
    }

    fn enqueue(&self, record: String, waiter: Option<Waiter>) {
        let mut queue = self.0.queue();
        if queue.bytes >= MAX_QUEUED_BYTES {
            queue.overflowed += 1;
            drop(queue);
            self.0.health().lost += 1;
            return log_instead(&record);
        }
        queue.bytes += record.capacity();
        queue.records.push(record);
        let wake = mem::take(&mut queue.asleep) || waiter.is_some();
        queue.waiters.extend(waiter);
        drop(queue);
        if wake {
            self.0.wake.notify_one();
        }
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.flush();
        self.0.queue().closed = true;
        self.0.wake.notify_one();
    }
}

fn run(shared: &Shared, mut file: ChainFile, name: &str) {
    let (mut lost, mut failing) = (0, false);
    while let Some(batch) = next_batch(shared) {
        let result = file.append(&batch.records, lost, !batch.waiters.is_empty());
        let written = result.as_ref().map_or_else(|partial| partial.written, |()| batch.records.len());
        match &result {
            Err(partial) if !mem::replace(&mut failing, true) => tracing::error!(
                "cannot write the audit file {name}: {}. Writes are refused until it works again; \
                 reads go on, and are recorded in this log",
                partial.cause
            ),
            Ok(()) if written > 0 && mem::take(&mut failing) => tracing::info!("the audit file {name} works again"),
            _ => {}
        }
        if written > 0 {
            lost = 0;
        }
        lost += batch.overflowed;
        for record in batch.records.iter().skip(written) {
            log_instead(record);
            lost += 1;
        }
        let mut health = shared.health();
        health.written += written as u64;
        health.lost += batch.records.len().saturating_sub(written) as u64;
        health.is_failing = failing;
        drop(health);
        for waiter in batch.waiters {
            waiter(result.is_ok());
        }
    }
}

/// Pauses unless somebody waits for a sync, then blocks until there is work.
fn next_batch(shared: &Shared) -> Option<Queue> {
    let nobody_waits = |queue: &mut Queue| queue.waiters.is_empty() && !queue.closed;
    let (queue, _) = shared.wake.wait_timeout_while(shared.queue(), BATCH_INTERVAL, nobody_waits).ok()?;
    let idle = |queue: &mut Queue| {
        queue.asleep = queue.records.is_empty() && nobody_waits(queue);
        queue.asleep
    };
    let mut queue = shared.wake.wait_while(queue, idle).ok()?;
    (!queue.closed).then(|| mem::take(&mut *queue))
}

fn log_instead(record: &str) {
    tracing::warn!(target: "audit", record = %record, "not in the audit file");
}
