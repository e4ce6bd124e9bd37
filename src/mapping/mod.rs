//! Mapping files and Arazzo workflows into one model of steps.
//!
//! Every name in a file is checked here, so that a mistake is found before serving. Nothing here sends a request.

mod arazzo;
mod block;
mod condition;
mod file;
mod fill;
mod input;
mod model;
mod node;
mod prompt;
mod scope;
mod template;
#[cfg(test)]
mod tests;
mod uri;
mod wire;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

pub use self::arazzo::described_at;
pub use self::block::Block;
pub use self::condition::Condition;
pub use self::file::File;
pub use self::fill::{Fill, FillError};
pub use self::model::{
    Action, Body, Cursor, Flow, Jump, Next, Output, Pages, Plan, Position, Repeat, Request, Resource, ResourceContent,
    Step, Success, Target, Tool, Values,
};
pub use self::prompt::{Message, MessageContent, Prompt, PromptError};
pub use self::scope::{ListError, Reference, Scope};
pub use self::uri::Uri;
use crate::config::{FileError, yaml};
use crate::openapi::{Description, Finding, Operation};

/// What one file defines.
#[derive(Debug, Default)]
pub struct Mapping {
    pub tools: Vec<Tool>,
    pub prompts: Vec<Prompt>,
    pub resources: Vec<Resource>,
    /// The workflows that are not served, and why.
    pub findings: Vec<Finding>,
    /// The other files that it draws on.
    pub files: Vec<PathBuf>,
}

/// What a file may refer to.
pub struct Surroundings<'a> {
    /// The API that the file belongs to, as an index into `apis`.
    pub api: usize,
    /// Each API's name and description.
    pub apis: &'a [(&'a str, &'a Description)],
    /// Finds an operation by the name of its tool or its `operationId`, or says why not.
    pub find: &'a dyn Fn(&str) -> Result<Signature, String>,
}

/// An operation as its generated tool presents it.
pub struct Signature {
    pub api: usize,
    pub operation: Arc<Operation>,
    pub title: Option<String>,
    pub description: String,
    /// The JSON Schema of its flat arguments.
    pub input: Value,
    pub check: Box<Check>,
}

/// Says what is wrong with a value for the argument of this name.
pub type Check = dyn Fn(&str, Value) -> Result<(), String>;

/// Reads a mapping file or an Arazzo document, told apart by content.
pub fn load(path: &Path, surroundings: &Surroundings<'_>) -> Result<Mapping, FileError> {
    #[derive(Deserialize)]
    struct Marks {
        arazzo: Option<IgnoredAny>,
        overlay: Option<IgnoredAny>,
        openapi: Option<IgnoredAny>,
    }

    let source = node::Source::read(path)?;
    let misplaced = |message| Err(FileError::new(path, None, message));
    match yaml::parse(&source.text, path)? {
        Some(Marks { arazzo: Some(_), .. }) => arazzo::compile(source, surroundings),
        Some(Marks { overlay: Some(_), .. }) => misplaced("this is an overlay, not a mapping; give it to --overlay"),
        Some(Marks { openapi: Some(_), .. }) => misplaced("this is an API's description, not a mapping"),
        Some(_) => file::compile(&source, surroundings),
        None => misplaced("the file is empty; a mapping has `tools`, `prompts` or `resources`"),
    }
}
