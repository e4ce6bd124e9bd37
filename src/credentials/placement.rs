//! A credential as someone pasted it into the header, query parameter or cookie that its scheme asks for.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use http::header::AUTHORIZATION;
use http::{HeaderName, HeaderValue};

use crate::openapi::{Location, Parameter, SchemeKind, SecurityScheme};
use crate::upstream::Authorization;

#[derive(Clone, Debug, PartialEq)]
pub struct Placement {
    place: Place,
    prefix: Prefix,
}

#[derive(Clone, Debug, PartialEq)]
enum Place {
    Header(HeaderName),
    Query(String),
    Cookie(String),
}

#[derive(Clone, Debug, PartialEq)]
enum Prefix {
    None,
    /// What the scheme implies. It gives way to one that came with the credential.
    Usual(String),
    /// What the operator set.
    Chosen(String),
}

/// A credential in the form in which it is sent.
pub struct Placed {
    field: Field,
    /// The parts that a service might echo on their own.
    pub secrets: Vec<String>,
}

enum Field {
    Header(HeaderName, HeaderValue),
    Query(String, String),
    Cookie(String, String),
}

impl Placement {
    pub fn bearer() -> Self {
        Self::authorization("Bearer")
    }

    pub fn basic() -> Self {
        Self::authorization("Basic")
    }

    fn authorization(prefix: &str) -> Self {
        Self { place: Place::Header(AUTHORIZATION), prefix: Prefix::Usual(prefix.to_owned()) }
    }

    /// `None` for a scheme whose credential is no part of a request.
    pub fn of(scheme: &SecurityScheme) -> Option<Self> {
        let place = match &scheme.kind {
            SchemeKind::Basic => return Some(Self::basic()),
            SchemeKind::Bearer | SchemeKind::OAuth { .. } => return Some(Self::bearer()),
            SchemeKind::Http(name) => return Some(Self::authorization(name)),
            SchemeKind::ApiKey { location: Location::Header, name } => Place::Header(name.trim().parse().ok()?),
            SchemeKind::ApiKey { location: Location::Query, name } => Place::Query(name.clone()),
            SchemeKind::ApiKey { location: Location::Cookie, name } => Place::Cookie(name.clone()),
            SchemeKind::ApiKey { .. } | SchemeKind::MutualTls => return None,
        };
        let says_bearer = [&scheme.name, &scheme.description].iter().any(|text| text.to_lowercase().contains("bearer"));
        let is_bearer = says_bearer && place == Place::Header(AUTHORIZATION);
        Some(if is_bearer { Self::bearer() } else { Self { place, prefix: Prefix::None } })
    }

    pub fn with_prefix(self, prefix: Option<&str>) -> Self {
        Self { prefix: prefix.map_or(self.prefix, |prefix| Prefix::Chosen(prefix.trim().to_owned())), ..self }
    }

    /// An OAuth token in the `Authorization` header is a bearer token, whatever the scheme calls it.
    pub fn for_tokens(self) -> Self {
        if self.header() == Some(&AUTHORIZATION) { Self::bearer() } else { self }
    }

    pub fn header(&self) -> Option<&HeaderName> {
        if let Place::Header(name) = &self.place { Some(name) } else { None }
    }

    pub fn fills(&self, parameter: &Parameter) -> bool {
        match (&self.place, parameter.location) {
            (Place::Header(name), Location::Header) => name.as_str().eq_ignore_ascii_case(&parameter.name),
            (Place::Query(name), Location::Query) | (Place::Cookie(name), Location::Cookie) => *name == parameter.name,
            _ => false,
        }
    }

    /// The error completes a sentence that starts with the credential's origin, and never repeats the credential.
    pub fn place(&self, pasted: &str) -> Result<Placed, &'static str> {
        let (prefix, bare) = self.split(self.without_name(pasted.trim_matches(is_blank)));
        if bare.is_empty() || bare.eq_ignore_ascii_case(prefix) {
            return Err("holds no credential");
        }
        let (bare, secrets) =
            if prefix.eq_ignore_ascii_case("basic") { basic(bare)? } else { (bare.to_owned(), key_parts(bare)) };
        let gap = if prefix.is_empty() || prefix.ends_with(['=', ':']) { "" } else { " " };
        let value = format!("{prefix}{gap}{bare}");
        if value.contains(char::is_control) {
            return Err(BROKEN);
        }
        let field = match &self.place {
            Place::Header(name) => {
                let mut value = HeaderValue::try_from(value).map_err(|_| FOREIGN)?;
                value.set_sensitive(true);
                Field::Header(name.clone(), value)
            }
            Place::Query(name) => Field::Query(name.clone(), value),
            Place::Cookie(_) if value.contains(';') => return Err("holds a `;`; give the value of one cookie"),
            Place::Cookie(_) if !value.is_ascii() => return Err(FOREIGN),
            Place::Cookie(name) => Field::Cookie(name.clone(), value),
        };
        Ok(Placed { field, secrets })
    }

    /// People copy the whole of `X-Key: abc` or `key=abc`.
    fn without_name<'a>(&self, text: &'a str) -> &'a str {
        let rest = match &self.place {
            // `authorization:secret` may be a user and a password, so a header's name needs its space.
            Place::Header(name) => after(text, name.as_str()).and_then(|rest| rest.strip_prefix(": ")),
            Place::Query(name) | Place::Cookie(name) => text.strip_prefix(name).and_then(|rest| rest.strip_prefix('=')),
        };
        rest.map_or(text, str::trim_start)
    }

    /// The prefix to send, and the credential without the one that it came with.
    fn split<'a>(&'a self, text: &'a str) -> (&'a str, &'a str) {
        match &self.prefix {
            Prefix::None => ("", text),
            Prefix::Chosen(prefix) => (prefix, without(without(text, "Bearer"), prefix)),
            Prefix::Usual(prefix) => {
                let bare = without(text, prefix);
                // A user's name may hold a space, but a token does not.
                let is_login = prefix == "Basic" && bare.contains(':');
                own_prefix(bare).filter(|_| !is_login).unwrap_or((prefix, bare))
            }
        }
    }
}

const BROKEN: &str = "holds a line break or a control character";
const FOREIGN: &str = "holds a character outside ASCII, such as a curly quote, which a header cannot carry";

impl Placed {
    /// Two schemes may claim one place, and the first keeps it.
    pub fn add_to(&self, authorization: &mut Authorization) {
        fn add<N: Clone + PartialEq, V: Clone>(fields: &mut Vec<(N, V)>, name: &N, value: &V) {
            if !fields.iter().any(|(taken, _)| taken == name) {
                fields.push((name.clone(), value.clone()));
            }
        }
        match &self.field {
            Field::Header(name, value) => add(&mut authorization.headers, name, value),
            Field::Query(name, value) => add(&mut authorization.query, name, value),
            Field::Cookie(name, value) => add(&mut authorization.cookies, name, value),
        }
    }

    pub fn is_in(&self, authorization: &Authorization) -> bool {
        match &self.field {
            Field::Header(_, value) => authorization.headers.iter().any(|(_, sent)| sent == value),
            Field::Query(_, value) => authorization.query.iter().any(|(_, sent)| sent == value),
            Field::Cookie(_, value) => authorization.cookies.iter().any(|(_, sent)| sent == value),
        }
    }
}

/// White space, and the invisible characters that come along from a web page.
fn is_blank(character: char) -> bool {
    character.is_whitespace() || matches!(character, '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}')
}

fn after<'a>(text: &'a str, start: &str) -> Option<&'a str> {
    text.split_at_checked(start.len()).filter(|(head, _)| head.eq_ignore_ascii_case(start)).map(|(_, rest)| rest)
}

/// `Bearer abc` and `bearer Bearer abc` are both `abc`, but `Bearerabc` stays.
fn without<'a>(mut text: &'a str, prefix: &str) -> &'a str {
    let ends_there = |rest: &&str| prefix.ends_with(['=', ':']) || rest.starts_with(char::is_whitespace);
    while let Some(rest) = after(text, prefix).filter(ends_there) {
        text = rest.trim_start();
    }
    text
}

/// A first word such as `token` or `Bot`, and what follows it.
fn own_prefix(text: &str) -> Option<(&str, &str)> {
    let (word, rest) = text.split_once([' ', '\t'])?;
    let is_word = word.starts_with(|first: char| first.is_ascii_alphabetic())
        && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    is_word.then(|| (word, rest.trim_start()))
}

fn key_parts(key: &str) -> Vec<String> {
    vec![own_prefix(key).map_or(key, |(_, rest)| rest).to_owned(), key.to_owned()]
}

/// Takes `user:password`, its base64, or a lone key, which services that want one expect as the user.
fn basic(text: &str) -> Result<(String, Vec<String>), &'static str> {
    let login = if text.contains(':') { text.to_owned() } else { decoded(text).unwrap_or_else(|| format!("{text}:")) };
    if login.contains(char::is_control) {
        return Err(BROKEN);
    }
    let (user, password) = login.split_once(':').unwrap_or_default();
    // A key that stands as the user is followed by nothing, or by a filler such as `x`.
    let secret = if password.len() > 1 { password } else { user };
    let encoded = STANDARD.encode(&login);
    Ok((encoded.clone(), vec![secret.to_owned(), login.clone(), encoded]))
}

/// `echo user:password | base64` wraps its lines, and encodes a line break too.
fn decoded(text: &str) -> Option<String> {
    let bytes = STANDARD_NO_PAD.decode(text.replace(['\r', '\n'], "").trim_end_matches('=')).ok()?;
    let login = String::from_utf8(bytes).ok()?.trim_end_matches(['\r', '\n']).to_owned();
    (login.contains(':') && !login.contains(char::is_control)).then_some(login)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(scheme: &str, location: Location, name: &str) -> Placement {
        let kind = SchemeKind::ApiKey { location, name: name.to_owned() };
        Placement::of(&SecurityScheme { name: scheme.to_owned(), description: String::new(), kind }).unwrap()
    }

    fn sent(placement: &Placement, pasted: &str) -> String {
        match placement.place(pasted).unwrap().field {
            Field::Header(_, value) => value.to_str().unwrap().to_owned(),
            Field::Query(_, value) | Field::Cookie(_, value) => value,
        }
    }

    #[test]
    fn a_bearer_token_has_one_prefix_however_it_was_pasted() {
        for pasted in [
            "abc",
            " abc\r\n",
            "\u{a0}abc\u{200b}",
            "Bearer abc",
            "bearer\t abc",
            "Bearer Bearer abc",
            "Authorization: Bearer abc",
        ] {
            assert_eq!(sent(&Placement::bearer(), pasted), "Bearer abc", "{pasted:?}");
        }
        assert_eq!(sent(&Placement::bearer(), "Bearerabc"), "Bearer Bearerabc");
    }

    #[test]
    fn a_prefix_that_came_with_the_credential_replaces_the_usual_one() {
        assert_eq!(sent(&Placement::bearer(), "token abc"), "token abc");
        assert_eq!(sent(&Placement::bearer(), "Basic ann:pw"), "Basic YW5uOnB3");
        assert_eq!(sent(&Placement::basic(), "Bearer abc"), "Bearer abc");
    }

    #[test]
    fn a_chosen_prefix_is_sent_once() {
        let with = |prefix| Placement::bearer().with_prefix(Some(prefix));
        for pasted in ["abc", "Token abc", "Bearer abc"] {
            assert_eq!(sent(&with("token "), pasted), "token abc");
        }
        assert_eq!(sent(&with("Token token="), "abc"), "Token token=abc");
        assert_eq!(sent(&with("Token token="), "Token token=abc"), "Token token=abc");
        assert_eq!(sent(&with(""), "abc"), "abc");
    }

    #[test]
    fn a_login_is_encoded_once() {
        for pasted in ["ann:pw", "Basic ann:pw", "YW5uOnB3", "basic YW5uOnB3", "YW5uOnB3Cg==", "YW5u\nOnB3"] {
            assert_eq!(sent(&Placement::basic(), pasted), "Basic YW5uOnB3", "{pasted:?}");
        }
        assert_eq!(sent(&Placement::basic(), "Ann Lee:a b"), format!("Basic {}", STANDARD.encode("Ann Lee:a b")));
        assert_eq!(sent(&Placement::basic(), "sk_test_1"), format!("Basic {}", STANDARD.encode("sk_test_1:")));
    }

    #[test]
    fn a_key_is_a_bearer_token_only_in_the_authorization_header_of_a_scheme_that_says_so() {
        assert_eq!(sent(&key("BearerToken", Location::Header, "authorization"), "abc"), "Bearer abc");
        assert_eq!(sent(&key("ApiKey", Location::Header, "Authorization"), "abc"), "abc");
        assert_eq!(sent(&key("BearerToken", Location::Header, "X-Key"), "abc"), "abc");
    }

    #[test]
    fn a_name_that_was_copied_along_is_dropped() {
        assert_eq!(sent(&key("k", Location::Header, "X-Key"), "x-key: abc"), "abc");
        assert_eq!(sent(&key("k", Location::Cookie, "sid"), "sid=a=="), "a==");
        assert_eq!(sent(&key("k", Location::Query, "key"), "keyed"), "keyed");
    }

    #[test]
    fn what_would_break_out_of_its_place_is_refused() {
        assert!(Placement::bearer().place("abc\r\nX-Other: 1").is_err());
        assert!(Placement::basic().place("ann:a\nb").is_err());
        assert!(Placement::bearer().place("Bearer ").is_err());
        assert!(key("k", Location::Cookie, "sid").place("a; admin=1").is_err());
    }

    #[test]
    fn the_parts_that_could_be_echoed_alone_are_secrets() {
        let secrets = |placement: Placement, pasted| placement.place(pasted).unwrap().secrets;
        assert_eq!(secrets(Placement::basic(), "YW5uOnB3"), ["pw", "ann:pw", "YW5uOnB3"]);
        assert_eq!(secrets(key("k", Location::Header, "Authorization"), "token abc")[0], "abc");
    }
}
