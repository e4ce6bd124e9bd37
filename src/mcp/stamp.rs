//! What the stateless revision adds to a result.

use serde::Serialize;

use super::Revision;
use super::greeting::{SERVER, Server};

/// A result with the fields that the stateless revision adds to each.
#[derive(Serialize)]
pub(super) struct Stamped<T> {
    #[serde(flatten)]
    result: T,
    #[serde(flatten)]
    stamp: Option<Stamp>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Stamp {
    result_type: &'static str,
    #[serde(flatten)]
    freshness: Option<Freshness>,
    #[serde(rename = "_meta")]
    meta: ResultMeta,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Freshness {
    ttl_ms: u32,
    cache_scope: &'static str,
}

#[derive(Serialize)]
struct ResultMeta {
    #[serde(rename = "io.modelcontextprotocol/serverInfo")]
    server: Server,
}

impl<T> Stamped<T> {
    fn new(result: T, revision: Revision, result_type: &'static str, ttl_ms: Option<u32>) -> Self {
        // What a caller may list or read depends on who it is, so no cache may be shared.
        let freshness = ttl_ms.map(|ttl_ms| Freshness { ttl_ms, cache_scope: "private" });
        let stamp = Stamp { result_type, freshness, meta: ResultMeta { server: SERVER } };
        Self { result, stamp: revision.is_stateless().then_some(stamp) }
    }

    pub fn complete(result: T, revision: Revision) -> Self {
        Self::new(result, revision, "complete", None)
    }

    /// What only a reload changes. A client without a subscription sees that at most this much later.
    pub fn lasting(result: T, revision: Revision) -> Self {
        Self::new(result, revision, "complete", Some(10_000))
    }

    /// What the service may change at any moment.
    pub fn fleeting(result: T, revision: Revision) -> Self {
        Self::new(result, revision, "complete", Some(0))
    }

    pub fn input_required(result: T, revision: Revision) -> Self {
        Self::new(result, revision, "input_required", None)
    }
}
