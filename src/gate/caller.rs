//! Someone whose identity has been established.

use std::sync::Arc;
use std::time::SystemTime;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::Value;

use super::fingerprint;
use super::policy::Policy;
use crate::config::{Rate, Secret, ToolAttributes};
use crate::credentials::Person;
use crate::memory::Account;

/// Cheap to clone.
#[derive(Clone, Debug)]
pub struct Caller(Arc<CallerData>);

#[derive(Debug)]
struct CallerData {
    name: String,
    proof: Proof,
    owner: Owner,
    account: Owner,
    /// An object, or null for a caller that has none.
    claims: Value,
    policy: Arc<Policy>,
    client: Option<String>,
}

/// How a caller showed who it is. Callers of one name and different proofs are different callers.
#[derive(Debug)]
pub enum Proof {
    /// It started the process, sits at the console, or was not asked.
    None,
    /// `TOLLBRIDGE_TOKEN`.
    Token(Secret),
    /// The token of an entry in `callers`.
    Named(Secret),
    Jwt {
        token: Secret,
        issuer: String,
        expires: SystemTime,
        /// For a token with no `sub`, a digest of the claims that tell its holder from others of the same client.
        holder: Option<[u8; 32]>,
    },
    /// An access token of our own.
    SignIn {
        token: Secret,
        /// Tells people apart, which their names do not.
        id: String,
        person: Arc<dyn Person>,
    },
}

/// What sessions, kept results and approvals belong to. It outlasts a reload and a change of token, and is the
/// same on every replica.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Owner([u8; 43]);

impl Owner {
    pub(super) fn of<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let mut text = [0; 43];
        _ = URL_SAFE_NO_PAD.encode_slice(fingerprint(parts), &mut text);
        Self(text)
    }

    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.0).unwrap_or_default()
    }
}

impl Caller {
    pub fn new(name: &str, proof: Proof, policy: Arc<Policy>) -> Self {
        Self::with_claims(name, proof, policy, Value::Null)
    }

    pub fn with_claims(name: &str, proof: Proof, policy: Arc<Policy>, claims: Value) -> Self {
        let (issuer, holder) = match &proof {
            Proof::Jwt { issuer, holder, .. } => (issuer.as_str(), holder.as_ref()),
            _ => ("", None),
        };
        let known_as = if let Proof::SignIn { id, .. } = &proof { id } else { name };
        let parts = [proof.kind(), issuer, known_as].map(str::as_bytes);
        let (account, owner) = (Owner::of(parts), Owner::of(parts.into_iter().chain(holder.map(|it| &it[..]))));
        Self(Arc::new(CallerData { name: name.to_owned(), proof, owner, account, claims, policy, client: None }))
    }

    /// Notes the OAuth client that a new caller's token was issued to.
    pub fn through(mut self, client: Option<String>) -> Self {
        if let Some(data) = Arc::get_mut(&mut self.0) {
            data.client = client;
        }
        self
    }

    pub fn client(&self) -> Option<&str> {
        self.0.client.as_deref()
    }

    pub fn role(&self) -> Option<&str> {
        self.0.policy.role.as_deref()
    }

    /// For people to read. It is not unique, since an issuer may give any `sub`: compare [`Self::owner`].
    pub fn name(&self) -> &str {
        &self.0.name
    }

    pub fn claims(&self) -> &Value {
        &self.0.claims
    }

    pub fn policy(&self) -> &Policy {
        &self.0.policy
    }

    pub fn owner(&self) -> Owner {
        self.0.owner
    }

    /// What its rate limit is counted under. This goes by the name, so a token with other claims gets no new quota.
    pub(super) fn account(&self) -> Owner {
        self.0.account
    }

    /// What its share of memory, calls in flight and sessions is counted under. It goes by the name too.
    pub fn share_account(&self) -> Account {
        Account(self.0.account.0.first_chunk().copied().map(u128::from_le_bytes).unwrap_or_default())
    }

    /// Its key in `callers`, where it came in with that entry's token.
    pub fn configured_name(&self) -> Option<&str> {
        matches!(self.0.proof, Proof::Named(_)).then(|| self.name())
    }

    /// The bearer token that it came with.
    pub fn token(&self) -> Option<&str> {
        match &self.0.proof {
            Proof::None => None,
            Proof::Token(token) | Proof::Named(token) | Proof::Jwt { token, .. } | Proof::SignIn { token, .. } => {
                Some(token.expose())
            }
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

    /// The kind of token that it came with, as an audit record names it.
    pub fn via(&self) -> Option<&'static str> {
        (!matches!(self.0.proof, Proof::None)).then(|| self.0.proof.kind())
    }

    /// Its JWT or its token from sign-in. Unlike a configured token, this is not among the known secrets.
    pub fn issued_token(&self) -> Option<&str> {
        self.token().filter(|_| matches!(self.0.proof, Proof::Jwt { .. } | Proof::SignIn { .. }))
    }

    pub fn person(&self) -> Option<&dyn Person> {
        if let Proof::SignIn { person, .. } = &self.0.proof { Some(&**person) } else { None }
    }
}

impl Proof {
    fn kind(&self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Token(_) => "token",
            Self::Named(_) => "callers",
            Self::Jwt { .. } => "jwt",
            Self::SignIn { .. } => "sign_in",
        }
    }
}
