//! Descriptions as people publish and save them.

use serde_json::{Value, json};

use crate::support::{Client, Reply, Scratch, Service, Text, notes_description};

async fn serving(scratch: &Scratch, api: &Service, file: &str) -> Client {
    scratch.tollbridge([file, "--base-url", &api.url]).stdio().open().await
}

async fn serving_text(api: &Service, text: &str) -> Client {
    serving(Scratch::new().write("api.yaml", text), api, "api.yaml").await
}

async fn refusal(content: impl AsRef<[u8]>) -> String {
    Scratch::new()
        .write("api", content)
        .tollbridge(["api", "--base-url", "http://127.0.0.1:9"])
        .run("serve")
        .await
        .failed(1)
}

fn with_paths(paths: Value) -> Value {
    let mut description = json!({"openapi": "3.0.3", "info": {"title": "Case", "version": "1"}});
    description["paths"] = paths;
    description
}

#[tokio::test]
async fn a_file_gives_the_same_tools_however_it_was_saved() {
    let api = Service::start();
    let clean = serde_json::to_string_pretty(&notes_description()).unwrap();
    let expected = serving_text(&api, &clean).await.tools().await;
    let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let commented = format!("{{ // exported\n{},\n}}", clean.trim()[1..clean.trim().len() - 1].trim_end());
    for saved in [format!("\u{feff}{}", clean.replace('\n', "\r\n")).into_bytes(), utf16, commented.into_bytes()] {
        assert_eq!(serving(Scratch::new().write("api-docs", saved), &api, "api-docs").await.tools().await, expected);
    }
}

#[tokio::test]
async fn yaml_keeps_words_versions_and_long_numbers_as_they_are_written() {
    let text = "
openapi: 3.0.0
x-query: &query {in: query}
paths:
  /x:
    get:
      parameters:
        - {<<: *query, name: v, schema: {type: string, enum: [NO, on, 2024-01-01, 1.10]}}
        - {<<: *query, name: n, schema: {type: integer, maximum: 123456789012345678901234567890}}
";
    let tool = serving_text(&Service::start(), text).await.tool("get_x").await;
    assert_eq!(tool["inputSchema"]["properties"]["v"]["enum"], json!(["NO", "on", "2024-01-01", "1.10"]));
    assert_eq!(tool["inputSchema"]["properties"]["n"]["maximum"].to_string(), "123456789012345678901234567890");
}

#[tokio::test]
async fn references_lead_into_other_files_each_relative_to_its_own() {
    let (api, scratch) = (Service::start(), Scratch::new());
    scratch.write_json("api.json", &with_paths(json!({"/pets": {"$ref": "paths/my%20pets.yaml"}})));
    scratch.write(
        "paths/my pets.yaml",
        "post: {requestBody: {content: {application/json: {schema: {$ref: '../pet.yaml#/Pet'}}}}}",
    );
    scratch.write(
        "pet.yaml",
        "Pet: {properties: {age: {$ref: '#/Age'}, friend: {$ref: 'pet.yaml#/Pet'}}}\nAge: {type: integer}",
    );
    let mut client = serving(&scratch, &api, "api.json").await;
    client.call("post_pets", json!({"age": "3", "friend": {"age": 4}})).await.ok();
    assert_eq!(api.last().json(), json!({"age": 3, "friend": {"age": 4}}));
}

#[tokio::test]
async fn a_description_from_a_url_refers_only_within_its_origin() {
    let (scratch, elsewhere) = (Scratch::new(), Service::start());
    let parameter = |name: &str| json!({"name": name, "in": "query"});
    scratch.write_json("local.json", &parameter("local"));
    let local = url::Url::from_file_path(scratch.path("local.json")).unwrap();
    let references =
        ["own.json", &format!("{}/other.json", elsewhere.url), local.as_str()].map(|to| json!({"$ref": to}));
    let description = with_paths(json!({"/x": {"get": {"parameters": references}}}));
    let api = Service::answering(move |seen| {
        Reply::json(&if seen.path() == "/docs/own.json" { parameter("own") } else { description.clone() })
    });

    let mut client = serving(&scratch, &api, &format!("{}/docs/api.json", api.url)).await;
    let tool = client.tool("get_x").await;
    assert_eq!(tool["inputSchema"]["properties"].as_object().unwrap().keys().collect::<Vec<_>>(), ["own", "_select"]);
    assert_eq!(elsewhere.count(), 0);
    client.process().logged("reference_origins").await;
}

#[tokio::test]
async fn a_fault_costs_at_most_its_own_operation() {
    let api = Service::start();
    let gone = json!({"$ref": "#/components/gone"});
    let description = with_paths(json!({
        "/open/{id": {"get": {}},
        "/loop": {"$ref": "#/paths/~1loop"},
        "/x": {"get": gone, "post": {"parameters": [gone, {"name": "q", "in": "query", "schema": gone}], "requestBody": gone}},
    }));
    let mut client = Scratch::new().described(&api, &description).stdio().open().await;
    client.call("post_x", json!({"q": "a", "body": {"any": 1}})).await.ok();
    assert_eq!((api.last().target.as_str(), api.last().json()), ("/x?q=a", json!({"any": 1})));
    for skipped in ["GET /open/{id: it is not served", "/loop: it is not served", "GET /x: it is not served"] {
        client.process().logged(skipped).await;
    }
}

#[tokio::test]
async fn paths_are_mended_where_their_meaning_is_plain() {
    let api = Service::start();
    let taking =
        |name: &str, place: &str| json!({"get": {"operationId": "op", "parameters": [{"name": name, "in": place}]}});
    for (path, item, argument, target) in [
        ("/users/:id", taking("id", "path"), "id", "/users/a%2Fb"),
        ("/users/{userId}", taking("userid", "path"), "userId", "/users/a%2Fb"),
        ("/users/{id}", taking("id", "query"), "id", "/users/a%2Fb"),
        ("/files/{+name}", taking("name", "path"), "name", "/files/a/b"),
        ("/files/{name:.+}", taking("name", "path"), "name", "/files/a/b"),
        ("/find{?q}", taking("q", "query"), "q", "/find?q=a%2Fb"),
        ("/find?kind=all#second", taking("q", "query"), "q", "/find?kind=all&q=a%2Fb"),
    ] {
        let mut client = Scratch::new().described(&api, &with_paths(json!({path: item}))).stdio().open().await;
        client.call("op", json!({argument: "a/b"})).await.ok();
        assert_eq!(api.last().target, target, "{path}");
    }
}

#[tokio::test]
async fn swagger_and_openapi_give_the_same_tool_and_request() {
    let api = Service::start();
    let swagger = "
swagger: '2.0'
paths:
  /x:
    put:
      parameters:
        - {name: tag, in: query, type: array, items: {type: string}, collectionFormat: pipes}
        - {name: age, in: formData, type: integer, required: true}
";
    let openapi = "
openapi: 3.2.0
paths:
  /x:
    additionalOperations:
      PUT:
        parameters: [{name: tag, in: query, style: pipeDelimited, schema: {type: array, items: {type: string}}}]
        requestBody:
          required: true
          content: {application/x-www-form-urlencoded: {schema: {required: [age], properties: {age: {type: integer}}}}}
";
    let mut tools = Vec::new();
    for text in [swagger, openapi] {
        let mut client = serving_text(&api, text).await;
        client.call("put_x", json!({"tag": ["a", "b"], "age": 3})).await.ok();
        assert_eq!((api.last().query("tag").unwrap().as_str(), &api.last().body[..]), ("a|b", &b"age=3"[..]));
        tools.push(client.tool("put_x").await);
    }
    assert_eq!(tools[0], tools[1]);
}

#[tokio::test]
async fn what_is_no_description_is_named_for_what_it_is() {
    for (content, cause) in [
        ("<!DOCTYPE html><title>API docs</title>", "HTML"),
        (r#"{"info": {"_postman_id": "1"}, "item": []}"#, "Postman"),
        ("apis: {a: {spec: a.json}}", "-c"),
        ("", "empty"),
        ("{\n  \"openapi\": \"3.0.0\"\n  \"paths\": {}}", "line 3, column 3"),
        ("openapi: 3.0.0\npaths:\n  /x: [\n", "line "),
    ] {
        refusal(content).await.has(cause);
    }
    Scratch::new().tollbridge(["absent.json"]).run("serve").await.failed(1).has("absent.json: there is no such file");
}

#[tokio::test]
async fn aliases_that_multiply_and_deep_nesting_are_refused() {
    let levels =
        (1..30).map(|level| format!("l{level}: &l{level} [{}]\n", vec![format!("*l{}", level - 1); 9].join(",")));
    refusal(format!("openapi: 3.0.0\nl0: &l0 text\n{}", levels.collect::<Vec<_>>().concat())).await.has("alias");
    let nested = |depth: usize| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    refusal(format!(r#"{{"openapi": "3.0.0", "x": {}}}"#, nested(128))).await.has("limits.nesting");
    refusal(format!("openapi: 3.0.0\nx: {}", nested(128))).await.has("limits.nesting");
    refusal(format!("openapi: 3.0.0\nx: {}", nested(1000))).await.has("limits.nesting");
    let just_within = format!(r#"{{"openapi": "3.0.0", "paths": {{"/x": {{"get": {{}}}}}}, "x": {}}}"#, nested(127));
    serving_text(&Service::start(), &just_within).await.call("get_x", json!({})).await.ok();
}

#[tokio::test]
async fn the_limit_on_a_description_is_exact() {
    let (api, scratch) = (Service::start(), Scratch::new());
    let text = notes_description().to_string();
    scratch.write("api.json", &text);
    let limited = |size: usize| scratch.configured(&api, &format!("limits: {{description_size: {size}}}"));
    limited(text.len() - 1).run("serve").await.failed(1).has("limits.description_size");
    limited(text.len()).stdio().open().await.call("get_note", json!({"id": "1"})).await.ok();
}

#[tokio::test]
async fn a_description_that_is_not_unicode_is_read_with_a_warning() {
    let api = Service::start();
    let text = |summary: &str| format!("openapi: 3.0.0\npaths: {{/x: {{get: {{summary: {summary}}}}}}}");
    let listed =
        async |saved: &[u8]| Scratch::new().write("api", saved).tollbridge(["api", "--json"]).run("tools").await;
    for (encoding, summary) in [(encoding_rs::WINDOWS_1252, "Größe"), (encoding_rs::GBK, "查询所有订单的详细信息")]
    {
        let output = listed(&encoding.encode(&text(summary)).0).await;
        assert_eq!(output.json()[0]["description"], summary);
        output.stderr.has("api is not Unicode").has(encoding.name());
    }
    let output = listed(&[text("Größe").as_bytes(), b" # caf\xe9"].concat()).await;
    assert_eq!(output.json()[0]["description"], "Größe");
    output.stderr.has("line 2 is not valid UTF-8");

    let mut client = serving(Scratch::new().write("api", text("a\u{7f}b")), &api, "api").await;
    assert_eq!(client.tool("get_x").await["description"], "a\u{fffd}b");
    refusal(text("a").encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>()).await.has("byte order mark");
}

#[tokio::test]
async fn a_schema_is_found_by_anchor_by_id_and_in_the_definitions_around_it() {
    let text = "
openapi: 3.1.0
paths:
  /x:
    post:
      requestBody:
        content:
          application/json:
            schema:
              $defs: {Own: {type: integer}}
              properties: {a: {$ref: '#/$defs/Own'}, b: {$ref: '#flag'}, c: {$ref: 'urn:example:list'}}
components: {schemas: {Flag: {$anchor: flag, type: boolean}, List: {$id: 'urn:example:list', type: array}}}
";
    let tool = serving_text(&Service::start(), text).await.tool("post_x").await;
    assert_eq!(
        ["a", "b", "c"].map(|name| &tool["inputSchema"]["properties"][name]["type"]),
        ["integer", "boolean", "array"]
    );
}

#[tokio::test]
async fn swagger_parameters_may_name_the_media_types() {
    let text = "
swagger: '2.0'
paths:
  /x:
    post:
      parameters:
        - {name: archive, in: body, schema: {type: string, format: binary}}
        - {name: Content-type, in: header, type: string, enum: [application/x-tar]}
        - {name: Accept, in: header, type: string, default: application/vnd.v2+json}
";
    let api = Service::start();
    serving_text(&api, text).await.call("post_x", json!({"body": {"text": "a"}})).await.ok();
    assert_eq!(api.last().header("content-type"), Some("application/x-tar"));
    api.last().header("accept").unwrap().has("application/vnd.v2+json");
}

#[tokio::test]
async fn references_that_multiply_are_refused() {
    let paths = (0..2000).map(|number| (format!("/{number}"), json!({"$ref": "#/shared"})));
    let mut description = with_paths(paths.collect());
    description["shared"] = json!({"get": {"description": "a".repeat(200_000)}});
    refusal(description.to_string()).await.has("references multiply");
}

/// An object whose 1,000 fields share a list of a megabyte.
fn with_long_lists(operation: &Value) -> Value {
    let fields = (0..1000).map(|number| (format!("field{number}"), json!({"$ref": "#/list"})));
    let mut description = with_paths(json!({"/x": {"post": operation}}));
    description["list"] = json!({"enum": (0..100).map(|number| format!("{number:10000}")).collect::<Vec<_>>()});
    description["body"] =
        json!({"content": {"application/json": {"schema": {"properties": fields.collect::<Value>()}}}});
    description
}

#[tokio::test]
async fn references_that_multiply_the_reading_of_one_operation_are_refused() {
    let description = with_long_lists(&json!({"requestBody": {"$ref": "#/body"}}));
    refusal(description.to_string()).await.has("references multiply the reading of one operation");
}

#[tokio::test]
async fn references_that_multiply_reading_and_leave_little_are_refused() {
    let operation = json!({"post": {"parameters": [{"name": "q", "in": "query", "schema": {"$ref": "#/list"}}]}});
    let mut description = with_long_lists(&json!({}));
    description["paths"] = (0..2000).map(|number| (format!("/{number}"), operation.clone())).collect();
    refusal(description.to_string()).await.has("references multiply the reading of the description");
}

#[tokio::test]
async fn a_tool_whose_reply_is_too_much_to_read_is_still_found_described_and_called() {
    let api = Service::start();
    let description = with_long_lists(&json!({"operationId": "count_stars", "responses": {"200": {"$ref": "#/body"}}}));
    let mut client = Scratch::new().described(&api, &description).args(["--mode", "search"]).stdio().open().await;
    assert_eq!(client.call("search_tools", json!({"query": "stars"})).await.json()[0]["name"], "count_stars");
    assert_eq!(client.call("describe_tool", json!({"name": "count_stars"})).await.json()["name"], "count_stars");
    client.call("call_write_tool", json!({"name": "count_stars"})).await.ok();
    assert_eq!(api.last().target, "/x");
}

#[tokio::test]
async fn a_server_whose_variables_multiply_is_left_open() {
    let mut description = with_paths(json!({"/x": {"get": {}}}));
    let variables = json!({"a": {"default": "a".repeat(10_000)}});
    description["servers"] =
        json!([{"url": format!("http://127.0.0.1:9/{}", "{a}".repeat(10_000)), "variables": variables}]);
    let command = Scratch::new().write_json("api", &description).tollbridge(["api"]);
    command.run("serve").await.failed(1).has("is not a whole HTTP URL");
}
