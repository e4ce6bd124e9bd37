//! Headers that tell a service who is calling, from the caller's claims.

use http::{HeaderName, HeaderValue};
use serde_json::Value;

use super::error::{SetupError, SetupProblem};
use super::{CallerContext, CredentialError, Credentials};
use crate::openapi::{Location, Parameter};
use crate::upstream::{Authorization, CredentialField, CredentialLocation};

/// Its text completes a sentence that starts with the claim.
#[derive(Debug, thiserror::Error)]
pub enum ClaimError {
    #[error("is missing")]
    Missing,
    #[error("is an address that the provider has not verified")]
    Unverified,
    #[error("is not text that a header can carry unchanged")]
    Unfit,
}

impl Credentials {
    /// They count as credentials, so they replace any argument of their name, and follow no redirect to another origin.
    pub(super) fn add_caller_headers(
        &self,
        authorization: &mut Authorization,
        caller: CallerContext,
    ) -> Result<(), CredentialError> {
        for (header, claim) in &self.caller_headers {
            let value = value_of(caller.claims.unwrap_or(&Value::Null), claim);
            let value = value.map_err(|cause| CredentialError::Claim { claim: claim.clone(), cause })?;
            let location = CredentialLocation::Header(header.clone());
            authorization.add(&CredentialField { location, value, prefix_length: 0 });
        }
        Ok(())
    }

    pub(super) fn names_caller_in(&self, parameter: &Parameter) -> bool {
        let is_named = |header: &HeaderName| header.as_str().eq_ignore_ascii_case(&parameter.name);
        parameter.location == Location::Header && self.caller_headers.keys().any(is_named)
    }

    pub(super) fn check_caller_headers(&self) -> Result<(), SetupError> {
        let is_taken = |header| self.caller_headers.contains_key::<HeaderName>(header);
        let clash = self.all.iter().find(|provider| provider.placement.header().is_some_and(is_taken));
        clash.map_or(Ok(()), |provider| Err(SetupProblem::InCallerHeader.at(&provider.origin)))
    }
}

/// A list is written with commas.
fn value_of(claims: &Value, name: &str) -> Result<HeaderValue, ClaimError> {
    if name == "email" && (claims["email_verified"] == false || claims["email_verified"] == "false") {
        return Err(ClaimError::Unverified);
    }
    let text = match find(claims, name).ok_or(ClaimError::Missing)? {
        Value::Array(items) => {
            let items = items.iter().map(|item| text_of(item).filter(|text| !text.contains(',')));
            items.collect::<Option<Vec<_>>>().map(|items| items.join(","))
        }
        one => text_of(one),
    };
    match text.ok_or(ClaimError::Unfit)? {
        text if text.is_empty() => Err(ClaimError::Missing),
        text => HeaderValue::from_bytes(text.as_bytes()).map_err(|_| ClaimError::Unfit),
    }
}

/// Dots lead into objects, but a claim's own name may have some too.
fn find<'a>(claims: &'a Value, name: &str) -> Option<&'a Value> {
    let nested = || name.match_indices('.').find_map(|(dot, _)| find(claims.get(&name[..dot])?, &name[dot + 1..]));
    claims.get(name).or_else(nested).filter(|claim| !claim.is_null())
}

/// A service would trim `admin ` to `admin`.
fn text_of(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => (text.trim() == text && !text.contains(char::is_control)).then(|| text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}
