//! The authorization-code flow with PKCE (RFC 7636). The command supplies the browser and the redirect.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ring::digest::{SHA256, digest};
use url::{Url, form_urlencoded};

use super::OAuthClient;
use super::saved::SavedLogin;
use crate::config::Secret;
use crate::credentials::error::TokenError;
use crate::system::random;

#[derive(Debug, thiserror::Error)]
pub enum LoginError {
    #[error("the description names no authorization endpoint; set `authorization_url`")]
    NoAuthorizationUrl,
    #[error("the system has no source of random numbers")]
    NoRandomness,
    #[error("this is not the login that tollbridge is waiting for: its `state` is missing or differs")]
    OtherState,
    #[error("the server gave no code: {0}")]
    Denied(String),
    #[error(transparent)]
    Token(#[from] TokenError),
}

pub struct BrowserLogin {
    pub(super) saved: SavedLogin,
    pub(super) client: Arc<OAuthClient>,
}

pub struct LoginAttempt {
    /// Where the person goes.
    pub url: Url,
    /// What the redirect must bring back.
    state: Secret,
    verifier: Secret,
    redirect: String,
}

impl BrowserLogin {
    pub fn name(&self) -> &str {
        &self.saved.name
    }

    pub fn file(&self) -> &Path {
        &self.saved.path
    }

    /// What to say where there is no saved login.
    pub fn missing(&self) -> Option<TokenError> {
        (!self.file().exists()).then(|| self.saved.needs_login(TokenError::NotLoggedIn))
    }

    pub async fn begin(&self, redirect: &str) -> Result<LoginAttempt, LoginError> {
        let (endpoint, oauth) = (&self.client.endpoint, &self.client.endpoint.oauth);
        let mut url = endpoint.authorization_url().await?.ok_or(LoginError::NoAuthorizationUrl)?;
        let (state, verifier) = (random_secret()?, random_secret()?);
        // OpenID Connect has a provider ignore `offline_access` unless the person is asked.
        if oauth.scopes.iter().any(|scope| scope == "offline_access")
            && url.query_pairs().all(|(name, _)| name != "prompt")
        {
            url.query_pairs_mut().append_pair("prompt", "consent");
        }
        // RFC 8707 wants the resource in both requests. Other `params` may be secret.
        let resource = oauth.params.get("resource").map(|resource| ("resource", resource.expose()));
        url.query_pairs_mut().extend_pairs(endpoint.scope_fields()).extend_pairs(resource).extend_pairs([
            ("response_type", "code"),
            ("client_id", oauth.client_id.as_deref().unwrap_or_default()),
            ("redirect_uri", redirect),
            ("state", state.expose()),
            ("code_challenge", &URL_SAFE_NO_PAD.encode(digest(&SHA256, verifier.expose().as_bytes()))),
            ("code_challenge_method", "S256"),
        ]);
        Ok(LoginAttempt { url, state, verifier, redirect: redirect.to_owned() })
    }

    /// Takes the query of the redirect, trades its code for tokens and saves them. Returns whether they can be renewed.
    pub async fn finish(&self, attempt: &LoginAttempt, query: &str) -> Result<bool, LoginError> {
        let fields: HashMap<_, _> = form_urlencoded::parse(query.as_bytes()).collect();
        // Any web page can send a browser to the redirect, and must not be able to plant its own code.
        if fields.get("state").is_none_or(|state| Secret::new(state) != attempt.state) {
            return Err(LoginError::OtherState);
        }
        let Some(code) = fields.get("code") else {
            let said: Vec<_> =
                ["error", "error_description"].iter().filter_map(|key| fields.get(*key).cloned()).collect();
            return Err(LoginError::Denied(said.join(": ").replace(char::is_control, " ")));
        };
        let grant = [
            ("grant_type", "authorization_code".to_owned()),
            ("code", code.to_string()),
            ("redirect_uri", attempt.redirect.clone()),
            ("code_verifier", attempt.verifier.expose().to_owned()),
        ];
        let asked_at = SystemTime::now();
        let issued = self.client.endpoint.request(&grant, &self.client.endpoint.secrets).await?;
        self.saved.save(&issued, asked_at, self.client.endpoint.timeout).await?;
        Ok(issued.refresh.is_some() || issued.lifetime.is_none())
    }
}

fn random_secret() -> Result<Secret, LoginError> {
    let bytes = random::bytes::<32>().ok_or(LoginError::NoRandomness)?;
    Ok(Secret::new(&URL_SAFE_NO_PAD.encode(bytes)))
}
