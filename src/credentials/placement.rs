//! A credential as someone pasted it into the header, query parameter or cookie that its scheme asks for.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use http::header::AUTHORIZATION;
use http::{HeaderName, HeaderValue};

use super::error::InvalidCredential;
use crate::config::User;
use crate::openapi::{Location, Parameter, SchemeKind, SecurityScheme};
use crate::upstream::{Authorization, CredentialField, CredentialLocation, Session};

#[derive(Clone, Debug, PartialEq)]
pub struct Placement {
    location: CredentialLocation,
    prefix: Prefix,
}

#[derive(Clone, Debug, PartialEq)]
enum Prefix {
    None,
    /// What the scheme implies. It gives way to one that came with the credential.
    Default(String),
    /// What the operator set.
    Configured(String),
}

/// A credential in the form in which it is sent.
#[derive(Default)]
pub struct Placed {
    /// A login may give only cookies.
    pub field: Option<CredentialField>,
    pub session: Option<Arc<Session>>,
    /// The parts that a service might echo on their own.
    pub secrets: Vec<String>,
}

impl Placement {
    pub fn bearer() -> Self {
        Self::authorization("Bearer")
    }

    pub fn basic() -> Self {
        Self::authorization("Basic")
    }

    fn authorization(prefix: &str) -> Self {
        Self { location: CredentialLocation::Header(AUTHORIZATION), prefix: Prefix::Default(prefix.to_owned()) }
    }

    /// `None` for a scheme whose credential is no part of a request.
    pub fn of(scheme: &SecurityScheme) -> Option<Self> {
        let location = match &scheme.kind {
            SchemeKind::Basic => return Some(Self::basic()),
            SchemeKind::Bearer | SchemeKind::OAuth(_) => return Some(Self::bearer()),
            SchemeKind::Http(name) => return Some(Self::authorization(name)),
            SchemeKind::ApiKey { location: Location::Header, name } => {
                CredentialLocation::Header(name.trim().parse().ok()?)
            }
            SchemeKind::ApiKey { location: Location::Query, name } => CredentialLocation::Query(name.clone()),
            SchemeKind::ApiKey { location: Location::Cookie, name } => CredentialLocation::Cookie(name.clone()),
            SchemeKind::ApiKey { .. } | SchemeKind::MutualTls => return None,
        };
        let says_bearer = [&scheme.name, &scheme.description].iter().any(|text| text.to_lowercase().contains("bearer"));
        if says_bearer && location == CredentialLocation::Header(AUTHORIZATION) {
            return Some(Self::bearer());
        }
        Some(Self::described_prefix(scheme).map_or(Self { location, prefix: Prefix::None }, Self::authorization))
    }

    pub fn with_prefix(self, prefix: Option<&str>) -> Self {
        Self { prefix: prefix.map_or(self.prefix, |prefix| Prefix::Configured(prefix.trim().to_owned())), ..self }
    }

    /// For a token that a server issued. In `Authorization` it is a bearer token, unless the scheme has another prefix.
    pub fn for_token(scheme: &SecurityScheme) -> Self {
        match (Self::described_prefix(scheme), Self::of(scheme)) {
            (Some(prefix), _) => Self::authorization(prefix),
            (None, Some(other)) if other.header() != Some(&AUTHORIZATION) => other,
            (None, _) => Self::bearer(),
        }
    }

    /// A prefix other than `Bearer` that a scheme asks for, by its name or in words such as `prefix "Token"`.
    pub fn described_prefix(scheme: &SecurityScheme) -> Option<&str> {
        let prefix = match &scheme.kind {
            SchemeKind::Http(name) => name.as_str(),
            SchemeKind::ApiKey { location: Location::Header, name } if name.eq_ignore_ascii_case("authorization") => {
                prefix_in(&scheme.description)?
            }
            _ => return None,
        };
        Some(prefix).filter(|prefix| !prefix.is_empty() && !prefix.eq_ignore_ascii_case("bearer"))
    }

    /// Unlike pasted text, a user's name is never taken for a prefix.
    pub fn basic_login(user: &User) -> Result<Placed, InvalidCredential> {
        if user.name.contains(':') {
            return Err(InvalidCredential::ColonInName);
        }
        Self::basic().place(&STANDARD.encode(format!("{}:{}", user.name, user.password.expose())))
    }

    pub fn is_cookie(&self) -> bool {
        matches!(self.location, CredentialLocation::Cookie(_))
    }

    pub fn header(&self) -> Option<&HeaderName> {
        if let CredentialLocation::Header(name) = &self.location { Some(name) } else { None }
    }

    pub fn fills(&self, parameter: &Parameter) -> bool {
        match (&self.location, parameter.location) {
            (CredentialLocation::Header(name), Location::Header) => name.as_str().eq_ignore_ascii_case(&parameter.name),
            (CredentialLocation::Query(name), Location::Query)
            | (CredentialLocation::Cookie(name), Location::Cookie) => *name == parameter.name,
            _ => false,
        }
    }

    pub fn place(&self, pasted: &str) -> Result<Placed, InvalidCredential> {
        let (prefix, bare) = self.split(self.without_name(pasted.trim_matches(is_blank)));
        if bare.is_empty() || bare.eq_ignore_ascii_case(prefix) {
            return Err(InvalidCredential::Empty);
        }
        let (bare, secrets) =
            if prefix.eq_ignore_ascii_case("basic") { basic(bare)? } else { (bare.to_owned(), key_parts(bare)) };
        let gap = if prefix.is_empty() || prefix.ends_with(['=', ':']) { "" } else { " " };
        let value = format!("{prefix}{gap}{bare}");
        if value.contains(char::is_control) {
            return Err(InvalidCredential::Control);
        }
        match &self.location {
            CredentialLocation::Cookie(_) if value.contains(';') => return Err(InvalidCredential::SeveralCookies),
            CredentialLocation::Header(_) | CredentialLocation::Cookie(_) if !value.is_ascii() => {
                return Err(InvalidCredential::NotAscii);
            }
            _ => {}
        }
        let prefix_length = if matches!(self.prefix, Prefix::Configured(_)) { prefix.len() + gap.len() } else { 0 };
        let mut value = HeaderValue::from_bytes(value.as_bytes()).map_err(|_| InvalidCredential::Control)?;
        value.set_sensitive(true);
        let field = Some(CredentialField { location: self.location.clone(), value, prefix_length });
        Ok(Placed { field, session: None, secrets })
    }

    /// People copy the whole of `X-Key: abc` or `key=abc`.
    fn without_name<'a>(&self, text: &'a str) -> &'a str {
        let rest = match &self.location {
            // `authorization:secret` may be a user and a password, so a header's name needs its space.
            CredentialLocation::Header(name) => after(text, name.as_str()).and_then(|rest| rest.strip_prefix(": ")),
            CredentialLocation::Query(name) | CredentialLocation::Cookie(name) => {
                text.strip_prefix(name).and_then(|rest| rest.strip_prefix('='))
            }
        };
        rest.map_or(text, str::trim_start)
    }

    /// The prefix to send, and the credential without the one that it came with.
    fn split<'a>(&'a self, text: &'a str) -> (&'a str, &'a str) {
        match &self.prefix {
            Prefix::None => ("", text),
            Prefix::Configured(prefix) => (prefix, without(without(text, "Bearer"), prefix)),
            Prefix::Default(prefix) => {
                let bare = without(text, prefix);
                // A user's name may hold a space, but a token does not.
                let is_login = prefix == "Basic" && bare.contains(':');
                own_prefix(bare).filter(|_| !is_login).unwrap_or((prefix, bare))
            }
        }
    }
}

impl Placed {
    pub fn add_to(&self, authorization: &mut Authorization) {
        self.field.iter().for_each(|field| authorization.add(field));
        if let Some(session) = &self.session {
            authorization.session.get_or_insert_with(|| session.clone());
        }
    }

    pub fn is_in(&self, authorization: &Authorization) -> bool {
        match (&self.field, &self.session, &authorization.session) {
            (_, Some(own), Some(sent)) if Arc::ptr_eq(own, sent) => true,
            (field, ..) => field.as_ref().is_some_and(|field| authorization.fields.contains(field)),
        }
    }
}

/// The word in `prefix "Token"`, in `Authorization: ApiKey <key>`, or in `Token {token}`.
fn prefix_in(text: &str) -> Option<&str> {
    const QUOTES: [char; 3] = ['"', '\'', '`'];
    let following =
        |lead| text.match_indices(lead).map(move |(start, lead): (usize, &str)| &text[start + lead.len()..]);
    let quoted = ["prefix ", "prefix: ", "prefixed with ", "prefixed by "].into_iter().flat_map(following);
    let quoted = quoted.filter_map(|rest| rest.strip_prefix(QUOTES)?.split([' ', '"', '\'', '`']).next());
    let is_placeholder = |rest: &str| rest.starts_with(['<', '[', '{', '$']) || rest.starts_with("&lt;");
    let shown = following("Authorization: ").filter_map(own_prefix).filter(|(_, rest)| is_placeholder(rest));
    // In running text only these are plainly prefixes. A bracket after one is more often a link.
    let known = ["Token", "JWT"]
        .into_iter()
        .filter(|word| following(*word).any(|rest| rest.starts_with(" <") || rest.starts_with(" {")));
    quoted.chain(shown.map(|(word, _)| word)).chain(known).next()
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
fn basic(text: &str) -> Result<(String, Vec<String>), InvalidCredential> {
    let login = if text.contains(':') { text.to_owned() } else { decoded(text).unwrap_or_else(|| format!("{text}:")) };
    if login.contains(char::is_control) {
        return Err(InvalidCredential::Control);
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
        placement.place(pasted).unwrap().field.unwrap().text().into_owned()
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
    fn a_prefix_is_read_from_the_text_of_a_scheme() {
        for (text, prefix) in [
            (r#"Token-based authentication with required prefix "Token""#, Some("Token")),
            ("The key, prefixed with `Api-Key `.", Some("Api-Key")),
            (r#"curl -H "Authorization: SSWS [your-token]""#, Some("SSWS")),
            ("Enter JWT <token>", Some("JWT")),
            ("Authorization: your key, with no prefix at all", None),
            ("The Token from your profile", None),
        ] {
            assert_eq!(prefix_in(text), prefix, "{text}");
        }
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
