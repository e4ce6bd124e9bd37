//! A reply's last steps on its way to the model, and `read_result`, by which the model gets the rest of it.

use std::sync::{Arc, LazyLock};

use serde_json::value::to_raw_value;
use serde_json::{Map, Value, json};

use super::{Context, Generation, Stop};
use crate::audit::Outcome;
use crate::catalog::{Definition, Input};
use crate::config::Effect;
use crate::gate::Caller;
use crate::reply::{Reply, Selection, Shaped, ToolResult};

pub const READ_RESULT: &str = "read_result";

static INPUT: LazyLock<Input> = LazyLock::new(|| Input::new(schema()));

pub static DEFINITION: LazyLock<Arc<Definition>> = LazyLock::new(|| {
    Arc::new(Definition {
        name: READ_RESULT.into(),
        title: None,
        description: "Reads more of a result that was trimmed, without calling the service again.".into(),
        input_schema: to_raw_value(&schema()).unwrap_or_default(),
        output_schema: None,
        effect: Effect::Read,
        idempotent: true,
    })
});

fn schema() -> Value {
    json!({
        "type": "object",
        "properties": {
            "handle": {"type": "string", "description": "The res_… in the result's note"},
            "select": {"type": "string", "description": "JMESPath that picks from it"},
            "offset": {"type": "integer", "minimum": 0, "description": "Items of an array, or characters of text, to skip"},
        },
        "required": ["handle"],
    })
}

impl Generation {
    pub(super) async fn deliver(
        &self,
        reply: Reply,
        selection: Option<&Selection>,
        context: Context<'_>,
    ) -> Result<ToolResult, Stop> {
        let succeeded = !reply.is_error();
        let Shaped { mut result, oversize } =
            self.shaper().shape(reply, selection, context.caller.owner().as_str()).await;
        if let Some(oversize) = oversize {
            result = Box::pin(self.summarize(oversize, context.client)).await.unwrap_or(result);
        }
        if succeeded && result.is_error {
            // The service did its part, and the record has to say so.
            return Err(Stop::Refused(Outcome::Ok, result.into_text()));
        }
        Ok(result)
    }

    /// No policy is asked: a caller can read only what one of its own calls has brought.
    pub(super) async fn read_result(&self, arguments: Map<String, Value>, caller: &Caller) -> Result<ToolResult, Stop> {
        let mut arguments = INPUT.check(arguments).map_err(Stop::invalid)?;
        let selection = take_selection(&mut arguments, "select")?;
        let handle = arguments.get("handle").and_then(Value::as_str).unwrap_or_default().trim();
        // A whole number that does not fit is past the end of any result.
        let offset = arguments.get("offset").filter(|offset| !offset.is_null());
        let offset =
            offset.map(|offset| offset.as_u64().and_then(|offset| offset.try_into().ok()).unwrap_or(usize::MAX));
        let _slot = self.gate().slot()?;
        Ok(self.shaper().read(caller.owner().as_str(), handle, selection, offset).await)
    }
}

/// An expression that does not parse is refused before anything is sent.
pub fn take_selection(arguments: &mut Map<String, Value>, name: &str) -> Result<Option<Selection>, Stop> {
    match arguments.shift_remove(name) {
        None | Some(Value::Null) => Ok(None),
        Some(Value::String(source)) if source.trim().is_empty() => Ok(None),
        Some(Value::String(source)) => {
            Selection::parse(&source).map(Some).map_err(|error| Stop::invalid(format!("`{name}` {error}.")))
        }
        Some(_) => Err(Stop::invalid(format!("`{name}` must be a string that holds a JMESPath expression."))),
    }
}
