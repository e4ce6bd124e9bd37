//! Discriminators, whose values stand apart from the branches that they select.
//!
//! The discriminator may be beside the union, or only on a base that the branches extend, as springdoc and Swashbuckle
//! write it. Its property is often a plain string, optional, or not declared at all.

use std::borrow::Cow;
use std::rc::Rc;

use serde_json::Value;

use super::Quirk;
use crate::openapi::document::{Member, Node};
use crate::openapi::schema::{SchemaRef, Shape, Types, Usage};

/// A larger mapping is not searched, since that is done once for each branch.
const MAX_MAPPING_ENTRIES: usize = 200;

#[derive(Clone, Copy)]
pub(in crate::openapi) struct Discriminator<'a>(pub Node<'a>);

/// What a schema learns from the discriminator above it.
pub(in crate::openapi) enum Tag<'a> {
    /// It is a branch. One that is not reached by a reference is given its name.
    Branch(Discriminator<'a>, Option<&'a str>),
    /// It is the discriminating property of a branch. Values that are only inferred are shown and not enforced.
    Property { values: Vec<String>, is_certain: bool },
}

impl<'a> Discriminator<'a> {
    /// Swagger has only the property's name.
    fn property(self) -> Option<Cow<'a, str>> {
        self.0.get("propertyName").unwrap_or(self.0).as_str()
    }

    /// Each value, with the reference or the name of its schema.
    pub fn mapping(self) -> impl Iterator<Item = (Cow<'a, str>, Cow<'a, str>)> {
        let mapping = self.0.get("mapping").filter(|mapping| mapping.size() <= 2 * MAX_MAPPING_ENTRIES);
        mapping.each_entry().filter_map(|(value, target)| Some((value, target.as_str()?)))
    }

    fn values_for(self, name: &str) -> Vec<String> {
        let leading_there = self.mapping().filter(|(_, target)| target.rsplit(['/', '#']).next() == Some(name));
        leading_there.map(|(value, _)| value.into_owned()).collect()
    }
}

/// The discriminators that were met while one schema was merged.
#[derive(Default)]
pub(in crate::openapi) struct Found<'a> {
    pub own: Option<Discriminator<'a>>,
    /// That of a schema which it extends.
    pub inherited: Option<Discriminator<'a>>,
    /// The name of the only branch of its own union, which was merged into it.
    pub only_branch: Option<Cow<'a, str>>,
    /// `x-ms-discriminator-value` or its like.
    pub value: Option<Cow<'a, str>>,
}

pub(in crate::openapi) fn repair<'a>(shape: &mut Shape<'a>, schema: &SchemaRef<'a>, found: &Found<'a>) {
    let (above, given_name) = match schema.tag.as_deref() {
        Some(Tag::Property { values, is_certain }) => return show_values(shape, values, *is_certain),
        Some(Tag::Branch(discriminator, name)) => (Some(*discriminator), *name),
        None => (None, None),
    };
    let own = found.own.filter(|_| found.only_branch.is_some());
    // Every type of Microsoft Graph inherits one, and has its value as a default.
    let inherited = found.inherited.filter(|it| it.property().is_some_and(|name| !is_odata(&name)));
    let selecting = above.or(own).or(inherited);
    let name = found.only_branch.as_deref().filter(|_| above.is_none()).or(given_name).or(shape.name.as_deref());
    let mapped = selecting.zip(name).map(|(it, name)| it.values_for(name)).unwrap_or_default();

    // A branch that is only a further union hands the discriminator on.
    let is_passed_on = mapped.is_empty() && found.value.is_none() && !shape.unions.is_empty();
    if let Some(discriminator) = selecting.filter(|_| !is_passed_on) {
        let is_branch = schema.usage == Usage::Branch || own.is_some();
        let stated = if mapped.is_empty() { found.value.iter().map(ToString::to_string).collect() } else { mapped };
        // Without a mapping the value should be the schema's name, but Jackson's own names go undescribed. And a
        // schema that is used by itself may stand for its subtypes.
        let is_certain = is_branch && !stated.is_empty();
        let values = if stated.is_empty() { name.iter().map(ToString::to_string).collect() } else { stated };
        tag_property(shape, schema, discriminator, Tag::Property { values, is_certain }, is_branch);
    }
    let Some(discriminator) = found.own.or(above.filter(|_| is_passed_on)) else { return };
    let mut has_subtypes = false;
    for branch in shape.unions.iter_mut().flatten() {
        // The branch that stands for the base itself.
        if branch.first.id == discriminator.0.id {
            has_subtypes = true;
        } else {
            branch.tag.get_or_insert_with(|| Rc::new(Tag::Branch(discriminator, None)));
        }
    }
    if has_subtypes {
        tag_property(shape, schema, discriminator, Tag::Property { values: Vec::new(), is_certain: false }, true);
    }
}

fn tag_property<'a>(
    shape: &mut Shape<'a>,
    schema: &SchemaRef<'a>,
    discriminator: Discriminator<'a>,
    tag: Tag<'a>,
    is_needed: bool,
) {
    let Some(name) = discriminator.property().filter(|_| shape.types.is_empty() || shape.types.has(Types::OBJECT))
    else {
        return;
    };
    if is_needed && !shape.properties.contains_key(&name) {
        // The discriminator's own node has no keyword of a schema, so it reads as an empty one.
        let undeclared =
            SchemaRef { first: discriminator.0, others: Vec::new(), usage: Usage::Field, ..schema.clone() };
        shape.properties.shift_insert(0, name.clone(), undeclared);
    }
    if let Some(property) = shape.properties.get_mut(&name) {
        property.tag = Some(Rc::new(tag));
        shape.quirks.add(Quirk::Discriminator);
    }
    if is_needed && !is_odata(&name) {
        shape.required.insert(name);
    }
}

fn show_values(shape: &mut Shape<'_>, values: &[String], is_certain: bool) {
    shape.read_only = false;
    let is_among = |choice: &Value| {
        let choice = choice.as_str().map_or_else(|| choice.to_string(), str::to_owned);
        values.iter().any(|value| value.eq_ignore_ascii_case(&choice))
    };
    let is_text = shape.types.is_empty() || shape.types.has(Types::STRING);
    if is_certain && shape.choices.iter().any(is_among) {
        shape.choices.retain(is_among);
    } else if is_certain && shape.choices.is_empty() && is_text {
        (shape.types, shape.choices) = (Types::STRING, values.iter().map(String::as_str).map(Value::from).collect());
    } else if !values.is_empty() && (shape.choices.is_empty() || shape.choices.len() > 1) {
        let listed = shape.choices.iter().filter(|choice| is_among(choice)).map(Value::to_string);
        let inferred = values.iter().filter(|_| shape.choices.is_empty()).map(|value| format!("\"{value}\""));
        let shown = listed.chain(inferred).collect::<Vec<_>>().join(" or ");
        if !shown.is_empty() {
            let rest = shape.description.take().unwrap_or_default();
            shape.description = Some(format!("For this form, usually {shown}. {rest}").into());
        }
    }
}

/// An OData service works out the type where it is left out.
fn is_odata(property: &str) -> bool {
    property.trim_start_matches('@').starts_with("odata.")
}
