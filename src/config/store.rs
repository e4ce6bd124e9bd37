//! Where the store is.

use std::path::PathBuf;

use super::value::written_as_text;
use super::{Secret, Setting, SettingError};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StoreLocation {
    File(PathBuf),
    /// The URL may hold a password.
    Redis(Secret),
}

impl Setting for StoreLocation {
    fn parse(text: &str) -> Result<Self, SettingError> {
        let scheme = text.trim().split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase());
        match scheme.as_deref() {
            None => PathBuf::parse(text).map(Self::File),
            Some("redis" | "rediss" | "redis+unix" | "valkey" | "valkeys") => Ok(Self::Redis(Secret::new(text))),
            Some(other) => Err(SettingError::malformed(&format!("{other}://"), "a file's path, redis:// or rediss://")),
        }
    }
}

written_as_text!(StoreLocation, "A file's path, or a URL such as redis://HOST:6379.");
