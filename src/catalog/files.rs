//! What `--files` adds to tools: `_save`, and `{path}` or `{handle}` wherever a body takes a file.

use serde_json::{Map, Value, json};

use super::{Destination, Endpoint, FILE_FIELDS, Format, Payload};
use crate::openapi::{Additional, Meter, SchemaRef, Shape};

/// The argument that saves a reply.
pub const SAVE: &str = "_save";
const REFERENCE_FIELDS: [&str; 2] = ["path", "handle"];
const REFERENCE_HELP: &str = "`path` (in the files folder) or `handle` (of a kept result)";
/// How many unions may stand between a value and its schema.
const MAX_UNION_DEPTH: usize = 3;
/// A longer string is not a reference that a client has turned into JSON text.
const MAX_REFERENCE_LENGTH: usize = 2000;

/// An object in a body that names a file in place of holding its content.
pub struct FileReference<'v> {
    pub value: &'v mut Value,
    pub target: FileTarget,
}

/// What a reference stands in for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileTarget {
    /// A file object, with its name and type.
    File,
    /// A `format: byte` string.
    Base64,
    /// A whole body of text.
    Text,
}

/// An operation's own `_save` keeps its meaning.
pub(super) fn offer_save(schema: &mut Value) {
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.entry(SAVE).or_insert(json!({"type": "string", "description": "New file to save the reply in"}));
    }
}

impl Endpoint {
    /// Lets the body's arguments in `schema` take references.
    pub(super) fn offer_references(&self, schema: &mut Value) {
        let is_text = matches!(&self.variants[..], [only] if only.format == Format::Text);
        for argument in &self.arguments {
            match (&argument.destination, schema.get_mut("properties").and_then(|all| all.get_mut(&argument.name))) {
                (Destination::Body, Some(Value::Object(body))) if is_text => or_reference(body),
                (Destination::Body | Destination::Field, Some(schema)) => widen(schema),
                (Destination::Parameter(parameter), Some(schema)) if self.is_upload(parameter) => widen(schema),
                _ => {}
            }
        }
    }

    /// Whether a value names a file, where `--files` lets it.
    pub(super) fn names_file(&self, value: &Value) -> bool {
        self.takes_files && is_reference(value)
    }
}

fn widen(schema: &mut Value) {
    let keywords = match schema {
        Value::Array(branches) => return branches.iter_mut().for_each(widen),
        Value::Object(keywords) => keywords,
        _ => return,
    };
    if is_base64(keywords.get("format").and_then(Value::as_str)) {
        return or_reference(keywords);
    }
    match keywords.get_mut("properties") {
        Some(Value::Object(fields)) if fields.keys().eq(FILE_FIELDS) => {
            fields.extend(reference_fields());
            if let Some(Value::String(help)) = keywords.get_mut("description") {
                *help =
                    help.replacen("`base64` or `text`", &format!("{REFERENCE_HELP}, or else `base64` or `text`"), 1);
            }
        }
        Some(Value::Object(fields)) => fields.values_mut().for_each(widen),
        _ => {}
    }
    let nested = ["items", "additionalProperties", "anyOf", "allOf"];
    keywords.iter_mut().filter(|(keyword, _)| nested.contains(&keyword.as_str())).for_each(|(_, part)| widen(part));
}

/// Lets a string also be a reference.
fn or_reference(string: &mut Map<String, Value>) {
    let mut types = match string.get("type") {
        Some(Value::Array(types)) => types.clone(),
        only => Vec::from_iter(only.cloned()),
    };
    if !types.contains(&"string".into()) || types.contains(&"object".into()) {
        return;
    }
    types.push("object".into());
    let help = string.get("description").and_then(Value::as_str).unwrap_or_default();
    let help = format!("For a file's content, give an object with {REFERENCE_HELP}. {help}");
    string.insert("type".into(), types.into());
    string.insert("description".into(), help.trim_end().into());
    string.insert("properties".into(), reference_fields().collect());
    string.insert("additionalProperties".into(), false.into());
    string.insert("minProperties".into(), 1.into());
}

fn reference_fields() -> impl Iterator<Item = (String, Value)> {
    REFERENCE_FIELDS.into_iter().map(|name| (name.to_owned(), json!({"type": "string"})))
}

fn is_base64(format: Option<&str>) -> bool {
    matches!(format, Some("byte" | "base64"))
}

fn is_reference(value: &Value) -> bool {
    let is_known = |key: &String| FILE_FIELDS.iter().chain(&REFERENCE_FIELDS).any(|known| known == key);
    value.as_object().is_some_and(|fields| {
        REFERENCE_FIELDS.iter().any(|name| fields.contains_key(*name)) && fields.keys().all(is_known)
    })
}

/// Some clients turn an object into JSON text wherever a string is allowed too.
fn quoted_reference(value: &Value) -> Option<Value> {
    let text = value.as_str().filter(|text| text.starts_with('{') && text.len() <= MAX_REFERENCE_LENGTH)?;
    serde_json::from_str(text).ok().filter(is_reference)
}

/// Whether something in a value looks like a reference, whatever its schema.
pub fn has_reference(value: &Value) -> bool {
    match value {
        Value::Object(fields) => is_reference(value) || fields.values().any(has_reference),
        Value::Array(items) => items.iter().any(has_reference),
        _ => quoted_reference(value).is_some(),
    }
}

impl Payload<'_> {
    pub fn references(&mut self) -> Vec<FileReference<'_>> {
        let (mut found, meter) = (Vec::new(), Meter::per_operation());
        if !has_reference(&self.value) {
            return found;
        }
        let shapes = Vec::from_iter(self.content.schema.as_ref().map(|schema| schema.read(&meter)));
        let (shapes, value) = (with_branches(shapes), &mut self.value);
        match self.format {
            Format::File => find_files(value, &mut found),
            Format::Text => {
                found.extend(is_reference(value).then_some(FileReference { value, target: FileTarget::Text }));
            }
            Format::Multipart => {
                for (name, field) in value.as_object_mut().into_iter().flatten() {
                    if self.files.contains(name) {
                        find_files(field, &mut found);
                    } else {
                        find_base64(&field_shapes(&shapes, name), field, &mut found);
                    }
                }
            }
            _ => find_base64(&shapes, value, &mut found),
        }
        found
    }
}

fn find_files<'v>(value: &'v mut Value, found: &mut Vec<FileReference<'v>>) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| find_files(item, found)),
        value => found.extend(is_reference(value).then_some(FileReference { value, target: FileTarget::File })),
    }
}

/// `shapes` are the schemas that `value` may have. An object that one of them describes is data, not a reference.
fn find_base64<'v>(shapes: &[Shape<'_>], value: &'v mut Value, found: &mut Vec<FileReference<'v>>) {
    if shapes.is_empty() || !has_reference(value) {
        return;
    }
    let is_data = |shape: &Shape<'_>| REFERENCE_FIELDS.iter().any(|name| shape.properties.contains_key(*name));
    if shapes.iter().any(|shape| is_base64(shape.format.as_deref())) && !shapes.iter().any(is_data) {
        if let Some(meant) = quoted_reference(value) {
            *value = meant;
        }
        if is_reference(value) {
            return found.push(FileReference { value, target: FileTarget::Base64 });
        }
    }
    match value {
        Value::Object(fields) => {
            fields.iter_mut().for_each(|(name, field)| find_base64(&field_shapes(shapes, name), field, found));
        }
        Value::Array(items) => {
            let shapes = with_branches(shapes.iter().filter_map(|shape| Some(shape.items.as_ref()?.read())).collect());
            for item in items {
                find_base64(&shapes, item, found);
            }
        }
        _ => {}
    }
}

fn with_branches(mut shapes: Vec<Shape<'_>>) -> Vec<Shape<'_>> {
    let mut opened = 0;
    for _ in 0..MAX_UNION_DEPTH {
        let branches = shapes[opened..].iter().flat_map(|shape| shape.unions.iter().flatten());
        let branches: Vec<_> = branches.map(SchemaRef::read).collect();
        opened = shapes.len();
        shapes.extend(branches);
    }
    shapes
}

fn field_shapes<'a>(shapes: &[Shape<'a>], name: &str) -> Vec<Shape<'a>> {
    let field = |shape: &Shape<'a>| match (shape.properties.get(name), &shape.additional) {
        (Some(field), _) | (None, Additional::Values(field)) => Some(field.read()),
        _ => None,
    };
    with_branches(shapes.iter().filter_map(field).collect())
}
