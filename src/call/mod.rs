//! The only way to a service. Tools, resources, workflows, scripts and dry runs all take one pipeline:
//!
//! 1. `prepare` checks the caller, the arguments and the rules, and builds the request. Every refusal is here.
//! 2. `approve` asks a person about that very request, where the configuration calls for it.
//! 3. `execute` spends quota, adds credentials, sends and retries. It gives the whole reply, masked.
//! 4. `present` selects from the reply, and fits it into the model's budget.
//!
//! The order matters: nobody is asked about a call that would be refused, and only a call that is valid and approved
//! spends any quota.

mod approve;
mod arguments;
mod client;
mod context;
mod error;
mod excerpt;
mod execute;
mod files;
mod generation;
mod kept;
mod overview;
mod placeholders;
mod prepare;
mod present;
mod read_result;
mod request;
mod resources;
mod rules;
mod scripts;
mod search;
mod span;
mod state;
mod workflow;

use serde_json::{Map, Value};
use tracing::Instrument;

pub use self::arguments::{RawArguments, message_cost};
pub use self::client::{Answer, Approval, Client, LogLevel, Unattended};
pub use self::context::Context;
pub use self::error::{CallError, Failure};
pub use self::generation::{Api, Current, Generation, GenerationError};
pub use self::overview::instructions;
use self::prepare::{Target, prepare};
pub use self::present::{Executed, Summaries, SummaryCounts};
pub use self::resources::{Contents, Resource, read_resource, resource_templates, resources};
pub use self::scripts::ScriptTool;
use self::search::SearchTool;
pub use self::state::State;
use crate::audit::Stage;
use crate::reply::ToolResult;

/// A call as it arrives. Dropping its future cancels it, and aborts its request.
pub struct Call<'a> {
    pub tool: &'a str,
    pub arguments: Map<String, Value>,
    /// The answer to a question that an earlier try of this call ended in.
    pub approval: Option<Approval>,
    pub access: Access,
    /// The audit id of the script that makes the call.
    pub parent: Option<u64>,
    /// The URL that an earlier reply to this same call gave for its next page.
    pub next_link: Option<&'a str>,
    pub context: &'a Context,
    pub client: &'a dyn Client,
}

/// What a call may do, beside what its caller may.
#[derive(Clone, Copy)]
pub enum Access {
    Full,
    /// It comes through a tool that only reads, which a client may have approved for good.
    ReadOnly {
        tool_for_writes: &'static str,
    },
}

/// Who gets a call's reply. A file that is too large for a model is saved, and a program is given it.
#[derive(Clone, Copy, PartialEq)]
enum Audience {
    Model,
    Program,
}

impl<'a> Call<'a> {
    pub fn new(tool: &'a str, arguments: Map<String, Value>, context: &'a Context, client: &'a dyn Client) -> Self {
        Self { tool, arguments, approval: None, access: Access::Full, parent: None, next_link: None, context, client }
    }

    /// Calls any tool that a client is shown.
    pub async fn run(self) -> Result<ToolResult, Failure> {
        let context = self.context;
        let outcome = self.route().await;
        context.share_kept().await;
        outcome
    }

    async fn route(self) -> Result<ToolResult, Failure> {
        let generation = &self.context.generation;
        if let Some(tool) = ScriptTool::named(self.tool).filter(|_| generation.config().scripts) {
            return Box::pin(scripts::run(tool, self)).await;
        }
        match SearchTool::named(self.tool).filter(|tool| tool.is_served(generation)) {
            Some(tool) => Box::pin(search::run(tool, self)).await,
            None => self.run_directly().await,
        }
    }

    async fn run_directly(self) -> Result<ToolResult, Failure> {
        if self.tool == read_result::NAME {
            return Box::pin(read_result::run(self)).await;
        }
        let target = Target::tool(self.tool, self.context);
        Ok(self.pipeline(target, Audience::Model).await?.present().await)
    }

    /// Takes one of the catalog's tools as far as its whole reply.
    pub async fn execute(self) -> Result<Executed<'a>, Failure> {
        let target = Target::tool(self.tool, self.context);
        self.pipeline(target, Audience::Program).await
    }

    /// What would be sent, as curl commands. It is refused as the call would be, but leaves no record.
    pub fn dry_run(self) -> Result<String, Failure> {
        let Self { tool, arguments, access, context, .. } = self;
        let prepared = prepare(Target::tool(tool, context), arguments, access, context);
        prepared.map(|prepared| prepared.curl(context)).map_err(|error| Failure::new(error, context))
    }

    /// However the call ends, and also where it is dropped half way, it leaves its record.
    async fn pipeline(self, target: Target<'a>, audience: Audience) -> Result<Executed<'a>, Failure> {
        let Self { tool, arguments, approval, access, parent, next_link, context, client } = self;
        let span = tracing::debug_span!("call", tool = target.name(), caller = context.caller.name(), trace_id = %context.trace.id());
        let mut entry = context.audit_entry(tool, &arguments, target.sensitive());
        entry.parent(parent);
        let stages = async {
            context.recall_files(&arguments).await;
            let mut prepared = prepare(target, arguments, access, context)?;
            next_link.map(|link| prepared.follow(link, context)).transpose()?;
            prepared.record(&mut entry);
            if let Some(subject) = &prepared.needs_approval {
                entry.reached(Stage::Waiting);
                Box::pin(approve::approve(&prepared.question(context), subject, approval, context, client)).await?;
                entry.approved();
            }
            let slot = context.slot()?;
            entry.reached(Stage::Running);
            let (reply, selection) = prepared.execute(audience, context, client, &mut entry).await?;
            Ok::<_, CallError>((reply, selection, slot))
        };
        match stages.instrument(span.clone()).await {
            Ok((reply, selection, slot)) => Ok(Executed { reply, selection, slot, entry, span, context, client }),
            Err(error) => {
                span.in_scope(|| error.record(entry));
                Err(Failure::new(error, context))
            }
        }
    }
}
