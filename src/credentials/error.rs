//! Why a credential cannot be set up, or cannot be had for a call.

#[derive(Clone, Debug, thiserror::Error)]
pub enum CredentialError {
    /// For the operator, at the start.
    #[error("{0}")]
    Setting(String),
    /// The API takes each caller's own credential, and this caller has none.
    #[error("{0}")]
    Refused(String),
    /// A token could not be obtained.
    #[error("{0}")]
    Unavailable(String),
}

impl CredentialError {
    /// Whether the call was denied, and did not merely fail.
    pub fn is_refusal(&self) -> bool {
        matches!(self, Self::Refused(_))
    }
}
