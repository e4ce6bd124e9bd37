//! A reply's body streamed into a file, so that its size costs no memory.

use std::io::{self, BufRead, BufReader, Read};
use std::pin::Pin;
use std::time::Duration;

use bytes::{Buf, Bytes};
use flate2::bufread::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use futures_util::stream::{self, Stream, StreamExt, TryStreamExt};
use http::HeaderMap;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Body, Frame, Incoming};
use tokio::sync::mpsc;
use tokio::time::{Sleep, timeout};
use url::Url;

use super::client::{Compression, is_compressed, read_body};
use super::{BodyError, Response, root_cause};
use crate::files::{Destination, Folder, Saved, download_name};
use crate::memory::Share;
use crate::secrets::Secrets;

/// How many chunks may wait for the disk.
const QUEUE_LENGTH: usize = 8;

/// Which successful replies go to a file.
pub enum Download {
    All(Destination),
    /// Those of more than `threshold` bytes that `is_binary` recognises by their headers and their start.
    LargeBinary {
        folder: Folder,
        /// By default, the name that the service gives it.
        destination: Option<Destination>,
        threshold: usize,
        is_binary: fn(&HeaderMap, &[u8]) -> bool,
    },
}

/// How one reply is received.
pub(super) struct Receiving<'a> {
    pub url: &'a Url,
    pub secrets: &'a Secrets,
    /// These three hold for a reply that stays in memory.
    pub reply_size: usize,
    pub memory: &'a Share,
    pub deadline: Pin<&'a mut Sleep>,
    /// A file may take any time, as long as it never pauses for so long.
    pub idle_timeout: Duration,
}

impl Receiving<'_> {
    pub async fn receive(
        mut self,
        reply: http::Response<Incoming>,
        download: &Download,
    ) -> Result<Response, BodyError> {
        let (head, body) = reply.into_parts();
        let (announced, mut rest) = (body.size_hint().lower(), body.into_data_stream().fuse());
        let mut start = Vec::new();
        let destination = match download {
            Download::All(destination) => Some(destination.clone()),
            Download::LargeBinary { folder, destination, threshold, is_binary } => {
                while start.len() <= *threshold {
                    tokio::select! {
                        biased;
                        chunk = rest.try_next() => match chunk.map_err(|error| broken(&error))? {
                            Some(chunk) => start.extend_from_slice(&chunk),
                            None => break,
                        },
                        () = &mut self.deadline => break,
                    }
                }
                let readable = if is_compressed(&head.headers) { &[] } else { &start[..] };
                let is_file = start.len() > *threshold && is_binary(&head.headers, readable);
                let named = || folder.download(&download_name(&head.headers, self.url, self.secrets));
                is_file.then(|| destination.clone().unwrap_or_else(named))
            }
        };
        let chunks = stream::iter([Ok(Bytes::from(start))]).chain(rest);
        let Some(destination) = destination else {
            let reply = http::Response::from_parts(head, StreamBody::new(chunks.map_ok(Frame::data)));
            return read_body(reply, self.reply_size, self.memory, self.deadline).await;
        };
        destination.check_size(announced).map_err(BodyError::Unsaved)?;
        let saved = self.save(chunks, is_compressed(&head.headers), destination).await?;
        Ok(Response { status: head.status, headers: head.headers, saved: Some(saved.into()), ..Response::default() })
    }

    async fn save(
        &self,
        mut chunks: impl Stream<Item = hyper::Result<Bytes>> + Unpin,
        is_compressed: bool,
        destination: Destination,
    ) -> Result<Saved, BodyError> {
        let (queue, queued) = mpsc::channel(QUEUE_LENGTH);
        let (secrets, reader) = (self.secrets.clone(), QueueReader { receiver: queued, chunk: Some(Bytes::new()) });
        let writing = tokio::task::spawn_blocking(move || {
            destination.write(decompressed(BufReader::new(reader), is_compressed), &secrets)
        });
        let received = async move {
            loop {
                // A writer that has stopped says why itself.
                let chunk = tokio::select! {
                    chunk = timeout(self.idle_timeout, chunks.try_next()) => chunk,
                    () = queue.closed() => return Ok(()),
                };
                let chunk =
                    chunk.map_err(|_| BodyError::Stalled(self.idle_timeout))?.map_err(|error| broken(&error))?;
                let is_end = chunk.is_none();
                if queue.send(chunk).await.is_err() || is_end {
                    return Ok(());
                }
            }
        };
        // The writer is awaited after a failure too, so that its draft is gone before anyone is told.
        let (received, written): (Result<(), BodyError>, _) = (received.await, writing.await);
        match written.map_err(|error| broken(&error))? {
            Ok(saved) => Ok(saved),
            Err(error) => Err(received.err().unwrap_or(BodyError::Unsaved(error))),
        }
    }
}

fn broken(error: &(dyn std::error::Error + 'static)) -> BodyError {
    BodyError::Broken(root_cause(error))
}

fn decompressed<'a>(mut reader: impl BufRead + 'a, is_compressed: bool) -> Box<dyn Read + 'a> {
    match reader.fill_buf().ok().filter(|start| is_compressed && !start.is_empty()).map(Compression::of) {
        None => Box::new(reader),
        Some(Compression::Gzip) => Box::new(MultiGzDecoder::new(reader)),
        Some(Compression::Zlib) => Box::new(ZlibDecoder::new(reader)),
        Some(Compression::Deflate) => Box::new(DeflateDecoder::new(reader)),
    }
}

/// `None` in the queue ends the body. A queue that closes without it belongs to a failed or cancelled call.
struct QueueReader {
    receiver: mpsc::Receiver<Option<Bytes>>,
    chunk: Option<Bytes>,
}

impl Read for QueueReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.as_ref().is_some_and(Bytes::is_empty) {
            self.chunk = self.receiver.blocking_recv().ok_or(io::ErrorKind::ConnectionAborted)?;
        }
        self.chunk.as_mut().map_or(Ok(0), |chunk| chunk.reader().read(buffer))
    }
}
