//! The span of one attempt to send a request, by OpenTelemetry's conventions for HTTP clients.

use crate::openapi::Operation;
use crate::telemetry::Span;
use crate::upstream::{Request, Response, SendError, Trace};

/// The URL is given by its template, since the whole of it holds arguments. Boxed, as most calls have none.
pub fn start(operation: &Operation, request: &Request, trace: Trace) -> Option<Box<Span>> {
    let mut span = Span::client(trace, || format!("{} {}", request.method, operation.path))?;
    span.set("http.request.method", request.method.to_string());
    span.set("url.template", operation.path.clone());
    span.set("server.address", request.url.host_str().unwrap_or_default().to_owned());
    span.set("server.port", i64::from(request.url.port_or_known_default().unwrap_or_default()));
    Some(Box::new(span))
}

pub fn finish(mut span: Span, outcome: &Result<Response, SendError>) {
    let error = match outcome {
        Ok(Response { status, .. }) => {
            span.set("http.response.status_code", i64::from(status.as_u16()));
            (status.as_u16() >= 400).then(|| status.as_str())
        }
        Err(SendError::ApiTimeout(_) | SendError::Timeout { .. } | SendError::ConnectTimeout { .. }) => Some("timeout"),
        Err(SendError::Connect { .. } | SendError::Handshake { .. }) => Some("connect"),
        Err(_) => Some("_OTHER"),
    };
    span.finish(error.map(str::to_owned));
}
