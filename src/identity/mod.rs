//! From an HTTP request's `Authorization` header to a caller.

mod challenge;
mod issuer;
mod jwks;
mod jwt;
mod key;

use std::collections::HashMap;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::HeaderMap;
use http::header::AUTHORIZATION;
use subtle::ConstantTimeEq;

use self::challenge::Reason;
pub use self::challenge::{Metadata, Unidentified, WELL_KNOWN};
use self::issuer::Issuer;
use crate::config::{Config, Secret};
use crate::gate::caller::Proof;
use crate::gate::policy::Policy;
use crate::gate::{Caller, GateError, fingerprint};

pub struct Identity {
    pub local: Caller,
    pub admin: Caller,
    /// Everybody, where no identity is configured.
    anonymous: Option<Caller>,
    /// Looked up by digest, so the time that it takes says nothing about how near a guess was.
    by_token: HashMap<TokenDigest, Caller>,
    admin_token: Option<TokenDigest>,
    issuer: Option<Issuer>,
}

#[derive(Clone, Copy, Eq)]
struct TokenDigest([u8; 32]);

impl TokenDigest {
    fn of(token: &str) -> Self {
        Self(fingerprint([token.as_bytes()]))
    }
}

impl PartialEq for TokenDigest {
    fn eq(&self, other: &Self) -> bool {
        self.0.ct_eq(&other.0).into()
    }
}

impl std::hash::Hash for TokenDigest {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        state.write(&self.0);
    }
}

impl Identity {
    pub fn new(config: &Config, previous: Option<&Self>) -> Result<Self, GateError> {
        let unrestricted = Arc::new(Policy::default());
        let by_position = |name| Caller::new(name, Proof::Position, unrestricted.clone());
        let digest = |token: &Secret| TokenDigest::of(token.expose());
        let single = config
            .token
            .iter()
            .map(|token| (digest(token), Caller::new("token", Proof::Token(token.clone()), unrestricted.clone())));
        let named = config.callers.iter().map(|(name, entry)| {
            let policy = Arc::new(Policy::of_caller(entry));
            (digest(&entry.token), Caller::new(name, Proof::Named(entry.token.clone()), policy))
        });

        let admin_token = config.http.admin_token.as_ref().map(digest);
        let mut by_token = HashMap::new();
        for (token, caller) in single.chain(named) {
            let setting = setting_of(&caller);
            if admin_token == Some(token) {
                return Err(GateError::SharedToken(setting, "`http.admin_token`".to_owned()));
            }
            if let Some(other) = by_token.insert(token, caller) {
                return Err(GateError::SharedToken(setting_of(&other), setting));
            }
        }
        Ok(Self {
            local: by_position("local"),
            admin: by_position("admin"),
            anonymous: (!config.has_identity()).then(|| by_position("anonymous")),
            by_token,
            admin_token,
            issuer: config.jwt.as_ref().map(|jwt| Issuer::new(jwt, previous.and_then(|old| old.issuer.as_ref()))),
        })
    }

    pub async fn identify(&self, headers: &HeaderMap) -> Result<Caller, Unidentified> {
        if let Some(anonymous) = &self.anonymous {
            return Ok(anonymous.clone());
        }
        let refuse = |reason| Unidentified::new(reason, self.metadata());
        let token = bearer(headers).map_err(refuse)?;
        let digest = TokenDigest::of(token);
        match (self.by_token.get(&digest), &self.issuer) {
            (Some(caller), _) => Ok(caller.clone()),
            (None, Some(issuer)) => issuer.admit(token, digest).await.map_err(refuse),
            (None, None) => Err(refuse(Reason::Unknown)),
        }
    }

    pub fn is_admin(&self, headers: &HeaderMap) -> bool {
        let token = bearer(headers).map(str::to_owned).ok().or_else(|| password(headers));
        token.is_some_and(|token| self.admin_token == Some(TokenDigest::of(&token)))
    }

    pub fn metadata(&self) -> Option<&Metadata> {
        self.issuer.as_ref().map(|issuer| &issuer.metadata)
    }
}

fn setting_of(caller: &Caller) -> String {
    caller.configured_name().map_or("TOLLBRIDGE_TOKEN".to_owned(), |name| format!("`callers.{name}.token`"))
}

/// What a browser has asked its user for. It has no way to send a bearer token for a page.
fn password(headers: &HeaderMap) -> Option<String> {
    let (scheme, encoded) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    let pair = String::from_utf8(STANDARD.decode(encoded.trim()).ok()?).ok()?;
    pair.split_once(':').filter(|_| scheme.eq_ignore_ascii_case("basic")).map(|(_, password)| password.to_owned())
}

fn bearer(headers: &HeaderMap) -> Result<&str, Reason> {
    let mut values = headers.get_all(AUTHORIZATION).iter();
    match (values.next(), values.next()) {
        (None, _) => Err(Reason::Missing),
        // A proxy in front of us may have read the other one.
        (Some(_), Some(_)) => Err(Reason::Several),
        (Some(value), None) => match std::str::from_utf8(value.as_bytes()).ok().and_then(|text| text.split_once(' ')) {
            Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => Ok(token.trim()),
            _ => Err(Reason::Missing),
        },
    }
}
