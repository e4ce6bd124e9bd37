//! The record of one call while it runs.

use std::borrow::Cow;
use std::fmt::{Display, Write};
use std::time::Instant;

use http::{HeaderMap, Method, StatusCode};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::Audit;
use super::chain::VERSION;
use super::record::{Outcome, Record};
use super::redact::{Redactor, shortened};
use crate::gate::Caller;
use crate::gate::caller::Proof;
use crate::system::clock;
use crate::upstream::{Request, Trace};

/// The most bytes of a name that somebody else chose.
const LONGEST_NAME: usize = 256;

/// A call as it arrived.
pub struct Attempt<'a, 'b> {
    pub caller: &'a Caller,
    /// Those of the caller's HTTP request, which may hold a credential of its own.
    pub headers: Option<&'b HeaderMap>,
    pub tool: &'a str,
    pub arguments: &'b Map<String, Value>,
    /// The names that the tool's schema marks as `format: password` or `writeOnly`, at any depth.
    pub sensitive: &'a [String],
    pub trace: Trace,
}

#[derive(Debug, thiserror::Error)]
#[error("The audit file cannot be written, so this write was not sent. Reads still work. Tell the operator.")]
pub struct Unrecorded;

/// Writes its record when it is dropped, so that no way out of a call goes unrecorded.
pub struct Entry<'a> {
    audit: &'a Audit,
    caller: &'a Caller,
    tool: &'a str,
    tool_exists: bool,
    step: Option<&'a str>,
    trace: Trace,
    /// Pairs a `started` record with the one that ends it. It fits the integers of any JSON reader.
    id: u64,
    began: Instant,
    redactor: Redactor<'a>,
    arguments: Option<Box<RawValue>>,
    approved: bool,
    request: Option<(Method, String)>,
    status: Option<StatusCode>,
    outcome: Option<Outcome>,
}

impl<'a> Entry<'a> {
    pub fn open(audit: &'a Audit, attempt: &Attempt<'a, '_>) -> Self {
        let configured = audit.settings.as_ref().map_or(&[][..], |settings| &settings.redact);
        let mut redactor = Redactor::new(&audit.secrets, [attempt.sensitive, configured]);
        // Configured tokens are among the known secrets already.
        if let Proof::Jwt { token, .. } = attempt.caller.proof() {
            redactor.conceal(token.expose().into());
        }
        for value in audit.credential_headers.iter().filter_map(|name| attempt.headers?.get(name)?.to_str().ok()) {
            redactor.conceal(value.rsplit(' ').next().unwrap_or(value).to_owned().into());
        }
        let arguments = redactor.arguments(attempt.arguments);
        Self::new(audit, attempt.caller, attempt.tool, attempt.trace, redactor, arguments)
    }

    fn new(
        audit: &'a Audit,
        caller: &'a Caller,
        tool: &'a str,
        trace: Trace,
        redactor: Redactor<'a>,
        arguments: Option<Box<RawValue>>,
    ) -> Self {
        Self {
            audit,
            caller,
            tool,
            tool_exists: true,
            step: None,
            trace,
            id: fastrand::u64(..1 << 53),
            began: Instant::now(),
            redactor,
            arguments,
            approved: false,
            request: None,
            status: None,
            outcome: Some(Outcome::Cancelled),
        }
    }

    /// The entry of one of this call's steps. It has the call's arguments, since a crash may leave only its record.
    pub fn step<'b>(&self, name: &'b str) -> Entry<'b>
    where
        'a: 'b,
    {
        let (redactor, arguments) = (self.redactor.clone(), self.arguments.clone());
        let mut step = Entry::new(self.audit, self.caller, self.tool, self.trace, redactor, arguments);
        (step.step, step.approved) = (Some(name), self.approved);
        step
    }

    /// Notes that the tool's name is only the client's text, of which there is no end: it gets no counter.
    pub fn names_no_tool(&mut self) {
        self.tool_exists = false;
    }

    /// Notes that a person approved the call.
    pub fn approved(&mut self) {
        self.approved = true;
    }

    /// Notes the request that the call makes, or would have made.
    pub fn request(&mut self, request: &Request) {
        self.request = Some((request.method.clone(), self.redactor.url(&request.url)));
    }

    /// Notes a write, and waits until that is on the disk. It must not be sent otherwise.
    pub async fn started(&mut self, request: &Request) -> Result<(), Unrecorded> {
        if self.request.is_none() {
            self.request(request);
        }
        let Some(writer) = &self.audit.writer else { return Ok(()) };
        if Box::pin(writer.commit(self.line(Outcome::Started))).await { Ok(()) } else { Err(Unrecorded) }
    }

    pub fn answered(&mut self, status: StatusCode) {
        self.status = Some(status);
    }

    pub fn finish(mut self, outcome: Outcome) {
        self.outcome = Some(outcome);
    }

    /// Leaves no record. For a call that has only asked a question, and comes again with the answer.
    pub fn withdraw(mut self) {
        self.outcome = None;
    }

    fn line(&self, outcome: Outcome) -> String {
        let (time, trace) = (text(humantime::format_rfc3339_millis(clock::now())), text(self.trace.id()));
        let proof = self.caller.proof();
        let name = |name| shortened(Cow::Borrowed(name), LONGEST_NAME);
        let record = Record {
            v: VERSION,
            time: &time,
            caller: name(self.caller.name()),
            via: (!matches!(proof, Proof::Position)).then(|| proof.kind()),
            tool: if self.tool_exists {
                name(self.tool)
            } else {
                shortened(self.redactor.scrub(self.tool), LONGEST_NAME)
            },
            step: self.step.map(name),
            outcome,
            approved: self.approved,
            arguments: self.arguments.as_deref(),
            method: self.request.as_ref().map(|(method, _)| method.as_str()),
            url: self.request.as_ref().map(|(_, url)| url.into()),
            status: self.status.map(|status| status.as_u16()),
            duration_ms: self.began.elapsed().as_millis().try_into().unwrap_or(u64::MAX),
            trace_id: &trace,
            id: self.id,
        };
        record.line()
    }
}

impl Drop for Entry<'_> {
    fn drop(&mut self) {
        let Some(outcome) = self.outcome else { return };
        let record = self.line(outcome);
        self.audit.write(&record);
        if self.step.is_none() {
            let tool = if self.tool_exists { self.tool } else { "(unknown)" };
            self.audit.activity.note(tool, outcome, self.began.elapsed(), record);
        }
    }
}

fn text(value: impl Display) -> String {
    let mut text = String::with_capacity(32);
    _ = write!(text, "{value}");
    text
}
