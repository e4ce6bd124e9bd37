//! Uploads from the folder that `--files` opens, and replies saved in it.

use std::fs;
use std::io::Write;
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::support::{Client, Command, Reply, Scratch, Service, Text};

/// `put_file {body}`, `attach {title?, files}`, `commit {changes: [{content}], meta?}`, `post_form {data}`,
/// `import_rows {body}` and `get_file {}`.
fn description() -> Value {
    let (file, bytes) = (json!({"type": "string", "format": "binary"}), json!({"type": "string", "format": "byte"}));
    let takes = |id: &str, media_type: &str, schema: Value| json!({"operationId": id, "requestBody": {"required": true, "content": {media_type: {"schema": schema}}}});
    let object = |properties: Value| json!({"type": "object", "properties": properties});
    let form = object(json!({"title": {"type": "string"}, "files": {"type": "array", "items": file}}));
    let changes = json!({"type": "array", "items": object(json!({"content": bytes}))});
    let commit = object(json!({"changes": changes, "meta": object(json!({"path": {"type": "string"}}))}));
    json!({"openapi": "3.0.3", "info": {"title": "Store", "version": "1"}, "paths": {
        "/file": {"put": takes("put_file", "application/octet-stream", file), "get": {"operationId": "get_file"}},
        "/attachments": {"post": takes("attach", "multipart/form-data", form)},
        "/commits": {"post": takes("commit", "application/json", commit)},
        "/form": {"post": takes("post_form", "application/x-www-form-urlencoded", object(json!({"data": bytes})))},
        "/rows": {"post": takes("import_rows", "text/csv", json!({"type": "string"}))},
    }})
}

struct Store {
    api: Service,
    scratch: Scratch,
}

impl Store {
    /// The folder holds `a.pdf`, which is several pieces long.
    fn new() -> Self {
        let scratch = Scratch::new();
        scratch.write("files/a.pdf", binary(500_001)).write_json("api.json", &description());
        Self { api: Service::start(), scratch }
    }

    fn command(&self, settings: &str) -> Command {
        self.scratch.configured(&self.api, &format!("files: files\n{settings}"))
    }

    async fn client(&self, settings: &str) -> Client {
        self.command(settings).stdio().open().await
    }

    fn saved(&self, path: &str) -> Vec<u8> {
        fs::read(self.scratch.path("files").join(path)).unwrap()
    }

    #[track_caller]
    fn assert_nothing_was_left(&self) {
        assert_eq!(names(&self.scratch.path("files")), ["a.pdf"]);
    }
}

fn binary(size: usize) -> Vec<u8> {
    b"%PDF-".iter().copied().chain((0..=250).cycle()).take(size).collect()
}

fn names(folder: &Path) -> Vec<String> {
    let mut names: Vec<_> =
        fs::read_dir(folder).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

fn handle_in(text: &str) -> &str {
    &text[text.find("res_").unwrap()..][..28]
}

#[tokio::test]
async fn a_path_stands_wherever_a_body_takes_a_file() {
    let (store, file, content) = (Store::new(), json!({"path": "a.pdf"}), binary(500_001));
    store.scratch.write("files/in/rows.csv", "a,b\r\n1,2\r\n").write("files/empty", "");
    let mut client = store.client("").await;

    client.call("put_file", json!({"body": file})).await.ok();
    assert!(store.api.last().body == content);
    assert_eq!(store.api.last().header("content-length"), Some("500001"));
    client.call("put_file", json!({"body": {"path": "./empty", "text": "", "handle": ""}})).await.ok();
    assert_eq!((store.api.last().body.len(), store.api.last().header("content-length")), (0, Some("0")));

    client.call("attach", json!({"title": "Two", "files": [{"path": "in/rows.csv"}, file]})).await.ok();
    let body = store.api.last().body;
    String::from_utf8_lossy(&body[..600])
        .has("filename=\"rows.csv\"\r\nContent-Type: text/csv\r\n\r\na,b\r\n1,2\r\n\r\n--")
        .has("filename=\"a.pdf\"\r\nContent-Type: application/pdf");
    assert!(memchr::memmem::find(&body, &[b"\r\n\r\n", &content[..], b"\r\n--"].concat()).is_some());

    let changes = json!([{"content": file}, {"content": "aGk="}, {"content": r#"{"path": "in/rows.csv"}"#}]);
    client.call("commit", json!({"changes": changes, "meta": file})).await.ok();
    let contents = [STANDARD.encode(&content), "aGk=".to_owned(), STANDARD.encode("a,b\r\n1,2\r\n")];
    assert!(store.api.last().json() == json!({"changes": contents.map(|it| json!({"content": it})), "meta": file}));

    client.call("post_form", json!({"data": file})).await.ok();
    assert!(store.api.last().form("data") == Some(STANDARD.encode(&content)));
    client.call("import_rows", json!({"body": {"path": "in/rows.csv"}})).await.ok();
    assert_eq!(store.api.last().body, "a,b\r\n1,2\r\n");
}

#[tokio::test]
async fn an_upload_is_sent_whole_again_after_a_redirect() {
    let store = Store::new();
    store.api.next(Reply::empty(307).header("location", "/elsewhere"));
    store.client("").await.call("put_file", json!({"body": {"path": "a.pdf"}})).await.ok();
    assert!(store.api.last().path() == "/elsewhere" && store.api.last().body == binary(500_001));
}

#[tokio::test]
async fn a_mapped_tool_uploads_and_saves() {
    let store = Store::new();
    store.scratch.write("m.yaml", "tools:\n  upload: {operation: put_file}\n");
    let mut client = store.command("").args(["-m", "m.yaml"]).stdio().open().await;
    let saved = client.call("upload", json!({"body": {"path": "a.pdf"}, "_save": "answer.json"})).await.json();
    assert!(store.api.last().body == binary(500_001));
    assert_eq!((&saved["size"], store.saved("answer.json")), (&json!(11), br#"{"ok":true}"#.to_vec()));
}

#[tokio::test]
async fn a_kept_result_can_be_uploaded_and_saved() {
    let (store, rows) = (Store::new(), (0..1000).map(|id| json!({"id": id})).collect::<Value>());
    let mut client = store.client("result_budget: 1000").await;
    store.api.next(Reply::json(&rows)).next(Reply::json(&rows));
    let whole = client.call("get_file", json!({})).await.texts().join("\n");
    let ids = client.call("get_file", json!({"_select": "[].id"})).await.texts().join("\n");
    let (whole, ids) = (handle_in(&whole), handle_in(&ids));

    client.call("put_file", json!({"body": {"handle": whole}})).await.ok();
    assert_eq!(store.api.last().json(), rows);
    client.call("put_file", json!({"body": {"handle": ids}})).await.ok();
    assert_eq!(store.api.last().json(), (0..1000).collect::<Value>());
    client.call("put_file", json!({"body": {"handle": "res_0"}})).await.error().has("expired");

    client.call("read_result", json!({"handle": whole, "save": "rows.json"})).await.ok();
    assert_eq!(store.saved("rows.json"), rows.to_string().as_bytes());
    client.call("read_result", json!({"handle": whole, "select": "[-1]", "save": "last.json"})).await.ok();
    assert_eq!(store.saved("last.json"), br#"{"id":999}"#);
    client.call("read_result", json!({"handle": whole, "offset": 5, "save": "b"})).await.error().has("`offset`");
}

#[tokio::test]
async fn a_reply_is_saved_as_it_came_even_past_the_limit_on_replies() {
    let (store, content) = (Store::new(), binary(2_500_000));
    let mut client = store.client("limits: {reply_size: 1000}").await;
    store.api.next(Reply::body("application/pdf", content.clone()));
    let saved = client.call("get_file", json!({"_save": "in/new/b.pdf"})).await.json();
    assert_eq!(saved, json!({"path": "in/new/b.pdf", "size": 2_500_000, "content_type": "application/pdf"}));
    assert!(store.saved("in/new/b.pdf") == content);

    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(b"caf\xe9\r\n").unwrap();
    store.api.next(Reply::body("text/csv; charset=latin1", gzip.finish().unwrap()).header("content-encoding", "gzip"));
    client.call("get_file", json!({"_save": "c.csv"})).await.ok();
    assert_eq!(store.saved("c.csv"), b"caf\xe9\r\n");

    client.call("get_file", json!({"_save": "ok.json", "_select": "ok"})).await.ok();
    assert_eq!(store.saved("ok.json"), b"true");
}

#[tokio::test]
async fn only_a_binary_reply_past_the_budget_is_saved_unasked() {
    let store = Store::new();
    let mut client = store.client("limits: {reply_size: 2MB}").await;
    let named = |size| {
        Reply::body("application/pdf", binary(size)).header("content-disposition", "attachment; filename=\"../.r.pdf\"")
    };
    store.api.next(named(100)).next(Reply::body("text/plain", "word ".repeat(300_000)));
    assert_eq!(client.call("get_file", json!({})).await.0["content"][0]["type"], "resource");
    client.call("get_file", json!({})).await.texts().join("\n").has("res_");
    store.assert_nothing_was_left();

    for (size, path) in [(100_000, "downloads/r.pdf"), (3_000_000, "downloads/r-2.pdf")] {
        store.api.next(named(size));
        assert_eq!(client.call("get_file", json!({})).await.json()["path"], path);
        assert!(store.saved(path) == binary(size));
    }

    store.api.next(Reply::body("image/png", [b"\x89PNG", &binary(100_000)[..]].concat()));
    let told = client.call("get_file", json!({})).await.texts().join("\n");
    told.has("downloads/file.png");
    assert_eq!(client.call("read_result", json!({"handle": handle_in(&told)})).await.0["content"][0]["type"], "image");
}

#[tokio::test]
async fn a_refused_path_sends_nothing() {
    let store = Store::new();
    store.scratch.write("private.txt", "private").write("files/.env", "private").write("files/sub/b.txt", "b");
    let outside = store.scratch.path("private.txt").to_string_lossy().replace('\\', "/");
    let mut refused = vec![("../private.txt", "leaves"), (&outside, "path"), (".env", "dot"), ("sub/.x/y", "dot")];
    refused.extend([("sub\\b.txt", "backslash"), ("sub/", "name a file"), ("a\0b", "control")]);
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("..", store.scratch.path("files/up")).unwrap();
        fs::create_dir(store.scratch.path("files/.git")).unwrap();
        std::os::unix::fs::symlink(".git", store.scratch.path("files/git")).unwrap();
        refused.extend([("up/private.txt", "leaves"), ("up/new/new.txt", "leaves"), ("git/config", "dot")]);
    }
    let mut client = store.client("limits: {file_size: 500000}").await;
    for (path, cause) in refused {
        client.call("put_file", json!({"body": {"path": path}})).await.error().has(cause);
        client.call("get_file", json!({"_save": path})).await.error().has(cause);
    }
    for (file, cause) in [
        (json!({"path": "sub/c.txt"}), "did you mean `b.txt`?"),
        (json!({"path": "sub"}), "not a regular file"),
        (json!({"path": "a.pdf"}), "limits.file_size"),
        (json!({"path": "sub/b.txt", "text": "other"}), "exactly one"),
    ] {
        client.call("put_file", json!({"body": file})).await.error().has(cause).lacks(".env");
    }
    client.call("get_file", json!({"_save": "a.pdf"})).await.error().has("exists");
    client.call("get_file", json!({"_save": "a.pdf/b"})).await.error().has("--files");
    assert_eq!(store.api.count(), 0);
}

#[tokio::test]
async fn a_download_that_fails_leaves_nothing() {
    let store = Store::new();
    let mut client = store.client("limits: {file_size: 1MB}\napis: {store: {$API, timeout: 2s}}").await;
    let zip = |size| Reply::body("application/zip", binary(size));
    for (reply, cause) in [
        (zip(1_000_001), "limits.file_size"),
        (zip(3_000_000).left_open(), "limits.file_size"),
        (zip(1000).left_open(), "stalled"),
        (zip(1000).header("content-encoding", "gzip"), "damaged"),
        (Reply::ok().status(404), "Nothing was saved"),
    ] {
        store.api.next(reply);
        let result = client.call("get_file", json!({"_save": "new/b.zip"})).await;
        assert!(result.is_error());
        result.texts().join("\n").has(cause);
        store.assert_nothing_was_left();
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_disk_that_takes_no_more_is_named_and_keeps_no_half_file() {
    let store = Store::new();
    store.api.next(Reply::body("application/zip", binary(3_000_000)));
    store.command("");
    let script = "trap '' XFSZ; ulimit -f 100; exec \"$0\" call -c tollbridge.yaml get_file _save=b.zip";
    let mut shell = tokio::process::Command::new("/bin/sh");
    shell.args(["-c", script, env!("CARGO_BIN_EXE_tollbridge")]).env_clear().current_dir(store.scratch.root());
    String::from_utf8(shell.output().await.unwrap().stderr).unwrap().has("--files").has("cannot be written to");
    store.assert_nothing_was_left();
}

#[tokio::test]
async fn a_credential_is_not_saved() {
    let store = Store::new();
    store.api.next(Reply::body("text/plain", "sent: the-api-key"));
    let mut client = store.command("").env("TOLLBRIDGE_AUTH", "the-api-key").stdio().open().await;
    client.call("get_file", json!({"_save": "echo.txt"})).await.texts().join("\n").has("credential was removed");
    assert_eq!(store.saved("echo.txt"), b"sent: [redacted]");
}

#[tokio::test]
async fn each_caller_over_http_has_a_folder_of_its_own() {
    let store = Store::new();
    let server = store.command("callers: {ann: {token: token-of-ann}, bob: {token: token-of-bob}}").http().await;
    let (mut ann, mut bob) =
        (server.client().bearer("token-of-ann").open().await, server.client().bearer("token-of-bob").open().await);
    ann.call("get_file", json!({"_save": "mine.json"})).await.ok();
    ann.call("put_file", json!({"body": {"path": "mine.json"}})).await.ok();
    for path in ["mine.json", "ann/mine.json", "../ann/mine.json", "a.pdf"] {
        bob.call("put_file", json!({"body": {"path": path}})).await.error();
    }
    bob.call("get_file", json!({"_save": "mine.json"})).await.ok();
    assert_eq!((store.saved("ann/mine.json"), store.api.count()), (store.saved("bob/mine.json"), 3));
}

#[tokio::test]
async fn files_are_offered_only_with_the_flag_and_a_refusal_names_it() {
    let store = Store::new();
    let mut client = store.scratch.configured(&store.api, "").stdio().open().await;
    Value::from(client.tools().await).to_string().lacks("save").lacks("files folder");
    for (tool, arguments) in [
        ("put_file", json!({"body": {"path": "a.pdf"}})),
        ("commit", json!({"changes": [{"content": {"handle": "res_1"}}]})),
        ("get_file", json!({"_save": "b"})),
        ("read_result", json!({"handle": "res_1", "save": "b"})),
    ] {
        client.call(tool, arguments).await.error().has("--files");
    }
    assert_eq!(store.api.count(), 0);

    let mut client = store.client("").await;
    for (tool, pointer) in [
        ("put_file", "/body/properties/path"),
        ("attach", "/files/items/properties/handle"),
        ("commit", "/changes/items/properties/content/properties/path"),
        ("get_file", "/_save"),
        ("read_result", "/save"),
    ] {
        assert!(client.tool(tool).await["inputSchema"]["properties"].pointer(pointer).is_some(), "{tool}");
    }
}

#[tokio::test]
async fn a_missing_folder_stops_the_start_and_one_with_a_credential_is_warned_of() {
    let store = Store::new();
    store.command("").args(["--files", "nowhere"]).run("serve").await.failed(1).has("--files").has("nowhere");
    store.scratch.write("files/key", "the-api-key");
    store
        .command("")
        .env("TOLLBRIDGE_AUTH_FILE", "files/key")
        .run("check")
        .await
        .stderr
        .has("files/key is in the folder");
}

#[tokio::test]
async fn an_approval_shows_the_file_and_holds_only_while_it_is_unchanged() {
    let store = Store::new();
    let scratch = store.scratch.clone();
    let client = store.command("confirm: [writes]").stdio().capabilities(json!({"elicitation": {}}));
    let answer = move |_: &Value| {
        fs::write(scratch.path("files/a.pdf"), "other").unwrap();
        json!({"action": "accept", "content": {"approve": true}})
    };
    let mut client = client.answering(answer).open().await;
    let result = client.call("attach", json!({"files": [{"path": "a.pdf"}], "_save": "b.json"})).await;
    client.asked[0].to_string().has("<the file a.pdf, 500001 bytes>").has("saved as b.json").lacks("%PDF");
    result.error().has("`a.pdf` changed");
    assert_eq!(store.api.count(), 0);
}

#[cfg(unix)]
#[tokio::test]
async fn a_dry_run_prints_commands_that_make_the_body_from_the_file() {
    let store = Store::new();
    store.scratch.write("files/it's $HOME.pdf", binary(1000));
    let changes = r#"changes:=[{"content": {"path": "it's $HOME.pdf"}}]"#;
    let printed = store.command("").args(["commit", changes, "--dry-run"]).run("call").await.ok();
    let (input, _) = printed.lacks("JVBER").split_once(" |\ncurl").unwrap();
    let made = std::process::Command::new("/bin/sh").args(["-c", input]).current_dir(store.scratch.root()).output();
    let made: Value = serde_json::from_slice(&made.unwrap().stdout).unwrap();
    assert_eq!((made, store.api.count()), (json!({"changes": [{"content": STANDARD.encode(binary(1000))}]}), 0));
}
