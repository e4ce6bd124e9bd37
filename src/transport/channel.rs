//! A lasting link with one client, on which replies go out in the order in which they are ready.

use std::sync::Arc;

use bytes::Bytes;
use tokio_util::task::TaskTracker;

use super::body::Received;
use super::tasks::Tasks;
use crate::call::{Context, Generation, message_cost};
use crate::mcp::{Connection, Dispatcher, Error, Handling, Message, Outbox, Peer, Revision};
use crate::system::workers;

#[derive(Clone)]
pub struct Channel {
    pub peer: Arc<Peer>,
    pub outbox: Arc<Outbox>,
    dispatcher: Dispatcher,
    tasks: Tasks,
    unanswered: TaskTracker,
}

impl Channel {
    pub fn new(dispatcher: &Dispatcher, tasks: &Tasks, generation: &Generation) -> Self {
        Self {
            peer: Arc::default(),
            outbox: dispatcher.outbox(generation),
            dispatcher: dispatcher.clone(),
            tasks: tasks.clone(),
            unanswered: TaskTracker::default(),
        }
    }

    pub fn revision(&self) -> Revision {
        self.peer.revision().unwrap_or(Revision::LAST_WITH_HANDSHAKE)
    }

    fn connection(&self) -> Connection {
        Connection {
            peer: Some(self.peer.clone()),
            outbox: self.outbox.clone(),
            assumed: Revision::LAST_WITH_HANDSHAKE,
        }
    }

    /// Takes one message. It waits while the outbox is full, so a client that does not read is not read from.
    pub async fn take(&self, bytes: Bytes, context: Context) {
        // One past the limit is refused unread.
        let size = Some(bytes.len()).filter(|size| *size <= context.generation.config().limits.message_size);
        let received = match context.memory.reserve(size.map_or(0, message_cost)).await {
            Ok(memory) => Received { bytes, memory: Arc::new(memory) },
            Err(cause) => {
                let refusal = Error::out_of_memory(&cause).refusing(&bytes).reply(self.revision());
                self.outbox.send(refusal.frame).await;
                return;
            }
        };
        if received.is_heavy() {
            let channel = self.clone();
            return workers::run(Box::pin(async move { channel.parse(received, context).await })).await;
        }
        self.parse(received, context).await;
    }

    async fn parse(&self, received: Received, mut context: Context) {
        received.lend_to(&mut context);
        match Message::parse(&received.bytes, &context.generation.config().limits) {
            Ok(message) => {
                context.trace = message.trace().unwrap_or(context.trace);
                if message.asks_for_work() {
                    self.outbox.has_capacity().await;
                }
                self.dispatch(message, context).await;
            }
            Err(error) => drop(self.outbox.send(error.reply(self.revision()).frame).await),
        }
    }

    pub async fn dispatch(&self, message: Message<'_>, context: Context) {
        let unanswered = self.unanswered.token();
        match self.dispatcher.receive(message, context, self.connection()) {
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
    pub fn announce(&self, context: Context) -> impl Future<Output = ()> + Send + use<> {
        self.dispatcher.clone().announce(self.connection(), context)
    }

    /// The client will not be heard again. It still gets the replies that it waits for.
    pub async fn finish(&self) {
        self.outbox.drain();
        self.unanswered.close();
        self.unanswered.wait().await;
        self.outbox.close();
    }

    /// The client has gone, so its calls are cancelled.
    pub fn abandon(&self) {
        self.peer.cancel_all();
        self.outbox.close();
    }
}
