//! Values that mean "nothing". Many clients and models give `null` or `""` for each optional argument that they do not use.

use serde_json::Value;

use super::coerce::{admits, branches, is_tagged_as};
use super::error::join;

/// Makes null of each such value where that is allowed, and removes it where it is optional. Gives the paths of those
/// that it removed.
pub fn clear(schema: &Value, arguments: &mut Value) -> Vec<String> {
    let mut removed = Vec::new();
    visit(&[schema], arguments, "", &mut removed);
    removed
}

fn visit(schemas: &[&Value], value: &mut Value, path: &str, removed: &mut Vec<String>) {
    let mut applicable = Vec::new();
    for schema in schemas {
        add_applicable(schema, value, &mut applicable);
    }
    let below = |keyword| applicable.iter().filter_map(|schema| schema.get(keyword)).collect::<Vec<_>>();
    let is_container = |value: &Value| value.is_array() || value.is_object();
    match value {
        Value::Array(items) => {
            let schemas = below("items");
            for (index, item) in items.iter_mut().enumerate().filter(|(_, item)| is_container(item)) {
                visit(&schemas, item, &format!("{path}[{index}]"), removed);
            }
        }
        Value::Object(fields) => {
            let (properties, required) = (below("properties"), below("required"));
            fields.retain(|name, field| {
                let declared: Vec<_> = properties.iter().filter_map(|properties| properties.get(name)).collect();
                if is_container(field) {
                    let schemas = if declared.is_empty() { below("additionalProperties") } else { declared };
                    visit(&schemas, field, &join(path, name), removed);
                    return true;
                }
                let takes = |value: &Value| declared.iter().any(|schema| admits(schema, value));
                let is_blank = (field.is_null() || field == "") && !declared.is_empty() && !takes(field);
                if !is_blank || required.iter().filter_map(|names| names.as_array()).flatten().any(|it| it == name) {
                    return true;
                }
                *field = Value::Null;
                removed.extend((!takes(field)).then(|| join(path, name)));
                takes(field)
            });
        }
        _ => {}
    }
}

/// The schema, and those of its branches that the value may be meant for.
fn add_applicable<'a>(schema: &'a Value, value: &Value, applicable: &mut Vec<&'a Value>) {
    applicable.push(schema);
    for branch in branches(schema).iter().filter(|branch| admits(branch, value) && is_tagged_as(branch, value)) {
        add_applicable(branch, value, applicable);
    }
}
