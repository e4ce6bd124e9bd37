//! What the stateless revision adds to a result.

use serde::Serialize;

use super::Revision;
use super::lifecycle::{SERVER, ServerInfo};

/// A result with the fields that the stateless revision adds to each.
#[derive(Serialize)]
pub(super) struct WithMeta<T> {
    #[serde(flatten)]
    result: T,
    #[serde(flatten)]
    fields: Option<StatelessFields>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct StatelessFields {
    result_type: &'static str,
    #[serde(flatten)]
    cache_hints: Option<CacheHints>,
    #[serde(rename = "_meta")]
    meta: ResultMeta,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct CacheHints {
    ttl_ms: u32,
    cache_scope: &'static str,
}

#[derive(Serialize)]
struct ResultMeta {
    #[serde(rename = "io.modelcontextprotocol/serverInfo")]
    server: ServerInfo,
}

impl<T> WithMeta<T> {
    fn new(result: T, revision: Revision, result_type: &'static str, ttl_ms: Option<u32>) -> Self {
        // What a caller may list or read depends on who it is, so no cache may be shared.
        let cache_hints = ttl_ms.map(|ttl_ms| CacheHints { ttl_ms, cache_scope: "private" });
        let fields = StatelessFields { result_type, cache_hints, meta: ResultMeta { server: SERVER } };
        Self { result, fields: revision.is_stateless().then_some(fields) }
    }

    pub fn complete(result: T, revision: Revision) -> Self {
        Self::new(result, revision, "complete", None)
    }

    /// What only a reload changes. A client without a subscription sees that at most this much later.
    pub fn cacheable(result: T, revision: Revision) -> Self {
        Self::new(result, revision, "complete", Some(10_000))
    }

    /// What the service may change at any moment.
    pub fn uncacheable(result: T, revision: Revision) -> Self {
        Self::new(result, revision, "complete", Some(0))
    }

    pub fn input_required(result: T, revision: Revision) -> Self {
        Self::new(result, revision, "input_required", None)
    }
}
