//! Rewrites YAML as JSON text, so that one reader serves both.
//!
//! It works on the events of serde-saphyr's parser and not through serde, which would round long numbers and turn
//! the version `1.10` into `1.1`.

use std::borrow::Cow;
use std::ops::Range;

use foldhash::HashMap;
use serde_saphyr::granit_parser::{ErrorKind, Event, Marker, Parser, ScalarStyle, Tag};

use super::{SyntaxError, json};
use crate::config::Limits;

/// Aliases may make the text this many times larger, which is far more than real descriptions need.
const ALIAS_FACTOR: usize = 50;
const ALIAS_ALLOWANCE: usize = 4 << 20;

#[derive(Debug, thiserror::Error)]
enum YamlError {
    #[error("a second YAML document starts here; a file holds one description")]
    SecondDocument,
    #[error("this alias stands inside its own anchor")]
    RecursiveAlias,
    #[error("a key is a list or a map; put text that starts with `{{` or `[` in quotes")]
    ComplexKey,
    #[error("aliases multiply the file past the limit of {0} bytes")]
    AliasLimit(usize),
    #[error("`<<` merges a map or a list of maps")]
    BadMerge,
}

/// YAML forbids control characters, which get into descriptions with pasted text.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_forbidden = |c: char| c.is_control() && !matches!(c, '\t' | '\n' | '\r' | '\u{85}');
    if text.contains(is_forbidden) { text.replace(is_forbidden, "\u{fffd}").into() } else { text.into() }
}

pub fn to_json(text: &str, limits: &Limits) -> Result<String, SyntaxError> {
    let mut writer = JsonWriter {
        json: Vec::with_capacity(text.len()),
        open: Vec::new(),
        anchors: HashMap::default(),
        copied: 0,
        max_copied: text
            .len()
            .saturating_mul(ALIAS_FACTOR)
            .saturating_add(ALIAS_ALLOWANCE)
            .min(limits.description_size),
    };
    let error = |at: &Marker, message: String| SyntaxError::new(at.line(), at.col() + 1, message);
    let too_deep = || format!("nesting is deeper than the limit of {} (limits.nesting)", limits.nesting);
    for event in Parser::new_from_str(text) {
        let (event, span) = event.map_err(|cause| {
            // The parser looks ahead, and so may meet its own limit before we meet ours.
            let is_deep = matches!(cause.kind(), ErrorKind::RecursionLimitExceeded);
            error(cause.marker(), if is_deep { too_deep() } else { cause.info() })
        })?;
        writer.write(event).map_err(|cause| error(&span.start, cause.to_string()))?;
        if writer.open.len() > limits.nesting {
            return Err(error(&span.start, too_deep()));
        }
    }
    if writer.json.is_empty() {
        writer.json.extend(b"null");
    }
    String::from_utf8(writer.json).map_err(|cause| SyntaxError::new(1, 1, cause))
}

struct JsonWriter {
    json: Vec<u8>,
    open: Vec<Collection>,
    anchors: HashMap<usize, Vec<u8>>,
    copied: usize,
    max_copied: usize,
}

struct Collection {
    start: usize,
    anchor: usize,
    next: Position,
    /// The members that `<<` brought, with a comma after each.
    merged: Vec<u8>,
}

/// What the next node of a collection is.
#[derive(Clone, Copy, PartialEq)]
enum Position {
    Item,
    Key,
    Value,
    Merge,
}

impl JsonWriter {
    fn write(&mut self, event: Event<'_>) -> Result<(), YamlError> {
        let start = self.json.len();
        let position = self.open.last().map(|collection| collection.next);
        match event {
            Event::Scalar { value, style, .. }
                if position == Some(Position::Key) && matches!(style, ScalarStyle::Plain { .. }) && value == "<<" =>
            {
                self.open.iter_mut().next_back().into_iter().for_each(|mapping| mapping.next = Position::Merge);
                Ok(())
            }
            // A file may end in `---`, which starts an empty document.
            Event::Scalar { value, .. } if position.is_none() && is_null(&value) => Ok(()),
            _ if position.is_none() && start > 0 && event.is_node() => Err(YamlError::SecondDocument),
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let plain = matches!(style, ScalarStyle::Plain { .. }) && !is_string_tag(tag.as_deref());
                self.scalar(&value, plain && position != Some(Position::Key));
                self.finish(start, anchor_id)
            }
            Event::Alias { anchor_id, .. } => {
                let length = self.anchors.get(&anchor_id).ok_or(YamlError::RecursiveAlias)?.len();
                self.spend(length)?;
                self.json.extend(self.anchors.get(&anchor_id).into_iter().flatten());
                self.finish(start, 0)
            }
            Event::SequenceStart { anchor_id, .. } => self.begin(b'[', anchor_id, Position::Item),
            Event::MappingStart { anchor_id, .. } => self.begin(b'{', anchor_id, Position::Key),
            Event::SequenceEnd { .. } => self.end(b']'),
            Event::MappingEnd { .. } => self.end(b'}'),
            _ => Ok(()),
        }
    }

    /// YAML 1.2's core schema, but that a number which JSON cannot spell, such as `007`, stays text.
    fn scalar(&mut self, text: &str, plain: bool) {
        let literal = match text {
            _ if !plain => None,
            _ if is_null(text) => Some("null"),
            "true" | "True" | "TRUE" => Some("true"),
            "false" | "False" | "FALSE" => Some("false"),
            _ => json::is_number(text.as_bytes()).then_some(text),
        };
        match literal {
            Some(literal) => self.json.extend(literal.as_bytes()),
            // Writing text to memory cannot fail.
            None => drop(serde_json::to_writer(&mut self.json, text)),
        }
    }

    fn begin(&mut self, opener: u8, anchor: usize, next: Position) -> Result<(), YamlError> {
        if self.open.last().is_some_and(|parent| parent.next == Position::Key) {
            return Err(YamlError::ComplexKey);
        }
        self.open.push(Collection { start: self.json.len(), anchor, next, merged: Vec::new() });
        self.json.push(opener);
        Ok(())
    }

    fn end(&mut self, closer: u8) -> Result<(), YamlError> {
        let Some(Collection { start, anchor, merged, .. }) = self.open.pop() else { return Ok(()) };
        // Of two members with one key the last counts, so the mapping's own go after the merged ones.
        if !merged.is_empty() {
            self.json.splice(Range { start: start + 1, end: start + 1 }, merged);
        }
        self.json.pop_if(|last| *last == b',');
        self.json.push(closer);
        self.finish(start, anchor)
    }

    /// Fits the node that was written from `start` on into its collection.
    fn finish(&mut self, start: usize, anchor: usize) -> Result<(), YamlError> {
        if anchor != 0 {
            self.spend(self.json.len() - start)?;
            self.anchors.insert(anchor, self.json.get(start..).unwrap_or_default().to_vec());
        }
        let Some(parent) = self.open.last_mut() else { return Ok(()) };
        parent.next = match parent.next {
            Position::Item => Position::Item,
            Position::Key => Position::Value,
            Position::Value => Position::Key,
            Position::Merge => {
                let mut members = merged_members(&self.json.split_off(start))?;
                members.append(&mut parent.merged);
                (parent.merged, parent.next) = (members, Position::Key);
                let length = parent.merged.len();
                return self.spend(length);
            }
        };
        self.json.push(if parent.next == Position::Value { b':' } else { b',' });
        Ok(())
    }

    fn spend(&mut self, bytes: usize) -> Result<(), YamlError> {
        self.copied = self.copied.saturating_add(bytes);
        if self.copied > self.max_copied {
            return Err(YamlError::AliasLimit(self.max_copied));
        }
        Ok(())
    }
}

/// The members of a mapping, or of a list of mappings with the first one's last, so that they count.
fn merged_members(node: &[u8]) -> Result<Vec<u8>, YamlError> {
    let mappings = match serde_json::from_slice::<Vec<&serde_json::value::RawValue>>(node) {
        Ok(list) => list.iter().map(|mapping| mapping.get().as_bytes()).collect(),
        Err(_) => vec![node],
    };
    let mut members = Vec::new();
    for mapping in mappings.iter().rev() {
        match *mapping {
            b"{}" => {}
            [b'{', inner @ .., b'}'] => members.extend(inner.iter().chain(b",")),
            _ => return Err(YamlError::BadMerge),
        }
    }
    Ok(members)
}

fn is_null(plain: &str) -> bool {
    matches!(plain, "" | "~" | "null" | "Null" | "NULL")
}

fn is_string_tag(tag: Option<&Tag>) -> bool {
    tag.is_some_and(|tag| tag.is_yaml_core_schema_tag("str"))
}
