//! A lasting link with one client, on which replies go out in the order in which they are ready.

use std::sync::Arc;

use http::HeaderMap;

use super::tasks::{Tally, Tasks};
use crate::call::Generation;
use crate::gate::Caller;
use crate::mcp::{Dispatcher, Error, Handling, Message, Origin, Outbox, Peer, Revision};
use crate::upstream::Trace;

pub struct Channel {
    pub peer: Arc<Peer>,
    pub outbox: Arc<Outbox>,
    dispatcher: Dispatcher,
    tasks: Tasks,
    unanswered: Tally,
}

/// A client that has been let in.
#[derive(Clone)]
pub struct Sender {
    /// The generation that let it in.
    pub generation: Arc<Generation>,
    pub caller: Caller,
    pub headers: Option<Arc<HeaderMap>>,
    /// The trace that those headers name.
    pub trace: Option<Trace>,
}

impl Sender {
    pub fn origin(self, peer: Option<Arc<Peer>>, outbox: Arc<Outbox>, assumed: Revision) -> Origin {
        let Self { generation, caller, headers, trace } = self;
        Origin { generation, caller, headers, trace: trace.unwrap_or_else(Trace::new), peer, assumed, outbox }
    }

    pub fn parse<'a>(&mut self, bytes: &'a [u8]) -> Result<Message<'a>, Error> {
        let message = Message::parse(bytes, &self.generation.config().limits)?;
        self.trace = self.trace.or_else(|| message.trace());
        Ok(message)
    }
}

impl Channel {
    pub fn new(dispatcher: &Dispatcher, tasks: &Tasks, generation: &Generation) -> Self {
        Self {
            peer: Arc::default(),
            outbox: dispatcher.outbox(generation),
            dispatcher: dispatcher.clone(),
            tasks: tasks.clone(),
            unanswered: Tally::default(),
        }
    }

    pub fn revision(&self) -> Revision {
        self.peer.revision().unwrap_or(Revision::LAST_WITH_HANDSHAKE)
    }

    pub fn origin(&self, sender: Sender) -> Origin {
        sender.origin(Some(self.peer.clone()), self.outbox.clone(), Revision::LAST_WITH_HANDSHAKE)
    }

    /// Takes one message. It waits while the outbox is full, so a client that does not read is not read from.
    pub async fn take(&self, bytes: &[u8], mut sender: Sender) {
        match sender.parse(bytes) {
            Ok(message) => {
                if message.asks_for_work() {
                    self.outbox.room().await;
                }
                self.dispatch(message, sender).await;
            }
            Err(error) => drop(self.outbox.send(error.reply(self.revision()).frame).await),
        }
    }

    pub async fn dispatch(&self, message: Message<'_>, sender: Sender) {
        let unanswered = self.unanswered.mark();
        match self.dispatcher.receive(message, self.origin(sender)) {
            Handling::Taken => {}
            Handling::Ready(reply) => drop(self.outbox.send(reply.frame).await),
            Handling::Pending(work) => {
                let outbox = self.outbox.clone();
                self.tasks.spawn(async move {
                    if let Some(reply) = work.await {
                        outbox.send(reply.frame).await;
                    }
                    drop(unanswered);
                });
            }
        }
    }

    /// Tells the client of reloads, until the channel winds down.
    pub fn announce(&self, sender: Sender) -> impl Future<Output = ()> + Send + use<> {
        self.dispatcher.clone().announce(self.origin(sender))
    }

    /// The client will not be heard again. It still gets the replies that it waits for.
    pub async fn finish(&self) {
        self.outbox.drain();
        self.unanswered.cleared().await;
        self.outbox.close();
    }

    /// The client has gone, so its calls are cancelled.
    pub fn abandon(&self) {
        self.peer.cancel_all();
        self.outbox.close();
    }
}
