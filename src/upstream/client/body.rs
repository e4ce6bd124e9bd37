//! A reply's body, read up to a size and until a deadline.

use std::io::{ErrorKind, Read};
use std::pin::pin;
use std::time::Duration;

use bytes::Bytes;
use flate2::bufread::{DeflateDecoder, GzDecoder, ZlibDecoder};
use http::HeaderMap;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH};
use http_body_util::BodyExt;
use hyper::body::Body;

use crate::files::SaveError;
use crate::upstream::{Response, root_cause};

const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];

#[derive(Debug, thiserror::Error)]
pub enum BodyError {
    #[error(
        "the reply is larger than the limit of {0} bytes (`limits.reply_size`); ask for less, or with --files give `_save`"
    )]
    TooLarge(usize),
    #[error("the reply broke off or is damaged: {0}")]
    Broken(String),
    #[error("the reply stalled for {}, and was not saved; the operator can raise --timeout", humantime::format_duration(*.0))]
    Stalled(Duration),
    #[error("the reply was not saved: {0}")]
    Unsaved(SaveError),
}

pub enum Compression {
    Gzip,
    Zlib,
    Deflate,
}

impl Compression {
    /// By a body's first bytes, since servers disagree on whether `deflate` has zlib's header.
    pub fn of(start: &[u8]) -> Self {
        match start {
            [0x1f, 0x8b, ..] => Self::Gzip,
            [method, ..] if method & 0x0f == 8 => Self::Zlib,
            _ => Self::Deflate,
        }
    }
}

/// Reads at most `limit` bytes, counted once decompressed. When `stop` is ready, it gives what has arrived.
pub async fn read_body(
    reply: http::Response<impl Body<Data = Bytes, Error = hyper::Error> + Unpin>,
    limit: usize,
    stop: impl Future<Output = ()>,
) -> Result<Response, BodyError> {
    let (head, mut body) = reply.into_parts();
    let announced = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    if announced > limit {
        return Err(BodyError::TooLarge(limit));
    }
    // Most replies come in one piece, which is not copied.
    let (mut first, mut all) = (Bytes::new(), Vec::new());
    let mut stop = pin!(stop);
    let unfinished = loop {
        let frame = tokio::select! {
            biased;
            frame = body.frame() => frame.transpose().map_err(|error| BodyError::Broken(root_cause(&error)))?,
            () = &mut stop => break true,
        };
        let Some(frame) = frame else { break false };
        let chunk = frame.into_data().unwrap_or_default();
        if first.len() + all.len() + chunk.len() > limit {
            return Err(BodyError::TooLarge(limit));
        }
        if first.is_empty() && all.is_empty() {
            first = chunk;
        } else {
            all.reserve(announced.saturating_sub(all.len()));
            all.extend_from_slice(&std::mem::take(&mut first));
            all.extend_from_slice(&chunk);
        }
    };
    let body = if all.is_empty() { first } else { all.into() };
    Response { status: head.status, headers: head.headers, body, unfinished, saved: None }.decompressed(limit).await
}

impl Response {
    /// Undoes the `Content-Encoding` of a body that is as it arrived.
    pub async fn decompressed(self, limit: usize) -> Result<Self, BodyError> {
        if self.body.is_empty() || !is_compressed(&self.headers) {
            return Ok(self);
        }
        let inflated = tokio::task::spawn_blocking(move || inflate(self, limit)).await;
        inflated.map_err(|error| BodyError::Broken(error.to_string()))?
    }
}

pub fn is_compressed(headers: &HeaderMap) -> bool {
    let is_known =
        |name: &[u8]| ["gzip", "x-gzip", "deflate"].iter().any(|known| name.eq_ignore_ascii_case(known.as_bytes()));
    headers.get(CONTENT_ENCODING).is_some_and(|name| is_known(name.as_bytes()))
}

/// What follows the last member is ignored, as gzip itself does: some servers add a line break.
fn read_members(mut compressed: &[u8], max_size: u64, body: &mut Vec<u8>) -> std::io::Result<usize> {
    while compressed.starts_with(GZIP_MAGIC) && (body.len() as u64) < max_size {
        GzDecoder::new(&mut compressed).take(max_size - body.len() as u64).read_to_end(body)?;
    }
    Ok(body.len())
}

fn inflate(mut response: Response, limit: usize) -> Result<Response, BodyError> {
    let (compressed, mut body) = (&response.body[..], Vec::new());
    let max_size = limit as u64 + 1;
    let outcome = match Compression::of(compressed) {
        Compression::Gzip => read_members(compressed, max_size, &mut body),
        Compression::Zlib => ZlibDecoder::new(compressed).take(max_size).read_to_end(&mut body),
        Compression::Deflate => DeflateDecoder::new(compressed).take(max_size).read_to_end(&mut body),
    };
    match outcome {
        Ok(size) if size > limit => return Err(BodyError::TooLarge(limit)),
        Err(error) if !(response.unfinished && error.kind() == ErrorKind::UnexpectedEof) => {
            return Err(BodyError::Broken(error.to_string()));
        }
        _ => {}
    }
    response.headers.remove(CONTENT_ENCODING);
    response.headers.remove(CONTENT_LENGTH);
    Ok(Response { body: body.into(), ..response })
}
