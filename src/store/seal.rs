//! A record's bytes, and their encryption with ChaCha20-Poly1305.
//!
//! | Bytes | Holds |
//! |---|---|
//! | 16 | The revision: random, and new at each write |
//! | 1, 1 | The version of this layout, and that of the kind |
//! | 8 | Which `state_key` it is encrypted under, or zeros for none |
//! | 16 | A random salt |
//! | The rest | The content, and if it is encrypted its tag |
//!
//! HKDF makes a key for each salt, so no key is used twice however much is written. The tag also covers the header, the
//! kind and the record's id, so one record cannot pass for another.

use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, Nonce};
use ring::{hkdf, hmac};

use super::backend::{Id, Row};
use super::{Kind, StoreError};
use crate::config::Secret;
use crate::system::random;

pub const MIN_KEY_LENGTH: usize = 32;
const LAYOUT: u8 = 1;
const HEADER_SIZE: usize = 42;
const NO_KEY: [u8; 8] = [0; 8];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Revision(pub [u8; 16]);

impl Revision {
    pub fn of(sealed: &[u8]) -> Self {
        Self(sealed.first_chunk().copied().unwrap_or_default())
    }
}

#[derive(Clone, Copy)]
struct Header {
    revision: Revision,
    version: u8,
    key: [u8; 8],
    salt: [u8; 16],
}

impl Header {
    /// The header, and what follows it.
    fn read<'a>(kind: &str, sealed: &'a [u8]) -> Result<(Self, &'a [u8]), StoreError> {
        let damaged = || StoreError::Damaged(kind.to_owned());
        let (&revision, rest) = sealed.split_first_chunk().ok_or_else(damaged)?;
        let (&[layout, version], rest) = rest.split_first_chunk().ok_or_else(damaged)?;
        if layout > LAYOUT {
            return Err(StoreError::Later("records".to_owned()));
        }
        let (&key, rest) = rest.split_first_chunk().filter(|_| layout == LAYOUT).ok_or_else(damaged)?;
        let (&salt, rest) = rest.split_first_chunk().ok_or_else(damaged)?;
        Ok((Self { revision: Revision(revision), version, key, salt }, rest))
    }

    fn bytes(self) -> Vec<u8> {
        [&self.revision.0[..], &[LAYOUT, self.version], &self.key, &self.salt].concat()
    }

    fn associated_data(self, kind: &str, id: Id) -> Aad<Vec<u8>> {
        Aad::from([&self.bytes()[..], &id.0, kind.as_bytes()].concat())
    }
}

struct Key {
    id: [u8; 8],
    secret: hkdf::Prk,
}

impl Key {
    fn new(text: &Secret) -> Self {
        let (text, mut id) = (text.expose().as_bytes(), NO_KEY);
        id.copy_from_slice(&hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, text), b"tollbridge key id").as_ref()[..8]);
        Self { id, secret: hkdf::Salt::new(hkdf::HKDF_SHA256, b"tollbridge store").extract(text) }
    }

    fn cipher(&self, salt: &[u8]) -> Option<(LessSafeKey, Nonce)> {
        let key = self.secret.expand(&[salt], &CHACHA20_POLY1305).ok()?.into();
        Some((LessSafeKey::new(key), Nonce::assume_unique_for_key([0; 12])))
    }

    fn encrypt(&self, header: Header, kind: &str, id: Id, content: &[u8]) -> Option<Vec<u8>> {
        let header = Header { key: self.id, salt: random::bytes()?, ..header };
        let (cipher, nonce) = self.cipher(&header.salt)?;
        let mut sealed = [&header.bytes(), content].concat();
        let data = header.associated_data(kind, id);
        let tag = cipher.seal_in_place_separate_tag(nonce, data, &mut sealed[HEADER_SIZE..]).ok()?;
        sealed.extend(tag.as_ref());
        Some(sealed)
    }

    fn decrypt(&self, header: Header, kind: &str, id: Id, encrypted: &[u8]) -> Option<Vec<u8>> {
        let ((cipher, nonce), mut content) = (self.cipher(&header.salt)?, encrypted.to_vec());
        let size = cipher.open_in_place(nonce, header.associated_data(kind, id), &mut content).ok()?.len();
        content.truncate(size);
        Some(content)
    }
}

/// `state_key`, which encrypts, and `old_state_keys`, which only decrypt.
pub struct Keys {
    current: Option<Key>,
    old: Vec<Key>,
}

impl Keys {
    /// A short key is as good as none, since a copy of the store would let it be guessed.
    pub fn new(current: Option<&Secret>, old: &[Secret]) -> Self {
        let current = current.filter(|key| key.expose().len() >= MIN_KEY_LENGTH);
        Self { current: current.map(Key::new), old: old.iter().map(Key::new).collect() }
    }

    pub fn can_encrypt(&self) -> bool {
        self.current.is_some()
    }

    pub fn has_old(&self) -> bool {
        !self.old.is_empty()
    }

    pub fn seal(&self, kind: &Kind, id: Id, content: &[u8]) -> Result<Vec<u8>, StoreError> {
        let revision = Revision(random::bytes().ok_or(StoreError::NoRandomness)?);
        let header = Header { revision, version: kind.version, key: NO_KEY, salt: [0; 16] };
        if !kind.is_secret {
            return Ok([&header.bytes(), content].concat());
        }
        let key = self.current.as_ref().ok_or(StoreError::NoKey)?;
        key.encrypt(header, kind.name, id, content).ok_or(StoreError::NoRandomness)
    }

    /// The content. `None` where its key has been retired, so that it counts as gone.
    pub fn open(&self, kind: &Kind, row: &Row) -> Result<Option<Vec<u8>>, StoreError> {
        let (header, rest) = Header::read(kind.name, &row.sealed)?;
        if header.version > kind.version {
            return Err(StoreError::Later(format!("records of the kind `{}`", kind.name)));
        }
        if !kind.is_secret {
            return Ok(Some(rest.to_vec()));
        }
        let current = self.current.as_ref().ok_or(StoreError::NoKey)?;
        let Some(key) = self.old.iter().chain([current]).find(|key| key.id == header.key) else { return Ok(None) };
        key.decrypt(header, kind.name, row.id, rest).map(Some).ok_or_else(|| StoreError::Damaged(kind.name.to_owned()))
    }

    /// The same revision under the current key, if it is whole and under an old one.
    pub fn reseal(&self, kind: &str, row: &Row) -> Option<Vec<u8>> {
        let (current, (header, rest)) = (self.current.as_ref()?, Header::read(kind, &row.sealed).ok()?);
        let old = self.old.iter().find(|old| old.id == header.key && old.id != current.id)?;
        current.encrypt(header, kind, row.id, &old.decrypt(header, kind, row.id, rest)?)
    }
}
