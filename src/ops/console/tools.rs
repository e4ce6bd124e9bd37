//! The tools, as a list to search and one by one.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use axum::extract::State;
use axum::response::Response;
use http::{Method, StatusCode, Uri};
use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::call::{Context, Generation};
use crate::catalog::{Definition, Tool};
use crate::ops::{json, last_segment, number, parameter};
use crate::transport::{Gateway, Rejection};

const DEFAULT_PAGE_SIZE: usize = 200;
/// Past these, the index's hits share little with the query.
const MAX_HITS: usize = 25;

#[derive(Serialize)]
struct Page<'a> {
    total: usize,
    tools: Vec<Row<'a>>,
}

#[derive(Serialize)]
struct Row<'a> {
    name: &'a str,
    summary: &'a str,
    method: Option<&'a str>,
    path: Option<&'a str>,
    effect: &'static str,
    bytes: usize,
}

#[derive(Serialize)]
struct Detail<'a> {
    #[serde(flatten)]
    row: Row<'a>,
    description: &'a str,
    input_schema: &'a RawValue,
    /// The names, at any depth, whose values the audit redacts. The form hides them too.
    sensitive: BTreeSet<&'a str>,
}

impl<'a> Row<'a> {
    /// A built-in tool has a definition alone.
    fn new(definition: &'a Definition, tool: Option<&'a Tool>) -> Self {
        Self {
            name: &definition.name,
            summary: definition.description.lines().next().unwrap_or_default(),
            method: tool.and_then(|tool| tool.attributes.method.as_ref()).map(Method::as_str),
            path: tool.and_then(|tool| tool.attributes.path.as_deref()),
            effect: definition.effect.name(),
            bytes: definition.size(),
        }
    }
}

pub async fn list(State(gateway): State<Gateway>, uri: Uri) -> Result<Response, Rejection> {
    let (generation, limit) = (gateway.generation(), number(&uri, "limit")?.unwrap_or(DEFAULT_PAGE_SIZE));
    // The first search builds the index.
    let page = tokio::task::spawn_blocking(move || {
        let mut found = find(&generation, parameter(&uri, "query").unwrap_or_default().trim());
        if parameter(&uri, "order").as_deref() == Some("cost") {
            found.sort_by_key(|definition| Reverse(definition.size()));
        }
        let rows = found
            .iter()
            .take(limit)
            .map(|definition| Row::new(definition, generation.catalog().find(&definition.name)));
        json(&Page { total: found.len(), tools: rows.collect() })
    });
    page.await.map_err(|error| Rejection::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))
}

pub async fn show(State(gateway): State<Gateway>, uri: Uri) -> Result<Response, Rejection> {
    let (generation, name) = (gateway.generation(), last_segment(uri.path()));
    let definition = all(&generation).find(|definition| definition.name == name);
    let definition = definition.ok_or_else(|| Rejection::new(StatusCode::NOT_FOUND, absence(&generation, name)))?;
    let row = Row::new(&definition, generation.catalog().find(name));
    let (context, input_schema) = (Context::admin(generation.clone()), &*definition.input_schema);
    let (schema, marked) =
        (serde_json::from_str(input_schema.get()).unwrap_or_default(), context.marked_sensitive(name));
    let mut sensitive = property_names(&schema);
    sensitive.retain(|name| generation.audit().is_sensitive(name, marked));
    Ok(json(&Detail { row, description: &definition.description, input_schema, sensitive }))
}

fn absence(generation: &Generation, name: &str) -> String {
    match generation.withheld().iter().find(|change| change.name == name) {
        Some(change) => format!("{name} is withheld: {}.", generation.secrets().scrub(&change.details)),
        None => format!("No tool is named {name}."),
    }
}

fn property_names(schema: &Value) -> BTreeSet<&str> {
    let properties = schema["properties"].as_object().into_iter().flatten();
    let branches = schema["anyOf"].as_array().into_iter().flatten();
    let parts = ["items", "additionalProperties"].into_iter().filter_map(|keyword| schema.get(keyword)).chain(branches);
    let nested = properties.clone().map(|(_, property)| property).chain(parts).flat_map(property_names);
    properties.map(|(name, _)| name.as_str()).chain(nested).collect()
}

/// The catalog's tools, then the built-in ones.
fn all(generation: &Arc<Generation>) -> impl Iterator<Item = Arc<Definition>> {
    let listed = Context::admin(generation.clone()).listing().definitions.into_iter();
    let built_in = listed.filter(|definition| generation.catalog().find(&definition.name).is_none());
    generation.catalog().tools.iter().map(|tool| Arc::clone(&tool.definition)).chain(built_in)
}

/// Names that hold the query come first, since a person types half a name where a model would use words.
fn find(generation: &Arc<Generation>, query: &str) -> Vec<Arc<Definition>> {
    let part = query.to_lowercase();
    let is_named = |definition: &Definition| definition.name.to_lowercase().contains(&part);
    let mut found: Vec<_> = all(generation).filter(|definition| is_named(definition)).collect();
    if !query.is_empty() {
        found.sort_by_key(|definition| definition.name.len());
        let hits = generation.catalog().search(query, MAX_HITS, |tool| !is_named(&tool.definition));
        found.extend(hits.into_iter().map(|tool| Arc::clone(&tool.definition)));
    }
    found
}
