//! Finds the values of named fields in text of no known structure: torn JSON, a URL, a form, XML or a page of errors.
//!
//! It looks around each `:`, `=` and `<`, and never parses from the start, so a stray quote hides nothing. A value that
//! does not end runs to the end of the text.

use std::ops::Range;

use crate::json::{self, string_length, unquote};

type IsField<'a> = &'a dyn Fn(&str) -> bool;

/// In order, and none empty. `has_lines` also takes a line such as `email: value` for a field.
pub fn values_in(text: &str, is_field: IsField<'_>, has_lines: bool) -> impl Iterator<Item = Range<usize>> {
    let mut from = 0;
    let next = move || {
        let at = from + memchr::memchr3(b':', b'=', b'<', text.get(from..)?.as_bytes())?;
        let (before, after) = (&text[..at], &text[at + 1..]);
        let value = match text.as_bytes()[at] {
            b'<' => element(after, is_field),
            b'=' => is_field(last_word(before)).then(|| assigned(after)),
            _ => member(before, after, is_field).or_else(|| line(before, after, is_field).filter(|_| has_lines)),
        };
        let value = value.unwrap_or_default();
        from = at + 1 + value.end;
        Some(at + 1 + value.start..from)
    };
    std::iter::from_fn(next).filter(|place| !place.is_empty())
}

/// The length of the JSON value that `text` starts with, without the white space after it.
pub fn value_length(text: &str) -> usize {
    text[..json::value_length(text.as_bytes())].trim_ascii_end().len()
}

fn is_name(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '-' | '.')
}

fn last_word(text: &str) -> &str {
    &text[text.trim_end_matches(is_name).len()..]
}

/// What stands between the quotes that `text` starts with, which may themselves be escaped.
fn quoted(text: &str) -> Option<Range<usize>> {
    if text.starts_with('"') {
        return Some(1..string_length(text.as_bytes()).map_or(text.len(), |length| length - 1));
    }
    let quote = ["'", "\\\""].into_iter().find(|quote| text.starts_with(quote))?;
    Some(quote.len()..text[quote.len()..].find(quote).map_or(text.len(), |length| quote.len() + length))
}

/// `"name": value`, in either kind of quotes.
fn member(before: &str, after: &str, is_field: IsField<'_>) -> Option<Range<usize>> {
    let before = before.trim_ascii_end();
    let quote = before.chars().next_back().filter(|last| matches!(last, '"' | '\''))?;
    let name = unquote(&before[before[..before.len() - 1].rfind(quote)?..]);
    is_field(name.trim_end_matches('\\')).then(|| {
        let value = after.trim_ascii_start();
        let (start, place) = (after.len() - value.len(), quoted(value).unwrap_or_else(|| 0..value_length(value)));
        start + place.start..start + place.end
    })
}

/// `name=value`, as in a query, a form or an attribute.
fn assigned(after: &str) -> Range<usize> {
    let ends = |character: char| character.is_ascii_whitespace() || "&;\"<>".contains(character);
    quoted(after).unwrap_or_else(|| 0..after.find(ends).unwrap_or(after.len()))
}

/// `name: value` at the start of a line, as in YAML and in mail.
fn line(before: &str, after: &str, is_field: IsField<'_>) -> Option<Range<usize>> {
    let name = last_word(before);
    let lead = before[..before.len() - name.len()].trim_end_matches([' ', '\t', '-']);
    let is_line = (lead.is_empty() || lead.ends_with('\n')) && after.starts_with([' ', '\t']);
    (is_line && is_field(name)).then(|| 1..after.find(['\r', '\n']).unwrap_or(after.len()))
}

/// The content of `<name>…</name>`, or the attributes of `<name …/>`. The name may have a namespace.
fn element(after: &str, is_field: IsField<'_>) -> Option<Range<usize>> {
    let tag = &after[..after.find(|character| !is_name(character) && character != ':').unwrap_or(after.len())];
    let is_tag = after[tag.len()..].starts_with(|next: char| next == '>' || next.is_ascii_whitespace());
    if !is_tag || !is_field(last_word(tag)) {
        return None;
    }
    let Some(end) = after.find('>') else { return Some(tag.len()..after.len()) };
    if after[..end].ends_with('/') {
        return Some(tag.len() + 1..end - 1);
    }
    Some(end + 1..after[end..].find(&format!("</{tag}>")).map_or(after.len(), |length| end + length))
}
