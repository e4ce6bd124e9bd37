//! A request with no description behind it becomes an operation, so that it is built like any other.

use std::sync::Arc;

use http::Method;

use super::{Compiled, Compiler, format};
use crate::config::Setting;
use crate::mapping::model::BodySyntax;
use crate::mapping::scope::Names;
use crate::mapping::source::{At, YamlNode};
use crate::mapping::template::{Template, TemplateError, Usage};
use crate::mapping::{Body, Request, ValueTemplate, Values};
use crate::openapi::{self, Content, Location, Operation, Parameter};

type Placed = Vec<(Arc<Parameter>, ValueTemplate)>;

#[derive(Debug, thiserror::Error)]
enum PathError {
    #[error("a path starts with `/`; the rest of the URL is the API's `base_url`")]
    Relative,
    #[error("a path has no `?` or `#`; put its parameters under `query`")]
    HasQuery,
    #[error("a value in a path is written {{{{args.name}}}}")]
    SingleBrace,
    #[error("a `{{{{` in the path is never closed")]
    Unclosed,
    #[error("a path takes values such as {{{{args.name}}}}, and no blocks")]
    Block,
    #[error(transparent)]
    Template(#[from] TemplateError),
}

impl Compiler<'_> {
    pub(super) fn undescribed(&self, request: &At<format::Request>, names: &Names) -> Compiled<Request> {
        let placed = request.path.as_ref().map(|text| self.source.parse(text, |text| path(text, names)));
        let (path, mut parameters) = placed.transpose()?.unwrap_or_default();
        let mut media_type = None;
        for (name, node) in &request.query {
            parameters.push((Arc::new(Parameter::new(name, Location::Query)), self.fill(node, names, Usage::Sent)?));
        }
        for (name, node) in &request.headers {
            match (self.source.header_name(name)?.as_str(), &node.value) {
                ("content-type", YamlNode::Text(text)) if !text.contains("{{") => {
                    media_type = Some(node.with(text.trim()));
                }
                ("content-type", _) => return Err(self.source.error(node, "`Content-Type` is plain text")),
                _ => {
                    let value = self.fill(node, names, Usage::Sent)?;
                    parameters.push((Arc::new(Parameter::new(name.trim(), Location::Header)), value));
                }
            }
        }
        let body = self.body(request, media_type.as_ref(), names)?;
        let method = match &request.method {
            Some(text) => self.source.parse(text, Method::parse)?,
            None if body.is_some() => return Err(self.source.error(request, "a request with a body needs a `method`")),
            None => Method::GET,
        };
        let operation = Operation {
            method,
            template: openapi::PathTemplate::parse(&path)
                .map_err(|error| self.source.error(request, error.to_string()))?,
            path,
            parameters: parameters.iter().map(|(parameter, _)| Arc::clone(parameter)).collect(),
            ..Operation::default()
        };

        let values = Values::Placed { parameters, body };
        Ok(Request { api: self.context.api, operation: Arc::new(operation), effect: request.effect, values })
    }

    fn body(&self, request: &At<format::Request>, given: Option<&At<&str>>, names: &Names) -> Compiled<Option<Body>> {
        let (value, usual) = match (&request.json, &request.form, &request.text) {
            (None, None, None) => return Ok(None),
            (Some(json), None, None) => (self.fill(json, names, Usage::Sent)?, "application/json"),
            (None, Some(form), None) => (self.fill(form, names, Usage::Sent)?, "application/x-www-form-urlencoded"),
            (None, None, Some(text)) => {
                let is_xml = given.is_some_and(|given| BodySyntax::of(given) == BodySyntax::Xml);
                let usage = if is_xml { Usage::SentAsXml } else { Usage::Sent };
                let template = self.source.parse(text, |text| Template::parse(text, names, usage))?;
                (
                    ValueTemplate::Joined(vec![ValueTemplate::Template(template)], Usage::Sent),
                    "text/plain; charset=utf-8",
                )
            }
            _ => return Err(self.source.error(request, "a request has one of `json`, `form` and `text`")),
        };
        // JSON or a form that is put together as text would let a value break out of its place.
        let structure = |media_type| {
            Some(BodySyntax::of(media_type)).filter(|is| matches!(is, BodySyntax::Json | BodySyntax::Form))
        };
        if let Some(given) = given.filter(|given| structure(given.value) != structure(usual)) {
            let message = "this `Content-Type` does not fit the body: JSON goes under `json`, a form under `form`, \
                           and anything else under `text`";
            return Err(self.source.error(given, message));
        }
        let media_type = given.map_or(usual, |given| given.value).to_owned();
        Ok(Some(Body { content: Content { media_type, schema: None, fields: Vec::new() }, value }))
    }
}

/// Turns `/notes/{{args.id}}` into `/notes/{id}` and a parameter, which is encoded as one segment.
fn path(text: &str, names: &Names) -> Result<(String, Placed), PathError> {
    if !text.starts_with('/') {
        return Err(PathError::Relative);
    }
    let (mut path, mut parameters, mut rest) = (String::new(), Placed::new(), text);
    loop {
        let (literal, inside) = rest.split_once("{{").map_or((rest, None), |(literal, inside)| (literal, Some(inside)));
        match literal.chars().find(|character| "?#{}".contains(*character)) {
            Some('?' | '#') => return Err(PathError::HasQuery),
            Some(_) => return Err(PathError::SingleBrace),
            None => path.push_str(literal),
        }
        let Some(inside) = inside else { return Ok((path, parameters)) };
        let (expression, after) = inside.split_once("}}").ok_or(PathError::Unclosed)?;
        if expression.trim_start().starts_with(['#', '/', '^', '!', '{']) {
            return Err(PathError::Block);
        }
        let value = Template::leaf(&format!("{{{{{expression}}}}}"), names, Usage::Sent)?;
        let word = expression.rsplit(|character: char| !character.is_alphanumeric() && character != '_');
        let mut name = word.into_iter().find(|word| !word.is_empty()).unwrap_or("value").to_owned();
        while parameters.iter().any(|(parameter, _)| parameter.name == name) {
            name.push('_');
        }
        path.extend(["{", &name, "}"]);
        parameters.push((Arc::new(Parameter::new(&name, Location::Path)), value));
        rest = after;
    }
}
