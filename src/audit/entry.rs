//! The record of one call while it runs.

use std::borrow::Cow;
use std::fmt::{Display, Write};
use std::net::IpAddr;
use std::time::Instant;

use http::{HeaderMap, Method, StatusCode};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::Audit;
use super::activity::{OpenCall, Stage};
use super::chain::VERSION;
use super::flood::Summary;
use super::record::{Outcome, Record};
use super::redact::{Redactor, shortened};
use crate::system::clock;
use crate::upstream::{Request, Trace, TraceId};

/// The most bytes of a name that somebody else chose.
const MAX_NAME_BYTES: usize = 256;

/// A call as it arrived.
pub struct Attempt<'a, 'b> {
    /// The caller's name.
    pub caller: &'a str,
    /// The kind of token that the caller came with.
    pub via: Option<&'static str>,
    /// The OAuth client that the token was issued to.
    pub client: Option<&'a str>,
    pub role: Option<&'a str>,
    pub source: Option<IpAddr>,
    /// The token, where it is not among the known secrets.
    pub token: Option<&'a str>,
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
pub struct AuditEntry<'a> {
    audit: &'a Audit,
    caller: &'a str,
    via: Option<&'static str>,
    client: Option<&'a str>,
    role: Option<&'a str>,
    source: Option<IpAddr>,
    tool: &'a str,
    tool_exists: bool,
    step: Option<&'a str>,
    trace_id: TraceId,
    /// Pairs a `started` record with the one that ends it.
    id: u64,
    parent: Option<u64>,
    began: Instant,
    redactor: Redactor<'a>,
    arguments: Option<Box<RawValue>>,
    approved: bool,
    failed_rules: Vec<String>,
    request: Option<(Method, String)>,
    status: Option<StatusCode>,
    reason: Option<String>,
    outcome: Option<Outcome>,
    /// Whether a write or a step has begun, so that the call is more than a refusal.
    has_acted: bool,
}

impl<'a> AuditEntry<'a> {
    pub(super) fn open(audit: &'a Audit, attempt: &Attempt<'a, '_>) -> Self {
        let mut redactor = Redactor::new(&audit.secrets, [attempt.sensitive, &audit.sensitive_names]);
        if let Some(token) = attempt.token {
            redactor.conceal(token.into());
        }
        for value in audit.credential_headers.iter().filter_map(|name| attempt.headers?.get(name)?.to_str().ok()) {
            redactor.conceal(value.rsplit(' ').next().unwrap_or(value).to_owned().into());
        }
        Self {
            audit,
            caller: attempt.caller,
            via: attempt.via,
            client: attempt.client,
            role: attempt.role,
            source: attempt.source,
            tool: attempt.tool,
            tool_exists: true,
            step: None,
            trace_id: attempt.trace.id(),
            id: new_id(),
            parent: None,
            began: Instant::now(),
            arguments: redactor.arguments(attempt.arguments),
            redactor,
            approved: false,
            failed_rules: Vec::new(),
            request: None,
            status: None,
            reason: None,
            outcome: Some(Outcome::Cancelled),
            has_acted: false,
        }
    }

    /// The entry of one of this call's steps. It has the call's arguments, since a crash may leave only its record.
    pub fn step<'b>(&mut self, name: &'b str) -> AuditEntry<'b>
    where
        'a: 'b,
    {
        self.has_acted = true;
        AuditEntry {
            step: Some(name),
            id: new_id(),
            began: Instant::now(),
            redactor: self.redactor.clone(),
            arguments: self.arguments.clone(),
            failed_rules: self.failed_rules.clone(),
            request: None,
            status: None,
            reason: None,
            outcome: Some(Outcome::Cancelled),
            ..*self
        }
    }

    /// Notes that no tool has this name. It is then scrubbed as the client's text, and gets no metric of its own.
    pub fn names_no_tool(&mut self) {
        self.tool_exists = false;
    }

    pub fn id(&self) -> u64 {
        self.id
    }

    /// Notes the id of the script that made the call.
    pub fn parent(&mut self, parent: Option<u64>) {
        self.parent = parent;
    }

    /// Lists the call among those under way, until it ends.
    pub fn reached(&self, stage: Stage) {
        let Self { id, parent, trace_id, began, .. } = *self;
        let (caller, tool, arguments) = (self.caller.to_owned(), self.tool.to_owned(), self.arguments.clone());
        self.audit.activity.open(OpenCall { id, parent, caller, tool, stage, arguments, trace_id, began });
    }

    /// Notes that a person approved the call.
    pub fn approved(&mut self) {
        self.approved = true;
    }

    pub fn tool(&self) -> &str {
        self.tool
    }

    /// Notes the `file:line` of a rule that the call has failed. Says whether that is news.
    pub fn failed_rule(&mut self, place: &str) -> bool {
        let is_new = !self.failed_rules.iter().any(|known| known == place);
        self.failed_rules.extend(is_new.then(|| place.to_owned()));
        is_new
    }

    /// Notes the request that the call makes, or would have made.
    pub fn request(&mut self, request: &Request) {
        self.request = Some((request.method.clone(), self.redactor.url(&request.url)));
    }

    /// Notes a write, and waits until that is on the disk. It must not be sent otherwise.
    pub async fn started(&mut self, request: &Request) -> Result<(), Unrecorded> {
        self.has_acted = true;
        if self.request.is_none() {
            self.request(request);
        }
        let Some(writer) = &self.audit.writer else { return Ok(()) };
        if Box::pin(writer.commit(self.line(Outcome::Started))).await { Ok(()) } else { Err(Unrecorded) }
    }

    pub fn answered(&mut self, status: StatusCode) {
        self.status = Some(status);
    }

    /// Notes why the call failed or was refused, for the operator.
    pub fn reason(&mut self, reason: impl Display) {
        self.reason = Some(self.redactor.reason(&reason.to_string()));
    }

    pub fn finish(mut self, outcome: Outcome) {
        self.outcome = Some(outcome);
    }

    /// Writes the record of something that is no call, and so is not counted as one.
    pub fn finish_uncounted(mut self) {
        self.outcome = None;
        self.audit.write(&self.line(Outcome::Ok));
    }

    /// Leaves no record. For a call that has only asked a question, and comes again with the answer.
    pub fn withdraw(mut self) {
        self.outcome = None;
    }

    fn summary(&self, outcome: Outcome) -> Summary {
        Summary {
            caller: shortened(self.caller.into(), MAX_NAME_BYTES).into_owned(),
            via: self.via,
            tool: if self.tool_exists { self.tool } else { "(unknown)" }.to_owned(),
            outcome,
            reason: self.reason.clone(),
            trace_id: text(self.trace_id),
            began: self.began,
            count: 1,
        }
    }

    fn line(&self, outcome: Outcome) -> String {
        let (time, trace) = (text(humantime::format_rfc3339_millis(clock::now())), text(self.trace_id));
        let name = |name| shortened(Cow::Borrowed(name), MAX_NAME_BYTES);
        let record = Record {
            v: VERSION,
            time: &time,
            caller: name(self.caller),
            via: self.via,
            client: self.client.map(name),
            role: self.role.map(name),
            source: self.source,
            tool: if self.tool_exists {
                name(self.tool)
            } else {
                shortened(self.redactor.scrub(self.tool), MAX_NAME_BYTES)
            },
            step: self.step.map(name),
            outcome,
            approved: self.approved,
            failed_rules: Cow::Borrowed(&self.failed_rules),
            arguments: self.arguments.as_deref(),
            method: self.request.as_ref().map(|(method, _)| method.as_str()),
            url: self.request.as_ref().map(|(_, url)| url.into()),
            status: self.status.map(|status| status.as_u16()),
            reason: self.reason.as_deref().map(Cow::Borrowed),
            duration_ms: self.began.elapsed().as_millis().try_into().unwrap_or(u64::MAX),
            trace_id: &trace,
            id: self.id,
            count: None,
            parent: self.parent,
        };
        record.line()
    }
}

impl Drop for AuditEntry<'_> {
    fn drop(&mut self) {
        let Some(outcome) = self.outcome else { return self.audit.activity.end(self.id, None) };
        tracing::debug!(outcome = outcome.name(), reason = self.reason.as_deref(), step = self.step, "ended");
        let record = self.line(outcome);
        let is_refusal = !self.has_acted && self.status.is_none() && outcome.is_refusal();
        if is_refusal && !self.audit.allows_refusal(self.caller, self.via, record.len()) {
            self.audit.count_refusal(self.summary(outcome));
        } else {
            self.audit.write(&record);
        }
        if self.step.is_none() {
            let tool = if self.tool_exists { self.tool } else { "(unknown)" };
            self.audit.metrics.count_call(tool, outcome.name(), self.began.elapsed());
            self.audit.activity.end(self.id, Some(record));
        }
    }
}

impl Summary {
    pub(super) fn line(&self) -> String {
        let record = Record {
            v: VERSION,
            time: &text(humantime::format_rfc3339_millis(clock::now())),
            caller: self.caller.as_str().into(),
            via: self.via,
            tool: self.tool.as_str().into(),
            outcome: self.outcome,
            reason: self.reason.as_deref().map(Cow::Borrowed),
            duration_ms: self.began.elapsed().as_millis().try_into().unwrap_or(u64::MAX),
            trace_id: &self.trace_id,
            id: new_id(),
            count: Some(self.count),
            ..Record::default()
        };
        record.line()
    }
}

/// It fits the integers of any JSON reader.
fn new_id() -> u64 {
    fastrand::u64(..1 << 53)
}

fn text(value: impl Display) -> String {
    let mut text = String::with_capacity(32);
    _ = write!(text, "{value}");
    text
}
