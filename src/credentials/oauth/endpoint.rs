//! Requests to a token endpoint (RFC 6749).

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use serde::Deserialize;
use serde_json::value::RawValue;
use url::{Url, form_urlencoded};

use crate::config::{Api, OAuth, Secret, Source};
use crate::credentials::error::{Rejection, TokenError};
use crate::secrets::Secrets;
use crate::text::utf8;
use crate::upstream::{ClientError, ClientSettings, HttpClient, Request, Response};

/// A lifetime beyond this is as good as none, and could overflow a clock.
const MAX_LIFETIME: Duration = Duration::from_secs(365 * 24 * 3600);

pub struct TokenEndpoint {
    pub url: Url,
    pub oauth: OAuth,
    pub timeout: Duration,
    pub secrets: Secrets,
    http: HttpClient,
    /// Servers must take the client's secret in a Basic header, but some take it only in the form.
    secret_in_form: AtomicBool,
}

pub struct Issued {
    pub access: Secret,
    pub refresh: Option<Secret>,
    pub lifetime: Option<Duration>,
}

#[derive(Default, Deserialize)]
struct TokenResponse {
    access_token: Option<String>,
    refresh_token: Option<String>,
    /// A number, or with some servers a string.
    expires_in: Option<Box<RawValue>>,
    error: Option<String>,
    error_description: Option<String>,
}

impl TokenEndpoint {
    pub fn new(url: Url, oauth: &OAuth, api: &Api, secrets: &Secrets) -> Result<Self, ClientError> {
        // The socket leads to the service, which the token endpoint is part of only if it has the same origin.
        let is_service = api.base_url.as_ref().is_some_and(|base| base.origin() == url.origin());
        let settings = ClientSettings::of(api);
        let settings = if is_service { settings } else { settings.without_socket() };
        let http = HttpClient::new(&settings)?;
        let (oauth, secrets) = (oauth.clone(), secrets.clone());
        Ok(Self { url, oauth, timeout: api.timeout, secrets, http, secret_in_form: AtomicBool::new(false) })
    }

    /// The `scope` and `audience` that were configured.
    pub fn scope_fields(&self) -> Vec<(&'static str, String)> {
        let scope = Some(self.oauth.scopes.join(" ")).filter(|scope| !scope.is_empty());
        [("scope", scope), ("audience", self.oauth.audience.clone())]
            .into_iter()
            .filter_map(|(name, value)| Some((name, value?)))
            .collect()
    }

    /// `secrets` are scrubbed from what the server says.
    pub async fn request(&self, grant: &[(&str, String)], secrets: &Secrets) -> Result<Issued, TokenError> {
        let is_about_client = |error: &TokenError| error.rejection() == Some(Rejection::Client);
        let in_form = self.secret_in_form.load(Ordering::Relaxed);
        match self.attempt(grant, in_form, secrets).await {
            Err(first) if is_about_client(&first) && self.oauth.client_secret.is_some() => {
                let other = self.attempt(grant, !in_form, secrets).await;
                let issued = other.map_err(|other| if is_about_client(&other) { first } else { other })?;
                self.secret_in_form.store(!in_form, Ordering::Relaxed);
                Ok(issued)
            }
            outcome => outcome,
        }
    }

    async fn attempt(&self, grant: &[(&str, String)], in_form: bool, secrets: &Secrets) -> Result<Issued, TokenError> {
        let url = || Source::Url(self.url.clone());
        let Response { status, body, .. } = (self.http.fetch(self.prepare(grant, in_form), self.timeout).await)
            .map_err(|error| TokenError::Unreachable { url: url(), cause: error.under_api_timeout() })?;
        let answer: TokenResponse = serde_json::from_slice(utf8::without_mark(&body)).unwrap_or_default();
        let secret = |text: Option<String>| text.filter(|text| !text.trim().is_empty()).map(|text| Secret::new(&text));
        if let Some(access) = secret(answer.access_token).filter(|_| status.is_success()) {
            let lifetime = answer.expires_in.as_deref().and_then(lifetime);
            return Ok(Issued { access, refresh: secret(answer.refresh_token), lifetime });
        }
        // Some servers report an error with 200, so the code counts for more than the status.
        let kind = match (answer.error.as_deref(), status.as_u16()) {
            (Some("invalid_grant"), _) => Rejection::Grant,
            (Some("invalid_scope" | "invalid_target" | "unsupported_grant_type"), _) => Rejection::Other,
            (Some(_), 200) | (_, 400 | 401 | 403 | 422) => Rejection::Client,
            _ => Rejection::Other,
        };
        let said = [answer.error, answer.error_description].into_iter().flatten().collect::<Vec<_>>().join(": ");
        let said = if said.is_empty() { "no access token".to_owned() } else { said.replace(char::is_control, " ") };
        Err(TokenError::Rejected {
            url: url(),
            status,
            kind,
            explanation: secrets.scrub(&said).chars().take(500).collect(),
        })
    }

    fn prepare(&self, grant: &[(&str, String)], in_form: bool) -> Request {
        let OAuth { client_id, client_secret, .. } = &self.oauth;
        let mut request = Request { method: http::Method::POST, ..Request::get(self.url.clone()) };
        let mut form = form_urlencoded::Serializer::new(String::new());
        form.extend_pairs(grant);
        match client_secret {
            Some(secret) if !in_form => {
                let encoded = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
                let login = STANDARD.encode(format!("{}:{}", encoded(client_id), encoded(secret.expose())));
                self.secrets.keep(&login);
                request.headers.extend(format!("Basic {login}").try_into().ok().map(|login| (AUTHORIZATION, login)));
            }
            secret => {
                form.append_pair("client_id", client_id);
                form.extend_pairs(secret.as_ref().map(|secret| ("client_secret", secret.expose())));
            }
        }
        request.headers.insert(ACCEPT, http::HeaderValue::from_static("application/json"));
        request.headers.insert(CONTENT_TYPE, http::HeaderValue::from_static("application/x-www-form-urlencoded"));
        Request { body: Some(form.finish().into()), ..request }
    }
}

/// Zero means no expiry to the servers that send it.
fn lifetime(seconds: &RawValue) -> Option<Duration> {
    let seconds = seconds.get().trim_matches(['"', ' ']).parse().ok()?;
    let lifetime = Duration::try_from_secs_f64(seconds).ok().filter(|lifetime| !lifetime.is_zero())?;
    Some(lifetime.min(MAX_LIFETIME))
}
