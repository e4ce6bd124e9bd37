//! Values into a path. No value can traverse to another one.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::style::{self, Escape};
use super::{BuildError, ValueError};
use crate::openapi::{Encoding, Location, Parameter, PathTemplate, Piece, Quirk};

pub fn write(url: &mut String, template: &PathTemplate, values: &[(&Parameter, Value)]) -> Result<(), BuildError> {
    let start = url.len();
    let mut last_variable = None;
    for piece in &template.pieces {
        match piece {
            Piece::Literal(text) => url.push_str(text),
            Piece::Variable { name, spans_segments } => {
                let given = values.iter().find(|(given, _)| given.location == Location::Path && given.name == *name);
                let (parameter, value) = given.ok_or_else(|| ValueError::Missing.of(name))?;
                let spans_segments = *spans_segments || parameter.allow_reserved;
                let written = segments(parameter, value, spans_segments).map_err(|error| error.of(name))?;
                // Azure's resource ids start with the slash that the template has already.
                url.push_str(written.strip_prefix('/').filter(|_| url.ends_with('/')).unwrap_or(&written));
                last_variable = Some(name);
            }
        }
    }
    // Harmless pieces can still add up to a dot segment.
    match last_variable {
        Some(name) if hides_dot_segment(&url[start..]) => Err(ValueError::DotSegment.of(name)),
        _ => Ok(()),
    }
}

fn segments<'a>(parameter: &Parameter, value: &'a Value, spans_segments: bool) -> Result<Cow<'a, str>, ValueError> {
    let is_blank = |item: &Value| style::text(item).chars().all(|c| c.is_whitespace() || c == '/');
    if parameter.quirks.has(Quirk::FolderPath) && matches!(value.as_str(), Some("" | "/")) {
        return Ok("".into());
    } else if style::is_empty(value) || style::items(value).iter().all(is_blank) {
        return Err(ValueError::Empty);
    }
    let escape = if spans_segments { Escape::ExceptSlashes } else { Escape::Everything };
    let quirks = parameter.quirks;
    let written = match &parameter.encoding {
        _ if quirks.has(Quirk::TwiceEncodedPath) && value.is_string() => {
            let once = escape.apply(&plain_text(parameter, &plain_text(parameter, &style::text(value))?)?).into_owned();
            escape.apply(&once).into_owned().into()
        }
        _ if (quirks.has(Quirk::EncodedPath) || quirks.has(Quirk::ODataString)) && value.is_string() => {
            escape.apply(&plain_text(parameter, &style::text(value))?).into_owned().into()
        }
        Encoding::Styled(styling) => style::whole(&parameter.name, value, *styling, escape)?,
        Encoding::Media(media_type) => escape.apply(&style::document(media_type, value)).into_owned().into(),
    };
    if hides_dot_segment(&written) {
        Err(ValueError::DotSegment)
    } else if spans_segments && written.strip_prefix('/').unwrap_or(&written).split('/').any(str::is_empty) {
        Err(ValueError::EmptySegment)
    } else {
        Ok(written)
    }
}

/// The text as the service should have it once it has decoded the path.
fn plain_text(parameter: &Parameter, text: &str) -> Result<String, ValueError> {
    let is_escape = |rest: &str| rest.get(..2).is_some_and(|digits| digits.bytes().all(|it| it.is_ascii_hexdigit()));
    let may_be_encoded = parameter.quirks.has(Quirk::EncodedPath) || parameter.quirks.has(Quirk::TwiceEncodedPath);
    let is_encoded = may_be_encoded && text.split('%').skip(1).all(is_escape);
    let text = is_encoded.then(|| percent_decode_str(text).decode_utf8().ok()).flatten().unwrap_or(text.into());
    if hides_dot_segment(&text) {
        Err(ValueError::DotSegment)
    } else if text.chars().all(|c| c.is_whitespace() || c == '/') {
        Err(ValueError::Empty)
    } else if parameter.quirks.has(Quirk::ODataString) {
        Ok(text.replace('\'', "''"))
    } else {
        Ok(text.into_owned())
    }
}

/// Servers differ in what they take for `..`: some decode first, some split at `\`, and some drop `;` and the rest.
fn hides_dot_segment(path: &str) -> bool {
    let is_dots = |segment: &str| matches!(segment.split([';', '\0']).next().map(str::trim), Some("." | ".."));
    let path = percent_decode_str(path).decode_utf8_lossy();
    path.contains('.') && path.split(['/', '\\']).any(is_dots)
}
