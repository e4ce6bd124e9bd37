//! Criteria, and what follows a step's success or failure.

use std::time::Duration;

use regex::Regex;

use super::documents::{ArazzoFile, WorkflowRef};
use super::format::{self, ActionKind, Criterion, List};
use super::selector::type_name;
use super::{Compiled, Compiler, expression};
use crate::mapping::condition::{Case, Condition};
use crate::mapping::{Action, Jump, Next};
use crate::openapi::json_path;
use crate::text::nearest::unknown;

impl ArazzoFile {
    /// The action itself, or the component that it refers to.
    pub fn action<'a>(&'a self, action: &'a format::Action) -> Compiled<&'a format::Action> {
        let Some(reference) = &action.reference else { return Ok(action) };
        let components = &self.document.components;
        let found = match reference.strip_prefix("$components.").and_then(|rest| rest.split_once('.')) {
            Some(("successActions", name)) => expression::component(&components.success_actions, name, "action"),
            Some(("failureActions", name)) => expression::component(&components.failure_actions, name, "action"),
            _ => {
                let message = "a reference starts with `$components.successActions.` or `$components.failureActions.`";
                return Err(self.source.error(reference, message));
            }
        };
        found.map(|action| &action.value.0).map_err(|message| self.source.error(reference, message))
    }
}

impl Compiler<'_> {
    /// The step's own actions, and then those of the workflow that it does not override by name.
    pub(super) fn actions(
        &self,
        step: &format::Step,
        own: &List<format::Action>,
        inherited: &List<format::Action>,
        after_failure: bool,
    ) -> Compiled<Vec<Action>> {
        let (mut actions, mut overridden) = (Vec::new(), Vec::new());
        for (index, written) in own.iter().chain(inherited).enumerate() {
            let action = self.current.file.action(written)?;
            if index < own.len() {
                overridden.extend(&action.name);
            } else if action.name.as_ref().is_some_and(|name| overridden.contains(&name)) {
                continue;
            }
            let error = |message| Err(self.source.error(written, message));
            if !action.parameters.is_empty() {
                return error("`parameters` in an action are not supported; call the workflow from a step");
            }
            let next = match (action.r#type, self.jump(action)?) {
                (Some(ActionKind::End), _) => Next::End,
                (Some(ActionKind::Goto), Some(jump)) => Next::Goto(jump),
                (Some(ActionKind::Goto), None) => return error("`goto` needs a `stepId` or a `workflowId`"),
                (Some(ActionKind::Retry), first) if after_failure => {
                    let seconds = action.retry_after.as_ref().map_or(0.0, |seconds| seconds.value);
                    let Ok(pause) = Duration::try_from_secs_f64(seconds) else {
                        return error("`retryAfter` is a number of seconds, 0 or more");
                    };
                    Next::Retry { pause, limit: action.retry_limit.unwrap_or(1), first }
                }
                (Some(ActionKind::Retry), _) => return error("`retry` follows a failure, not a success"),
                (None, _) => return error("an action needs a `type`"),
            };
            actions.push(Action { criteria: self.criteria(&action.criteria, step)?, next });
        }
        Ok(actions)
    }

    /// Whether an action could run the steps in another order than they are written in.
    pub(super) fn may_jump(&self) -> bool {
        let WorkflowRef { file, workflow, .. } = self.current;
        workflow.actions().any(|action| file.action(action).is_ok_and(|action| action.step_id.is_some()))
    }

    fn jump(&self, action: &format::Action) -> Compiled<Option<Jump>> {
        let workflow = self.current.workflow;
        match (&action.step_id, &action.workflow_id) {
            (None, None) => Ok(None),
            (None, Some(name)) => Ok(Some(Jump::Flow(self.called(name)?.index))),
            (Some(id), None) => {
                let known = workflow.steps.iter().map(|step| step.id.as_str());
                let index = known.clone().position(|known| known == id.value);
                let index = index.ok_or_else(|| self.source.error(id, unknown("step", id, known)))?;
                Ok(Some(Jump::Step(workflow.depends_on.len() + index)))
            }
            (Some(id), Some(_)) => Err(self.source.error(id, "an action has a `stepId` or a `workflowId`, not both")),
        }
    }

    pub(super) fn criteria(&self, criteria: &List<Criterion>, step: &format::Step) -> Compiled<Vec<Condition>> {
        criteria.iter().map(|criterion| self.criterion(criterion, step)).collect()
    }

    fn criterion(&self, criterion: &Criterion, step: &format::Step) -> Compiled<Condition> {
        let reference = |text: &str| self.reference(text.trim(), Some(step));
        let context = criterion.context.as_ref().map(|text| self.source.parse(text, reference)).transpose()?;
        let kind = criterion.r#type.as_ref().map_or("simple".into(), |node| self.source.value(node));
        let kind = type_name(&kind);
        let text = &criterion.condition;
        let error = |message: &str| self.source.error(text, message);
        match (kind, context) {
            ("simple", _) => self.source.parse(text, |text| {
                // The specification's own example puts a whole condition in braces.
                let inner = text.trim().strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
                let text = inner.filter(|inner| !inner.contains('}')).unwrap_or(text);
                Condition::parse(text, Case::Insensitive, &|word| reference(word.trim_matches(['{', '}'])))
            }),
            ("regex" | "jsonpath", _) if expression::split_embedded(text).is_some() => {
                Err(error(&format!("a value cannot become part of a {kind} condition; compare it in a simple one")))
            }
            ("regex", Some(context)) => {
                Regex::new(text).map(|regex| Condition::regex(context, regex)).map_err(|reason| {
                    let reason = reason.to_string();
                    error(&format!(
                        "`{text}` is not a usable regular expression: {}",
                        reason.lines().last().unwrap_or_default()
                    ))
                })
            }
            ("jsonpath", Some(context)) => {
                let path = self.source.parse(text, |text| json_path::parse(text.trim()))?;
                Ok(Condition::json_path(context, text.trim(), path))
            }
            ("regex" | "jsonpath", None) => Err(error(&format!("a {kind} condition needs a `context`"))),
            ("xpath", _) => Err(error("XPath is not supported; a regex condition can test an XML reply")),
            _ => Err(error(&unknown("type of condition", kind, ["simple", "regex", "jsonpath"]))),
        }
    }
}
