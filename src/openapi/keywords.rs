//! Reads the keywords of Swagger, OpenAPI 3.0 and JSON Schema into a [`Shape`].
//!
//! Where keywords contradict each other, as they often do, the more permissive reading wins.

use std::borrow::Cow;
use std::rc::Rc;

use foldhash::HashSet;
use serde_json::{Number, Value};

use super::document::{Member, Node, NodeId};
use super::quirks::discriminator::{self, Discriminator, Found, Tag};
use super::references::{Files, MAX_PARTS, ReferenceError};
use super::schema::{Additional, DynamicAnchors, SchemaRef, Shape, Types, Usage};
use super::{pattern, quirks};
use crate::json::{JsonLimits, RESERVED_KEY};

const MAX_EXAMPLE_LENGTH: usize = 60;
/// The most values in a default that is worth showing.
const MAX_DEFAULT_VALUES: usize = 20;

pub fn read<'a>(schema: &SchemaRef<'a>) -> Shape<'a> {
    let mut merger = Merger {
        files: schema.files,
        shape: Shape::default(),
        visited: Vec::new(),
        parts: 0,
        null_only: false,
        usage: schema.usage,
        is_subtype: matches!(schema.tag.as_deref(), Some(Tag::Branch(..))),
        open_base: None,
        discriminators: Found::default(),
        dynamic_anchors: schema.dynamic_anchors.clone(),
    };
    // The part that comes last refines the others, so its keywords are taken first.
    for node in schema.others.iter().rev().chain([&schema.first]) {
        merger.merge(*node, Position::Itself);
    }
    merger.pass_down();
    let discriminators = std::mem::take(&mut merger.discriminators);
    let mut shape = merger.finish();
    if schema.usage != Usage::Verbatim {
        quirks::repair_schema(&mut shape, schema);
        discriminator::repair(&mut shape, schema, &discriminators);
    }
    shape
}

struct Merger<'a> {
    files: &'a Files,
    shape: Shape<'a>,
    visited: Vec<NodeId>,
    parts: usize,
    null_only: bool,
    usage: Usage,
    /// It is being read as a branch of a discriminator.
    is_subtype: bool,
    /// The discriminator of a base that does not list its subtypes.
    open_base: Option<Discriminator<'a>>,
    discriminators: Found<'a>,
    dynamic_anchors: Option<Rc<DynamicAnchors<'a>>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Position {
    Itself,
    /// A schema that this one extends.
    Base,
}

impl<'a> Merger<'a> {
    /// Adds what `node` says. What the shape has already is kept, so the outer schema wins.
    fn merge(&mut self, node: Node<'a>, position: Position) {
        self.parts += 1;
        if self.parts == MAX_PARTS + 1 {
            self.shape.errors.push(ReferenceError::TooManyParts);
        }
        if self.parts > MAX_PARTS {
            return;
        }
        let (mut reference, mut dynamic, mut all_of, mut unions) = (None, None, None, [None, None]);
        for (keyword, value) in node.entries() {
            match &*keyword {
                "$ref" => reference = value.as_str(),
                "$dynamicRef" => dynamic = value.as_str(),
                "$dynamicAnchor" => self.bind_anchor(node),
                "$defs" => value.entries().for_each(|(_, definition)| self.bind_anchor(definition)),
                "x-ms-discriminator-value" | "x-discriminator-value" if position == Position::Itself => {
                    self.discriminators.value = self.discriminators.value.take().or(value.as_text());
                }
                "allOf" => all_of = Some(value),
                "anyOf" => unions[0] = Some(value),
                "oneOf" => unions[1] = Some(value),
                "discriminator" => self.discriminator(Discriminator(value), node, position),
                "patternProperties" => self.shape.additional = Additional::Anything,
                keyword => self.keyword(keyword, value, node),
            }
        }
        if let Some(reference) = reference {
            self.reference(reference, node, position);
        }
        if let Some(reference) = dynamic {
            let mut anchors = self.dynamic_anchors.iter().flat_map(|anchors| anchors.iter());
            match anchors.find(|(name, _)| reference.rsplit_once('#').is_some_and(|(_, anchor)| anchor == name)) {
                Some(&(_, target)) if self.visited.contains(&target.id) => {}
                Some(&(_, target)) => {
                    self.visited.push(target.id);
                    self.merge(target, position);
                }
                None => self.reference(reference, node, position),
            }
        }
        if let Some(all_of) = all_of {
            // An `allOf` of one is how OpenAPI 3.0 puts other keywords beside a reference.
            let wraps = all_of.items().count() == 1 && node.get("properties").is_none();
            for part in all_of.items() {
                self.merge(part, if wraps { position } else { Position::Base });
            }
        }
        for union in unions.into_iter().flatten() {
            self.union(union, position);
        }
    }

    fn reference(&mut self, reference: Cow<'a, str>, from: Node<'a>, position: Position) {
        match self.files.resolve(&reference, from) {
            Ok(target) if self.visited.contains(&target.id) => {}
            Ok(target) => {
                self.visited.push(target.id);
                let is_first = position == Position::Itself && self.shape.target.is_none();
                if is_first {
                    self.shape.target = Some(target.id);
                }
                self.merge(target, position);
                if let Some(discriminator) = self.open_base.take() {
                    self.subtypes(&reference, from, discriminator);
                }
                if is_first {
                    self.shape.name = Some(last_segment(reference));
                }
            }
            Err(error) => self.shape.errors.push(error),
        }
    }

    /// Of several anchors with one name, the outermost counts.
    fn bind_anchor(&mut self, schema: Node<'a>) {
        let Some(name) = schema.get("$dynamicAnchor").and_then(Node::as_str) else { return };
        let anchors = self.dynamic_anchors.get_or_insert_default();
        if anchors.len() < MAX_PARTS && anchors.iter().all(|(known, _)| *known != name) {
            Rc::make_mut(anchors).push((name, schema));
        }
    }

    fn discriminator(&mut self, discriminator: Discriminator<'a>, node: Node<'a>, position: Position) {
        let [one_of, any_of, all_of] = node.pick(["oneOf", "anyOf", "allOf"]);
        let lists_branches = one_of.or(any_of).is_some();
        if position == Position::Base || (self.is_subtype && !lists_branches) {
            self.discriminators.inherited.get_or_insert(discriminator);
            return;
        }
        self.discriminators.own.get_or_insert(discriminator);
        // Its subtypes bring properties that it does not list. A body that extends another keeps its flat arguments.
        if !lists_branches && (all_of.is_none() || matches!(self.usage, Usage::Field | Usage::Element)) {
            self.shape.additional = Additional::Anything;
            self.open_base = Some(discriminator);
        }
    }

    /// Shows what the subtypes add. The base may be used by itself, so a branch that asks nothing stands for it: the
    /// discriminator, which has no keyword of a schema.
    fn subtypes(&mut self, base: &str, from: Node<'a>, discriminator: Discriminator<'a>) {
        let mut subtypes = self.files.subtypes(base, from);
        let mut branches = Vec::new();
        // A mapping may also name schemas that do not extend the base.
        let mapping = discriminator.0.get("mapping").filter(|_| subtypes.is_empty());
        for (_, target) in mapping.each_entry() {
            let Some(reference) = target.as_str() else { continue };
            let schema = self.files.resolve(&reference, target).ok().filter(|it| !self.visited.contains(&it.id));
            if let (Some(schema), Cow::Borrowed(name)) = (schema, last_segment(reference)) {
                subtypes.push((name, schema));
            }
        }
        subtypes.dedup_by_key(|(_, schema)| schema.id);
        for (name, subtype) in subtypes {
            let tag = Some(Rc::new(Tag::Branch(discriminator, Some(name))));
            branches.push(SchemaRef { tag, ..SchemaRef::new(self.files, subtype) });
        }
        if !branches.is_empty() {
            branches.push(SchemaRef::new(self.files, discriminator.0));
            self.shape.types = Types::OBJECT;
            self.shape.unions.push(branches);
        }
    }

    /// Tells each schema below this one where it stands.
    fn pass_down(&mut self) {
        if self.usage == Usage::Verbatim && self.dynamic_anchors.is_none() {
            return;
        }
        let Shape { properties, items, additional, unions, .. } = &mut self.shape;
        let values = if let Additional::Values(values) = additional { Some(values) } else { None };
        let fields = properties.values_mut().map(|field| (field, Usage::Field));
        let elements = items.iter_mut().chain(values).map(|element| (element, Usage::Element));
        for (child, usage) in fields.chain(elements).chain(unions.iter_mut().flatten().map(|it| (it, Usage::Branch))) {
            child.usage = if self.usage == Usage::Verbatim { Usage::Verbatim } else { usage };
            child.dynamic_anchors.clone_from(&self.dynamic_anchors);
        }
    }

    fn union(&mut self, branches: Node<'a>, position: Position) {
        let followed = |branch| self.files.follow(branch).unwrap_or(branch);
        // A base that lists its subtypes says nothing new to one of them.
        if position == Position::Base && branches.items().any(|branch| self.visited.contains(&followed(branch).id)) {
            return;
        }
        let (nulls, others): (Vec<_>, Vec<_>) = branches.items().partition(|branch| is_null_schema(followed(*branch)));
        self.shape.nullable |= !nulls.is_empty();
        match others.as_slice() {
            [] => {}
            [only] => {
                if self.discriminators.own.is_some() && position == Position::Itself {
                    self.is_subtype = true;
                    self.discriminators.only_branch = only.get("$ref").and_then(Node::as_str).map(last_segment);
                }
                self.merge(*only, position);
            }
            _ => self.shape.unions.push(others.into_iter().map(|branch| SchemaRef::new(self.files, branch)).collect()),
        }
    }

    fn keyword(&mut self, keyword: &str, value: Node<'a>, node: Node<'a>) {
        let shape = &mut self.shape;
        let is_true = || value.as_bool() == Some(true);
        let keep_first = |text: &mut Option<Cow<'a, str>>| {
            if text.is_none() {
                *text = value.as_str().filter(|text| !text.trim().is_empty());
            }
        };
        match keyword {
            "type" => self.types(value),
            "description" => keep_first(&mut shape.description),
            "title" => keep_first(&mut shape.title),
            "format" => keep_first(&mut shape.format),
            "pattern" if shape.pattern.is_none() => {
                shape.pattern = value.as_str().filter(|text| pattern::is_portable(text));
            }
            "enum" => self.choices(value.items()),
            "const" => self.choices([value].into_iter()),
            "default" if shape.default.is_none() && !value.is_null() && value.size() <= MAX_DEFAULT_VALUES => {
                shape.default = Some(value.to_value());
            }
            "example" | "examples" if shape.example.is_none() => {
                let short = |example: &Node<'_>| example.as_text().is_some_and(|text| text.len() <= MAX_EXAMPLE_LENGTH);
                let example = if keyword == "example" { Some(value) } else { value.items().next() };
                shape.example = example.filter(short).map(Node::to_value);
            }
            "nullable" | "x-nullable" => shape.nullable |= is_true(),
            "readOnly" => shape.read_only |= is_true(),
            "writeOnly" => shape.write_only |= is_true(),
            "deprecated" => shape.deprecated |= is_true(),
            "uniqueItems" => shape.unique_items |= is_true(),
            "required" if value.is_array() => shape.required.extend(value.items().filter_map(Node::as_text)),
            "required" => shape.required_here |= is_true(),
            "contentMediaType" if node.get("contentEncoding").is_none() => {
                shape.binary |=
                    value.as_str().is_some_and(|media| !media.starts_with("text/") && !media.contains("json"));
            }
            // Beside `prefixItems`, it is not about every item.
            "items" if value.is_object() && node.get("prefixItems").is_none() => match &mut shape.items {
                Some(items) => items.others.push(value),
                None => shape.items = Some(SchemaRef::new(self.files, value)),
            },
            "properties" => self.properties(value),
            "additionalProperties" | "unevaluatedProperties" if matches!(shape.additional, Additional::Unstated) => {
                shape.additional = match value.as_bool() {
                    Some(false) => Additional::Nothing,
                    _ if value.entries().next().is_some() => Additional::Values(SchemaRef::new(self.files, value)),
                    _ => Additional::Anything,
                };
            }
            _ => self.bound(keyword, value, node),
        }
    }

    fn properties(&mut self, properties: Node<'a>) {
        let properties = if properties.get("$ref").and_then(Node::as_str).is_some() {
            self.files.follow(properties).unwrap_or(properties)
        } else {
            properties
        };
        // `false` forbids the property. An extension may stand among them, and is no schema.
        let offered = |(name, schema): &(Cow<'a, str>, Node<'a>)| {
            schema.is_object() || !(schema.as_bool() == Some(false) || name.starts_with("x-") || name == "$ref")
        };
        for (name, schema) in properties.entries().filter(offered).filter(|(name, _)| !name.starts_with(RESERVED_KEY)) {
            let entry = self.shape.properties.entry(name);
            entry.and_modify(|known| known.others.push(schema)).or_insert_with(|| SchemaRef::new(self.files, schema));
        }
    }

    fn types(&mut self, names: Node<'a>) {
        let (mut types, mut unknown) = (Types::default(), false);
        for name in names.one_or_many() {
            let name = name.as_text().unwrap_or("null".into());
            if name == "null" {
                self.shape.nullable = true;
                self.null_only |= !names.is_array() && !names.is_null();
                continue;
            }
            self.shape.binary |= name.eq_ignore_ascii_case("file");
            let known = type_named(&name).or_else(|| type_named(&name.to_ascii_lowercase()));
            unknown |= known.is_none();
            types = types.or(known.unwrap_or_default());
        }
        let shared = self.shape.types.and(types);
        if !unknown && (self.shape.types.is_empty() || !shared.is_empty()) {
            self.shape.types = if shared.is_empty() { types } else { shared };
        }
    }

    fn choices(&mut self, listed: impl Iterator<Item = Node<'a>>) {
        let mut choices = Vec::new();
        for choice in listed {
            self.shape.nullable |= choice.is_null();
            choices.extend((!choice.is_null()).then(|| choice.to_value()));
        }
        let known = &mut self.shape.choices;
        if known.is_empty() {
            *known = choices;
        } else {
            let listed: HashSet<_> = choices.iter().collect();
            if known.iter().any(|choice| listed.contains(choice)) {
                known.retain(|choice| listed.contains(choice));
            }
        }
    }

    fn bound(&mut self, keyword: &str, value: Node<'a>, node: Node<'a>) {
        const COUNTS: [&str; 6] = ["minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"];
        let exclusive =
            |flag, otherwise| if node.get(flag).and_then(Node::as_bool) == Some(true) { flag } else { otherwise };
        let bound = match keyword {
            "minimum" => value.as_number().map(|number| (exclusive("exclusiveMinimum", "minimum"), number)),
            "maximum" => value.as_number().map(|number| (exclusive("exclusiveMaximum", "maximum"), number)),
            // With a fraction, validators disagree on it.
            "multipleOf" => value.as_number().filter(|step| step.as_u64() > Some(1)).map(|step| ("multipleOf", step)),
            "exclusiveMinimum" => value.as_number().map(|number| ("exclusiveMinimum", number)),
            "exclusiveMaximum" => value.as_number().map(|number| ("exclusiveMaximum", number)),
            _ => COUNTS.iter().find(|count| **count == keyword).and_then(|count| {
                let number = value.as_number()?.as_u64().filter(|number| *number > 0 || count.starts_with("max"))?;
                Some((*count, Number::from(number)))
            }),
        };
        // A bound past every float is a generator's way of saying that there is none.
        let usable = |(name, number): &(&str, Number)| {
            number.as_f64().is_some_and(|float| {
                float.abs() < 1e300 && (float.abs() > 1e-300 || !number.as_str().contains(['e', 'E']))
            }) && self.shape.bounds.iter().all(|(known, _)| known != name)
        };
        let bound = bound.filter(usable);
        self.shape.bounds.extend(bound);
    }

    fn finish(self) -> Shape<'a> {
        let mut shape = self.shape;
        shape.binary |= shape.format.as_deref() == Some("binary");
        if shape.types.is_empty() && shape.unions.is_empty() && !self.null_only {
            if !shape.properties.is_empty() || matches!(shape.additional, Additional::Values(_)) {
                shape.types = Types::OBJECT;
            } else if shape.items.is_some() {
                shape.types = Types::ARRAY;
            } else {
                shape.types = shape.choices.iter().map(Types::of).fold(Types::default(), Types::or);
            }
        }
        shape.binary &= shape.types.is_empty() || shape.types.has(Types::STRING);
        if !shape.choices.is_empty() {
            let mut seen = HashSet::default();
            let fitted = std::mem::take(&mut shape.choices).into_iter().filter_map(|choice| fit(choice, shape.types));
            shape.choices = fitted.filter(|choice| seen.insert(choice.clone())).collect();
        }
        shape.default = shape.default.and_then(|default| fit(default, shape.types));
        shape.example = shape.example.and_then(|example| fit(example, shape.types));
        // What a missing part would have allowed is unknown.
        if !shape.errors.is_empty() || (!shape.unions.is_empty() && matches!(shape.additional, Additional::Nothing)) {
            shape.additional = if shape.errors.is_empty() { Additional::Unstated } else { Additional::Anything };
        }
        shape
    }
}

/// `value` as one of `types`. YAML makes a number of the choice `1` of a string, and generators do the reverse.
fn fit(value: Value, types: Types) -> Option<Value> {
    let fits = |value: &Value| types.is_empty() || !types.and(Types::of(value)).is_empty();
    match value {
        value if fits(&value) => Some(value),
        Value::Number(_) | Value::Bool(_) if types.has(Types::STRING) => Some(value.to_string().into()),
        Value::String(text) => JsonLimits::default().value(&text).ok()?.filter(fits),
        _ => None,
    }
}

fn type_named(name: &str) -> Option<Types> {
    Some(match name {
        "string" | "file" | "str" | "text" | "date" | "datetime" | "date-time" | "uuid" => Types::STRING,
        "integer" | "int" | "long" | "int32" | "int64" => Types::INTEGER,
        "number" | "float" | "double" | "decimal" => Types::NUMBER,
        "boolean" | "bool" => Types::BOOLEAN,
        "array" | "list" => Types::ARRAY,
        "object" | "map" | "dict" => Types::OBJECT,
        _ => return None,
    })
}

fn is_null_schema(node: Node<'_>) -> bool {
    let [types, choices] = node.pick(["type", "enum"]);
    types.and_then(Node::as_str).is_some_and(|name| name == "null")
        || choices.is_some_and(|choices| choices.size() == 1 && choices.items().any(Node::is_null))
}

fn last_segment(reference: Cow<'_, str>) -> Cow<'_, str> {
    fn of(reference: &str) -> &str {
        reference.rsplit(['/', '#']).next().unwrap_or(reference)
    }
    match reference {
        Cow::Borrowed(reference) => of(reference).into(),
        Cow::Owned(reference) => of(&reference).to_owned().into(),
    }
}
