//! Edits while the server runs.

use serde_json::json;

use super::{TRANSPORTS, Transport, hold_next, note, snapshot};
use crate::support::{MODERN, Reply, Scratch, Service, Text, eventually, notes_description};

const CHANGED: &str = "notifications/tools/list_changed";

fn edited(from: &str, to: &str) -> String {
    notes_description().to_string().replace(from, to)
}

#[tokio::test]
async fn an_edit_is_announced_and_served_on_every_transport() {
    let (api, scratch) = (Service::start(), Scratch::new());
    let command = scratch.notes(&api);
    let server = command.http().await;
    let mut clients = Vec::new();
    for transport in TRANSPORTS {
        let mut client = transport.client(&command, &server).open().await;
        client.tools().await;
        if transport == Transport::Streamable {
            client.listen().await;
        }
        clients.push(client);
    }
    scratch.write("api.json", edited("get_note", "read_note"));
    for mut client in clients {
        client.notified(CHANGED).await;
        client.tool_names().await.join(" ").has("read_note").lacks("get_note");
        client.call("read_note", note("1")).await.ok();
    }
}

#[tokio::test]
async fn a_subscriber_hears_what_it_asked_for_under_its_own_id() {
    let (api, scratch) = (Service::start(), Scratch::new());
    let server = scratch.notes(&api).http().await;
    let mut client = server.client().revision(MODERN);
    let asked = json!({"toolsListChanged": true, "resourceSubscriptions": ["no://such"], "unheardOf": true});
    let id = client.start("subscriptions/listen", json!({"notifications": asked})).await;
    let tag = json!({"io.modelcontextprotocol/subscriptionId": id});
    assert_eq!(client.receive().await["params"], json!({"_meta": tag, "notifications": {"toolsListChanged": true}}));
    scratch.write("api.json", edited("get_note", "read_note").replace("Notes", "Memos"));
    assert_eq!(client.receive().await, json!({"jsonrpc": "2.0", "method": CHANGED, "params": {"_meta": tag}}));
}

#[tokio::test]
async fn an_edit_that_changes_no_tool_announces_only_the_resource_that_was_subscribed_to() {
    let (api, scratch) = (Service::start(), Scratch::new());
    let mut client = scratch.notes(&api).stdio().open().await;
    let uri = client.result("resources/list", json!({})).await["resources"][0]["uri"].take();
    client.result("resources/subscribe", json!({"uri": uri})).await;
    scratch.write("api.json", edited("1.0", "1.0.1"));
    assert_eq!(client.notified("notifications/resources/updated").await["params"]["uri"], uri);
    json!(client.unread).to_string().lacks(CHANGED);
}

#[tokio::test]
async fn a_broken_edit_keeps_the_old_tools_and_says_why() {
    let (api, scratch) = (Service::start(), Scratch::new());
    let mut client = scratch.notes(&api).stdio().open().await;
    scratch.write("api.json", "{\"openapi\": \"3.0.3\",\n\"paths\": {");
    client.process().logged("line 2").await.has("api.json");
    client.call("get_note", note("1")).await.ok();
    scratch.write("api.json", edited("get_note", "read_note"));
    client.notified(CHANGED).await;
}

#[tokio::test]
async fn an_edit_that_names_a_missing_file_takes_effect_once_the_file_is_there() {
    let (api, scratch) = (Service::start(), Scratch::new());
    let mut client = scratch.configured(&api, "").stdio().open().await;
    scratch.write("more.yaml", "resources: {guide: {uri: 'test://guide', file: guide.md}}");
    scratch.configured(&api, "apis: {notes: {$API, mappings: [more.yaml]}}");
    client.process().logged("not reloaded").await.has("guide.md");
    scratch.write("guide.md", "Read me.");
    client.notified("notifications/resources/list_changed").await;
    assert_eq!(
        client.result("resources/read", json!({"uri": "test://guide"})).await["contents"][0]["text"],
        "Read me."
    );
}

#[tokio::test]
async fn an_edit_that_names_a_server_which_is_down_is_logged_once_and_takes_effect_when_it_is_up() {
    let (api, scratch) = (Service::answering(|_| Reply::empty(503)), Scratch::new());
    let mut client = scratch.configured(&api, "").stdio().open().await;
    scratch.configured(&api, &format!("apis: {{notes: {{spec: \"{}/openapi.json\"}}}}", api.url));
    client.process().logged("not reloaded").await.has("503");
    let asked = api.count();
    eventually("another attempt", async || api.count() > asked).await;
    api.answer(|_| Reply::body("application/json", edited("get_note", "read_note")));
    client.notified(CHANGED).await;
    client.process().logged_times("reloaded", 2).await.lacks("not reloaded");
}

#[tokio::test]
async fn a_call_in_flight_finishes_on_the_plan_that_it_began_with() {
    let (api, scratch) = (Service::start(), Scratch::new());
    let hold = crate::support::Hold::new();
    api.next(Reply::empty(503).held(&hold));
    let mut client = scratch.notes(&api).stdio().open().await;
    let call = client.start_call("get_note", note("1")).await;
    hold.reached(1).await;
    scratch.write("api.json", edited("/notes", "/memos").replace("get_note", "read_note"));
    client.notified(CHANGED).await;
    hold.release();
    client.finish_call(call).await.ok();
    assert_eq!((api.count(), api.last().path()), (2, "/notes/1"));
}

#[tokio::test]
async fn an_edit_of_the_configuration_reaches_an_open_session() {
    let (api, scratch) = (Service::start(), Scratch::new());
    let (server, hold) = (scratch.configured(&api, "").http().await, hold_next(&api));
    let mut client = server.client().open().await;
    client.listen().await;
    let call = client.start_call("delete_note", note("1")).await;
    hold.reached(1).await;
    scratch.configured(&api, "apis: {notes: {$API, read_only: true}}");
    client.notified(CHANGED).await;
    client.tool_names().await.join(" ").lacks("delete_note");
    hold.release();
    client.finish_call(call).await.ok();
}

#[tokio::test]
async fn a_description_from_a_url_is_fetched_again() {
    let api = Service::answering(|_| Reply::json(&notes_description()));
    let yaml = format!("apis: {{notes: {{spec: \"{}/openapi.json\", refresh: 1s}}}}", api.url);
    let mut client = Scratch::new().configured(&api, &yaml).stdio().open().await;
    api.answer(|_| Reply::body("application/json", edited("get_note", "read_note")));
    client.notified(CHANGED).await;
    client.tool("read_note").await;
}

#[tokio::test]
async fn a_session_that_does_not_listen_keeps_the_latest_notices_and_counts_the_rest() {
    let (api, scratch) = (Service::start(), Scratch::new());
    let server = scratch.configured(&api, "http: {max_pending: 1}").http().await;
    let mut client = server.client().open().await;
    scratch.write("api.json", edited("get_note", "read_note"));
    eventually("a notice to wait", async || snapshot(&server).await["sessions"][0]["pending"] == 1).await;
    let dropped = snapshot(&server).await["pending_dropped"].as_u64();
    scratch.write("api.json", edited("get_note", "fetch_note"));
    eventually("a drop", async || snapshot(&server).await["pending_dropped"].as_u64() > dropped).await;
    assert_eq!(snapshot(&server).await["sessions"][0]["pending"], 1);
    client.listen().await;
    client.receive().await["method"].as_str().unwrap().has("list_changed");
}

#[tokio::test]
async fn a_configuration_that_is_cut_short_drops_neither_identity_nor_audit() {
    const GUARDS: [&str; 2] = ["callers: {ann: {token: ann-token}}", "audit: audit.jsonl"];
    let (api, scratch) = (Service::start(), Scratch::new());
    let server = scratch.configured(&api, &GUARDS.join("\n")).http().await;
    for (kept, complaint) in [(GUARDS[1], "names no caller any more"), (GUARDS[0], "no `audit` any more")] {
        scratch.configured(&api, kept);
        server.logged(complaint).await;
    }
    let mut stranger = server.client().revision(MODERN);
    let list = stranger.message("tools/list", json!({}));
    assert_eq!(stranger.post(&list, &[]).await.status, 401);
    stranger.bearer("ann-token").call("delete_note", note("1")).await.ok();
    scratch.read("audit.jsonl").has("delete_note");
}
