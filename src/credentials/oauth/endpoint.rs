//! Requests to a token endpoint (RFC 6749), and its discovery (OpenID Connect, RFC 8414).

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use indexmap::IndexMap;
use serde_json::Value;
use tokio::sync::OnceCell;
use url::{Url, form_urlencoded};

use crate::config::{Api, Grant, OAuth, Secret, Source};
use crate::credentials::cache::lifetime_of;
use crate::credentials::error::{DiscoveryFailure, Rejection, TokenError, explanation};
use crate::net::media_type::{FORM, JSON};
use crate::secrets::{Secrets, suggests_secret};
use crate::text::utf8;
use crate::upstream::{ClientError, ClientSettings, HttpClient, Request, Response, SendError};

pub enum EndpointLocation {
    /// The discovery document may still be needed for the authorization endpoint.
    Known { token: Url, discovery: Option<Url> },
    /// The discovery document at this URL names it.
    Discovered(Url),
}

impl EndpointLocation {
    pub fn url(&self) -> &Url {
        let (Self::Known { token: url, .. } | Self::Discovered(url)) = self;
        url
    }

    pub fn discovery(&self) -> Option<&Url> {
        match self {
            Self::Known { discovery, .. } => discovery.as_ref(),
            Self::Discovered(url) => Some(url),
        }
    }
}

/// What a discovery document names.
pub struct Discovered {
    token: Url,
    authorization: Option<Url>,
    pub user: Option<Url>,
    pub issuer: Option<String>,
    /// Whether its redirects carry `iss`.
    pub names_itself: bool,
}

pub struct TokenEndpoint {
    pub location: EndpointLocation,
    discovered: OnceCell<Discovered>,
    pub oauth: OAuth,
    pub timeout: Duration,
    pub secrets: Secrets,
    pub http: HttpClient,
    /// Servers must take the client's secret in a Basic header, but some take it only in the form.
    secret_in_form: AtomicBool,
}

pub struct Issued {
    pub access: Secret,
    pub refresh: Option<Secret>,
    pub id_token: Option<Secret>,
    pub lifetime: Option<Duration>,
}

impl TokenEndpoint {
    pub fn new(location: EndpointLocation, oauth: &OAuth, api: &Api, secrets: &Secrets) -> Result<Self, ClientError> {
        // The socket leads to the service, which the token endpoint is part of only if it has the same origin.
        let is_service = api.base_url.as_ref().is_some_and(|base| base.origin() == location.url().origin());
        let settings = ClientSettings::of(api);
        let settings = if is_service { settings } else { settings.without_socket() };
        let http = HttpClient::new(&settings)?;
        if let Grant::Password(user) = &oauth.grant {
            secrets.keep(user.password.expose());
        }
        let secret_params =
            oauth.params.iter().filter(|(name, _)| suggests_secret(name) || name.ends_with("assertion"));
        secret_params.for_each(|(_, value)| secrets.keep(value.expose()));
        let (oauth, secrets) = (oauth.clone(), secrets.clone());
        Ok(Self {
            location,
            discovered: OnceCell::new(),
            oauth,
            timeout: api.timeout,
            secrets,
            http,
            secret_in_form: AtomicBool::new(false),
        })
    }

    /// The `scope` and `audience` that were configured.
    pub fn scope_fields(&self) -> Vec<(&'static str, String)> {
        let scope = Some(self.oauth.scopes.join(" ")).filter(|scope| !scope.is_empty());
        [("scope", scope), ("audience", self.oauth.audience.clone())]
            .into_iter()
            .filter_map(|(name, value)| Some((name, value?)))
            .collect()
    }

    pub async fn authorization_url(&self) -> Result<Option<Url>, TokenError> {
        match (&self.oauth.authorization_url, &self.location) {
            (None, EndpointLocation::Discovered(url) | EndpointLocation::Known { discovery: Some(url), .. }) => {
                Ok(self.discover(url).await?.authorization.clone())
            }
            (known, _) => Ok(known.clone()),
        }
    }

    /// It is fetched at the first need, so that a provider that is down does not stop the start.
    pub async fn discover(&self, url: &Url) -> Result<&Discovered, TokenError> {
        let fetch = async || {
            let (status, document, _) = self.send(Request::get(url.clone())).await?;
            if !status.is_success() {
                return Err(DiscoveryFailure::Status(status));
            }
            let endpoint = |key: &str| {
                let named = Url::parse(document[key].as_str()?).ok()?;
                ["https", url.scheme()].contains(&named.scheme()).then_some(named)
            };
            let token = endpoint("token_endpoint").ok_or(DiscoveryFailure::NoEndpoint)?;
            Ok(Discovered {
                token,
                authorization: endpoint("authorization_endpoint"),
                user: endpoint("userinfo_endpoint"),
                issuer: document["issuer"].as_str().map(str::to_owned),
                names_itself: document["authorization_response_iss_parameter_supported"] == true,
            })
        };
        let discovered = self.discovered.get_or_try_init(fetch).await;
        discovered.map_err(|cause| TokenError::Discovery { url: Source::Url(url.clone()), cause: Box::new(cause) })
    }

    /// `secrets` are scrubbed from what the server says.
    pub async fn request(&self, grant: &[(&str, String)], secrets: &Secrets) -> Result<Issued, TokenError> {
        let url = match &self.location {
            EndpointLocation::Known { token, .. } => token,
            EndpointLocation::Discovered(url) => &self.discover(url).await?.token,
        };
        let in_form = self.secret_in_form.load(Ordering::Relaxed);
        let first = match self.attempt(url, grant, in_form, secrets).await {
            Err(error) if error.rejection() == Some(Rejection::Client) && self.oauth.client_secret.is_some() => error,
            outcome => return outcome,
        };
        match self.attempt(url, grant, !in_form, secrets).await {
            Ok(issued) => {
                self.secret_in_form.store(!in_form, Ordering::Relaxed);
                Ok(issued)
            }
            Err(second) if second.to_string() == first.to_string() => Err(first),
            Err(second) if in_form => {
                Err(TokenError::RejectedTwice { in_header: second.into(), in_form: first.into() })
            }
            Err(second) => Err(TokenError::RejectedTwice { in_header: first.into(), in_form: second.into() }),
        }
    }

    async fn attempt(
        &self,
        url: &Url,
        grant: &[(&str, String)],
        in_form: bool,
        secrets: &Secrets,
    ) -> Result<Issued, TokenError> {
        let (status, answer, body) = (self.send(self.prepare(url, grant, in_form)).await)
            .map_err(|cause| TokenError::Unreachable { url: Source::Url(url.clone()), cause: Box::new(cause) })?;
        let secret = |key: &str| answer[key].as_str().filter(|text| !text.trim().is_empty()).map(Secret::new);
        if let Some(access) = secret("access_token").filter(|_| status.is_success()) {
            return Ok(Issued {
                access,
                refresh: secret("refresh_token"),
                id_token: secret("id_token"),
                lifetime: lifetime_of(&answer["expires_in"]),
            });
        }
        // Some servers report an error with 200, so the code counts for more than the status.
        let kind = match (answer["error"].as_str(), status.as_u16()) {
            (Some("invalid_grant"), _) => Rejection::Grant,
            (Some("invalid_scope" | "invalid_target" | "unsupported_grant_type"), _) => Rejection::Other,
            (Some(_), 200) | (_, 400 | 401 | 403 | 422) => Rejection::Client,
            _ => Rejection::Other,
        };
        // A success in a form that we do not know may hold a token.
        let is_refusal = !status.is_success() || answer["error"].is_string();
        let explanation = if is_refusal { explanation(&body, secrets) } else { "no access token".to_owned() };
        Err(TokenError::Rejected { url: Source::Url(url.clone()), status, kind, explanation })
    }

    /// The status, and the body both as JSON and as it came.
    async fn send(&self, mut request: Request) -> Result<(StatusCode, Value, Bytes), SendError> {
        request.headers.insert(ACCEPT, HeaderValue::from_static(JSON));
        let response = self.http.fetch(request, self.timeout).await;
        let Response { status, body, .. } = response.map_err(SendError::under_api_timeout)?;
        Ok((status, serde_json::from_slice(utf8::without_mark(&body)).unwrap_or_default(), body))
    }

    fn prepare(&self, url: &Url, grant: &[(&str, String)], in_form: bool) -> Request {
        let OAuth { client_id, client_secret, params, .. } = &self.oauth;
        let mut fields: IndexMap<_, _> = grant.iter().map(|(name, value)| (*name, value.as_str())).collect();
        let mut headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static(FORM))]);
        match (client_id, client_secret) {
            (Some(id), Some(secret)) if !in_form => {
                let encoded = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
                let login = STANDARD.encode(format!("{}:{}", encoded(id), encoded(secret.expose())));
                self.secrets.keep(&login);
                headers.extend(format!("Basic {login}").try_into().ok().map(|login| (AUTHORIZATION, login)));
            }
            (id, secret) => {
                fields.extend(id.as_deref().map(|id| ("client_id", id)));
                fields.extend(secret.as_ref().map(|secret| ("client_secret", secret.expose())));
            }
        }
        // A login and its renewal are two grants, so no one `grant_type` can replace theirs.
        let params = params
            .iter()
            .filter(|(name, _)| *name != "grant_type" || !matches!(self.oauth.grant, Grant::Login | Grant::PerCaller));
        fields.extend(params.map(|(name, value)| (name.as_str(), value.expose())));
        let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        Request { method: Method::POST, url: url.clone(), headers, body: Some(form.into()) }
    }
}
