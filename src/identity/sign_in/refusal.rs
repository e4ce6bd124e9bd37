//! Why a sign-in goes no further. A client gets the OAuth error, and a person the same words on a page.

use http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderValue, StatusCode};
use serde_json::json;

use super::message::{self, Response};
use crate::store::StoreError;

/// No wording repeats anything from the request. What only the operator may know is in a `source`, for the log.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("The request repeats a field, or has too many.")]
    RepeatedField,
    #[error("The request lacks {0}.")]
    MissingField(&'static str),
    #[error("The request's state is longer than {0} bytes.")]
    LongState(usize),
    #[error("The only response_type is code.")]
    ResponseType,
    #[error("The request needs PKCE, with code_challenge_method S256.")]
    Challenge,
    #[error("The request's resource is another server than {0}.")]
    Resource(String),
    #[error("The grant types are authorization_code and refresh_token.")]
    GrantType,

    #[error("The client's metadata {0}.")]
    Metadata(&'static str),
    #[error("A redirect URI {0}.")]
    BadRedirect(&'static str),
    #[error("The client is not known. Remove this server from it, and add it again.")]
    UnknownClient,
    #[error("The client's secret is missing or wrong.")]
    ClientSecret,
    #[error("The client's metadata document cannot be used.")]
    Document(#[from] super::documents::DocumentError),
    #[error("The redirect URI is not one that the client has registered.")]
    OtherRedirect,

    #[error(
        "This page has expired, or was opened in another browser. Sign-in needs cookies. Start again from your client."
    )]
    OtherBrowser,
    #[error("Access was not allowed.")]
    Denied,
    #[error("The provider did not complete the sign-in.")]
    Provider(#[from] super::provider::ProviderError),
    #[error("Your account has no role on this server. Its operator can give you one.")]
    NoRole,
    #[error("This link was made for someone else, so nothing was connected.")]
    OtherPerson,
    #[error("This link no longer leads anywhere. Call the tool again for a new one.")]
    UnknownLink,

    #[error("The code is not known, has expired, was used before, or belongs to another request.")]
    Code,
    #[error("The sign-in has ended. Sign in again.")]
    Ended,
    #[error("The provider cannot be asked whether this person may stay. Try again later.")]
    ProviderDown,
    #[error("The server cannot use its store. Try again later.")]
    Store(#[from] StoreError),
    #[error("The server has no random numbers. Try again later.")]
    NoRandomness,
}

impl Refusal {
    /// The `error` of RFC 6749, RFC 7591 or RFC 8707.
    pub fn code(&self) -> &'static str {
        match self {
            Self::RepeatedField
            | Self::MissingField(_)
            | Self::LongState(_)
            | Self::Challenge
            | Self::OtherRedirect
            | Self::OtherBrowser
            | Self::UnknownLink => "invalid_request",
            Self::ResponseType => "unsupported_response_type",
            Self::Resource(_) => "invalid_target",
            Self::GrantType => "unsupported_grant_type",
            Self::Metadata(_) => "invalid_client_metadata",
            Self::BadRedirect(_) => "invalid_redirect_uri",
            Self::UnknownClient | Self::ClientSecret | Self::Document(_) => "invalid_client",
            Self::Denied | Self::NoRole | Self::OtherPerson => "access_denied",
            Self::Provider(_) => "server_error",
            Self::Code | Self::Ended => "invalid_grant",
            Self::ProviderDown | Self::Store(_) | Self::NoRandomness => "temporarily_unavailable",
        }
    }

    pub fn status(&self) -> StatusCode {
        match self {
            Self::ClientSecret => StatusCode::UNAUTHORIZED,
            Self::Denied | Self::NoRole | Self::OtherPerson => StatusCode::FORBIDDEN,
            Self::Provider(_) => StatusCode::BAD_GATEWAY,
            Self::ProviderDown | Self::Store(_) | Self::NoRandomness => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::BAD_REQUEST,
        }
    }

    pub fn json(&self) -> Response {
        let body = json!({"error": self.code(), "error_description": self.to_string()});
        let mut response = message::json(self.status(), &body);
        let header = match self.status() {
            StatusCode::UNAUTHORIZED => Some((WWW_AUTHENTICATE, r#"Basic realm="tollbridge""#)),
            StatusCode::SERVICE_UNAVAILABLE => Some((RETRY_AFTER, "10")),
            _ => None,
        };
        response.headers_mut().extend(header.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }
}
