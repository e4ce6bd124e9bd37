//! The issuer's keys: fetched on first use, again when they grow old or a token fits none, and kept while the
//! issuer is down.

use std::fmt;
use std::num::NonZeroU32;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use arc_swap::ArcSwapOption;
use bytes::Bytes;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use http::StatusCode;
use serde::Deserialize;
use tokio::sync::Mutex;
use tokio::task::JoinHandle;
use tokio::time::Instant;
use url::Url;

use super::challenge::TokenError;
use super::jwt::Jwt;
use super::key::PublicKey;
use crate::config::{self, Setting, Source};
use crate::upstream::{HttpClient, Request, Response, SendError};

/// How long fetched keys are cached, and so how long a revoked key still works.
const CACHE_TTL: Duration = Duration::from_secs(300);
const FETCH_TIMEOUT: Duration = Duration::from_secs(5);

/// Anybody can send a token that fits no key, and must not flood the issuer through us.
const FETCH_QUOTA: Quota = Quota::per_minute(NonZeroU32::new(12).unwrap()).allow_burst(NonZeroU32::new(3).unwrap());

#[derive(Clone, PartialEq)]
pub enum KeySource {
    Configured(Url),
    /// The issuer's metadata is asked at each fetch, so that its keys can move.
    Discovered {
        issuer: String,
        url: Url,
    },
}

impl KeySource {
    pub fn of(jwt: &config::Jwt) -> Option<Self> {
        let discovered =
            || Some(Self::Discovered { issuer: jwt.issuer.clone(), url: Setting::parse(&jwt.issuer).ok()? });
        jwt.jwks_url.clone().map(Self::Configured).or_else(discovered)
    }
}

impl fmt::Display for KeySource {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Configured(url) => write!(formatter, "`jwt.jwks_url` ({})", Source::Url(url.clone())),
            Self::Discovered { issuer, .. } => write!(formatter, "the JWKS of `jwt.issuer` ({issuer})"),
        }
    }
}

pub struct Jwks {
    source: KeySource,
    current: ArcSwapOption<KeySet>,
    failing: AtomicBool,
    /// How many fetches have ended.
    fetches: AtomicU64,
    failures: AtomicU64,
    /// Held during a fetch.
    throttle: Mutex<DefaultDirectRateLimiter>,
}

pub struct KeyHealth {
    pub fetches: u64,
    pub failures: u64,
    pub is_failing: bool,
}

pub struct KeySet {
    keys: Vec<PublicKey>,
    fetched: Instant,
}

impl KeySet {
    fn is_fresh(&self) -> bool {
        self.fetched.elapsed() < CACHE_TTL
    }
}

impl Jwks {
    pub fn new(source: KeySource) -> Self {
        Self {
            source,
            current: ArcSwapOption::empty(),
            failing: AtomicBool::new(false),
            fetches: AtomicU64::new(0),
            failures: AtomicU64::new(0),
            throttle: Mutex::new(RateLimiter::direct(FETCH_QUOTA)),
        }
    }

    pub fn health(&self) -> KeyHealth {
        let [fetches, failures] = [&self.fetches, &self.failures].map(|count| count.load(Ordering::Relaxed));
        KeyHealth { fetches, failures, is_failing: self.failing.load(Ordering::Relaxed) }
    }

    pub fn is_current(&self, keys: &Weak<KeySet>) -> bool {
        self.current.load().as_ref().is_some_and(|now| Arc::as_ptr(now) == keys.as_ptr() && now.is_fresh())
    }

    /// The set that holds the token's key.
    pub async fn verify(self: &Arc<Self>, jwt: &Jwt<'_>, client: &HttpClient) -> Result<Arc<KeySet>, TokenError> {
        let fetches_seen = self.fetches.load(Ordering::Acquire);
        match self.current.load_full().filter(|set| jwt.is_signed_by(&set.keys)) {
            Some(set) if set.is_fresh() => return Ok(set),
            // Nobody who holds a known key waits for an issuer that was down the last time.
            Some(set) if self.failing.load(Ordering::Relaxed) => {
                self.refresh(fetches_seen, client);
                return Ok(set);
            }
            _ => _ = self.refresh(fetches_seen, client).await,
        }
        let set = self.current.load_full().ok_or(TokenError::NoKeys)?;
        if jwt.is_signed_by(&set.keys) { Ok(set) } else { Err(TokenError::Signature) }
    }

    /// Fetches, unless another request has done so meanwhile. It is a task, so that a client cannot cancel it.
    fn refresh(self: &Arc<Self>, fetches_seen: u64, client: &HttpClient) -> JoinHandle<()> {
        let (jwks, client) = (self.clone(), client.clone());
        tokio::spawn(async move {
            let throttle = jwks.throttle.lock().await;
            if jwks.fetches.load(Ordering::Acquire) != fetches_seen || throttle.check().is_err() {
                return;
            }
            let fetched = jwks.fetch(&client).await;
            jwks.failures.fetch_add(fetched.is_err().into(), Ordering::Relaxed);
            let was_failing = jwks.failing.swap(fetched.is_err(), Ordering::Relaxed);
            let source = &jwks.source;
            match fetched {
                Ok(keys) => {
                    if keys.is_empty() {
                        tracing::warn!("{source} holds no signing key that can be used");
                    }
                    jwks.current.store(Some(Arc::new(KeySet { keys, fetched: Instant::now() })));
                }
                Err(cause) if !was_failing => {
                    tracing::warn!("cannot fetch {source}: {cause}; known keys stay in use");
                }
                Err(_) => {}
            }
            jwks.fetches.fetch_add(1, Ordering::Release);
        })
    }

    async fn fetch(&self, client: &HttpClient) -> Result<Vec<PublicKey>, FetchError> {
        let url = match &self.source {
            KeySource::Configured(url) => url.clone(),
            KeySource::Discovered { issuer, url } => discover(issuer, url, client).await?,
        };
        Ok(PublicKey::all_in(&get(url, client).await?)?)
    }
}

/// By OpenID Connect's metadata, or else by that of RFC 8414.
async fn discover(issuer: &str, url: &Url, client: &HttpClient) -> Result<Url, FetchError> {
    #[derive(Deserialize)]
    struct Metadata {
        issuer: String,
        jwks_uri: String,
    }

    let read = async |path: String| {
        let mut url = url.clone();
        url.set_path(&path);
        serde_json::from_slice::<Metadata>(&get(url, client).await?).map_err(|_| FetchError::NoMetadata)
    };
    let path = url.path().trim_end_matches('/');
    let metadata = match read(format!("{path}/.well-known/openid-configuration")).await {
        Err(FetchError::Status(_) | FetchError::NoMetadata) => {
            read(format!("/.well-known/oauth-authorization-server{path}")).await.map_err(|_| FetchError::NoMetadata)?
        }
        other => other?,
    };
    if metadata.issuer != issuer {
        return Err(FetchError::OtherIssuer(metadata.issuer));
    }
    let keys = <Url as Setting>::parse(&metadata.jwks_uri).map_err(|_| FetchError::NoMetadata)?;
    if url.scheme() == "https" && keys.scheme() != "https" { Err(FetchError::NotHttps) } else { Ok(keys) }
}

async fn get(url: Url, client: &HttpClient) -> Result<Bytes, FetchError> {
    let Response { status, body, .. } = client.fetch(Request::get(url), FETCH_TIMEOUT).await?;
    if status.is_success() { Ok(body) } else { Err(FetchError::Status(status)) }
}

#[derive(Debug, thiserror::Error)]
enum FetchError {
    #[error(transparent)]
    Send(#[from] SendError),
    #[error("HTTP {0}")]
    Status(StatusCode),
    #[error("the issuer publishes no metadata with a `jwks_uri`; set `jwt.jwks_url`")]
    NoMetadata,
    #[error("the metadata is that of the issuer {0:?}; `jwt.issuer` has to be the same to the letter")]
    OtherIssuer(String),
    #[error("the metadata names keys that are not at an https address")]
    NotHttps,
    #[error("it is not a JWKS ({0})")]
    NotJwks(#[from] serde_json::Error),
}
