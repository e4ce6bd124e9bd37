//! A tool's input schema: self-contained JSON Schema 2020-12, within a budget.
//!
//! Every argument is shown. Nested schemas are expanded level by level while the budget lasts. One that is not
//! keeps only its type, so that a valid value is never refused.

mod gemini;
mod write;

use std::borrow::Cow;
use std::collections::VecDeque;

use indexmap::IndexSet;
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use super::body::{self, BodyVariant, Format};
use crate::config::Dialect;
use crate::openapi::quirks::html;
use crate::openapi::{Additional, NodeId, Quirk, Quirks, Shape};

/// Keeps a schema well children the nesting that JSON readers take.
const MAX_DEPTH: usize = 16;

/// The arguments of one tool, and the nested schemas that have been expanded.
#[derive(Default)]
pub struct SchemaBuilder<'a> {
    parts: Vec<Subschema<'a>>,
    arguments: Vec<ArgumentSchema<'a>>,
    warnings: IndexSet<String>,
    quirks: Quirks,
}

pub struct Rendered {
    pub json: Box<RawValue>,
    /// About references that do not resolve.
    pub warnings: Vec<String>,
    pub quirks: Quirks,
}

struct ArgumentSchema<'a> {
    name: &'a str,
    required: bool,
    /// A value fits any of these parts.
    forms: std::ops::Range<usize>,
}

/// How a value's position in the body changes its schema.
#[derive(Clone, Copy)]
pub enum Role<'a> {
    Plain,
    /// An object in a merge patch, where null removes a field.
    Patch,
    /// A multipart form, some of whose fields are files.
    Form(&'a BodyVariant),
    /// A query parameter that is a file, or holds some.
    QueryFiles,
    /// A field that takes a file beside what it is described as.
    FileOrValue,
    /// Where raw bytes are given as a file object. `declared` says that any string is.
    Upload {
        declared: bool,
    },
}

impl<'a> Role<'a> {
    pub fn of(variant: &'a BodyVariant) -> Self {
        match variant.format {
            Format::Multipart => Self::Form(variant),
            Format::File => Self::Upload { declared: false },
            _ if variant.is_merge_patch() => Self::Patch,
            _ => Self::Plain,
        }
    }

    pub fn of_field(self, name: &str) -> Self {
        match self {
            Self::Form(form) if form.files_or_values.iter().any(|field| field == name) => Self::FileOrValue,
            Self::Form(form) => Self::Upload { declared: body::is_declared_file(&form.content, name) },
            Self::QueryFiles => Self::Upload { declared: false },
            Self::Patch => Self::Patch,
            Self::Plain | Self::Upload { .. } | Self::FileOrValue => Self::Plain,
        }
    }
}

struct Subschema<'a> {
    shape: Shape<'a>,
    role: Role<'a>,
    relation: Relation<'a>,
    parent: Option<usize>,
    depth: usize,
    /// Where it is written and what it refers to, to detect recursion.
    ids: [Option<NodeId>; 2],
    children: Children,
}

/// What a part is to its parent.
#[derive(PartialEq)]
enum Relation<'a> {
    Argument,
    Property(Cow<'a, str>),
    Items,
    Values,
    /// A branch of the union with this number.
    Branch(usize),
}

enum Children {
    Shown(std::ops::Range<usize>),
    Cut,
    Recursive,
}

impl Subschema<'_> {
    fn is_file(&self) -> bool {
        match self.role {
            Role::Upload { declared } => body::is_file(&self.shape, declared),
            Role::QueryFiles => self.shape.binary,
            _ => false,
        }
    }

    fn is_file_or_value(&self) -> bool {
        matches!(self.role, Role::FileOrValue) && !self.has_children()
    }

    fn has_children(&self) -> bool {
        let Shape { items, properties, unions, additional, .. } = &self.shape;
        items.is_some() || !properties.is_empty() || !unions.is_empty() || matches!(additional, Additional::Values(_))
    }
}

impl<'a> SchemaBuilder<'a> {
    /// Adds an argument that takes any of `forms`. `within` is the body that it is a field of.
    pub fn argument(
        &mut self,
        name: &'a str,
        required: bool,
        forms: impl IntoIterator<Item = (Shape<'a>, Role<'a>)>,
        within: Option<NodeId>,
    ) {
        let first = self.parts.len();
        for (mut shape, role) in forms {
            strip_html(&mut shape);
            self.record(&shape);
            let ids = [within, shape.target];
            self.parts.push(Subschema {
                shape,
                role,
                relation: Relation::Argument,
                parent: None,
                depth: 0,
                ids,
                children: Children::Cut,
            });
        }
        self.arguments.push(ArgumentSchema { name, required, forms: first..self.parts.len() });
    }

    /// Keeps what is wrong with a schema, and what was repaired in it, for the report.
    pub fn record(&mut self, shape: &Shape<'_>) {
        self.quirks = self.quirks.or(shape.quirks);
        self.warnings.extend(shape.errors.iter().map(ToString::to_string));
    }

    /// `budget` is for what lies below the arguments themselves.
    pub fn render(mut self, budget: usize) -> Rendered {
        self.expand(budget);
        Rendered { json: write::arguments(&self), warnings: self.warnings.into_iter().collect(), quirks: self.quirks }
    }

    fn expand(&mut self, mut budget: usize) {
        let mut queue: VecDeque<_> = (0..self.parts.len()).collect();
        while let Some(number) = queue.pop_front() {
            let children = self.expand_one(number, &mut budget);
            if let Children::Shown(range) = &children {
                // An array or a union says nothing by itself, so its parts count as the same level.
                for (child, part) in range.clone().zip(self.parts.iter().skip(range.start)) {
                    if matches!(part.relation, Relation::Property(_)) {
                        queue.push_back(child);
                    } else {
                        queue.push_front(child);
                    }
                }
            }
            if let Some(part) = self.parts.get_mut(number) {
                part.children = children;
            }
        }
    }

    fn expand_one(&mut self, number: usize, budget: &mut usize) -> Children {
        let Some(part) = self.parts.get(number).filter(|part| part.has_children() && !part.is_file()) else {
            return Children::Shown(0..0);
        };
        if self.recurs(part) {
            return Children::Recursive;
        }
        let (mut children, mut cost) = (Vec::new(), 0);
        for child in children_of(part, number) {
            cost += write::cost(&child);
            if cost > *budget || part.depth >= MAX_DEPTH {
                return Children::Cut;
            }
            children.push(child);
        }
        *budget -= cost;
        let first = self.parts.len();
        for child in children {
            self.record(&child.shape);
            self.parts.push(child);
        }
        Children::Shown(first..self.parts.len())
    }

    fn recurs(&self, part: &Subschema<'_>) -> bool {
        let parent = |part: &Subschema<'_>| self.parts.get(part.parent?);
        let mut ancestors = std::iter::successors(parent(part), |part| parent(part));
        ancestors.any(|ancestor| part.ids.iter().any(|id| id.is_some() && ancestor.ids.contains(id)))
    }
}

fn strip_html(shape: &mut Shape<'_>) {
    if let Some(plain) = shape.description.as_deref().and_then(html::strip) {
        shape.description = Some(plain.into());
        shape.quirks.add(Quirk::Html);
    }
}

fn children_of<'a>(parent: &Subschema<'a>, number: usize) -> impl Iterator<Item = Subschema<'a>> {
    let Subschema { shape, role, .. } = parent;
    let properties = shape
        .properties
        .iter()
        .map(move |(name, schema)| (Relation::Property(name.clone()), role.of_field(name), schema));
    // A merge patch replaces an array whole.
    let items = shape
        .items
        .iter()
        .map(move |schema| (Relation::Items, if let Role::Patch = role { Role::Plain } else { *role }, schema));
    let values = match &shape.additional {
        Additional::Values(schema) => {
            Some((Relation::Values, if let Role::Patch = role { *role } else { Role::Plain }, schema))
        }
        _ => None,
    };
    let unions = shape.unions.iter().enumerate();
    let branches = unions
        .flat_map(move |(union, branches)| branches.iter().map(move |schema| (Relation::Branch(union), *role, schema)));
    properties.chain(items).chain(values).chain(branches).filter_map(move |(relation, role, schema)| {
        let mut child = schema.read();
        strip_html(&mut child);
        match &relation {
            Relation::Property(_) if child.read_only => return None,
            Relation::Property(_) | Relation::Values => child.nullable |= matches!(role, Role::Patch),
            // A branch that is closed would refuse the properties which its union has beside it.
            Relation::Branch(_)
                if matches!(child.additional, Additional::Nothing)
                    && (!shape.properties.is_empty() || shape.unions.len() > 1) =>
            {
                child.additional = Additional::Unstated;
            }
            _ => {}
        }
        let ids = [Some(schema.id()), child.target];
        Some(Subschema {
            shape: child,
            role,
            relation,
            parent: Some(number),
            depth: parent.depth + 1,
            ids,
            children: Children::Cut,
        })
    })
}

/// One value's schema by itself, such as a part that a tool's budget cut.
pub fn render_alone(shape: Shape<'_>, budget: usize) -> String {
    let mut builder = SchemaBuilder::default();
    builder.argument("", false, [(shape, Role::Plain)], None);
    builder.expand(budget);
    write::first_part(&builder)
}

/// An input schema as clients get it.
pub fn listed(schema: &Value, dialect: Dialect) -> Box<RawValue> {
    match dialect {
        Dialect::Standard => to_raw_value(schema),
        Dialect::Gemini => to_raw_value(&gemini::narrow(schema)),
    }
    .unwrap_or_default()
}

impl Rendered {
    pub fn to_value(&self) -> Value {
        serde_json::from_str(self.json.get()).unwrap_or_default()
    }

    pub fn edit(&mut self, edit: impl FnOnce(&mut Value)) {
        let mut schema = self.to_value();
        edit(&mut schema);
        self.json = to_raw_value(&schema).unwrap_or_default();
    }

    pub fn listed(self, dialect: Dialect) -> Box<RawValue> {
        if dialect == Dialect::Standard { self.json } else { listed(&self.to_value(), dialect) }
    }
}
