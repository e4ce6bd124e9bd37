//! What a reply's status and headers tell the model.

use http::header::{ETAG, LINK};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use serde_json::{Map, Value};

use super::{Body, Notes};
use crate::net::header::capitalised;
use crate::secrets::Secrets;
use crate::text::utf8::prefix;
use crate::upstream::Response;

/// Long enough for a signed URL.
const MAX_LINE_SIZE: usize = 3000;
const MAX_NOTES_SIZE: usize = 6000;

/// Words in the names of headers that say where something is, how a list goes on or when to come back.
const USEFUL_WORDS: [&str; 11] = [
    "location",
    "asyncoperation",
    "next",
    "cursor",
    "continuation",
    "continue",
    "total",
    "totalpages",
    "pagination",
    "more",
    "retry",
];
/// A header with one of these in its name is never shown.
const PRIVATE_WORDS: [&str; 6] = ["cookie", "authorization", "secret", "session", "csrf", "xsrf"];
/// The starts of the names of headers that are meant for proxies and browsers.
const TRANSPORT_HEADERS: [&str; 12] = [
    "access-control-",
    "alt-svc",
    "connection",
    "content-security-",
    "cross-origin-",
    "date",
    "keep-alive",
    "server",
    "strict-transport-",
    "transfer-encoding",
    "vary",
    "via",
];

pub fn notes(response: &Response, method: &Method, body: &Body, secrets: &Secrets) -> Notes {
    let next_page = next_link(&response.headers).map(|link| line("Next page", link, secrets));
    let mut notes = Notes { lines: Vec::new(), next_page };
    if matches!(body, Body::Empty) || !matches!(response.status, StatusCode::OK | StatusCode::CREATED) {
        let reason = response.status.canonical_reason().unwrap_or_default();
        notes.lines.push(format!("HTTP {} {reason}", response.status.as_str()).trim_end().into());
    }
    for (name, value) in &response.headers {
        if is_useful(name.as_str(), response.status, method, body) {
            add(&mut notes, name.as_str(), value, secrets);
        }
    }
    notes
}

pub fn add(notes: &mut Notes, name: &str, value: &HeaderValue, secrets: &Secrets) {
    let shown = line(&capitalised(name), &String::from_utf8_lossy(value.as_bytes()), secrets);
    if !value.is_empty() && notes.size() + shown.len() <= MAX_NOTES_SIZE && !notes.lines.contains(&shown) {
        notes.lines.push(shown);
    }
}

pub fn etag(headers: &HeaderMap, secrets: &Secrets) -> Option<String> {
    Some(line("Etag", headers.get(ETAG)?.to_str().ok()?, secrets))
}

/// All but those that may be a login. One that comes several times is joined, as HTTP allows.
pub fn public(headers: &HeaderMap, secrets: &Secrets) -> Map<String, Value> {
    let is_private = |name: &str| {
        let has = |words: &[&str]| name.split(['-', '_']).any(|word| words.contains(&word));
        PRIVATE_WORDS.iter().any(|word| name.contains(word)) || (has(&["token", "key", "auth"]) && !has(&USEFUL_WORDS))
    };
    let joined = |name| {
        let values: Vec<_> =
            headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes())).collect();
        Value::from(secrets.scrub(&values.join(", ")))
    };
    headers.keys().filter(|name| !is_private(name.as_str())).map(|name| (name.to_string(), joined(name))).collect()
}

fn line(name: &str, value: &str, secrets: &Secrets) -> String {
    let whole = format!("{name}: {value}");
    let clean = secrets.scrub(&whole);
    if clean.len() > MAX_LINE_SIZE { format!("{}…", prefix(&clean, MAX_LINE_SIZE)) } else { clean.into_owned() }
}

fn is_useful(name: &str, status: StatusCode, method: &Method, body: &Body) -> bool {
    let has = |words: &[&str]| name.split(['-', '_']).any(|word| words.contains(&word));
    let mentions = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    let pages = has(&USEFUL_WORDS) && name != "content-location";
    let useful = match name {
        _ if method == Method::HEAD || method == Method::OPTIONS => {
            !TRANSPORT_HEADERS.iter().any(|start| name.starts_with(start)) && (pages || !has(&["token", "key", "auth"]))
        }
        "content-type" | "content-length" | "date" | "server" | "connection" => false,
        // An encoding that is still named was not undone.
        "content-disposition" | "content-encoding" => matches!(body, Body::File(_)),
        "content-range" => true,
        "www-authenticate" | "allow" => status.as_u16() >= 400,
        _ if mentions(&["ratelimit", "rate-limit"]) => matches!(status.as_u16(), 403 | 429),
        // Some services give the identifier of what they made in a header alone.
        _ if matches!(body, Body::Empty) && (name.ends_with("id") || name == "content-location") => {
            !mentions(&["request", "trace", "correlation"])
        }
        _ => pages,
    };
    useful && !mentions(&PRIVATE_WORDS)
}

/// The target with the relation `next` in an RFC 8288 `Link` header. A target may hold commas and semicolons.
pub fn next_link(headers: &HeaderMap) -> Option<&str> {
    let values = headers.get_all(LINK).into_iter().filter_map(|value| str::from_utf8(value.as_bytes()).ok());
    let mut links = values.flat_map(|value| value.split('<')).filter_map(|link| link.split_once('>'));
    let is_next = |parameter: &str| {
        parameter.split_once('=').is_some_and(|(name, relations)| {
            name.trim().eq_ignore_ascii_case("rel")
                && relations.split([' ', '"', '\'', ',']).any(|relation| relation.eq_ignore_ascii_case("next"))
        })
    };
    links.find(|(_, parameters)| parameters.split(';').any(is_next)).map(|(target, _)| target.trim())
}
