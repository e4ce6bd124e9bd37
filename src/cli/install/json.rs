//! The entries in a client's JSON file.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstObjectProp, CstRootNode};
use serde_json::Value;

use super::error::ClientFileError;
use super::file::{Document, Entry};
use crate::config::yaml;

/// JSON with comments and trailing commas, which is the most that any client reads.
const JSONC: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

pub struct Json {
    /// The nodes below live as long as it does.
    root: CstRootNode,
    servers: CstObject,
}

impl Json {
    pub fn parse(text: &str, key: &'static str) -> Result<Self, ClientFileError> {
        let root = CstRootNode::parse(text, &JSONC).map_err(|error| ClientFileError::Syntax {
            hint: yaml::likely_cause(text, error.line_display()),
            error: error.into(),
        })?;
        let top = root.object_value_or_create().ok_or(ClientFileError::NoObject)?;
        // Clients differ on which of two equal keys counts.
        if top.properties().iter().filter(|property| property.decoded_name().as_deref() == Some(key)).count() > 1 {
            return Err(ClientFileError::DuplicateKey(key.to_owned()));
        }
        let servers = top.object_value_or_create(key).ok_or(ClientFileError::NoServers(key))?;
        Ok(Self { root, servers })
    }
}

impl Document for Json {
    fn entries(&self) -> Vec<Entry> {
        let entry = |property: CstObjectProp| {
            let fields = property.object_value();
            let args = fields.as_ref().and_then(|fields| fields.array_value("args"));
            Some(Entry {
                name: property.decoded_name()?,
                command: fields.and_then(|fields| text(&fields.get("command")?.value()?)).unwrap_or_default(),
                args: args.iter().flat_map(CstArray::elements).filter_map(|arg| text(&arg)).collect(),
            })
        };
        self.servers.properties().into_iter().filter_map(entry).collect()
    }

    fn put(&mut self, name: &str, entry: &Value, is_stale: &dyn Fn(&str) -> bool) {
        let Some(old) = self.servers.object_value(name) else { return drop(self.servers.append(name, input(entry))) };
        let variables = old.object_value("env").map(|env| env.properties()).unwrap_or_default();
        let stale = variables.into_iter().filter(|variable| variable.decoded_name().is_some_and(|it| is_stale(&it)));
        stale.for_each(CstObjectProp::remove);
        merge(&old, entry);
    }

    fn remove(&mut self, name: &str) {
        self.servers.get(name).into_iter().for_each(CstObjectProp::remove);
    }

    fn text(&self) -> String {
        self.root.to_string()
    }
}

/// Touches only the values that differ, so that comments and layout stay.
fn merge(object: &CstObject, wanted: &Value) {
    for (key, value) in wanted.as_object().into_iter().flatten() {
        match (object.get(key), object.object_value(key)) {
            (None, _) => drop(object.append(key, input(value))),
            (_, Some(inner)) if value.is_object() => merge(&inner, value),
            (Some(old), _) if old.value().is_some_and(|old| holds(&old, value)) => {}
            (Some(old), _) => old.set_value(input(value)),
        }
    }
}

fn holds(node: &CstNode, value: &Value) -> bool {
    match (node.as_array().map(|array| array.elements()), value) {
        (Some(nodes), Value::Array(values)) => {
            nodes.len() == values.len() && nodes.iter().zip(values).all(|(node, value)| holds(node, value))
        }
        _ => text(node).is_some_and(|text| *value == text),
    }
}

fn text(node: &CstNode) -> Option<String> {
    node.as_string_lit()?.decoded_value().ok()
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(value) => CstInputValue::Bool(*value),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(key, value)| (key.clone(), input(value))).collect())
        }
    }
}
