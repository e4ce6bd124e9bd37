//! What is remembered of one client between its messages.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;
use futures_util::FutureExt;
use futures_util::future::{AbortHandle, Abortable};
use serde_json::value::RawValue;
use tokio::sync::oneshot;

use super::id::{digits, is_same_id};
use super::negotiation::Negotiated;
use super::{Agreement, PeerEvent, Revision};

#[derive(Default)]
pub struct Peer(Mutex<State>);

#[derive(Default)]
struct State {
    agreement: Agreement,
    /// What other replicas have yet to be told. `None` where the client is this process's alone.
    unrelayed: Option<Vec<PeerEvent>>,
    /// The client's requests, by a number of ours: one that reuses an id fails no call.
    running: HashMap<u64, Running>,
    /// Our requests, by their id.
    awaited: HashMap<u64, oneshot::Sender<Option<Box<RawValue>>>>,
    last_number: u64,
}

struct Running {
    id: Box<RawValue>,
    abort: AbortHandle,
}

/// Takes a request of either side off the books when it is dropped.
pub(super) struct RequestGuard {
    peer: Arc<Peer>,
    pub number: u64,
}

impl Peer {
    pub fn revision(&self) -> Option<Revision> {
        self.negotiated().map(|negotiated| negotiated.revision)
    }

    /// The name that the client gave itself.
    pub fn client(&self) -> Option<String> {
        self.state().agreement.client.clone()
    }

    pub fn in_flight(&self) -> usize {
        self.state().running.len()
    }

    pub fn cancel_all(&self) {
        self.state().running.values().for_each(|running| running.abort.abort());
    }

    pub(super) fn negotiated(&self) -> Option<Negotiated> {
        self.state().agreement.negotiated
    }

    pub(super) fn agree(&self, negotiated: Negotiated, client: Option<String>) {
        let agreement = &mut self.state().agreement;
        (agreement.negotiated, agreement.client) = (Some(negotiated), client);
    }

    pub(super) fn subscriptions(&self) -> Vec<String> {
        self.state().agreement.subscriptions.iter().cloned().collect()
    }

    /// Makes it one of several copies. Our requests then get ids that the others are as good as sure not to use, and
    /// that any JSON reader holds exactly.
    pub fn share(&self) {
        let mut state = self.state();
        (state.unrelayed, state.last_number) = (Some(Vec::new()), fastrand::u64(1 << 32..1 << 52));
    }

    pub fn agreement(&self) -> Agreement {
        self.state().agreement.clone()
    }

    pub fn restore(&self, agreement: Agreement) {
        self.state().agreement = agreement;
    }

    pub fn take_unrelayed(&self) -> Vec<PeerEvent> {
        self.state().unrelayed.as_mut().map(std::mem::take).unwrap_or_default()
    }

    /// Takes what the client has said to this process.
    pub(super) fn hear(&self, event: PeerEvent) {
        if !self.apply(&event)
            && let Some(unrelayed) = &mut self.state().unrelayed
        {
            unrelayed.push(event);
        }
    }

    /// Says whether the event concerned this process alone.
    pub fn apply(&self, event: &PeerEvent) -> bool {
        match event {
            PeerEvent::Answer { id, result } => self.deliver(id, result.as_deref()),
            PeerEvent::Cancel(id) => self.cancel(id),
            change => {
                self.state().agreement.apply(change);
                false
            }
        }
    }

    /// Makes work cancellable from now on, even before it is first polled. Cancelled work gives `None`.
    pub(super) fn run<F: Future>(
        self: &Arc<Self>,
        id: &RawValue,
        work: F,
    ) -> impl Future<Output = Option<F::Output>> + use<F> {
        let (abort, registration) = AbortHandle::new_pair();
        let running = Running { id: id.to_owned(), abort };
        let guard = self.guard(|state, number| drop(state.running.insert(number, running)));
        Abortable::new(work, registration).map(move |outcome| {
            drop(guard);
            outcome.ok()
        })
    }

    fn cancel(&self, id: &RawValue) -> bool {
        let (state, mut is_found) = (self.state(), false);
        for running in state.running.values().filter(|running| is_same_id(&running.id, id)) {
            running.abort.abort();
            is_found = true;
        }
        is_found
    }

    /// The id for a request of ours, and where its result will arrive. An error arrives as `None`.
    pub(super) fn expect_answer(self: &Arc<Self>) -> (RequestGuard, oneshot::Receiver<Option<Box<RawValue>>>) {
        let (sender, receiver) = oneshot::channel();
        (self.guard(|state, number| drop(state.awaited.insert(number, sender))), receiver)
    }

    fn deliver(&self, id: &RawValue, result: Option<&RawValue>) -> bool {
        let sender = digits(id).parse().ok().and_then(|number| self.state().awaited.remove(&number));
        sender.is_some_and(|sender| sender.send(result.map(ToOwned::to_owned)).is_ok())
    }

    pub(super) fn awaits(&self, guard: &RequestGuard) -> bool {
        self.state().awaited.contains_key(&guard.number)
    }

    fn guard(self: &Arc<Self>, enter: impl FnOnce(&mut State, u64)) -> RequestGuard {
        let mut state = self.state();
        state.last_number += 1;
        let number = state.last_number;
        enter(&mut state, number);
        RequestGuard { peer: self.clone(), number }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for RequestGuard {
    fn drop(&mut self) {
        let mut state = self.peer.state();
        if state.running.remove(&self.number).is_none() {
            state.awaited.remove(&self.number);
        }
    }
}
