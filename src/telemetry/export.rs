//! Sends spans to a collector, as OTLP over HTTP. The SDK reads most `OTEL_*` variables itself.
//!
//! It batches on a thread of its own, behind a bounded queue that drops what does not fit. So no call waits for it.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use opentelemetry::global::BoxedTracer;
use opentelemetry::trace::TracerProvider;
use opentelemetry::{Key, KeyValue, SpanId, TraceId};
use opentelemetry_http::HttpError;
use opentelemetry_otlp::{ExporterBuildError, Protocol, SpanExporter, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::{IdGenerator, SdkTracerProvider};
use tokio::runtime::{Builder, Runtime};

use super::{ROOT_TRACE_ID, TRACER};
use crate::config::Tls;
use crate::upstream::{ClientError, ClientSettings, HttpClient, Request, RequestBody};

const NAME: &str = env!("CARGO_PKG_NAME");
/// The specification's default.
const EXPORT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long the end of the process waits for the last spans.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Export(SdkTracerProvider);

#[derive(Debug, thiserror::Error)]
enum ExportError {
    #[error("OTEL_EXPORTER_OTLP_PROTOCOL is `{0}`, and only http/protobuf is spoken, mostly on port 4318")]
    Protocol(String),
    #[error(transparent)]
    Client(#[from] ClientError),
    #[error(transparent)]
    Runtime(#[from] std::io::Error),
    #[error(transparent)]
    Exporter(#[from] ExporterBuildError),
}

/// Begins to export, where the variables ask for that. A fault in them is logged, and stops nothing else.
pub fn start() -> Option<Export> {
    let is_asked_for = match variable("OTEL_TRACES_EXPORTER") {
        Some(exporters) => exporters.split(',').any(|exporter| exporter.trim().eq_ignore_ascii_case("otlp")),
        None => setting("ENDPOINT").is_some(),
    };
    if !is_asked_for || variable("OTEL_SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true")) {
        return None;
    }
    let provider = provider().inspect_err(|error| tracing::warn!("no spans are exported: {error}")).ok()?;
    _ = TRACER.set(BoxedTracer::new(Box::new(provider.tracer(NAME))));
    Some(Export(provider))
}

impl Export {
    pub fn flush(self) {
        _ = self.0.shutdown_with_timeout(FLUSH_TIMEOUT);
    }
}

fn provider() -> Result<SdkTracerProvider, ExportError> {
    if let Some(protocol) = setting("PROTOCOL").filter(|protocol| protocol != "http/protobuf") {
        return Err(ExportError::Protocol(protocol));
    }
    let [ca, cert, key] =
        ["CERTIFICATE", "CLIENT_CERTIFICATE", "CLIENT_KEY"].map(|name| setting(name).map(PathBuf::from));
    let milliseconds = setting("TIMEOUT").and_then(|text| text.parse().ok());
    let collector = Collector {
        client: HttpClient::new(&ClientSettings {
            tls: Tls { ca, cert, key, ..Tls::default() },
            ..ClientSettings::default()
        })?,
        runtime: Builder::new_current_thread().enable_all().build()?,
        timeout: milliseconds.map_or(EXPORT_TIMEOUT, Duration::from_millis),
        is_failing: AtomicBool::new(false),
    };
    let exporter = SpanExporter::builder().with_http().with_protocol(Protocol::HttpBinary).with_http_client(collector);
    let provider = SdkTracerProvider::builder().with_batch_exporter(exporter.build()?);
    Ok(provider.with_id_generator(Ids).with_resource(resource()).build())
}

fn resource() -> Resource {
    let given = Resource::builder().build().get(&Key::from_static_str("service.name"));
    let is_named = given.is_some_and(|name| !name.as_str().starts_with("unknown_service"));
    let resource = Resource::builder().with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")));
    if is_named { resource } else { resource.with_service_name(NAME) }.build()
}

/// The exporter's setting for traces, or else the one for all signals.
fn setting(name: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}")).or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

#[derive(Debug)]
struct Ids;

impl IdGenerator for Ids {
    fn new_trace_id(&self) -> TraceId {
        ROOT_TRACE_ID.get().into()
    }

    fn new_span_id(&self) -> SpanId {
        fastrand::u64(1..).into()
    }
}

#[derive(Debug)]
struct Collector {
    client: HttpClient,
    /// The SDK's thread has none, and the server's has ended by the last batch.
    runtime: Runtime,
    timeout: Duration,
    is_failing: AtomicBool,
}

#[async_trait::async_trait]
impl opentelemetry_http::HttpClient for Collector {
    async fn send_bytes(&self, request: http::Request<Bytes>) -> Result<http::Response<Bytes>, HttpError> {
        let sent = self.send(request);
        let fault = match &sent {
            Ok(response) if response.status().is_success() => None,
            Ok(response) => Some(format!("the collector answered {}", response.status())),
            Err(error) => Some(error.to_string()),
        };
        match (self.is_failing.swap(fault.is_some(), Ordering::Relaxed), fault) {
            (false, Some(fault)) => tracing::warn!("cannot export spans, so they are dropped: {fault}"),
            (true, None) => tracing::info!("spans are exported again"),
            _ => {}
        }
        sent
    }
}

impl Collector {
    fn send(&self, request: http::Request<Bytes>) -> Result<http::Response<Bytes>, HttpError> {
        let (head, body) = request.into_parts();
        let (url, body) = (head.uri.to_string().parse()?, Some(RequestBody::Whole(body)));
        let request = Request { method: head.method, url, headers: head.headers, body };
        let reply = self.runtime.block_on(self.client.fetch(request, self.timeout))?;
        let mut response = http::Response::new(reply.body);
        (*response.status_mut(), *response.headers_mut()) = (reply.status, reply.headers);
        Ok(response)
    }
}
