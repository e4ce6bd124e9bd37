//! Mapping files and Arazzo workflows into one model of steps.
//!
//! Every name in a file is checked here, so that a mistake is found before serving. Nothing here sends a request.

mod arazzo;
mod condition;
mod file;
mod input;
mod model;
mod prompt;
mod requirement;
mod scope;
mod source;
mod template;
#[cfg(test)]
mod tests;
mod uri;
mod value_template;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

pub use self::arazzo::described_at;
pub use self::condition::Condition;
pub use self::file::File;
pub use self::model::{
    Action, Block, Body, Cursor, Flow, Jump, Next, Output, Pages, Plan, Position, Repeat, Request, Resource,
    ResourceContent, Step, Success, Target, Tool, Values,
};
pub use self::prompt::{Message, MessageContent, Prompt, PromptError};
pub use self::requirement::{EACH, Requirement, RequirementError};
pub use self::scope::{ListError, Reference, Scope};
#[cfg(test)]
pub use self::tests::render_template;
pub use self::uri::Uri;
pub use self::value_template::{FillError, ValueTemplate};
use crate::config::{ApiId, FileError, yaml};
use crate::openapi::{Description, Finding, Operation};
use crate::text::nearest::UnknownName;

/// What one file defines.
#[derive(Debug, Default)]
pub struct Mapping {
    pub tools: Vec<Tool>,
    pub prompts: Vec<Prompt>,
    pub resources: Vec<Resource>,
    /// The workflows that are not served, and why.
    pub findings: Vec<Finding>,
    /// The other files that it refers to.
    pub files: Vec<PathBuf>,
}

/// What a file may refer to.
pub struct LoadContext<'a> {
    /// The API that the file belongs to.
    pub api: ApiId,
    /// Each API's name and description.
    pub apis: &'a [(&'a crate::config::Api, &'a Description)],
    /// Finds an operation by the name of its tool or its `operationId`.
    pub find: &'a dyn Fn(&str) -> Result<Signature, OperationLookupError>,
}

#[derive(Debug, thiserror::Error)]
pub enum OperationLookupError {
    #[error(transparent)]
    Unknown(UnknownName),
    #[error("`{name}` could be `{one}` or `{other}`; write one of those")]
    Ambiguous { name: String, one: String, other: String },
    #[error("`{0}` needs the API's description, and none is given")]
    NoDescription(String),
}

/// An operation as its generated tool presents it.
pub struct Signature {
    pub api: ApiId,
    pub operation: Arc<Operation>,
    pub title: Option<String>,
    pub description: String,
    /// The JSON Schema of its flat arguments.
    pub input: Value,
    pub check: Box<Check>,
}

/// Validates a value for the argument of this name.
pub type Check = dyn Fn(&str, Value) -> Result<(), Box<dyn Error>>;

/// Reads a mapping file or an Arazzo document, told apart by content.
pub fn load(path: &Path, context: &LoadContext<'_>) -> Result<Mapping, FileError> {
    #[derive(Deserialize)]
    struct RootKeys {
        arazzo: Option<IgnoredAny>,
        overlay: Option<IgnoredAny>,
        openapi: Option<IgnoredAny>,
    }

    let source = source::SourceFile::read(path)?;
    let misplaced = |message| Err(FileError::new(path, None, message));
    match yaml::parse(&source.text, path)? {
        Some(RootKeys { arazzo: Some(_), .. }) => arazzo::compile(source, context),
        Some(RootKeys { overlay: Some(_), .. }) => misplaced("this is an overlay, not a mapping; give it to --overlay"),
        Some(RootKeys { openapi: Some(_), .. }) => misplaced("this is an API's description, not a mapping"),
        Some(_) => file::compile(&source, context),
        None => misplaced("the file is empty; a mapping has `tools`, `prompts` or `resources`"),
    }
}
