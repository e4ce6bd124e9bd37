//! `tools/list`: definitions as each revision has them, in pages that are serialised once.

use std::hash::BuildHasher;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use bytes::Bytes;
use serde::Serialize;
use serde_json::value::RawValue;

use super::frame::line;
use super::message::Request;
use super::params::optional_text;
use super::stateless::WithMeta;
use super::{Error, Revision, RpcResponse};
use crate::call::{Context, Generation};
use crate::catalog::Definition;
use crate::config::Effect;

/// Some clients ignore cursors, so a page holds all the tools of even a large API.
const PAGE_TOOLS: usize = 2000;
const PAGE_BYTES: usize = 4 << 20;
/// Callers whose policies differ have lists that differ, so their number is not ours to choose.
const CACHE_BYTES: usize = 64 << 20;

/// The lists that were asked for, the latest last.
#[derive(Default)]
pub struct ToolPages(Mutex<Vec<Cached>>);

struct Cached {
    generation: Weak<Generation>,
    listing: u64,
    revision: Revision,
    list: Arc<Paged>,
}

struct Paged {
    /// JSON arrays. There is at least one.
    pages: Vec<Bytes>,
    /// The same for the same content, on every replica.
    digest: u64,
}

impl ToolPages {
    pub fn reply(&self, request: &Request<'_>, revision: Revision, context: &Context) -> Result<RpcResponse, Error> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct More {
            #[serde(skip_serializing_if = "Option::is_none")]
            next_cursor: Option<String>,
        }

        let list = self.list(context, revision);
        let asked = optional_text(request.params.cursor, "cursor")?.filter(|cursor| !cursor.is_empty());
        let mut pages = list.pages.iter().enumerate();
        let found = pages.find(|(number, _)| asked.as_ref().is_none_or(|asked| *asked == list.cursor(*number)));
        let (_, page) = found.ok_or_else(unknown_cursor)?;
        let more = More { next_cursor: pages.next().map(|(number, _)| list.cursor(number)) };
        Ok(RpcResponse::shared(request.id, "tools", page.clone(), &WithMeta::cacheable(more, revision)))
    }

    /// Changes whenever what the caller can list does.
    pub fn digest(&self, context: &Context, revision: Revision) -> u64 {
        self.list(context, revision).digest
    }

    fn list(&self, context: &Context, revision: Revision) -> Arc<Paged> {
        let (generation, listing) = (&context.generation, context.listing());
        // No later revision has a field that we fill.
        let revision = revision.min(Revision::June2025);
        let mut cache = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        cache.retain(|cached| cached.generation.strong_count() > 0);
        let known = cache.iter().position(|cached| {
            (cached.generation.as_ptr(), cached.listing, cached.revision)
                == (Arc::as_ptr(generation), listing.id, revision)
        });
        let list = if let Some(place) = known {
            cache.remove(place).list
        } else {
            let list = Paged::of(&listing.definitions, revision);
            let mut budget = CACHE_BYTES.checked_sub(list.size());
            let stale = cache.iter().rposition(|cached| {
                budget = budget.and_then(|budget| budget.checked_sub(cached.list.size()));
                budget.is_none()
            });
            cache.drain(..stale.map_or(0, |last| last + 1));
            Arc::new(list)
        };
        cache.push(Cached {
            generation: Arc::downgrade(generation),
            listing: listing.id,
            revision,
            list: list.clone(),
        });
        list
    }
}

/// The answer for a list that is never more than one page.
pub fn only_page(list: impl Serialize, request: &Request<'_>, revision: Revision) -> Result<RpcResponse, Error> {
    match optional_text(request.params.cursor, "cursor")? {
        Some(cursor) if !cursor.is_empty() => Err(unknown_cursor()),
        _ => Ok(RpcResponse::result(request.id, &WithMeta::cacheable(list, revision))),
    }
}

fn unknown_cursor() -> Error {
    Error::invalid_params("The cursor is unknown, or the list has changed since. List again from the start.")
}

impl Paged {
    fn of(mut definitions: &[Arc<Definition>], revision: Revision) -> Self {
        let mut pages = Vec::new();
        while !definitions.is_empty() || pages.is_empty() {
            let (mut tools, mut size) = (Vec::new(), 0);
            while let Some((definition, rest)) = definitions.split_first()
                && tools.len() < PAGE_TOOLS
                && size < PAGE_BYTES
            {
                let tool = ListedTool::new(definition, revision);
                size += tool.estimated_size();
                tools.push(tool);
                definitions = rest;
            }
            pages.push(Bytes::from(line(&tools, size)));
        }
        Self { digest: foldhash::quality::FixedState::default().hash_one(&pages), pages }
    }

    fn size(&self) -> usize {
        self.pages.iter().map(Bytes::len).sum()
    }

    fn cursor(&self, page: usize) -> String {
        format!("{:016x}.{page}", self.digest)
    }
}

/// A definition as a client gets it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ListedTool<'a> {
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    title: Option<&'a str>,
    description: &'a str,
    input_schema: &'a RawValue,
    #[serde(skip_serializing_if = "Option::is_none")]
    output_schema: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    annotations: Option<Annotations<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Annotations<'a> {
    /// Only for the revision that has annotations and no titles.
    #[serde(skip_serializing_if = "Option::is_none")]
    title: Option<&'a str>,
    read_only_hint: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    destructive_hint: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    idempotent_hint: Option<bool>,
}

impl<'a> ListedTool<'a> {
    pub fn new(definition: &'a Definition, revision: Revision) -> Self {
        let (title, writes) = (definition.title.as_deref(), definition.effect != Effect::Read);
        let annotations = Annotations {
            title: title.filter(|_| !revision.has_titles()),
            read_only_hint: !writes,
            destructive_hint: writes.then_some(definition.effect == Effect::Destructive),
            idempotent_hint: writes.then_some(definition.idempotent),
        };
        Self {
            name: &definition.name,
            title: title.filter(|_| revision.has_titles()),
            description: &definition.description,
            input_schema: &definition.input_schema,
            output_schema: definition.output_schema.as_deref().filter(|_| revision.has_structured_content()),
            annotations: revision.has_annotations().then_some(annotations),
        }
    }

    fn estimated_size(&self) -> usize {
        const KEYS_NAME_AND_TITLE: usize = 300;
        let output = self.output_schema.map_or(0, |schema| schema.get().len());
        KEYS_NAME_AND_TITLE + self.description.len() + self.input_schema.get().len() + output
    }
}
