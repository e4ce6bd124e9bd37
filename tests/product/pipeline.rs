//! What holds for a call whichever way it comes: as a tool, a step, a resource or a dry run.

use serde_json::{Value, json};

use crate::support::{Reply, Scratch, Service, Text, closed_url, eventually, notes_description};

const MAPPING: &str = r#"
tools:
  look:
    description: Looks at a commit
    input: {properties: {ref: {type: string}}, required: [ref]}
    steps:
      - {id: first, operation: get_commit, arguments: {ref: main}}
      - {id: second, operation: get_commit, arguments: {ref: "{{args.ref}}"}}
  look_if:
    description: Looks at a commit, where one is named
    input: {properties: {ref: {type: string}}}
    steps:
      - {id: first, operation: get_commit, arguments: {ref: main}}
      - {id: second, when: args.ref, operation: get_commit, arguments: {ref: "{{args.ref}}"}}
  look_at_each:
    description: Looks at several commits
    input: {properties: {refs: {type: array, items: {type: string}}}}
    steps:
      - {id: first, operation: get_commit, arguments: {ref: main}}
      - {id: second, each: args.refs, operation: get_commit, arguments: {ref: "{{item}}"}}
"#;

/// `get_commit` takes a `ref` of many segments, and so does `hidden` where `spans` says so.
fn commits(hidden: &str, spans: bool) -> Value {
    let get = |name, spans| {
        let parameter = json!({"name": "ref", "in": "path", "required": true, "x-multi-segment": spans});
        json!({"get": {"operationId": name, "parameters": [parameter]}})
    };
    json!({"openapi": "3.1.0", "paths": {"/commits/{ref}": get("get_commit", true), hidden: get("hidden", spans)}})
}

async fn reasons(scratch: &Scratch, count: usize) -> Vec<String> {
    eventually("audit records", async || scratch.read("audit.jsonl").matches('\n').count() >= count).await;
    let reason = |line| serde_json::from_str::<Value>(line).unwrap()["reason"].as_str().unwrap_or("none").to_owned();
    scratch.read("audit.jsonl").lines().map(reason).collect()
}

#[tokio::test]
async fn a_value_of_many_segments_reaches_no_hidden_operation() {
    for (hidden, spans, value) in [
        ("/commits/{ref}/status", true, "heads/main/status"),
        ("/commits/{ref}/status", false, "heads/a/b/STATUS.json"),
        ("/commits/{ref}/checks/all", true, "heads/main/checks/all"),
        ("/commits/{ref}:sign", true, "heads/main:sign"),
    ] {
        let api = Service::start();
        let command = Scratch::new().described(&api, &commits(hidden, spans)).args(["--exclude", "hidden"]);
        let mut client = command.stdio().open().await;
        let result = client.call("get_commit", json!({"ref": value})).await;
        result.error().has("belongs to another operation");
        client.call("get_commit", json!({"ref": "heads/status/main"})).await.ok();
        assert_eq!((api.count(), api.last().path()), (1, "/commits/heads/status/main"), "{hidden}");
    }
}

#[tokio::test]
async fn what_would_be_denied_is_not_asked_about_previewed_or_begun() {
    let (api, scratch) = (Service::start(), Scratch::new());
    let command = scratch.write("m.yaml", MAPPING).described(&api, &commits("/commits/{ref}/status", true));
    let command = command.args(["--exclude", "hidden", "--confirm", "get_commit", "-m", "m.yaml"]);
    let client = command.stdio().capabilities(json!({"elicitation": {}}));
    let mut client = client.answering(|question| panic!("asked {question}")).open().await;
    for tool in ["get_commit", "look", "look_if"] {
        client.call(tool, json!({"ref": "main/status"})).await.error().has("belongs to another operation");
        let dry_run = command.clone().args([tool, "ref=main/status", "--dry-run"]).run("call").await;
        dry_run.failed(1).has("belongs to another operation");
    }
    client.call("look_at_each", json!({"refs": ["a", "a/status"]})).await.error().has("at item 2");
    assert_eq!(api.count(), 0);
}

#[tokio::test]
async fn a_record_says_why_a_call_failed_and_more_than_the_caller_learns() {
    let (api, scratch) = (Service::start(), Scratch::new());
    let command = scratch.notes(&api).args(["--audit", "audit.jsonl", "--exclude", "delete_note"]);
    let mut client = command.stdio().open().await;
    client.call("get_note", json!({"id": "1"})).await.ok();
    api.next(Reply::json(&json!({"owner": "private"})).status(404));
    client.call("get_note", json!({"id": "2"})).await.error();
    client.call("add_note", json!({"txet": "a", "pin": "pin-value"})).await.error();
    let hidden = client.request("tools/call", json!({"name": "delete_note"})).await;
    hidden.to_string().has("Unknown tool").lacks("served");

    let reasons = reasons(&scratch, 4).await;
    assert_eq!(reasons[..2], ["none", "the service answered 404 Not Found"]);
    reasons[2].has("`txet`");
    reasons[3].has("not served");
    scratch.read("audit.jsonl").lacks("pin-value").lacks("private");
}

#[tokio::test]
async fn the_records_of_a_workflow_say_which_step_failed() {
    let (api, scratch) = (Service::start(), Scratch::new());
    let command = scratch.write("m.yaml", MAPPING).described(&api, &commits("/other/{ref}", false));
    let mut client = command.args(["--audit", "audit.jsonl", "-m", "m.yaml"]).stdio().open().await;
    api.next(Reply::ok()).next(Reply::empty(403));
    client.call("look", json!({"ref": "a"})).await.error();
    let answered = "the service answered 403 Forbidden";
    assert_eq!(reasons(&scratch, 3).await, ["none", answered, &format!("Step `second` failed: {answered}")]);
}

#[tokio::test]
async fn the_debug_log_tells_a_calls_story_within_its_span() {
    let (scratch, (url, _socket)) = (Scratch::new(), closed_url());
    scratch.write_json("api.json", &notes_description());
    let command = scratch.tollbridge(["api.json", "--base-url", &url, "--log-level", "debug"]);
    let mut client = command.stdio().open().await;
    client.call("add_note", json!({"text": "a", "pin": "pin-value"})).await.error();
    client.process().logged("outcome").await;
    let log = client.process().stderr();
    let story: Vec<_> = log.lines().filter(|line| line.contains("trace_id=") && line.contains("add_note")).collect();
    story.join("\n").has("prepared").has("sending POST /notes").has("connect");
    log.lacks("pin-value");
}
