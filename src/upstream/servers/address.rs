//! A server as a description writes it, which is often less than a URL.

use std::fmt;

use url::{Origin, Url};

use crate::net::address::is_loopback;
use crate::openapi::Server;

/// The URL that an operation's path is appended to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Base {
    url: Url,
    /// The length of the URL up to its query, less any slashes at the end of its path.
    prefix: usize,
}

impl Base {
    pub fn new(mut url: Url) -> Self {
        strip_user(&mut url);
        url.set_fragment(None);
        let prefix = url[..url::Position::AfterPath].trim_end_matches('/').len();
        Self { url, prefix }
    }

    pub fn url(&self) -> &Url {
        &self.url
    }

    pub fn prefix(&self) -> &str {
        &self.url.as_str()[..self.prefix]
    }

    pub fn origin(&self) -> Origin {
        self.url.origin()
    }

    pub fn is_bare(&self) -> bool {
        self.url.path() == "/"
    }

    pub fn with_path(&self, path: &str) -> Self {
        let mut url = self.url.clone();
        url.set_path(path);
        Self::new(url)
    }

    /// Whether the two differ at most in `http` and `https`.
    pub fn differs_only_in_scheme(&self, other: &Self) -> bool {
        self.prefix()[self.url.scheme().len()..] == other.prefix()[other.url.scheme().len()..]
    }

    /// Completes a server from `context`, the URL that it is relative to.
    pub fn resolve(server: &Server, context: Option<&Url>) -> Option<Self> {
        let text = server.0.trim();
        if text.contains(['{', '}']) {
            return None;
        }
        let url = match after_scheme(text) {
            Some(_) if text.contains("://") => Url::parse(text).ok()?,
            Some(rest) => {
                let plain = Url::parse(&format!("http://{rest}")).ok()?;
                let scheme = context.map_or(if is_loopback(&plain) { "http" } else { "https" }, Url::scheme);
                Url::parse(&format!("{scheme}://{rest}")).ok()?
            }
            None => context?.join(if text.is_empty() { "/" } else { text }).ok()?,
        };
        matches!(url.scheme(), "http" | "https").then(|| Self::new(url))
    }

    /// This origin, with the path of a server whose own host need not be usable.
    pub fn with_path_of(&self, server: &Server, source: Option<&Url>) -> Option<Self> {
        let text = server.0.trim();
        let path = match after_scheme(text) {
            Some(rest) => rest.find('/').map_or("/", |at| &rest[at..]),
            // A variable without a default, as in `{endpoint}/v1`, stands for the origin.
            None if text.starts_with('{') => text.split_once('}')?.1,
            None => text,
        };
        let resolved = Self::resolve(&Server(path.to_owned()), source.or(Some(&self.url)))?;
        let mut url = self.with_path(resolved.url.path()).url;
        url.set_query(self.url.query().or(resolved.url.query()));
        Some(Self::new(url))
    }
}

/// Leaves out the query, where keys are often put.
impl fmt::Display for Base {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.prefix())
    }
}

/// Credentials come from the configuration alone, never from a URL that someone else wrote.
pub fn strip_user(url: &mut Url) {
    // These fail only for a URL that cannot have a user.
    let _ = (url.set_username(""), url.set_password(None));
}

/// The text from its host on, where it has one. People write `api.example.com/v1`, which is strictly a relative path.
fn after_scheme(text: &str) -> Option<&str> {
    if let Some(rest) = text.split_once("://").map(|(_, rest)| rest).or(text.strip_prefix("//")) {
        return Some(rest);
    }
    let first = text.split('/').next()?;
    let is_domain = first.rsplit_once('.').is_some_and(|(name, top)| {
        !name.is_empty() && top.len() > 1 && top.chars().all(|character| character.is_ascii_alphabetic())
    });
    (is_domain || first == "localhost" || first.contains(':') || first.parse::<std::net::Ipv4Addr>().is_ok())
        .then_some(text)
}
