//! HTTP+SSE, of revision 2024-11-05: one stream carries every reply, and names the address to post messages to.

use std::time::Duration;

use axum::response::{IntoResponse, Response};
use futures_util::stream;
use http::StatusCode;

use super::Rejection;
use super::body::{Accepts, Received, not_acceptable};
use super::request::{Incoming, set_trace_id};
use super::response::{EVENT_STREAM, event_stream};
use super::session::{Connected, InUse, Transport};
use crate::gate::Caller;
use crate::mcp::Message;
use crate::system::workers;

/// Long enough for a client that reads to catch up with a burst.
const CAPACITY_TIMEOUT: Duration = Duration::from_millis(100);

pub async fn open(request: Incoming) -> Result<Response, Rejection> {
    let caller = request.identify().await?;
    request.expect("GET")?;
    if !request.generation.config().http.sessions {
        let message = format!("HTTP+SSE needs http.sessions, which is off. Use {}.", request.public_path("/mcp"));
        return Err(Rejection::new(StatusCode::NOT_FOUND, message));
    }
    if !Accepts::of(&request.head.headers).events {
        return Err(not_acceptable(EVENT_STREAM));
    }
    let (path, keepalive) = (request.public_path("/messages/"), request.generation.config().http.keepalive);
    let (gateway, context) = request.into_context(caller, None);
    let session = gateway.open(Transport::Sse, gateway.channel(&context), context)?;
    let endpoint = format!("event: endpoint\ndata: {path}?session_id={}\n\n", session.id);
    let messages =
        stream::unfold(Connected(session), |held| async { Some((held.0.channel.outbox.next().await?, held)) });
    Ok(event_stream(endpoint.into(), messages, keepalive))
}

pub async fn post(mut request: Incoming) -> Result<Response, Rejection> {
    let caller = request.identify().await?;
    request.expect("POST")?;
    let id = request.head.uri.query().unwrap_or_default().split('&').find_map(|pair| pair.strip_prefix("session_id="));
    let id = id.ok_or_else(|| {
        Rejection::new(StatusCode::BAD_REQUEST, "Post to the address that the stream's first event names.")
    })?;
    let session = request.gateway.sessions().find(id, Transport::Sse, &caller)?;

    let memory = request.generation.share_of(&caller);
    let received = request.read_message(&memory).await?;
    let (is_heavy, taking) = (received.is_heavy(), take(request, caller, session, received));
    if is_heavy { workers::run(taking).await } else { taking.await }
}

async fn take(request: Incoming, caller: Caller, session: InUse, received: Received) -> Result<Response, Rejection> {
    let message = Message::parse(&received.bytes, &request.generation.config().limits)?;
    let (_, mut context) = request.into_context(caller, Some(&message));
    received.lend_to(&mut context);
    let outbox = &session.channel.outbox;
    if message.asks_for_work()
        && tokio::time::timeout(CAPACITY_TIMEOUT, outbox.has_capacity()).await.is_err()
        && outbox.rejects_if_full()
    {
        let reason = "Too many messages wait on this session's stream (http.max_pending). Read them first.";
        return Err(Rejection::temporary(StatusCode::TOO_MANY_REQUESTS, reason).answering(message.id()));
    }
    let mut response = StatusCode::ACCEPTED.into_response();
    set_trace_id(&mut response, context.trace);
    session.channel.dispatch(message, context).await;
    Ok(response)
}
