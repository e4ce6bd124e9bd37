//! Narrows a schema to the subset that Gemini accepts. Calls are still checked against the whole schema, and coercion
//! repairs what the narrowing loses, such as a choice of numbers that is listed as strings.

use serde_json::{Map, Value, json};

const KEPT: [&str; 9] =
    ["description", "required", "minimum", "maximum", "minItems", "maxItems", "minLength", "maxLength", "pattern"];

pub fn narrow(schema: &Value) -> Value {
    let mut narrowed: Map<_, _> =
        KEPT.iter().filter_map(|key| Some(((*key).to_owned(), schema.get(key)?.clone()))).collect();
    let branches = schema.get("anyOf").and_then(Value::as_array).into_iter().flatten();
    let branches: Vec<_> = branches.filter(|branch| type_of(branch) != Some("null")).map(narrow).collect();
    let properties = schema.get("properties").and_then(Value::as_object);
    // Gemini takes nothing beside `anyOf`.
    if properties.is_none() && branches.len() > 1 {
        return json!({"anyOf": branches});
    }
    let choices = schema
        .get("enum")
        .and_then(Value::as_array)
        .map(Vec::as_slice)
        .or(schema.get("const").map(std::slice::from_ref));
    let kind = if choices.is_some() { "string" } else { type_of(schema).unwrap_or("string") };
    narrowed.insert("type".to_owned(), kind.into());
    if let Some(choices) = choices {
        let as_text = |choice: &Value| choice.as_str().map_or_else(|| choice.to_string(), str::to_owned);
        narrowed.insert("enum".to_owned(), choices.iter().filter(|choice| !choice.is_null()).map(as_text).collect());
    } else if kind == "array" {
        narrowed.insert("items".to_owned(), narrow(schema.get("items").unwrap_or(&Value::Null)));
    } else if schema.get("format").is_some_and(|format| format == "date-time") && kind == "string" {
        narrowed.insert("format".to_owned(), "date-time".into());
    }
    if let Some(Value::Array(required)) = narrowed.get_mut("required") {
        required.retain(|name| name.as_str().zip(properties).is_some_and(|(name, known)| known.contains_key(name)));
    }
    if let Some(properties) = properties.filter(|_| kind == "object") {
        narrowed.insert(
            "properties".to_owned(),
            properties.iter().map(|(name, field)| (name.clone(), narrow(field))).collect(),
        );
    }
    narrowed.into()
}

/// The first type that is not null, or else null.
fn type_of(schema: &Value) -> Option<&str> {
    match schema.get("type")? {
        Value::Array(names) => names.iter().filter_map(Value::as_str).find(|name| *name != "null"),
        name => name.as_str(),
    }
}
