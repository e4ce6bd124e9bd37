//! Admits the holders of the issuers' JWTs, each in the role that its claims give it.

use std::convert::Infallible;
use std::sync::{Arc, Weak};
use std::time::SystemTime;

use super::cache::{TokenCache, TokenDigest};
use super::challenge::{Metadata, TokenError};
use super::jwks::{Jwks, KeySet, KeySource};
use super::jwt::{Claims, Jwt};
use super::{IdentityError, IdentityState};
use crate::config::{self, Secret};
use crate::gate::{Caller, Policy, Proof};
use crate::upstream::{ClientSettings, HttpClient};

pub struct Issuers {
    pub metadata: Metadata,
    all: Vec<Issuer>,
    /// A signature costs more than all the rest of a call, so a token is checked once for each set of keys.
    verified: TokenCache<(Caller, Weak<KeySet>)>,
}

struct Issuer {
    settings: config::Jwt,
    /// One for each role, in their order.
    policies: Vec<Arc<Policy>>,
    jwks: Arc<Jwks>,
    client: HttpClient,
}

impl Issuers {
    pub fn new(settings: &[config::Jwt], state: &IdentityState) -> Result<Option<Self>, IdentityError> {
        let all = settings.iter().map(|settings| Issuer::new(settings, state)).collect::<Result<_, _>>()?;
        Ok(settings.first().map(|first| Self {
            metadata: Metadata::new(first, settings),
            all,
            verified: TokenCache::default(),
        }))
    }

    pub async fn admit(&self, token: &str, digest: TokenDigest) -> Result<Caller, TokenError> {
        match self.cached(digest) {
            Some(caller) => Ok(caller),
            None => Box::pin(self.verify(token, digest)).await,
        }
    }

    /// What these claims would get from the issuer that they name, or else from the first.
    pub fn policy_for(&self, claims: &Claims) -> Result<Arc<Policy>, TokenError> {
        let named = claims.issuer();
        let issuer = self.all.iter().find(|issuer| named.as_ref().is_none_or(|named| *named == issuer.settings.issuer));
        issuer.ok_or(TokenError::Issuer)?.policy(claims)
    }

    fn cached(&self, digest: TokenDigest) -> Option<Caller> {
        let (caller, keys) = self.verified.get(digest)?;
        (!caller.has_expired() && self.all.iter().any(|issuer| issuer.jwks.is_current(&keys))).then_some(caller)
    }

    /// A token is checked against the keys of the issuer that it names, and no other's.
    async fn verify(&self, token: &str, digest: TokenDigest) -> Result<Caller, TokenError> {
        let jwt = Jwt::parse(token)?;
        let named = jwt.claims.issuer().ok_or(TokenError::Issuer)?;
        let issuer = self.all.iter().find(|issuer| issuer.settings.issuer == named).ok_or(TokenError::Issuer)?;
        let expires = jwt.claims.check(&issuer.settings, SystemTime::now())?;
        let keys = issuer.jwks.verify(&jwt, &issuer.client).await?;
        let (name, holder) = jwt.claims.subject().ok_or(TokenError::NoSubject)?;
        let proof = Proof::Jwt { token: Secret::new(token), issuer: named, expires, holder };
        let caller = Caller::with_claims(&name, proof, issuer.policy(&jwt.claims)?, jwt.claims.to_value())
            .through(jwt.claims.client());
        self.verified.insert(digest, (caller.clone(), Arc::downgrade(&keys)));
        Ok(caller)
    }
}

impl Issuer {
    fn new(settings: &config::Jwt, state: &IdentityState) -> Result<Self, IdentityError> {
        let tls = config::Tls { ca: settings.ca.clone(), ..config::Tls::default() };
        let client = HttpClient::new(&ClientSettings { tls, ..ClientSettings::default() })?;
        let source = KeySource::of(settings).ok_or_else(|| IdentityError::NoKeySource(settings.issuer.clone()))?;
        let known_by = (source.clone(), settings.ca.clone());
        let Ok(jwks) = state.keys.get_or_open(&known_by, || Ok::<_, Infallible>(Jwks::new(source)));
        let policies = settings.roles.iter().map(|role| Arc::new(Policy::of_role(role))).collect();
        Ok(Self { settings: settings.clone(), policies, jwks, client })
    }

    fn policy(&self, claims: &Claims) -> Result<Arc<Policy>, TokenError> {
        if self.policies.is_empty() {
            return Ok(Arc::default());
        }
        let mut roles = self.settings.roles.iter().zip(&self.policies);
        let role = roles.find(|(role, _)| role.when.iter().all(|(claim, wanted)| claims.holds(claim, wanted)));
        role.map(|(_, policy)| policy.clone()).ok_or(TokenError::NoRole)
    }
}
