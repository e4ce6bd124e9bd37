//! Who a call is for, and how it talks back to them.

use std::fmt::Display;

use futures_util::future::BoxFuture;
use http::HeaderMap;
use serde_json::{Map, Value};

use crate::audit::Attempt;
use crate::credentials::CallerContext;
use crate::gate::Caller;
use crate::upstream::Trace;

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub caller: &'a Caller,
    /// Those of the caller's HTTP request, which may hold a credential of its own.
    pub headers: Option<&'a HeaderMap>,
    pub trace: Trace,
    pub client: &'a dyn Client,
}

impl<'a> Context<'a> {
    pub fn attempt<'b>(
        self,
        tool: &'a str,
        arguments: &'b Map<String, Value>,
        sensitive: &'a [String],
    ) -> Attempt<'a, 'b>
    where
        'a: 'b,
    {
        let Self { caller, headers, trace, .. } = self;
        Attempt {
            caller: caller.name(),
            via: caller.via(),
            token: caller.jwt(),
            headers,
            tool,
            arguments,
            sensitive,
            trace,
        }
    }

    pub fn who(self) -> CallerContext<'a> {
        CallerContext { entry: self.caller.configured_name(), token: self.caller.token(), headers: self.headers }
    }
}

/// Whoever waits for a call. They cancel it by dropping it, which aborts its request.
pub trait Client: Sync {
    /// Asks a person.
    fn confirm<'a>(&'a self, question: &'a str) -> BoxFuture<'a, Answer>;

    fn can_summarize(&self) -> bool {
        false
    }

    /// Asks the client's model.
    fn summarize<'a>(&'a self, _prompt: &'a str, _max_tokens: u32) -> BoxFuture<'a, Option<String>> {
        Box::pin(async { None })
    }

    /// Offers each request as a curl command, credentials masked.
    fn sending(&self, _curl: &dyn Fn() -> String) {}

    /// Says what the call is doing now.
    fn progress(&self, _message: &str) {}

    /// The message is written out only for a client that wants it.
    fn log(&self, _level: LogLevel, _message: &dyn Display) {}
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    Accepted,
    Declined,
    CannotAsk,
    /// The client keeps no state, so the question has to be the call's result.
    AskInResult,
}

pub struct Approval {
    pub state: String,
    pub accepted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogLevel {
    Debug,
    Info,
    Warning,
}
