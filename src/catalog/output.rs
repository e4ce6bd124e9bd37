//! A tool's output schema, which describes the reply and constrains nothing.
//!
//! Clients fail a call whose result does not fit this schema, and services stray from their descriptions, as does a
//! result that was selected from or trimmed. So types are given in words. What remains, `properties` and `items` with
//! no `type` beside them, holds for every value.

use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::prose;
use crate::openapi::quirks::html;
use crate::openapi::{Meter, Schema, SchemaRef, Shape, Types};

const MAX_DEPTH: usize = 4;
const MAX_DESCRIPTION_LENGTH: usize = 100;
const MAX_ENUM_VALUES: usize = 12;
/// `"":{"description":""},`
const SCHEMA_OVERHEAD: usize = 22;

/// The schema for a reply of this shape, with as many whole levels as fit in a quarter of `budget`.
/// A reply that is not an object stands under `result`.
pub fn schema(reply: Option<&Schema>, budget: usize, meter: &Meter) -> Box<RawValue> {
    let shape = reply.map(|schema| schema.read(meter)).unwrap_or_default();
    let levels = |depth, remaining, described| OutputWriter { remaining, described }.part(&shape, depth);
    let with_descriptions = (1..=MAX_DEPTH).map_while(|depth| levels(depth, budget / 4, true)).last();
    let mut top = with_descriptions.or_else(|| levels(1, budget, false)).unwrap_or_default();
    let is_wrapped = shape.items.is_some() || !(shape.types.is_empty() || shape.types.has(Types::OBJECT));
    let properties = if is_wrapped { Some(json!({"result": top})) } else { top.remove("properties") };
    let schema = json!({"type": "object", "properties": properties.unwrap_or_else(|| json!({}))});
    serde_json::value::to_raw_value(&schema).unwrap_or_default()
}

struct OutputWriter {
    remaining: usize,
    /// Whether the schemas' descriptions are given beside the types.
    described: bool,
}

impl OutputWriter {
    /// `None` once the budget has run out.
    fn part(&mut self, shape: &Shape<'_>, depth: usize) -> Option<Map<String, Value>> {
        let words = self.words(shape);
        self.remaining = self.remaining.checked_sub(words.len() + SCHEMA_OVERHEAD)?;
        let mut part = Map::from_iter((!words.is_empty()).then(|| ("description".into(), words.into())));
        if depth == 0 {
            return Some(part);
        }
        if let Some(items) = shape.items.as_ref().map(SchemaRef::read) {
            // A list and its items count as one level, but lists of lists have to end somewhere.
            part.insert("items".into(), self.part(&items, depth - usize::from(items.items.is_some()))?.into());
        }
        let branches: Vec<_> = shape.unions.iter().flatten().map(SchemaRef::read).collect();
        let mut properties = Map::new();
        for (name, schema) in [shape].into_iter().chain(&branches).flat_map(|shape| &shape.properties) {
            let property = schema.read();
            if !property.write_only && !properties.contains_key(&**name) {
                self.remaining = self.remaining.checked_sub(name.len())?;
                properties.insert(name.to_string(), self.part(&property, depth - 1)?.into());
            }
        }
        part.extend((!properties.is_empty()).then(|| ("properties".into(), properties.into())));
        Some(part)
    }

    /// Such as `string or null: "open", "closed". The state of the issue`.
    fn words(&self, shape: &Shape<'_>) -> String {
        let null = (shape.nullable && !shape.types.is_empty()).then_some("null");
        let mut words = shape.types.names().chain(null).collect::<Vec<_>>().join(" or ");
        let mut add = |separator, more: &str| words.extend([if words.is_empty() { "" } else { separator }, more]);
        if (1..=MAX_ENUM_VALUES).contains(&shape.choices.len()) {
            add(": ", &shape.choices.iter().map(Value::to_string).collect::<Vec<_>>().join(", "));
        }
        if let Some(description) =
            shape.description.as_deref().filter(|description| self.described && !description.trim().is_empty())
        {
            let plain = html::strip(description);
            add(". ", &prose::shorten(plain.as_deref().unwrap_or(description), MAX_DESCRIPTION_LENGTH));
        }
        words
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn output(reply: &Value, budget: usize) -> Value {
        schema(Some(&Schema::from_value(reply).unwrap()), budget, &Meter::unlimited()).get().parse().unwrap()
    }

    #[test]
    fn types_are_told_and_not_demanded() {
        let state = json!({"type": ["string", "null"], "enum": ["open"], "description": "Where it stands"});
        let issue = json!({
            "type": "object",
            "required": ["state"],
            "additionalProperties": false,
            "properties": {"state": state, "pin": {"writeOnly": true}},
            "oneOf": [{"properties": {"tags": {"type": "array", "items": {"type": "string"}}}}],
        });
        let properties = json!({
            "state": {"description": "string or null: \"open\". Where it stands"},
            "tags": {"description": "array", "items": {"description": "string"}},
        });
        let schema = output(&issue, 16_000);
        assert_eq!(schema, json!({"type": "object", "properties": properties}));
        for stray in [json!({}), json!({"state": [1], "tags": [{}], "more": 1}), json!({"tags": "x"})] {
            assert!(jsonschema::is_valid(&schema, &stray), "{stray}");
        }
    }

    #[test]
    fn a_list_stands_under_result() {
        let schema = output(&json!({"type": "array", "items": {"properties": {"id": {"type": "integer"}}}}), 16_000);
        assert_eq!(schema["properties"]["result"]["items"]["properties"], json!({"id": {"description": "integer"}}));
    }

    #[test]
    fn recursion_ends_within_the_budget() {
        let node = json!({"properties": (0..20).map(|key| (key.to_string(), json!({"$ref": "#"}))).collect::<Value>()});
        let schema = output(&node, 16_000);
        assert!(schema.to_string().len() <= 4000 && schema["properties"]["19"].is_object(), "{schema}");
        let lists = output(&json!({"type": "array", "items": {"$ref": "#"}}), 16_000);
        assert_eq!(lists.to_string().matches("items").count(), MAX_DEPTH);
    }
}
