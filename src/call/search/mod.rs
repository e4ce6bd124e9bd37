//! Search mode: four tools that find, describe and call the others, which are too many to list.

mod abridge;
mod coverage;
mod definitions;
mod lookup;

use serde_json::{Map, Value};

pub use self::coverage::instructions;
pub use self::definitions::{SearchTool, definitions};
use super::{Access, Call, CallError, Failure};
use crate::reply::ToolResult;

pub async fn run(tool: SearchTool, call: Call<'_>) -> Result<ToolResult, Failure> {
    let hint = if call.context.generation.is_searched() { " search_tools finds tools by what they do." } else { "" };
    match dispatch(tool, call).await {
        // The tool that the client called does exist, and only a result reaches the model.
        Err(Failure { error: CallError::UnknownTool { .. }, text }) => Ok(ToolResult::error(format!("{text}{hint}"))),
        result => result,
    }
}

async fn dispatch(tool: SearchTool, mut call: Call<'_>) -> Result<ToolResult, Failure> {
    let context = call.context;
    let mut shaper = context.generation.shaper_for(call.client);
    // Some clients send null for each argument that the model left out.
    call.arguments.retain(|_, value| !value.is_null());
    let mut given = tool.input().check(call.arguments).map_err(|problems| Failure::new(problems.into(), context))?;
    let arguments = if let Some(Value::Object(arguments)) = given.remove("arguments") { arguments } else { Map::new() };
    let text = |name: &str| given.get(name).and_then(Value::as_str).unwrap_or_default();
    // The gate and the audit see only the call that is passed on.
    let inner = Call { tool: text("name"), arguments, ..call };
    let reply = match tool {
        SearchTool::Search => lookup::search(text("query"), given.get("limit"), context).await,
        SearchTool::Describe => {
            shaper = shaper.with_budget(shaper.budget().min(lookup::MAX_DESCRIPTION_SIZE));
            lookup::describe(text("name"), text("pointer"), shaper.budget(), context)
        }
        SearchTool::Write => return inner.run_directly().await,
        SearchTool::Read => {
            let access = Access::ReadOnly { tool_for_writes: SearchTool::Write.name() };
            return Call { access, ..inner }.run_directly().await;
        }
    };
    let reply = reply.map_err(|error| Failure::new(error, context))?;
    Ok(shaper.shape(reply, None, context.kept_owner().as_str()).await.result)
}
