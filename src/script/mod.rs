//! The sandbox in which a script runs. It is handed a way to call, and knows no service.
//!
//! QuickJS has had memory faults and builtins that cannot be interrupted, so each script gets a process of its own, and
//! that process is the boundary. `engine` is what runs in it. This file is the server's side, which takes every line
//! from the engine for hostile input.

#[cfg(feature = "cli")]
pub mod engine;
mod error;
mod protocol;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::process::Stdio;

use futures_util::stream::{FuturesUnordered, StreamExt};
use serde_json::value::RawValue;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::OwnedMutexGuard;
use tokio::time::{Instant, timeout_at};

pub use self::error::ScriptError;
pub use self::protocol::{ENGINE_ARGUMENT, MAX_CONCURRENT_CALLS, Rejection, Request};
use self::protocol::{FromEngine, Settled, Start, VERSION};
use crate::config::Limits;

/// The most that a script may log, in bytes.
const MAX_LOG_BYTES: usize = 1 << 20;
/// What each line counts for beside its text, so that empty lines reach the limit too.
const LOG_LINE_OVERHEAD: usize = 16;

/// All that a script can reach.
pub trait Host: Sync {
    fn call(&self, request: Request) -> impl Future<Output = Result<Box<RawValue>, CallFailure>> + Send;

    /// The script has ended, so nothing more may be sent. Returns once no write is on its way.
    fn stop(&self) -> impl Future<Output = ()> + Send;
}

pub struct CallFailure {
    pub rejection: Rejection,
    /// Released once the script has caught the error, so that the host can hold back other calls until then.
    pub hold: Option<OwnedMutexGuard<()>>,
}

pub struct Finished {
    /// JSON, or `None` for `undefined`.
    pub result: Result<Option<String>, ScriptError>,
    pub log: Vec<String>,
}

/// Runs `code` in a new process of `program`. Dropping the future kills that process.
pub async fn run(program: &Path, code: &str, limits: &Limits, host: &impl Host) -> Finished {
    let failed = |error| Finished { result: Err(error), log: Vec::new() };
    let mut engine = match spawn(program) {
        Ok(engine) => engine,
        Err(cause) => return failed(ScriptError::Spawn { program: program.to_owned(), cause }),
    };
    let (Some(input), Some(output)) = (engine.stdin.take(), engine.stdout.take()) else {
        return failed(ScriptError::Protocol);
    };
    let ended = async {
        // Its output closes only as it exits.
        engine.wait().await.map_or(ScriptError::Protocol, |status| ScriptError::of_exit(status, limits))
    };
    serve(BufReader::new(output), input, ended, code, limits, host).await
}

fn spawn(program: &Path) -> std::io::Result<Child> {
    #[cfg(windows)]
    const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
    let mut command = Command::new(program);
    command.arg(ENGINE_ARGUMENT).env_clear().stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    // In a group of its own, it does not get the Ctrl-C that begins a graceful shutdown.
    #[cfg(unix)]
    command.arg0("tollbridge").process_group(0);
    #[cfg(windows)]
    command.creation_flags(CREATE_NEW_PROCESS_GROUP);
    command.kill_on_drop(true).spawn()
}

/// Holds the conversation with an engine. `exited` says why it closed its output.
pub async fn serve(
    mut from_engine: impl AsyncBufRead + Unpin,
    mut to_engine: impl AsyncWrite + Unpin,
    exited: impl Future<Output = ScriptError>,
    code: &str,
    limits: &Limits,
    host: &impl Host,
) -> Finished {
    let deadline = Instant::now() + limits.script_time;
    let (mut calls, mut held, mut log) = (FuturesUnordered::new(), Vec::new(), Vec::new());
    let conversation = async {
        let start = Start { version: VERSION, code: code.into(), cpu: limits.script_cpu, memory: limits.script_memory };
        send(&mut to_engine, &start).await;
        let (mut line, mut calls_made, mut logged) = (Vec::new(), 0, 0);
        loop {
            let message = tokio::select! {
                message = receive(&mut from_engine, &mut line, limits.message_size) => message?,
                Some((id, settled)) = calls.next() => {
                    held.extend(settle(&mut to_engine, id, settled).await.map(|hold| (id, hold)));
                    continue;
                }
            };
            match message {
                None => return Err(exited.await),
                Some(FromEngine::Call { .. }) if calls.len() >= MAX_CONCURRENT_CALLS => {
                    return Err(ScriptError::Protocol);
                }
                Some(FromEngine::Call { .. }) if calls_made >= limits.script_calls => {
                    return Err(ScriptError::Calls(limits.script_calls));
                }
                Some(FromEngine::Call { id, request }) => {
                    calls_made += 1;
                    calls.push(async move { (id, host.call(request).await) });
                }
                Some(FromEngine::Survived(id)) => held.retain(|(held, _)| *held != id),
                Some(FromEngine::Log(text)) => {
                    logged += text.len() + LOG_LINE_OVERHEAD;
                    if logged > MAX_LOG_BYTES {
                        return Err(ScriptError::Log(MAX_LOG_BYTES));
                    }
                    log.push(text);
                }
                Some(FromEngine::Returned(value)) => return Ok(value),
                Some(FromEngine::Threw(thrown)) => return Err(ScriptError::Threw(thrown.explained(code))),
                Some(FromEngine::Stuck {}) => return Err(ScriptError::Stuck),
            }
        }
    };
    let result = timeout_at(deadline, conversation).await.unwrap_or(Err(ScriptError::Time(limits.script_time)));
    // The engine exits when its input closes. A write that is on its way is waited for, so that its fate is known.
    drop(to_engine);
    tokio::select! {
        biased;
        _ = timeout_at(deadline, host.stop()) => {}
        () = async { while calls.next().await.is_some() {} } => {}
    }
    Finished { result, log }
}

/// The next message, or `None` at the end. `line` keeps what has been read where the future is dropped.
async fn receive(
    from_engine: &mut (impl AsyncBufRead + Unpin),
    line: &mut Vec<u8>,
    limit: usize,
) -> Result<Option<FromEngine>, ScriptError> {
    let room = limit.saturating_add(1).saturating_sub(line.len()) as u64;
    from_engine.take(room).read_until(b'\n', line).await.map_err(|_| ScriptError::Protocol)?;
    if !line.ends_with(b"\n") {
        return if line.len() > limit { Err(ScriptError::MessageSize(limit)) } else { Ok(None) };
    }
    serde_json::from_slice(&std::mem::take(line)).map(Some).map_err(|_| ScriptError::Protocol)
}

async fn settle(
    to_engine: &mut (impl AsyncWrite + Unpin),
    id: u64,
    settled: Result<Box<RawValue>, CallFailure>,
) -> Option<OwnedMutexGuard<()>> {
    let failure = settled.as_ref().err();
    let (error, acknowledge) = (failure.map(|it| &it.rejection), failure.is_some_and(|it| it.hold.is_some()));
    send(to_engine, &Settled { id, value: settled.as_deref().ok(), error, acknowledge }).await;
    settled.err()?.hold
}

/// A write fails only where the engine has exited, which the next read shows, along with its last words.
async fn send(to_engine: &mut (impl AsyncWrite + Unpin), message: &impl serde::Serialize) {
    let mut line = serde_json::to_vec(message).unwrap_or_default();
    line.push(b'\n');
    _ = to_engine.write_all(&line).await;
    _ = to_engine.flush().await;
}
