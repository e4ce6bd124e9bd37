//! How the two tools are listed. Their descriptions are all that a model learns of the vocabulary.

use std::sync::{Arc, LazyLock};

use serde_json::{Value, json};

use crate::call::Context;
use crate::catalog::{Definition, Input, SAVE, schema};
use crate::config::Effect;

const READ_DESCRIPTION: &str = "\
Runs JavaScript that calls the read tools, and gives only what it returns. Use it to total, filter, join or poll.
`await tools.NAME(args)`: the whole reply. A failure throws, with `status` and `body`.
`await request(name, args)`: {status, headers, body}.
`pages(name, args)`: the items of every page.
`await kept(handle)`, `await sleep(ms)`, `console.log()`.
No TypeScript, import or fetch. describe_tool shows a reply's shape. Example:
let sum = 0; for await (const t of pages(\"list_tickets\", {})) sum += t.minutes; return sum";

const WRITE_DESCRIPTION: &str = "\
Like run_read_script, but it may also call tools that change or delete data. A failure lists the writes made. Example:
await Promise.all([4, 7].map(id => tools.delete_ticket({id}))); return \"done\"";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ScriptTool {
    Read,
    Write,
}

impl ScriptTool {
    const ALL: [Self; 2] = [Self::Read, Self::Write];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|tool| tool.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "run_read_script",
            Self::Write => "run_write_script",
        }
    }

    /// A caller gets the tool only if it has something to call with it.
    pub fn is_offered(self, context: &Context) -> bool {
        context.tools().any(|tool| self == Self::Read || !tool.attributes.effect.is_read())
    }

    fn schema(self) -> Value {
        let mut properties = json!({"code": {"type": "string", "description": "The body of an async function"}});
        if self == Self::Write {
            properties["dry_run"] =
                json!({"type": "boolean", "description": "Reads run. Writes are listed, and give null."});
        }
        json!({"type": "object", "properties": properties, "required": ["code"]})
    }

    pub(super) fn input(self) -> &'static Input {
        static INPUTS: LazyLock<[Input; 2]> = LazyLock::new(|| ScriptTool::ALL.map(|tool| Input::new(tool.schema())));
        &INPUTS[self as usize]
    }
}

pub fn definitions(context: &Context) -> impl Iterator<Item = Arc<Definition>> {
    let strongest = context.tools().map(|tool| tool.attributes.effect).max().unwrap_or(Effect::Read);
    ScriptTool::ALL.into_iter().filter(|tool| tool.is_offered(context)).map(move |tool| {
        let (title, description, effect) = match tool {
            ScriptTool::Read => ("Run a script that reads", READ_DESCRIPTION, Effect::Read),
            ScriptTool::Write => ("Run a script that writes", WRITE_DESCRIPTION, strongest),
        };
        let (config, mut input) = (context.generation.config(), tool.schema());
        if config.files.is_some() {
            input["properties"][SAVE] = json!({"type": "string", "description": "A path to write the result to"});
        }
        Arc::new(Definition {
            name: tool.name().to_owned(),
            title: Some(title.to_owned()),
            description: description.to_owned(),
            input_schema: schema::listed(&input, config.tools.dialect),
            output_schema: None,
            effect,
            idempotent: tool == ScriptTool::Read,
        })
    })
}
