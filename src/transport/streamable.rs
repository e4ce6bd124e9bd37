//! Streamable HTTP: sessions up to revision 2025-11-25, and the stateless revision, on one endpoint.

use std::sync::Arc;

use axum::response::{IntoResponse, Response};
use futures_util::stream;
use http::{HeaderMap, HeaderName, Method, StatusCode};

use super::body::{Accepts, Received, not_acceptable};
use super::request::{Incoming, set_trace_id};
use super::response::{EVENT_STREAM, KEEPALIVE, Responder, event_stream};
use super::session::{InUse, Transport};
use super::{Gateway, Rejection, replicas};
use crate::call::Generation;
use crate::gate::Caller;
use crate::mcp::{Connection, Message, Revision, Route, declared_revision};
use crate::system::workers;

static SESSION: HeaderName = HeaderName::from_static("mcp-session-id");

pub async fn handle(request: Incoming) -> Result<Response, Rejection> {
    let caller = request.identify().await?;
    if request.head.method == Method::POST {
        return post(request, caller).await;
    }
    let headers = &request.head.headers;
    let stateless = declared_revision(headers)?.is_some_and(Revision::is_stateless);
    // Clients probe with a bare GET, and take 405 to mean that there is no stream for them.
    if stateless || !request.generation.config().http.sessions || !headers.contains_key(&SESSION) {
        return Err(Rejection::method("POST"));
    }
    let (gateway, generation) = (&request.gateway, &request.generation);
    match request.head.method {
        Method::GET if !Accepts::of(headers).events => Err(not_acceptable(EVENT_STREAM)),
        Method::GET => Ok(listen(generation, session(gateway, generation, headers, &caller).await?)),
        Method::DELETE => end(gateway, generation, session(gateway, generation, headers, &caller).await?).await,
        _ => Err(Rejection::method("GET, POST, DELETE")),
    }
}

async fn post(mut request: Incoming, caller: Caller) -> Result<Response, Rejection> {
    let accepts = Accepts::of(&request.head.headers);
    if !accepts.json && !accepts.events {
        return Err(not_acceptable("application/json and text/event-stream"));
    }
    let memory = request.generation.share_of(&caller);
    let received = request.read_message(&memory).await?;
    if received.is_heavy() {
        return workers::run(Box::pin(answer(request, caller, received, accepts))).await;
    }
    answer(request, caller, received, accepts).await
}

async fn answer(
    request: Incoming,
    caller: Caller,
    received: Received,
    accepts: Accepts,
) -> Result<Response, Rejection> {
    let message = Message::parse(&received.bytes, &request.generation.config().limits)?;
    let (id, headers) = (message.id(), &request.head.headers);
    let route = Route::of(&message, headers).map_err(|error| error.answering(id))?;
    let declared = declared_revision(headers).ok().flatten().filter(|_| route != Route::Opens);

    let http = &request.generation.config().http;
    let (keepalive, has_sessions) = (http.keepalive, http.sessions);
    let session = if has_sessions && route == Route::Continues {
        let found = session(&request.gateway, &request.generation, headers, &caller).await;
        Some(found.map_err(|rejection| rejection.answering(id))?)
    } else {
        None
    };
    let replicated = request.generation.store().is_shared().then(|| Arc::clone(&request.generation));
    let (gateway, mut context) = request.into_context(caller, Some(&message));
    received.lend_to(&mut context);
    let opening = (has_sessions && route == Route::Opens).then(|| (gateway.channel(&context), context.clone()));
    let channel = session.as_ref().map(|session| &session.channel).or(opening.as_ref().map(|(channel, _)| channel));

    let outbox = gateway.dispatcher().outbox(&context.generation);
    if !accepts.events {
        outbox.close();
    }
    let (peer, assumed) = (channel.map(|channel| channel.peer.clone()), declared.unwrap_or(Revision::WITHOUT_HEADER));
    let trace = context.trace;
    let handling = gateway.dispatcher().receive(message, context, Connection { peer, assumed, outbox: outbox.clone() });

    let initialized = opening.filter(|(channel, _)| channel.peer.revision().is_some());
    let opened = initialized.map(|(channel, context)| gateway.open(Transport::StreamableHttp, channel, context));
    let opened = opened.transpose().map_err(|rejection| rejection.answering(id))?;
    if let Some(generation) = replicated {
        if let Some(session) = &opened {
            Box::pin(replicas::share(session, &generation)).await;
        } else if let Some(session) = &session {
            let relaying = replicas::relay(session, &generation, session.channel.peer.take_unrelayed());
            Box::pin(relaying).await.map_err(|rejection| rejection.answering(id))?;
        }
    }
    // It may be large, and the call long.
    drop(received);

    let outlives_connection = route != Route::Stateless;
    let mut response =
        Responder { gateway, session, outbox, accepts, keepalive, outlives_connection }.respond(handling).await;
    set_trace_id(&mut response, trace);
    Ok(match opened {
        Some(session) => ([(SESSION.clone(), session.id.to_string())], response).into_response(),
        None => response,
    })
}

async fn session(
    gateway: &Gateway,
    generation: &Arc<Generation>,
    headers: &HeaderMap,
    caller: &Caller,
) -> Result<InUse, Rejection> {
    let missing = "The Mcp-Session-Id header is missing. Send `initialize` first, or speak revision 2026-07-28.";
    let id = headers.get(&SESSION).ok_or_else(|| Rejection::new(StatusCode::BAD_REQUEST, missing))?;
    let id = id.to_str().unwrap_or_default();
    if generation.store().is_shared() {
        return Box::pin(gateway.find_shared(id, generation, caller)).await;
    }
    gateway.sessions().find(id, Transport::StreamableHttp, caller)
}

/// The stream of what belongs to no request.
fn listen(generation: &Generation, session: InUse) -> Response {
    let messages = stream::unfold(session, |session| async { Some((session.channel.outbox.next().await?, session)) });
    event_stream(KEEPALIVE, messages, generation.config().http.keepalive)
}

async fn end(gateway: &Gateway, generation: &Generation, session: InUse) -> Result<Response, Rejection> {
    if generation.store().is_shared() {
        Box::pin(replicas::end(&session, generation)).await?;
    }
    gateway.sessions().forget(session.id);
    session.channel.abandon();
    Ok(StatusCode::NO_CONTENT.into_response())
}
