//! What a caller may do: policy, approvals and rate limits. Whatever is in doubt is refused.

mod approval;
mod caller;
mod ledger;
mod limits;
mod policy;

use std::sync::Arc;

pub use self::approval::{APPROVAL_TTL, BadApproval, Subject};
use self::approval::{ApprovalBook, Approvals};
pub use self::caller::{Caller, Proof};
pub use self::limits::{Limited, Slot};
use self::limits::{Limits, Usage};
pub use self::policy::Policy;
use crate::config::{ApiId, Config, Secret, Selector, ToolAttributes, UnmatchedSelector};
use crate::secrets::Secrets;
use crate::store::{self, Redis, Store};
use crate::system::shared::SharedBySettings;

/// The gate of one configuration.
pub struct Gate {
    confirm: Vec<Selector>,
    approvals: Approvals,
    limits: Limits,
    redis: Option<Arc<Redis>>,
}

/// What outlives a reload: spent quota, spent approvals and the connection to Redis.
#[derive(Default)]
pub struct GateState {
    usage: Arc<Usage>,
    approvals: Arc<ApprovalBook>,
    redis: SharedBySettings<Secret, Redis>,
}

#[derive(Debug, thiserror::Error)]
pub enum GateError {
    #[error(transparent)]
    Unmatched(#[from] UnmatchedSelector),
    #[error("`limits.redis` {0}")]
    Redis(#[from] store::OpenError),
    #[error("the system gives no random numbers, which approvals need")]
    NoRandomness,
}

impl Gate {
    /// `known` holds every tool and step, served or not, so that a selector with a typo can be told.
    pub fn new<'a>(
        config: &Config,
        known: &(impl Iterator<Item = &'a ToolAttributes> + Clone),
        secrets: &Secrets,
        store: &Store,
        state: &GateState,
    ) -> Result<Self, GateError> {
        policy::check_selectors(config, known)?;
        let redis = config.limits.redis.as_ref().map(|url| state.redis.get_or_open(url, || Redis::open(url)));
        let redis = redis.transpose()?.or_else(|| store.redis().cloned());
        if let Some(password) = redis.as_deref().and_then(Redis::password) {
            secrets.keep(password);
        }
        Ok(Self {
            confirm: config.confirm.clone(),
            approvals: Approvals::new(config.state_key.as_ref(), state.approvals.clone())?
                .accepting(&config.old_state_keys),
            limits: Limits::new(config, state.usage.clone()),
            redis,
        })
    }

    /// Whether a person has to approve this tool or step.
    pub fn needs_confirmation(&self, attributes: &ToolAttributes) -> bool {
        Selector::any_matches(&self.confirm, attributes)
    }

    /// Whether a confirmation or a rate limit holds for `other` and not for `own`.
    pub fn guards_more(&self, other: &ToolAttributes, own: &ToolAttributes) -> bool {
        (self.needs_confirmation(other) && !self.needs_confirmation(own))
            || self.limits.tool_selectors().any(|selector| selector.matches(other) && !selector.matches(own))
    }

    /// The `requestState` that goes out with a question, and has to come back with its answer.
    pub fn issue_approval(&self, subject: &Subject) -> String {
        self.approvals.issue(subject)
    }

    /// Spends a `requestState`. A declined one should be spent too, so that the answer cannot be changed later.
    pub async fn redeem_approval(&self, subject: &Subject, state: &str) -> Result<(), BadApproval> {
        self.approvals.redeem(subject, state, self.redis.as_deref()).await
    }

    /// A place among the calls in flight, until it is dropped.
    pub fn slot(&self) -> Result<Slot<'_>, Limited> {
        self.limits.slot()
    }

    pub fn in_flight(&self) -> usize {
        self.limits.in_flight()
    }

    /// Counts one request against every limit that holds for it, or against none. For a plain operation, `step`
    /// is `tool`.
    pub async fn spend(
        &self,
        caller: &Caller,
        tool: &ToolAttributes,
        step: &ToolAttributes,
        api: ApiId,
    ) -> Result<(), Limited> {
        self.limits.spend(caller, [tool, step], api, self.redis.as_deref()).await
    }
}

/// A SHA-256 of several parts, in which no part can pass for the start of the next.
pub fn fingerprint<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> [u8; 32] {
    let mut digest = ring::digest::Context::new(&ring::digest::SHA256);
    for part in parts {
        digest.update(&(part.len() as u64).to_be_bytes());
        digest.update(part);
    }
    let mut bytes = [0; 32];
    bytes.copy_from_slice(digest.finish().as_ref());
    bytes
}
