//! A person's browser, and an MCP client's side of OAuth.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use reqwest::RequestBuilder;
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};
use url::{Url, form_urlencoded};

use super::PUBLIC;
use crate::support::{Fetched, Server, fetch, http_client};

/// The client's redirect, which is never fetched.
pub const BACK: &str = "http://127.0.0.1:9/back";
const VERIFIER: &str = "a-verifier-of-forty-three-characters-or-more";

type Fields<'a> = &'a [(&'a str, &'a str)];

#[derive(Clone)]
pub struct Browser {
    pub server: String,
    pub cookies: BTreeMap<String, String>,
    user: &'static str,
}

/// Where a browser has come to rest.
#[derive(Debug)]
pub enum End {
    At(String),
    Page(Fetched),
}

impl Browser {
    pub fn new(server: &Server, user: &'static str) -> Self {
        Self { server: server.url.clone(), cookies: BTreeMap::new(), user }
    }

    pub async fn get(&mut self, url: &str) -> Fetched {
        self.send(http_client().get(self.local(url))).await
    }

    /// Posts the form of a consent page, as a page of this origin would.
    pub async fn answer(&mut self, page: &Fetched, answer: &str, origin: &str) -> Fetched {
        let (_, rest) =
            page.body.split_once(r#"name="request" value=""#).unwrap_or_else(|| panic!("no form: {page:?}"));
        let fields = [("request", rest.split('"').next().unwrap()), ("answer", answer)];
        self.send(post(&format!("{}/oauth/consent", self.server), &fields).header("origin", origin)).await
    }

    /// Allows whatever it is asked, up to the client's redirect or a page with no form.
    pub async fn follow(&mut self, url: &str) -> End {
        self.follow_to(url, BACK).await
    }

    pub async fn follow_to(&mut self, url: &str, until: &str) -> End {
        let mut reply = self.get(url).await;
        loop {
            reply = match reply.header("location").map(str::to_owned) {
                Some(next) if next.starts_with(until) => return End::At(next),
                Some(next) => self.get(&next).await,
                None if reply.body.contains("<form") => self.answer(&reply, "allow", PUBLIC).await,
                None => return End::Page(reply),
            };
        }
    }

    fn local(&self, url: &str) -> String {
        let url = url.strip_prefix(PUBLIC).map_or(url.to_owned(), |path| format!("{}{path}", self.server));
        assert!(url.starts_with("http://127.0.0.1:") && !url.starts_with(BACK), "the browser was sent to {url}");
        url
    }

    async fn send(&mut self, request: RequestBuilder) -> Fetched {
        let cookies: Vec<_> = self.cookies.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let reply = fetch(request.header("x-user", self.user).header("cookie", cookies.join("; "))).await;
        for line in reply.headers.get_all("set-cookie") {
            let (name, value) = line.to_str().unwrap().split(';').next().unwrap().split_once('=').unwrap();
            self.cookies.insert(name.to_owned(), value.to_owned());
        }
        self.cookies.retain(|_, value| !value.is_empty());
        reply
    }
}

impl End {
    #[track_caller]
    pub fn url(&self) -> &str {
        let Self::At(url) = self else { panic!("the browser has stopped at {self:?}") };
        url
    }

    #[track_caller]
    pub fn field(&self, name: &str) -> String {
        let url = Url::parse(self.url()).unwrap();
        url.query_pairs().find(|(given, _)| given == name).unwrap_or_else(|| panic!("no {name} in {url}")).1.into()
    }

    /// The text of a page with this status.
    #[track_caller]
    pub fn page(self, status: u16) -> String {
        let Self::Page(page) = self else { panic!("the browser has gone on to {self:?}") };
        assert_eq!(page.status, status, "{}", page.body);
        page.body
    }
}

#[derive(Clone)]
pub struct App {
    pub server: String,
    pub id: String,
}

impl App {
    pub async fn register(server: &Server) -> Self {
        let registered = register(server, &json!({"client_name": "Desk", "redirect_uris": [BACK]})).await;
        Self::with_id(server, registered.json()["client_id"].as_str().unwrap())
    }

    pub fn with_id(server: &Server, id: &str) -> Self {
        Self { server: server.url.clone(), id: id.to_owned() }
    }

    /// The address of a good authorization request, but for these fields.
    pub fn start(&self, changed: Fields) -> String {
        let (challenge, resource) = (challenge_of(VERIFIER), format!("{PUBLIC}/mcp"));
        let mut fields = BTreeMap::from([
            ("response_type", "code"),
            ("client_id", self.id.as_str()),
            ("redirect_uri", BACK),
            ("state", "a state&more"),
            ("resource", &resource),
            ("code_challenge", &challenge),
            ("code_challenge_method", "S256"),
        ]);
        fields.extend(changed.iter().copied());
        Url::parse_with_params(&format!("{PUBLIC}/oauth/authorize"), fields).unwrap().into()
    }

    pub async fn redeem(&self, code: &str, changed: Fields<'_>) -> Fetched {
        let usual =
            [("grant_type", "authorization_code"), ("code", code), ("redirect_uri", BACK), ("code_verifier", VERIFIER)];
        self.post("/oauth/token", &[&usual[..], changed].concat()).await
    }

    pub async fn refresh(&self, tokens: &Value) -> Fetched {
        let token = tokens["refresh_token"].as_str().unwrap();
        self.post("/oauth/token", &[("grant_type", "refresh_token"), ("refresh_token", token)]).await
    }

    /// A later field replaces an earlier one of its name.
    pub async fn post(&self, path: &str, fields: Fields<'_>) -> Fetched {
        let fields: BTreeMap<_, _> = [("client_id", self.id.as_str())].iter().chain(fields).copied().collect();
        fetch(post(&format!("{}{path}", self.server), &fields.into_iter().collect::<Vec<_>>())).await
    }
}

pub async fn register(server: &Server, metadata: &Value) -> Fetched {
    fetch(server.request(http::Method::POST, "/oauth/register").body(metadata.to_string())).await
}

pub fn post(url: &str, fields: Fields) -> RequestBuilder {
    let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
    http_client().post(url).header("content-type", "application/x-www-form-urlencoded").body(form)
}

pub fn challenge_of(verifier: &str) -> String {
    encode(digest(&SHA256, verifier.as_bytes()))
}

pub fn encode(bytes: impl AsRef<[u8]>) -> String {
    URL_SAFE_NO_PAD.encode(bytes)
}
