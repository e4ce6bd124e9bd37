//! The encodings in which a secret comes back, and how to recognise one.
//!
//! Encoders disagree on which characters to escape and how, so the spellings cannot be listed. But they all leave
//! letters and digits alone. A run of those is the pattern's anchor, which a fast search finds; only then is the rest
//! compared, one character at a time and in any spelling.

use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};

/// Enough to be rare, and few enough to keep the search's tables small.
const ANCHOR_LENGTH: usize = 12;
/// Four bytes, each percent-encoded twice.
const MAX_ESCAPE_LENGTH: usize = 20;

#[derive(Clone)]
pub struct Pattern {
    text: Box<str>,
    anchor: Range<usize>,
}

impl Pattern {
    /// The secret itself, and what base64 makes of it, alone or inside a longer text.
    pub fn all_of(secret: &str) -> impl Iterator<Item = Self> {
        let mut texts = vec![STANDARD.encode(secret)];
        texts.extend((0..3).map(|offset| base64_within(secret, offset)));
        let url_safe: Vec<_> = texts.iter().map(|text| text.replace('+', "-").replace('/', "_")).collect();
        texts.extend(url_safe);
        texts.push(secret.to_owned());
        texts.sort_unstable();
        texts.dedup();
        texts.into_iter().map(|text| Self { anchor: anchor_of(&text), text: text.into() })
    }

    pub fn anchor(&self) -> &[u8] {
        &self.text.as_bytes()[self.anchor.clone()]
    }

    /// Where this pattern stands in `text`, if it does so with its anchor at `at`.
    pub fn around(&self, text: &[u8], at: usize) -> Option<Range<usize>> {
        if !text[at..].starts_with(self.anchor()) {
            return None;
        }
        // A secret may itself look escaped, and the first reading would then misread it.
        self.spelled_around(text, at).or_else(|| {
            let start = at.checked_sub(self.anchor.start)?;
            text[start..].starts_with(self.text.as_bytes()).then(|| start..start + self.text.len())
        })
    }

    fn spelled_around(&self, text: &[u8], at: usize) -> Option<Range<usize>> {
        let (mut start, mut end) = (at, at + self.anchor.len());
        for character in self.text[self.anchor.end..].chars() {
            end += spelling(character, &text[end..])?;
        }
        for character in self.text[..self.anchor.start].chars().rev() {
            let fits = |&length: &usize| spelling(character, &text[start - length..start]) == Some(length);
            start -= (1..=MAX_ESCAPE_LENGTH.min(start)).rev().find(fits)?;
        }
        Some(start..end)
    }
}

/// The base64 characters that depend on the secret alone, where it starts `offset` bytes into a group of three.
fn base64_within(secret: &str, offset: usize) -> String {
    let shifted = [&[0; 2][..offset], secret.as_bytes()].concat();
    let encoded = STANDARD_NO_PAD.encode(&shifted);
    encoded[(offset * 8).div_ceil(6)..shifted.len() * 8 / 6].to_owned()
}

/// The end of the last long run of letters and digits, since tokens of one issuer tend to start alike.
fn anchor_of(text: &str) -> Range<usize> {
    let (mut best, mut run) = (0..0, 0);
    for (index, byte) in text.bytes().enumerate() {
        run = if byte.is_ascii_alphanumeric() { ANCHOR_LENGTH.min(run + 1) } else { 0 };
        if run >= best.len() {
            best = index + 1 - run..index + 1;
        }
    }
    if best.is_empty() { 0..text.len() } else { best }
}

/// The length of `character` at the start of `text`, however it is written there.
fn spelling(character: char, text: &[u8]) -> Option<usize> {
    let mut buffer = [0; 4];
    let plain = character.encode_utf8(&mut buffer).as_bytes();
    let rest = after_percent_encoded(plain, text)
        .or_else(|| after_json_escaped(character, text))
        .or_else(|| text.strip_prefix(plain))
        .or_else(|| text.strip_prefix(b"+").filter(|_| character == ' '))?;
    Some(text.len() - rest.len())
}

fn after_percent_encoded<'a>(plain: &[u8], text: &'a [u8]) -> Option<&'a [u8]> {
    plain.iter().try_fold(text, |text, &byte| {
        let digits = text.strip_prefix(b"%")?;
        // A URL inside another's query is encoded twice.
        after_hex(byte.into(), 2, digits).or_else(|| after_hex(byte.into(), 2, digits.strip_prefix(b"25")?))
    })
}

fn after_json_escaped(character: char, text: &[u8]) -> Option<&[u8]> {
    let short = match character {
        '\\' => text.strip_prefix(br"\\"),
        '"' | '/' => after_backslashes(text).and_then(|rest| rest.strip_prefix(&[character as u8])),
        '\n' => after_backslashes(text).and_then(|rest| rest.strip_prefix(b"n")),
        '\t' => after_backslashes(text).and_then(|rest| rest.strip_prefix(b"t")),
        _ => None,
    };
    short.or_else(|| {
        let unit = |text, unit: &u16| after_hex((*unit).into(), 4, after_backslashes(text)?.strip_prefix(b"u")?);
        character.encode_utf16(&mut [0; 2]).iter().try_fold(text, unit)
    })
}

/// One backslash, or the two or three that it becomes where JSON is quoted inside JSON.
fn after_backslashes(text: &[u8]) -> Option<&[u8]> {
    let count = text.iter().take(3).take_while(|&&byte| byte == b'\\').count();
    (count > 0).then(|| &text[count..])
}

fn after_hex(value: u32, digits: usize, text: &[u8]) -> Option<&[u8]> {
    let (written, rest) = text.split_at_checked(digits)?;
    let read = written.iter().try_fold(0, |read, &digit| Some(read * 16 + char::from(digit).to_digit(16)?))?;
    (read == value).then_some(rest)
}
