//! OpenAPI's styles: how a list or an object is serialized as text.

use std::borrow::Cow;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::ValueError;
use crate::net::media_type::is_json;
use crate::openapi::{Style, Styling};

const ALL_BUT_UNRESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const ALL_BUT_SLASHES: &AsciiSet = &ALL_BUT_UNRESERVED.remove(b'/');
/// `&`, `#`, `+`, `;` and brackets are missing, since they would end the value or change it.
const RESERVED_IN_A_QUERY: &str = ":/?@!$'()*,=";

/// Which characters are percent-encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Escape {
    Everything,
    ExceptSlashes,
    /// `allowReserved`, which also lets through what is percent-encoded already.
    ExceptReserved,
    Nothing,
}

impl Escape {
    pub fn apply(self, text: &str) -> Cow<'_, str> {
        match self {
            Self::Everything => utf8_percent_encode(text, ALL_BUT_UNRESERVED).into(),
            Self::ExceptSlashes => utf8_percent_encode(text, ALL_BUT_SLASHES).into(),
            Self::ExceptReserved => {
                text.char_indices().map(|(at, first)| keep_reserved(first, &text[at..])).collect::<String>().into()
            }
            Self::Nothing => text.into(),
        }
    }

    /// Names are always fully encoded, whatever their values may keep.
    fn name(self, name: &str) -> Cow<'_, str> {
        if self == Self::Nothing { name.into() } else { Self::Everything.apply(name) }
    }
}

fn keep_reserved(first: char, rest: &str) -> Cow<'_, str> {
    let is_encoded =
        matches!(rest.as_bytes(), [b'%', high, low, ..] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit());
    let character = &rest[..first.len_utf8()];
    if is_encoded || RESERVED_IN_A_QUERY.contains(first) {
        character.into()
    } else {
        Escape::Everything.apply(character)
    }
}

/// A value as text. No style says how to nest, so what is nested goes as JSON.
pub fn text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::Null => "".into(),
        Value::String(text) => text.into(),
        Value::Number(number) => number.as_str().into(),
        other => other.to_string().into(),
    }
}

/// A value as a document of this type.
pub fn document<'a>(media_type: &str, value: &'a Value) -> Cow<'a, str> {
    if is_json(media_type) { value.to_string().into() } else { text(value) }
}

/// A value as one text, for a path or a header.
pub fn whole<'a>(name: &str, value: &'a Value, styling: Styling, escape: Escape) -> Result<Cow<'a, str>, ValueError> {
    Ok(match (styling.style, styling.explode) {
        (Style::Matrix, explode) => {
            let mut written = String::new();
            pairs(name, value, Styling { style: Style::Form, explode }, escape, &mut |name, value| {
                written.extend([";", name, if value.is_empty() { "" } else { "=" }, value]);
                Ok(())
            })?;
            written.into()
        }
        (Style::Label, true) => format!(".{}", joined(value, '.', '=', escape)?).into(),
        (Style::Label, false) => format!(".{}", joined(value, ',', ',', escape)?).into(),
        (style, true) => joined(value, delimiter(style), '=', escape)?,
        (style, false) => joined(value, delimiter(style), delimiter(style), escape)?,
    })
}

/// Takes a name and a value, both escaped.
pub type Emit<'a> = dyn FnMut(&str, &str) -> Result<(), ValueError> + 'a;

/// A value as names and values, for a query, a form or cookies. An empty list has none, as in RFC 6570.
pub fn pairs(name: &str, value: &Value, styling: Styling, escape: Escape, emit: &mut Emit) -> Result<(), ValueError> {
    match value {
        _ if styling.style == Style::DeepObject => bracketed(name, value, escape, emit),
        Value::Object(fields) if styling.explode => {
            fields.iter().try_for_each(|(name, value)| repeated(name, value, escape, emit))
        }
        _ if styling.explode => repeated(name, value, escape, emit),
        _ if is_empty(value) => Ok(()),
        _ => {
            let delimiter = delimiter(styling.style);
            emit(&escape.name(name), &joined(value, delimiter, delimiter, escape)?)
        }
    }
}

/// About how many bytes go to names where each item of a value is written under its whole name.
pub fn size_of_names(name: usize, value: &Value) -> usize {
    /// What stands around a name in a multipart form, the wordiest way to write one.
    const FRAME: usize = 100;
    match value {
        Value::Array(items) if !items.is_empty() => {
            items.iter().map(|item| size_of_names(name + "[0]".len(), item)).fold(0, usize::saturating_add)
        }
        Value::Object(fields) if !fields.is_empty() => {
            fields.iter().map(|(key, value)| size_of_names(name + key.len(), value)).fold(0, usize::saturating_add)
        }
        _ => name + FRAME,
    }
}

/// A list's items, or the one value that is not a list.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

fn repeated(name: &str, value: &Value, escape: Escape, emit: &mut Emit) -> Result<(), ValueError> {
    let name = escape.name(name);
    items(value).iter().try_for_each(|item| emit(&name, &escape.apply(&text(item))))
}

/// `a[b][0][c]=1`. Items are numbered, since `[]` cannot tell which object a field belongs to. An empty list or object
/// is an empty value, which is how Stripe clears one.
fn bracketed(name: &str, value: &Value, escape: Escape, emit: &mut Emit) -> Result<(), ValueError> {
    match value {
        _ if is_empty(value) => emit(&escape.name(name), ""),
        Value::Object(fields) => {
            fields.iter().try_for_each(|(key, value)| bracketed(&format!("{name}[{key}]"), value, escape, emit))
        }
        Value::Array(items) => {
            items.iter().enumerate().try_for_each(|(at, item)| bracketed(&format!("{name}[{at}]"), item, escape, emit))
        }
        scalar => emit(&escape.name(name), &escape.apply(&text(scalar))),
    }
}

fn joined(value: &Value, between: char, after_key: char, escape: Escape) -> Result<Cow<'_, str>, ValueError> {
    let mut written = String::new();
    match value {
        Value::String(text) => return Ok(escape.apply(text)),
        Value::Array(items) => {
            for (at, item) in items.iter().enumerate() {
                push_item(&mut written, (at > 0).then_some(between), &text(item), &[between], escape)?;
            }
        }
        Value::Object(fields) => {
            for (at, (key, value)) in fields.iter().enumerate() {
                push_item(&mut written, (at > 0).then_some(between), key, &[between, after_key], escape)?;
                push_item(&mut written, Some(after_key), &text(value), &[between], escape)?;
            }
        }
        scalar => written.push_str(&escape.apply(&text(scalar))),
    }
    Ok(written.into())
}

/// Writes an item so that it cannot be taken for two.
fn push_item(
    written: &mut String,
    before: Option<char>,
    item: &str,
    delimiters: &[char],
    escape: Escape,
) -> Result<(), ValueError> {
    // Such a delimiter looks the same in an item as between items.
    let is_ambiguous = |delimiter: char| escape == Escape::Nothing || matches!(delimiter, ' ' | '|' | '\t');
    if let Some(&delimiter) = delimiters.iter().find(|&&delimiter| is_ambiguous(delimiter) && item.contains(delimiter))
    {
        return Err(ValueError::HoldsDelimiter(delimiter));
    }
    let push_encoded = |written: &mut String, delimiter: char| {
        written.push_str(percent_encoding::percent_encode_byte(delimiter as u8));
    };
    match before {
        Some(delimiter) if escape != Escape::Nothing && is_ambiguous(delimiter) => push_encoded(written, delimiter),
        before => written.extend(before),
    }
    for character in escape.apply(item).chars() {
        if delimiters.contains(&character) { push_encoded(written, character) } else { written.push(character) }
    }
    Ok(())
}

fn delimiter(style: Style) -> char {
    match style {
        Style::SpaceDelimited => ' ',
        Style::PipeDelimited => '|',
        Style::TabDelimited => '\t',
        _ => ',',
    }
}

pub fn is_empty(value: &Value) -> bool {
    value.as_array().is_some_and(Vec::is_empty) || value.as_object().is_some_and(serde_json::Map::is_empty)
}
