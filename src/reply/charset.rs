//! Bytes into text, by what the header, the document or the bytes themselves say of their encoding.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};

use crate::text::encoding::{self, Decoded};
use crate::text::utf8::prefix;

/// How much of a body is searched for a declaration, or for signs that it is not text.
const HEAD: usize = 1024;

/// Decodes what is labelled as text, unless it plainly is not.
pub fn decode<'a>(bytes: &'a [u8], charset: Option<&str>, remarks: &mut Vec<String>) -> Option<Cow<'a, str>> {
    let named = charset.and_then(|label| Encoding::for_label_no_replacement(label.as_bytes()));
    // Many servers say UTF-8, Latin-1 or ASCII whatever they send, so the bytes overrule those labels.
    let named = named.or_else(|| declared(bytes));
    let trusted = named.filter(|named| *named != UTF_8 && (*named != WINDOWS_1252 || str::from_utf8(bytes).is_err()));
    let Decoded { text, encoding, is_guessed, is_damaged } = encoding::decode(bytes, trusted);
    // Valid UTF-8 under a label of text may hold any control character but NUL.
    let is_text =
        if encoding == UTF_8 && !is_damaged { !prefix(&text, HEAD).contains('\0') } else { reads_as_text(&text) };
    if !is_text {
        return None;
    }
    let name = encoding.name();
    if is_damaged {
        remarks.push(format!("Some bytes were not valid {name}, and are shown as \u{fffd}."));
    } else if is_guessed {
        remarks.push(format!("The text is not UTF-8 and names no other known charset. It was read as {name}."));
    }
    Some(text)
}

/// The text in bytes that nothing labels as text, where there is no doubt about it.
pub fn evident(bytes: &[u8]) -> Option<Cow<'_, str>> {
    // Two bytes are thin evidence, and nearly anything is valid UTF-16.
    let is_utf_8 = Encoding::for_bom(bytes).is_none_or(|(encoding, _)| encoding == UTF_8);
    strictly(UTF_8, bytes).filter(|text| is_utf_8 || text.starts_with(|first: char| first.is_ascii_graphic()))
}

/// The same for bytes that come with a charset. Some servers add UTF-8 or Latin-1 to every label, so those say nothing.
pub fn legacy<'a>(bytes: &'a [u8], charset: &str) -> Option<Cow<'a, str>> {
    strictly(Encoding::for_label_no_replacement(charset.as_bytes()).filter(|named| *named != WINDOWS_1252)?, bytes)
}

fn strictly<'a>(encoding: &'static Encoding, bytes: &'a [u8]) -> Option<Cow<'a, str>> {
    let Decoded { text, is_damaged, .. } = encoding::decode(bytes, Some(encoding));
    (!is_damaged && reads_as_text(&text) && !text.contains('\0')).then_some(text)
}

fn reads_as_text(text: &str) -> bool {
    !text.bytes().take(HEAD).any(|byte| byte < b' ' && !b"\t\n\x0c\r\x1b\x1e".contains(&byte))
}

/// The encoding in an XML declaration or an HTML `meta` element.
fn declared(bytes: &[u8]) -> Option<&'static Encoding> {
    if !bytes.trim_ascii_start().starts_with(b"<") {
        return None;
    }
    let head = String::from_utf8_lossy(&bytes[..bytes.len().min(HEAD)]).to_ascii_lowercase();
    let (_, value) = head.split('<').find_map(|tag| match tag.split_once(char::is_whitespace)? {
        ("?xml", attributes) => attributes.split_once("encoding="),
        ("meta", attributes) => attributes.split_once("charset="),
        _ => None,
    })?;
    let label = value.trim_start_matches(['"', '\'']).split(['"', '\'', ' ', ';', '/', '>']).next()?;
    // A declaration that could be read as ASCII is not in UTF-16, whatever it says.
    Encoding::for_label_no_replacement(label.as_bytes()).map(Encoding::output_encoding)
}
