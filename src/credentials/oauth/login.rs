//! The authorization-code flow with PKCE (RFC 7636). The command supplies the browser and the redirect.

use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ring::digest::{SHA256, digest};
use url::Url;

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
    #[error("the server gave no code: {0}")]
    Denied(String),
    #[error(transparent)]
    Token(#[from] TokenError),
}

pub struct Login {
    pub(super) saved: SavedLogin,
    pub(super) client: Arc<OAuthClient>,
}

pub struct LoginAttempt {
    /// Where the person goes.
    pub url: Url,
    /// What the redirect must bring back.
    pub state: Secret,
    verifier: Secret,
    redirect: String,
}

impl Login {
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

    pub fn begin(&self, redirect: &str) -> Result<LoginAttempt, LoginError> {
        let mut url = self.client.authorization_url.clone().ok_or(LoginError::NoAuthorizationUrl)?;
        let (state, verifier) = (random_secret()?, random_secret()?);
        url.query_pairs_mut().extend_pairs(self.client.endpoint.scope_fields()).extend_pairs([
            ("response_type", "code"),
            ("client_id", &self.client.endpoint.oauth.client_id),
            ("redirect_uri", redirect),
            ("state", state.expose()),
            ("code_challenge", &URL_SAFE_NO_PAD.encode(digest(&SHA256, verifier.expose().as_bytes()))),
            ("code_challenge_method", "S256"),
        ]);
        Ok(LoginAttempt { url, state, verifier, redirect: redirect.to_owned() })
    }

    /// Trades the code for tokens and saves them. Returns whether the login can be renewed.
    pub async fn finish(&self, attempt: &LoginAttempt, code: &str) -> Result<bool, LoginError> {
        let grant = [
            ("grant_type", "authorization_code".to_owned()),
            ("code", code.to_owned()),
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
