//! Each of a script's calls is the caller's own.

use serde_json::json;

use super::{WRITE, client, read, records, requests, write};
use crate::support::{Hold, MODERN, Reply, Scratch, Service, Text};

#[tokio::test]
async fn policy_holds_and_the_read_tool_sends_no_write() {
    let api = Service::start();
    let settings =
        "scripts: true\ncallers: {a: {token: a-token, deny: ['delete_*']}, b: {token: b-token, read_only: true}}";
    let server = Scratch::new().configured(&api, settings).http().await;
    let [mut writer, mut reader] = ["a-token", "b-token"].map(|token| server.client().revision(MODERN).bearer(token));
    write(&mut writer, "await tools.delete_note({id: '1'})").await.error().has("Unknown tool");
    read(&mut writer, "await tools.add_note({text: 'a'})").await.error().has(WRITE);
    read(&mut writer, "await tools.run_write_script({code: 'return 1'})").await.error().has("Unknown tool");
    reader.tool_names().await.join(" ").lacks(WRITE);
    assert!(
        reader.request("tools/call", json!({"name": WRITE, "arguments": {"code": "1"}})).await["error"].is_object()
    );
    assert_eq!(api.count(), 0);
}

#[tokio::test]
async fn each_call_has_a_record_whose_parent_is_the_scripts() {
    let (api, scratch) = (Service::answering(|_| Reply::json(&json!("private words"))), Scratch::new());
    let mut client = scratch.configured(&api, "scripts: true\naudit: audit.jsonl").stdio().open().await;
    write(&mut client, "throw new Error(await tools.add_note({text: 'a'}))").await.error();
    let [started, ended, script] = &records(&scratch).await[..] else { panic!() };
    assert_eq!([&started["outcome"], &ended["outcome"], &script["outcome"]], ["started", "ok", "failed"]);
    assert_eq!([&started["parent"], &ended["parent"]], [&script["id"]; 2]);
    assert_eq!(script["reason"], "an uncaught error at line 1");
    scratch.read("audit.jsonl").lacks("private words");
}

#[tokio::test]
async fn a_dry_run_reads_and_lists_the_writes() {
    let api = Service::start();
    let code = "await tools.get_note({id: '1'}); return [await tools.add_note({text: 'a'}), await request('delete_note', {id: '2'})]";
    let mut client = client(&api, "confirm: [writes]").await;
    let planned = client.call(WRITE, json!({"code": code, "dry_run": true})).await;
    assert_eq!(planned.json(), json!([null, null]));
    planned.ok().has("not sent").has("add_note").has("DELETE").has("/notes/2");
    client.call(WRITE, json!({"code": "await tools.add_note({})", "dry_run": true})).await.error().has("text");
    assert_eq!(requests(&api), ["GET /notes/1"]);
}

#[tokio::test]
async fn a_rate_limit_is_waited_for_only_if_it_frees_in_time() {
    let api = Service::start();
    let mut client = client(&api, "limits: {tools: {get_note: 10/s, list_notes: 1/h}}").await;
    read(&mut client, "await Promise.all([...'abcdefghijklm'].map(id => tools.get_note({id}))); return 1").await.ok();
    read(&mut client, "await tools.list_notes(); await tools.list_notes()").await.error().has("rate limit");
    assert_eq!(api.count(), 14);
}

#[tokio::test]
async fn a_script_that_throws_waits_for_the_write_that_is_on_its_way() {
    let (api, hold) = (Service::start(), Hold::new());
    let (write_held, read_held) = (hold.clone(), Hold::new());
    let of_read = read_held.clone();
    api.answer(move |seen| {
        if seen.method == "GET" { Reply::empty(404).held(&of_read) } else { Reply::ok().status(201).held(&write_held) }
    });
    let mut client = client(&api, "").await;
    let code = "await Promise.all([tools.add_note({text: 'a'}), tools.get_note({id: '1'})])";
    let call = client.start_call(WRITE, json!({"code": code})).await;
    hold.reached(1).await;
    read_held.release();
    assert_eq!(read(&mut client, "return 1").await.json(), 1);
    hold.release();
    client.finish_call(call).await.error().has("404").has("answered 201");
}
