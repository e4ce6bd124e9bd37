//! Admits the holders of an issuer's JWTs, each in the role that its claims give it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::SystemTime;

use super::TokenDigest;
use super::challenge::{Metadata, Reason};
use super::jwks::{Jwks, KeySet};
use super::jwt::{Claims, Jwt};
use crate::config::{self, Secret};
use crate::gate::Caller;
use crate::gate::caller::Proof;
use crate::gate::policy::Policy;

const MOST_REMEMBERED: usize = 4096;

pub struct Issuer {
    pub metadata: Metadata,
    settings: config::Jwt,
    /// One for each role, in their order.
    policies: Vec<Arc<Policy>>,
    jwks: Arc<Jwks>,
    /// A signature costs more than all the rest of a call, so a token is checked once for each set of keys.
    admitted: Mutex<HashMap<TokenDigest, (Caller, Weak<KeySet>)>>,
}

impl Issuer {
    pub fn new(settings: &config::Jwt, previous: Option<&Self>) -> Self {
        let same_keys = previous.filter(|previous| previous.settings.jwks_url == settings.jwks_url);
        Self {
            metadata: Metadata::new(settings),
            settings: settings.clone(),
            policies: settings.roles.iter().map(|role| Arc::new(Policy::of_role(role))).collect(),
            jwks: same_keys.map_or_else(|| Jwks::new(&settings.jwks_url), |previous| previous.jwks.clone()),
            admitted: Mutex::default(),
        }
    }

    pub async fn admit(&self, token: &str, digest: TokenDigest) -> Result<Caller, Reason> {
        match self.remembered(digest) {
            Some(caller) => Ok(caller),
            None => Box::pin(self.examine(token, digest)).await,
        }
    }

    fn remembered(&self, digest: TokenDigest) -> Option<Caller> {
        let (caller, keys) = self.admitted().get(&digest)?.clone();
        (!caller.has_expired() && self.jwks.is_current(&keys)).then_some(caller)
    }

    async fn examine(&self, token: &str, digest: TokenDigest) -> Result<Caller, Reason> {
        let jwt = Jwt::parse(token)?;
        // The claims come first, so that a token which is not even meant for us causes no fetch.
        let expires = jwt.claims.check(&self.settings.issuer, &self.settings.audience, SystemTime::now())?;
        let keys = self.jwks.vouching_for(&jwt).await?;
        let name = jwt.claims.subject().ok_or(Reason::Nameless)?;
        let proof = Proof::Jwt { token: Secret::new(token), issuer: self.settings.issuer.clone(), expires };
        let caller = Caller::new(&name, proof, self.policy(&jwt.claims)?);

        let mut admitted = self.admitted();
        if admitted.len() >= MOST_REMEMBERED {
            admitted.clear();
        }
        admitted.insert(digest, (caller.clone(), Arc::downgrade(&keys)));
        Ok(caller)
    }

    fn policy(&self, claims: &Claims) -> Result<Arc<Policy>, Reason> {
        if self.policies.is_empty() {
            return Ok(Arc::default());
        }
        let mut roles = self.settings.roles.iter().zip(&self.policies);
        let role = roles.find(|(role, _)| role.when.iter().all(|(claim, wanted)| claims.holds(claim, wanted)));
        role.map(|(_, policy)| policy.clone()).ok_or(Reason::NoRole)
    }

    fn admitted(&self) -> MutexGuard<'_, HashMap<TokenDigest, (Caller, Weak<KeySet>)>> {
        self.admitted.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
