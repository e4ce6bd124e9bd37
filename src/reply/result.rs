//! What a tool call gives back, in terms that know no protocol revision.

use serde_json::value::RawValue;

use super::Body;
use crate::json::{Kind, Writer, quote};
use crate::mapping::Block;

/// The outcome of a call as the model sees it.
#[derive(Clone, Debug)]
pub struct ToolResult {
    /// The body, then one block of notes where there are any.
    pub content: Vec<Block>,
    pub is_error: bool,
    /// Always a JSON object.
    pub structured: Option<Box<RawValue>>,
}

impl ToolResult {
    /// A success that is known to be short.
    pub fn text(text: impl Into<String>) -> Self {
        Self { content: vec![Block::Text(text.into())], is_error: false, structured: None }
    }

    /// Its blocks of text, one after another.
    pub fn into_text(self) -> String {
        let texts =
            self.content.into_iter().filter_map(|block| if let Block::Text(text) = block { Some(text) } else { None });
        texts.collect::<Vec<_>>().join("\n")
    }

    /// A failure, in words that the model can act on.
    pub fn error(message: impl Into<String>) -> Self {
        Self { is_error: true, ..Self::text(message) }
    }
}

/// Holds a body that is not an object, as the root has to be one.
const RESULT_KEY: &str = "result";
/// Some clients show a model the structured content alone, so the notes are repeated in it.
const NOTES_KEY: &str = "_notes";

/// A result's `structuredContent`.
pub fn structured_content(body: &Body, notes: Option<&str>) -> Option<Box<RawValue>> {
    let mut object = Writer::object();
    match body {
        Body::Json(json) if json.root().kind() == Kind::Object => object.item(json.root().inside(Kind::Object)),
        Body::Json(json) => object.member(&quote(RESULT_KEY), json.as_str()),
        Body::Text(text) => object.member(&quote(RESULT_KEY), &quote(text)),
        Body::Empty | Body::File(_) => {}
    }
    if let Some(notes) = notes {
        object.member(&quote(NOTES_KEY), &quote(notes));
    }
    RawValue::from_string(object.finish()).ok()
}
