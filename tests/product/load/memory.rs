//! `limits.memory`. Under 64 MiB, one thing may reserve 24 MiB.

use std::io::Write;

use serde_json::{Value, json};

use super::{CALLERS, caller, metric, one, text_of};
use crate::support::{Client, Hold, MODERN, Reply, Scratch, Service, Text, eventually, notes_description};

const SMALL: &str = "limits: {memory: 64MiB}\n";

fn rows(count: usize) -> Reply {
    Reply::body("application/json", format!("[{}0]", "[0],".repeat(count)))
}

async fn stdio(api: &Service, more: &str) -> Client {
    Scratch::new().configured(api, &format!("{SMALL}{more}")).stdio().open().await
}

#[tokio::test]
async fn a_message_that_can_never_fit_is_refused_by_the_limits_name() {
    let api = Service::start();
    let mut client = stdio(&api, "").await;
    let reply = client.request("tools/call", json!({"name": "add_note", "arguments": text_of(7)})).await;
    reply["error"]["message"].to_string().has("limits.memory").has("make it smaller");

    let server = Scratch::new().configured(&api, SMALL).http().await;
    let mut client = server.client().revision(MODERN);
    let message = client.message("tools/call", json!({"name": "add_note", "arguments": text_of(7)}));
    let refused = client.post(&message, &[]).await;
    assert_eq!((refused.status, api.count()), (413, 0));
    refused.body.has("limits.memory");
    client.call("add_note", text_of(4)).await.ok();
}

#[tokio::test]
async fn a_short_message_whose_tree_would_not_fit_is_refused_even_as_a_string() {
    let (api, nested) = (Service::start(), json!(vec![[[[0]]]; 40_000]));
    let mut client = stdio(&api, "").await;
    client
        .request("prompts/get", json!({"name": "any", "arguments": {"a": nested}}))
        .await
        .to_string()
        .has("limits.memory");
    for text in [nested.to_string().into(), nested] {
        client.call("add_note", json!({"text": text})).await.error().has("limits.memory");
    }
    assert_eq!(api.count(), 0);
}

#[tokio::test]
async fn a_busy_server_refuses_large_messages_serves_small_ones_and_recovers() {
    let (api, hold) = (Service::start(), Hold::new());
    api.next(Reply::ok().held(&hold));
    let server = Scratch::new().configured(&api, SMALL).http().await;
    let (mut first, mut second) = (server.client().revision(MODERN), server.client().revision(MODERN));
    let slow = first.start_call("add_note", text_of(4)).await;
    hold.reached(1).await;

    let message = second.message("tools/call", json!({"name": "add_note", "arguments": text_of(4)}));
    let refused = second.post(&message, &[]).await;
    assert_eq!((refused.status, refused.header("retry-after")), (503, Some("1")));
    assert_eq!(refused.json()["id"], message["id"]);
    second.call("get_note", one()).await.ok();
    assert_eq!(metric(&server, r#"shed_total{limit="memory"}"#).await, 1);

    hold.release();
    first.finish_call(slow).await.ok();
    second.call("add_note", text_of(4)).await.ok();
    eventually("the memory to be free", async || metric(&server, "memory_reserved_bytes").await < 1 << 20).await;
}

#[tokio::test]
async fn a_reply_is_counted_as_it_is_decompressed() {
    let api = Service::start();
    let mut client = stdio(&api, "").await;
    for (mebibytes, fits) in [(4, true), (12, false)] {
        let (text, mut gzip) =
            (vec![b'a'; mebibytes << 20], flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
        gzip.write_all(&text).unwrap();
        api.next(Reply::body("text/plain", gzip.finish().unwrap()).header("content-encoding", "gzip"));
        api.next(Reply::body("text/plain", text));
        for _ in 0..2 {
            let result = client.call("get_note", one()).await;
            assert_eq!((result.is_error(), result.texts()[0].contains("limits.memory")), (!fits, !fits));
        }
    }
}

#[tokio::test]
async fn a_selection_that_outgrows_the_memory_is_stopped_and_the_reply_is_kept() {
    let api = Service::answering(|_| Reply::json(&json!(vec!["a".repeat(1 << 20); 6])));
    let result = stdio(&api, "").await.call("get_note", json!({"id": "1", "_select": "[*].[@, @]"})).await;
    result.error().has("limits.memory").has("read_result");
}

#[tokio::test]
async fn a_reply_whose_marks_would_not_fit_is_withheld() {
    let api = Service::start();
    let mut client = stdio(&api, "mask: {fields: [a], patterns: ['7']}").await;
    for (label, start, part, end) in
        [("text/plain", "", "7 ", ""), ("text/csv", "a\n", "1\n", ""), ("application/json", "[", r#"{"a":1},"#, "0]")]
    {
        let body = |count| Reply::body(label, format!("{start}{}{end}", part.repeat(count)));
        api.next(body(1000)).next(body(500_000));
        client.call("get_note", one()).await.ok().has("[masked]");
        client.call("get_note", one()).await.error().has("200 OK").has("withheld").has("limits.memory");
    }
}

#[tokio::test]
async fn a_reply_is_not_made_into_a_tree_that_would_not_fit() {
    let (api, scratch) = (Service::start(), Scratch::new());
    scratch.write("m.yaml", "tools: {first: {operation: list_notes, result: {template: '{{body.[0]}}'}}}");
    let settings = format!("{SMALL}apis: {{notes: {{$API, mappings: [m.yaml]}}}}");
    let mut client = scratch.configured(&api, &settings).stdio().open().await;
    api.next(rows(100)).next(rows(100_000));
    client.call("first", json!({})).await.ok();
    client.call("first", json!({})).await.error().has("limits.memory");
}

#[tokio::test]
async fn a_script_gets_the_heap_that_can_be_spared() {
    let mut client = stdio(&Service::start(), "scripts: true").await;
    let filling = |mebibytes: usize| json!({"code": format!("return new Uint8Array({mebibytes} << 20).length")});
    client.call("run_read_script", filling(2)).await.ok();
    client.call("run_read_script", filling(32)).await.error().has("limits.memory");
}

#[tokio::test]
async fn a_websocket_ends_before_it_buffers_more_than_fits() {
    use futures_util::{SinkExt, StreamExt};
    use tokio_tungstenite::tungstenite::Message;

    let server = Scratch::new().configured(&Service::start(), SMALL).http().await;
    let (mut socket, _) = tokio_tungstenite::connect_async(format!("ws{}/ws", &server.url[4..])).await.unwrap();
    _ = socket.send(Message::text(" ".repeat(30 << 20))).await;
    assert!(!matches!(socket.next().await, Some(Ok(Message::Text(_)))));
    assert_eq!(metric(&server, r#"shed_total{limit="memory"}"#).await, 1);
}

#[tokio::test]
async fn large_arguments_of_a_forbidden_tool_are_never_read() {
    for (mode, tool) in [("direct", "add_note"), ("search", "call_read_tool")] {
        let (api, scratch) = (Service::start(), Scratch::new());
        let server =
            scratch.configured(&api, &format!("{SMALL}{CALLERS}audit: audit.jsonl\nmode: {mode}")).http().await;
        let arguments = json!({"name": "add_note", "arguments": {"text": vec![[[[0]]]; 40_000]}});
        let reply =
            caller(&server, "reader").request("tools/call", json!({"name": tool, "arguments": arguments})).await;
        reply.to_string().has("Unknown tool `add_note`");
        eventually("the record", async || scratch.read("audit.jsonl").ends_with('\n')).await;
        let record: Value = serde_json::from_str(&scratch.read("audit.jsonl")).unwrap();
        assert_eq!((&record["tool"], &record["outcome"]), (&json!("add_note"), &json!("denied")));
        record["arguments"].to_string().has("not read");
    }
}

#[tokio::test]
async fn slow_calls_keep_the_last_catalog_alive_and_not_every_earlier_one() {
    let (hold, scratch) = (Hold::new(), Scratch::new());
    let late = Reply::ok().held(&hold);
    let api = Service::answering(move |_| late.clone());
    let describe = |version: usize| {
        let mut description = notes_description();
        description["x-padding"] = "a".repeat((2 << 20) + version).into();
        scratch.write_json("api.json", &description);
    };
    describe(0);
    let mut client = scratch.configured(&api, SMALL).stdio().open().await;
    let mut calls = Vec::new();
    for version in 1..=2 {
        calls.push(client.start_call("get_note", one()).await);
        hold.reached(version).await;
        describe(version);
        client.process().logged_times("reloaded", version).await;
    }
    client.finish_call(calls[0]).await.error().has("limits.memory");
    hold.release();
    client.finish_call(calls[1]).await.ok();
}
