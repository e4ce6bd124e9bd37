//! `read_result`, by which a model gets the rest of a result that was trimmed.

use std::sync::{Arc, LazyLock};

use serde_json::value::to_raw_value;
use serde_json::{Map, Value, json};

use super::files::{self, FileError};
use super::prepare::take_selection;
use super::{Call, CallError, Client, Context, Failure};
use crate::audit::Outcome;
use crate::catalog::{Definition, Input};
use crate::config::Effect;
use crate::reply::{ReadOptions, Reply, ToolResult};

pub const NAME: &str = "read_result";
const SAVE: &str = "save";

static INPUT: LazyLock<Input> = LazyLock::new(|| Input::new(schema()));

pub fn definition(context: &Context) -> Arc<Definition> {
    let mut schema = schema();
    if context.generation.config().files.is_some() {
        schema["properties"][SAVE] = json!({"type": "string", "description": "New file to save all of it in"});
    }
    Arc::new(Definition {
        name: NAME.into(),
        title: None,
        description: "Reads more of a result that was trimmed, without calling the service again.".into(),
        input_schema: to_raw_value(&schema).unwrap_or_default(),
        output_schema: None,
        effect: Effect::Read,
        idempotent: true,
    })
}

fn schema() -> Value {
    json!({
        "type": "object",
        "properties": {
            "handle": {"type": "string", "description": "The res_… in the result's note"},
            "select": {"type": "string", "description": "JMESPath that picks from its JSON or CSV"},
            "offset": {"type": "integer", "minimum": 0, "description": "Items of an array, or characters of text, to skip"},
            "find": {"type": "string", "maxLength": 200, "description": "Gives only the lines or items with these words"},
        },
        "required": ["handle"],
    })
}

/// No policy is asked: a caller can read only what one of its own calls has brought.
pub async fn run(Call { arguments, context, client, .. }: Call<'_>) -> Result<ToolResult, Failure> {
    let mut entry = context.audit_entry(NAME, &arguments, &[]);
    match read(arguments, context, client).await {
        Ok(result) if result.is_error => {
            entry.reason("the handle is unknown, or the selection or the offset does not fit the result");
            entry.finish(Outcome::Failed);
            Ok(result)
        }
        Ok(result) => {
            entry.finish(Outcome::Ok);
            Ok(result)
        }
        Err(error) => {
            error.record(entry);
            Err(Failure::new(error, context))
        }
    }
}

async fn read(
    mut arguments: Map<String, Value>,
    context: &Context,
    client: &dyn Client,
) -> Result<ToolResult, CallError> {
    let destination = files::take_destination(&mut arguments, SAVE, context)?;
    let mut arguments = INPUT.check(arguments)?;
    let selection = take_selection(&mut arguments, "select")?;
    let handle = arguments.get("handle").and_then(Value::as_str).unwrap_or_default().trim();
    // A whole number that does not fit is past the end of any result.
    let offset = arguments.get("offset").filter(|offset| !offset.is_null());
    let offset = offset.map(|offset| offset.as_u64().and_then(|offset| offset.try_into().ok()).unwrap_or(usize::MAX));
    let find = arguments.get("find").and_then(Value::as_str).filter(|words| !words.trim().is_empty());
    let _slot = context.slot()?;
    context.recall(handle).await;
    if let Some(destination) = destination {
        let is_unused = |value: &Value| value.is_null() || *value == 0 || *value == "";
        if let Some((other, _)) = arguments.iter().find(|(name, value)| *name != "handle" && !is_unused(value)) {
            return Err(FileError::Partial(other.clone()).into());
        }
        let (shaper, owner) = (context.generation.shaper(), context.kept_owner());
        let mut reply = Reply::default();
        let whole = shaper.whole(owner.as_str(), handle).ok_or(FileError::UnknownHandle)?;
        let _memory = context.memory.reserve(2 * whole.size()).await.map_err(CallError::Memory)?;
        reply.body = Arc::unwrap_or_clone(whole);
        let saved = files::save_selected(reply, selection, destination, context).await?;
        return Ok(shaper.shape(saved, None, owner.as_str()).await.result);
    }
    let options = ReadOptions { selection, offset, find: find.map(str::to_owned) };
    Ok(context
        .generation
        .shaper_for(client)
        .drawing_on(&context.memory)
        .read(context.kept_owner().as_str(), handle, options)
        .await)
}
