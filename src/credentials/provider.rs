//! One credential: what it is for, where it goes, and how it is obtained.

use std::sync::Arc;

use http::HeaderName;
use http::header::AUTHORIZATION;

use super::assign::Assigned;
use super::cache::{CredentialCache, TokenSettings, Tokens};
use super::error::{InvalidCredential, SetupError, SetupProblem};
use super::file::CredentialFile;
use super::oauth::{Login, OAuthClient};
use super::placement::{Placed, Placement};
use super::{Authorization, CallerContext, CredentialError};
use crate::config::{Api, Config, Credential, Secret};
use crate::openapi::Description;
use crate::secrets::Secrets;

pub struct Provider {
    /// `None` where it suits every operation.
    pub scheme: Option<String>,
    /// The variable or key that set it.
    pub origin: String,
    /// Whether it is a caller's own.
    pub personal: bool,
    pub placement: Placement,
    source: CredentialSource,
}

enum CredentialSource {
    Fixed(Placed),
    File(Arc<CredentialFile>),
    Header(HeaderName),
    OAuth(Arc<OAuthClient>, Arc<Tokens>),
}

/// What the providers of one API are made from.
#[derive(Clone, Copy)]
pub struct Setup<'a> {
    pub config: &'a Config,
    pub api: &'a Api,
    pub description: &'a Description,
    pub secrets: &'a Secrets,
    pub cache: &'a CredentialCache,
}

impl Provider {
    /// `caller` is the one whose `auth` holds it.
    pub fn new(assigned: Assigned, caller: Option<&str>, setup: Setup) -> Result<Self, SetupError> {
        let origin = assigned.given.origin.clone();
        let source = CredentialSource::new(&assigned, caller, setup).map_err(|problem| problem.at(&origin))?;
        let personal = caller.is_some() || assigned.given.is_personal();
        let scheme = assigned.scheme.map(|scheme| scheme.name.clone());
        Ok(Self { scheme, origin, personal, placement: assigned.placement, source })
    }

    /// Whether this caller brings what the credential is made from.
    pub fn is_available(&self, caller: CallerContext) -> bool {
        match &self.source {
            CredentialSource::Header(name) => {
                caller.headers.and_then(|headers| headers.get(name)).is_some_and(|text| !text.is_empty())
            }
            CredentialSource::OAuth(client, _) if client.exchanges() => caller.token.is_some(),
            CredentialSource::Fixed(_) | CredentialSource::File(_) | CredentialSource::OAuth(..) => true,
        }
    }

    /// What a caller has to do to use it.
    pub fn remedy(&self) -> String {
        match &self.source {
            CredentialSource::Header(name) => format!("send it in the HTTP header {name}"),
            CredentialSource::OAuth(client, _) if client.exchanges() => {
                "connect over HTTP with a token to exchange".to_owned()
            }
            _ => "connect as one of the `callers` that has `auth`".to_owned(),
        }
    }

    pub fn oauth(&self) -> Option<&Arc<OAuthClient>> {
        if let CredentialSource::OAuth(client, _) = &self.source { Some(client) } else { None }
    }

    pub fn login(&self) -> Option<Login> {
        self.oauth()?.login()
    }

    pub async fn add_to(
        &self,
        authorization: &mut Authorization,
        caller: CallerContext<'_>,
    ) -> Result<(), CredentialError> {
        let (placed, from_caller) = match &self.source {
            CredentialSource::Fixed(placed) => {
                authorization.add(&placed.field);
                return Ok(());
            }
            CredentialSource::File(file) => (file.current(), false),
            CredentialSource::Header(name) => (Arc::new(self.sent_in(name, caller)?), true),
            CredentialSource::OAuth(client, tokens) => {
                let subject = caller.token.filter(|_| client.exchanges());
                let fetch = |refused| {
                    let (client, placement, subject) =
                        (client.clone(), self.placement.clone(), subject.map(Secret::new));
                    async move { client.fetch(&placement, subject, refused).await }
                };
                // Boxed, or every call's future would have room for a wait that most never make.
                let token = Box::pin(tokens.slot(subject).get(fetch)).await;
                let token = token.map_err(|cause| CredentialError::Token { origin: self.origin.clone(), cause })?;
                (token, client.exchanges())
            }
        };
        for secret in &placed.secrets {
            if from_caller { authorization.secrets.add_private(secret) } else { authorization.secrets.learn(secret) }
        }
        authorization.add(&placed.field);
        Ok(())
    }

    /// Adds what is known without asking anyone, and else a placeholder. A curl command masks either.
    pub fn add_preview_to(&self, authorization: &mut Authorization, caller: CallerContext) {
        let placed = match &self.source {
            CredentialSource::Fixed(placed) => return authorization.add(&placed.field),
            CredentialSource::File(file) => return authorization.add(&file.current().field),
            CredentialSource::Header(name) => self.sent_in(name, caller).ok(),
            CredentialSource::OAuth(..) => self.placement.place("placeholder").ok(),
        };
        placed.iter().for_each(|placed| authorization.add(&placed.field));
    }

    /// Drops a token that the service has refused, so that the next call fetches another.
    pub fn invalidate(&self, refused: &Authorization, caller: CallerContext) {
        if let CredentialSource::OAuth(client, tokens) = &self.source {
            tokens
                .slot(caller.token.filter(|_| client.exchanges()))
                .refuse(|token| refused.fields.contains(&token.field));
        }
    }

    fn sent_in(&self, name: &HeaderName, caller: CallerContext) -> Result<Placed, CredentialError> {
        let refused = |cause| CredentialError::CallerHeader { name: name.clone(), cause };
        let mut values = caller.headers.into_iter().flat_map(|headers| headers.get_all(name));
        let (Some(value), None) = (values.next(), values.next()) else {
            return Err(refused(InvalidCredential::Repeated));
        };
        let text = str::from_utf8(value.as_bytes()).map_err(|_| refused(InvalidCredential::NotUtf8))?;
        if caller.token.is_some() && text.split_whitespace().last() == caller.token {
            return Err(refused(InvalidCredential::CallersToken));
        }
        self.placement.place(text).map_err(refused)
    }
}

impl CredentialSource {
    fn new(assigned: &Assigned, caller: Option<&str>, setup: Setup) -> Result<Self, SetupProblem> {
        let Assigned { given, scheme, placement } = assigned;
        let Setup { config, api, secrets, cache, .. } = setup;
        let keep = |placed: &Placed| placed.secrets.iter().for_each(|secret| secrets.keep(secret));
        Ok(match given.credential {
            Credential::Value { secret, .. } => Self::Fixed(placement.place(secret.expose()).inspect(keep)?),
            Credential::File { path, .. } => {
                let file = cache.file(path, placement)?;
                keep(&file.current());
                Self::File(file)
            }
            Credential::FromHeader { name, .. } if name == AUTHORIZATION && config.has_identity() => {
                return Err(SetupProblem::ForwardsIdentity);
            }
            Credential::FromHeader { name, .. } => Self::Header(name.clone()),
            Credential::OAuth(oauth) => {
                let named = given.scheme.map(|scheme| format!(".{scheme}"));
                let caller = caller.map(|caller| format!("{caller}@"));
                let name = format!("{}{}{}", caller.unwrap_or_default(), api.name, named.unwrap_or_default());
                let client = OAuthClient::new(oauth, *scheme, name, setup)?;
                let tokens = cache.tokens(&TokenSettings {
                    api: api.name.clone(),
                    origin: given.origin.clone(),
                    credential: given.credential.clone(),
                    placement: placement.clone(),
                    described_url: oauth.token_url.is_none().then(|| client.token_url().clone()),
                })?;
                Self::OAuth(client.into(), tokens)
            }
        })
    }
}
