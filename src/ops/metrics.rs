//! `/metrics`, in Prometheus' text format: the process's counters, and the figures that are read at each scrape.

use axum::extract::State;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use http::header::{CACHE_CONTROL, CONTENT_TYPE};
use prometheus::proto::MetricFamily;
use prometheus::{IntCounter, IntGauge, Opts, Registry, TextEncoder};

use crate::metrics::{Shed, options};
use crate::transport::Gateway;

pub async fn show(State(gateway): State<Gateway>) -> Response {
    let headers = [(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8"), (CACHE_CONTROL, "no-store")];
    match scrape(&gateway) {
        Ok(page) => (headers, page).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}

fn scrape(gateway: &Gateway) -> prometheus::Result<String> {
    let (generation, session_counts, registry) = (gateway.generation(), gateway.session_counts(), Registry::new());
    let gauge = |options: Opts, value: usize| {
        let gauge = IntGauge::with_opts(options)?;
        gauge.set(value.try_into().unwrap_or(i64::MAX));
        registry.register(Box::new(gauge))
    };
    let counter = |options: Opts, count: u64| {
        let counter = IntCounter::with_opts(options)?;
        counter.inc_by(count);
        registry.register(Box::new(counter))
    };

    generation.state().metrics.collectors().into_iter().try_for_each(|collector| registry.register(collector))?;
    let (kept_results, kept_bytes) = generation.shaper().kept();
    gauge(options("calls_in_flight", "Calls under way."), generation.gate().in_flight())?;
    gauge(options("tools", "Tools that are served."), generation.catalog().tools.len())?;
    gauge(options("sessions", "Open sessions."), session_counts.active_sessions)?;
    gauge(options("kept_results", "Results kept for read_result."), kept_results)?;
    gauge(options("kept_bytes", "The size of the kept results."), kept_bytes)?;
    gauge(options("build_info", "The version that is running.").const_label("version", env!("CARGO_PKG_VERSION")), 1)?;
    counter(
        options("messages_dropped_total", "Messages that found a client's queue full."),
        session_counts.pending_dropped,
    )?;
    for (reason, count) in [("expired", session_counts.sessions_expired), ("evicted", session_counts.sessions_evicted)]
    {
        counter(
            options("sessions_ended_total", "Sessions that the server ended.").const_label("reason", reason),
            count,
        )?;
    }
    let of_limits = generation.gate().redis().filter(|_| generation.config().limits.redis.is_some());
    for (setting, redis) in [("store", generation.store().redis()), ("limits.redis", of_limits)] {
        let Some((is_up, failures)) = redis.map(|redis| redis.health()) else { continue };
        let of_redis = |name, help| options(name, help).const_label("setting", setting);
        gauge(of_redis("redis_up", "Whether Redis answered the last query."), is_up.into())?;
        counter(of_redis("redis_failures_total", "Queries that Redis did not answer."), failures)?;
    }
    let (metrics, memory) = (&generation.state().metrics, &generation.state().memory);
    let (reserved, capacity) = memory.usage();
    gauge(options("memory_reserved_bytes", "Memory that work in hand has reserved."), reserved)?;
    gauge(options("memory_capacity_bytes", "What limits.memory leaves to be reserved."), capacity)?;
    for (limit, count) in [
        ("memory", memory.refusals()),
        ("in_flight", metrics.shed(Shed::InFlight)),
        ("connections", metrics.shed(Shed::Connections)),
        ("scripts", metrics.shed(Shed::Scripts)),
    ] {
        counter(options("shed_total", "Work that was turned away at a limit.").const_label("limit", limit), count)?;
    }
    if let Some(audit) = generation.audit().health() {
        gauge(options("audit_failing", "1 while the audit file cannot be written."), audit.is_failing.into())?;
        gauge(options("audit_queued_bytes", "Records that wait for the disk."), audit.queued_bytes)?;
        for (outcome, count) in [("written", audit.written), ("lost", audit.lost)] {
            counter(
                options("audit_records_total", "Records for the audit file.").const_label("outcome", outcome),
                count,
            )?;
        }
    }
    let keys = generation.state().identity.key_health();
    if !keys.is_empty() {
        let failing = keys.iter().filter(|keys| keys.is_failing).count();
        gauge(options("jwks_failing", "Issuers whose keys could not be fetched the last time."), failing)?;
        counter(
            options("jwks_fetches_total", "Attempts to fetch an issuer's keys."),
            keys.iter().map(|keys| keys.fetches).sum(),
        )?;
        counter(options("jwks_failures_total", "Those that failed."), keys.iter().map(|keys| keys.failures).sum())?;
    }
    let summaries = generation.state().summaries.counts();
    for (outcome, count) in [
        ("completed", summaries.completed),
        ("failed", summaries.failed),
        ("warned", summaries.warned),
        ("dropped", summaries.dropped),
        ("refused", summaries.refused),
    ] {
        let options = options("summaries_total", "Results that were to be summarised.");
        counter(options.const_label("outcome", outcome), count)?;
    }
    let mut families = registry.gather();
    // The library sorts labels, and `tool` has always stood before `outcome`.
    for metric in families.iter_mut().flat_map(MetricFamily::mut_metric) {
        let labels = metric.take_label().into_iter().rev().collect();
        metric.set_label(labels);
    }
    TextEncoder::new().encode_to_string(&families)
}
