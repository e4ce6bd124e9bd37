//! `run_read_script` and `run_write_script`.
//!
//! A script runs in a task of its own, so that it can outlive the request that a stateless client's question ends. The
//! client's answer then finds that same task. Nothing is ever replayed.

mod definitions;
mod host;
mod pages;
mod relay;
mod writes;

use std::collections::hash_map::{Entry, HashMap};
use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde_json::{Map, Value};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use tracing::Instrument;

pub use self::definitions::{ScriptTool, definitions};
use self::host::ScriptHost;
use super::{Answer, Approval, Call, CallError, Client, Context, Failure, files};
use crate::audit::{AuditEntry, Outcome, Stage};
use crate::catalog::SAVE;
use crate::config::Limits;
use crate::files::Destination;
use crate::gate::{APPROVAL_TTL, Limited, Slot, Subject};
use crate::json::Json;
use crate::metrics::Shed;
use crate::reply::{Body, Reply, Shaper, ToolResult};
use crate::script::{self, Finished, ScriptError};
use crate::system::workers;
use crate::text::utf8::prefix;

const PROGRESS_INTERVAL: Duration = Duration::from_millis(500);
/// An engine's process, apart from its heap.
const ENGINE_SIZE: usize = 6 << 20;
const MIN_HEAP: usize = 8 << 20;
const NO_RETURN: &str = "The script returned nothing. `code` is the body of a function, so end it with `return`.";

/// The scripts of one server. They outlive a reload, and each ends on the generation that it began on.
#[derive(Default)]
pub struct Scripts {
    /// Suspended ones count too.
    running: AtomicUsize,
    /// By the `requestState` of their question.
    suspended: Mutex<HashMap<String, Suspended>>,
}

/// Dropping it cancels the script.
struct Running {
    task: JoinSet<Result<ToolResult, Failure>>,
    questions: mpsc::Receiver<Question>,
    calls_made: Arc<AtomicUsize>,
}

struct Question {
    text: String,
    answer: oneshot::Sender<Answer>,
}

struct Suspended {
    script: Running,
    question: Question,
    subject: Subject,
    _offer: Option<relay::Offer>,
}

impl Suspended {
    fn ask(&self, state: &str) -> CallError {
        CallError::NeedsApproval { question: self.question.text.clone(), state: state.to_owned(), in_script: true }
    }
}

impl Scripts {
    fn suspended(&self) -> MutexGuard<'_, HashMap<String, Suspended>> {
        self.suspended.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub async fn run(tool: ScriptTool, call: Call<'_>) -> Result<ToolResult, Failure> {
    let Call { arguments, approval, context, client, .. } = call;
    let subject = Subject::of(&context.caller, tool.name(), &arguments);
    let refuse = |error: CallError, arguments: &Map<String, Value>| {
        error.record(context.audit_entry(tool.name(), arguments, &[]));
        Failure::new(error, context)
    };
    let script = match approval {
        None => start(tool, arguments, context.clone(), context.generation.shaper_for(client)),
        Some(approval) if !context.generation.state().scripts.suspended().contains_key(&approval.state) => {
            let resumed = relay::resume_elsewhere(subject, approval, context.generation.store()).await;
            return resumed.map_err(|error| refuse(error, &arguments));
        }
        Some(approval) => resume(&subject, approval, context).map_err(|error| refuse(error, &arguments))?,
    };
    attend(script, subject, context, client).await
}

fn start(tool: ScriptTool, arguments: Map<String, Value>, context: Context, shaper: Shaper) -> Running {
    let ((ask, questions), calls_made, mut task) = (mpsc::channel(1), Arc::<AtomicUsize>::default(), JoinSet::new());
    let counter = Arc::clone(&calls_made);
    let span = tracing::debug_span!("script", caller = context.caller.name(), trace_id = %context.trace.id());
    let (watched, message) = (context.clone(), context.message.upgrade());
    let script = async move {
        let _message = message;
        let mut entry = context.audit_entry(tool.name(), &arguments, &[]);
        match execute(tool, arguments, &context, &shaper, ask, counter, &mut entry).await {
            Ok(reply) => {
                let (outcome, owner) =
                    (if reply.is_error() { Outcome::Failed } else { Outcome::Ok }, context.kept_owner());
                let result = shaper.shape(reply, None, owner.as_str()).await.result;
                entry.finish(outcome);
                Ok(result)
            }
            Err(error) => {
                error.record(entry);
                Err(Failure::new(error, &context))
            }
        }
    };
    let is_local = watched.is_local();
    let script = async move { watched.unless_evicted(pin!(script.instrument(span))).await };
    // Its arguments and replies may be large, and are read whole, which would hold up other callers. A local caller has
    // no others, and is spared four changes of thread for each call.
    if is_local {
        task.spawn(script);
    } else {
        task.spawn(workers::run(script));
    }
    Running { task, questions, calls_made }
}

async fn execute(
    tool: ScriptTool,
    mut arguments: Map<String, Value>,
    context: &Context,
    shaper: &Shaper,
    ask: mpsc::Sender<Question>,
    calls_made: Arc<AtomicUsize>,
    entry: &mut AuditEntry<'_>,
) -> Result<Reply, CallError> {
    let (generation, config) = (&context.generation, context.generation.config());
    let engine = config.script_engine.as_deref().filter(|_| tool.is_offered(context));
    let engine = engine.ok_or_else(|| context.unknown_tool(tool.name(), true))?;
    // Some clients send null for each argument that the model left out.
    arguments.retain(|_, value| !value.is_null());
    let destination = files::take_destination(&mut arguments, SAVE, context)?;
    let arguments = tool.input().check(arguments)?;
    let code = arguments.get("code").and_then(Value::as_str).unwrap_or_default();
    let is_dry_run = arguments.get("dry_run").and_then(Value::as_bool).unwrap_or_default();

    let limit = config.limits.scripts;
    let _slot = Slot::take(&generation.state().scripts.running, limit)
        .ok_or(Limited::Scripts(limit))
        .inspect_err(|_| generation.state().metrics.count_shed(Shed::Scripts))?;
    // A script is never given so much that its own replies would find no room.
    let heap = config.limits.script_memory.min((context.memory.available() / 4).max(MIN_HEAP));
    let _memory = context.memory.reserve(heap + ENGINE_SIZE).await.map_err(CallError::Memory)?;
    entry.reached(Stage::Running);
    let host = ScriptHost::new(context, tool, is_dry_run, entry.id(), ask, calls_made);
    let mut finished = script::run(engine, code, &Limits { script_memory: heap, ..config.limits.clone() }, &host).await;
    if heap < config.limits.script_memory && matches!(finished.result, Err(ScriptError::Memory(_))) {
        finished.result = Err(ScriptError::SharedMemory(heap));
    }
    if let Err(error) = &finished.result {
        entry.reason(error.reason());
    }
    let reply = report(finished, &host, context, shaper);
    match destination.filter(|_| !is_dry_run && !reply.is_error() && reply.body != Body::Empty) {
        Some(destination) => Ok(save(reply, destination, context).await),
        None => Ok(reply),
    }
}

/// A string is saved as its text, so that a script can write CSV. A result that cannot be saved is not lost.
async fn save(mut reply: Reply, destination: Destination, context: &Context) -> Reply {
    let mut to_save = reply.clone();
    if let Body::Json(json) = &reply.body
        && let Ok(text) = serde_json::from_str(json.as_str())
    {
        to_save.body = Body::Text(text);
    }
    files::save_selected(to_save, None, destination, context).await.unwrap_or_else(|error| {
        reply.note(error.to_string());
        reply.with_is_error(true)
    })
}

/// A success has the returned value as its body. A failure has all that is known, so that the job can be taken up again.
fn report(Finished { result, log }: Finished, host: &ScriptHost<'_>, context: &Context, shaper: &Shaper) -> Reply {
    let secrets = context.generation.secrets();
    let log = (!log.is_empty()).then(|| format!("Log:\n{}", secrets.scrub(&log.join("\n"))));
    let writes = host.writes();
    let value = match result {
        Ok(value) => value,
        Err(error) => {
            let parts = [Some(error.to_string()), Some(writes.list(usize::MAX)), log];
            let text = parts.into_iter().flatten().collect::<Vec<_>>().join("\n\n");
            return Reply::of_body(Body::Text(text), secrets).with_is_error(true);
        }
    };
    let notes = [value.is_none().then(|| NO_RETURN.to_owned()), writes.summary(), log];
    let body = value.map_or(Body::Empty, |text| Json::parse(&text).map_or(Body::Text(text), Body::Json));
    let mut reply = Reply::of_body(body, secrets);
    for note in notes.into_iter().flatten() {
        let note = secrets.scrub(&note);
        // Notes are never trimmed, so each is kept to a share of the budget here.
        let (shown, owner) = (prefix(&note, shaper.budget() / 5), context.kept_owner());
        if shown.len() == note.len() {
            reply.note(shown);
        } else {
            let handle = shaper.keep(owner.as_str(), Body::Text(note.to_string()));
            let rest = handle.map(|handle| format!(" read_result has all of it as {handle}.")).unwrap_or_default();
            reply.note(format!("{shown}… ({} bytes in all.{rest})", note.len()));
        }
    }
    reply
}

/// Waits for the script's end, and passes its questions and progress to the client meanwhile.
async fn attend(
    mut script: Running,
    subject: Subject,
    context: &Context,
    client: &dyn Client,
) -> Result<ToolResult, Failure> {
    let ended = loop {
        let question = tokio::select! {
            biased;
            ended = script.task.join_next() => break ended,
            Some(question) = script.questions.recv() => question,
            () = tokio::time::sleep(PROGRESS_INTERVAL) => {
                client.progress(&format!("Calls so far: {}", script.calls_made.load(Ordering::Relaxed)));
                continue;
            }
        };
        client.progress("Waiting for approval");
        let answer = tokio::select! {
            biased;
            ended = script.task.join_next() => break ended,
            answer = client.confirm_in_script(&question.text) => answer,
        };
        if answer == Answer::AskInResult {
            context.generation.store().listen().await;
            return Err(Failure::new(suspend(script, question, subject, context), context));
        }
        _ = question.answer.send(answer);
    };
    ended.and_then(Result::ok).unwrap_or_else(|| Err(Failure::new(CallError::Stopped, context)))
}

/// Keeps the script until its question is answered or expires, and gives that question.
fn suspend(script: Running, question: Question, subject: Subject, context: &Context) -> CallError {
    let state = context.generation.gate().issue_approval(&subject);
    let suspended = Suspended { script, question, subject, _offer: relay::offer(&state, context) };
    let asked = suspended.ask(&state);
    let server = context.generation.state();
    server.scripts.suspended().insert(state.clone(), suspended);
    let server = Arc::downgrade(server);
    tokio::spawn(async move {
        tokio::time::sleep(APPROVAL_TTL).await;
        if let Some(server) = server.upgrade() {
            server.scripts.suspended().remove(&state);
        }
    });
    asked
}

/// Taking the script out spends the state, which only this process can do. Whatever is wrong with the answer, the
/// script is not started anew: that would repeat its writes.
fn resume(subject: &Subject, approval: Approval, context: &Context) -> Result<Running, CallError> {
    let mut suspended = context.generation.state().scripts.suspended();
    let answer = approval.answer();
    match (suspended.entry(approval.state), answer) {
        (Entry::Occupied(waiting), Some(answer)) if waiting.get().subject == *subject => {
            let Suspended { script, question, .. } = waiting.remove();
            _ = question.answer.send(answer);
            Ok(script)
        }
        (Entry::Occupied(waiting), None) if waiting.get().subject == *subject => Err(waiting.get().ask(waiting.key())),
        _ => Err(CallError::NotSuspended),
    }
}
