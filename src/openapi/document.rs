//! One file of a description: its text as JSON, and an index of where each value starts.
//!
//! Most of a large description is examples and reply schemas that are never looked at. The index costs eight bytes
//! a value and no allocation, and a value is decoded only when someone asks for it.
#![expect(clippy::inline_always, reason = "the crate is built for size, and these run for each key of a description")]

use std::borrow::Cow;
use std::sync::{Mutex, PoisonError};

use foldhash::HashMap;
use serde_json::{Number, Value};

use super::json::{self, Slot};
use super::{Meter, SyntaxError, yaml};
use crate::config::Limits;
use crate::json::{RESERVED_KEY, unquote};

/// What the meter is charged for visiting a value, in bytes of text.
const VISIT_COST: usize = 32;

pub struct Document {
    text: String,
    slots: Vec<Slot>,
    /// Whether a `$ref` names another file.
    pub refers_out: bool,
    /// The members of the objects that references lead through, which may have thousands.
    members: Mutex<HashMap<u32, HashMap<Box<str>, u32>>>,
}

impl Document {
    /// Reads JSON or YAML, told apart by content.
    pub fn parse(text: String, limits: &Limits) -> Result<Self, SyntaxError> {
        let from_yaml = |text: &str| {
            let text = yaml::to_json(&yaml::printable(text), limits)?;
            Ok(Self::new(json::index(&text, limits.nesting)?, text))
        };
        if !text.trim_start().starts_with(['{', '[']) {
            return from_yaml(&text).map_err(|error: SyntaxError| error.with_likely_cause(&text));
        }
        match json::index(&text, limits.nesting) {
            Ok(index) => Ok(Self::new(index, text)),
            // YAML's flow style looks like JSON and is not.
            Err(error) if error.may_be_yaml => from_yaml(&text).map_err(|_| error),
            Err(error) => Err(error),
        }
    }

    pub fn from_value(value: &Value) -> Result<Self, SyntaxError> {
        let text = value.to_string();
        Ok(Self::new(json::index(&text, Limits::MAX_NESTING)?, text))
    }

    fn new(index: json::Index, text: String) -> Self {
        Self { text, slots: index.slots, refers_out: index.refers_out, members: Mutex::default() }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn node<'a>(&'a self, id: NodeId, meter: &'a Meter) -> Node<'a> {
        Node { document: self, meter, id }
    }

    /// The top value of a document that stands alone.
    pub fn root<'a>(&'a self, meter: &'a Meter) -> Node<'a> {
        self.node(NodeId::ROOT, meter)
    }
}

/// Identifies a value among the files of one description.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NodeId {
    pub file: u32,
    pub index: u32,
}

impl NodeId {
    pub const ROOT: Self = Self { file: 0, index: 0 };
}

/// A value in a document. An accessor for another type than its own gives `None` or an empty iterator.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    document: &'a Document,
    /// Charged for all that is read through this node.
    pub meter: &'a Meter,
    pub id: NodeId,
}

impl<'a> Node<'a> {
    #[inline(always)]
    fn at(self, index: u32) -> Self {
        Self { id: NodeId { index, ..self.id }, ..self }
    }

    #[inline(always)]
    fn slot(self) -> Slot {
        self.document.slots.get(self.id.index as usize).copied().unwrap_or_default()
    }

    #[inline(always)]
    fn first_byte(self) -> u8 {
        self.document.text.as_bytes().get(self.slot().start as usize).copied().unwrap_or(b'n')
    }

    /// The text of a scalar. A string has its quotes.
    #[inline(always)]
    fn raw(self) -> &'a str {
        let Slot { start, extent } = self.slot();
        self.meter.spend(VISIT_COST + extent as usize);
        self.document.text.get(start as usize..start as usize + extent as usize).unwrap_or_default()
    }

    pub fn is_object(self) -> bool {
        self.first_byte() == b'{'
    }

    pub fn is_array(self) -> bool {
        self.first_byte() == b'['
    }

    pub fn is_null(self) -> bool {
        self.first_byte() == b'n'
    }

    pub fn as_str(self) -> Option<Cow<'a, str>> {
        (self.first_byte() == b'"').then(|| unquote(self.raw()))
    }

    /// Any scalar but null as text, since YAML makes a number of a name such as `2024`.
    pub fn as_text(self) -> Option<Cow<'a, str>> {
        match self.first_byte() {
            b'"' => self.as_str(),
            b'{' | b'[' | b'n' => None,
            _ => Some(self.raw().into()),
        }
    }

    /// Also takes the words that YAML 1.1 and careless generators write for a boolean.
    pub fn as_bool(self) -> Option<bool> {
        let text = self.as_text()?;
        let is = |words: [&str; 2]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
        is(["true", "yes"]).then_some(true).or_else(|| is(["false", "no"]).then_some(false))
    }

    pub fn as_number(self) -> Option<Number> {
        self.as_text()?.parse().ok()
    }

    fn children(self, opener: u8) -> impl Iterator<Item = Node<'a>> + Clone {
        let mut next = self.id.index + 1;
        let end = next + if self.first_byte() == opener { self.slot().extent } else { 0 };
        std::iter::from_fn(move || {
            let child = (next < end).then(|| self.at(next))?;
            next += 1 + if matches!(child.first_byte(), b'{' | b'[') { child.slot().extent } else { 0 };
            Some(child)
        })
    }

    pub fn items(self) -> impl Iterator<Item = Node<'a>> + Clone {
        self.children(b'[').inspect(move |_| self.meter.spend(VISIT_COST))
    }

    /// The items of an array; any other value counts as an array of one.
    pub fn one_or_many(self) -> impl Iterator<Item = Node<'a>> + Clone {
        self.items().chain((!self.is_array()).then_some(self))
    }

    pub fn entries(self) -> impl Iterator<Item = (Cow<'a, str>, Node<'a>)> + Clone {
        let mut children = self.children(b'{');
        std::iter::from_fn(move || Some((unquote(children.next()?.raw()), children.next()?)))
    }

    /// The member `key`, unless it is null. Of two with one key the last counts, as in most readers.
    pub fn get(self, key: &str) -> Option<Node<'a>> {
        let [found] = self.pick([key]);
        found
    }

    /// Several members in one pass.
    pub fn pick<const N: usize>(self, keys: [&str; N]) -> [Option<Node<'a>>; N] {
        let mut found = [None; N];
        for (key, value) in self.entries() {
            if let Some((slot, _)) = found.iter_mut().zip(keys).find(|(_, wanted)| *wanted == key) {
                *slot = (!value.is_null()).then_some(value);
            }
        }
        found
    }

    /// One step of a JSON pointer, in constant time for an object.
    pub fn step(self, token: &str) -> Option<Node<'a>> {
        if self.is_array() {
            return self.items().nth(token.parse().ok()?);
        }
        let mut members = self.document.members.lock().unwrap_or_else(PoisonError::into_inner);
        let members = members
            .entry(self.id.index)
            .or_insert_with(|| self.entries().map(|(key, value)| (key.into(), value.id.index)).collect());
        Some(self.at(*members.get(token)?))
    }

    /// How many values it holds, at any depth.
    pub fn size(self) -> usize {
        if self.is_object() || self.is_array() { self.slot().extent as usize } else { 1 }
    }

    /// It leaves out the members that `serde_json` would misread once the value is written and read again.
    pub fn to_value(self) -> Value {
        match self.first_byte() {
            b'{' => {
                let plain = self.entries().filter(|(key, _)| !key.starts_with(RESERVED_KEY));
                plain.map(|(key, value)| (key.into_owned(), value.to_value())).collect()
            }
            b'[' => self.items().map(Node::to_value).collect(),
            b'"' => self.as_str().into(),
            b't' | b'f' => self.as_bool().into(),
            _ => self.as_number().into(),
        }
    }
}

/// Accessors for a member that may be missing.
pub trait Member<'a>: Sized {
    fn text(self) -> String;
    fn flag(self) -> bool;
    fn each_item(self) -> impl Iterator<Item = Node<'a>>;
    fn each_entry(self) -> impl Iterator<Item = (Cow<'a, str>, Node<'a>)>;
    fn texts(self) -> Vec<String>;
}

impl<'a> Member<'a> for Option<Node<'a>> {
    fn text(self) -> String {
        self.and_then(Node::as_text).map(Cow::into_owned).unwrap_or_default()
    }

    fn flag(self) -> bool {
        self.and_then(Node::as_bool) == Some(true)
    }

    fn each_item(self) -> impl Iterator<Item = Node<'a>> {
        self.into_iter().flat_map(Node::one_or_many)
    }

    fn each_entry(self) -> impl Iterator<Item = (Cow<'a, str>, Node<'a>)> {
        self.into_iter().flat_map(Node::entries)
    }

    fn texts(self) -> Vec<String> {
        self.each_item().filter_map(Node::as_text).map(Cow::into_owned).collect()
    }
}
