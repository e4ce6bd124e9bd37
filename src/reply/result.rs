//! What a tool call gives back, in terms that know no protocol revision.

use serde_json::value::RawValue;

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
