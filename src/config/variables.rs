//! Environment variables, each of which may also be given as a file, and `${NAME}` in a text.

use std::env::{self, VarError};
use std::path::PathBuf;

use indexmap::IndexMap;

use super::{Credential, FileError, Secret, file};

pub(super) const AUTH: &str = "TOLLBRIDGE_AUTH";

#[derive(Debug, thiserror::Error)]
pub enum VariableError {
    #[error("the variable {0} is not valid UTF-8")]
    NotUnicode(String),
    #[error("{0}_FILE: {1}")]
    File(String, FileError),
    #[error("{0}_FILE names an empty file")]
    EmptyFile(String),
    #[error("the variable {0} is not set (nor is {0}_FILE)")]
    Unset(String),
    #[error("{0} and {0}_FILE are both set; keep one")]
    BothForms(String),
    #[error("`${{` must be followed by a variable's name and `}}`; write `$${{` for the characters themselves")]
    Syntax,
}

/// Clients and compose files write a blank value for a variable that they were not given, so it counts as unset.
pub fn is_blank(name: impl AsRef<std::ffi::OsStr>) -> bool {
    env::var(name).is_ok_and(|value| value.trim().is_empty())
}

/// The variable `name`, or else the content of the file that `name_FILE` names. It is never blank.
pub fn variable(name: &str) -> Result<Option<String>, VariableError> {
    match lookup(name)? {
        // Someone who names a file means to give a value, and may be writing it just now.
        Some(value) if value.is_empty() => Err(VariableError::EmptyFile(name.to_owned())),
        value => Ok(value),
    }
}

fn lookup(name: &str) -> Result<Option<String>, VariableError> {
    match env::var(name) {
        Ok(value) if !is_blank(name) => return Ok(Some(value)),
        Err(VarError::NotUnicode(_)) => return Err(VariableError::NotUnicode(name.to_owned())),
        _ => {}
    }
    let Some(path) = file_of(name) else { return Ok(None) };
    let text = file::read_text(&path).map_err(|error| VariableError::File(name.to_owned(), error))?;
    Ok(Some(text.trim().to_owned()))
}

pub fn file_of(variable: &str) -> Option<PathBuf> {
    let name = format!("{variable}_FILE");
    env::var_os(&name).filter(|_| !is_blank(&name)).map(PathBuf::from)
}

/// The credentials in `TOLLBRIDGE_AUTH`, `TOLLBRIDGE_AUTH_<SCHEME>` and their `_FILE` forms, by scheme.
pub(super) fn credentials() -> Result<IndexMap<String, Credential>, VariableError> {
    let mut found = IndexMap::new();
    for (name, text) in env::vars_os() {
        let Some(rest) = name.to_str().and_then(|name| name.strip_prefix(AUTH)) else { continue };
        if !(rest.is_empty() || rest.starts_with('_')) || is_blank(&name) {
            continue;
        }
        let text = text.to_str().ok_or_else(|| VariableError::NotUnicode(format!("{AUTH}{rest}")))?;
        let (suffix, credential) = match rest.strip_suffix("_FILE") {
            Some(suffix) => (suffix, Credential::File { path: text.into(), prefix: None }),
            None => (rest, Credential::Value { secret: Secret::new(text), prefix: None }),
        };
        if found.insert(suffix.strip_prefix('_').unwrap_or(suffix).to_owned(), credential).is_some() {
            return Err(VariableError::BothForms(format!("{AUTH}{suffix}")));
        }
    }
    found.sort_keys();
    Ok(found)
}

fn is_variable_name(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// The variables that `text` refers to.
pub fn names_in(text: &str) -> impl Iterator<Item = &str> {
    let names = text.split("${").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
    names.filter(|name| is_variable_name(name))
}

/// Fills in each `${NAME}`. `$${` stands for a literal `${`.
pub fn expand(text: &str) -> Result<String, VariableError> {
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("${") {
        expanded.push_str(before);
        if before.ends_with('$') {
            expanded.push('{');
            rest = after;
            continue;
        }
        let (name, after) =
            after.split_once('}').filter(|(name, _)| is_variable_name(name)).ok_or(VariableError::Syntax)?;
        // A file may rely on a blank value, as for a prefix. The setting that it stands in checks it.
        let value = lookup(name)?.or_else(|| env::var(name).ok());
        expanded += &value.ok_or_else(|| VariableError::Unset(name.to_owned()))?;
        rest = after;
    }
    Ok(expanded + rest)
}
