//! The counters that run for the life of the process. No label comes from a request, so the series are bounded.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use prometheus::core::Collector;
use prometheus::{Histogram, HistogramOpts, IntCounterVec, Opts};

/// Tools come and go with reloads. Past this many names, the rest are counted as [`OTHER_TOOLS`].
const MAX_TOOLS: usize = 20_000;
const OTHER_TOOLS: &str = "(other)";
const DURATION_BUCKETS: [f64; 12] = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0];

/// The limit at which work was turned away. The memory's budget counts for itself.
#[derive(Clone, Copy)]
pub enum Shed {
    InFlight,
    Connections,
    Scripts,
}

/// Clones share the counters.
#[derive(Clone)]
pub struct Metrics {
    calls: IntCounterVec,
    durations: Histogram,
    refused_tokens: IntCounterVec,
    reloads: IntCounterVec,
    shed: Arc<[AtomicU64; 3]>,
    tools: Arc<Mutex<foldhash::HashSet<Box<str>>>>,
}

impl Default for Metrics {
    #[expect(clippy::expect_used, reason = "the names, labels and buckets are constants")]
    fn default() -> Self {
        let counters = |name, help, labels| IntCounterVec::new(options(name, help), labels).expect("a valid counter");
        let durations = HistogramOpts::from(options("call_duration_seconds", "How long calls took."));
        let metrics = Self {
            calls: counters("calls_total", "Calls that have ended.", &["tool", "outcome"]),
            durations: Histogram::with_opts(durations.buckets(DURATION_BUCKETS.into())).expect("a valid histogram"),
            refused_tokens: counters("tokens_refused_total", "Requests refused for their token.", &["reason"]),
            reloads: counters("reloads_total", "Attempts to reload the configuration.", &["outcome"]),
            shed: Arc::default(),
            tools: Arc::default(),
        };
        // An alert on an increase needs the zero before it.
        for outcome in ["ok", "failed"] {
            metrics.reloads.with_label_values(&[outcome]);
        }
        metrics
    }
}

impl Metrics {
    pub fn count_call(&self, tool: &str, outcome: &'static str, duration: Duration) {
        let mut tools = self.tools.lock().unwrap_or_else(PoisonError::into_inner);
        let has_series = tools.contains(tool) || (tools.len() < MAX_TOOLS && tools.insert(tool.into()));
        drop(tools);
        self.calls.with_label_values(&[if has_series { tool } else { OTHER_TOOLS }, outcome]).inc();
        self.durations.observe(duration.as_secs_f64());
    }

    pub fn count_shed(&self, limit: Shed) {
        self.shed[limit as usize].fetch_add(1, Ordering::Relaxed);
    }

    pub fn shed(&self, limit: Shed) -> u64 {
        self.shed[limit as usize].load(Ordering::Relaxed)
    }

    pub fn count_refused_token(&self, reason: &'static str) {
        self.refused_tokens.with_label_values(&[reason]).inc();
    }

    /// `Ok(None)` is a check that found nothing changed.
    pub fn count_reload<T, E>(&self, reloaded: &Result<Option<T>, E>) {
        match reloaded {
            Ok(None) => {}
            Ok(Some(_)) => self.reloads.with_label_values(&["ok"]).inc(),
            Err(_) => self.reloads.with_label_values(&["failed"]).inc(),
        }
    }

    pub fn collectors(&self) -> [Box<dyn Collector>; 4] {
        let Self { calls, durations, refused_tokens, reloads, .. } = self.clone();
        [Box::new(calls), Box::new(durations), Box::new(refused_tokens), Box::new(reloads)]
    }
}

pub fn options(name: &str, help: &str) -> Opts {
    Opts::new(name, help).namespace("tollbridge")
}
