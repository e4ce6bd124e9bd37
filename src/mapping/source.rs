//! A mapping's source file, and its values with their locations, so that an error can point at one.

use std::borrow::Cow;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::path::{Path, PathBuf};

use http::HeaderName;
use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Number, Value};
use serde_saphyr::{Location, Spanned};

use crate::config::{FileError, Setting, file};
use crate::net::header::belongs_to_the_connection;

/// A file's text.
pub struct SourceFile {
    pub path: PathBuf,
    pub text: String,
}

impl SourceFile {
    pub fn read(path: &Path) -> Result<Self, FileError> {
        Ok(Self { path: path.to_owned(), text: file::read_text(path)? })
    }

    pub fn error<T>(&self, at: &At<T>, message: impl fmt::Display) -> FileError {
        FileError::new(&self.path, Some(at.location), message.to_string())
    }

    /// `file:line`.
    pub fn place<T>(&self, at: &At<T>) -> String {
        format!("{}:{}", self.path.display(), at.location.line())
    }

    /// Parses a string of the file. An error gets the string's location.
    pub fn parse<T, E: fmt::Display>(
        &self,
        at: &At<String>,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<T, FileError> {
        parse(at).map_err(|message| self.error(at, message))
    }

    /// The name of a header that a step may set.
    pub fn header_name(&self, name: &At<String>) -> Result<HeaderName, FileError> {
        let header = self.parse(name, HeaderName::parse)?;
        if belongs_to_the_connection(header.as_str()) {
            return Err(self.error(name, format!("the header `{name}` belongs to the connection")));
        }
        Ok(header)
    }

    /// Resolves a path that is relative to this file.
    pub fn beside(&self, relative: &str) -> PathBuf {
        self.path.parent().unwrap_or(Path::new("")).join(relative)
    }

    /// A node as plain data.
    pub fn value(&self, node: &At<YamlNode>) -> Value {
        match &node.value {
            YamlNode::Null => Value::Null,
            YamlNode::Bool(flag) => Value::Bool(*flag),
            YamlNode::Text(text) => text.as_str().into(),
            YamlNode::List(items) => items.iter().map(|item| self.value(item)).collect(),
            YamlNode::Map(members) => members.iter().map(|(key, node)| (key.value.clone(), self.value(node))).collect(),
            // The YAML reader rounds long numbers, so the digits come from the text. What JSON cannot spell, such as
            // `007`, stays text.
            YamlNode::Number(read) => match self.written(node.location) {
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
    /// Another value at this one's location.
    pub fn with<U>(&self, value: U) -> At<U> {
        At { value, location: self.location }
    }
}

/// Values by name, in the file's order.
pub type Named<T> = IndexMap<At<String>, T>;

impl<T: Default> Default for At<T> {
    fn default() -> Self {
        Self { value: T::default(), location: Location::UNKNOWN }
    }
}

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
pub enum YamlNode {
    Null,
    Bool(bool),
    Number(Value),
    Text(String),
    List(Vec<At<YamlNode>>),
    Map(Named<At<YamlNode>>),
}

impl JsonSchema for YamlNode {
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

impl<'de> Deserialize<'de> for YamlNode {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(YamlVisitor)
    }
}

struct YamlVisitor;

impl<'de> Visitor<'de> for YamlVisitor {
    type Value = YamlNode;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a value")
    }

    fn visit_unit<E: de::Error>(self) -> Result<YamlNode, E> {
        Ok(YamlNode::Null)
    }

    fn visit_none<E: de::Error>(self) -> Result<YamlNode, E> {
        Ok(YamlNode::Null)
    }

    fn visit_bool<E: de::Error>(self, flag: bool) -> Result<YamlNode, E> {
        Ok(YamlNode::Bool(flag))
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<YamlNode, E> {
        Ok(YamlNode::Number(number.into()))
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<YamlNode, E> {
        Ok(YamlNode::Number(number.into()))
    }

    fn visit_i128<E: de::Error>(self, number: i128) -> Result<YamlNode, E> {
        Ok(YamlNode::Number(Number::from_i128(number).into()))
    }

    fn visit_u128<E: de::Error>(self, number: u128) -> Result<YamlNode, E> {
        Ok(YamlNode::Number(Number::from_u128(number).into()))
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<YamlNode, E> {
        Ok(YamlNode::Number(number.into()))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<YamlNode, E> {
        Ok(YamlNode::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<YamlNode, A::Error> {
        Vec::deserialize(de::value::SeqAccessDeserializer::new(items)).map(YamlNode::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<YamlNode, A::Error> {
        let mut map = Named::new();
        while let Some(key) = members.next_key::<At<YamlNode>>()? {
            let text = match key.value {
                YamlNode::Text(text) => text,
                YamlNode::Number(number) => number.to_string(),
                YamlNode::Bool(flag) => flag.to_string(),
                // This is what YAML makes of a bare `{{args.id}}`.
                _ => return Err(de::Error::custom("put a value that starts with `{{` in quotes")),
            };
            map.insert(At { value: text, location: key.location }, members.next_value()?);
        }
        Ok(YamlNode::Map(map))
    }
}
