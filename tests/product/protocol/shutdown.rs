//! SIGTERM and Ctrl-C.

use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{hold_next, note};
use crate::support::{MODERN, Scratch, Service, Text};

#[tokio::test]
async fn calls_in_flight_finish_on_every_http_transport_and_streams_end() {
    let api = Service::start();
    let mut server = Scratch::new().notes(&api).http().await;
    let mut calls = Vec::new();
    for client in
        [server.client(), server.client().revision(MODERN), server.sse_client("/sse"), server.websocket_client("/ws")]
    {
        let (mut client, hold) = (client.open().await, hold_next(&api));
        let id = client.start_call("get_note", note("1")).await;
        hold.reached(1).await;
        calls.push((client, hold, id));
    }
    let (mut listener, mut subscriber) = (server.client().open().await, server.client().revision(MODERN));
    listener.listen().await;
    let subscription = subscriber.start("subscriptions/listen", json!({"notifications": {}})).await;
    subscriber.receive().await;
    let _silent = super::connections::connect(&server).await;

    server.signal("TERM");
    assert_eq!(subscriber.reply_to(subscription).await["result"]["resultType"], "complete");
    for (mut client, hold, id) in calls {
        hold.release();
        assert_eq!(client.finish_call(id).await.json(), json!({"late": true}));
    }
    assert_eq!(server.exited().await, Some(0));
    server.stderr().lacks("giving up");
}

#[tokio::test]
async fn a_signal_ends_a_server_on_stdio_whose_input_stays_open() {
    let api = Service::start();
    let (mut client, hold) = (Scratch::new().notes(&api).stdio().open().await, hold_next(&api));
    let call = client.start_call("get_note", note("1")).await;
    hold.reached(1).await;
    client.process().signal("INT");
    client.process().logged("stopping").await;
    hold.release();
    client.finish_call(call).await.ok();
    assert_eq!(client.process().exited().await, Some(0));
}

#[tokio::test]
async fn a_call_that_outlasts_the_grace_is_cancelled_and_recorded() {
    let (api, scratch) = (Service::start(), Scratch::new());
    let mut server = scratch.configured(&api, "shutdown_grace: 50ms\naudit: audit.jsonl").http().await;
    let (mut client, hold) = (server.client().open().await, hold_next(&api));
    client.start_call("get_note", note("1")).await;
    hold.reached(1).await;
    server.signal("TERM");
    assert_eq!(server.exited().await, Some(0));
    scratch.read("audit.jsonl").has("\"cancelled\"");
}

#[tokio::test]
async fn a_client_that_does_not_read_cannot_keep_the_process_alive() {
    let mut process = Scratch::new().configured(&Service::start(), "shutdown_grace: 50ms").spawn("serve");
    // Each reply repeats the id, and so is larger than any pipe.
    let ping = json!({"jsonrpc": "2.0", "id": "a".repeat(2_000_000), "method": "ping"}).to_string() + "\n";
    process.child.stdin.as_mut().unwrap().write_all(ping.as_bytes()).await.unwrap();
    process.child.stdout.as_mut().unwrap().read_u8().await.unwrap();
    process.signal("TERM");
    assert_eq!(process.exited().await, Some(0));
}

#[tokio::test]
async fn a_second_signal_does_not_wait() {
    let api = Service::start();
    let (mut client, hold) = (Scratch::new().notes(&api).stdio().open().await, hold_next(&api));
    client.start_call("get_note", note("1")).await;
    hold.reached(1).await;
    client.process().signal("INT");
    client.process().logged("stopping").await;
    client.process().signal("INT");
    assert_eq!(client.process().exited().await, Some(1));
}

#[tokio::test]
async fn a_draining_server_is_not_ready_and_still_serves() {
    let api = Service::start();
    let server = Scratch::new().configured(&api, "http: {drain: 1h}").http().await;
    assert_eq!(server.get("/readyz").await.status, 200);
    server.signal("TERM");
    server.logged("draining for 1h").await;
    let (ready, alive) = (server.get("/readyz").await, server.get("/healthz").await);
    assert_eq!((ready.status, alive.status, alive.header("connection")), (503, 200, Some("close")));
    for client in [server.client(), server.websocket_client("/ws")] {
        client.open().await.call("get_note", note("1")).await.ok();
    }
}

#[tokio::test]
async fn the_listener_closes_once_the_drain_is_over() {
    for drain in ["0s", "20ms"] {
        let mut server =
            Scratch::new().configured(&Service::start(), &format!("http: {{drain: {drain}}}")).http().await;
        server.signal("TERM");
        assert_eq!(server.exited().await, Some(0));
    }
}
