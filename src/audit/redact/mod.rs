//! What of a call's arguments, URL and reason may be recorded: no secret, and a bounded length.

#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::fmt::Write;

use percent_encoding::percent_decode_str;
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use url::{Position, Url};

use crate::secrets::Secrets;
use crate::text::utf8::prefix;

const MARK: &str = "[redacted]";
const MIN_SECRET_BYTES: usize = 6;
const MAX_TEXT_BYTES: usize = 2 << 10;
const MAX_REASON_BYTES: usize = 1 << 10;
const MAX_URL_BYTES: usize = 8 << 10;
/// Of a path, and of a query.
const MAX_URL_PARTS: usize = 256;
/// Each argument has a share of its own, so that a large one does not push the others out of the record.
const MAX_ARGUMENT_BYTES: usize = 8 << 10;
const MAX_ARGUMENTS_BYTES: usize = 64 << 10;
/// Past this many hidden values, looking for each in a URL costs too much, and all of the URL is hidden.
const MAX_HIDDEN_VALUES: usize = 256;
/// A longer value is known by its start.
const MAX_HIDDEN_CHARS: usize = 256;

/// Names are compared in lower case, by their letters and digits alone.
const NAMES: [&str; 10] = ["auth", "cvc", "cvv", "jwt", "otp", "pass", "pin", "pwd", "sig", "ssn"];
const ENDINGS: [&str; 3] = ["token", "cookie", "signature"];
const PARTS: [&str; 10] = [
    "password",
    "passwd",
    "passphrase",
    "secret",
    "credential",
    "authorization",
    "apikey",
    "accesskey",
    "privatekey",
    "cardnumber",
];

#[derive(Clone)]
pub struct Redactor<'a> {
    secrets: &'a Secrets,
    /// The caller's own token and credentials, which are not among `secrets`.
    own: Vec<Cow<'a, str>>,
    /// Sensitive names beyond the usual ones.
    names: [&'a [String]; 2],
    /// The values of sensitive arguments, which may turn up again in the URL or the reason.
    hidden: Vec<String>,
}

impl<'a> Redactor<'a> {
    pub fn new(secrets: &'a Secrets, names: [&'a [String]; 2]) -> Self {
        Self { secrets, own: Vec::new(), names, hidden: Vec::new() }
    }

    /// Adds a secret that only this call knows.
    pub fn conceal(&mut self, secret: Cow<'a, str>) {
        // A caller could blank out its own record with a secret of one letter.
        self.own.extend((secret.len() >= MIN_SECRET_BYTES).then_some(secret));
    }

    pub fn scrub<'t>(&self, text: &'t str) -> Cow<'t, str> {
        self.own.iter().fold(self.secrets.scrub(text), |text, secret| {
            if text.contains(&**secret) { text.replace(&**secret, MARK).into() } else { text }
        })
    }

    pub fn arguments(&mut self, arguments: &Map<String, Value>) -> Option<Box<RawValue>> {
        let mut hidden = Vec::new();
        self.find_hidden(arguments, false, &mut hidden);
        self.hidden = hidden;
        let mut json = Vec::with_capacity(128);
        self.write_object(arguments, &mut json, MAX_ARGUMENTS_BYTES);
        RawValue::from_string(String::from_utf8(json).ok()?).ok()
    }

    pub fn url(&self, url: &Url) -> String {
        let mut kept = String::with_capacity(url.as_str().len());
        kept.extend([url.scheme(), "://", &url[Position::BeforeHost..Position::AfterPort]]);
        let (mut segments, mut pairs) =
            (url.path().split('/').skip(1), url.query().into_iter().flat_map(|query| query.split('&')));
        for segment in segments.by_ref().take(MAX_URL_PARTS) {
            kept.extend(["/", if self.shows_hidden(segment) { MARK } else { segment }]);
        }
        for (index, pair) in pairs.by_ref().take(MAX_URL_PARTS).enumerate() {
            kept.push(if index == 0 { '?' } else { '&' });
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            let decoded = percent_decode_str(name).decode_utf8_lossy();
            if self.shows_hidden(value) || decoded.split(['[', ']', '.']).any(|part| self.is_sensitive(part)) {
                kept.extend([name, "=", MARK]);
            } else {
                kept.push_str(pair);
            }
        }
        if let more @ 1.. = segments.count() + pairs.count() {
            _ = write!(kept, "… ({more} more parts)");
        }
        match shortened(self.scrub(&kept), MAX_URL_BYTES) {
            Cow::Owned(changed) => changed,
            Cow::Borrowed(_) => kept,
        }
    }

    /// An error may quote a hidden value, whole or shortened, so the text ends where one starts.
    pub fn reason(&self, text: &str) -> String {
        let text = self.scrub(text);
        let quotations = self.hidden.iter().filter_map(|value| find_quoted(&text, value));
        let unchecked = (self.hidden.len() > MAX_HIDDEN_VALUES).then_some(0);
        let cut = quotations.chain(self.secret_within(&text)).chain(unchecked).min();
        shortened(cut.map_or_else(|| text.clone(), |cut| [&text[..cut], MARK].concat().into()), MAX_REASON_BYTES).into()
    }

    /// Whether a piece of a URL holds a hidden value, or a segment of one that spans several.
    fn shows_hidden(&self, piece: &str) -> bool {
        if self.hidden.is_empty() && self.own.is_empty() {
            return false;
        }
        let decoded = percent_decode_str(piece).decode_utf8_lossy();
        let spaced = decoded.replace('+', " ");
        let shows = |value: &str| {
            decoded.contains(value)
                || spaced.contains(&value.replace('+', " "))
                || value.split('/').any(|part| part == decoded)
        };
        self.hidden.len() > MAX_HIDDEN_VALUES
            || self.hidden.iter().any(|value| shows(value))
            || self.own.iter().any(|own| decoded.contains(&**own))
    }

    pub fn is_sensitive(&self, name: &str) -> bool {
        let mut buffer = [0; 64];
        let length = buffer.iter_mut().zip(letters(name)).map(|(place, letter)| *place = letter).count();
        let plain = std::str::from_utf8(&buffer[..length]).unwrap_or_default();
        let is_named = |other: &String| other == name || (length > 0 && letters(other).eq(letters(name)));
        self.names.iter().copied().flatten().any(is_named)
            || NAMES.contains(&plain)
            || ENDINGS.iter().any(|ending| plain.ends_with(ending))
            || PARTS.iter().any(|part| plain.len() >= part.len() && plain.contains(part))
    }

    /// Where a secret starts in text such as `user=a&password=b`, or in JSON that a client sent as a string.
    fn secret_within(&self, text: &str) -> Option<usize> {
        let mut from = 0;
        memchr::memchr2_iter(b':', b'=', text.as_bytes()).map(|at| at + 1).find(|&after| {
            let before = text[std::mem::replace(&mut from, after)..after - 1].trim_end_matches(['"', '\'', '\\', ' ']);
            let name = before.rsplit(|c: char| !c.is_alphanumeric() && !matches!(c, '_' | '-')).next();
            name.is_some_and(|name| self.is_sensitive(name))
        })
    }

    fn find_hidden(&self, fields: &Map<String, Value>, within: bool, hidden: &mut Vec<String>) {
        for (name, value) in fields {
            self.find_hidden_in(value, within || self.is_sensitive(name), hidden);
        }
    }

    fn find_hidden_in(&self, value: &Value, sensitive: bool, hidden: &mut Vec<String>) {
        match value {
            _ if hidden.len() > MAX_HIDDEN_VALUES => {}
            Value::Object(fields) => self.find_hidden(fields, sensitive, hidden),
            Value::Array(items) => items.iter().for_each(|item| self.find_hidden_in(item, sensitive, hidden)),
            Value::Number(number) if sensitive => hidden.push(number.as_str().chars().take(MAX_HIDDEN_CHARS).collect()),
            Value::String(text) => {
                let start = if sensitive { Some(0) } else { self.secret_within(text) };
                let secret = start.map(|start| text[start..].trim()).filter(|secret| !secret.is_empty());
                hidden.extend(secret.map(|secret| secret.chars().take(MAX_HIDDEN_CHARS).collect()));
            }
            _ => {}
        }
    }

    /// Each of these stops adding members once `json` has reached `limit`.
    fn write_object(&self, fields: &Map<String, Value>, json: &mut Vec<u8>, limit: usize) {
        json.push(b'{');
        for (index, (name, value)) in fields.iter().enumerate() {
            json.extend((index > 0).then_some(b','));
            if json.len() >= limit {
                json.extend(format!(r#""…":"{} more""#, fields.len() - index).bytes());
                break;
            }
            self.write_text(name, json);
            json.push(b':');
            if self.is_sensitive(name) {
                self.write_text(MARK, json);
            } else {
                self.write(value, json, limit.min(json.len() + MAX_ARGUMENT_BYTES));
            }
        }
        json.push(b'}');
    }

    fn write_array(&self, items: &[Value], json: &mut Vec<u8>, limit: usize) {
        json.push(b'[');
        for (index, item) in items.iter().enumerate() {
            json.extend((index > 0).then_some(b','));
            if json.len() >= limit {
                json.extend(format!(r#""… {} more""#, items.len() - index).bytes());
                break;
            }
            self.write(item, json, limit);
        }
        json.push(b']');
    }

    fn write(&self, value: &Value, json: &mut Vec<u8>, limit: usize) {
        match value {
            Value::Object(fields) => self.write_object(fields, json, limit),
            Value::Array(items) => self.write_array(items, json, limit),
            Value::String(text) => match self.secret_within(text) {
                // Known secrets go first, since the cut may fall inside one.
                Some(_) => {
                    let text = self.scrub(text);
                    let kept = self.secret_within(&text).map(|start| [&text[..start], MARK].concat());
                    self.write_text(kept.as_deref().unwrap_or(&text), json);
                }
                None => self.write_text(text, json),
            },
            Value::Number(number) if !self.is_plain(number.as_str()) => self.write_text(number.as_str(), json),
            _ => _ = serde_json::to_writer(json, value),
        }
    }

    fn is_plain(&self, digits: &str) -> bool {
        digits.len() <= MAX_TEXT_BYTES && matches!(self.scrub(digits), Cow::Borrowed(_))
    }

    /// Scrubs before it cuts, or the start of a secret could be left.
    fn write_text(&self, text: &str, json: &mut Vec<u8>) {
        _ = serde_json::to_writer(json, &*shortened(self.scrub(text), MAX_TEXT_BYTES));
    }
}

/// Where `text` has the start of `value`: as it is, in a JSON string, or in a URL. A short value must stand alone.
fn find_quoted(text: &str, value: &str) -> Option<usize> {
    let start: String = value.chars().take(MIN_SECRET_BYTES).collect();
    let json = Value::from(start.as_str()).to_string();
    let in_query: String = url::form_urlencoded::byte_serialize(start.as_bytes()).collect();
    let stands_alone = |at: usize, form: &str| {
        !text[..at].ends_with(char::is_alphanumeric) && !text[at + form.len()..].starts_with(char::is_alphanumeric)
    };
    let forms = [&start, &json[1..json.len() - 1], &in_query, &in_query.replace('+', "%20")];
    let matches = forms.into_iter().flat_map(|form| text.match_indices(form));
    matches.filter(|&(at, form)| value.len() >= MIN_SECRET_BYTES || stands_alone(at, form)).map(|(at, _)| at).min()
}

fn letters(name: &str) -> impl Iterator<Item = u8> {
    name.bytes().filter(u8::is_ascii_alphanumeric).map(|letter| letter.to_ascii_lowercase())
}

/// The text's first `max_bytes` bytes, and how many there were.
pub fn shortened(text: Cow<'_, str>, max_bytes: usize) -> Cow<'_, str> {
    if text.len() <= max_bytes {
        return text;
    }

    format!("{}… ({} bytes)", prefix(&text, max_bytes), text.len()).into()
}
