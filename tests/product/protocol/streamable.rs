//! The statuses and headers of Streamable HTTP.

use http::Method;
use serde_json::json;

use super::note;
use crate::support::{LEGACY, MODERN, Scratch, Service, Text, fetch};

#[tokio::test]
async fn each_fault_of_a_post_has_its_status() {
    let server = Scratch::new().notes(&Service::start()).http().await;
    let mut client = server.client().open().await;
    let ping = client.message("ping", json!({}));
    for (name, value, status) in [
        ("content-type", "application/json; charset=utf-8", 200),
        ("content-type", "text/plain", 415),
        ("accept", "*/*", 200),
        ("accept", "text/html", 406),
        ("mcp-protocol-version", "1999-01-01", 400),
        ("mcp-session-id", "0123456789abcdef0123456789abcdef", 404),
        ("mcp-session-id", "not one", 404),
        ("origin", "https://elsewhere.example", 403),
        ("host", "elsewhere.example", 403),
    ] {
        let reply = client.post(&ping, &[(name, value)]).await;
        assert_eq!((reply.status, reply.json()["error"].is_object()), (status, status != 200), "{name}: {value}");
    }
    let sessionless = server.client().post(&ping, &[]).await;
    assert_eq!((sessionless.status, &sessionless.json()["id"]), (400, &ping["id"]));
    let empty = fetch(server.request(Method::POST, "/mcp")).await;
    assert_eq!((empty.status, &empty.json()["error"]["code"]), (400, &json!(-32700)));
}

#[tokio::test]
async fn what_wants_no_reply_is_accepted_without_a_body() {
    let server = Scratch::new().notes(&Service::start()).http().await;
    let client = server.client().open().await;
    for message in [
        json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
        json!({"jsonrpc": "2.0", "id": 1, "result": {}}),
    ] {
        let reply = client.post(&message, &[]).await;
        assert_eq!((reply.status, reply.body.as_str()), (202, ""));
    }
}

#[tokio::test]
async fn a_reply_is_plain_json_unless_the_client_takes_only_a_stream() {
    let server = Scratch::new().notes(&Service::start()).http().await;
    let mut client = server.client().open().await;
    let call = client
        .message("tools/call", json!({"name": "get_note", "arguments": note("1"), "_meta": {"progressToken": 1}}));
    assert_eq!(
        client.post(&call, &[("accept", "application/json")]).await.header("content-type"),
        Some("application/json")
    );
    let list = client.message("tools/list", json!({}));
    let (plain, streamed) =
        (client.post(&list, &[]).await, client.post(&list, &[("accept", "text/event-stream")]).await);
    assert_eq!(plain.header("content-length"), Some(plain.body.len().to_string().as_str()));
    assert_eq!(streamed.body, format!("event: message\ndata: {}\n\n", plain.body));
}

#[tokio::test]
async fn other_methods_and_paths_say_what_would_work() {
    let server = Scratch::new().notes(&Service::start()).http().await;
    for (method, path, allowed) in
        [(Method::PUT, "/mcp", "POST"), (Method::GET, "/mcp", "POST"), (Method::POST, "/sse", "GET")]
    {
        let reply = fetch(server.request(method, path)).await;
        assert_eq!((reply.status, reply.header("allow")), (405, Some(allowed)));
    }
    server.get("/ws").await.body.has("WebSocket");
    server.get("/api/mcp").await.body.has("The MCP endpoint is /mcp.");
}

#[tokio::test]
async fn stateless_headers_have_to_agree_with_the_body() {
    let api = Service::start();
    let server = Scratch::new().notes(&api).http().await;
    let mut client = server.client().revision(MODERN);
    let call = client.message("tools/call", json!({"name": "delete_note", "arguments": note("1")}));
    for header in [
        ("mcp-name", "get_note"),
        ("mcp-name", "=?base64?!?="),
        ("mcp-method", "tools/list"),
        ("mcp-protocol-version", "2025-11-25"),
    ] {
        let reply = client.post(&call, &[header]).await;
        assert_eq!(
            (reply.status, &reply.json()["error"]["code"], &reply.json()["id"]),
            (400, &json!(-32020), &call["id"])
        );
    }
    let bare = fetch(server.request(Method::POST, "/mcp").body(call.to_string())).await;
    assert_eq!((bare.status, &bare.json()["error"]["code"], api.count()), (400, &json!(-32020), 0));

    let accepted =
        client.post(&call, &[("mcp-name", "=?base64?ZGVsZXRlX25vdGU=?="), ("mcp-session-id", "ignored")]).await;
    assert_eq!((accepted.status, accepted.header("mcp-session-id"), api.count()), (200, None, 1));
}

#[tokio::test]
async fn stateless_faults_have_statuses_of_their_own() {
    let server = Scratch::new().notes(&Service::start()).args(["--confirm", "destructive"]).http().await;
    let mut client = server.client().revision(MODERN);
    for (message, status, code) in [
        (client.message("no/such", json!({})), 404, -32601),
        (json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}), 400, -32602),
        (client.message("tools/call", json!({"name": "no_such"})), 200, -32602),
        (client.message("tools/call", json!({"name": "delete_note", "arguments": note("1")})), 400, -32021),
    ] {
        let reply = client.post(&message, &[]).await;
        assert_eq!((reply.status, &reply.json()["error"]["code"]), (status, &json!(code)), "{message}");
    }
}

#[tokio::test]
async fn the_trace_id_of_a_reply_is_that_of_the_request_to_the_service() {
    let api = Service::start();
    let server = Scratch::new().notes(&api).http().await;
    let mut client = server.client().revision(MODERN);
    let id = "0af7651916cd43dd8448eb211c80319c";
    let parent = format!("00-{id}-b7ad6b7169203331-01");
    for (header, meta, follows) in [(&*parent, "", true), ("", &*parent, true), ("broken", "", false)] {
        let call = client.message("tools/call", json!({"name": "list_notes", "_meta": {"traceparent": meta}}));
        let reply = client.post(&call, &[("traceparent", header), ("tracestate", "vendor=1")]).await;
        assert_eq!(api.last().header("tracestate"), (header == parent).then_some("vendor=1"));
        let given = reply.header("x-trace-id").unwrap();
        assert_eq!((given == id, given.len()), (follows, 32));
        api.last().header("traceparent").unwrap().has(given);
    }
    assert_eq!(
        fetch(server.request(Method::PUT, "/mcp").header("traceparent", parent)).await.header("x-trace-id"),
        Some(id)
    );
}

#[tokio::test]
async fn every_route_stands_under_the_prefix() {
    let api = Service::start();
    let server = Scratch::new().configured(&api, "http: {prefix: tools/v1/}").http().await;
    for client in
        [server.client_at("/tools/v1/mcp"), server.sse_client("/tools/v1/sse"), server.websocket_client("/tools/v1/ws")]
    {
        client.open().await.call("get_note", note("1")).await.ok();
    }
    for path in ["/healthz", "/admin/runtime/mcp"] {
        assert_eq!((server.get(path).await.status, server.get(&format!("/tools/v1{path}")).await.status), (404, 200));
    }
}

#[tokio::test]
async fn initialize_opens_a_session_even_under_the_stateless_header() {
    let server = Scratch::new().notes(&Service::start()).http().await;
    let greeting = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": LEGACY}});
    let reply = server.client().post(&greeting, &[("mcp-protocol-version", MODERN)]).await;
    assert_eq!(reply.json()["result"]["protocolVersion"], LEGACY);
    assert!(reply.header("mcp-session-id").is_some());
}
