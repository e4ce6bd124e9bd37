//! The last good copy of a description from a URL, with the files that it refers to.
//!
//! The file is a line of JSON that lists them, and then their bytes. Only its owner may read it, since a description
//! may be private. URLs are kept as digests or without their query, since keys are put there.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::time::SystemTime;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::config::{Api, Source, file};
use crate::openapi::{BoxError, Fetched, Fetcher};
use crate::system::folders;
use crate::system::replace::Replacement;

const VERSION: u32 = 1;
const MAX_INDEX_SIZE: u64 = 16 << 20;

/// Files by the digest of the URL that was asked for. Each has the URL that it came from in the end.
#[derive(Debug, Default, PartialEq)]
pub struct Snapshot(BTreeMap<String, (String, Vec<u8>)>);

#[derive(Serialize, Deserialize)]
struct Index {
    version: u32,
    files: Vec<IndexEntry>,
}

#[derive(Serialize, Deserialize)]
struct IndexEntry {
    key: String,
    url: String,
    length: usize,
}

impl Snapshot {
    pub fn add(&mut self, asked: &Url, file: &Fetched) {
        self.0.insert(digest(asked.as_str()), (Source::Url(file.url.clone()).to_string(), file.bytes.clone()));
    }

    fn encode(&self) -> io::Result<Vec<u8>> {
        let entry = |(key, (url, bytes)): (&String, &(String, Vec<u8>))| IndexEntry {
            key: key.clone(),
            url: url.clone(),
            length: bytes.len(),
        };
        let mut encoded = serde_json::to_vec(&Index { version: VERSION, files: self.0.iter().map(entry).collect() })?;
        encoded.push(b'\n');
        self.0.values().for_each(|(_, bytes)| encoded.extend_from_slice(bytes));
        Ok(encoded)
    }

    fn decode(encoded: &[u8]) -> Option<Self> {
        let (index, mut rest) = encoded.split_at(memchr::memchr(b'\n', encoded)? + 1);
        let index = serde_json::from_slice::<Index>(index).ok().filter(|index| index.version == VERSION)?;
        let mut files = BTreeMap::new();
        for IndexEntry { key, url, length } in index.files {
            files.insert(key, (url, rest.split_off(..length)?.to_vec()));
        }
        rest.is_empty().then_some(Self(files))
    }
}

impl Fetcher for Snapshot {
    fn fetch<'a>(&'a self, url: &'a Url, _limit: usize) -> BoxFuture<'a, Result<Fetched, BoxError>> {
        let kept = self.0.get(&digest(url.as_str()));
        let file = kept.and_then(|(url, bytes)| Some(Fetched { url: url.parse().ok()?, bytes: bytes.clone() }));
        Box::pin(std::future::ready(file.ok_or_else(|| "it is not in the last good copy".into())))
    }
}

pub struct LastCopy(PathBuf);

impl LastCopy {
    /// `None` where the user has no folder for caches.
    pub fn of(url: &Url, api: &Api) -> Option<Self> {
        let socket = api.socket.as_deref().map(|socket| socket.to_string_lossy()).unwrap_or_default();
        Some(Self(folders::cache()?.join("descriptions").join(digest(&format!("{url} {socket}")))))
    }

    pub fn exists(&self) -> bool {
        self.0.is_file()
    }

    /// The copy, and when it was last seen to be current. One that is damaged or of another version counts as none.
    pub fn read(&self, limit: usize) -> Option<(Snapshot, SystemTime)> {
        let encoded = file::read_up_to(&self.0, MAX_INDEX_SIZE.saturating_add(limit as u64)).ok()??;
        let saved = fs::metadata(&self.0).and_then(|file| file.modified()).ok()?;
        Some((Snapshot::decode(&encoded)?, saved.min(SystemTime::now()).max(SystemTime::UNIX_EPOCH)))
    }

    pub fn write(&self, snapshot: &Snapshot) -> io::Result<()> {
        let encoded = snapshot.encode()?;
        // Descriptions seldom change, and a write has to wait for the disk.
        if file::read_up_to(&self.0, encoded.len() as u64).is_ok_and(|kept| kept.as_ref() == Some(&encoded)) {
            return File::options().append(true).open(&self.0)?.set_modified(SystemTime::now());
        }
        Replacement::of(&self.0)?.write(&encoded)
    }
}

fn digest(text: &str) -> String {
    URL_SAFE_NO_PAD.encode(ring::digest::digest(&ring::digest::SHA256, text.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_copy_of_this_version_is_read() {
        let (mut snapshot, url) = (Snapshot::default(), Url::parse("http://a.test/api.json?key=hidden").unwrap());
        snapshot.add(&url, &Fetched { url: url.clone(), bytes: b"two\nlines".to_vec() });
        let encoded = String::from_utf8(snapshot.encode().unwrap()).unwrap();
        assert!(!encoded.contains("hidden"), "{encoded}");
        assert_eq!(Snapshot::decode(encoded.as_bytes()), Some(snapshot));
        for damaged in [&encoded[..encoded.len() - 1], &format!("{encoded} "), &encoded.replace(":1,", ":2,"), ""] {
            assert_eq!(Snapshot::decode(damaged.as_bytes()), None, "{damaged}");
        }
    }
}
