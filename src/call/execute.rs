//! The third stage, for one request: quota, credentials, the record of a write, and the attempts to send it.

use std::sync::atomic::{AtomicU8, Ordering};
use std::time::{Duration, SystemTime};

use http::header::RETRY_AFTER;
use http::{HeaderMap, HeaderValue, StatusCode};
use tokio::time::{Instant, sleep};

use super::error::IN_DOUBT;
use super::request::PreparedRequest;
use super::{Api, CallError, Client, Context, LogLevel, files, span};
use crate::audit::AuditEntry;
use crate::files::download_name;
use crate::gate::Limited;
use crate::reply::Reply;
use crate::system::random;
use crate::upstream::{Response, SendError};

/// Before the second and the third attempt.
const BACKOFF: [Duration; 2] = [Duration::from_millis(200), Duration::from_millis(600)];
/// Where a service asks for a longer wait, the model is told, and can do something else meanwhile.
const MAX_PAUSE: Duration = Duration::from_secs(10);

pub async fn send(
    mut prepared: PreparedRequest<'_>,
    context: &Context,
    client: &dyn Client,
    entry: &mut AuditEntry<'_>,
) -> Result<Reply, CallError> {
    let (tool, endpoint) = (prepared.tool, prepared.endpoint);
    let (download, note) = (prepared.download.take(), prepared.note.take());
    let mut request = prepared.into_request();
    let Api { settings, upstream, credentials, takes_etags, base_path_hints, .. } =
        context.generation.api(endpoint.api);
    let (operation, who, is_write) = (&*endpoint.operation, context.who(), !endpoint.attributes.effect.is_read());
    let spend = || context.generation.gate().spend(&context.caller, tool, &endpoint.attributes, endpoint.api);

    // The limit comes before the credentials, since getting those may itself take a request.
    while let Err(limited) = spend().await {
        if !matches!(limited, Limited::Rate { wait, .. } if client.wait_for_quota(wait).await) {
            return Err(limited.into());
        }
    }
    let mut authorization = credentials.authorize(operation, who).await?;
    request.headers.extend(context.headers.as_deref().and_then(|headers| context.trace.state_in(headers)));
    if is_write {
        request.headers.extend(settings.idempotency_header.clone().zip(idempotency_key()));
        entry.started(&request).await?;
    }
    client.sending(&|| authorization.secrets.scrub(&upstream.curl(&request, &authorization)).into_owned());

    let deadline = Instant::now() + settings.timeout;
    let mut retries = Retries::new(!is_write || settings.idempotency_header.is_some(), deadline);
    let (mut may_renew, mut may_have_arrived) = (true, false);
    let outcome = loop {
        let (method, path) = (&operation.method, &operation.path);
        tracing::debug!(api = settings.name, "sending {method} {path}");
        let span = span::start(operation, &request, context.trace);
        let trace = span.as_ref().map_or(context.trace, |span| span.trace());
        let outcome =
            upstream.send(&request, &authorization, trace, deadline, download.as_ref(), &context.memory).await;
        if let Some(span) = span {
            span::finish(*span, &outcome);
        }
        match &outcome {
            Ok(Response { status, body, .. }) => {
                tracing::debug!(bytes = body.len(), "answered {status}");
                client.log(LogLevel::Debug, &format_args!("{method} {path} answered {status}"));
                // A gateway that gives one of these does not know what the service behind it did.
                may_have_arrived |= matches!(*status, StatusCode::BAD_GATEWAY | StatusCode::GATEWAY_TIMEOUT);
            }
            Err(error) => may_have_arrived |= error.may_have_arrived(),
        }
        if authorization.may_have_expired(&outcome) && std::mem::take(&mut may_renew) {
            let renewed = Box::pin(credentials.renew(operation, who, &authorization)).await;
            let Some(renewed) = renewed.map_err(CallError::Renewal)? else { break outcome };
            tracing::debug!("renewed the credential");
            authorization = renewed;
        } else if let Some(pause) = retries.pause_after(&outcome) {
            let message = format!("Trying {} again in {pause:.1?}", operation.place());
            tracing::debug!("trying again in {pause:.1?}");
            client.progress(&message);
            client.log(LogLevel::Info, &message);
            Box::pin(sleep(pause)).await;
        } else {
            break outcome;
        }
        if Box::pin(spend()).await.is_err() {
            break outcome;
        }
    };

    let is_in_doubt = is_write && may_have_arrived;
    let mut response = outcome.map_err(if is_in_doubt { CallError::InDoubt } else { CallError::Send })?;
    entry.answered(response.status);
    let (saved, masks) = (response.saved.take(), context.masks());
    masks.mask_headers(&mut response.headers, &authorization.secrets);
    client.received(&|| download_name(&response.headers, &request.url, &authorization.secrets));
    let mut reply = Reply::read(response, &request.method, &request.url, &authorization.secrets).await;
    if !masks.is_empty() {
        let (status, masked) = (reply.status, Box::pin(reply.masked(&masks, &context.memory)));
        reply = masked.await.map_err(|cause| CallError::NotMasked { status, cause })?;
    }
    if let Some(saved) = saved {
        reply = files::streamed(reply, &saved, &authorization.secrets);
    }
    reply.note_headers(&operation.reply_headers, &authorization.secrets);
    if let Some(note) = note {
        reply.note(note);
    }
    if *takes_etags {
        reply.note_etag(&authorization.secrets);
    }
    if base_path_hints.is_due(reply.status) {
        reply.note(BASE_PATH_HINT);
    }
    if reply.is_error() {
        let advice = credentials.advice(operation, who, reply.status);
        advice.into_iter().chain(is_in_doubt.then(|| IN_DOUBT.to_owned())).for_each(|line| reply.note(line));
    }
    Ok(reply)
}

const BASE_PATH_HINT: &str = "No call to this service has succeeded yet. If what you asked for should exist, the \
    base path may be wrong: the operator can set it with --base-url, which may need a prefix such as /api.";
const MAX_BASE_PATH_HINTS: u8 = 3;

/// Counts an API's first replies of 404. A description often omits the prefix under which its service is mounted.
#[derive(Default)]
pub struct BasePathHints(AtomicU8);

impl BasePathHints {
    fn is_due(&self, status: StatusCode) -> bool {
        let count = |given| match status {
            _ if given == MAX_BASE_PATH_HINTS => None,
            StatusCode::NOT_FOUND => Some(given + 1),
            _ => status.is_success().then_some(MAX_BASE_PATH_HINTS),
        };
        self.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, count).is_ok() && status == StatusCode::NOT_FOUND
    }
}

fn idempotency_key() -> Option<HeaderValue> {
    random::uuid()?.try_into().ok()
}

/// Whether a request is worth another attempt, and after how long.
struct Retries {
    left: &'static [Duration],
    deadline: Instant,
}

impl Retries {
    fn new(is_repeatable: bool, deadline: Instant) -> Self {
        Self { left: if is_repeatable { &BACKOFF } else { &[] }, deadline }
    }

    fn pause_after(&mut self, outcome: &Result<Response, SendError>) -> Option<Duration> {
        let asked = match outcome {
            Ok(response) if matches!(response.status.as_u16(), 429 | 502..=504) => retry_after(&response.headers),
            Err(error) if error.is_transient() => None,
            _ => return None,
        };
        let backoff = self.left.split_off_first()?;
        // The jitter keeps calls that failed together from coming back together.
        let pause = asked.unwrap_or_else(|| backoff.mul_f64(0.5 + fastrand::f64()));
        (pause <= MAX_PAUSE && Instant::now() + pause < self.deadline).then_some(pause)
    }
}

pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    if let Ok(seconds) = text.parse::<f64>() {
        return Some(Duration::try_from_secs_f64(seconds.max(0.0)).unwrap_or(Duration::MAX));
    }
    Some(httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).unwrap_or_default())
}
