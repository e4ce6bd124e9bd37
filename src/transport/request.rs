//! What happens around each request: the checks of `Host` and `Origin`, CORS, and the trace id.
//!
//! These are calls around a handler and not layers, each of which would cost every request some allocations.

use std::net::IpAddr;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{NestedPath, Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, any};
use http::header::{
    ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS, ACCESS_CONTROL_ALLOW_ORIGIN,
    ACCESS_CONTROL_EXPOSE_HEADERS, ACCESS_CONTROL_MAX_AGE, ACCESS_CONTROL_REQUEST_HEADERS, VARY,
};
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};

use super::{Gateway, Rejection};
use crate::call::{Context, Generation};
use crate::gate::Caller;
use crate::mcp::{Message, Revision, declared_revision};
use crate::upstream::Trace;

static TRACEPARENT: HeaderName = HeaderName::from_static("traceparent");
static TRACE_ID: HeaderName = HeaderName::from_static("x-trace-id");

/// A request whose `Host` and `Origin` have been checked.
pub struct Incoming {
    pub gateway: Gateway,
    pub generation: Arc<Generation>,
    pub head: Parts,
    pub body: Body,
    /// The trace that its headers name.
    pub trace: Option<Trace>,
    /// Whether it comes from a page of another origin.
    pub is_cross_origin: bool,
}

impl Incoming {
    /// The path at which the client reaches a route, wherever the routes are mounted.
    pub fn public_path(&self, route: &str) -> String {
        let mount = self.head.extensions.get::<NestedPath>().map_or("", NestedPath::as_str);
        format!("{}{}", mount.trim_end_matches('/'), self.gateway.path(route))
    }

    /// `message` is the request's own, which may name a trace where the headers do not.
    pub fn into_context(self, caller: Caller, message: Option<&Message<'_>>) -> (Gateway, Context) {
        let trace = self.trace.or_else(|| message?.trace()).unwrap_or_default();
        let (source, headers) = (self.source(), Some(self.head.headers.into()));
        (self.gateway, Context { source, ..Context::new(self.generation, caller, headers, trace) })
    }

    /// The client's address, where the server or the application that it is mounted in says who connected.
    pub fn source(&self) -> Option<IpAddr> {
        super::source::of(&self.head, &self.generation.config().http.trusted_proxies)
    }

    pub fn expect(&self, method: &'static str) -> Result<(), Rejection> {
        if self.head.method == method { Ok(()) } else { Err(Rejection::method(method)) }
    }
}

/// A route for every method. The handler refuses those that it lacks, after it has asked who is there.
pub fn route<F>(handler: impl Fn(Incoming) -> F + Copy + Send + Sync + 'static) -> MethodRouter<Gateway>
where
    F: Future<Output = Result<Response, Rejection>> + Send + 'static,
{
    any(move |State(gateway), request| handle_with(gateway, request, handler))
}

pub async fn handle_with<F>(gateway: Gateway, request: Request, handler: impl FnOnce(Incoming) -> F) -> Response
where
    F: Future<Output = Result<Response, Rejection>>,
{
    let ((head, body), generation) = (request.into_parts(), gateway.generation());
    let trace = head.headers.get(&TRACEPARENT).and_then(|value| Trace::following(value.to_str().ok()?));
    let revision = declared_revision(&head.headers).ok().flatten().unwrap_or(Revision::WITHOUT_HEADER);

    let mut response = match super::origin::check(&head, generation.config(), gateway.exposure()) {
        Err(rejection) => rejection.response(revision),
        Ok(Some(origin)) if head.method == Method::OPTIONS => with_cors(origin, preflight(&head.headers)),
        Ok(origin) => {
            let incoming = Incoming { gateway, generation, head, body, trace, is_cross_origin: origin.is_some() };
            let response = handler(incoming).await.unwrap_or_else(|rejection| rejection.response(revision));
            match origin {
                Some(origin) => with_cors(origin, response),
                None => response,
            }
        }
    };
    if !response.headers().contains_key(&TRACE_ID) {
        set_trace_id(&mut response, trace.unwrap_or_else(Trace::new));
    }
    response
}

pub fn set_trace_id(response: &mut Response, trace: Trace) {
    if let Ok(id) = HeaderValue::try_from(trace.id().to_string()) {
        response.headers_mut().insert(&TRACE_ID, id);
    }
}

fn preflight(asked: &HeaderMap) -> Response {
    let allowed = [(ACCESS_CONTROL_ALLOW_METHODS, "GET, POST, DELETE"), (ACCESS_CONTROL_MAX_AGE, "600")];
    // Any header may be one that carries a caller's credential for the service.
    let headers =
        asked.get(ACCESS_CONTROL_REQUEST_HEADERS).map(|names| [(ACCESS_CONTROL_ALLOW_HEADERS, names.clone())]);
    (StatusCode::NO_CONTENT, allowed, headers, ()).into_response()
}

fn with_cors(origin: HeaderValue, response: Response) -> Response {
    let exposed = "mcp-session-id, x-trace-id, www-authenticate, retry-after";
    ([(ACCESS_CONTROL_ALLOW_ORIGIN, origin)], [(ACCESS_CONTROL_EXPOSE_HEADERS, exposed), (VARY, "origin")], response)
        .into_response()
}
