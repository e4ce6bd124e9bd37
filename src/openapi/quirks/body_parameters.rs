//! Swagger allows one `in: body` parameter. grape-swagger and swag write one for each field.

use std::sync::Arc;

use super::is_in;
use crate::openapi::Schema;
use crate::openapi::document::{Member, Node};
use crate::openapi::references::Files;

/// A parameter with such a name and an object's schema is the body itself, and not a field of it.
const BODY_NAMES: &str = "body data request req payload input dto params";

/// One object, with a field for each parameter.
pub(in crate::openapi) fn merge(files: &Arc<Files>, parameters: &[Node<'_>]) -> Schema {
    let mut fields = Vec::new();
    let mut bases = Vec::new();
    for parameter in parameters {
        let name = parameter.get("name").text();
        let object = parameter.get("schema").filter(|schema| {
            files.follow(*schema).is_ok_and(|schema| schema.pick(["properties", "allOf"]).iter().any(Option::is_some))
        });
        match object {
            Some(schema) if name.is_empty() || is_in(BODY_NAMES, &name.to_ascii_lowercase()) => bases.push(schema.id),
            _ => fields.push((name, parameter.id)),
        }
    }
    Schema::of_fields(files, fields, bases)
}
