//! The configuration file, the flags and the log.

use serde_json::{Value, json};

use crate::support::{Command, Scratch, Service, Text, notes_description};

#[tokio::test]
async fn a_mistake_stops_the_start_and_says_where_and_what() {
    let api = Service::start();
    for (settings, causes) in [
        ("apis:\n  notes: {$API, readonly: true}", &["tollbridge.yaml:2:", "`readonly`", "`read_only`"][..]),
        ("apis: {notes: {$API, exclude: [delete_notes]}}", &["`delete_notes`", "`delete_note`"]),
        ("apis: {notes: {$API, exclude: ['method:delte']}}", &["`DELETE`"]),
        ("apis: {notes: {$API, timeout: soon}}", &["`soon`", "30s"]),
        ("apis: {notes: {$API, rate_limit: 10/w}}", &["`10/w`", "10/s"]),
        ("apis: {notes: {$API, headers: {X-Key: '${NEVER_SET}'}}}", &["NEVER_SET"]),
        ("apis: {notes: {$API, headers: {X-Key: “abc”}}}", &["`x-key`", "curly quote"]),
        ("apis: {notes: {timeout: 1s}}", &["`spec` or `mappings`"]),
        ("mode: direct\nmode: search", &["`mode`", "twice"]),
        ("apis: {notes: {$API, include: get_note}}", &["a list"]),
        ("callers: [ci]", &["keys with values"]),
        ("result_budget: [1]", &["a single value"]),
        ("jwt: {issuer: a, audience: b, jwks_url: 'http://127.0.0.1:9', resource: 'https://a/#b'}", &["#fragment"]),
        ("version: 2", &["newer tollbridge"]),
    ] {
        let message = Scratch::new().configured(&api, settings).run("serve").await.failed(1);
        for cause in causes {
            message.has(cause);
        }
    }
}

#[tokio::test]
async fn paths_are_relative_to_the_file_and_a_flag_beats_it() {
    let (configured, flagged, scratch) = (Service::start(), Service::start(), Scratch::new());
    scratch.write_json("etc/specs/api.json", &notes_description());
    scratch.write("etc/own.yaml", format!("apis: {{notes: {{spec: specs/api.json, base_url: '{}'}}}}", configured.url));
    let mut client = scratch.tollbridge(["-c", "etc/own.yaml", "--base-url", &flagged.url]).stdio().open().await;
    client.call("get_note", json!({"id": "1"})).await.ok();
    assert_eq!((configured.count(), flagged.count()), (0, 1));
}

#[tokio::test]
async fn a_variable_comes_from_the_environment_or_its_file_and_stays_text() {
    let (api, scratch) = (Service::start(), Scratch::new());
    let command = scratch
        .write("team", "blue\r\n")
        .configured(&api, "apis: {notes: {$API, headers: {X-A: '${A}', X-B: 'b-${B}'}}}");
    let mut client = command.env("A", "a', X-C: 'c").env("B_FILE", "team").stdio().open().await;
    client.call("get_note", json!({"id": "1"})).await.ok();
    let seen = api.last();
    assert_eq!(["x-a", "x-b", "x-c"].map(|name| seen.header(name)), [Some("a', X-C: 'c"), Some("b-blue"), None]);
}

#[tokio::test]
async fn a_blank_variable_counts_as_unset() {
    let (api, scratch) = (Service::start(), Scratch::new());
    let help = scratch.tollbridge(["--help"]).run("serve").await.ok();
    let of_flags =
        help.split(|c: char| !c.is_ascii_uppercase() && c != '_').filter(|word| word.starts_with("TOLLBRIDGE_"));
    let secrets =
        ["AUTH", "TOKEN", "ADMIN_TOKEN", "STATE_KEY", "AUDIT_KEY", "REDIS"].map(|name| format!("TOLLBRIDGE_{name}"));
    let names: Vec<_> = of_flags.map(str::to_owned).chain(secrets).collect();
    assert!(names.iter().any(|name| name == "TOLLBRIDGE_RATE_LIMIT"), "{names:?}");
    for blank in ["", " "] {
        let blanked = |command: Command, name: &String| command.env(name, blank).env(&format!("{name}_FILE"), blank);
        let command = names.iter().fold(scratch.notes(&api), blanked);
        command.stdio().open().await.call("get_note", json!({"id": "1"})).await.ok();
    }
}

#[tokio::test]
async fn a_blank_variable_gives_way_to_its_file() {
    let (api, scratch) = (Service::start(), Scratch::new());
    let command = scratch.write("team", "blue").configured(&api, "apis: {notes: {$API, headers: {X-A: '${A}${B}'}}}");
    let mut client = command.env("A", "").env("A_FILE", "team").env("B", "").stdio().open().await;
    client.call("get_note", json!({"id": "1"})).await.ok();
    assert_eq!(api.last().header("x-a"), Some("blue"));
}

#[tokio::test]
async fn a_blank_token_does_not_leave_a_server_open() {
    let (api, scratch) = (Service::start(), Scratch::new());
    let command = scratch.write("token", "\n").notes(&api).args(["--http", "127.0.0.1:0"]);
    command.clone().env("TOLLBRIDGE_TOKEN", "").run("serve").await.failed(1).has("TOLLBRIDGE_TOKEN").has("empty");
    command
        .env("TOLLBRIDGE_TOKEN_FILE", "token")
        .run("serve")
        .await
        .failed(1)
        .has("TOLLBRIDGE_TOKEN_FILE")
        .has("empty");
}

#[tokio::test]
async fn a_file_that_is_not_unicode_is_never_misread_in_silence() {
    let (api, scratch) = (Service::start(), Scratch::new());
    let mapping = "tools:\n  mine: {operation: get_note, fixed: {id: заметка}}\n";
    let command = scratch.notes(&api).args(["-m", "m.yaml", "mine"]);

    scratch.write("m.yaml", encoding_rs::WINDOWS_1251.encode(mapping).0);
    command.run("call").await.stderr.has("m.yaml is not Unicode").has("windows-1251");
    assert_eq!(api.last().path(), "/notes/%D0%B7%D0%B0%D0%BC%D0%B5%D1%82%D0%BA%D0%B0");

    scratch.write("m.yaml", [mapping.as_bytes(), b"# caf\xe9"].concat());
    command.run("call").await.failed(1).has("m.yaml: line 3 is not valid UTF-8");
    scratch.write("m.yaml", "tools: {}".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    command.run("call").await.failed(1).has("byte order mark");
}

#[tokio::test]
async fn bad_usage_exits_with_2() {
    Scratch::new().tollbridge([]).run("serve").await.failed(2).has("name a description");
    Scratch::new().tollbridge(["api.json", "--rate-limit", "fast"]).run("serve").await.failed(2).has("10/s");
}

#[tokio::test]
async fn a_port_in_use_is_named() {
    let api = Service::start();
    let taken = api.url.trim_start_matches("http://");
    Scratch::new().notes(&api).args(["--http", taken]).run("serve").await.failed(1).has(taken).has("in use");
}

#[tokio::test]
async fn a_json_log_has_one_object_a_line_with_the_record_inside() {
    let api = Service::start();
    let mut client = Scratch::new().notes(&api).args(["--log-format", "json"]).stdio().open().await;
    client.call("get_note", json!({"id": "1"})).await.ok();
    client.hang_up();
    assert_eq!(client.process().exited().await, Some(0));
    let lines: Vec<Value> = client.process().stderr().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!((&lines[0]["level"], &lines.last().unwrap()["call"]["tool"]), (&json!("info"), &json!("get_note")));
}

#[tokio::test]
async fn a_description_cannot_forge_a_log_line_or_drive_the_terminal() {
    let description = json!({"openapi": "3.0.0", "paths": {"/{\u{1b}[2J\naudit forged": {"get": {}}}});
    let mut client = Scratch::new().described(&Service::start(), &description).stdio().open().await;
    client.process().logged("it is not served").await.has(r"\u{1b}[2J\naudit forged");
}

#[tokio::test]
async fn one_anchor_may_be_used_many_times() {
    let settings = format!("confirm: [&writes destructive{}]", ", *writes".repeat(200));
    Scratch::new().configured(&Service::start(), &settings).stdio().open().await.tool("get_note").await;
}
