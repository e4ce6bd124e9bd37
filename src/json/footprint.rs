//! How much memory JSON text takes once it is a tree, told without building one.

use super::string_length;

/// A container is allocated with room for its first few values.
const ARRAY: usize = 320;
const OBJECT: usize = 420;
const FURTHER_VALUE: usize = 140;

/// The bytes of the tree, apart from the text of its strings. JSON within a string counts too, since an argument may
/// be coerced into it.
pub fn tree_size(mut rest: &[u8]) -> usize {
    let mut size = 0_usize;
    while let Some(byte) = rest.first() {
        let (token, after) = rest.split_at(if *byte == b'"' { string_length(rest).unwrap_or(rest.len()) } else { 1 });
        size = size.saturating_add(if let [b'"', text @ ..] = token { size_within(text) } else { weight(*byte) });
        rest = after;
    }
    size
}

fn size_within(string: &[u8]) -> usize {
    if !matches!(string.trim_ascii_start().first(), Some(b'[' | b'{' | b'\\')) {
        return 0;
    }
    // An escape of this kind may stand for a bracket.
    let escapes = memchr::memmem::find_iter(string, br"\u00").count();
    string.iter().map(|byte| weight(*byte)).fold(escapes.saturating_mul(OBJECT), usize::saturating_add)
}

fn weight(byte: u8) -> usize {
    match byte {
        b'[' => ARRAY,
        b'{' => OBJECT,
        b',' => FURTHER_VALUE,
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_string_counts_only_where_it_may_be_json() {
        assert_eq!(tree_size(br#"{"a": "x, [y], \"{"}"#), OBJECT);
        assert_eq!(tree_size(br#"[" [1, 2]", "\u005b]"]"#), 2 * ARRAY + 2 * FURTHER_VALUE + OBJECT);
        assert_eq!(tree_size(br#"["a"#), ARRAY);
    }
}
