//! The one way from a message to its method, whatever the transport.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all, ready};
use serde_json::value::RawValue;

use super::error::Empty;
use super::listing::ToolPages;
use super::message::Request;
use super::negotiation::{LoggingLevel, Negotiated};
use super::params::required_text;
use super::{
    Error, Message, Outbox, Peer, PeerEvent, Revision, RpcResponse, calls, lifecycle, prompts, resources, span,
    subscriptions,
};
use crate::call::{Context, Current, Generation};

/// Answers the messages of every client. Clones share their state.
#[derive(Clone)]
pub struct Dispatcher(Arc<Shared>);

struct Shared {
    current: Current,
    pages: ToolPages,
    dropped: Arc<AtomicU64>,
}

/// The way back to the client that a message comes from.
#[derive(Clone)]
pub struct Connection {
    /// `None` where nothing is kept between messages.
    pub peer: Option<Arc<Peer>>,
    /// The revision to speak where neither the message nor a handshake names one.
    pub assumed: Revision,
    pub outbox: Arc<Outbox>,
}

/// Gives the reply, or `None` where it is cancelled or has sent that itself. Dropping it cancels it too.
pub type Work = BoxFuture<'static, Option<RpcResponse>>;

pub enum Handling {
    /// The message wants no reply.
    Taken,
    Ready(RpcResponse),
    Pending(Work),
}

impl Connection {
    pub fn revision(&self) -> Revision {
        self.agreed().revision
    }

    /// The gate bounds the calls that are at a service. This also bounds subscriptions, and calls that wait for a person.
    fn with_capacity(self, context: &Context) -> Result<Self, Error> {
        let config = context.generation.config();
        let limit = config.limits.in_flight.saturating_add(config.http.max_pending);
        if self.peer.as_ref().is_some_and(|peer| peer.in_flight() >= limit) {
            let message = format!("This client has {limit} requests open (limits.in_flight plus http.max_pending).");
            return Err(Error::internal(message));
        }
        Ok(self)
    }

    fn agreed(&self) -> Negotiated {
        self.peer.as_ref().and_then(|peer| peer.negotiated()).unwrap_or_else(|| Negotiated::assumed(self.assumed))
    }
}

impl Dispatcher {
    pub fn new(current: Current) -> Self {
        Self(Arc::new(Shared { current, pages: ToolPages::default(), dropped: Arc::default() }))
    }

    pub fn current(&self) -> &Current {
        &self.0.current
    }

    pub fn outbox(&self, generation: &Generation) -> Arc<Outbox> {
        Arc::new(Outbox::new(generation.config().http.max_pending, self.0.dropped.clone()))
    }

    /// How many messages have been dropped because a client did not read.
    pub fn dropped(&self) -> u64 {
        self.0.dropped.load(Ordering::Relaxed)
    }

    pub(super) fn pages(&self) -> &ToolPages {
        &self.0.pages
    }

    /// Never waits, so messages take effect in the order in which they came.
    pub fn receive(&self, message: Message<'_>, context: Context, connection: Connection) -> Handling {
        match (message, &connection.peer) {
            (Message::Request(request), _) => return self.request(&request, context, connection),
            (Message::Batch(messages), _) => return self.batch(&messages, &context, &connection),
            (Message::Cancellation(id), Some(peer)) => peer.hear(PeerEvent::Cancel(id.to_owned())),
            (Message::Response { id: Some(id), result }, Some(peer)) => {
                peer.hear(PeerEvent::Answer { id: id.to_owned(), result: result.map(ToOwned::to_owned) });
            }
            _ => {}
        }
        Handling::Taken
    }

    fn request(&self, request: &Request<'_>, mut context: Context, connection: Connection) -> Handling {
        let agreed = connection.agreed();
        let span = span::start(request, agreed.revision, &mut context);
        let (memory, message) = (context.memory.clone(), context.message.upgrade());
        let handling = Negotiated::of(request, agreed)
            .and_then(|negotiated| self.method(request, negotiated, context, connection))
            .unwrap_or_else(|error| Handling::Ready(error.answering(Some(request.id)).reply(agreed.revision)));
        handling.map(move |reply| {
            drop(message);
            if let Some(span) = span {
                span::finish(*span, &reply);
            }
            reply.charged_to(&memory)
        })
    }

    fn method(
        &self,
        request: &Request<'_>,
        negotiated: Negotiated,
        context: Context,
        connection: Connection,
    ) -> Result<Handling, Error> {
        let (revision, stateless) = (negotiated.revision, negotiated.revision.is_stateless());
        let done = || RpcResponse::result(request.id, &Empty {});
        let reply = match (&*request.method, &connection.peer) {
            ("tools/call", _) => return calls::tool(request, negotiated, connection.with_capacity(&context)?, context),
            ("resources/read", _) => {
                return calls::resource(request, negotiated, connection.with_capacity(&context)?, context);
            }
            ("tools/list", _) => self.pages().reply(request, revision, &context)?,
            ("resources/list", _) => resources::list(request, revision, &context)?,
            ("resources/templates/list", _) => resources::templates(request, revision, &context)?,
            ("prompts/list", _) => prompts::list(request, revision, &context)?,
            ("prompts/get", _) => prompts::get(request, revision, &context)?,
            ("server/discover", _) if stateless => lifecycle::discover(request, revision, &context),
            ("subscriptions/listen", _) if stateless => {
                return subscriptions::listen(self, request, revision, connection.with_capacity(&context)?, context);
            }
            ("initialize", _) if !stateless => lifecycle::initialize(request, &context, &connection)?,
            ("ping", _) if !stateless => done(),
            ("logging/setLevel", Some(peer)) if !stateless => {
                peer.hear(PeerEvent::LogLevel(LoggingLevel::parse(request.params.level)?));
                done()
            }
            ("resources/subscribe", Some(peer)) if !stateless => {
                peer.hear(PeerEvent::Subscribe(resources::listed_uri(request, revision, &context)?.into_owned()));
                done()
            }
            ("resources/unsubscribe", Some(peer)) if !stateless => {
                peer.hear(PeerEvent::Unsubscribe(required_text(request.params.uri, "uri")?.into_owned()));
                done()
            }
            (method, _) => return Err(Error::unknown_method(method, revision)),
        };
        Ok(Handling::Ready(reply))
    }

    fn batch(&self, messages: &[&RawValue], context: &Context, connection: &Connection) -> Handling {
        let revision = connection.revision();
        if !revision.has_batches() {
            let message = format!("Revision {} has no batches: send each message by itself.", revision.name());
            return Handling::Ready(Error::invalid_request(message).reply(revision));
        }
        let (mut replies, mut size) = (Vec::new(), 0);
        for message in messages {
            // A hundred short requests could each ask for a list of megabytes.
            let is_full = size > context.generation.config().limits.message_size;
            let handling =
                batched(message, is_full).map(|message| self.receive(message, context.clone(), connection.clone()));
            match handling.unwrap_or_else(|error| Handling::Ready(error.reply(revision))) {
                Handling::Taken => {}
                Handling::Pending(work) => replies.push(work),
                Handling::Ready(reply) => {
                    size += reply.frame.size();
                    replies.push(ready(Some(reply)).boxed());
                }
            }
        }
        if replies.is_empty() {
            return Handling::Taken;
        }
        Handling::Pending(join_all(replies).map(|replies| RpcResponse::joined(replies.into_iter().flatten())).boxed())
    }
}

fn batched(message: &RawValue, is_full: bool) -> Result<Message<'_>, Error> {
    match Message::single(message.get())? {
        // A stateless request would get past the check of its headers.
        Message::Request(request) if request.method == "initialize" || request.params.meta.revision().is_some() => {
            Err(Error::invalid_request("This request cannot be part of a batch.").answering(Some(request.id)))
        }
        Message::Request(request) if is_full => {
            let message = "The batch's replies are past limits.message_size. Send this request by itself.";
            Err(Error::invalid_request(message).answering(Some(request.id)))
        }
        message => Ok(message),
    }
}

impl Handling {
    fn map(self, finish: impl FnOnce(RpcResponse) -> RpcResponse + Send + 'static) -> Self {
        match self {
            Self::Taken => Self::Taken,
            Self::Ready(reply) => Self::Ready(finish(reply)),
            Self::Pending(work) => Self::Pending(work.map(|reply| reply.map(finish)).boxed()),
        }
    }

    /// Work that the client can cancel by its id, where there is a peer to remember that.
    pub(super) fn start(
        id: &RawValue,
        peer: Option<Arc<Peer>>,
        work: impl Future<Output = impl Into<Option<RpcResponse>> + 'static> + Send + 'static,
    ) -> Self {
        Self::Pending(match peer {
            Some(peer) => peer.run(id, work).map(|outcome| outcome?.into()).boxed(),
            None => work.map(Into::into).boxed(),
        })
    }
}
