//! No caller can take all of anything.

use serde_json::{Value, json};

use super::{CALLERS, caller, metric, one, text_of};
use crate::support::{Hold, Reply, Scratch, Service, Text, eventually};

#[tokio::test]
async fn one_caller_leaves_places_for_the_calls_of_others() {
    let (api, hold) = (Service::start(), Hold::new());
    let server = Scratch::new().configured(&api, &format!("{CALLERS}limits: {{in_flight: 4}}")).http().await;
    let mut noisy = caller(&server, "noisy");
    for _ in 0..3 {
        api.next(Reply::ok().held(&hold));
        noisy.start_call("get_note", one()).await;
    }
    hold.reached(3).await;
    noisy.call("get_note", one()).await.error().has("your share of limits.in_flight");
    caller(&server, "quiet").call("get_note", one()).await.ok();
    assert_eq!(metric(&server, r#"shed_total{limit="in_flight"}"#).await, 1);
}

#[tokio::test]
async fn one_caller_leaves_memory_for_the_messages_of_others() {
    let (api, hold) = (Service::start(), Hold::new());
    api.next(Reply::ok().held(&hold));
    let server = Scratch::new().configured(&api, &format!("{CALLERS}limits: {{memory: 64MiB}}")).http().await;
    let mut noisy = caller(&server, "noisy");
    noisy.start_call("add_note", text_of(3)).await;
    hold.reached(1).await;
    let message = noisy.message("tools/call", json!({"name": "add_note", "arguments": text_of(2)}));
    assert_eq!(noisy.post(&message, &[]).await.status, 503);
    caller(&server, "quiet").call("add_note", text_of(2)).await.ok();
}

#[tokio::test]
async fn a_caller_that_opens_sessions_without_end_loses_only_its_own() {
    let api = Service::start();
    let server = Scratch::new().configured(&api, CALLERS).http().await;
    let mut quiet = server.client().bearer("quiet-token").open().await;
    for _ in 0..10 {
        server.client().bearer("noisy-token").open().await;
    }
    quiet.call("get_note", one()).await.ok();
    assert_eq!(metric(&server, r#"sessions_ended_total{reason="evicted"}"#).await, 7);
}

#[tokio::test]
async fn a_flood_of_refusals_is_recorded_in_short_and_none_goes_uncounted() {
    let (api, scratch) = (Service::start(), Scratch::new());
    let command = scratch.configured(&api, &format!("{CALLERS}audit: audit.jsonl"));
    let server = command.http().await;
    let arguments: Value = (0..20).map(|number| (format!("k{number}"), "y".repeat(1000))).collect();
    let mut reader = caller(&server, "reader");
    for _ in 0..100 {
        reader.request("tools/call", json!({"name": "add_note", "arguments": arguments})).await;
    }
    reader.call("get_note", one()).await.ok();
    caller(&server, "quiet").call("get_note", json!({})).await.error();

    let records = || -> Vec<Value> {
        scratch.read("audit.jsonl").lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    };
    let calls = || records().iter().map(|record| record["count"].as_u64().unwrap_or(1)).sum::<u64>();
    eventually("each call to be counted", async || calls() == 102).await;
    assert!(scratch.read("audit.jsonl").len() < 300_000);
    let summary = records().into_iter().find(|record| record["count"].is_u64()).unwrap();
    assert_eq!([&summary["caller"], &summary["tool"], &summary["outcome"]], ["reader", "add_note", "denied"]);
    let in_full = |outcome: &str| records().iter().any(|it| it["outcome"] == outcome && it["arguments"].is_object());
    assert!(in_full("ok") && in_full("invalid"));
    scratch.tollbridge(["audit.jsonl"]).run("audit show").await.ok().has(&format!("{} calls", summary["count"]));
    scratch.tollbridge(["audit.jsonl"]).run("audit verify").await.ok();
}

#[tokio::test]
async fn chained_records_can_be_shipped_from_the_log() {
    let (api, scratch) = (Service::start(), Scratch::new());
    let server = scratch.configured(&api, "audit: {file: audit.jsonl, log: true}").http().await;
    server.client().open().await.call("add_note", json!({"text": "a"})).await.ok();
    server.logged_times("audit {", 2).await;
    let log = server.stderr();
    let shipped: String =
        log.lines().filter_map(|line| line.strip_prefix("audit ")).flat_map(|it| [it, "\n"]).collect();
    assert_eq!(shipped, scratch.read("audit.jsonl"));
    eventually("the count", async || metric(&server, r#"audit_records_total{outcome="written"}"#).await == 2).await;
}
