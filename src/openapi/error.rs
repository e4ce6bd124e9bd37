//! Why a description could not be read at all.

use super::Multiplied;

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
    pub(super) fn new(line: usize, column: usize, message: String) -> Self {
        Self { line, column, message, may_be_yaml: false }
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
        Self::new(before.matches('\n').count() + 1, line.chars().count() + 1, message.to_owned())
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{place}: {fault}")]
pub struct LoadError {
    pub place: String,
    pub fault: Fault,
}

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("there is no such file; name a description's path, or its URL with http:// or https://")]
    Missing,
    #[error("it cannot be read: {0}")]
    Unreadable(String),
    #[error("the description is larger than the limit of {0} bytes (limits.description_size)")]
    TooLarge(usize),
    #[error(transparent)]
    Syntax(#[from] SyntaxError),
    #[error(transparent)]
    Multiplied(#[from] Multiplied),
    /// It was read, and is something else.
    #[error("{0}")]
    NoDescription(&'static str),
    #[error("{0}")]
    Overlay(String),
}

impl Fault {
    pub fn at(self, place: &impl ToString) -> LoadError {
        LoadError { place: place.to_string(), fault: self }
    }
}
