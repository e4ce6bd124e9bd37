//! How a call talks back to whoever waits for it.

use std::fmt::Display;
use std::time::Duration;

use futures_util::future::BoxFuture;

pub trait Client: Sync {
    /// Asks a person.
    fn confirm<'a>(&'a self, _question: &'a str) -> BoxFuture<'a, Answer> {
        Box::pin(async { Answer::CannotAsk })
    }

    /// The most bytes of a result that it passes on whole, where that is less than the default budget.
    fn result_limit(&self) -> Option<usize> {
        None
    }

    /// Asks about a script's call. A client that can offers to approve all calls of that tool in the script.
    fn confirm_in_script<'a>(&'a self, question: &'a str) -> BoxFuture<'a, Answer> {
        self.confirm(question)
    }

    /// Waits until a rate limit has freed, and says whether it did. Only a script does so.
    fn wait_for_quota(&self, _wait: Duration) -> BoxFuture<'_, bool> {
        Box::pin(async { false })
    }

    fn can_summarize(&self) -> bool {
        false
    }

    /// Asks the client's model.
    fn summarize<'a>(&'a self, _prompt: &'a str, _max_tokens: u32) -> BoxFuture<'a, Option<String>> {
        Box::pin(async { None })
    }

    /// Offers each request as a curl command, credentials masked.
    fn sending(&self, _curl: &dyn Fn() -> String) {}

    /// Offers the name under which each reply would be saved.
    fn received(&self, _file_name: &dyn Fn() -> String) {}

    /// Says what the call is doing now.
    fn progress(&self, _message: &str) {}

    /// The message is formatted only for a client that wants it.
    fn log(&self, _level: LogLevel, _message: &dyn Display) {}
}

/// A client with nobody to ask or to tell.
pub struct Unattended;

impl Client for Unattended {}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    Accepted,
    /// This call, and the later ones of its tool in the same script.
    AcceptedAll,
    Declined,
    CannotAsk,
    /// The client keeps no state, so the question has to be the call's result.
    AskInResult,
}

#[derive(serde::Serialize, serde::Deserialize)]
pub struct Approval {
    pub state: String,
    /// `None` where the client has repeated the call with only half of what it should bring.
    pub accepted: Option<bool>,
    #[serde(default)]
    pub all: bool,
}

impl Approval {
    pub fn answer(&self) -> Option<Answer> {
        self.accepted.map(|accepted| Answer::of(accepted, self.all))
    }
}

impl Answer {
    pub fn of(accepted: bool, all: bool) -> Self {
        match (accepted, all) {
            (false, _) => Self::Declined,
            (true, false) => Self::Accepted,
            (true, true) => Self::AcceptedAll,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogLevel {
    Debug,
    Info,
    Warning,
}
