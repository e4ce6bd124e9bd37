//! The routes of the authorization server.

use axum::Router;
use axum::body::to_bytes;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, any};
use http::header::ORIGIN;
use http::{Method, StatusCode};
use tokio::time::timeout;

use super::request::{Incoming, handle_with};
use super::{Gateway, Rejection};
use crate::identity::sign_in::{Endpoint, Request};

/// Anybody can post here, so this is far below what a message may be.
const MAX_BODY_SIZE: usize = 16 << 10;

/// They are there whether or not `sign_in` is, since a reload may bring it.
pub fn routes(gateway: &Gateway) -> Router<Gateway> {
    let mut paths = Vec::from(Endpoint::ALL.map(|endpoint| (gateway.path(endpoint.path()), endpoint)));
    // RFC 8414 puts the metadata at the root, with the issuer's path after it.
    let root = Endpoint::Metadata.path();
    paths.push((format!("{root}/{{*issuer}}"), Endpoint::Metadata));
    paths.extend((gateway.path(root) != root).then(|| (root.to_owned(), Endpoint::Metadata)));
    paths.into_iter().fold(Router::new(), |router, (path, endpoint)| router.route(&path, route(endpoint)))
}

fn route(endpoint: Endpoint) -> MethodRouter<Gateway> {
    any(move |State(gateway), mut request: axum::extract::Request| {
        // People come to these pages from other sites. With no `Origin` there is no CORS, so no such site can read one.
        if endpoint.is_for_people() && request.method() == Method::GET {
            request.headers_mut().remove(ORIGIN);
        }
        handle_with(gateway, request, move |request| handle(request, endpoint))
    })
}

async fn handle(request: Incoming, endpoint: Endpoint) -> Result<Response, Rejection> {
    let sign_in = request.generation.identity().sign_in();
    let sign_in = sign_in.ok_or_else(|| Rejection::new(StatusCode::NOT_FOUND, "This server has no sign-in."))?;
    request.expect(endpoint.method())?;
    // `http.allowed_origins` opens the server to a client's page, which must not answer a consent page.
    if request.is_cross_origin && endpoint.is_for_people() {
        return Err(Rejection::new(StatusCode::FORBIDDEN, "Pages of other origins may not use this address."));
    }
    let reading = timeout(request.generation.config().http.idle_timeout, to_bytes(request.body, MAX_BODY_SIZE));
    let Ok(Ok(body)) = reading.await else {
        let message = format!("The request's body has to arrive whole, and be at most {MAX_BODY_SIZE} bytes.");
        return Err(Rejection::new(StatusCode::BAD_REQUEST, message));
    };
    let (headers, query) = (&request.head.headers, request.head.uri.query().unwrap_or_default());
    Ok(sign_in.answer(endpoint, &Request { headers, query, body: &body }).await.into_response())
}
