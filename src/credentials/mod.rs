//! Which credentials a request carries, and where they come from.
//!
//! At load time each configured credential becomes a [`Key`] for one security scheme. A call picks the keys that its
//! operation asks for, and a fixed key then costs one copy of a ready header.

mod advice;
mod assign;
mod choice;
mod description;
mod error;
mod file;
mod key;
mod oauth;
mod placement;

use std::collections::HashMap;
use std::sync::Arc;

use http::HeaderMap;

use self::assign::{Given, accepts, assign};
use self::choice::{Choice, Keyring, Scheme};
pub use self::error::CredentialError;
use self::key::{Key, Setup};
pub use self::oauth::{Login, LoginAttempt};
use self::placement::Placement;
use crate::config::{Api, Config};
use crate::openapi::{Description, Finding, Operation, Parameter};
use crate::secrets::Secrets;
use crate::secrets::suggests_secret;
use crate::upstream::Authorization;

/// Who is calling, as far as credentials depend on it. The default is someone who brings nothing.
#[derive(Clone, Copy, Default)]
pub struct Who<'a> {
    /// The name under `callers`. It is never a JWT's subject, which could be spelt like one.
    pub entry: Option<&'a str>,
    /// The token that the caller was admitted with.
    pub token: Option<&'a str>,
    /// The headers of the caller's HTTP request.
    pub headers: Option<&'a HeaderMap>,
}

/// The credentials of one API.
pub struct Credentials {
    api: String,
    one_of_several: bool,
    schemes: Vec<Scheme>,
    /// For a caller with no `auth` of its own.
    usual: Vec<Arc<Key>>,
    by_caller: HashMap<String, Vec<Arc<Key>>>,
    all: Vec<Arc<Key>>,
    /// Whether a fixed header holds a credential.
    in_headers: bool,
    secrets: Secrets,
    findings: Vec<Finding>,
}

impl Credentials {
    /// Tokens and open files are taken over from `previous`.
    pub fn new(
        config: &Config,
        api: &Api,
        description: &Description,
        secrets: &Secrets,
        previous: Option<&Self>,
    ) -> Result<Self, CredentialError> {
        secrets.keep_all_in(config);
        let previous = previous.map_or(&[][..], |previous| &previous.all);
        let mut credentials = Self {
            api: api.name.clone(),
            one_of_several: config.apis.len() > 1,
            schemes: Scheme::all_of(description, api),
            usual: Vec::new(),
            by_caller: HashMap::new(),
            all: Vec::new(),
            in_headers: keep_fixed_headers(api, description, secrets),
            secrets: secrets.clone(),
            findings: Vec::new(),
        };
        credentials
            .add_keys(Setup { config, api, description, secrets, previous })
            .map_err(CredentialError::Setting)?;
        let findings = [credentials.gaps(description), credentials.oauth_faults()].concat();
        credentials.findings.extend(findings);
        Ok(credentials)
    }

    fn add_keys(&mut self, setup: Setup) -> Result<(), String> {
        let mut usual = self.keys(Given::of_api(setup.api), None, setup)?;
        for (name, caller) in &setup.config.callers {
            let given = Given::of_caller(setup.config, setup.api, name, &caller.auth)?;
            if !given.is_empty() {
                let own = self.keys(given, Some(name), setup)?;
                self.by_caller.insert(name.clone(), own);
            }
        }
        // Where some bring their own credential for a scheme, nobody gets the shared one.
        let taken: Vec<_> = self.by_caller.values().flatten().map(|key| key.scheme.clone()).collect();
        usual.retain(|key| key.personal || !taken.contains(&key.scheme));
        for own in self.by_caller.values_mut() {
            let rest: Vec<_> = usual.iter().filter(|key| own.iter().all(|own| own.scheme != key.scheme)).collect();
            own.extend(rest.into_iter().cloned());
        }
        self.usual = usual;
        Ok(())
    }

    fn keys(&mut self, given: Vec<Given>, caller: Option<&str>, setup: Setup) -> Result<Vec<Arc<Key>>, String> {
        let (assigned, unused) = assign(given, setup.description)?;
        for origin in unused {
            self.findings.push(self.warning(format!("{origin} is not used, since its scheme has another credential")));
        }
        let keys = assigned.into_iter().map(|assigned| Key::new(assigned, caller, setup).map(Arc::new));
        let keys = keys.collect::<Result<Vec<_>, _>>()?;
        self.all.extend_from_slice(&keys);
        Ok(keys)
    }

    /// Whether any request may carry a credential.
    pub fn any(&self) -> bool {
        !self.all.is_empty() || self.in_headers
    }

    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    pub fn logins(&self) -> impl Iterator<Item = Login> {
        self.all.iter().filter_map(|key| key.login())
    }

    /// Whether a credential takes this parameter's place, so that the model is not asked for it.
    pub fn fills(&self, operation: &Operation, parameter: &Parameter) -> bool {
        let fills = |key: &Key| key.placement.fills(parameter);
        let mut keyrings = self.by_caller.values().chain([&self.usual]).map(|keys| Keyring { keys, who: None });
        self.all.iter().any(|key| fills(key))
            && keyrings.any(|keyring| keyring.chosen(self.choose(operation, keyring)).any(fills))
    }

    pub async fn authorize(&self, operation: &Operation, who: Who<'_>) -> Result<Authorization, CredentialError> {
        let (mut authorization, keyring) = (Authorization::none(&self.secrets), self.keyring(who));
        if !self.all.is_empty() {
            let choice = self.choose(operation, keyring);
            self.require_own(operation, keyring, choice)?;
            for key in keyring.chosen(choice) {
                key.add_to(&mut authorization, who).await?;
            }
        }
        Ok(authorization)
    }

    /// Where the credentials would go, with stand-ins for their values. It asks for no token, so it suits a dry run.
    pub fn outline(&self, operation: &Operation, who: Who<'_>) -> Authorization {
        let (mut authorization, keyring) = (Authorization::none(&self.secrets), self.keyring(who));
        let stand_ins = keyring.chosen(self.choose(operation, keyring)).flat_map(|key| key.placement.place("stand:in"));
        stand_ins.for_each(|placed| placed.add_to(&mut authorization));
        authorization
    }

    /// After a 401: other credentials than the refused ones, where a new token or a changed file gives any.
    pub async fn renew(
        &self,
        operation: &Operation,
        who: Who<'_>,
        refused: &Authorization,
    ) -> Result<Option<Authorization>, CredentialError> {
        let keyring = self.keyring(who);
        for client in keyring.chosen(self.choose(operation, keyring)).filter_map(Key::oauth) {
            client.refuse(who.token, |token| token.is_in(refused));
        }
        let fresh = self.authorize(operation, who).await?;
        let same = fresh.headers == refused.headers && fresh.query == refused.query && fresh.cookies == refused.cookies;
        Ok((!same).then_some(fresh))
    }

    /// Refuses a call that lacks the caller's own credential, where the API takes those. [`Self::authorize`] does so
    /// too, but by then a person has been asked and quota is spent.
    pub fn admit(&self, operation: &Operation, who: Who) -> Result<(), CredentialError> {
        if !self.all.iter().any(|key| key.personal) {
            return Ok(());
        }
        let keyring = self.keyring(who);
        self.require_own(operation, keyring, self.choose(operation, keyring))
    }

    fn require_own(&self, operation: &Operation, keyring: Keyring, choice: Choice) -> Result<(), CredentialError> {
        let personal = || self.all.iter().filter(|key| key.personal);
        let Some(first) = personal().next() else { return Ok(()) };
        if matches!(choice, Choice::Public) || keyring.chosen(choice).any(|key| key.personal) {
            return Ok(());
        }
        let wanted = personal().find(|key| key.scheme.as_ref().is_none_or(|scheme| accepts(operation, scheme)));
        // An operation that takes only a shared credential is open to those who have one of their own.
        if wanted.is_none() && keyring.at_hand().any(|key| key.personal) {
            return Ok(());
        }
        let remedy = wanted.unwrap_or(first).remedy();
        Err(CredentialError::Refused(format!(
            "this API takes each caller's own credential, and this caller has none; {remedy}"
        )))
    }

    fn keyring<'a>(&'a self, who: Who<'a>) -> Keyring<'a> {
        Keyring { keys: who.entry.and_then(|name| self.by_caller.get(name)).unwrap_or(&self.usual), who: Some(who) }
    }
}

/// Keeps what fixed headers hold for a security scheme, and says whether any of them is a credential.
fn keep_fixed_headers(api: &Api, description: &Description, secrets: &Secrets) -> bool {
    let mut found = api.headers.keys().any(|name| suggests_secret(name.as_str()));
    for placement in description.schemes.iter().filter_map(Placement::of) {
        for (name, value) in api.headers.iter().filter(|(name, _)| Some(*name) == placement.header()) {
            secrets.keep_in_header(name, &String::from_utf8_lossy(value.as_bytes()));
            found = true;
        }
    }
    found
}
