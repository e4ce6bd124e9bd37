//! Walks and assembles compact JSON text.

use std::borrow::Cow;
use std::{fmt, iter};

use serde_json::Value;

use super::{string_length, unquote};

/// One value within valid, compact JSON. Reaching a part of it takes time in proportion to the text before that part.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Node<'a>(&'a str);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Null,
    Boolean,
    Number,
    String,
    Array,
    Object,
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Null => "null",
            Self::Boolean => "boolean",
            Self::Number => "number",
            Self::String => "string",
            Self::Array => "array",
            Self::Object => "object",
        })
    }
}

impl<'a> Node<'a> {
    pub fn new(text: &'a str) -> Self {
        Self(text)
    }

    /// The value with which `text` begins, and what follows it.
    fn split_off(text: &'a str) -> (Self, &'a str) {
        let (value, rest) = text.split_at_checked(value_length(text.as_bytes())).unwrap_or((text, ""));
        (Self(value), rest)
    }

    pub fn text(self) -> &'a str {
        self.0
    }

    /// In bytes of JSON.
    pub fn size(self) -> usize {
        self.0.len()
    }

    pub fn kind(self) -> Kind {
        match self.0.as_bytes().first() {
            Some(b'{') => Kind::Object,
            Some(b'[') => Kind::Array,
            Some(b'"') => Kind::String,
            Some(b't' | b'f') => Kind::Boolean,
            Some(b'n') | None => Kind::Null,
            Some(_) => Kind::Number,
        }
    }

    /// What stands between the brackets or quotes of a value of this kind; nothing for any other value.
    pub fn inside(self, kind: Kind) -> &'a str {
        if self.kind() == kind { self.0.get(1..self.0.len().saturating_sub(1)).unwrap_or_default() } else { "" }
    }

    pub fn string(self) -> Option<Cow<'a, str>> {
        (self.kind() == Kind::String).then(|| unquote(self.0))
    }

    /// The items of an array; none for any other value.
    pub fn items(self) -> impl Iterator<Item = Node<'a>> + Clone {
        separated(self.inside(Kind::Array))
    }

    /// The keys and values of an object; none for any other value.
    pub fn members(self) -> impl Iterator<Item = (Node<'a>, Node<'a>)> + Clone {
        let mut parts = separated(self.inside(Kind::Object));
        iter::from_fn(move || Some((parts.next()?, parts.next()?)))
    }

    pub fn is_container(self) -> bool {
        matches!(self.kind(), Kind::Array | Kind::Object)
    }

    /// The parser of `serde_json` would give meaning to keys that start with `$serde_json::private`.
    pub fn to_value(self) -> Value {
        let text = |node: Self| node.string().unwrap_or_default().into_owned();
        match self.kind() {
            Kind::Null => Value::Null,
            Kind::Boolean => Value::Bool(self.0 == "true"),
            Kind::Number => self.0.parse().map_or(Value::Null, Value::Number),
            Kind::String => Value::String(text(self)),
            Kind::Array => self.items().map(Self::to_value).collect(),
            Kind::Object => self.members().map(|(key, value)| (text(key), value.to_value())).collect(),
        }
    }

    /// The number of items, members or characters.
    pub fn length(self) -> Option<usize> {
        match self.kind() {
            Kind::Array => Some(self.items().count()),
            Kind::Object => Some(self.members().count()),
            _ => self.string().map(|text| text.chars().count()),
        }
    }
}

/// Values with one byte, a comma or a colon, between each two.
fn separated(mut text: &str) -> impl Iterator<Item = Node<'_>> + Clone {
    iter::from_fn(move || {
        let (value, rest) = (!text.is_empty()).then(|| Node::split_off(text))?;
        text = rest.get(1..).unwrap_or_default();
        Some(value)
    })
}

/// Up to the comma, colon or bracket that ends the value.
pub fn value_length(text: &[u8]) -> usize {
    let (mut at, mut depth) = (0, 0_usize);
    while let Some(byte) = text.get(at) {
        match byte {
            b',' | b':' | b']' | b'}' if depth == 0 => return at,
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth -= 1,
            b'"' => at += string_length(&text[at..]).unwrap_or(text.len()) - 1,
            _ => {}
        }
        at += 1;
    }
    text.len()
}

/// Builds an array or an object from pieces of compact JSON.
pub struct Writer {
    text: String,
    closer: char,
}

impl Writer {
    pub fn array() -> Self {
        Self { text: "[".into(), closer: ']' }
    }

    pub fn object() -> Self {
        Self { text: "{".into(), closer: '}' }
    }

    pub fn is_empty(&self) -> bool {
        self.text.len() == 1
    }

    /// The size in bytes that `finish` would give.
    pub fn size(&self) -> usize {
        self.text.len() + 1
    }

    pub fn item(&mut self, value: &str) {
        if !self.is_empty() {
            self.text.push(',');
        }
        self.text.push_str(value);
    }

    pub fn member(&mut self, key: &str, value: &str) {
        self.item(key);
        self.text.push(':');
        self.text.push_str(value);
    }

    pub fn finish(mut self) -> String {
        self.text.push(self.closer);
        self.text
    }
}
