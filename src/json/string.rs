//! JSON string literals: where one ends, and what its escapes mean. Every reader of JSON text uses this scanner.
#![expect(clippy::inline_always, reason = "the crate is built for size, and these run for each string of each text")]

use std::borrow::Cow;

/// `text` as a JSON string.
pub fn quote(text: &str) -> String {
    // Writing a string to memory cannot fail.
    serde_json::to_string(text).unwrap_or_default()
}

/// The length of the literal that `text` starts with, its quotes included. `None` where it never ends.
#[inline(always)]
pub fn string_length(text: &[u8]) -> Option<usize> {
    let mut length = 1;
    loop {
        length += quote_or_backslash(text.get(length..)?)?;
        if text.get(length) == Some(&b'"') {
            return Some(length + 1);
        }
        length += 2;
    }
}

/// Most strings end within a few words, which is sooner than `memchr` gets going.
#[inline(always)]
pub(super) fn quote_or_backslash(bytes: &[u8]) -> Option<usize> {
    #[inline(always)]
    const fn each_byte(byte: u8) -> u64 {
        u64::from_ne_bytes([byte; 8])
    }
    let zero_bytes = |word: u64| word.wrapping_sub(each_byte(1)) & !word & each_byte(0x80);
    let mut skipped = 0;
    for word in bytes.as_chunks().0.iter().take(4) {
        let word = u64::from_le_bytes(*word);
        let found = zero_bytes(word ^ each_byte(b'"')) | zero_bytes(word ^ each_byte(b'\\'));
        if found != 0 {
            return Some(skipped + found.trailing_zeros() as usize / 8);
        }
        skipped += 8;
    }
    Some(skipped + memchr::memchr2(b'"', b'\\', bytes.get(skipped..)?)?)
}

/// The text that a string literal stands for. An escape that JSON does not have stays as it was written.
#[inline(always)]
pub fn unquote(literal: &str) -> Cow<'_, str> {
    let inner = literal.get(1..literal.len().saturating_sub(1)).unwrap_or_default();
    // Most are keys of a few bytes, for which a plain loop is the quickest.
    let is_escaped = if inner.len() < 32 {
        inner.bytes().any(|byte| byte == b'\\')
    } else {
        memchr::memchr(b'\\', inner.as_bytes()).is_some()
    };
    if is_escaped { unescape(inner).into() } else { inner.into() }
}

fn unescape(mut rest: &str) -> String {
    let mut text = String::with_capacity(rest.len());
    while let Some((plain, escape)) = rest.find('\\').map(|at| rest.split_at(at)) {
        let (character, length) = read_escape(escape.as_bytes()).unwrap_or(('\\', 1));
        text.push_str(plain);
        text.push(character);
        rest = escape.get(length..).unwrap_or_default();
    }
    text + rest
}

/// The character and the length of the escape that `text` starts with, if JSON has that escape. Half a surrogate
/// pair, which a service leaves when it cuts a string inside an emoji, is U+FFFD.
pub fn read_escape(text: &[u8]) -> Option<(char, usize)> {
    let character = match text.strip_prefix(b"\\")?.first()? {
        b'u' => {
            let units = [code_unit(text)?].into_iter().chain(text.get(6..).and_then(code_unit));
            let decoded = char::decode_utf16(units).next()?.unwrap_or(char::REPLACEMENT_CHARACTER);
            return Some((decoded, 6 * decoded.len_utf16()));
        }
        b'n' => '\n',
        b'r' => '\r',
        b't' => '\t',
        b'b' => '\u{8}',
        b'f' => '\u{c}',
        &byte @ (b'"' | b'\\' | b'/') => char::from(byte),
        _ => return None,
    };
    Some((character, 2))
}

fn code_unit(text: &[u8]) -> Option<u16> {
    let digits = text.strip_prefix(b"\\u")?.get(..4).filter(|digits| digits.iter().all(u8::is_ascii_hexdigit))?;
    u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}
