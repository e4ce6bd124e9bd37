//! A call's flat arguments, checked and sorted into parameters and a body.

use serde_json::{Map, Value};

use super::body::{BodyVariant, FILE_FIELDS, Format, essence};
use super::input::ArgumentError;
use super::{ArgumentErrors, Destination, Endpoint};
use crate::json::JsonLimits;
use crate::openapi::{Content, Parameter, Types};

/// What a request is built from. Each value fits its schema.
pub struct Values<'a> {
    /// Those that were given. None is null.
    pub parameters: Vec<(&'a Parameter, Value)>,
    pub body: Option<Payload<'a>>,
}

pub struct Payload<'a> {
    pub content: &'a Content,
    /// With no wildcard.
    pub media_type: &'a str,
    pub format: Format,
    /// The fields of a multipart form that may hold a file object or a list of them. Under a union they may also hold
    /// a plain value.
    pub files: &'a [String],
    pub value: Value,
}

impl Endpoint {
    pub fn bind(&self, mut arguments: Map<String, Value>) -> Result<Values<'_>, ArgumentErrors> {
        // Only a body can carry a null. Elsewhere it is how models say that they give nothing.
        if arguments.values().any(Value::is_null) {
            let outside_body = self.arguments.iter().filter(|argument| match argument.destination {
                Destination::Field => false,
                Destination::Body => !self.requires_body(),
                Destination::Parameter(_) | Destination::ContentType => true,
            });
            for name in outside_body.map(|argument| &argument.name) {
                if arguments.get(name).is_some_and(Value::is_null) {
                    arguments.shift_remove(name);
                }
            }
        }
        let mut arguments = self.input().check(arguments)?;
        let mut parameters = Vec::with_capacity(arguments.len());
        let (mut whole, mut chosen, mut flat) = (None, None, false);
        for argument in &self.arguments {
            let mut take = || arguments.shift_remove(&argument.name);
            match &argument.destination {
                Destination::Parameter(parameter) => parameters.extend(take().map(|value| (&**parameter, value))),
                Destination::Body => whole = take(),
                Destination::ContentType => chosen = take(),
                Destination::Field => flat = true,
            }
        }
        let fields = (flat && (self.requires_body() || !arguments.is_empty())).then_some(Value::Object(arguments));
        let body = whole.or(fields).map(|value| self.payload(value, chosen.as_ref().and_then(Value::as_str), flat));
        Ok(Values { parameters, body: body.transpose()? })
    }

    fn payload(&self, mut value: Value, chosen: Option<&str>, flat: bool) -> Result<Payload<'_>, ArgumentErrors> {
        let variant = self.variant(&value, chosen)?;
        // The schema cannot ask for the fields of a body that may be left out, or that has several forms.
        if flat && (!self.requires_body() || self.variants.len() > 1) {
            let fields = self.arguments.iter().filter(|argument| matches!(argument.destination, Destination::Field));
            let missing = fields
                .map(|argument| argument.name.as_str())
                .filter(|name| value.get(name).is_none() && variant.required.iter().any(|required| required == name));
            ArgumentErrors::any(missing.map(|name| ArgumentError::MissingInBody(name.to_owned())))?;
        }
        // With no schema nothing else tells that a client has made a string of the JSON.
        if variant.format == Format::Json && variant.takes_anything {
            value = JsonLimits::default()
                .structure(value.as_str().unwrap_or_default())
                .map_err(ArgumentError::from)?
                .unwrap_or(value);
        }
        let BodyVariant { content, media_type, format, files, .. } = variant;
        Ok(Payload { content, media_type, format: *format, files, value })
    }

    fn variant(&self, value: &Value, chosen: Option<&str>) -> Result<&BodyVariant, ArgumentError> {
        if let [only] = self.variants.as_slice() {
            return Ok(only);
        }
        let named = self.variants.iter().filter(|variant| chosen.is_none_or(|chosen| chosen == variant.media_type));
        let fitting = named.filter(|variant| {
            (variant.types.is_empty() || !variant.types.and(Types::of(value)).is_empty())
                && (variant.format != Format::File || self.is_file(value))
                && (variant.format == Format::Multipart || !self.has_upload(value))
        });
        let file_type = value.get("content_type").and_then(Value::as_str);
        let file_type =
            file_type.or_else(|| mime_guess::from_path(value.get("path")?.as_str()?).first_raw()).map(essence);
        let best = fitting.min_by_key(|variant| match variant.format {
            Format::File if file_type == Some(variant.essence()) => 0,
            Format::File if value.get("base64").is_some() || value.get("filename").is_some() => 1,
            Format::File if self.names_file(value) => 1,
            _ => 2,
        });
        best.ok_or_else(|| ArgumentError::MediaType(chosen.unwrap_or("any of its media types").to_owned()))
    }

    fn has_upload(&self, body: &Value) -> bool {
        let mut given = self.variants.iter().flat_map(|variant| &variant.files).filter_map(|field| body.get(field));
        given.any(|value| self.is_file(value) || value.as_array().into_iter().flatten().any(|item| self.is_file(item)))
    }

    fn is_file(&self, value: &Value) -> bool {
        is_file(value) || self.names_file(value)
    }
}

fn is_file(value: &Value) -> bool {
    value.as_object().is_some_and(|file| {
        file.keys().all(|key| FILE_FIELDS.contains(&key.as_str()))
            && (file.contains_key("base64") || file.contains_key("text"))
    })
}
