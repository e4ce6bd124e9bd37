//! Errors, which stop a description from loading, and findings, which do not.

use std::fmt;

use super::ExpansionError;
use super::load::MAX_FILES;
use super::overlay::OverlayError;

/// An error from outside this module, such as a failed download.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
#[error("line {line}, column {column}: {message}")]
pub struct SyntaxError {
    line: usize,
    column: usize,
    message: String,
    /// JSON that fails in a way that YAML's flow style would not.
    pub(super) may_be_yaml: bool,
}

impl SyntaxError {
    pub(super) fn new(line: usize, column: usize, message: impl fmt::Display) -> Self {
        Self { line, column, message: message.to_string(), may_be_yaml: false }
    }

    pub(super) fn with_likely_cause(mut self, text: &str) -> Self {
        if ["//", "/*"].iter().any(|comment| text.trim_start().starts_with(comment)) {
            self.message += "; the text starts with a comment of a kind that neither JSON nor YAML has";
        } else {
            self.message += &crate::config::yaml::likely_cause(text, self.line);
        }
        self
    }

    pub(super) fn at_offset(text: &str, offset: usize, message: &str) -> Self {
        let before = text.get(..offset).unwrap_or(text);
        let line = before.rsplit('\n').next().unwrap_or_default();
        Self::new(before.matches('\n').count() + 1, line.chars().count() + 1, message)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{file}: {kind}")]
pub struct LoadError {
    /// A path or a URL, with a line where one is known.
    pub file: String,
    pub kind: LoadErrorKind,
}

#[derive(Debug, thiserror::Error)]
pub enum LoadErrorKind {
    #[error("there is no such file; name a description's path, or its URL with http:// or https://")]
    Missing,
    #[error("it cannot be read: {0}")]
    Unreadable(BoxError),
    #[error("the description is larger than the limit of {0} bytes (limits.description_size)")]
    TooLarge(usize),
    #[error("it cannot be read: it refers to more than the limit of {MAX_FILES} files")]
    TooManyFiles,
    #[error(transparent)]
    Syntax(#[from] SyntaxError),
    #[error(transparent)]
    Expansion(#[from] ExpansionError),
    #[error(transparent)]
    NotOpenApi(#[from] NotOpenApi),
    #[error(transparent)]
    Overlay(#[from] OverlayError),
}

impl LoadErrorKind {
    pub fn at(self, file: &impl ToString) -> LoadError {
        LoadError { file: file.to_string(), kind: self }
    }
}

/// What a file turned out to be instead of a description.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum NotOpenApi {
    #[error(
        "this is an HTML or XML page, not an OpenAPI description; give the JSON or YAML file that the page shows, \
         often /openapi.json, /swagger.json or /v3/api-docs"
    )]
    Markup,
    #[error("this is a Postman collection, not an OpenAPI description; convert it to OpenAPI first")]
    Postman,
    #[error("this is Swagger 1; convert it to Swagger 2.0 or OpenAPI 3 first")]
    Swagger1,
    #[error("this is an AsyncAPI description, and tollbridge reads OpenAPI")]
    AsyncApi,
    #[error("this is an Arazzo workflow; give it with -m, beside the description that it uses")]
    Arazzo,
    #[error("this is an overlay; give it with --overlay, beside the description that it mends")]
    Overlay,
    #[error("this looks like a tollbridge configuration; give it with -c")]
    Configuration,
    #[error("this looks like a mapping file; give it with -m")]
    Mapping,
    #[error("the file is empty, where an OpenAPI description should be")]
    Empty,
    #[error("this is not an OpenAPI description: it has no `openapi`, `swagger` or `paths` key")]
    Unknown,
}

/// Something that was skipped or repaired, or that should be fixed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Finding {
    pub severity: Severity,
    /// An operation as `GET /path`, a tool, or a file.
    pub place: String,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Severity {
    /// Something is not served.
    Error,
    /// It is served, but perhaps not as its author meant.
    Warning,
    /// It works, and could be better.
    Advice,
}

impl Finding {
    pub fn new(severity: Severity, place: impl Into<String>, message: impl Into<String>) -> Self {
        Self { severity, place: place.into(), message: message.into() }
    }

    /// About how many bytes it holds.
    pub fn size(&self) -> usize {
        size_of::<Self>() + self.place.len() + self.message.len()
    }

    pub fn warning(place: impl Into<String>, message: impl Into<String>) -> Self {
        Self::new(Severity::Warning, place, message)
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}", self.place, self.message)
    }
}

impl Severity {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Advice => "advice",
        }
    }
}
