//! A tool: what a client is shown, and what a call of it does.

use std::sync::Arc;

use serde_json::Value;
use serde_json::value::RawValue;

use super::{Endpoint, Workflow, files, output, prose};
use crate::config::{ApiId, Config, Effect, ToolAttributes};
use crate::openapi::{Finding, Meter, Operation};

/// The argument that picks from a reply.
pub const SELECT: &str = "_select";
const MAX_TITLE_LENGTH: usize = 80;
const MAX_SUMMARY_LENGTH: usize = 300;

#[derive(Clone)]
pub struct Tool {
    pub definition: Arc<Definition>,
    pub api: ApiId,
    pub attributes: ToolAttributes,
    pub action: Action,
}

#[derive(Clone)]
pub enum Action {
    Operation(Arc<Endpoint>),
    Mapped(Arc<Workflow>),
}

/// A tool as it is listed, independent of the protocol revision.
#[derive(Clone, Debug)]
pub struct Definition {
    pub name: String,
    pub title: Option<String>,
    pub description: String,
    pub input_schema: Box<RawValue>,
    pub output_schema: Option<Box<RawValue>>,
    pub effect: Effect,
    pub idempotent: bool,
}

impl Tool {
    /// The tool, and what is wrong with its schemas.
    pub(super) fn of(endpoint: &Arc<Endpoint>, config: &Config, meter: &Meter) -> (Self, Vec<Finding>) {
        let operation = &endpoint.operation;
        let mut rendered = endpoint.render_tool(meter);
        if config.files.is_some() {
            rendered.edit(files::offer_save);
        }
        let findings = rendered.warnings.iter().map(|it| Finding::warning(operation.place(), it)).collect();
        let summary = operation.summary.trim();
        let definition = Definition {
            name: endpoint.name().to_owned(),
            title: (!summary.is_empty() && summary.len() <= MAX_TITLE_LENGTH).then(|| summary.to_owned()),
            description: describe(operation, config.tools.description_length),
            input_schema: rendered.listed(config.tools.dialect),
            output_schema: config
                .structured
                .then(|| output::schema(operation.reply.as_ref(), config.tools.schema_budget, meter)),
            effect: endpoint.attributes.effect,
            idempotent: operation.method.is_idempotent(),
        };
        let action = Action::Operation(Arc::clone(endpoint));
        (
            Self {
                definition: Arc::new(definition),
                api: endpoint.api,
                attributes: endpoint.attributes.clone(),
                action,
            },
            findings,
        )
    }

    /// The operation that it was generated from. A tool from a mapping has none.
    pub fn endpoint(&self) -> Option<&Endpoint> {
        match &self.action {
            Action::Operation(endpoint) => Some(endpoint),
            Action::Mapped(_) => None,
        }
    }

    pub fn workflow(&self) -> Option<&Workflow> {
        match &self.action {
            Action::Operation(_) => None,
            Action::Mapped(workflow) => Some(workflow),
        }
    }
}

impl Definition {
    /// The input schema as a tree, which few need.
    pub fn input(&self) -> Value {
        serde_json::from_str(self.input_schema.get()).unwrap_or_default()
    }

    /// About how many bytes it takes in a list.
    pub fn size(&self) -> usize {
        const KEYS_AND_ANNOTATIONS: usize = 100;
        let schemas = self.output_schema.iter().chain([&self.input_schema]).map(|schema| schema.get());
        let texts = [&self.name, &self.description].into_iter().chain(&self.title).map(String::as_str);
        KEYS_AND_ANNOTATIONS + schemas.chain(texts).map(str::len).sum::<usize>()
    }
}

fn describe(operation: &Operation, length: usize) -> String {
    let summary = prose::shorten(&operation.summary, MAX_SUMMARY_LENGTH);
    let details = prose::shorten(&operation.description, length);
    let warning = if operation.deprecated { "Deprecated. " } else { "" };
    match (&*summary, &*details) {
        ("", "") => format!("{warning}{}", operation.place()),
        (only, "") => format!("{warning}{only}"),
        (summary, details) if details.starts_with(summary) => format!("{warning}{details}"),
        (summary, details) => format!("{warning}{summary}\n\n{details}"),
    }
}
