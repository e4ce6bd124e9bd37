//! What can be known of a call's requests before the first is sent.

use std::fmt::Write;

use serde_json::{Map, Value};

use super::request::Sender;
use crate::call::{Context, Generation, Stop, confirm};
use crate::catalog::Workflow;
use crate::mapping::{Fill, Position, Repeat, Scope, Values};

impl Generation {
    /// Builds each request that is sure to be sent and needs only the arguments. A bad argument is then refused before
    /// anyone is asked, and before an earlier step has changed anything.
    pub(super) fn rehearse(&self, workflow: &Workflow, scope: &Scope) -> Result<(), Stop> {
        let steps = workflow.plan.flows.get(workflow.plan.entry).map_or(&[][..], |flow| &flow.steps);
        let in_line = steps.iter().position(|step| step.actions().next().is_some());
        let is_sure = |at: &Position| at.flow == workflow.plan.entry && in_line.is_none_or(|last| at.step <= last);
        for (_, sender) in senders(workflow).filter(|(at, _)| is_sure(at)) {
            let is_known = !sender.request.values.reads(&|root| !matches!(root, "args" | "uuid" | "now"));
            if is_known && sender.step.when.is_none() && sender.step.repeat.is_none() {
                self.compose(sender, |fill| fill.fill(scope)).map_err(|stop| match (stop, &sender.step.id) {
                    (Stop::Refused(outcome, message), Some(id)) => {
                        Stop::Refused(outcome, format!("Step `{id}` cannot be made, so nothing was sent: {message}"))
                    }
                    (stop, _) => stop,
                })?;
            }
        }
        Ok(())
    }

    /// Every write that the call could make, and every read that needs approval. A value that is not known yet shows
    /// as its template.
    pub(super) fn preview_steps(&self, workflow: &Workflow, scope: &Scope) -> String {
        let matters = |sender: &Sender<'_>| {
            let attributes = &sender.bound_step.endpoint.attributes;
            !attributes.effect.is_read() || self.gate().needs_confirmation(attributes)
        };
        let shows_all = !senders(workflow).any(|(_, sender)| matters(&sender));
        let (mut parts, mut is_exact) = (Vec::new(), true);
        for (at, sender) in senders(workflow).filter(|(_, sender)| shows_all || matters(sender)) {
            // Another workflow's arguments are not the caller's.
            let known = |root: &str| root == "args" && at.flow == workflow.plan.entry;
            is_exact &= !sender.request.values.reads(&|root| !known(root)) && sender.step.when.is_none();
            parts.push(heading(workflow, sender) + &self.preview_request(sender, |fill| fill.preview(scope, &known)));
        }
        if !is_exact {
            let arguments = confirm::body(scope.root("args").unwrap_or(&Value::Null).to_string().as_bytes(), "");
            parts.push(format!(
                "What is in {{{{braces}}}} is filled in while the call runs. Its arguments are:{arguments}"
            ));
        }
        parts.join("\n\n")
    }

    /// A curl command for each request that is known. Any other is shown in comments.
    pub(in crate::call) fn step_commands(
        &self,
        workflow: &Workflow,
        arguments: Map<String, Value>,
        context: Context<'_>,
    ) -> Result<String, Stop> {
        let scope = workflow.plan.scope(workflow.plan.entry, workflow.check(arguments).map_err(Stop::invalid)?);
        self.rehearse(workflow, &scope)?;
        let commented = |text: &str| text.lines().flat_map(|line| ["# ", line, "\n"]).collect::<String>();
        let command = |(at, sender): (Position, Sender<'_>)| {
            let known =
                |root: &str| at.flow == workflow.plan.entry && matches!(root, "args" | "uuid" | "now" | "cursor");
            let (heading, link) = (heading(workflow, sender), self.api(sender.bound_step.endpoint.api));
            Ok(match self.compose(sender, |fill| fill.fill(&scope)) {
                Ok((request, _)) if !sender.request.values.reads(&|root| !known(root)) => {
                    let credentials = link.credentials.outline(&sender.request.operation, context.who());
                    commented(&heading) + &link.upstream.curl(&request, &credentials)
                }
                _ => commented(&(heading + &self.preview_request(sender, |fill| fill.preview(&scope, &known))))
                    .trim_end()
                    .to_owned(),
            })
        };
        Ok(senders(workflow).map(command).collect::<Result<Vec<_>, Stop>>()?.join("\n\n"))
    }

    fn preview_request(&self, sender: Sender<'_>, preview: impl Fn(&Fill) -> Option<Value>) -> String {
        if let Ok((request, _)) = self.compose(sender, |fill| Ok(preview(fill))) {
            return confirm::show(&request).replace("%7B%7B", "{{").replace("%7D%7D", "}}");
        }
        // A template's text does not pass for a number or a list.
        let values = match &sender.request.values {
            Values::Arguments(arguments) => preview(arguments).unwrap_or_default(),
            Values::Placed { parameters, body } => {
                let named = parameters.iter().map(|(parameter, value)| (parameter.name.as_str(), value));
                let all = named.chain(body.iter().map(|body| ("body", &body.value)));
                all.filter_map(|(name, value)| Some((name, preview(value)?))).collect()
            }
        };
        let operation = &sender.request.operation;
        let base = self.api(sender.request.api).upstream.base_url();
        let base = base.map(|url| url.origin().ascii_serialization() + url.path().trim_end_matches('/'));
        let values = confirm::body(values.to_string().as_bytes(), "");
        format!("{} {}{}{values}", operation.method, base.unwrap_or_default(), operation.path)
    }
}

fn senders(workflow: &Workflow) -> impl Iterator<Item = (Position, Sender<'_>)> {
    let steps = workflow.plan.steps().into_iter();
    steps.filter_map(|(at, step)| {
        Some((at, Sender { step, request: step.request()?, bound_step: workflow.bound_step(at)? }))
    })
}

/// The step's name, and how often it may run.
fn heading(workflow: &Workflow, Sender { step, .. }: Sender<'_>) -> String {
    let mut heading = step.id.as_ref().map(|id| format!("Step {id}")).unwrap_or_default();
    _ = match &step.repeat {
        Some(Repeat::Each { items, max }) => write!(heading, ", for each item of {items} ({max} at most)"),
        Some(Repeat::Until { condition, max, .. }) => write!(heading, ", until {condition} ({max} times at most)"),
        Some(Repeat::Pages(pages)) => write!(heading, ", for each page ({} at most)", pages.max),
        None if workflow.plan.may_go_back() => write!(heading, ", perhaps more than once"),
        None => Ok(()),
    };
    if let Some(condition) = &step.when {
        _ = write!(heading, ", if {condition}");
    }
    if heading.is_empty() { heading } else { format!("{}:\n", heading.trim_start_matches(", ")) }
}
