//! How an operation's parameters and body become arguments, and find their way back.

use serde_json::{Value, json};

use crate::support::{Client, Scratch, Service, Text};

async fn serving(method: &str, mut operation: Value, schemas: Value) -> (Client, Service) {
    let api = Service::start();
    operation["operationId"] = "op".into();
    let mut description = json!({"openapi": "3.1.0", "paths": {"/x": {method: operation}}});
    description["components"]["schemas"] = schemas;
    (Scratch::new().described(&api, &description).stdio().open().await, api)
}

async fn taking(method: &str, content: Value) -> (Client, Service) {
    let mut operation = json!({"requestBody": {"required": true}});
    operation["requestBody"]["content"] = content;
    serving(method, operation, json!({})).await
}

async fn argument_names(client: &mut Client) -> Vec<String> {
    client.tool("op").await["inputSchema"]["properties"].as_object().unwrap().keys().cloned().collect()
}

fn json_body(schema: Value) -> Value {
    let mut body = json!({"required": true});
    body["content"]["application/json"]["schema"] = schema;
    body
}

#[tokio::test]
async fn names_are_made_safe_and_restored_on_the_wire() {
    let wire = ["filter", "$filter", "page[size]", "At<=", "名字", "_select", "id"];
    let mut parameters: Vec<_> = wire.iter().map(|name| json!({"name": name, "in": "query"})).collect();
    parameters.push(json!({"name": "id", "in": "header"}));
    let (mut client, api) = serving("get", json!({"parameters": parameters}), json!({})).await;
    let names = ["filter", "filter_query", "page_size", "At_lte", "argument", "_select_query", "id_query", "id_header"];
    assert_eq!(argument_names(&mut client).await[..8], names);

    client.call("op", names.iter().map(|name| (*name, *name)).collect()).await.ok();
    for (wire, name) in wire.iter().zip(names) {
        assert_eq!(api.last().query(wire).as_deref(), Some(name));
    }
    assert_eq!(api.last().header("id"), Some("id_header"));
}

#[tokio::test]
async fn a_body_goes_whole_where_its_fields_cannot_stand_alone() {
    let text = json!({"type": "string"});
    for schema in [
        json!({"type": "array"}),
        json!({"type": "object"}),
        json!({"properties": {"a": text}, "additionalProperties": text}),
        json!({"properties": {"a": text}, "oneOf": [{"required": ["a"]}, {"required": ["b"]}]}),
        json!({"properties": {"q": text}}),
        json!({"properties": {"@type": text}}),
    ] {
        let parameters = json!([{"name": "q", "in": "query"}, {"name": "body", "in": "query"}]);
        let operation = json!({"parameters": parameters, "requestBody": json_body(schema.clone())});
        let (mut client, _api) = serving("post", operation, json!({})).await;
        assert_eq!(argument_names(&mut client).await, ["q", "body_query", "body", "_select"], "{schema}");
    }
}

#[tokio::test]
async fn an_optional_body_needs_its_required_fields_only_when_it_is_sent() {
    let mut body = json_body(
        json!({"required": ["name"], "properties": {"name": {"type": "string"}, "age": {"type": "integer"}}}),
    );
    body["required"] = false.into();
    let (mut client, api) = serving("post", json!({"requestBody": body}), json!({})).await;
    client.call("op", json!({"age": 3})).await.error().has("`name` is required");
    client.call("op", json!({})).await.ok();
    assert_eq!((api.count(), api.last().body.len()), (1, 0));
}

#[tokio::test]
async fn null_removes_a_field_only_where_the_body_can_say_so() {
    let schema = json!({"schema": {"properties": {"note": {"type": "string"}, "rank": {"type": "integer"}}}});
    let (mut client, api) = taking("patch", json!({"application/merge-patch+json": schema})).await;
    client.call("op", json!({"note": null, "rank": 1})).await.ok();
    assert_eq!(api.last().json(), json!({"note": null, "rank": 1}));

    let (mut client, api) = taking("patch", json!({"application/json": schema})).await;
    client.call("op", json!({"note": null, "rank": 1})).await.ok().has("Left out of the body").has("`note`");
    assert_eq!(api.last().json(), json!({"rank": 1}));
}

#[tokio::test]
async fn a_patch_goes_as_the_kind_that_fits_it_or_that_was_chosen() {
    let object = json!({"schema": {"type": "object"}});
    let kinds =
        ["application/json-patch+json", "application/strategic-merge-patch+json", "application/merge-patch+json"];
    let (mut client, api) = taking("patch", kinds.iter().map(|kind| (*kind, object.clone())).collect()).await;
    for (arguments, kind) in [
        (json!({"body": [{"op": "remove", "path": "/a"}]}), kinds[0]),
        (json!({"body": {"a": 1}, "_content_type": kinds[1]}), kinds[1]),
        (json!({"body": {"a": 1}}), kinds[2]),
    ] {
        client.call("op", arguments.clone()).await.ok();
        assert_eq!((api.last().header("content-type"), &api.last().json()), (Some(kind), &arguments["body"]));
    }
    client.call("op", json!({"body": {"a": 1}, "_content_type": kinds[0]})).await.error().has("cannot be sent as");
}

#[tokio::test]
async fn media_types_that_mean_the_same_offer_no_choice() {
    let pet = json!({"schema": {"properties": {"name": {"type": "string"}}}});
    let listed =
        ["application/json-patch+json", "application/xml", "text/json", "application/json", "application/*+json"];
    let (mut client, api) = taking("post", listed.iter().map(|kind| (*kind, pet.clone())).collect()).await;
    assert_eq!(argument_names(&mut client).await, ["name", "_select"]);
    client.call("op", json!({"name": "Rex"})).await.ok();
    assert_eq!(api.last().header("content-type"), Some("application/json"));
}

#[tokio::test]
async fn a_file_makes_a_multipart_form_of_a_body_that_is_otherwise_json() {
    let pet = json!({"schema": {"properties": {"name": {"type": "string"}, "photo": {"type": "string", "format": "binary"}}}});
    let (mut client, api) = taking("post", json!({"application/json": pet, "multipart/form-data": pet})).await;
    client.call("op", json!({"name": "Rex"})).await.ok();
    assert_eq!(api.last().json(), json!({"name": "Rex"}));
    client.call("op", json!({"name": "Rex", "photo": {"filename": "a.txt", "text": "woof"}})).await.ok();
    String::from_utf8_lossy(&api.last().body).has("filename=\"a.txt\"").has("woof");
    client.call("op", json!({"photo": "/etc/hostname"})).await.error().has("`base64` or `text`");
}

#[tokio::test]
async fn what_the_budget_or_recursion_cuts_stays_open() {
    let level = |below: usize| json!({"$ref": format!("#/components/schemas/L{}", below % 30)});
    let fields = |own: usize| ["a", "b", "c", "d"].iter().map(|name| (*name, level(own + 1))).collect::<Value>();
    let schemas = (0..30)
        .map(|own| (format!("L{own}"), json!({"properties": fields(own), "additionalProperties": false})))
        .collect();
    let (mut client, api) = serving("post", json!({"requestBody": json_body(level(0))}), schemas).await;
    assert!(client.tool("op").await.to_string().len() < 40_000);
    let deep = (0..40).fold(json!({}), |inner, _| json!({"d": inner}));
    client.call("op", deep.clone()).await.ok();
    assert_eq!(api.last().json(), deep);
}

#[tokio::test]
async fn a_password_is_kept_from_the_record_where_the_schema_is_cut() {
    let own = json!({"$ref": "#/components/schemas/Team"});
    let team = json!({"properties": {"parent": own, "keys": {"items": {"type": "string", "writeOnly": true}}}});
    let (mut client, _api) = serving("post", json!({"requestBody": json_body(own)}), json!({"Team": team})).await;
    client.call("op", json!({"parent": {"parent": {"keys": ["open-sesame"]}}})).await.ok();
    client.process().logged("\"outcome\":\"ok\"").await.lacks("open-sesame");
}

#[tokio::test]
async fn every_wrong_argument_is_named_at_once_and_nothing_is_sent() {
    let parameters = json!([
        {"name": "per_page", "in": "query", "schema": {"type": "integer", "maximum": 100}},
        {"name": "state", "in": "query", "schema": {"type": "string", "enum": ["open", "closed"]}},
        {"name": "since", "in": "query", "required": true},
    ]);
    let (mut client, api) = serving("get", json!({"parameters": parameters}), json!({})).await;
    let problems = client.call("op", json!({"per_page": 500, "state": "shut", "stat": 1})).await.error();
    insta::assert_snapshot!(problems, @r#"
    Invalid arguments:
    - `stat` is unknown (did you mean `state`?).
    - `since` is required.
    - `per_page` is greater than the maximum of 100.
    - `state` must be "open" or "closed".
    If `stat` is meant as a filter, do not repeat the call without it: it would then apply to everything.
    If the service takes this and its description is wrong, the operator can allow unchecked values with --allow-raw.
    "#);
    assert_eq!(api.count(), 0);
}

#[tokio::test]
async fn a_base_with_a_discriminator_shows_its_subtypes_and_takes_any() {
    let pet = json!({"$ref": "#/components/schemas/Pet"});
    let schemas = json!({
        "Pet": {"required": ["kind"], "properties": {"kind": {"type": "string"}}, "discriminator": {"propertyName": "kind"}},
        "Dog": {"allOf": [pet, {"required": ["bark"], "properties": {"bark": {"type": "boolean"}}}]},
    });
    let (mut client, api) = serving("post", json!({"requestBody": json_body(pet)}), schemas).await;
    client.tool("op").await.to_string().has("bark");
    for body in [json!({"kind": "Dog", "bark": true}), json!({"kind": "Pet"})] {
        client.call("op", json!({"body": body})).await.ok();
        assert_eq!(api.last().json(), body);
    }
}

#[tokio::test]
async fn a_required_body_may_be_null_where_its_schema_says_so() {
    let schema = json!({"schema": {"type": ["integer", "null"], "multipleOf": 5}});
    let (mut client, api) = taking("put", json!({"application/json": schema})).await;
    client.call("op", json!({"body": 7})).await.error().has("multiple of 5");
    client.call("op", json!({"body": null})).await.ok();
    assert_eq!(api.last().body, "null");
}

#[tokio::test]
async fn an_optional_body_that_may_hold_nothing_is_not_offered() {
    let mut body = json_body(json!({"type": "object", "properties": {}, "additionalProperties": false}));
    body["required"] = false.into();
    let (mut client, _api) = serving("get", json!({"requestBody": body}), json!({})).await;
    assert_eq!(argument_names(&mut client).await, ["_select"]);
}

#[tokio::test]
async fn a_schema_of_too_many_parts_stays_open_and_is_reported() {
    let parts: Vec<_> = (0..250).map(|part| json!({"properties": {format!("p{part}"): {"type": "integer"}}})).collect();
    let (mut client, api) = taking("post", json!({"application/json": {"schema": {"allOf": parts}}})).await;
    client.call("op", json!({"body": {"p249": 1}})).await.ok();
    assert_eq!(api.last().json(), json!({"p249": 1}));
    client.process().logged("more than 200 parts").await;
}

#[tokio::test]
async fn a_message_of_more_than_a_million_values_is_refused() {
    let (mut client, api) = taking("post", json!({"application/json": {}})).await;
    let call = r#"{"jsonrpc":"2.0","id":9,"method":"tools/call","params":{"name":"op","arguments":{"body":[ZEROS]}}}"#;
    client.send_text(&call.replace("ZEROS", &format!("0{}", ",0".repeat(1_000_000)))).await;
    client.receive().await["error"]["message"].as_str().unwrap().has("1000000 values");
    assert_eq!(api.count(), 0);
}

#[tokio::test]
async fn json_in_a_string_is_held_to_the_limits_of_a_message() {
    let object = json!({"application/json": {"schema": {"properties": {"data": {"type": "object"}}}}});
    for (content, name) in [(object, "data"), (json!({"application/json": {}}), "body")] {
        let (mut client, api) = taking("post", content).await;
        for (text, said) in [
            (r#"{"a": {"$serde_json::private::RawValue": "[1]"}}"#.to_owned(), "has a key that starts with"),
            (format!(r#"{{"a": {}}}"#, "[".repeat(128)), "nested more than 128 deep"),
            (format!(r#"{{"a": [{}0]}}"#, "0,".repeat(1_000_000)), "1000000 values"),
        ] {
            client.call("op", json!({name: text})).await.error().has(said);
        }
        assert_eq!(api.count(), 0);
    }
}

#[tokio::test]
async fn a_description_cannot_speak_to_the_json_parser() {
    let odd = json!({"$serde_json::private::RawValue": "not JSON"});
    let inner = json!({"properties": {"$serde_json::private::Number": {}}, "default": odd});
    let body = json_body(json!({"properties": {"inner": inner, "count": {"type": "integer"}}}));
    let (mut client, api) = serving("post", json!({"requestBody": body}), json!({})).await;
    client.call("op", json!({"count": "5", "inner": {}})).await.ok();
    assert_eq!(api.last().json(), json!({"count": 5, "inner": {}}));
}

#[tokio::test]
async fn a_parameter_in_amazons_json_is_written_as_json() {
    let parameter = json!({"name": "q", "in": "query", "content": {"application/x-amz-json-1.1": {}}});
    let (mut client, api) = serving("get", json!({"parameters": [parameter]}), json!({})).await;
    client.call("op", json!({"q": "text"})).await.ok();
    assert_eq!(api.last().query("q").unwrap(), r#""text""#);
}
