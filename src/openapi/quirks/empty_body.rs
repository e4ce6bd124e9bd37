//! JSON bodies that are optional in the description and needed by the service.
//!
//! Swashbuckle and NSwag leave out `required`, and ASP.NET answers 415 or 400 to a request with no body.

use http::Method;

use crate::net::media_type::{JSON, essence, is_json};
use crate::openapi::{Content, Location, Meter, Operation, Types};

/// The media type in which `{}` is sent when no body is given.
pub fn content<'a>(operation: &'a Operation, meter: &Meter) -> Option<&'a Content> {
    let body = operation.body.as_ref().filter(|body| !body.required)?;
    let has_query = || operation.parameters.iter().any(|parameter| parameter.location == Location::Query);
    // Kubernetes ignores the query of a DELETE that has a body, `dryRun` included.
    if operation.method.is_safe() || (operation.method == Method::DELETE && has_query()) {
        return None;
    }
    let json = || body.contents.iter().filter(|content| is_json(&content.media_type));
    let content = json().find(|content| essence(&content.media_type) == JSON).or_else(|| {
        json().find(|content| !content.media_type.contains('*') && !content.media_type.contains("json-patch"))
    })?;
    let shape = content.schema.as_ref()?.read(meter);
    let is_required = |name| shape.properties.get(name).is_none_or(|field| !field.read().read_only);
    let needs_fields = shape.required.iter().any(is_required)
        || shape.bounds.iter().any(|(keyword, _)| *keyword == "minProperties")
        || shape
            .properties
            .values()
            .any(|field| field.keyword("required").is_some_and(|it| it.as_bool() == Some(true)));
    (shape.types == Types::OBJECT && shape.unions.is_empty() && !needs_fields).then_some(content)
}
