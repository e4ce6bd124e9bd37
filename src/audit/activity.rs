//! The latest calls and the count of all, for the console and for metrics.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use clap::ValueEnum;
use serde_json::value::RawValue;

use super::Outcome;

const RECENT: usize = 100;
/// Tools come and go with reloads. Past this many, the rest are counted under one name.
const MOST_TOOLS: usize = 20_000;
const OTHER_TOOLS: &str = "(other)";
const BOUNDS_MS: [u64; 12] = [5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10_000, 30_000];

#[derive(Default)]
pub struct Activity(Mutex<Counts>);

#[derive(Default)]
struct Counts {
    recent: VecDeque<String>,
    /// By tool, then by [`Outcome`].
    calls: foldhash::HashMap<Box<str>, [u64; 8]>,
    /// By the first bound that holds the call. The last is for those that none holds.
    durations: [u64; BOUNDS_MS.len() + 1],
    time: Duration,
}

/// All the calls that have ended since the start.
#[derive(Debug)]
pub struct Totals {
    /// How many calls of a tool had an outcome, sorted by tool. None is zero.
    pub calls: Vec<(String, Outcome, u64)>,
    /// How many calls took at most so long.
    pub durations: Vec<(Duration, u64)>,
    pub count: u64,
    /// The time that they took together.
    pub time: Duration,
}

impl Activity {
    pub fn note(&self, tool: &str, outcome: Outcome, duration: Duration, record: String) {
        let bucket = BOUNDS_MS.partition_point(|&bound| Duration::from_millis(bound) < duration);
        let mut counts = self.counts();
        if let Some(outcomes) = counts.calls.get_mut(tool) {
            outcomes[outcome as usize] += 1;
        } else {
            let tool = if counts.calls.len() < MOST_TOOLS { tool } else { OTHER_TOOLS };
            counts.calls.entry(tool.into()).or_default()[outcome as usize] += 1;
        }
        counts.durations[bucket] += 1;
        counts.time += duration;
        counts.recent.truncate(RECENT - 1);
        counts.recent.push_front(record);
    }

    pub fn recent(&self) -> Vec<Box<RawValue>> {
        let records = self.counts().recent.clone();
        records.into_iter().filter_map(|record| RawValue::from_string(record).ok()).collect()
    }

    pub fn totals(&self) -> Totals {
        let counts = self.counts();
        let mut calls = Vec::new();
        for (tool, outcomes) in &counts.calls {
            let seen = Outcome::value_variants().iter().zip(outcomes).filter(|(_, count)| **count > 0);
            calls.extend(seen.map(|(outcome, count)| (tool.to_string(), *outcome, *count)));
        }
        let (durations, time) = (counts.durations, counts.time);
        drop(counts);
        calls.sort_by(|one, other| one.0.cmp(&other.0));
        let at_most = |(index, bound)| (Duration::from_millis(bound), durations[..=index].iter().sum());
        let (count, durations) = (durations.iter().sum(), BOUNDS_MS.into_iter().enumerate().map(at_most).collect());
        Totals { calls, durations, count, time }
    }

    fn counts(&self) -> MutexGuard<'_, Counts> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
