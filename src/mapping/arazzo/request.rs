//! A step's operation and its parameters.

use std::sync::Arc;

use http::header::CONTENT_TYPE;

use super::documents::is_same_file;
use super::format::{self, SourceKind};
use super::workflow::StepParameter;
use super::{Compiled, Compiler, expression};
use crate::config;
use crate::config::ApiId;
use crate::mapping::source::At;
use crate::mapping::{Request, Values};
use crate::openapi::{Description, Location, Operation, Parameter};
use crate::text::nearest::unknown;

/// An API's index, and one of its operations.
type Found<'a> = (ApiId, &'a Arc<Operation>);

impl<'a> Compiler<'a> {
    pub(super) fn by_id(&self, text: &At<String>) -> Compiled<Found<'a>> {
        let (api, description, id) = self.api(text, text)?;
        let found = description.operations.iter().find(|operation| operation.id.as_deref() == Some(id));
        let known = description.operations.iter().filter_map(|operation| operation.id.as_deref());
        Ok((api, found.ok_or_else(|| self.source.error(text, unknown("operation", id, known)))?))
    }

    pub(super) fn by_path(&self, text: &At<String>) -> Compiled<Found<'a>> {
        const FORM: &str = "an `operationPath` is written {$sourceDescriptions.NAME.url}#/paths/~1notes/get";
        let (document, pointer) = text.split_once('#').ok_or_else(|| self.source.error(text, FORM))?;
        let (api, description, _) = self.api(text, document.trim_matches(['{', '}']))?;
        let place = match &self.source.parse(text, |_| expression::pointer_keys(pointer))?[..] {
            [paths, path, method] if paths == "paths" => format!("{} {path}", method.to_ascii_uppercase()),
            _ => return Err(self.source.error(text, FORM)),
        };
        let known: Vec<String> = description.operations.iter().map(|operation| operation.place()).collect();
        let found = description.operations.iter().zip(&known).find(|(_, known)| **known == place);
        let missing = || self.source.error(text, unknown("operation", &place, known.iter().map(String::as_str)));
        Ok((api, found.ok_or_else(missing)?.0))
    }

    /// The API that `$sourceDescriptions.NAME.REST` stands for, and the rest. No URL is fetched for it: requests go
    /// only where the operator sends them.
    fn api<'t>(&'t self, at: &At<String>, text: &'t str) -> Compiled<(ApiId, &'a Description, &'t str)> {
        let (file, own) = (self.current.file, self.context.api);
        let error = |message: &str| self.source.error(at, message);
        let (source, rest) = self.source.parse(at, |_| file.qualified(text, &SourceKind::Openapi))?;
        let sources: Vec<_> = file.sources(&SourceKind::Openapi).collect();
        let source = match (source, &sources[..]) {
            (Some(source), _) | (None, &[source]) => source,
            (None, []) => return Err(error("`sourceDescriptions` has none of type openapi")),
            (None, _) => return Err(error("with several sources, write $sourceDescriptions.NAME.OPERATION")),
        };
        let location = file.locate(source);
        let is_there = |description: &Description| match (&description.source, &location) {
            (Some(config::Source::File(one)), config::Source::File(other)) => is_same_file(one, other),
            (one, other) => one.as_ref() == Some(other),
        };
        let apis = || self.context.apis.iter().map(|&(api, description)| (api.id, (api.name.as_str(), description)));
        // Two APIs may share a description, and then the file's own is meant.
        let found = (apis().find(|(_, (name, _))| sources.len() > 1 && *name == source.name))
            .or_else(|| apis().filter(|(_, (_, api))| is_there(api)).min_by_key(|(id, _)| *id != own))
            .or_else(|| apis().find(|(_, (name, _))| *name == source.name))
            .or_else(|| {
                apis().find(|(id, _)| *id == own).filter(|(_, (_, api))| sources.len() == 1 && api.source.is_some())
            });
        found.map(|(id, (_, description))| (id, description, rest)).ok_or_else(|| {
            let name = &source.name;
            error(&format!("the source `{name}` is none of the APIs; serve {location} too, or name an API after it"))
        })
    }

    pub(super) fn request(
        &self,
        (api, operation): Found<'_>,
        step: &format::Step,
        given: &[StepParameter<'_>],
    ) -> Compiled<Request> {
        let mut parameters = Vec::new();
        for one in given {
            if let Some(parameter) = self.declared(operation, one)? {
                parameters.push((parameter, self.value(one.value, None)?));
            }
        }
        let mut in_path = operation.parameters.iter().filter(|parameter| parameter.location == Location::Path);
        if let Some(missing) = in_path.find(|wanted| !parameters.iter().any(|(given, _)| Arc::ptr_eq(given, wanted))) {
            let message = format!("`{}` needs the path parameter `{}`", operation.place(), missing.name);
            return Err(self.source.error(&step.id, message));
        }
        let body = step.request_body.as_ref().map(|body| self.body(body, operation)).transpose()?;
        Ok(Request { api, operation: Arc::clone(operation), effect: None, values: Values::Placed { parameters, body } })
    }

    /// The operation's parameter, or a new one where descriptions tend not to list it. `None` where it is not for this step.
    fn declared(&self, operation: &Operation, given: &StepParameter<'_>) -> Compiled<Option<Arc<Parameter>>> {
        let name = given.name.as_str();
        let location = match given.location {
            Some(format::Location::Path) => Location::Path,
            Some(format::Location::Query) => Location::Query,
            Some(format::Location::Querystring) => {
                return Err(self.source.error(given.name, "`in: querystring` is not supported"));
            }
            Some(format::Location::Header) => Location::Header,
            Some(format::Location::Cookie) => Location::Cookie,
            None if given.is_inherited => return Ok(None),
            None => return Err(self.source.error(given.name, format!("the parameter `{name}` needs an `in`"))),
        };
        let there = || operation.parameters.iter().filter(|parameter| parameter.location == location);
        let is_named =
            |known: &str| known == name || (location == Location::Header && known.eq_ignore_ascii_case(name));
        match (there().find(|parameter| is_named(&parameter.name)), location) {
            (Some(parameter), _) => Ok(Some(Arc::clone(parameter))),
            (None, Location::Path | Location::Query) if !given.is_inherited => {
                let what = format!("{} parameter", location.as_str());
                let known = there().map(|parameter| parameter.name.as_str());
                let message = format!("for `{}`: {}", operation.place(), unknown(&what, name, known));
                Err(self.source.error(given.name, message))
            }
            (None, Location::Path) => Ok(None),
            // The body sets its own type.
            (None, Location::Header) if self.source.header_name(given.name)? == CONTENT_TYPE => Ok(None),
            (None, _) => Ok(Some(Arc::new(Parameter::new(name, location)))),
        }
    }
}
