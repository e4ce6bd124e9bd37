//! Writes a schema as JSON text. A start renders every tool, and a tree of values would take several times as long.

use std::borrow::Cow;

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use super::{ArgumentSchema, Children, Relation, SchemaBuilder, Subschema};
use crate::catalog::{FILE_FIELDS, prose};
use crate::openapi::quirks::xml;
use crate::openapi::{Additional, Quirk, Types};

/// The most characters of description for an argument, and for what lies below one.
const MAX_DESCRIPTION_LENGTH: [usize; 2] = [1000, 200];
/// The most bytes of choices, likewise. A longer list is left to the service to check.
const MAX_ENUM_BYTES: [usize; 2] = [8000, 1500];
/// These say nothing that the type does not.
const REDUNDANT_FORMATS: [&str; 7] = ["int32", "int64", "float", "double", "binary", "string", "integer"];

pub fn arguments(builder: &SchemaBuilder<'_>) -> Box<RawValue> {
    to_raw_value(&Arguments(builder)).unwrap_or_default()
}

pub fn first_part(builder: &SchemaBuilder<'_>) -> String {
    serde_json::to_string(&builder.parts.first().map(|part| SchemaJson::Subschema(builder, part))).unwrap_or_default()
}

/// About how many bytes a part takes while it is not opened.
pub fn cost(part: &Subschema<'_>) -> usize {
    const PUNCTUATION_AND_TYPE: usize = 40;
    let name = if let Relation::Property(name) = &part.relation { name.len() } else { 0 };
    let description = part.shape.description.as_ref().map_or(0, |text| text.len().min(MAX_DESCRIPTION_LENGTH[1]));
    let pattern = part.shape.pattern.as_ref().map_or(0, |pattern| pattern.len());
    PUNCTUATION_AND_TYPE + name + description + pattern + size_of_choices(choices(part)) + part.shape.bounds.len() * 16
}

fn size_of_choices(choices: &[Value]) -> usize {
    choices.iter().map(|choice| 3 + choice.as_str().map_or_else(|| choice.to_string().len(), str::len)).sum()
}

fn choices<'a>(part: &'a Subschema<'_>) -> &'a [Value] {
    let fits = size_of_choices(&part.shape.choices) <= MAX_ENUM_BYTES[usize::from(part.depth > 0)];
    if fits { &part.shape.choices } else { &[] }
}

fn description<'a>(part: &'a Subschema<'_>) -> Cow<'a, str> {
    let shape = &part.shape;
    // Generators make a title of a property's own name.
    let title = shape.title.as_deref().filter(|_| matches!(part.relation, Relation::Branch(_)));
    let skeleton = if shape.quirks.has(Quirk::XmlBody) { xml::MAX_SKELETON_LENGTH } else { 0 };
    let max_length = MAX_DESCRIPTION_LENGTH[usize::from(part.depth > 0)] + skeleton;
    let description = prose::shorten(shape.description.as_deref().or(title).unwrap_or(""), max_length);
    let example =
        shape.example.as_ref().filter(|example| example.is_string() && shape.default.is_none() && part.depth == 0);
    let example = shape.choices.first().or(example).filter(|_| choices(part).is_empty());
    let note = match (&part.children, &shape.name, example) {
        (Children::Recursive, Some(name), _) => format!("(Another {name}, like the one that holds it.)"),
        (Children::Recursive | Children::Cut, ..) => "(Its parts are not shown.)".to_owned(),
        (_, _, Some(example)) => format!("Example: {example}"),
        _ => return description,
    };
    if description.is_empty() { note.into() } else { format!("{description} {note}").into() }
}

struct Arguments<'o, 'a>(&'o SchemaBuilder<'a>);

impl Serialize for Arguments<'_, '_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(builder) = self;
        let mut schema = serializer.serialize_map(None)?;
        schema.serialize_entry("type", "object")?;
        let properties = builder.arguments.iter().map(|entry| (entry.name, SchemaJson::argument(builder, entry)));
        schema.serialize_entry("properties", &Object(properties))?;
        let required: Vec<_> =
            builder.arguments.iter().filter(|entry| entry.required).map(|entry| entry.name).collect();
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

enum SchemaJson<'o, 'a> {
    Subschema(&'o SchemaBuilder<'a>, &'o Subschema<'a>),
    /// The two forms of a field that takes a file or a value.
    File,
    Value(&'o SchemaBuilder<'a>, &'o Subschema<'a>),
    AnyOf(Vec<Self>),
    /// Any value of this type, or any value at all.
    Open(Option<&'static str>),
}

impl<'o, 'a> SchemaJson<'o, 'a> {
    /// Media types often share a schema, which is then written once.
    fn argument(builder: &'o SchemaBuilder<'a>, entry: &ArgumentSchema<'_>) -> Self {
        let parts = builder.parts.get(entry.forms.clone()).unwrap_or_default();
        let mut forms: Vec<_> = parts.iter().map(|part| Self::Subschema(builder, part)).collect();
        if forms.len() > 1 {
            let mut seen = foldhash::HashSet::default();
            forms.retain(|form| seen.insert(serde_json::to_string(form).unwrap_or_default()));
        }
        <[Self; 1]>::try_from(forms).map_or_else(Self::AnyOf, |[only]| only)
    }
}

impl Serialize for SchemaJson<'_, '_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut schema = serializer.serialize_map(None)?;
        match self {
            Self::Subschema(_, part) if part.is_file() => file(&mut schema, part.shape.description.as_deref())?,
            Self::Subschema(builder, part) if part.is_file_or_value() => {
                schema.serialize_entry("anyOf", &[Self::File, Self::Value(builder, part)])?;
            }
            Self::File => file(&mut schema, None)?,
            Self::Subschema(builder, part) | Self::Value(builder, part) => {
                keywords(&mut schema, part)?;
                children(&mut schema, builder, part)?;
            }
            Self::AnyOf(branches) => schema.serialize_entry("anyOf", branches)?,
            Self::Open(Some(name)) => schema.serialize_entry("type", name)?,
            Self::Open(None) => {}
        }
        schema.end()
    }
}

fn file<M: SerializeMap>(schema: &mut M, description: Option<&str>) -> Result<(), M::Error> {
    schema.serialize_entry("type", "object")?;
    let description = format!("A file: give `base64` or `text`. {}", description.unwrap_or_default());
    schema.serialize_entry("description", &prose::shorten(&description, MAX_DESCRIPTION_LENGTH[0]))?;
    let fields = FILE_FIELDS.map(|name| (name, SchemaJson::Open(Some("string"))));
    schema.serialize_entry("properties", &Object(fields.iter().map(|(name, field)| (name, field))))?;
    schema.serialize_entry("additionalProperties", &false)
}

fn keywords<M: SerializeMap>(schema: &mut M, part: &Subschema<'_>) -> Result<(), M::Error> {
    let shape = &part.shape;
    // The first type is the likeliest: Gemini is shown only that, and a string of JSON is coerced to it.
    let likeliest = shape.quirks.has(Quirk::BareObject).then_some("object");
    let names = likeliest.into_iter().chain(shape.types.names().filter(move |name| Some(*name) != likeliest));
    let mut types = names.chain((shape.nullable && !shape.types.is_empty()).then_some("null"));
    match types.clone().count() {
        0 => {}
        1 => schema.serialize_entry("type", &types.next())?,
        _ => schema.serialize_entry("type", &types.collect::<Vec<_>>())?,
    }
    let description = description(part);
    if !description.is_empty() {
        schema.serialize_entry("description", &description)?;
    }
    if !choices(part).is_empty() {
        let choices: Vec<_> = choices(part).iter().chain(shape.nullable.then_some(&Value::Null)).collect();
        schema.serialize_entry("enum", &choices)?;
    }
    let format = shape.format.as_ref().filter(|format| !REDUNDANT_FORMATS.contains(&&***format));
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

fn children<M: SerializeMap>(
    schema: &mut M,
    builder: &SchemaBuilder<'_>,
    part: &Subschema<'_>,
) -> Result<(), M::Error> {
    let shape = &part.shape;
    let shown = if let Children::Shown(children) = &part.children { builder.parts.get(children.clone()) } else { None };
    let related = |relation| {
        shown
            .into_iter()
            .flatten()
            .filter(move |child| child.relation == relation)
            .map(|child| SchemaJson::Subschema(builder, child))
    };
    if shape.types.has(Types::ARRAY) || shape.items.is_some() {
        schema.serialize_entry("items", &related(Relation::Items).next().unwrap_or(SchemaJson::Open(None)))?;
    }
    let Some(children) = shown else { return Ok(()) };
    let properties = children.iter().filter_map(|child| match &child.relation {
        Relation::Property(name) => Some((name, child)),
        _ => None,
    });
    let count = properties.clone().count();
    if count > 0 {
        schema.serialize_entry(
            "properties",
            &Object(properties.clone().map(|(name, child)| (name, SchemaJson::Subschema(builder, child)))),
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
    match related(Relation::Values).next() {
        Some(values) => schema.serialize_entry("additionalProperties", &values)?,
        None if matches!(shape.additional, Additional::Nothing) && is_whole => {
            schema.serialize_entry("additionalProperties", &false)?;
        }
        None if matches!(shape.additional, Additional::Anything) && count > 0 => {
            schema.serialize_entry("additionalProperties", &true)?;
        }
        None => {}
    }
    let null = || shape.nullable.then_some(SchemaJson::Open(Some("null")));
    let unions =
        (0..shape.unions.len()).map(|union| related(Relation::Branch(union)).chain(null()).collect::<Vec<_>>());
    match shape.unions.len() {
        0 => Ok(()),
        1 => schema.serialize_entry("anyOf", &unions.flatten().collect::<Vec<_>>()),
        _ => schema.serialize_entry("allOf", &unions.map(SchemaJson::AnyOf).collect::<Vec<_>>()),
    }
}
