//! Which proxy a request goes through, by the system's settings.
//!
//! hyper-util reads them, but knows no wildcard or port in `NO_PROXY`, so that list is also applied here.

use http::Uri;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use wildmatch::WildMatch;

#[derive(Debug)]
pub struct Proxies {
    system: Matcher,
    exceptions: Vec<Exception>,
}

impl Proxies {
    pub fn from_system() -> Self {
        let lists = ["NO_PROXY", "no_proxy"].map(|name| std::env::var(name).unwrap_or_default());
        Self::new(Matcher::from_system(), &lists.join(","))
    }

    fn new(system: Matcher, no_proxy: &str) -> Self {
        let entries = no_proxy.split([',', ';', ' ']).filter(|entry| !entry.is_empty());
        Self { system, exceptions: entries.map(Exception::new).collect() }
    }

    pub fn for_target(&self, target: &Uri) -> Option<Intercept> {
        self.system.intercept(target).filter(|_| !self.exceptions.iter().any(|exception| exception.covers(target)))
    }
}

/// One entry of `NO_PROXY`.
#[derive(Debug)]
struct Exception {
    glob: WildMatch,
    /// Intercepts all but the entry's domain, address or network.
    others: Matcher,
    port: Option<u16>,
}

impl Exception {
    fn new(entry: &str) -> Self {
        let entry = entry.split_once("://").map_or(entry, |(_, rest)| rest).trim_end_matches('/');
        let (host, port) = match entry.rsplit_once(':') {
            // The last group of a bare IPv6 address is no port.
            Some((host, port)) if host.ends_with(']') || !host.contains(':') => (host, port.parse().ok()),
            _ => (entry, None),
        };
        let host = host.trim_matches(['[', ']']).to_ascii_lowercase();
        Self { glob: WildMatch::new(&host), others: Matcher::builder().all("proxy").no(host).build(), port }
    }

    fn covers(&self, target: &Uri) -> bool {
        let port = target.port_u16().unwrap_or(if target.scheme_str() == Some("https") { 443 } else { 80 });
        self.port.is_none_or(|only| only == port)
            && (self.glob.matches(target.host().unwrap_or_default()) || self.others.intercept(target).is_none())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_takes_wildcards_ports_and_networks() {
        for (no_proxy, direct, proxied) in [
            ("*:80", "http://10.1.2.3", "https://10.1.2.3"),
            ("*.corp.test", "https://a.b.corp.test", "https://notcorp.test"),
            ("Corp.test:8443", "https://api.corp.test:8443", "https://api.corp.test"),
            ("a.test b.test", "http://b.test", "http://c.test"),
            ("10.0.0.0/8", "http://10.1.2.3", "http://11.1.2.3"),
            ("[::1]:81", "http://[::1]:81", "http://[::1]:82"),
            ("::1", "http://[::1]:81", "http://[::2]:81"),
            ("http://a.test/", "http://a.test", "http://b.test"),
        ] {
            let proxies = Proxies::new(Matcher::builder().all("proxy.test").build(), no_proxy);
            let is_proxied = |url: &str| proxies.for_target(&url.parse().unwrap()).is_some();
            assert_eq!((is_proxied(direct), is_proxied(proxied)), (false, true), "{no_proxy}");
        }
    }
}
