//! One request of a step: built from the scope, sent through the gate, and judged.

use http::HeaderMap;
use serde_json::{Map, Value, json};

use super::{Cause, Failure, Run};
use crate::audit::Outcome;
use crate::call::{Generation, Stop};
use crate::catalog::{BoundStep, Values};
use crate::mapping::{self, Fill, FillError, Output, Scope, Step, Success};
use crate::openapi::Location;
use crate::reply::Reply;
use crate::upstream::Request;

/// A step that sends a request, and where that goes.
#[derive(Clone, Copy)]
pub struct Sender<'a> {
    pub step: &'a Step,
    pub request: &'a mapping::Request,
    pub bound_step: &'a BoundStep,
}

impl Generation {
    /// The request, and the values that it is made of.
    pub(super) fn compose<'a>(
        &self,
        Sender { request, bound_step, .. }: Sender<'a>,
        fill: impl Fn(&Fill) -> Result<Option<Value>, FillError>,
    ) -> Result<(Request, Values<'a>), Stop> {
        let values = bound_step.values(request, fill).map_err(Stop::invalid)?;
        let built = self.api(bound_step.endpoint.api).upstream.build(&request.operation, &values);
        Ok((built.map_err(Stop::invalid)?, values))
    }
}

impl<'a> Run<'a, '_> {
    pub(super) fn build(&self, sender: Sender<'a>, scope: &mut Scope) -> Result<Request, Failure> {
        let composed = self.generation.compose(sender, |fill| fill.fill(scope));
        let (request, values) = composed.map_err(|stop| self.failure(Cause::Stopped(stop)))?;
        if sender.step.outputs.is_some() {
            scope.set(&["request"], describe(&request, values));
        }
        Ok(request)
    }

    /// Leaves the reply in the scope, and in `self.last`.
    pub(super) async fn send(
        &mut self,
        sender: Sender<'a>,
        request: Request,
        scope: &mut Scope,
    ) -> Result<(), Failure> {
        self.take_step()?;
        let Sender { step, bound_step: BoundStep { endpoint, .. }, .. } = sender;
        let place = format!("{} {}", request.method, request.url.path());
        // A tool that is one request is recorded as an operation is. Otherwise each request has a record of its own.
        let is_alone = step.id.is_none() && step.repeat.is_none();
        let name = if self.trail.is_empty() { endpoint.name().to_owned() } else { self.trail.join(" > ") };
        if !is_alone {
            self.context.client.progress(&format!("Step {name}: {}", endpoint.operation.place()));
        }
        let mut own = (!is_alone).then(|| self.entry.step(&name));
        let answer = if let Some(entry) = &mut own {
            entry.request(&request);
            self.generation.exchange(self.attributes, endpoint, request, self.context, entry).await
        } else {
            self.entry.request(&request);
            self.generation.exchange(self.attributes, endpoint, request, self.context, self.entry).await
        };
        let verdict = match answer {
            Err(stop) => Err(Cause::Stopped(stop)),
            Ok(reply) => {
                let verdict = self
                    .read(step, &reply, scope)
                    .await
                    .map_err(Cause::Stopped)
                    .and_then(|()| judge(step, &reply, scope));
                if !endpoint.attributes.effect.is_read() && !reply.is_error() && !matches!(verdict, Err(Cause::Rule(_)))
                {
                    self.writes.push(format!("`{name}`: {place}, answered {}", reply.status.as_str()));
                }
                self.last = Some(reply);
                verdict
            }
        };
        if let Some(entry) = own {
            entry.finish(match &verdict {
                Ok(()) => Outcome::Ok,
                Err(Cause::Stopped(Stop::Refused(outcome, _))) => *outcome,
                Err(_) => Outcome::Failed,
            });
        }
        verdict.map_err(|cause| self.failure(cause))
    }

    async fn read(&mut self, step: &Step, reply: &Reply, scope: &mut Scope) -> Result<(), Stop> {
        // A tree of values costs many times its text, so a reply that is only passed on is not made into one.
        let is_passed_on = step.id.is_none()
            && step.repeat.is_none()
            && matches!(step.success, Success::Status { error: None, .. })
            && matches!(self.workflow.plan.output, Output::Reply(_));
        if is_passed_on {
            return Ok(());
        }
        let most = self.generation.config().limits.reply_size;
        self.bytes_read += reply.body.size();
        if self.bytes_read > most {
            return Err(Stop::failed(format!(
                "The replies are past the limit of {most} bytes in all (limits.reply_size)."
            )));
        }
        scope.set(&["status"], reply.status.as_u16().into());
        scope.set(&["headers"], headers(&reply.headers));
        scope.set(&["body"], reply.body.tree().await);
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
fn describe(request: &Request, Values { parameters, body }: Values<'_>) -> Value {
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
