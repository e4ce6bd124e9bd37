//! One request of a step: prepared from the scope, sent, and judged.

use http::HeaderMap;
use serde_json::{Map, Value, json};

use super::{Cause, Halt, Run, WorkflowError};
use crate::audit::Outcome;
use crate::call::request::PreparedRequest;
use crate::call::{CallError, Context, execute};
use crate::catalog::{BoundStep, Values, Workflow};
use crate::config::ToolAttributes;
use crate::mapping::{self, Output, Position, Scope, Step, Success};
use crate::openapi::Location;
use crate::reply::Reply;
use crate::upstream::Request;

/// A step that sends a request, and where that goes.
#[derive(Clone, Copy)]
pub struct RequestStep<'a> {
    pub tool: &'a ToolAttributes,
    pub step: &'a Step,
    pub request: &'a mapping::Request,
    pub bound: &'a BoundStep,
}

impl<'a> RequestStep<'a> {
    /// `None` for a step that calls another flow.
    pub fn of(workflow: &'a Workflow, tool: &'a ToolAttributes, at: Position, step: &'a Step) -> Option<Self> {
        Some(Self { tool, step, request: step.request()?, bound: workflow.bound_step(at)? })
    }

    /// The request, and the values that it is made of.
    pub fn prepare(self, scope: &Scope, context: &Context) -> Result<(PreparedRequest<'a>, Values<'a>), CallError> {
        let mut values = self.bound.values(self.request, |fill| fill.fill(scope)).map_err(WorkflowError::Values)?;
        Ok((PreparedRequest::new(self.tool, &self.bound.endpoint, &mut values, context)?, values))
    }
}

impl<'a> Run<'a, '_> {
    pub(super) fn prepare(&self, sending: RequestStep<'a>, scope: &mut Scope) -> Result<PreparedRequest<'a>, Halt> {
        let (prepared, values) = sending.prepare(scope, self.context).map_err(|error| self.halt(error))?;
        // A flow that is entered again has other values than those that were checked before the first step.
        if let Some(breach) = prepared.breaches.to_confirm().next().filter(|_| !self.is_approved) {
            return Err(self.halt(CallError::Rule(breach.clone().into())));
        }
        if sending.step.outputs.is_some() {
            scope.set(&["request"], describe(prepared.request(), values));
        }
        Ok(prepared)
    }

    /// Leaves the reply in the scope, and in `self.last`.
    pub(super) async fn send(
        &mut self,
        step: &Step,
        prepared: PreparedRequest<'a>,
        scope: &mut Scope,
    ) -> Result<(), Halt> {
        self.take_step()?;
        prepared.breaches.record(self.entry);
        let (endpoint, request) = (prepared.endpoint, prepared.request());
        let place = format!("{} {}", request.method, request.url.path());
        let name = if self.stack.is_empty() { endpoint.name().to_owned() } else { self.stack.join(" > ") };
        // A tool that is one request is recorded as an operation is. Otherwise each request has a record of its own.
        let mut own = (step.id.is_some() || step.repeat.is_some()).then(|| self.entry.step(&name));
        let sent = if let Some(entry) = &mut own {
            tracing::debug!("step {name}");
            self.client.progress(&format!("Step {name}: {}", endpoint.operation.place()));
            entry.request(request);
            execute::send(prepared, self.context, self.client, entry).await
        } else {
            self.entry.request(request);
            execute::send(prepared, self.context, self.client, self.entry).await
        };
        let verdict = match sent {
            Err(error) => Err(Cause::Error(error)),
            Ok(reply) => {
                let read = self.read(step, &reply, scope).await;
                let verdict = read.map_err(Cause::from).and_then(|()| judge(step, &reply, scope));
                let is_made = !reply.is_error() && !matches!(verdict, Err(Cause::Rule(_)));
                if is_made && !endpoint.attributes.effect.is_read() {
                    self.writes.push(format!("`{name}`: {place}, answered {}", reply.status.as_str()));
                }
                self.last = Some(reply);
                verdict
            }
        };
        match (own, &verdict) {
            (None, _) => {}
            (Some(entry), Ok(())) => entry.finish(Outcome::Ok),
            (Some(entry), Err(Cause::Error(error))) => error.record(entry),
            (Some(mut entry), Err(cause)) => {
                entry.reason(cause.reason(self.last.as_ref().map(|reply| reply.status).unwrap_or_default()));
                entry.finish(Outcome::Failed);
            }
        }
        verdict.map_err(|cause| self.halt(cause))
    }

    async fn read(&mut self, step: &Step, reply: &Reply, scope: &mut Scope) -> Result<(), WorkflowError> {
        // A tree of values costs many times its text, so a reply that is only passed on is not made into one.
        let is_passed_on = step.id.is_none()
            && step.repeat.is_none()
            && matches!(step.success, Success::Status { error: None, .. })
            && matches!(self.workflow.plan.output, Output::Reply(_));
        if is_passed_on {
            return Ok(());
        }
        let limit = self.context.generation.config().limits.reply_size;
        self.bytes_read += reply.body.size();
        if self.bytes_read > limit {
            return Err(WorkflowError::RepliesTooLarge(limit));
        }
        scope.set(&["status"], reply.status.as_u16().into());
        scope.set(&["headers"], headers(&reply.headers));
        // What later steps may see of it is a copy.
        let copies = if step.id.is_some() || step.repeat.is_some() { 2 } else { 1 };
        let (tree, memory) = reply.body.tree(copies, &self.context.memory).await?;
        self.trees.push(memory);
        scope.set(&["body"], tree);
        Ok(())
    }
}

fn judge(step: &Step, reply: &Reply, scope: &Scope) -> Result<(), Cause> {
    match &step.success {
        Success::Criteria(criteria) => Cause::unmet(criteria, scope),
        Success::Status { accept, .. } if accept.contains(&reply.status.as_u16()) => Ok(()),
        Success::Status { .. } if reply.is_error() => Err(Cause::Status),
        Success::Status { error, .. } => match error.as_deref().filter(|(when, _)| when.holds(scope)) {
            Some((_, message)) => {
                let message = message.as_ref().and_then(|template| template.render(scope).ok());
                Err(Cause::Rule(message.filter(|text| !text.trim().is_empty())))
            }
            None => Ok(()),
        },
    }
}

/// By name in lower case. Those that come several times are joined, as HTTP allows.
fn headers(headers: &HeaderMap) -> Value {
    let joined =
        |name| headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes())).collect::<Vec<_>>();
    headers.keys().map(|name| (name.as_str(), joined(name).join(", "))).collect()
}

/// What Arazzo's `$request`, `$url` and `$method` see.
fn describe(request: &Request, Values { parameters, body, .. }: Values<'_>) -> Value {
    let within = |location| -> Map<String, Value> {
        let there = parameters.iter().filter(|(parameter, _)| parameter.location == location);
        there.map(|(parameter, value)| (parameter.name.clone(), value.clone())).collect()
    };
    json!({
        "url": request.url.as_str(),
        "method": request.method.as_str(),
        "headers": headers(&request.headers),
        "path": within(Location::Path),
        "query": within(Location::Query),
        "body": body.map(|payload| payload.value),
    })
}
