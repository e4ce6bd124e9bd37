//! Path items and their operations.

use std::sync::Arc;

use http::Method;
use indexmap::IndexSet;

use super::{Reader, security};
use crate::openapi::document::{Member, Node};
use crate::openapi::quirks::{html, optional_segments, path_values, reply_headers};
use crate::openapi::references::ReferenceError;
use crate::openapi::schema::Usage;
use crate::openapi::template::PathError;
use crate::openapi::{Operation, Quirk, Quirks, Schema};

const METHODS: [&str; 9] = ["get", "put", "post", "delete", "options", "head", "patch", "trace", "query"];

/// Why an operation is not served.
#[derive(Debug, thiserror::Error)]
enum OperationError {
    #[error("this method cannot be sent")]
    Method,
    #[error("the operation is not an object")]
    NotAnObject,
    #[error(transparent)]
    Reference(#[from] ReferenceError),
    #[error(transparent)]
    Path(#[from] PathError),
}

impl<'a> Reader<'a> {
    pub(super) fn path_item(&mut self, path: &str, written: Node<'a>) -> Vec<Arc<Operation>> {
        let referred = match self.files.follow(written) {
            Ok(item) => Some(item).filter(|item| item.id != written.id),
            Err(error) => {
                self.skip(path, &error);
                None
            }
        };
        // The siblings of a reference add to its target.
        let members = || referred.each_entry().chain(written.entries());
        let inherited = |key| members().filter(|(name, _)| name == key).last().map(|(_, value)| value);
        let item = Inherited {
            parameters: inherited("parameters"),
            servers: inherited("servers"),
            summary: inherited("summary"),
        };
        let usual = members().filter(|(name, _)| METHODS.iter().any(|method| name.eq_ignore_ascii_case(method)));
        let usual = usual.map(|(name, operation)| (name.to_ascii_uppercase(), operation));
        let others =
            inherited("additionalOperations").each_entry().map(|(name, operation)| (name.into_owned(), operation));

        let mut operations: Vec<Arc<Operation>> = Vec::new();
        for (method, node) in usual.chain(others) {
            match self.operation(&method, path, node, &item) {
                Ok(operation) => {
                    operations.retain(|earlier| earlier.method != operation.method);
                    operations.push(Arc::new(operation));
                }
                Err(reason) => self.skip(&format!("{method} {path}"), &reason),
            }
            if !self.warnings.is_empty() {
                self.report(&format!("{method} {path}"));
            }
        }
        operations
    }

    fn operation(
        &mut self,
        method: &str,
        path: &str,
        node: Node<'a>,
        item: &Inherited<'a>,
    ) -> Result<Operation, OperationError> {
        let method = Method::from_bytes(method.as_bytes()).ok().filter(|method| method != Method::CONNECT);
        let method = method.ok_or(OperationError::Method)?;
        let node = Some(self.files.follow(node)?).filter(|node| node.is_object()).ok_or(OperationError::NotAnObject)?;
        let [id, summary, description, tags, deprecated, servers] =
            node.pick(["operationId", "summary", "description", "tags", "deprecated", "servers"]);
        let [parameters, body, security, responses, consumes, produces] =
            node.pick(["parameters", "requestBody", "security", "responses", "consumes", "produces"]);
        let declared = self.parameters([item.parameters, parameters]);
        let body = match body {
            Some(body) => self.request_body(body),
            None => self.swagger_body(&declared, consumes.texts()),
        };
        let resolved = optional_segments::resolve(path);
        let mut quirks = Quirks::default();
        quirks.add_if(Quirk::OptionalSegment, resolved.is_some());
        quirks.add_if(Quirk::SeveralBodies, declared.bodies.len() > 1);
        let (template, parameters) = self.fit_to_path(resolved.as_deref().unwrap_or(path), declared.plain)?;
        let (produces, reply, reply_headers) = self.replies(responses, produces.texts());
        // OpenAPI 3 has an `Accept` parameter ignored, but where nothing else is said it is the best hint.
        let produces = if !declared.accept.is_empty() && (self.globals.is_swagger || produces.is_empty()) {
            declared.accept
        } else {
            produces
        };
        quirks.add_if(Quirk::ReplyHeaders, !reply_headers.is_empty());
        let mut operation = Operation {
            id: Some(id.text()).filter(|id| !id.trim().is_empty()),
            method,
            path: path.to_owned(),
            template,
            summary: summary.or(item.summary.filter(|_| description.is_none())).text(),
            description: description.text(),
            tags: tags.texts(),
            deprecated: deprecated.flag(),
            servers: Some(self.servers(servers))
                .filter(|own| !own.is_empty())
                .unwrap_or_else(|| self.servers(item.servers)),
            parameters,
            body,
            security: security.map(security::requirements).or_else(|| self.globals.security.clone()),
            produces,
            reply,
            reply_headers,
            quirks,
        };
        let has_html = html::strip_in_place(&mut operation.summary) | html::strip_in_place(&mut operation.description);
        operation.quirks.add_if(Quirk::Html, has_html);
        path_values::mark_operation(&mut operation);
        Ok(operation)
    }

    /// The media types of the successful replies, the first JSON schema among them, and their headers. A mistake here
    /// affects no request, so it is not reported.
    fn replies(
        &self,
        responses: Option<Node<'a>>,
        mut produces: Vec<String>,
    ) -> (Vec<String>, Option<Schema>, Vec<String>) {
        let follow = |node: Node<'a>| self.files.follow(node).ok();
        let responses = responses.and_then(follow);
        let successes =
            || responses.each_entry().filter(|(status, _)| status.starts_with('2')).map(|(_, response)| response);
        let fallback =
            responses.filter(|_| successes().next().is_none()).and_then(|responses| responses.get("default"));
        if produces.is_empty() {
            produces.clone_from(&self.globals.produces);
        }
        let (mut schema, mut headers) = (None, IndexSet::new());
        for response in successes().chain(fallback).filter_map(follow) {
            let [content, own, declared] = response.pick(["content", "schema", "headers"]);
            headers.extend(declared.each_entry().filter_map(|(name, _)| reply_headers::worth_showing(&name)));
            schema = schema.or(own);
            for (media_type, media) in content.each_entry() {
                if schema.is_none() && (media_type.contains("json") || media_type == "*/*") {
                    schema = follow(media).and_then(|media| media.get("schema"));
                }
                if produces.iter().all(|known| *known != media_type) {
                    produces.push(media_type.into_owned());
                }
            }
        }
        (produces, self.schema(schema, Usage::Verbatim), headers.into_iter().collect())
    }
}

/// What a path item gives each of its operations.
struct Inherited<'a> {
    parameters: Option<Node<'a>>,
    servers: Option<Node<'a>>,
    summary: Option<Node<'a>>,
}
