//! Checks a call's arguments against a tool's input schema: coerce, then validate.

mod blanks;
mod coerce;
mod error;

use jsonschema::{Draft, Keyword, ValidationError, Validator};
use serde_json::{Map, Value};

pub use self::error::{ArgumentError, ArgumentErrors};
use crate::json::JsonLimits;

/// The schema of an object of arguments, compiled.
pub struct Input {
    schema: Value,
    validator: Result<Validator, Box<ValidationError<'static>>>,
}

impl Input {
    pub fn new(mut schema: Value) -> Self {
        let compile = |schema: &Value| {
            // A format is a hint: services take more than its RFC does, such as a time without its zone.
            let options = jsonschema::options().with_draft(Draft::Draft202012).should_validate_formats(false);
            options
                .with_keyword("uniqueItems", |_, on, _| Ok(Box::new(UniqueItems(on == true))))
                .offline()
                .build(schema)
                .map_err(Box::new)
        };
        let validator = compile(&schema).or_else(|_| {
            drop_patterns(&mut schema);
            compile(&schema)
        });
        Self { schema, validator }
    }

    pub fn schema(&self) -> &Value {
        &self.schema
    }

    /// Why the schema cannot be used, if it cannot.
    pub fn compile_error(&self) -> Option<String> {
        self.validator.as_ref().err().map(ToString::to_string)
    }

    /// The arguments as they were meant, or all that is wrong with them. One that the schema does not name is wrong,
    /// unless the schema declares `additionalProperties`.
    pub fn check(&self, arguments: Map<String, Value>) -> Result<Map<String, Value>, ArgumentErrors> {
        self.check_with(arguments, None, &|_| false)
    }

    /// Where there is a list for the paths of those `left_out`, blank values of optional arguments are left out.
    /// Errors that are `excused` do not count.
    pub(super) fn check_with(
        &self,
        arguments: Map<String, Value>,
        left_out: Option<&mut Vec<String>>,
        excused: &dyn Fn(&ArgumentError) -> bool,
    ) -> Result<Map<String, Value>, ArgumentErrors> {
        let validator = self.validator.as_ref().map_err(|error| ArgumentError::UnusableSchema(error.to_string()))?;
        let mut errors = self.unknown(&arguments);
        let mut arguments = Value::Object(arguments);
        if coerce::has_oversized_number(&arguments) {
            return Err(ArgumentError::NumberTooLarge.into());
        }
        coerce::towards(&self.schema, &mut arguments, &mut JsonLimits::default()).map_err(ArgumentError::from)?;
        if !validator.is_valid(&arguments) {
            if let Some(left_out) = left_out {
                *left_out = blanks::clear(&self.schema, &mut arguments);
            }
            errors.extend(error::explain(validator, &self.schema, &arguments, excused));
        }
        ArgumentErrors::any(errors)?;
        Ok(if let Value::Object(arguments) = arguments { arguments } else { Map::new() })
    }

    fn unknown(&self, arguments: &Map<String, Value>) -> Vec<ArgumentError> {
        let known = self.schema.get("properties").and_then(Value::as_object);
        let unknown = arguments.keys().filter(|name| known.is_none_or(|known| !known.contains_key(*name)));
        let unknown = unknown.filter(|_| self.schema.get("additionalProperties").is_none());
        unknown.take(error::MAX_ERRORS).map(|name| error::unknown("", name, known)).collect()
    }
}

/// A pattern may be valid and yet too large for the engine. The service checks it anyway.
fn drop_patterns(schema: &mut Value) {
    match schema {
        Value::Object(keywords) => {
            keywords.retain(|keyword, value| keyword != "pattern" || !value.is_string());
            keywords.values_mut().for_each(drop_patterns);
        }
        Value::Array(schemas) => schemas.iter_mut().for_each(drop_patterns),
        _ => {}
    }
}

/// `uniqueItems`, by hashing each item's text. jsonschema hashes a number as a float and then compares exactly, which
/// takes minutes for a few hundred numbers that round to the same one.
struct UniqueItems(bool);

impl<'i> Keyword<'i> for UniqueItems {
    fn validate(&self, value: &'i Value) -> Result<(), ValidationError<'i>> {
        if self.is_valid(value) { Ok(()) } else { Err(ValidationError::custom("holds an item twice")) }
    }

    fn is_valid(&self, value: &'i Value) -> bool {
        let mut seen = std::collections::HashSet::new();
        !self.0 || value.as_array().into_iter().flatten().all(|item| seen.insert(item.to_string()))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn checked(schema: &Value, value: &str) -> Result<String, ArgumentErrors> {
        let input = Input::new(json!({"type": "object", "properties": {"v": schema}}));
        let arguments = serde_json::from_str(&format!(r#"{{"v":{value}}}"#)).unwrap();
        input.check(arguments).map(|arguments| arguments["v"].to_string())
    }

    #[test]
    fn a_value_with_one_reading_is_coerced_and_keeps_its_digits() {
        let object_or_empty =
            json!({"anyOf": [{"type": "object", "properties": {"n": {"type": "integer"}}}, {"enum": [""]}]});
        for (schema, given, meant) in [
            (json!({"type": "integer"}), r#""90071992547409931""#, "90071992547409931"),
            (json!({"type": "integer"}), "5.0", "5"),
            (json!({"type": "integer"}), "1.5e3", "1500"),
            (json!({"type": "number"}), r#""0.10""#, "0.10"),
            (json!({"type": "boolean"}), r#""False""#, "false"),
            (json!({"type": "string"}), "12345", r#""12345""#),
            (json!({"type": ["string", "integer"]}), r#""7""#, r#""7""#),
            (json!({"enum": [1, 2]}), r#""2""#, "2"),
            (json!({"type": "array", "items": {"type": "integer"}}), r#""[\"1\", 2]""#, "[1,2]"),
            (json!({"type": "array", "items": {"type": "string"}}), r#""bug""#, r#"["bug"]"#),
            (object_or_empty, r#""{\"n\": \"1\"}""#, r#"{"n":1}"#),
        ] {
            assert_eq!(checked(&schema, given).unwrap(), meant, "{schema}");
        }
    }

    #[test]
    fn a_value_that_would_need_a_guess_is_refused() {
        for (schema, given) in [
            (json!({"type": "integer"}), "5.5"),
            (json!({"type": "integer"}), r#""007""#),
            (json!({"type": "integer"}), "1e999999999"),
            (json!({"type": "boolean"}), "1"),
            (json!({"type": "array", "items": {"type": "string"}}), r#""a,b""#),
            (json!({"type": "string"}), "null"),
        ] {
            assert!(checked(&schema, given).is_err(), "{schema} took {given}");
        }
    }

    #[test]
    fn an_error_names_its_path_and_never_repeats_the_value() {
        let item = json!({"type": "object", "properties": {"pin": {"type": "string", "minLength": 8}}, "additionalProperties": false});
        let errors = checked(&json!({"type": "array", "items": item}), r#"[{"pin": "hunter2", "pinn": 1}]"#)
            .unwrap_err()
            .to_string();
        assert!(errors.contains("`v[0].pin` is shorter than 8 characters"), "{errors}");
        assert!(
            errors.contains("`v[0].pinn` is unknown (did you mean `pin`?)") && !errors.contains("hunter2"),
            "{errors}"
        );
    }

    #[test]
    fn numbers_that_round_alike_are_still_unique() {
        let schema = json!({"type": "array", "uniqueItems": true});
        let tiny: Vec<_> = (1..300).map(|number| format!("{number}e-999")).collect();
        assert!(checked(&schema, &format!("[{}]", tiny.join(","))).is_ok());
        assert!(checked(&schema, "[1, 2, 1]").unwrap_err().to_string().contains("`v` holds an item twice."));
    }

    #[test]
    fn a_union_is_explained_by_the_branch_that_was_meant() {
        let schema = json!({"anyOf": [{"type": "string"}, {"type": "object", "required": ["iban"]}]});
        assert!(checked(&schema, "{}").unwrap_err().to_string().contains("`v.iban` is required"));
    }
}
