//! What a login leaves with its client: cookies, kept by their own rules (RFC 6265), and whether it works.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use cookie_store::{Cookie, CookieStore};
use http::header::{REFERER, SET_COOKIE};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use percent_encoding::percent_decode_str;
use url::Url;

use super::Request;
use super::authorization::add_cookies;
use crate::secrets::{Secrets, suggests_secret};

const MAX_COOKIES: usize = 100;
const MAX_COOKIE_SIZE: usize = 8192;
/// A shorter cookie that scripts may read is a preference or a name, which scrubbing would garble in results.
const MIN_SECRET_LENGTH: usize = 20;

#[derive(Default)]
pub struct Session {
    cookies: Mutex<CookieStore>,
    /// A CSRF token that came in a reply's body.
    csrf_token: Mutex<Option<(HeaderName, HeaderValue)>>,
    uses_cookies: AtomicBool,
    has_succeeded: AtomicBool,
}

impl Session {
    /// Whether the service has accepted a request of this session, other than the login itself.
    pub fn has_succeeded(&self) -> bool {
        self.has_succeeded.load(Ordering::Relaxed)
    }

    pub fn has_csrf_cookie(&self) -> bool {
        self.cookies().iter_unexpired().any(|cookie| csrf_header(cookie.name()).is_some())
    }

    pub fn set_csrf_token(&self, name: HeaderName, token: HeaderValue) {
        *self.csrf_token() = Some((name, token));
    }

    pub fn has_csrf_token(&self) -> bool {
        self.csrf_token().is_some()
    }

    /// Whether it has a cookie that could stand for a login.
    pub fn has_login_cookie(&self) -> bool {
        self.cookies().iter_unexpired().any(|cookie| !cookie.value().is_empty() && csrf_header(cookie.name()).is_none())
    }

    /// Whether it has ever had one. A service often deletes the cookie in the reply that refuses it.
    pub(super) fn uses_cookies(&self) -> bool {
        self.uses_cookies.load(Ordering::Relaxed)
    }

    pub(super) fn note_status(&self, status: StatusCode) {
        self.has_succeeded.fetch_or(status.is_success(), Ordering::Relaxed);
    }

    pub(super) fn store(&self, url: &Url, headers: &HeaderMap) {
        let lines = headers.get_all(SET_COOKIE).iter().filter(|line| line.len() <= MAX_COOKIE_SIZE);
        for cookie in lines.filter_map(|line| Cookie::parse(line.to_str().ok()?.to_owned(), url).ok()) {
            let mut cookies = self.cookies();
            if cookies.iter_any().count() >= MAX_COOKIES {
                let unexpired = cookies.iter_unexpired().cloned().map(Ok::<_, std::convert::Infallible>);
                *cookies = CookieStore::from_cookies(unexpired, false).unwrap_or_default();
            }
            if cookies.iter_any().count() < MAX_COOKIES || cookies.iter_any().any(|old| old.name() == cookie.name()) {
                // A cookie that its rules forbid is ignored, as a browser does.
                _ = cookies.insert(cookie, url);
            }
        }
        self.uses_cookies.fetch_or(self.has_login_cookie(), Ordering::Relaxed);
    }

    /// Has the cookies scrubbed, or notes that they are still in use.
    pub(super) fn share_secrets(&self, secrets: &Secrets) {
        for cookie in self.cookies().iter_unexpired() {
            let (name, value) = (cookie.name().to_ascii_lowercase(), cookie.value_trimmed());
            let has_secret_name = name.contains("sess") || name.ends_with("sid") || suggests_secret(&name);
            if has_secret_name || cookie.http_only() == Some(true) || value.len() >= MIN_SECRET_LENGTH {
                secrets.learn(&percent_decode_str(value).decode_utf8_lossy());
            }
        }
    }

    pub(super) fn add_to(&self, request: &mut Request) {
        let mut csrf_tokens = Vec::new();
        for cookie in self.cookies().matches(&request.url) {
            add_cookies(&mut request.headers, format!("{}={}", cookie.name(), cookie.value()).as_bytes());
            let token = || HeaderValue::from_bytes(&percent_decode_str(cookie.value_trimmed()).collect::<Vec<_>>());
            csrf_tokens.extend(csrf_header(cookie.name()).and_then(|name| Some((name, token().ok()?))));
        }
        // The token from a body goes last: a cookie of that name may hold only the secret behind it.
        csrf_tokens.extend(self.csrf_token().clone());
        for (name, token) in csrf_tokens {
            request.headers.insert(name, token);
            // Over TLS, Django and Flask also want to see that the request comes from their own site.
            if let Ok(site) = format!("{}/", request.url.origin().ascii_serialization()).try_into() {
                request.headers.entry(REFERER).or_insert(site);
            }
        }
    }

    fn csrf_token(&self) -> MutexGuard<'_, Option<(HeaderName, HeaderValue)>> {
        self.csrf_token.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn cookies(&self) -> MutexGuard<'_, CookieStore> {
        self.cookies.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The header in which a cookie's framework expects it back.
fn csrf_header(cookie: &str) -> Option<HeaderName> {
    let cookie = cookie.to_ascii_lowercase();
    let header = match cookie.trim_start_matches("__host-").trim_start_matches("__secure-") {
        // Django, where the name often has a prefix
        name if name.ends_with("csrftoken") => "x-csrftoken",
        // Angular's convention, which Spring, Laravel and ASP.NET follow
        name if name.ends_with("xsrf-token") => "x-xsrf-token",
        // Tornado
        "_xsrf" => "x-xsrftoken",
        // Flask-JWT-Extended has another for its refresh token, which must not take this one's place.
        "csrf_access_token" => "x-csrf-token",
        name if ["csrf", "csrf_token", "csrf-token"].iter().any(|ending| name.ends_with(ending)) => "x-csrf-token",
        _ => return None,
    };
    Some(HeaderName::from_static(header))
}
