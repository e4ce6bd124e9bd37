//! Values into a query string.

use serde_json::Value;
use url::form_urlencoded;

use super::style::{self, Escape};
use super::{BuildError, ValueError, body};
use crate::catalog::{RAW, Values, is_same_parameter};
use crate::net::media_type;
use crate::openapi::{Encoding, Location, Parameter, PathTemplate, Style, Styling};

pub fn write(
    url: &mut String,
    server_query: Option<&str>,
    template: &PathTemplate,
    values: &Values,
) -> Result<(), BuildError> {
    let server_query = server_query.into_iter().flat_map(|query| query.split('&')).filter(|pair| !pair.is_empty());
    let fixed = server_query.chain(template.fixed_query.iter().map(String::as_str)).collect();
    let mut query = Query { url, separator: '?', fixed, restated: Vec::new() };
    let start = query.url.len();
    for (parameter, value) in &values.parameters {
        query.parameter(template, parameter, value).map_err(|error| error.of(&parameter.name))?;
    }
    for (name, value) in &values.raw_query {
        query.raw(name, value).map_err(|error| error.of(&format!("{RAW}.query.{name}")))?;
    }
    query.put_fixed_first(start);
    Ok(())
}

struct Query<'a> {
    url: &'a mut String,
    separator: char,
    /// The pairs that the server's URL and the operation's path carry, as they are written.
    fixed: Vec<&'a str>,
    /// Those of them that an argument has said again.
    restated: Vec<&'a str>,
}

impl Query<'_> {
    fn parameter(&mut self, template: &PathTemplate, parameter: &Parameter, value: &Value) -> Result<(), ValueError> {
        let named_by_path = template.query_variables.iter().find(|(_, variable)| *variable == parameter.name);
        let name = named_by_path.map_or(&parameter.name, |(name, _)| name);
        let escape = if parameter.allow_reserved { Escape::ExceptReserved } else { Escape::Everything };
        match (parameter.location, &parameter.encoding) {
            (Location::QueryString, encoding) => self.whole(encoding, value),
            (Location::Header | Location::Cookie, _) => Ok(()),
            (Location::Path, _) if named_by_path.is_none() => Ok(()),
            (_, Encoding::Styled(styling)) => {
                style::pairs(name, value, *styling, escape, &mut |name, value| self.pair(name, value))
            }
            (_, Encoding::Media(media_type)) => {
                let escape = Escape::Everything;
                self.pair(&escape.apply(name), &escape.apply(&style::document(media_type, value)))
            }
        }
    }

    /// A list repeats the name, and an object goes in brackets.
    fn raw(&mut self, name: &str, value: &Value) -> Result<(), ValueError> {
        let mut fixed = self.fixed.iter().flat_map(|pair| form_urlencoded::parse(pair.as_bytes()));
        if let Some((fixed, _)) = fixed.find(|(fixed, _)| is_same_parameter(fixed, name)) {
            return Err(ValueError::Fixed(fixed.into_owned()));
        }
        let styling = Styling { style: if value.is_object() { Style::DeepObject } else { Style::Form }, explode: true };
        style::pairs(name, value, styling, Escape::Everything, &mut |name, value| self.pair(name, value))
    }

    /// One value that is the whole query string.
    fn whole(&mut self, encoding: &Encoding, value: &Value) -> Result<(), ValueError> {
        let escape = Escape::Everything;
        match (encoding, value) {
            (Encoding::Media(media_type), _) if !media_type::is_form(media_type) => {
                self.push(&[&escape.apply(&style::document(media_type, value))]);
                Ok(())
            }
            (_, Value::Object(fields)) => fields.iter().try_for_each(|(name, value)| {
                body::form_field(name, value, None, &mut |name, value| self.pair(name, value))
            }),
            _ => form_urlencoded::parse(style::text(value).trim_start_matches('?').as_bytes())
                .try_for_each(|(name, value)| self.pair(&escape.apply(&name), &escape.apply(&value))),
        }
    }

    /// An argument may repeat a fixed pair, or give a value to one that has none. It may not contradict one.
    fn pair(&mut self, name: &str, value: &str) -> Result<(), ValueError> {
        let decoded = |pair: &str| form_urlencoded::parse(pair.as_bytes()).into_owned().next().unwrap_or_default();
        for &fixed in &self.fixed {
            let ((fixed_name, fixed_value), (name, value)) = (decoded(fixed), decoded(&format!("{name}={value}")));
            if fixed_name == name {
                if !fixed_value.is_empty() && fixed_value != value {
                    return Err(ValueError::Fixed(name));
                }
                self.restated.push(fixed);
            }
        }
        self.push(&[name, "=", value]);
        Ok(())
    }

    fn push(&mut self, pieces: &[&str]) {
        self.url.push(std::mem::replace(&mut self.separator, '&'));
        self.url.extend(pieces.iter().copied());
    }

    fn put_fixed_first(mut self, start: usize) {
        self.fixed.retain(|pair| !self.restated.contains(pair));
        if !self.fixed.is_empty() {
            let arguments = self.url.split_off(start).replacen('?', "&", 1);
            self.url.extend(["?", &self.fixed.join("&"), &arguments]);
        }
    }
}
