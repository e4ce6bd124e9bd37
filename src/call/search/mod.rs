//! Search mode: four tools that find, describe and call the others, which are too many to list.

mod coverage;
mod definitions;
mod lookup;

use serde_json::{Map, Value};

pub use self::coverage::instructions;
pub use self::definitions::SearchTool;
use super::{Call, Ending, Generation};
use crate::audit::Outcome;
use crate::reply::ToolResult;

impl Generation {
    pub(super) async fn call_search_tool(&self, tool: SearchTool, mut call: Call<'_>) -> Ending {
        // Some clients send null for each argument that the model left out.
        call.arguments.retain(|_, value| !value.is_null());
        let arguments = match tool.input().check(call.arguments) {
            Ok(arguments) => arguments,
            Err(problems) => return Ending::Done(ToolResult::error(self.secrets().scrub(&problems.to_string()))),
        };
        let text = |name: &str| arguments.get(name).and_then(Value::as_str).unwrap_or_default();
        let caller = call.context.caller;
        let found = match tool {
            SearchTool::Search => self.search(text("query"), arguments.get("limit"), caller).await,
            SearchTool::Describe => self.describe(text("name"), text("pointer"), caller),
            SearchTool::Read | SearchTool::Write => return self.pass_on(tool, Call { arguments, ..call }).await,
        };
        Ending::Done(match found {
            Ok(reply) => self.shaper().shape(reply, None, caller.owner().as_str()).await.result,
            Err(message) => ToolResult::error(self.secrets().scrub(&message)),
        })
    }

    /// Makes the call that `outer` holds. The gate and the audit see only that one.
    async fn pass_on(&self, through: SearchTool, mut outer: Call<'_>) -> Ending {
        let arguments = match outer.arguments.remove("arguments") {
            Some(Value::Object(arguments)) => arguments,
            _ => Map::new(),
        };
        let name = outer.arguments.get("name").and_then(Value::as_str).unwrap_or_default();
        let call = Call { tool: name, arguments, approval: outer.approval, context: outer.context };
        // A client may have approved `call_read_tool` for good.
        let writes = self.find_visible(name, call.context.caller).is_some_and(|tool| !tool.attributes.effect.is_read());
        if writes && through == SearchTool::Read {
            return self.refuse_write(&call);
        }
        match self.recorded(call).await {
            // The tool that the client called does exist, and only a result reaches the model.
            Ending::UnknownTool(message) => {
                Ending::Done(ToolResult::error(self.secrets().scrub(&lookup::unknown(&message))))
            }
            ending => ending,
        }
    }

    fn refuse_write(&self, call: &Call<'_>) -> Ending {
        let Call { tool, arguments, context, .. } = call;
        let sensitive = self.sensitive(tool, self.catalog().find(tool));

        self.audit().entry(&context.attempt(tool, arguments, sensitive)).finish(Outcome::Invalid);
        Ending::Done(ToolResult::error(format!("`{tool}` may change data, so it is called with call_write_tool.")))
    }
}
