//! OAuth clients: client credentials, passwords, saved logins and token exchange.

mod code;
mod endpoint;
mod login;
mod saved;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use url::Url;

pub use self::code::CodeClient;
pub use self::endpoint::Issued;
use self::endpoint::{EndpointLocation, TokenEndpoint};
pub use self::login::{BrowserLogin, LoginAttempt, LoginError};
use self::saved::SavedLogin;
use super::cache::Token;
use super::error::{SetupProblem, TokenError};
use super::placement::Placement;
use super::provider::Setup;
use crate::config::{Api, Grant, OAuth, Secret, Setting, Source, User};
use crate::openapi::{Description, OAuthUrls, SchemeKind, SecurityScheme};

const DISCOVERY_PATH: &str = "/.well-known/openid-configuration";
/// How long an exchanged token is kept where its issuer names no lifetime.
const EXCHANGED_TTL: Duration = Duration::from_secs(300);

pub struct OAuthClient {
    endpoint: TokenEndpoint,
    saved: Option<SavedLogin>,
}

impl OAuthClient {
    /// `name` is what `tollbridge login` calls it. An endpoint that is not configured comes from the scheme.
    pub fn new(
        oauth: &OAuth,
        scheme: Option<&SecurityScheme>,
        name: String,
        setup: Setup,
    ) -> Result<Self, SetupProblem> {
        let Setup { api, description, secrets, .. } = setup;
        let none = OAuthUrls::default();
        let urls = if let Some(SchemeKind::OAuth(urls)) = scheme.map(|scheme| &scheme.kind) { urls } else { &none };
        let source = description.source.as_ref().and_then(Source::url);
        let server = server(api, description, source);
        let resolve = |text: &String| {
            let url = Url::options().base_url(server.as_ref()).parse(text).ok()?;
            <Url as Setting>::parse(url.as_str()).ok()
        };
        // Whoever can change a description on the web could otherwise collect the client's secret.
        let is_foreign = |url: &Url| {
            source.is_some() && !source.into_iter().chain(&api.base_url).any(|known| known.origin() == url.origin())
        };
        let described = flow_url(urls, &oauth.grant).or(urls.token.as_ref()).and_then(resolve);
        let discovery = oauth.issuer.as_ref().map(discovery_url).or_else(|| resolve(urls.discovery.as_ref()?));
        let location = match (oauth.token_url.clone(), described.filter(|_| oauth.issuer.is_none()), discovery) {
            (None, Some(token), _) if is_foreign(&token) => return Err(SetupProblem::ForeignTokenUrl(token)),
            (Some(token), _, discovery) | (None, Some(token), discovery) => {
                EndpointLocation::Known { token, discovery }
            }
            (None, None, Some(url)) if oauth.issuer.is_none() && is_foreign(&url) => {
                return Err(SetupProblem::ForeignIssuer(url.as_str().trim_end_matches(DISCOVERY_PATH).to_owned()));
            }
            (None, None, Some(url)) => EndpointLocation::Discovered(url),
            (None, None, None) => return Err(SetupProblem::NoTokenUrl),
        };
        let described = urls.authorization.as_ref().filter(|_| oauth.issuer.is_none()).and_then(resolve);
        let authorization_url = oauth.authorization_url.clone().or(described);
        let endpoint = TokenEndpoint::new(location, &OAuth { authorization_url, ..oauth.clone() }, api, secrets)?;
        let saved = (oauth.grant == Grant::Login).then(|| SavedLogin::new(name, &endpoint)).transpose()?;
        Ok(Self { endpoint, saved })
    }

    pub fn grant(&self) -> &Grant {
        &self.endpoint.oauth.grant
    }

    /// The token endpoint, or else the document that names it.
    pub fn url(&self) -> &Url {
        self.endpoint.location.url()
    }

    pub fn login(self: &Arc<Self>) -> Option<BrowserLogin> {
        Some(BrowserLogin { saved: self.saved.clone()?, client: self.clone() })
    }

    /// `subject` is the caller's token to exchange, and `refused` the last token that the service refused.
    pub async fn fetch(
        &self,
        placement: &Placement,
        subject: Option<Secret>,
        refused: Option<Secret>,
    ) -> Result<Token, TokenError> {
        if let Some(saved) = &self.saved {
            return saved.token(&self.endpoint, placement, refused).await;
        }
        let (mut grant, mut secrets) = (self.endpoint.scope_fields(), self.endpoint.secrets.clone());
        if let Some(subject) = &subject {
            secrets.add_private(subject.expose());
            grant.extend([
                ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange".to_owned()),
                ("subject_token", subject.expose().to_owned()),
                ("subject_token_type", "urn:ietf:params:oauth:token-type:access_token".to_owned()),
            ]);
        } else if let Grant::Password(User { name, password }) = self.grant() {
            let fields = [("grant_type", "password"), ("username", name), ("password", password.expose())];
            grant.extend(fields.map(|(name, value)| (name, value.to_owned())));
        } else {
            grant.push(("grant_type", "client_credentials".to_owned()));
        }
        let asked_at = SystemTime::now();
        let issued = self.endpoint.request(&grant, &secrets).await?;
        let token = Token::new(issued.access, asked_at, issued.lifetime.or(subject.map(|_| EXCHANGED_TTL)), placement)?;
        Ok(if matches!(self.grant(), Grant::Password(_)) { token.in_session(Arc::default()) } else { token })
    }
}

/// The token endpoint of the flow that a grant belongs to.
pub fn flow_url<'a>(urls: &'a OAuthUrls, grant: &Grant) -> Option<&'a String> {
    match grant {
        Grant::ClientCredentials | Grant::Exchange => urls.client_credentials.as_ref(),
        Grant::Login | Grant::PerCaller => urls.authorization_code.as_ref(),
        Grant::Password(_) => urls.password.as_ref(),
    }
}

fn discovery_url(issuer: &Url) -> Url {
    let mut url = issuer.clone();
    if !issuer.path().contains("/.well-known/") {
        url.set_path(&format!("{}{DISCOVERY_PATH}", issuer.path().trim_end_matches('/')));
    }
    url
}

/// What a relative address is relative to.
fn server(api: &Api, description: &Description, source: Option<&Url>) -> Option<Url> {
    let described = description
        .servers
        .first()
        .and_then(|server| Url::options().base_url(api.base_url.as_ref().or(source)).parse(&server.0).ok());
    let mut server = match (&api.base_url, described) {
        (Some(base), Some(described)) if base.path() == "/" => base.join(described.path()).ok()?,
        (Some(base), _) => base.clone(),
        (None, described) => described.or_else(|| source?.join("/").ok())?,
    };
    server.path_segments_mut().ok()?.pop_if_empty().push("");
    Some(server)
}
