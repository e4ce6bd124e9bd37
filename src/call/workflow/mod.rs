//! A mapped tool or resource in the pipeline. Each of its requests is prepared and sent as an operation's is.

mod failure;
mod flow;
mod preview;
mod repeat;
mod step;

use std::time::Duration;

use serde_json::{Map, Value};
use tokio::time::{Instant, sleep};

use self::failure::{Cause, Halt, StepName};
pub use self::failure::{StepFailure, WorkflowError};
use self::repeat::enter_item;
use self::step::RequestStep;
use super::request::PreparedRequest;
use super::rules::{self, Breaches};
use super::{CallError, Client, Context};
use crate::audit::AuditEntry;
use crate::catalog::Workflow;
use crate::config::{ApiId, ToolAttributes};
use crate::gate::Guarded;
use crate::mapping::{Output, Position, Repeat, Scope};
use crate::memory::Reservation;
use crate::reply::{Body, Reply};

/// A call of a workflow, checked as far as that can be done before its first step.
pub struct PreparedWorkflow<'a> {
    workflow: &'a Workflow,
    /// Those of the tool or the resource.
    attributes: &'a ToolAttributes,
    timeout: Duration,
    scope: Scope,
    /// Of the call itself, and of the requests that are known.
    pub breaches: Breaches,
    /// Whether a rule may ask about a request that is not known yet. A call asks only once, so it asks now.
    pub has_undecided_rule: bool,
}

/// The state of a call while its steps run.
struct Run<'a, 'e> {
    workflow: &'a Workflow,
    attributes: &'a ToolAttributes,
    context: &'a Context,
    client: &'a dyn Client,
    entry: &'a mut AuditEntry<'e>,
    is_approved: bool,
    began: Instant,
    timeout: Duration,
    /// The names of the steps that are running, from the outermost.
    stack: Vec<&'a str>,
    steps_taken: usize,
    bytes_read: usize,
    /// For the replies that were made into trees, which may stay in the scope to the end.
    trees: Vec<Reservation>,
    /// The writes that have been made, in words.
    writes: Vec<String>,
    notes: Vec<String>,
    last: Option<Reply>,
}

impl<'a> PreparedWorkflow<'a> {
    /// The caller is known to be allowed every step.
    pub fn new(
        workflow: &'a Workflow,
        attributes: &'a ToolAttributes,
        api: ApiId,
        arguments: Map<String, Value>,
        context: &Context,
    ) -> Result<Self, CallError> {
        workflow.endpoints().try_for_each(|endpoint| PreparedRequest::admit(endpoint, context))?;
        let scope = workflow.plan.scope(workflow.plan.entry, workflow.check(arguments)?);
        let timeout = workflow.plan.timeout.unwrap_or(context.generation.api(api).settings.timeout);
        let argument = |name: &str| scope.root("args")?.get(name).cloned();
        let breaches = rules::check(Guarded::Mapped(attributes, Some(workflow)), &argument, context)?;
        let mut prepared = Self { workflow, attributes, timeout, scope, breaches, has_undecided_rule: false };
        let known = prepared.check_known_requests(context)?;
        prepared.has_undecided_rule = prepared.steps().any(|(at, sending)| {
            !known.contains(&at) && context.may_ask_about(Guarded::Request(&sending.bound.endpoint))
        });
        Ok(prepared)
    }

    /// Prepares each request that is sure to be sent and needs only the arguments. A bad one is then refused before
    /// anyone is asked, and before an earlier step has changed anything. Gives the steps that are wholly checked.
    fn check_known_requests(&mut self, context: &Context) -> Result<Vec<Position>, CallError> {
        let plan = &self.workflow.plan;
        let steps = plan.flows.get(plan.entry).map_or(&[][..], |flow| &flow.steps);
        let first_branch = steps.iter().position(|step| step.actions().next().is_some());
        let is_reached = |at: &Position| at.flow == plan.entry && first_branch.is_none_or(|last| at.step <= last);
        let is_unknown = |root: &str| !matches!(root, "args" | "uuid" | "now" | "item" | "index");
        let mut known = Vec::new();
        for (at, sending) in self.steps().filter(|(at, _)| is_reached(at)) {
            let RequestStep { step, request, .. } = sending;
            if request.values.reads(&is_unknown) || step.when.as_ref().is_some_and(|when| when.reads(&is_unknown)) {
                continue;
            }
            let mut check = |scope: &Scope, item| {
                if step.should_run(scope) {
                    let prepared = sending.prepare(scope, context);
                    let (prepared, _) =
                        prepared.map_err(|cause| StepName { name: step.id.clone(), item }.refused(cause))?;
                    self.breaches.add(prepared.breaches);
                }
                Ok::<_, CallError>(())
            };
            match &step.repeat {
                Some(Repeat::Each { items, max }) if items.root() == "args" => {
                    let all = self.scope.list(items).unwrap_or_default();
                    known.extend((all.len() <= *max).then_some(at));
                    let items = all.iter().take(*max).cloned().collect::<Vec<_>>();
                    for (index, item) in items.into_iter().enumerate() {
                        enter_item(&mut self.scope, index, item);
                        check(&self.scope, Some(index))?;
                    }
                    self.scope.clear(&["item", "index"]);
                }
                Some(Repeat::Each { .. }) => {}
                _ => {
                    check(&self.scope, None)?;
                    known.push(at);
                }
            }
        }
        Ok(known)
    }

    fn steps(&self) -> impl Iterator<Item = (Position, RequestStep<'a>)> + use<'a> {
        let Self { workflow, attributes, .. } = *self;
        let steps = workflow.plan.steps().into_iter();
        steps.filter_map(move |(at, step)| Some((at, RequestStep::of(workflow, attributes, at, step)?)))
    }

    /// A failure that a reply caused is that reply, marked as an error.
    pub async fn execute(
        self,
        is_approved: bool,
        context: &Context,
        client: &dyn Client,
        entry: &mut AuditEntry<'_>,
    ) -> Result<Reply, CallError> {
        let Self { workflow, attributes, timeout, mut scope, .. } = self;
        let mut run = Run {
            workflow,
            attributes,
            context,
            client,
            entry,
            is_approved,
            began: Instant::now(),
            timeout,
            stack: Vec::new(),
            steps_taken: 0,
            bytes_read: 0,
            trees: Vec::new(),
            writes: Vec::new(),
            notes: Vec::new(),
            last: None,
        };
        let ended = match run.flow(workflow.plan.entry, &mut scope).await {
            Ok(()) => run.output(scope).await.map_err(|error| run.halt(error)),
            Err(halt) => Err(halt),
        };
        ended.or_else(|halt| run.report(halt))
    }
}

impl Run<'_, '_> {
    async fn output(&mut self, mut scope: Scope) -> Result<Reply, WorkflowError> {
        let (secrets, output) = (self.context.generation.secrets(), &self.workflow.plan.output);
        let is_idle = self.last.is_none();
        let mut reply = self.last.take().unwrap_or_default();
        if is_idle && matches!(output, Output::Reply(_)) {
            reply.note("Nothing was sent, since no step's condition held.");
        }
        let body = match output {
            Output::Reply(Some(selection)) if reply.body != Body::Empty => {
                Some(std::mem::take(&mut reply.body).selected(selection, &reply.headers, &self.context.memory).await?)
            }
            Output::Reply(_) => None,
            Output::Text(template) => Some(Body::Text(template.render(&scope).map_err(WorkflowError::Result)?)),
            Output::Json(fill) => {
                Some(Body::of_value(&fill.fill(&scope).map_err(WorkflowError::Result)?.unwrap_or_default()))
            }
            Output::Outputs => scope.take("outputs").as_ref().map(Body::of_value),
        };
        if let Some(body) = body {
            // The last reply's status and headers say little about a result that several have gone into.
            let is_from_one = self.steps_taken == 1 || matches!(output, Output::Reply(_));
            reply = if is_from_one { reply.with_body(body, secrets) } else { Reply::of_body(body, secrets) };
        }
        self.notes.drain(..).for_each(|note| reply.note(secrets.scrub(&note)));
        Ok(reply.with_is_error(false))
    }

    /// Counts a step, unless the call has had its share of steps or of time.
    fn take_step(&mut self) -> Result<(), Halt> {
        self.allow_steps(1)?;
        self.steps_taken += 1;
        self.allow_time(Duration::ZERO)
    }

    fn allow_steps(&self, more: usize) -> Result<(), Halt> {
        let limit = self.context.generation.config().limits.steps;
        if self.steps_taken + more <= limit { Ok(()) } else { Err(self.halt(WorkflowError::TooManySteps(limit))) }
    }

    async fn pause(&mut self, pause: Duration) -> Result<(), Halt> {
        self.allow_time(pause)?;
        sleep(pause).await;
        Ok(())
    }

    /// A request that has begun is never cut short for the call's sake, since a write's fate would then be unknown.
    fn allow_time(&self, more: Duration) -> Result<(), Halt> {
        let has_time = self.began.elapsed().saturating_add(more) <= self.timeout;
        if has_time { Ok(()) } else { Err(self.halt(WorkflowError::Timeout(self.timeout))) }
    }

    fn halt(&self, cause: impl Into<Cause>) -> Halt {
        let name = (!self.stack.is_empty()).then(|| self.stack.join(" > "));
        Halt { step: StepName { name, item: None }, cause: Box::new(cause.into()) }
    }
}
