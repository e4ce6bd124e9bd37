//! HTTP+SSE, of revision 2024-11-05: one stream carries every reply, and names the address to post messages to.

use std::time::Duration;

use axum::response::{IntoResponse, Response};
use futures_util::stream;
use http::StatusCode;

use super::entrance::{Visit, name_trace};
use super::incoming::{Accepts, not_acceptable};
use super::session::{Connected, Kind};
use super::{Refusal, events};
use crate::mcp::Message;

/// Long enough for a client that reads to catch up with a burst.
const WAIT_FOR_ROOM: Duration = Duration::from_millis(100);

pub async fn open(visit: Visit) -> Result<Response, Refusal> {
    let caller = visit.identify().await?;
    visit.expect("GET")?;
    if !visit.generation.config().http.sessions {
        let message = format!("HTTP+SSE needs http.sessions, which is off. Use {}.", visit.public_path("/mcp"));
        return Err(Refusal::new(StatusCode::NOT_FOUND, message));
    }
    if !Accepts::of(&visit.head.headers).events {
        return Err(not_acceptable(events::MEDIA_TYPE));
    }
    let (path, keepalive) = (visit.public_path("/messages/"), visit.generation.config().http.keepalive);
    let (gateway, context) = visit.into_context(caller, None);
    let session = gateway.open(Kind::Sse, gateway.channel(&context), context)?;
    let endpoint = format!("event: endpoint\ndata: {path}?session_id={}\n\n", session.id);
    let messages =
        stream::unfold(Connected(session), |held| async { Some((held.0.channel.outbox.next().await?, held)) });
    Ok(events::stream(endpoint.into(), messages, keepalive))
}

pub async fn post(mut visit: Visit) -> Result<Response, Refusal> {
    let caller = visit.identify().await?;
    visit.expect("POST")?;
    let id = visit.head.uri.query().unwrap_or_default().split('&').find_map(|pair| pair.strip_prefix("session_id="));
    let id = id.ok_or_else(|| {
        Refusal::new(StatusCode::BAD_REQUEST, "Post to the address that the stream's first event names.")
    })?;
    let session = visit.gateway.sessions().find(id, Kind::Sse, &caller)?;

    let bytes = visit.read_message().await?;
    let message = Message::parse(&bytes, &visit.generation.config().limits)?;
    let (_, context) = visit.into_context(caller, Some(&message));
    let outbox = &session.channel.outbox;
    if message.asks_for_work()
        && tokio::time::timeout(WAIT_FOR_ROOM, outbox.room()).await.is_err()
        && outbox.turns_away()
    {
        let reason = "Too many messages wait on this session's stream (http.max_pending). Read them first.";
        return Err(Refusal::for_now(StatusCode::TOO_MANY_REQUESTS, reason).answering(message.id()));
    }
    let mut response = StatusCode::ACCEPTED.into_response();
    name_trace(&mut response, context.trace);
    session.channel.dispatch(message, context).await;
    Ok(response)
}
