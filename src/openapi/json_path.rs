//! Queries by RFC 9535, for the targets of overlays and the criteria of workflows.

use serde_json_path::JsonPath;

/// Parses an RFC 9535 query. The parser recurses, so nesting is bounded first.
pub fn parse(text: &str) -> Result<JsonPath, String> {
    const DEEPEST: usize = 10;
    let mut depth = 0_usize;
    for byte in text.bytes() {
        match byte {
            b'(' | b'[' => depth += 1,
            b')' | b']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > DEEPEST {
            return Err(format!("a JSONPath may nest {DEEPEST} deep at most"));
        }
    }
    JsonPath::parse(text).map_err(|error| {
        format!("`{text}` is not a JSONPath (RFC 9535): {error}. A name with `/` or `-` is written ['like/this']")
    })
}
