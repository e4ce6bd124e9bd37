//! `/admin/runtime/mcp`: the counters of sessions, and a page of those that are open.

use axum::extract::State;
use axum::response::Response;
use http::Uri;
use serde::Serialize;

use super::number;
use crate::call::SummaryCounts;
use crate::transport::{Census, Gateway, Refusal, Summary};

const USUAL_PAGE: usize = 50;
const LONGEST_PAGE: usize = 1000;

#[derive(Serialize)]
struct Snapshot {
    #[serde(flatten)]
    census: Census,
    sampling: SummaryCounts,
    sessions: Vec<Summary>,
    /// The `offset` of the next page, where there is one.
    next_offset: Option<usize>,
}

pub async fn show(State(gateway): State<Gateway>, uri: Uri) -> Result<Response, Refusal> {
    let offset = number(&uri, "offset")?.unwrap_or(0);
    let limit = number(&uri, "limit")?.unwrap_or(USUAL_PAGE).min(LONGEST_PAGE);
    let (census, sessions) = (gateway.census(), gateway.summaries(offset, limit));
    let next_offset = Some(offset.saturating_add(limit)).filter(|next| *next < census.active_sessions);
    let sampling = gateway.generation().state().summaries.counts();
    Ok(super::json(&Snapshot { census, sampling, sessions, next_offset }))
}
