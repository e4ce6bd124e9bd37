//! Schemas of any version, read one level at a time.
//!
//! A [`Schema`] only points into the description. Reading it gives a [`Shape`], with references followed and `allOf`
//! merged, whose parts are pointers again. So cycles need no care here, and what nobody reads costs nothing.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
use serde_json::{Number, Value};

use super::document::{Document, Node, NodeId};
use super::references::{File, Files, ReferenceError};
use super::{Meter, SyntaxError, keywords};

#[derive(Clone)]
pub struct Schema {
    files: Arc<Files>,
    root: Root,
}

#[derive(Clone)]
enum Root {
    At(NodeId),
    /// An object made of Swagger's `formData` parameters.
    Fields(Arc<[(String, NodeId)]>),
}

impl Schema {
    pub(super) fn at(files: &Arc<Files>, node: Node<'_>) -> Self {
        Self { files: Arc::clone(files), root: Root::At(node.id) }
    }

    pub(super) fn of_fields(files: &Arc<Files>, fields: Arc<[(String, NodeId)]>) -> Self {
        Self { files: Arc::clone(files), root: Root::Fields(fields) }
    }

    /// A schema that stands alone. Its references point within it.
    pub fn from_value(schema: &Value) -> Result<Self, SyntaxError> {
        let files = Files(vec![File::new(Document::from_value(schema)?)]);
        Ok(Self { files: Arc::new(files), root: Root::At(NodeId::ROOT) })
    }

    pub fn read<'a>(&'a self, meter: &'a Meter) -> Shape<'a> {
        let part = |id| Some(SchemaRef::new(&self.files, self.files.node(id, meter)?));
        match &self.root {
            Root::At(id) => part(*id).map(|part| part.read()).unwrap_or_default(),
            Root::Fields(fields) => Shape {
                types: Types::OBJECT,
                properties: fields.iter().filter_map(|(name, id)| Some((name.into(), part(*id)?))).collect(),
                ..Shape::default()
            },
        }
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Schema")
    }
}

/// A schema inside another. It has several nodes where the parts of an `allOf` each describe the same property.
#[derive(Clone)]
pub struct SchemaRef<'a> {
    pub(super) files: &'a Files,
    pub(super) first: Node<'a>,
    pub(super) others: Vec<Node<'a>>,
}

impl<'a> SchemaRef<'a> {
    pub(super) fn new(files: &'a Files, node: Node<'a>) -> Self {
        Self { files, first: node, others: Vec::new() }
    }

    /// Where it is written. A walk that meets the same id again has found a cycle.
    pub fn id(&self) -> NodeId {
        self.others.last().unwrap_or(&self.first).id
    }

    pub fn read(&self) -> Shape<'a> {
        keywords::read(self)
    }
}

/// One level of a schema. What it cannot express is dropped, so it is never stricter than the schema.
#[derive(Clone, Default)]
#[expect(clippy::struct_excessive_bools, reason = "they are JSON Schema's own independent flags")]
pub struct Shape<'a> {
    /// The target of its first reference. Meeting the same one again below it means recursion.
    pub target: Option<NodeId>,
    /// The last segment of that reference, such as `Pet`.
    pub name: Option<Cow<'a, str>>,
    /// Empty where any type will do.
    pub types: Types,
    pub nullable: bool,
    pub title: Option<Cow<'a, str>>,
    pub description: Option<Cow<'a, str>>,
    pub format: Option<Cow<'a, str>>,
    /// Raw bytes: a file, where it is in a body.
    pub binary: bool,
    /// `enum` or `const`, without repeats and without null. Empty where any value will do.
    pub choices: Vec<Value>,
    pub default: Option<Value>,
    /// A short scalar that the description gives as an example.
    pub example: Option<Value>,
    /// `minimum`, `maxLength` and the like, by their names in JSON Schema 2020-12.
    pub bounds: Vec<(&'static str, Number)>,
    /// Only one that the usual dialects of regular expressions agree on.
    pub pattern: Option<Cow<'a, str>>,
    pub unique_items: bool,
    pub items: Option<SchemaRef<'a>>,
    pub properties: IndexMap<Cow<'a, str>, SchemaRef<'a>, RandomState>,
    pub required: IndexSet<Cow<'a, str>, RandomState>,
    /// `required: true` on the property itself.
    pub required_here: bool,
    pub additional: Additional<'a>,
    /// A value fits at least one branch of each. `oneOf` is here too.
    pub unions: Vec<Vec<SchemaRef<'a>>>,
    pub read_only: bool,
    pub write_only: bool,
    pub deprecated: bool,
    pub errors: Vec<ReferenceError>,
}

/// What an object may hold beside its properties.
#[derive(Clone, Default)]
pub enum Additional<'a> {
    #[default]
    Unstated,
    Nothing,
    Anything,
    Values(SchemaRef<'a>),
}

/// A set of JSON types other than null.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Types(u8);

impl Types {
    pub const STRING: Self = Self(1);
    pub const INTEGER: Self = Self(2);
    /// Includes `INTEGER`.
    pub const NUMBER: Self = Self(2 | 4);
    pub const BOOLEAN: Self = Self(8);
    pub const ARRAY: Self = Self(16);
    pub const OBJECT: Self = Self(32);

    pub fn of(value: &Value) -> Self {
        match value {
            Value::Null => Self::default(),
            Value::Bool(_) => Self::BOOLEAN,
            Value::Number(number) if number.as_str().contains(['.', 'e', 'E']) => Self::NUMBER,
            Value::Number(_) => Self::INTEGER,
            Value::String(_) => Self::STRING,
            Value::Array(_) => Self::ARRAY,
            Value::Object(_) => Self::OBJECT,
        }
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn has(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    pub fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn and(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub fn names(self) -> impl Iterator<Item = &'static str> + Clone {
        let numeric = if self.has(Self::NUMBER) { "number" } else { "integer" };
        let all = [
            (Self::STRING, "string"),
            (Self::INTEGER, numeric),
            (Self::BOOLEAN, "boolean"),
            (Self::ARRAY, "array"),
            (Self::OBJECT, "object"),
        ];
        all.into_iter().filter(move |(one, _)| self.has(*one)).map(|(_, name)| name)
    }
}
