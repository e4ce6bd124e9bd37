//! What the model is told when a step fails: which step, why, and what had been changed by then.

use std::fmt::Write;

use super::Run;
use crate::call::Stop;
use crate::mapping::{Condition, Scope};
use crate::reply::{Block, Body, Reply};

const MOST_WRITES_LISTED: usize = 30;

pub struct Failure {
    /// `None` for the only request of a tool, and for what happens after the last step.
    pub step: Option<String>,
    /// The index in the list of `each`.
    pub item: Option<usize>,
    pub cause: Cause,
}

pub enum Cause {
    /// No request was sent, or none was answered. No action of a workflow can go on from this.
    Stopped(Stop),
    /// The latest reply has a status of 400 or more.
    Status,
    /// The latest reply is an error by the mapping's rule, which may put it in words of its own.
    Rule(Option<String>),
    /// The latest reply falls short in this way.
    Unmet(String),
}

impl Cause {
    /// The first of the criteria that does not hold.
    pub fn unmet(criteria: &[Condition], scope: &Scope) -> Result<(), Self> {
        let unmet = criteria.iter().find(|criterion| !criterion.holds(scope));
        unmet.map_or(Ok(()), |criterion| Err(Self::Unmet(format!("`{criterion}` does not hold"))))
    }
}

impl Failure {
    pub fn is_answer(&self) -> bool {
        !matches!(self.cause, Cause::Stopped(_))
    }
}

impl Run<'_, '_> {
    pub(super) fn report(&mut self, Failure { step, item, cause }: Failure) -> Result<Reply, Stop> {
        let mut reply = self.last.take().unwrap_or_default();
        let status = format!("HTTP {} {}", reply.status.as_str(), reply.status.canonical_reason().unwrap_or_default());
        let status = status.trim_end();
        let (reason, shows_body) = match cause {
            Cause::Stopped(Stop::Refused(outcome, message)) => {
                return Err(Stop::Refused(outcome, self.account(step.as_deref(), item, &message)));
            }
            Cause::Stopped(stop) => return Err(stop),
            Cause::Status | Cause::Rule(None) if step.is_none() && self.writes.is_empty() => {
                return Ok(reply.judged(true));
            }
            Cause::Status => (format!("{status}."), true),
            Cause::Rule(Some(message)) => (message, false),
            Cause::Rule(None) => ("The service reported an error.".to_owned(), true),
            Cause::Unmet(what) => (format!("{status}, and {what}."), true),
        };
        let mut text = self.account(step.as_deref(), item, &reason);
        if let Block::Text(body) = std::mem::take(&mut reply.body).into_block()
            && shows_body
            && !body.is_empty()
        {
            _ = write!(text, "\n\n{body}");
        }
        Ok(reply.with_body(Body::Text(text), self.generation.secrets()).judged(true))
    }

    fn account(&self, step: Option<&str>, item: Option<usize>, reason: &str) -> String {
        let mut text = match (step, item) {
            (Some(step), Some(index)) => format!("Step `{step}` failed at item {}: {reason}", index + 1),
            (Some(step), None) => format!("Step `{step}` failed: {reason}"),
            (None, _) => reason.to_owned(),
        };
        if !self.writes.is_empty() {
            text.push_str("\nThese writes had been made, and are not undone:");
        } else if step.is_some() && !self.attributes.effect.is_read() {
            text.push_str("\nNo write had been made before it.");
        }
        for made in self.writes.iter().take(MOST_WRITES_LISTED) {
            _ = write!(text, "\n- {made}");
        }
        if let Some(more @ 1..) = self.writes.len().checked_sub(MOST_WRITES_LISTED) {
            _ = write!(text, "\n- and {more} more");
        }
        text
    }
}
