//! How a mapping's tools and resources are named and seen by selectors.

use std::sync::Arc;

use super::Workflow;
use crate::catalog::{Endpoint, names};
use crate::config::{Api, Config, Effect, Selector, ToolAttributes};
use crate::openapi::Operation;

/// What one API's mappings are read against.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub config: &'a Config,
    pub api: usize,
    pub endpoints: &'a [Arc<Endpoint>],
}

impl Site<'_> {
    pub fn settings(&self) -> Option<&Api> {
        self.config.apis.get_index(self.api).map(|(_, api)| api)
    }

    pub fn prefix(&self) -> Option<String> {
        self.settings().filter(|_| self.config.apis.len() > 1).map(|api| format!("{}_", names::plain(&api.name)))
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

    /// A tool does what the gravest of its steps does. With one request, it has that request's tags, method and path.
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
        if self.settings().is_some_and(|api| Selector::any_matches(&api.writes, &attributes)) {
            attributes.effect = Effect::Destructive;
        }
        attributes
    }
}
