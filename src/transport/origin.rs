//! Which names this server answers to, and which web pages may use it.
//!
//! A page can reach a server that only its user should: across origins, or by pointing its own name at the server's
//! address (DNS rebinding). `Origin` gives the first away, and `Host` the second.

use std::net::IpAddr;

use http::header::{HOST, ORIGIN};
use http::request::Parts;
use http::{HeaderValue, StatusCode};
use url::Url;

use super::{Exposure, Rejection};
use crate::config::Config;
use crate::mcp::quoted;

/// The request's `Origin` where that is an allowed one other than our own.
pub fn check(request: &Parts, config: &Config, exposure: Exposure) -> Result<Option<HeaderValue>, Rejection> {
    let (authority, http) = (authority(request), &config.http);
    let name = host_name(authority);
    let address = name.trim_matches(['[', ']']).parse::<IpAddr>().ok();
    let public = config.sign_in.as_ref().map(|sign_in| &sign_in.public_url);
    let known = address.map_or_else(|| name.eq_ignore_ascii_case("localhost"), |address| address.is_loopback())
        || public.and_then(Url::host_str).is_some_and(|host| host.eq_ignore_ascii_case(name))
        || http.allowed_hosts.iter().any(|allowed| matches(allowed, name) || matches(allowed, authority));
    if !known && (exposure == Exposure::Loopback || !http.allowed_hosts.is_empty()) {
        let message = format!("The host {} is not in http.allowed_hosts.", quoted(authority));
        return Err(Rejection::new(StatusCode::FORBIDDEN, message));
    }

    let Some(value) = request.headers.get(ORIGIN) else { return Ok(None) };
    let origin = value.to_str().unwrap_or_default();
    let same = origin.split_once("://").is_some_and(|(_, own)| own.eq_ignore_ascii_case(authority));
    // A proxy may have replaced `Host`.
    let same = same || public.is_some_and(|url| url.origin().ascii_serialization() == origin);
    // A rebound name is its own origin too. It gains nothing where every request needs a token.
    if same && (known || address.is_some() || config.has_identity()) {
        Ok(None)
    } else if http.allowed_origins.iter().any(|allowed| matches(allowed.trim_end_matches('/'), origin)) {
        Ok(Some(value.clone()))
    } else {
        let message = format!("The origin {} is not in http.allowed_origins.", quoted(origin));
        Err(Rejection::new(StatusCode::FORBIDDEN, message))
    }
}

/// The host and port that the client asked for. HTTP/2 has them in the URI.
pub fn authority(request: &Parts) -> &str {
    let in_uri = request.uri.authority().map(http::uri::Authority::as_str);
    in_uri.or_else(|| request.headers.get(HOST)?.to_str().ok()).unwrap_or_default()
}

fn host_name(authority: &str) -> &str {
    match authority.rsplit_once(':') {
        Some((name, port)) if port.bytes().all(|byte| byte.is_ascii_digit()) => name,
        _ => authority,
    }
}

/// One `*` in a pattern stands for any text.
fn matches(pattern: &str, text: &str) -> bool {
    let Some((start, end)) = pattern.split_once('*') else { return pattern.eq_ignore_ascii_case(text) };
    let Some((head, rest)) = text.split_at_checked(start.len()) else { return false };
    let tail = rest.len().checked_sub(end.len()).and_then(|from| rest.get(from..));
    head.eq_ignore_ascii_case(start) && tail.is_some_and(|tail| tail.eq_ignore_ascii_case(end))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Secret;

    fn passes(config: &Config, exposure: Exposure, host: &str, origin: Option<&str>) -> bool {
        let mut request = http::Request::builder().header(HOST, host).body(()).unwrap().into_parts().0;
        request.headers.extend(origin.map(|origin| (ORIGIN, origin.parse().unwrap())));
        check(&request, config, exposure).is_ok()
    }

    #[test]
    fn on_loopback_only_its_own_names_pass() {
        let on_loopback = |host| passes(&Config::default(), Exposure::Loopback, host, None);
        assert!(["localhost", "LOCALHOST:80", "127.0.0.2:8080", "[::1]", "[::1]:8080"].into_iter().all(on_loopback));
        assert!(
            !["", "localhost.example", "127.0.0.1.example:80", "localhost:x", "0.0.0.0"].into_iter().any(on_loopback)
        );
    }

    #[test]
    fn beyond_loopback_a_list_of_hosts_is_binding() {
        let mut config = Config::default();
        assert!(passes(&config, Exposure::Network, "sidecar:8080", None));
        config.http.allowed_hosts = vec!["*.tools.example".into(), "one.example:81".into()];
        let beyond = |host| passes(&config, Exposure::Network, host, None);
        assert!(["a.tools.example:443", "one.example:81"].into_iter().all(beyond));
        assert!(!["sidecar:8080", "eviltools.example", "one.example:82"].into_iter().any(beyond));
    }

    #[test]
    fn a_rebound_name_is_no_trusted_origin_of_a_server_without_tokens() {
        let rebound = |config: &Config| passes(config, Exposure::Network, "page.example", Some("http://page.example"));
        assert!(!rebound(&Config::default()));
        assert!(rebound(&Config { token: Some(Secret::new("a token")), ..Config::default() }));
    }

    #[test]
    fn another_port_of_this_machine_is_another_origin() {
        let from = |origin| passes(&Config::default(), Exposure::Loopback, "localhost:8080", Some(origin));
        assert_eq!(["http://localhost:8080", "http://localhost:3000", "null"].map(from), [true, false, false]);
    }
}
