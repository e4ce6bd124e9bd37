//! The issuer's keys: fetched on first use, again when they grow old or a token fits none, and kept while the
//! issuer is down.

use std::num::NonZeroU32;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use arc_swap::ArcSwapOption;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use http::StatusCode;
use tokio::sync::Mutex;
use tokio::task::JoinHandle;
use tokio::time::Instant;
use url::Url;

use super::challenge::TokenError;
use super::jwt::Jwt;
use super::key::PublicKey;
use crate::config::Source;
use crate::upstream::{HttpClient, Request, Response, SendError};

/// How long fetched keys are cached, and so how long a revoked key still works.
const CACHE_TTL: Duration = Duration::from_secs(300);
const FETCH_TIMEOUT: Duration = Duration::from_secs(5);

/// Anybody can send a token that fits no key, and must not flood the issuer through us.
const FETCH_QUOTA: Quota = Quota::per_minute(NonZeroU32::new(12).unwrap()).allow_burst(NonZeroU32::new(3).unwrap());

pub struct Jwks {
    url: Url,
    current: ArcSwapOption<KeySet>,
    failing: AtomicBool,
    /// How many fetches have ended.
    fetches: AtomicU64,
    /// Held during a fetch.
    throttle: Mutex<DefaultDirectRateLimiter>,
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
    pub fn new(url: &Url) -> Self {
        Self {
            url: url.clone(),
            current: ArcSwapOption::empty(),
            failing: AtomicBool::new(false),
            fetches: AtomicU64::new(0),
            throttle: Mutex::new(RateLimiter::direct(FETCH_QUOTA)),
        }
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
            let was_failing = jwks.failing.swap(fetched.is_err(), Ordering::Relaxed);
            let source = Source::Url(jwks.url.clone());
            match fetched {
                Ok(keys) => {
                    if keys.is_empty() {
                        tracing::warn!("`jwt.jwks_url` ({source}) holds no signing key that can be used");
                    }
                    jwks.current.store(Some(Arc::new(KeySet { keys, fetched: Instant::now() })));
                }
                Err(cause) if !was_failing => {
                    tracing::warn!("cannot fetch `jwt.jwks_url` ({source}): {cause}; known keys stay in use");
                }
                Err(_) => {}
            }
            jwks.fetches.fetch_add(1, Ordering::Release);
        })
    }

    async fn fetch(&self, client: &HttpClient) -> Result<Vec<PublicKey>, FetchError> {
        let Response { status, body, .. } = client.fetch(Request::get(self.url.clone()), FETCH_TIMEOUT).await?;
        if !status.is_success() {
            return Err(FetchError::Status(status));
        }
        Ok(PublicKey::all_in(&body)?)
    }
}

#[derive(Debug, thiserror::Error)]
enum FetchError {
    #[error(transparent)]
    Send(#[from] SendError),
    #[error("HTTP {0}")]
    Status(StatusCode),
    #[error("it is not a JWKS ({0})")]
    NotJwks(#[from] serde_json::Error),
}
