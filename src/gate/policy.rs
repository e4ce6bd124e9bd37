//! What a caller may call, and what guards those calls.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use super::{GateError, Rule, fingerprint, rule};
use crate::catalog::Catalog;
use crate::config::{self, Config, Mask, Rate, Selector, ToolAttributes};

/// The default allows everything, at any rate.
#[derive(Debug, Default)]
pub struct Policy {
    allow: Option<Vec<Selector>>,
    deny: Vec<Selector>,
    read_only: bool,
    pub rate: Option<Rate>,
    /// The role that it is of, as records name it.
    pub role: Option<String>,
    pub(super) guards: Guards,
    /// Equal for policies that permit the same by the same words.
    pub id: u64,
}

/// The settings that stand at the top, in a caller and in a role, and add up.
#[derive(Debug, Default)]
pub(super) struct Guards {
    pub confirm: Vec<Selector>,
    pub rules: Vec<Rule>,
    pub mask: Option<Arc<Mask>>,
    /// Of the mask as it is written.
    pub mask_digest: Option<[u8; 32]>,
}

/// The setting that keeps a tool from a caller.
#[derive(Debug, thiserror::Error)]
pub enum Forbidden<'a> {
    #[error("`read_only` is set")]
    ReadOnly,
    #[error("`deny` has `{0}`")]
    Denied(&'a Selector),
    #[error("`allow` does not have it")]
    NotAllowed,
}

impl Guards {
    fn new(confirm: &[Selector], rules: &[config::Rule], mask: &Mask) -> Self {
        Self {
            confirm: confirm.to_vec(),
            rules: rules.iter().map(Rule::new).collect(),
            mask: (!mask.is_empty()).then(|| Arc::new(mask.clone())),
            mask_digest: (!mask.is_empty()).then(|| fingerprint([format!("{mask:?}").as_bytes()])),
        }
    }
}

impl Policy {
    /// What holds for every caller, beside its own.
    pub(super) fn of_everyone(config: &Config) -> Self {
        Self { guards: Guards::new(&config.confirm, &config.rules, &config.mask), ..Self::default() }
    }

    pub fn of_caller(caller: &config::Caller) -> Self {
        let guards = Guards::new(&caller.confirm, &caller.rules, &caller.mask);
        Self { guards, ..Self::new(caller.allow.as_deref(), &caller.deny, caller.read_only, caller.rate_limit) }
    }

    pub fn of_role(role: &config::Role) -> Self {
        let guards = Guards::new(&role.confirm, &role.rules, &role.mask);
        Self {
            guards,
            role: Some(role.label()),
            ..Self::new(role.allow.as_deref(), &role.deny, role.read_only, role.rate_limit)
        }
    }

    /// That of each caller and role, with its key in the configuration.
    pub(super) fn all(config: &Config) -> impl Iterator<Item = (String, Self)> {
        let callers = config.callers.iter().map(|(name, caller)| (format!("callers.{name}"), Self::of_caller(caller)));
        let roles = config.jwt.iter().flat_map(|jwt| jwt.roles.iter().enumerate());
        let of_sign_in = config.sign_in.iter().flat_map(|sign_in| sign_in.roles.iter().enumerate());
        let roles = roles.map(|role| ("jwt", role)).chain(of_sign_in.map(|role| ("sign_in", role)));
        callers.chain(roles.map(|(key, (index, role))| (format!("{key}.roles[{index}]"), Self::of_role(role))))
    }

    fn new(allow: Option<&[Selector]>, deny: &[Selector], read_only: bool, rate: Option<Rate>) -> Self {
        if allow.is_none() && deny.is_empty() && !read_only {
            return Self { rate, ..Self::default() };
        }
        let words = |selectors: &[Selector]| selectors.iter().map(ToString::to_string).collect::<Vec<_>>();
        let mut hasher = DefaultHasher::new();
        (allow.map(words), words(deny), read_only).hash(&mut hasher);
        let (allow, deny) = (allow.map(<[_]>::to_vec), deny.to_vec());
        Self { allow, deny, read_only, rate, role: None, guards: Guards::default(), id: hasher.finish() }
    }

    pub fn may_call(&self, tool: &ToolAttributes) -> bool {
        self.forbids_call(tool).is_none()
    }

    pub fn may_step(&self, step: &ToolAttributes) -> bool {
        self.forbids_step(step).is_none()
    }

    pub fn forbids_call(&self, tool: &ToolAttributes) -> Option<Forbidden<'_>> {
        let is_allowed = self.allow.as_ref().is_none_or(|allow| Selector::any_matches(allow, tool));
        self.forbids_step(tool).or((!is_allowed).then_some(Forbidden::NotAllowed))
    }

    /// `allow` is about the tool that was called, so that a workflow can be allowed without its parts.
    pub fn forbids_step(&self, step: &ToolAttributes) -> Option<Forbidden<'_>> {
        if self.read_only && !step.effect.is_read() {
            return Some(Forbidden::ReadOnly);
        }
        self.deny.iter().find(|selector| selector.matches(step)).map(Forbidden::Denied)
    }
}

/// A guard that matches nothing is an error. An `allow` that matches nothing opens nothing, so it is only reported.
pub fn check(config: &Config, catalog: &Catalog, everyone: &Policy) -> Result<(), GateError> {
    let known = &catalog.attributes();
    Selector::require_matches(&config.confirm, "confirm", known)?;
    for (selector, _) in &config.limits.tools {
        Selector::require_matches(std::slice::from_ref(selector), "limits.tools", known)?;
    }
    rule::check(everyone, config, catalog)?;
    for (place, policy) in Policy::all(config) {
        Selector::require_matches(&policy.deny, &format!("{place}.deny"), known)?;
        Selector::require_matches(&policy.guards.confirm, &format!("{place}.confirm"), known)?;
        let allow = policy.allow.as_deref().unwrap_or_default();
        if let Err(unmatched) = Selector::require_matches(allow, &format!("{place}.allow"), known) {
            tracing::warn!("{unmatched}");
        }
        rule::check(&policy, config, catalog)?;
    }
    Ok(())
}
