//! OpenTelemetry spans: one for each MCP request, and below it one for each request to a service.
//!
//! Their attributes come from the configuration and the description. None holds an argument, a URL with values in
//! it, or an error's text.

#[cfg(feature = "cli")]
mod export;

use std::cell::Cell;
use std::sync::OnceLock;

use opentelemetry::global::{BoxedSpan, BoxedTracer};
use opentelemetry::trace::{
    Span as _, SpanBuilder, SpanContext, SpanKind, Status, TraceContextExt, TraceFlags, TraceState, Tracer,
};
use opentelemetry::{Context, KeyValue, Value};

#[cfg(feature = "cli")]
pub use self::export::start;
use crate::upstream::Trace;

static TRACER: OnceLock<BoxedTracer> = OnceLock::new();

thread_local! {
    /// The id for a span that begins a trace. It is ours to choose, since records and `X-Trace-Id` have it already.
    static ROOT_TRACE_ID: Cell<u128> = const { Cell::new(0) };
}

/// It ends when it is dropped. One that was not finished by then says `cancelled`.
pub struct Span {
    inner: BoxedSpan,
    trace: Trace,
    is_finished: bool,
}

impl Span {
    /// `None` where no spans are exported, and `name` is then not called.
    pub fn server(trace: Trace, name: impl FnOnce() -> String) -> Option<Self> {
        Some(Self::start(TRACER.get()?, SpanKind::Server, trace, name()))
    }

    pub fn client(trace: Trace, name: impl FnOnce() -> String) -> Option<Self> {
        Some(Self::start(TRACER.get()?, SpanKind::Client, trace, name()))
    }

    fn start(tracer: &BoxedTracer, kind: SpanKind, trace: Trace, name: String) -> Self {
        let (id, flags) = (trace.id().number(), TraceFlags::default().with_sampled(trace.is_sampled()));
        let parent = trace.span().map(|(span, is_remote)| {
            let parent = SpanContext::new(id.into(), span.into(), flags, is_remote, TraceState::NONE);
            Context::new().with_remote_span_context(parent)
        });
        ROOT_TRACE_ID.set(id);
        let inner =
            tracer.build_with_context(SpanBuilder::from_name(name).with_kind(kind), &parent.unwrap_or_default());
        let own = inner.span_context();
        let trace = trace.within(u64::from_be_bytes(own.span_id().to_bytes()), own.is_sampled());
        Self { inner, trace, is_finished: false }
    }

    /// For what happens within this span.
    pub fn trace(&self) -> Trace {
        self.trace
    }

    pub fn set(&mut self, key: &'static str, value: impl Into<Value>) {
        self.inner.set_attribute(KeyValue::new(key, value));
    }

    /// `error` is the kind of failure, of which there are few.
    pub fn finish(mut self, error: Option<String>) {
        self.is_finished = true;
        if let Some(error) = error {
            self.fail(error);
        }
    }

    fn fail(&mut self, error: String) {
        self.set("error.type", error);
        self.inner.set_status(Status::error(""));
    }
}

impl Drop for Span {
    fn drop(&mut self) {
        if !self.is_finished {
            self.fail("cancelled".into());
        }
    }
}
