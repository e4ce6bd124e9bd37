//! Identity, policy, approvals, rate limits and audit: who may call what, how often, and the record of it.
//!
//! A [`Gate`] belongs to one configuration. What must outlive a reload (spent quota and approvals, the issuer's
//! keys, the audit file, counters) it shares with the gate before it. Whatever is in doubt is refused.

mod approval;
pub mod caller;
mod limits;
pub mod policy;
mod redis;

use std::path::PathBuf;
use std::sync::Arc;

use http::HeaderMap;
use serde_json::value::RawValue;

use self::approval::Approvals;
pub use self::approval::{BadApproval, Subject};
pub use self::caller::Caller;
use self::limits::Limits;
pub use self::limits::{Limited, Slot};
use self::redis::Redis;
use crate::audit::{Attempt, Audit, Entry, Totals};
use crate::config::{Config, Selector, ToolAttributes, UnmatchedSelector};
use crate::identity::{Identity, Metadata, Unidentified};
use crate::secrets::Secrets;

pub struct Gate {
    identity: Identity,
    confirm: Vec<Selector>,
    approvals: Approvals,
    limits: Limits,
    redis: Option<Arc<Redis>>,
    audit: Audit,
}

#[derive(Debug, thiserror::Error)]
pub enum GateError {
    #[error(transparent)]
    Unmatched(#[from] UnmatchedSelector),
    #[error("{0} and {1} are the same token, so they could not be told apart")]
    SharedToken(String, String),
    #[error("`limits.redis` is not a URL such as redis://HOST:6379: {0}")]
    RedisUrl(String),
    #[error("cannot use the audit file {}: {cause}", path.display())]
    AuditFile { path: PathBuf, cause: std::io::Error },
    #[error("the system gives no random numbers, which approvals need")]
    NoRandomness,
}

impl Gate {
    /// `known` holds every tool and step, served or not, so that a selector with a typo can be told.
    pub fn new<'a>(
        config: &Config,
        known: &(impl Iterator<Item = &'a ToolAttributes> + Clone),
        secrets: &Secrets,
        previous: Option<&Self>,
    ) -> Result<Self, GateError> {
        policy::check_selectors(config, known)?;
        keep_secrets(config, secrets);
        let earlier_redis = previous.and_then(|gate| gate.redis.as_ref());
        Ok(Self {
            identity: Identity::new(config, previous.map(|gate| &gate.identity))?,
            confirm: config.confirm.clone(),
            approvals: Approvals::new(config.state_key.as_ref(), previous.map(|gate| &gate.approvals))?,
            limits: Limits::new(config, previous.map(|gate| &gate.limits)),
            redis: config.limits.redis.as_ref().map(|url| Redis::new(url, secrets, earlier_redis)).transpose()?,
            audit: Audit::new(config, secrets, previous.map(|gate| &gate.audit))?,
        })
    }

    /// Who sent this HTTP request. Where no identity is configured, everybody is `anonymous`.
    pub async fn identify(&self, headers: &HeaderMap) -> Result<Caller, Unidentified> {
        self.identity.identify(headers).await
    }

    /// Whoever started the process: the client on stdio, or the user of a command.
    pub fn local(&self) -> Caller {
        self.identity.local.clone()
    }

    /// The operator at the console.
    pub fn admin(&self) -> Caller {
        self.identity.admin.clone()
    }

    /// Whether the request bears `http.admin_token`.
    pub fn is_admin(&self, headers: &HeaderMap) -> bool {
        self.identity.is_admin(headers)
    }

    /// What tells a client where to get a JWT.
    pub fn metadata(&self) -> Option<&Metadata> {
        self.identity.metadata()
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
    /// is `tool`. `api` is an index into `Config::apis`.
    pub async fn spend(
        &self,
        caller: &Caller,
        tool: &ToolAttributes,
        step: &ToolAttributes,
        api: usize,
    ) -> Result<(), Limited> {
        self.limits.spend(caller, [tool, step], api, self.redis.as_deref()).await
    }

    /// Opens the record of a call. Dropped unfinished, it says `cancelled`.
    pub fn entry<'a>(&'a self, attempt: &Attempt<'a, '_>) -> Entry<'a> {
        Entry::open(&self.audit, attempt)
    }

    /// The records of the latest calls, newest first.
    pub fn recent(&self) -> Vec<Box<RawValue>> {
        self.audit.activity.recent()
    }

    pub fn totals(&self) -> Totals {
        self.audit.activity.totals()
    }

    /// Waits until every record so far is on the disk.
    pub async fn close(&self) {
        self.audit.flush().await;
    }
}

fn keep_secrets(config: &Config, secrets: &Secrets) {
    let audit_key = config.audit.as_ref().and_then(|audit| audit.key.as_ref());
    let single = [config.token.as_ref(), config.http.admin_token.as_ref(), config.state_key.as_ref(), audit_key];
    for secret in single.into_iter().flatten().chain(config.callers.values().map(|caller| &caller.token)) {
        secrets.keep(secret.expose());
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
