//! OAuth clients: client credentials, saved logins, and token exchange.

mod endpoint;
mod login;
mod saved;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use url::Url;

use self::endpoint::TokenEndpoint;
pub use self::login::{Login, LoginAttempt, LoginError};
use self::saved::SavedLogin;
use super::cache::Token;
use super::error::{SetupProblem, TokenError};
use super::placement::Placement;
use super::provider::Setup;
use crate::config::{Api, Grant, OAuth, Secret, Setting, Source};
use crate::openapi::{Description, SchemeKind, SecurityScheme};

/// How long an exchanged token is kept where its issuer names no lifetime.
const EXCHANGED_TTL: Duration = Duration::from_secs(300);

pub struct OAuthClient {
    endpoint: TokenEndpoint,
    authorization_url: Option<Url>,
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
        let (token_url, authorization_url) = match scheme.map(|scheme| &scheme.kind) {
            Some(SchemeKind::OAuth { token_url, authorization_url }) => {
                (token_url.as_ref(), authorization_url.as_ref())
            }
            _ => (None, None),
        };
        let source = description.source.as_ref().and_then(Source::url);
        let server = server(api, description, source);
        let resolve = |text: &String| {
            let url = Url::options().base_url(server.as_ref()).parse(text).ok()?;
            <Url as Setting>::parse(url.as_str()).ok()
        };
        let authorization_url = oauth.authorization_url.clone().or_else(|| resolve(authorization_url?));
        let url = oauth.token_url.clone().or_else(|| resolve(token_url?)).ok_or(SetupProblem::NoTokenUrl)?;
        // Whoever can change a description on the web could otherwise collect the client's secret.
        let is_known = source.into_iter().chain(&api.base_url).any(|known| known.origin() == url.origin());
        if oauth.token_url.is_none() && source.is_some() && !is_known {
            return Err(SetupProblem::ForeignTokenUrl(url));
        }
        let endpoint = TokenEndpoint::new(url, oauth, api, secrets)?;
        let saved = (oauth.grant == Grant::Login).then(|| SavedLogin::new(name, &endpoint)).transpose()?;
        Ok(Self { endpoint, authorization_url, saved })
    }

    pub fn exchanges(&self) -> bool {
        self.endpoint.oauth.grant == Grant::Exchange
    }

    pub fn token_url(&self) -> &Url {
        &self.endpoint.url
    }

    pub fn login(self: &Arc<Self>) -> Option<Login> {
        Some(Login { saved: self.saved.clone()?, client: self.clone() })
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
        } else {
            grant.push(("grant_type", "client_credentials".to_owned()));
        }
        let asked_at = SystemTime::now();
        let issued = self.endpoint.request(&grant, &secrets).await?;
        Token::new(issued.access, asked_at, issued.lifetime.or(subject.map(|_| EXCHANGED_TTL)), placement)
    }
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
