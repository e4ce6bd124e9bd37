//! A CSRF token that an operation hands out in place of a cookie, as with Flask-WTF, Spring Security and csurf.

use std::time::Duration;

use http::{HeaderName, HeaderValue, Method};
use serde_json::{Map, Value};

use super::reply::{field, json, normalized};
use crate::catalog;
use crate::config::ToolAttributes;
use crate::credentials::provider::Setup;
use crate::upstream::{Request, Response, Upstream};

/// Flask-WTF's last an hour. It then answers 400, which does not say to log in again.
pub const TOKEN_LIFETIME: Duration = Duration::from_secs(50 * 60);
const PATH_ENDINGS: [&str; 6] = ["csrf", "csrftoken", "csrfcookie", "xsrf", "xsrftoken", "antiforgerytoken"];
const TOKEN_FIELDS: [&str; 6] = ["csrftoken", "csrf", "xsrftoken", "requesttoken", "token", "result"];

/// The request for a token, where the description has a GET for that which needs no arguments.
pub fn request(upstream: &Upstream, Setup { config, api, description, .. }: Setup) -> Option<Request> {
    let gives_token = |tool: &ToolAttributes| {
        let ending = tool.path.iter().flat_map(|path| path.rsplit('/')).find(|segment| !segment.is_empty());
        tool.method == Some(Method::GET) && ending.is_some_and(|it| PATH_ENDINGS.contains(&normalized(it).as_str()))
    };
    let endpoints = catalog::endpoints_where(config, api, description, gives_token);
    endpoints.iter().find_map(|it| upstream.build(&it.operation, &it.bind(Map::new()).ok()?).ok())
}

/// The token in a reply, and the header that it goes back in.
pub fn header(response: &Response) -> Option<(HeaderName, HeaderValue)> {
    let reply = Some(json(response)).filter(|_| response.status.is_success())?;
    let token = field(&reply, &TOKEN_FIELDS, Value::is_string).unwrap_or(&reply).as_str()?;
    // A reply may rename the header, but not make another kind of it.
    let named = reply["headerName"].as_str().filter(|name| name.to_ascii_lowercase().contains("srf"));
    Some((named.unwrap_or("x-csrf-token").parse().ok()?, token.parse().ok()?))
}
