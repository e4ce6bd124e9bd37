//! Streamable HTTP: sessions up to revision 2025-11-25, and the stateless revision, on one endpoint.

use axum::response::{IntoResponse, Response};
use futures_util::stream;
use http::{HeaderMap, HeaderName, Method, StatusCode};

use super::entrance::{Visit, name_trace};
use super::exchange::Exchange;
use super::incoming::{Accepts, not_acceptable};
use super::session::{InUse, Kind};
use super::{Gateway, Refusal, events};
use crate::gate::Caller;
use crate::mcp::{Connection, Message, Revision, Route, declared_revision};

static SESSION: HeaderName = HeaderName::from_static("mcp-session-id");

pub async fn handle(visit: Visit) -> Result<Response, Refusal> {
    let caller = visit.identify().await?;
    if visit.head.method == Method::POST {
        return post(visit, caller).await;
    }
    let headers = &visit.head.headers;
    let stateless = declared_revision(headers)?.is_some_and(Revision::is_stateless);
    // Clients probe with a bare GET, and take 405 to mean that there is no stream for them.
    if stateless || !visit.generation.config().http.sessions || !headers.contains_key(&SESSION) {
        return Err(Refusal::method("POST"));
    }
    match visit.head.method {
        Method::GET if !Accepts::of(headers).events => Err(not_acceptable(events::MEDIA_TYPE)),
        Method::GET => Ok(listen(&visit, session(&visit.gateway, headers, &caller)?)),
        Method::DELETE => Ok(end(&visit.gateway, &session(&visit.gateway, headers, &caller)?)),
        _ => Err(Refusal::method("GET, POST, DELETE")),
    }
}

async fn post(mut visit: Visit, caller: Caller) -> Result<Response, Refusal> {
    let accepts = Accepts::of(&visit.head.headers);
    if !accepts.json && !accepts.events {
        return Err(not_acceptable("application/json and text/event-stream"));
    }
    let bytes = visit.read_message().await?;
    let message = Message::parse(&bytes, &visit.generation.config().limits)?;
    let (id, headers) = (message.id(), &visit.head.headers);
    let route = Route::of(&message, headers).map_err(|error| error.answering(id))?;
    let declared = declared_revision(headers).ok().flatten().filter(|_| route != Route::Opens);

    let http = &visit.generation.config().http;
    let (keepalive, has_sessions) = (http.keepalive, http.sessions);
    let session = (has_sessions && route == Route::Continues).then(|| session(&visit.gateway, headers, &caller));
    let session = session.transpose().map_err(|refusal| refusal.answering(id))?;
    let (gateway, context) = visit.into_context(caller, Some(&message));
    let opening = (has_sessions && route == Route::Opens).then(|| (gateway.channel(&context), context.clone()));
    let channel = session.as_ref().map(|session| &session.channel).or(opening.as_ref().map(|(channel, _)| channel));

    let outbox = gateway.dispatcher().outbox(&context.generation);
    if !accepts.events {
        outbox.close();
    }
    let (peer, assumed) = (channel.map(|channel| channel.peer.clone()), declared.unwrap_or(Revision::WITHOUT_HEADER));
    let trace = context.trace;
    let handling = gateway.dispatcher().receive(message, context, Connection { peer, assumed, outbox: outbox.clone() });

    let greeted = opening.filter(|(channel, _)| channel.peer.revision().is_some());
    let opened = greeted.map(|(channel, context)| gateway.open(Kind::StreamableHttp, channel, context));
    let opened = opened.transpose().map_err(|refusal| refusal.answering(id))?;
    // It may be large, and the call long.
    drop(bytes);

    let outlives_connection = route != Route::Stateless;
    let mut response =
        Exchange { gateway, session, outbox, accepts, keepalive, outlives_connection }.respond(handling).await;
    name_trace(&mut response, trace);
    Ok(match opened {
        Some(session) => ([(SESSION.clone(), session.id.to_string())], response).into_response(),
        None => response,
    })
}

fn session(gateway: &Gateway, headers: &HeaderMap, caller: &Caller) -> Result<InUse, Refusal> {
    let missing = "The Mcp-Session-Id header is missing. Send `initialize` first, or speak revision 2026-07-28.";
    let id = headers.get(&SESSION).ok_or_else(|| Refusal::new(StatusCode::BAD_REQUEST, missing))?;
    gateway.sessions().find(id.to_str().unwrap_or_default(), Kind::StreamableHttp, caller)
}

/// The stream of what belongs to no request.
fn listen(visit: &Visit, session: InUse) -> Response {
    let messages = stream::unfold(session, |session| async { Some((session.channel.outbox.next().await?, session)) });
    events::stream(events::COMMENT, messages, visit.generation.config().http.keepalive)
}

fn end(gateway: &Gateway, session: &InUse) -> Response {
    gateway.sessions().forget(session.id);
    session.channel.abandon();
    StatusCode::NO_CONTENT.into_response()
}
