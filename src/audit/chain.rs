//! The hash chain: how a record becomes a sealed line, and how a line is read back.
//!
//! A line is one JSON object that ends in `"prev":"…","hash":"…"}`. `prev` is the seal of the record before it, and
//! `hash` is the SHA-256 of every byte of the line before `,"hash"`. With a key, the field is `hmac` and holds an
//! HMAC-SHA-256. The seal covers bytes, not parsed JSON, so no canonical form is needed.

use ring::{digest, hmac};
use serde::Deserialize;
use serde::de::IgnoredAny;
use subtle::ConstantTimeEq;

/// The version of the format, which every record carries as `v`.
pub const VERSION: u32 = 1;

const PLAIN_FIELD: &[u8] = br#","hash":""#;
const KEYED_FIELD: &[u8] = br#","hmac":""#;
const CLOSE: &[u8] = br#""}"#;

/// A SHA-256 or HMAC-SHA-256 value in lower-case hexadecimal, as it stands in the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seal([u8; 64]);

impl Seal {
    /// The `prev` of a chain's very first record.
    pub const ORIGIN: Self = Self([b'0'; 64]);

    fn from_digest(digest: &[u8]) -> Self {
        const DIGITS: &[u8; 16] = b"0123456789abcdef";
        let mut text = [b'0'; 64];
        for (pair, byte) in text.chunks_exact_mut(2).zip(digest) {
            pair.copy_from_slice(&[DIGITS[usize::from(byte >> 4)], DIGITS[usize::from(byte & 15)]]);
        }
        Self(text)
    }

    fn from_text(text: &[u8]) -> Option<Self> {
        let text: [u8; 64] = text.try_into().ok()?;
        text.iter().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f')).then_some(Self(text))
    }
}

impl std::str::FromStr for Seal {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::from_text(text.as_bytes()).ok_or("expected 64 lower-case hexadecimal digits")
    }
}

impl std::fmt::Display for Seal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&String::from_utf8_lossy(&self.0))
    }
}

/// Makes seals, with the operator's key if there is one.
#[derive(Clone)]
pub struct Sealer(Option<hmac::Key>);

/// What ties a record to the lines before it.
#[derive(Clone, Copy)]
pub struct ChainLink {
    pub prev: Seal,
    /// The digest of the torn lines between the previous record and this one.
    pub torn: Option<Seal>,
    /// The previous record is in an earlier file.
    pub continues: bool,
    /// How many records could not be written since the previous one.
    pub lost: u64,
}

impl ChainLink {
    pub fn after(prev: Seal) -> Self {
        Self { prev, torn: None, continues: false, lost: 0 }
    }
}

impl Sealer {
    pub fn new(key: Option<&str>) -> Self {
        Self(key.map(|key| hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes())))
    }

    pub fn is_keyed(&self) -> bool {
        self.0.is_some()
    }

    fn seal(&self, bytes: &[u8]) -> Seal {
        match &self.0 {
            Some(key) => Seal::from_digest(hmac::sign(key, bytes).as_ref()),
            None => Seal::from_digest(digest::digest(&digest::SHA256, bytes).as_ref()),
        }
    }

    /// Appends `record`, a JSON object with at least one field, to `out` as a sealed line.
    pub fn append(&self, out: &mut Vec<u8>, record: &str, link: ChainLink) -> Seal {
        let start = out.len();
        out.extend_from_slice(record.strip_suffix('}').unwrap_or(record).as_bytes());
        if link.lost > 0 {
            out.extend_from_slice(format!(r#","lost":{}"#, link.lost).as_bytes());
        }
        if link.continues {
            out.extend_from_slice(br#","continues":true"#);
        }
        if let Some(torn) = link.torn {
            out.extend_from_slice(format!(r#","torn":"{torn}""#).as_bytes());
        }
        out.extend_from_slice(br#","prev":""#);
        out.extend_from_slice(&link.prev.0);
        out.push(b'"');
        let seal = self.seal(&out[start..]);
        out.extend_from_slice(if self.is_keyed() { KEYED_FIELD } else { PLAIN_FIELD });
        out.extend_from_slice(&seal.0);
        out.extend_from_slice(CLOSE);
        out.push(b'\n');
        seal
    }

    /// Whether this sealer made the line's seal, over exactly these bytes.
    pub fn made(&self, line: &Sealed<'_>) -> bool {
        line.keyed == self.is_keyed() && bool::from(self.seal(line.covered).0.ct_eq(&line.seal.0))
    }
}

/// A line that has the shape of a record. Whether its seal is right is for a [`Sealer`] to say.
pub struct Sealed<'a> {
    covered: &'a [u8],
    pub version: u32,
    pub link: ChainLink,
    pub seal: Seal,
    pub keyed: bool,
}

impl<'a> Sealed<'a> {
    pub fn parse(line: &'a [u8]) -> Option<Self> {
        #[derive(Deserialize)]
        struct Fields<'a> {
            v: u32,
            prev: &'a str,
            torn: Option<&'a str>,
            #[serde(default)]
            continues: bool,
            #[serde(default)]
            lost: u64,
        }

        let (rest, seal) = line.strip_suffix(CLOSE)?.split_last_chunk::<64>()?;
        let (covered, keyed) = match rest.strip_suffix(PLAIN_FIELD) {
            Some(covered) => (covered, false),
            None => (rest.strip_suffix(KEYED_FIELD)?, true),
        };
        let Fields { v, prev, torn, continues, lost } = serde_json::from_slice(line).ok()?;
        let chained =
            ChainLink { prev: prev.parse().ok()?, torn: torn.map(str::parse).transpose().ok()?, continues, lost };
        Some(Self { covered, version: v, link: chained, seal: Seal::from_text(seal)?, keyed })
    }
}

/// Whether a crash could have left this line: the start of an object, or the zeros of a block that was never written.
pub fn looks_torn(line: &[u8]) -> bool {
    let whole = || matches!(serde_json::Deserializer::from_slice(line).into_iter::<IgnoredAny>().next(), Some(Ok(_)));
    matches!(line.first(), Some(b'{' | 0)) && !whole()
}

/// A line without its ending, which an editor or a transfer may have turned into CRLF.
pub fn without_ending(line: &[u8]) -> &[u8] {
    line.strip_suffix(b"\r\n").or_else(|| line.strip_suffix(b"\n")).unwrap_or(line)
}

/// The digest of a run of torn lines, by which the next record vouches for them.
#[derive(Default)]
pub struct TornDigest(Option<digest::Context>);

impl TornDigest {
    pub fn add(&mut self, line: &[u8]) {
        let digest = self.0.get_or_insert_with(|| digest::Context::new(&digest::SHA256));
        digest.update(line);
        digest.update(b"\n");
    }

    pub fn finish(self) -> Option<Seal> {
        self.0.map(|digest| Seal::from_digest(digest.finish().as_ref()))
    }
}
