//! The settings of sign-in.

use std::path::PathBuf;
use std::time::Duration;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use super::{Config, Credential, Grant, Role, Secret, value};
use crate::net::address::is_loopback;

/// Schemes that a browser acts on itself, in place of handing the address to a program.
const BROWSER_SCHEMES: [&str; 9] = ["about", "blob", "data", "file", "ftp", "http", "https", "javascript", "vbscript"];

/// Lets people sign in from their MCP client, at an OpenID or OAuth provider.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SignIn {
    /// Where people reach this server, without `/mcp`. The provider redirects to `/oauth/callback` under it.
    #[serde(deserialize_with = "value::one")]
    #[schemars(with = "String")]
    pub public_url: Url,
    /// An OpenID provider, whose discovery document names the endpoints.
    #[serde(default, deserialize_with = "value::optional")]
    #[schemars(with = "Option<String>")]
    pub issuer: Option<Url>,
    #[serde(default, deserialize_with = "value::optional")]
    #[schemars(with = "Option<String>")]
    pub authorization_url: Option<Url>,
    #[serde(default, deserialize_with = "value::optional")]
    #[schemars(with = "Option<String>")]
    pub token_url: Option<Url>,
    /// Gives the claims of a token's holder, as a JSON object.
    #[serde(default, deserialize_with = "value::optional")]
    #[schemars(with = "Option<String>")]
    pub user_url: Option<Url>,
    /// This server's id at the provider.
    #[serde(deserialize_with = "value::one")]
    pub client_id: String,
    pub client_secret: Option<Secret>,
    /// What to ask the provider for. With `issuer`, the default is openid, profile and email.
    #[serde(default, deserialize_with = "value::list")]
    pub scopes: Vec<String>,
    /// More fields for the authorization request, such as Google's `access_type: offline`.
    #[serde(default)]
    pub authorization_params: IndexMap<String, String>,
    /// The claim that names a person in records. By default `preferred_username`, `login`, `username` or `email`.
    #[serde(default, deserialize_with = "value::optional")]
    pub name_claim: Option<String>,
    /// The claim that tells people apart, and that nobody can change. By default `sub` or `id`.
    #[serde(default, deserialize_with = "value::optional")]
    pub subject_claim: Option<String>,
    /// The first that matches decides, and a person who matches none is denied.
    #[serde(default)]
    pub roles: Vec<Role>,
    /// How long an access token lasts, and so how often the provider is asked whether its holder may stay.
    #[serde(default, deserialize_with = "value::optional")]
    #[schemars(with = "String", extend("default" = "1h"))]
    token_lifetime: Option<Duration>,
    /// The schemes, other than https and http on loopback, by which a client may be sent its code.
    #[serde(default = "editor_schemes", deserialize_with = "value::list")]
    pub redirect_schemes: Vec<String>,
    /// Takes clients whose id is the URL of their metadata. Turn this off where the server cannot reach the internet.
    #[serde(default = "yes")]
    pub client_documents: bool,
    /// Origins of your own clients, whose metadata is fetched although its address is not public.
    #[serde(default, deserialize_with = "value::list")]
    #[schemars(with = "Vec<String>")]
    pub client_origins: Vec<Url>,
    /// A private certificate authority to trust for the provider and `client_origins`.
    #[serde(default, deserialize_with = "value::optional")]
    pub ca: Option<PathBuf>,
}

fn editor_schemes() -> Vec<String> {
    ["cursor", "vscode", "vscode-insiders", "windsurf"].map(str::to_owned).into()
}

fn yes() -> bool {
    true
}

impl SignIn {
    pub const MAX_TOKEN_LIFETIME: Duration = Duration::from_secs(3600);

    /// Fills in what depends on other settings.
    pub(super) fn completed(mut self, prefix: &str) -> Self {
        if self.public_url.path() == "/" {
            self.public_url.set_path(prefix);
        }
        if self.scopes.is_empty() && self.issuer.is_some() {
            self.scopes = ["openid", "profile", "email"].map(str::to_owned).into();
        }
        self
    }

    /// What every route stands under, with no slash at its end.
    pub fn base_url(&self) -> String {
        self.public_url.as_str().trim_end_matches('/').to_owned()
    }

    /// An address on the host where people sign in.
    pub fn provider_url(&self) -> Option<&Url> {
        self.authorization_url.as_ref().or(self.issuer.as_ref())
    }

    pub fn token_lifetime(&self) -> Duration {
        self.token_lifetime.unwrap_or(Self::MAX_TOKEN_LIFETIME)
    }

    fn broken_rule(&self) -> Option<&'static str> {
        let (public, endpoints) = (&self.public_url, [&self.authorization_url, &self.token_url, &self.user_url]);
        let is_private = |url: &Url| url.scheme() == "https" || is_loopback(url);
        let is_for_programs = |scheme: &String| !BROWSER_SCHEMES.contains(&scheme.as_str());
        let rules = [
            (is_private(public), "`sign_in.public_url` is https, unless it is on loopback"),
            (
                public.query().is_none() && public.fragment().is_none() && !public.authority().contains('@'),
                "`sign_in.public_url` has no user, query or #fragment",
            ),
            (!public.path().trim_end_matches('/').ends_with("/mcp"), "`sign_in.public_url` is written without /mcp"),
            (
                self.issuer.is_some() || endpoints.iter().all(|url| url.is_some()),
                "`sign_in` needs `issuer`, or all of `authorization_url`, `token_url` and `user_url`",
            ),
            (
                endpoints.into_iter().chain([&self.issuer]).flatten().all(is_private),
                "the provider's addresses in `sign_in` are https, unless they are on loopback",
            ),
            (!self.client_id.trim().is_empty(), "`sign_in.client_id` is empty"),
            (self.token_lifetime() <= Self::MAX_TOKEN_LIFETIME, "`sign_in.token_lifetime` is at most 1h"),
            (
                self.redirect_schemes.iter().all(is_for_programs),
                "`sign_in.redirect_schemes` lists only the schemes of programs, such as cursor",
            ),
        ];
        rules.into_iter().find(|(holds, _)| !holds).map(|(_, rule)| rule)
    }
}

impl Config {
    /// The rule of sign-in, or of what builds on it, that these settings break.
    pub(super) fn broken_sign_in_rule(&self) -> Option<&'static str> {
        let mut of_apis = self.apis.values().flat_map(|api| api.auth.values());
        if self.callers.values().flat_map(|caller| caller.auth.values()).any(Credential::needs_sign_in) {
            Some(
                "`signed_in` and `per_caller` stand under an API's `auth`, since an entry of `callers` does not sign in",
            )
        } else if let Some(sign_in) = &self.sign_in {
            sign_in.broken_rule()
        } else if of_apis.any(Credential::needs_sign_in) {
            Some("`signed_in` and `per_caller` need `sign_in`")
        } else if self.jwt.is_empty() && self.apis.values().any(|api| !api.caller_headers.is_empty()) {
            Some("`caller_headers` needs `sign_in` or `jwt`, since only their callers have claims")
        } else {
            None
        }
    }
}

impl Credential {
    /// Whether it is the token of a person who has signed in.
    pub fn needs_sign_in(&self) -> bool {
        matches!(self, Self::SignedIn) || matches!(self, Self::OAuth(oauth) if oauth.grant == Grant::PerCaller)
    }
}
