//! A message's arguments into a tree, which can take a hundred times their size.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::search::SearchTool;
use super::{CallError, Context, Failure, ScriptTool, read_result};
use crate::json::tree_size;
use crate::memory::{OutOfMemory, Reservation};

/// What any call takes: its state, its record and its connection to the service.
const CALL_SIZE: usize = 48 << 10;
/// Arguments up to these sizes are read and validated in about the time that the rest of a call takes.
const MAX_LIGHT_TEXT: usize = 32 << 10;
const MAX_LIGHT_TREE: usize = 64 << 10;

/// A JSON object, as it came.
#[derive(Default)]
pub struct RawArguments(Option<Box<RawValue>>);

impl RawArguments {
    pub fn new(object: Option<&RawValue>) -> Self {
        Self(object.map(ToOwned::to_owned))
    }

    /// Whether their call would hold up the others of its thread.
    pub fn are_heavy(&self) -> bool {
        self.text().len() > MAX_LIGHT_TEXT || tree_size(self.text().as_bytes()) > MAX_LIGHT_TREE
    }

    /// The tree, and the memory that the call has to hold. A refusal is recorded.
    pub async fn read(self, tool: &str, context: &Context) -> Result<(Map<String, Value>, Reservation), Failure> {
        let refused = |error: CallError| {
            let mut entry = context.audit_entry(tool, &self.outline(), &[]);
            if !context.has_tool(tool) {
                entry.names_no_tool();
            }
            error.record(entry);
            Failure::new(error, context)
        };
        if self.are_heavy()
            && let Some(stand_in) = self.stand_in(tool, context)
        {
            return Ok((stand_in, context.memory.empty()));
        }
        let memory = reserve(self.text(), tool, context).await.map_err(|cause| refused(CallError::Memory(cause)))?;
        let arguments = serde_json::from_str(self.text()).map_err(|cause| refused(CallError::Unreadable(cause)))?;
        Ok((arguments, memory))
    }

    /// Where the call is sure to be refused whatever its arguments, what takes their place up to that refusal.
    fn stand_in(&self, tool: &str, context: &Context) -> Option<Map<String, Value>> {
        #[derive(Deserialize)]
        struct Inner {
            name: String,
        }

        let search_tool = SearchTool::named(tool).filter(|tool| tool.is_served(&context.generation));
        let Some(outer @ (SearchTool::Read | SearchTool::Write)) = search_tool else {
            return (!context.has_tool(tool)).then(|| self.outline());
        };
        let Inner { name } = serde_json::from_str(self.text()).ok()?;
        let is_allowed = context
            .find(&name)
            .is_some_and(|inner| inner.attributes.effect.is_read() || matches!(outer, SearchTool::Write));
        (!is_allowed && name != read_result::NAME)
            .then(|| Map::from_iter([("name".into(), name.into()), ("arguments".into(), self.outline().into())]))
    }

    /// For the record.
    fn outline(&self) -> Map<String, Value> {
        Map::from_iter([("…".into(), format!("{} bytes, not read", self.text().len()).into())])
    }

    fn text(&self) -> &str {
        self.0.as_deref().map_or("{}", RawValue::get)
    }
}

/// A message is held as it came, as a tree and as a request, which may be longer for its encoding.
pub fn message_cost(size: usize) -> usize {
    size.saturating_mul(4)
}

/// For a call with this text of arguments, which is itself counted with its message.
pub(super) async fn reserve(arguments: &str, tool: &str, context: &Context) -> Result<Reservation, OutOfMemory> {
    // A mapping copies the arguments into each request.
    let copies = if context.find(tool).is_some_and(|tool| tool.workflow().is_some()) { 2 } else { 1 };
    context.memory.reserve(tree_size(arguments.as_bytes()).saturating_mul(copies).saturating_add(CALL_SIZE)).await
}

impl Context {
    /// Whether the caller may call a tool of this name, built-in ones included.
    pub fn has_tool(&self, tool: &str) -> bool {
        self.find(tool).is_some()
            || tool == read_result::NAME
            || SearchTool::named(tool).is_some_and(|tool| tool.is_served(&self.generation))
            || ScriptTool::named(tool).is_some_and(|tool| self.generation.config().scripts && tool.is_offered(self))
    }
}
