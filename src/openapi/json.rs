//! Indexes JSON text in one pass, without decoding it.
//!
//! It is lenient where hand-written files stray and the meaning is plain: comments, a comma before a closing
//! bracket, and control characters in a string.
#![expect(clippy::inline_always, reason = "the crate is built for size, and a start spends a third of its time here")]

use super::SyntaxError;
use crate::json::string_length;

/// One key or value, in the order of the text.
#[derive(Clone, Copy, Default)]
pub struct Slot {
    pub start: u32,
    /// For a scalar, its length. For an array or an object, the number of slots inside it.
    pub extent: u32,
}

pub struct Index {
    pub slots: Vec<Slot>,
    /// Whether a `$ref` names another file.
    pub refers_out: bool,
}

pub fn index(text: &str, max_depth: usize) -> Result<Index, SyntaxError> {
    if u32::try_from(text.len()).is_err() {
        return Err(SyntaxError::at_offset(text, 0, "a file of 4 GiB or more cannot be read"));
    }
    let slots = Vec::with_capacity(text.len() / 16);
    let mut scanner = Scanner { bytes: text.as_bytes(), at: 0, index: Index { slots, refers_out: false } };
    let outcome = scanner.value(max_depth).and_then(|()| match scanner.next_token() {
        None => Ok(()),
        Some(_) => Err(ScanError::Expected("the end of the file")),
    });
    let error = |message: &str| SyntaxError::at_offset(text, scanner.at, message);
    match outcome {
        Ok(()) => Ok(scanner.index),
        Err(ScanError::TooDeep) => {
            Err(error(&format!("nesting is deeper than the limit of {max_depth} (limits.nesting)")))
        }
        Err(ScanError::Expected(what)) if scanner.at >= text.len() => {
            Err(error(&format!("the file ends where {what} should be")))
        }
        Err(ScanError::Expected(what)) => {
            // YAML would take `"a": 1 "b": 2` for one odd value, so only a missing quote points to it.
            let mut error = error(&format!("expected {what}"));
            error.may_be_yaml = matches!(what, KEY | VALUE);
            Err(error)
        }
    }
}

const KEY: &str = "a key in double quotes";
const VALUE: &str = "a value";

enum ScanError {
    Expected(&'static str),
    TooDeep,
}

struct Scanner<'a> {
    bytes: &'a [u8],
    at: usize,
    index: Index,
}

#[expect(clippy::cast_possible_truncation, reason = "`index` has checked that every offset fits")]
impl Scanner<'_> {
    #[inline(always)]
    fn rest(&self) -> &[u8] {
        self.bytes.get(self.at..).unwrap_or_default()
    }

    #[inline(always)]
    fn value(&mut self, depth_left: usize) -> Result<(), ScanError> {
        match self.next_token() {
            Some(b'"') => self.string(),
            Some(b'{') => self.container(b'}', depth_left),
            Some(b'[') => self.container(b']', depth_left),
            _ => self.word(),
        }
    }

    fn container(&mut self, closer: u8, depth_left: usize) -> Result<(), ScanError> {
        let depth_left = depth_left.checked_sub(1).ok_or(ScanError::TooDeep)?;
        let own = self.index.slots.len();
        self.push(1);
        while self.next_token() != Some(closer) {
            if closer == b'}' {
                self.key()?;
            }
            self.value(depth_left)?;
            match self.next_token() {
                Some(b',') => self.at += 1,
                Some(byte) if byte == closer => break,
                _ => return Err(ScanError::Expected(if closer == b'}' { "`,` or `}`" } else { "`,` or `]`" })),
            }
        }
        self.at += 1;
        let inside = self.index.slots.len() - own - 1;
        if let Some(slot) = self.index.slots.get_mut(own) {
            slot.extent = inside as u32;
        }
        Ok(())
    }

    #[inline(always)]
    fn key(&mut self) -> Result<(), ScanError> {
        if self.rest().first() != Some(&b'"') {
            return Err(ScanError::Expected(KEY));
        }
        let is_reference = self.rest().starts_with(b"\"$ref\"");
        self.string()?;
        if self.next_token() != Some(b':') {
            return Err(ScanError::Expected("`:`"));
        }
        self.at += 1;
        if is_reference && self.next_token() == Some(b'"') && !self.rest().starts_with(b"\"#") {
            self.index.refers_out = true;
        }
        Ok(())
    }

    #[inline(always)]
    fn string(&mut self) -> Result<(), ScanError> {
        self.push(string_length(self.rest()).ok_or(ScanError::Expected("this string to end"))?);
        Ok(())
    }

    /// A number, `true`, `false` or `null`.
    fn word(&mut self) -> Result<(), ScanError> {
        let rest = self.rest();
        let length = rest.iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte)).count();
        match rest.get(..length).unwrap_or_default() {
            b"true" | b"false" | b"null" => {}
            word if is_number(word) => {}
            _ => return Err(ScanError::Expected(VALUE)),
        }
        self.push(length);
        Ok(())
    }

    #[inline(always)]
    fn push(&mut self, length: usize) {
        self.index.slots.push(Slot { start: self.at as u32, extent: length as u32 });
        self.at += length;
    }

    /// Moves to the next byte that is no white space and no comment.
    #[inline(always)]
    fn next_token(&mut self) -> Option<u8> {
        loop {
            match *self.bytes.get(self.at)? {
                b'\n' => self.at += 1 + indentation(self.bytes.get(self.at + 1..)?),
                b' ' | b'\t' | b'\r' => self.at += 1,
                b'/' if self.skip_comment() => {}
                byte => return Some(byte),
            }
        }
    }

    #[cold]
    fn skip_comment(&mut self) -> bool {
        let length = match self.rest() {
            [b'/', b'/', rest @ ..] => 2 + memchr::memchr(b'\n', rest).unwrap_or(rest.len()),
            [b'/', b'*', rest @ ..] => memchr::memmem::find(rest, b"*/").map_or(0, |end| end + 4),
            _ => 0,
        };
        self.at += length;
        length > 0
    }
}

/// Counts leading spaces eight at a time, since they are half of a pretty-printed file.
#[inline(always)]
fn indentation(bytes: &[u8]) -> usize {
    let (words, _) = bytes.as_chunks();
    for (count, word) in words.iter().enumerate() {
        let others = u64::from_le_bytes(*word) ^ u64::from_ne_bytes([b' '; 8]);
        if others != 0 {
            return count * 8 + others.trailing_zeros() as usize / 8;
        }
    }
    words.len() * 8
}

/// Whether `word` is a number by JSON's grammar.
pub fn is_number(word: &[u8]) -> bool {
    fn after_digits(bytes: &[u8]) -> Option<&[u8]> {
        let count = bytes.iter().take_while(|byte| byte.is_ascii_digit()).count();
        bytes.get(count..).filter(|_| count > 0)
    }
    let unsigned = word.strip_prefix(b"-").unwrap_or(word);
    let rest = unsigned.strip_prefix(b"0").or_else(|| after_digits(unsigned));
    let rest = rest.and_then(|rest| rest.strip_prefix(b".").map_or(Some(rest), after_digits));
    match rest {
        Some([b'e' | b'E', b'+' | b'-', exponent @ ..] | [b'e' | b'E', exponent @ ..]) => {
            after_digits(exponent) == Some(&[])
        }
        rest => rest == Some(&[]),
    }
}
