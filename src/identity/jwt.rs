//! A JWT taken apart. Keys and addresses in its header (`jwk`, `jku`, `x5u`) are never looked at.

use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::value::RawValue;

use super::challenge::Reason;
use super::key::{Algorithm, Key};

/// The claims that hold several values with spaces between them.
pub const SCOPE_CLAIMS: [&str; 2] = ["scope", "scp"];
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
    pub fn parse(token: &'a str) -> Result<Self, Reason> {
        let (signed, signature) = token.rsplit_once('.').ok_or(Reason::Unknown)?;
        let (header, claims) = signed.split_once('.').ok_or(Reason::Unknown)?;
        let header: Header = part(header)?;
        if header.crit.is_some() {
            return Err(Reason::Extension);
        }
        Ok(Self {
            algorithm: Algorithm::named(&header.alg).ok_or(Reason::Algorithm)?,
            key_id: header.kid,
            signed,
            signature: URL_SAFE_NO_PAD.decode(signature).map_err(|_| Reason::Unknown)?,
            claims: part(claims)?,
        })
    }

    pub fn is_signed_by(&self, keys: &[Key]) -> bool {
        let mut meant = keys.iter().filter(|key| self.key_id.is_none() || key.id.is_none() || key.id == self.key_id);
        meant.any(|key| key.verifies(self.algorithm, self.signed.as_bytes(), &self.signature))
    }
}

fn part<T: DeserializeOwned>(encoded: &str) -> Result<T, Reason> {
    let json = URL_SAFE_NO_PAD.decode(encoded).map_err(|_| Reason::Unknown)?;
    serde_json::from_slice(&json).map_err(|_| Reason::Unknown)
}

/// Each is parsed when it is asked for, as the type that it should have.
#[derive(Deserialize)]
pub struct Claims(IndexMap<String, Box<RawValue>>);

impl Claims {
    /// Checks whom the token is from and for, and when. Gives its expiry.
    pub fn check(&self, issuer: &str, audience: &str, now: SystemTime) -> Result<SystemTime, Reason> {
        if self.get::<String>("iss").as_deref() != Some(issuer) {
            return Err(Reason::Issuer);
        }
        if !self.holds("aud", audience) {
            return Err(Reason::Audience);
        }
        if self.0.contains_key("nbf") && self.time("nbf").is_none_or(|start| start > now + CLOCK_SKEW) {
            return Err(Reason::Early);
        }
        self.time("exp").filter(|&expiry| expiry > now).ok_or(Reason::Expired)
    }

    /// A token that a program got for itself may name only that program.
    pub fn subject(&self) -> Option<String> {
        ["sub", "client_id", "azp"].into_iter().filter_map(|name| self.get::<String>(name)).find(|it| !it.is_empty())
    }

    /// Whether the claim is `wanted`, or a list that has it. Dots lead into objects: `realm_access.roles`.
    pub fn holds(&self, name: &str, wanted: &str) -> bool {
        let Some(claim) = self.0.get(name) else {
            // A claim's own name may have dots too, as a URL does.
            return name.match_indices('.').any(|(dot, _)| {
                self.get::<Self>(&name[..dot]).is_some_and(|inner| inner.holds(&name[dot + 1..], wanted))
            });
        };
        let items = serde_json::from_str::<Vec<&RawValue>>(claim.get()).unwrap_or_else(|_| vec![claim]);
        items.iter().any(|item| match serde_json::from_str::<String>(item.get()) {
            Ok(text) if SCOPE_CLAIMS.contains(&name) => text.split(' ').any(|scope| scope == wanted),
            Ok(text) => text == wanted,
            Err(_) => item.get() == wanted,
        })
    }

    fn get<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_str(self.0.get(name)?.get()).ok()
    }

    fn time(&self, name: &str) -> Option<SystemTime> {
        SystemTime::UNIX_EPOCH.checked_add(Duration::try_from_secs_f64(self.get(name)?).ok()?)
    }
}
