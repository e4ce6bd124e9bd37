//! Calls that a person has to approve.

use futures_util::future::join_all;
use serde_json::{Map, Value, json};

use super::{CALLERS, caller, one, outcomes, records};
use crate::support::{Client, Scratch, Server, Service, Text};

const CONFIRM: &str = "confirm: [destructive]\naudit: audit.jsonl\n";

pub fn accept(question: &Value) -> Value {
    let fields = question["params"]["requestedSchema"]["properties"].as_object().unwrap();
    json!({"action": "accept", "content": fields.keys().map(|name| (name.clone(), json!(true))).collect::<Map<_, _>>()})
}

fn decline(_: &Value) -> Value {
    json!({"action": "decline"})
}

pub fn stateless(server: &Server, name: &str) -> Client {
    caller(server, name).capabilities(json!({"elicitation": {"form": {}}}))
}

/// Makes a call that is asked about, and gives the parameters that repeat it with approval.
pub async fn approved(client: &mut Client, tool: &str, arguments: Value) -> Value {
    let asked = client.call(tool, arguments.clone()).await.0;
    let questions = asked["inputRequests"].as_object().unwrap();
    let answers: Map<_, _> = questions.iter().map(|(key, question)| (key.clone(), accept(question))).collect();
    json!({"name": tool, "arguments": arguments, "inputResponses": answers, "requestState": asked["requestState"]})
}

#[tokio::test]
async fn the_person_sees_the_request_and_decides() {
    for (answer, sent, recorded) in
        [(accept as fn(&Value) -> Value, 1, &["started", "ok"][..]), (decline, 0, &["declined"][..])]
    {
        let (api, scratch) = (Service::start(), Scratch::new());
        let client = scratch.configured(&api, CONFIRM).env("TOLLBRIDGE_AUTH", "service-key").stdio();
        let mut client = client.capabilities(json!({"elicitation": {}})).answering(answer).open().await;
        client.call("add_note", json!({"text": "buy milk"})).await;
        let question = client.asked[0]["params"]["message"].as_str().unwrap();
        question.has(&format!("POST {}/notes", api.url)).has("buy milk").lacks("service-key");
        let records = records(&scratch, recorded.len()).await;
        assert_eq!((api.count(), &*outcomes(&records)), (sent, recorded));
        assert_eq!(records[0]["approved"] == true, sent == 1);
    }
}

#[tokio::test]
async fn a_call_that_nobody_can_be_asked_about_is_refused() {
    let api = Service::start();
    let mut client = Scratch::new().configured(&api, CONFIRM).stdio().open().await;
    client.call("delete_note", one()).await.error();
    assert_eq!(api.count(), 0);
    client.call("get_note", one()).await.ok();
}

#[tokio::test]
async fn an_approval_is_bound_to_caller_tool_and_arguments() {
    let api = Service::start();
    let server = Scratch::new().configured(&api, &format!("{CALLERS}confirm: ['*']")).http().await;
    let mut ann = stateless(&server, "ann");
    let call = approved(&mut ann, "get_note", one()).await;
    stateless(&server, "writer").request("tools/call", call.clone()).await;
    for (field, value) in [
        ("name", json!("delete_note")),
        ("arguments", json!({"id": "2"})),
        ("requestState", json!("forged")),
        ("requestState", json!(null)),
        ("inputResponses", json!({})),
    ] {
        let mut changed = approved(&mut ann, "get_note", one()).await;
        changed[field] = value;
        ann.request("tools/call", changed).await;
    }
    assert_eq!(api.count(), 0);
    ann.result("tools/call", call).await;
    assert_eq!(api.count(), 1);
}

#[tokio::test]
async fn an_approval_works_once_even_in_a_race_and_in_any_order_of_arguments() {
    let api = Service::start();
    let server = Scratch::new().configured(&api, &format!("{CALLERS}{CONFIRM}")).http().await;
    let mut call = approved(&mut stateless(&server, "ann"), "add_note", json!({"text": "a", "pin": "1"})).await;
    call["arguments"] = json!({"pin": "1", "text": "a"});
    join_all((0..10).map(|_| async { stateless(&server, "ann").request("tools/call", call.clone()).await })).await;
    assert_eq!(api.count(), 1);
}

#[tokio::test]
async fn a_declined_question_cannot_be_answered_again() {
    let api = Service::start();
    let server = Scratch::new().configured(&api, &format!("{CALLERS}{CONFIRM}")).http().await;
    let mut ann = stateless(&server, "ann");
    let call = approved(&mut ann, "delete_note", one()).await;
    let mut declined = call.clone();
    declined["inputResponses"].as_object_mut().unwrap().values_mut().for_each(|answer| *answer = decline(answer));
    ann.request("tools/call", declined).await;
    ann.request("tools/call", call).await;
    assert_eq!(api.count(), 0);
}

#[tokio::test]
async fn only_replicas_with_the_state_key_honour_an_approval() {
    let api = Service::start();
    let command = Scratch::new().configured(&api, &format!("{CALLERS}{CONFIRM}"));
    let keyed = command.clone().env("TOLLBRIDGE_STATE_KEY", "shared-by-replicas");
    let (asking, replica, stranger) = tokio::join!(keyed.http(), keyed.http(), command.http());
    let call = approved(&mut stateless(&asking, "ann"), "delete_note", one()).await;
    for (server, sent) in [(stranger, 0), (replica, 1)] {
        stateless(&server, "ann").request("tools/call", call.clone()).await;
        assert_eq!(api.count(), sent);
    }
}
