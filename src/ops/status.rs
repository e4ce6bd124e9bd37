//! The state of the server, for a platform's probes and at `/admin/runtime/mcp`.

use axum::extract::State;
use axum::response::{IntoResponse, Response};
use http::{StatusCode, Uri};
use serde::Serialize;

use super::number;
use crate::call::SummaryCounts;
use crate::transport::{Gateway, Rejection, SessionCounts, SessionSummary};

const DEFAULT_PAGE_SIZE: usize = 50;
const MAX_PAGE_SIZE: usize = 1000;

#[derive(Serialize)]
struct Snapshot {
    #[serde(flatten)]
    session_counts: SessionCounts,
    sampling: SummaryCounts,
    sessions: Vec<SessionSummary>,
    /// The `offset` of the next page, where there is one.
    next_offset: Option<usize>,
}

pub async fn snapshot(State(gateway): State<Gateway>, uri: Uri) -> Result<Response, Rejection> {
    let offset = number(&uri, "offset")?.unwrap_or(0);
    let limit = number(&uri, "limit")?.unwrap_or(DEFAULT_PAGE_SIZE).min(MAX_PAGE_SIZE);
    let (session_counts, sessions) = (gateway.session_counts(), gateway.summaries(offset, limit));
    let next_offset = Some(offset.saturating_add(limit)).filter(|next| *next < session_counts.active_sessions);
    let sampling = gateway.generation().state().summaries.counts();
    Ok(super::json(&Snapshot { session_counts, sampling, sessions, next_offset }))
}

#[derive(Serialize)]
struct Health {
    status: &'static str,
}

/// Says nothing of the services behind: restarting this process would not mend them.
pub async fn alive() -> Response {
    super::json(&Health { status: "ok" })
}

/// Nothing listens before the tools are loaded, so a server is ready until it begins to stop.
pub async fn ready(State(gateway): State<Gateway>) -> Response {
    if !gateway.is_ready() {
        return (StatusCode::SERVICE_UNAVAILABLE, super::json(&Health { status: "stopping" })).into_response();
    }
    super::json(&Health { status: "ready" })
}
