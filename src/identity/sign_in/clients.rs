//! MCP clients: their dynamic registration (RFC 7591), their redirects and their secrets.
//!
//! A registered client's id is its metadata, encoded. So registrations take no room, and no flood of them can push
//! anything out. The id has no signature, which would prove nothing where anybody may register anything: to change an
//! id is to register another client, which is checked like the first and holds none of its grants.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use http::StatusCode;
use http::header::AUTHORIZATION;
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use url::Url;

use super::message::{self, Fields, Request, Response};
use super::refusal::Refusal;
use super::tokens::{Digest, now, random_text};
use crate::net::address::is_loopback;
use crate::text::escape::misleads;

pub const AUTH_METHODS: [&str; 3] = ["none", "client_secret_basic", "client_secret_post"];
pub const GRANT_TYPES: [&str; 2] = ["authorization_code", "refresh_token"];
/// Tells a registered client's id from a URL, and has the version of its format.
const ID_PREFIX: &str = "tb1_";
const MAX_ID_LENGTH: usize = 3000;
const MAX_REDIRECT_LENGTH: usize = 512;
const MAX_NAME_LENGTH: usize = 60;

/// What a client says of itself, in a registration or in its metadata document.
#[derive(Deserialize)]
pub struct Metadata {
    pub client_id: Option<String>,
    pub client_name: Option<String>,
    pub redirect_uris: Vec<String>,
    pub token_endpoint_auth_method: Option<String>,
    pub token_endpoint_auth_methods_supported: Option<Vec<String>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Client {
    name: String,
    redirects: Vec<String>,
    /// Tells two registrations of the same metadata apart.
    nonce: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    secret: Option<Digest>,
}

/// Which client a code or a grant belongs to.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct ClientLabel {
    pub id: Digest,
    pub name: String,
}

impl Client {
    pub fn new(metadata: Metadata) -> Self {
        let name = readable(&metadata.client_name.unwrap_or_default());
        Self { name, redirects: metadata.redirect_uris, nonce: String::new(), secret: None }
    }

    /// The client that a registration gave this id.
    pub fn registered(id: &str) -> Option<Self> {
        let encoded = id.strip_prefix(ID_PREFIX).filter(|_| id.len() <= MAX_ID_LENGTH)?;
        let client: Self = serde_json::from_slice(&URL_SAFE_NO_PAD.decode(encoded).ok()?).ok()?;
        Some(Self { name: readable(&client.name), ..client })
    }

    pub fn label(&self, id: &str) -> ClientLabel {
        ClientLabel { id: Digest::of(id), name: self.name.clone() }
    }

    /// The redirect that was asked for, which a client with only one may leave out.
    pub fn redirect<'a>(&'a self, asked: Option<&'a str>, schemes: &[String]) -> Result<&'a str, Refusal> {
        let redirect = match (asked, self.redirects.as_slice()) {
            (Some(asked), known) if known.iter().any(|known| is_same_redirect(known, asked)) => asked,
            (None, [only]) => only,
            _ => return Err(Refusal::OtherRedirect),
        };
        check_redirect(redirect, schemes).map(|()| redirect)
    }
}

pub fn register(request: &Request, schemes: &[String]) -> Result<Response, Refusal> {
    #[derive(Serialize)]
    struct Registered<'a> {
        client_id: &'a str,
        client_id_issued_at: u64,
        #[serde(skip_serializing_if = "Option::is_none")]
        client_secret: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        client_secret_expires_at: Option<u64>,
        client_name: &'a str,
        redirect_uris: &'a [String],
        token_endpoint_auth_method: &'a str,
        grant_types: [&'a str; 2],
        response_types: [&'a str; 1],
    }

    let malformed = Refusal::Metadata("is not a JSON object with a list of redirect_uris");
    let mut metadata: Metadata = serde_json::from_slice(request.body).map_err(|_| malformed)?;
    let method = metadata.token_endpoint_auth_method.take().unwrap_or_else(|| "none".to_owned());
    if !AUTH_METHODS.contains(&method.as_str()) {
        return Err(Refusal::Metadata("needs the auth method none, client_secret_basic or client_secret_post"));
    }
    if metadata.redirect_uris.is_empty() {
        return Err(Refusal::BadRedirect("is needed"));
    }
    metadata.redirect_uris.iter().try_for_each(|redirect| check_redirect(redirect, schemes))?;

    let secret = (method != "none").then(random_text::<32>).transpose()?;
    let client =
        Client { nonce: random_text::<9>()?, secret: secret.as_deref().map(Digest::of), ..Client::new(metadata) };
    let id = format!("{ID_PREFIX}{}", URL_SAFE_NO_PAD.encode(serde_json::to_vec(&client).unwrap_or_default()));
    if id.len() > MAX_ID_LENGTH {
        return Err(Refusal::Metadata("has too many redirect_uris"));
    }
    let registered = Registered {
        client_id: &id,
        client_id_issued_at: now(),
        client_secret: secret.as_deref(),
        client_secret_expires_at: secret.as_ref().map(|_| 0),
        client_name: &client.name,
        redirect_uris: &client.redirects,
        token_endpoint_auth_method: &method,
        grant_types: GRANT_TYPES,
        response_types: ["code"],
    };
    Ok(message::json(StatusCode::CREATED, &registered))
}

/// The digest of the id of the client that sent a form, once it has shown its secret, if it has one.
pub fn authenticate(request: &Request, form: &Fields) -> Result<Digest, Refusal> {
    let login = basic_login(request);
    let (id, secret) = match &login {
        Some((id, _)) if form.get("client_id").is_some_and(|other| other != id) => return Err(Refusal::RepeatedField),
        Some((id, secret)) => (id.as_str(), Some(secret.as_str())),
        None => (form.require("client_id")?, form.get("client_secret")),
    };
    match Client::registered(id) {
        Some(Client { secret: Some(known), .. }) if secret.map(Digest::of).as_ref() != Some(&known) => {
            Err(Refusal::ClientSecret)
        }
        None if !id.starts_with("https://") => Err(Refusal::UnknownClient),
        _ => Ok(Digest::of(id)),
    }
}

fn basic_login(request: &Request) -> Option<(String, String)> {
    let (scheme, encoded) = request.headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    let pair = String::from_utf8(STANDARD.decode(encoded.trim()).ok()?).ok()?;
    let (id, secret) = pair.split_once(':').filter(|_| scheme.eq_ignore_ascii_case("basic"))?;
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    Some((decoded(id), decoded(secret)))
}

/// A name that can stand on a page and in a log.
fn readable(name: &str) -> String {
    let words = name.replace(misleads, " ").split_whitespace().collect::<Vec<_>>().join(" ");
    if words.is_empty() { "A client with no name".to_owned() } else { words.chars().take(MAX_NAME_LENGTH).collect() }
}

fn check_redirect(text: &str, schemes: &[String]) -> Result<(), Refusal> {
    // A parser would drop or mend these, so that what is matched would not be what is visited.
    let is_plain = text.bytes().all(|byte| byte.is_ascii_graphic() && !b"\\\"".contains(&byte));
    let url = Url::parse(text).ok().filter(|_| is_plain && text.len() <= MAX_REDIRECT_LENGTH);
    let url = url.ok_or(Refusal::BadRedirect("has to be a URL of at most 512 plain characters"))?;
    if url.fragment().is_some() || url.authority().contains('@') || url.authority().contains('*') {
        return Err(Refusal::BadRedirect("cannot have a fragment, a user or a wildcard"));
    }
    let is_allowed = match url.scheme() {
        "https" => true,
        "http" => is_loopback(&url),
        other => schemes.iter().any(|scheme| scheme == other),
    };
    let fault = "has to use https, http on loopback, or a scheme that the operator lists in sign_in.redirect_schemes";
    if is_allowed { Ok(()) } else { Err(Refusal::BadRedirect(fault)) }
}

/// Letter for letter, but for the port of a loopback address, which a native client learns only as it runs (RFC 8252).
fn is_same_redirect(known: &str, asked: &str) -> bool {
    fn around_port(text: &str) -> Option<(&str, &str)> {
        let rest = text.strip_prefix("http://")?;
        let host = ["127.0.0.1", "[::1]", "localhost"].into_iter().find(|host| rest.starts_with(host))?;
        let rest = rest.strip_prefix(host)?;
        let path = rest.strip_prefix(':').map_or(rest, |port| port.trim_start_matches(|c: char| c.is_ascii_digit()));
        (path.is_empty() || path.starts_with(['/', '?'])).then_some((host, path))
    }
    known == asked || around_port(known).is_some_and(|known| Some(known) == around_port(asked))
}
