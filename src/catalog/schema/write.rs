//! Writes an outline as JSON text. A start renders every tool, and a tree of values would take several times as long.

use std::borrow::Cow;

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use super::{Entry, Inside, Link, Outline, Part};
use crate::catalog::{FILE_FIELDS, prose};
use crate::openapi::{Additional, Types};

/// The most characters of help for an argument, and for what lies below one.
const LONGEST_HELP: [usize; 2] = [1000, 200];
/// The most bytes of choices, likewise. A longer list is left to the service to check.
const LONGEST_CHOICES: [usize; 2] = [8000, 1500];
/// These say nothing that the type does not.
const IDLE_FORMATS: [&str; 7] = ["int32", "int64", "float", "double", "binary", "string", "integer"];

pub fn arguments(outline: &Outline<'_>) -> Box<RawValue> {
    to_raw_value(&Arguments(outline)).unwrap_or_default()
}

pub fn first_part(outline: &Outline<'_>) -> String {
    serde_json::to_string(&outline.parts.first().map(|part| Written::Part(outline, part))).unwrap_or_default()
}

/// About how many bytes a part takes while it is not opened.
pub fn cost(part: &Part<'_>) -> usize {
    const PUNCTUATION_AND_TYPE: usize = 40;
    let name = if let Link::Property(name) = &part.link { name.len() } else { 0 };
    let help = part.shape.description.as_ref().map_or(0, |text| text.len().min(LONGEST_HELP[1]));
    let pattern = part.shape.pattern.as_ref().map_or(0, |pattern| pattern.len());
    PUNCTUATION_AND_TYPE + name + help + pattern + size_of_choices(choices(part)) + part.shape.bounds.len() * 16
}

fn size_of_choices(choices: &[Value]) -> usize {
    choices.iter().map(|choice| 3 + choice.as_str().map_or_else(|| choice.to_string().len(), str::len)).sum()
}

fn choices<'a>(part: &'a Part<'_>) -> &'a [Value] {
    let fits = size_of_choices(&part.shape.choices) <= LONGEST_CHOICES[usize::from(part.depth > 0)];
    if fits { &part.shape.choices } else { &[] }
}

fn help<'a>(part: &'a Part<'_>) -> Cow<'a, str> {
    let shape = &part.shape;
    // Generators make a title of a property's own name.
    let title = shape.title.as_deref().filter(|_| matches!(part.link, Link::Branch(_)));
    let help =
        prose::shorten(shape.description.as_deref().or(title).unwrap_or(""), LONGEST_HELP[usize::from(part.depth > 0)]);
    let example =
        shape.example.as_ref().filter(|example| example.is_string() && shape.default.is_none() && part.depth == 0);
    let example = shape.choices.first().or(example).filter(|_| choices(part).is_empty());
    let note = match (&part.inside, &shape.name, example) {
        (Inside::Recursive, Some(name), _) => format!("(Another {name}, like the one that holds it.)"),
        (Inside::Recursive | Inside::Cut, ..) => "(Its parts are not shown.)".to_owned(),
        (_, _, Some(example)) => format!("Example: {example}"),
        _ => return help,
    };
    if help.is_empty() { note.into() } else { format!("{help} {note}").into() }
}

struct Arguments<'o, 'a>(&'o Outline<'a>);

impl Serialize for Arguments<'_, '_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(outline) = self;
        let mut schema = serializer.serialize_map(None)?;
        schema.serialize_entry("type", "object")?;
        let properties = outline.arguments.iter().map(|entry| (entry.name, Written::argument(outline, entry)));
        schema.serialize_entry("properties", &Object(properties))?;
        let required: Vec<_> =
            outline.arguments.iter().filter(|entry| entry.required).map(|entry| entry.name).collect();
        if !required.is_empty() {
            schema.serialize_entry("required", &required)?;
        }
        schema.end()
    }
}

struct Object<I>(I);

impl<K: Serialize, V: Serialize, I: Iterator<Item = (K, V)> + Clone> Serialize for Object<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.clone())
    }
}

enum Written<'o, 'a> {
    Part(&'o Outline<'a>, &'o Part<'a>),
    AnyOf(Vec<Self>),
    /// Any value of this type, or any value at all.
    Open(Option<&'static str>),
}

impl<'o, 'a> Written<'o, 'a> {
    /// Media types often share a schema, which is then written once.
    fn argument(outline: &'o Outline<'a>, entry: &Entry<'_>) -> Self {
        let parts = outline.parts.get(entry.forms.clone()).unwrap_or_default();
        let mut forms: Vec<_> = parts.iter().map(|part| Self::Part(outline, part)).collect();
        if forms.len() > 1 {
            let mut seen = foldhash::HashSet::default();
            forms.retain(|form| seen.insert(serde_json::to_string(form).unwrap_or_default()));
        }
        <[Self; 1]>::try_from(forms).map_or_else(Self::AnyOf, |[only]| only)
    }
}

impl Serialize for Written<'_, '_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut schema = serializer.serialize_map(None)?;
        match self {
            Self::Part(_, part) if part.is_file() => file(&mut schema, part)?,
            Self::Part(outline, part) => {
                keywords(&mut schema, part)?;
                inside(&mut schema, outline, part)?;
            }
            Self::AnyOf(branches) => schema.serialize_entry("anyOf", branches)?,
            Self::Open(Some(name)) => schema.serialize_entry("type", name)?,
            Self::Open(None) => {}
        }
        schema.end()
    }
}

fn file<M: SerializeMap>(schema: &mut M, part: &Part<'_>) -> Result<(), M::Error> {
    schema.serialize_entry("type", "object")?;
    let description = format!("A file: give `base64` or `text`. {}", part.shape.description.as_deref().unwrap_or(""));
    schema.serialize_entry("description", &prose::shorten(&description, LONGEST_HELP[0]))?;
    let fields = FILE_FIELDS.map(|name| (name, Written::Open(Some("string"))));
    schema.serialize_entry("properties", &Object(fields.iter().map(|(name, field)| (name, field))))?;
    schema.serialize_entry("additionalProperties", &false)
}

fn keywords<M: SerializeMap>(schema: &mut M, part: &Part<'_>) -> Result<(), M::Error> {
    let shape = &part.shape;
    let mut types = shape.types.names().chain((shape.nullable && !shape.types.is_empty()).then_some("null"));
    match types.clone().count() {
        0 => {}
        1 => schema.serialize_entry("type", &types.next())?,
        _ => schema.serialize_entry("type", &types.collect::<Vec<_>>())?,
    }
    let help = help(part);
    if !help.is_empty() {
        schema.serialize_entry("description", &help)?;
    }
    if !choices(part).is_empty() {
        let choices: Vec<_> = choices(part).iter().chain(shape.nullable.then_some(&Value::Null)).collect();
        schema.serialize_entry("enum", &choices)?;
    }
    let format = shape.format.as_ref().filter(|format| !IDLE_FORMATS.contains(&&***format));
    for (keyword, text) in [("format", format), ("pattern", shape.pattern.as_ref())] {
        text.map(|text| schema.serialize_entry(keyword, text)).transpose()?;
    }
    for (keyword, bound) in &shape.bounds {
        schema.serialize_entry(keyword, bound)?;
    }
    for (keyword, _) in
        [("uniqueItems", shape.unique_items), ("deprecated", shape.deprecated)].iter().filter(|(_, set)| *set)
    {
        schema.serialize_entry(keyword, &true)?;
    }
    shape.default.as_ref().map(|default| schema.serialize_entry("default", default)).transpose().map(drop)
}

fn inside<M: SerializeMap>(schema: &mut M, outline: &Outline<'_>, part: &Part<'_>) -> Result<(), M::Error> {
    let shape = &part.shape;
    let shown = if let Inside::Shown(children) = &part.inside { outline.parts.get(children.clone()) } else { None };
    let linked = |link| {
        shown.into_iter().flatten().filter(move |child| child.link == link).map(|child| Written::Part(outline, child))
    };
    if shape.types.has(Types::ARRAY) || shape.items.is_some() {
        schema.serialize_entry("items", &linked(Link::Items).next().unwrap_or(Written::Open(None)))?;
    }
    let Some(children) = shown else { return Ok(()) };
    let properties = children.iter().filter_map(|child| match &child.link {
        Link::Property(name) => Some((name, child)),
        _ => None,
    });
    let count = properties.clone().count();
    if count > 0 {
        schema.serialize_entry(
            "properties",
            &Object(properties.clone().map(|(name, child)| (name, Written::Part(outline, child)))),
        )?;
    }
    let described = properties.filter(|(name, child)| child.shape.required_here || shape.required.contains(*name));
    let mut required: Vec<_> = described.map(|(name, _)| name).collect();
    required.extend(shape.required.iter().filter(|name| !shape.properties.contains_key(*name)));
    // Where a field is not shown, a closed object would refuse it.
    let is_whole = count == shape.properties.len() && required.iter().all(|name| shape.properties.contains_key(*name));
    if !required.is_empty() {
        schema.serialize_entry("required", &required)?;
    }
    match linked(Link::Values).next() {
        Some(values) => schema.serialize_entry("additionalProperties", &values)?,
        None if matches!(shape.additional, Additional::Nothing) && is_whole => {
            schema.serialize_entry("additionalProperties", &false)?;
        }
        None if matches!(shape.additional, Additional::Anything) && count > 0 => {
            schema.serialize_entry("additionalProperties", &true)?;
        }
        None => {}
    }
    let null = || shape.nullable.then_some(Written::Open(Some("null")));
    let unions = (0..shape.unions.len()).map(|union| linked(Link::Branch(union)).chain(null()).collect::<Vec<_>>());
    match shape.unions.len() {
        0 => Ok(()),
        1 => schema.serialize_entry("anyOf", &unions.flatten().collect::<Vec<_>>()),
        _ => schema.serialize_entry("allOf", &unions.map(Written::AnyOf).collect::<Vec<_>>()),
    }
}
