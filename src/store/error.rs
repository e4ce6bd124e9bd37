//! Why the store did not do what it was asked. The texts are for the operator, and hold no secret.

use std::path::PathBuf;

use super::OpenError;
use super::seal::MIN_KEY_LENGTH;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("`store` {0}")]
    Url(#[from] OpenError),
    #[error("there is no state folder to keep the store in; set `store` to a file")]
    NoFolder,
    #[error(
        "the store needs `state_key` (or TOLLBRIDGE_STATE_KEY), of at least {MIN_KEY_LENGTH} characters; \
         `openssl rand -base64 32` makes one"
    )]
    NoKey,
    #[error(
        "the store {0} was encrypted under another `state_key`; set that one, or list it in `old_state_keys`. \
         If it is lost, empty the store, and people sign in again"
    )]
    WrongKey(String),
    #[error("the store holds {0} of a later version; it needs a newer tollbridge")]
    Later(String),
    #[error("the store holds a damaged record of the kind `{0}`")]
    Damaged(String),
    #[error("{} is damaged, or is no store of tollbridge; restore it from a backup, or set `store` to a new file", .0.display())]
    Torn(PathBuf),
    #[error("the store {} cannot be used: {cause}", path.display())]
    File { path: PathBuf, cause: Box<dyn std::error::Error + Send + Sync> },
    #[error("the store, Redis at {0}, cannot be reached")]
    Unreachable(String),
    #[error("the store has no room for another record of the kind `{0}`")]
    Full(String),
    #[error("the store is busy with this record")]
    Busy,
    #[error("the system gives no random numbers, which the store needs")]
    NoRandomness,
}
