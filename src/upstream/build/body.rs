//! A payload into bytes and their media type.

use std::borrow::Cow;

use bytes::Bytes;
use http::HeaderValue;
use serde_json::Value;

use super::file::File;
use super::style::{self, Emit, Escape};
use super::{BuildError, ValueError, headers, multipart};
use crate::catalog::{Format, Payload};
use crate::net::media_type;
use crate::openapi::{Content, Encoding};

/// What a error in the body as a whole is reported under.
pub const NAME: &str = "body";

pub fn encode(payload: &Payload) -> Result<(HeaderValue, Bytes), BuildError> {
    let (media_type, bytes): (Cow<str>, _) = match (payload.format, &payload.value) {
        (Format::Json, value) => (payload.media_type.as_ref().into(), value.to_string().into_bytes()),
        (Format::Form, Value::Object(fields)) => (payload.media_type.as_ref().into(), form(&payload.content, fields)?),
        (Format::Form | Format::Text, value) => text(&payload.media_type, value).map_err(|error| error.of(NAME))?,
        (Format::Multipart, _) => multipart::encode(payload).map(|(media_type, bytes)| (media_type.into(), bytes))?,
        (Format::File, value) => {
            let file = File::read(value).map_err(|error| error.of(NAME))?;
            (file.media_type(&payload.content.media_type).into(), file.bytes.into_owned())
        }
    };
    Ok((headers::value(&media_type).map_err(|error| error.of("content_type"))?, bytes.into()))
}

pub fn encoding_of<'a>(content: &'a Content, field: &str) -> Option<&'a Encoding> {
    content.fields.iter().find(|(name, _)| name == field).map(|(_, encoding)| encoding)
}

fn form(content: &Content, fields: &serde_json::Map<String, Value>) -> Result<Vec<u8>, BuildError> {
    let mut body = String::new();
    let mut add = |name: &str, value: &str| {
        let separator = if body.is_empty() { "" } else { "&" };
        body.extend([separator, name, "=", value]);
        Ok(())
    };
    for (name, value) in fields {
        form_field(name, value, encoding_of(content, name), &mut add).map_err(|error| error.of(name))?;
    }
    Ok(body.into_bytes())
}

/// Where a field has no encoding, OpenAPI repeats it for each item of a list, and writes an object as JSON.
pub fn form_field(name: &str, value: &Value, encoding: Option<&Encoding>, emit: &mut Emit) -> Result<(), ValueError> {
    let escape = Escape::Everything;
    match encoding {
        Some(Encoding::Styled(styling)) => style::pairs(name, value, *styling, escape, emit),
        Some(Encoding::Media(media_type)) if media_type::is_json(media_type) => {
            emit(&escape.apply(name), &escape.apply(&value.to_string()))
        }
        _ => {
            style::items(value).iter().try_for_each(|item| emit(&escape.apply(name), &escape.apply(&style::text(item))))
        }
    }
}

fn text<'a>(media_type: &'a str, value: &Value) -> Result<(Cow<'a, str>, Vec<u8>), ValueError> {
    let text = style::text(value);
    let Some(charset) = media_type::charset(media_type) else {
        // Many servers read text that names no charset as Latin-1.
        let is_unclear = media_type.starts_with("text/") && !text.is_ascii();
        let media_type = if is_unclear { format!("{media_type}; charset=utf-8").into() } else { media_type.into() };
        return Ok((media_type, text.into_owned().into_bytes()));
    };
    let encoding = encoding_rs::Encoding::for_label(charset.as_bytes()).unwrap_or(encoding_rs::UTF_8);
    match encoding.encode(&text) {
        (_, _, true) => Err(ValueError::Charset(charset.to_owned())),
        (bytes, used, _) if used == encoding => Ok((media_type.into(), bytes.into_owned())),
        // There is no encoder for UTF-16.
        (bytes, ..) => Ok((format!("{}; charset=utf-8", media_type::essence(media_type)).into(), bytes.into_owned())),
    }
}
