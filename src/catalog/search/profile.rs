//! What search reads of a tool.

use std::collections::VecDeque;

use http::Method;

use super::lexicon;
use super::verbs::Verb;
use super::words::words;
use crate::catalog::Tool;
use crate::config::ApiId;
use crate::openapi::{Expansion, Location, Meter, Operation, Schema, SchemaRef, Shape};

/// Later text is about details, and matches too many queries.
const MAX_PROSE: usize = 500;
/// A longer enumeration lists values, such as countries, and not what the tool does.
const MAX_CHOICES: usize = 20;
/// How much of a reply is read, nearest the top first.
const MAX_REPLY_FIELDS: usize = 200;
const MAX_REPLY_DEPTH: u8 = 2;

#[derive(Default)]
pub struct Profile {
    pub api: ApiId,
    pub name: String,
    pub method: Option<Method>,
    pub path: String,
    pub summary: String,
    pub description: String,
    pub tags: Vec<String>,
    pub deprecated: bool,
    pub reads: bool,
    pub arguments: Vec<ArgumentProfile>,
    pub reply: ReplyProfile,
}

pub struct ArgumentProfile {
    pub name: String,
    pub required: bool,
    pub choices: Vec<String>,
}

#[derive(Default)]
pub struct ReplyProfile {
    pub objects: Vec<ReplyObject>,
    pub is_list: bool,
}

pub struct ReplyObject {
    /// Its schema's name, or else that of the field that holds it.
    pub name: String,
    /// How many things it lies inside. An envelope, such as `{data: …}`, is not a thing.
    pub depth: u8,
    pub fields: Vec<String>,
}

impl Profile {
    /// Past a limit of the `expansion`, it has only the tool's own words.
    pub fn of(tool: &Tool, expansion: &Expansion) -> Self {
        let Tool { definition, api, attributes, .. } = tool;
        let named = || Self {
            api: *api,
            name: definition.name.clone(),
            method: attributes.method.clone(),
            path: attributes.path.clone().unwrap_or_default(),
            tags: attributes.tags.clone(),
            reads: attributes.effect.is_read(),
            ..Self::default()
        };
        let described = tool
            .endpoint()
            .and_then(|endpoint| expansion.make(|meter| named().with(&endpoint.operation, meter), Self::size).ok());
        described.unwrap_or_else(|| Self {
            summary: tool.summary().into_owned(),
            description: opening(&definition.description),
            ..named()
        })
    }

    pub fn verb(&self) -> Option<Verb> {
        Verb::own(&words(&self.name), &words(&self.summary))
    }

    /// About how many bytes it has copied from schemas.
    fn size(&self) -> usize {
        let arguments = self.arguments.iter().flat_map(|argument| argument.choices.iter().chain([&argument.name]));
        let fields = self.reply.objects.iter().flat_map(|object| &object.fields);
        arguments.chain(fields).map(|text| size_of::<String>() + text.len()).sum()
    }

    fn with(self, operation: &Operation, meter: &Meter) -> Self {
        let parameters = operation.parameters.iter().filter(|parameter| parameter.location != Location::Header);
        let mut arguments: Vec<_> = parameters
            .map(|it| {
                ArgumentProfile::new(
                    &it.name,
                    it.required,
                    it.schema.as_ref().map(|it| it.read(meter)).unwrap_or_default(),
                )
            })
            .collect();
        if let Some(schema) = operation.body.as_ref().and_then(|body| body.contents.first()?.schema.as_ref()) {
            let body = structured(schema.read(meter));
            let fields = body.properties.iter();
            arguments
                .extend(fields.map(|(name, it)| ArgumentProfile::new(name, body.required.contains(name), it.read())));
        }
        Self {
            summary: opening(&operation.summary),
            description: opening(&operation.description),
            deprecated: operation.deprecated,
            arguments,
            reply: operation.reply.as_ref().map(|reply| ReplyProfile::of(reply, meter)).unwrap_or_default(),
            ..self
        }
    }
}

impl ArgumentProfile {
    fn new(name: &str, required: bool, shape: Shape<'_>) -> Self {
        let values = shape.items.map_or(shape.choices, |items| items.read().choices);
        let choices = values.iter().filter_map(|value| Some(value.as_str()?.to_owned())).take(MAX_CHOICES).collect();
        Self { name: name.to_owned(), required, choices }
    }

    pub fn fills(&self, segment: &str) -> bool {
        segment.split(['{', '}']).skip(1).step_by(2).any(|variable| variable == self.name)
    }
}

impl ReplyProfile {
    fn of(schema: &Schema, meter: &Meter) -> Self {
        let mut reply = Self::default();
        let mut budget = MAX_REPLY_FIELDS;
        let mut waiting = VecDeque::from([(schema.read(meter), String::new(), 0, 0)]);
        while let Some((shape, holder, depth, level)) = waiting.pop_front() {
            let shape = structured(shape);
            let is_list = shape.items.is_some();
            let shape = shape.items.as_ref().map(|items| structured(items.read())).unwrap_or(shape);
            let fields: Vec<_> = shape.properties.iter().take(budget).collect();
            if fields.is_empty() {
                continue;
            }
            budget -= fields.len();
            let object = ReplyObject {
                name: shape.name.as_deref().map_or(holder, str::to_owned),
                depth,
                fields: fields.iter().map(|(name, _)| name.to_string()).collect(),
            };
            if level < MAX_REPLY_DEPTH {
                let depth = depth + u8::from(is_list || object.has_id());
                waiting.extend(fields.iter().map(|(name, field)| (field.read(), name.to_string(), depth, level + 1)));
            }
            reply.is_list |= is_list && depth == 0;
            reply.objects.push(object);
        }
        reply
    }
}

impl ReplyObject {
    pub fn has_id(&self) -> bool {
        self.fields.iter().any(|field| lexicon::IDENTIFIER.split(' ').any(|word| field.eq_ignore_ascii_case(word)))
    }
}

fn opening(prose: &str) -> String {
    prose.chars().take(MAX_PROSE).collect()
}

/// A union stands for the first of its branches that has parts.
fn structured(shape: Shape<'_>) -> Shape<'_> {
    let has_parts = |shape: &Shape<'_>| shape.items.is_some() || !shape.properties.is_empty();
    if has_parts(&shape) {
        return shape;
    }
    let branch = shape.unions.iter().flatten().map(SchemaRef::read).find(has_parts);
    branch.unwrap_or(shape)
}
