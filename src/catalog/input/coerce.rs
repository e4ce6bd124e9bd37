//! Coerces a value to the type of its schema, where only one reading fits.
//!
//! Clients send objects and numbers as strings, digit strings as numbers, and `5` as `5.0`. Numbers are handled as
//! text here, so none is rounded.

use serde_json::{Number, Value};

use crate::json::{JsonLimitError, JsonLimits};

/// Exact arithmetic on anything beyond this would let one argument hold up the server.
const MAX_DIGITS: usize = 1000;

pub fn towards(schema: &Value, value: &mut Value, screen: &mut JsonLimits) -> Result<(), JsonLimitError> {
    if !admits(schema, value)
        && let Some(meant) = readings(value, screen)?
            .into_iter()
            .flatten()
            .find(|reading| !has_oversized_number(reading) && admits(schema, reading))
    {
        *value = meant;
    }
    // A value that is described as an object and may be anything.
    if let (Value::String(text), Some([first, _, _, _, _, ..])) =
        (&*value, schema["type"].as_array().map(Vec::as_slice))
        && first == "object"
        && let Some(object) = screen.structure(text)?.filter(|it| it.is_object() && !has_oversized_number(it))
    {
        *value = object;
    }
    if let Value::Number(number) = value
        && let Some(whole) = whole(number).filter(|_| wants_integer(schema))
    {
        *number = whole;
    }
    match value {
        Value::Array(items) => {
            if let Some(schema) = schema.get("items") {
                items.iter_mut().try_for_each(|item| towards(schema, item, screen))?;
            }
        }
        Value::Object(fields) => {
            let (properties, others) = (schema.get("properties"), schema.get("additionalProperties"));
            for (name, field) in fields {
                if let Some(schema) = properties.and_then(|properties| properties.get(name)).or(others) {
                    towards(schema, field, screen)?;
                }
            }
        }
        _ => return Ok(()),
    }
    let mut possible = branches(schema).iter().filter(|branch| admits(branch, value) && is_tagged_as(branch, value));
    if let (Some(only), None) = (possible.next(), possible.next()) {
        towards(only, value, screen)?;
    }
    Ok(())
}

pub fn branches(schema: &Value) -> &[Value] {
    schema.get("anyOf").or_else(|| schema.get("oneOf")).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// Whether the value is of a kind that the schema takes. What is inside it does not count.
pub fn admits(schema: &Value, value: &Value) -> bool {
    let is = |name: &Value| match (name.as_str().unwrap_or_default(), value) {
        ("integer", Value::Number(number)) => !is_decimal(number) || whole(number).is_some(),
        (name, value) => name == type_name(value),
    };
    let is_typed =
        schema.get("type").is_none_or(|names| names.as_array().map_or_else(|| is(names), |names| names.iter().any(is)));
    let choices = schema.get("enum").and_then(Value::as_array);
    let is_listed = choices.is_none_or(|choices| {
        choices.iter().any(|choice| choice == value || (choice.is_number() && value.is_number()))
    });
    is_typed
        && is_listed
        && (branches(schema).is_empty() || branches(schema).iter().any(|branch| admits(branch, value)))
}

/// Whether an object has what a branch requires, and the right value in each field that has a single one.
pub fn is_tagged_as(branch: &Value, value: &Value) -> bool {
    let Some(fields) = value.as_object() else { return true };
    let mut required = branch.get("required").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
    required.all(|name| fields.contains_key(name))
        && fields.iter().all(|(name, field)| {
            let choices = branch.get("properties").and_then(|properties| properties.get(name)?.get("enum")?.as_array());
            choices.is_none_or(|choices| choices.len() > 1 || choices.contains(field))
        })
}

pub fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

/// What else the value may have been meant as, the likeliest first.
fn readings(value: &Value, screen: &mut JsonLimits) -> Result<[Option<Value>; 2], JsonLimitError> {
    let other = match value {
        Value::String(text) if text.trim().eq_ignore_ascii_case("true") => Some(true.into()),
        Value::String(text) if text.trim().eq_ignore_ascii_case("false") => Some(false.into()),
        Value::String(text) => screen.value(text)?.filter(|inner| !inner.is_string()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string().into()),
        _ => None,
    };
    // A string with a comma could be one item or several, and one with a bracket is a broken list.
    let is_one_item = match value {
        Value::String(text) => !text.is_empty() && !text.contains(',') && !text.trim_start().starts_with('['),
        Value::Number(_) | Value::Bool(_) => true,
        _ => false,
    };
    Ok([other, is_one_item.then(|| Value::Array(vec![value.clone()]))])
}

fn wants_integer(schema: &Value) -> bool {
    fn names(schema: &Value, name: &str) -> bool {
        let listed =
            |types: &Value| types == name || types.as_array().is_some_and(|types| types.iter().any(|one| one == name));
        schema.get("type").is_some_and(listed) || branches(schema).iter().any(|branch| names(branch, name))
    }
    names(schema, "integer") && !names(schema, "number")
}

fn is_decimal(number: &Number) -> bool {
    number.as_str().contains(['.', 'e', 'E'])
}

/// `5.0` or `1.5e3` as the integer that it is.
fn whole(number: &Number) -> Option<Number> {
    let text = Some(number.as_str()).filter(|_| is_decimal(number))?;
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (integer, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let fraction = fraction.trim_end_matches('0');
    let zeros =
        exponent.parse::<usize>().ok().filter(|exponent| *exponent <= MAX_DIGITS)?.checked_sub(fraction.len())?;
    let sign = if integer.starts_with('-') { "-" } else { "" };
    match format!("{integer}{fraction}{}", "0".repeat(zeros)).trim_start_matches(['-', '0']) {
        "" => Some(0.into()),
        digits => format!("{sign}{digits}").parse().ok(),
    }
}

pub fn has_oversized_number(value: &Value) -> bool {
    match value {
        Value::Number(number) => {
            let exponent = number.as_str().split_once(['e', 'E']).map(|(_, exponent)| exponent.parse::<isize>());
            number.as_str().len() > MAX_DIGITS
                || exponent
                    .is_some_and(|exponent| !exponent.is_ok_and(|exponent| exponent.unsigned_abs() <= MAX_DIGITS))
        }
        Value::Array(items) => items.iter().any(has_oversized_number),
        Value::Object(fields) => fields.values().any(has_oversized_number),
        _ => false,
    }
}
