//! Schemas of any version, read one level at a time.
//!
//! A [`Schema`] only points into the description. Reading it gives a [`Shape`], with references followed and `allOf`
//! merged, whose parts are pointers again. So cycles need no care here, and what nobody reads costs nothing.

use std::borrow::Cow;
use std::fmt;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
use serde_json::{Number, Value};

use super::document::{Document, Node, NodeId};
use super::quirks::discriminator::Tag;
use super::references::{File, Files, ReferenceError};
use super::{Meter, Quirks, SyntaxError, keywords};

#[derive(Clone)]
pub struct Schema {
    files: Arc<Files>,
    root: Root,
    usage: Usage,
}

#[derive(Clone)]
enum Root {
    At(NodeId),
    /// An object made of Swagger's `formData` or `body` parameters, and of the schemas that it extends.
    Fields {
        fields: Arc<[(String, NodeId)]>,
        bases: Arc<[NodeId]>,
    },
}

/// Where a schema stands in a request body, which decides the repairs that it gets.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Usage {
    /// Not in a body. It is read as it is written.
    Verbatim,
    Body,
    Field,
    /// An item of an array, or a value of a map.
    Element,
    Branch,
}

impl Schema {
    pub(super) fn at(files: &Arc<Files>, node: Node<'_>, usage: Usage) -> Self {
        Self { files: Arc::clone(files), root: Root::At(node.id), usage }
    }

    pub(super) fn of_fields(files: &Arc<Files>, fields: Vec<(String, NodeId)>, bases: Vec<NodeId>) -> Self {
        Self {
            files: Arc::clone(files),
            root: Root::Fields { fields: fields.into(), bases: bases.into() },
            usage: Usage::Body,
        }
    }

    /// A schema that stands alone. Its references point within it.
    pub fn from_value(schema: &Value) -> Result<Self, SyntaxError> {
        let files = Files(vec![File::new(Document::from_value(schema)?)]);
        Ok(Self { files: Arc::new(files), root: Root::At(NodeId::ROOT), usage: Usage::Verbatim })
    }

    /// `None` for one that is made of parameters.
    pub(super) fn root<'a>(&'a self, meter: &'a Meter) -> Option<SchemaRef<'a>> {
        let Root::At(id) = self.root else { return None };
        Some(SchemaRef { usage: self.usage, ..SchemaRef::new(&self.files, self.files.node(id, meter)?) })
    }

    pub fn read<'a>(&'a self, meter: &'a Meter) -> Shape<'a> {
        let Root::Fields { fields, bases } = &self.root else {
            return self.root(meter).map(|root| root.read()).unwrap_or_default();
        };
        let mut bases = bases.iter().filter_map(|id| self.files.node(*id, meter));
        let base = bases.next().map(|first| SchemaRef {
            others: bases.collect(),
            usage: Usage::Body,
            ..SchemaRef::new(&self.files, first)
        });
        let mut shape = base.map(|base| base.read()).unwrap_or_default();
        shape.types = Types::OBJECT;
        shape.properties.extend(fields.iter().filter_map(|(name, id)| {
            let parameter = self.files.node(*id, meter)?;
            let others = parameter.get("schema").into_iter().collect();
            Some((name.into(), SchemaRef { others, usage: Usage::Field, ..SchemaRef::new(&self.files, parameter) }))
        }));
        shape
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
    pub(super) usage: Usage,
    pub(super) tag: Option<Rc<Tag<'a>>>,
    pub(super) dynamic_anchors: Option<Rc<DynamicAnchors<'a>>>,
}

/// The `$dynamicAnchor`s of the schemas that led to one, outermost first.
pub(super) type DynamicAnchors<'a> = Vec<(Cow<'a, str>, Node<'a>)>;

impl<'a> SchemaRef<'a> {
    pub(super) fn new(files: &'a Files, node: Node<'a>) -> Self {
        Self { files, first: node, others: Vec::new(), usage: Usage::Verbatim, tag: None, dynamic_anchors: None }
    }

    /// Where it is written. A walk that meets the same id again has found a cycle.
    pub fn id(&self) -> NodeId {
        self.others.last().unwrap_or(&self.first).id
    }

    pub fn read(&self) -> Shape<'a> {
        keywords::read(self)
    }

    /// The nodes that describe it most directly: its own, and the targets of their references.
    pub(super) fn nodes(&self) -> impl Iterator<Item = Node<'a>> {
        self.others.iter().rev().chain([&self.first]).flat_map(|node| {
            let [reference, all_of] = node.pick(["$ref", "allOf"]);
            let wrapped = all_of.filter(|parts| parts.items().count() == 1).and_then(|parts| parts.items().next());
            let target = reference.and(Some(*node)).or(wrapped).and_then(|node| self.files.follow(node).ok());
            [*node].into_iter().chain(target)
        })
    }

    /// One keyword, for much less than it costs to read the whole level.
    pub(super) fn keyword(&self, name: &str) -> Option<Node<'a>> {
        self.nodes().find_map(|node| node.get(name))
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
    pub quirks: Quirks,
}

impl Shape<'_> {
    pub fn takes_anything(&self) -> bool {
        self.types.is_empty() && self.unions.is_empty() && !self.binary
    }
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
    pub const ANY: Self = Self(63);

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
