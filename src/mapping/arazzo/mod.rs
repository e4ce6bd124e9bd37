//! Compiles Arazzo 1.0 workflows.
//!
//! A document is often someone else's work, so a faulty workflow costs only itself and those that lead to it.

mod actions;
mod expression;
mod format;
mod inputs;
mod library;
mod payload;
mod request;
mod workflow;

use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use self::format::SourceKind;
use self::library::{Book, Entry, Library};
use super::input::Input;
use super::node::Source;
use super::{Flow, Mapping, Output, Plan, Surroundings, Tool};
use crate::config::{self, FileError};
use crate::openapi::{Finding, Severity};

type Compiled<T> = Result<T, FileError>;

/// Compiles one workflow.
struct Compiler<'a> {
    library: &'a Library,
    surroundings: &'a Surroundings<'a>,
    entry: Entry<'a>,
    source: &'a Source,
    input: Input,
}

pub(super) fn compile(source: Source, surroundings: &Surroundings<'_>) -> Compiled<Mapping> {
    let path = source.path.clone();
    let library = Library::read(source)?;
    let (mut flows, mut faults) = (Vec::new(), Vec::new());
    for entry in library.entries() {
        let flow = library.input(entry).and_then(|input| {
            Compiler { library: &library, surroundings, entry, source: &entry.book.source, input }.flow()
        });
        faults.push(flow.as_ref().err().map(ToString::to_string));
        flows.push(flow.unwrap_or_default());
    }
    let flows: Arc<[Flow]> = flows.into();
    let mut mapping = Mapping { files: library.files(), ..Mapping::default() };
    for entry in library.entries().filter(|entry| entry.book.source.path == path) {
        let plan = Plan { flows: Arc::clone(&flows), entry: entry.index, output: Output::Outputs, timeout: None };
        let mut reached =
            std::iter::once(entry.index).chain(plan.steps().into_iter().flat_map(|(_, step)| step.flows()));
        let fault = reached.find_map(|flow| faults.get(flow)?.as_ref());
        drop(reached);
        match fault {
            None => mapping.tools.push(tool(entry, library.input(entry)?, plan)),
            Some(fault) => {
                let place = format!("workflow `{}`", entry.workflow.id);
                mapping.findings.push(Finding::new(Severity::Error, place, format!("is not served: {fault}")));
            }
        }
    }
    if mapping.tools.is_empty() {
        let reasons = ["no workflow can be served".to_owned()].into_iter().chain(faults.into_iter().flatten());
        return Err(FileError::new(&path, None, reasons.collect::<Vec<_>>().join(". ")));
    }
    Ok(mapping)
}

/// Where the file is an Arazzo document whose only API is described in a local file, that file.
pub fn described_at(path: &Path) -> Option<config::Source> {
    let book = Book::read(Source::read(path).ok()?).ok()?;
    let sources: Vec<_> = book.sources(&SourceKind::Openapi).collect();
    let [only] = sources[..] else { return None };
    Some(book.locate(only)).filter(|source| matches!(source, config::Source::File(_)))
}

fn tool(Entry { book, workflow, .. }: Entry<'_>, input: Input, plan: Plan) -> Tool {
    let mut texts: Vec<&str> =
        [&workflow.summary, &workflow.description].into_iter().flatten().map(|text| text.trim()).collect();
    texts.dedup();
    let words = workflow.id.split(|character: char| !character.is_ascii_alphanumeric());
    Tool {
        name: words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_"),
        place: book.source.place(&workflow.id),
        title: None,
        description: texts.join("\n\n"),
        tags: Vec::new(),
        input: Value::Object(input.schema),
        replaces: false,
        plan,
    }
}
