//! What `search_tools` and `describe_tool` answer.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::SearchTool;
use crate::call::{CallError, Context};
use crate::catalog::Tool;
use crate::reply::{Body, Reply};

const DEFAULT_HITS: usize = 10;
const MAX_HITS: usize = 50;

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

pub async fn search(query: &str, limit: Option<&Value>, context: &Context) -> Result<Reply, CallError> {
    let asked = limit.map(|limit| limit.as_u64().and_then(|limit| limit.try_into().ok()).unwrap_or(MAX_HITS));
    let limit = asked.unwrap_or(DEFAULT_HITS).min(MAX_HITS);
    let _slot = context.generation.gate().slot()?;
    let (query, searcher) = (query.to_owned(), context.clone());
    // The first search builds the index, and other calls must not wait for that.
    let searching = tokio::task::spawn_blocking(move || {
        let found = searcher.generation.catalog().search(&query, limit, |tool| searcher.may_call(tool));
        let hits = found.iter().map(|tool| Hit {
            heading: Heading::of(tool),
            summary: tool.summary(),
            arguments: tool.signature(),
        });
        (as_body(&hits.collect::<Vec<_>>()), found.is_empty())
    });
    let (body, is_empty) = searching.await.map_err(|_| CallError::Stopped)?;
    let mut reply = Reply::of_body(body, context.generation.secrets());
    if is_empty {
        reply.note("No tool matches. Try other words, such as the areas that search_tools' description names.");
    }
    Ok(reply)
}

pub fn describe(name: &str, pointer: &str, context: &Context) -> Result<Reply, CallError> {
    let tool = context.find(name).ok_or_else(|| context.unknown_tool(name, false))?;
    let body = if pointer.is_empty() {
        as_body(&Described {
            heading: Heading::of(tool),
            description: &tool.definition.description,
            input_schema: &tool.definition.input_schema,
            reply: tool.reply_shape(),
        })
    } else {
        as_body(&tool.part(pointer, context.generation.config().tools.schema_budget).ok_or(CallError::Pointer)?)
    };
    Ok(Reply::of_body(body, context.generation.secrets()))
}

fn as_body(value: &impl Serialize) -> Body {
    Body::of_value(&serde_json::to_value(value).unwrap_or_default())
}
