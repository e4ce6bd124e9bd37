//! Someone whose identity has been established.

use std::sync::Arc;
use std::time::SystemTime;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use super::fingerprint;
use super::policy::Policy;
use crate::config::{Rate, Secret, ToolAttributes};

/// Cheap to clone.
#[derive(Clone, Debug)]
pub struct Caller(Arc<Known>);

#[derive(Debug)]
struct Known {
    name: String,
    proof: Proof,
    owner: Owner,
    policy: Arc<Policy>,
}

/// How a caller showed who it is. Callers of one name and different proofs are different callers.
#[derive(Debug)]
pub enum Proof {
    /// It started the process, sits at the console, or was not asked.
    Position,
    /// `TOLLBRIDGE_TOKEN`.
    Token(Secret),
    /// The token of an entry in `callers`.
    Named(Secret),
    Jwt {
        token: Secret,
        issuer: String,
        expires: SystemTime,
    },
}

/// What sessions, kept results, approvals and quota belong to. It outlasts a reload and a change of token, and is
/// the same on every replica.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Owner([u8; 43]);

impl Owner {
    fn of(parts: [&str; 3]) -> Self {
        let mut text = [0; 43];
        _ = URL_SAFE_NO_PAD.encode_slice(fingerprint(parts.map(str::as_bytes)), &mut text);
        Self(text)
    }

    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.0).unwrap_or_default()
    }
}

impl Caller {
    pub fn new(name: &str, proof: Proof, policy: Arc<Policy>) -> Self {
        let issuer = if let Proof::Jwt { issuer, .. } = &proof { issuer } else { "" };
        let owner = Owner::of([proof.kind(), issuer, name]);
        Self(Arc::new(Known { name: name.to_owned(), proof, owner, policy }))
    }

    /// For people to read. It is not unique, since an issuer may give any `sub`: compare [`Self::owner`].
    pub fn name(&self) -> &str {
        &self.0.name
    }

    pub fn owner(&self) -> Owner {
        self.0.owner
    }

    /// Its key in `callers`, where it came in with that entry's token.
    pub fn configured_name(&self) -> Option<&str> {
        matches!(self.0.proof, Proof::Named(_)).then(|| self.name())
    }

    /// The bearer token that it came with.
    pub fn token(&self) -> Option<&str> {
        match &self.0.proof {
            Proof::Position => None,
            Proof::Token(token) | Proof::Named(token) | Proof::Jwt { token, .. } => Some(token.expose()),
        }
    }

    pub fn has_expired(&self) -> bool {
        matches!(self.0.proof, Proof::Jwt { expires, .. } if expires <= SystemTime::now())
    }

    /// Whether it may see and call this tool.
    pub fn may_call(&self, tool: &ToolAttributes) -> bool {
        self.0.policy.may_call(tool)
    }

    /// Whether a tool that it may call may take this step.
    pub fn may_step(&self, step: &ToolAttributes) -> bool {
        self.0.policy.may_step(step)
    }

    /// Callers with the same id see the same tools.
    pub fn policy_id(&self) -> u64 {
        self.0.policy.id
    }

    pub fn rate(&self) -> Option<Rate> {
        self.0.policy.rate
    }

    pub fn proof(&self) -> &Proof {
        &self.0.proof
    }
}

impl Proof {
    /// The word that an audit record has for it.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Position => "none",
            Self::Token(_) => "token",
            Self::Named(_) => "callers",
            Self::Jwt { .. } => "jwt",
        }
    }
}
