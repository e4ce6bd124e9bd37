//! The selectors of Arazzo 1.1. One that names a single place is a path, as an expression with a pointer is.

use serde_json::Value;

use super::expression::{Answered, ExpressionError, pointer_keys};
use super::{Compiled, Compiler};
use crate::mapping::source::{At, YamlNode};
use crate::mapping::{Reference, ValueTemplate, scope};
use crate::text::nearest::UnknownName;

impl Compiler<'_> {
    /// `None` for any value but a Selector Object.
    pub(super) fn selector(&self, node: &At<YamlNode>, answered: Answered<'_>) -> Option<Compiled<ValueTemplate>> {
        let YamlNode::Map(members) = &node.value else { return None };
        let (context, selector, kind) = (members.get("context")?, members.get("selector")?, members.get("type")?);
        let (YamlNode::Text(context), YamlNode::Text(selector)) = (&context.value, &selector.value) else {
            return None;
        };
        if !self.current.file.is_1_1 || !context.starts_with('$') {
            return None;
        }
        let reference = self.reference(context.trim(), answered).and_then(|Reference { mut keys, written }| {
            keys.extend(selector_keys(selector, &self.source.value(kind))?);
            Ok(Reference { keys, written: format!("{written} at {selector}") })
        });
        Some(reference.map(ValueTemplate::Value).map_err(|error| self.source.error(node, error)))
    }
}

/// The name in a `type`, which is that name or an Expression Type Object.
pub fn type_name(kind: &Value) -> &str {
    kind.get("type").unwrap_or(kind).as_str().unwrap_or_default()
}

pub fn selector_keys(selector: &str, kind: &Value) -> Result<Vec<String>, ExpressionError> {
    match type_name(kind) {
        "jsonpointer" => pointer_keys(selector),
        "jsonpath" => singular_path_keys(selector.trim())
            .ok_or(ExpressionError::Unsupported("a JSONPath selector with more than names and indexes from 0 up")),
        "xpath" => Err(ExpressionError::Unsupported("XPath")),
        other => Err(UnknownName::new("type of selector", other, ["jsonpath", "jsonpointer"]).into()),
    }
}

/// The keys of `$.items[0]['a b']`.
fn singular_path_keys(path: &str) -> Option<Vec<String>> {
    let is_one_key = |bracketed: &str| match bracketed.split_once(']').map_or(&[][..], |(key, _)| key.as_bytes()) {
        [b'\'', name @ .., b'\''] | [b'"', name @ .., b'"'] => !name.iter().any(|byte| b"'\"\\".contains(byte)),
        index => !index.is_empty() && index.iter().all(u8::is_ascii_digit),
    };
    let rest = path.strip_prefix('$').filter(|rest| rest.split('[').skip(1).all(is_one_key))?;
    scope::keys(rest.strip_prefix('.').unwrap_or(rest))
}
