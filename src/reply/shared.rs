//! Kept results among replicas that share a store.
//!
//! A result is stored before its handle goes out, and a replica that is given a handle which it lacks fetches it. All
//! reading is done on the replica's own copy. Where the store fails, a result stays with the replica that kept it.

use std::io::{Read, Write};
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use base64::engine::general_purpose::STANDARD;
use base64::read::DecoderReader;
use base64::write::EncoderStringWriter;
use flate2::Compression;
use flate2::read::DeflateDecoder;
use flate2::write::DeflateEncoder;
use serde::{Deserialize, Serialize};

use super::body::File;
use super::kept::{Kept, Stored};
use super::{Body, run_blocking};
use crate::json::Json;
use crate::memory::Share;
use crate::store::{self, Bounds, Kind, Record, Store, WhenFull};
use crate::system::clock;

/// Of one result, compressed. A larger one would hold up all else on the connection to Redis.
const MAX_SHARED_SIZE: usize = 8 << 20;
const CHUNK_SIZE: usize = 256 << 10;

#[derive(Serialize, Deserialize)]
struct KeptRecord {
    form: Form,
    /// Deflated, in base64.
    content: String,
    /// That of the content, once inflated.
    size: usize,
    written: SystemTime,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Form {
    Empty,
    Json,
    Text {
        is_csv: bool,
    },
    File {
        uri: String,
        media_type: String,
        viewable: bool,
    },
    /// The content is the selection.
    Part {
        of: String,
    },
}

impl Record for KeptRecord {
    const KIND: Kind = Kind::secret("kept_result", 16_384, WhenFull::Evict);
}

impl KeptRecord {
    fn of(held: &Stored) -> Option<Self> {
        let (form, content) = match held {
            Stored::Part { of, select } => (Form::Part { of: of.clone() }, select.as_bytes()),
            Stored::Whole { body, is_csv } => match &**body {
                Body::Empty => (Form::Empty, &[][..]),
                Body::Json(json) => (Form::Json, json.as_str().as_bytes()),
                Body::Text(text) => (Form::Text { is_csv: *is_csv }, text.as_bytes()),
                Body::File(File { uri, media_type, data, viewable }) => {
                    (Form::File { uri: uri.clone(), media_type: media_type.clone(), viewable: *viewable }, &data[..])
                }
            },
        };
        let mut deflater = DeflateEncoder::new(EncoderStringWriter::new(&STANDARD), Compression::fast());
        for chunk in content.chunks(CHUNK_SIZE) {
            deflater.write_all(chunk).ok().filter(|()| deflater.total_out() <= MAX_SHARED_SIZE as u64)?;
        }
        Some(Self { form, content: deflater.finish().ok()?.into_inner(), size: content.len(), written: clock::now() })
    }

    fn into_stored(self, max_size: usize) -> Option<Stored> {
        let (inflater, mut content) =
            (DeflateDecoder::new(DecoderReader::new(self.content.as_bytes(), &STANDARD)), Vec::new());
        inflater.take(max_size as u64 + 1).read_to_end(&mut content).ok().filter(|size| *size <= max_size)?;
        let (body, is_csv) = match self.form {
            Form::Part { of } => return Some(Stored::Part { of, select: String::from_utf8(content).ok()? }),
            Form::Empty => (Body::Empty, false),
            Form::Json => (Body::Json(Json::assembled(String::from_utf8(content).ok()?)), false),
            Form::Text { is_csv } => (Body::Text(String::from_utf8(content).ok()?), is_csv),
            Form::File { uri, media_type, viewable } => {
                (Body::File(File { uri, media_type, data: content.into(), viewable }), false)
            }
        };
        Some(Stored::Whole { body: Arc::new(body), is_csv })
    }
}

impl Kept {
    /// Stores each of the owner's results that is new, or has been read and is due for renewal.
    pub async fn share(&self, store: &Store, owner: &str) {
        let bounds = Bounds { bytes: self.capacity, ..KeptRecord::KIND.bounds };
        for (handle, held, shared) in self.unshared(owner, Instant::now()) {
            // Another call of the owner may be storing it just now, and then this one waits for that.
            let storing = async || {
                if let Some(record) = run_blocking(move || KeptRecord::of(&held)).await.flatten() {
                    let key = format!("{owner} {handle}");
                    if let Err(error) = store.put_within(&key, &record, store::renewable(self.ttl), bounds).await {
                        tracing::debug!("a kept result is not shared: {error}");
                    }
                }
                clock::now()
            };
            shared.get_or_init(storing).await;
        }
    }

    /// Fetches what another replica has kept under this handle.
    pub async fn recall(&self, store: &Store, owner: &str, handle: &str, memory: &Share) {
        let (mut missing, capacity) = (Some(handle.to_owned()), self.capacity);
        while let Some(handle) = missing.take() {
            let mut held = self.held(owner, &handle, Instant::now());
            if held.is_none()
                && let Ok(Some(record)) = store.get::<KeptRecord>(&format!("{owner} {handle}")).await
                && let Ok(_memory) = memory.reserve(record.size.saturating_mul(2)).await
                && let written = record.written
                && let Some(fetched) = run_blocking(move || record.into_stored(capacity)).await.flatten()
            {
                self.insert(owner, handle, fetched.clone(), Some(written), Instant::now());
                held = Some(fetched);
            }
            if let Some(Stored::Part { of, .. }) = held {
                missing = Some(of);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after_storing(body: &Body, max_size: usize) -> Option<Body> {
        let record = KeptRecord::of(&Stored::Whole { body: body.clone().into(), is_csv: false })?;
        let Stored::Whole { body, .. } = record.into_stored(max_size)? else { return None };
        Some(Arc::unwrap_or_clone(body))
    }

    fn file(data: Vec<u8>) -> Body {
        Body::File(File { uri: "a:b".into(), media_type: "image/png".into(), data: data.into(), viewable: true })
    }

    #[test]
    fn each_kind_of_body_comes_back_whole_or_not_at_all() {
        let json = Body::Json(Json::parse(r#"{"id":12345678901234567890123}"#).unwrap());
        for body in [Body::Empty, json, Body::Text("Måke\0".repeat(9)), file(vec![0, 255, 128])] {
            assert_eq!(after_storing(&body, 100), Some(body));
        }
        assert_eq!(after_storing(&Body::Text("x".repeat(101)), 100), None);
    }
}
