//! Credentials go where the security scheme says, and nowhere else.

use serde_json::{Value, json};

use crate::support::{Command, Reply, Scratch, Seen, Service, Text, notes_description};

/// The notes description with these schemes, of which all operations need `security`.
pub fn secured(schemes: &Value, security: &Value) -> Value {
    let mut description = notes_description();
    description["components"]["securitySchemes"] = schemes.clone();
    description["security"] = security.clone();
    description
}

fn key(location: &str, name: &str) -> Value {
    json!({"type": "apiKey", "in": location, "name": name})
}

fn http(scheme: &str) -> Value {
    json!({"type": "http", "scheme": scheme})
}

async fn sent(api: &Service, command: Command) -> Seen {
    command.stdio().open().await.call("list_notes", json!({})).await.ok();
    api.last()
}

#[tokio::test]
async fn keys_that_are_needed_together_each_go_to_their_place() {
    let api = Service::start();
    let schemes =
        json!({"app-id": key("header", "X-App"), "sig": key("query", "sig"), "session": key("cookie", "sid")});
    let command = Scratch::new()
        .described(&api, &secured(&schemes, &json!([{"app-id": [], "sig": [], "session": []}])))
        .env("TOLLBRIDGE_AUTH_APP_ID", " first-value\r\n")
        .env("TOLLBRIDGE_AUTH_SIG", "a+b&c=d/e")
        .env("TOLLBRIDGE_AUTH_SESSION", "sid=s%3Aabc==");
    let seen = sent(&api, command).await;
    assert_eq!(seen.header("x-app"), Some("first-value"));
    assert_eq!(seen.query("sig").unwrap(), "a+b&c=d/e");
    assert_eq!(seen.header("cookie"), Some("sid=s%3Aabc=="));
}

#[tokio::test]
async fn the_plain_variable_goes_to_the_scheme_that_most_operations_accept() {
    let api = Service::start();
    let mut description =
        secured(&json!({"admin": http("bearer"), "key": key("header", "X-Key")}), &json!([{"key": []}]));
    description["paths"]["/notes/{id}"]["delete"]["security"] = json!([{"admin": []}]);
    let command = Scratch::new().described(&api, &description).env("TOLLBRIDGE_AUTH", "plain-value");
    let mut client = command.stdio().open().await;
    client.call("list_notes", json!({})).await.ok();
    assert_eq!((api.last().header("x-key"), api.last().header("authorization")), (Some("plain-value"), None));
    client.call("delete_note", json!({"id": "1"})).await.ok();
    assert_eq!((api.last().header("x-key"), api.last().header("authorization")), (None, None));
}

#[tokio::test]
async fn bearer_schemes_win_a_tie_and_do_not_tie_where_they_are_interchangeable() {
    let api = Service::start();
    let schemes = json!({"login": http("basic"), "token": http("bearer"), "oauth": {"type": "oauth2", "flows": {}}});
    let description = secured(&schemes, &json!([{"login": []}, {"token": []}, {"oauth": []}]));
    let command = Scratch::new().described(&api, &description).env("TOLLBRIDGE_AUTH", "Bearer plain-value");
    assert_eq!(sent(&api, command).await.header("authorization"), Some("Bearer plain-value"));
}

#[tokio::test]
async fn a_tie_stops_the_start_until_the_other_scheme_has_its_own_variable() {
    let api = Service::start();
    let description =
        secured(&json!({"id": key("header", "X-Id"), "key": key("header", "X-Key")}), &json!([{"id": [], "key": []}]));
    let command = Scratch::new().described(&api, &description).env("TOLLBRIDGE_AUTH", "plain-value");
    command
        .run("serve")
        .await
        .failed(1)
        .has("TOLLBRIDGE_AUTH_ID (id: header X-Id), TOLLBRIDGE_AUTH_KEY")
        .lacks("plain-value");
    let seen = sent(&api, command.env("TOLLBRIDGE_AUTH_ID", "id-value")).await;
    assert_eq!((seen.header("x-id"), seen.header("x-key")), (Some("id-value"), Some("plain-value")));
}

#[tokio::test]
async fn a_credential_that_cannot_be_used_stops_the_start_and_is_not_repeated() {
    let api = Service::start();
    let command = Scratch::new().described(&api, &secured(&json!({"token": http("bearer")}), &json!([{"token": []}])));
    for (name, value, reason) in [
        ("TOLLBRIDGE_AUTH_TOKN", "some-value", "did you mean `token`"),
        ("TOLLBRIDGE_AUTH", "some-value\nX-Other: 1", "line break"),
        ("TOLLBRIDGE_AUTH", "“some-value”", "outside ASCII"),
        ("TOLLBRIDGE_AUTH_FILE", "absent.txt", "absent.txt"),
    ] {
        command.clone().env(name, value).run("serve").await.failed(1).has(name).has(reason).lacks("some-value");
    }
}

#[tokio::test]
async fn a_requirement_that_is_met_whole_beats_an_earlier_one_that_is_not() {
    let api = Service::start();
    let schemes = json!({"a": key("header", "X-A"), "b": key("header", "X-B"), "c": key("header", "X-C")});
    let command = Scratch::new().described(&api, &secured(&schemes, &json!([{}, {"a": [], "b": []}, {"c": []}])));
    let seen = sent(&api, command.env("TOLLBRIDGE_AUTH_A", "a-value").env("TOLLBRIDGE_AUTH_C", "c-value")).await;
    assert_eq!((seen.header("x-a"), seen.header("x-c")), (None, Some("c-value")));
}

#[tokio::test]
async fn the_configured_part_of_a_requirement_is_sent_with_one_warning() {
    let api = Service::answering(|_| Reply::empty(401));
    let description =
        secured(&json!({"a": key("header", "X-A"), "b": key("header", "X-B")}), &json!([{"a": [], "b": []}]));
    let mut client =
        Scratch::new().described(&api, &description).env("TOLLBRIDGE_AUTH_A", "a-value").stdio().open().await;
    for _ in 0..2 {
        client.call("list_notes", json!({})).await.error().has("also asks for TOLLBRIDGE_AUTH_B");
    }
    assert_eq!((api.count(), api.last().header("x-a")), (2, Some("a-value")));
    assert_eq!(client.process().kill().await.matches("only that part is sent").count(), 1);
}

#[tokio::test]
async fn only_an_operation_that_is_declared_public_goes_without() {
    let api = Service::start();
    let mut description = notes_description();
    description["components"]["securitySchemes"] = json!({"key": key("header", "X-Key")});
    description["paths"]["/notes"]["get"]["security"] = json!([]);
    let mut client =
        Scratch::new().described(&api, &description).env("TOLLBRIDGE_AUTH", "key-value").stdio().open().await;
    client.call("list_notes", json!({})).await.ok();
    assert_eq!(api.last().header("x-key"), None);
    client.call("get_note", json!({"id": "1"})).await.ok();
    assert_eq!(api.last().header("x-key"), Some("key-value"));
}

#[tokio::test]
async fn a_parameter_is_offered_only_while_no_credential_fills_it() {
    let api = Service::start();
    let command =
        Scratch::new().described(&api, &secured(&json!({"key": key("query", "limit")}), &json!([{"key": []}])));
    command.stdio().open().await.tool("list_notes").await["inputSchema"].to_string().has("\"limit\"");
    let mut client = command.env("TOLLBRIDGE_AUTH", "key-value").stdio().open().await;
    client.tool("list_notes").await["inputSchema"].to_string().lacks("\"limit\"");
}

#[tokio::test]
async fn a_401_names_the_setting_that_is_missing() {
    let (api, scratch) = (Service::answering(|_| Reply::empty(401)), Scratch::new());
    let command =
        scratch.described(&api, &secured(&json!({"my.key": key("header", "X-Key")}), &json!([{"my.key": []}])));
    command.stdio().open().await.call("list_notes", json!({})).await.error().has("TOLLBRIDGE_AUTH_MY_KEY");
    let mut client = scratch.configured(&api, "apis: {one: {$API}, two: {$API}}").stdio().open().await;
    client.call("two_list_notes", json!({})).await.error().has("apis.two.auth.my.key").lacks("TOLLBRIDGE_AUTH");
}

#[tokio::test]
async fn an_echoed_password_or_fixed_key_is_scrubbed_and_a_version_is_not() {
    let api = Service::answering(|seen| {
        let headers = ["authorization", "x-api-key", "x-version"].map(|name| seen.header(name));
        Reply::json(&json!({"headers": headers, "hint": "open-sesame is wrong"})).status(400)
    });
    let scratch = Scratch::new();
    scratch.write("headers.txt", "\u{feff}X-Api-Key: fixed-value\r\n\r\nX-Version: 2022-11-28\r\n");
    let command = scratch.described(&api, &secured(&json!({"login": http("basic")}), &json!([{"login": []}])));
    let mut client =
        command.args(["-H", "@headers.txt"]).env("TOLLBRIDGE_AUTH", "ann:open-sesame").stdio().open().await;
    let text = client.call("list_notes", json!({})).await.error();
    assert_eq!(api.last().header("authorization"), Some("Basic YW5uOm9wZW4tc2VzYW1l"));
    assert_eq!(api.last().header("x-api-key"), Some("fixed-value"));
    text.has("2022-11-28").lacks("open-sesame").lacks("YW5uOm9wZW4").lacks("fixed-value");
}

#[tokio::test]
async fn a_changed_file_counts_from_the_next_call_and_an_emptied_one_does_not() {
    let api = Service::answering(|seen| Reply::json(&json!({"got": seen.header("authorization")})));
    let scratch = Scratch::new();
    let command = scratch.write("token", "first-value\n").notes(&api).env("TOLLBRIDGE_AUTH_FILE", "token");
    let mut client = command.stdio().open().await;
    let utf16: Vec<_> = "\u{feff}third-value\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (content, token) in [(&b"other-value\n"[..], "other-value"), (b"", "other-value"), (&utf16, "third-value")] {
        std::fs::write(scratch.path("token"), content).unwrap();
        client.call("list_notes", json!({})).await.ok().lacks(token);
        assert_eq!(api.last().header("authorization").unwrap(), format!("Bearer {token}"));
    }
}

#[tokio::test]
async fn a_variable_beats_the_file_and_a_prefix_comes_from_the_file() {
    let api = Service::start();
    let command =
        Scratch::new().configured(&api, "apis: {notes: {$API, auth: {default: {value: file-value, prefix: token}}}}");
    assert_eq!(sent(&api, command.clone()).await.header("authorization"), Some("token file-value"));
    assert_eq!(
        sent(&api, command.env("TOLLBRIDGE_AUTH", "own-value")).await.header("authorization"),
        Some("Bearer own-value")
    );
}

#[tokio::test]
async fn a_description_behind_a_login_is_fetched_with_the_credential() {
    let description = secured(&json!({"login": http("basic")}), &json!([{"login": []}]));
    let api = Service::answering(move |seen| match (seen.header("authorization"), seen.path()) {
        (Some("Basic YW5uOm9wZW4tc2VzYW1l"), "/api.json") => Reply::json(&description),
        (Some("Basic YW5uOm9wZW4tc2VzYW1l"), _) => Reply::ok(),
        _ => Reply::empty(401).header("www-authenticate", "Basic realm=\"notes\""),
    });
    let command = Scratch::new().tollbridge([format!("{}/api.json", api.url).as_str()]);
    assert_eq!(sent(&api, command.env("TOLLBRIDGE_AUTH", "ann:open-sesame")).await.path(), "/notes");
}

#[tokio::test]
async fn a_description_on_another_origin_than_the_service_gets_no_credential() {
    let (api, docs) = (Service::start(), Service::answering(|_| Reply::empty(401)));
    let command = Scratch::new().tollbridge([&format!("{}/api.json", docs.url), "--base-url", &api.url]);
    command.env("TOLLBRIDGE_AUTH", "plain-value").run("serve").await.failed(1).has("401");
    assert!(docs.seen().iter().all(|seen| seen.header("authorization").is_none()));
}

const CALLERS: &str = "
callers:
  ann: {token: ann-token-value, auth: {default: ann-own-value}}
  bob: {token: bob-token-value}
";

#[tokio::test]
async fn a_caller_without_its_own_credential_is_never_given_the_shared_one() {
    let api = Service::start();
    let server = Scratch::new().configured(&api, CALLERS).env("TOLLBRIDGE_AUTH", "shared-value").http().await;
    server.client().bearer("ann-token-value").open().await.call("list_notes", json!({})).await.ok();
    assert_eq!(api.last().header("authorization"), Some("Bearer ann-own-value"));
    let mut bob = server.client().bearer("bob-token-value").open().await;
    bob.call("list_notes", json!({})).await.error().has("own credential");
    assert_eq!(api.count(), 1);
    server.logged("denied").await;
}

#[tokio::test]
async fn a_caller_who_is_refused_spends_none_of_the_apis_quota() {
    let api = Service::start();
    let scratch = Scratch::new();
    scratch.write(
        "m.yaml",
        "tools: {first: {description: The first note, steps: [{id: a, operation: get_note, arguments: {id: '1'}}]}}",
    );
    let server = scratch.configured(&api, CALLERS).args(["--rate-limit", "1/h", "-m", "m.yaml"]).http().await;
    for tool in ["list_notes", "first"] {
        server.client().bearer("bob-token-value").open().await.call(tool, json!({})).await.error();
    }
    server.client().bearer("ann-token-value").open().await.call("list_notes", json!({})).await.ok();
}

#[tokio::test]
async fn a_shared_key_goes_beside_the_callers_own_but_never_in_its_place() {
    let (api, scratch) = (Service::start(), Scratch::new());
    let mut description =
        secured(&json!({"app": key("header", "X-App"), "user": http("bearer")}), &json!([{"app": []}, {"user": []}]));
    description["paths"]["/notes/{id}"]["get"]["security"] = json!([{"app": [], "user": []}]);
    let yaml = "apis: {notes: {$API, auth: {app: shared-value, user: {from_header: X-User}}}}";
    let server = scratch.write_json("api.json", &description).configured(&api, yaml).http().await;
    let mut ann = server.client().header("x-user", "ann-own-value").open().await;
    ann.call("list_notes", json!({})).await.ok();
    assert_eq!((api.last().header("x-app"), api.last().header("authorization")), (None, Some("Bearer ann-own-value")));
    ann.call("get_note", json!({"id": "1"})).await.ok();
    assert_eq!((api.last().header("x-app"), api.last().header("x-user")), (Some("shared-value"), None));
    server.client().open().await.call("list_notes", json!({})).await.error().has("x-user");
    assert_eq!(api.count(), 2);
}

#[tokio::test]
async fn what_a_caller_sent_is_scrubbed_from_its_results_alone() {
    let api = Service::answering(|_| Reply::json(&json!({"text": "common-word"})));
    let server =
        Scratch::new().configured(&api, "apis: {notes: {$API, auth: {default: {from_header: X-Key}}}}").http().await;
    let mut ann = server.client().header("x-key", "common-word").open().await;
    ann.call("list_notes", json!({})).await.ok().lacks("common-word");
    server
        .client()
        .header("x-key", "bob-own-value")
        .open()
        .await
        .call("list_notes", json!({}))
        .await
        .ok()
        .has("common-word");
}

#[tokio::test]
async fn the_header_that_identifies_callers_cannot_be_sent_on() {
    let command = Scratch::new()
        .configured(&Service::start(), "apis: {notes: {$API, auth: {default: {from_header: Authorization}}}}");
    command.env("TOLLBRIDGE_TOKEN", "gate-token-value").run("serve").await.failed(1).has("never sent on");
}

#[tokio::test]
async fn with_several_apis_a_callers_credential_goes_to_the_one_that_it_names() {
    let api = Service::start();
    let yaml = "apis: {one: {$API}, two: {$API}}\ncallers: {ann: {token: ann-token-value, auth: {two: ann-own-value}}}";
    let server = Scratch::new().configured(&api, yaml).http().await;
    let mut ann = server.client().bearer("ann-token-value").open().await;
    for (tool, header) in [("one_list_notes", None), ("two_list_notes", Some("Bearer ann-own-value"))] {
        ann.call(tool, json!({})).await.ok();
        assert_eq!(api.last().header("authorization"), header);
    }
    Scratch::new().configured(&api, &yaml.replace("{two:", "{default:")).run("serve").await.failed(1).has("API.SCHEME");
}

#[tokio::test]
async fn a_dry_run_shows_the_prefix_that_is_sent() {
    let api = Service::start();
    for (auth, shown) in [
        ("'Token s3cret-value'", "Authorization: Token REDACTED"),
        ("{value: s3cret-value, prefix: 'Token token='}", "Authorization: Token token=REDACTED"),
        ("{file: key.txt}", "Authorization: Bot REDACTED"),
    ] {
        let yaml = format!("apis: {{notes: {{$API, auth: {{default: {auth}}}}}}}");
        let command = Scratch::new().write("key.txt", "Bot s3cret-value").configured(&api, &yaml);
        command.args(["list_notes", "--dry-run"]).run("call").await.ok().has(shown).lacks("s3cret");
    }
}
