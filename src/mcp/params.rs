//! The parameters of a request. Each stays raw until its method reads it, so that an error can name it.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::Error;

/// Those of every method.
#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Params<'a> {
    #[serde(borrow, rename = "_meta")]
    raw_meta: Option<&'a RawValue>,
    #[serde(skip)]
    pub meta: Meta<'a>,
    pub name: Option<&'a RawValue>,
    pub uri: Option<&'a RawValue>,
    pub arguments: Option<&'a RawValue>,
    pub request_state: Option<&'a RawValue>,
    pub input_responses: Option<&'a RawValue>,
    pub cursor: Option<&'a RawValue>,
    pub protocol_version: Option<&'a RawValue>,
    pub capabilities: Option<&'a RawValue>,
    pub client_info: Option<&'a RawValue>,
    pub level: Option<&'a RawValue>,
    pub notifications: Option<&'a RawValue>,
    pub request_id: Option<&'a RawValue>,
}

#[derive(Debug, Default, Deserialize)]
pub struct Meta<'a> {
    #[serde(borrow, rename = "io.modelcontextprotocol/protocolVersion")]
    revision: Option<Text<'a>>,
    #[serde(rename = "io.modelcontextprotocol/clientCapabilities")]
    pub capabilities: Option<&'a RawValue>,
    #[serde(rename = "io.modelcontextprotocol/clientInfo")]
    pub client_info: Option<&'a RawValue>,
    #[serde(rename = "io.modelcontextprotocol/logLevel")]
    pub log_level: Option<&'a RawValue>,
    #[serde(rename = "progressToken")]
    pub progress_token: Option<&'a RawValue>,
    pub traceparent: Option<&'a RawValue>,
}

/// A string that is copied only where it holds an escape.
#[derive(Debug, Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a> Params<'a> {
    pub fn parse(params: Option<&'a RawValue>) -> Result<Self, Error> {
        let mut params: Self = object(params, "params").map_err(Error::rejecting)?.unwrap_or_default();
        params.meta = object(params.raw_meta, "_meta").map_err(Error::rejecting)?.unwrap_or_default();
        Ok(params)
    }
}

impl Meta<'_> {
    pub fn revision(&self) -> Option<&str> {
        self.revision.as_ref().map(|name| &*name.0)
    }
}

/// The value, where it is a string.
pub fn text(value: &RawValue) -> Option<Cow<'_, str>> {
    serde_json::from_str(value.get()).ok().map(|Text(text)| text)
}

pub fn required_text<'a>(value: Option<&'a RawValue>, name: &str) -> Result<Cow<'a, str>, Error> {
    value.and_then(text).ok_or_else(|| Error::invalid_params(format!("`{name}` must be a string.")))
}

pub fn optional_text<'a>(value: Option<&'a RawValue>, name: &str) -> Result<Option<Cow<'a, str>>, Error> {
    value.map(|value| required_text(Some(value), name)).transpose()
}

/// An object that is left out reads as an empty one.
pub fn optional_object<'a, T: Deserialize<'a> + Default>(value: Option<&'a RawValue>, name: &str) -> Result<T, Error> {
    object(value, name).map(Option::unwrap_or_default)
}

/// An object that is left as it came.
pub fn raw_object<'a>(value: Option<&'a RawValue>, name: &str) -> Result<Option<&'a RawValue>, Error> {
    match value {
        Some(other) if !other.get().starts_with('{') => {
            Err(Error::invalid_params(format!("`{name}` must be an object.")))
        }
        _ => Ok(value),
    }
}

/// serde would take an array for a struct too, field by field.
pub fn object<'a, T: Deserialize<'a>>(value: Option<&'a RawValue>, name: &str) -> Result<Option<T>, Error> {
    let Some(json) = raw_object(value, name)?.map(RawValue::get) else { return Ok(None) };
    serde_json::from_str(json).map_err(|error| Error::invalid_params(format!("`{name}` cannot be read: {error}.")))
}
