//! The requests of the authorization server as its endpoints read them, and its replies to clients.

use http::header::{CACHE_CONTROL, CONTENT_TYPE, LOCATION, REFERRER_POLICY};
use http::{HeaderMap, HeaderValue, StatusCode};
use serde::Serialize;
use url::{Url, form_urlencoded};

use super::refusal::Refusal;
use crate::net::media_type::JSON;

pub struct Request<'a> {
    pub headers: &'a HeaderMap,
    pub query: &'a str,
    pub body: &'a [u8],
}

pub type Response = http::Response<String>;

/// A query or a form. By RFC 6749 an empty field counts as absent, and none is repeated.
pub struct Fields(Vec<(String, String)>);

impl Fields {
    const MAX_COUNT: usize = 64;

    pub fn parse(encoded: &[u8]) -> Result<Self, Refusal> {
        let mut fields = Self(Vec::new());
        for (name, value) in form_urlencoded::parse(encoded).filter(|(_, value)| !value.is_empty()) {
            // RFC 8707 lets `resource` repeat.
            if fields.0.len() == Self::MAX_COUNT || (name != "resource" && fields.get(&name).is_some()) {
                return Err(Refusal::RepeatedField);
            }
            fields.0.push((name.into_owned(), value.into_owned()));
        }
        Ok(fields)
    }

    pub fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(given, _)| given == name).map(|(_, value)| value.as_str())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.all(name).next()
    }

    pub fn require(&self, name: &'static str) -> Result<&str, Refusal> {
        self.get(name).ok_or(Refusal::MissingField(name))
    }
}

/// Nothing that this server says may be cached.
pub fn response(status: StatusCode, media_type: &'static str, body: String) -> Response {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

pub fn json(status: StatusCode, body: &impl Serialize) -> Response {
    response(status, JSON, serde_json::to_string(body).unwrap_or_default())
}

/// A 303, after which no browser posts its form again.
pub fn redirect(to: &Url) -> Response {
    let mut response = response(StatusCode::SEE_OTHER, "text/plain", String::new());
    response.headers_mut().extend(to.as_str().try_into().ok().map(|to| (LOCATION, to)));
    response.headers_mut().insert(REFERRER_POLICY, HeaderValue::from_static("no-referrer"));
    response
}
