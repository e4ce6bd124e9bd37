//! A call's flat arguments, checked and sorted into parameters and a body.

use std::borrow::Cow;

use http::Method;
use serde_json::{Map, Value};

use super::body::{BodyVariant, FILE_FIELDS, Format, essence};
use super::input::ArgumentError;
use super::raw::Raw;
use super::{Argument, ArgumentErrors, Destination, Endpoint};
use crate::json::JsonLimits;
use crate::net::media_type::MULTIPART;
use crate::openapi::quirks::json_lines;
use crate::openapi::{Content, Parameter, Quirk, Types};

/// How many of the fields that were left out a note names.
const MAX_NAMED: usize = 30;

/// What a request is built from. Each value fits its schema, but for those from `_raw`.
#[derive(Default)]
pub struct Values<'a> {
    /// None is null.
    pub parameters: Vec<(&'a Parameter, Value)>,
    pub raw_query: Vec<(String, Value)>,
    pub body: Option<Payload<'a>>,
    /// The paths of the body's fields that were given as blanks, and are not sent.
    pub left_out: Vec<String>,
}

pub struct Payload<'a> {
    pub content: Cow<'a, Content>,
    /// With no wildcard.
    pub media_type: Cow<'a, str>,
    pub format: Format,
    /// The fields of a multipart form that may hold a file object or a list of them. Under a union they may also hold
    /// a plain value.
    pub files: Cow<'a, [String]>,
    pub value: Value,
}

impl Values<'_> {
    /// What the result has to say about how the arguments were read.
    pub fn note(&self) -> Option<String> {
        let names: Vec<_> = self.left_out.iter().take(MAX_NAMED).map(|path| format!("`{path}`")).collect();
        let more = if self.left_out.len() > MAX_NAMED { " and more" } else { "" };
        let note = || format!("Left out of the body, as they cannot be null or empty: {}{more}.", names.join(", "));
        (!names.is_empty()).then(note)
    }
}

impl<'a> Payload<'a> {
    pub fn new(content: &'a Content, media_type: &'a str, format: Format, value: Value) -> Self {
        Self { content: Cow::Borrowed(content), media_type: media_type.into(), format, files: Cow::default(), value }
    }
}

impl Endpoint {
    pub fn bind(&self, arguments: Map<String, Value>) -> Result<Values<'_>, ArgumentErrors> {
        self.bind_beside(arguments, &Raw::default())
    }

    /// The arguments that `raw` replaces are neither needed nor sent.
    pub(super) fn bind_beside(
        &self,
        mut arguments: Map<String, Value>,
        raw: &Raw,
    ) -> Result<Values<'_>, ArgumentErrors> {
        for argument in &self.arguments {
            // Only a body can carry a null. Elsewhere it is how models say that they give nothing.
            let takes_null = match argument.destination {
                Destination::Field => true,
                Destination::Body => self.requires_body(),
                Destination::Parameter(_) | Destination::ContentType => false,
            };
            if raw.replaces(argument) || (!takes_null && arguments.get(&argument.name).is_some_and(Value::is_null)) {
                arguments.shift_remove(&argument.name);
            }
        }
        let nulls = self.body_of_nulls(&arguments);
        let excused = |error: &ArgumentError| match error {
            ArgumentError::Missing(name) => self.arguments.iter().any(|it| it.name == *name && raw.replaces(it)),
            ArgumentError::Null { .. } => nulls.is_some(),
            _ => false,
        };
        let mut values = Values::default();
        let mut arguments = self.input().check_with(arguments, Some(&mut values.left_out), &excused)?;
        if let Some(nulls) = nulls {
            arguments.extend(nulls);
            values.left_out.clear();
        }

        let (mut whole, mut chosen, mut flat, mut uploads) = (None, None, false, Map::new());
        for Argument { name, destination } in &self.arguments {
            if !matches!(destination, Destination::Field) {
                values.left_out.retain(|path| path != name);
            }
            let mut take = || arguments.shift_remove(name);
            match destination {
                Destination::Parameter(parameter) => {
                    match take().filter(|value| !value.is_null()).or_else(|| parameter.sent_default.clone()) {
                        // Spring binds the fields of such an object from the form too.
                        Some(value) if self.is_upload(parameter) => match (self.is_file(&value), value) {
                            (false, Value::Object(fields)) => uploads.extend(fields),
                            (_, files) => drop(uploads.insert(parameter.name.clone(), files)),
                        },
                        value => values.parameters.extend(value.map(|value| (&**parameter, value))),
                    }
                }
                Destination::Body => whole = take(),
                Destination::ContentType => chosen = take(),
                Destination::Field => flat = true,
            }
        }
        if raw.body.is_some() {
            return Ok(values);
        }
        let chosen = chosen.as_ref().and_then(Value::as_str);
        let fields = (flat && (self.requires_body() || !arguments.is_empty())).then_some(Value::Object(arguments));
        let body = whole.or(fields).map(|value| self.payload(value, chosen, flat)).transpose()?;
        values.body = if uploads.is_empty() {
            body.or_else(|| self.empty_payload(chosen))
        } else {
            Some(self.with_uploads(body, uploads)?)
        };
        Ok(values)
    }

    /// The body's arguments, where they hold nothing but nulls. In a PUT or a PATCH, that can only mean "clear these".
    fn body_of_nulls(&self, arguments: &Map<String, Value>) -> Option<Map<String, Value>> {
        fn is_nulls(value: &Value) -> bool {
            value.is_null() || value.as_object().is_some_and(|it| !it.is_empty() && it.values().all(is_nulls))
        }
        if self.operation.method != Method::PUT && self.operation.method != Method::PATCH {
            return None;
        }
        let mut nulls = Map::new();
        for Argument { name, destination } in &self.arguments {
            match (destination, arguments.get(name)) {
                (Destination::Body, Some(Value::Null)) => return None,
                (Destination::Field | Destination::Body, Some(value)) => {
                    nulls.insert(name.clone(), Some(value).filter(|value| is_nulls(value))?.clone());
                }
                _ => {}
            }
        }
        Some(nulls).filter(|nulls| !nulls.is_empty())
    }

    fn empty_payload(&self, chosen: Option<&str>) -> Option<Payload<'_>> {
        let content = self.empty_body.as_ref().filter(|it| chosen.is_none_or(|chosen| chosen == it.media_type))?;
        Some(Payload::new(content, &content.media_type, Format::Json, Map::new().into()))
    }

    fn payload(&self, mut value: Value, chosen: Option<&str>, flat: bool) -> Result<Payload<'_>, ArgumentErrors> {
        let variant = self.variant(&value, chosen, flat)?;
        // The schema cannot ask for the fields of a body that may be left out, or that has several forms.
        if flat && (!self.requires_body() || self.variants.len() > 1) {
            let missing = self.missing_fields(variant, &value);
            ArgumentErrors::any(missing.map(|name| ArgumentError::MissingInBody(name.to_owned())))?;
        }
        let is_lines = variant.quirks.has(Quirk::JsonLinesBody);
        // With no schema nothing else tells that a client has made a string of the JSON.
        if is_lines || (variant.format == Format::Json && variant.takes_anything) {
            let parsed =
                JsonLimits::default().structure(value.as_str().unwrap_or_default()).map_err(ArgumentError::from)?;
            let is_list_of_objects = |it: &Value| it.as_array().is_some_and(|lines| lines.iter().all(Value::is_object));
            value = parsed.filter(|parsed| !is_lines || is_list_of_objects(parsed)).unwrap_or(value);
        }
        if let Some(lines) = value.as_array().filter(|_| is_lines) {
            value = json_lines::write(lines, &variant.essence()).into();
        }
        let BodyVariant { content, media_type, format, files, .. } = variant;
        Ok(Payload { files: files.into(), ..Payload::new(content, media_type, *format, value) })
    }

    fn missing_fields<'a>(&'a self, variant: &'a BodyVariant, body: &'a Value) -> impl Iterator<Item = &'a str> {
        let fields = self.arguments.iter().filter(|argument| matches!(argument.destination, Destination::Field));
        let names = fields.map(|argument| argument.name.as_str());
        names.filter(|name| body.get(name).is_none() && variant.required.iter().any(|required| required == name))
    }

    fn variant(&self, value: &Value, chosen: Option<&str>, flat: bool) -> Result<&BodyVariant, ArgumentError> {
        if let [only] = self.variants.as_slice() {
            return Ok(only);
        }
        let named = self.variants.iter().filter(|variant| chosen.is_none_or(|chosen| chosen == variant.media_type));
        let fitting = named.filter(|variant| {
            (variant.types.is_empty() || !variant.types.and(Types::of(value)).is_empty())
                && (variant.format != Format::File || self.is_file(value))
                && (variant.format == Format::Multipart || !self.has_upload(value))
        });
        let lacks_a_field = |variant: &BodyVariant| {
            let is_own = |name| variant.fields.contains(name) || variant.required.contains(name);
            !variant.fields.is_empty() && value.as_object().is_some_and(|given| !given.keys().all(is_own))
        };
        let file_type = value.get("content_type").and_then(Value::as_str);
        let file_type =
            file_type.or_else(|| mime_guess::from_path(value.get("path")?.as_str()?).first_raw()).map(essence);
        let best = fitting.min_by_key(|variant| {
            let rank = match variant.format {
                Format::File if file_type == Some(variant.essence()) => 0,
                // `{"text": …}` alone may as well be JSON.
                Format::File if value.get("text").is_none() || value.as_object().is_some_and(|it| it.len() > 1) => 1,
                _ => 2,
            };
            (rank, lacks_a_field(variant), flat && self.missing_fields(variant, value).next().is_some())
        });
        let best =
            best.ok_or_else(|| ArgumentError::MediaType(chosen.unwrap_or("any of its media types").to_owned()))?;
        let groups = (flat && chosen.is_none() && lacks_a_field(best)).then(|| self.field_groups()).flatten();
        groups.map_or(Ok(best), |groups| Err(ArgumentError::MixedFields(groups)))
    }

    fn has_upload(&self, body: &Value) -> bool {
        let mut given = self.variants.iter().flat_map(|variant| &variant.files).filter_map(|field| body.get(field));
        given.any(|value| self.holds_file(value))
    }

    pub(super) fn is_file(&self, value: &Value) -> bool {
        let has_content = |file: &Map<String, Value>| {
            file.keys().all(|key| FILE_FIELDS.contains(&key.as_str()))
                && (file.contains_key("base64") || file.contains_key("text"))
        };
        value.as_object().is_some_and(has_content) || self.names_file(value)
    }

    fn holds_file(&self, value: &Value) -> bool {
        self.is_file(value) || value.as_array().is_some_and(|items| items.iter().any(|item| self.is_file(item)))
    }

    /// A multipart form of the body's fields, and of the files that are described as query parameters.
    fn with_uploads<'a>(
        &self,
        body: Option<Payload<'a>>,
        mut uploads: Map<String, Value>,
    ) -> Result<Payload<'a>, ArgumentError> {
        let (content, value) = body.map(|body| (body.content, body.value)).unzip();
        match value.map(|value| (self.is_file(&value), value)) {
            Some((false, Value::Object(fields))) => uploads.extend(fields),
            Some(_) => return Err(ArgumentError::MediaType(MULTIPART.to_owned())),
            None => {}
        }
        let form = self.undescribed(None, MULTIPART.to_owned(), Format::Multipart, uploads.into());
        Ok(Payload { content: content.unwrap_or(form.content), ..form })
    }

    /// A body whose files are known only by their values.
    pub(super) fn undescribed<'a>(
        &self,
        content: Option<&'a Content>,
        media_type: String,
        format: Format,
        value: Value,
    ) -> Payload<'a> {
        let bare = || Cow::Owned(Content { media_type: media_type.clone(), schema: None, fields: Vec::new() });
        let fields = value.as_object().into_iter().flatten().filter(|_| format == Format::Multipart);
        let files = fields.filter(|(_, field)| self.holds_file(field)).map(|(name, _)| name.clone()).collect();
        let content = content.map_or_else(bare, Cow::Borrowed);
        Payload { content, media_type: media_type.into(), format, files, value }
    }
}
