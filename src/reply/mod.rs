//! An HTTP reply into a tool result: media types, selection, trimming and kept results.
//!
//! [`Reply::read`] decodes a response and removes secrets from it. A [`Shaper`] then selects from it and fits it into
//! the budget, keeping what does not fit.

mod body;
mod charset;
mod find;
mod headers;
mod kept;
mod mask;
mod media;
mod piece;
mod result;
mod shape;
mod shared;
mod table;
#[cfg(test)]
mod tests;
mod trim;

use std::sync::Arc;

use http::{HeaderMap, Method, StatusCode};
use serde_json::{Map, Value};
use url::Url;

pub use self::body::{Body, structure_in};
pub use self::kept::{KeptResults, handles_in};
pub use self::mask::Masks;
pub use self::media::is_binary;
pub use self::result::ToolResult;
pub use self::shape::{Oversize, ReadOptions, Shaped, Shaper};
pub use crate::json::{Selection, SelectionError};
pub use crate::mapping::Block;
use crate::memory::Reservation;
use crate::secrets::Secrets;
use crate::upstream::Response;

/// Work on more bytes than this would hold up the other calls of its thread.
const BLOCKING_THRESHOLD: usize = 128 << 10;

/// A service's reply, ready to be shown.
#[derive(Clone, Debug, Default)]
pub struct Reply {
    pub status: StatusCode,
    /// As they came, secrets and cookies included.
    pub headers: HeaderMap,
    pub body: Body,
    /// Whether the body has gone to a file, and `body` only says where.
    pub is_saved: bool,
    notes: Notes,
    /// Whether it is an error, where that is not for the status to say.
    verdict: Option<bool>,
    /// Those that the request carried, which a header may repeat.
    secrets: Secrets,
    /// For the body, and the work on it.
    memory: Vec<Arc<Reservation>>,
}

/// What the model needs beside the body.
#[derive(Clone, Debug, Default)]
struct Notes {
    lines: Vec<String>,
    /// Apart from the rest, since it has to follow the note on trimming.
    next_page: Option<String>,
}

impl Reply {
    pub async fn read(response: Response, method: &Method, url: &Url, secrets: &Secrets) -> Self {
        if response.body.len() <= BLOCKING_THRESHOLD {
            return Self::decode(response, method, url, secrets);
        }
        let (status, method, url, secrets) = (response.status, method.clone(), url.clone(), secrets.clone());
        run_blocking(move || Self::decode(response, &method, &url, &secrets)).await.unwrap_or_else(|| {
            let lines = vec![format!("HTTP {status}. The body could not be read.")];
            Self { status, notes: Notes { lines, next_page: None }, ..Self::default() }
        })
    }

    fn decode(response: Response, method: &Method, url: &Url, secrets: &Secrets) -> Self {
        let mut remarks = Vec::new();
        let body = body::decode(&response, url, &mut remarks).scrubbed(secrets, &mut remarks);
        let mut notes = headers::notes(&response, method, &body, secrets);
        notes.lines.append(&mut remarks);
        if response.unfinished {
            notes.lines.push("The reply was still open at the timeout. This is what had arrived.".into());
        }
        Self {
            status: response.status,
            headers: response.headers,
            body,
            is_saved: false,
            notes,
            verdict: None,
            secrets: secrets.clone(),
            memory: Vec::from_iter(response.memory),
        }
    }

    /// A success that comes from no single response.
    pub fn of_body(body: Body, secrets: &Secrets) -> Self {
        Self::default().with_body(body, secrets)
    }

    /// The same status and notes with another body.
    pub fn with_body(mut self, body: Body, secrets: &Secrets) -> Self {
        self.body = body.scrubbed(secrets, &mut self.notes.lines);
        self
    }

    /// Adds a line to the block that follows the body.
    pub fn note(&mut self, line: impl Into<String>) {
        self.notes.lines.push(line.into());
    }

    pub fn notes(&self) -> &[String] {
        &self.notes.lines
    }

    /// The headers that a script may see, by their names in lower case.
    pub fn public_headers(&self) -> Map<String, Value> {
        headers::public(&self.headers, &self.secrets)
    }

    /// Adds these headers to the notes, unless they are there already.
    pub fn note_headers(&mut self, names: &[String], secrets: &Secrets) {
        for (name, value) in self.headers.iter().filter(|(name, _)| names.iter().any(|it| it == name.as_str())) {
            headers::add(&mut self.notes, name.as_str(), value, secrets);
        }
    }

    /// Adds the `ETag` to the notes, which are otherwise spared it.
    pub fn note_etag(&mut self, secrets: &Secrets) {
        let line = headers::etag(&self.headers, secrets).filter(|line| !self.notes.lines.contains(line));
        self.notes.lines.extend(line);
    }

    pub fn is_error(&self) -> bool {
        self.verdict.unwrap_or(self.status.as_u16() >= 400)
    }

    /// The same reply, as a success or an error whatever its status.
    pub fn with_is_error(self, is_error: bool) -> Self {
        Self { verdict: Some(is_error), ..self }
    }

    /// The next page's URL, as the `Link` header has it.
    pub fn next_link(&self) -> Option<&str> {
        headers::next_link(&self.headers)
    }
}

impl Notes {
    /// In bytes, with a line break before each.
    fn size(&self) -> usize {
        self.lines.iter().chain(&self.next_page).map(|line| line.len() + 1).sum()
    }

    fn into_text(mut self) -> Option<String> {
        self.lines.extend(self.next_page);
        (!self.lines.is_empty()).then(|| self.lines.join("\n"))
    }
}

/// Runs `work` where it delays no other call. It gives nothing only while the runtime shuts down.
async fn run_blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    tokio::task::spawn_blocking(work).await.ok()
}
