//! The authorization-code flow as a server runs it for many people: at the provider, and at a service with `per_caller`.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use http::header::{ACCEPT, AUTHORIZATION};
use http::{HeaderMap, HeaderValue};
use indexmap::IndexMap;
use ring::digest::{SHA256, digest};
use url::Url;

use super::endpoint::{EndpointLocation, Issued, TokenEndpoint};
use super::{DISCOVERY_PATH, OAuthClient, discovery_url};
use crate::config::{Api, Grant, OAuth, SignIn, Source, Tls};
use crate::credentials::error::{DiscoveryFailure, InvalidCredential, Rejection, SetupProblem, TokenError};
use crate::net::media_type::JSON;
use crate::secrets::Secrets;
use crate::upstream::{ClientError, Request, Response};

/// A renewal makes up to four requests, and has to end within its lease.
const MAX_TIMEOUT: Duration = Duration::from_secs(12);

pub struct CodeClient {
    /// What a person's tokens are kept under. It changes with the client and its server, so no token goes to another.
    pub id: String,
    /// For people to read.
    pub name: String,
    endpoint: TokenEndpoint,
    authorization_params: IndexMap<String, String>,
}

impl CodeClient {
    pub fn of_provider(settings: &SignIn, secrets: &Secrets) -> Result<Self, ClientError> {
        let discovery = settings.issuer.as_ref().map(discovery_url);
        let location = match (settings.token_url.clone(), discovery) {
            (Some(token), discovery) => EndpointLocation::Known { token, discovery },
            (None, discovery) => EndpointLocation::Discovered(discovery.unwrap_or_else(|| settings.public_url.clone())),
        };
        let oauth = OAuth {
            grant: Grant::PerCaller,
            client_id: Some(settings.client_id.clone()),
            client_secret: settings.client_secret.clone(),
            authorization_url: settings.authorization_url.clone(),
            issuer: settings.issuer.clone(),
            scopes: settings.scopes.clone(),
            ..OAuth::default()
        };
        settings.client_secret.iter().for_each(|secret| secrets.keep(secret.expose()));
        let way = Api { tls: Tls { ca: settings.ca.clone(), ..Tls::default() }, ..Api::default() };
        let client = Self::new("the provider", "", TokenEndpoint::new(location, &oauth, &way, secrets)?);
        Ok(Self { authorization_params: settings.authorization_params.clone(), ..client })
    }

    /// `origin` is the key that configures it.
    pub fn of_service(client: OAuthClient, api: &Api, origin: &str) -> Result<Self, SetupProblem> {
        let endpoint = client.endpoint;
        if endpoint.oauth.authorization_url.is_none() && endpoint.location.discovery().is_none() {
            return Err(SetupProblem::NoAuthorizationUrl);
        }
        Ok(Self::new(&api.name, origin, endpoint))
    }

    fn new(name: &str, origin: &str, mut endpoint: TokenEndpoint) -> Self {
        endpoint.timeout = endpoint.timeout.min(MAX_TIMEOUT);
        let client = endpoint.oauth.client_id.as_deref().unwrap_or_default();
        let whole = digest(&SHA256, [origin, client, endpoint.location.url().as_str()].join("\n").as_bytes());
        let id = format!("{name}-{}", URL_SAFE_NO_PAD.encode(&whole.as_ref()[..9]));
        Self { id, name: name.to_owned(), endpoint, authorization_params: IndexMap::new() }
    }

    /// An address on the host where people give access.
    pub fn url(&self) -> &Url {
        self.endpoint.oauth.authorization_url.as_ref().unwrap_or(self.endpoint.location.url())
    }

    pub fn scopes(&self) -> &[String] {
        &self.endpoint.oauth.scopes
    }

    pub async fn authorization_url(
        &self,
        redirect: &str,
        state: &str,
        challenge: &str,
        nonce: &str,
    ) -> Result<Url, TokenError> {
        let (oauth, scope_fields) = (&self.endpoint.oauth, self.endpoint.scope_fields());
        let mut url = self.endpoint.authorization_url().await?.ok_or_else(|| self.undiscovered())?;
        let has_scope = |wanted| oauth.scopes.iter().any(|scope| scope == wanted);
        let mut fields = IndexMap::new();
        // OpenID Connect has a provider ignore `offline_access` unless the person is asked.
        if has_scope("offline_access") && url.query_pairs().all(|(name, _)| name != "prompt") {
            fields.insert("prompt", "consent");
        }
        fields.extend(oauth.params.get("resource").map(|resource| ("resource", resource.expose())));
        fields.extend(self.authorization_params.iter().map(|(name, value)| (name.as_str(), value.as_str())));
        fields.extend(scope_fields.iter().map(|(name, value)| (*name, value.as_str())));
        fields.extend(has_scope("openid").then_some(("nonce", nonce)));
        fields.extend([
            ("response_type", "code"),
            ("client_id", oauth.client_id.as_deref().unwrap_or_default()),
            ("redirect_uri", redirect),
            ("state", state),
            ("code_challenge", challenge),
            ("code_challenge_method", "S256"),
        ]);
        url.query_pairs_mut().extend_pairs(fields.iter().filter(|(_, value)| !value.is_empty()));
        Ok(url)
    }

    pub async fn redeem(&self, code: &str, redirect: &str, verifier: &str) -> Result<Issued, TokenError> {
        let fields = [("code", code), ("redirect_uri", redirect), ("code_verifier", verifier)];
        self.request("authorization_code", &fields).await
    }

    pub async fn refresh(&self, token: &str) -> Result<Issued, TokenError> {
        self.request("refresh_token", &[("refresh_token", token)]).await
    }

    async fn request(&self, grant: &str, fields: &[(&str, &str)]) -> Result<Issued, TokenError> {
        let mut secrets = self.endpoint.secrets.clone();
        fields.iter().filter(|(name, _)| *name != "redirect_uri").for_each(|(_, value)| secrets.add_private(value));
        let grant = [("grant_type", grant)];
        let form: Vec<_> = grant.iter().chain(fields).map(|(name, value)| (*name, (*value).to_owned())).collect();
        self.endpoint.request(&form, &secrets).await
    }

    /// What the server calls itself, where it has discovery. That has to be where it was looked for (RFC 8414).
    pub async fn issuer(&self) -> Result<Option<&str>, TokenError> {
        let Some(url) = self.endpoint.location.discovery() else { return Ok(None) };
        let issuer = self.endpoint.discover(url).await?.issuer.as_deref();
        let expected = url.as_str().strip_suffix(DISCOVERY_PATH);
        if expected.is_some_and(|expected| issuer.is_none_or(|issuer| issuer.trim_end_matches('/') != expected)) {
            let cause = DiscoveryFailure::OtherIssuer(issuer.unwrap_or_default().to_owned()).into();
            return Err(TokenError::Discovery { url: Source::Url(url.clone()), cause });
        }
        Ok(issuer)
    }

    /// Whether a redirect with this `iss` is this server's own answer (RFC 9207).
    pub async fn accepts_issuer(&self, named: Option<&str>) -> Result<bool, TokenError> {
        let Some(url) = self.endpoint.location.discovery() else { return Ok(true) };
        let (issuer, discovered) = (self.issuer().await?, self.endpoint.discover(url).await?);
        Ok(if named.is_some() { named == issuer } else { !discovered.names_itself })
    }

    /// What the user endpoint says of a token's holder, if one is `configured` or discovered.
    pub async fn user(&self, configured: Option<&Url>, access: &str) -> Result<Option<Response>, TokenError> {
        let url = match (configured, self.endpoint.location.discovery()) {
            (None, Some(discovery)) => self.endpoint.discover(discovery).await?.user.as_ref(),
            _ => configured,
        };
        let Some(url) = url else { return Ok(None) };
        let bearer = HeaderValue::try_from(format!("Bearer {access}")).map_err(|_| InvalidCredential::Control)?;
        let headers = HeaderMap::from_iter([(AUTHORIZATION, bearer), (ACCEPT, HeaderValue::from_static(JSON))]);
        let response =
            self.endpoint.http.fetch(Request { headers, ..Request::get(url.clone()) }, self.endpoint.timeout);
        response.await.map(Some).map_err(|cause| TokenError::UserEndpoint(cause.into()))
    }

    fn undiscovered(&self) -> TokenError {
        let url = Source::Url(self.endpoint.location.discovery().unwrap_or(self.url()).clone());
        TokenError::Discovery { url, cause: DiscoveryFailure::NoAuthorizationEndpoint.into() }
    }
}

impl TokenError {
    /// Whether a refresh token is no longer good. Not every server says so with `invalid_grant`.
    pub fn refuses_grant(&self) -> bool {
        matches!(self.rejection(), Some(Rejection::Grant | Rejection::Client))
    }
}
