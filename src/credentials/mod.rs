//! Which credentials a request carries, and where they come from.
//!
//! At load time each configured credential becomes a [`Provider`] for one security scheme. A call picks
//! those that its operation asks for, and a fixed one then costs one copy of a ready header.

mod advice;
mod assign;
mod aws;
mod cache;
mod caller_headers;
mod choice;
mod command;
mod error;
mod file;
mod oauth;
mod operation;
mod person;
mod placement;
mod provider;

use std::collections::HashMap;
use std::sync::Arc;

use http::header::WWW_AUTHENTICATE;
use http::{HeaderMap, HeaderName};
use indexmap::IndexMap;
use url::Url;

#[cfg(feature = "cli")]
pub use self::assign::variables_for;
use self::assign::{Configured, accepts, assign};
pub use self::cache::CredentialCache;
use self::choice::{Providers, Scheme, Security, count_public, says_public};
pub use self::error::{CredentialError, SetupError, TokenError};
pub use self::oauth::{BrowserLogin, CodeClient, Issued, LoginAttempt, LoginError};
#[cfg(any(test, fuzzing))]
pub use self::operation::read_login_reply;
pub use self::person::{ConnectLink, Person, PersonError};
use self::placement::Placement;
use self::provider::{Provider, Setup};
use crate::config::{self, Api, Config, Credential};
use crate::openapi::{Description, Finding, Operation, Parameter};
use crate::secrets::{Secrets, suggests_secret};
use crate::upstream::Authorization;

/// Who is calling, as far as credentials depend on it. The default is someone who brings nothing.
#[derive(Clone, Copy, Default)]
pub struct CallerContext<'a> {
    /// The name under `callers`. It is never a JWT's subject, which could be spelt like one.
    pub entry: Option<&'a str>,
    /// The token that the caller was admitted with.
    pub token: Option<&'a str>,
    /// The headers of the caller's HTTP request.
    pub headers: Option<&'a HeaderMap>,
    pub claims: Option<&'a serde_json::Value>,
    /// For a caller who has signed in.
    pub person: Option<&'a dyn Person>,
    /// What the service has just refused, on a second try.
    pub refused: Option<&'a Authorization>,
}

/// The credentials of one API.
pub struct Credentials {
    api: String,
    one_of_several: bool,
    schemes: Vec<Scheme>,
    /// For a caller with no `auth` of its own.
    default: Vec<Arc<Provider>>,
    by_caller: HashMap<String, Vec<Arc<Provider>>>,
    all: Vec<Arc<Provider>>,
    /// Whether a fixed header holds a credential.
    in_headers: bool,
    caller_headers: IndexMap<HeaderName, String>,
    /// Whether most operations say `security: []`. Exporters write that where they were told nothing.
    is_mostly_public: bool,
    secrets: Secrets,
    findings: Vec<Finding>,
}

impl Credentials {
    pub fn new(
        config: &Config,
        api: &Api,
        description: &Description,
        secrets: &Secrets,
        cache: &CredentialCache,
    ) -> Result<Self, SetupError> {
        keep_configured_secrets(config, secrets);
        let mut credentials = Self {
            api: api.name.clone(),
            one_of_several: config.apis.len() > 1,
            schemes: Scheme::all_of(description, api),
            default: Vec::new(),
            by_caller: HashMap::new(),
            all: Vec::new(),
            in_headers: keep_fixed_headers(api, description, secrets),
            caller_headers: api.caller_headers.clone(),
            is_mostly_public: count_public(description) * 2 > description.operations.len(),
            secrets: secrets.clone(),
            findings: Vec::new(),
        };
        credentials.add_providers(Setup { config, api, description, secrets, cache })?;
        credentials.check_caller_headers()?;
        let findings = [
            credentials.unmet_requirements(description),
            credentials.idle_credentials(description),
            credentials.oauth_warnings(),
            credentials.shared_logins(config),
        ]
        .concat();
        credentials.findings.extend(findings);
        Ok(credentials)
    }

    fn add_providers(&mut self, setup: Setup) -> Result<(), SetupError> {
        let mut default = self.providers_for(Configured::of_api(setup.api), None, setup)?;
        for (name, caller) in &setup.config.callers {
            let given = Configured::of_caller(setup.config, setup.api, name, &caller.auth)?;
            if !given.is_empty() {
                let own = self.providers_for(given, Some(name), setup)?;
                self.by_caller.insert(name.clone(), own);
            }
        }
        // Where some bring their own credential for a scheme, nobody gets the shared one.
        let taken: Vec<_> = self.by_caller.values().flatten().map(|provider| provider.scheme.clone()).collect();
        default.retain(|provider| provider.personal || !taken.contains(&provider.scheme));
        for own in self.by_caller.values_mut() {
            let rest: Vec<_> =
                default.iter().filter(|provider| own.iter().all(|own| own.scheme != provider.scheme)).collect();
            own.extend(rest.into_iter().cloned());
        }
        self.default = default;
        Ok(())
    }

    fn providers_for(
        &mut self,
        given: Vec<Configured>,
        caller: Option<&str>,
        setup: Setup,
    ) -> Result<Vec<Arc<Provider>>, SetupError> {
        let (assigned, unused) = assign(given, setup.description)?;
        for origin in unused {
            self.findings.push(self.warning(format!("{origin} is not used, since its scheme has another credential")));
        }
        let list = assigned.into_iter().map(|assigned| Provider::new(assigned, caller, setup).map(Arc::new));
        let list = list.collect::<Result<Vec<_>, _>>()?;
        self.all.extend_from_slice(&list);
        Ok(list)
    }

    /// For a second try at `url`, which was refused with these headers. `None` where no credential may go there.
    ///
    /// The schemes are not known yet, so the API's default credential, or its only one, goes in `Authorization`.
    pub async fn for_description(
        api: &Api,
        url: &Url,
        refusal: &HeaderMap,
        secrets: &Secrets,
    ) -> Result<Option<Authorization>, CredentialError> {
        if api.base_url.as_ref().or(api.spec_url()).is_none_or(|service| service.origin() != url.origin()) {
            return Ok(None);
        }
        let mut shared = Configured::of_api(api);
        shared.retain(|given| !given.is_personal());
        let only = shared.first().filter(|_| shared.len() == 1);
        let Some(given) = shared.iter().find(|given| given.is_default()).or(only) else { return Ok(None) };
        if matches!(given.credential, Credential::Login(login) if login.path().is_none()) {
            // Only the description itself says where that operation is.
            return Ok(None);
        }
        let placement = if wants_basic(refusal, given.credential) { Placement::basic() } else { Placement::bearer() };
        let (config, description) = (&Config::default(), &Description::default());
        let setup = Setup { config, api, description, secrets, cache: &CredentialCache::default() };
        let provider = Provider::new(given.clone().placed(None, placement), None, setup)?;
        let mut authorization = Authorization::none(secrets);
        provider.add_to(&mut authorization, CallerContext::default()).await?;
        Ok(Some(authorization))
    }

    /// Whether any request may carry a credential.
    pub fn any(&self) -> bool {
        !self.all.is_empty() || self.in_headers
    }

    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    pub fn logins(&self) -> impl Iterator<Item = BrowserLogin> {
        self.all.iter().filter_map(|provider| provider.login())
    }

    /// Whether a credential takes this parameter's place, so that the model is not asked for it.
    pub fn fills(&self, operation: &Operation, parameter: &Parameter) -> bool {
        if self.names_caller_in(parameter) {
            return true;
        }
        let fills = |provider: &Provider| provider.placement.fills(parameter);
        let mut sets = self.by_caller.values().chain([&self.default]).map(|list| Providers { list, caller: None });
        self.all.iter().any(|provider| fills(provider))
            && sets.any(|providers| providers.chosen(self.choose(operation, providers)).any(fills))
    }

    pub async fn authorize(
        &self,
        operation: &Operation,
        caller: CallerContext<'_>,
    ) -> Result<Authorization, CredentialError> {
        let (mut authorization, providers) = (Authorization::none(&self.secrets), self.providers_of(caller));
        self.add_caller_headers(&mut authorization, caller)?;
        if !self.all.is_empty() {
            let choice = self.choose(operation, providers);
            self.require_own(operation, providers, choice)?;
            for provider in providers.chosen(choice) {
                provider.add_to(&mut authorization, caller).await?;
            }
        }
        Ok(authorization)
    }

    /// The credentials for a dry run, which asks for no token.
    pub fn outline(&self, operation: &Operation, caller: CallerContext<'_>) -> Authorization {
        let (mut authorization, providers) = (Authorization::none(&self.secrets), self.providers_of(caller));
        providers
            .chosen(self.choose(operation, providers))
            .for_each(|provider| provider.add_preview_to(&mut authorization, caller));
        // A caller who lacks a claim has been refused by now.
        _ = self.add_caller_headers(&mut authorization, caller);
        authorization
    }

    /// After a refusal: other credentials than the refused ones, where a new token or a changed file gives any.
    pub async fn renew(
        &self,
        operation: &Operation,
        caller: CallerContext<'_>,
        refused: &Authorization,
    ) -> Result<Option<Authorization>, CredentialError> {
        let providers = self.providers_of(caller);
        providers.chosen(self.choose(operation, providers)).for_each(|provider| provider.invalidate(refused, caller));
        let fresh = self.authorize(operation, CallerContext { refused: Some(refused), ..caller }).await?;
        let session = |authorization: &Authorization| authorization.session.as_ref().map(Arc::as_ptr);
        Ok((fresh.fields != refused.fields || session(&fresh) != session(refused)).then_some(fresh))
    }

    /// Refuses a call that lacks the caller's own credential, where the API takes those. [`Self::authorize`] does so
    /// too, but by then a person has been asked and quota is spent.
    pub fn admit(&self, operation: &Operation, caller: CallerContext) -> Result<(), CredentialError> {
        if !self.caller_headers.is_empty() {
            self.add_caller_headers(&mut Authorization::default(), caller)?;
        }
        if !self.all.iter().any(|provider| provider.personal) {
            return Ok(());
        }
        let providers = self.providers_of(caller);
        let choice = self.choose(operation, providers);
        self.require_own(operation, providers, choice)?;
        Self::require_connections(providers, choice, caller)
    }

    fn require_own(
        &self,
        operation: &Operation,
        providers: Providers,
        choice: Security,
    ) -> Result<(), CredentialError> {
        let personal = || self.all.iter().filter(|provider| provider.personal);
        let Some(first) = personal().next() else { return Ok(()) };
        if matches!(choice, Security::Public)
            || says_public(operation)
            || providers.chosen(choice).any(|provider| provider.personal)
        {
            return Ok(());
        }
        let wanted =
            personal().find(|provider| provider.scheme.as_ref().is_none_or(|scheme| accepts(operation, scheme)));
        // An operation that takes only a shared credential is open to those who have one of their own.
        if wanted.is_none() && providers.available().any(|provider| provider.personal) {
            return Ok(());
        }
        Err(CredentialError::CallerHasNone { remedy: wanted.unwrap_or(first).remedy() })
    }

    fn providers_of<'a>(&'a self, caller: CallerContext<'a>) -> Providers<'a> {
        Providers {
            list: caller.entry.and_then(|name| self.by_caller.get(name)).unwrap_or(&self.default),
            caller: Some(caller),
        }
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

/// Has the secrets of OAuth clients scrubbed, and those in URLs and fixed headers.
fn keep_configured_secrets(config: &Config, secrets: &Secrets) {
    config.oauth_clients().flat_map(|oauth| &oauth.client_secret).for_each(|secret| secrets.keep(secret.expose()));
    for api in config.apis.values() {
        api.spec_url().into_iter().chain(&api.base_url).for_each(|url| secrets.keep_in_url(url));
        for (name, value) in api.headers.iter().filter(|(name, _)| suggests_secret(name.as_str())) {
            secrets.keep_in_header(name, &String::from_utf8_lossy(value.as_bytes()));
        }
    }
}

/// The server's challenge decides. Where it offers both or neither, `user:password` is a login.
fn wants_basic(refusal: &HeaderMap, credential: &Credential) -> bool {
    let challenges = refusal.get_all(WWW_AUTHENTICATE).iter().filter_map(|value| value.to_str().ok());
    let schemes: Vec<_> =
        challenges.flat_map(|text| text.split(',')).filter_map(|part| part.split_whitespace().next()).collect();
    let offers = |name| schemes.iter().any(|scheme| scheme.eq_ignore_ascii_case(name));
    if offers("basic") != offers("bearer") {
        return offers("basic");
    }
    match credential {
        Credential::Value { secret, .. } => secret.expose().contains(':'),
        Credential::File { path, .. } => {
            path.is_file() && config::file::read_text(path).is_ok_and(|text| text.contains(':'))
        }
        _ => false,
    }
}
