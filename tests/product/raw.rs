//! `_raw`, and the refusals that point to it.

use serde_json::{Value, json};

use crate::support::{Client, Command, Scratch, Service, Text};

fn description() -> Value {
    let schema = json!({"required": ["title"], "properties": {"title": {"type": "string"}}});
    let parameters = json!([
        {"name": "id", "in": "path", "schema": {"type": "integer"}},
        {"name": "view", "in": "query", "required": true, "schema": {"enum": ["short"]}},
    ]);
    let body = json!({"required": true, "content": {"application/json": {"schema": schema}}});
    json!({
        "openapi": "3.1.0",
        "components": {"securitySchemes": {"key": {"type": "apiKey", "in": "query", "name": "api_key"}}},
        "paths": {"/cards/{id}": {"patch": {"operationId": "op", "parameters": parameters, "requestBody": body}}},
    })
}

fn command(scratch: &Scratch, api: &Service) -> Command {
    let base = format!("{}/?tenant=a", api.url);
    scratch.write_json("api.json", &description()).tollbridge(["api.json", "--base-url", &base])
}

async fn allowed() -> (Client, Service) {
    let api = Service::start();
    (command(&Scratch::new(), &api).args(["--allow-raw"]).stdio().open().await, api)
}

#[tokio::test]
async fn a_raw_query_adds_and_replaces_parameters_and_the_rest_is_still_checked() {
    let (mut client, api) = allowed().await;
    let raw = json!({"query": {"view": "long", "tag": ["a&b", "c"], "where": {"age": 3}}});
    client.call("op", json!({"id": 1, "title": "t", "_raw": raw})).await.ok();
    assert_eq!(api.last().target, "/cards/1?tenant=a&view=long&tag=a%26b&tag=c&where%5Bage%5D=3");
    client.call("op", json!({"id": "x", "_raw": raw})).await.error().has("`id` must be").has("`title` is required");
}

#[tokio::test]
async fn a_raw_body_is_the_whole_body_in_any_media_type() {
    let (mut client, api) = allowed().await;
    assert_eq!(client.tool("op").await["inputSchema"]["required"], json!(["id", "view"]));
    for (raw, media_type, sent) in [
        (json!({"body": {"title": [null]}}), "application/json", r#"{"title":[null]}"#),
        (json!({"body": "[1]"}), "application/json", "[1]"),
        (
            json!({"body": {"a": "b c"}, "content_type": "application/x-www-form-urlencoded"}),
            "application/x-www",
            "a=b%20c",
        ),
        (json!({"body": "<a/>", "content_type": "text/xml"}), "text/xml", "<a/>"),
        (json!({"body": {"base64": "aGk="}, "content_type": "image/png"}), "image/png", "hi"),
        (json!({"body": {"f": {"text": "hi"}}, "content_type": "multipart/form-data"}), "multipart/", "filename=\"f\""),
    ] {
        client.call("op", json!({"id": 1, "view": "short", "_raw": raw})).await.ok();
        api.last().header("content-type").unwrap().has(media_type);
        String::from_utf8_lossy(&api.last().body).has(sent);
    }
    let both = json!({"id": 1, "view": "short", "title": "t", "_raw": {"body": {}}});
    client.call("op", both).await.error().has("`title` cannot be given beside it");
}

#[tokio::test]
async fn raw_changes_no_method_no_header_and_nothing_that_the_operator_set() {
    let (mut client, api) = allowed().await;
    let form = "application/x-www-form-urlencoded";
    for (raw, said) in [
        (json!({"query": {"_METHOD": "DELETE"}, "body": {}}), "cannot change the method"),
        (json!({"query": {".method[]": "DELETE"}, "body": {}}), "cannot change the method"),
        (json!({"query": {"": {"_method": "DELETE"}}, "body": {}}), "cannot change the method"),
        (json!({"body": {"_method": "DELETE"}}), "cannot change the method"),
        (json!({"body": "a=1&%5Fmethod=DELETE", "content_type": form}), "cannot change the method"),
        (
            json!({"body": {"text": "_method=DELETE", "content_type": form}, "content_type": "application/octet-stream"}),
            "cannot be sent",
        ),
        (json!({"body": "--x", "content_type": "multipart/form-data; boundary=x"}), "cannot be sent"),
        (json!({"query": {"Api.Key": "mine"}, "body": {}}), "cannot set `Api.Key`"),
        (json!({"query": {"TENANT": "b"}, "body": {}}), "cannot change `tenant`"),
        (json!({"body": "a", "content_type": "text/plain; a=\r\nX-Role: admin"}), "line break"),
        (json!({"headers": {"X-Role": "admin"}}), "`_raw.headers` is unknown"),
    ] {
        client.call("op", json!({"id": 1, "view": "short", "_raw": raw})).await.error().has(said);
    }
    assert_eq!(api.count(), 0);
}

#[tokio::test]
async fn without_the_flag_a_refusal_names_it_where_it_would_help() {
    let api = Service::start();
    let mut client = command(&Scratch::new(), &api).stdio().open().await;
    client.tool("op").await.to_string().lacks("_raw");
    let with = |name: &str, value: Value| {
        let mut arguments = json!({"id": 1, "view": "short", "title": "t"});
        arguments[name] = value;
        arguments
    };
    client.call("op", with("_raw", json!({"query": {"a": 1}}))).await.error().has("--allow-raw");
    client.call("op", with("view", json!("long"))).await.error().has("--allow-raw").lacks("filter");
    client
        .call("op", with("owner", json!("me")))
        .await
        .error()
        .has("--allow-raw")
        .has("do not repeat the call without it");
    client.call("op", with("id", json!("x"))).await.error().lacks("--allow-raw");
    assert_eq!(api.count(), 0);
}

#[tokio::test]
async fn a_reshaped_tool_does_not_take_raw() {
    let (api, scratch) = (Service::start(), Scratch::new());
    scratch.write("mapping.yaml", "tools: {rename: {operation: op, fixed: {view: short}}}");
    let mut client = command(&scratch, &api).args(["--allow-raw", "-m", "mapping.yaml"]).stdio().open().await;
    client.tool("rename").await.to_string().lacks("_raw");
    let arguments = json!({"id": 1, "title": "t", "_raw": {"query": {"view": "long"}}});
    client.call("rename", arguments).await.error().has("`_raw` is unknown");
    assert_eq!(api.count(), 0);
}

#[tokio::test]
async fn a_raw_body_takes_files_from_the_folder() {
    let (api, scratch) = (Service::start(), Scratch::new());
    scratch.write("files/memo.txt", "dear all").write("private.txt", "private");
    let call = |raw: Value| json!({"id": 1, "view": "short", "_raw": raw});
    let (memo, png) = (json!({"path": "memo.txt"}), "image/png");
    let command = command(&scratch, &api).args(["--allow-raw"]);
    let whole = call(json!({"body": memo, "content_type": png}));
    command.stdio().open().await.call("op", whole.clone()).await.error().has("--files");

    let mut client = command.args(["--files", "files"]).stdio().open().await;
    client.call("op", whole).await.ok();
    assert_eq!((api.last().header("content-type"), &api.last().body[..]), (Some(png), &b"dear all"[..]));
    client.call("op", call(json!({"body": {"f": [memo], "a": 1}, "content_type": "multipart/form-data"}))).await.ok();
    String::from_utf8_lossy(&api.last().body).has("filename=\"memo.txt\"").has("dear all");
    // The description says JSON, so this is data.
    client.call("op", call(json!({"body": memo}))).await.ok();
    assert_eq!(api.last().json(), memo);

    let as_json = json!({"path": "memo.txt", "content_type": "application/json"});
    client.call("op", call(json!({"body": as_json, "content_type": "application/octet-stream"}))).await.error();
    client.call("op", call(json!({"body": {"path": "../private.txt"}, "content_type": png}))).await.error();
    assert_eq!(api.count(), 3);
}

#[tokio::test]
async fn where_no_body_is_described_a_path_needs_a_media_type() {
    let (api, scratch) = (Service::start(), Scratch::new());
    let description = json!({"openapi": "3.1.0", "paths": {"/file": {"post": {"operationId": "op"}}}});
    let command = scratch.write("files/memo.txt", "dear all").described(&api, &description);
    let mut client = command.args(["--allow-raw", "--files", "files"]).stdio().open().await;
    let mut arguments = json!({"_raw": {"body": {"path": "memo.txt"}}});
    client.call("op", arguments.clone()).await.error().has("Set `_raw.content_type`");
    arguments["_raw"]["content_type"] = "application/octet-stream".into();
    client.call("op", arguments).await.ok();
    assert_eq!((api.count(), &api.last().body[..]), (1, &b"dear all"[..]));
}
