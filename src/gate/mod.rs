//! What a caller may do: policy, rules, approvals, rate limits and the lock. Whatever is in doubt is refused.

mod approval;
mod caller;
mod ledger;
mod limits;
mod lock;
mod policy;
mod rule;

use std::sync::Arc;

pub use self::approval::{APPROVAL_TTL, BadApproval, Subject};
use self::approval::{ApprovalBook, Approvals};
pub use self::caller::{Caller, Owner, Proof};
pub use self::limits::{CallSlot, Limited, Slot};
use self::limits::{Limits, Usage};
use self::lock::KnownReads;
pub use self::lock::{Change, ChangeKind, Lock};
use self::policy::Guards;
pub use self::policy::Policy;
pub use self::rule::{Guarded, Rule};
use crate::catalog::Catalog;
use crate::config::{ApiId, Config, FileError, Rate, Secret, Selector, ToolAttributes, UnmatchedSelector};
use crate::memory::Account;
use crate::openapi::{Description, Finding, Severity};
use crate::reply::Masks;
use crate::secrets::Secrets;
use crate::store::{self, Redis, Store};
use crate::system::shared::SharedBySettings;

/// The gate of one configuration.
pub struct Gate {
    everyone: Policy,
    approvals: Approvals,
    limits: Limits,
    redis: Option<Arc<Redis>>,
}

/// What outlives a reload: spent quota, spent approvals and the connection to Redis.
#[derive(Default)]
pub struct GateState {
    usage: Arc<Usage>,
    reads: KnownReads,
    approvals: Arc<ApprovalBook>,
    redis: SharedBySettings<Secret, Redis>,
}

#[derive(Debug, thiserror::Error)]
pub enum GateError {
    #[error(transparent)]
    Unmatched(#[from] UnmatchedSelector),
    #[error(transparent)]
    File(#[from] FileError),
    #[error("`limits.redis` {0}")]
    Redis(#[from] store::OpenError),
    #[error("the system gives no random numbers, which approvals need")]
    NoRandomness,
}

impl Gate {
    pub fn new(
        config: &Config,
        catalog: &Catalog,
        secrets: &Secrets,
        store: &Store,
        state: &GateState,
    ) -> Result<Self, GateError> {
        let everyone = Policy::of_everyone(config);
        policy::check(config, catalog, &everyone)?;
        let redis = config.limits.redis.as_ref().map(|url| state.redis.get_or_open(url, || Redis::open(url)));
        let redis = redis.transpose()?.or_else(|| store.redis().cloned());
        if let Some(password) = redis.as_deref().and_then(Redis::password) {
            secrets.keep(password);
        }
        let of_policies = Policy::all(config).filter_map(|(_, policy)| policy.rate);
        let of_apis = config.apis.values().filter_map(|api| api.rate_limit);
        let mut rates = of_apis.chain(config.limits.tools.iter().map(|(_, rate)| *rate)).chain(of_policies);
        if config.has_store() && rates.any(Rate::is_daily) {
            store.require();
        }
        Ok(Self {
            everyone,
            approvals: Approvals::new(config.state_key.as_ref(), state.approvals.clone())?
                .accepting(&config.old_state_keys),
            limits: Limits::new(config, state.usage.clone(), store),
            redis,
        })
    }

    fn guards<'a>(&'a self, caller: &'a Caller) -> impl Iterator<Item = &'a Guards> {
        [&self.everyone.guards, &caller.policy().guards].into_iter()
    }

    /// Whether a person has to approve this tool or step, whatever its arguments.
    pub fn needs_confirmation(&self, caller: &Caller, attributes: &ToolAttributes) -> bool {
        self.guards(caller).any(|guards| Selector::any_matches(&guards.confirm, attributes))
    }

    pub fn rules<'a>(&'a self, caller: &'a Caller) -> impl Iterator<Item = &'a Rule> {
        self.guards(caller).flat_map(|guards| &guards.rules)
    }

    pub fn masks(&self, caller: &Caller) -> Masks {
        self.guards(caller).filter_map(|guards| guards.mask.clone()).collect()
    }

    /// Who a kept result belongs to. Under another mask the caller is someone else, so that a mask which a reload or
    /// a new role adds cannot be passed by reading on.
    pub fn kept_owner(&self, caller: &Caller) -> Owner {
        let digests = self.guards(caller).filter_map(|guards| guards.mask_digest.as_ref());
        digests.fold(caller.owner(), |owner, digest| Owner::of([owner.as_str().as_bytes(), digest]))
    }

    /// For the top level, and for each caller and role, that has rules: the tools that it may call past all of them.
    pub fn unguarded<'a>(&self, config: &'a Config, catalog: &'a Catalog) -> Vec<(String, Vec<&'a str>)> {
        let of = |place: String, own: &Policy| {
            let rules: Vec<_> = self.everyone.guards.rules.iter().chain(&own.guards.rules).collect();
            (place, rule::unguarded(&rules, own, config, catalog))
        };
        let top = (!config.rules.is_empty()).then(|| of("rules".to_owned(), &Policy::default()));
        let own = Policy::all(config).filter(|(_, policy)| !policy.guards.rules.is_empty());
        top.into_iter().chain(own.map(|(place, policy)| of(place, &policy))).collect()
    }

    /// Whether a confirmation, a rule or a rate limit holds for `other` and not for `own`.
    pub fn guards_more(&self, caller: &Caller, other: &ToolAttributes, own: &ToolAttributes) -> bool {
        (self.needs_confirmation(caller, other) && !self.needs_confirmation(caller, own))
            || self.rules(caller).any(|rule| rule.is_enforced() && rule.matches(other) && !rule.matches(own))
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
    pub fn slot(&self, account: Option<Account>) -> Result<CallSlot<'_>, Limited> {
        self.limits.slot(account)
    }

    /// The one that shares rate limits and approvals.
    pub fn redis(&self) -> Option<&Arc<Redis>> {
        self.redis.as_ref()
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

/// Takes out of the catalog what the lock does not have, or without one a URL's reads that have become writes.
pub fn withhold(
    config: &Config,
    descriptions: &[Arc<Description>],
    catalog: &mut Catalog,
    state: &GateState,
) -> Result<Vec<Change>, GateError> {
    let described = config.apis.values().zip(descriptions).map(|(api, description)| (api.id, &**description));
    let (mut changes, remedy) = match &config.lock {
        Some(path) => (Lock::read(path)?.changes_to(&Lock::of(config, catalog, described)), "`tollbridge lock`"),
        None => (state.reads.turned_to_writes(config, catalog), "a restart"),
    };
    changes.retain(|change| change.kind != ChangeKind::Removed);
    if !changes.is_empty() {
        catalog.withhold(&changes.iter().map(|change| change.name.as_str()).collect());
    }
    catalog.findings.extend(changes.iter().map(|Change { name, kind, details }| {
        let how = if *kind == ChangeKind::Added { "is new" } else { "has changed" };
        Finding::new(Severity::Error, name, format!("is withheld until {remedy} accepts it, since it {how}: {details}"))
    }));
    Ok(changes)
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
