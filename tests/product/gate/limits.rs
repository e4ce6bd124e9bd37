//! Rate limits, and the cap on calls in flight.

use futures_util::future::join_all;
use serde_json::json;

use super::{caller, knock, one};
use crate::support::{Client, Hold, MODERN, Reply, Scratch, Service, Text, eventually};

/// How many of ten calls are let through.
async fn passed(client: &mut Client, tool: &str) -> usize {
    let mut passed = 0;
    for _ in 0..10 {
        passed += usize::from(!client.call(tool, one()).await.is_error());
    }
    passed
}

#[tokio::test]
async fn a_burst_gets_exactly_the_limit() {
    let api = Service::start();
    let server = Scratch::new().notes(&api).args(["--rate-limit", "5/h"]).http().await;
    let results = join_all((0..40).map(|_| async { server.client().revision(MODERN).call("get_note", one()).await }));
    let results = results.await;
    let refusals: Vec<_> = results.iter().filter(|result| result.is_error()).collect();
    assert_eq!((api.count(), refusals.len()), (5, 35));
    refusals[0].error().has("5/h").has("Retry in ");
}

#[tokio::test]
async fn a_refused_call_spends_nobodys_quota() {
    let api = Service::start();
    let yaml = "
callers: {ann: {token: ann-token, rate_limit: 3/h}, bob: {token: bob-token, rate_limit: 9/h}}
limits: {tools: {'delete_*': 2/h}}
apis: {notes: {$API, rate_limit: 8/h}}";
    let server = Scratch::new().configured(&api, yaml).http().await;
    let (mut ann, mut bob) = (caller(&server, "ann"), caller(&server, "bob"));
    ann.call("get_note", json!({})).await.error();
    assert_eq!([passed(&mut ann, "get_note").await, passed(&mut ann, "delete_note").await], [3, 0]);
    assert_eq!([passed(&mut bob, "delete_note").await, passed(&mut bob, "get_note").await], [2, 3]);
    ann.call("delete_note", one()).await.error().has("the caller ann");
    bob.call("delete_note", one()).await.error().has("the tool delete_note");
    bob.call("get_note", one()).await.error().has("this API");
}

#[tokio::test]
async fn retries_count() {
    let api = Service::answering(|_| Reply::empty(503));
    let mut client = Scratch::new().notes(&api).args(["--rate-limit", "2/h"]).stdio().open().await;
    client.call("get_note", one()).await.error();
    client.call("get_note", one()).await.error().has("rate limit");
    assert_eq!(api.count(), 2);
}

#[tokio::test]
async fn spent_quota_outlasts_a_reload_that_changes_the_token_and_the_rate() {
    let (api, scratch) = (Service::start(), Scratch::new());
    let server = scratch.configured(&api, "callers: {ann: {token: old-token, rate_limit: 3/h}}").http().await;
    assert_eq!(passed(&mut caller(&server, "old"), "get_note").await, 3);
    scratch.configured(&api, "callers: {ann: {token: new-token, rate_limit: 5/h}}");
    eventually("the reload", async || knock(&server, "new-token").await.status == 200).await;
    assert_eq!(passed(&mut caller(&server, "new"), "get_note").await, 2);
}

#[tokio::test]
async fn calls_in_flight_are_capped_and_a_cancelled_one_frees_its_place() {
    let hold = Hold::new();
    let api = Service::start();
    api.next(Reply::ok().held(&hold)).next(Reply::ok().held(&hold));
    let mut client = Scratch::new().configured(&api, "limits: {in_flight: 2}").stdio().open().await;
    let first = client.start_call("get_note", one()).await;
    client.start_call("get_note", one()).await;
    hold.reached(2).await;
    client.call("get_note", one()).await.error().has("limits.in_flight");

    client.notify("notifications/cancelled", json!({"requestId": first})).await;
    client.process().logged(r#""outcome":"cancelled""#).await;
    client.call("get_note", one()).await.ok();
}

#[tokio::test]
async fn a_daily_quota_outlasts_a_restart_only_with_a_store() {
    for (store, sent) in [("store: state.db", 3), ("", 4)] {
        let api = Service::start();
        let settings =
            format!("{store}\napis: {{notes: {{$API, rate_limit: 3/d}}}}\nlimits: {{tools: {{get_note: 1/d}}}}");
        let command = Scratch::new().configured(&api, &settings);
        for _ in 0..2 {
            let mut client = command.stdio().open().await;
            client.call("get_note", one()).await;
            client.call("get_note", one()).await.error().has("1/d for the tool get_note").has("Retry in 86");
            client.call("list_notes", json!({})).await.ok();
        }
        assert_eq!(api.count(), sent);
    }
}
