//! `tools`, `call` and `check`.

use serde_json::{Value, json};

use crate::support::{Command, Reply, Scratch, Service, Text, notes_description};

fn described(change: impl FnOnce(&mut Value)) -> Command {
    let mut description = notes_description();
    change(&mut description);
    Scratch::new().write_json("api.json", &description).tollbridge(["api.json"])
}

fn names(listed: &Value) -> Vec<&str> {
    listed.as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn each_commands_help_has_an_example() {
    for command in ["tools", "call", "check", "demo"] {
        Scratch::new().tollbridge(["--help"]).run(command).await.ok().has(&format!("\n  tollbridge {command}"));
    }
}

#[tokio::test]
async fn tools_are_listed_with_their_cost_and_need_no_server() {
    let table = described(|_| ()).args(["--exclude", "add_note"]).run("tools").await.ok();
    table.has("3 tools: ").has("tokens").lacks("add_note").lacks("\x1b");
    table
        .lines()
        .find(|line| line.starts_with("delete_note"))
        .unwrap()
        .has("destructive")
        .has("Delete a note for good");
}

#[tokio::test]
async fn tools_as_json_are_what_a_client_is_given() {
    let api = Service::start();
    let command = Scratch::new().notes(&api);
    let mut served = command.stdio().open().await.tools().await;
    served.retain(|tool| tool["name"] != "read_result");
    assert_eq!(command.args(["--json"]).run("tools").await.json(), json!(served));
}

#[tokio::test]
async fn a_search_shows_its_ranking() {
    let hits =
        described(|_| ()).args(["--search", "remove a note", "--limit", "2", "--json"]).run("tools").await.json();
    assert_eq!((names(&hits)[0], names(&hits).len()), ("delete_note", 2));
}

#[tokio::test]
async fn a_descriptions_text_cannot_drive_the_terminal() {
    let command = described(|description| {
        description["paths"]["/notes"]["get"]["summary"] = json!("List\x1b]0;title\x07\u{9b}2J");
        description["paths"]["/a\x1b[2J/{"] = json!({"get": {}});
    });
    for name in ["tools", "check"] {
        let output = command.clone().env("CLICOLOR_FORCE", "1").run(name).await;
        (output.stdout + &output.stderr).has("\x1b[1m").lacks("\x1b]").lacks("\x1b[2J").lacks("\x07").lacks("\u{9b}");
    }
}

#[tokio::test]
async fn a_closed_pipe_is_no_failure() {
    for (name, flags) in [("tools", &[][..]), ("tools", &["--json"]), ("check", &[])] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = described(|_| ()).args(flags.iter().copied());
        command = command.args(["--base-url", "http://127.0.0.1:9"]);
        let output = command.prepared(name).stdout(writer).spawn().unwrap().wait_with_output().await.unwrap();
        assert_eq!((output.status.code(), &*String::from_utf8_lossy(&output.stderr)), (Some(0), ""));
    }
}

#[tokio::test]
async fn a_call_prints_the_whole_reply_and_its_notes_apart() {
    let (api, long) = (Service::start(), json!(vec!["a note"; 20_000]));
    api.next(Reply::json(&long).header("link", "</notes?page=2>; rel=\"next\""));
    let output = Scratch::new().notes(&api).args(["list_notes", "limit=5"]).run("call").await;
    assert_eq!((output.json(), &*api.last().target), (long, "/notes?limit=5"));
    output.stderr.has("page=2").has("\"outcome\":\"ok\"");
}

#[tokio::test]
async fn a_call_uploads_a_file_and_passes_bytes_on() {
    let (api, scratch) = (Service::start(), Scratch::new());
    let upload = json!({"operationId": "put", "requestBody": {"content": {"image/*": {}}}});
    let command = scratch
        .write("a.png", b"\x89PNG\0")
        .described(&api, &json!({"openapi": "3.1.0", "paths": {"/": {"put": upload}}}));
    api.next(Reply::body("application/pdf", &b"%PDF\xff\x1b[0m"[..]));
    let output = command.args(["put", "body@=a.png"]).prepared("call").output().await.unwrap();
    assert_eq!(output.stdout, b"%PDF\xff\x1b[0m");
    assert_eq!((&api.last().body[..], api.last().header("content-type")), (&b"\x89PNG\0"[..], Some("image/png")));
}

#[tokio::test]
async fn one_file_will_do_for_a_list_of_files() {
    let (api, scratch) = (Service::start(), Scratch::new());
    let files = json!({"properties": {"files": {"type": "array", "items": {"type": "string", "format": "binary"}}}});
    let upload = json!({"operationId": "put", "requestBody": {"content": {"multipart/form-data": {"schema": files}}}});
    let command =
        scratch.write("a.txt", "hello").described(&api, &json!({"openapi": "3.0.3", "paths": {"/": {"put": upload}}}));
    command.args(["put", "files@=a.txt"]).run("call").await.ok();
    String::from_utf8_lossy(&api.last().body).has("filename=\"a.txt\"\r\nContent-Type: text/plain\r\n\r\nhello\r\n");
}

#[tokio::test]
async fn a_call_that_fails_says_why_and_exits_with_1() {
    let api = Service::answering(|_| Reply::json(&json!({"error": "no such note"})).status(404));
    let call = async |words: &str| Scratch::new().notes(&api).args(words.split(' ')).run("call").await;
    call("get_note id=1").await.failed(1).has("404").has("no such note");
    call("get_not id=1").await.failed(1).has("get_note");
    call("list_notes limit=0").await.failed(1).has("limit");
    call("get_note id=1 stray").await.failed(2).has("stray");
    assert_eq!(api.count(), 1);
}

#[tokio::test]
async fn a_call_passes_the_gate() {
    let (api, scratch) = (Service::start(), Scratch::new());
    let delete = scratch.configured(&api, "audit: audit.jsonl").args(["delete_note", "id=1"]);
    delete.clone().args(["--read-only"]).run("call").await.failed(1);
    delete.clone().args(["--confirm", "destructive"]).run("call").await.failed(1).has("terminal");
    assert_eq!(api.count(), 0);
    delete.run("call").await.ok();
    let outcome = |line: &str| serde_json::from_str::<Value>(line).unwrap()["outcome"].clone();
    assert_eq!(
        scratch.read("audit.jsonl").lines().map(outcome).collect::<Vec<_>>(),
        ["denied", "declined", "started", "ok"]
    );
}

#[tokio::test]
async fn a_dry_run_masks_credentials_and_sends_nothing_not_even_for_a_token() {
    let api = Service::start();
    let oauth = format!("{{client_id: me, client_secret: hidden-one, token_url: '{}/token'}}", api.url);
    let yaml =
        format!("apis: {{notes: {{$API, headers: {{X-Api-Key: two, X-Tenant: ours}}, auth: {{default: {oauth}}}}}}}");
    let command = Scratch::new().configured(&api, &yaml).args(["add_note", "text=it's", "--dry-run"]);
    let curl = command.run("call").await.ok();
    curl.has(&format!("curl -X POST {}/notes", api.url))
        .has(r#"--data-raw '{"text":"it'\''s"}'"#)
        .has("'X-Tenant: ours'");
    curl.has("'Authorization: Bearer REDACTED'").has("'X-Api-Key: REDACTED'");
    assert_eq!(api.count(), 0);
}

/// The shell is the judge of quoting. A function stands in for curl, and prints what it is given.
#[cfg(unix)]
#[tokio::test]
async fn a_dry_runs_command_gives_curl_the_very_bytes() {
    let (api, scratch) = (Service::start(), Scratch::new());
    let upload = json!({"operationId": "put", "requestBody": {"content": {"application/octet-stream": {}}}});
    let command = scratch.described(&api, &json!({"openapi": "3.1.0", "paths": {"/": {"put": upload}}}));
    let text = "it's $(false) `x` \\n é\n".as_bytes().to_vec();
    for (bytes, curl) in
        [((0..=255).chain(*b"\x0012\\c%s").collect(), "cat"), (text, "shift $(($# - 1)); printf %s \"$1\"")]
    {
        scratch.write("file", &bytes);
        let printed = command.clone().args(["put", "body@=file", "--dry-run"]).run("call").await.ok();
        let mut shell = tokio::process::Command::new("/bin/sh");
        let output = shell.args(["-c", &format!("curl() {{ {curl}; }}\n{printed}")]).output().await.unwrap();
        assert_eq!(output.stdout, bytes);
    }
}

#[tokio::test]
async fn check_passes_a_sound_description_and_fails_one_that_loses_an_operation() {
    let sound = described(|description| description["servers"] = json!([{"url": "http://127.0.0.1:9"}]));
    assert_eq!(sound.run("check").await.ok(), "4 tools, 0 errors, 0 warnings, 0 pieces of advice\n");
    let output = described(|description| description["paths"]["/broken/{id"] = json!({"get": {}})).run("check").await;
    output.failed(1);
    output.stdout.has("error: GET /broken/{id").has("4 tools, 1 error");
}

#[tokio::test]
async fn check_names_a_missing_credential_and_a_missing_server() {
    let command = described(|description| {
        description["components"]["securitySchemes"] = json!({"key": {"type": "apiKey", "in": "header", "name": "K"}});
        description["security"] = json!([{"key": []}]);
    });
    command.run("check").await.ok().has("TOLLBRIDGE_AUTH").has("warning: servers").has("--base-url");

    let scratch = Scratch::new();
    scratch
        .write_json("api.json", &notes_description())
        .write("c.yaml", "{apis: {a: {spec: api.json}}, audit: audit.jsonl}");
    let output = scratch.tollbridge(["-c", "c.yaml"]).run("check").await;
    output.failed(1);
    output.stdout.has("error: servers");
    assert!(!scratch.path("audit.jsonl").exists());
}

#[tokio::test]
async fn check_folds_findings_that_are_alike() {
    let command = described(|description| {
        (0..8).for_each(|number| description["paths"][format!("/bare{number}")] = json!({"get": {"responses": {}}}));
    });
    command.run("check").await.ok().has("/bare4").lacks("/bare5").has("3 more like these");
    command.args(["--all"]).run("check").await.ok().has("/bare7").lacks("more like these");
}

#[tokio::test]
async fn call_shows_the_keys_after_an_empty_selection_and_offers_no_handle() {
    let api = Service::start();
    api.next(Reply::json(&json!({"text": "hello"})));
    let output = Scratch::new().notes(&api).args(["get_note", "id=1", "_select=txt"]).run("call").await;
    output.stderr.has("{text}").lacks("read_result");
}

#[tokio::test]
async fn tools_warns_of_an_include_that_matches_nothing() {
    let output = Scratch::new().notes(&Service::start()).args(["--include", "get_nte"]).run("tools").await;
    output.stderr.has("did you mean `get_note`?");
}

#[tokio::test]
async fn tools_warns_of_a_parameter_that_was_left_out() {
    let description =
        json!({"openapi": "3.1.0", "paths": {"/x": {"get": {"parameters": [{"name": "q", "in": "query."}]}}}});
    let output = Scratch::new().described(&Service::start(), &description).run("tools").await;
    output.stderr.has("`tollbridge check` lists 1 warning");
}
