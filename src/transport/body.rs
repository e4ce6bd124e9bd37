//! A request's body, read within bounds, and the media types that it has and wants.

use std::sync::Arc;

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE, EXPECT, RETRY_AFTER};
use http::{HeaderMap, StatusCode};
use http_body_util::BodyExt;
use tokio::time::timeout;

use super::Rejection;
use super::request::Incoming;
use super::response::EVENT_STREAM;
use crate::call::{Context, message_cost};
use crate::mcp::Error;
use crate::memory::{Buffer, OutOfMemory, Reservation, Share};
use crate::net::media_type::{JSON, essence};

/// Parsing a larger message would hold up the other calls of its thread.
const MAX_LIGHT_SIZE: usize = 16 << 10;

/// A message as it came, with the memory for the work on it.
pub struct Received {
    pub bytes: Bytes,
    pub memory: Arc<Reservation>,
}

impl Received {
    /// Lets the work on the message draw on the same share, and keep what is reserved.
    pub fn lend_to(&self, context: &mut Context) {
        (context.memory, context.message) = (self.memory.share().clone(), Arc::downgrade(&self.memory));
    }

    pub fn is_heavy(&self) -> bool {
        self.bytes.len() > MAX_LIGHT_SIZE
    }
}

#[derive(Clone, Copy)]
pub struct Accepts {
    pub json: bool,
    pub events: bool,
}

impl Accepts {
    /// Clients have to list both. Those that list one or none are served as far as that allows.
    pub fn of(headers: &HeaderMap) -> Self {
        let anything = !headers.contains_key(ACCEPT);
        let mut accepts = Self { json: anything, events: anything };
        let lists = headers.get_all(ACCEPT).into_iter().filter_map(|list| list.to_str().ok());
        for range in lists.flat_map(|list| list.split(',')).map(essence) {
            let is_any_of = |ranges: [&str; 3]| ranges.iter().any(|known| range.eq_ignore_ascii_case(known));
            accepts.json |= is_any_of([JSON, "application/*", "*/*"]);
            accepts.events |= is_any_of([EVENT_STREAM, "text/*", "*/*"]);
        }
        accepts
    }
}

pub fn not_acceptable(needed: &str) -> Rejection {
    Rejection::new(StatusCode::NOT_ACCEPTABLE, format!("The Accept header has to list {needed}."))
}

impl Incoming {
    pub async fn read_message(&mut self, memory: &Share) -> Result<Received, Rejection> {
        let declared = self.head.headers.get(CONTENT_TYPE).map(|value| essence(value.to_str().unwrap_or_default()));
        if declared.is_some_and(|declared| !declared.eq_ignore_ascii_case(JSON)) {
            return Err(Rejection::new(
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                "A message has the Content-Type application/json.",
            ));
        }
        let config = &self.generation.config();
        let (limit, max_idle) = (config.limits.message_size, config.http.idle_timeout);
        let Ok(outcome) = timeout(max_idle, gather(&mut self.body, limit, memory)).await else {
            let max_idle = humantime::format_duration(max_idle);
            let message = format!("The request's body did not arrive within {max_idle} (http.idle_timeout).");
            return Err(Rejection::new(StatusCode::REQUEST_TIMEOUT, message));
        };
        // Closing on a client that is still sending resets the connection, and it would never see the rejection.
        let is_awaiting_leave = self.head.headers.contains_key(EXPECT) && self.body.size_hint().lower() > limit as u64;
        if outcome.is_err() && !is_awaiting_leave {
            let rest = discard(std::mem::take(&mut self.body));
            self.gateway.tasks().spawn(async move { timeout(max_idle, rest).await.unwrap_or_default() });
        }
        outcome
    }
}

async fn gather(body: &mut Body, limit: usize, memory: &Share) -> Result<Received, Rejection> {
    let too_large = || Rejection::of(StatusCode::PAYLOAD_TOO_LARGE, Error::too_large(limit));
    let announced =
        usize::try_from(body.size_hint().lower()).ok().filter(|size| *size <= limit).ok_or_else(too_large)?;
    let mut buffer = Buffer::new(memory, announced, message_cost);
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|_| Rejection::new(StatusCode::BAD_REQUEST, "The request's body broke off."))?;
        let piece = frame.into_data().unwrap_or_default();
        if buffer.len() + piece.len() > limit {
            return Err(too_large());
        }
        // Its id is mostly at the start, and a client may wait for an answer that has it.
        let first = piece.clone();
        if let Err(cause) = buffer.push(piece).await {
            return Err(out_of_memory(&cause, if buffer.len() == 0 { &first } else { buffer.as_slice() }));
        }
    }
    let (bytes, memory) = buffer.finish();
    Ok(Received { bytes, memory: Arc::new(memory) })
}

fn out_of_memory(cause: &OutOfMemory, start: &[u8]) -> Rejection {
    let error = Error::out_of_memory(cause).refusing(&start[..start.len().min(MAX_LIGHT_SIZE)]);
    match cause {
        OutOfMemory::Busy => Rejection::of(StatusCode::SERVICE_UNAVAILABLE, error).with(RETRY_AFTER, "1"),
        OutOfMemory::TooLarge { .. } => Rejection::of(StatusCode::PAYLOAD_TOO_LARGE, error),
    }
}

impl From<OutOfMemory> for Rejection {
    fn from(cause: OutOfMemory) -> Self {
        out_of_memory(&cause, &[])
    }
}

async fn discard(mut body: Body) {
    while let Some(Ok(_)) = body.frame().await {}
}
