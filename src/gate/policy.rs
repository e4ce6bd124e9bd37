//! What a caller may call.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::config::{self, Config, Rate, Selector, ToolAttributes, UnmatchedSelector};

/// The default allows everything, at any rate.
#[derive(Debug, Default)]
pub struct Policy {
    allow: Option<Vec<Selector>>,
    deny: Vec<Selector>,
    read_only: bool,
    pub rate: Option<Rate>,
    /// The role that it is of, as records name it.
    pub role: Option<String>,
    /// Equal for policies that permit the same by the same words.
    pub id: u64,
}

impl Policy {
    pub fn of_caller(caller: &config::Caller) -> Self {
        Self::new(caller.allow.as_deref(), &caller.deny, caller.read_only, caller.rate_limit)
    }

    pub fn of_role(role: &config::Role) -> Self {
        Self {
            role: Some(role.label()),
            ..Self::new(role.allow.as_deref(), &role.deny, role.read_only, role.rate_limit)
        }
    }

    fn new(allow: Option<&[Selector]>, deny: &[Selector], read_only: bool, rate: Option<Rate>) -> Self {
        if allow.is_none() && deny.is_empty() && !read_only {
            return Self { rate, ..Self::default() };
        }
        let words = |selectors: &[Selector]| selectors.iter().map(ToString::to_string).collect::<Vec<_>>();
        let mut hasher = DefaultHasher::new();
        (allow.map(words), words(deny), read_only).hash(&mut hasher);
        Self { allow: allow.map(<[_]>::to_vec), deny: deny.to_vec(), read_only, rate, role: None, id: hasher.finish() }
    }

    pub fn may_call(&self, tool: &ToolAttributes) -> bool {
        self.may_step(tool) && self.allow.as_ref().is_none_or(|allow| Selector::any_matches(allow, tool))
    }

    /// `allow` is about the tool that was called, so that a workflow can be allowed without its parts.
    pub fn may_step(&self, step: &ToolAttributes) -> bool {
        (!self.read_only || step.effect.is_read()) && !Selector::any_matches(&self.deny, step)
    }
}

/// A guard that matches nothing is an error. An `allow` that matches nothing opens nothing, so it is only reported.
pub fn check_selectors<'a>(
    config: &Config,
    known: &(impl Iterator<Item = &'a ToolAttributes> + Clone),
) -> Result<(), UnmatchedSelector> {
    Selector::require_matches(&config.confirm, "confirm", known)?;
    for (selector, _) in &config.limits.tools {
        Selector::require_matches(std::slice::from_ref(selector), "limits.tools", known)?;
    }
    let callers = config.callers.iter().map(|(name, caller)| (format!("callers.{name}"), &caller.allow, &caller.deny));
    let roles = config.jwt.iter().flat_map(|jwt| jwt.roles.iter().enumerate());
    let roles = roles.map(|(index, role)| (format!("jwt.roles[{index}]"), &role.allow, &role.deny));
    for (place, allow, deny) in callers.chain(roles) {
        Selector::require_matches(deny, &format!("{place}.deny"), known)?;
        let allow = allow.as_deref().unwrap_or_default();
        if let Err(unmatched) = Selector::require_matches(allow, &format!("{place}.allow"), known) {
            tracing::warn!("{unmatched}");
        }
    }
    Ok(())
}
