//! WebSocket, with the subprotocol `mcp`: one JSON-RPC message in each of its own.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::FromRequestParts;
use axum::extract::ws::{CloseFrame, Message, Utf8Bytes, WebSocket, WebSocketUpgrade, close_code};
use axum::response::Response;
use bytes::Bytes;
use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use http::{HeaderMap, StatusCode};
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout};

use super::intake::Intake;
use super::request::Incoming;
use super::session::{Connected, Session, Transport};
use super::{Gateway, Rejection};
use crate::call::Context;
use crate::mcp::Outbox;
use crate::text::utf8::prefix;
use crate::upstream::Trace;

/// The library's default is made for few connections.
const READ_BUFFER_SIZE: usize = 8 << 10;
/// A close frame has no room for more.
const MAX_REASON_LENGTH: usize = 123;

pub async fn open(mut request: Incoming) -> Result<Response, Rejection> {
    let caller = request.identify().await?;
    request.expect("GET")?;
    let upgrade = WebSocketUpgrade::from_request_parts(&mut request.head, &()).await.map_err(|rejection| {
        Rejection::new(StatusCode::BAD_REQUEST, format!("This address takes a WebSocket: {}.", rejection.body_text()))
    })?;
    // Past this the connection has to end. Below it, a message over the limit gets an error like any other.
    let max_size = request.generation.config().limits.message_size.saturating_mul(2);
    let upgrade = upgrade
        .protocols(["mcp"])
        .max_message_size(max_size)
        .max_frame_size(max_size)
        .read_buffer_size(READ_BUFFER_SIZE);

    // Inside another application, the connection is not ours to count.
    let intake = request.head.extensions.remove::<Intake>();
    let (gateway, context) = request.into_context(caller, None);
    if let Some(intake) = &intake {
        intake.upgrade(&context.memory);
    }
    let (headers, source) = (context.headers.clone().unwrap_or_default(), context.source);
    let session = Connected(gateway.open(Transport::Websocket, gateway.channel(&context), context)?);
    // axum starts a task of its own, which a shutdown would not wait for.
    let (hand_over, upgraded) = oneshot::channel();
    gateway.clone().tasks().spawn(async move {
        if let Ok(socket) = upgraded.await {
            serve_connection(socket, &gateway, &session.0, &headers, source, intake.as_ref()).await;
        }
        drop(session);
    });
    Ok(upgrade.on_upgrade(async |socket| drop(hand_over.send(socket))))
}

async fn serve_connection(
    socket: WebSocket,
    gateway: &Gateway,
    session: &Session,
    headers: &Arc<HeaderMap>,
    source: Option<IpAddr>,
    intake: Option<&Intake>,
) {
    let (mut sink, mut stream) = socket.split();
    let (keepalive, idle_timeout) = {
        let generation = gateway.generation();
        let http = &generation.config().http;
        (http.keepalive, http.idle_timeout)
    };
    let max_idle = idle_timeout.max(keepalive.saturating_mul(2));
    let (code, reason) = tokio::select! {
        ending = read(&mut stream, gateway, session, headers, source, max_idle, intake) => ending,
        _ = write(&mut sink, &session.channel.outbox, keepalive, intake) => (close_code::AWAY, "The session has ended.".to_owned()),
    };
    session.channel.abandon();

    sink.send(Message::Close(Some(CloseFrame { code, reason: prefix(&reason, MAX_REASON_LENGTH).into() }))).await.ok();
    sink.close().await.ok();
}

/// Takes messages until the connection has to end, and gives the code and the reason.
async fn read(
    stream: &mut SplitStream<WebSocket>,
    gateway: &Gateway,
    session: &Session,
    headers: &Arc<HeaderMap>,
    source: Option<IpAddr>,
    max_idle: Duration,
    intake: Option<&Intake>,
) -> (u16, String) {
    loop {
        let next = timeout(max_idle, stream.next()).await;
        if let Some(intake) = intake {
            intake.has_taken_message();
        }
        let bytes = match next {
            Ok(Some(Ok(message @ (Message::Text(_) | Message::Binary(_))))) => message.into_data(),
            Ok(Some(Ok(Message::Ping(_) | Message::Pong(_)))) => continue,
            Ok(Some(Ok(Message::Close(_))) | None) => return (close_code::NORMAL, String::new()),
            Ok(Some(Err(error))) => return (close_code::POLICY, error.to_string()),
            Err(_silent) => return (close_code::AWAY, "No ping was answered (http.idle_timeout).".to_owned()),
        };
        // Each time, since a token can run out, and a reload can withdraw it or change what it allows.
        let generation = gateway.generation();
        let caller = gateway
            .identify(&generation, headers, "/ws")
            .await
            .ok()
            .filter(|caller| caller.owner() == session.owner.owner());
        let Some(caller) = caller else { return (close_code::POLICY, "The token is no longer accepted.".to_owned()) };
        session.touch();
        let context = Context::new(generation, caller, Some(headers.clone()), Trace::new());
        session.channel.take(bytes, Context { source, ..context }).await;
    }
}

async fn write(
    sink: &mut SplitSink<WebSocket, Message>,
    outbox: &Outbox,
    keepalive: Duration,
    intake: Option<&Intake>,
) -> Result<(), axum::Error> {
    let mut pinged = Instant::now();
    loop {
        // Also while messages flow, since only the answer shows that somebody is there.
        let message = match timeout(keepalive.saturating_sub(pinged.elapsed()), outbox.next()).await {
            Ok(Some(frame)) => {
                if let Some(intake) = intake {
                    intake.will_send(frame.size());
                }
                Message::Text(Utf8Bytes::try_from(frame.into_bytes()).map_err(axum::Error::new)?)
            }
            Ok(None) => return Ok(()),
            Err(_due) => {
                pinged = Instant::now();
                Message::Ping(Bytes::new())
            }
        };
        sink.send(message).await?;
    }
}
