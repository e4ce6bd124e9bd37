//! What `search_tools` and `describe_tool` answer.

use std::borrow::Cow;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::SearchTool;
use crate::call::Generation;
use crate::call::listing::may_use;
use crate::catalog::Tool;
use crate::gate::Caller;
use crate::reply::{Body, Reply};

const USUAL_HITS: usize = 10;
const MOST_HITS: usize = 50;

/// What a hit and a description both begin with.
#[derive(Serialize)]
struct Heading<'a> {
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    method: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<&'a str>,
    call: &'static str,
}

#[derive(Serialize)]
struct Hit<'a> {
    #[serde(flatten)]
    heading: Heading<'a>,
    summary: Cow<'a, str>,
    arguments: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Described<'a> {
    #[serde(flatten)]
    heading: Heading<'a>,
    description: &'a str,
    input_schema: &'a RawValue,
    #[serde(skip_serializing_if = "Option::is_none")]
    reply: Option<Value>,
}

impl<'a> Heading<'a> {
    fn of(tool: &'a Tool) -> Self {
        Self {
            name: &tool.definition.name,
            method: tool.attributes.method.as_ref().map(http::Method::as_str),
            path: tool.attributes.path.as_deref(),
            call: SearchTool::for_effect(tool.attributes.effect).name(),
        }
    }
}

impl Generation {
    pub(super) async fn search(&self, query: &str, limit: Option<&Value>, caller: &Caller) -> Result<Reply, String> {
        let asked = limit.map(|limit| limit.as_u64().and_then(|limit| limit.try_into().ok()).unwrap_or(MOST_HITS));
        let limit = asked.unwrap_or(USUAL_HITS).min(MOST_HITS);
        let _slot = self.gate().slot().map_err(|limited| limited.to_string())?;
        let (catalog, query, searcher) = (Arc::clone(self.catalog()), query.to_owned(), caller.clone());
        // The first search builds the index, and other calls must not wait for that.
        let searching = tokio::task::spawn_blocking(move || {
            let found = catalog.search(&query, limit, |tool| may_use(&searcher, tool));
            let hits = found.iter().map(|tool| Hit {
                heading: Heading::of(tool),
                summary: tool.summary(),
                arguments: tool.signature(),
            });
            (as_body(&hits.collect::<Vec<_>>()), found.is_empty())
        });
        let (body, is_empty) = searching.await.map_err(|_| "The search was stopped.")?;
        let mut reply = Reply::made(body, self.secrets());
        if is_empty {
            reply.note("No tool matches. Try other words, such as the areas that search_tools' description names.");
        }
        Ok(reply)
    }

    pub(super) fn describe(&self, name: &str, pointer: &str, caller: &Caller) -> Result<Reply, String> {
        let tool = self.find_visible(name, caller).ok_or_else(|| unknown(&self.no_such_tool(name, caller)))?;
        let body = if pointer.is_empty() {
            as_body(&Described {
                heading: Heading::of(tool),
                description: &tool.definition.description,
                input_schema: &tool.definition.input_schema,
                reply: tool.reply_shape(),
            })
        } else {
            as_body(&tool.part(pointer, self.config().tools.schema_budget).ok_or(
                "`pointer` leads to nothing. It is a path in what describe_tool gives without it, such as \
                 /inputSchema/properties/NAME or /reply/NAME.",
            )?)
        };
        Ok(Reply::made(body, self.secrets()))
    }
}

pub fn unknown(message: &str) -> String {
    format!("{message} search_tools finds tools by what they do.")
}

fn as_body(value: &impl Serialize) -> Body {
    Body::of_value(&serde_json::to_value(value).unwrap_or_default())
}
