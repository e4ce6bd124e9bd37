//! Descriptions that misstate their service, and what clients really send.

use serde_json::{Value, json};

use crate::support::{Client, Reply, Scratch, Service, Text};

fn description(version: &str, request: &str, mut operation: Value, schemas: Value) -> Value {
    let (method, path) = request.split_once(' ').unwrap();
    operation["operationId"] = "op".into();
    let mut description = json!({if version == "2.0" { "swagger" } else { "openapi" }: version});
    description["paths"][path][method] = operation;
    description["components"]["schemas"] = schemas;
    description
}

async fn serve(description: &Value) -> (Client, Service) {
    let api = Service::start();
    (Scratch::new().described(&api, description).stdio().open().await, api)
}

async fn serving(request: &str, operation: Value) -> (Client, Service) {
    serve(&description("3.0.3", request, operation, json!({}))).await
}

fn body(media_type: &str, schema: Value) -> Value {
    let mut operation = json!({"requestBody": {"required": true}});
    operation["requestBody"]["content"][media_type]["schema"] = schema;
    operation
}

fn json_body(schema: Value) -> Value {
    body("application/json", schema)
}

fn path_parameter(name: &str, mut parameter: Value) -> Value {
    (parameter["name"], parameter["in"]) = (name.into(), "path".into());
    json!({"parameters": [parameter]})
}

fn named(name: &str) -> Value {
    json!({"$ref": format!("#/components/schemas/{name}")})
}

fn file() -> Value {
    json!({"filename": "memo.txt", "text": "dear all"})
}

fn sent_text(api: &Service) -> String {
    String::from_utf8_lossy(&api.last().body).into_owned()
}

#[tokio::test]
async fn blanks_for_optional_values_are_left_out_at_any_depth_and_named() {
    let line = json!({"required": ["sku"], "properties": {"sku": {"type": "string"}, "count": {"type": "integer"}}});
    let mut operation = json_body(json!({"properties": {
        "memo": {"type": "string"},
        "rush": {"type": "boolean"},
        "discount": {"type": "number", "nullable": true},
        "limit": {"type": "integer", "nullable": true},
        "lines": {"items": line},
    }}));
    operation["parameters"] = json!([
        {"name": "sort", "in": "query", "schema": {"enum": ["up", "down"]}},
        {"name": "page", "in": "query", "schema": {"type": "integer", "nullable": true}},
    ]);
    let (mut client, api) = serving("post /x", operation).await;
    let arguments = json!({
        "sort": "", "page": "null", "memo": "", "rush": null, "discount": "", "limit": "null",
        "lines": [{"sku": "a", "count": ""}],
    });
    client.call("op", arguments).await.ok().has("`rush`, `lines[0].count`.").lacks("sort");
    assert_eq!(api.last().target, "/x");
    assert_eq!(api.last().json(), json!({"memo": "", "discount": null, "limit": null, "lines": [{"sku": "a"}]}));
    client.call("op", json!({"lines": [{"sku": null}]})).await.error().has("`lines[0].sku` cannot be null");
}

#[tokio::test]
async fn an_update_of_nothing_but_nulls_sends_them() {
    let fields = json!({"due": {"type": "string"}, "owner": {"properties": {"id": {"type": "integer"}}}});
    let (mut client, api) = serving("patch /x", json_body(json!({"properties": fields}))).await;
    for nulls in [json!({"due": null}), json!({"due": null, "owner": {"id": null}})] {
        client.call("op", nulls.clone()).await.ok().lacks("Left out");
        assert_eq!(api.last().json(), nulls);
    }
    client.call("op", json!({"due": null, "owner": {"id": 1}})).await.ok().has("`due`");
    assert_eq!(api.last().json(), json!({"owner": {"id": 1}}));
}

#[tokio::test]
async fn a_field_takes_null_where_a_text_says_what_null_does() {
    let mut operation = json_body(json!({"properties": {
        "link": {"type": "string", "description": "Set it to `null` to stop sharing."},
        "lead": {"type": "string"},
        "name": {"type": "string", "description": "Must not be null."},
        "size": {"type": "integer", "description": "The full size."},
    }}));
    operation["description"] = "Changes name and size. A null `lead` leaves it with none.".into();
    let (mut client, api) = serving("post /x", operation).await;
    client.call("op", json!({"link": null, "lead": null, "name": null, "size": null})).await.ok();
    assert_eq!(api.last().json(), json!({"link": null, "lead": null}));
}

#[tokio::test]
async fn a_bare_object_and_a_json_format_take_any_value() {
    let fields = json!({
        "node": named("JsonNode"),
        "map": {"additionalProperties": {"type": "object"}},
        "column": {"type": "string", "format": "jsonb"},
        "labels": {"type": "object", "additionalProperties": {"type": "string"}},
    });
    let schemas = json!({"JsonNode": {"type": "object"}});
    let (mut client, api) =
        serve(&description("3.0.3", "post /x", json_body(json!({"properties": fields})), schemas)).await;
    let values = json!({"node": [1], "map": {"a": 1, "b": null}, "column": {"c": true}});
    client.call("op", values.clone()).await.ok();
    assert_eq!(api.last().json(), values);
    client.call("op", json!({"node": "{\"a\":1}", "column": "{\"a\":1}"})).await.ok();
    assert_eq!(api.last().json(), json!({"node": {"a": 1}, "column": "{\"a\":1}"}));
    client.call("op", json!({"labels": 5})).await.error().has("`labels` must be an object");
}

#[tokio::test]
async fn what_the_service_fills_is_not_required_but_a_tag_is() {
    let fields = json!({
        "id": {"type": "integer", "description": "The key.<pk/>"},
        "state": {"allOf": [named("State")]},
        "kind": {"enum": ["task"], "default": "task"},
        "title": {"type": "string"},
        "parent": {"required": ["@odata.type"], "properties": {"@odata.type": {"type": "string"}}},
    });
    let operation = json_body(json!({"required": ["id", "state", "kind", "title"], "properties": fields}));
    let schemas = json!({"State": {"type": "string", "default": "open"}});
    let (mut client, api) = serve(&description("3.0.3", "post /x", operation, schemas)).await;
    assert_eq!(client.tool("op").await["inputSchema"]["required"], json!(["kind", "title"]));
    let given = json!({"kind": "task", "title": "t", "parent": {}});
    client.call("op", given.clone()).await.ok();
    assert_eq!(api.last().json(), given);
}

fn shapes(base: &Value) -> Value {
    let extending = |field: &str| json!({"allOf": [named("Shape"), {"properties": {field: {"type": "number"}}}]});
    json!({"Shape": base, "Disc": extending("radius"), "Square": extending("side")})
}

#[tokio::test]
async fn each_branch_shows_and_requires_its_value_wherever_the_discriminator_stands() {
    let discriminator =
        json!({"propertyName": "form", "mapping": {"round": "Disc", "boxy": "#/components/schemas/Square"}});
    let union = json!([named("Disc"), named("Square")]);
    let on_base = json!({"properties": {"form": {"type": "string"}}, "discriminator": discriminator});
    for (field, base) in [
        (json!({"oneOf": union, "discriminator": discriminator}), json!({"type": "object"})),
        (json!({"oneOf": union}), on_base.clone()),
        (named("Shape"), json!({"oneOf": union, "discriminator": discriminator})),
        (named("Shape"), on_base),
    ] {
        let operation = json_body(json!({"properties": {"shape": field}}));
        let (mut client, api) = serve(&description("3.0.3", "post /x", operation, shapes(&base))).await;
        let tool = client.tool("op").await;
        let branches = &tool["inputSchema"]["properties"]["shape"]["anyOf"];
        assert_eq!(branches[0]["properties"]["form"]["enum"], json!(["round"]), "{tool}");
        assert_eq!(branches[1]["properties"]["form"]["enum"], json!(["boxy"]), "{tool}");
        client.call("op", json!({"shape": {"side": 2}})).await.error().has("`shape.form` is required");
        client.call("op", json!({"shape": {"form": "boxy", "side": 2}})).await.ok();
        assert_eq!(api.last().json(), json!({"shape": {"form": "boxy", "side": 2}}));
    }
}

#[tokio::test]
async fn a_value_that_is_only_a_schemas_name_is_shown_and_not_enforced() {
    let mut schemas = shapes(&json!({"properties": {"form": {"type": "string"}}, "discriminator": "form"}));
    schemas["Square"]["x-ms-discriminator-value"] = "four-sided".into();
    schemas["Ring"] = json!({"allOf": [named("Disc")], "properties": {"hole": {"type": "number"}}});
    let (mut client, _api) = serve(&description("3.0.3", "post /x", json_body(named("Shape")), schemas)).await;
    client.tool("op").await.to_string().has(r#"usually \"Disc\""#).has(r#"usually \"Ring\""#).has(r#"["four-sided"]"#);
    client.call("op", json!({"body": {"form": "disc", "radius": 1}})).await.ok();
}

#[tokio::test]
async fn a_dynamic_reference_takes_the_anchor_of_the_schema_that_led_to_it() {
    let of = |kind: &str| json!({"$ref": "#/components/schemas/Batch", "$defs": {"item": {"$dynamicAnchor": "item", "type": kind}}});
    let batch = json!({"properties": {"all": {"items": {"$dynamicRef": "#item"}}}, "$defs": {"item": {"$dynamicAnchor": "item"}}});
    let schemas = json!({"Numbers": of("integer"), "Batch": batch, "Flags": of("boolean")});
    let fields = json!({"numbers": named("Numbers"), "flags": named("Flags"), "mixed": named("Batch")});
    let (mut client, _api) =
        serve(&description("3.1.0", "post /x", json_body(json!({"properties": fields})), schemas)).await;
    let tool = client.tool("op").await;
    let items = |name: &str| &tool["inputSchema"]["properties"][name]["properties"]["all"]["items"];
    assert_eq!(
        [items("numbers"), items("flags"), items("mixed")],
        [&json!({"type": "integer"}), &json!({"type": "boolean"}), &json!({})]
    );
}

#[tokio::test]
async fn a_file_goes_as_multipart_however_it_is_described() {
    let binary = json!({"type": "string", "format": "binary"});
    let with = |field: &Value| json!({"properties": {"doc": field}});
    let query =
        |schema: &Value| json!({"parameters": [{"name": "doc", "in": "query", "required": true, "schema": schema}]});
    let url = json!({"schema": with(&json!({"type": "string", "format": "uri"}))});
    for (operation, value) in [
        (json_body(with(&binary)), file()),
        (json_body(with(&json!({"type": "array", "items": binary}))), json!([file()])),
        (body("application/x-www-form-urlencoded", with(&binary)), file()),
        (body("multipart/form-data", with(&json!({}))), file()),
        (json!({"requestBody": {"content": {"application/json": url, "multipart/form-data": url}}}), file()),
        (query(&binary), file()),
        (query(&json!({"type": "array", "items": binary})), json!([file()])),
        (query(&with(&binary)), json!({"doc": file()})),
    ] {
        let (mut client, api) = serving("post /x", operation.clone()).await;
        client.call("op", json!({"doc": value})).await.ok();
        assert_eq!(api.last().target, "/x", "{operation}");
        api.last().header("content-type").unwrap().has("multipart/form-data");
        sent_text(&api).has("name=\"doc\"; filename=\"memo.txt\"").has("dear all");
    }
}

#[tokio::test]
async fn what_may_be_a_file_still_takes_what_it_is_described_as() {
    let form = json!({"schema": {"properties": {"site": {"type": "string", "format": "uri"}, "extra": {}}}});
    let operation = json!({"requestBody": {"content": {"application/json": form, "multipart/form-data": form}}});
    let (mut client, api) = serving("post /x", operation).await;
    let values = json!({"site": "https://example.com", "extra": {"text": "no file"}});
    client.call("op", values.clone()).await.ok();
    assert_eq!(api.last().json(), values);

    let (mut client, api) = serving("post /x", body("*/*", json!({}))).await;
    client.call("op", json!({"body": {"text": "no file"}})).await.ok();
    assert_eq!(api.last().json(), json!({"text": "no file"}));
    client.call("op", json!({"body": file()})).await.ok();
    assert_eq!((api.last().header("content-type"), sent_text(&api).as_str()), (Some("text/plain"), "dear all"));
}

#[tokio::test]
async fn a_repair_does_not_rename_arguments() {
    let title = json!({"type": "string"});
    let form = json!({"properties": {"title": title, "files[0]": {"type": "string", "contentEncoding": "binary"}}});
    let content = json!({"application/json": {"schema": {"properties": {"title": title}}}, "multipart/form-data": {"schema": form}});
    let (mut client, api) = serving("post /x", json!({"requestBody": {"content": content}})).await;
    client.call("op", json!({"title": "t"})).await.ok();
    assert_eq!(api.last().json(), json!({"title": "t"}));
}

#[tokio::test]
async fn an_optional_body_is_sent_empty_unless_that_could_change_the_meaning() {
    let options = json!({"properties": {"grace": {"type": "integer"}}});
    let closed = json!({"type": "object", "additionalProperties": false});
    for (request, schema, sent) in [
        ("post /x", &options, "{}"),
        ("post /x", &closed, "{}"),
        ("post /x", &json!({"type": "array"}), ""),
        ("get /x", &options, ""),
        ("delete /x", &options, ""),
    ] {
        let mut operation = json_body(schema.clone());
        operation["requestBody"]["required"] = false.into();
        operation["parameters"] = json!([{"name": "dryRun", "in": "query"}]);
        let (mut client, api) = serving(request, operation).await;
        client.call("op", json!({})).await.ok();
        assert_eq!(sent_text(&api), sent, "{request} {schema}");
    }
}

#[tokio::test]
async fn only_a_version_header_gets_its_default() {
    let header = |name| json!({"name": name, "in": "header", "schema": {"type": "string", "default": "7"}});
    let names = ["X-Api-Version", "X-Page-Size", "If-Version"];
    let (mut client, api) = serving("get /x", json!({"parameters": names.map(header)})).await;
    client.call("op", json!({})).await.ok();
    let seen = api.last();
    assert_eq!(names.map(|name| seen.header(name)), [Some("7"), None, None]);
    client.call("op", json!({"X-Api-Version": "8"})).await.ok();
    assert_eq!(api.last().header("X-Api-Version"), Some("8"));
}

#[tokio::test]
async fn a_path_value_is_encoded_once_as_its_service_reads_it_and_cannot_climb() {
    let encoded = json!({"description": "The ID or URL-encoded path of the group"});
    let twice = json!({"description": "Its name. With a slash, URL encode it twice."});
    let pattern = |pattern| json!({"schema": {"type": "string", "pattern": pattern}});
    for (path, parameter, given, sent) in [
        ("/g/{v}", encoded.clone(), vec!["a/b c", "a%2Fb%20c", "a%2fb c"], "/g/a%2Fb%20c"),
        ("/g/{v}", encoded, vec!["100%"], "/g/100%25"),
        ("/g/{v}", twice, vec!["a/b", "a%2Fb", "a%252Fb"], "/g/a%252Fb"),
        ("/g/{v}", json!({"description": "Do not URL-encode it."}), vec!["a%2Fb"], "/g/a%252Fb"),
        ("/v1/{v}:run", pattern("jobs/[^/]+"), vec!["jobs/a b", "/jobs/a b"], "/v1/jobs/a%20b:run"),
        ("/v1/{v}", pattern("[^/]+"), vec!["a/b"], "/v1/a%2Fb"),
        ("/v1/{v}", pattern("arn:.*/.*"), vec!["arn:a/b"], "/v1/arn%3Aa%2Fb"),
        ("/{v}/tags", json!({"x-ms-skip-url-encoding": true}), vec!["/s/1", "s/1"], "/s/1/tags"),
        ("/Users('{v}')", json!({}), vec!["O'Hara"], "/Users('O%27%27Hara')"),
        ("/g/{v}/(-/)epics(.:format)", json!({}), vec!["1"], "/g/1/epics"),
        ("/g/(ref/{v}/)run", json!({}), vec!["1"], "/g/ref/1/run"),
        ("/maven/*v/jar", json!({}), vec!["a/b"], "/maven/a/b/jar"),
    ] {
        let (mut client, api) = serving(&format!("get {path}"), path_parameter("v", parameter)).await;
        for value in &given {
            client.call("op", json!({"v": value})).await.ok();
            assert_eq!(api.last().target, sent, "{value}");
        }
        for climbing in ["jobs/../x", "/..", "/"] {
            client.call("op", json!({"v": climbing})).await.error();
        }
        assert_eq!(api.count(), given.len());
    }
    let (mut client, api) = serving("get /g/{v}", path_parameter("v", json!({"description": "URL-encoded"}))).await;
    for hidden in ["%2e%2e", "a%2F%2E%2E", "%252e%252e", "%2F", "%20"] {
        client.call("op", json!({"v": hidden})).await.error();
    }
    assert_eq!(api.count(), 0);
}

#[tokio::test]
async fn only_a_read_of_a_folder_takes_an_empty_path() {
    for (request, name, is_sent) in
        [("get /t/{dirPath}", "dirPath", true), ("get /t/{id}", "id", false), ("delete /t/{path}", "path", false)]
    {
        let (mut client, api) = serving(request, path_parameter(name, json!({}))).await;
        assert_eq!(client.call("op", json!({name: ""})).await.is_error(), !is_sent, "{request}");
        assert_eq!(api.seen().first().map(|seen| seen.target.as_str()), is_sent.then_some("/t/"));
    }
}

#[tokio::test]
async fn an_empty_path_does_not_reach_an_excluded_operation() {
    let mut description = description("3.0.3", "get /t/{path}", path_parameter("path", json!({})), json!({}));
    description["paths"]["/t"] = json!({"get": {"operationId": "top"}});
    let api = Service::start();
    let mut client = Scratch::new().described(&api, &description).args(["--exclude", "top"]).stdio().open().await;
    client.call("op", json!({"path": ""})).await.error();
    assert_eq!(api.count(), 0);
}

#[tokio::test]
async fn several_body_parameters_make_one_object() {
    let parameters = json!([
        {"name": "data", "in": "body", "schema": {"properties": {"title": {"type": "string"}}}},
        {"name": "seats", "in": "body", "required": true, "type": "integer"},
        {"name": "place", "in": "body", "schema": {"properties": {"town": {"type": "string"}}}},
    ]);
    let (mut client, api) = serve(&description("2.0", "post /x", json!({"parameters": parameters}), json!({}))).await;
    client.call("op", json!({"title": "t"})).await.error().has("`seats` is required");
    client.call("op", json!({"title": "t", "seats": "2", "place": {"town": "Ely"}})).await.ok();
    assert_eq!(api.last().json(), json!({"title": "t", "seats": 2, "place": {"town": "Ely"}}));
}

#[tokio::test]
async fn an_xml_body_shows_its_elements() {
    let fields = json!({
        "id": {"type": "integer", "xml": {"attribute": true}},
        "code": {"enum": ["a", "b"]},
        "tags": {"type": "array", "xml": {"wrapped": true}, "items": {"type": "string", "xml": {"name": "tag"}}},
    });
    let schemas = json!({"Order": {"xml": {"prefix": "o", "namespace": "urn:o"}, "properties": fields}});
    let (mut client, _api) = serve(&description("3.0.3", "post /x", body("text/xml", named("Order")), schemas)).await;
    let tool = client.tool("op").await;
    tool["inputSchema"]["properties"]["body"]["description"]
        .as_str()
        .unwrap()
        .has(r#"<o:Order xmlns:o="urn:o" id="integer"><code>a|b</code><tags><tag>string</tag>…</tags></o:Order>"#);
}

#[tokio::test]
async fn json_lines_take_a_list_or_the_text() {
    let line = json!({"properties": {"level": {"type": "integer"}}});
    for schema in [json!({"type": "array", "items": line}), line] {
        let (mut client, api) = serving("post /x", body("application/jsonl", schema)).await;
        client.tool("op").await.to_string().has("level");
        let text = "{\"level\":1}\n{}\n";
        for given in [json!([{"level": "1"}, {}]), json!("[{\"level\": 1}, {}]"), json!(text)] {
            client.call("op", json!({"body": given})).await.ok();
            assert_eq!(sent_text(&api), text);
        }
    }
}

#[tokio::test]
async fn the_fields_that_are_given_choose_the_media_type() {
    let only = |name: &str| json!({"schema": {"required": [name], "properties": {name: {"type": "string"}}}});
    let content = json!({"application/json": only("url"), "application/x-www-form-urlencoded": only("code")});
    let (mut client, api) = serving("post /x", json!({"requestBody": {"required": true, "content": content}})).await;
    let groups = "application/json takes `url` (required); application/x-www-form-urlencoded takes `code` (required)";
    client.tool("op").await.to_string().has(groups);
    client.call("op", json!({"code": "c"})).await.ok();
    assert_eq!(sent_text(&api), "code=c");
    client.call("op", json!({"url": "u", "code": "c"})).await.error().has("do not go together").has(groups);
}

#[tokio::test]
async fn declared_reply_headers_are_shown_but_for_noise_and_cookies() {
    let headers = json!({"X-Csrf-Token": {}, "X-Total": {}, "X-RateLimit-Limit": {}, "Set-Cookie": {}});
    let (mut client, api) = serving("get /x", json!({"responses": {"200": {"headers": headers}}})).await;
    let sent = [
        ("x-csrf-token", "abc"),
        ("x-total", "9"),
        ("x-ratelimit-limit", "50"),
        ("set-cookie", "s=1"),
        ("x-node", "n4"),
    ];
    api.next(sent.iter().fold(Reply::ok(), |reply, (name, value)| reply.header(name, value)));
    assert_eq!(client.call("op", json!({})).await.texts()[1], "X-Total: 9\nX-Csrf-Token: abc");
}

#[tokio::test]
async fn html_is_stripped_from_a_tools_texts() {
    let mut operation = json_body(json!({"properties": {"a": {"description": "<b>Bold</b> &lt;id&gt;"}}}));
    operation["description"] = "<p>Adds <i>one</i>.</p>".into();
    operation["parameters"] = json!([{"name": "q", "in": "query", "description": "First<br/>then <name>"}]);
    let tool = serving("post /x", operation).await.0.tool("op").await;
    assert_eq!(tool["description"], "Adds one.");
    assert_eq!(tool["inputSchema"]["properties"]["a"]["description"], "Bold <id>");
    assert_eq!(tool["inputSchema"]["properties"]["q"]["description"], "First\nthen <name>");
}

#[tokio::test]
async fn check_counts_the_operations_of_each_repair() {
    let operation = json_body(json!({"properties": {"value": {"type": "object"}}}));
    let paths = json!({"/a": {"post": operation, "put": operation}, "/b/(-/)c": {"get": {}}});
    let description = json!({"openapi": "3.0.3", "paths": paths});
    let report = Scratch::new().described(&Service::start(), &description).run("check").await.ok();
    report.has("repaired: 2 operations: a nested schema that says only `type: object` takes any value (post_a, put_a)");
    report.has("repaired: 1 operation: the brackets");
    assert_eq!(report.matches("repaired:").count(), 2);
}

#[tokio::test]
async fn check_lists_the_posts_that_look_like_reads_as_a_flag_that_works() {
    let operations = [
        ("/orders/search", "orders"),
        ("/a", "OrdersController_findAll"),
        ("/b", "getRun"),
        ("/v1/books:batchGet", "books"),
        ("/c", "get_or_create"),
        ("/filter", "create_filter"),
        ("/notices/read", "notices_read"),
    ];
    let paths: Value = operations.iter().map(|(path, id)| (*path, json!({"post": {"operationId": id}}))).collect();
    let (api, description) = (Service::start(), json!({"openapi": "3.1.0", "paths": paths}));
    let command = || Scratch::new().described(&api, &description).args(["--read-only"]);
    let report = command().run("check").await.ok();
    let listed = report.lines().find_map(|line| line.split_once("--reads ")).unwrap().1;
    assert_eq!(listed, "orders,OrdersController_findAll,getRun,books");
    command().args(["--reads", listed]).run("check").await.ok().has("4 tools").lacks("--reads");
}

#[tokio::test]
async fn a_string_body_that_is_said_to_be_a_json_object_takes_one() {
    for (text, given, sent) in [
        ("A JSON object with the keys to add", json!({"a": 1}), r#"{"a":1}"#),
        ("A JSON list of names", json!("[1]"), "[1]"),
        ("A JSON object in a string", json!("{}"), r#""{}""#),
        ("The new title", json!("[1]"), r#""[1]""#),
    ] {
        let mut operation = json_body(json!({"type": "string"}));
        operation["requestBody"]["description"] = text.into();
        let (mut client, api) = serving("put /x", operation).await;
        client.call("op", json!({"body": given})).await.ok();
        assert_eq!(sent_text(&api), sent);
    }
}

#[tokio::test]
async fn a_form_field_that_is_a_file_by_its_format_or_name_takes_a_file_or_its_text() {
    for (name, schema) in
        [("sheet", json!({"type": "string", "format": "text/csv"})), ("file", json!({"type": "string"}))]
    {
        let (mut client, api) =
            serving("post /x", body("multipart/form-data", json!({"properties": {name: schema}}))).await;
        client.call("op", json!({name: file()})).await.ok();
        sent_text(&api).has("filename=\"memo.txt\"").has("dear all");
        client.call("op", json!({name: "plain"})).await.ok();
        sent_text(&api).has("plain").lacks("filename");
    }
}

#[tokio::test]
async fn a_form_that_is_described_as_a_list_takes_a_file_where_the_operation_speaks_of_one() {
    let mut operation = json_body(json!({"type": "array", "items": {"type": "integer"}}));
    operation["requestBody"]["content"]["multipart/form-data"] =
        operation["requestBody"]["content"]["application/json"].clone();
    let upload = json!({"body": {"file": file()}});
    serving("post /x", operation.clone()).await.0.call("op", upload.clone()).await.error().has("must be an array");

    operation["description"] = "Imports tasks, from JSON or from a file.".into();
    let (mut client, api) = serving("post /x", operation).await;
    client.call("op", upload).await.ok();
    sent_text(&api).has("name=\"file\"; filename=\"memo.txt\"");
    client.call("op", json!({"body": [1]})).await.ok();
    assert_eq!(sent_text(&api), "[1]");
}
