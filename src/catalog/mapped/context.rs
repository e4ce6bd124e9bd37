//! What a mapping is loaded against: the operations that it may name, and how its own tools are named.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::Workflow;
use crate::catalog::{Endpoint, Input, SELECT, Tool, names};
use crate::config::{Api, ApiId, Config, Effect, Selector, ToolAttributes};
use crate::mapping::{OperationLookupError, Signature};
use crate::openapi::Operation;
use crate::text::nearest::UnknownName;

/// What one API's mappings are read against.
#[derive(Clone, Copy)]
pub struct ApiContext<'a> {
    pub config: &'a Config,
    pub api: ApiId,
    pub endpoints: &'a [Arc<Endpoint>],
}

impl ApiContext<'_> {
    pub fn settings(&self) -> &Api {
        self.config.api(self.api)
    }

    pub fn prefix(&self) -> Option<String> {
        (self.config.apis.len() > 1).then(|| format!("{}_", names::plain(&self.settings().name)))
    }

    /// The listed name, then the others that a selector may use.
    pub fn names(&self, own: &str) -> Vec<String> {
        let (prefix, longest) = (self.prefix(), self.config.tools.max_name_length);
        let full = prefix.clone().unwrap_or_default() + own;
        if full.len() > longest || own.is_empty() {
            let operation = Operation { id: Some(own.to_owned()), path: own.to_owned(), ..Operation::default() };
            return names::assign([(prefix.as_deref(), &operation)].into_iter(), longest).concat();
        }
        [full].into_iter().chain(prefix.map(|_| own.to_owned())).collect()
    }

    /// A tool has the most severe effect of its steps. With one request, it has that request's tags, method and path.
    pub fn attributes(&self, workflow: &Workflow, names: Vec<String>, mut tags: Vec<String>) -> ToolAttributes {
        let only = workflow.only_endpoint().map(|endpoint| &endpoint.attributes);
        tags.extend(only.into_iter().flat_map(|attributes| attributes.tags.clone()));
        let mut attributes = ToolAttributes {
            names,
            tags,
            method: only.and_then(|attributes| attributes.method.clone()),
            path: only.and_then(|attributes| attributes.path.clone()),
            effect: workflow.endpoints().map(|endpoint| endpoint.attributes.effect).max().unwrap_or(Effect::Read),
        };
        if Selector::any_matches(&self.settings().writes, &attributes) {
            attributes.effect = Effect::Destructive;
        }
        attributes
    }
}

/// An operation of the file's own API by any of its names, or one of another API by its tool's full name.
pub fn find_operation(context: ApiContext<'_>, name: &str) -> Result<Signature, OperationLookupError> {
    let own = || context.endpoints.iter().filter(|endpoint| endpoint.api == context.api);
    let mut named = own().filter(|endpoint| endpoint.attributes.names.iter().any(|known| known == name));
    let endpoint = match (named.next(), named.next()) {
        (Some(only), None) => only,
        (Some(one), Some(other)) => {
            let [name, one, other] = [name, one.name(), other.name()].map(str::to_owned);
            return Err(OperationLookupError::Ambiguous { name, one, other });
        }
        (None, _) => context.endpoints.iter().find(|endpoint| endpoint.name() == name).ok_or_else(|| {
            if context.endpoints.is_empty() {
                return OperationLookupError::NoDescription(name.to_owned());
            }
            let others = context.endpoints.iter().filter(|endpoint| endpoint.api != context.api);
            let own =
                own().filter_map(|endpoint| endpoint.attributes.names.get(usize::from(context.prefix().is_some())));
            let known = own.map(String::as_str).chain(others.map(|endpoint| endpoint.name()));
            OperationLookupError::Unknown(UnknownName::new("operation", name, known))
        })?,
    };
    Ok(signature(endpoint, context))
}

fn signature(endpoint: &Arc<Endpoint>, context: ApiContext<'_>) -> Signature {
    let meter = &crate::openapi::Meter::per_operation();
    let generated = Tool::of(endpoint, context.config, meter).0.definition;
    let mut input = endpoint.render(meter).to_value();
    if let Some(Value::Object(properties)) = input.get_mut("properties") {
        properties.shift_remove(SELECT);
    }
    let properties = input["properties"].clone();
    let check = move |name: &str, value| {
        let alone = Input::new(json!({"type": "object", "properties": {name: properties[name]}}));
        alone.check(Map::from_iter([(name.to_owned(), value)])).map(drop).map_err(Into::into)
    };
    Signature {
        api: endpoint.api,
        operation: Arc::clone(&endpoint.operation),
        title: generated.title.clone(),
        description: generated.description.clone(),
        input,
        check: Box::new(check),
    }
}
