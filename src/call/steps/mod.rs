//! Runs a mapped tool or resource. Each of its requests goes the way that an operation's does.

mod failure;
mod flow;
mod pages;
mod preview;
mod repeat;
mod request;

use std::time::Duration;

use serde_json::{Map, Value};
use tokio::time::{Instant, sleep};

use self::failure::{Cause, Failure};
use super::{Approval, Context, Generation, Stop, confirm};
use crate::audit::AuditEntry;
use crate::catalog::Workflow;
use crate::config::ToolAttributes;
use crate::gate::Subject;
use crate::mapping::{Output, Scope};
use crate::reply::{Body, Reply};

/// One call of a workflow.
pub struct Job<'a> {
    pub workflow: &'a Workflow,
    /// Those of the tool or the resource.
    pub attributes: &'a ToolAttributes,
    pub api: usize,
    pub arguments: Map<String, Value>,
    /// What a person has to approve, if anything, and the answer that the client has brought.
    pub to_approve: Option<Subject>,
    pub approval: Option<Approval>,
}

/// The state of a call while its steps run.
struct Run<'a, 'e> {
    generation: &'a Generation,
    workflow: &'a Workflow,
    attributes: &'a ToolAttributes,
    context: Context<'a>,
    entry: &'a mut AuditEntry<'e>,
    began: Instant,
    timeout: Duration,
    /// The names of the steps that are running, from the outermost.
    trail: Vec<&'a str>,
    steps_taken: usize,
    bytes_read: usize,
    /// The writes that have been made, in words.
    writes: Vec<String>,
    notes: Vec<String>,
    last: Option<Reply>,
}

impl Generation {
    /// The caller is known to be allowed every step. A failure that a reply caused is that reply, marked as an error.
    pub(super) async fn perform(
        &self,
        job: Job<'_>,
        context: Context<'_>,
        entry: &mut AuditEntry<'_>,
    ) -> Result<Reply, Stop> {
        let Job { workflow, attributes, api, arguments, to_approve, approval } = job;
        for step in workflow.endpoints() {
            self.api(step.api).credentials.admit(&step.operation, context.who())?;
        }
        let arguments = workflow.check(arguments).map_err(Stop::invalid)?;
        let mut scope = workflow.plan.scope(workflow.plan.entry, arguments);
        self.rehearse(workflow, &scope)?;
        if let Some(subject) = to_approve {
            let name = attributes.names.first().map_or("", String::as_str);
            let question = confirm::question(name, &self.preview_steps(workflow, &scope));
            self.confirm(&subject, &question, approval, context, entry).await?;
        }
        let _slot = self.gate().slot()?;
        let mut run = Run {
            generation: self,
            workflow,
            attributes,
            context,
            entry,
            began: Instant::now(),
            timeout: workflow.plan.timeout.unwrap_or(self.api(api).settings.timeout),
            trail: Vec::new(),
            steps_taken: 0,
            bytes_read: 0,
            writes: Vec::new(),
            notes: Vec::new(),
            last: None,
        };
        let ended = match run.flow(workflow.plan.entry, &mut scope).await {
            Ok(()) => run.output(scope).await,
            Err(failure) => Err(failure),
        };
        ended.or_else(|failure| run.report(failure))
    }
}

impl Run<'_, '_> {
    async fn output(&mut self, mut scope: Scope) -> Result<Reply, Failure> {
        let secrets = &self.generation.secrets();
        let is_idle = self.last.is_none();
        let mut reply = self.last.take().unwrap_or_default();
        if is_idle && matches!(self.workflow.plan.output, Output::Reply(_)) {
            reply.note("Nothing was sent, since no step's condition held.");
        }
        let body = match &self.workflow.plan.output {
            Output::Reply(Some(selection)) if reply.body != Body::Empty => {
                let picked = std::mem::take(&mut reply.body).selected(selection).await;
                picked.map(Some).map_err(|error| format!("its selection {error}"))
            }
            Output::Reply(_) => Ok(None),
            Output::Text(template) => {
                template.render(&scope).map(|text| Some(Body::Text(text))).map_err(|error| error.to_string())
            }
            Output::Json(fill) => fill
                .fill(&scope)
                .map(|value| Some(Body::of_value(&value.unwrap_or_default())))
                .map_err(|error| error.to_string()),
            Output::Outputs => Ok(scope.take("outputs").as_ref().map(Body::of_value)),
        };
        if let Some(body) = body.map_err(|fault| self.failed(format!("The result could not be made: {fault}.")))? {
            // The last reply's status and headers say little about a result that several have gone into.
            let is_from_one = self.steps_taken == 1 || matches!(self.workflow.plan.output, Output::Reply(_));
            reply = if is_from_one { reply.with_body(body, secrets) } else { Reply::made(body, secrets) };
        }
        self.notes.drain(..).for_each(|note| reply.note(secrets.scrub(&note)));
        Ok(reply.judged(false))
    }

    /// Counts a step, unless the call has had its share of steps or of time.
    fn take_step(&mut self) -> Result<(), Failure> {
        self.allow_steps(1)?;
        self.steps_taken += 1;
        self.allow_time(Duration::ZERO)
    }

    fn allow_steps(&self, more: usize) -> Result<(), Failure> {
        let most = self.generation.config().limits.steps;
        if self.steps_taken + more <= most {
            return Ok(());
        }
        Err(self.failed(format!("The call would go past the limit of {most} requests (limits.steps).")))
    }

    async fn pause(&mut self, pause: Duration) -> Result<(), Failure> {
        self.allow_time(pause)?;
        sleep(pause).await;
        Ok(())
    }

    /// A request that has begun is never cut short for the call's sake, since a write's fate would then be unknown.
    fn allow_time(&self, more: Duration) -> Result<(), Failure> {
        if self.began.elapsed().saturating_add(more) <= self.timeout {
            return Ok(());
        }
        Err(self.failed(format!("The call would go past its timeout of {}.", humantime::format_duration(self.timeout))))
    }

    fn failed(&self, message: String) -> Failure {
        self.failure(Cause::Stopped(Stop::failed(message)))
    }

    fn failure(&self, cause: Cause) -> Failure {
        Failure { step: (!self.trail.is_empty()).then(|| self.trail.join(" > ")), item: None, cause }
    }
}
