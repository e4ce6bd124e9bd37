//! The secrets that stand in a configuration beside the credentials themselves.

use http::HeaderName;
use percent_encoding::percent_decode_str;
use url::Url;

use super::Secrets;
use crate::config::Config;

impl Secrets {
    /// Keeps the secrets of OAuth clients, and what fixed headers and URLs hold.
    pub fn keep_all_in(&self, config: &Config) {
        config.oauth_clients().flat_map(|oauth| &oauth.client_secret).for_each(|secret| self.keep(secret.expose()));
        for api in config.apis.values() {
            api.spec_url().into_iter().chain(&api.base_url).for_each(|url| self.keep_in_url(url));
            for (name, value) in api.headers.iter().filter(|(name, _)| suggests_secret(name.as_str())) {
                self.keep_in_header(name, &String::from_utf8_lossy(value.as_bytes()));
            }
        }
    }

    pub fn keep_in_header(&self, name: &HeaderName, value: &str) {
        if name == http::header::COOKIE {
            value.split(';').filter_map(|cookie| cookie.split_once('=')).for_each(|(_, value)| self.keep(value));
        } else {
            // What follows a prefix such as `Bearer` is echoed without it too.
            self.keep(value.split_once(' ').map_or(value, |(_, rest)| rest));
            self.keep(value);
        }
    }

    fn keep_in_url(&self, url: &Url) {
        self.keep(&percent_decode_str(url.password().unwrap_or_default()).decode_utf8_lossy());
        url.query_pairs().filter(|(name, _)| suggests_secret(name)).for_each(|(_, value)| self.keep(&value));
    }
}

/// Whether a header or a query parameter of this name is likely to hold a credential. Others, such as a version,
/// have values that turn up in ordinary data.
pub fn suggests_secret(name: &str) -> bool {
    const ENDINGS: [&str; 11] = [
        "auth",
        "authorization",
        "authentication",
        "cookie",
        "key",
        "token",
        "secret",
        "password",
        "signature",
        "sig",
        "jwt",
    ];
    let name = name.to_ascii_lowercase();
    ENDINGS.iter().any(|ending| name.ends_with(ending)) && !name.contains("idempotency")
}
