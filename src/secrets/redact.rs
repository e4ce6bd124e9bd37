//! Replaces secrets with a placeholder, without breaking JSON.

use std::ops::Range;

use serde::de::IgnoredAny;

use crate::json::read_escape;

const PLACEHOLDER: &[u8] = b"[redacted]";

pub fn redact(text: &[u8], mut matches: Vec<Range<usize>>) -> Vec<u8> {
    matches.sort_unstable_by_key(|place| place.start);
    let mut redaction = Redaction { text, matches: &matches, output: Vec::with_capacity(text.len()), marked: false };
    // A bare number is JSON too, but more likely a header's or an argument's value.
    let structured = matches!(text.trim_ascii_start().first(), Some(b'{' | b'[' | b'"'));
    if structured && serde_json::from_slice::<IgnoredAny>(text).is_ok() {
        redaction.json();
    } else {
        (0..text.len()).for_each(|at| redaction.piece(at..at + 1));
    }
    redaction.output
}

struct Redaction<'a> {
    text: &'a [u8],
    /// Those that are not yet passed.
    matches: &'a [Range<usize>],
    output: Vec<u8>,
    /// Whether the output ends in a placeholder, which then stands for the next secret piece too.
    marked: bool,
}

impl Redaction<'_> {
    /// Keeps quotes and punctuation, takes an escape whole or not at all, and makes a secret number a string.
    fn json(&mut self) {
        let (mut at, mut quoted) = (0, false);
        while let Some(&byte) = self.text.get(at) {
            let rest = &self.text[at..];
            let length =
                if quoted { read_escape(rest).map_or(1, |(_, length)| length) } else { scalar_length(rest).max(1) };
            let piece = at..at + length;
            if byte == b'"' {
                quoted = !quoted;
                self.copy(piece);
            } else if quoted {
                self.piece(piece);
            } else if is_scalar(byte) && self.is_secret(&piece) {
                self.output.extend([b"\"", PLACEHOLDER, b"\""].concat());
            } else {
                self.copy(piece);
            }
            at += length;
        }
    }

    fn piece(&mut self, piece: Range<usize>) {
        if !self.is_secret(&piece) {
            self.copy(piece);
        } else if !self.marked {
            self.output.extend(PLACEHOLDER);
            self.marked = true;
        }
    }

    fn copy(&mut self, piece: Range<usize>) {
        self.output.extend(self.text.get(piece).unwrap_or_default());
        self.marked = false;
    }

    fn is_secret(&mut self, piece: &Range<usize>) -> bool {
        while let [place, later @ ..] = self.matches {
            if place.end > piece.start {
                return place.start < piece.end;
            }
            self.matches = later;
        }
        false
    }
}

fn scalar_length(rest: &[u8]) -> usize {
    rest.iter().take_while(|&&byte| is_scalar(byte)).count()
}

fn is_scalar(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'-' | b'.')
}
