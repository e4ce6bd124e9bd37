//! Request bodies: OpenAPI's `requestBody`, and Swagger's `body` and `formData` parameters.

use super::Reader;
use super::parameters::Declared;
use crate::net::media_type::{FORM, JSON, MULTIPART};
use crate::openapi::document::{Member, Node};
use crate::openapi::quirks::body_parameters;
use crate::openapi::quirks::files::is_file;
use crate::openapi::schema::Usage;
use crate::openapi::{Body, Content, Encoding, Location, Schema};

impl<'a> Reader<'a> {
    pub(super) fn request_body(&mut self, written: Node<'a>) -> Option<Body> {
        let Some(body) = self.follow(Some(written)) else {
            // There is a body, and only its details are lost.
            return Some(Body { required: false, description: String::new(), contents: vec![content(JSON, None)] });
        };
        let [required, description, media_types, stray] = body.pick(["required", "description", "content", "schema"]);
        let media_types = self.follow(media_types).each_entry().filter(|(media_type, _)| !media_type.starts_with("x-"));
        let mut contents: Vec<_> = media_types.map(|(media_type, media)| self.content(&media_type, media)).collect();
        if contents.is_empty() {
            contents.push(content(JSON, Some(self.schema(stray, Usage::Body)?)));
        }
        Some(Body {
            required: required.flag(),
            description: written.get("description").or(description).text(),
            contents,
        })
    }

    fn content(&mut self, media_type: &str, media: Node<'a>) -> Content {
        let [schema, item_schema, encodings] =
            self.follow(Some(media)).map(|media| media.pick(["schema", "itemSchema", "encoding"])).unwrap_or_default();
        let ignores_styles = self.globals.is_3_0 && media_type.starts_with("multipart/");
        let fields = encodings.each_entry().filter_map(|(name, encoding)| {
            let [style, explode, media_type] = encoding.pick(["style", "explode", "contentType"]);
            // OpenAPI 3.0 has styles only in a plain form, but Stripe means its `deepObject` in multipart too.
            let is_styled = !ignores_styles || (style.text() == "deepObject" && media_type.is_none());
            let encoding = match style.or(explode).filter(|_| is_styled) {
                Some(_) => Encoding::Styled(self.styling(encoding, Location::Query)),
                None => Encoding::Media(media_type?.as_str()?.into_owned()),
            };
            Some((name.into_owned(), encoding))
        });
        Content { fields: fields.collect(), ..content(media_type, self.schema(schema.or(item_schema), Usage::Body)) }
    }

    pub(super) fn swagger_body(&mut self, declared: &Declared<'a>, mut consumes: Vec<String>) -> Option<Body> {
        if !declared.bodies.is_empty() && !declared.form.is_empty() {
            self.warnings.push("it declares both a body and a form, and only one is offered".to_owned());
        }
        if !declared.content_type.is_empty() {
            consumes.clone_from(&declared.content_type);
        } else if consumes.is_empty() {
            consumes.clone_from(&self.globals.consumes);
        }
        let Some(body) = declared.bodies.first().filter(|_| !declared.form.values().any(|field| is_file(*field)))
        else {
            return (!declared.form.is_empty()).then(|| self.form(declared, &consumes));
        };
        if consumes.is_empty() {
            consumes.push(JSON.to_owned());
        }
        let [description, schema, own_type] = body.pick(["description", "schema", "type"]);
        let (schema, description) = match declared.bodies.as_slice() {
            [_] => (self.schema(schema.or(own_type.and(Some(*body))), Usage::Body), description),
            several => (Some(body_parameters::merge(self.files, several)), None),
        };
        let required = declared.bodies.iter().any(|body| body.get("required").flag());
        let contents = consumes.iter().map(|media_type| content(media_type, schema.clone())).collect();
        Some(Body { required, description: description.text(), contents })
    }

    fn form(&mut self, declared: &Declared<'a>, consumes: &[String]) -> Body {
        let takes = |wanted| consumes.iter().any(|media_type| media_type.starts_with(wanted));
        let is_multipart = declared.form.values().any(|field| is_file(*field)) || (takes(MULTIPART) && !takes(FORM));
        let places = declared.form.iter().map(|(name, field)| (name.clone(), field.id)).collect();
        let arrays = declared.form.iter().filter(|(_, field)| field.get("type").text() == "array" && !is_file(**field));
        let fields = arrays
            .map(|(name, field)| (name.clone(), Encoding::Styled(self.styling(*field, Location::Query))))
            .collect();
        let form = content(
            if is_multipart { MULTIPART } else { FORM },
            Some(Schema::of_fields(self.files, places, Vec::new())),
        );
        let required = declared.form.values().any(|field| field.get("required").flag());
        Body { required, description: String::new(), contents: vec![Content { fields, ..form }] }
    }
}

fn content(media_type: &str, schema: Option<Schema>) -> Content {
    Content { media_type: media_type.to_owned(), schema, fields: Vec::new() }
}
