//! An operation as something to call: its arguments, their schema, and where each value goes.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use serde_json::Value;

use super::body::{self, Format, Variant};
use super::schema::{Outline, Rendered, Role};
use super::{Argument, Input, SELECT, Slot, arguments, sensitive};
use crate::config::{ToolAttributes, Tools};
use crate::openapi::{Location, Operation, Parameter, Schema, SchemaRef, Shape, Types};

pub(super) const SELECT_HELP: &str = "JMESPath that picks from the JSON reply";

pub struct Endpoint {
    pub api: usize,
    pub operation: Arc<Operation>,
    pub attributes: ToolAttributes,
    pub arguments: Vec<Argument>,
    pub(super) variants: Vec<Variant>,
    schema_budget: usize,
    /// Most tools of a large API are never called, so these wait for the first call.
    input: OnceLock<Box<Input>>,
    sensitive: OnceLock<Vec<String>>,
}

impl Endpoint {
    pub fn new(
        api: usize,
        operation: Arc<Operation>,
        attributes: ToolAttributes,
        offered: impl Fn(&Parameter) -> bool,
        settings: &Tools,
    ) -> Self {
        let variants = operation.body.as_ref().map(|body| body::variants(body, &operation.method)).unwrap_or_default();
        let parameters: Vec<_> = operation.parameters.iter().filter(|parameter| offered(parameter)).cloned().collect();
        Self {
            arguments: arguments::lay_out(&parameters, &variants),
            api,
            operation,
            attributes,
            variants,
            schema_budget: settings.schema_budget,
            input: OnceLock::new(),
            sensitive: OnceLock::new(),
        }
    }

    pub fn name(&self) -> &str {
        self.attributes.names.first().map_or("", String::as_str)
    }

    /// The schema of the arguments, in the standard dialect.
    pub fn input(&self) -> &Input {
        self.input.get_or_init(|| Box::new(Input::new(self.render().to_value())))
    }

    /// The names, at any depth, of the values that the description calls passwords or write-only.
    pub fn sensitive(&self) -> &[String] {
        self.sensitive.get_or_init(|| {
            let parameters = self.arguments.iter().filter_map(|argument| match &argument.slot {
                Slot::Parameter(parameter) => Some((argument.name.as_str(), parameter_shape(parameter))),
                _ => None,
            });
            sensitive::names(parameters.chain(self.variants.iter().map(|variant| (arguments::BODY, variant.shape()))))
        })
    }

    /// About how many bytes its arguments take, with what it costs to allocate each.
    pub(super) fn size(&self) -> usize {
        const EACH: usize = 100;
        let required = self.variants.iter().flat_map(|variant| &variant.required);
        self.arguments.iter().map(|argument| &argument.name).chain(required).map(|name| EACH + name.len()).sum()
    }

    pub(super) fn requires_body(&self) -> bool {
        self.operation.body.as_ref().is_some_and(|body| body.required)
    }

    pub(super) fn render(&self) -> Rendered {
        let bodies: Vec<_> = self.variants.iter().map(|variant| (variant, variant.shape())).collect();
        let mut outline = Outline::default();
        for (_, shape) in &bodies {
            outline.note(shape);
        }
        for Argument { name, slot } in &self.arguments {
            match slot {
                Slot::Parameter(parameter) => {
                    let mut shape = parameter_shape(parameter);
                    // Where the name has lost its letters, only the help can say what it was.
                    if !parameter.name.is_ascii() {
                        shape.description = Some(format!("{} {}", parameter.name, parameter.description).into());
                    }
                    outline.argument(name, parameter.required, [(shape, Role::Plain)], None);
                }
                Slot::Field => self.field(name, &bodies, &mut outline),
                Slot::Body => {
                    let wholes = bodies.iter().map(|(variant, shape)| (self.whole(variant, shape), Role::of(variant)));
                    outline.argument(name, self.requires_body(), wholes, None);
                }
                Slot::ContentType => outline.argument(name, false, [(self.content_types(), Role::Plain)], None),
            }
        }
        if self.may_answer_json() {
            let description = Some(SELECT_HELP.into());
            outline.argument(
                SELECT,
                false,
                [(Shape { types: Types::STRING, description, ..Shape::default() }, Role::Plain)],
                None,
            );
        }
        outline.render(self.schema_budget)
    }

    fn field<'a>(&self, name: &'a str, bodies: &[(&'a Variant, Shape<'a>)], outline: &mut Outline<'a>) {
        let holders = || bodies.iter().filter(|(_, body)| body.properties.contains_key(name));
        let holder =
            holders().find(|(variant, _)| variant.files.iter().any(|file| file == name)).or_else(|| holders().next());
        let mut shape = holder.and_then(|(_, body)| body.properties.get(name)).map(SchemaRef::read).unwrap_or_default();
        let required = shape.required_here || bodies.iter().all(|(_, body)| body.required.contains(name));
        shape.nullable |= !required && holder.is_some_and(|(variant, _)| variant.is_merge_patch());
        if required && !self.requires_body() {
            let help = shape.description.unwrap_or_default();
            shape.description = Some(format!("Required if any field of the body is given. {help}").into());
        }
        let role = holder.map_or(Role::Plain, |(variant, _)| Role::of(variant).of_field(name));
        outline.argument(
            name,
            required && self.requires_body(),
            [(shape, role)],
            holder.and_then(|(_, body)| body.target),
        );
    }

    fn whole<'a>(&'a self, variant: &Variant, shape: &Shape<'a>) -> Shape<'a> {
        let own =
            self.operation.body.as_ref().map(|body| body.description.as_str()).filter(|text| !text.trim().is_empty());
        let mut description = own.map(Cow::from).or_else(|| shape.description.clone());
        if variant.format == Format::Text
            && self.variants.iter().filter(|other| other.format == Format::Text).count() == 1
        {
            description =
                Some(format!("Sent as it is, as {}. {}", variant.media_type, description.unwrap_or_default()).into());
        }
        Shape { description, ..shape.clone() }
    }

    fn content_types(&self) -> Shape<'_> {
        Shape {
            types: Types::STRING,
            description: Some("How the body is sent. The default is the first of these that fits it.".into()),
            choices: self.variants.iter().map(|variant| Value::from(variant.media_type.as_str())).collect(),
            ..Shape::default()
        }
    }

    fn may_answer_json(&self) -> bool {
        let produces = &self.operation.produces;
        produces.is_empty() || produces.iter().any(|media_type| media_type.contains("json") || media_type.contains('*'))
    }
}

pub(super) fn parameter_shape(parameter: &Parameter) -> Shape<'_> {
    let mut shape = parameter.schema.as_ref().map(Schema::read).unwrap_or_default();
    if !parameter.description.trim().is_empty() {
        shape.description = Some(parameter.description.as_str().into());
    }
    if parameter.schema.is_none() && parameter.location == Location::Path {
        shape.types = Types::STRING;
    }
    shape.deprecated |= parameter.deprecated;
    // A null cannot be sent in a parameter: it only leaves an optional one out.
    shape.nullable &= !parameter.required;
    shape
}
