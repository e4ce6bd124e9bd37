//! OpenTelemetry. Exports are decoded with the protocol's own definitions.

use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::{KeyValue, any_value};
use opentelemetry_proto::tonic::trace::v1::span::SpanKind;
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, Span};
use prost::Message;
use serde_json::{Value, json};

use super::one;
use crate::support::{Command, Hold, MODERN, Reply, Scratch, Service, Text, closed_url, eventually};

const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";
const PARENT: &str = "b7ad6b7169203331";

fn collector() -> Service {
    Service::answering(|_| Reply::empty(200))
}

fn exporting(api: &Service, url: &str) -> Command {
    Scratch::new().notes(api).env("OTEL_EXPORTER_OTLP_ENDPOINT", url).env("OTEL_BSP_SCHEDULE_DELAY", "10")
}

fn exports(collector: &Service) -> Vec<ResourceSpans> {
    let decoded = collector.seen().into_iter().map(|seen| ExportTraceServiceRequest::decode(seen.body).unwrap());
    decoded.flat_map(|export| export.resource_spans).collect()
}

async fn span(collector: &Service, name: &str) -> Span {
    let find = || {
        exports(collector).into_iter().flat_map(|it| it.scope_spans).flat_map(|it| it.spans).find(|it| it.name == name)
    };
    eventually(name, async || find().is_some()).await;
    find().unwrap()
}

fn object(attributes: &[KeyValue]) -> Value {
    let value = |pair: &KeyValue| match pair.value.clone().unwrap().value.unwrap() {
        any_value::Value::StringValue(text) => json!(text),
        any_value::Value::IntValue(number) => json!(number),
        other => panic!("{other:?}"),
    };
    attributes.iter().map(|pair| (pair.key.clone(), value(pair))).collect()
}

fn hex(id: &[u8]) -> String {
    format!("{:01$x}", id.iter().fold(0, |number, byte| number << 8 | u128::from(*byte)), id.len() * 2)
}

#[tokio::test]
async fn a_call_joins_its_callers_trace_and_the_service_joins_ours() {
    let (api, collector) = (Service::start(), collector());
    let server = exporting(&api, &collector.url).env("OTEL_EXPORTER_OTLP_HEADERS", "x-key=k%201").http().await;
    let mut client = server.client().revision(MODERN).header("traceparent", &format!("00-{TRACE}-{PARENT}-01"));
    client.call("get_note", one()).await.ok();

    let (call, request) = (span(&collector, "tools/call get_note").await, span(&collector, "GET /notes/{id}").await);
    assert_eq!((call.kind(), request.kind()), (SpanKind::Server, SpanKind::Client));
    assert_eq!([hex(&call.trace_id), hex(&call.parent_span_id), hex(&request.trace_id)], [TRACE, PARENT, TRACE]);
    assert_eq!(request.parent_span_id, call.span_id);
    assert_eq!(api.last().header("traceparent").unwrap(), format!("00-{TRACE}-{}-01", hex(&request.span_id)));
    let expected = json!({
        "mcp.method.name": "tools/call", "mcp.protocol.version": MODERN, "jsonrpc.request.id": "1",
        "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "get_note", "network.transport": "tcp",
    });
    assert_eq!(object(&call.attributes), expected);
    assert_eq!(object(&request.attributes)["http.response.status_code"], 200);
    assert_eq!(object(&exports(&collector)[0].resource.as_ref().unwrap().attributes)["service.name"], "tollbridge");
    assert_eq!((collector.last().path(), collector.last().header("x-key")), ("/v1/traces", Some("k 1")));
}

#[tokio::test]
async fn failures_are_marked_and_nothing_that_a_client_or_a_service_said_is_exported() {
    let (api, collector) = (Service::answering(|_| Reply::json(&json!("private reply")).status(404)), collector());
    let mut client = exporting(&api, &collector.url).env("OTEL_SERVICE_NAME", "notes").stdio().open().await;
    client.call("get_note", json!({"id": "private-id"})).await.error();
    client.request("tools/call", json!({"name": "private-tool"})).await;
    client.request("private/method", json!({})).await;

    let expected = [
        ("tools/call get_note", "tool_error"),
        ("GET /notes/{id}", "404"),
        ("tools/call", "-32602"),
        ("_OTHER", "-32601"),
    ];
    for (name, error) in expected {
        let span = span(&collector, name).await;
        assert_eq!((&object(&span.attributes)["error.type"], span.status.unwrap().code), (&json!(error), 2));
    }
    assert!(collector.seen().iter().all(|seen| !String::from_utf8_lossy(&seen.body).contains("private")));
    assert_eq!(object(&exports(&collector)[0].resource.as_ref().unwrap().attributes)["service.name"], "notes");
    // A trace that begins here has the id of its record.
    let root = span(&collector, "tools/call get_note").await;
    assert!(root.parent_span_id.is_empty());
    client.process().logged(&hex(&root.trace_id)).await.has("get_note");
}

#[tokio::test]
async fn the_last_spans_are_sent_at_the_end_and_unsampled_ones_never() {
    let (api, collector) = (Service::start(), collector());
    let mut client = exporting(&api, &collector.url).env("OTEL_BSP_SCHEDULE_DELAY", "3600000").stdio().open().await;
    let meta = json!({"traceparent": format!("00-{TRACE}-{PARENT}-00")});
    client.result("tools/call", json!({"name": "get_note", "arguments": one(), "_meta": meta})).await;
    assert!(api.last().header("traceparent").unwrap().ends_with("-00"));
    client.hang_up();
    assert_eq!(client.process().exited().await, Some(0));
    let spans = exports(&collector).into_iter().flat_map(|it| it.scope_spans).flat_map(|it| it.spans);
    assert_eq!(spans.map(|span| span.name).collect::<Vec<_>>(), ["initialize"]);
}

#[tokio::test]
async fn a_collector_that_hangs_or_is_gone_holds_up_no_call() {
    let (api, collector, hold) = (Service::start(), collector(), Hold::new());
    collector.next(Reply::empty(200).held(&hold));
    let command = exporting(&api, &collector.url).env("OTEL_EXPORTER_OTLP_TIMEOUT", "3600000");
    let mut client = command.env("OTEL_BSP_MAX_QUEUE_SIZE", "4").stdio().open().await;
    hold.reached(1).await;
    for _ in 0..20 {
        client.call("get_note", one()).await.ok();
    }
    client.hang_up();
    assert_eq!(client.process().exited().await, Some(0));

    let (url, _port) = closed_url();
    let mut client = exporting(&api, &url).stdio().open().await;
    client.process().logged("cannot export spans").await;
    client.call("get_note", one()).await.ok();
}

#[tokio::test]
async fn the_variables_can_turn_it_off_and_a_protocol_that_is_not_spoken_is_named() {
    let (api, collector) = (Service::start(), collector());
    for (name, value) in
        [("OTEL_SDK_DISABLED", "TRUE"), ("OTEL_TRACES_EXPORTER", "none"), ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")]
    {
        let mut client = exporting(&api, &collector.url).env(name, value).stdio().open().await;
        client.hang_up();
        client.process().exited().await;
        assert_eq!((collector.count(), client.process().stderr().contains("http/protobuf")), (0, value == "grpc"));
    }
}
