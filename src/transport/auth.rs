//! Who may use the routes: callers, by their tokens, and the operator.

use axum::Router;
use axum::extract::{Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use http::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use http::{HeaderMap, StatusCode};

use super::request::{Incoming, handle_with};
use super::{Exposure, Gateway, Rejection};
use crate::call::Generation;
use crate::gate::Caller;

impl Incoming {
    /// The future borrows no part of the body, which threads cannot share.
    pub fn identify(&self) -> impl Future<Output = Result<Caller, Rejection>> + Send {
        self.gateway.identify(&self.generation, &self.head.headers, self.head.uri.path())
    }
}

impl Gateway {
    pub(super) async fn identify(
        &self,
        generation: &Generation,
        headers: &HeaderMap,
        path: &str,
    ) -> Result<Caller, Rejection> {
        let config = &generation.config();
        // Such a server does not start, but a reload can take `http.allow_anonymous` away.
        if self.exposure() == Exposure::Network && !config.has_identity() && !config.http.allow_anonymous {
            let message = "No caller is configured, and beyond loopback an anonymous one needs --allow-anonymous.";
            return Err(Rejection::new(StatusCode::FORBIDDEN, message));
        }
        generation.identity().identify(headers).await.map_err(|error| {
            let rejection = Rejection::new(error.status(), format!("Refused: {error}."));
            match error.pointing_to(generation.identity().metadata(path)).challenge() {
                Some(challenge) => rejection.with(WWW_AUTHENTICATE, challenge),
                None => rejection,
            }
        })
    }

    /// Puts routes behind the checks of `Host` and `Origin`.
    pub fn checked(&self, routes: Router<Self>) -> Router<Self> {
        self.guarded(routes, |_| Ok(()))
    }

    /// Puts routes behind those checks and `http.admin_token`. On loopback with no identity, they need no token.
    pub fn admin_only(&self, routes: Router<Self>) -> Router<Self> {
        self.guarded(routes, admit)
    }

    fn guarded(&self, routes: Router<Self>, guard: fn(&Incoming) -> Result<(), Rejection>) -> Router<Self> {
        let pass = move |State(gateway), request, next: Next| {
            handle_with(gateway, request, move |request| async move {
                guard(&request)?;
                Ok::<Response, _>(next.run(Request::from_parts(request.head, request.body)).await)
            })
        };
        routes.route_layer(from_fn_with_state(self.clone(), pass))
    }
}

/// The protected-resource metadata of RFC 9728.
pub async fn metadata(request: Incoming) -> Result<Response, Rejection> {
    request.expect("GET")?;
    let metadata = request.generation.identity().metadata(request.head.uri.path());
    let metadata =
        metadata.ok_or_else(|| Rejection::new(StatusCode::NOT_FOUND, "This server takes no tokens from an issuer."))?;
    Ok(([(CONTENT_TYPE, "application/json")], metadata.document.clone()).into_response())
}

fn admit(request: &Incoming) -> Result<(), Rejection> {
    let config = &request.generation.config();
    // A browser adds a password that it has been given to requests from any page.
    if request.is_cross_origin {
        return Err(Rejection::new(StatusCode::FORBIDDEN, "Pages of other origins may not use the admin routes."));
    }
    match &config.http.admin_token {
        Some(_) if request.generation.identity().is_admin(&request.head.headers) => Ok(()),
        Some(_) => {
            Err(Rejection::new(StatusCode::UNAUTHORIZED, "Send http.admin_token as a bearer token, or as a password.")
                .with(WWW_AUTHENTICATE, r#"Bearer realm="tollbridge admin""#)
                .with(WWW_AUTHENTICATE, r#"Basic realm="tollbridge admin", charset="UTF-8""#))
        }
        None if request.gateway.exposure() == Exposure::Loopback && !config.has_identity() => Ok(()),
        None => {
            Err(Rejection::new(StatusCode::FORBIDDEN, "The admin routes are closed until http.admin_token is set."))
        }
    }
}
