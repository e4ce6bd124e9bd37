//! Fits a schema into `describe_tool`'s answer. What is left out can be opened with `pointer`.

use serde_json::{Map, Value};

use crate::catalog::prose::shorten;

/// How much of one property is shown.
#[derive(Clone, Copy)]
struct Detail {
    /// The levels of objects that are opened.
    depth: usize,
    /// The characters of the property's own description, and of those below it.
    text: [usize; 2],
    /// The bytes of one list of choices.
    choices: usize,
}

/// From the least up. A model needs the names of nested fields more than their descriptions.
const DETAILS: [Detail; 9] = [
    Detail { depth: 0, text: [0, 0], choices: 0 },
    Detail { depth: 0, text: [80, 0], choices: 200 },
    Detail { depth: 1, text: [80, 0], choices: 200 },
    Detail { depth: 2, text: [80, 0], choices: 200 },
    Detail { depth: 3, text: [160, 0], choices: 400 },
    Detail { depth: 5, text: [160, 0], choices: 400 },
    Detail { depth: 16, text: [300, 60], choices: 800 },
    Detail { depth: 16, text: [600, 120], choices: 1600 },
    Detail { depth: usize::MAX, text: [usize::MAX; 2], choices: usize::MAX },
];

/// Every property starts with the least detail, and each in turn gains more while `budget` bytes last. Returns whether
/// anything was left out. The names of the properties always stay, so the result may still be too large.
pub fn abridge(schema: &mut Value, budget: usize) -> bool {
    if size(schema) <= budget {
        return false;
    }
    let originals: Vec<Value> = properties(schema).into_iter().map(|property| property.clone()).collect();
    for property in properties(schema) {
        reduce(property, DETAILS[0]);
    }
    let mut used = size(schema);
    for detail in DETAILS {
        for (shown, original) in properties(schema).into_iter().zip(&originals) {
            let mut fuller = original.clone();
            reduce(&mut fuller, detail);
            let total = used + size(&fuller) - size(shown);
            if total <= budget {
                (*shown, used) = (fuller, total);
            }
        }
    }
    true
}

pub fn size(value: &Value) -> usize {
    value.to_string().len()
}

/// The schemas of the nearest properties, looking through arrays and unions.
fn properties(schema: &mut Value) -> Vec<&mut Value> {
    let mut found = Vec::new();
    for (keyword, value) in schema.as_object_mut().into_iter().flatten() {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(named)) => found.extend(named.values_mut()),
            (keyword, value) => found.extend(wrapped(keyword, value).into_iter().flat_map(properties)),
        }
    }
    found
}

/// The schemas under a keyword that stand for the same value, or for its items.
fn wrapped<'a>(keyword: &str, value: &'a mut Value) -> Vec<&'a mut Value> {
    match (keyword, value) {
        ("anyOf" | "allOf", Value::Array(branches)) => branches.iter_mut().collect(),
        ("items" | "additionalProperties", inner @ Value::Object(_)) => vec![inner],
        _ => Vec::new(),
    }
}

fn reduce(schema: &mut Value, detail: Detail) {
    let Value::Object(schema) = schema else { return };
    let text = schema.get("description").and_then(Value::as_str).unwrap_or_default();
    let mut texts = vec![shorten(text, detail.text[0]).into_owned()];
    if detail.depth == 0 && schema.shift_remove("properties").is_some() {
        schema.retain(|keyword, _| !matches!(keyword.as_str(), "required" | "additionalProperties"));
        texts.push("(Its parts are not shown.)".to_owned());
    }
    // A single choice is how the branches of a union are told apart.
    if schema.get("enum").is_some_and(|choices| size(choices) > detail.choices && choices.get(1).is_some()) {
        schema.shift_remove("enum");
        texts.push("(Its choices are not shown.)".to_owned());
    }
    match texts.join(" ").trim() {
        "" => schema.shift_remove("description"),
        text => schema.insert("description".to_owned(), text.into()),
    };
    reduce_below(schema, Detail { text: [detail.text[1]; 2], ..detail });
}

fn reduce_below(schema: &mut Map<String, Value>, detail: Detail) {
    for (keyword, value) in schema {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(named)) => {
                let deeper = Detail { depth: detail.depth.saturating_sub(1), ..detail };
                named.values_mut().for_each(|property| reduce(property, deeper));
            }
            (keyword, value) => {
                for inner in wrapped(keyword, value) {
                    reduce(inner, detail);
                }
                // Branches that are not opened all look the same.
                if let ("anyOf", Value::Array(branches)) = (keyword, value) {
                    branches.dedup();
                }
            }
        }
    }
}
