//! Who is calling, and which tools they see. Listing, searching and calling all ask here, so they cannot disagree.

use std::net::IpAddr;
use std::sync::{Arc, Weak};

use http::HeaderMap;
use serde_json::{Map, Value};

use super::prepare::Target;
use super::{Api, CallError, Failure, Generation, read_result, scripts, search};
use crate::audit::{Attempt, AuditEntry};
use crate::catalog::{Definition, Tool, Workflow};
use crate::config::ToolAttributes;
use crate::credentials::CallerContext;
use crate::gate::{CallSlot, Caller, Limited, Owner};
use crate::memory::{Reservation, Share};
use crate::metrics::Shed;
use crate::reply::Masks;
use crate::text::nearest::did_you_mean;
use crate::upstream::Trace;

/// How much of an unknown name an error repeats, in characters.
const MAX_NAME_LENGTH: usize = 100;

/// The `tool` in the record of a reload. No tool can have this name.
const RELOAD: &str = "(reload)";

/// A transport makes one for each message, and every stage reads it.
#[derive(Clone)]
pub struct Context {
    /// The one that admitted the caller. The request ends on it, whatever is reloaded meanwhile.
    pub generation: Arc<Generation>,
    pub caller: Caller,
    /// Those of the caller's HTTP request, which may hold a credential of its own.
    pub headers: Option<Arc<HeaderMap>>,
    /// The address that the caller's HTTP request came from.
    pub source: Option<IpAddr>,
    pub trace: Trace,
    pub memory: Share,
    /// The memory of the message, which whatever outlasts its dispatch has to hold.
    pub message: Weak<Reservation>,
}

pub struct Listing {
    /// Within a generation, listings with one id have the same definitions.
    pub id: u64,
    pub definitions: Vec<Arc<Definition>>,
}

impl Context {
    pub fn new(generation: Arc<Generation>, caller: Caller, headers: Option<Arc<HeaderMap>>, trace: Trace) -> Self {
        Self {
            memory: generation.share_of(&caller),
            message: Weak::new(),
            generation,
            caller,
            headers,
            source: None,
            trace,
        }
    }

    /// For whoever started the process: the client on stdio, or the user of a command.
    pub fn local(generation: Arc<Generation>) -> Self {
        let caller = generation.identity().local();
        Self::new(generation, caller, None, Trace::new())
    }

    /// Whether the caller is the one who started the process, as on stdio.
    pub(super) fn is_local(&self) -> bool {
        self.caller.owner() == self.generation.identity().local().owner()
    }

    /// For the operator at the console.
    pub fn admin(generation: Arc<Generation>) -> Self {
        let caller = generation.identity().admin();
        Self::new(generation, caller, None, Trace::new())
    }

    /// What `tools/list` gives.
    pub fn listing(&self) -> Listing {
        let is_searched = self.generation.is_searched();
        let mut definitions = search::definitions(self);
        let listed = self.tools().filter(|tool| !is_searched || tool.workflow().is_some());
        definitions.extend(listed.map(|tool| Arc::clone(&tool.definition)));
        if self.generation.config().scripts {
            definitions.extend(scripts::definitions(self));
        }
        if !definitions.is_empty() {
            definitions.push(read_result::definition(self));
        }
        Listing { id: self.caller.policy_id(), definitions }
    }

    pub fn tools(&self) -> impl Iterator<Item = &Tool> + Clone {
        self.generation.catalog().tools.iter().filter(|tool| self.may_call(tool))
    }

    pub(super) fn find(&self, name: &str) -> Option<&Tool> {
        self.generation.catalog().find(name).filter(|tool| self.may_call(tool))
    }

    /// The names that a tool's schema marks as secret, at any depth.
    pub fn marked_sensitive<'a>(&'a self, tool: &'a str) -> &'a [String] {
        Target::tool(tool, self).sensitive()
    }

    /// Each API with the caller's tools in it. One of which it may use nothing is left out.
    pub(super) fn apis(&self) -> Vec<(&Api, Vec<&Tool>)> {
        let tools_in = |id| self.tools().filter(|tool| tool.api == id).collect::<Vec<_>>();
        let apis = self.generation.apis().iter().map(|api| (api, tools_in(api.settings.id)));
        apis.filter(|(_, tools)| !tools.is_empty()).collect()
    }

    pub fn may_call(&self, tool: &Tool) -> bool {
        self.may_run(&tool.attributes, tool.workflow())
    }

    /// One forbidden step forbids the whole, whether or not a call would come to it.
    pub(super) fn may_run(&self, attributes: &ToolAttributes, workflow: Option<&Workflow>) -> bool {
        self.caller.may_call(attributes)
            && workflow.into_iter().flat_map(Workflow::endpoints).all(|step| self.caller.may_step(&step.attributes))
    }

    /// For the operator: why the caller's policy hides this tool from it.
    pub fn why_hidden(&self, tool: &Tool) -> Option<String> {
        let (policy, mut steps) = (self.caller.policy(), tool.workflow().into_iter().flat_map(Workflow::endpoints));
        policy.forbids_call(&tool.attributes).map(|why| why.to_string()).or_else(|| {
            steps.find_map(|step| {
                Some(format!("{}, and it needs {}", policy.forbids_step(&step.attributes)?, step.operation.place()))
            })
        })
    }

    pub(super) fn needs_confirmation(&self, attributes: &ToolAttributes) -> bool {
        self.generation.gate().needs_confirmation(&self.caller, attributes)
    }

    pub(super) fn kept_owner(&self) -> Owner {
        self.generation.gate().kept_owner(&self.caller)
    }

    pub(super) fn masks(&self) -> Masks {
        self.generation.gate().masks(&self.caller)
    }

    /// `changes` has the names of tools, by what has happened to them.
    pub fn record_reload(&self, changes: &Map<String, Value>) {
        self.audit_entry(RELOAD, changes, &[]).finish_uncounted();
    }

    /// The hint names only a tool that the caller sees.
    pub(super) fn unknown_tool(&self, name: &str, is_hidden: bool) -> CallError {
        let hint = did_you_mean(name, self.tools().map(|tool| tool.definition.name.as_str()));
        CallError::UnknownTool { name: name.chars().take(MAX_NAME_LENGTH).collect(), hint, is_hidden }
    }

    /// A place among the calls in flight.
    pub(super) fn slot(&self) -> Result<CallSlot<'_>, Limited> {
        let slot = self.generation.gate().slot(self.memory.account());
        slot.inspect_err(|_| self.generation.state().metrics.count_shed(Shed::InFlight))
    }

    /// Runs `work`, unless reloads leave its generation so far behind that it has to be freed.
    pub async fn unless_evicted<T>(
        &self,
        work: impl Future<Output = Result<T, Failure>> + Unpin,
    ) -> Result<T, Failure> {
        tokio::select! {
            biased;
            outcome = work => outcome,
            () = self.generation.evicted() => Err(Failure::new(CallError::Evicted, self)),
        }
    }

    /// Opens the record of a call. Dropped unfinished, it says `cancelled`.
    pub(super) fn audit_entry<'a>(
        &'a self,
        tool: &'a str,
        arguments: &Map<String, Value>,
        sensitive: &'a [String],
    ) -> AuditEntry<'a> {
        let (caller, headers) = (&self.caller, self.headers.as_deref());
        self.generation.audit().entry(&Attempt {
            caller: caller.name(),
            via: caller.via(),
            client: caller.client(),
            role: caller.role(),
            source: self.source,
            token: caller.issued_token(),
            headers,
            tool,
            arguments,
            sensitive,
            trace: self.trace,
        })
    }

    pub(super) fn who(&self) -> CallerContext<'_> {
        CallerContext {
            entry: self.caller.configured_name(),
            token: self.caller.token(),
            headers: self.headers.as_deref(),
            claims: Some(self.caller.claims()),
            person: self.caller.person(),
            refused: None,
        }
    }
}
