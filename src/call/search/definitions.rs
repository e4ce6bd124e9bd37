//! How the tools of search mode are listed.

use std::sync::{Arc, LazyLock};

use serde_json::{Value, json};

use super::coverage::coverage;
use crate::call::{Context, Generation};
use crate::catalog::{Definition, Input, schema};
use crate::config::Effect;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SearchTool {
    Search,
    Describe,
    Read,
    Write,
}

impl SearchTool {
    const ALL: [Self; 4] = [Self::Search, Self::Describe, Self::Read, Self::Write];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|tool| tool.name() == name)
    }

    /// A script needs the shapes of replies, so with scripts direct mode has `describe_tool` too.
    pub fn is_served(self, generation: &Generation) -> bool {
        generation.is_searched() || (self == Self::Describe && generation.config().scripts)
    }

    /// The one through which a tool with this effect is called.
    pub(super) fn for_effect(effect: Effect) -> Self {
        if effect.is_read() { Self::Read } else { Self::Write }
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Search => "search_tools",
            Self::Describe => "describe_tool",
            Self::Read => "call_read_tool",
            Self::Write => "call_write_tool",
        }
    }

    fn title_and_description(self) -> (&'static str, &'static str) {
        match self {
            Self::Search => (
                "Search tools",
                "Finds the tools for a task, best first, with their arguments (`?` marks an optional one) and the tools \
                 that supply the ids they need.",
            ),
            Self::Describe => (
                "Describe a tool",
                "Gives a tool's description, the schema of its arguments and the shape of its reply.",
            ),
            Self::Read => ("Call a tool that reads", "Calls a tool from search_tools that only reads."),
            Self::Write => {
                ("Call a tool that writes", "Calls a tool from search_tools that may change or delete data.")
            }
        }
    }

    fn schema(self) -> Value {
        let text = |description: &str| json!({"type": "string", "description": description});
        let name = text("As search_tools gives it");
        let (required, properties) = match self {
            Self::Search => {
                let limit = json!({"type": "integer", "minimum": 1, "description": "Default 10, at most 50"});
                ("query", json!({"query": text("The task, in plain words"), "limit": limit}))
            }
            Self::Describe => {
                let pointer =
                    text("Opens a part that was not shown, such as /inputSchema/properties/owner or /reply/owner");
                ("name", json!({"name": text("The tool's name"), "pointer": pointer}))
            }
            Self::Read | Self::Write => {
                let description =
                    "The tool's arguments. Add `_select`, a JMESPath expression, to pick from a JSON reply.";
                let arguments = json!({"type": "object", "additionalProperties": true, "description": description});
                ("name", json!({"name": name, "arguments": arguments}))
            }
        };
        json!({"type": "object", "properties": properties, "required": [required]})
    }

    pub(super) fn input(self) -> &'static Input {
        static INPUTS: LazyLock<[Input; 4]> = LazyLock::new(|| SearchTool::ALL.map(|tool| Input::new(tool.schema())));
        &INPUTS[self as usize]
    }
}

/// Those that are served, less `call_write_tool` for a caller who has no write to call.
pub fn definitions(context: &Context) -> Vec<Arc<Definition>> {
    let strongest = context.tools().map(|tool| tool.attributes.effect).max().unwrap_or(Effect::Read);
    let offered = SearchTool::ALL.into_iter().filter(|&tool| tool != SearchTool::Write || !strongest.is_read());
    let offered = offered.filter(|tool| tool.is_served(&context.generation));
    let definitions = offered.map(|tool| {
        let (title, description) = tool.title_and_description();
        let coverage = if tool == SearchTool::Search { coverage(context) } else { String::new() };
        Definition {
            name: tool.name().to_owned(),
            title: Some(title.to_owned()),
            description: format!("{description}{coverage}"),
            input_schema: schema::listed(&tool.schema(), context.generation.config().tools.dialect),
            output_schema: None,
            effect: if tool == SearchTool::Write { strongest } else { Effect::Read },
            idempotent: tool != SearchTool::Write,
        }
    });
    definitions.map(Arc::new).collect()
}
