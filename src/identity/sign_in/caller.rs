//! From one of our access tokens to a caller, who can then be asked for their own credentials.
//!
//! Each request reads the store, so a revocation holds at once and on every replica.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde_json::{Map, Value};
use url::form_urlencoded;

use super::provider::Profile;
use super::record::HeldTokens;
use super::renewal::RenewalError;
use super::tokens::{PersonId, Token, TokenKind, now};
use super::{Endpoint, SignIn};
use crate::config::Secret;
use crate::credentials::{CodeClient, ConnectLink, Person, PersonError};
use crate::gate::{Caller, Proof};
use crate::identity::cache::{TokenCache, TokenDigest};
use crate::identity::challenge::TokenError;
use crate::identity::jwt::Claims;
use crate::store::{Revision, StoreError};
use crate::upstream::Authorization;

/// How long a request waits to learn whether the provider renews. The renewal itself goes on.
const RENEWAL_WAIT: Duration = Duration::from_secs(3);

struct SignedIn {
    server: Arc<SignIn>,
    id: PersonId,
    /// The services that they had connected when the request came.
    connected: Vec<String>,
}

/// The caller that a token stands for, until the person's record changes or the time is up.
#[derive(Clone)]
pub struct Admitted {
    caller: Caller,
    revision: Revision,
    until: u64,
}

impl SignIn {
    /// `None` for what is not an access token of ours.
    pub(in crate::identity) fn parse(token: &str) -> Option<Token> {
        Token::parse(TokenKind::Access, token)
    }

    /// A record is decrypted and decoded once for each of its revisions.
    pub(in crate::identity) async fn admit(
        self: &Arc<Self>,
        token: Token,
        digest: TokenDigest,
        cache: &TokenCache<Admitted>,
    ) -> Result<Caller, TokenError> {
        let revision = self.people.revision(&token.person).await.map_err(|error| self.store_failed(error))?;
        let revision = revision.ok_or(TokenError::SignedOut)?;
        if let Some(known) = cache.get(digest).filter(|known| known.revision == revision && now() < known.until) {
            return Ok(known.caller);
        }
        let (caller, until) = Box::pin(self.verify(&token)).await?;
        cache.insert(digest, Admitted { caller: caller.clone(), revision, until });
        Ok(caller)
    }

    /// The caller, and the time at which the same record would give another answer.
    async fn verify(self: &Arc<Self>, token: &Token) -> Result<(Caller, u64), TokenError> {
        let record = self.people.get(&token.person).await.map_err(|error| self.store_failed(error))?;
        let (record, digest) = (record.ok_or(TokenError::SignedOut)?, token.digest());
        let grant = record.grants.iter().find_map(|grant| Some((grant, grant.expiry_of(&digest)?)));
        let (grant, expiry) = grant.filter(|(_, expiry)| now() < *expiry).ok_or(TokenError::SignedOut)?;
        let role = self.role_of(&record.profile).ok_or(TokenError::NoRole)?;

        // Only this answer can send the client to sign in again. A call could merely fail.
        let sent = record.tokens(None).filter(|_| self.sends_provider_token);
        if let Some(due) = sent.filter(|held| held.is_due()) {
            let renewal = tokio::time::timeout(RENEWAL_WAIT, self.renew(&token.person, None, Some(due.clone())));
            if matches!(renewal.await, Ok(Err(RenewalError::Ended))) {
                return Err(TokenError::SignedOut);
            }
        }

        let connected = self.services.iter().filter(|service| record.tokens(Some(service)).is_some());
        let client = grant.code.client.name.clone();
        let caller = self.caller(&record.profile, role, &token.text, connected).through(Some(client));
        Ok((caller, sent.and_then(|held| held.renew_at).map_or(expiry, |renewal| renewal.min(expiry))))
    }

    fn store_failed(&self, error: StoreError) -> TokenError {
        self.refusals.write(error);
        TokenError::NoStore
    }

    /// Someone with these claims who has connected every service, for a dry run. `None` where they have no role.
    pub(in crate::identity) fn impersonate(self: &Arc<Self>, claims: Map<String, Value>) -> Option<Caller> {
        let profile = Profile::imagined(claims);
        Some(self.caller(&profile, self.role_of(&profile)?, "", self.services.iter()))
    }

    fn caller<'a>(
        self: &Arc<Self>,
        profile: &Profile,
        role: usize,
        token: &str,
        connected: impl Iterator<Item = &'a Arc<CodeClient>>,
    ) -> Caller {
        let (id, connected) = (self.people.id_of(profile), connected.map(|service| service.id.clone()).collect());
        let proof = Proof::SignIn {
            token: Secret::new(token),
            id: id.as_str().to_owned(),
            person: Arc::new(SignedIn { server: self.clone(), id, connected }),
        };
        let policy = self.policies.get(role).cloned().unwrap_or_default();
        Caller::with_claims(&profile.name(&self.settings), proof, policy, profile.claims().into())
    }

    /// The place of the first role that matches. With no roles, everybody has the first.
    pub(super) fn role_of(&self, profile: &Profile) -> Option<usize> {
        if self.settings.roles.is_empty() {
            return Some(0);
        }
        let claims: Claims = serde_json::from_value(profile.claims().into()).ok()?;
        self.settings.roles.iter().position(|role| role.when.iter().all(|(claim, wanted)| claims.holds(claim, wanted)))
    }
}

impl SignedIn {
    async fn held(&self, service: Option<&CodeClient>) -> Result<HeldTokens, PersonError> {
        let record = self.server.people.get(&self.id).await.map_err(|error| PersonError::Unavailable(error.into()))?;
        let record = record.filter(|record| !record.grants.is_empty()).ok_or(PersonError::SignedOut)?;
        let missing =
            || service.map_or(PersonError::SignedOut, |service| PersonError::NotConnected(self.link(service)));
        record.tokens(service).cloned().ok_or_else(missing)
    }
}

impl Person for SignedIn {
    fn token<'a>(
        &'a self,
        service: Option<&'a Arc<CodeClient>>,
        refused: Option<&'a Authorization>,
    ) -> BoxFuture<'a, Result<Secret, PersonError>> {
        let is_refused = move |held: &HeldTokens| {
            refused.is_some_and(|sent| sent.fields.iter().any(|field| field.text().ends_with(&held.access)))
        };
        Box::pin(async move {
            let mut held = self.held(service.map(Arc::as_ref)).await?;
            if held.is_due() || is_refused(&held) {
                let renewal = self.server.renew(&self.id, service, Some(held)).await;
                held = self.held(service.map(Arc::as_ref)).await?;
                if let Some(error) = renewal.err().filter(|_| held.has_expired() || is_refused(&held)) {
                    return Err(PersonError::Unavailable(error.into()));
                }
            }
            Ok(Secret::new(&held.access))
        })
    }

    fn has_connected(&self, service: &str) -> bool {
        self.connected.iter().any(|connected| connected == service)
    }

    fn link(&self, service: &CodeClient) -> ConnectLink {
        let fields = [("service", service.id.as_str()), ("for", self.id.as_str())];
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        let url = format!("{}?{query}", self.server.url_of(Endpoint::Connect));
        ConnectLink { service: service.id.clone(), name: service.name.clone(), url }
    }
}

impl fmt::Debug for SignedIn {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("SignedIn").field(&self.id).finish()
    }
}
