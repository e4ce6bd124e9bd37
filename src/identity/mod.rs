//! From an HTTP request's `Authorization` header to a caller.

mod cache;
mod challenge;
mod impersonate;
mod issuer;
mod jwks;
mod jwt;
mod key;
pub mod sign_in;

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use http::HeaderMap;
use http::header::AUTHORIZATION;

use self::cache::{TokenCache, TokenDigest};
use self::challenge::TokenError;
pub use self::challenge::{Metadata, Unidentified, WELL_KNOWN};
use self::issuer::Issuers;
use self::jwks::{Jwks, KeySource};
use self::sign_in::{Admitted, SignIn};
use crate::config::{Config, Secret};
use crate::credentials::Credentials;
use crate::gate::{Caller, Policy, Proof};
use crate::metrics::Metrics;
use crate::secrets::Secrets;
use crate::store::{Store, StoreError};
use crate::system::shared::SharedBySettings;
use crate::upstream::ClientError;

/// Anybody can send a bad token, and must not fill the log with them.
const LOG_QUOTA: Quota = Quota::per_minute(NonZeroU32::new(6).unwrap()).allow_burst(NonZeroU32::new(10).unwrap());

/// The callers of one configuration.
pub struct Identity {
    local: Caller,
    admin: Caller,
    /// Everybody, where no identity is configured.
    anonymous: Option<Caller>,
    /// Looked up by digest, so the time that it takes says nothing about how near a guess was.
    by_token: HashMap<TokenDigest, Caller>,
    admin_token: Option<TokenDigest>,
    issuer: Option<Issuers>,
    sign_in: Option<Arc<SignIn>>,
    /// Not within `sign_in`, which each of these callers keeps alive.
    signed_in: TokenCache<Admitted>,
    refusals: Arc<RefusalLog>,
    metrics: Metrics,
}

/// What outlives a reload: the issuers' keys, by their source and `jwt.ca`, and the log's quota.
#[derive(Default)]
pub struct IdentityState {
    keys: SharedBySettings<(KeySource, Option<PathBuf>), Jwks>,
    refusals: Arc<RefusalLog>,
}

impl IdentityState {
    /// One for each issuer's keys.
    pub fn key_health(&self) -> Vec<jwks::KeyHealth> {
        self.keys.in_use().iter().map(|keys| keys.health()).collect()
    }
}

#[derive(Debug, thiserror::Error)]
pub enum IdentityError {
    #[error("{0} and {1} are the same token, so they could not be told apart")]
    SharedToken(String, String),
    #[error("`jwt.issuer` ({0}) is no URL at which to discover its keys; set `jwt.jwks_url`")]
    NoKeySource(String),
    #[error("`jwt`: {0}")]
    Client(#[from] ClientError),
    #[error("`sign_in`: {0}")]
    SignIn(ClientError),
    #[error("`sign_in`: {0}")]
    Store(StoreError),
    #[error(
        "anyone may have an account at the provider, and the API `{0}` takes more than a person's own credential; \
         say who is let in with `sign_in.roles`"
    )]
    NoRoles(String),
}

struct RefusalLog {
    quota: DefaultDirectRateLimiter,
    skipped: AtomicU64,
}

impl Default for RefusalLog {
    fn default() -> Self {
        Self { quota: RateLimiter::direct(LOG_QUOTA), skipped: AtomicU64::new(0) }
    }
}

impl RefusalLog {
    fn write(&self, reason: impl std::fmt::Display) {
        if self.quota.check().is_err() {
            self.skipped.fetch_add(1, Ordering::Relaxed);
            return;
        }
        match self.skipped.swap(0, Ordering::Relaxed) {
            0 => tracing::warn!("refused a request: {reason}"),
            skipped => tracing::warn!("refused a request: {reason} ({skipped} more refusals were not logged)"),
        }
    }
}

impl Identity {
    pub fn new(
        config: &Config,
        apis: &[&Credentials],
        store: &Store,
        secrets: &Secrets,
        state: &IdentityState,
        metrics: &Metrics,
    ) -> Result<Self, IdentityError> {
        let unrestricted = Arc::new(Policy::default());
        let without_token = |name| Caller::new(name, Proof::None, unrestricted.clone());
        let digest = |token: &Secret| {
            secrets.keep(token.expose());
            TokenDigest::of(token.expose())
        };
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
                return Err(IdentityError::SharedToken(setting, "`http.admin_token`".to_owned()));
            }
            if let Some(other) = by_token.insert(token, caller) {
                return Err(IdentityError::SharedToken(setting_of(&other), setting));
            }
        }
        Ok(Self {
            local: without_token("local"),
            admin: without_token("admin"),
            anonymous: (!config.has_identity()).then(|| without_token("anonymous")),
            by_token,
            admin_token,
            issuer: Issuers::new(&config.jwt, state)?,
            sign_in: SignIn::new(config, apis, store, secrets, &state.refusals)?.map(Arc::new),
            signed_in: TokenCache::default(),
            refusals: state.refusals.clone(),
            metrics: metrics.clone(),
        })
    }

    /// Whoever started the process: the client on stdio, or the user of a command.
    pub fn local(&self) -> Caller {
        self.local.clone()
    }

    /// The operator at the console.
    pub fn admin(&self) -> Caller {
        self.admin.clone()
    }

    /// Who sent this HTTP request. Where no identity is configured, everybody is `anonymous`.
    pub async fn identify(&self, headers: &HeaderMap) -> Result<Caller, Unidentified> {
        if let Some(anonymous) = &self.anonymous {
            return Ok(anonymous.clone());
        }
        let refuse = |reason| {
            self.note_refusal(reason);
            Unidentified::new(reason, self.metadata(""))
        };
        let token = bearer(headers).map_err(refuse)?;
        let digest = TokenDigest::of(token);
        if let Some((sign_in, own)) = self.sign_in.as_ref().and_then(|sign_in| Some((sign_in, SignIn::parse(token)?))) {
            return Box::pin(sign_in.admit(own, digest, &self.signed_in)).await.map_err(refuse);
        }
        match (self.by_token.get(&digest), &self.issuer) {
            (Some(caller), _) => Ok(caller.clone()),
            (None, Some(issuer)) => issuer.admit(token, digest).await.map_err(refuse),
            (None, None) => Err(refuse(TokenError::Unknown)),
        }
    }

    /// Whether the request bears `http.admin_token`.
    pub fn is_admin(&self, headers: &HeaderMap) -> bool {
        let Some(token) = bearer(headers).map(str::to_owned).ok().or_else(|| password(headers)) else { return false };
        let is_admin = self.admin_token == Some(TokenDigest::of(&token));
        if !is_admin {
            self.note_refusal(TokenError::Unknown);
        }
        is_admin
    }

    fn note_refusal(&self, reason: TokenError) {
        self.metrics.count_refused_token(reason.label());
        // A request with no token is how a client learns where to get one.
        if reason != TokenError::Missing {
            self.refusals.write(reason);
        }
    }

    /// What tells a client that has come to `path` where to get a token.
    pub fn metadata(&self, path: &str) -> Option<&Metadata> {
        let own = self.sign_in.as_ref().map(|sign_in| sign_in.metadata(path));
        own.or_else(|| self.issuer.as_ref().map(|issuer| &issuer.metadata))
    }

    pub fn sign_in(&self) -> Option<&Arc<SignIn>> {
        self.sign_in.as_ref()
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

fn bearer(headers: &HeaderMap) -> Result<&str, TokenError> {
    let mut values = headers.get_all(AUTHORIZATION).iter();
    match (values.next(), values.next()) {
        (None, _) => Err(TokenError::Missing),
        // A proxy in front of us may have read the other one.
        (Some(_), Some(_)) => Err(TokenError::Several),
        (Some(value), None) => match std::str::from_utf8(value.as_bytes()).ok().and_then(|text| text.split_once(' ')) {
            Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => Ok(token.trim()),
            _ => Err(TokenError::Missing),
        },
    }
}
