//! A reply's body, read up to a size and until a deadline.

use std::io::{self, ErrorKind, Read};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use flate2::bufread::{DeflateDecoder, GzDecoder, ZlibDecoder};
use http::HeaderMap;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH};
use http_body_util::BodyExt;
use hyper::body::Body;
use tokio::runtime::Handle;

use crate::files::SaveError;
use crate::memory::{Buffer, OutOfMemory, Reservation, Share};
use crate::upstream::{Response, root_cause};

const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];
/// The least that a decompressed body grows by.
const MIN_STEP: usize = 16 << 10;

#[derive(Debug, thiserror::Error)]
pub enum BodyError {
    #[error(
        "the reply is larger than the limit of {0} bytes (`limits.reply_size`); ask for less, or with --files give `_save`"
    )]
    TooLarge(usize),
    #[error("the reply {0}")]
    Memory(#[from] OutOfMemory),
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
    memory: &Share,
    stop: impl Future<Output = ()>,
) -> Result<Response, BodyError> {
    let (head, mut body) = reply.into_parts();
    let announced = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    if announced > limit {
        return Err(BodyError::TooLarge(limit));
    }
    let mut buffer = Buffer::new(memory, announced, cost);
    let mut stop = pin!(stop);
    let unfinished = loop {
        let frame = tokio::select! {
            biased;
            frame = body.frame() => frame.transpose().map_err(|error| BodyError::Broken(root_cause(&error)))?,
            () = &mut stop => break true,
        };
        let Some(frame) = frame else { break false };
        let chunk = frame.into_data().unwrap_or_default();
        if buffer.len() + chunk.len() > limit {
            return Err(BodyError::TooLarge(limit));
        }
        buffer.push(chunk).await?;
    };
    let (body, reserved) = buffer.finish();
    let response = Response { status: head.status, headers: head.headers, body, unfinished, ..Response::default() };
    response.decompressed_within(limit, reserved).await
}

/// A body is held twice while it is decoded, and cutting it to the budget takes some more.
fn cost(size: usize) -> usize {
    size.saturating_mul(5) / 2
}

impl Response {
    /// Undoes the `Content-Encoding` of a body that is as it arrived.
    pub async fn decompressed(self, limit: usize) -> Result<Self, BodyError> {
        self.decompressed_within(limit, Share::unlimited().empty()).await
    }

    async fn decompressed_within(self, limit: usize, memory: Reservation) -> Result<Self, BodyError> {
        if self.body.is_empty() || !is_compressed(&self.headers) {
            return Ok(Self { memory: Some(Arc::new(memory)), ..self });
        }
        let runtime = Handle::current();
        let inflated = tokio::task::spawn_blocking(move || inflate(self, limit, memory, &runtime)).await;
        inflated.map_err(|error| BodyError::Broken(error.to_string()))?
    }
}

pub fn is_compressed(headers: &HeaderMap) -> bool {
    let is_known =
        |name: &[u8]| ["gzip", "x-gzip", "deflate"].iter().any(|known| name.eq_ignore_ascii_case(known.as_bytes()));
    headers.get(CONTENT_ENCODING).is_some_and(|name| is_known(name.as_bytes()))
}

/// Reads the members of a gzip stream. What follows the last is ignored, as gzip itself does: some servers add a line
/// break.
struct Members<'a>(GzDecoder<&'a [u8]>);

impl Read for Members<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.0.read(buffer)? {
                0 if self.0.get_ref().starts_with(GZIP_MAGIC) => self.0 = GzDecoder::new(*self.0.get_ref()),
                length => return Ok(length),
            }
        }
    }
}

fn inflate(
    mut response: Response,
    limit: usize,
    mut memory: Reservation,
    runtime: &Handle,
) -> Result<Response, BodyError> {
    let (compressed, mut body) = (&response.body[..], Vec::new());
    let mut decoder: Box<dyn Read> = match Compression::of(compressed) {
        Compression::Gzip => Box::new(Members(GzDecoder::new(compressed))),
        Compression::Zlib => Box::new(ZlibDecoder::new(compressed)),
        Compression::Deflate => Box::new(DeflateDecoder::new(compressed)),
    };
    loop {
        let step = (body.len() / 4).max(MIN_STEP).min((limit - body.len()).saturating_add(1));
        runtime.block_on(memory.grow_to(cost(body.len() + step).max(compressed.len() + 2 * (body.len() + step))))?;
        body.reserve_exact(step);
        match decoder.by_ref().take(step as u64).read_to_end(&mut body) {
            _ if body.len() > limit => return Err(BodyError::TooLarge(limit)),
            Ok(read) if read == step => {}
            Err(error) if !(response.unfinished && error.kind() == ErrorKind::UnexpectedEof) => {
                return Err(BodyError::Broken(error.to_string()));
            }
            _ => break,
        }
    }
    drop(decoder);
    response.headers.remove(CONTENT_ENCODING);
    response.headers.remove(CONTENT_LENGTH);
    Ok(Response { body: body.into(), memory: Some(Arc::new(memory)), ..response })
}
