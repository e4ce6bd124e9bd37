//! Words what is wrong with arguments, so that the model knows which to change and to what.
//!
//! A value is never repeated: it may be a secret, or a megabyte long.

use std::fmt;

use jsonschema::error::ValidationErrorKind as Kind;
use jsonschema::{ValidationError, Validator};
use serde_json::{Map, Value};

use super::coerce;
use crate::catalog::prose::shorten;
use crate::json::Excess;
use crate::text::nearest::nearest;

pub const MOST: usize = 20;
const LONGEST_NAME: usize = 100;
const LONGEST_LIST: usize = 1000;

/// At least one thing that is wrong with a call's arguments.
#[derive(Debug)]
pub struct Problems(Vec<String>);

impl Problems {
    pub fn one(problem: String) -> Self {
        Self(vec![problem])
    }

    pub fn any(problems: impl IntoIterator<Item = String>) -> Result<(), Self> {
        let problems: Vec<_> = problems.into_iter().take(MOST).collect();
        if problems.is_empty() { Ok(()) } else { Err(Self(problems)) }
    }
}

impl From<Excess> for Problems {
    fn from(excess: Excess) -> Self {
        Self::one(format!("The JSON that is given as a string {excess}."))
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Invalid arguments:")?;
        self.0.iter().try_for_each(|problem| write!(formatter, "\n- {problem}"))
    }
}

pub fn explain(validator: &Validator, schema: &Value, arguments: &Value) -> Vec<String> {
    // Listing every error takes memory for each, and a message can hold millions of wrong values.
    const MOST_VALUES: usize = 20_000;
    let explainer = Explainer { schema, arguments };
    let errors: Vec<_> = if size(arguments) > MOST_VALUES {
        validator.validate(arguments).err().into_iter().collect()
    } else {
        validator.iter_errors(arguments).take(MOST).collect()
    };
    explainer.all(&errors)
}

fn size(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(size).sum::<usize>(),
        Value::Object(fields) => 1 + fields.values().map(size).sum::<usize>(),
        _ => 1,
    }
}

pub fn unknown(parent: &str, name: &str, known: Option<&Map<String, Value>>) -> String {
    let names = known.into_iter().flat_map(Map::keys).map(String::as_str);
    let place = join(parent, name);
    match nearest(name, names.clone()) {
        Some(near) => format!("`{place}` is unknown (did you mean `{near}`?)."),
        None if names.clone().next().is_none() => format!("`{place}` is unknown: there is nothing to give here."),
        None => format!(
            "`{place}` is unknown. There are: {}.",
            shorten(&names.collect::<Vec<_>>().join(", "), LONGEST_LIST)
        ),
    }
}

fn join(parent: &str, name: &str) -> String {
    let name = shorten(name, LONGEST_NAME);
    if parent.is_empty() { name.into_owned() } else { format!("{parent}.{name}") }
}

struct Explainer<'a> {
    schema: &'a Value,
    arguments: &'a Value,
}

impl Explainer<'_> {
    fn all(&self, errors: &[ValidationError<'_>]) -> Vec<String> {
        let mut problems: Vec<_> = errors.iter().take(MOST).flat_map(|error| self.one(error)).collect();
        problems.dedup();
        problems
    }

    fn one(&self, error: &ValidationError<'_>) -> Vec<String> {
        let place = self.place(error.instance_path().as_str());
        let holder = error.schema_path().as_str().rsplit_once('/').and_then(|(holder, _)| self.schema.pointer(holder));
        let holder = holder.unwrap_or(&Value::Null);
        let problem = match error.kind() {
            Kind::Required { property } => {
                format!("`{}` is required.", join(&place, property.as_str().unwrap_or_default()))
            }
            Kind::AdditionalProperties { unexpected } => {
                let known = holder.get("properties").and_then(Value::as_object);
                return unexpected.iter().take(MOST).map(|name| unknown(&place, name, known)).collect();
            }
            Kind::Custom { message, .. } => format!("`{place}` {message}."),
            Kind::AnyOf { context } => return self.union(&place, holder, error.instance(), context),
            Kind::Type { .. } | Kind::Enum { .. } => mismatch(&place, &[holder], error.instance()),
            _ => format!("{}.", error.masked_with(format!("`{place}`"))),
        };
        vec![problem]
    }

    /// The branches of another type say nothing useful, and of the rest the nearest is likely the one that was meant.
    fn union(&self, place: &str, holder: &Value, value: &Value, errors: &[Vec<ValidationError<'_>>]) -> Vec<String> {
        let branches: Vec<_> = holder.get("anyOf").and_then(Value::as_array).into_iter().flatten().collect();
        let possible: Vec<_> =
            branches.iter().zip(errors).filter(|(branch, _)| coerce::admits(branch, value)).collect();
        let nearest =
            possible.iter().min_by_key(|(branch, errors)| (!coerce::is_tagged_as(branch, value), errors.len()));
        let Some((_, errors)) = nearest else { return vec![mismatch(place, &branches, value)] };
        let heading = (possible.len() > 1).then(|| format!("`{place}` fits none of its forms. For the nearest:"));
        heading.into_iter().chain(self.all(errors)).collect()
    }

    /// `/items/0/name` as `items[0].name`.
    fn place(&self, pointer: &str) -> String {
        let (mut place, mut value) = (String::new(), Some(self.arguments));
        for token in pointer.split('/').skip(1).map(|token| token.replace("~1", "/").replace("~0", "~")) {
            (place, value) = match value {
                Some(Value::Array(items)) => {
                    (format!("{place}[{token}]"), token.parse().ok().and_then(|at: usize| items.get(at)))
                }
                _ => (join(&place, &token), value.and_then(|value| value.get(&token))),
            };
        }
        place
    }
}

fn mismatch(place: &str, schemas: &[&Value], value: &Value) -> String {
    let mut allowed: Vec<_> = schemas.iter().flat_map(|schema| allowed(schema)).collect();
    allowed.dedup();
    let allowed = allowed.join(" or ");
    let allowed = shorten(&allowed, LONGEST_LIST);
    match value {
        Value::Null => format!("`{place}` cannot be null: give {allowed}, or leave it out."),
        _ if schemas.iter().any(|schema| schema.get("enum").is_some()) => format!("`{place}` must be {allowed}."),
        _ => format!("`{place}` must be {allowed}, and this {} is not.", coerce::type_name(value)),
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
        "array" | "integer" | "object" => format!("an {name}"),
        _ => format!("a {name}"),
    };
    match types {
        Some(types) => types.iter().filter_map(Value::as_str).map(with_article).collect(),
        None => schema.get("anyOf").and_then(Value::as_array).into_iter().flatten().flat_map(allowed).collect(),
    }
}
