//! Values as a file has them, each with its place, so that a fault can point at it.

use std::borrow::Cow;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Number, Value};
use serde_saphyr::{Location, Spanned};

use crate::config::{FileError, file};

/// A file's text.
pub struct Source {
    pub path: PathBuf,
    pub text: String,
}

impl Source {
    pub fn read(path: &Path) -> Result<Self, FileError> {
        Ok(Self { path: path.to_owned(), text: file::read_text(path)? })
    }

    pub fn fault<T>(&self, at: &At<T>, message: impl fmt::Display) -> FileError {
        FileError::new(&self.path, Some(at.location), message.to_string())
    }

    /// `file:line`.
    pub fn place<T>(&self, at: &At<T>) -> String {
        format!("{}:{}", self.path.display(), at.location.line())
    }

    /// Turns the text at a place into something else, with the place on any fault.
    pub fn parse<T, E: fmt::Display>(
        &self,
        at: &At<String>,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<T, FileError> {
        parse(at).map_err(|message| self.fault(at, message))
    }

    /// A file that this one names.
    pub fn beside(&self, relative: &str) -> PathBuf {
        self.path.parent().unwrap_or(Path::new("")).join(relative)
    }

    /// A node as plain data.
    pub fn value(&self, node: &At<Node>) -> Value {
        match &node.value {
            Node::Null => Value::Null,
            Node::Flag(flag) => Value::Bool(*flag),
            Node::Text(text) => text.as_str().into(),
            Node::List(items) => items.iter().map(|item| self.value(item)).collect(),
            Node::Map(members) => members.iter().map(|(key, node)| (key.value.clone(), self.value(node))).collect(),
            // The YAML reader rounds long numbers, so the digits come from the text. What JSON cannot spell, such as
            // `007`, stays text.
            Node::Number(read) => match self.written(node.location) {
                Some(written) => written.parse().map_or_else(|_| written.into(), Value::Number),
                None => read.clone(),
            },
        }
    }

    fn written(&self, location: Location) -> Option<&str> {
        let start = usize::try_from(location.span().byte_offset()?).ok()?;
        let length = usize::try_from(location.span().byte_len()?).ok()?;
        self.text.get(start..)?.get(..length).map(|text| text.trim_matches(['"', '\''])).filter(|text| !text.is_empty())
    }
}

/// A value and where it is written.
#[derive(Clone, Debug)]
pub struct At<T> {
    pub value: T,
    location: Location,
}

impl<T> At<T> {
    /// Another value at this one's place.
    pub fn with<U>(&self, value: U) -> At<U> {
        At { value, location: self.location }
    }
}

/// Values by name, in the file's order.
pub type Named<T> = IndexMap<At<String>, T>;

impl<T> Deref for At<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: fmt::Display> fmt::Display for At<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value.fmt(formatter)
    }
}

impl PartialEq for At<String> {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl Eq for At<String> {}

impl Hash for At<String> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.value.hash(state);
    }
}

impl std::borrow::Borrow<str> for At<String> {
    fn borrow(&self) -> &str {
        &self.value
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for At<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Spanned::deserialize(deserializer).map(|spanned| Self { value: spanned.value, location: spanned.defined })
    }
}

impl<T: JsonSchema> JsonSchema for At<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<T>()
    }
}

/// Any value.
#[derive(Clone, Debug)]
pub enum Node {
    Null,
    Flag(bool),
    Number(Value),
    Text(String),
    List(Vec<At<Node>>),
    Map(Named<At<Node>>),
}

impl JsonSchema for Node {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Value".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        true.into()
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Node;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a value")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Node, E> {
        Ok(Node::Null)
    }

    fn visit_none<E: de::Error>(self) -> Result<Node, E> {
        Ok(Node::Null)
    }

    fn visit_bool<E: de::Error>(self, flag: bool) -> Result<Node, E> {
        Ok(Node::Flag(flag))
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Node, E> {
        Ok(Node::Number(number.into()))
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Node, E> {
        Ok(Node::Number(number.into()))
    }

    fn visit_i128<E: de::Error>(self, number: i128) -> Result<Node, E> {
        Ok(Node::Number(Number::from_i128(number).into()))
    }

    fn visit_u128<E: de::Error>(self, number: u128) -> Result<Node, E> {
        Ok(Node::Number(Number::from_u128(number).into()))
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Node, E> {
        Ok(Node::Number(number.into()))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Node, E> {
        Ok(Node::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Node, A::Error> {
        Vec::deserialize(de::value::SeqAccessDeserializer::new(items)).map(Node::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Node, A::Error> {
        let mut map = Named::new();
        while let Some(key) = members.next_key::<At<Node>>()? {
            let text = match key.value {
                Node::Text(text) => text,
                Node::Number(number) => number.to_string(),
                Node::Flag(flag) => flag.to_string(),
                // This is what YAML makes of a bare `{{args.id}}`.
                _ => return Err(de::Error::custom("put a value that starts with `{{` in quotes")),
            };
            map.insert(At { value: text, location: key.location }, members.next_value()?);
        }
        Ok(Node::Map(map))
    }
}
