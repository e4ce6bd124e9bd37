//! Why a request got no reply. Each error names the peer and the cause, and holds no secret.

use std::error::Error;
use std::time::Duration;

use http::{Method, StatusCode};
use humantime::format_duration;
use url::Url;

use super::client::{BodyError, MAX_FETCH_SIZE, is_ca_as_server_certificate};
use super::{MAX_REDIRECTS, SigningError};

#[derive(Debug, thiserror::Error)]
pub enum SendError {
    #[error("the URL cannot be sent: {0}")]
    InvalidUrl(http::uri::InvalidUri),
    #[error("it cannot be signed: {0}")]
    Signing(SigningError),
    #[error("cannot connect to {peer}: {cause}")]
    Connect { peer: String, cause: String },
    #[error("cannot connect to {peer} within the timeout of {}", format_duration(*timeout))]
    ConnectTimeout { peer: String, timeout: Duration },
    #[error("cannot connect to {peer}: TLS: {cause}{}", tls_advice(cause))]
    Handshake { peer: String, cause: rustls::Error },
    /// An HTTP/2 server said that it did not begin the request.
    #[error("{peer} turned the request away unread")]
    Unprocessed { peer: String },
    #[error("the connection to {peer} failed before a reply: {cause}")]
    Disconnected { peer: String, cause: String },
    #[error("{peer} did not answer within the timeout of {}", format_duration(*timeout))]
    Timeout { peer: String, timeout: Duration },
    /// A timeout that was the API's own setting.
    #[error("{0}; the operator can raise it with --timeout (or `timeout`)")]
    ApiTimeout(Box<Self>),
    #[error("{peer} sent more than the limit of {} MiB", MAX_FETCH_SIZE >> 20)]
    DocumentTooLarge { peer: String },
    #[error("{origin} answered {status}, but {cause}")]
    Body { origin: String, status: StatusCode, cause: BodyError },
    #[error(
        "the service answered {status} and points to {target}, which is on another origin and was not followed; \
         the operator can allow {origin} in `redirect_origins`, or make it the base URL"
    )]
    RedirectToOtherOrigin { status: StatusCode, target: String, origin: String },
    #[error(
        "the service answered {status} and points to {target}; that was not followed, since it does not say \
         whether the {method} was carried out or is to be sent again"
    )]
    RedirectOfWrite { status: StatusCode, target: String, method: Method },
    #[error("the service answered {status} and points to its login at {target}, so it has not accepted this login")]
    RedirectToLogin { status: StatusCode, target: String },
    #[error("the service redirected more than {MAX_REDIRECTS} times, last to {target}")]
    TooManyRedirects { target: String },
    /// The first request arrived, and one that it was redirected to failed.
    #[error(transparent)]
    AfterRedirect(Box<Self>),
}

impl SendError {
    /// Whether the service may have got the request, and acted on it.
    pub fn may_have_arrived(&self) -> bool {
        match self {
            Self::InvalidUrl(_)
            | Self::Signing(_)
            | Self::RedirectToLogin { .. }
            | Self::Connect { .. }
            | Self::ConnectTimeout { .. }
            | Self::Handshake { .. }
            | Self::Unprocessed { .. } => false,
            Self::ApiTimeout(error) => error.may_have_arrived(),
            _ => true,
        }
    }

    /// Whether the connection failed in a way that another attempt may not.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Connect { .. } | Self::Unprocessed { .. } | Self::Disconnected { .. } => true,
            Self::Body { cause, .. } => matches!(cause, BodyError::Broken(_)),
            Self::AfterRedirect(error) => error.is_transient(),
            _ => false,
        }
    }

    /// For a request that had the API's timeout: names the setting, if that ran out.
    pub fn under_api_timeout(self) -> Self {
        match self {
            Self::Timeout { .. } | Self::ConnectTimeout { .. } => Self::ApiTimeout(self.into()),
            other => other,
        }
    }

    pub(super) fn body(url: &Url, status: StatusCode, cause: BodyError) -> Self {
        Self::Body { origin: url.origin().ascii_serialization(), status, cause }
    }

    pub(super) fn from_client(peer: String, error: &hyper_util::client::legacy::Error) -> Self {
        let is_unprocessed = |error: &h2::Error| {
            let is_graceful_close = error.is_go_away() && error.reason() == Some(h2::Reason::NO_ERROR);
            error.is_remote() && (is_graceful_close || error.reason() == Some(h2::Reason::REFUSED_STREAM))
        };
        match causes(error).find_map(|cause| cause.downcast_ref::<rustls::Error>()) {
            // In TLS 1.3 a client takes the handshake for finished before the server has checked its certificate.
            Some(cause) if error.is_connect() || refuses_client_certificate(cause) => {
                Self::Handshake { peer, cause: cause.clone() }
            }
            _ if error.is_connect() => Self::Connect { peer, cause: root_cause(error) },
            _ if causes(error).filter_map(|cause| cause.downcast_ref()).any(is_unprocessed) => {
                Self::Unprocessed { peer }
            }
            _ => Self::Disconnected { peer, cause: root_cause(error) },
        }
    }
}

/// An I/O error does not count the error that it wraps among its sources.
fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| match error.downcast_ref::<std::io::Error>() {
        Some(io) => io.get_ref().map(|inner| inner as _),
        None => error.source(),
    })
}

/// The innermost error's text. The outer ones only say which layer passed it on.
pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    causes(error).last().unwrap_or(error).to_string()
}

fn tls_advice(error: &rustls::Error) -> &'static str {
    use rustls::CertificateError::UnknownIssuer;
    match error {
        rustls::Error::InvalidCertificate(UnknownIssuer) => "; name a private authority with --ca-cert (or `tls.ca`)",
        _ if is_ca_as_server_certificate(error) => "; name a self-signed certificate with --ca-cert (or `tls.ca`)",
        rustls::Error::InvalidMessage(_) => "; the service may speak plain http",
        _ if refuses_client_certificate(error) => "; the service wants a client certificate that it knows (`tls.cert`)",
        _ => "",
    }
}

fn refuses_client_certificate(error: &rustls::Error) -> bool {
    use rustls::AlertDescription::{BadCertificate, CertificateExpired, CertificateRequired, UnknownCA};
    matches!(error, rustls::Error::AlertReceived(BadCertificate | CertificateExpired | CertificateRequired | UnknownCA))
}
