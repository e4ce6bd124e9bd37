//! Values into headers and cookies, from which none of them can break out.

use std::borrow::Cow;
use std::fmt::Write;

use http::header::{COOKIE, HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;

use super::style::{self, Escape};
use super::{BuildError, Fault, media};
use crate::net::header::belongs_to_the_connection;
use crate::net::media_type;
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
        .map_err(|fault| fault.of(&parameter.name))?;
    }
    if !cookies.is_empty() {
        insert(headers, COOKIE, &cookies.join("; ")).map_err(|fault| fault.of(COOKIE.as_str()))?;
    }
    Ok(())
}

pub fn value(text: &str) -> Result<HeaderValue, Fault> {
    one_line(text)?;
    HeaderValue::from_bytes(text.as_bytes()).map_err(|_| Fault::Control)
}

fn insert(headers: &mut HeaderMap, name: HeaderName, text: &str) -> Result<(), Fault> {
    headers.try_insert(name, value(text)?).map(drop).map_err(|_| Fault::NotAHeader)
}

fn header<'a>(parameter: &Parameter, value: &'a Value) -> Result<(HeaderName, Cow<'a, str>), Fault> {
    let name = HeaderName::try_from(parameter.name.trim()).map_err(|_| Fault::NotAHeader)?;
    if belongs_to_the_connection(name.as_str()) {
        return Err(Fault::NotAHeader);
    }
    let text = match &parameter.encoding {
        Encoding::Styled(styling) => style::whole(&parameter.name, value, *styling, Escape::Nothing)?,
        Encoding::Media(media_type) if media_type::is_json(media_type) => ascii_json(value).into(),
        Encoding::Media(_) => style::text(value),
    };
    Ok((name, text))
}

fn cookie(parameter: &Parameter, value: &Value, cookies: &mut Vec<String>) -> Result<(), Fault> {
    let mut add = |name: &str, value: &str| {
        if name.contains([';', '=']) || value.contains(';') {
            return Err(Fault::HoldsDelimiter(if name.contains('=') { '=' } else { ';' }));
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
        Encoding::Media(kind) => add(&parameter.name, &Escape::Everything.apply(&media::document(kind, value))),
    }
}

fn one_line(text: &str) -> Result<(), Fault> {
    if text.chars().any(|character| character.is_control() && character != '\t') { Err(Fault::Control) } else { Ok(()) }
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
