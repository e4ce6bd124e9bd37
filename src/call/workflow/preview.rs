//! Shows a workflow's requests before the first is sent. A value that is not known yet shows as its template.

use std::fmt::Write;

use serde_json::Value;

use super::{PreparedWorkflow, RequestStep};
use crate::call::request::PreparedRequest;
use crate::call::{Context, approve};
use crate::gate::Guarded;
use crate::mapping::{Position, Repeat, ValueTemplate, Values};

impl PreparedWorkflow<'_> {
    /// For approval: every write that the call could make, and every read that needs approval.
    pub fn show(&self, context: &Context) -> String {
        let matters = |sending: &RequestStep<'_>| {
            let endpoint = &sending.bound.endpoint;
            !endpoint.attributes.effect.is_read()
                || context.needs_confirmation(&endpoint.attributes)
                || context.may_ask_about(Guarded::Request(endpoint))
        };
        let shows_all = !self.steps().any(|(_, sending)| matters(&sending));
        let (mut parts, mut is_exact) = (Vec::new(), true);
        for (at, sending) in self.steps().filter(|(_, sending)| shows_all || matters(sending)) {
            // Another workflow's arguments are not the caller's.
            let known = |root: &str| root == "args" && at.flow == self.workflow.plan.entry;
            is_exact &= !sending.request.values.reads(&|root| !known(root)) && sending.step.when.is_none();
            parts.push(self.heading(sending) + &preview(sending, context, |fill| fill.preview(&self.scope, &known)));
        }
        if !is_exact {
            let arguments = approve::body(self.scope.root("args").unwrap_or(&Value::Null).to_string().as_bytes(), "");
            parts.push(format!(
                "What is in {{{{braces}}}} is filled in while the call runs. Its arguments are:{arguments}"
            ));
        }
        parts.join("\n\n")
    }

    /// A curl command for each request that is known. Any other is shown in comments.
    pub fn curl(&self, context: &Context) -> String {
        let commented = |text: &str| text.lines().flat_map(|line| ["# ", line, "\n"]).collect::<String>();
        let command = |(at, sending): (Position, RequestStep<'_>)| {
            let known =
                |root: &str| at.flow == self.workflow.plan.entry && matches!(root, "args" | "uuid" | "now" | "cursor");
            let heading = self.heading(sending);
            match sending.prepare(&self.scope, context) {
                Ok((prepared, _)) if !sending.request.values.reads(&|root| !known(root)) => {
                    commented(&heading) + &prepared.curl(context)
                }
                _ => {
                    let shown = preview(sending, context, |fill| fill.preview(&self.scope, &known));
                    commented(&(heading + &shown)).trim_end().to_owned()
                }
            }
        };
        self.steps().map(command).collect::<Vec<_>>().join("\n\n")
    }

    /// The step's name, and how often it may run.
    fn heading(&self, RequestStep { step, .. }: RequestStep<'_>) -> String {
        let mut heading = step.id.as_ref().map(|id| format!("Step {id}")).unwrap_or_default();
        _ = match &step.repeat {
            Some(Repeat::Each { items, max }) => write!(heading, ", for each item of {items} ({max} at most)"),
            Some(Repeat::Until { condition, max, .. }) => write!(heading, ", until {condition} ({max} times at most)"),
            Some(Repeat::Pages(pages)) => write!(heading, ", for each page ({} at most)", pages.max),
            None if self.workflow.plan.may_go_back() => write!(heading, ", perhaps more than once"),
            None => Ok(()),
        };
        if let Some(condition) = &step.when {
            _ = write!(heading, ", if {condition}");
        }
        if heading.is_empty() { heading } else { format!("{}:\n", heading.trim_start_matches(", ")) }
    }
}

fn preview(sending: RequestStep<'_>, context: &Context, preview: impl Fn(&ValueTemplate) -> Option<Value>) -> String {
    let RequestStep { request, bound, tool, .. } = sending;
    if let Ok(mut values) = bound.values(request, |fill| Ok(preview(fill)))
        && let Ok(prepared) = PreparedRequest::new(tool, &bound.endpoint, &mut values, context)
    {
        return approve::show(prepared.request()).replace("%7B%7B", "{{").replace("%7D%7D", "}}");
    }
    // A template's text does not pass for a number or a list.
    let values = match &request.values {
        Values::Arguments(arguments) => preview(arguments).unwrap_or_default(),
        Values::Placed { parameters, body } => {
            let named = parameters.iter().map(|(parameter, value)| (parameter.name.as_str(), value));
            let all = named.chain(body.iter().map(|body| ("body", &body.value)));
            all.filter_map(|(name, value)| Some((name, preview(value)?))).collect()
        }
    };
    let base = context.generation.api(request.api).upstream.base_url();
    let base = base.map(|url| url.origin().ascii_serialization() + url.path().trim_end_matches('/'));
    let values = approve::body(values.to_string().as_bytes(), "");
    format!("{} {}{}{values}", request.operation.method, base.unwrap_or_default(), request.operation.path)
}
