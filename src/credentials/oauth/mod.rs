//! OAuth clients: client credentials, saved logins, and token exchange.

mod address;
mod endpoint;
mod login;
mod saved;
mod slot;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use ring::digest::{SHA256, digest};
use url::Url;

pub use self::address::Addresses;
use self::endpoint::Endpoint;
pub use self::login::{Login, LoginAttempt};
use self::saved::SavedLogin;
use self::slot::{Slot, Token};
use super::placement::{Placed, Placement};
use crate::config::{Api, Grant, OAuth, Secret};
use crate::secrets::Secrets;

/// How many callers' exchanged tokens are kept.
const MOST_EXCHANGED: usize = 4096;
/// How long an exchanged token is kept where its issuer names no lifetime.
const EXCHANGED_LIFETIME: Duration = Duration::from_secs(300);

#[derive(Clone)]
pub struct Client {
    endpoint: Arc<Endpoint>,
    authorization_url: Option<Url>,
    saved: Option<SavedLogin>,
    slots: Arc<Slots>,
}

#[derive(Default)]
struct Slots {
    shared: Slot,
    /// By the hash of the caller's token.
    exchanged: Mutex<HashMap<Box<[u8]>, Slot>>,
}

impl Client {
    /// `name` is what `tollbridge login` calls it.
    pub fn new(
        oauth: &OAuth,
        addresses: Addresses,
        name: String,
        api: &Api,
        secrets: &Secrets,
    ) -> Result<Self, String> {
        let endpoint = Arc::new(Endpoint::new(addresses.token, oauth, api, secrets)?);
        let saved = (oauth.grant == Grant::Login).then(|| SavedLogin::new(name, &endpoint)).transpose()?;
        Ok(Self { endpoint, authorization_url: addresses.authorization, saved, slots: Arc::default() })
    }

    /// A reload must not let a changed description send the client's secret elsewhere.
    pub fn stay_at(&self, previous: &Self) -> Result<(), String> {
        let url = self.token_url();
        if self.endpoint.oauth.token_url.is_none() && url.origin() != previous.token_url().origin() {
            return Err(format!("its token endpoint has moved; if that is right, set `token_url: {url}`"));
        }
        Ok(())
    }

    /// Takes over the tokens of the same client before a reload.
    pub fn inherit(&mut self, previous: &Self) {
        let (now, before) = (&self.endpoint, &previous.endpoint);
        if now.url == before.url && now.oauth == before.oauth && self.saved == previous.saved {
            self.slots = previous.slots.clone();
        }
    }

    pub fn exchanges(&self) -> bool {
        self.endpoint.oauth.grant == Grant::Exchange
    }

    pub fn token_url(&self) -> &Url {
        &self.endpoint.url
    }

    pub fn login(&self) -> Option<Login> {
        let (endpoint, authorization_url) = (self.endpoint.clone(), self.authorization_url.clone());
        Some(Login { saved: self.saved.clone()?, endpoint, authorization_url })
    }

    /// `subject` is the caller's own token, which only an exchange uses.
    pub async fn token(&self, placement: &Placement, subject: Option<&str>) -> Result<Arc<Placed>, String> {
        let subject = subject.filter(|_| self.exchanges());
        let fetch = |refused| self.clone().fetch(placement.clone(), subject.map(Secret::new), refused);
        self.slot(subject).get(fetch).await
    }

    pub fn refuse(&self, subject: Option<&str>, was_sent: impl FnOnce(&Placed) -> bool) {
        self.slot(subject.filter(|_| self.exchanges())).refuse(was_sent);
    }

    fn slot(&self, subject: Option<&str>) -> Slot {
        let Some(subject) = subject else { return self.slots.shared.clone() };
        let hash = digest(&SHA256, subject.as_bytes());
        let mut slots = self.slots.exchanged.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(slot) = slots.get(hash.as_ref()) {
            return slot.clone();
        }
        if slots.len() >= MOST_EXCHANGED {
            // A quarter goes at least, so that the sweep is rare. Whoever loses a token only exchanges again.
            let mut room = 0..MOST_EXCHANGED / 4 * 3;
            slots.retain(|_, slot| !slot.is_idle() && room.next().is_some());
        }
        slots.entry(hash.as_ref().into()).or_default().clone()
    }

    async fn fetch(
        self,
        placement: Placement,
        subject: Option<Secret>,
        refused: Option<Secret>,
    ) -> Result<Token, String> {
        if let Some(saved) = &self.saved {
            return saved.token(&self.endpoint, &placement, refused).await;
        }
        let (mut grant, mut secrets) = (self.endpoint.wishes(), self.endpoint.secrets.clone());
        if let Some(subject) = &subject {
            secrets.add_private(subject.expose());
            grant.extend([
                ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange".to_owned()),
                ("subject_token", subject.expose().to_owned()),
                ("subject_token_type", "urn:ietf:params:oauth:token-type:access_token".to_owned()),
            ]);
        } else {
            grant.push(("grant_type", "client_credentials".to_owned()));
        }
        let asked_at = SystemTime::now();
        let issued = self.endpoint.request(&grant, &secrets).await.map_err(|failure| failure.to_string())?;
        let lifetime = issued.lifetime.or(subject.map(|_| EXCHANGED_LIFETIME));
        Token::new(issued.access, asked_at, lifetime, &placement)
    }
}
