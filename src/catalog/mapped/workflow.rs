//! A mapping's plan, joined to the endpoints that its steps call.

use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::{ApiContext, DefinitionError, MappingError};
use crate::catalog::body::{self, BodyVariant};
use crate::catalog::schema::{Role, SchemaBuilder};
use crate::catalog::{
    ArgumentErrors, Destination, Endpoint, Format, Input, Payload, SELECT, Values, arguments, attributes, endpoint,
    is_barred,
};
use crate::config::{Config, Effect};
use crate::mapping::{self, FillError, Plan, Position, Request, ValueTemplate};
use crate::openapi::{self, Location, Meter, Schema};

pub struct Workflow {
    pub plan: Plan,
    /// The `file:line` where it is defined.
    pub place: String,
    /// The names of the arguments that stay out of the audit.
    pub sensitive: Vec<String>,
    /// The schema as clients get it, which is also what values are coerced by.
    input: Input,
    /// The schema as its author wrote it, which may ask for more than clients can be told.
    written: Input,
    /// The arguments for which null is how a model says that it gives nothing. In a body's field it may mean more.
    omissible: Vec<String>,
    bound_steps: IndexMap<Position, BoundStep>,
}

/// A step's request, bound to the endpoint that it calls.
pub struct BoundStep {
    pub endpoint: Arc<Endpoint>,
    body: Option<BodyVariant>,
}

/// Why a step's values make no request.
#[derive(Debug, thiserror::Error)]
pub enum StepValuesError {
    #[error(transparent)]
    Fill(#[from] FillError),
    #[error("{0}")]
    Arguments(ArgumentErrors),
    #[error("`{0}` has no value, and the path needs one")]
    NoPathValue(String),
    #[error("this value cannot be sent as {0}")]
    UnfitBody(String),
}

impl Workflow {
    /// A request with no description behind it goes by `names`, which are its tool's.
    pub(super) fn new(
        context: ApiContext<'_>,
        plan: Plan,
        input: &Value,
        names: &[String],
        place: String,
    ) -> Result<Self, MappingError> {
        let (requests, limit) = (plan.fewest_requests(), context.config.limits.steps);
        if requests > limit {
            return Err(DefinitionError::TooManySteps { requests, limit }.at(&place));
        }
        let unusable = |reason: &str| DefinitionError::UnusableInput(reason.to_owned()).at(&place);
        let schema = Schema::from_value(input).map_err(|error| unusable(&error.to_string()))?;
        let meter = Meter::unlimited();
        let shape = schema.read(&meter);
        let mut builder = SchemaBuilder::default();
        for (name, property) in &shape.properties {
            if !arguments::is_safe(name) || name == SELECT {
                return Err(DefinitionError::ArgumentName(name.to_string()).at(&place));
            }
            builder.argument(name, shape.required.contains(name), [(property.read(), Role::Plain)], None);
        }
        let rendered = builder.render(context.config.tools.schema_budget);
        let written = Input::new(input.clone());
        if let Some(reason) = rendered.warnings.first().cloned().or(written.compile_error()) {
            return Err(unusable(&reason));
        }
        let mut sensitive =
            endpoint::sensitive_names(shape.properties.iter().map(|(name, one)| (name.as_ref(), one.read())));
        let (mut bound_steps, mut in_bodies) = (IndexMap::new(), Vec::new());
        for (position, request) in plan.steps().into_iter().filter_map(|(at, step)| Some((at, step.request()?))) {
            let bound_step = BoundStep::new(context, request, names);
            sensitive.extend_from_slice(bound_step.endpoint.sensitive());
            sensitive.extend(request.values.arguments_under(bound_step.endpoint.sensitive()));
            let fields = bound_step
                .endpoint
                .arguments
                .iter()
                .filter(|argument| matches!(argument.destination, Destination::Field));
            in_bodies
                .extend(request.values.arguments_under(&fields.map(|field| field.name.clone()).collect::<Vec<_>>()));
            bound_steps.insert(position, bound_step);
        }
        let never_null = shape.properties.iter().filter(|(_, property)| !property.read().nullable);
        let omissible = never_null.map(|(name, _)| name.to_string()).filter(|name| !in_bodies.contains(name)).collect();
        let input = Input::new(rendered.to_value());
        let optional = Input::new(json!({"properties": input.schema()["properties"]}));
        let defaults = plan.flows.get(plan.entry).map(|flow| flow.defaults.iter().cloned().collect());
        optional
            .check(defaults.unwrap_or_default())
            .map_err(|problems| DefinitionError::WrongDefault(problems).at(&place))?;
        Ok(Self { plan, place, sensitive, input, written, omissible, bound_steps })
    }

    /// The arguments as they were meant, or all that is wrong with them.
    pub fn check(&self, mut arguments: Map<String, Value>) -> Result<Map<String, Value>, ArgumentErrors> {
        arguments.retain(|name, value| !value.is_null() || !self.omissible.contains(name));
        self.written.check(self.input.check(arguments)?)
    }

    pub fn input_schema(&self) -> &Value {
        self.input.schema()
    }

    pub fn has_argument(&self, name: &str) -> bool {
        self.input.schema()["properties"].get(name).is_some()
    }

    pub fn bound_step(&self, position: Position) -> Option<&BoundStep> {
        self.bound_steps.get(&position)
    }

    /// Of every request that a call could make.
    pub fn endpoints(&self) -> impl Iterator<Item = &Endpoint> + Clone {
        self.bound_steps.values().map(|bound_step| &*bound_step.endpoint)
    }

    pub(super) fn only_endpoint(&self) -> Option<&Endpoint> {
        self.endpoints().next().filter(|_| self.bound_steps.len() == 1)
    }

    /// One that its API excludes, or a write to an API that is read-only.
    pub(super) fn excluded_endpoint(&self, config: &Config) -> Option<&Endpoint> {
        self.endpoints().find(|endpoint| is_barred(config, endpoint.api, &endpoint.attributes))
    }

    pub(super) fn repeats(&self) -> bool {
        self.plan.steps().iter().any(|(_, step)| step.repeat.is_some())
    }

    pub(super) fn listed_input(&self, offers_select: bool, offers_save: bool) -> Value {
        let mut schema = self.input.schema().clone();
        if offers_select && let Some(Value::Object(properties)) = schema.get_mut("properties") {
            properties.insert(SELECT.to_owned(), json!({"type": "string", "description": endpoint::SELECT_HELP}));
        }
        if offers_save {
            crate::catalog::files::offer_save(&mut schema);
        }
        schema
    }
}

impl BoundStep {
    fn new(context: ApiContext<'_>, request: &Request, names: &[String]) -> Self {
        let Request { api, operation, effect, values } = request;
        let described =
            context.endpoints.iter().find(|known| known.api == *api && Arc::ptr_eq(&known.operation, operation));
        let endpoint = described.cloned().unwrap_or_else(|| {
            let effect = effect.unwrap_or(Effect::implied_by(&operation.method));
            let attributes = attributes(context.settings(), operation, names.to_vec(), effect);
            Arc::new(Endpoint::new(
                *api,
                Arc::clone(operation),
                attributes,
                |_| true,
                &context.config.tools,
                &Meter::per_operation(),
            ))
        });
        let body = match values {
            mapping::Values::Placed { body: Some(body), .. } => {
                let body =
                    openapi::Body { required: true, description: String::new(), contents: vec![body.content.clone()] };
                body::variants(&body, operation, &Meter::per_operation()).pop()
            }
            _ => None,
        };
        Self { endpoint, body }
    }

    /// What the request is built from. `fill` evaluates each value.
    pub fn values<'a>(
        &'a self,
        request: &'a Request,
        fill: impl Fn(&ValueTemplate) -> Result<Option<Value>, FillError>,
    ) -> Result<Values<'a>, StepValuesError> {
        let (placed, body) = match &request.values {
            mapping::Values::Arguments(arguments) => {
                let arguments =
                    if let Some(Value::Object(arguments)) = fill(arguments)? { arguments } else { Map::new() };
                return self.endpoint.bind(arguments).map_err(StepValuesError::Arguments);
            }
            mapping::Values::Placed { parameters, body } => (parameters, body),
        };
        let mut parameters = Vec::new();
        for (parameter, value) in placed {
            match fill(value)?.filter(|value| !value.is_null()) {
                Some(value) => parameters.push((&**parameter, value)),
                None if parameter.location == Location::Path => {
                    return Err(StepValuesError::NoPathValue(parameter.name.clone()));
                }
                None => {}
            }
        }
        let value = body.as_ref().map(|body| fill(&body.value)).transpose()?.flatten();
        let body = self.body.as_ref().zip(value).map(|(variant, value)| payload(variant, value)).transpose()?;
        Ok(Values { parameters, body, ..Values::default() })
    }
}

fn payload(variant: &BodyVariant, value: Value) -> Result<Payload<'_>, StepValuesError> {
    let BodyVariant { content, media_type, files, .. } = variant;
    let format = match (variant.format, &value) {
        (Format::Text | Format::File, Value::String(_)) => Format::Text,
        (format @ Format::Json, _) | (format @ (Format::Form | Format::Multipart | Format::File), Value::Object(_)) => {
            format
        }
        _ => return Err(StepValuesError::UnfitBody(media_type.clone())),
    };
    Ok(Payload { files: files.into(), ..Payload::new(content, media_type, format, value) })
}
