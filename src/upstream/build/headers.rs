//! Values into headers and cookies. No value can inject another header or cookie.

use std::borrow::Cow;
use std::fmt::Write;

use http::header::{COOKIE, HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;

use super::style::{self, Escape};
use super::{BuildError, ValueError};
use crate::net::header::belongs_to_the_connection;
use crate::net::media_type::{JSON, essence, is_json};
use crate::openapi::{Encoding, Location, Parameter, Style};

pub fn write(headers: &mut HeaderMap, values: &[(&Parameter, Value)]) -> Result<(), BuildError> {
    let mut cookies = Vec::new();
    for (parameter, value) in values {
        match parameter.location {
            Location::Header => header(parameter, value).and_then(|(name, text)| {
                if name == COOKIE {
                    cookies.push(text.into_owned());
                    return Ok(());
                }
                insert(headers, name, &text)
            }),
            Location::Cookie => cookie(parameter, value, &mut cookies),
            _ => Ok(()),
        }
        .map_err(|error| error.of(&parameter.name))?;
    }
    if !cookies.is_empty() {
        insert(headers, COOKIE, &cookies.join("; ")).map_err(|error| error.of(COOKIE.as_str()))?;
    }
    Ok(())
}

pub fn value(text: &str) -> Result<HeaderValue, ValueError> {
    one_line(text)?;
    HeaderValue::from_bytes(text.as_bytes()).map_err(|_| ValueError::Control)
}

fn insert(headers: &mut HeaderMap, name: HeaderName, text: &str) -> Result<(), ValueError> {
    headers.try_insert(name, value(text)?).map(drop).map_err(|_| ValueError::NotAHeader)
}

fn header<'a>(parameter: &Parameter, value: &'a Value) -> Result<(HeaderName, Cow<'a, str>), ValueError> {
    let name = HeaderName::try_from(parameter.name.trim()).map_err(|_| ValueError::NotAHeader)?;
    if belongs_to_the_connection(name.as_str()) {
        return Err(ValueError::NotAHeader);
    }
    let text = match &parameter.encoding {
        Encoding::Styled(styling) => style::whole(&parameter.name, value, *styling, Escape::Nothing)?,
        Encoding::Media(media_type) if is_json(media_type) => ascii_json(value).into(),
        Encoding::Media(_) => style::text(value),
    };
    Ok((name, text))
}

fn cookie(parameter: &Parameter, value: &Value, cookies: &mut Vec<String>) -> Result<(), ValueError> {
    let mut add = |name: &str, value: &str| {
        if name.contains([';', '=']) || value.contains(';') {
            return Err(ValueError::HoldsDelimiter(if name.contains('=') { '=' } else { ';' }));
        }
        one_line(name).and(one_line(value))?;
        cookies.push(format!("{name}={value}"));
        Ok(())
    };
    match &parameter.encoding {
        Encoding::Styled(styling) => {
            let escape = if styling.style == Style::Cookie { Escape::Nothing } else { Escape::Everything };
            style::pairs(&parameter.name, value, *styling, escape, &mut add)
        }
        Encoding::Media(kind) => add(&parameter.name, &Escape::Everything.apply(&style::document(kind, value))),
    }
}

fn one_line(text: &str) -> Result<(), ValueError> {
    if text.chars().any(|character| character.is_control() && character != '\t') {
        Err(ValueError::Control)
    } else {
        Ok(())
    }
}

/// Servers read a header's bytes in different charsets, and JSON can do without any but ASCII.
fn ascii_json(value: &Value) -> String {
    let mut ascii = String::new();
    for unit in value.to_string().encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte @ ..0x7f) => ascii.push(byte.into()),
            _ => drop(write!(ascii, "\\u{unit:04x}")),
        }
    }
    ascii
}

/// Asks for what an operation produces, and for JSON before the rest, since that can be selected from and trimmed.
pub fn accept(produces: &[String]) -> HeaderValue {
    let anything = HeaderValue::from_static("application/json, */*;q=0.8");
    if matches!(produces, [only] if only == JSON) {
        return HeaderValue::from_static(JSON);
    }
    let usable = || produces.iter().filter(|kind| kind.contains('/') && HeaderValue::from_str(kind).is_ok());
    let best = usable().find(|kind| essence(kind) == JSON).or_else(|| usable().find(|kind| is_json(kind)));
    let list = match best {
        Some(best) => {
            let others = usable().filter(|kind| *kind != best);
            others.fold(best.clone(), |list, kind| list + ", " + kind + if is_json(kind) { ";q=0.9" } else { ";q=0.8" })
        }
        None if usable().all(|kind| kind == "*/*") => return anything,
        None if usable().any(|kind| kind == "*/*") => usable().map(String::as_str).collect::<Vec<_>>().join(", "),
        // Django REST framework answers 406 unless one of its renderers is accepted, even for a download.
        None => usable().fold(String::new(), |list, kind| list + kind + ", ") + "*/*;q=0.1",
    };
    HeaderValue::try_from(list).unwrap_or(anything)
}
