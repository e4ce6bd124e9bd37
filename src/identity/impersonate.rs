//! `--as`: a caller without its token, for an operator who tries a policy. Nothing is ever sent as it.

use serde_json::{Map, Value};

use super::Identity;
use super::jwt::Claims;
use crate::gate::{Caller, Proof};
use crate::text::nearest::UnknownName;

/// The name of a caller whose claims give none.
const NAMELESS: &str = "someone";

#[derive(Debug, thiserror::Error)]
pub enum ImpersonationError {
    #[error("--as: {0}. For someone with a token from an issuer, give a JSON object of claims")]
    UnknownCaller(UnknownName),
    #[error("--as: these are no claims: {0}")]
    Claims(#[from] serde_json::Error),
    #[error("--as: claims need an issuer, and the configuration has none")]
    NoIssuer,
    #[error("--as: these claims match no role, or name another issuer, so their holder would be refused")]
    NoRole,
}

impl Identity {
    /// `who` is a key of `callers`, or a JSON object of claims. Beside `sign_in`, those of a JWT need `iss`.
    pub fn impersonate(&self, who: &str) -> Result<Caller, ImpersonationError> {
        if !who.trim_start().starts_with('{') {
            let named = self.by_token.values().find(|caller| caller.configured_name() == Some(who));
            return named.cloned().ok_or_else(|| {
                let mut known: Vec<_> = self.by_token.values().filter_map(Caller::configured_name).collect();
                known.sort_unstable();
                ImpersonationError::UnknownCaller(UnknownName::new("caller", who, known))
            });
        }
        let claims: Map<String, Value> = serde_json::from_str(who)?;
        if let Some(sign_in) = self.sign_in.as_ref().filter(|_| self.issuer.is_none() || !claims.contains_key("iss")) {
            return sign_in.impersonate(claims).ok_or(ImpersonationError::NoRole);
        }
        let claims: Claims = serde_json::from_str(who)?;
        let issuer = self.issuer.as_ref().ok_or(ImpersonationError::NoIssuer)?;
        let policy = issuer.policy_for(&claims).map_err(|_| ImpersonationError::NoRole)?;
        let name = claims.subject().map_or(NAMELESS.to_owned(), |(name, _)| name);
        Ok(Caller::with_claims(&name, Proof::None, policy, claims.to_value()))
    }
}
