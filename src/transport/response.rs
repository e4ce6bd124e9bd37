//! The response to one POST of Streamable HTTP: plain JSON, or server-sent events where something goes before the reply.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::{FutureExt, Stream, StreamExt, stream};
use http::header::{CACHE_CONTROL, CONTENT_LENGTH, CONTENT_TYPE};
use http::{HeaderName, HeaderValue, StatusCode};

use super::Gateway;
use super::body::Accepts;
use super::session::InUse;
use crate::mcp::{Disposition, Frame, Handling, Outbox, RpcResponse, Work};

pub struct Responder {
    pub gateway: Gateway,
    pub session: Option<InUse>,
    /// What goes to the client before the reply.
    pub outbox: Arc<Outbox>,
    pub accepts: Accepts,
    pub keepalive: Duration,
    /// Up to revision 2025-11-25, a client that hangs up has not cancelled.
    pub outlives_connection: bool,
}

/// The work is polled by the connection's own task, and gets a task only if it outlives that.
struct Running {
    responder: Responder,
    work: Option<Work>,
    reply: Option<RpcResponse>,
}

impl Responder {
    pub async fn respond(self, handling: Handling) -> Response {
        let (work, reply) = match handling {
            Handling::Taken => return StatusCode::ACCEPTED.into_response(),
            Handling::Ready(reply) => (None, Some(reply)),
            Handling::Pending(work) => (Some(work), None),
        };
        let mut running = Running { responder: self, work, reply };
        running.advance().await;

        let Responder { accepts, outbox, keepalive, .. } = &running.responder;
        let plain = |reply: &mut RpcResponse| {
            (accepts.json || reply.disposition != Disposition::Answered) && outbox.pending() == 0
        };
        if let Some(reply) = running.reply.take_if(plain) {
            return json(status(reply.disposition), reply.frame);
        }
        let keepalive = *keepalive;
        let messages = stream::unfold(running, |mut running| async { Some((running.next().await?, running)) });
        event_stream(Bytes::new(), messages, keepalive)
    }

    /// Ends when the client can no longer answer a question or be told of a change.
    async fn ending(&self) {
        match &self.session {
            Some(session) => session.channel.outbox.draining().await,
            None => self.gateway.tasks().stopping().await,
        }
    }
}

impl Running {
    /// Works until there is something to send, or nothing left to do.
    async fn advance(&mut self) {
        if let Some(work) = &mut self.work {
            tokio::select! {
                biased;
                reply = work => (self.work, self.reply) = (None, reply),
                () = self.responder.outbox.filled() => {}
            }
        }
    }

    async fn next(&mut self) -> Option<Frame> {
        let outbox = self.responder.outbox.clone();
        loop {
            if let Some(frame) = outbox.take() {
                return Some(frame);
            }
            let Some(work) = &mut self.work else { return self.reply.take().map(|reply| reply.frame) };
            tokio::select! {
                biased;
                reply = work => (self.work, self.reply) = (None, reply),
                () = outbox.filled() => {}
                () = self.responder.ending(), if outbox.is_open() => outbox.drain(),
            }
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(work) = self.work.take().filter(|_| self.responder.outlives_connection) {
            self.responder.outbox.close();
            self.responder.gateway.tasks().spawn(work.map(drop));
        }
    }
}

fn status(disposition: Disposition) -> StatusCode {
    match disposition {
        Disposition::Answered => StatusCode::OK,
        Disposition::Rejected => StatusCode::BAD_REQUEST,
        Disposition::NoSuchMethod => StatusCode::NOT_FOUND,
    }
}

pub fn json(status: StatusCode, message: Frame) -> Response {
    let mut response = match message.into_single() {
        Ok(bytes) => Response::new(bytes.into()),
        Err(message) => {
            let length = HeaderValue::from(message.size());
            let pieces = stream::iter(message.into_pieces().map(Ok::<_, Infallible>));
            ([(CONTENT_LENGTH, length)], Body::from_stream(pieces)).into_response()
        }
    };
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, const { HeaderValue::from_static("application/json") });
    response
}

pub const EVENT_STREAM: &str = "text/event-stream";
/// Clients ignore it, and proxies see that the stream is alive.
pub const KEEPALIVE: Bytes = Bytes::from_static(b": keepalive\n\n");

/// Sends `opening` at once, then each message, and a comment whenever it has been quiet for `keepalive`.
pub fn event_stream(
    opening: Bytes,
    messages: impl Stream<Item = Frame> + Send + 'static,
    keepalive: Duration,
) -> Response {
    let events = stream::unfold(Box::pin(messages), move |mut messages| async move {
        let pieces = match tokio::time::timeout(keepalive, messages.next()).await {
            Ok(message) => event(message?),
            Err(_quiet) => vec![KEEPALIVE],
        };
        Some((stream::iter(pieces), messages))
    });
    let body = Body::from_stream(stream::iter([opening]).chain(events.flatten()).map(Ok::<_, Infallible>));
    // nginx would hold the events back without the last one.
    let headers = [
        (CONTENT_TYPE, EVENT_STREAM),
        (CACHE_CONTROL, "no-store"),
        (HeaderName::from_static("x-accel-buffering"), "no"),
    ];
    (headers, body).into_response()
}

fn event(message: Frame) -> Vec<Bytes> {
    let start = Bytes::from_static(b"event: message\ndata: ");
    [start].into_iter().chain(message.into_pieces()).chain([Bytes::from_static(b"\n\n")]).collect()
}
