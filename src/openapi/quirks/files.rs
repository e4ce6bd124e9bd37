//! Files that are described as something else.
//!
//! springdoc puts a `MultipartFile` under `application/json` or in the query. drf-spectacular describes a file field as
//! the URL that it has in a reply. OpenAPI 3.1 allows an empty schema for one. Marshmallow schemas put its media type
//! in `format`.

use super::{Quirk, words};
use crate::openapi::Operation;
use crate::openapi::document::{Member, Node};
use crate::openapi::schema::{SchemaRef, Shape, Types};

/// Whether a query parameter is a file, a list of files, or an object with such a field.
pub(in crate::openapi) fn is_in_query(schema: Node<'_>) -> bool {
    is_file(schema) || schema.get("properties").each_entry().any(|(_, field)| is_file(field))
}

/// Whether a schema, or a Swagger parameter, is that of a file or a list of files.
pub(in crate::openapi) fn is_file(schema: Node<'_>) -> bool {
    let [own_type, format] = schema.get("items").unwrap_or(schema).pick(["type", "format"]);
    let is =
        |value: Option<Node<'_>>, word| value.and_then(Node::as_str).is_some_and(|it| it.eq_ignore_ascii_case(word));
    is(own_type, "file") || is(format, "binary")
}

/// The fields of a body that are files, though its media type cannot carry one.
pub fn binary_fields(body: &Shape<'_>) -> Vec<String> {
    let is_binary = |field: &SchemaRef<'_>| field.nodes().any(is_file);
    body.properties.iter().filter(|(_, field)| is_binary(field)).map(|(name, _)| name.to_string()).collect()
}

/// Why a multipart field may be a file although it is not described as one. Beside JSON, an empty schema is any JSON.
pub fn hidden_in_form(name: &str, field: &SchemaRef<'_>, is_beside_json: bool) -> Option<Quirk> {
    let outer = field.read();
    let field = outer.items.as_ref().unwrap_or(field);
    let shape = field.read();
    let is_binary_string = || field.keyword("contentEncoding").text() == "binary";
    let has_file_format =
        shape.format.as_deref().is_some_and(|it| matches!(it, "uri" | "url" | "file") || it.contains('/'));
    let has_file_name = matches!(name, "file" | "files") && shape.format.is_none() && !is_beside_json;
    if shape.types == Types::STRING && (has_file_format || has_file_name || is_binary_string()) {
        Some(Quirk::FileAsString)
    } else {
        (shape.takes_anything() && !is_beside_json).then_some(Quirk::UntypedFile)
    }
}

/// drf-spectacular gives a multipart form the schema of the JSON list beside it. No form can be a list, so where the
/// operation speaks of a file, the form is for that.
pub fn is_form_for_file(operation: &Operation, types: Types) -> bool {
    let speaks_of_file = |text: &String| words(text).iter().any(|word| word == "file" || word == "files");
    types == Types::ARRAY && [&operation.summary, &operation.description].into_iter().any(speaks_of_file)
}
