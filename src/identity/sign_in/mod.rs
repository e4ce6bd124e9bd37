//! The OAuth 2.1 authorization server that MCP clients expect, in front of any provider.
//!
//! 1. A client says who it is: `clients` for a registration, `documents` for an id that is a URL.
//! 2. `consent` asks the person, and sends their browser to the provider.
//! 3. `callback` learns from the provider who they are, and gives the client a code.
//! 4. `grants` trades that for tokens of our own, and rotates them.
//! 5. `caller` turns such a token into a caller, and `renewal` keeps the person's other tokens fresh.

mod browser;
mod callback;
mod caller;
mod clients;
mod consent;
mod documents;
mod grants;
mod message;
mod page;
mod people;
mod provider;
mod record;
mod refusal;
mod renewal;
mod tokens;

use std::error::Error;
use std::sync::Arc;

use http::StatusCode;
use serde_json::json;
use url::Url;

use self::browser::WayBack;
pub(super) use self::caller::Admitted;
use self::clients::{AUTH_METHODS, GRANT_TYPES};
use self::documents::Documents;
use self::message::Fields;
pub use self::message::{Request, Response};
use self::page::Page;
pub use self::people::{People, PersonSummary};
use self::provider::Provider;
use self::refusal::Refusal;
use super::challenge::Metadata;
use super::{IdentityError, RefusalLog};
use crate::config::{self, Config};
use crate::credentials::{CodeClient, Credentials};
use crate::gate::Policy;
use crate::secrets::Secrets;
use crate::store::Store;

/// The routes at which a client may have been given this server.
const RESOURCES: [&str; 4] = ["", "/mcp", "/sse", "/ws"];

pub struct SignIn {
    /// Clients compare the resource with the URL that they were given, so HTTP+SSE has its own.
    metadata: Metadata,
    sse_metadata: Metadata,
    pub people: People,
    settings: config::SignIn,
    /// Our own name as an issuer, which every route stands under.
    issuer: String,
    provider: Provider,
    /// Those of the credentials with `per_caller`.
    services: Vec<Arc<CodeClient>>,
    /// Whether some credential has `signed_in`.
    sends_provider_token: bool,
    documents: Option<Documents>,
    /// One for each role, in their order.
    policies: Vec<Arc<Policy>>,
    refusals: Arc<RefusalLog>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Endpoint {
    Metadata,
    Register,
    Authorize,
    Connect,
    Consent,
    Callback,
    Token,
    Revoke,
}

impl Endpoint {
    pub const ALL: [Self; 8] = [
        Self::Metadata,
        Self::Register,
        Self::Authorize,
        Self::Connect,
        Self::Consent,
        Self::Callback,
        Self::Token,
        Self::Revoke,
    ];

    pub fn path(self) -> &'static str {
        match self {
            Self::Metadata => "/.well-known/oauth-authorization-server",
            Self::Register => "/oauth/register",
            Self::Authorize => "/oauth/authorize",
            Self::Connect => "/oauth/connect",
            Self::Consent => "/oauth/consent",
            Self::Callback => "/oauth/callback",
            Self::Token => "/oauth/token",
            Self::Revoke => "/oauth/revoke",
        }
    }

    pub fn method(self) -> &'static str {
        if matches!(self, Self::Register | Self::Consent | Self::Token | Self::Revoke) { "POST" } else { "GET" }
    }

    /// Whether a person's browser comes here, and no client.
    pub fn is_for_people(self) -> bool {
        matches!(self, Self::Authorize | Self::Connect | Self::Consent | Self::Callback)
    }
}

impl SignIn {
    /// `None` where the configuration has no `sign_in`.
    pub(super) fn new(
        config: &Config,
        apis: &[&Credentials],
        store: &Store,
        secrets: &Secrets,
        refusals: &Arc<RefusalLog>,
    ) -> Result<Option<Self>, IdentityError> {
        let Some(settings) = &config.sign_in else { return Ok(None) };
        let shared = config.apis.values().zip(apis).find(|(api, credentials)| !credentials.is_personal(api));
        if let (Some((api, _)), []) = (shared, settings.roles.as_slice()) {
            return Err(IdentityError::NoRoles(api.name.clone()));
        }
        let issuer = settings.base_url();
        let documents = settings.client_documents.then(|| Documents::new(settings));
        Ok(Some(Self {
            metadata: Metadata::of(&format!("{issuer}/mcp"), &[&issuer], &[]),
            sse_metadata: Metadata::of(&format!("{issuer}/sse"), &[&issuer], &[]),
            people: People::new(settings, store.clone()).map_err(IdentityError::Store)?,
            settings: settings.clone(),
            issuer,
            provider: Provider::new(settings, secrets).map_err(IdentityError::SignIn)?,
            services: apis.iter().flat_map(|credentials| credentials.services()).cloned().collect(),
            sends_provider_token: apis.iter().any(|credentials| credentials.sends_provider_token()),
            documents: documents.transpose().map_err(IdentityError::SignIn)?,
            policies: settings.roles.iter().map(|role| Arc::new(Policy::of_role(role))).collect(),
            refusals: refusals.clone(),
        }))
    }

    pub async fn answer(self: &Arc<Self>, endpoint: Endpoint, request: &Request<'_>) -> Response {
        let outcome = match endpoint {
            Endpoint::Metadata => Ok(self.server_metadata()),
            Endpoint::Register => clients::register(request, &self.settings.redirect_schemes),
            Endpoint::Authorize => self.authorize(request).await,
            Endpoint::Connect => self.connect(request),
            Endpoint::Consent => self.consent(request).await,
            Endpoint::Callback => self.callback(request).await,
            Endpoint::Token => self.token(request).await,
            Endpoint::Revoke => self.revoke(request).await,
        };
        outcome.unwrap_or_else(|refusal| {
            if endpoint.is_for_people() {
                return self.refusal_page(&refusal, None);
            }
            self.log(&refusal);
            refusal.json()
        })
    }

    /// RFC 9728, for a client that has come to `path`.
    pub(super) fn metadata(&self, path: &str) -> &Metadata {
        let route = path.trim_end_matches('/').rsplit('/').next();
        if matches!(route, Some("sse" | "messages")) { &self.sse_metadata } else { &self.metadata }
    }

    /// RFC 8414.
    fn server_metadata(&self) -> Response {
        let document = json!({
            "issuer": self.issuer,
            "authorization_endpoint": self.url_of(Endpoint::Authorize),
            "token_endpoint": self.url_of(Endpoint::Token),
            "registration_endpoint": self.url_of(Endpoint::Register),
            "revocation_endpoint": self.url_of(Endpoint::Revoke),
            "response_types_supported": ["code"],
            "response_modes_supported": ["query"],
            "grant_types_supported": GRANT_TYPES,
            "token_endpoint_auth_methods_supported": AUTH_METHODS,
            "revocation_endpoint_auth_methods_supported": AUTH_METHODS,
            "code_challenge_methods_supported": ["S256"],
            "authorization_response_iss_parameter_supported": true,
            "client_id_metadata_document_supported": self.documents.is_some(),
        });
        message::json(StatusCode::OK, &document)
    }

    fn url_of(&self, endpoint: Endpoint) -> String {
        format!("{}{}", self.issuer, endpoint.path())
    }

    fn service(&self, id: &str) -> Result<&Arc<CodeClient>, Refusal> {
        self.services.iter().find(|service| service.id == id).ok_or(Refusal::UnknownLink)
    }

    /// Tokens are good only here, so none is issued to a client that means to send it elsewhere (RFC 8707). Clients of
    /// revision 2025-03-26 name no resource.
    fn check_resource(&self, fields: &Fields) -> Result<(), Refusal> {
        let is_own = |url: Url| {
            let route = url.as_str().trim_end_matches('/').strip_prefix(&self.issuer);
            route.is_some_and(|route| RESOURCES.contains(&route))
        };
        let holds = fields.all("resource").all(|resource| Url::parse(resource).is_ok_and(is_own));
        if holds { Ok(()) } else { Err(Refusal::Resource(format!("{}/mcp", self.issuer))) }
    }

    fn refusal_page(&self, refusal: &Refusal, back: Option<&WayBack>) -> Response {
        self.log(refusal);
        let back = back.and_then(|back| back.refused(refusal, &self.issuer).ok());
        Page::refusal(refusal, &self.settings).telling(refusal.status(), back.as_ref())
    }

    fn log(&self, refusal: &Refusal) {
        match refusal.source() {
            Some(cause) => self.refusals.write(format_args!("{refusal} Cause: {cause}")),
            None => self.refusals.write(refusal),
        }
    }
}

/// Whatever a stranger sends, reading it does not panic, and no redirect that passes could run in the page.
#[cfg(any(test, fuzzing))]
pub fn fuzz(bytes: &[u8]) {
    let (text, headers) = (String::from_utf8_lossy(bytes), http::HeaderMap::new());
    let request = Request { headers: &headers, query: &text, body: bytes };
    _ = clients::register(&request, &[]);
    _ = Fields::parse(bytes).and_then(|form| clients::authenticate(&request, &form));
    _ = tokens::Token::parse(tokens::TokenKind::Access, &text);
    let clients = [clients::Client::registered(&text), documents::client_in(bytes, "https://client.example/a").ok()];
    for client in clients.iter().flatten() {
        if let Ok(redirect) = client.redirect(None, &[]) {
            assert!(Url::parse(redirect).is_ok_and(|url| url.scheme().starts_with("http")));
        }
    }
}
