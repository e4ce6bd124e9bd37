//! The HTTP client of one service.

use std::path::PathBuf;

use http::{HeaderValue, StatusCode};
use reqwest::redirect::Policy;

use super::{root_cause, tls};
use crate::config::Api;

pub const USER_AGENT: &str = concat!("tollbridge/", env!("CARGO_PKG_VERSION"));

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error("cannot use {} as {role}: {reason}", path.display())]
    File { role: &'static str, path: PathBuf, reason: String },
    #[error("cannot set up an HTTP client: {0}")]
    Setup(String),
}

/// A client with the API's certificates and socket. It follows no redirect.
///
/// It is cheap to make, since the system's trust store is read at the first TLS handshake.
pub fn client(api: &Api) -> Result<reqwest::Client, ClientError> {
    build(api, reqwest::Client::builder())
}

/// Likewise, but it leaves a reply compressed, so that one decoder serves each way to a service.
pub(super) fn verbatim_client(api: &Api) -> Result<reqwest::Client, ClientError> {
    build(api, reqwest::Client::builder().no_gzip().no_deflate())
}

fn build(api: &Api, builder: reqwest::ClientBuilder) -> Result<reqwest::Client, ClientError> {
    let mut builder = builder
        .tls_backend_preconfigured(tls::settings(&api.tls)?)
        .redirect(Policy::none())
        .referer(false)
        .user_agent(HeaderValue::from_static(USER_AGENT));
    if let Some(path) = &api.socket {
        #[cfg(unix)]
        let local = builder.unix_socket(path.as_path());
        #[cfg(windows)]
        let local = builder.windows_named_pipe(path.as_path());
        builder = local;
    }
    // Over a socket, a proxy's password would otherwise still be sent, and to the service.
    if !api.proxy || api.socket.is_some() {
        builder = builder.no_proxy();
    }
    builder.build().map_err(|error| ClientError::Setup(error.to_string()))
}

/// Asks for tokens, keys or the like. The error completes a sentence that starts with the server's name.
pub async fn small_reply(request: reqwest::RequestBuilder) -> Result<(StatusCode, Vec<u8>), String> {
    const LARGEST: usize = 1 << 20;
    let unanswered = |error| format!("did not answer: {}", root_cause(&error));
    let (mut response, mut body) = (request.send().await.map_err(unanswered)?, Vec::new());
    while let Some(chunk) = response.chunk().await.map_err(unanswered)? {
        body.extend_from_slice(&chunk);
        if body.len() > LARGEST {
            return Err(format!("sent more than the limit of {} MiB", LARGEST >> 20));
        }
    }
    Ok((response.status(), body))
}
