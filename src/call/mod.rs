//! The only way to a service. This file is a call's whole life; each stage lives beside it.

mod client;
mod confirm;
mod detour;
mod excerpt;
mod exchange;
mod generation;
mod listing;
mod offers;
mod overview;
mod preview;
mod results;
mod retry;
mod search;
mod state;
mod steps;
mod stop;
mod summary;

use serde_json::{Map, Value};

pub use self::client::{Answer, Approval, Client, Context, LogLevel};
pub use self::generation::{Api, Current, Generation, GenerationError};
pub use self::offers::{Contents, Resource, ResourceError};
use self::results::{READ_RESULT, take_selection};
use self::search::SearchTool;
pub use self::state::State;
use self::steps::Job;
use self::stop::Stop;
pub use self::summary::{Summaries, SummaryCounts};
use crate::audit::{AuditEntry, Outcome};
use crate::catalog::{Action, SELECT, Tool};
use crate::reply::ToolResult;

pub struct Call<'a> {
    pub tool: &'a str,
    pub arguments: Map<String, Value>,
    /// The answer to a question that an earlier try of this call ended in.
    pub approval: Option<Approval>,
    pub context: Context<'a>,
}

pub enum Ending {
    Done(ToolResult),
    /// The client has to ask its user, and call again with `state` and the answer.
    NeedsApproval {
        question: String,
        state: String,
    },
    UnknownTool(String),
    BadApproval(String),
}

impl Generation {
    pub async fn call(&self, call: Call<'_>) -> Ending {
        if let Some(tool) = SearchTool::named(call.tool).filter(|_| self.is_searched()) {
            return Box::pin(self.call_search_tool(tool, call)).await;
        }
        self.recorded(call).await
    }

    /// However the call ends, and also where it is dropped half way, it leaves its record.
    async fn recorded(&self, call: Call<'_>) -> Ending {
        let tool = self.catalog().find(call.tool);
        let mut entry =
            self.audit().entry(&call.context.attempt(call.tool, &call.arguments, self.sensitive(call.tool, tool)));
        match self.run(tool, call, &mut entry).await {
            Ok(result) => {
                entry.finish(if result.is_error { Outcome::Failed } else { Outcome::Ok });
                Ending::Done(result)
            }
            Err(stop) => stop.end(entry, self.secrets()),
        }
    }

    /// The order matters. Permission comes first, so that an error tells nothing of a hidden tool. A person is asked
    /// about the very request that would be sent, and only a call that is valid and approved spends any quota.
    async fn run(&self, tool: Option<&Tool>, call: Call<'_>, entry: &mut AuditEntry<'_>) -> Result<ToolResult, Stop> {
        let Call { tool: name, mut arguments, approval, context } = call;
        if name == READ_RESULT {
            return Box::pin(self.read_result(arguments, context.caller)).await;
        }
        let tool = self.permit(name, tool, context.caller)?;
        let to_approve = self.to_approve(name, &tool.attributes, tool.workflow(), context.caller, &arguments);
        let selection = take_selection(&mut arguments, SELECT)?;
        let reply = match &tool.action {
            Action::Mapped(workflow) => {
                let job =
                    Job { workflow, attributes: &tool.attributes, api: tool.api, arguments, to_approve, approval };
                Box::pin(self.perform(job, context, entry)).await?
            }
            Action::Operation(endpoint) => {
                self.api(endpoint.api).credentials.admit(&endpoint.operation, context.who())?;
                let request = self.build(endpoint, arguments)?;
                entry.request(&request);
                if let Some(subject) = to_approve {
                    let question = confirm::question(name, &confirm::show(&request));
                    Box::pin(self.confirm(&subject, &question, approval, context, entry)).await?;
                }
                let _slot = self.gate().slot()?;
                self.exchange(&tool.attributes, endpoint, request, context, entry).await?
            }
        };
        self.deliver(reply, selection.as_ref(), context).await
    }
}
