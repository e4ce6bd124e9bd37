//! What the console shows of the calls of this process: those under way, and the records of the latest.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Instant, UNIX_EPOCH};

use foldhash::HashMap;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use crate::system::clock;
use crate::upstream::TraceId;

/// The most calls that are shown of either kind.
const MAX_SHOWN: usize = 100;

/// Clones share the lists.
#[derive(Clone, Default)]
pub struct Activity(Arc<Mutex<Calls>>);

#[derive(Default)]
struct Calls {
    open: HashMap<u64, OpenCall>,
    /// Newest first.
    ended: VecDeque<String>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    /// For a person's approval.
    Waiting,
    Running,
}

/// It is shown with the field names of a record, and its stage for an outcome.
#[derive(Clone, Serialize)]
pub(super) struct OpenCall {
    pub id: u64,
    pub parent: Option<u64>,
    pub caller: String,
    pub tool: String,
    #[serde(rename = "outcome")]
    pub stage: Stage,
    /// Already redacted.
    pub arguments: Option<Box<RawValue>>,
    #[serde(skip)]
    pub trace_id: TraceId,
    #[serde(skip)]
    pub began: Instant,
}

impl Activity {
    /// The records of the latest calls, newest first.
    pub fn ended(&self) -> Vec<Box<RawValue>> {
        let ended = self.calls().ended.clone();
        records(ended).collect()
    }

    /// The calls that have been under way the longest, then the records. Each part has its newest first.
    pub fn all(&self) -> Vec<Box<RawValue>> {
        let calls = self.calls();
        let mut open: Vec<_> = calls.open.values().collect();
        open.sort_unstable_by_key(|call| call.began);
        let (open, ended): (Vec<_>, _) = (open.into_iter().take(MAX_SHOWN).cloned().collect(), calls.ended.clone());
        drop(calls);
        open.iter().rev().filter_map(OpenCall::json).chain(records(ended)).collect()
    }

    pub(super) fn open(&self, call: OpenCall) {
        self.calls().open.insert(call.id, call);
    }

    /// A call that has only asked a question ends with no record.
    pub(super) fn end(&self, id: u64, record: Option<String>) {
        let mut calls = self.calls();
        calls.open.remove(&id);
        if let Some(record) = record {
            calls.ended.truncate(MAX_SHOWN - 1);
            calls.ended.push_front(record);
        }
    }

    fn calls(&self) -> MutexGuard<'_, Calls> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl OpenCall {
    fn json(&self) -> Option<Box<RawValue>> {
        #[derive(Serialize)]
        struct Shown<'a> {
            #[serde(flatten)]
            call: &'a OpenCall,
            time: String,
            duration_ms: u128,
            trace_id: String,
        }

        let elapsed = self.began.elapsed();
        let began = clock::now().checked_sub(elapsed)?.max(UNIX_EPOCH);
        let time = humantime::format_rfc3339_millis(began).to_string();
        let trace_id = self.trace_id.to_string();
        to_raw_value(&Shown { call: self, time, duration_ms: elapsed.as_millis(), trace_id }).ok()
    }
}

fn records(lines: VecDeque<String>) -> impl Iterator<Item = Box<RawValue>> {
    lines.into_iter().filter_map(|line| RawValue::from_string(line).ok())
}
