//! The operator's routes: metrics, readiness, and what stands behind the console's page.

use http::Method;
use serde_json::{Value, json};

use crate::support::{Fetched, Hold, Reply, Scratch, Server, Service, Text, fetch, http_client, notes_description};

const ROUTES: [&str; 6] =
    ["/", "/admin/console/main.js", "/admin/overview", "/admin/tools", "/admin/tools/get_note", "/admin/calls"];

fn trial(server: &Server, call: &Value) -> reqwest::RequestBuilder {
    server.request(Method::POST, "/admin/calls").header("content-type", "application/json").body(call.to_string())
}

async fn try_call(server: &Server, call: &Value) -> Fetched {
    fetch(trial(server, call)).await
}

#[tokio::test]
async fn metrics_count_calls_under_labels_that_no_caller_chooses() {
    let api = Service::start();
    let server = Scratch::new().notes(&api).http().await;
    let mut client = server.client().open().await;
    api.next(Reply::empty(404));
    for id in ["first-id", "second-id", "third-id"] {
        client.call("get_note", json!({"id": id})).await;
        client.request("tools/call", json!({"name": format!("made_up\"{id}")})).await;
    }
    let metrics = server.get("/metrics").await;
    metrics.header("content-type").unwrap().has("text/plain; version=0.0.4");
    metrics.body.lacks("-id").has("\ntollbridge_sessions 1\n").has("\ntollbridge_tools 4\n");
    metrics.body.has("tollbridge_calls_total{tool=\"get_note\",outcome=\"ok\"} 2\n");
    metrics.body.has("tollbridge_calls_total{tool=\"get_note\",outcome=\"failed\"} 1\n");
    metrics.body.has("tollbridge_calls_total{tool=\"(unknown)\",outcome=\"invalid\"} 3\n");
    metrics.body.has("tollbridge_call_duration_seconds_bucket{le=\"+Inf\"} 6\n");
    for declared in metrics.body.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next()) {
        include_str!("../../docs/console.md").has(&format!("`{declared}`"));
    }
}

#[tokio::test]
async fn with_identity_the_console_needs_the_admin_token_and_probes_need_none() {
    let api = Service::start();
    let settings = "callers: {ann: {token: token-of-ann}}\nhttp: {admin_token: token-of-admin}";
    let server = Scratch::new().configured(&api, settings).http().await;
    for (token, status) in [("token-of-ann", 401), ("token-of-admin", 200)] {
        for route in ROUTES {
            assert_eq!(fetch(server.request(Method::GET, route).bearer_auth(token)).await.status, status, "{route}");
        }
        let call = trial(&server, &json!({"tool": "list_notes", "arguments": {}}));
        assert_eq!(fetch(call.bearer_auth(token)).await.status, status);
    }
    assert_eq!(api.count(), 1);
    assert_eq!((server.get("/readyz").await.status, server.get("/metrics").await.status), (200, 200));
}

#[tokio::test]
async fn another_page_cannot_call_through_the_console() {
    let api = Service::start();
    let server = Scratch::new().configured(&api, "http: {allowed_origins: ['http://app.test']}").http().await;
    for origin in ["http://app.test", "http://other.test", "null"] {
        let call = trial(&server, &json!({"tool": "list_notes", "arguments": {}}));
        assert_eq!(fetch(call.header("origin", origin)).await.status, 403, "{origin}");
    }
    assert_eq!(api.count(), 0);
    server.get("/").await.header("content-security-policy").unwrap().has("frame-ancestors 'none'").lacks("unsafe");
}

#[tokio::test]
async fn a_console_call_passes_the_gate_as_admin() {
    let api = Service::start();
    let command = Scratch::new().notes(&api).args(["--rate-limit", "1/h", "--exclude", "delete_note"]);
    let server = command.env("TOLLBRIDGE_AUTH", "key-of-the-service").http().await;
    let call = json!({"tool": "get_note", "arguments": {"id": "7"}});

    let done = try_call(&server, &call).await;
    done.body.lacks("key-of-the-service");
    done.json()["requests"][0].as_str().unwrap().has("curl").has("/notes/7").has("Authorization");
    assert_eq!(done.json()["content"], json!([{"type": "text", "text": r#"{"ok":true}"#}]));
    assert_eq!(try_call(&server, &call).await.json()["is_error"], true);
    assert_eq!(try_call(&server, &json!({"tool": "delete_note", "arguments": {"id": "7"}})).await.status, 404);
    try_call(&server, &json!({"tool": "get_note"})).await.body.has("missing field `arguments`");
    let reserved = json!({"tool": "get_note", "arguments": {"id": {"$serde_json::private::Number": "7"}}});
    try_call(&server, &reserved).await.body.has("has a key that starts with");

    let records = server.get("/admin/calls").await.json();
    let records: Value =
        records.as_array().unwrap().iter().map(|call| json!([call["caller"], call["outcome"]])).collect();
    assert_eq!((records, api.count()), (json!([["admin", "denied"], ["admin", "limited"], ["admin", "ok"]]), 1));
}

#[tokio::test]
async fn a_call_is_listed_while_it_runs_and_once_when_it_has_ended() {
    let (api, hold) = (Service::start(), Hold::new());
    let server = Scratch::new().configured(&api, "audit: {file: audit.jsonl, redact: [text]}").http().await;
    let mut client = server.client().open().await;
    api.next(Reply::ok().held(&hold));
    let listed = async || {
        let calls = server.get("/admin/calls").await.json();
        calls.as_array().unwrap().iter().map(|call| json!([call["outcome"], call["arguments"]])).collect::<Value>()
    };

    let call = client.start_call("add_note", json!({"text": "private"})).await;
    hold.reached(1).await;
    assert_eq!(listed().await, json!([["running", {"text": "[redacted]"}]]));
    hold.release();
    client.finish_call(call).await.ok();
    assert_eq!(listed().await, json!([["ok", {"text": "[redacted]"}]]));
}

#[tokio::test]
async fn a_call_that_ends_in_a_question_is_not_left_among_those_under_way() {
    let api = Service::start();
    let server = Scratch::new().configured(&api, "confirm: [destructive]").http().await;
    let asked = try_call(&server, &json!({"tool": "delete_note", "arguments": {"id": "7"}})).await;
    assert_eq!(asked.json()["ending"], "question");
    assert_eq!(server.get("/admin/calls").await.json(), json!([]));
}

#[tokio::test]
async fn the_page_finds_its_files_under_a_prefix() {
    let api = Service::start();
    let server = Scratch::new().configured(&api, "http: {prefix: /a/b}").http().await;
    server.get("/a/b").await.body.has(r#"src="b/admin/console/main.js""#);
    server.get("/a/b/").await.body.has(r#"src="admin/console/main.js""#);
    assert_eq!(server.get("/a/b/admin/console/main.js").await.status, 200);
    assert_eq!(server.get("/a/b/admin/console/other.js").await.status, 404);
}

#[tokio::test]
async fn a_mounted_console_finds_its_files_and_is_ready_until_it_closes() {
    let (api, scratch) = (Service::start(), Scratch::new());
    scratch.configured(&api, "http: {admin_token: token-of-admin}");
    let bridge = tollbridge::Bridge::from_config(scratch.path("tollbridge.yaml")).await.unwrap();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, axum::Router::new().nest("/tools", bridge.router())).into_future());

    let page = fetch(http_client().get(format!("{origin}/tools")).bearer_auth("token-of-admin")).await;
    page.body.has(r#"src="tools/admin/console/main.js""#);
    let readiness = async || fetch(http_client().get(format!("{origin}/tools/readyz"))).await.status;
    assert_eq!(readiness().await, 200);
    bridge.close().await;
    assert_eq!(readiness().await, 503);
}

#[tokio::test]
async fn tools_are_listed_by_cost_or_found_by_half_a_name() {
    let api = Service::start();
    let server = Scratch::new().notes(&api).http().await;
    let by_cost = server.get("/admin/tools?order=cost&limit=4").await.json();
    let costs: Vec<_> =
        by_cost["tools"].as_array().unwrap().iter().map(|tool| tool["bytes"].as_u64().unwrap()).collect();
    assert!(by_cost["total"] == 5 && costs.len() == 4 && costs.is_sorted_by(|one, next| one >= next), "{by_cost}");
    assert_eq!(server.get("/admin/tools?query=LETE_no").await.json()["tools"][0]["name"], "delete_note");
}

#[tokio::test]
async fn a_description_that_is_served_from_its_last_good_copy_is_a_warning() {
    let (api, scratch) = (Service::answering(|_| Reply::json(&notes_description())), Scratch::new());
    let command = scratch.tollbridge([&*format!("{}/api.json", api.url), "--base-url", &api.url]);
    command.run("tools").await.ok();
    api.answer(|_| Reply::empty(503));
    let overview = command.http().await.get("/admin/overview").await;
    overview.body.has("not refreshed").has("503");
    assert_eq!(overview.json()["reload_failed"], true);
}

#[tokio::test]
async fn reloads_are_counted_by_outcome() {
    let (api, scratch) = (Service::start(), Scratch::new());
    let server = scratch.configured(&api, "").http().await;
    server.get("/metrics").await.body.has("tollbridge_reloads_total{outcome=\"failed\"} 0\n");
    scratch.configured(&api, "result_budget: 9000");
    server.logged("reloaded").await;
    scratch.configured(&api, "no_such_key: 1");
    server.logged("no_such_key").await;
    let metrics = server.get("/metrics").await.body;
    metrics.has("tollbridge_reloads_total{outcome=\"ok\"} 1\n").lacks("tollbridge_reloads_total{outcome=\"failed\"} 0");
}
