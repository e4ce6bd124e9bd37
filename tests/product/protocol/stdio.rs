//! What is peculiar to standard input and output.

use serde_json::json;

use super::{hold_next, note};
use crate::support::{MODERN, Scratch, Service, Text};

#[tokio::test]
async fn lines_may_be_split_joined_blank_or_written_by_windows() {
    let mut client = Scratch::new().notes(&Service::start()).stdio();
    client
        .write(b"\xef\xbb\xbf{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"ping\"}\r\n\r\n\n{\"jsonrpc\":\"2.0\",")
        .await;
    assert_eq!(client.receive().await["id"], 1);
    client.write(b"\"id\":2,\"method\":\"ping\"}\n\xff\n{\"jsonrpc\":\"2.0\",\"id\":3,\"method\":\"ping\"}").await;
    client.hang_up();
    assert_eq!(client.receive().await["id"], 2);
    assert_eq!(client.receive().await["error"]["code"], -32700);
    assert_eq!(client.receive().await["id"], 3);
}

#[tokio::test]
async fn a_line_that_is_too_long_is_refused_before_it_ends_and_only_once() {
    let mut client = Scratch::new().configured(&Service::start(), "limits: {message_size: 4000}").stdio();
    client.write(&vec![b'a'; 500_000]).await;
    client.receive().await["error"]["message"].as_str().unwrap().has("4000 bytes");
    client.write(b"the rest\n").await;
    client.result("ping", json!({})).await;
    assert!(client.unread.is_empty(), "{:?}", client.unread);
}

#[tokio::test]
async fn the_end_of_input_lets_calls_finish_and_ends_subscriptions() {
    let api = Service::start();
    let hold = hold_next(&api);
    let mut client = Scratch::new().notes(&api).stdio().revision(MODERN);
    let subscription = client.start("subscriptions/listen", json!({"notifications": {"toolsListChanged": true}})).await;
    let call = client.start_call("get_note", note("1")).await;
    client.hang_up();
    assert_eq!(client.reply_to(subscription).await["result"]["resultType"], "complete");
    assert_eq!(client.notified("notifications/cancelled").await["params"]["requestId"], subscription);
    hold.release();
    assert_eq!(client.finish_call(call).await.json(), json!({"late": true}));
    assert_eq!(client.process().exited().await, Some(0));
}

#[tokio::test]
async fn the_end_of_input_declines_an_open_question() {
    let api = Service::start();
    let command = Scratch::new().notes(&api).args(["--confirm", "destructive"]);
    let mut client = command.stdio().capabilities(json!({"elicitation": {}})).open().await;
    let call = client.start_call("delete_note", note("1")).await;
    client.notified("elicitation/create").await;
    client.hang_up();
    assert!(client.finish_call(call).await.is_error());
    assert_eq!((client.process().exited().await, api.count()), (Some(0), 0));
}

#[tokio::test]
async fn a_burst_larger_than_the_queue_is_answered_whole_and_in_order() {
    let mut client = Scratch::new().configured(&Service::start(), "http: {max_pending: 2}").stdio();
    let pings: Vec<_> =
        (0..3000).map(|id| json!({"jsonrpc": "2.0", "id": id, "method": "ping"}).to_string() + "\n").collect();
    client.write(pings.concat().as_bytes()).await;
    for id in 0..3000 {
        assert_eq!(client.receive().await["id"], id);
    }
}

#[tokio::test]
async fn a_request_past_a_limit_is_refused_by_its_id_and_a_response_is_not() {
    let mut client = Scratch::new().configured(&Service::start(), "limits: {message_size: 4000}").stdio();
    let text = |size| format!("\"{}\"", "a".repeat(size));
    for (message, id) in [
        (format!(r#"{{"id":1,"method":"ping","params":{}}}"#, text(100_000)), json!(1)),
        (format!(r#"{{"method":"ping","params":{},"id":"last"}}"#, text(5000)), json!("last")),
        (format!(r#"{{"method":"ping","params":{}{},"id":3}}"#, "[".repeat(900), "]".repeat(900)), json!(3)),
        (format!(r#"{{"id":4,"result":{}}}"#, text(5000)), json!(null)),
        (format!(r#"{}{{"id":5,"method":"ping"}}"#, " ".repeat(100_000)), json!(null)),
    ] {
        client.send_text(&message).await;
        let reply = client.receive().await;
        assert_eq!((&reply["id"], &reply["error"]["code"]), (&id, &json!(-32600)));
    }
}

#[tokio::test]
async fn a_call_is_cancelled_by_any_spelling_of_its_id() {
    let api = Service::start();
    let mut client = Scratch::new().notes(&api).stdio().open().await;
    for (id, spelling) in [(json!("é"), r#""\u00e9""#), (json!(70), "70.0")] {
        let (hold, params) = (hold_next(&api), json!({"name": "get_note", "arguments": note("1")}));
        client.send(&json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params})).await;
        hold.reached(1).await;
        let cancellation = r#"{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":ID}}"#;
        client.send_text(&cancellation.replace("ID", spelling)).await;
        hold.abandoned(1).await;
    }
}

#[tokio::test]
async fn an_answer_may_give_its_id_as_a_float() {
    let api = Service::start();
    let command = Scratch::new().notes(&api).args(["--confirm", "destructive"]);
    let mut client = command.stdio().capabilities(json!({"elicitation": {}})).open().await;
    let call = client.start_call("delete_note", note("1")).await;
    let id = client.notified("elicitation/create").await["id"].as_f64();
    client
        .send(&json!({"jsonrpc": "2.0", "id": id, "result": {"action": "accept", "content": {"approve": true}}}))
        .await;
    client.finish_call(call).await.ok();
}
