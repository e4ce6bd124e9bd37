//! Schemas that stand for any JSON value and do not say so.
//!
//! springdoc writes `type: object` for `Object` and `JsonNode`, as do NestJS for `any` and drf-spectacular for a
//! `JSONField`. PostgREST types a JSON column as a string with `format: json` or `jsonb`.

use super::Quirk;
use crate::openapi::document::Node;
use crate::openapi::schema::{Additional, SchemaRef, Shape, Types, Usage};

pub fn repair(shape: &mut Shape<'_>, schema: &SchemaRef<'_>) {
    let is_unconstrained = shape.properties.is_empty()
        && shape.required.is_empty()
        && shape.unions.is_empty()
        && shape.choices.is_empty()
        && shape.items.is_none()
        && !shape.binary;
    if !is_unconstrained || !matches!(schema.usage, Usage::Field | Usage::Element) {
        return;
    }
    let is_bare = || match shape.additional {
        Additional::Unstated => true,
        // `true` is written for a real map, and `{}` also for a value of unknown type.
        Additional::Anything => schema.keyword("additionalProperties").is_some_and(Node::is_object),
        Additional::Nothing | Additional::Values(_) => false,
    };
    if shape.types == Types::OBJECT && shape.bounds.is_empty() && is_bare() {
        shape.quirks.add(Quirk::BareObject);
    } else if shape.types == Types::STRING && matches!(shape.format.as_deref(), Some("json" | "jsonb")) {
        shape.quirks.add(Quirk::JsonFormat);
    } else {
        return;
    }
    shape.types = Types::ANY;
    // In a field, null is more often a client's way of leaving it out.
    shape.nullable |= schema.usage == Usage::Element;
}
