//! What an operator sees of a running server, beside the routes of the transports.

mod console;
pub mod desktop;
mod metrics;
mod status;

use axum::Router;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use http::header::{CACHE_CONTROL, CONTENT_TYPE};
use http::{StatusCode, Uri};
use serde::Serialize;

use crate::transport::{Gateway, Rejection};

/// Every route. It has no fallback, so it can be merged into another application's router or nested in it.
pub fn router(gateway: &Gateway) -> Router {
    let admin = console::routes(gateway).route(&gateway.path("/admin/runtime/mcp"), get(status::snapshot));
    gateway
        .routes()
        // Probes come by whatever address the platform has, so no host is checked.
        .route(&gateway.path("/healthz"), get(status::alive))
        .route(&gateway.path("/readyz"), get(status::ready))
        .merge(gateway.checked(Router::new().route(&gateway.path("/metrics"), get(metrics::show))))
        .merge(gateway.admin_only(admin))
        .with_state(gateway.clone())
}

fn json(value: &impl Serialize) -> Response {
    match serde_json::to_vec(value) {
        Ok(body) => ([(CONTENT_TYPE, "application/json"), (CACHE_CONTROL, "no-store")], body).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}

fn parameter(uri: &Uri, name: &str) -> Option<String> {
    let mut pairs = url::form_urlencoded::parse(uri.query()?.as_bytes());
    pairs.find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

fn number(uri: &Uri, name: &str) -> Result<Option<usize>, Rejection> {
    let number = parameter(uri, name).map(|value| value.parse()).transpose();
    number.map_err(|_| Rejection::new(StatusCode::BAD_REQUEST, format!("`{name}` must be a whole number.")))
}

/// Unlike axum's `Path`, this is not thrown by the variables of a route that ours are nested in.
fn last_segment(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}
