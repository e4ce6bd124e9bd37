//! A workflow's inputs as the arguments of a tool.

use serde_json::{Map, Value, json};

use super::Compiled;
use super::documents::{Documents, WorkflowRef};
use crate::mapping::input::{InputSchema, InputSchemaError};

const MAX_SCHEMA_PARTS: usize = 256;

impl Documents {
    /// The workflow's own inputs, and those of the workflows that it depends on or hands over to. Nothing gives
    /// those any values, so they get the caller's.
    pub fn input(&self, entry: WorkflowRef<'_>) -> Compiled<InputSchema> {
        let mut input = own(entry)?;
        let (mut reached, mut next) = (vec![(entry, true)], 0);
        while let Some(&(WorkflowRef { file, workflow, .. }, is_certain)) = reached.get(next) {
            let jumps = workflow.actions().filter_map(|action| file.action(action).ok()?.workflow_id.as_ref());
            let names =
                workflow.depends_on.iter().map(|name| (name, is_certain)).chain(jumps.map(|name| (name, false)));
            for (name, is_certain) in names {
                let other = file.source.parse(name, |name| self.find(file, name))?;
                if !reached.iter().any(|(known, _)| known.index == other.index) {
                    let more = own(other)?;
                    for (name, schema) in more.properties() {
                        input.add(name, schema.clone(), is_certain && more.requires(name));
                    }
                    reached.push((other, is_certain));
                }
            }
            next += 1;
        }
        input.schema.insert("components".to_owned(), components(entry));
        Ok(input)
    }
}

fn components(WorkflowRef { file, .. }: WorkflowRef<'_>) -> Value {
    let inputs = file.document.components.inputs.iter();
    json!({"inputs": inputs.map(|(name, node)| (name.value.clone(), file.source.value(node))).collect::<Map<_, _>>()})
}

fn own(entry: WorkflowRef<'_>) -> Compiled<InputSchema> {
    let source = &entry.file.source;
    let Some(node) = &entry.workflow.inputs else { return Ok(InputSchema::default()) };
    let root = json!({"components": components(entry)});
    flatten(&source.value(node), &root).and_then(InputSchema::declared).map_err(|message| source.error(node, message))
}

/// Gathers the properties from behind `$ref` and `allOf`.
fn flatten(schema: &Value, root: &Value) -> Result<Value, InputSchemaError> {
    let target = |schema: &Value| match schema.get("$ref").and_then(Value::as_str) {
        Some(reference) => (reference.strip_prefix('#').and_then(|pointer| root.pointer(pointer)).map(Some))
            .ok_or_else(|| InputSchemaError::DanglingReference(reference.to_owned())),
        None => Ok(None),
    };
    let mut flat = InputSchema::of(json!({"type": schema.get("type").unwrap_or(&"object".into())}));
    let (mut parts, mut required, mut next) = (vec![schema], Vec::new(), 0);
    while let Some(&part) = parts.get(next) {
        if parts.len() > MAX_SCHEMA_PARTS {
            return Err(InputSchemaError::CircularReference);
        }
        parts.extend(target(part)?.into_iter().chain(part["allOf"].as_array().into_iter().flatten()));
        for (name, property) in part["properties"].as_object().into_iter().flatten() {
            let mut merged = target(property)?.and_then(Value::as_object).cloned().unwrap_or_default();
            let beside = property.as_object().into_iter().flatten().filter(|(key, _)| *key != "$ref");
            merged.extend(beside.map(|(key, value)| (key.clone(), value.clone())));
            flat.add(name, Value::Object(merged), false);
        }
        required.extend(part["required"].as_array().into_iter().flatten().filter_map(Value::as_str));
        next += 1;
    }
    for name in required {
        flat.add(name, json!({}), true);
    }
    Ok(Value::Object(flat.schema))
}
