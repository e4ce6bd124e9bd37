//! Takes a stateless client's answer to the replica at which its script is suspended, and brings back what comes of it.

use std::convert::Infallible;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use super::{attend, resume};
use crate::call::{Answer, Approval, CallError, Client, Context};
use crate::gate::Subject;
use crate::reply::{Block, ToolResult};
use crate::store::{Inbox, Kind, Record, Store};
use crate::system::random;

const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);
/// After so long without a heartbeat, no replica has the script.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(5);

/// Sent to the question's `requestState`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Order {
    Resume { subject: Subject, approval: Approval, reply_to: String },
    Cancel { reply_to: String },
}

impl Record for Order {
    const KIND: Kind = Kind::message("script_order");
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Report {
    Running,
    Asks { question: String, state: String },
    Ended { texts: Vec<String>, is_error: bool, structured: Option<Box<RawValue>> },
    NotSuspended,
}

impl Record for Report {
    const KIND: Kind = Kind::message("script_report");
}

impl Report {
    fn of(outcome: Result<ToolResult, (CallError, String)>) -> Self {
        match outcome {
            Ok(ToolResult { content, is_error, structured }) => {
                // A script's result is JSON or text.
                let text = |block| if let Block::Text(text) = block { Some(text) } else { None };
                Self::Ended { texts: content.into_iter().filter_map(text).collect(), is_error, structured }
            }
            Err((CallError::NeedsApproval { question, state, .. }, _)) => Self::Asks { question, state },
            Err((CallError::NotSuspended, _)) => Self::NotSuspended,
            Err((_, text)) => Self::of(Ok(ToolResult::error(text))),
        }
    }
}

/// The client as the script's own replica sees it.
struct Distant;

impl Client for Distant {
    fn confirm<'a>(&'a self, _: &'a str) -> BoxFuture<'a, Answer> {
        async { Answer::AskInResult }.boxed()
    }
}

/// Lets other replicas resume a suspended script, until it is dropped.
pub struct Offer {
    _withdrawal: oneshot::Sender<Infallible>,
}

pub fn offer(state: &str, context: &Context) -> Option<Offer> {
    let (inbox, (withdrawal, withdrawn)) = (context.generation.store().inbox(state)?, oneshot::channel());
    tokio::spawn(take_orders(inbox, withdrawn, context.clone()));
    Some(Offer { _withdrawal: withdrawal })
}

/// Boxed, since the script may be suspended again from within it.
fn take_orders(
    mut inbox: Inbox<Order>,
    mut withdrawn: oneshot::Receiver<Infallible>,
    context: Context,
) -> BoxFuture<'static, ()> {
    Box::pin(async move {
        let store = context.generation.store();
        let (script, subject, reply_to) = loop {
            let order = tokio::select! {
                order = inbox.next(|| store.clone()) => order,
                _ = &mut withdrawn => return,
            };
            let Order::Resume { subject, approval, reply_to } = order else { continue };
            match resume(&subject, approval, &context) {
                Ok(script) => break (script, subject, reply_to),
                Err(error) => _ = store.send(&reply_to, &Report::of(Err((error, String::new())))).await,
            }
        };
        let cancelled = async {
            while !matches!(inbox.next(|| store.clone()).await, Order::Cancel { reply_to: of } if of == reply_to) {}
        };
        let beating = async {
            loop {
                store.send(&reply_to, &Report::Running).await.ok();
                tokio::time::sleep(HEARTBEAT_INTERVAL).await;
            }
        };
        let outcome = tokio::select! {
            outcome = attend(script, subject, &context, &Distant) => outcome,
            () = cancelled => return,
            () = beating => return,
        };
        context.share_kept().await;
        store.send(&reply_to, &Report::of(outcome.map_err(|failure| (failure.error, failure.text)))).await.ok();
    })
}

/// Resumes a script at whichever replica has it. Dropping the future cancels the script.
pub async fn resume_elsewhere(subject: Subject, approval: Approval, store: &Store) -> Result<ToolResult, CallError> {
    let reply_to = random::uuid().ok_or(CallError::NotSuspended)?;
    let mut inbox = store.inbox::<Report>(&reply_to).ok_or(CallError::NotSuspended)?;
    store.listen().await;
    let state = approval.state.clone();
    let _cancellation = Cancellation { store: store.clone(), state: state.clone(), reply_to: reply_to.clone() };
    store.send(&state, &Order::Resume { subject, approval, reply_to }).await.map_err(|_| CallError::NotSuspended)?;
    loop {
        match tokio::time::timeout(SILENCE_TIMEOUT, inbox.next(|| store.clone())).await {
            Ok(Report::Running) => {}
            Ok(Report::Asks { question, state }) => {
                return Err(CallError::NeedsApproval { question, state, in_script: true });
            }
            Ok(Report::Ended { texts, is_error, structured }) => {
                return Ok(ToolResult { content: texts.into_iter().map(Block::Text).collect(), is_error, structured });
            }
            Ok(Report::NotSuspended) | Err(_) => return Err(CallError::NotSuspended),
        }
    }
}

/// Sent when it is dropped. A script that has ended, or is suspended again, no longer listens for it.
struct Cancellation {
    store: Store,
    state: String,
    reply_to: String,
}

impl Drop for Cancellation {
    fn drop(&mut self) {
        let (store, state) = (self.store.clone(), self.state.clone());
        let order = Order::Cancel { reply_to: self.reply_to.clone() };
        if let Ok(runtime) = Handle::try_current() {
            runtime.spawn(async move { store.send(&state, &order).await });
        }
    }
}
