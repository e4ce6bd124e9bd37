//! Version headers that have a default in the description and none in the service, such as `Notion-Version`.

use serde_json::Value;

use super::{Quirk, is_in, words};
use crate::openapi::document::Node;
use crate::openapi::{Location, Parameter};

/// Words that make it the version of a stored object, which is for the caller to give.
const OBJECT_WORDS: &str = "if match expected resource entity object record row document";

pub(in crate::openapi) fn repair(parameter: &mut Parameter, schema: Node<'_>) {
    if parameter.location != Location::Header {
        return;
    }
    let words = words(&parameter.name);
    let is_version = words.last().is_some_and(|word| word.ends_with("version"))
        && !words.iter().any(|word| is_in(OBJECT_WORDS, word));
    // As text, so that `1.10` keeps its zero.
    if let Some(default) = schema.get("default").and_then(Node::as_text).filter(|text| is_version && !text.is_empty()) {
        (parameter.sent_default, parameter.required) = (Some(Value::from(default)), false);
        parameter.quirks.add(Quirk::VersionHeader);
    }
}
