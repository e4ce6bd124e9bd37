//! Compiles Arazzo 1.0 and 1.1 workflows. What 1.1 adds beyond HTTP steps in sequence is refused by name.
//!
//! A document is often someone else's work, so an error in a workflow withholds only it and those that call it.

mod actions;
mod documents;
mod expression;
mod format;
mod inputs;
mod payload;
mod request;
mod selector;
mod workflow;

use std::cell::Cell;
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use self::documents::{ArazzoFile, Documents, WorkflowRef};
use self::format::SourceKind;
use super::input::InputSchema;
use super::source::SourceFile;
use super::{Flow, LoadContext, Mapping, Output, Plan, Tool};
use crate::config::{self, FileError};
use crate::openapi::{Finding, Severity};

type Compiled<T> = Result<T, FileError>;

/// Compiles one workflow.
struct Compiler<'a> {
    documents: &'a Documents,
    context: &'a LoadContext<'a>,
    current: WorkflowRef<'a>,
    source: &'a SourceFile,
    input: InputSchema,
    /// The index of the step that is being compiled, or their number for the workflow's outputs.
    step_index: Cell<usize>,
}

pub(super) fn compile(source: SourceFile, context: &LoadContext<'_>) -> Compiled<Mapping> {
    let path = source.path.clone();
    let documents = Documents::read(source)?;
    let (mut flows, mut errors) = (Vec::new(), Vec::new());
    for entry in documents.entries() {
        let flow = documents.input(entry).and_then(|input| {
            Compiler {
                documents: &documents,
                context,
                current: entry,
                source: &entry.file.source,
                input,
                step_index: Cell::new(0),
            }
            .flow()
        });
        errors.push(flow.as_ref().err().map(ToString::to_string));
        flows.push(flow.unwrap_or_default());
    }
    let flows: Arc<[Flow]> = flows.into();
    let mut mapping = Mapping { files: documents.files(), ..Mapping::default() };
    for entry in documents.entries().filter(|entry| entry.file.source.path == path) {
        let plan = Plan { flows: Arc::clone(&flows), entry: entry.index, output: Output::Outputs, timeout: None };
        let mut reached =
            std::iter::once(entry.index).chain(plan.steps().into_iter().flat_map(|(_, step)| step.flows()));
        let error = reached.find_map(|flow| errors.get(flow)?.as_ref());
        drop(reached);
        match error {
            None => mapping.tools.push(tool(entry, documents.input(entry)?, plan)),
            Some(error) => {
                let place = format!("workflow `{}`", entry.workflow.id);
                mapping.findings.push(Finding::new(Severity::Error, place, format!("is not served: {error}")));
            }
        }
    }
    if mapping.tools.is_empty() {
        let reasons = ["no workflow can be served".to_owned()].into_iter().chain(errors.into_iter().flatten());
        return Err(FileError::new(&path, None, reasons.collect::<Vec<_>>().join(". ")));
    }
    Ok(mapping)
}

/// Where the file is an Arazzo document whose only API is described in a local file, that file.
pub fn described_at(path: &Path) -> Option<config::Source> {
    let file = ArazzoFile::read(SourceFile::read(path).ok()?).ok()?;
    let sources: Vec<_> = file.sources(&SourceKind::Openapi).collect();
    let [only] = sources[..] else { return None };
    Some(file.locate(only)).filter(|source| matches!(source, config::Source::File(_)))
}

fn tool(WorkflowRef { file, workflow, .. }: WorkflowRef<'_>, input: InputSchema, plan: Plan) -> Tool {
    let mut texts: Vec<&str> =
        [&workflow.summary, &workflow.description].into_iter().flatten().map(|text| text.trim()).collect();
    texts.dedup();
    let words = workflow.id.split(|character: char| !character.is_ascii_alphanumeric());
    Tool {
        name: words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_"),
        place: file.source.place(&workflow.id),
        title: None,
        description: texts.join("\n\n"),
        tags: Vec::new(),
        input: Value::Object(input.schema),
        replaces: false,
        plan,
    }
}
