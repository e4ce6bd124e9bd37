//! Criteria, and what follows a step's success or failure.

use std::time::Duration;

use super::format::{self, ActionKind, Criterion, List};
use super::library::Book;
use super::{Compiled, Compiler, expression};
use crate::mapping::condition::{Case, Condition};
use crate::mapping::{Action, Jump, Next};
use crate::text::nearest::unknown;

impl Book {
    /// The action itself, or the component that it refers to.
    pub fn action<'a>(&'a self, action: &'a format::Action) -> Compiled<&'a format::Action> {
        let Some(reference) = &action.reference else { return Ok(action) };
        let components = &self.document.components;
        let found = match reference.strip_prefix("$components.").and_then(|rest| rest.split_once('.')) {
            Some(("successActions", name)) => expression::component(&components.success_actions, name, "action"),
            Some(("failureActions", name)) => expression::component(&components.failure_actions, name, "action"),
            _ => Err("a reference starts with `$components.successActions.` or `$components.failureActions.`".into()),
        };
        found.map(|action| &action.value.0).map_err(|message| self.source.fault(reference, message))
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
            let action = self.entry.book.action(written)?;
            if index < own.len() {
                overridden.extend(&action.name);
            } else if action.name.as_ref().is_some_and(|name| overridden.contains(&name)) {
                continue;
            }
            let fault = |message| Err(self.source.fault(written, message));
            let next = match (action.r#type, self.jump(action)?) {
                (Some(ActionKind::End), _) => Next::End,
                (Some(ActionKind::Goto), Some(jump)) => Next::Goto(jump),
                (Some(ActionKind::Goto), None) => return fault("`goto` needs a `stepId` or a `workflowId`"),
                (Some(ActionKind::Retry), first) if after_failure => {
                    let seconds = action.retry_after.as_ref().map_or(0.0, |seconds| seconds.value);
                    let Ok(pause) = Duration::try_from_secs_f64(seconds) else {
                        return fault("`retryAfter` is a number of seconds, 0 or more");
                    };
                    Next::Retry { pause, limit: action.retry_limit.unwrap_or(1), first }
                }
                (Some(ActionKind::Retry), _) => return fault("`retry` follows a failure, not a success"),
                (None, _) => return fault("an action needs a `type`"),
            };
            actions.push(Action { criteria: self.criteria(&action.criteria, step)?, next });
        }
        Ok(actions)
    }

    fn jump(&self, action: &format::Action) -> Compiled<Option<Jump>> {
        let workflow = self.entry.workflow;
        match (&action.step_id, &action.workflow_id) {
            (None, None) => Ok(None),
            (None, Some(name)) => Ok(Some(Jump::Flow(self.called(name)?.index))),
            (Some(id), None) => {
                let known = workflow.steps.iter().map(|step| step.id.as_str());
                let index = known.clone().position(|known| known == id.value);
                let index = index.ok_or_else(|| self.source.fault(id, unknown("step", id, known)))?;
                Ok(Some(Jump::Step(workflow.depends_on.len() + index)))
            }
            (Some(id), Some(_)) => Err(self.source.fault(id, "an action has a `stepId` or a `workflowId`, not both")),
        }
    }

    pub(super) fn criteria(&self, criteria: &List<Criterion>, step: &format::Step) -> Compiled<Vec<Condition>> {
        criteria.iter().map(|criterion| self.criterion(criterion, step)).collect()
    }

    fn criterion(&self, criterion: &Criterion, step: &format::Step) -> Compiled<Condition> {
        let reference = |text: &str| self.reference(text.trim(), Some(step));
        let context = criterion.context.as_ref().map(|text| self.source.parse(text, reference)).transpose()?;
        let kind = criterion.r#type.as_ref().map_or("simple".into(), |node| self.source.value(node));
        let kind = kind.get("type").unwrap_or(&kind).as_str().unwrap_or_default();
        self.source.parse(&criterion.condition, |text| match (kind, context) {
            ("simple", _) => {
                // The specification's own example puts a whole condition in braces.
                let inner = text.trim().strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
                let text = inner.filter(|inner| !inner.contains('}')).unwrap_or(text);
                Condition::parse(text, Case::Ignored, &|word| reference(word.trim_matches(['{', '}'])))
            }
            ("regex" | "jsonpath", _) if expression::split_embedded(text).is_some() => {
                Err(format!("a value cannot become part of a {kind} condition; compare it in a simple one"))
            }
            ("regex", Some(context)) => Condition::regex(context, text),
            ("jsonpath", Some(context)) => Condition::json_path(context, text.trim()),
            ("regex" | "jsonpath", None) => Err(format!("a {kind} condition needs a `context`")),
            ("xpath", _) => Err("XPath is not supported; a regex condition can test an XML reply".to_owned()),
            _ => Err(unknown("type of condition", kind, ["simple", "regex", "jsonpath"])),
        })
    }
}
