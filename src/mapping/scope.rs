//! The values that templates and conditions can see, and the paths that lead to them.

use std::fmt;

use serde_json::{Map, Value, json};

use crate::text::nearest::UnknownName;

/// A tree of values. Its roots are `args`, `steps`, the latest reply, and a loop's variables.
#[derive(Debug)]
pub struct Scope(pub(super) handlebars::Context);

/// Why a path that has to lead to a list does not.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ListError {
    #[error("`{0}` is not there")]
    Missing(String),
    /// The object on the way has other lists.
    #[error("`{0}` is not there: {1}")]
    Misnamed(String, UnknownName),
    #[error("`{0}` is not a list")]
    NotAList(String),
}

impl Scope {
    /// The roots that hold the latest reply.
    pub const REPLY: [&str; 3] = ["status", "headers", "body"];
    pub fn new(arguments: Map<String, Value>) -> Self {
        let mut root = json!({"steps": {}});
        root["args"] = Value::Object(arguments);
        Self(root.into())
    }

    pub fn get(&self, reference: &Reference) -> Option<&Value> {
        reference.keys.iter().try_fold(self.0.data(), |value, key| within(value, key))
    }

    /// Many services leave an empty list out, so an absent one is empty, unless the reply shows the path to be wrong.
    pub fn list(&self, reference: &Reference) -> Result<&[Value], ListError> {
        let is_filled_list = |value: &Value| value.as_array().is_some_and(|items| !items.is_empty());
        let mut value = self.0.data();
        for key in &reference.keys {
            value = match (within(value, key), value) {
                (Some(inner), _) => inner,
                (None, Value::Object(members))
                    if reference.root() != "args" && members.values().any(is_filled_list) =>
                {
                    let lists = members.iter().filter(|(_, member)| member.is_array()).map(|(name, _)| name.as_str());
                    return Err(ListError::Misnamed(reference.to_string(), UnknownName::new("list", key, lists)));
                }
                (None, Value::Object(_) | Value::Null) => return Ok(&[]),
                (None, Value::Array(items)) if items.is_empty() => return Ok(&[]),
                (None, _) => return Err(ListError::Missing(reference.to_string())),
            };
        }
        match value {
            Value::Array(items) => Ok(items),
            Value::Null => Ok(&[]),
            _ => Err(ListError::NotAList(reference.to_string())),
        }
    }

    pub fn root(&self, name: &str) -> Option<&Value> {
        self.0.data().get(name)
    }

    /// Sets a value, and makes the objects on the way to it.
    pub fn set(&mut self, path: &[&str], value: Value) {
        let place = path.iter().fold(self.0.data_mut(), |parent, key| {
            if !parent.is_object() {
                *parent = json!({});
            }
            &mut parent[key]
        });
        *place = value;
    }

    pub fn take(&mut self, name: &str) -> Option<Value> {
        self.0.data_mut().as_object_mut()?.swap_remove(name)
    }

    pub fn clear(&mut self, roots: &[&str]) {
        for root in roots {
            self.take(root);
        }
    }

    /// Moves roots into another scope, in place of its own.
    pub fn move_roots(&mut self, roots: &[&str], other: &mut Self) {
        other.clear(roots);
        for root in roots {
            if let Some(value) = self.take(root) {
                other.set(&[root], value);
            }
        }
    }
}

fn within<'a>(value: &'a Value, key: &str) -> Option<&'a Value> {
    match value {
        Value::Array(items) => items.get(key.parse::<usize>().ok()?),
        _ => value.get(key),
    }
}

/// A path into a [`Scope`]. It shows as its author wrote it.
#[derive(Clone, Debug, PartialEq)]
pub struct Reference {
    pub(super) keys: Vec<String>,
    pub(super) written: String,
}

/// Why a path in a mapping file leads nowhere.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReferenceError {
    #[error("`{0}` is not a path such as body.items[0].id")]
    Malformed(String),
    #[error(transparent)]
    Unknown(#[from] UnknownName),
    #[error("unknown variable `{0}` (did you mean `args.{0}`?)")]
    MissingArgsPrefix(String),
    #[error("`{0}` names no single value; write args.NAME, caller.name or caller.claims.NAME")]
    NoValue(String),
    #[error("write the header's name in lower case: `{0}`")]
    UpperCaseHeader(String),
}

impl Reference {
    /// Reads `steps.list.body.items[0].id`. A key with a dot in it goes in brackets: `body.[@odata.nextLink]`.
    pub(super) fn parse(text: &str) -> Result<Self, ReferenceError> {
        let written = text.trim();
        let written = written.strip_prefix("{{").and_then(|rest| rest.strip_suffix("}}")).unwrap_or(written).trim();
        let malformed = || ReferenceError::Malformed(written.to_owned());
        let keys = keys(written).filter(|keys| !keys.is_empty()).ok_or_else(malformed)?;
        Ok(Self { keys, written: written.to_owned() })
    }

    pub(super) fn to(keys: &[&str]) -> Self {
        Self { keys: keys.iter().map(|key| (*key).to_owned()).collect(), written: keys.join(".") }
    }

    pub fn root(&self) -> &str {
        self.keys.first().map_or("", String::as_str)
    }
}

/// The keys of `a.b[0].[c.d]`.
pub(super) fn keys(mut rest: &str) -> Option<Vec<String>> {
    let mut keys = Vec::new();
    while !rest.is_empty() {
        let (key, after) = if let Some(inside) = rest.strip_prefix('[') {
            inside.split_once(']').map(|(key, after)| (key.trim_matches(['\'', '"']), after))?
        } else {
            let is_part = |character: char| character.is_alphanumeric() || "_-$@:".contains(character);
            Some(rest.split_at(rest.find(|character| !is_part(character)).unwrap_or(rest.len())))
                .filter(|(key, _)| !key.is_empty())?
        };
        keys.push(key.to_owned());
        rest = after.strip_prefix('.').filter(|more| !more.is_empty()).unwrap_or(after);
    }
    Some(keys)
}

impl fmt::Display for Reference {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.written)
    }
}

/// The names that will be in scope at one place in a mapping file.
#[derive(Clone, Default)]
pub(super) struct Names {
    pub arguments: Vec<String>,
    /// The steps that come before.
    pub steps: Vec<String>,
    /// The roots beside `args` and `steps`.
    pub others: Vec<&'static str>,
}

impl Names {
    pub fn of_arguments(arguments: impl IntoIterator<Item = String>) -> Self {
        Self { arguments: arguments.into_iter().collect(), ..Self::default() }
    }

    pub fn with(&self, more: &[&'static str]) -> Self {
        Self { others: [&self.others, more].concat(), ..self.clone() }
    }

    pub fn reference(&self, text: &str) -> Result<Reference, ReferenceError> {
        let reference = Reference::parse(text)?;
        self.check(&reference.keys).map(|()| reference)
    }

    pub fn check(&self, keys: &[String]) -> Result<(), ReferenceError> {
        let among = |what: &str, name: &str, known: &[&str]| {
            if known.contains(&name) { Ok(()) } else { Err(UnknownName::new(what, name, known.iter().copied()).into()) }
        };
        let keys = borrowed(keys);
        let within_reply = match keys[..] {
            [] | ["args" | "steps"] => return Ok(()),
            ["args", name, ..] => return among("argument", name, &borrowed(&self.arguments)),
            ["steps", step, ref rest @ ..] => {
                among("earlier step", step, &borrowed(&self.steps))?;
                rest.first().map_or(Ok(()), |part| among("part of a step", part, &Scope::REPLY))?;
                rest
            }
            [name, ..] if !self.others.contains(&name) && self.arguments.iter().any(|known| known == name) => {
                return Err(ReferenceError::MissingArgsPrefix(name.to_owned()));
            }
            [name, ..] => {
                among("variable", name, &[&["args", "steps"], &self.others[..]].concat())?;
                &keys[..]
            }
        };
        match within_reply {
            ["headers", name, ..] if name.contains(char::is_uppercase) => {
                Err(ReferenceError::UpperCaseHeader(name.to_lowercase()))
            }
            _ => Ok(()),
        }
    }
}

fn borrowed(names: &[String]) -> Vec<&str> {
    names.iter().map(String::as_str).collect()
}
