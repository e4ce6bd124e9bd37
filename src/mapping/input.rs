//! The arguments that a tool takes.

use serde_json::{Map, Value};

use crate::text::nearest::UnknownName;

/// The JSON Schema of an object, and the values for arguments that are left out.
#[derive(Clone, Default)]
pub struct InputSchema {
    pub schema: Map<String, Value>,
    pub defaults: Vec<(String, Value)>,
}

#[derive(Debug, thiserror::Error)]
pub enum InputSchemaError {
    #[error("this is not a JSON Schema: at `{pointer}`, {reason}")]
    Invalid { pointer: String, reason: String },
    #[error("the schema of the arguments has to be of `type: object`")]
    NotAnObject,
    #[error("in `required`: {0}")]
    UnknownRequired(UnknownName),
    #[error("`{0}` leads to none of the document's `components.inputs`")]
    DanglingReference(String),
    #[error("the schema's references go round in a circle")]
    CircularReference,
}

impl InputSchema {
    /// A schema that someone wrote for a tool. Its defaults are meant to be used.
    pub fn declared(schema: Value) -> Result<Self, InputSchemaError> {
        if let Err(error) = jsonschema::draft202012::meta::validate(&schema) {
            return Err(InputSchemaError::Invalid {
                pointer: error.instance_path().to_string(),
                reason: error.to_string(),
            });
        }
        let mut input = Self::of(schema);
        if input.schema.get("type").is_some_and(|kind| kind != "object") {
            return Err(InputSchemaError::NotAnObject);
        }
        if let Some(name) = input.required().find(|name| input.property(name).is_none()) {
            return Err(InputSchemaError::UnknownRequired(input.unknown(name)));
        }
        let defaults = input.properties().filter_map(|(name, one)| Some((name.clone(), one.get("default")?.clone())));
        input.defaults = defaults.filter(|(_, value)| !value.is_null()).collect();
        if let Some(Value::Array(required)) = input.schema.get_mut("required") {
            required.retain(|name| input.defaults.iter().all(|(defaulted, _)| name != defaulted));
        }
        Ok(input)
    }

    pub fn of(schema: Value) -> Self {
        Self { schema: if let Value::Object(schema) = schema { schema } else { Map::new() }, defaults: Vec::new() }
    }

    pub fn properties(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.schema.get("properties").and_then(Value::as_object).into_iter().flatten()
    }

    pub fn property(&self, name: &str) -> Option<&Value> {
        self.schema.get("properties")?.get(name)
    }

    pub fn names(&self) -> impl Iterator<Item = String> {
        self.properties().map(|(name, _)| name.clone())
    }

    pub fn required(&self) -> impl Iterator<Item = &str> {
        self.schema.get("required").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str)
    }

    pub fn requires(&self, name: &str) -> bool {
        self.required().any(|required| required == name)
    }

    pub fn unknown(&self, name: &str) -> UnknownName {
        UnknownName::new("argument", name, self.properties().map(|(name, _)| name.as_str()))
    }

    /// Adds an argument, unless there is one of that name.
    pub fn add(&mut self, name: &str, schema: Value, required: bool) {
        if let Value::Object(properties) = self.schema.entry("properties").or_insert(Map::new().into()) {
            properties.entry(name).or_insert(schema);
        }
        if required
            && !self.requires(name)
            && let Value::Array(names) = self.schema.entry("required").or_insert(Value::Array(Vec::new()))
        {
            names.push(name.into());
        }
    }
}
