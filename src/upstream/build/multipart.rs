//! An object as `multipart/form-data`.

use std::borrow::Cow;

use memchr::memmem;
use percent_encoding::percent_encode_byte;
use serde_json::Value;

use super::file::File;
use super::style::{self, Escape};
use super::{BuildError, ValueError, body, headers};
use crate::catalog::Payload;
use crate::net::media_type;
use crate::openapi::Encoding;

/// The body, and its media type with the boundary.
pub fn encode(payload: &Payload) -> Result<(String, Vec<u8>), BuildError> {
    let fields = payload.value.as_object().ok_or_else(|| ValueError::NotAnObject.of(body::NAME))?;
    let mut parts = Vec::new();
    for (name, value) in fields {
        // Under a union, a field that may hold a file may also hold a plain value, such as the file's URL.
        let is_upload = payload.files.contains(name) && style::items(value).iter().all(File::is_meant_by);
        let add = if is_upload { add_files } else { add_field };
        add(name, value, body::encoding_of(&payload.content, name), &mut parts).map_err(|error| error.of(name))?;
    }
    let boundary = loop {
        let boundary = format!("tollbridge-{:032x}", fastrand::u128(..));
        if parts.iter().all(|part| memmem::find(&part.bytes, boundary.as_bytes()).is_none()) {
            break boundary;
        }
    };
    let mut body = Vec::with_capacity(parts.iter().map(|part| part.head.len() + part.bytes.len() + 64).sum());
    for Part { head, bytes } in &parts {
        for piece in [b"--", boundary.as_bytes(), b"\r\n", head.as_bytes(), b"\r\n\r\n", bytes, b"\r\n"] {
            body.extend_from_slice(piece);
        }
    }
    body.extend_from_slice(format!("--{boundary}--\r\n").as_bytes());
    Ok((format!("{}; boundary={boundary}", media_type::essence(&payload.media_type)), body))
}

struct Part<'a> {
    head: String,
    bytes: Cow<'a, [u8]>,
}

impl<'a> Part<'a> {
    fn new(
        name: &str,
        filename: Option<&str>,
        media_type: Option<&str>,
        bytes: Cow<'a, [u8]>,
    ) -> Result<Self, ValueError> {
        let mut head = format!("Content-Disposition: form-data; name={}", quoted(name));
        if let Some(filename) = filename {
            head.extend(["; filename=", &quoted(filename)]);
        }
        if let Some(media_type) = media_type {
            headers::value(media_type)?;
            head.extend(["\r\nContent-Type: ", media_type]);
        }
        Ok(Self { head, bytes })
    }

    fn text(name: &str, media_type: Option<&str>, text: &str) -> Result<Self, ValueError> {
        Self::new(name, None, media_type, text.as_bytes().to_vec().into())
    }
}

fn add_files<'a>(
    name: &str,
    value: &'a Value,
    encoding: Option<&'a Encoding>,
    parts: &mut Vec<Part<'a>>,
) -> Result<(), ValueError> {
    let declared = match encoding {
        Some(Encoding::Media(declared)) if declared != media_type::BYTES => declared,
        _ => "*/*",
    };
    for item in style::items(value).iter().filter(|item| !item.is_null()) {
        let file = File::read(item)?;
        // Most servers take a part without a file name for a text field.
        parts.push(Part::new(name, file.name.or(Some(name)), Some(file.media_type(declared)), file.bytes)?);
    }
    Ok(())
}

fn add_field<'a>(
    name: &str,
    value: &'a Value,
    encoding: Option<&'a Encoding>,
    parts: &mut Vec<Part<'a>>,
) -> Result<(), ValueError> {
    let declared = match encoding {
        Some(Encoding::Styled(styling)) => {
            let mut add = |name: &str, text: &str| Part::text(name, None, text).map(|part| parts.push(part));
            return style::pairs(name, value, *styling, Escape::Nothing, &mut add);
        }
        Some(Encoding::Media(declared)) => declared.split(',').map(str::trim).find(|kind| !kind.contains('*')),
        None => None,
    };
    if declared.is_some_and(media_type::is_json) {
        parts.push(Part::text(name, declared, &value.to_string())?);
        return Ok(());
    }
    for item in style::items(value) {
        let media_type = if item.is_object() || item.is_array() { Some(media_type::JSON) } else { declared };
        parts.push(Part::text(name, media_type, &style::text(item))?);
    }
    Ok(())
}

/// As browsers write a name, and with the backslash encoded too, which some servers read as an escape.
fn quoted(name: &str) -> String {
    let mut quoted = String::from('"');
    for character in name.chars() {
        if matches!(character, '"' | '\\') || character.is_ascii_control() {
            quoted.push_str(percent_encode_byte(character as u8));
        } else {
            quoted.push(character);
        }
    }
    quoted + "\""
}
