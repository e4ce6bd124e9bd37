//! A JWT's header and claims. Keys and addresses in the header (`jwk`, `jku`, `x5u`) are never looked at.
//!
//! The claims are checked before the signature, which the library's `decode` cannot do: a token that is not meant for
//! us must cause no fetch of keys.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jsonwebtoken::Algorithm;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;
use serde_json::value::RawValue;

use super::challenge::TokenError;
use super::key::{self, PublicKey};
use crate::config;
use crate::gate::fingerprint;
use crate::json::Json;

/// The claims that hold several values with spaces between them.
pub const SCOPE_CLAIMS: [&str; 2] = ["scope", "scp"];
/// The claims that differ between two tokens of one holder.
const PER_TOKEN_CLAIMS: [&str; 8] = ["exp", "iat", "nbf", "jti", "uti", "aio", "rh", "cnf"];
/// How far the issuer's clock may be ahead of ours. An expiry gets no such grace.
const CLOCK_SKEW: Duration = Duration::from_secs(60);

pub struct Jwt<'a> {
    algorithm: Algorithm,
    key_id: Option<String>,
    signed: &'a str,
    signature: Vec<u8>,
    pub claims: Claims,
}

#[derive(Deserialize)]
struct Header {
    alg: String,
    kid: Option<String>,
    crit: Option<IgnoredAny>,
}

impl<'a> Jwt<'a> {
    pub fn parse(token: &'a str) -> Result<Self, TokenError> {
        let (signed, signature) = token.rsplit_once('.').ok_or(TokenError::Unknown)?;
        let (header, claims) = signed.split_once('.').ok_or(TokenError::Unknown)?;
        let header: Header = part(header)?;
        if header.crit.is_some() {
            return Err(TokenError::Extension);
        }
        Ok(Self {
            algorithm: key::algorithm(&header.alg).ok_or(TokenError::Algorithm)?,
            key_id: header.kid,
            signed,
            signature: URL_SAFE_NO_PAD.decode(signature).map_err(|_| TokenError::Unknown)?,
            claims: part(claims)?,
        })
    }

    pub fn is_signed_by(&self, keys: &[PublicKey]) -> bool {
        let mut meant = keys.iter().filter(|key| self.key_id.is_none() || key.id.is_none() || key.id == self.key_id);
        meant.any(|key| key.verifies(self.algorithm, self.signed.as_bytes(), &self.signature))
    }
}

fn part<T: DeserializeOwned>(encoded: &str) -> Result<T, TokenError> {
    let json = URL_SAFE_NO_PAD.decode(encoded).map_err(|_| TokenError::Unknown)?;
    serde_json::from_slice(&json).map_err(|_| TokenError::Unknown)
}

/// Each is parsed when it is asked for, as the type that it should have.
#[derive(Deserialize)]
pub struct Claims(BTreeMap<String, Box<RawValue>>);

impl Claims {
    pub fn issuer(&self) -> Option<String> {
        self.get("iss")
    }

    /// The OAuth client that it was issued to, by the names of RFC 9068, OpenID Connect, Entra's v1 and Okta.
    pub fn client(&self) -> Option<String> {
        ["client_id", "azp", "appid", "cid"].into_iter().find_map(|name| self.get(name))
    }

    /// Checks whom the token is for, and when. Gives its expiry.
    pub fn check(&self, settings: &config::Jwt, now: SystemTime) -> Result<SystemTime, TokenError> {
        let claim = settings.audience_claim.as_deref().unwrap_or("aud");
        let is_object = self.get::<Self>(claim).is_some();
        if is_object || !settings.audience.iter().any(|audience| self.holds(claim, audience)) {
            return Err(TokenError::Audience);
        }
        if self.0.contains_key("nbf") && self.time("nbf").is_none_or(|start| start > now + CLOCK_SKEW) {
            return Err(TokenError::Early);
        }
        self.time("exp").filter(|&expiry| expiry > now).ok_or(TokenError::Expired)
    }

    /// The caller's name, and for a token with no `sub` a digest that tells its holder from others.
    ///
    /// Such a token names a client, which may be a machine or an application that many people use. No list of claims
    /// tells people apart at every issuer, so the digest covers all that are not specific to one token.
    pub fn subject(&self) -> Option<(String, Option<[u8; 32]>)> {
        let first = |names: &[&str]| names.iter().filter_map(|name| self.get::<String>(name)).find(|it| !it.is_empty());
        if let Some(subject) = first(&["sub"]) {
            return Some((subject, None));
        }
        let client = first(&["client_id", "azp"])?;
        let name =
            first(&["preferred_username", "email"]).map_or(client.clone(), |person| format!("{client}/{person}"));
        let stable = self.0.iter().filter(|(name, _)| !PER_TOKEN_CLAIMS.contains(&name.as_str()));
        Some((name, Some(fingerprint(stable.flat_map(|(name, value)| [name.as_bytes(), value.get().as_bytes()])))))
    }

    /// Whether the claim is `wanted`, a list that has it, or an object with that key. Dots lead into objects:
    /// `realm_access.roles`.
    pub fn holds(&self, name: &str, wanted: &str) -> bool {
        let Some(claim) = self.0.get(name) else {
            // A claim's own name may have dots too, as a URL does.
            return name.match_indices('.').any(|(dot, _)| {
                self.get::<Self>(&name[..dot]).is_some_and(|inner| inner.holds(&name[dot + 1..], wanted))
            });
        };
        if let Ok(Self(members)) = serde_json::from_str(claim.get()) {
            // `{"admin": false}` makes nobody an admin.
            return members.get(wanted).is_some_and(|value| !["false", "null", "0", r#""""#].contains(&value.get()));
        }
        let items = serde_json::from_str::<Vec<&RawValue>>(claim.get()).unwrap_or_else(|_| vec![claim]);
        items.iter().any(|item| match serde_json::from_str::<String>(item.get()) {
            Ok(text) if SCOPE_CLAIMS.contains(&name) => text.split(' ').any(|scope| scope == wanted),
            Ok(text) => text == wanted,
            Err(_) => item.get() == wanted,
        })
    }

    /// What rules see. Scopes are a list, as for roles.
    pub fn to_value(&self) -> Value {
        let value = |name: &str, raw: &RawValue| match Json::parse(raw.get()).map(|json| json.root().to_value()) {
            Some(Value::String(scopes)) if SCOPE_CLAIMS.contains(&name) => scopes.split(' ').collect(),
            value => value.unwrap_or_default(),
        };
        self.0.iter().map(|(name, raw)| (name.as_str(), value(name, raw))).collect()
    }

    fn get<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_str(self.0.get(name)?.get()).ok()
    }

    fn time(&self, name: &str) -> Option<SystemTime> {
        SystemTime::UNIX_EPOCH.checked_add(Duration::try_from_secs_f64(self.get(name)?).ok()?)
    }
}
