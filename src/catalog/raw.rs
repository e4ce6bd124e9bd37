//! `_raw`: a query and a body that are not checked against the description, for where it is wrong.
//!
//! It must not become a way round the gate, which decides by method and path. So it sets neither of those, no header,
//! and no parameter that a credential or the base URL sets.

use std::sync::LazyLock;

use serde_json::{Map, Value, json};
use url::form_urlencoded;

use super::body::essence;
use super::input::{ArgumentError, ArgumentErrors};
use super::values::Payload;
use super::{Argument, Destination, Endpoint, Format, Input, Values};
use crate::json::JsonLimits;
use crate::net::media_type::{self, BYTES, FORM, JSON};
use crate::openapi::quirks::json_lines;
use crate::openapi::{Description, Location, Meter, Schema, SchemeKind, Shape};

pub const RAW: &str = "_raw";

/// The parameters by which frameworks let one method stand for another.
const METHOD_OVERRIDES: [&str; 7] = [
    "_method",
    "_httpmethod",
    "$httpmethod",
    "x-http-method-override",
    "x-http-method",
    "x-method-override",
    "_x-http-method-override",
];

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum RawError {
    #[error("`_raw` is not allowed here. The operator can allow it with --allow-raw.")]
    NotAllowed,
    #[error("`_raw` cannot change the method, as `{0}` would.")]
    MethodOverride(String),
    #[error("`_raw.query` cannot set `{0}`, which is for a credential or the base URL to set.")]
    Reserved(String),
    #[error("`_raw.body` is the whole body, so `{0}` cannot be given beside it.")]
    BesideBody(String),
    #[error("`_raw.content_type` has to be one media type, such as application/json.")]
    NotAMediaType,
    #[error("`_raw.content_type` needs a body.")]
    NoBody,
    #[error(
        "`_raw.body` could name a file or be data. Set `_raw.content_type` to the file's type, \
         such as application/octet-stream, or to application/json for data."
    )]
    FileOrData,
    #[error("This body cannot be sent as {0}. Change it, or `_raw.content_type`.")]
    Unfit(String),
}

/// That an endpoint's tool takes `_raw`.
pub struct RawAccess {
    /// Query parameters that it may not set.
    reserved: Vec<String>,
}

fn schema() -> Value {
    json!({
        "type": "object",
        "description": "Only where the other arguments cannot say what the service needs. It is sent unchecked.",
        "properties": {
            "query": {"type": "object", "description": "Query parameters to add or replace"},
            "body": {"description": "The whole body, in place of its own arguments. It may be a file, or a form with files."},
            "content_type": {"type": "string"},
        },
        "additionalProperties": false,
    })
}

pub(super) fn shape(meter: &Meter) -> Shape<'_> {
    static SCHEMA: LazyLock<Option<Schema>> = LazyLock::new(|| Schema::from_value(&schema()).ok());
    SCHEMA.as_ref().map(|schema| schema.read(meter)).unwrap_or_default()
}

/// The parts of a call's `_raw`.
#[derive(Default)]
pub(super) struct Raw {
    pub query: Map<String, Value>,
    pub body: Option<Value>,
    content_type: Option<String>,
}

impl Raw {
    fn read(value: Value) -> Result<Self, ArgumentErrors> {
        static INPUT: LazyLock<Input> = LazyLock::new(|| Input::new(json!({"properties": {RAW: schema()}})));
        let mut checked =
            INPUT.check_with(Map::from_iter([(RAW.to_owned(), value)]), Some(&mut Vec::new()), &|_| false)?;
        let mut take =
            |name| checked.get_mut(RAW)?.get_mut(name).map(Value::take).filter(|it| !it.is_null() && it != "");
        Ok(Self {
            query: if let Some(Value::Object(query)) = take("query") { query } else { Map::new() },
            body: take("body"),
            content_type: take("content_type").and_then(|it| Some(it.as_str()?.trim().to_owned())),
        })
    }

    /// Whether it stands in for this argument.
    pub fn replaces(&self, argument: &Argument) -> bool {
        match &argument.destination {
            Destination::Parameter(it) => it.location == Location::Query && self.query.contains_key(&it.name),
            Destination::Field | Destination::Body | Destination::ContentType => self.body.is_some(),
        }
    }
}

impl Endpoint {
    /// Lets its generated tool take `_raw`, unless an argument has that name.
    pub(super) fn allow_raw(&mut self, description: &Description) {
        let keys = description.schemes.iter().filter_map(|scheme| match &scheme.kind {
            SchemeKind::ApiKey { location: Location::Query, name } => Some(name.as_str()),
            _ => None,
        });
        let is_offered = |name: &&str| self.arguments.iter().filter_map(Argument::parameter).any(|it| it.name == *name);
        let query = self.operation.parameters.iter().filter(|parameter| parameter.location == Location::Query);
        let others = query.map(|parameter| parameter.name.as_str()).chain(["access_token"]);
        let reserved = keys.chain(others.filter(|name| !is_offered(name))).map(str::to_owned).collect();
        self.raw = (!self.has_argument(RAW)).then_some(RawAccess { reserved });
    }

    pub fn has_argument(&self, name: &str) -> bool {
        self.arguments.iter().any(|argument| argument.name == name)
    }

    /// Like `bind`, for a call of its generated tool. That may have `_raw`, and a refusal says how to go on.
    pub fn bind_call(&self, mut arguments: Map<String, Value>) -> Result<Values<'_>, ArgumentErrors> {
        let given =
            if arguments.contains_key(RAW) && !self.has_argument(RAW) { arguments.shift_remove(RAW) } else { None };
        match (given.filter(|raw| !raw.is_null()), &self.raw) {
            (None, _) => self.bind(arguments).map_err(|errors| self.with_hints(errors)),
            (Some(_), None) => Err(ArgumentError::from(RawError::NotAllowed).into()),
            (Some(raw), Some(access)) => {
                let raw = Raw::read(raw)?;
                self.check_raw(&raw, access, &arguments).map_err(ArgumentError::from)?;
                let mut values = self.bind_beside(arguments, &raw).map_err(|errors| self.with_hints(errors))?;
                if raw.body.is_some() || raw.content_type.is_some() {
                    let body = raw.body.or(values.body.take().map(|payload| payload.value));
                    values.body = Some(self.raw_payload(body, raw.content_type)?);
                }
                // Null takes a parameter away.
                values.raw_query = raw.query.into_iter().filter(|(_, value)| !value.is_null()).collect();
                Ok(values)
            }
        }
    }

    fn check_raw(&self, raw: &Raw, access: &RawAccess, arguments: &Map<String, Value>) -> Result<(), RawError> {
        refuse_method_override(raw.query.keys())?;
        let is_reserved = |name: &&String| access.reserved.iter().any(|reserved| is_same_parameter(reserved, name));
        if let Some(name) = raw.query.keys().find(is_reserved) {
            return Err(RawError::Reserved(name.clone()));
        }
        let is_in_body = |argument: &&Argument| argument.parameter().is_none_or(|parameter| self.is_upload(parameter));
        let mut beside = self.arguments.iter().filter(is_in_body).filter(|_| raw.body.is_some());
        match beside.find(|argument| arguments.get(&argument.name).is_some_and(|value| !value.is_null())) {
            Some(argument) => Err(RawError::BesideBody(argument.name.clone())),
            None => Ok(()),
        }
    }

    fn raw_payload(&self, body: Option<Value>, content_type: Option<String>) -> Result<Payload<'_>, ArgumentError> {
        let mut value = body.ok_or(RawError::NoBody)?;
        let is_upload = self.variants.iter().any(|variant| variant.format == Format::File) && self.is_file(&value);
        let described = self.variants.iter().find(|variant| (variant.format == Format::File) == is_upload);
        if content_type.is_none() && described.is_none() && self.names_file(&value) {
            return Err(RawError::FileOrData.into());
        }
        let media_type = content_type.unwrap_or_else(|| described.map_or(JSON, |it| &it.media_type).to_owned());
        // A server may go by either type of a list.
        if !media_type::is_well_formed(&media_type) || media_type.contains(',') {
            return Err(RawError::NotAMediaType.into());
        }
        let kind = essence(&media_type);
        let takes_fields = kind == FORM || kind.starts_with("multipart/");
        if takes_fields || media_type::is_json(&kind) {
            value = JsonLimits::default().structure(value.as_str().unwrap_or_default())?.unwrap_or(value);
        }
        let format = match &value {
            _ if media_type::is_json(&kind) => Format::Json,
            Value::Object(_) if kind == FORM => Format::Form,
            Value::Object(_) if takes_fields => Format::Multipart,
            Value::String(text) if kind == FORM => {
                let pairs = text.replace(';', "&");
                refuse_method_override(form_urlencoded::parse(pairs.as_bytes()).map(|(name, _)| name))?;
                Format::Text
            }
            Value::Array(lines) if json_lines::is_media_type(&kind) => {
                value = json_lines::write(lines, &kind).into();
                Format::Text
            }
            Value::String(_) if !takes_fields => Format::Text,
            // A file has a type of its own, which could make a form of it.
            _ if self.is_file(&value) && !takes_fields => Format::File,
            _ => return Err(RawError::Unfit(media_type).into()),
        };
        if let Value::Object(fields) = &mut value {
            refuse_method_override(fields.keys())?;
            if format == Format::File {
                let own =
                    fields.get("content_type").and_then(Value::as_str).filter(|_| kind == BYTES).unwrap_or(&media_type);
                let has_fields =
                    |kind: &str| kind == FORM || kind.starts_with("multipart/") || media_type::is_json(kind);
                if own.contains(',') || has_fields(&essence(own)) {
                    return Err(RawError::Unfit(own.to_owned()).into());
                }
                fields.insert("content_type".to_owned(), own.to_owned().into());
            }
        }
        // A form keeps the styles that the description gives its fields.
        let content = self.variants.iter().find(|variant| variant.essence() == kind).map(|variant| &variant.content);
        Ok(self.undescribed(content, media_type, format, value))
    }

    fn with_hints(&self, mut errors: ArgumentErrors) -> ArgumentErrors {
        let is_about = |argument: &Argument, path: &str| {
            path.strip_prefix(&argument.name).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
        };
        let argument_at = |path: &str| self.arguments.iter().find(|argument| is_about(argument, path));
        let has_fields = self.arguments.iter().any(|argument| matches!(argument.destination, Destination::Field));
        let may_filter = !has_fields || self.attributes.effect.is_read() || self.operation.method != http::Method::POST;
        let filter = errors.iter().find_map(|error| match error {
            ArgumentError::Unknown { path, .. } if may_filter && argument_at(path).is_none() => Some(path.clone()),
            _ => None,
        });
        let can_help = errors.iter().any(|error| match error.path() {
            Some(path) => {
                argument_at(path).and_then(Argument::parameter).is_none_or(|it| it.location == Location::Query)
            }
            None => matches!(error, ArgumentError::MediaType(_) | ArgumentError::MixedFields(_)),
        });
        if let Some(filter) = filter {
            errors.add_hint(format!(
                "If `{filter}` is meant as a filter, do not repeat the call without it: it would then apply to everything."
            ));
        }
        if can_help && !self.is_guarded {
            let way_out = if self.raw.is_some() {
                "give the query or the body in `_raw`"
            } else {
                "the operator can allow unchecked values with --allow-raw"
            };
            errors.add_hint(format!("If the service takes this and its description is wrong, {way_out}."));
        }
        errors
    }
}

fn refuse_method_override(names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<(), RawError> {
    // A name of brackets alone would let the keys below it be read as names.
    let overrides =
        |name: &str| normalized(name).is_empty() || METHOD_OVERRIDES.iter().any(|known| is_same_parameter(known, name));
    let found = names.into_iter().find(|name| overrides(name.as_ref()));
    found.map_or(Ok(()), |name| Err(RawError::MethodOverride(name.as_ref().to_owned())))
}

/// Whether a server may take the two names for one parameter.
pub fn is_same_parameter(one: &str, other: &str) -> bool {
    normalized(one) == normalized(other)
}

/// ASP.NET ignores case, Rack and PHP read `key[]` as `key`, and PHP reads a dot or a space as `_`.
fn normalized(name: &str) -> String {
    let stem = name.trim_start_matches([' ', '[', ']']).split(['[', ']', '\0']).next().unwrap_or_default();
    stem.trim_end().to_lowercase().replace(['.', ' ', '-'], "_")
}
