//! Search mode: what is listed, what is found, and that the gate holds through it.

use serde_json::{Map, Value, json};

use crate::support::{Client, MODERN, Scratch, Service, Text, notes_description};

const SEARCH: [&str; 2] = ["--mode", "search"];
const CALLERS: &str = "mode: search\naudit: audit.jsonl\ncallers:
  reader: {token: reader-token-value, read_only: true}
  writer: {token: writer-token-value, deny: ['method:delete']}";

/// `count` reads, each with a tag and a summary of its own.
fn description(title: &str, count: usize, summary: &str) -> Value {
    let path = |n| {
        let get = json!({"operationId": format!("get_{n}"), "summary": summary, "tags": [format!("{title:.6} {n}")]});
        (format!("/things{n}"), json!({"get": get}))
    };
    let mut paths: Map<_, _> = (1..count).map(path).collect();
    paths.insert("/things".into(), json!({"post": {"operationId": "add"}}));
    json!({"openapi": "3.1.0", "info": {"title": title, "description": title.repeat(50), "version": "1"}, "paths": paths})
}

async fn found(client: &mut Client, arguments: Value) -> Vec<String> {
    let hits = client.call("search_tools", arguments).await.json();
    hits.as_array().unwrap().iter().map(|hit| hit["name"].as_str().unwrap().to_owned()).collect()
}

#[tokio::test]
async fn auto_searches_above_sixty_tools_or_a_hundred_kilobytes() {
    let api = Service::start();
    let mut bulky = description("Things", 3, "");
    let fields: Vec<_> =
        (0..200).map(|n| json!({"name": format!("p{n}"), "in": "query", "description": "word ".repeat(150)})).collect();
    bulky["paths"]["/things1"]["get"]["parameters"] = fields.into();
    for (description, mode, is_searched) in [
        (description("Things", 60, "Get"), "auto", false),
        (description("Things", 61, "Get"), "auto", true),
        (description("Things", 61, "Get"), "direct", false),
        (bulky, "auto", true),
    ] {
        let mut client = Scratch::new().described(&api, &description).args(["--mode", mode]).stdio().open().await;
        let names = client.tool_names().await;
        let has = |name: &str| names.iter().any(|listed| listed == name);
        assert_eq!((has("search_tools"), has("get_1")), (is_searched, !is_searched), "{mode}: {names:?}");
    }
}

#[tokio::test]
async fn tools_and_instructions_take_five_kilobytes_however_large_or_many_the_apis() {
    let api = Service::start();
    for (title, apis, count) in [("Things", 1, 2000), (&"仓库\"管理🙂".repeat(20), 1, 300), ("Many things", 120, 3)]
    {
        let scratch = Scratch::new();
        scratch.write_json("api.json", &description(title, count, "Get"));
        let apis: Vec<_> = (0..apis).map(|n| format!("service{n}: {{$API}}")).collect();
        let command = scratch.configured(&api, &format!("structured: true\napis: {{{}}}", apis.join(", ")));
        let mut client = command.stdio().open().await;
        let text = json!([client.tools().await, client.greeting["instructions"]]).to_string();
        let escaped: usize =
            text.chars().map(|letter| if letter.is_ascii() { 1 } else { 6 * letter.len_utf16() }).sum();
        assert!(escaped <= 5000, "{escaped} bytes: {text}");
        client.tool("search_tools").await["description"].as_str().unwrap().has(&format!("({count} tools)"));
    }
}

#[tokio::test]
async fn a_hit_says_enough_to_make_the_call() {
    let api = Service::start();
    let mut client = Scratch::new().notes(&api).args(SEARCH).stdio().open().await;
    let hits = client.call("search_tools", json!({"query": "create a note", "limit": "1"})).await.json();
    let hit = json!({"name": "add_note", "method": "POST", "path": "/notes", "call": "call_write_tool",
                     "summary": "Write a new note", "arguments": "text: string, pin?: string"});
    assert_eq!(hits, json!([hit]));

    client.call("call_write_tool", json!({"name": "add_note", "arguments": {"text": "hi"}})).await.ok();
    assert_eq!(api.last().json(), json!({"text": "hi"}));
    client.call("call_read_tool", json!({"name": "get_note", "arguments": r#"{"id": 7}"#})).await.ok();
    assert_eq!(api.last().target, "/notes/7");
    client.call("call_read_tool", json!({"name": "list_notes", "arguments": null})).await.ok();
    assert_eq!(api.last().target, "/notes");
}

#[tokio::test]
async fn the_tool_that_lists_identifiers_comes_with_the_one_that_needs_them() {
    let api = Service::start();
    let mut client = Scratch::new().notes(&api).args(SEARCH).stdio().open().await;
    assert_eq!(found(&mut client, json!({"query": "erase it", "limit": 2})).await, ["delete_note", "list_notes"]);
    assert_eq!(found(&mut client, json!({"query": "get rid of a note", "limit": 1})).await, ["delete_note"]);
}

#[tokio::test]
async fn bad_input_is_explained_and_sends_nothing() {
    let api = Service::start();
    let mut client = Scratch::new().notes(&api).args(SEARCH).stdio().open().await;
    for (tool, arguments, cause) in [
        ("search_tools", json!({}), "`query`"),
        ("search_tools", json!({"query": "note", "limit": 0}), "`limit`"),
        ("describe_tool", json!({"name": "get_notes"}), "did you mean `get_note`"),
        ("describe_tool", json!({"name": "get_note", "pointer": "/reply/colour"}), "`pointer`"),
        ("call_read_tool", json!({"name": "get_note", "id": "1"}), "`id`"),
        ("call_read_tool", json!({"name": "get_note", "arguments": {}}), "`id`"),
        ("call_read_tool", json!({"name": "call_write_tool"}), "Unknown tool"),
        ("call_read_tool", json!({"name": "delete_note", "arguments": {"id": "1"}}), "call_write_tool"),
    ] {
        client.call(tool, arguments).await.error().has(cause);
    }
    let nothing = client.call("search_tools", json!({"query": "zebra ".repeat(100_000), "limit": 1e30})).await;
    assert_eq!(nothing.texts()[0], "[]");
    nothing.texts()[1].has("other words");
    assert_eq!(api.count(), 0);
}

#[tokio::test]
async fn a_pointer_opens_what_the_budget_cut() {
    let (api, scratch) = (Service::start(), Scratch::new());
    let mut description = notes_description();
    let place = json!({"type": "object", "properties": {"a/b": {"type": "integer"}, "city": {"type": "string"}}});
    let stops = json!({"type": "array", "items": {"properties": {"hour": {"type": "integer"}, "place": place}}});
    description["paths"]["/notes"]["post"]["requestBody"]["content"]["application/json"]["schema"]["properties"]["stops"] =
        stops.clone();
    description["components"]["schemas"]["Note"]["properties"]["stops"] = stops;
    scratch.write_json("api.json", &description);
    let mut client = scratch.configured(&api, "mode: search\ntools: {schema_budget: 150}").stdio().open().await;

    let whole = client.call("describe_tool", json!({"name": "add_note"})).await.json();
    whole["inputSchema"].to_string().has("place").lacks("city");
    let shape = json!({"a/b": "integer", "city": "string"});
    assert_eq!(
        whole["reply"],
        json!({"id": "string", "text": "string", "stops": [{"hour": "integer", "place": shape}]})
    );
    for (pointer, part) in [
        ("/inputSchema/properties/stops/items/properties/place", &place),
        ("/properties/stops/items/properties/place", &place),
        ("/stops/place", &place),
        ("/stops/place/a~1b", &json!({"type": "integer"})),
        ("/reply/stops/0/place", &shape),
    ] {
        let opened = client.call("describe_tool", json!({"name": "add_note", "pointer": pointer})).await.json();
        assert_eq!(&opened, part, "{pointer}");
    }
}

#[tokio::test]
async fn a_caller_finds_only_what_it_may_call_and_still_gets_its_limit() {
    let api = Service::start();
    let server = Scratch::new().configured(&api, CALLERS).http().await;
    let mut writer = server.client().bearer("writer-token-value").open().await;
    for query in ["delete a note for good", "delete_note"] {
        let names = found(&mut writer, json!({"query": query, "limit": 3})).await;
        assert!(names.len() == 3 && !names.contains(&"delete_note".to_owned()), "{names:?}");
    }
    for tool in ["describe_tool", "call_read_tool", "call_write_tool"] {
        let hidden = writer.call(tool, json!({"name": "delete_note"})).await.error();
        hidden.has("Unknown tool `delete_note`").lacks("mean `delete_note`").lacks("call_write_tool");
    }
    let mut reader = server.client().bearer("reader-token-value").open().await;
    assert!(!reader.tool_names().await.contains(&"call_write_tool".to_owned()));
    reader.tool("search_tools").await["description"].as_str().unwrap().has("Notes (2 tools)");
    reader.call("call_write_tool", json!({"name": "add_note", "arguments": {"text": "hi"}})).await.error();
    assert_eq!(api.count(), 0);
}

#[tokio::test]
async fn the_audit_names_the_real_tool_and_hides_its_secrets() {
    let (api, scratch) = (Service::start(), Scratch::new());
    let server = scratch.configured(&api, CALLERS).http().await;
    let mut writer = server.client().bearer("writer-token-value").open().await;
    let add = json!({"name": "add_note", "arguments": {"text": "hi", "pin": "hunter2"}});
    writer.call("call_read_tool", add.clone()).await.error();
    writer.call("call_write_tool", json!({"name": "delete_note", "arguments": {"id": "1"}})).await.error();
    writer.call("call_write_tool", add).await.ok();

    // A write's `started` record is on disk before it is sent, and with it all the earlier ones.
    let audit = scratch.read("audit.jsonl");
    let records = audit.lacks("hunter2").lines().take(3).map(|line| serde_json::from_str::<Value>(line).unwrap());
    let records: Vec<_> = records.map(|record| json!([record["tool"], record["outcome"]])).collect();
    assert_eq!(json!(records), json!([["add_note", "invalid"], ["delete_note", "denied"], ["add_note", "started"]]));
}

#[tokio::test]
async fn confirmation_and_limits_hold_for_the_real_tool() {
    let api = Service::start();
    let settings = "mode: search\nconfirm: [delete_note]\nlimits: {tools: {delete_note: 1/h}}";
    let command = Scratch::new().configured(&api, settings);
    let mut client = command.stdio().revision(MODERN).capabilities(json!({"elicitation": {}})).open().await;
    let mut call = json!({"name": "call_write_tool", "arguments": {"name": "delete_note", "arguments": {"id": "1"}}});
    for is_limited in [false, true] {
        call.as_object_mut().unwrap().retain(|key, _| key == "name" || key == "arguments");
        let asked = client.result("tools/call", call.clone()).await;
        asked.to_string().has("DELETE").has("/notes/1");
        let key = asked["inputRequests"].as_object().unwrap().keys().next().unwrap();
        call["requestState"] = asked["requestState"].clone();
        call["inputResponses"] = json!({key: {"action": "accept", "content": {"approve": true}}});
        let result = client.result("tools/call", call.clone()).await;
        assert_eq!((result["isError"] == true, api.count()), (is_limited, 1), "{result}");
    }
}

#[tokio::test]
async fn tools_from_mappings_stay_listed_and_can_be_found() {
    let (api, scratch) = (Service::start(), Scratch::new());
    scratch.write(
        "mapping.yaml",
        "tools: {diary: {operation: get_note, description: Open the diary, fixed: {id: today}}}",
    );
    let mut client = scratch.notes(&api).args(SEARCH).args(["-m", "mapping.yaml"]).stdio().open().await;
    let names = client.tool_names().await;
    assert!(names.contains(&"diary".to_owned()) && !names.contains(&"list_notes".to_owned()), "{names:?}");
    assert_eq!(found(&mut client, json!({"query": "my diary", "limit": 1})).await, ["diary"]);
}

#[tokio::test]
async fn a_large_tool_is_described_in_eight_kilobytes_and_a_pointer_gives_the_rest() {
    let object = |count, prefix: &str, member: &Value| {
        let properties: Value = (0..count).map(|n| (format!("{prefix}{n}"), member.clone())).collect();
        json!({"type": "object", "description": "Long words. ".repeat(60), "properties": properties})
    };
    let leaf = json!({"type": "string", "description": "What a leaf is for. ".repeat(9)});
    for (body, shows_nested_names) in [
        (object(6, "filter", &object(8, "field", &object(3, "leaf", &leaf))), true),
        (object(150, "filter", &object(1, "field", &object(1, "leaf", &leaf))), false),
        (object(900, "filter", &object(1, "field", &object(1, "leaf", &leaf))), false),
    ] {
        let (api, mut description) = (Service::start(), notes_description());
        description["paths"]["/notes"]["post"]["requestBody"]["content"]["application/json"]["schema"] = body.clone();
        description["components"]["schemas"]["Note"] = body;
        let mut client = Scratch::new().described(&api, &description).args(SEARCH).stdio().open().await;
        for pointer in ["", "/inputSchema", "/filter5", "/reply"] {
            let described = client.call("describe_tool", json!({"name": "add_note", "pointer": pointer})).await;
            assert!(described.ok().len() <= 8000, "{pointer}");
            assert!(described.ok().contains("field0") || !shows_nested_names, "{pointer}");
        }
        let whole = client.call("describe_tool", json!({"name": "add_note"})).await;
        assert!(whole.ok().has("`pointer`").len() <= 8000);
        assert!(whole.json()["inputSchema"]["properties"]["filter5"].is_object());
        let opened =
            client.call("describe_tool", json!({"name": "add_note", "pointer": "/filter5/field0/leaf0"})).await;
        opened.ok().has("What a leaf is for");
    }
}

#[tokio::test]
async fn an_argument_of_every_tool_is_named_once_and_not_in_each_hit() {
    let mut description = description("Things", 4, "Get a thing");
    for item in description["paths"].as_object_mut().unwrap().values_mut() {
        item["parameters"] = json!([{"name": "tenant", "in": "query", "required": true, "schema": {"type": "string"}}]);
    }
    description["paths"]["/things1"]["get"]["parameters"] = json!([{"name": "own", "in": "query"}]);
    let api = Service::start();
    let mut client = Scratch::new().described(&api, &description).args(SEARCH).stdio().open().await;
    let hits = client.call("search_tools", json!({"query": "get a thing"})).await;
    hits.texts()[0].has("own?").lacks("tenant");
    hits.texts()[1].has("Every operation also takes: tenant: string");
}
