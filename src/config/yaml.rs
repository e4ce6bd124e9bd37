//! Reads our own files, strictly: a fault is reported with its file and line, and a typo with the nearest key.

use std::path::Path;

use serde::de::DeserializeOwned;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{Error, MessageFormatter, UserMessageFormatter};

use super::FileError;
use crate::text::nearest::unknown;

const MAX_DEPTH: usize = 64;
const MAX_ALIAS_NODES: usize = 250_000;

/// Parses YAML or JSON. `path` only names the text in errors.
pub fn parse<T: DeserializeOwned>(text: &str, path: &Path) -> Result<T, FileError> {
    // The file's size bounds its nodes, and one anchor may well be used many times. What aliases add stays bounded.
    let budget = serde_saphyr::budget! {
        max_nodes: text.len() + MAX_ALIAS_NODES,
        max_events: 2 * (text.len() + MAX_ALIAS_NODES),
        max_aliases: text.len(),
        max_anchors: text.len(),
        max_merge_keys: text.len(),
        max_depth: MAX_DEPTH,
        enforce_alias_anchor_ratio: false,
    };
    // A snippet of the file could show a secret.
    let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false, budget: budget };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        let line = error.location().and_then(|at| usize::try_from(at.line()).ok()).unwrap_or(0);
        FileError::new(path, error.location(), explain(error.original_error()) + &likely_cause(text, line))
    })
}

/// What copying from a page or a chat left in a text that fails at `line`, to follow the parser's own message. A
/// parser stumbles over these some lines later, or in words that do not point at them.
pub fn likely_cause(text: &str, line: usize) -> String {
    let misplaced = |line: &str| {
        let indentation = &line[..line.len() - line.trim_start().len()];
        indentation.contains('\u{a0}') || line.contains(":\u{a0}") || line.trim_start().starts_with("-\u{a0}")
    };
    if text.trim_start().starts_with("```") {
        "; remove the ``` lines of the Markdown block around it".to_owned()
    } else if let Some(index) = text.lines().take(line).position(misplaced) {
        format!("; line {} has a no-break space (U+00A0) where a plain one belongs", index + 1)
    } else {
        String::new()
    }
}

fn explain(error: &Error) -> String {
    let too_deep = || format!("nesting is deeper than the limit of {MAX_DEPTH}");
    match error {
        Error::SerdeUnknownField { field, expected, .. } => unknown("key", field, expected.iter().copied()),
        Error::SerdeUnknownVariant { variant, expected, .. } => unknown("value", variant, expected.iter().copied()),
        Error::DuplicateMappingKey { key: Some(key), .. } => format!("the key `{key}` is given twice"),
        Error::UnknownAnchor { .. } => "alias references unknown anchor".to_owned(),
        Error::Budget { breach: BudgetBreach::Depth { .. }, .. } => too_deep(),
        Error::Budget { .. } | Error::AliasReplayLimitExceeded { .. } => {
            format!("aliases multiply the file past the limit of {MAX_ALIAS_NODES} values")
        }
        Error::InvalidScalar { ty: "u32" | "u64" | "usize", .. } => {
            "expected a whole number, without quotes".to_owned()
        }
        other => match &*UserMessageFormatter.format_message(other) {
            "expected mapping start" => "expected keys with values here, such as `{key: value}`".to_owned(),
            "expected sequence start" => "expected a list here, such as `[one, two]`".to_owned(),
            "expected string scalar" => {
                "expected a single value here; put text that starts with `{` or `[` in quotes".to_owned()
            }
            "recursion limit exceeded" => too_deep(),
            message => message.to_owned(),
        },
    }
}
