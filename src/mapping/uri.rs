//! The addresses of resources.

use std::cmp::Reverse;

use percent_encoding::{percent_decode_str, percent_encode_byte};
use regex::Regex;
use serde_json::{Map, Value, json};

/// A URI, or a template of them with `{name}` for one segment and `{+name}` for several.
#[derive(Debug)]
pub struct Uri {
    pub text: String,
    pub variables: Vec<String>,
    pattern: Regex,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum UriError {
    #[error("a `{{` in the URI is never closed")]
    UnclosedBrace,
    #[error("a variable in a URI is written {{name}}, or {{+name}} where it may hold slashes")]
    MalformedVariable,
    #[error("the URI has `{0}` twice")]
    RepeatedVariable(String),
    #[error("`{0}` is not a URI such as notes://note/{{id}}; percent-encode spaces and the like")]
    MalformedTemplate(String),
    #[error("the URI is too long")]
    TooLong,
    #[error("`{0:.200}` is not a URI")]
    Malformed(String),
}

impl Uri {
    pub(super) fn parse(text: &str) -> Result<Self, UriError> {
        let (mut pattern, mut variables, mut rest) = (String::from("^"), Vec::<String>::new(), text);
        let mut sample = String::new();
        while let Some((literal, inside)) = rest.split_once('{') {
            let (variable, after) = inside.split_once('}').ok_or(UriError::UnclosedBrace)?;
            let (name, group) = variable.strip_prefix('+').map_or((variable, "([^/?#]+)"), |name| (name, "([^?#]+)"));
            if name.is_empty() || !name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_') {
                return Err(UriError::MalformedVariable);
            }
            if variables.iter().any(|known| known == name) {
                return Err(UriError::RepeatedVariable(name.to_owned()));
            }
            variables.push(name.to_owned());
            pattern += &(regex::escape(literal) + group);
            sample.extend([literal, "1"]);
            rest = after;
        }
        if !is_valid(&(sample + rest)) {
            return Err(UriError::MalformedTemplate(text.to_owned()));
        }
        let pattern = Regex::new(&format!("{pattern}{}$", regex::escape(rest))).map_err(|_| UriError::TooLong)?;
        Ok(Self { text: text.to_owned(), variables, pattern })
    }

    /// Of the templates that match a URI, the one that is meant has the least.
    pub fn looseness(&self) -> impl Ord + use<> {
        let fixed: usize =
            self.text.split('{').map(|part| part.split_once('}').map_or(part, |(_, after)| after).len()).sum();
        (Reverse(fixed), self.text.matches("{+").count())
    }

    /// The JSON Schema of the variables.
    pub fn schema(&self) -> Value {
        let properties = self.variables.iter().map(|name| (name.clone(), json!({"type": "string"})));
        json!({"type": "object", "properties": properties.collect::<Map<_, _>>()})
    }

    /// The values of the variables, where the URI is one of this template's.
    pub fn capture(&self, uri: &str) -> Option<Map<String, Value>> {
        let found = self.pattern.captures(uri)?;
        let decoded = found.iter().skip(1).map(|part| percent_decode_str(part?.as_str()).decode_utf8().ok());
        self.variables.iter().zip(decoded).map(|(name, value)| Some((name.clone(), value?.into()))).collect()
    }
}

/// Percent-encodes what no URI may hold. An argument may be a whole URI, so all else stays.
pub fn escaped(text: &str) -> Result<String, UriError> {
    let (fragment, has_ipv6) = (text.find('#'), text.contains("://["));
    let stays = |at: usize, byte: u8| match byte {
        b'%' => text.get(at + 1..at + 3).is_some_and(|digits| digits.bytes().all(|digit| digit.is_ascii_hexdigit())),
        b'#' => fragment == Some(at),
        b'[' | b']' => has_ipv6,
        _ => byte.is_ascii_alphanumeric() || b"-._~:/?@!$&'()*+,;=".contains(&byte),
    };
    let written = |(at, byte)| text.get(at..=at).filter(|_| stays(at, byte)).unwrap_or(percent_encode_byte(byte));
    let uri: String = text.bytes().enumerate().map(written).collect();
    if is_valid(&uri) { Ok(uri) } else { Err(UriError::Malformed(uri)) }
}

/// By RFC 3986, which asks more than the `url` crate does.
fn is_valid(uri: &str) -> bool {
    fluent_uri::Uri::parse(uri).is_ok()
}
