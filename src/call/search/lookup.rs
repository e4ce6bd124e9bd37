//! What `search_tools` and `describe_tool` answer.

use std::borrow::Cow;

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::Value;

use super::SearchTool;
use super::abridge::{abridge, size};
use crate::call::{CallError, Context};
use crate::catalog::Tool;
use crate::reply::{Body, Reply};

const DEFAULT_HITS: usize = 10;
const MAX_HITS: usize = 50;
/// The most bytes of an answer of `describe_tool`.
pub const MAX_DESCRIPTION_SIZE: usize = 8000;
const ABRIDGED: &str =
    "This is abridged. For all of one part, add its path to `pointer`, as in /inputSchema/properties/NAME.";

/// What a hit and a description both begin with.
#[derive(Serialize)]
struct Heading<'a> {
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    method: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<&'a str>,
    /// Only in search mode.
    #[serde(skip_serializing_if = "Option::is_none")]
    call: Option<&'static str>,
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
    input_schema: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    reply: Option<Value>,
}

impl<'a> Heading<'a> {
    fn of(tool: &'a Tool) -> Self {
        Self {
            name: &tool.definition.name,
            method: tool.attributes.method.as_ref().map(http::Method::as_str),
            path: tool.attributes.path.as_deref(),
            call: Some(SearchTool::for_effect(tool.attributes.effect).name()),
        }
    }
}

pub async fn search(query: &str, limit: Option<&Value>, context: &Context) -> Result<Reply, CallError> {
    let asked = limit.map(|limit| limit.as_u64().and_then(|limit| limit.try_into().ok()).unwrap_or(MAX_HITS));
    let limit = asked.unwrap_or(DEFAULT_HITS).min(MAX_HITS);
    let _slot = context.slot()?;
    let (query, searcher) = (query.to_owned(), context.clone());
    // The first search builds the index, and other calls must not wait for that.
    let searching = tokio::task::spawn_blocking(move || {
        let catalog = searcher.generation.catalog();
        let found = catalog.search(&query, limit, |tool| searcher.may_call(tool));
        let hits = found.iter().map(|tool| Hit {
            heading: Heading::of(tool),
            summary: tool.summary(),
            arguments: tool.signature(catalog.shared_arguments(tool)),
        });
        let shared: IndexMap<_, _> = found
            .iter()
            .map(|tool| (tool.api, catalog.shared_arguments(tool).join(", ")))
            .filter(|(_, arguments)| !arguments.is_empty())
            .collect();
        (as_body(&hits.collect::<Vec<_>>()), found.is_empty(), shared)
    });
    let (body, is_empty, shared) = searching.await.map_err(|_| CallError::Stopped)?;
    let generation = &context.generation;
    let mut reply = Reply::of_body(body, generation.secrets());
    for (api, arguments) in shared {
        let of = if generation.apis().len() > 1 {
            format!(" of {}", generation.api(api).settings.name)
        } else {
            String::new()
        };
        reply.note(generation.secrets().scrub(&format!("Every operation{of} also takes: {arguments}")));
    }
    if is_empty {
        reply.note("No tool matches. Try other words, such as the areas that search_tools' description names.");
    }
    Ok(reply)
}

/// The tool, or the part of it that `pointer` names, in about `budget` bytes.
pub fn describe(name: &str, pointer: &str, budget: usize, context: &Context) -> Result<Reply, CallError> {
    let tool = context.find(name).ok_or_else(|| context.unknown_tool(name, false))?;
    let budget = budget.saturating_sub(ABRIDGED.len() + 1);
    let (body, is_abridged) = if pointer.is_empty() {
        let (mut heading, description) = (Heading::of(tool), &tool.definition.description);
        heading.call = heading.call.filter(|_| context.generation.is_searched());
        let mut described = Described { heading, description, input_schema: Value::Null, reply: None };
        let left = budget.saturating_sub(as_body(&described).size() + r#","reply":"#.len());
        // The arguments matter more, so the reply's shape gets what they leave, or else a small share.
        described.input_schema = tool.definition.input();
        described.reply = tool.reply_shape(left.saturating_sub(size(&described.input_schema)).max(left / 6) * 7 / 8);
        let is_abridged =
            abridge(&mut described.input_schema, left.saturating_sub(described.reply.as_ref().map_or(0, size)));
        (as_body(&described), is_abridged)
    } else {
        let mut part = tool.part(pointer, context.generation.config().tools.schema_budget).ok_or(CallError::Pointer)?;
        let is_abridged = !pointer.trim_start_matches(['#', '/']).starts_with("reply") && abridge(&mut part, budget);
        (as_body(&part), is_abridged)
    };
    let mut reply = Reply::of_body(body, context.generation.secrets());
    if is_abridged {
        reply.note(ABRIDGED);
    }
    Ok(reply)
}

fn as_body(value: &impl Serialize) -> Body {
    Body::of_value(&serde_json::to_value(value).unwrap_or_default())
}
