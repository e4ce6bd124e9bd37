//! Admits the holders of an issuer's JWTs, each in the role that its claims give it.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::SystemTime;

use super::challenge::{Metadata, TokenError};
use super::jwks::{Jwks, KeySet};
use super::jwt::{Claims, Jwt};
use super::{IdentityError, IdentityState, TokenDigest};
use crate::config::{self, Secret};
use crate::gate::{Caller, Policy, Proof};
use crate::upstream::{ClientSettings, HttpClient};

const MAX_CACHED_TOKENS: usize = 4096;

pub struct Issuer {
    pub metadata: Metadata,
    settings: config::Jwt,
    /// One for each role, in their order.
    policies: Vec<Arc<Policy>>,
    jwks: Arc<Jwks>,
    client: HttpClient,
    /// A signature costs more than all the rest of a call, so a token is checked once for each set of keys.
    verified: Mutex<HashMap<TokenDigest, (Caller, Weak<KeySet>)>>,
}

impl Issuer {
    pub fn new(settings: &config::Jwt, state: &IdentityState) -> Result<Self, IdentityError> {
        let tls = config::Tls { ca: settings.ca.clone(), ..config::Tls::default() };
        let client = HttpClient::new(&ClientSettings { tls, ..ClientSettings::default() })?;
        let source = (settings.jwks_url.clone(), settings.ca.clone());
        let Ok(jwks) = state.keys.get_or_open(&source, || Ok::<_, Infallible>(Jwks::new(&settings.jwks_url)));
        Ok(Self {
            metadata: Metadata::new(settings),
            settings: settings.clone(),
            policies: settings.roles.iter().map(|role| Arc::new(Policy::of_role(role))).collect(),
            jwks,
            client,
            verified: Mutex::default(),
        })
    }

    pub async fn admit(&self, token: &str, digest: TokenDigest) -> Result<Caller, TokenError> {
        match self.cached(digest) {
            Some(caller) => Ok(caller),
            None => Box::pin(self.verify(token, digest)).await,
        }
    }

    fn cached(&self, digest: TokenDigest) -> Option<Caller> {
        let (caller, keys) = self.verified().get(&digest)?.clone();
        (!caller.has_expired() && self.jwks.is_current(&keys)).then_some(caller)
    }

    async fn verify(&self, token: &str, digest: TokenDigest) -> Result<Caller, TokenError> {
        let jwt = Jwt::parse(token)?;
        let expires = jwt.claims.check(&self.settings.issuer, &self.settings.audience, SystemTime::now())?;
        let keys = self.jwks.verify(&jwt, &self.client).await?;
        let (name, holder) = jwt.claims.subject().ok_or(TokenError::NoSubject)?;
        let proof = Proof::Jwt { token: Secret::new(token), issuer: self.settings.issuer.clone(), expires, holder };
        let caller = Caller::new(&name, proof, self.policy(&jwt.claims)?);

        let mut verified = self.verified();
        if verified.len() >= MAX_CACHED_TOKENS {
            verified.clear();
        }
        verified.insert(digest, (caller.clone(), Arc::downgrade(&keys)));
        Ok(caller)
    }

    fn policy(&self, claims: &Claims) -> Result<Arc<Policy>, TokenError> {
        if self.policies.is_empty() {
            return Ok(Arc::default());
        }
        let mut roles = self.settings.roles.iter().zip(&self.policies);
        let role = roles.find(|(role, _)| role.when.iter().all(|(claim, wanted)| claims.holds(claim, wanted)));
        role.map(|(_, policy)| policy.clone()).ok_or(TokenError::NoRole)
    }

    fn verified(&self) -> MutexGuard<'_, HashMap<TokenDigest, (Caller, Weak<KeySet>)>> {
        self.verified.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
