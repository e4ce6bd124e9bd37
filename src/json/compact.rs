//! Checks JSON text and rewrites it in its shortest form, in one pass and without a tree.
//!
//! Numbers are copied as they stand. Escapes that JSON does not require (`\u00e9`, `\/`) become the characters that
//! they name: a model reads those better and for fewer tokens, and equal strings end up with equal bytes.
#![expect(clippy::inline_always, reason = "the crate is built for size, and these run for each token of each reply")]

use std::borrow::Cow;

use super::MAX_DEPTH;
use super::string::{quote, quote_or_backslash, read_escape};

/// The compact form of `text`, or `None` where it is not exactly one JSON value or is nested past the limit.
pub fn compact(text: &str) -> Option<Cow<'_, str>> {
    let mut pass = Pass { text, at: 0, rewritten: String::new(), copied: 0 };
    pass.document()?;
    if pass.copied == 0 {
        return Some(Cow::Borrowed(text));
    }
    pass.rewritten.push_str(text.get(pass.copied..)?);
    Some(Cow::Owned(pass.rewritten))
}

struct Pass<'a> {
    text: &'a str,
    at: usize,
    /// The output for `text[..copied]`. Text that is already compact is never copied.
    rewritten: String,
    copied: usize,
}

impl Pass<'_> {
    fn document(&mut self) -> Option<()> {
        let mut closers = Vec::new();
        loop {
            match self.token()? {
                b'{' | b'[' if closers.len() == MAX_DEPTH => return None,
                b'{' if !self.closes(b'}') => {
                    closers.push(b'}');
                    self.key()?;
                    continue;
                }
                b'[' if !self.closes(b']') => {
                    closers.push(b']');
                    continue;
                }
                b'{' | b'[' => {}
                b'"' => self.string()?,
                b't' => self.expect("rue")?,
                b'f' => self.expect("alse")?,
                b'n' => self.expect("ull")?,
                _ => self.number()?,
            }
            loop {
                match (closers.last(), self.token()) {
                    (None, None) => return Some(()),
                    (Some(b']'), Some(b',')) => break,
                    (Some(_), Some(b',')) => break self.key()?,
                    (Some(closer), Some(byte)) if byte == *closer => closers.pop(),
                    _ => return None,
                };
            }
        }
    }

    #[inline(always)]
    fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    #[inline(always)]
    fn take(&mut self, wanted: impl Fn(u8) -> bool) -> bool {
        let found = self.peek().is_some_and(wanted);
        self.at += usize::from(found);
        found
    }

    fn expect(&mut self, word: &str) -> Option<()> {
        self.text.get(self.at..)?.starts_with(word).then(|| self.at += word.len())
    }

    /// Puts `replacement` in the place of the text from `start` up to here.
    #[inline(always)]
    fn replace(&mut self, start: usize, replacement: &str) {
        if self.copied == 0 {
            self.rewritten.reserve(self.text.len());
        }
        self.rewritten.push_str(self.text.get(self.copied..start).unwrap_or_default());
        self.rewritten.push_str(replacement);
        self.copied = self.at;
    }

    #[inline(always)]
    fn drop_space(&mut self) {
        let start = self.at;
        while self.take(|byte| matches!(byte, b' ' | b'\n' | b'\r' | b'\t')) {}
        if self.at > start {
            self.replace(start, "");
        }
    }

    #[inline(always)]
    fn token(&mut self) -> Option<u8> {
        self.drop_space();
        self.peek().inspect(|_| self.at += 1)
    }

    fn closes(&mut self, closer: u8) -> bool {
        self.drop_space();
        self.take(|byte| byte == closer)
    }

    fn key(&mut self) -> Option<()> {
        (self.token()? == b'"').then_some(())?;
        self.string()?;
        (self.token()? == b':').then_some(())
    }

    fn digits(&mut self) -> Option<()> {
        let start = self.at;
        while self.take(|byte| byte.is_ascii_digit()) {}
        (self.at > start).then_some(())
    }

    fn number(&mut self) -> Option<()> {
        self.at -= 1;
        self.take(|byte| byte == b'-');
        if !self.take(|byte| byte == b'0') {
            self.digits()?;
        }
        if self.take(|byte| byte == b'.') {
            self.digits()?;
        }
        if self.take(|byte| matches!(byte, b'e' | b'E')) {
            self.take(|byte| matches!(byte, b'+' | b'-'));
            self.digits()?;
        }
        Some(())
    }

    fn string(&mut self) -> Option<()> {
        loop {
            let rest = self.text.as_bytes().get(self.at..)?;
            let (plain, rest) = rest.split_at(quote_or_backslash(rest)?);
            if plain.iter().any(|&byte| byte < b' ') {
                return None;
            }
            self.at += plain.len();
            if self.take(|byte| byte == b'"') {
                return Some(());
            }
            let (start, (character, length)) = (self.at, read_escape(rest)?);
            self.at += length;
            match character {
                '"' | '\\' | '\0'..='\u{1f}' if length == 2 => {}
                '"' | '\\' | '\0'..='\u{1f}' => {
                    let quoted = quote(character.encode_utf8(&mut [0; 4]));
                    self.replace(start, quoted.get(1..quoted.len() - 1)?);
                }
                _ => self.replace(start, character.encode_utf8(&mut [0; 4])),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::Value;

    use super::compact;
    use crate::json::arbitrary;

    #[test]
    fn white_space_goes_and_every_digit_stays() {
        let text = " {\"b\" : [ 1.10 , -0E+400, 123456789012345678901234567890 ],\r\n\t\"a\": { }, \"s\": \" x \" } ";
        assert_eq!(compact(text).unwrap(), r#"{"b":[1.10,-0E+400,123456789012345678901234567890],"a":{},"s":" x "}"#);
    }

    #[test]
    fn needless_escapes_become_characters() {
        let text = r#""\u72AC \/ \ud83d\ude00 \u0022 \u000A \u0001 \\u0041 \ud83d\u0041 \udc00""#;
        assert_eq!(compact(text).unwrap(), r#""犬 / 😀 \" \n \u0001 \\u0041 �A �""#);
    }

    #[test]
    fn anything_but_one_value_is_refused() {
        let near_misses = ["", " ", "[1,]", "[1}", "{\"a\"}", "{\"a\":1,}", "01", "1.", "-", "1 2", "{}{}", "nul", "é"];
        for text in near_misses.into_iter().chain(["\"a", "\"\n\"", r#""\x""#, r#""\u+123""#, r#""\u12é""#]) {
            assert_eq!(compact(text), None, "{text}");
        }
    }

    #[test]
    fn nesting_is_limited() {
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        assert_eq!(compact(&nested(128)).unwrap(), nested(128));
        assert_eq!(compact(&nested(129)), None);
    }

    proptest! {
        #![proptest_config(arbitrary::seeded(256))]

        #[test]
        fn pretty_text_becomes_what_serde_json_writes(value in arbitrary::value()) {
            let pretty = format!("{value:#}");
            prop_assert_eq!(compact(&pretty).unwrap(), value.to_string());
        }

        #[test]
        fn damaged_text_is_judged_as_serde_json_judges_it(
            value in arbitrary::value(),
            place: prop::sample::Index,
            damage in r#"[\[\]{}",:0e.\\ -]?"#,
        ) {
            let mut text = value.to_string();
            let (at, old) = text.char_indices().nth(place.index(text.chars().count())).unwrap();
            text.replace_range(at..at + old.len_utf8(), &damage);
            prop_assert_eq!(compact(&text).is_some(), serde_json::from_str::<Value>(&text).is_ok(), "{}", text);
        }
    }
}
