//! What the server and the engine say to each other: one JSON value a line, on the engine's standard streams.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// The one argument that makes the `tollbridge` command an engine.
pub const ENGINE_ARGUMENT: &str = "script-engine";
/// An embedding application may name a program of another release.
pub const VERSION: u32 = 1;
/// How many calls a script may have under way. The engine queues the rest.
pub const MAX_CONCURRENT_CALLS: usize = 8;

/// The engine's exit codes. Unlike a message, one can be given at any moment and with no memory left.
pub mod exit {
    pub const CPU: u8 = 10;
    pub const MEMORY: u8 = 11;
    pub const VERSION: u8 = 12;
    pub const UNCONFINED: u8 = 13;
}

/// The server's first line.
#[derive(Serialize, Deserialize)]
pub struct Start {
    pub version: u32,
    pub code: String,
    pub cpu: Duration,
    pub memory: usize,
}

/// Each later line of the server's: the end of one call.
#[derive(Serialize)]
pub struct Settled<'a> {
    pub id: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<&'a Rejection>,
    /// Asks for [`FromEngine::Survived`].
    pub acknowledge: bool,
}

/// The error that a call throws in the script.
#[derive(Debug, Serialize)]
pub struct Rejection {
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<Box<RawValue>>,
}

/// A line of the engine's. Nothing in it is trusted.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum FromEngine {
    Call {
        id: u64,
        request: Request,
    },
    /// The script has seen the end of this call, and goes on.
    Survived(u64),
    Log(String),
    /// `None` for `undefined`.
    Returned(Option<String>),
    Threw(Thrown),
    /// The script waits, and no call or timer is left to wake it.
    Stuck {},
}

/// What a script asks of the server. `arguments` is JSON.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Request {
    /// The body of a tool's reply.
    Body {
        tool: String,
        arguments: String,
    },
    /// Its status, headers and body.
    Response {
        tool: String,
        arguments: String,
    },
    /// The items of its first page, and a cursor for the next.
    FirstPage {
        tool: String,
        arguments: String,
    },
    NextPage {
        cursor: u64,
    },
    Kept {
        handle: String,
    },
}

/// An error that the script did not catch.
#[derive(Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Thrown {
    pub message: String,
    pub line: Option<usize>,
}
