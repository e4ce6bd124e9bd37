//! What has been found out about tokens, by their digests.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use subtle::ConstantTimeEq;

use crate::gate::fingerprint;

const MAX_CACHED_TOKENS: usize = 4096;

#[derive(Clone, Copy, Eq)]
pub struct TokenDigest([u8; 32]);

impl TokenDigest {
    pub fn of(token: &str) -> Self {
        Self(fingerprint([token.as_bytes()]))
    }
}

impl PartialEq for TokenDigest {
    fn eq(&self, other: &Self) -> bool {
        self.0.ct_eq(&other.0).into()
    }
}

impl std::hash::Hash for TokenDigest {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        state.write(&self.0);
    }
}

/// It is emptied when it is full, which costs each token one more check.
pub struct TokenCache<T>(Mutex<HashMap<TokenDigest, T>>);

impl<T> Default for TokenCache<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone> TokenCache<T> {
    pub fn get(&self, token: TokenDigest) -> Option<T> {
        self.entries().get(&token).cloned()
    }

    pub fn insert(&self, token: TokenDigest, value: T) {
        let mut entries = self.entries();
        if entries.len() >= MAX_CACHED_TOKENS {
            entries.clear();
        }
        entries.insert(token, value);
    }

    fn entries(&self) -> MutexGuard<'_, HashMap<TokenDigest, T>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
