//! Who a person is, as the provider says in its ID token and at its user endpoint.
//!
//! An ID token comes straight from the token endpoint, over TLS, so its signature is not checked (OpenID Connect Core,
//! 3.1.3.7). It is never taken from anywhere else.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::tokens::now;
use crate::config::{self, Secret};
use crate::credentials::{CodeClient, Issued, TokenError};
use crate::secrets::Secrets;
use crate::text::utf8;
use crate::upstream::ClientError;

/// OpenID Connect's, and that of GitHub and its like.
const SUBJECT_CLAIMS: [&str; 2] = ["sub", "id"];
const NAME_CLAIMS: [&str; 4] = ["preferred_username", "login", "username", "email"];
/// The claims that are about an ID token, and not about its person.
const TOKEN_CLAIMS: [&str; 9] = ["aud", "azp", "exp", "iat", "nbf", "jti", "nonce", "at_hash", "c_hash"];

type Claims = Map<String, Value>;

pub struct Provider {
    pub client: CodeClient,
    settings: config::SignIn,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    pub subject: String,
    /// Only those that the user endpoint has never given, so that a claim which it drops is gone.
    from_token: Claims,
    /// `None` where the provider has no user endpoint, or our token is not meant for it.
    from_user: Option<Claims>,
}

#[derive(Debug, thiserror::Error)]
pub enum ProviderError {
    #[error(transparent)]
    Token(Box<TokenError>),
    #[error("it sent the browser back with the error `{0}`")]
    Reported(String),
    #[error("the answer names another issuer (`iss`) than the one that was asked")]
    OtherIssuer,
    #[error("the ID token has no valid `{0}`")]
    IdToken(&'static str),
    #[error("its user endpoint answered {0}")]
    UserStatus(StatusCode),
    #[error("its user endpoint did not answer with a JSON object")]
    UserMalformed,
    #[error("it names nobody; ask for the scope `openid`, or set `sign_in.user_url` and `sign_in.subject_claim`")]
    NoSubject,
    #[error("it names two different people")]
    OtherSubject,
    #[error("its token can be neither renewed nor checked; the scope `offline_access` may help")]
    Unrenewable,
}

impl From<TokenError> for ProviderError {
    fn from(error: TokenError) -> Self {
        Self::Token(error.into())
    }
}

impl ProviderError {
    /// Whether the person's tokens are no longer good, as opposed to the provider being down.
    pub fn is_final(&self) -> bool {
        match self {
            Self::Token(error) => error.refuses_grant(),
            Self::UserStatus(status) => !status.is_server_error() && !matches!(status.as_u16(), 408 | 429),
            // Gitea renews a suspended person's token, and answers it with a web page.
            _ => true,
        }
    }
}

impl Provider {
    pub fn new(settings: &config::SignIn, secrets: &Secrets) -> Result<Self, ClientError> {
        Ok(Self { client: CodeClient::of_provider(settings, secrets)?, settings: settings.clone() })
    }

    /// Who has just signed in.
    pub async fn identify(&self, issued: &Issued, nonce: &str) -> Result<Profile, ProviderError> {
        // It was sent only with that scope, and some providers give an ID token without.
        let nonce = self.settings.scopes.iter().any(|scope| scope == "openid").then_some(nonce);
        let from_token = self.token_claims(issued.id_token.as_ref(), nonce).await?;
        let from_user = match self.user_claims(issued.access.expose()).await {
            // Entra's endpoint refuses a token that was asked for a company's own API.
            Err(ProviderError::UserStatus(StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN))
                if from_token.is_some() =>
            {
                None
            }
            other => other?,
        };
        self.profile(from_token.unwrap_or_default(), from_user)
    }

    /// What the provider says of a known person by now. `id_token` is what a renewal has just given.
    pub async fn identify_again(
        &self,
        known: &Profile,
        access: &str,
        id_token: Option<&Secret>,
    ) -> Result<Profile, ProviderError> {
        let from_token = self.token_claims(id_token, None).await?.unwrap_or_else(|| known.from_token.clone());
        let from_user = if known.has_user_endpoint() { self.user_claims(access).await? } else { None };
        let profile = self.profile(from_token, from_user)?;
        if profile.subject == known.subject { Ok(profile) } else { Err(ProviderError::OtherSubject) }
    }

    fn profile(&self, mut from_token: Claims, from_user: Option<Claims>) -> Result<Profile, ProviderError> {
        if from_user.as_ref().and_then(|user| user.get("sub")).zip(from_token.get("sub")).is_some_and(|(a, b)| a != b) {
            return Err(ProviderError::OtherSubject);
        }
        from_token.retain(|name, _| from_user.as_ref().is_none_or(|user| !user.contains_key(name)));
        let profile = Profile { subject: String::new(), from_token, from_user };
        let subject = profile.first_of(self.settings.subject_claim.as_deref(), &SUBJECT_CLAIMS);
        Ok(Profile { subject: subject.ok_or(ProviderError::NoSubject)?, ..profile })
    }

    async fn token_claims(&self, token: Option<&Secret>, nonce: Option<&str>) -> Result<Option<Claims>, ProviderError> {
        let Some(token) = token else { return Ok(None) };
        let payload = token.expose().split('.').nth(1).and_then(|part| URL_SAFE_NO_PAD.decode(part).ok());
        let claims = payload.and_then(|payload| serde_json::from_slice::<Claims>(&payload).ok());
        let mut claims = claims.ok_or(ProviderError::IdToken("payload"))?;
        let (issuer, own) = (self.client.issuer().await?, self.settings.client_id.as_str());
        let claim = |name| claims.get(name).unwrap_or(&Value::Null);
        let checks = [
            ("iss", issuer.is_none_or(|issuer| claim("iss") == issuer)),
            ("aud", claim("aud") == own || claim("aud").as_array().is_some_and(|all| all.iter().any(|it| it == own))),
            ("azp", claim("azp").is_null() || claim("azp") == own),
            ("exp", claim("exp").as_u64().is_some_and(|expiry| now() < expiry)),
            ("nonce", nonce.is_none_or(|nonce| claim("nonce") == nonce)),
        ];
        if let Some((name, _)) = checks.iter().find(|(_, holds)| !holds) {
            return Err(ProviderError::IdToken(name));
        }
        claims.retain(|name, _| !TOKEN_CLAIMS.contains(&name.as_str()));
        Ok(Some(claims))
    }

    async fn user_claims(&self, access: &str) -> Result<Option<Claims>, ProviderError> {
        let Some(response) = self.client.user(self.settings.user_url.as_ref(), access).await? else { return Ok(None) };
        if !response.status.is_success() {
            return Err(ProviderError::UserStatus(response.status));
        }
        serde_json::from_slice(utf8::without_mark(&response.body)).map(Some).map_err(|_| ProviderError::UserMalformed)
    }
}

impl Profile {
    /// Nobody has an empty subject, so it leads to no record.
    pub fn imagined(claims: Claims) -> Self {
        Self { subject: String::new(), from_token: claims, from_user: None }
    }

    pub fn has_user_endpoint(&self) -> bool {
        self.from_user.is_some()
    }

    /// For people to read. It is not unique, and a person may be able to change it.
    pub fn name(&self, settings: &config::SignIn) -> String {
        self.first_of(settings.name_claim.as_deref(), &NAME_CLAIMS).unwrap_or_else(|| self.subject.clone())
    }

    /// An address that the provider has not verified is only what somebody typed, so it is left out.
    pub fn claims(&self) -> Claims {
        let mut claims = self.from_token.clone();
        claims.extend(self.from_user.clone().unwrap_or_default());
        if claims.get("email_verified").is_some_and(|verified| verified == false || verified == "false") {
            claims.shift_remove("email");
        }
        claims
    }

    fn first_of(&self, configured: Option<&str>, usual: &[&str]) -> Option<String> {
        let claims = self.claims();
        let text = |name: &str| match claims.get(name)? {
            Value::String(text) if !text.is_empty() => Some(text.clone()),
            Value::Number(number) => Some(number.to_string()),
            _ => None,
        };
        configured.map_or_else(|| usual.iter().copied().find_map(text), text)
    }
}
