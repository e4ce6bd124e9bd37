//! Small tools for text.

pub mod encoding;
pub mod escape;
pub mod nearest;

/// For text that is known to be UTF-8.
pub mod utf8 {
    /// The byte order mark, which some editors and servers put before the text.
    pub const MARK: &[u8] = "\u{feff}".as_bytes();

    pub fn without_mark(bytes: &[u8]) -> &[u8] {
        bytes.strip_prefix(MARK).unwrap_or(bytes)
    }

    /// The longest start of `text` that has at most `bytes`.
    pub fn prefix(text: &str, bytes: usize) -> &str {
        (0..=bytes.min(text.len())).rev().find_map(|end| text.get(..end)).unwrap_or_default()
    }
}
