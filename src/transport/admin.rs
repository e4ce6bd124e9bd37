//! Who may use the operator's routes.

use axum::Router;
use axum::extract::{Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use http::StatusCode;
use http::header::WWW_AUTHENTICATE;

use super::entrance::{Visit, enter};
use super::{Exposure, Gateway, Refusal};

impl Gateway {
    /// Puts routes behind the checks of `Host` and `Origin`.
    pub fn checked(&self, routes: Router<Self>) -> Router<Self> {
        self.guarded(routes, |_| Ok(()))
    }

    /// Puts routes behind those checks and `http.admin_token`. On loopback with no identity, they need no token.
    pub fn admin_only(&self, routes: Router<Self>) -> Router<Self> {
        self.guarded(routes, admit)
    }

    fn guarded(&self, routes: Router<Self>, guard: fn(&Visit) -> Result<(), Refusal>) -> Router<Self> {
        let pass = move |State(gateway), request, next: Next| {
            enter(gateway, request, move |visit| async move {
                guard(&visit)?;
                Ok::<Response, _>(next.run(Request::from_parts(visit.head, visit.body)).await)
            })
        };
        routes.route_layer(from_fn_with_state(self.clone(), pass))
    }
}

fn admit(visit: &Visit) -> Result<(), Refusal> {
    let config = &visit.generation.config();
    // A browser adds a password that it has been given to requests from any page.
    if visit.is_foreign {
        return Err(Refusal::new(StatusCode::FORBIDDEN, "Pages of other origins may not use the admin routes."));
    }
    match &config.http.admin_token {
        Some(_) if visit.generation.identity().is_admin(&visit.head.headers) => Ok(()),
        Some(_) => {
            Err(Refusal::new(StatusCode::UNAUTHORIZED, "Send http.admin_token as a bearer token, or as a password.")
                .with(WWW_AUTHENTICATE, r#"Bearer realm="tollbridge admin""#)
                .with(WWW_AUTHENTICATE, r#"Basic realm="tollbridge admin", charset="UTF-8""#))
        }
        None if visit.gateway.exposure() == Exposure::Loopback && !config.has_identity() => Ok(()),
        None => Err(Refusal::new(StatusCode::FORBIDDEN, "The admin routes are closed until http.admin_token is set.")),
    }
}
