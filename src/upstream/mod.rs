//! Arguments into an HTTP request, and one attempt to send it.

mod authorization;
mod build;
mod client;
mod curl;
mod download;
mod error;
mod login_redirect;
mod send;
pub mod servers;
mod service;
mod session;
mod trace;
mod upload;

use std::sync::Arc;

use bytes::Bytes;
use http::header::CONTENT_LENGTH;
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use url::Url;

pub use self::authorization::{Authorization, CredentialField, CredentialLocation, Signer, SigningError};
pub use self::build::BuildError;
pub use self::client::{BodyError, ClientError, ClientSettings, HttpClient, basic_login, server_config};
pub use self::download::Download;
pub use self::error::{SendError, root_cause};
pub use self::login_redirect::{names_login, names_way_back};
pub use self::send::{MAX_REDIRECTS, redirect_target};
pub use self::servers::{ServerError, strip_user};
pub use self::service::{Destinations, Upstream, UpstreamError};
pub use self::session::Session;
pub use self::trace::{Trace, TraceId};
pub use self::upload::{RequestBody, Upload, UploadEncoding, UploadSource};
use crate::files::Saved;
use crate::memory::Reservation;

/// A request before credentials and fixed headers are added, so it can be shown and recorded.
#[derive(Clone, Debug)]
pub struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Option<RequestBody>,
}

impl Request {
    pub fn get(url: Url) -> Self {
        Self { method: Method::GET, url, headers: HeaderMap::new(), body: None }
    }

    /// Some servers answer 411 to a write that does not say that it is empty.
    fn declare_empty_body(&mut self) {
        let expects_body = matches!(self.method, Method::POST | Method::PUT | Method::PATCH);
        if self.body.as_ref().map_or(expects_body, |body| body.size() == 0) {
            self.headers.insert(CONTENT_LENGTH, HeaderValue::from_static("0"));
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Response {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// Decompressed.
    pub body: Bytes,
    /// The reply was still open at the timeout, and `body` is what had arrived.
    pub unfinished: bool,
    /// Where the body went, if that was a file.
    pub saved: Option<Box<Saved>>,
    /// For the body, and for what is made of it.
    pub memory: Option<Arc<Reservation>>,
}
