//! A step's request body.
//!
//! Arazzo lets JSON and forms be written as text with expressions in it. Such text is parsed here, before any value is
//! known, so that a value lands in one leaf whatever it holds.

use serde_json::Value;

use super::expression::{ExpressionError, split_embedded};
use super::format::{Open, RequestBody};
use super::selector::selector_keys;
use super::{Compiled, Compiler};
use crate::json::string_length;
use crate::mapping::model::BodySyntax;
use crate::mapping::source::{At, YamlNode};
use crate::mapping::template::Usage;
use crate::mapping::{Body, ValueTemplate};
use crate::openapi::{Content, Operation};

impl Compiler<'_> {
    pub(super) fn body(&self, body: &At<Open<RequestBody>>, operation: &Operation) -> Compiled<Body> {
        let content = content(operation, body.content_type.as_ref().map(|text| text.trim()));
        let syntax = BodySyntax::of(&content.media_type);
        let mut value = match &body.payload {
            Some(node @ At { value: YamlNode::Text(text), .. }) => {
                self.written_payload(text, syntax).map_err(|message| self.source.error(node, message))?
            }
            Some(node) if syntax == BodySyntax::Xml => {
                return Err(self.source.error(node, "an XML payload has to be written as text"));
            }
            Some(node) => self.value(node, None)?,
            None if body.replacements.is_empty() => return Err(self.source.error(body, "the body has no `payload`")),
            None => ValueTemplate::Literal(Value::Null),
        };
        if !body.replacements.is_empty() {
            let patches = body.replacements.iter().map(|replacement| {
                if syntax == BodySyntax::Xml {
                    return Err(self.source.error(replacement, "XPath is not supported; use {$expressions}"));
                }
                let kind = replacement.target_selector_type.as_ref();
                let kind = kind.map_or("jsonpointer".into(), |node| self.source.value(node));
                let target = self.source.parse(&replacement.target, |target| selector_keys(target, &kind))?;
                Ok((target, self.value(&replacement.value.0.value, None)?))
            });
            value = ValueTemplate::Patched(Box::new(value), patches.collect::<Compiled<_>>()?);
        }
        Ok(Body { content, value })
    }

    fn written_payload(&self, text: &str, syntax: BodySyntax) -> Result<ValueTemplate, ExpressionError> {
        let usage = if syntax == BodySyntax::Xml { Usage::SentAsXml } else { Usage::Sent };
        match (self.leaf(text, None, usage)?, syntax) {
            (whole @ ValueTemplate::Value(_), _) | (whole, BodySyntax::Xml | BodySyntax::Other) => Ok(whole),
            (_, BodySyntax::Json) => {
                let parsed = serde_json::from_str(&quote_expressions(text));
                self.leaves(&parsed.map_err(ExpressionError::PayloadNotJson)?)
            }
            (_, BodySyntax::Form) => {
                let mut fields: indexmap::IndexMap<String, Vec<ValueTemplate>> = indexmap::IndexMap::new();
                for (name, value) in url::form_urlencoded::parse(text.trim().as_bytes()) {
                    fields.entry(key(&name)?).or_default().push(self.leaf(&value, None, usage)?);
                }
                let one_or_list =
                    |values| <[ValueTemplate; 1]>::try_from(values).map_or_else(ValueTemplate::List, |[only]| only);
                Ok(ValueTemplate::Object(
                    fields.into_iter().map(|(name, values)| (name, one_or_list(values))).collect(),
                ))
            }
        }
    }

    fn leaves(&self, value: &Value) -> Result<ValueTemplate, ExpressionError> {
        match value {
            Value::String(text) => self.leaf(text, None, Usage::Sent),
            Value::Array(items) => {
                items.iter().map(|item| self.leaves(item)).collect::<Result<_, _>>().map(ValueTemplate::List)
            }
            Value::Object(members) => {
                let members = members.iter().map(|(name, member)| Ok((key(name)?, self.leaves(member)?)));
                members.collect::<Result<_, _>>().map(ValueTemplate::Object)
            }
            _ => Ok(ValueTemplate::Literal(value.clone())),
        }
    }
}

fn key(name: &str) -> Result<String, ExpressionError> {
    match split_embedded(name) {
        Some(_) => Err(ExpressionError::InKey(name.to_owned())),
        None => Ok(name.to_owned()),
    }
}

/// The operation's own entry for the media type, which knows how a form's fields are written.
fn content(operation: &Operation, wanted: Option<&str>) -> Content {
    let declared = || operation.body.iter().flat_map(|body| &body.contents);
    let preferred = || {
        let concrete = declared().filter(|content| !content.media_type.contains('*'));
        concrete.min_by_key(|content| BodySyntax::of(&content.media_type) != BodySyntax::Json)
    };
    let media_type = wanted.or_else(|| Some(&preferred()?.media_type)).unwrap_or("application/json");
    let found = declared().find(|content| content.media_type.eq_ignore_ascii_case(media_type)).cloned();
    found.unwrap_or_else(|| Content { media_type: media_type.to_owned(), schema: None, fields: Vec::new() })
}

/// Makes `{"n": {$inputs.n}}` into JSON. An expression outside a string keeps its value's type.
fn quote_expressions(mut rest: &str) -> String {
    let mut json = String::new();
    while !rest.is_empty() {
        let (mut outside, quoted) = rest.split_at(rest.find('"').unwrap_or(rest.len()));
        while let Some((before, expression, after)) = split_embedded(outside) {
            json.extend([before, "\"", expression, "\""]);
            outside = after;
        }
        let (string, after) = quoted.split_at(string_length(quoted.as_bytes()).unwrap_or(quoted.len()));
        json.extend([outside, string]);
        rest = after;
    }
    json
}
