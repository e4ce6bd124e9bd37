//! Whether a request is worth another attempt, and after how long.

use std::time::{Duration, SystemTime};

use http::HeaderMap;
use http::header::RETRY_AFTER;
use tokio::time::Instant;

use crate::upstream::{Response, SendError};

/// Before the second and the third attempt.
const BACKOFF: [Duration; 2] = [Duration::from_millis(200), Duration::from_millis(600)];
/// Where a service asks for a longer wait, the model is told, and can do something else meanwhile.
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

pub struct Retries {
    left: &'static [Duration],
    deadline: Instant,
}

impl Retries {
    pub fn new(is_repeatable: bool, deadline: Instant) -> Self {
        Self { left: if is_repeatable { &BACKOFF } else { &[] }, deadline }
    }

    pub fn pause_after(&mut self, outcome: &Result<Response, SendError>) -> Option<Duration> {
        let asked = match outcome {
            Ok(response) if matches!(response.status.as_u16(), 429 | 502..=504) => retry_after(&response.headers),
            Err(error) if error.is_transient() => None,
            _ => return None,
        };
        let backoff = self.left.split_off_first()?;
        // The jitter keeps calls that failed together from coming back together.
        let pause = asked.unwrap_or_else(|| backoff.mul_f64(0.5 + fastrand::f64()));
        (pause <= LONGEST_PAUSE && Instant::now() + pause < self.deadline).then_some(pause)
    }
}

pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    if let Ok(seconds) = text.parse::<f64>() {
        return Some(Duration::try_from_secs_f64(seconds.max(0.0)).unwrap_or(Duration::MAX));
    }
    Some(httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).unwrap_or_default())
}
