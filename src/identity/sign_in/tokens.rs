//! Our own codes and tokens. They are random, and name only the record that holds their digests.

use std::time::SystemTime;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

use super::refusal::Refusal;
use crate::gate::fingerprint;
use crate::system::random;

/// The length of 16 bytes as text.
const PART_LENGTH: usize = 22;
/// The length of 32 bytes as text.
const SECRET_LENGTH: usize = 43;

/// A SHA-256, written as a PKCE challenge is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Digest(String);

impl Digest {
    pub fn of(text: &str) -> Self {
        Self(URL_SAFE_NO_PAD.encode(digest(&SHA256, text.as_bytes())))
    }

    pub fn parse(text: &str) -> Option<Self> {
        URL_SAFE_NO_PAD.decode(text).is_ok_and(|bytes| bytes.len() == 32).then(|| Self(text.to_owned()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl PartialEq for Digest {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_bytes().ct_eq(other.0.as_bytes()).into()
    }
}

/// The key of a person's record. It is no secret, and tells nothing about them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PersonId(String);

impl PersonId {
    pub fn of(realm: &str, subject: &str) -> Self {
        Self(URL_SAFE_NO_PAD.encode(&fingerprint([realm.as_bytes(), subject.as_bytes()])[..16]))
    }

    pub fn parse(text: &str) -> Option<Self> {
        URL_SAFE_NO_PAD.decode(text).is_ok_and(|bytes| bytes.len() == 16).then(|| Self(text.to_owned()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

#[derive(Clone, Copy)]
pub enum TokenKind {
    Code,
    Access,
    Refresh,
}

impl TokenKind {
    /// It lets a scanner for leaked secrets know the token, and has the version of its format.
    fn prefix(self) -> &'static str {
        match self {
            Self::Code => "tbc1_",
            Self::Access => "tba1_",
            Self::Refresh => "tbr1_",
        }
    }
}

pub struct Token {
    pub text: String,
    pub person: PersonId,
    /// The refresh tokens of one grant share it, which is how a spent one is known. No other token gives it away.
    pub family: String,
}

impl Token {
    pub fn new(kind: TokenKind, person: &PersonId) -> Result<Self, Refusal> {
        Self::in_family(kind, person, random_text::<16>()?)
    }

    /// The refresh token that replaces this one.
    pub fn successor(&self) -> Result<Self, Refusal> {
        Self::in_family(TokenKind::Refresh, &self.person, self.family.clone())
    }

    fn in_family(kind: TokenKind, person: &PersonId, family: String) -> Result<Self, Refusal> {
        let text = format!("{}{}{family}{}", kind.prefix(), person.0, random_text::<32>()?);
        Ok(Self { text, person: person.clone(), family })
    }

    pub fn parse(kind: TokenKind, text: &str) -> Option<Self> {
        let (person, rest) = text.strip_prefix(kind.prefix())?.split_at_checked(PART_LENGTH)?;
        let (family, _) = rest.split_at_checked(PART_LENGTH).filter(|(_, secret)| secret.len() == SECRET_LENGTH)?;
        Some(Self { text: text.to_owned(), person: PersonId::parse(person)?, family: family.to_owned() })
    }

    pub fn digest(&self) -> Digest {
        Digest::of(&self.text)
    }
}

pub fn random_text<const BYTES: usize>() -> Result<String, Refusal> {
    Ok(URL_SAFE_NO_PAD.encode(random::bytes::<BYTES>().ok_or(Refusal::NoRandomness)?))
}

/// Seconds since 1970, as every stored time is.
pub fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}
