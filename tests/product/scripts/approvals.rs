//! A call that needs approval suspends its script.

use serde_json::{Value, json};

use super::{WRITE, requests, write};
use crate::support::{Client, MODERN, Scratch, Server, Service, Text, ToolResult};

const SETTINGS: &str = "scripts: true\nconfirm: [delete_note]\n";
const IN_TURN: &str =
    "await tools.add_note({text: 'a'}); for (const id of '123') await tools.delete_note({id}); return 'done'";
const AT_ONCE: &str = "await Promise.all([...'123'].map(id => tools.delete_note({id})))";
const CAUGHT: &str = "await Promise.allSettled([...'123'].map(id => tools.delete_note({id})))";

fn answer(approve: bool, all: bool) -> Value {
    json!({"action": "accept", "content": {"approve": approve, "all": all}})
}

async fn on_a_session(api: &Service, answer: Value) -> Client {
    let client = Scratch::new().configured(api, SETTINGS).stdio().capabilities(json!({"elicitation": {}}));
    client.answering(move |_| answer.clone()).open().await
}

fn stateless(server: &Server) -> Client {
    server.client().revision(MODERN).capabilities(json!({"elicitation": {"form": {}}}))
}

/// The call that brings the answer to `asked`.
fn answered(asked: &ToolResult, answer: &Value) -> Value {
    let (state, answers) = (&asked.0["requestState"], json!({"approval": answer}));
    json!({"name": WRITE, "arguments": {"code": IN_TURN}, "requestState": state, "inputResponses": answers})
}

#[tokio::test]
async fn the_person_approves_one_call_or_all_of_its_tool_or_none() {
    for (code, (approve, all), questions, deletes) in [
        (IN_TURN, (true, false), 3, 3),
        (IN_TURN, (true, true), 1, 3),
        (IN_TURN, (false, true), 1, 0),
        (AT_ONCE, (true, false), 3, 3),
        (AT_ONCE, (true, true), 1, 3),
        (AT_ONCE, (false, false), 1, 0),
        (CAUGHT, (false, false), 3, 0),
    ] {
        let api = Service::start();
        let mut client = on_a_session(&api, answer(approve, all)).await;
        write(&mut client, code).await;
        let sent = requests(&api).iter().filter(|request| request.starts_with("DELETE")).count();
        assert_eq!((client.asked.len(), sent), (questions, deletes), "{code}: {approve}, {all}");
    }
}

#[tokio::test]
async fn the_question_shows_the_request_and_the_writes_so_far() {
    let api = Service::start();
    let mut client = on_a_session(&api, answer(true, false)).await;
    write(&mut client, IN_TURN).await.ok();
    let question = &client.asked[1]["params"];
    let message = question["message"].as_str().unwrap();
    message
        .has("DELETE http")
        .has("/notes/2")
        .has(r#"add_note {"text":"a"}"#)
        .has(r#"delete_note {"id":"1"}: answered 200"#);
    assert_eq!(question["requestedSchema"]["properties"]["all"]["type"], "boolean");
}

#[tokio::test]
async fn approving_all_holds_for_one_script_only() {
    let api = Service::start();
    let mut client = on_a_session(&api, answer(true, true)).await;
    write(&mut client, AT_ONCE).await.ok();
    write(&mut client, AT_ONCE).await.ok();
    client.call("delete_note", json!({"id": "1"})).await.ok();
    assert_eq!(client.asked.len(), 3);
    assert!(client.asked[2]["params"]["requestedSchema"]["properties"]["all"].is_null());
}

#[tokio::test]
async fn a_client_that_cannot_ask_gets_the_writes_so_far() {
    let api = Service::start();
    let mut client = Scratch::new().configured(&api, SETTINGS).stdio().open().await;
    write(&mut client, IN_TURN).await.error().has("cannot ask").has("1 × add_note");
    assert_eq!(requests(&api), ["POST /notes"]);
}

#[tokio::test]
async fn a_stateless_answer_resumes_the_script_and_nothing_replays_it() {
    let api = Service::start();
    let server = Scratch::new().configured(&api, SETTINGS).http().await;
    let mut client = stateless(&server);
    let first = answered(&write(&mut client, IN_TURN).await, &answer(true, false));
    let changed = |name: &str, value: Value| {
        let mut call = first.clone();
        call[name] = value;
        call
    };
    let asked_again = client.result("tools/call", changed("inputResponses", Value::Null)).await;
    assert_eq!(asked_again["requestState"], first["requestState"]);
    for call in [
        changed("requestState", Value::Null),
        changed("requestState", json!("x")),
        changed("arguments", json!({"code": AT_ONCE})),
    ] {
        client.request("tools/call", call).await["error"]["message"].as_str().unwrap().has("not run again");
    }
    assert_eq!(requests(&api), ["POST /notes"]);

    let second = ToolResult(client.result("tools/call", first.clone()).await);
    assert!(client.request("tools/call", first).await["error"].is_object());
    ToolResult(client.result("tools/call", answered(&second, &answer(true, true))).await).ok().has("done");
    assert_eq!(requests(&api), ["POST /notes", "DELETE /notes/1", "DELETE /notes/2", "DELETE /notes/3"]);
}

#[tokio::test]
async fn another_caller_cannot_answer() {
    let api = Service::start();
    let settings = format!("{SETTINGS}callers: {{ann: {{token: ann-token}}, bob: {{token: bob-token}}}}");
    let server = Scratch::new().configured(&api, &settings).http().await;
    let mut ann = stateless(&server).bearer("ann-token");
    let call = answered(&write(&mut ann, IN_TURN).await, &answer(true, true));
    assert!(stateless(&server).bearer("bob-token").request("tools/call", call.clone()).await["error"].is_object());
    assert_eq!(api.count(), 1);
    ToolResult(ann.result("tools/call", call).await).ok();
}

#[tokio::test]
async fn suspended_scripts_are_bounded_in_number_and_time() {
    let api = Service::start();
    let server = Scratch::new().configured(&api, &format!("{SETTINGS}limits: {{scripts: 1}}")).http().await;
    write(&mut stateless(&server), IN_TURN).await;
    write(&mut stateless(&server), "return 1").await.error().has("limits.scripts");

    let server = Scratch::new().configured(&api, &format!("{SETTINGS}limits: {{script_time: 3s}}")).http().await;
    let late = answered(&write(&mut stateless(&server), IN_TURN).await, &answer(true, true));
    server.logged("limits.script_time").await;
    ToolResult(stateless(&server).result("tools/call", late).await)
        .error()
        .has("limits.script_time")
        .has("1 × add_note");
    assert_eq!(requests(&api), ["POST /notes"; 2]);
}
