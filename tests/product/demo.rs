//! The demo, and its sample service.

use std::collections::BTreeSet;

use http::Method;
use serde_json::{Value, json};

use crate::support::{Client, Scratch, Server, Text, closed_url, fetch};

const KEY: &str = "sample-service-key";

async fn sample_service() -> Server {
    Server::of(Scratch::new().tollbridge(["--service", "127.0.0.1:0"]).spawn("demo")).await
}

#[tokio::test]
async fn the_conversation_shows_a_list_a_write_a_read_a_refusal_a_script_and_their_records() {
    let (scratch, (proxy, _port)) = (Scratch::new(), closed_url());
    let command = scratch.tollbridge(["--once"]).env("HTTP_PROXY", proxy).env("TOLLBRIDGE_AUTH", "for-another-service");
    let output = command.run("demo").await;
    let story = output.ok();
    story.has("delete_task").has(r#"← {"id":3,"title":"Water the plants""#);
    story.has(r#"← ["Serve an API of your own","Water the plants"]"#).has("urgent").has("normal");
    story.has(r#"← {"closed":2}"#).lacks(KEY).lacks("\x1b");
    let records = story.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    assert_eq!(
        records.map(|record| record["outcome"].clone()).collect::<Vec<_>>(),
        ["ok", "ok", "invalid", "ok", "ok", "ok", "ok"]
    );
    assert_eq!(output.stderr, "");
    assert!(!scratch.path("home").exists(), "the demo left files behind");
}

#[tokio::test]
async fn it_goes_on_serving_even_where_its_port_is_taken() {
    // If this fails, something else holds the port, which is as good.
    let _taken = std::net::TcpListener::bind("127.0.0.1:8080");
    let server = Server::of(Scratch::new().tollbridge([]).spawn("demo")).await;
    let task = server.client().open().await.call("get_task", json!({"id": 3})).await.json();
    assert_eq!(task["title"], "Water the plants");
}

#[tokio::test]
async fn on_stdio_it_writes_only_messages() {
    let mut client = Client::on_stdio(Scratch::new().tollbridge(["--stdio"]).spawn("demo")).open().await;
    assert_eq!(client.call("list_tasks", json!({"_select": "[].id"})).await.json(), json!([1, 2]));
}

#[tokio::test]
async fn the_sample_service_wants_its_key_and_checks_what_it_is_sent() {
    let service = sample_service().await;
    assert_eq!(service.get("/v1/tasks").await.status, 401);
    for (body, status) in [("{", 400), (r#"{"title": ""}"#, 422), (r#"{"title": "a"}"#, 201)] {
        assert_eq!(
            fetch(service.request(Method::POST, "/v1/tasks").header("x-api-key", KEY).body(body)).await.status,
            status
        );
    }
}

#[tokio::test]
async fn the_sample_service_does_all_that_its_description_says() {
    let service = sample_service().await;
    let description: openapiv3::OpenAPI = serde_json::from_str(&service.get("/openapi.json").await.body).unwrap();
    let described: BTreeSet<_> = description.operations().map(|(.., it)| it.operation_id.clone().unwrap()).collect();

    let command = Scratch::new().tollbridge([&*service.url]).env("TOLLBRIDGE_AUTH", KEY);
    let (mut client, mut called) = (command.stdio().open().await, BTreeSet::new());
    let mut call = async |tool: &str, arguments| {
        called.insert(tool.to_owned());
        client.call(tool, arguments).await
    };
    call("create_task", json!({"title": "Sweep", "tags": ["home", "soon"]})).await.ok().has("/v1/tasks/3");
    let task = json!({"id": 3, "title": "Sweep", "priority": "low", "tags": ["home", "soon"], "done": true});
    assert_eq!(call("update_task", json!({"id": 3, "done": true, "priority": "low"})).await.json(), task);
    assert_eq!(call("list_tasks", json!({"tag": ["soon", "home"], "done": true})).await.json(), json!([task]));
    call("list_tasks", json!({"limit": 1, "after": 1})).await.ok().has("limit=1&after=2");
    call("delete_task", json!({"id": 3})).await.ok();
    call("get_task", json!({"id": 3})).await.error().has("404").has("there is no task 3");
    assert_eq!(called, described);
}
