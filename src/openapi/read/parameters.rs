//! Parameters, and making them agree with the path.

use std::borrow::Cow;
use std::sync::Arc;

use foldhash::fast::RandomState;
use http::HeaderName;
use indexmap::IndexMap;

use super::Reader;
use crate::net::header::belongs_to_the_connection;
use crate::openapi::document::{Member, Node};
use crate::openapi::quirks::{files, path_values, version_header};
use crate::openapi::schema::Usage;
use crate::openapi::template::PathError;
use crate::openapi::{Encoding, Location, Parameter, PathTemplate, Quirk, Quirks, Style, Styling};

#[derive(Default)]
pub struct Declared<'a> {
    pub plain: Vec<Arc<Parameter>>,
    /// Swagger's `in: body` and `in: formData`.
    pub bodies: Vec<Node<'a>>,
    pub form: IndexMap<String, Node<'a>, RandomState>,
    /// The media types that `Accept` and `Content-Type` parameters allow.
    pub accept: Vec<String>,
    pub content_type: Vec<String>,
}

impl<'a> Reader<'a> {
    /// A later list overrides an earlier one.
    pub(super) fn parameters(&mut self, lists: [Option<Node<'a>>; 2]) -> Declared<'a> {
        let mut declared = Declared::default();
        let mut plain = IndexMap::<_, _, RandomState>::default();
        for list in lists {
            let mut bodies = Vec::new();
            for written in self.follow(list).each_item() {
                let Some(node) = self.follow(Some(written)) else { continue };
                let [name, location] =
                    node.pick(["name", "in"]).map(|text| text.and_then(Node::as_text).unwrap_or_default());
                match location_named(&location) {
                    _ if location.trim().eq_ignore_ascii_case("body") => bodies.push(node),
                    _ if name.trim().is_empty() => {
                        self.warnings.push("a parameter with no name is left out".to_owned());
                    }
                    Some(Location::Header) if name.eq_ignore_ascii_case("accept") => {
                        declared.accept = media_types(node);
                    }
                    Some(Location::Header) if name.eq_ignore_ascii_case("content-type") => {
                        declared.content_type = media_types(node);
                    }
                    Some(Location::Header) if !is_offered(name.trim()) => {}
                    Some(Location::Header) if HeaderName::try_from(name.trim()).is_err() => {
                        self.warnings
                            .push(format!("`{name}` cannot be a header's name, so that parameter is left out"));
                    }
                    Some(location) => {
                        let parameter = self.parameter(&name, location, node, written);
                        let key = if location == Location::Header { name.to_ascii_lowercase().into() } else { name };
                        plain.insert((key, location), parameter);
                    }
                    None if location.eq_ignore_ascii_case("formData") => {
                        declared.form.insert(name.into_owned(), node);
                    }
                    None => self
                        .warnings
                        .push(format!("the parameter `{name}` is left out: `in: {location}` is no place for one")),
                }
            }
            if !bodies.is_empty() {
                declared.bodies = bodies;
            }
        }
        Declared { plain: plain.into_values().collect(), ..declared }
    }

    fn parameter(&mut self, name: &str, location: Location, node: Node<'a>, written: Node<'a>) -> Arc<Parameter> {
        let mut parameter = if let Some(known) = self.cache.get(&node.id) {
            Arc::clone(known)
        } else {
            let parameter = Arc::new(self.read_parameter(name, location, node));
            self.cache.insert(node.id, Arc::clone(&parameter));
            parameter
        };
        if let Some(description) = written.get("description").filter(|_| written.id != node.id) {
            Arc::make_mut(&mut parameter).description = Some(description).text();
        }
        parameter
    }

    fn read_parameter(&mut self, name: &str, location: Location, node: Node<'a>) -> Parameter {
        let [required, deprecated, description, schema, content, own_type, choices] =
            node.pick(["required", "deprecated", "description", "schema", "content", "type", "enum"]);
        let media = content.each_entry().next();
        let (schema, encoding) = match media {
            Some((media_type, media)) => (
                self.follow(Some(media)).and_then(|media| media.get("schema")),
                Encoding::Media(media_type.into_owned()),
            ),
            // Swagger puts the schema's keywords in the parameter itself.
            None => (schema.or(own_type.or(choices).and(Some(node))), Encoding::Styled(self.styling(node, location))),
        };
        let mut parameter = Parameter {
            name: name.trim().to_owned(),
            location,
            required: location == Location::Path || required.flag(),
            deprecated: deprecated.flag(),
            description: description.text(),
            schema: self.schema(schema, Usage::Verbatim),
            encoding,
            allow_reserved: node
                .pick(["allowReserved", "x-multi-segment", "x-ms-skip-url-encoding"])
                .into_iter()
                .any(Member::flag),
            sent_default: None,
            quirks: Quirks::default(),
        };
        let schema = schema.map(|schema| self.files.follow(schema).unwrap_or(schema));
        path_values::mark_parameter(&mut parameter, schema);
        if let Some(schema) = schema {
            version_header::repair(&mut parameter, schema);
            parameter.quirks.add_if(Quirk::FileInQuery, location == Location::Query && files::is_in_query(schema));
        }
        parameter
    }

    pub(super) fn styling(&mut self, node: Node<'a>, location: Location) -> Styling {
        let [style, explode, collection, own_type] = node.pick(["style", "explode", "collectionFormat", "type"]);
        let usual = Styling::default_in(location);
        let joined = |style| Styling { style, explode: false };
        let is_swagger_array =
            self.globals.is_swagger && own_type.and_then(Node::as_str).is_some_and(|name| name == "array");
        let styling = match style.or(collection).and_then(Node::as_str).as_deref() {
            None if is_swagger_array => joined(usual.style),
            None | Some("multi") => usual,
            Some("csv") => joined(usual.style),
            Some("simple") => joined(Style::Simple),
            Some("label") => joined(Style::Label),
            Some("matrix") => joined(Style::Matrix),
            Some("spaceDelimited" | "ssv") => joined(Style::SpaceDelimited),
            Some("pipeDelimited" | "pipes") => joined(Style::PipeDelimited),
            Some("tsv") => joined(Style::TabDelimited),
            Some("form") => Styling { style: Style::Form, explode: true },
            Some("deepObject") => Styling { style: Style::DeepObject, explode: true },
            Some("cookie") => Styling { style: Style::Cookie, explode: true },
            Some(unknown) => {
                self.warnings.push(format!("the style `{unknown}` is unknown, so the default one is used"));
                usual
            }
        };
        Styling { explode: explode.and_then(Node::as_bool).unwrap_or(styling.explode), ..styling }
    }

    /// Gives each variable of the path one parameter, and each path parameter a variable.
    pub(super) fn fit_to_path(
        &mut self,
        path: &str,
        mut parameters: Vec<Arc<Parameter>>,
    ) -> Result<(PathTemplate, Vec<Arc<Parameter>>), PathError> {
        let mut template = PathTemplate::parse(&with_braces(path, &parameters))?;
        for (name, variable) in &template.query_variables {
            declare(&mut parameters, variable, name, Location::Query, &template);
        }
        for (name, spans_segments) in template.variables() {
            let declared =
                parameters.iter().any(|parameter| parameter.location == Location::Path && parameter.name == name);
            if !declared {
                self.warnings.push(format!(
                    "the path's variable `{name}` is not declared as a path parameter; it is taken for one"
                ));
                declare(&mut parameters, name, name, Location::Path, &template);
            }
            let own =
                parameters.iter_mut().find(|parameter| parameter.location == Location::Path && parameter.name == name);
            if let Some(own) = own.filter(|_| spans_segments) {
                Arc::make_mut(own).allow_reserved = true;
            }
        }
        parameters.retain(|parameter| match parameter.location {
            Location::Path if template.variables().all(|(name, _)| name != parameter.name) => {
                self.warnings
                    .push(format!("the path has no variable `{}`, so that parameter is left out", parameter.name));
                false
            }
            Location::Query => template
                .fixed_query
                .iter()
                .all(|pair| pair.split_once('=').is_none_or(|(name, _)| name != parameter.name)),
            _ => true,
        });
        template.fixed_query.retain(|pair| parameters.iter().all(|parameter| parameter.name != *pair));
        Ok((template, parameters))
    }
}

/// Some headers are for the operator or for the connection to set, and not for the model.
fn is_offered(header: &str) -> bool {
    !belongs_to_the_connection(header)
        && !["authorization", "accept-encoding"].iter().any(|own| header.eq_ignore_ascii_case(own))
}

fn media_types(parameter: Node<'_>) -> Vec<String> {
    let [default, choices] = parameter.get("schema").unwrap_or(parameter).pick(["default", "enum"]);
    default.or(choices).texts().into_iter().filter(|media_type| media_type.contains('/')).collect()
}

/// Ensures a parameter `name` in `location`: the declared one that `variable` most likely means, or else a new one.
fn declare(
    parameters: &mut Vec<Arc<Parameter>>,
    variable: &str,
    name: &str,
    location: Location,
    template: &PathTemplate,
) {
    let meant = parameters.iter_mut().find(|parameter| match parameter.location {
        Location::Path => {
            parameter.name.eq_ignore_ascii_case(variable)
                && template.variables().all(|(name, _)| name != parameter.name)
        }
        Location::Query => parameter.name == variable,
        _ => false,
    });
    match meant.map(Arc::make_mut) {
        Some(meant) if meant.location == location => name.clone_into(&mut meant.name),
        Some(meant) => {
            let (description, schema) = (meant.description.clone(), meant.schema.clone());
            *meant = Parameter { description, schema, required: true, ..Parameter::new(name, location) };
        }
        None => parameters.push(Arc::new(Parameter::new(name, location))),
    }
}

/// Rewrites the router syntax `/users/:id` and `/files/*path`, where those are declared parameters.
fn with_braces<'p>(path: &'p str, parameters: &[Arc<Parameter>]) -> Cow<'p, str> {
    if !path.contains("/:") && !path.contains("/*") {
        return path.into();
    }
    let declared = |name: &&str| {
        parameters.iter().any(|parameter| parameter.location == Location::Path && parameter.name == *name)
    };
    let segments = path.split('/').map(|segment| match segment.strip_prefix(':').filter(declared) {
        Some(name) => format!("{{{name}}}"),
        // GitLab declares the variable of a glob in the query.
        None if parameters.iter().any(|it| segment.strip_prefix('*') == Some(&it.name)) => format!("{{{segment}}}"),
        None => segment.to_owned(),
    });
    segments.collect::<Vec<_>>().join("/").into()
}

pub fn location_named(name: &str) -> Option<Location> {
    let all = [Location::Path, Location::Query, Location::Header, Location::Cookie, Location::QueryString];
    all.into_iter().find(|location| name.trim().eq_ignore_ascii_case(location.as_str()))
}
