//! Errors in arguments, worded so that the model knows which to change and to what.
//!
//! A value is never repeated: it may be a secret, or a megabyte long.

use std::fmt;

use jsonschema::error::ValidationErrorKind as Kind;
use jsonschema::{ValidationError, Validator};
use serde_json::{Map, Value};

use super::coerce;
use crate::catalog::prose::shorten;
use crate::catalog::raw::RawError;
use crate::json::JsonLimitError;
use crate::text::nearest::nearest;

pub const MAX_ERRORS: usize = 20;
const MAX_NAME_LENGTH: usize = 100;
const MAX_LIST_LENGTH: usize = 1000;

/// Each names its argument by a path such as `items[0].name`.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum ArgumentError {
    #[error("`{0}` is required.")]
    Missing(String),
    #[error("`{0}` is required, since a body is sent.")]
    MissingInBody(String),
    #[error("`{path}` is unknown{hint}.")]
    Unknown { path: String, hint: String },
    #[error("`{path}` cannot be null: give {allowed}, or leave it out.")]
    Null { path: String, allowed: String },
    #[error("`{path}` must be {allowed}.")]
    NotInEnum { path: String, allowed: String },
    #[error("`{path}` must be {allowed}, and this {given} is not.")]
    WrongType { path: String, allowed: String, given: &'static str },
    #[error("`{0}` holds an item twice.")]
    Duplicate(String),
    #[error("`{0}` fits none of its forms. For the nearest:")]
    NoBranch(String),
    /// Any other keyword, in the validator's words.
    #[error("{message}.")]
    Constraint { path: String, message: String },
    #[error("This body cannot be sent as {0}. Change it, or `_content_type`.")]
    MediaType(String),
    #[error("These fields do not go together: {0}.")]
    MixedFields(String),
    #[error(transparent)]
    Raw(#[from] RawError),
    #[error("A number is too large or too long to be checked.")]
    NumberTooLarge,
    #[error("The JSON that is given as a string {0}.")]
    EmbeddedJson(JsonLimitError),
    #[error("The tool's schema is unusable: {0}")]
    UnusableSchema(String),
}

impl ArgumentError {
    /// The argument that it is about, where a schema refused one.
    pub fn path(&self) -> Option<&str> {
        match self {
            Self::Missing(path)
            | Self::MissingInBody(path)
            | Self::Unknown { path, .. }
            | Self::Null { path, .. }
            | Self::NotInEnum { path, .. }
            | Self::WrongType { path, .. }
            | Self::Duplicate(path)
            | Self::NoBranch(path)
            | Self::Constraint { path, .. } => Some(path),
            _ => None,
        }
    }
}

impl From<JsonLimitError> for ArgumentError {
    fn from(excess: JsonLimitError) -> Self {
        Self::EmbeddedJson(excess)
    }
}

/// All that is wrong with a call's arguments. Never empty.
#[derive(Debug)]
pub struct ArgumentErrors {
    errors: Vec<ArgumentError>,
    /// What to do next, in sentences.
    hints: Vec<String>,
}

impl ArgumentErrors {
    pub fn any(errors: impl IntoIterator<Item = ArgumentError>) -> Result<(), Self> {
        let errors: Vec<_> = errors.into_iter().take(MAX_ERRORS).collect();
        if errors.is_empty() { Ok(()) } else { Err(Self { errors, hints: Vec::new() }) }
    }

    pub fn iter(&self) -> impl Iterator<Item = &ArgumentError> {
        self.errors.iter()
    }

    pub fn add_hint(&mut self, hint: String) {
        self.hints.push(hint);
    }
}

impl From<ArgumentError> for ArgumentErrors {
    fn from(error: ArgumentError) -> Self {
        Self { errors: vec![error], hints: Vec::new() }
    }
}

impl std::error::Error for ArgumentErrors {}

impl fmt::Display for ArgumentErrors {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Invalid arguments:")?;
        self.errors.iter().try_for_each(|error| write!(formatter, "\n- {error}"))?;
        self.hints.iter().try_for_each(|hint| write!(formatter, "\n{hint}"))
    }
}

pub fn explain(
    validator: &Validator,
    schema: &Value,
    arguments: &Value,
    excused: &dyn Fn(&ArgumentError) -> bool,
) -> Vec<ArgumentError> {
    // Listing every error takes memory for each, and a message can hold millions of wrong values.
    const MAX_VALUES: usize = 20_000;
    let explainer = Explainer { schema, arguments };
    if size(arguments) > MAX_VALUES {
        // The first error cannot be excused, since it may hide others.
        return explainer.all(validator.validate(arguments).err().as_slice());
    }
    let errors = validator.iter_errors(arguments).flat_map(|error| explainer.one(&error));
    let mut errors: Vec<_> = errors.filter(|error| !excused(error)).take(MAX_ERRORS).collect();
    errors.dedup();
    errors
}

fn size(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(size).sum::<usize>(),
        Value::Object(fields) => 1 + fields.values().map(size).sum::<usize>(),
        _ => 1,
    }
}

pub fn unknown(parent: &str, name: &str, known: Option<&Map<String, Value>>) -> ArgumentError {
    let names = known.into_iter().flat_map(Map::keys).map(String::as_str);
    let hint = match nearest(name, names.clone()) {
        Some(near) => format!(" (did you mean `{near}`?)"),
        None if names.clone().next().is_none() => ": there is nothing to give here".to_owned(),
        None => format!(". There are: {}", shorten(&names.collect::<Vec<_>>().join(", "), MAX_LIST_LENGTH)),
    };
    ArgumentError::Unknown { path: join(parent, name), hint }
}

pub fn join(parent: &str, name: &str) -> String {
    let name = shorten(name, MAX_NAME_LENGTH);
    if parent.is_empty() { name.into_owned() } else { format!("{parent}.{name}") }
}

struct Explainer<'a> {
    schema: &'a Value,
    arguments: &'a Value,
}

impl Explainer<'_> {
    fn all(&self, errors: &[ValidationError<'_>]) -> Vec<ArgumentError> {
        let mut errors: Vec<_> = errors.iter().take(MAX_ERRORS).flat_map(|error| self.one(error)).collect();
        errors.dedup();
        errors
    }

    fn one(&self, error: &ValidationError<'_>) -> Vec<ArgumentError> {
        let path = self.path(error.instance_path().as_str());
        let schema = error.schema_path().as_str().rsplit_once('/').and_then(|(schema, _)| self.schema.pointer(schema));
        let schema = schema.unwrap_or(&Value::Null);
        let explained = match error.kind() {
            Kind::Required { property } => ArgumentError::Missing(join(&path, property.as_str().unwrap_or_default())),
            Kind::AdditionalProperties { unexpected } => {
                let known = schema.get("properties").and_then(Value::as_object);
                return unexpected.iter().take(MAX_ERRORS).map(|name| unknown(&path, name, known)).collect();
            }
            Kind::Custom { .. } => ArgumentError::Duplicate(path),
            Kind::AnyOf { context } => return self.union(&path, schema, error.instance(), context),
            Kind::Type { .. } | Kind::Enum { .. } => mismatch(&path, &[schema], error.instance()),
            _ => ArgumentError::Constraint { message: error.masked_with(format!("`{path}`")).to_string(), path },
        };
        vec![explained]
    }

    /// The branches of another type say nothing useful, and of the rest the nearest is likely the one that was meant.
    fn union(
        &self,
        path: &str,
        schema: &Value,
        value: &Value,
        errors: &[Vec<ValidationError<'_>>],
    ) -> Vec<ArgumentError> {
        let branches: Vec<_> = schema.get("anyOf").and_then(Value::as_array).into_iter().flatten().collect();
        let possible: Vec<_> =
            branches.iter().zip(errors).filter(|(branch, _)| coerce::admits(branch, value)).collect();
        let nearest =
            possible.iter().min_by_key(|(branch, errors)| (!coerce::is_tagged_as(branch, value), errors.len()));
        let Some((_, errors)) = nearest else { return vec![mismatch(path, &branches, value)] };
        let heading = (possible.len() > 1).then(|| ArgumentError::NoBranch(path.to_owned()));
        heading.into_iter().chain(self.all(errors)).collect()
    }

    /// `/items/0/name` as `items[0].name`.
    fn path(&self, pointer: &str) -> String {
        let (mut path, mut value) = (String::new(), Some(self.arguments));
        for token in pointer.split('/').skip(1).map(|token| token.replace("~1", "/").replace("~0", "~")) {
            (path, value) = match value {
                Some(Value::Array(items)) => {
                    (format!("{path}[{token}]"), token.parse().ok().and_then(|at: usize| items.get(at)))
                }
                _ => (join(&path, &token), value.and_then(|value| value.get(&token))),
            };
        }
        path
    }
}

fn mismatch(path: &str, schemas: &[&Value], value: &Value) -> ArgumentError {
    let mut allowed: Vec<_> = schemas.iter().flat_map(|schema| allowed(schema)).collect();
    allowed.dedup();
    let allowed = allowed.join(" or ");
    let (path, allowed) = (path.to_owned(), shorten(&allowed, MAX_LIST_LENGTH).into_owned());
    match value {
        Value::Null => ArgumentError::Null { path, allowed },
        _ if schemas.iter().any(|schema| schema.get("enum").is_some()) => ArgumentError::NotInEnum { path, allowed },
        _ => ArgumentError::WrongType { path, allowed, given: coerce::type_name(value) },
    }
}

fn allowed(schema: &Value) -> Vec<String> {
    if let Some(choices) = schema.get("enum").and_then(Value::as_array) {
        return choices.iter().map(Value::to_string).collect();
    }
    let types = schema.get("type").map(|types| types.as_array().map_or(std::slice::from_ref(types), Vec::as_slice));
    let with_article = |name| match name {
        "null" => "null".to_owned(),
        "object" if schema.pointer("/properties/base64").is_some() => "an object with `base64` or `text`".to_owned(),
        "object" if schema["properties"].as_object().is_some_and(|keys| !keys.is_empty()) => {
            let keys = schema["properties"].as_object().into_iter().flat_map(Map::keys).map(String::as_str);
            format!("an object (keys: {})", shorten(&keys.collect::<Vec<_>>().join(", "), MAX_LIST_LENGTH / 3))
        }
        "array" | "integer" | "object" => format!("an {name}"),
        _ => format!("a {name}"),
    };
    match types {
        Some(types) => types.iter().filter_map(Value::as_str).map(with_article).collect(),
        None => schema.get("anyOf").and_then(Value::as_array).into_iter().flatten().flat_map(allowed).collect(),
    }
}
