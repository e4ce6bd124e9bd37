//! Checks untrusted JSON text for what must not reach `serde_json`, which recurses and builds a tree.

use serde_json::Value;

use super::{MAX_DEPTH, string_length};

/// `serde_json` passes exact numbers and raw values to itself as objects with such a key, and cannot tell another's
/// from its own. It would read one as a number, or parse a string anew with a fresh limit on depth.
pub const RESERVED_KEY: &str = "$serde_json::private::";

/// Once parsed, a small value takes forty times the memory of its text.
const MAX_VALUES: usize = 1_000_000;

/// Each message completes a sentence about the text.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum JsonLimitError {
    #[error("has a key that starts with `{RESERVED_KEY}`")]
    Reserved,
    #[error("is nested more than {0} deep (limits.nesting)")]
    Depth(usize),
    #[error("has more than the limit of {MAX_VALUES} values")]
    Values,
}

/// The texts that pass one value of this type share its limit on values.
pub struct JsonLimits {
    max_depth: usize,
    values: usize,
}

impl Default for JsonLimits {
    fn default() -> Self {
        Self::new(MAX_DEPTH)
    }
}

impl JsonLimits {
    pub fn new(max_depth: usize) -> Self {
        Self { max_depth, values: 1 }
    }

    /// The object or array that `text` holds, if it holds one.
    pub fn structure(&mut self, text: &str) -> Result<Option<Value>, JsonLimitError> {
        if !text.trim_start().starts_with(['{', '[']) {
            return Ok(None);
        }
        self.check(text.as_bytes()).map(|()| serde_json::from_str(text).ok())
    }

    /// The value of any kind that `text` holds, if it holds one.
    pub fn value(&mut self, text: &str) -> Result<Option<Value>, JsonLimitError> {
        Ok(self.structure(text)?.or_else(|| serde_json::from_str(text).ok()))
    }

    /// Broken JSON passes: the parser describes the error better.
    pub fn check(&mut self, mut rest: &[u8]) -> Result<(), JsonLimitError> {
        let mut depth = 0_usize;
        while let Some((byte, mut after)) = rest.split_first() {
            match byte {
                b'"' => {
                    let Some((string, beyond)) = string_length(rest).map(|length| rest.split_at(length)) else { break };
                    if is_reserved(string) && beyond.trim_ascii_start().starts_with(b":") {
                        return Err(JsonLimitError::Reserved);
                    }
                    after = beyond;
                }
                b'[' | b'{' if depth == self.max_depth => return Err(JsonLimitError::Depth(depth)),
                b'[' | b'{' => {
                    depth += 1;
                    if !matches!(after.trim_ascii_start().first(), Some(b']' | b'}')) {
                        self.count()?;
                    }
                }
                b']' | b'}' => depth = depth.saturating_sub(1),
                b',' => self.count()?,
                _ => {}
            }
            rest = after;
        }
        Ok(())
    }

    fn count(&mut self) -> Result<(), JsonLimitError> {
        self.values += 1;
        if self.values > MAX_VALUES { Err(JsonLimitError::Values) } else { Ok(()) }
    }
}

fn is_reserved(string: &[u8]) -> bool {
    matches!(string.get(1), Some(b'$' | b'\\'))
        && serde_json::from_slice::<String>(string).is_ok_and(|key| key.starts_with(RESERVED_KEY))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passes(text: &str, max_depth: usize) -> bool {
        JsonLimits::new(max_depth).check(text.as_bytes()).is_ok()
    }

    #[test]
    fn depth_counts_brackets_outside_strings() {
        assert!(passes(r#"[{"a": "[[[\"[[[\\"}, [], {}]"#, 2));
        assert!(!passes(r#"[{"a\\": []}]"#, 2));
    }

    #[test]
    fn the_parsers_own_keys_are_refused_however_they_are_spelled() {
        assert!(!passes(r#"{"$serde_json::private::Number": "1"}"#, 9));
        assert!(!passes(r#"{"\u0024serde_json::private::RawValue" : "[]"}"#, 9));
        assert!(passes(r#"{"$filter": "$serde_json::private::Number"}"#, 9));
    }

    #[test]
    fn values_are_counted_within_containers_and_across_texts() {
        let mut limits = JsonLimits { max_depth: 9, values: MAX_VALUES - 6 };
        assert_eq!(limits.check(br#"[[[ ]], {"a": 1}]"#), Ok(()));
        assert_eq!(limits.check(b"[1, 2]"), Ok(()));
        assert_eq!(limits.check(b"[1]"), Err(JsonLimitError::Values));
    }

    #[test]
    fn text_that_ends_early_is_left_to_the_parser() {
        for text in ["", "\"", "\"a\\", "]]", "{\"$"] {
            assert!(passes(text, 9), "{text}");
        }
    }
}
