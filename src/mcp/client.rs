//! The client as a call sees it: someone to ask, and to keep informed.

use std::convert::Infallible;
use std::fmt::Display;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde::Serialize;
use serde_json::value::RawValue;

use super::id::is_string_or_integer;
use super::input::{self, Confirmation, Sampling};
use super::lifecycle::SERVER;
use super::message::Request;
use super::negotiation::{LoggingLevel, Negotiated};
use super::peer::RequestGuard;
use super::{Connection, Frame, Peer};
use crate::call::{Answer, Client, LogLevel};

const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);
/// A person may be away, but a call does not wait for ever.
const APPROVAL_TIMEOUT: Duration = Duration::from_secs(600);
/// The result is at hand, and can be trimmed instead.
const SUMMARY_TIMEOUT: Duration = Duration::from_secs(120);

/// The client behind one request.
pub struct Requester {
    connection: Connection,
    negotiated: Negotiated,
    progress_token: Option<Box<RawValue>>,
    status: Mutex<String>,
}

enum Unanswered {
    /// The request did not reach the client, or got an error.
    Failed,
    /// The client has gone, or took too long.
    Silent,
}

impl Requester {
    pub fn new(request: &Request<'_>, negotiated: Negotiated, connection: Connection) -> Self {
        let progress_token = request.params.meta.progress_token.filter(|token| is_string_or_integer(token));
        Self { connection, negotiated, progress_token: progress_token.map(ToOwned::to_owned), status: Mutex::default() }
    }

    /// Runs `work`, and reports on it meanwhile where the client asked for that.
    pub async fn reporting<T>(&self, work: impl Future<Output = T> + Unpin) -> T {
        let Some(token) = &self.progress_token else { return work.await };
        tokio::select! {
            biased;
            outcome = work => outcome,
            never = self.tick(token) => match never {},
        }
    }

    /// Nobody knows how far a service has come, so progress is the seconds that have passed.
    async fn tick(&self, token: &RawValue) -> Infallible {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Report<'a> {
            progress_token: &'a RawValue,
            progress: u64,
            #[serde(skip_serializing_if = "Option::is_none")]
            message: Option<&'a str>,
        }

        let mut progress = 0;
        loop {
            tokio::time::sleep(PROGRESS_INTERVAL).await;
            progress += 1;
            let status = self.status.lock().unwrap_or_else(PoisonError::into_inner);
            let message =
                Some(&**status).filter(|status| !status.is_empty() && self.negotiated.revision.has_progress_messages());
            let report = Report { progress_token: token, progress, message };
            self.connection.outbox.push_notification(Frame::notification("notifications/progress", &report));
        }
    }

    async fn elicit(&self, question: &str, in_script: bool) -> Answer {
        if !self.negotiated.can_confirm {
            return Answer::CannotAsk;
        }
        if self.negotiated.revision.is_stateless() {
            return Answer::AskInResult;
        }
        match self.ask(input::ELICIT, &Confirmation::new(question, in_script), APPROVAL_TIMEOUT).await {
            Ok(answer) => input::answer(&answer),
            Err(Unanswered::Silent) => Answer::Declined,
            Err(Unanswered::Failed) => Answer::CannotAsk,
        }
    }

    async fn ask(&self, method: &str, params: &impl Serialize, wait: Duration) -> Result<Box<RawValue>, Unanswered> {
        let outbox = &self.connection.outbox;
        let peer = self.connection.peer.as_ref().filter(|_| outbox.is_open()).ok_or(Unanswered::Failed)?;
        let (guard, answer) = peer.expect_answer();
        let request = Frame::request(guard.number, method, params);
        let _question = Question { requester: self, peer, guard };
        let exchange = async { if outbox.send(request).await { answer.await.ok().flatten() } else { None } };
        tokio::select! {
            biased;
            result = exchange => result.ok_or(Unanswered::Failed),
            () = outbox.draining() => Err(Unanswered::Silent),
            () = tokio::time::sleep(wait) => Err(Unanswered::Silent),
        }
    }
}

/// Withdraws a request that is given up, so that nobody is left looking at a dialog that decides nothing.
struct Question<'a> {
    requester: &'a Requester,
    peer: &'a Peer,
    guard: RequestGuard,
}

impl Drop for Question<'_> {
    fn drop(&mut self) {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Withdrawal {
            request_id: u64,
        }
        if self.peer.awaits(&self.guard) {
            let withdrawal = Withdrawal { request_id: self.guard.number };
            self.requester
                .connection
                .outbox
                .push_notification(Frame::notification("notifications/cancelled", &withdrawal));
        }
    }
}

impl Client for Requester {
    fn confirm<'a>(&'a self, question: &'a str) -> BoxFuture<'a, Answer> {
        self.elicit(question, false).boxed()
    }

    fn confirm_in_script<'a>(&'a self, question: &'a str) -> BoxFuture<'a, Answer> {
        self.elicit(question, true).boxed()
    }

    fn result_limit(&self) -> Option<usize> {
        self.negotiated.result_limit
    }

    fn can_summarize(&self) -> bool {
        self.negotiated.can_sample && self.connection.outbox.is_open()
    }

    fn summarize<'a>(&'a self, prompt: &'a str, max_tokens: u32) -> BoxFuture<'a, Option<String>> {
        async move {
            if !self.can_summarize() {
                return None;
            }
            let answer = self.ask(input::SAMPLE, &Sampling::new(prompt, max_tokens), SUMMARY_TIMEOUT).await;
            input::sampled_text(&answer.ok()?)
        }
        .boxed()
    }

    fn progress(&self, message: &str) {
        if self.progress_token.is_some() {
            message.clone_into(&mut self.status.lock().unwrap_or_else(PoisonError::into_inner));
        }
    }

    fn log(&self, level: LogLevel, message: &dyn Display) {
        #[derive(Serialize)]
        struct LogMessage<'a> {
            level: LoggingLevel,
            logger: &'static str,
            data: &'a str,
        }

        let level = match level {
            LogLevel::Debug => LoggingLevel::Debug,
            LogLevel::Info => LoggingLevel::Info,
            LogLevel::Warning => LoggingLevel::Warning,
        };
        if self.negotiated.log_level.is_some_and(|least| level >= least) {
            let entry = LogMessage { level, logger: SERVER.name, data: &message.to_string() };
            self.connection.outbox.push_notification(Frame::notification("notifications/message", &entry));
        }
    }
}
