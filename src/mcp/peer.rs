//! What is remembered of one client between its messages.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;
use futures_util::FutureExt;
use futures_util::future::{AbortHandle, Abortable};
use serde_json::value::RawValue;
use tokio::sync::oneshot;

use super::Revision;
use super::id::{digits, is_same_id};
use super::negotiation::{LoggingLevel, Negotiated};

#[derive(Default)]
pub struct Peer(Mutex<State>);

#[derive(Default)]
struct State {
    /// What `initialize` settled.
    negotiated: Option<Negotiated>,
    client: Option<String>,
    subscriptions: BTreeSet<String>,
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
        self.state().client.clone()
    }

    pub fn in_flight(&self) -> usize {
        self.state().running.len()
    }

    pub fn cancel_all(&self) {
        self.state().running.values().for_each(|running| running.abort.abort());
    }

    pub(super) fn negotiated(&self) -> Option<Negotiated> {
        self.state().negotiated
    }

    pub(super) fn agree(&self, negotiated: Negotiated, client: Option<String>) {
        let mut state = self.state();
        (state.negotiated, state.client) = (Some(negotiated), client);
    }

    pub(super) fn set_log_level(&self, negotiated: Negotiated, level: LoggingLevel) {
        self.state().negotiated = Some(Negotiated { log_level: Some(level), ..negotiated });
    }

    pub(super) fn subscribe(&self, uri: &str) {
        self.state().subscriptions.insert(uri.to_owned());
    }

    pub(super) fn unsubscribe(&self, uri: &str) {
        self.state().subscriptions.remove(uri);
    }

    pub(super) fn subscriptions(&self) -> Vec<String> {
        self.state().subscriptions.iter().cloned().collect()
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

    pub(super) fn cancel(&self, id: &RawValue) {
        let state = self.state();
        state.running.values().filter(|running| is_same_id(&running.id, id)).for_each(|running| running.abort.abort());
    }

    /// The id for a request of ours, and where its result will arrive. An error arrives as `None`.
    pub(super) fn expect_answer(self: &Arc<Self>) -> (RequestGuard, oneshot::Receiver<Option<Box<RawValue>>>) {
        let (sender, receiver) = oneshot::channel();
        (self.guard(|state, number| drop(state.awaited.insert(number, sender))), receiver)
    }

    pub(super) fn deliver(&self, id: &RawValue, result: Option<&RawValue>) {
        if let Some(sender) = digits(id).parse().ok().and_then(|number| self.state().awaited.remove(&number)) {
            sender.send(result.map(ToOwned::to_owned)).ok();
        }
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
