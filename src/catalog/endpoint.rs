//! An operation as something to call: its arguments, their schema, and where each value goes.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use foldhash::HashSet;
use serde_json::Value;

use super::body::{self, BodyVariant, Format};
use super::raw::{self, RAW, RawAccess};
use super::schema::{Rendered, Role, SchemaBuilder};
use super::{Argument, Destination, Input, SELECT, arguments};
use crate::config::{ApiId, ToolAttributes, Tools};
use crate::openapi::quirks::{empty_body, nulls, xml};
use crate::openapi::{
    Additional, Content, Location, Meter, Operation, Parameter, Quirk, Quirks, SchemaRef, Shape, Types,
};

pub(super) const SELECT_HELP: &str = "JMESPath that picks from the JSON reply";

pub struct Endpoint {
    pub api: ApiId,
    pub operation: Arc<Operation>,
    pub attributes: ToolAttributes,
    pub arguments: Vec<Argument>,
    pub(super) variants: Vec<BodyVariant>,
    /// Whether `--files` is on.
    pub(super) takes_files: bool,
    /// Where a call that gives no body sends `{}`.
    pub(super) empty_body: Option<Content>,
    /// `None` where its tool does not take `_raw`.
    pub(super) raw: Option<RawAccess>,
    /// Whether a rule guards it for every caller, so that no flag gives it `_raw`.
    pub(super) is_guarded: bool,
    schema_budget: usize,
    /// Most tools of a large API are never called, so these wait for the first call.
    input: OnceLock<Box<Input>>,
    sensitive: OnceLock<Vec<String>>,
}

impl Endpoint {
    pub fn new(
        api: ApiId,
        operation: Arc<Operation>,
        attributes: ToolAttributes,
        offered: impl Fn(&Parameter) -> bool,
        settings: &Tools,
        meter: &Meter,
    ) -> Self {
        let mut variants =
            operation.body.as_ref().map(|body| body::variants(body, &operation, meter)).unwrap_or_default();
        let parameters: Vec<_> = operation.parameters.iter().filter(|parameter| offered(parameter)).cloned().collect();
        Self {
            arguments: arguments::lay_out(&parameters, &mut variants, meter),
            // It reads again what has been counted.
            empty_body: empty_body::content(&operation, &Meter::per_operation()).cloned(),
            raw: None,
            is_guarded: false,
            api,
            operation,
            attributes,
            variants,
            takes_files: false,
            schema_budget: settings.schema_budget,
            input: OnceLock::new(),
            sensitive: OnceLock::new(),
        }
    }

    pub(super) fn taking_files(self, takes_files: bool) -> Self {
        Self { takes_files, ..self }
    }

    pub fn name(&self) -> &str {
        self.attributes.names.first().map_or("", String::as_str)
    }

    /// The schema of the arguments, in the standard dialect.
    pub fn input(&self) -> &Input {
        self.input.get_or_init(|| Box::new(Input::new(self.render(&Meter::per_operation()).to_value())))
    }

    /// The names, at any depth, of the values that the description calls passwords or write-only.
    pub fn sensitive(&self) -> &[String] {
        self.sensitive.get_or_init(|| {
            // Stopping early would miss a secret.
            let meter = &Meter::unlimited();
            let parameters = self.arguments.iter().filter_map(|argument| match &argument.destination {
                Destination::Parameter(parameter) => Some((argument.name.as_str(), parameter_shape(parameter, meter))),
                _ => None,
            });
            sensitive_names(
                parameters.chain(self.variants.iter().map(|variant| (arguments::BODY, variant.shape(meter)))),
            )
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

    /// A file that is described as a query parameter goes in the body.
    pub(super) fn is_upload(&self, parameter: &Parameter) -> bool {
        parameter.quirks.has(Quirk::FileInQuery) && matches!(self.operation.method.as_str(), "POST" | "PUT" | "PATCH")
    }

    /// All that was repaired in it.
    pub(super) fn quirks(&self) -> Quirks {
        let mut quirks = self.render(&Meter::per_operation()).quirks.or(self.operation.quirks);
        quirks.add_if(Quirk::EmptyBody, self.empty_body.is_some());
        quirks.add_if(Quirk::FieldsByMediaType, self.field_groups().is_some());
        let parameters = self.arguments.iter().filter_map(Argument::parameter);
        let parameters = parameters.filter(|it| !it.quirks.has(Quirk::FileInQuery) || self.is_upload(it));
        parameters.map(|it| it.quirks).chain(self.variants.iter().map(|it| it.quirks)).fold(quirks, Quirks::or)
    }

    /// Which fields go together, where its media types have different ones.
    pub(super) fn field_groups(&self) -> Option<String> {
        let fields = self.arguments.iter().filter(|argument| matches!(argument.destination, Destination::Field));
        let groups = self.variants.iter().filter(|variant| !variant.fields.is_empty()).map(|variant| {
            let (own, required): (HashSet<_>, HashSet<_>) =
                (variant.fields.iter().collect(), variant.required.iter().collect());
            let names =
                fields.clone().map(|field| &field.name).filter(|name| own.contains(name) || required.contains(name));
            let names =
                names.map(|name| format!("`{name}`{}", if required.contains(name) { " (required)" } else { "" }));
            (&variant.media_type, names.collect::<Vec<_>>().join(", "))
        });
        let groups: Vec<_> = groups.collect();
        let differ = groups.windows(2).any(|pair| matches!(pair, [(_, one), (_, other)] if one != other));
        let listed = || groups.iter().map(|(media_type, names)| format!("{media_type} takes {names}"));
        differ.then(|| listed().collect::<Vec<_>>().join("; "))
    }

    /// The schema that calls are checked against, and that mappings build on.
    pub(super) fn render(&self, meter: &Meter) -> Rendered {
        self.render_with(false, meter)
    }

    /// The schema of its generated tool.
    pub(super) fn render_tool(&self, meter: &Meter) -> Rendered {
        self.render_with(self.raw.is_some(), meter)
    }

    fn render_with(&self, takes_raw: bool, meter: &Meter) -> Rendered {
        // `_raw.body` can stand in for the body's own arguments, which a client must then not insist on.
        let requires_body = self.requires_body() && !takes_raw;
        let bodies: Vec<_> = self.variants.iter().map(|variant| (variant, variant.shape(meter))).collect();
        let mut builder = SchemaBuilder::default();
        for (_, shape) in &bodies {
            builder.record(shape);
        }
        for Argument { name, destination } in &self.arguments {
            match destination {
                Destination::Parameter(parameter) => {
                    let mut shape = parameter_shape(parameter, meter);
                    // A non-ASCII name is lost from the argument's name, so the description gives it.
                    if !parameter.name.is_ascii() {
                        shape.description = Some(format!("{} {}", parameter.name, parameter.description).into());
                    }
                    if parameter.quirks.has(Quirk::FolderPath) {
                        let rest = shape.description.unwrap_or_default();
                        shape.description = Some(format!("Empty for the top folder. {rest}").into());
                    }
                    let role = if self.is_upload(parameter) { Role::QueryFiles } else { Role::Plain };
                    builder.argument(name, parameter.required, [(shape, role)], None);
                }
                Destination::Field => self.field(name, &bodies, requires_body, &mut builder),
                Destination::Body => {
                    let wholes =
                        bodies.iter().map(|(variant, shape)| (self.whole(variant, shape, meter), Role::of(variant)));
                    builder.argument(name, requires_body, wholes, None);
                }
                Destination::ContentType => builder.argument(name, false, [(self.content_types(), Role::Plain)], None),
            }
        }
        if self.may_answer_json() {
            let description = Some(SELECT_HELP.into());
            builder.argument(
                SELECT,
                false,
                [(Shape { types: Types::STRING, description, ..Shape::default() }, Role::Plain)],
                None,
            );
        }
        if takes_raw {
            builder.argument(RAW, false, [(raw::shape(meter), Role::Plain)], None);
        }
        let mut rendered = builder.render(self.schema_budget);
        if self.takes_files {
            rendered.edit(|schema| self.offer_references(schema));
        }
        rendered
    }

    fn field<'a>(
        &self,
        name: &'a str,
        bodies: &[(&'a BodyVariant, Shape<'a>)],
        requires_body: bool,
        builder: &mut SchemaBuilder<'a>,
    ) {
        let holders = || bodies.iter().filter(|(_, body)| body.properties.contains_key(name));
        let holder =
            holders().find(|(variant, _)| variant.files.iter().any(|file| file == name)).or_else(|| holders().next());
        let mut shape = holder.and_then(|(_, body)| body.properties.get(name)).map(SchemaRef::read).unwrap_or_default();
        let required = shape.required_here || bodies.iter().all(|(_, body)| body.required.contains(name));
        shape.nullable |= !required && holder.is_some_and(|(variant, _)| variant.is_merge_patch());
        if holder.is_some() {
            nulls::repair_field(&mut shape, name, &self.operation);
        }
        if required && !requires_body {
            let help = shape.description.unwrap_or_default();
            shape.description = Some(format!("Required if any field of the body is given. {help}").into());
        }
        let role = holder.map_or(Role::Plain, |(variant, _)| Role::of(variant).of_field(name));
        builder.argument(name, required && requires_body, [(shape, role)], holder.and_then(|(_, body)| body.target));
    }

    fn whole<'a>(&'a self, variant: &BodyVariant, shape: &Shape<'a>, meter: &Meter) -> Shape<'a> {
        let own =
            self.operation.body.as_ref().map(|body| body.description.as_str()).filter(|text| !text.trim().is_empty());
        let mut description = own.map(Cow::from).or_else(|| shape.description.clone());
        let is_xml = variant.format == Format::Text && variant.essence().ends_with("xml");
        let skeleton = variant.content.schema.as_ref().filter(|_| is_xml).and_then(|it| xml::skeleton(it, meter));
        let mut quirks = shape.quirks;
        quirks.add_if(Quirk::XmlBody, skeleton.is_some());
        let texts = self.variants.iter().filter(|other| other.format == Format::Text).count();
        let preface = match skeleton {
            Some(skeleton) => Some(format!("XML text, shaped like `{skeleton}`.")),
            None if variant.quirks.has(Quirk::JsonLinesBody) => {
                Some("A list, sent as one JSON text a line.".to_owned())
            }
            None if variant.format == Format::Text && texts == 1 => {
                Some(format!("Sent as it is, as {}.", variant.media_type))
            }
            None => None,
        };
        if let Some(preface) = preface {
            description = Some(format!("{preface} {}", description.unwrap_or_default()).into());
        }
        Shape { description, quirks, ..shape.clone() }
    }

    fn content_types(&self) -> Shape<'_> {
        let groups = self.field_groups().map(|groups| format!("Fields go together: {groups}.")).unwrap_or_default();
        Shape {
            types: Types::STRING,
            description: Some(
                format!("How the body is sent. The default is the first of these that fits it. {groups}").into(),
            ),
            choices: self.variants.iter().map(|variant| Value::from(variant.media_type.as_str())).collect(),
            ..Shape::default()
        }
    }

    fn may_answer_json(&self) -> bool {
        let produces = &self.operation.produces;
        produces.is_empty() || produces.iter().any(|media_type| media_type.contains("json") || media_type.contains('*'))
    }
}

pub(super) fn parameter_shape<'a>(parameter: &'a Parameter, meter: &'a Meter) -> Shape<'a> {
    let mut shape = parameter.schema.as_ref().map(|schema| schema.read(meter)).unwrap_or_default();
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

/// The names of what has `format: password` or `writeOnly`. Items and branches take their parent's name.
pub(super) fn sensitive_names<'a>(roots: impl Iterator<Item = (&'a str, Shape<'a>)>) -> Vec<String> {
    let mut roots = roots.map(|(name, shape)| (Cow::from(name), shape));
    // A shape may be large, so the queue holds unread schemas.
    let mut queue: Vec<(_, SchemaRef<'a>)> = Vec::new();
    let (mut visited, mut names) = (HashSet::default(), Vec::new());
    while let Some((name, shape)) = queue.pop().map(|(name, part)| (name, part.read())).or_else(|| roots.next()) {
        if shape.write_only || shape.format.as_deref() == Some("password") {
            names.push(name.to_string());
        }
        let values = match shape.additional {
            Additional::Values(values) => Some(values),
            _ => None,
        };
        let unnamed = shape.items.into_iter().chain(values).chain(shape.unions.into_iter().flatten());
        let parts = unnamed.map(|part| (name.clone(), part)).chain(shape.properties);
        queue.extend(parts.filter(|(name, part)| visited.insert((name.clone(), part.id()))));
    }
    names.sort_unstable();
    names.dedup();
    names
}
