//! The bounded queue between the server and one client.
//!
//! When it is full, a notification pushes out the oldest notification, and a reply or a request waits for room. So a
//! client that stops reading costs bounded memory, and one that reads again has missed no answer.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::Notify;

use super::Frame;

pub struct Outbox {
    state: Mutex<State>,
    changed: Notify,
    capacity: usize,
    /// The drops of every outbox of the server.
    dropped: Arc<AtomicU64>,
}

#[derive(Default)]
struct State {
    queue: VecDeque<Queued>,
    phase: Phase,
    dropped: u64,
}

struct Queued {
    frame: Frame,
    droppable: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    #[default]
    Open,
    Draining,
    Closed,
}

impl Outbox {
    pub(super) fn new(capacity: usize, dropped: Arc<AtomicU64>) -> Self {
        Self { state: Mutex::default(), changed: Notify::new(), capacity: capacity.max(1), dropped }
    }

    /// Queues a notification without waiting.
    pub(super) fn push_notification(&self, frame: Frame) {
        let mut state = self.state();
        if state.phase == Phase::Closed {
            return;
        }
        state.queue.push_back(Queued { frame, droppable: true });
        if state.queue.len() > self.capacity
            && let Some(oldest) = state.queue.iter().position(|queued| queued.droppable)
        {
            state.queue.remove(oldest);
            self.count_drop(&mut state);
        }
        drop(state);
        self.changed.notify_waiters();
    }

    /// Queues a message that must not be lost. `false` means that the client has gone.
    pub async fn send(&self, frame: Frame) -> bool {
        let mut frame = Some(frame);
        let sending = self.when(|state| {
            if state.phase == Phase::Closed {
                return Some(false);
            }
            (state.queue.len() < self.capacity).then(|| {
                state.queue.extend(frame.take().map(|frame| Queued { frame, droppable: false }));
                true
            })
        });
        let sent = sending.await;
        self.changed.notify_waiters();
        sent
    }

    /// The next message, or `None` once the outbox is closed and empty. Nothing is lost if the wait is given up.
    pub async fn next(&self) -> Option<Frame> {
        let taking = self.when(|state| match state.queue.pop_front() {
            Some(queued) => Some(Some(queued.frame)),
            None => (state.phase == Phase::Closed).then_some(None),
        });
        let frame = taking.await;
        self.changed.notify_waiters();
        frame
    }

    /// The next message, where one is queued.
    pub fn take(&self) -> Option<Frame> {
        let queued = self.state().queue.pop_front()?;
        self.changed.notify_waiters();
        Some(queued.frame)
    }

    /// Waits until a message is queued, and leaves it there.
    pub async fn filled(&self) {
        self.when(|state| (!state.queue.is_empty()).then_some(())).await;
    }

    /// Waits until there is room, or nobody to send to.
    pub async fn has_capacity(&self) {
        self.when(|state| (state.queue.len() < self.capacity || state.phase == Phase::Closed).then_some(())).await;
    }

    /// Whether a message of the client has to be turned away for want of room. That counts as a drop.
    pub fn rejects_if_full(&self) -> bool {
        let mut state = self.state();
        let full = state.queue.len() >= self.capacity;
        if full {
            self.count_drop(&mut state);
        }
        full
    }

    /// The client will not be heard again: questions fail and subscriptions end, but replies still go out.
    pub fn drain(&self) {
        self.advance(Phase::Draining);
    }

    /// Takes no more messages. Those that are queued can still be read.
    pub fn close(&self) {
        self.advance(Phase::Closed);
    }

    pub async fn draining(&self) {
        self.when(|state| (state.phase >= Phase::Draining).then_some(())).await;
    }

    pub async fn closed(&self) {
        self.when(|state| (state.phase == Phase::Closed).then_some(())).await;
    }

    pub fn is_open(&self) -> bool {
        self.state().phase == Phase::Open
    }

    pub fn pending(&self) -> usize {
        self.state().queue.len()
    }

    pub fn dropped(&self) -> u64 {
        self.state().dropped
    }

    fn advance(&self, phase: Phase) {
        let mut state = self.state();
        state.phase = state.phase.max(phase);
        drop(state);
        self.changed.notify_waiters();
    }

    fn count_drop(&self, state: &mut State) {
        state.dropped += 1;
        self.dropped.fetch_add(1, Ordering::Relaxed);
    }

    async fn when<T>(&self, mut attempt: impl FnMut(&mut State) -> Option<T>) -> T {
        loop {
            // Made before the attempt, so that a change right after it is not missed.
            let changed = self.changed.notified();
            if let Some(outcome) = attempt(&mut self.state()) {
                return outcome;
            }
            changed.await;
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    fn rest(outbox: &Outbox) -> Vec<u8> {
        std::iter::from_fn(|| outbox.take()).flat_map(Frame::into_pieces).flatten().collect()
    }

    #[test]
    fn a_full_outbox_drops_its_oldest_notification_and_never_a_reply() {
        let total = Arc::<AtomicU64>::default();
        let outbox = Outbox::new(3, total.clone());
        assert_eq!(outbox.send(Frame::of(&1)).now_or_never(), Some(true));
        (2..=5).for_each(|number| outbox.push_notification(Frame::of(&number)));
        assert_eq!(rest(&outbox), b"145");
        assert_eq!((outbox.dropped(), total.load(Ordering::Relaxed)), (2, 2));
    }

    #[test]
    fn a_reply_waits_for_room_until_the_client_has_gone() {
        let outbox = Outbox::new(1, Arc::default());
        outbox.push_notification(Frame::of(&1));
        let (mut second, mut third) = (outbox.send(Frame::of(&2)).boxed(), outbox.send(Frame::of(&3)).boxed());
        assert_eq!((&mut second).now_or_never(), None);
        assert_eq!(rest(&outbox), b"1");
        assert_eq!((second.now_or_never(), (&mut third).now_or_never()), (Some(true), None));
        outbox.close();
        assert_eq!(third.now_or_never(), Some(false));
        assert_eq!(rest(&outbox), b"2");
    }
}
