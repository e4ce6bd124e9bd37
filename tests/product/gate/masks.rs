//! Masks, wherever a reply goes.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tollbridge::Bridge;

use super::{caller, one};
use crate::support::{Reply, Scratch, Service, Text, notes_description};

const MASK: &str = "mask: {fields: [email, '*_token'], patterns: ['\\w+@private\\.example']}\n";
const MAPPING: &str = r#"
tools:
  who:
    description: Who wrote it
    steps: [{id: all, operation: list_notes}]
    result: {template: "{{body.[0].name}} {{body.[0].Email}} {{headers.x-email}}"}
resources:
  all: {uri: "notes://all", operation: list_notes}
"#;

fn people(count: usize) -> Value {
    json!(vec![json!({"name": "Ann", "Email": "private", "note": "see bob@private.example"}); count])
}

#[tokio::test]
async fn a_mask_comes_before_everything_that_reads_a_reply() {
    let api = Service::answering(|seen| {
        let reply = Reply::json(&people(3000)).status(if seen.target.contains("bad") { 400 } else { 200 });
        reply.header("x-email", "private").header("location", "/u/bob%40private.example?reset_token=private")
    });
    let scratch = Scratch::new();
    let settings = format!("{MASK}apis: {{notes: {{$API, mappings: [m.yaml]}}}}");
    let command = scratch.write("m.yaml", MAPPING).configured(&api, &settings);
    let mut client = command.args(["--scripts"]).stdio().open().await;
    let trimmed = client.call("list_notes", json!({})).await.ok();
    let handle = &trimmed[trimmed.find("res_").unwrap()..][..28];
    let script = "const {headers, body} = await request('list_notes', {}); return [headers, body[2999]]";
    let bridge = Bridge::from_config(scratch.path("tollbridge.yaml")).await.unwrap();
    for text in [
        trimmed.clone(),
        client.call("get_note", json!({"id": "bad"})).await.error(),
        client.call("read_result", json!({"handle": handle, "select": "[-1]"})).await.ok(),
        client.call("run_read_script", json!({"code": script})).await.ok(),
        client.call("who", json!({})).await.ok(),
        client.result("resources/read", json!({"uri": "notes://all"})).await.to_string(),
        String::from_utf8_lossy(bridge.call("list_notes", ()).await.unwrap().body()).into_owned(),
    ] {
        text.has("Ann").has("[masked]").lacks("private");
    }
    trimmed.has("Location: /u/[masked]?reset_token=[masked]");
    let probe = json!({"_select": "length([?starts_with(Email, 'p')])"});
    assert_eq!(client.call("list_notes", probe).await.json(), 0);
}

#[tokio::test]
async fn a_callers_mask_adds_to_everyones() {
    let api = Service::answering(|_| Reply::json(&people(1)));
    let callers = "callers: {ann: {token: ann-token, mask: {fields: [name]}}, bob: {token: bob-token}}";
    let server = Scratch::new().configured(&api, &format!("{MASK}{callers}")).http().await;
    caller(&server, "ann").call("get_note", one()).await.ok().lacks("Ann").lacks("private");
    caller(&server, "bob").call("get_note", one()).await.ok().has("Ann").lacks("private");
}

#[tokio::test]
async fn a_kept_result_outlasts_a_reload_unless_the_mask_changes() {
    let (api, scratch) = (Service::answering(|_| Reply::json(&people(3000))), Scratch::new());
    let mut client = scratch.configured(&api, "mask: {fields: [name]}").stdio().open().await;
    let trimmed = client.call("list_notes", json!({})).await.ok();
    let read = json!({"handle": &trimmed[trimmed.find("res_").unwrap()..][..28], "select": "[-1]"});
    scratch.configured(&api, "mode: direct\nmask: {fields: [name]}");
    client.process().logged("reloaded").await;
    client.call("read_result", read.clone()).await.ok().has("private");
    scratch.configured(&api, MASK);
    client.process().logged_times("reloaded", 2).await;
    client.call("read_result", read).await.error().has("No result");
}

#[tokio::test]
async fn saved_text_is_masked_at_any_size_and_a_binary_file_is_streamed_as_it_is() {
    let (api, scratch) = (Service::start(), Scratch::new());
    let settings = format!("{MASK}files: files\nlimits: {{reply_size: 3MiB}}");
    let mut client = scratch.write("files/empty", "").configured(&api, &settings).stdio().open().await;
    let mut save = async |path: &str, reply: Reply| {
        api.next(reply);
        client.call("list_notes", json!({"_save": path})).await
    };
    let table = |rows: usize| Reply::body("text/csv", format!("id,email\n{}", "1,private\n".repeat(rows)));
    save("small.csv", table(1)).await.ok();
    assert_eq!(scratch.read("files/small.csv"), "id,email\n1,[masked]\n");
    save("large.csv", table(150_000)).await.ok();
    assert!(!scratch.read("files/large.csv").contains("private"));
    save("huge.csv", table(400_000)).await.error().has("reply_size");
    assert!(!scratch.path("files/huge.csv").exists());

    let pdf = |size: usize| Reply::body("application/pdf", vec![0; size]);
    for (path, size) in [("small.pdf", 9), ("huge.pdf", 4 << 20)] {
        assert_eq!(save(path, pdf(size)).await.json()["size"], size);
    }
    save("", pdf(2 << 20).header("content-disposition", "attachment; filename=bob@private.example.pdf"))
        .await
        .ok()
        .has("downloads/")
        .lacks("private");
}

#[tokio::test]
async fn a_placeholder_is_not_written_over_the_real_value() {
    let (api, scratch, mut description) = (Service::start(), Scratch::new(), notes_description());
    let file = json!({"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}});
    description["paths"]["/file"] = json!({"put": {"operationId": "put_file", "requestBody": {"content": file}}});
    scratch.write_json("api.json", &description).write("files/a.csv", "x".repeat(196_605) + "[masked]");
    let mut client = scratch.configured(&api, &format!("{MASK}files: files")).stdio().open().await;
    for (tool, arguments) in [
        ("add_note", json!({"text": "mail [masked]"})),
        ("add_note", json!({"text": "key [redacted]"})),
        ("add_note", json!({"text": BASE64_STANDARD.encode("a,[masked]\n")})),
        ("delete_note", json!({"id": "[masked]"})),
        ("put_file", json!({"body": {"path": "a.csv"}})),
    ] {
        client.call(tool, arguments).await.error().has("would replace the real one");
    }
    assert_eq!(api.count(), 0);
    client.call("get_note", json!({"id": "[masked]"})).await.ok();
    Scratch::new().notes(&api).args(["add_note", "text=[masked]"]).run("call").await.ok();
}

#[tokio::test]
async fn a_masked_link_is_not_followed() {
    let api = Service::answering(|_| Reply::json(&json!([1])).header("link", "<?page_token=b>; rel=next"));
    let mut client = Scratch::new().configured(&api, &format!("{MASK}scripts: true")).stdio().open().await;
    let code = "for await (const _ of pages('list_notes', {}));";
    client.call("run_read_script", json!({"code": code})).await.error().has("next page is masked");
    assert_eq!(api.count(), 1);
}
