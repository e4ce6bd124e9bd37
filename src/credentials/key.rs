//! One credential: what it is for, where it goes, and how it is obtained.

use std::sync::Arc;

use http::HeaderName;
use http::header::AUTHORIZATION;

use super::assign::Assigned;
use super::file::CredentialFile;
use super::oauth::{Addresses, Client, Login};
use super::placement::{Placed, Placement};
use super::{Authorization, CredentialError, Who};
use crate::config::{Api, Config, Credential};
use crate::openapi::Description;
use crate::secrets::Secrets;

pub struct Key {
    /// `None` where it suits every operation.
    pub scheme: Option<String>,
    /// The variable or key that set it.
    pub origin: String,
    /// Whether it is a caller's own.
    pub personal: bool,
    pub placement: Placement,
    source: Source,
}

enum Source {
    Fixed(Placed),
    File(Arc<CredentialFile>),
    Header(HeaderName),
    OAuth(Client),
}

/// What the keys of one API are made from.
#[derive(Clone, Copy)]
pub struct Setup<'a> {
    pub config: &'a Config,
    pub api: &'a Api,
    pub description: &'a Description,
    pub secrets: &'a Secrets,
    /// The keys before a reload.
    pub previous: &'a [Arc<Key>],
}

impl Key {
    /// `caller` is the one whose `auth` holds it.
    pub fn new(assigned: Assigned, caller: Option<&str>, setup: Setup) -> Result<Self, String> {
        let origin = assigned.given.origin.clone();
        let source = Source::new(&assigned, caller, setup).map_err(|error| format!("{origin}: {error}"))?;
        let personal = caller.is_some() || assigned.given.is_personal();
        let scheme = assigned.scheme.map(|scheme| scheme.name.clone());
        Ok(Self { scheme, origin, personal, placement: assigned.placement, source })
    }

    /// Whether this caller brings what the key is made from.
    pub fn is_at_hand(&self, who: Who) -> bool {
        match &self.source {
            Source::Header(name) => {
                who.headers.and_then(|headers| headers.get(name)).is_some_and(|text| !text.is_empty())
            }
            Source::OAuth(client) if client.exchanges() => who.token.is_some(),
            Source::Fixed(_) | Source::File(_) | Source::OAuth(_) => true,
        }
    }

    /// How a caller comes by it.
    pub fn remedy(&self) -> String {
        match &self.source {
            Source::Header(name) => format!("send it in the HTTP header {name}"),
            Source::OAuth(client) if client.exchanges() => "connect over HTTP with a token to exchange".to_owned(),
            _ => "connect as one of the `callers` that has `auth`".to_owned(),
        }
    }

    pub fn oauth(&self) -> Option<&Client> {
        if let Source::OAuth(client) = &self.source { Some(client) } else { None }
    }

    pub fn login(&self) -> Option<Login> {
        self.oauth()?.login()
    }

    pub async fn add_to(&self, authorization: &mut Authorization, who: Who<'_>) -> Result<(), CredentialError> {
        let (placed, from_caller) = match &self.source {
            Source::Fixed(placed) => {
                placed.add_to(authorization);
                return Ok(());
            }
            Source::File(file) => (file.current(), false),
            Source::Header(name) => (Arc::new(self.sent_in(name, who)?), true),
            Source::OAuth(client) => {
                // Boxed, or every call's future would have room for a wait that most never make.
                let token = Box::pin(client.token(&self.placement, who.token)).await;
                let unavailable =
                    |error| CredentialError::Unavailable(format!("no token for {}: {error}", self.origin));
                (token.map_err(unavailable)?, client.exchanges())
            }
        };
        for secret in &placed.secrets {
            if from_caller { authorization.secrets.add_private(secret) } else { authorization.secrets.learn(secret) }
        }
        placed.add_to(authorization);
        Ok(())
    }

    fn sent_in(&self, name: &HeaderName, who: Who) -> Result<Placed, CredentialError> {
        let refused = |fault| CredentialError::Refused(format!("the header {name} {fault}"));
        let mut values = who.headers.into_iter().flat_map(|headers| headers.get_all(name));
        let (Some(value), None) = (values.next(), values.next()) else { return Err(refused("must be sent once")) };
        let text = str::from_utf8(value.as_bytes()).map_err(|_| refused("is not UTF-8"))?;
        if who.token.is_some() && text.split_whitespace().last() == who.token {
            return Err(refused("holds the caller's token for this server, which is never sent on"));
        }
        self.placement.place(text).map_err(refused)
    }
}

impl Source {
    fn new(assigned: &Assigned, caller: Option<&str>, setup: Setup) -> Result<Self, String> {
        let Assigned { given, scheme, placement } = assigned;
        let Setup { config, api, description, secrets, .. } = setup;
        let previous = setup.previous.iter().find(|key| key.origin == given.origin);
        let alike = previous.filter(|key| key.placement == *placement).map(|key| &key.source);
        let keep = |placed: &Placed| placed.secrets.iter().for_each(|secret| secrets.keep(secret));
        Ok(match given.credential {
            Credential::Value { secret, .. } => {
                Self::Fixed(placement.place(secret.expose()).inspect(keep).map_err(|fault| format!("it {fault}"))?)
            }
            Credential::File { path, .. } => {
                let file = match alike {
                    Some(Self::File(file)) if file.path == *path => file.clone(),
                    _ => Arc::new(CredentialFile::open(path, placement.clone())?),
                };
                keep(&file.current());
                Self::File(file)
            }
            Credential::FromHeader { name, .. } if name == AUTHORIZATION && config.has_identity() => {
                return Err("callers prove who they are in Authorization, and that token is never sent on; \
                            name another header, or use `exchange`"
                    .to_owned());
            }
            Credential::FromHeader { name, .. } => Self::Header(name.clone()),
            Credential::OAuth(oauth) => {
                let addresses = Addresses::of(oauth, *scheme, api, description)?;
                let named = given.scheme.map(|scheme| format!(".{scheme}"));
                let caller = caller.map(|caller| format!("{caller}@"));
                let name = format!("{}{}{}", caller.unwrap_or_default(), api.name, named.unwrap_or_default());
                let mut client = Client::new(oauth, addresses, name, api, secrets)?;
                if let Some(before) = previous.and_then(|key| key.oauth()) {
                    client.stay_at(before)?;
                }
                if let Some(Self::OAuth(before)) = alike {
                    client.inherit(before);
                }
                Self::OAuth(client)
            }
        })
    }
}
