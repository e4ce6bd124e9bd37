//! What a client is told when it is turned away: the challenge of RFC 6750, and the metadata of RFC 9728.

use std::fmt::Write;
use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderValue, StatusCode};
use indexmap::IndexSet;
use serde_json::json;
use url::Url;

use super::jwt::SCOPE_CLAIMS;
use crate::config::{self, Setting};

/// Clients that were given no address look here, with and without the resource's path after it.
pub const WELL_KNOWN: &str = "/.well-known/oauth-protected-resource";

/// The protected-resource metadata.
pub struct Metadata {
    /// JSON.
    pub document: Bytes,
    /// What each challenge adds, so that a client finds the document and asks for the right scopes.
    parameters: Arc<str>,
}

impl Metadata {
    /// Clients turn to the first issuer, so the resource and the scopes are those that it knows.
    pub(super) fn new(jwt: &config::Jwt, all: &[config::Jwt]) -> Self {
        let conditions = jwt.roles.iter().flat_map(|role| &role.when);
        let of_roles = conditions.filter(|(claim, _)| jwt.scopes.is_empty() && SCOPE_CLAIMS.contains(&claim.as_str()));
        let scopes = jwt.scopes.iter().chain(of_roles.map(|(_, scope)| scope)).map(String::as_str);
        let scopes = Vec::from_iter(scopes.collect::<IndexSet<_>>());
        let audience = jwt.audience.iter().min_by_key(|audience| <Url as Setting>::parse(audience).is_err());
        let audience = audience.map_or("", String::as_str);
        let resource = jwt.resource.as_ref().map_or(audience, |url| url.as_str().trim_end_matches('/'));
        Self::of(resource, &all.iter().map(|jwt| jwt.issuer.as_str()).collect::<Vec<_>>(), &scopes)
    }

    pub(super) fn of(resource: &str, issuers: &[&str], scopes: &[&str]) -> Self {
        let mut document = json!({
            "resource": resource,
            "authorization_servers": issuers,
            "bearer_methods_supported": ["header"],
        });

        let mut parameters = String::new();
        // The address comes from the configuration and never from `Host`, which the client chooses.
        if let Ok(resource) = <Url as Setting>::parse(resource) {
            let (origin, path) = (resource.origin().ascii_serialization(), resource.path().trim_end_matches('/'));
            _ = write!(parameters, r#", resource_metadata="{origin}{WELL_KNOWN}{path}""#);
        } else {
            tracing::warn!("`jwt.audience` is no URL, so clients cannot find where to get a token; set `jwt.resource`");
        }
        if !scopes.is_empty() {
            _ = write!(parameters, r#", scope="{}""#, scopes.join(" ").replace(|c| !is_quotable(c), ""));
            document["scopes_supported"] = json!(scopes);
        }
        Self { document: document.to_string().into(), parameters: parameters.into() }
    }
}

fn is_quotable(character: char) -> bool {
    matches!(character, ' '..='~') && !matches!(character, '"' | '\\')
}

/// No wording repeats anything from the token, so each can stand in a header.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum TokenError {
    #[error("this server needs a token: send the header Authorization: Bearer TOKEN")]
    Missing,
    #[error("the request has more than one Authorization header")]
    Several,
    #[error("the token is not known")]
    Unknown,
    #[error("the token is not signed with RS256, RS384, RS512, PS256, PS384, PS512, ES256, ES384 or EdDSA")]
    Algorithm,
    #[error("the token needs an extension (crit) that this server lacks")]
    Extension,
    #[error("the token is not signed by any of the issuer's keys")]
    Signature,
    #[error("the token is from another issuer (iss)")]
    Issuer,
    #[error("the token is for another audience (aud)")]
    Audience,
    #[error("the token has expired, or has no expiry (exp)")]
    Expired,
    #[error("the token is not valid yet (nbf)")]
    Early,
    #[error("the token names nobody (sub)")]
    NoSubject,
    #[error("the token's claims match no role on this server")]
    NoRole,
    #[error("the issuer's keys cannot be fetched, so no token can be checked; retry later")]
    NoKeys,
    #[error("the token has expired, or its sign-in has ended")]
    SignedOut,
    #[error("the store cannot be read, so no token can be checked; retry later")]
    NoStore,
}

impl TokenError {
    /// Its label in the metrics.
    pub fn label(self) -> &'static str {
        match self {
            Self::Missing => "missing",
            Self::Unknown | Self::Several => "unknown",
            Self::Algorithm | Self::Extension | Self::Signature => "signature",
            Self::Issuer | Self::Audience | Self::NoSubject => "claims",
            Self::Expired | Self::Early | Self::SignedOut => "expired",
            Self::NoRole => "no_role",
            Self::NoKeys => "no_keys",
            Self::NoStore => "no_store",
        }
    }
}

/// A request whose sender is not let in.
#[derive(Debug, thiserror::Error)]
#[error("{reason}")]
pub struct Unidentified {
    reason: TokenError,
    parameters: Option<Arc<str>>,
}

impl Unidentified {
    pub(super) fn new(reason: TokenError, metadata: Option<&Metadata>) -> Self {
        Self { reason, parameters: metadata.map(|metadata| metadata.parameters.clone()) }
    }

    /// With a challenge that points to this metadata.
    pub fn pointing_to(self, metadata: Option<&Metadata>) -> Self {
        Self::new(self.reason, metadata)
    }

    pub fn status(&self) -> StatusCode {
        match self.reason {
            TokenError::Several => StatusCode::BAD_REQUEST,
            TokenError::NoRole => StatusCode::FORBIDDEN,
            // A 401 would send the person to log in again, which cannot help.
            TokenError::NoKeys | TokenError::NoStore => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::UNAUTHORIZED,
        }
    }

    /// The value of `WWW-Authenticate`.
    pub fn challenge(&self) -> Option<HeaderValue> {
        let code = match self.reason {
            TokenError::NoKeys | TokenError::NoStore => return None,
            TokenError::Missing => None,
            TokenError::Several => Some("invalid_request"),
            TokenError::NoRole => Some("insufficient_scope"),
            _ => Some("invalid_token"),
        };
        let mut challenge = format!(r#"Bearer realm="tollbridge"{}"#, self.parameters.as_deref().unwrap_or_default());
        if let Some(code) = code {
            _ = write!(challenge, r#", error="{code}", error_description="{}""#, self.reason);
        }
        challenge.try_into().ok()
    }
}
