//! The credentials of one request, ready to be put in their places.

use std::fmt;

use http::{HeaderName, HeaderValue};

use crate::secrets::Secrets;

/// Kept apart from the request, so that a request can be shown and recorded without them.
#[derive(Clone, Default)]
pub struct Authorization {
    /// Each replaces any header of its name, and is marked sensitive.
    pub headers: Vec<(HeaderName, HeaderValue)>,
    /// Names and values, not yet percent-encoded.
    pub query: Vec<(String, String)>,
    /// Names and values that can stand in a `Cookie` header as they are.
    pub cookies: Vec<(String, String)>,
    /// What to scrub from this call's reply and errors: all that the process knows, and what the caller sent.
    pub secrets: Secrets,
}

impl Authorization {
    /// Sends nothing, and still scrubs.
    pub fn none(secrets: &Secrets) -> Self {
        Self { secrets: secrets.clone(), ..Self::default() }
    }
}

impl fmt::Debug for Authorization {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Authorization").finish_non_exhaustive()
    }
}
