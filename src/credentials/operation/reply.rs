//! The token in the reply to a login.

use std::time::Duration;

use http::HeaderName;
use serde_json::Value;

use crate::credentials::cache::lifetime_of;
use crate::credentials::error::{LoginFailure, SetupProblem, explanation};
use crate::credentials::placement::Placement;
use crate::json::{Json, Selection};
use crate::secrets::Secrets;
use crate::text::utf8;
use crate::upstream::Response;

/// Without case or separators, the likelier first.
const TOKEN_FIELDS: [&str; 13] = [
    "accesstoken",
    "access",
    "authtoken",
    "authenticationtoken",
    "token",
    "jwt",
    "jwttoken",
    "bearertoken",
    "sessiontoken",
    "idtoken",
    "apitoken",
    "apikey",
    "key",
];
const TOKEN_HEADERS: [&str; 5] = ["authorization", "x-auth-token", "x-access-token", "x-subject-token", "access-token"];
/// As in `data.session.token`.
const MAX_DEPTH: usize = 3;
/// A reply of one shorter word says how it went.
const MIN_BARE_TOKEN_LENGTH: usize = 20;

pub enum TokenPlace {
    Usual,
    Body(Selection),
    Header(HeaderName),
}

impl TokenPlace {
    pub fn parse(setting: Option<&str>) -> Result<Self, SetupProblem> {
        let Some(setting) = setting else { return Ok(Self::Usual) };
        match setting.strip_prefix("header:") {
            Some(name) => name.trim().parse().map(Self::Header).map_err(|_| SetupProblem::TokenHeader),
            None => Selection::parse(setting).map(Self::Body).map_err(SetupProblem::TokenSelection),
        }
    }

    /// A place that was configured has to hold the token.
    pub fn find(&self, response: &Response, placement: &Placement) -> Result<Option<String>, LoginFailure> {
        let header = |name: &str| Some(response.headers.get(name)?.to_str().ok()?.to_owned());
        let text = String::from_utf8_lossy(utf8::without_mark(&response.body));
        let (found, place) = match self {
            Self::Header(name) => (header(name.as_str()), format!("header:{name}")),
            Self::Body(selection) => {
                let picked = Json::parse(&text).and_then(|json| selection.pick(&json).ok());
                (picked.and_then(|json| Some(json.root().string()?.into_owned())), selection.source().to_owned())
            }
            Self::Usual => {
                let in_body = field(&json(response), &TOKEN_FIELDS, |value| value.as_str().is_some_and(is_token))
                    .and_then(|token| token.as_str().map(str::to_owned));
                let mut headers = placement.header().map(HeaderName::as_str).into_iter().chain(TOKEN_HEADERS);
                let bare = text.trim().trim_matches('"');
                let is_bare = bare.len() >= MIN_BARE_TOKEN_LENGTH && is_token(bare) && !bare.starts_with('/');
                return Ok(in_body.or_else(|| headers.find_map(header)).or_else(|| is_bare.then(|| bare.to_owned())));
            }
        };
        found.map(Some).ok_or(LoginFailure::NotAtPlace { status: response.status, place })
    }
}

pub fn lifetime(response: &Response) -> Option<Duration> {
    lifetime_of(field(&json(response), &["expiresin"], |_| true)?)
}

/// Laravel has 419 for a missing one, and Flask-WTF 400.
pub fn may_want_csrf_token(response: &Response) -> bool {
    let names_it = || String::from_utf8_lossy(&response.body).contains("CSRF");
    matches!(response.status.as_u16(), 403 | 419) || (response.status == 400 && names_it())
}

/// Whether a reply with a good status says that the login failed.
pub fn reports_failure(response: &Response) -> bool {
    let reply = json(response);
    ["success", "ok", "authenticated"].iter().any(|name| reply[name] == false)
        || reply["error"].as_str().is_some_and(|error| !error.is_empty())
}

/// What a reply without a token holds. Its values are left out, since one may be a token under an unusual name.
pub fn outline(response: &Response, secrets: &Secrets) -> String {
    match json(response) {
        _ if reports_failure(response) => format!(" ({})", explanation(&response.body, secrets)),
        Value::Object(fields) if !fields.is_empty() => {
            format!(" (it has {})", fields.keys().take(20).map(String::as_str).collect::<Vec<_>>().join(", "))
        }
        _ => String::new(),
    }
}

pub fn normalized(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).map(|letter| letter.to_ascii_lowercase()).collect()
}

pub fn json(response: &Response) -> Value {
    serde_json::from_slice(utf8::without_mark(&response.body)).unwrap_or_default()
}

/// The shallowest field with one of these names. A refresh token's object is not entered.
pub fn field<'a>(reply: &'a Value, names: &[&str], fits: impl Fn(&Value) -> bool) -> Option<&'a Value> {
    let mut level = vec![reply];
    for _ in 0..MAX_DEPTH {
        let members = level.iter().filter_map(|value| value.as_object()).flatten();
        let members: Vec<_> = members.map(|(name, value)| (normalized(name), value)).collect();
        let member = |wanted: &&str| members.iter().find(|(name, value)| name == wanted && fits(value));
        if let Some((_, value)) = names.iter().find_map(member) {
            return Some(value);
        }
        let entered = members.into_iter().filter(|(name, _)| !name.contains("refresh") && !name.contains("srf"));
        level = entered.map(|(_, value)| value).collect();
    }
    None
}

/// RFC 6750's characters, and the separators of tokens such as `12|abc`.
fn is_token(text: &str) -> bool {
    let text = text.strip_prefix("Bearer ").unwrap_or(text);
    !text.is_empty()
        && !text.contains("://")
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._~+/=|:$!".contains(&byte))
}
