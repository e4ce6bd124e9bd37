//! Queries by RFC 9535, for the targets of overlays and the criteria of workflows.

use serde_json_path::JsonPath;

const MAX_DEPTH: usize = 10;

#[derive(Debug, thiserror::Error)]
pub enum JsonPathError {
    #[error("a JSONPath may nest {MAX_DEPTH} deep at most")]
    TooDeep,
    #[error("`{0}` is not a JSONPath (RFC 9535): {1}. A name with `/` or `-` is written ['like/this']")]
    Syntax(String, serde_json_path::ParseError),
}

/// Parses an RFC 9535 query. The parser recurses, so nesting is bounded first.
pub fn parse(text: &str) -> Result<JsonPath, JsonPathError> {
    let mut depth = 0_usize;
    for byte in text.bytes() {
        match byte {
            b'(' | b'[' => depth += 1,
            b')' | b']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > MAX_DEPTH {
            return Err(JsonPathError::TooDeep);
        }
    }
    JsonPath::parse(text).map_err(|error| JsonPathError::Syntax(text.to_owned(), error))
}
