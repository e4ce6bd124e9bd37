//! The credentials of one request, and how they and the fixed headers are added to it.

use std::borrow::Cow;
use std::sync::Arc;

use http::header::{CONTENT_LENGTH, CONTENT_TYPE, COOKIE};
use http::{HeaderMap, HeaderName, HeaderValue};
use url::{Url, form_urlencoded};

use super::build::Escape;
use super::{Request, Response, SendError, Session};
use crate::secrets::Secrets;

/// Kept apart from the request, so that a request can be shown and recorded without them.
#[derive(Clone, Default)]
pub struct Authorization {
    pub fields: Vec<CredentialField>,
    /// The login that the request belongs to.
    pub session: Option<Arc<Session>>,
    pub signer: Option<Arc<dyn Signer>>,
    /// What to scrub from this call's reply and errors: all that the process knows, and what the caller sent.
    pub secrets: Secrets,
}

/// Computes a credential from the request itself, anew for each attempt and redirect.
pub trait Signer: Send + Sync {
    fn sign(&self, request: &mut Request) -> Result<(), SigningError>;
}

pub type SigningError = Box<dyn std::error::Error + Send + Sync>;

/// One credential in the form in which it is sent.
#[derive(Clone, PartialEq)]
pub struct CredentialField {
    pub location: CredentialLocation,
    /// Marked sensitive. For a query it is not yet percent-encoded.
    pub value: HeaderValue,
    /// How many bytes at its start are a prefix that the operator chose, and so no secret.
    pub prefix_length: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub enum CredentialLocation {
    Header(HeaderName),
    Query(String),
    Cookie(String),
}

impl CredentialField {
    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(self.value.as_bytes())
    }
}

impl Authorization {
    /// Sends nothing, and still scrubs.
    pub fn none(secrets: &Secrets) -> Self {
        Self { secrets: secrets.clone(), ..Self::default() }
    }

    /// Two schemes may claim one location, and the first keeps it.
    pub fn add(&mut self, field: &CredentialField) {
        if self.fields.iter().all(|taken| taken.location != field.location) {
            self.fields.push(field.clone());
        }
    }

    /// Whether an outcome may mean that newer credentials would do. For cookies there is no 401.
    pub fn may_have_expired(&self, outcome: &Result<Response, SendError>) -> bool {
        match outcome.as_ref().map(|response| response.status.as_u16()) {
            Ok(401) | Err(SendError::RedirectToLogin { .. }) => true,
            Ok(403 | 419) => self.has_cookie_login(),
            _ => false,
        }
    }

    pub(super) fn has_cookie_login(&self) -> bool {
        self.session.as_ref().is_some_and(|session| session.uses_cookies())
    }

    /// Adds the fixed headers and the credentials, and last the signature over them.
    pub fn add_to(&self, request: &mut Request, fixed: &HeaderMap) -> Result<(), SendError> {
        self.add_fields_to(request, fixed);
        if let Some(session) = &self.session {
            session.add_to(request);
        }
        self.signer.iter().try_for_each(|signer| signer.sign(request)).map_err(SendError::Signing)
    }

    /// Each of the operator's values replaces an argument of its name, so a model cannot put its own in their place.
    pub(super) fn add_fields_to(&self, request: &mut Request, fixed: &HeaderMap) {
        let headers = &mut request.headers;
        let has_boundary = headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"multipart/"));
        let replaces = |name| name != COOKIE && name != CONTENT_LENGTH && !(name == CONTENT_TYPE && has_boundary);
        for name in fixed.keys().filter(|name| replaces(*name)) {
            headers.remove(name);
            for value in fixed.get_all(name) {
                headers.append(name, value.clone());
            }
        }
        for cookies in fixed.get_all(COOKIE) {
            add_cookies(headers, cookies.as_bytes());
        }
        for field in &self.fields {
            match &field.location {
                CredentialLocation::Header(name) if name == COOKIE => add_cookies(headers, field.value.as_bytes()),
                CredentialLocation::Header(name) => drop(headers.insert(name, field.value.clone())),
                CredentialLocation::Cookie(name) => add_cookies(headers, format!("{name}={}", field.text()).as_bytes()),
                CredentialLocation::Query(name) => {
                    let pair =
                        format!("{}={}", Escape::Everything.apply(name), Escape::Everything.apply(&field.text()));
                    edit_query(&mut request.url, |given, _| given != name, Some(&pair));
                }
            }
        }
    }

    /// For another origin. A service may have copied a key from the query into the address that it redirects to.
    pub(super) fn remove_from(&self, url: &mut Url) {
        for field in self.fields.iter().filter(|field| matches!(field.location, CredentialLocation::Query(_))) {
            edit_query(url, |_, value| !value.contains(&*field.text()), None);
        }
    }
}

pub(super) fn add_cookies(headers: &mut HeaderMap, added: &[u8]) {
    fn each(cookies: &[u8]) -> impl Iterator<Item = &[u8]> {
        cookies.split(|&byte| byte == b';').map(<[u8]>::trim_ascii).filter(|cookie| !cookie.is_empty())
    }
    fn name(cookie: &[u8]) -> Option<&[u8]> {
        cookie.split(|&byte| byte == b'=').next().map(<[u8]>::trim_ascii)
    }
    let present = headers.get(COOKIE).map_or(&[][..], HeaderValue::as_bytes);
    let kept = each(present).filter(|cookie| each(added).all(|new| name(new) != name(cookie)));
    let all = kept.chain(each(added)).collect::<Vec<_>>().join(&b"; "[..]);
    if let Ok(mut all) = HeaderValue::from_bytes(&all) {
        all.set_sensitive(true);
        headers.insert(COOKIE, all);
    }
}

/// The pairs that stay keep their spelling, which a signed URL depends on.
fn edit_query(url: &mut Url, keep: impl Fn(&str, &str) -> bool, added: Option<&str>) {
    let stays = |pair: &&str| form_urlencoded::parse(pair.as_bytes()).any(|(name, value)| keep(&name, &value));
    let query = url.query().unwrap_or_default().split('&').filter(stays).chain(added).collect::<Vec<_>>().join("&");
    url.set_query(Some(query.as_str()).filter(|query| !query.is_empty()));
}
