//! A request's body, read within bounds, and the media types that it has and wants.

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE, EXPECT};
use http::{HeaderMap, StatusCode};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use tokio::time::timeout;

use super::Rejection;
use super::request::Incoming;
use super::response::EVENT_STREAM;
use crate::mcp::Error;
use crate::net::media_type::{JSON, essence};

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
    pub async fn read_message(&mut self) -> Result<Bytes, Rejection> {
        let declared = self.head.headers.get(CONTENT_TYPE).map(|value| essence(value.to_str().unwrap_or_default()));
        if declared.is_some_and(|declared| !declared.eq_ignore_ascii_case(JSON)) {
            return Err(Rejection::new(
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                "A message has the Content-Type application/json.",
            ));
        }
        let config = &self.generation.config();
        let (limit, max_idle) = (config.limits.message_size, config.http.idle_timeout);
        if self.body.size_hint().lower() <= limit as u64 {
            match timeout(max_idle, Limited::new(&mut self.body, limit).collect()).await {
                Ok(Ok(body)) => return Ok(body.to_bytes()),
                Ok(Err(error)) if error.is::<LengthLimitError>() => {}
                Ok(Err(_)) => return Err(Rejection::new(StatusCode::BAD_REQUEST, "The request's body broke off.")),
                Err(_) => {
                    let max_idle = humantime::format_duration(max_idle);
                    let message = format!("The request's body did not arrive within {max_idle} (http.idle_timeout).");
                    return Err(Rejection::new(StatusCode::REQUEST_TIMEOUT, message));
                }
            }
        }
        // Closing on a client that is still sending resets the connection, and it would never see the rejection.
        if !self.head.headers.contains_key(EXPECT) {
            let rest = discard(std::mem::take(&mut self.body));
            self.gateway.tasks().spawn(async move { timeout(max_idle, rest).await.unwrap_or_default() });
        }
        Err(Rejection::of(StatusCode::PAYLOAD_TOO_LARGE, Error::too_large(limit)))
    }
}

async fn discard(mut body: Body) {
    while let Some(Ok(_)) = body.frame().await {}
}
