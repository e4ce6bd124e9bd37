//! Why an HTTP request goes no further: a status, and a JSON-RPC error that says the same in words.

use axum::response::{IntoResponse, Response};
use http::header::{ALLOW, RETRY_AFTER};
use http::{HeaderName, HeaderValue, StatusCode};
use serde_json::value::RawValue;

use super::response::json;
use crate::mcp::{Error, Revision};

#[derive(Debug)]
pub struct Rejection(Box<Parts>);

#[derive(Debug)]
struct Parts {
    status: StatusCode,
    error: Error,
    headers: Vec<(HeaderName, HeaderValue)>,
}

impl Rejection {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self::of(status, Error::invalid_request(message))
    }

    pub(super) fn of(status: StatusCode, error: Error) -> Self {
        Self(Box::new(Parts { status, error, headers: Vec::new() }))
    }

    pub(super) fn method(allowed: &'static str) -> Self {
        Self::new(StatusCode::METHOD_NOT_ALLOWED, format!("This address takes {allowed}.")).with(ALLOW, allowed)
    }

    /// For what passes by itself.
    pub(super) fn temporary(status: StatusCode, message: impl Into<String>) -> Self {
        Self::of(status, Error::internal(message)).with(RETRY_AFTER, "1")
    }

    pub(super) fn with(mut self, name: HeaderName, value: impl TryInto<HeaderValue>) -> Self {
        self.0.headers.extend(value.try_into().map(|value| (name, value)));
        self
    }

    pub(super) fn answering(mut self, id: Option<&RawValue>) -> Self {
        self.0.error = self.0.error.answering(id);
        self
    }

    pub(super) fn response(self, revision: Revision) -> Response {
        let mut response = json(self.0.status, self.0.error.reply(revision).frame);
        for (name, value) in self.0.headers {
            response.headers_mut().append(name, value);
        }
        response
    }
}

impl From<Error> for Rejection {
    fn from(error: Error) -> Self {
        Self::of(StatusCode::BAD_REQUEST, error)
    }
}

impl IntoResponse for Rejection {
    fn into_response(self) -> Response {
        self.response(Revision::LAST_WITH_HANDSHAKE)
    }
}
