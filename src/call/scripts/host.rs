//! What a script can reach: each of its calls takes the whole pipeline, as the caller's own.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value, json};
use tokio::sync::{OwnedMutexGuard, mpsc, oneshot, watch};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::pages::{Listing, PageError};
use super::writes::{Fate, Writes};
use super::{Question, ScriptTool};
use crate::call::{Access, Answer, Call, CallError, Client, Context, Failure, approve, arguments};
use crate::json::{JsonLimitError, JsonLimits};
use crate::memory::{OutOfMemory, Reservation};
use crate::reply::{Body, Reply, structure_in};
use crate::script::{CallFailure, Host, MAX_CONCURRENT_CALLS, Rejection, Request};
use crate::text::utf8::prefix;

/// How many of the writes so far a question lists.
const WRITES_IN_A_QUESTION: usize = 5;
/// How much of an error's body its message has. The script gets all of it as `body`.
const MAX_BODY_IN_A_MESSAGE: usize = 1000;

pub struct ScriptHost<'a> {
    context: &'a Context,
    access: Access,
    is_dry_run: bool,
    /// The id of the script's own audit record.
    parent: u64,
    began: Instant,
    calls_made: Arc<AtomicUsize>,
    ask: mpsc::Sender<Question>,
    /// Held while a question is open. No call begins meanwhile.
    turn: Arc<tokio::sync::Mutex<()>>,
    /// The tools of which the person has approved all calls.
    approved: Mutex<HashSet<String>>,
    /// The lists that have more pages, by cursor. Only the cursor goes to the engine, which could forge a link.
    listings: Mutex<HashMap<u64, Listing>>,
    writes: watch::Sender<Writes>,
    stopped: CancellationToken,
    /// For the latest answers, which a busy engine holds outside its heap.
    answers: Mutex<VecDeque<Reservation>>,
}

/// Why one of a script's calls throws.
#[derive(Debug, thiserror::Error)]
enum HostError {
    #[error("{}", .0.text)]
    Call(Box<Failure>),
    #[error("A tool takes one object of arguments, in well-formed Unicode.")]
    Arguments,
    #[error("The object of arguments {0}.")]
    Json(#[from] JsonLimitError),
    #[error(transparent)]
    Pages(#[from] PageError),
    #[error("No result with this handle is kept for you. It may have expired, or made room for newer ones.")]
    UnknownHandle,
    #[error("The reply is a file that is larger than all kept results may be (limits.kept_size).")]
    FileTooLarge,
    #[error("The call {0}.")]
    Memory(#[from] OutOfMemory),
    #[error("{message}")]
    Status { message: String, status: u16, body: Box<RawValue> },
}

impl From<Failure> for HostError {
    fn from(failure: Failure) -> Self {
        Self::Call(failure.into())
    }
}

impl Host for ScriptHost<'_> {
    async fn call(&self, request: Request) -> Result<Box<RawValue>, CallFailure> {
        self.wait_for_turn().await;
        let cursor = self.calls_made.fetch_add(1, Ordering::Relaxed) as u64 + 1;
        let mut hold = None;
        self.answer(request, cursor, &mut hold).await.inspect(|answer| self.count(answer)).map_err(|error| {
            let rejection = match error {
                HostError::Status { message, status, body } => {
                    Rejection { message, status: Some(status), body: Some(body) }
                }
                other => Rejection { message: other.to_string(), status: None, body: None },
            };
            CallFailure { rejection, hold }
        })
    }

    async fn stop(&self) {
        self.stopped.cancel();
        _ = self.writes.subscribe().wait_for(|writes| !writes.any_under_way()).await;
    }
}

/// The turn, where a call was asked about and not sent. Other calls wait until it is known whether the script goes on.
type Hold = Option<OwnedMutexGuard<()>>;

impl<'a> ScriptHost<'a> {
    pub(super) fn new(
        context: &'a Context,
        tool: ScriptTool,
        is_dry_run: bool,
        parent: u64,
        ask: mpsc::Sender<Question>,
        calls_made: Arc<AtomicUsize>,
    ) -> Self {
        let read_only = Access::ReadOnly { tool_for_writes: ScriptTool::Write.name() };
        Self {
            context,
            access: if tool == ScriptTool::Write { Access::Full } else { read_only },
            is_dry_run,
            parent,
            began: Instant::now(),
            calls_made,
            ask,
            turn: Arc::default(),
            approved: Mutex::default(),
            listings: Mutex::default(),
            writes: watch::Sender::default(),
            stopped: CancellationToken::new(),
            answers: Mutex::default(),
        }
    }

    pub fn writes(&self) -> watch::Ref<'_, Writes> {
        self.writes.borrow()
    }

    /// `cursor` is unique to this request, for the page that follows it.
    async fn answer(&self, request: Request, cursor: u64, hold: &mut Hold) -> Result<Box<RawValue>, HostError> {
        #[derive(Serialize)]
        struct Response {
            status: u16,
            headers: Map<String, Value>,
            body: Box<RawValue>,
        }

        let _memory = self.reserve(&request).await?;
        let mut listing = match request {
            Request::Body { tool, arguments } => {
                let reply = self.execute(&tool, self.parse(&arguments)?, None, hold).await?;
                return self.value(reply.unwrap_or_default().body);
            }
            Request::Response { tool, arguments } => {
                let Some(reply) = self.execute(&tool, self.parse(&arguments)?, None, hold).await? else {
                    return Ok(RawValue::NULL.to_owned());
                };
                let (status, headers) = (reply.status.as_u16(), reply.public_headers());
                return Ok(raw(&Response { status, headers, body: self.value(reply.body)? }));
            }
            Request::Kept { handle } => {
                self.context.recall(&handle).await;
                let kept = self.context.generation.shaper().whole(self.context.kept_owner().as_str(), handle.trim());
                let kept = kept.ok_or(HostError::UnknownHandle)?;
                let _memory = self.context.memory.reserve(2 * kept.size()).await?;
                return self.value(Arc::unwrap_or_clone(kept));
            }
            Request::FirstPage { tool, arguments } => Listing::new(tool, self.parse(&arguments)?)?,
            Request::NextPage { cursor } => lock(&self.listings).remove(&cursor).ok_or(PageError::UnknownCursor)?,
        };
        let reply = self.execute(&listing.tool, listing.arguments.clone(), listing.next_link(), hold).await?;
        let Some(reply) = reply else { return Ok(RawValue::NULL.to_owned()) };
        let input = || self.context.find(&listing.tool).map(|tool| tool.definition.input()).unwrap_or_default();
        let (tree, _memory) = reply.body.tree(2, &self.context.memory).await?;
        let page = listing.read(tree, &reply.public_headers(), reply.next_link(), input)?;
        let cursor = listing.advance(&page)?.then(|| {
            lock(&self.listings).insert(cursor, listing);
            cursor
        });
        Ok(raw(&json!({"items": page.items, "cursor": cursor})))
    }

    /// For the text of a request's arguments as for that of a message, and for their tree.
    async fn reserve(&self, request: &Request) -> Result<Option<[Reservation; 2]>, OutOfMemory> {
        let (Request::Body { tool, arguments }
        | Request::Response { tool, arguments }
        | Request::FirstPage { tool, arguments }) = request
        else {
            return Ok(None);
        };
        let text = self.context.memory.reserve(arguments::message_cost(arguments.len())).await?;
        Ok(Some([text, arguments::reserve(arguments, tool, self.context).await?]))
    }

    fn count(&self, answer: &RawValue) {
        let mut answers = lock(&self.answers);
        answers.truncate(MAX_CONCURRENT_CALLS - 1);
        answers.push_front(self.context.memory.charge(answer.get().len()));
    }

    fn parse(&self, arguments: &str) -> Result<Map<String, Value>, HostError> {
        JsonLimits::new(self.context.generation.config().limits.nesting).check(arguments.as_bytes())?;
        serde_json::from_str(arguments).map_err(|_| HostError::Arguments)
    }

    /// A successful reply, or `None` for a write in a dry run.
    async fn execute(
        &self,
        tool: &str,
        arguments: Map<String, Value>,
        next_link: Option<&str>,
        hold: &mut Hold,
    ) -> Result<Option<Reply>, HostError> {
        let context = self.context;
        let is_write = context.find(tool).is_some_and(|tool| !tool.attributes.effect.is_read());
        let shown = is_write.then(|| context.generation.secrets().scrub(raw(&arguments).get()).into_owned());
        let client = ScriptClient { host: self, tool, write: shown, index: OnceLock::new(), hold: Mutex::default() };
        let call = Call {
            access: self.access,
            parent: Some(self.parent),
            next_link,
            ..Call::new(tool, arguments, context, &client)
        };
        if is_write && self.is_dry_run {
            let planned = Fate::Planned(call.dry_run()?);
            self.writes.send_modify(|writes| _ = writes.add(tool, "", planned));
            return Ok(None);
        }

        let reply = Box::pin(async { call.execute().await?.into_reply().await }).await;
        *hold = lock(&client.hold).take().filter(|_| reply.is_err());
        if let Some(&index) = client.index.get() {
            let fate = match &reply {
                Ok(reply) => Fate::Answered(reply.status),
                Err(Failure { error: CallError::Send(_), .. }) => Fate::NotSent,
                Err(_) => Fate::InDoubt,
            };
            self.writes.send_modify(|writes| writes.settle(index, fate));
        }
        let reply = reply?;
        if !reply.is_error() {
            return Ok(Some(reply));
        }
        let (notes, status) = (reply.notes().join(" "), reply.status.as_u16());
        let body = self.value(reply.body)?;
        let message = format!("`{tool}` failed: {notes}\n{}", prefix(body.get(), MAX_BODY_IN_A_MESSAGE));
        Err(HostError::Status { message, status, body })
    }

    /// Bytes stay with the server. The script gets a handle, which it can pass on where a file is taken.
    fn value(&self, body: Body) -> Result<Box<RawValue>, HostError> {
        let json = match body {
            Body::Empty => return Ok(RawValue::NULL.to_owned()),
            Body::Json(json) => json,
            Body::Text(text) => match structure_in(&text) {
                Some(json) => json,
                None => return Ok(raw(&text)),
            },
            Body::File(ref file) => {
                let (size, content_type, owner) = (file.data.len(), file.media_type.clone(), self.context.kept_owner());
                let handle =
                    self.context.generation.shaper().keep(owner.as_str(), body).ok_or(HostError::FileTooLarge)?;
                return Ok(raw(&json!({"handle": handle, "size": size, "content_type": content_type})));
            }
        };
        // One that is too deep for serde_json is still the service's answer.
        Ok(serde_json::from_str(json.as_str()).unwrap_or_else(|_| raw(&json.as_str())))
    }

    /// Waits while a question is open. Once the script has ended it waits to be dropped, and so sends nothing.
    async fn wait_for_turn(&self) -> OwnedMutexGuard<()> {
        let turn = Arc::clone(&self.turn).lock_owned().await;
        if self.stopped.is_cancelled() {
            std::future::pending::<()>().await;
        }
        turn
    }
}

/// The client of one of the script's calls.
struct ScriptClient<'a> {
    host: &'a ScriptHost<'a>,
    tool: &'a str,
    /// The arguments, where the call is a write.
    write: Option<String>,
    /// Its index among the writes, once it is being sent.
    index: OnceLock<usize>,
    /// The turn, from its question until it is being sent, so that the next question lists it.
    hold: Mutex<Hold>,
}

impl Client for ScriptClient<'_> {
    fn confirm<'a>(&'a self, request: &'a str) -> BoxFuture<'a, Answer> {
        Box::pin(async move {
            let host = self.host;
            let turn = host.wait_for_turn().await;
            if lock(&host.approved).contains(self.tool) {
                return Answer::Accepted;
            }
            // The person should see how the earlier writes went.
            _ = host.writes.subscribe().wait_for(|writes| !writes.any_under_way()).await;
            let writes = approve::visible(&host.writes().list(WRITES_IN_A_QUESTION));
            let (answer, answered) = oneshot::channel();
            _ = host
                .ask
                .send(Question { text: format!("{request}\n\nA script makes this call. {writes}"), answer })
                .await;
            let answer = answered.await.unwrap_or(Answer::Declined);
            if host.stopped.is_cancelled() {
                std::future::pending::<()>().await;
            }
            if answer == Answer::AcceptedAll {
                lock(&host.approved).insert(self.tool.to_owned());
            }
            *lock(&self.hold) = Some(turn);
            answer
        })
    }

    fn wait_for_quota(&self, wait: Duration) -> BoxFuture<'_, bool> {
        Box::pin(async move {
            let host = self.host;
            let frees_in_time =
                host.began.elapsed().saturating_add(wait) < host.context.generation.config().limits.script_time;
            frees_in_time && host.stopped.run_until_cancelled(tokio::time::sleep(wait)).await.is_some()
        })
    }

    fn sending(&self, _curl: &dyn Fn() -> String) {
        lock(&self.hold).take();
        if let (Some(arguments), None) = (&self.write, self.index.get()) {
            self.host.writes.send_modify(|writes| _ = self.index.set(writes.add(self.tool, arguments, Fate::UnderWay)));
        }
    }
}

fn raw(value: &impl Serialize) -> Box<RawValue> {
    to_raw_value(value).unwrap_or_default()
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
