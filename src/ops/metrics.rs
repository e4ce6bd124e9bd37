//! `/metrics`, in Prometheus' text format. No label comes from a request, so the number of series is bounded.

use std::fmt::{Display, Write};

use axum::extract::State;
use axum::response::IntoResponse;
use http::header::{CACHE_CONTROL, CONTENT_TYPE};

use crate::call::Generation;
use crate::transport::Gateway;

pub async fn show(State(gateway): State<Gateway>) -> impl IntoResponse {
    let (generation, census) = (gateway.generation(), gateway.census());
    let (kept_results, kept_bytes) = generation.shaper().kept();
    let summaries = generation.state().summaries.counts();
    let mut page = Page::default();

    calls(&generation, &mut page);
    page.gauge("calls_in_flight", "Calls under way.", generation.gate().in_flight());
    page.gauge("tools", "Tools that are served.", generation.catalog().tools.len());
    page.gauge("sessions", "Open sessions.", census.active_sessions);
    let ended = [("expired", census.sessions_expired), ("evicted", census.sessions_evicted)];
    page.counters("sessions_ended_total", "Sessions that the server ended.", "reason", &ended);
    page.family("messages_dropped_total", "counter", "Messages that found a client's queue full.");
    page.sample("", "", census.pending_dropped);
    page.gauge("kept_results", "Results kept for read_result.", kept_results);
    page.gauge("kept_bytes", "The room that kept results take.", kept_bytes);
    let outcomes = [
        ("completed", summaries.completed),
        ("failed", summaries.failed),
        ("warned", summaries.warned),
        ("dropped", summaries.dropped),
        ("refused", summaries.refused),
    ];
    page.counters("summaries_total", "Results that were to be summarised.", "outcome", &outcomes);
    page.family("build_info", "gauge", "The version that is running.");
    page.sample("", concat!("{version=\"", env!("CARGO_PKG_VERSION"), "\"}"), 1);

    ([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8"), (CACHE_CONTROL, "no-store")], page.text)
}

fn calls(generation: &Generation, page: &mut Page) {
    let totals = generation.gate().totals();
    page.family("calls_total", "counter", "Calls that have ended.");
    for (tool, outcome, count) in &totals.calls {
        // A tool's name has no character that would need an escape.
        page.sample("", &format!(r#"{{tool="{tool}",outcome="{}"}}"#, outcome.name()), count);
    }

    page.family("call_duration_seconds", "histogram", "How long calls took.");
    for (bound, count) in &totals.durations {
        page.sample("_bucket", &format!(r#"{{le="{}"}}"#, bound.as_secs_f64()), count);
    }
    page.sample("_bucket", r#"{le="+Inf"}"#, totals.count);
    page.sample("_sum", "", totals.time.as_secs_f64());
    page.sample("_count", "", totals.count);
}

#[derive(Default)]
struct Page {
    text: String,
    /// The one that samples are being added to.
    family: &'static str,
}

impl Page {
    fn family(&mut self, name: &'static str, kind: &str, help: &str) {
        self.family = name;
        _ = writeln!(self.text, "# HELP tollbridge_{name} {help}\n# TYPE tollbridge_{name} {kind}");
    }

    fn sample(&mut self, suffix: &str, labels: &str, value: impl Display) {
        _ = writeln!(self.text, "tollbridge_{}{suffix}{labels} {value}", self.family);
    }

    fn gauge(&mut self, name: &'static str, help: &str, value: usize) {
        self.family(name, "gauge", help);
        self.sample("", "", value);
    }

    fn counters(&mut self, name: &'static str, help: &str, label: &str, counts: &[(&str, u64)]) {
        self.family(name, "counter", help);
        for (value, count) in counts {
            self.sample("", &format!(r#"{{{label}="{value}"}}"#), count);
        }
    }
}
