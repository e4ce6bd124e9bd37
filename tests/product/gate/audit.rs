//! What is recorded of a call.

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::issuer::{Issuer, Key};
use super::{CALLERS, caller, one, outcomes, records};
use crate::support::{Hold, MODERN, Reply, Scratch, Service, Text, fetch, notes_description};

#[tokio::test]
async fn a_record_says_who_did_what_and_how_it_ended() {
    let (api, scratch) = (Service::start(), Scratch::new());
    let yaml = format!("{CALLERS}audit: audit.jsonl\nlimits: {{tools: {{get_note: 1/h}}}}");
    let server = scratch.configured(&api, &yaml).http().await;
    let trace = "0af7651916cd43dd8448eb211c80319c";
    let mut writer = caller(&server, "writer").header("traceparent", &format!("00-{trace}-b7ad6b7169203331-01"));
    api.next(Reply::ok().status(201)).next(Reply::empty(404));
    for (name, arguments) in [
        ("add_note", json!({"text": "a"})),
        ("get_note", one()),
        ("get_note", one()),
        ("get_note", json!({})),
        ("delete_note", one()),
    ] {
        writer.request("tools/call", json!({"name": name, "arguments": arguments})).await;
    }

    let records = records(&scratch, 6).await;
    assert_eq!(outcomes(&records), ["started", "ok", "failed", "limited", "invalid", "denied"]);
    let mut ended = records[1].as_object().unwrap().clone();
    humantime::parse_rfc3339(ended.remove("time").unwrap().as_str().unwrap()).unwrap();
    assert!(ended.remove("duration_ms").unwrap().is_u64());
    assert_eq!(ended.remove("hash").unwrap(), records[2]["prev"]);
    let expected = json!({
        "v": 1, "caller": "writer", "via": "callers", "source": "127.0.0.1",
        "tool": "add_note", "outcome": "ok", "arguments": {"text": "a"},
        "method": "POST", "url": format!("{}/notes", api.url), "status": 201, "trace_id": trace,
        "id": records[0]["id"], "prev": records[0]["hash"],
    });
    assert_eq!(Value::Object(ended), expected);
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&scratch.path("audit.jsonl").metadata().unwrap()) & 0o777, 0o600);
}

#[tokio::test]
async fn without_a_file_a_call_is_one_harmless_line_in_the_log() {
    let api = Service::start();
    let mut client = Scratch::new().notes(&api).stdio().open().await;
    client.call("add_note", json!({"text": "a\nb\u{1b}[2J\u{9b}\u{202e}"})).await.ok();
    client.hang_up();
    client.process().exited().await;
    let log = client.process().stderr();
    let lines: Vec<_> = log.lines().filter(|line| line.contains("add_note")).collect();
    assert_eq!(lines.len(), 1, "{log}");
    lines[0].has(r#""caller":"local""#).has(r#""outcome":"ok""#).has(r"a\nb\u001b[2J\u009b\u202e");
}

#[tokio::test]
async fn a_call_that_is_cancelled_or_abandoned_is_recorded() {
    let (hold, scratch) = (Hold::new(), Scratch::new());
    let waiting = hold.clone();
    let api = Service::answering(move |_| Reply::ok().held(&waiting));
    let server = scratch.configured(&api, "audit: audit.jsonl").http().await;

    let mut cancelling = server.client().open().await;
    let id = cancelling.start_call("delete_note", one()).await;
    hold.reached(1).await;
    cancelling.notify("notifications/cancelled", json!({"requestId": id})).await;
    assert_eq!(outcomes(&records(&scratch, 2).await), ["started", "cancelled"]);

    let mut leaving = server.client().revision(MODERN);
    leaving.start_call("get_note", one()).await;
    hold.reached(2).await;
    leaving.hang_up();
    assert_eq!(records(&scratch, 3).await[2]["outcome"], "cancelled");
}

#[tokio::test]
async fn the_call_command_passes_the_same_gate() {
    let (api, scratch) = (Service::start(), Scratch::new());
    scratch.notes(&api);
    let flags = ["--base-url", &api.url, "--audit", "audit.jsonl", "--confirm", "delete_note"];
    scratch.tollbridge(["api.json", "add_note", "text=a"]).args(flags).run("call").await.ok();
    scratch.tollbridge(["api.json", "delete_note", "id=1"]).args(flags).run("call").await.failed(1);
    assert_eq!(outcomes(&records(&scratch, 0).await), ["started", "ok", "declined"]);
    assert_eq!(api.count(), 1);
}

#[tokio::test]
async fn processes_that_share_a_file_keep_one_chain_through_rotation() {
    let (api, scratch) = (Service::start(), Scratch::new());
    let command = scratch.configured(&api, "audit: {file: audit.jsonl, rotate_at: 4KiB, key: the-audit-key}");
    join_all((0..3).map(|_| async {
        let mut client = command.stdio().open().await;
        for _ in 0..10 {
            client.call("delete_note", one()).await.ok();
        }
        client.hang_up();
        client.process().exited().await;
    }))
    .await;
    assert!(scratch.path("audit.jsonl.000002").exists());
    let verify = scratch.tollbridge(["audit.jsonl"]).env("TOLLBRIDGE_AUDIT_KEY", "the-audit-key");
    verify.run("audit verify").await.ok().has("60 records");
}

#[tokio::test]
async fn arguments_are_redacted_by_schema_by_name_and_by_setting() {
    let (api, scratch) = (Service::start(), Scratch::new());
    let mut description = notes_description();
    let add = &mut description["paths"]["/notes"]["post"];
    add["parameters"] = json!([{"name": "word[0]", "in": "query", "schema": {"type": "string", "format": "password"}}]);
    add["requestBody"]["content"]["application/json"]["schema"]["properties"] = json!({
        "text": {"type": "string"},
        "iban": {"type": "string"},
        "newPassword": {"type": "string"},
        "users": {"type": "array", "items": {"properties": {"answer": {"$ref": "#/components/schemas/Hidden"}}}},
    });
    description["components"]["schemas"]["Hidden"] = json!({"type": "string", "writeOnly": true});
    scratch.write_json("api.json", &description);
    let mut client = scratch.configured(&api, "audit: {file: audit.jsonl, redact: [iban]}").stdio().open().await;

    let mut arguments = json!({
        "text": "kept", "word_0": "hush-1", "iban": "hush-2", "newPassword": "hush-3", "users": [{"answer": "hush-4"}],
    });
    client.call("add_note", arguments.clone()).await.ok();
    assert_eq!(api.last().query("word[0]").unwrap(), "hush-1");
    arguments["users"] = arguments["users"].to_string().into();
    client.call("add_note", arguments.clone()).await.ok();
    arguments["unknown"] = json!(1);
    client.call("add_note", arguments).await.error();
    assert_eq!(records(&scratch, 5).await[4]["arguments"]["text"], "kept");
    scratch.read("audit.jsonl").lacks("hush");
}

#[tokio::test]
async fn no_secret_shows_in_a_result_a_log_a_metric_or_the_audit_file() {
    let (key, scratch) = (Key::new("k"), Scratch::new());
    let (issuer, token) = (Issuer::of(&[&key]), key.token(&json!({})));
    let api =
        Service::answering(|seen| Reply::json(&json!([format!("{:?}", seen.header("authorization")), seen.target])));
    let yaml = issuer.settings("")
        + "
callers: {ci: {token: hush-caller}}
http: {admin_token: hush-admin}
state_key: hush-state
audit: {file: audit.jsonl, key: hush-audit}
apis: {notes: {$API, auth: {default: hush-service}}}";
    let mut server = scratch.configured(&api, &yaml).env("RUST_LOG", "trace").http().await;
    let all = "hush-caller hush-admin hush-state hush-audit hush-service";

    let mut shown = String::new();
    for bearer in ["hush-caller", &token] {
        let mut client = server.client().bearer(bearer).open().await;
        shown += &client.call("get_note", json!({"id": all})).await.ok();
        api.next(Reply::body("text/plain", "no such key: hush-service").status(401));
        shown += &client.call("add_note", json!({"text": format!("{all} {bearer}")})).await.error();
    }
    for path in ["/metrics", "/admin/runtime/mcp"] {
        let page = fetch(server.request(http::Method::GET, path).bearer_auth("hush-admin")).await;
        assert_eq!(page.status, 200, "{path}");
        shown += &page.body;
    }
    shown += &super::knock(&server, "hush-wrong").await.body;
    records(&scratch, 6).await;
    shown += &(scratch.read("audit.jsonl") + &server.kill().await);
    shown.has("[redacted]").lacks("hush-").lacks(token.rsplit('.').next().unwrap());
}

#[tokio::test]
async fn names_of_tools_that_do_not_exist_are_recorded_and_get_no_counter() {
    let (api, scratch) = (Service::start(), Scratch::new());
    let server = scratch.configured(&api, "audit: audit.jsonl\nstate_key: hush-state").http().await;
    let mut client = server.client().open().await;
    client.request("tools/call", json!({"name": format!("made_up hush-state {}", "x".repeat(100_000))})).await;
    let record = records(&scratch, 1).await[0].to_string();
    assert!(record.has("made_up [redacted] x").has("invalid").len() < 1000);
    server.get("/metrics").await.body.has("(unknown)").lacks("made_up");
}
