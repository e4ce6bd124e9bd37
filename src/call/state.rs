//! What outlives a reload.

use super::Summaries;
use crate::reply::KeptResults;
use crate::secrets::Secrets;

/// One for each server. A generation is built on it, and finds there what belongs to its settings.
#[derive(Default)]
pub struct State {
    pub secrets: Secrets,
    pub kept: KeptResults,

    pub summaries: Summaries,
}
