//! The credentials of a person who has signed in: the provider's token, or that of a service which they have connected.
//!
//! Sign-in keeps and renews those, and comes here as a [`Person`].

use std::sync::Arc;

use futures_util::future::BoxFuture;
use http::header::AUTHORIZATION;

use super::choice::{Providers, Security};
use super::oauth::CodeClient;
use super::placement::Placement;
use super::provider::Provider;
use super::{CallerContext, CredentialError, Credentials};
use crate::config::{Api, Config, Secret};
use crate::openapi::{Finding, SecurityScheme};
use crate::upstream::Authorization;

pub trait Person: Send + Sync + std::fmt::Debug {
    /// Their token from a service, or with none from the provider. It is renewed where it is due or was `refused`.
    fn token<'a>(
        &'a self,
        service: Option<&'a Arc<CodeClient>>,
        refused: Option<&'a Authorization>,
    ) -> BoxFuture<'a, Result<Secret, PersonError>>;

    /// Whether they had a token from the service with this id when their request came.
    fn has_connected(&self, service: &str) -> bool;

    fn link(&self, service: &CodeClient) -> ConnectLink;
}

/// Where a person connects a service. It is of no use to anybody else.
#[derive(Debug)]
pub struct ConnectLink {
    /// The id of the service's client.
    pub service: String,
    pub name: String,
    pub url: String,
}

#[derive(Debug, thiserror::Error)]
pub enum PersonError {
    #[error("the user has not connected their {} account. Ask them to open {} and then call again", .0.name, .0.url)]
    NotConnected(ConnectLink),
    #[error("the user's sign-in has ended. Call again, and their client will ask them to sign in")]
    SignedOut,
    #[error("the user's token cannot be had just now: {0}")]
    Unavailable(Box<dyn std::error::Error + Send + Sync>),
}

impl Placement {
    /// A scheme's own prefix is for the keys that the service hands out, and not for OAuth tokens.
    pub(super) fn for_person(scheme: &SecurityScheme) -> Self {
        Self::of(scheme).filter(|own| own.header() != Some(&AUTHORIZATION)).unwrap_or_else(Self::bearer)
    }
}

impl Credentials {
    /// Whether a person who signs in can do nothing here but with their own rights.
    pub fn is_personal(&self, api: &Api) -> bool {
        let has_query = api.base_url.as_ref().is_some_and(|url| url.query().is_some());
        let is_trusted_otherwise = self.in_headers || has_query || api.tls.cert.is_some();
        !is_trusted_otherwise && !self.default.is_empty() && self.default.iter().all(|provider| provider.personal)
    }

    /// The clients of the credentials with `per_caller`.
    pub fn services(&self) -> impl Iterator<Item = &Arc<CodeClient>> {
        self.all.iter().filter_map(|provider| provider.service())
    }

    pub fn sends_provider_token(&self) -> bool {
        self.all.iter().any(|provider| provider.is_signed_in())
    }

    pub(super) fn require_connections(
        providers: Providers,
        choice: Security,
        caller: CallerContext,
    ) -> Result<(), CredentialError> {
        let Some(person) = caller.person else { return Ok(()) };
        let mut services = providers.chosen(choice).filter_map(Provider::service);
        let missing = services.find(|service| !person.has_connected(&service.id));
        missing.map_or(Ok(()), |service| Err(PersonError::NotConnected(person.link(service)).into()))
    }

    /// A login that one person has made, and that others would act under.
    pub(super) fn shared_logins(&self, config: &Config) -> Vec<Finding> {
        let has_several = config.sign_in.is_some()
            || !config.jwt.is_empty()
            || config.callers.len() + usize::from(config.token.is_some()) > 1;
        let shared = self.default.iter().filter(|provider| has_several && provider.login().is_some());
        let warning = |provider: &Arc<Provider>| {
            self.warning(format!(
                "{}: every caller acts as whoever ran `tollbridge login`; with `sign_in`, `per_caller: true` gives \
                 each their own",
                provider.origin
            ))
        };
        shared.map(warning).collect()
    }
}
