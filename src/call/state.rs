//! What outlives a reload.

use arc_swap::ArcSwap;

use super::Summaries;
use super::scripts::Scripts;
use crate::audit::AuditState;
use crate::credentials::CredentialCache;
use crate::gate::GateState;
use crate::identity::IdentityState;
use crate::memory::Budget;
use crate::metrics::Metrics;
use crate::openapi::Finding;
use crate::reply::KeptResults;
use crate::secrets::Secrets;
use crate::store::StoreState;
use crate::upstream::Destinations;

/// One for each server. A generation is built on it, and finds there what belongs to its settings.
#[derive(Default)]
pub struct State {
    pub secrets: Secrets,
    pub credentials: CredentialCache,
    pub destinations: Destinations,
    pub kept: KeptResults,
    pub store: StoreState,
    pub memory: Budget,

    pub identity: IdentityState,
    pub gate: GateState,
    pub audit: AuditState,
    pub metrics: Metrics,
    pub summaries: Summaries,
    pub scripts: Scripts,
    /// Why what is served is older than its files and URLs.
    pub reload_failures: ArcSwap<Vec<Finding>>,
}
