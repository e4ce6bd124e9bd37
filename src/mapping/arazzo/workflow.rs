//! A workflow and its steps.

use super::format::{self, Location, SourceKind};
use super::{Compiled, Compiler, expression};
use crate::mapping::condition::Condition;
use crate::mapping::source::{At, YamlNode};
use crate::mapping::{Flow, Reference, Step, Success, Target, ValueTemplate};

/// A parameter of a step, with any reference followed.
pub struct StepParameter<'a> {
    pub name: &'a At<String>,
    pub location: Option<Location>,
    pub value: &'a At<YamlNode>,
    /// It is the workflow's, and so not written with this step's operation in mind.
    pub is_inherited: bool,
}

impl<'a> Compiler<'a> {
    pub(super) fn flow(&self) -> Compiled<Flow> {
        let workflow = self.current.workflow;
        if workflow.steps.is_empty() {
            return Err(self.source.error(&workflow.id, "a workflow needs a step"));
        }
        let mut steps = workflow.depends_on.iter().map(|name| self.dependency(name)).collect::<Compiled<Vec<_>>>()?;
        for (index, step) in workflow.steps.iter().enumerate() {
            if workflow.steps.iter().take(index).any(|earlier| earlier.id == step.id) {
                return Err(self.source.error(&step.id, format!("there are two steps named `{}`", step.id)));
            }
            self.step_index.set(index);
            self.check_features(step)?;
            steps.push(self.step(step)?);
        }
        let outputs = self.outputs(&workflow.outputs, workflow.steps.last().map(|step| &step.value.0))?;
        Ok(Flow {
            name: workflow.id.value.clone(),
            defaults: self.input.defaults.clone(),
            steps,
            outputs: Some(outputs).filter(|_| !workflow.outputs.is_empty()),
        })
    }

    /// A workflow that has to have run becomes a first step, which is skipped where it already has.
    fn dependency(&self, name: &At<String>) -> Compiled<Step> {
        let flow = self.called(name)?.index;
        let target = Target::Flow { flow, inputs: ValueTemplate::Value(Reference::to(&["args"])) };
        let when = Condition::absent(Reference::to(&["workflows", &flow.to_string()]));
        Ok(Step { when: Some(when), ..Step::new(Some(name.value.clone()), target) })
    }

    pub(super) fn called(&self, name: &At<String>) -> Compiled<super::WorkflowRef<'a>> {
        self.source.parse(name, |name| self.documents.find(self.current.file, name))
    }

    /// Refuses the fields of Arazzo 1.1 that would be ignored otherwise.
    fn check_features(&self, step: &format::Step) -> Compiled<()> {
        let sources = self.current.file.sources(&SourceKind::Asyncapi);
        let names_async_source = |text: &&At<String>| {
            sources.clone().any(|source| text.contains(&format!("$sourceDescriptions.{}.", source.name)))
        };
        let operation = step.operation_id.iter().chain(&step.operation_path).find(names_async_source);
        if let Some(at) =
            step.channel_path.iter().chain(&step.action).chain(&step.correlation_id).chain(operation).next()
        {
            return Err(self.source.error(at, "AsyncAPI steps are not supported"));
        }
        if let Some(timeout) = &step.timeout {
            return Err(self.source.error(timeout, "a step's `timeout` is not supported; the API's `timeout` applies"));
        }
        let earlier = self.current.workflow.steps.iter().take(self.step_index.get());
        let is_met = |id: &At<String>| !self.may_jump() && earlier.clone().any(|step| step.id == *id);
        if let Some(id) = step.depends_on.iter().find(|id| !is_met(id)) {
            let message =
                "a step's `dependsOn` is supported only for earlier steps of a workflow without jumps to steps";
            return Err(self.source.error(id, message));
        }
        Ok(())
    }

    fn step(&self, step: &'a format::Step) -> Compiled<Step> {
        let workflow = self.current.workflow;
        let given = self.parameters(step)?;
        let target = match (&step.operation_id, &step.operation_path, &step.workflow_id) {
            (Some(id), None, None) => Target::Request(self.request(self.by_id(id)?, step, &given)?),
            (None, Some(path), None) => Target::Request(self.request(self.by_path(path)?, step, &given)?),
            (None, None, Some(name)) if step.request_body.is_none() => self.call(name, &given)?,
            (None, None, Some(name)) => return Err(self.source.error(name, "a workflow takes no `requestBody`")),
            _ => {
                let message = "a step has one of `operationId`, `operationPath` and `workflowId`";
                return Err(self.source.error(&step.id, message));
            }
        };
        let mut compiled = Step {
            outputs: Some(self.outputs(&step.outputs, Some(step))?),
            on_success: self.actions(step, &step.on_success, &workflow.success_actions, false)?,
            on_failure: self.actions(step, &step.on_failure, &workflow.failure_actions, true)?,
            ..Step::new(Some(step.id.value.clone()), target)
        };
        if !step.success_criteria.is_empty() {
            compiled.success = Success::Criteria(self.criteria(&step.success_criteria, step)?);
        }
        Ok(compiled)
    }

    fn call(&self, name: &At<String>, given: &[StepParameter<'_>]) -> Compiled<Target> {
        let called = self.called(name)?;
        let input = self.documents.input(called)?;
        let mut inputs = Vec::new();
        for parameter in given {
            if input.property(parameter.name).is_some() {
                inputs.push((parameter.name.value.clone(), self.value(parameter.value, None)?));
            } else if !parameter.is_inherited {
                return Err(self
                    .source
                    .error(parameter.name, format!("for `{name}`: {}", input.unknown(parameter.name))));
            }
        }
        if let Some(missing) = input.required().find(|wanted| inputs.iter().all(|(name, _)| name != wanted)) {
            return Err(self.source.error(name, format!("`{name}` needs the input `{missing}`")));
        }
        Ok(Target::Flow { flow: called.index, inputs: ValueTemplate::Object(inputs) })
    }

    /// The step's parameters, and those of the workflow that it does not override.
    fn parameters(&self, step: &'a format::Step) -> Compiled<Vec<StepParameter<'a>>> {
        let own = step.parameters.iter().map(|parameter| (parameter, false));
        let mut all: Vec<StepParameter<'a>> = Vec::new();
        for (parameter, is_inherited) in own.chain(self.current.workflow.parameters.iter().map(|one| (one, true))) {
            let defined = parameter.reference.as_ref().map_or(Ok(parameter), |reference| {
                let name = reference.strip_prefix("$components.parameters.").unwrap_or(reference);
                expression::component(&self.current.file.document.components.parameters, name, "parameter")
                    .map_err(|message| self.source.error(reference, message))
            })?;
            let value = parameter.value.0.value.as_ref().or(defined.value.0.value.as_ref());
            let (Some(name), Some(value)) = (&defined.name, value) else {
                return Err(self.source.error(parameter, "a parameter needs a `name` and a `value`"));
            };
            let location = defined.r#in;
            let is_same = |other: &&StepParameter<'_>| match location {
                Some(Location::Header) => other.location == location && other.name.eq_ignore_ascii_case(name),
                _ => (other.location == location || step.workflow_id.is_some()) && other.name == name,
            };
            match all.iter().find(is_same) {
                None => all.push(StepParameter { name, location, value, is_inherited }),
                Some(other) if other.is_inherited != is_inherited => {}
                Some(_) => return Err(self.source.error(name, format!("the parameter `{name}` is given twice"))),
            }
        }
        Ok(all)
    }
}
