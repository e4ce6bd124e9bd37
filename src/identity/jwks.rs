//! The issuer's keys: fetched on first use, again when they grow old or a token fits none, and kept while the
//! issuer is down.

use std::num::NonZeroU32;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use arc_swap::ArcSwapOption;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use tokio::sync::Mutex;
use tokio::task::JoinHandle;
use tokio::time::Instant;
use url::Url;

use super::challenge::Reason;
use super::jwt::Jwt;
use super::key::Key;
use crate::config::Source;
use crate::upstream::{ClientSettings, HttpClient, Request, Response};

/// So long may a withdrawn key go on working.
const FRESH_FOR: Duration = Duration::from_secs(300);
const PATIENCE: Duration = Duration::from_secs(5);

/// Anybody can send a token that fits no key, and must not flood the issuer through us.
const FETCHES: Quota = Quota::per_minute(NonZeroU32::new(12).unwrap()).allow_burst(NonZeroU32::new(3).unwrap());

pub struct Jwks {
    url: Url,
    current: ArcSwapOption<KeySet>,
    failing: AtomicBool,
    /// How many fetches have ended.
    rounds: AtomicU64,
    /// Held during a fetch.
    throttle: Mutex<DefaultDirectRateLimiter>,
}

pub struct KeySet {
    keys: Vec<Key>,
    fetched: Instant,
}

impl KeySet {
    fn is_fresh(&self) -> bool {
        self.fetched.elapsed() < FRESH_FOR
    }
}

impl Jwks {
    pub fn new(url: &Url) -> Arc<Self> {
        Arc::new(Self {
            url: url.clone(),
            current: ArcSwapOption::empty(),
            failing: AtomicBool::new(false),
            rounds: AtomicU64::new(0),
            throttle: Mutex::new(RateLimiter::direct(FETCHES)),
        })
    }

    pub fn is_current(&self, keys: &Weak<KeySet>) -> bool {
        self.current.load().as_ref().is_some_and(|now| Arc::as_ptr(now) == keys.as_ptr() && now.is_fresh())
    }

    /// The set that holds the token's key.
    pub async fn vouching_for(self: &Arc<Self>, jwt: &Jwt<'_>) -> Result<Arc<KeySet>, Reason> {
        let round = self.rounds.load(Ordering::Acquire);
        match self.current.load_full().filter(|set| jwt.is_signed_by(&set.keys)) {
            Some(set) if set.is_fresh() => return Ok(set),
            // Nobody who holds a known key waits for an issuer that was down the last time.
            Some(set) if self.failing.load(Ordering::Relaxed) => {
                self.refresh(round);
                return Ok(set);
            }
            _ => _ = self.refresh(round).await,
        }
        let set = self.current.load_full().ok_or(Reason::NoKeys)?;
        if jwt.is_signed_by(&set.keys) { Ok(set) } else { Err(Reason::Signature) }
    }

    /// Fetches, unless that has happened since `round`. It is a task, so that a client who hangs up cannot end it.
    fn refresh(self: &Arc<Self>, round: u64) -> JoinHandle<()> {
        let jwks = self.clone();
        tokio::spawn(async move {
            let throttle = jwks.throttle.lock().await;
            if jwks.rounds.load(Ordering::Acquire) != round || throttle.check().is_err() {
                return;
            }
            let fetched = jwks.fetch().await;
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
            jwks.rounds.fetch_add(1, Ordering::Release);
        })
    }

    async fn fetch(&self) -> Result<Vec<Key>, String> {
        let client = HttpClient::new(&ClientSettings::default()).map_err(|error| error.to_string())?;
        let reply = client.fetch(Request::get(self.url.clone()), PATIENCE).await;
        let Response { status, body: document, .. } = reply.map_err(|error| error.to_string())?;
        if !status.is_success() {
            return Err(format!("HTTP {status}"));
        }
        Key::all_in(&document).map_err(|error| format!("it is not a JWKS ({error})"))
    }
}
