//! What is told of a step that fails: which step, why, and what had been changed by then.

use std::fmt::{self, Display, Write};
use std::time::Duration;

use http::StatusCode;

use super::Run;
use crate::call::CallError;
use crate::catalog::StepValuesError;
use crate::mapping::{Condition, FillError, ListError, Scope};
use crate::memory::OutOfMemory;
use crate::reply::{Block, Body, Reply, SelectionError};

const MAX_WRITES_LISTED: usize = 30;

/// A failure of the workflow's own making, as opposed to one of a request.
#[derive(Debug, thiserror::Error)]
pub enum WorkflowError {
    #[error(transparent)]
    Values(#[from] StepValuesError),
    #[error("{0}.")]
    Inputs(FillError),
    #[error("The outputs could not be made: {0}.")]
    Outputs(FillError),
    #[error("The result could not be made: {0}.")]
    Result(FillError),
    #[error("The result could not be made: its selection {0}.")]
    Selection(#[from] SelectionError),
    #[error("{0}.")]
    List(#[from] ListError),
    #[error("`{list}` has more items than the limit of {limit}.")]
    TooManyItems { list: String, limit: usize },
    #[error("The link to the next page has no new query, so it cannot be followed.")]
    NextPage,
    #[error("Workflows are nested past the limit of {0}.")]
    TooDeep(usize),
    #[error("The call would go past the limit of {0} requests (limits.steps).")]
    TooManySteps(usize),
    #[error("The replies are past the limit of {0} bytes in all (limits.reply_size).")]
    RepliesTooLarge(usize),
    #[error("Reading the reply {0}.")]
    Memory(#[from] OutOfMemory),
    #[error("The call would go past its timeout of {}.", humantime::format_duration(*.0))]
    Timeout(Duration),
}

/// A call's error, with the step that it happened in.
#[derive(Debug, thiserror::Error)]
#[error("{heading}{cause}{writes}")]
pub struct StepFailure {
    pub heading: String,
    pub cause: CallError,
    writes: String,
}

/// What ends a step, unless one of its actions goes on from it.
pub struct Halt {
    pub step: StepName,
    pub cause: Box<Cause>,
}

/// It displays as the start of a sentence.
pub struct StepName {
    /// `None` for the only request of a tool, and for what happens after the last step.
    pub name: Option<String>,
    /// The index in the list of `each`.
    pub item: Option<usize>,
}

pub enum Cause {
    /// No request was sent, or none was answered. No action can go on from this.
    Error(CallError),
    /// The latest reply has a status of 400 or more.
    Status,
    /// The latest reply is an error by the mapping's rule, which may put it in words of its own.
    Rule(Option<String>),
    /// The latest reply falls short in this way.
    Unmet(String),
}

impl StepName {
    /// For a request that is refused before the first step has run.
    pub fn refused(self, cause: CallError) -> CallError {
        let heading = match (&self.name, self.item) {
            (None, _) => return cause,
            (Some(name), None) => format!("Step `{name}` cannot be made, so nothing was sent: "),
            (Some(name), Some(index)) => {
                format!("Step `{name}` cannot be made at item {}, so nothing was sent: ", index + 1)
            }
        };
        CallError::Step(Box::new(StepFailure { heading, cause, writes: String::new() }))
    }
}

impl Display for StepName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.name, self.item) {
            (Some(name), Some(index)) => write!(out, "Step `{name}` failed at item {}: ", index + 1),
            (Some(name), None) => write!(out, "Step `{name}` failed: "),
            (None, _) => Ok(()),
        }
    }
}

impl<E: Into<CallError>> From<E> for Cause {
    fn from(error: E) -> Self {
        Self::Error(error.into())
    }
}

impl Cause {
    /// The first of the criteria that does not hold.
    pub fn unmet(criteria: &[Condition], scope: &Scope) -> Result<(), Self> {
        let unmet = criteria.iter().find(|criterion| !criterion.holds(scope));
        unmet.map_or(Ok(()), |criterion| Err(Self::Unmet(format!("`{criterion}` does not hold"))))
    }

    /// For the operator. It repeats nothing of the reply but its status.
    pub fn reason(&self, status: StatusCode) -> String {
        match self {
            Self::Error(error) => error.reason(),
            Self::Status => format!("the service answered {status}"),
            Self::Rule(_) => format!("the service answered {status}, and the mapping's `error` holds"),
            Self::Unmet(what) => format!("the service answered {status}, and {what}"),
        }
    }
}

impl Run<'_, '_> {
    pub(super) fn report(&mut self, Halt { step, cause }: Halt) -> Result<Reply, CallError> {
        let mut reply = self.last.take().unwrap_or_default();
        let writes = self.writes_made(&step);
        self.entry.reason(format_args!("{step}{}", cause.reason(reply.status)));
        let status = format!("HTTP {} {}", reply.status.as_str(), reply.status.canonical_reason().unwrap_or_default());
        let status = status.trim_end();
        let (why, shows_body) = match *cause {
            Cause::Error(cause) => {
                return Err(CallError::Step(Box::new(StepFailure { heading: step.to_string(), cause, writes })));
            }
            Cause::Status | Cause::Rule(None) if step.name.is_none() && writes.is_empty() => {
                return Ok(reply.with_is_error(true));
            }
            Cause::Status => (format!("{status}."), true),
            Cause::Rule(Some(message)) => (message, false),
            Cause::Rule(None) => ("The service reported an error.".to_owned(), true),
            Cause::Unmet(what) => (format!("{status}, and {what}."), true),
        };
        let mut text = format!("{step}{why}{writes}");
        if let Block::Text(body) = std::mem::take(&mut reply.body).into_block()
            && shows_body
            && !body.is_empty()
        {
            _ = write!(text, "\n\n{body}");
        }
        Ok(reply.with_body(Body::Text(text), self.context.generation.secrets()).with_is_error(true))
    }

    fn writes_made(&self, step: &StepName) -> String {
        let mut text = String::new();
        if !self.writes.is_empty() {
            text.push_str("\nThese writes had been made, and are not undone:");
        } else if step.name.is_some() && !self.attributes.effect.is_read() {
            text.push_str("\nNo write had been made before it.");
        }
        for made in self.writes.iter().take(MAX_WRITES_LISTED) {
            _ = write!(text, "\n- {made}");
        }
        if let Some(more @ 1..) = self.writes.len().checked_sub(MAX_WRITES_LISTED) {
            _ = write!(text, "\n- and {more} more");
        }
        text
    }
}
