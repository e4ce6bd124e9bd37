//! What a browser carries between the steps of a flow. The server keeps nothing until the provider has named a person,
//! so unfinished flows take no room, and any replica can take the next step.
//!
//! A consent form is sealed together with a cookie's value, so no other site can post it. Only the answer to that form
//! sets the cookie which holds the flow, so a callback counts only in the browser that consented.

use cookie::{Cookie, SameSite};
use http::HeaderMap;
use http::header::{COOKIE, SET_COOKIE};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use url::Url;

use super::SignIn;
use super::clients::ClientLabel;
use super::message::Response;
use super::refusal::Refusal;
use super::tokens::{Digest, PersonId, now, random_text};

/// How long a person has for the consent page, and then again at the provider.
const STEP_TTL: u16 = 600;
const BROWSER_COOKIE: &str = "browser";

/// What a person is asked to allow, and then goes to the provider for.
#[derive(Serialize, Deserialize)]
pub enum Purpose {
    SignIn(Authorization),
    Connect(Connection),
}

/// A client's request that has passed its checks.
#[derive(Serialize, Deserialize)]
pub struct Authorization {
    pub client: ClientLabel,
    pub back: WayBack,
    pub challenge: Digest,
}

/// Where a client waits for its answer.
#[derive(Clone, Serialize, Deserialize)]
pub struct WayBack {
    pub redirect: String,
    pub state: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Connection {
    /// Whom the link was made for.
    pub person: PersonId,
    /// The id of the service's client.
    pub service: String,
    /// Whether the provider has shown that the browser is this person's, so that it is now at the service.
    pub is_confirmed: bool,
}

/// A visit to the provider or to a service, from which the browser will come back.
#[derive(Serialize, Deserialize)]
pub struct Flow {
    pub purpose: Purpose,
    pub state: String,
    pub verifier: String,
}

#[derive(Serialize, Deserialize)]
struct Expiring<T> {
    value: T,
    until: u64,
}

impl WayBack {
    /// With `iss`, by which a client tells our answer from another server's (RFC 9207).
    pub fn with(&self, fields: &[(&str, &str)], issuer: &str) -> Result<Url, Refusal> {
        let mut url = Url::parse(&self.redirect).map_err(|_| Refusal::OtherRedirect)?;
        let state = self.state.as_ref().map(|state| ("state", state));
        url.query_pairs_mut().extend_pairs(fields).extend_pairs(state).append_pair("iss", issuer);
        Ok(url)
    }

    pub fn refused(&self, refusal: &Refusal, issuer: &str) -> Result<Url, Refusal> {
        self.with(&[("error", refusal.code()), ("error_description", &refusal.to_string())], issuer)
    }
}

impl Flow {
    pub fn new(purpose: Purpose) -> Result<Self, Refusal> {
        Ok(Self { purpose, state: random_text::<16>()?, verifier: random_text::<32>()? })
    }

    pub fn nonce(&self) -> Digest {
        Digest::of(&format!("nonce {}", self.verifier))
    }
}

impl SignIn {
    /// The page that `render` makes of a form's hidden value, which only this browser can send back.
    pub(super) fn with_form(
        &self,
        purpose: &Purpose,
        headers: &HeaderMap,
        render: impl FnOnce(&str) -> Response,
    ) -> Result<Response, Refusal> {
        // It is kept where there is one, since another tab may show a form too.
        let browser = self.cookie(headers, BROWSER_COOKIE).filter(|known| Digest::parse(known).is_some());
        let browser = browser.map_or_else(random_text::<32>, Ok)?;
        let mut response = render(&self.seal(&format!("form {browser}"), purpose)?);
        self.set_cookie(&mut response, BROWSER_COOKIE, &browser, STEP_TTL);
        Ok(response)
    }

    pub(super) fn open_form(&self, sealed: &str, headers: &HeaderMap) -> Result<Purpose, Refusal> {
        let browser = self.cookie(headers, BROWSER_COOKIE);
        browser.and_then(|browser| self.open(&format!("form {browser}"), sealed)).ok_or(Refusal::OtherBrowser)
    }

    /// Each flow has a cookie of its own, since a person may sign in from two clients at once.
    pub(super) fn keep_flow(&self, flow: &Flow, response: &mut Response) -> Result<(), Refusal> {
        let name = format!("flow-{}", flow.state);
        self.set_cookie(response, &name, &self.seal(&name, flow)?, STEP_TTL);
        Ok(())
    }

    pub(super) fn flow(&self, state: &str, headers: &HeaderMap) -> Result<Flow, Refusal> {
        let name = format!("flow-{state}");
        self.cookie(headers, &name).and_then(|sealed| self.open(&name, &sealed)).ok_or(Refusal::OtherBrowser)
    }

    pub(super) fn forget_flow(&self, flow: &Flow, response: &mut Response) {
        self.set_cookie(response, &format!("flow-{}", flow.state), "", 0);
    }

    fn seal(&self, context: &str, value: &impl Serialize) -> Result<String, Refusal> {
        let expiring = Expiring { value, until: now() + u64::from(STEP_TTL) };
        Ok(self.people.seal(context, &serde_json::to_vec(&expiring).unwrap_or_default())?)
    }

    fn open<T: DeserializeOwned>(&self, context: &str, sealed: &str) -> Option<T> {
        let Expiring { value, until } = serde_json::from_slice(&self.people.open(context, sealed)?).ok()?;
        (now() < until).then_some(value)
    }

    /// With `__Host-`, no neighbouring domain can plant the cookie. Browsers take that only over HTTPS.
    fn cookie_name(&self, name: &str) -> String {
        format!("{}tollbridge-{name}", if self.is_https() { "__Host-" } else { "" })
    }

    fn is_https(&self) -> bool {
        self.settings.public_url.scheme() == "https"
    }

    fn cookie(&self, headers: &HeaderMap, name: &str) -> Option<String> {
        let name = self.cookie_name(name);
        let lines = headers.get_all(COOKIE).iter().map(|line| String::from_utf8_lossy(line.as_bytes()));
        let mut cookies = lines.flat_map(Cookie::split_parse).flatten();
        cookies.find(|cookie| cookie.name() == name).map(|cookie| cookie.value().to_owned())
    }

    fn set_cookie(&self, response: &mut Response, name: &str, value: &str, seconds: u16) {
        let cookie = Cookie::build((self.cookie_name(name), value))
            .path("/")
            .http_only(true)
            .secure(self.is_https())
            .same_site(SameSite::Lax)
            .max_age(cookie::time::Duration::seconds(seconds.into()));
        if let Ok(line) = cookie.to_string().try_into() {
            response.headers_mut().append(SET_COOKIE, line);
        }
    }
}
