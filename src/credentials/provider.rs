//! One credential: what it is for, where it goes, and how it is obtained.

use std::sync::Arc;

use http::HeaderName;
use http::header::AUTHORIZATION;

use super::assign::{Assigned, has_password_flow};
use super::aws::AwsSigner;
use super::cache::{CredentialCache, Token, TokenSettings, Tokens};
use super::command::TokenCommand;
use super::error::{InvalidCredential, SetupError, SetupProblem, TokenError};
use super::file::CredentialFile;
use super::oauth::{BrowserLogin, CodeClient, OAuthClient};
use super::operation::{LoginOperation, basic_logins, login_candidates};
use super::placement::{Placed, Placement};
use super::{Authorization, CallerContext, CredentialError};
use crate::config::{Api, Aws, Config, Credential, Grant, OAuth, Secret, User};
use crate::openapi::{Description, SchemeKind, SecurityScheme};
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
    Issued(TokenIssuer, Arc<Tokens>),
    Aws(Aws),
    /// The token that a person has from this service, or with none from the provider.
    Person(Option<Arc<CodeClient>>),
}

/// Gives a credential that lasts for a while.
#[derive(Clone)]
enum TokenIssuer {
    OAuth(Arc<OAuthClient>),
    Operation(Arc<LoginOperation>),
    Command(Arc<TokenCommand>),
}

impl TokenIssuer {
    fn exchanges(&self) -> bool {
        matches!(self, Self::OAuth(client) if *client.grant() == Grant::Exchange)
    }

    fn spends_password(&self) -> bool {
        matches!(self, Self::Operation(_))
            || matches!(self, Self::OAuth(client) if matches!(client.grant(), Grant::Password(_)))
    }

    async fn fetch(
        self,
        placement: Placement,
        subject: Option<Secret>,
        refused: Option<Secret>,
    ) -> Result<Token, TokenError> {
        match self {
            Self::OAuth(client) => client.fetch(&placement, subject, refused).await,
            Self::Operation(operation) => operation.fetch(&placement).await,
            Self::Command(command) => command.fetch(&placement).await,
        }
    }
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
            CredentialSource::Issued(issuer, _) if issuer.exchanges() => {
                // A token of our own means nothing to another server, which must not get it.
                caller.token.is_some() && caller.person.is_none()
            }
            CredentialSource::Person(_) => caller.person.is_some(),
            _ => true,
        }
    }

    /// What a caller has to do to use it.
    pub fn remedy(&self) -> String {
        match &self.source {
            CredentialSource::Header(name) => format!("send it in the HTTP header {name}"),
            CredentialSource::Issued(issuer, _) if issuer.exchanges() => {
                "connect over HTTP with a token to exchange".to_owned()
            }
            CredentialSource::Person(_) => "connect over HTTP and sign in".to_owned(),
            _ => "connect as one of the `callers` that has `auth`".to_owned(),
        }
    }

    pub fn oauth(&self) -> Option<&Arc<OAuthClient>> {
        if let CredentialSource::Issued(TokenIssuer::OAuth(client), _) = &self.source { Some(client) } else { None }
    }

    pub fn service(&self) -> Option<&Arc<CodeClient>> {
        if let CredentialSource::Person(service) = &self.source { service.as_ref() } else { None }
    }

    pub fn is_signed_in(&self) -> bool {
        matches!(self.source, CredentialSource::Person(None))
    }

    pub fn login(&self) -> Option<BrowserLogin> {
        self.oauth()?.login()
    }

    pub async fn add_to(
        &self,
        authorization: &mut Authorization,
        caller: CallerContext<'_>,
    ) -> Result<(), CredentialError> {
        let (placed, from_caller) = match &self.source {
            CredentialSource::Fixed(placed) => {
                placed.add_to(authorization);
                return Ok(());
            }
            CredentialSource::Aws(settings) => {
                let signer = AwsSigner::new(settings, &authorization.secrets);
                authorization.signer =
                    Some(Arc::new(signer.map_err(|error| SetupProblem::Aws(error).at(&self.origin))?));
                self.add_preview_to(authorization, caller);
                return Ok(());
            }
            CredentialSource::File(file) => (file.current(), false),
            CredentialSource::Header(name) => (Arc::new(self.sent_in(name, caller)?), true),
            CredentialSource::Person(service) => {
                let person = caller.person.ok_or_else(|| CredentialError::CallerHasNone { remedy: self.remedy() })?;
                let placed = self.placement.place(person.token(service.as_ref(), caller.refused).await?.expose());
                let invalid = |cause| CredentialError::Token {
                    origin: self.origin.clone(),
                    cause: Arc::new(TokenError::Invalid(cause)),
                };
                (Arc::new(placed.map_err(invalid)?), true)
            }
            CredentialSource::Issued(issuer, tokens) => {
                let subject = caller.token.filter(|_| issuer.exchanges());
                let fetch = |refused| issuer.clone().fetch(self.placement.clone(), subject.map(Secret::new), refused);
                // Boxed, or every call's future would have room for a wait that most never make.
                let token = Box::pin(tokens.slot(subject).get(issuer.spends_password(), fetch)).await;
                let token = token.map_err(|cause| CredentialError::Token { origin: self.origin.clone(), cause })?;
                (token, issuer.exchanges())
            }
        };
        for secret in &placed.secrets {
            if from_caller { authorization.secrets.add_private(secret) } else { authorization.secrets.learn(secret) }
        }
        placed.add_to(authorization);
        Ok(())
    }

    /// Adds what is known without asking anyone, and else a placeholder. A curl command masks either.
    pub fn add_preview_to(&self, authorization: &mut Authorization, caller: CallerContext) {
        let placed = match &self.source {
            CredentialSource::Fixed(placed) => return placed.add_to(authorization),
            CredentialSource::File(file) => return file.current().add_to(authorization),
            CredentialSource::Header(name) => self.sent_in(name, caller).ok(),
            CredentialSource::Issued(..) | CredentialSource::Aws(_) | CredentialSource::Person(_) => {
                self.placement.place("placeholder").ok()
            }
        };
        if let Some(placed) = placed {
            placed.add_to(authorization);
        }
    }

    /// Drops a token that the service has refused, so that the next call fetches another.
    pub fn invalidate(&self, refused: &Authorization, caller: CallerContext) {
        if let CredentialSource::Issued(issuer, tokens) = &self.source {
            tokens.slot(caller.token.filter(|_| issuer.exchanges())).refuse(|token| token.is_in(refused));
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
        let issued = |issuer, described_url| {
            let (api, origin, credential) = (api.name.clone(), given.origin.clone(), given.credential.clone());
            let settings = TokenSettings { api, origin, credential, placement: placement.clone(), described_url };
            cache.tokens(&settings).map(|tokens| Self::Issued(issuer, tokens))
        };
        let by_oauth = |oauth: &OAuth| {
            let named = given.scheme.map(|scheme| format!(".{scheme}"));
            let caller = caller.map(|caller| format!("{caller}@"));
            let name = format!("{}{}{}", caller.unwrap_or_default(), api.name, named.unwrap_or_default());
            let client = OAuthClient::new(oauth, *scheme, name, setup)?;
            let described_url = (oauth.token_url.is_none() && oauth.issuer.is_none()).then(|| client.url().clone());
            issued(TokenIssuer::OAuth(client.into()), described_url)
        };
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
            Credential::SignedIn => Self::Person(None),
            Credential::OAuth(oauth) if oauth.grant == Grant::PerCaller => {
                let client = OAuthClient::new(oauth, *scheme, api.name.clone(), setup)?;
                Self::Person(Some(CodeClient::of_service(client, api, &given.origin)?.into()))
            }
            Credential::OAuth(oauth) => by_oauth(oauth)?,
            Credential::Password(user) if scheme.is_some_and(has_password_flow) => {
                by_oauth(&OAuth { grant: Grant::Password(user.clone()), ..OAuth::default() })?
            }
            Credential::Password(user) => Self::Fixed(basic_login(user, *scheme, setup).inspect(keep)?),
            Credential::Login(login) => {
                login.user.iter().for_each(|user| secrets.keep(user.password.expose()));
                issued(TokenIssuer::Operation(LoginOperation::new(login, *scheme, setup)?.into()), None)?
            }
            Credential::Command(command) => {
                let command =
                    TokenCommand { settings: command.clone(), timeout: api.timeout, secrets: secrets.clone() };
                issued(TokenIssuer::Command(command.into()), None)?
            }
            Credential::Aws(settings) => AwsSigner::new(settings, secrets).map(|_| Self::Aws(settings.clone()))?,
        })
    }
}

/// Where a description says nothing of schemes and has no login, Basic is all that a password can mean.
fn basic_login(user: &User, scheme: Option<&SecurityScheme>, setup: Setup) -> Result<Placed, SetupProblem> {
    let Setup { config, api, description, .. } = setup;
    let logins = scheme.map(|scheme| basic_logins(scheme, config, api, description)).unwrap_or_default();
    if !logins.is_empty() {
        return Err(SetupProblem::BasicIsForLogin { logins: logins.join(" or --login ") });
    }
    let remedy = match scheme.map(|scheme| &scheme.kind) {
        Some(SchemeKind::Basic) => return Ok(Placement::basic_login(user)?),
        Some(_) => return Err(SetupProblem::NotForPasswords),
        None => match login_candidates(config, api, description).as_slice() {
            [] if description.schemes.is_empty() => return Ok(Placement::basic_login(user)?),
            [] => "name the login with --login TOOL, 'POST /path' or the /path of its page, \
                   or set TOLLBRIDGE_AUTH to 'Basic user:password'"
                .to_owned(),
            names => format!("name the login with --login {}", names.join(" or --login ")),
        },
    };
    Err(SetupProblem::NoPasswordScheme { remedy })
}
