//! A file as a model gives it: `{filename?, content_type?, base64 | text}`. It never names a local path.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use serde_json::Value;

use super::ValueError;
use crate::catalog::FILE_FIELDS;
use crate::net::media_type;

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

pub struct File<'a> {
    pub name: Option<&'a str>,
    content_type: Option<&'a str>,
    pub bytes: Cow<'a, [u8]>,
}

impl<'a> File<'a> {
    pub fn is_meant_by(value: &Value) -> bool {
        let is_known = |key: &String| FILE_FIELDS.contains(&key.as_str());
        value.is_null() || value.as_object().is_some_and(|fields| fields.keys().all(is_known))
    }

    pub fn read(value: &'a Value) -> Result<Self, ValueError> {
        let field = |name| value.get(name).and_then(Value::as_str);
        let bytes = match (field("base64"), field("text")) {
            (Some(text), None | Some("")) => decode(text)?.into(),
            (None | Some(""), Some(text)) => text.as_bytes().into(),
            _ => return Err(ValueError::NotAFile),
        };
        let given = |name| field(name).filter(|text| !text.trim().is_empty());
        Ok(Self { name: given("filename"), content_type: given("content_type"), bytes })
    }

    /// What the model said, or else the likeliest of those declared, which may be a list and hold wildcards.
    pub fn media_type(&self, declared: &'a str) -> &'a str {
        let declared = || declared.split(',').map(str::trim);
        let allows = |guess: &&str| {
            declared()
                .any(|kind| kind == *guess || kind.split_once('*').is_some_and(|(start, _)| guess.starts_with(start)))
        };
        let by_name = || mime_guess::from_path(self.name?).first_raw();
        let guess = || by_name().filter(allows);
        let concrete = || declared().find(|kind| !kind.contains('*'));
        // springdoc lists a body of raw bytes under JSON.
        let guess = || guess().or_else(|| by_name().filter(|_| concrete() == Some(media_type::JSON)));
        self.content_type.or_else(guess).or_else(concrete).unwrap_or(media_type::BYTES)
    }
}

/// Takes either alphabet, with or without padding, line breaks or the head of a `data:` URL.
fn decode(text: &str) -> Result<Vec<u8>, ValueError> {
    let text = text.strip_prefix("data:").and_then(|url| url.split_once(";base64,")).map_or(text, |(_, data)| data);
    let standard = |byte| match byte {
        b'-' => b'+',
        b'_' => b'/',
        other => other,
    };
    BASE64
        .decode(text)
        .or_else(|_| {
            BASE64.decode(text.bytes().filter(|byte| !byte.is_ascii_whitespace()).map(standard).collect::<Vec<_>>())
        })
        .map_err(|_| ValueError::NotBase64)
}
