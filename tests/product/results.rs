//! What a model gets of a reply: selection, trimming, reading on, summaries and structured content.

use serde_json::{Value, json};

use crate::support::{Client, LEGACY, MODERN, Reply, Scratch, Service, Text, ToolResult, notes_description};

fn rows() -> Value {
    json!({"items": (0..3000).map(|id| json!({"id": id, "text": "word ".repeat(20)})).collect::<Value>(), "next": "z"})
}

fn large_api() -> Service {
    Service::answering(|_| Reply::json(&rows()))
}

async fn list(client: &mut Client) -> ToolResult {
    client.call("list_notes", json!({})).await
}

fn handle(result: &ToolResult) -> String {
    let text = result.texts().concat();
    text[text.find("res_").unwrap()..].chars().take_while(|letter| *letter != '"' && *letter != '.').collect()
}

#[tokio::test]
async fn a_large_reply_is_read_to_its_end_with_one_request() {
    let api = large_api();
    let mut client = Scratch::new().notes(&api).stdio().open().await;
    let start = list(&mut client).await;
    assert!(start.ok().has("items has 3000 items").len() <= 48_000);
    assert_eq!(start.json()["next"], "z");

    let mut items = start.json()["items"].as_array().unwrap().clone();
    while items.len() < 3000 {
        let asked = json!({"handle": handle(&start), "select": "items", "offset": items.len().to_string()});
        items.extend_from_slice(client.call("read_result", asked).await.json().as_array().unwrap());
    }
    assert_eq!((&json!(items), api.count()), (&rows()["items"], 1));
}

#[tokio::test]
async fn a_bad_selection_or_handle_is_explained_and_sends_nothing() {
    let api = Service::start();
    let mut client = Scratch::new().notes(&api).stdio().open().await;
    client.call("add_note", json!({"text": "a", "_select": "items[["})).await.error().has("`_select` is not valid");
    client.call("read_result", json!({"handle": "res_0", "select": "a b"})).await.error().has("`select` is not valid");
    client.call("read_result", json!({"handle": "res_0"})).await.error().has("may have expired");
    client.call("read_result", json!({"handle": "res_0", "offset": -1})).await.error().has("offset");
    client.call("read_result", json!({"handle": "res_0", "ofset": 1})).await.error().has("offset");
    assert_eq!(api.count(), 0);
}

#[tokio::test]
async fn a_write_whose_selection_explodes_is_still_on_record_as_done() {
    let api = Service::start();
    let server = Scratch::new().notes(&api).http().await;
    let mut client = server.client().open().await;
    let stopped = client.call("add_note", json!({"text": "a", "_select": (["[@,@]"; 40].join("|"))})).await;
    stopped.error().has("stopped at the limit").has("The call itself succeeded");
    assert_eq!(server.get("/admin/calls").await.json()[0]["outcome"], "ok");
    assert_eq!(client.call("read_result", json!({"handle": handle(&stopped)})).await.json(), json!({"ok": true}));
}

#[tokio::test]
async fn a_kept_result_is_its_callers_whatever_the_policy_or_session() {
    let api = large_api();
    let callers = "callers: {ann: {token: token-of-ann, allow: [list_notes]}, bob: {token: token-of-bob}}";
    let server = Scratch::new().configured(&api, callers).http().await;
    let start = list(&mut server.client().bearer("token-of-ann").open().await).await;
    let asked = json!({"handle": handle(&start), "select": "next"});
    let client = |token| server.client().revision(MODERN).bearer(token);
    client("token-of-bob").call("read_result", asked.clone()).await.error().has("No result with this handle");
    assert_eq!(client("token-of-ann").call("read_result", asked).await.json(), "z");
}

#[tokio::test]
async fn the_oldest_result_makes_room() {
    let api = large_api();
    let mut client = Scratch::new().configured(&api, "limits: {kept_size: 1000000}").stdio().open().await;
    let mut results = Vec::new();
    for _ in 0..3 {
        results.push(list(&mut client).await);
    }
    for (result, is_gone) in results.iter().zip([true, false, false]) {
        assert_eq!(client.call("read_result", json!({"handle": handle(result)})).await.is_error(), is_gone);
    }
}

#[tokio::test]
async fn a_summary_takes_the_place_of_the_body_and_keeps_the_handle() {
    let api = large_api();
    let server = Scratch::new().configured(&api, "summarize: {}").http().await;
    let mut texts = ["Three thousand notes.", " "].into_iter();
    let answer =
        move |_: &Value| json!({"role": "assistant", "model": "m", "content": {"type": "text", "text": texts.next()}});
    let mut client = server.client().capabilities(json!({"sampling": {}})).answering(answer).open().await;

    let summary = list(&mut client).await;
    assert_eq!(summary.texts()[0], "Three thousand notes.");
    client.asked[0]["params"]["messages"][0]["content"]["text"]
        .as_str()
        .unwrap()
        .has(r#""id":1000,"#)
        .has("3000 items");
    assert_eq!(client.call("read_result", json!({"handle": handle(&summary)})).await.json()["next"], "z");
    assert_eq!(list(&mut client).await.json()["next"], "z", "without an answer, the result is trimmed");

    let counts = json!({"requested": 2, "completed": 1, "failed": 1, "warned": 0, "dropped": 0, "refused": 0});
    assert_eq!(server.get("/admin/runtime/mcp").await.json()["sampling"], counts);
}

#[tokio::test]
async fn the_policy_decides_for_a_client_that_cannot_be_asked() {
    let api = large_api();
    for (policy, counter) in [("warn", "warned"), ("drop", "dropped"), ("error", "refused")] {
        let server =
            Scratch::new().configured(&api, &format!("summarize: {{without_sampling: {policy}}}")).http().await;
        let mut client = server.client().revision(MODERN).capabilities(json!({"sampling": {}}));
        let result = list(&mut client).await;
        assert_eq!(result.is_error(), policy == "error");
        client.call("read_result", json!({"handle": handle(&result)})).await.ok();
        assert_eq!(server.get("/admin/runtime/mcp").await.json()["sampling"][counter], 1);
        if policy == "warn" {
            server.logged("offers no sampling").await;
        }
    }
}

#[tokio::test]
async fn whatever_the_service_sends_fits_the_output_schema() {
    let api = Service::start();
    let mut client = Scratch::new().notes(&api).args(["--structured"]).stdio().open().await;
    let schema = client.tool("get_note").await["outputSchema"].take();
    assert_eq!(schema["properties"]["text"], json!({"description": "string"}));
    let strays = [
        Reply::json(&json!({"id": null, "text": [1]})),
        Reply::json(&json!([1])),
        Reply::json(&rows()),
        Reply::body("text/html", "<p>"),
        Reply::body("application/pdf", "%PDF-"),
        Reply::empty(204),
    ];
    for stray in strays {
        api.next(stray);
        let result = client.call("get_note", json!({"id": "1"})).await;
        assert!(jsonschema::is_valid(&schema, &result.0["structuredContent"]), "{result:?}");
    }
}

#[tokio::test]
async fn an_etag_is_shown_only_where_it_can_be_sent_back() {
    let api = Service::answering(|_| Reply::ok().header("etag", "\"v7\""));
    list(&mut Scratch::new().notes(&api).stdio().open().await).await.ok().lacks("v7");
    let mut description = notes_description();
    description["paths"]["/notes/{id}"]["delete"]["parameters"] = json!([{"name": "If-Match", "in": "header"}]);
    list(&mut Scratch::new().described(&api, &description).stdio().open().await).await.ok().has("Etag: \"v7\"");
}

fn orders() -> String {
    let row = |id| format!("{id},\"Doe, Zoë\",{}\r\n", if id % 1000 == 7 { "refunded" } else { "paid" });
    std::iter::once("id,buyer,status\r\n".to_owned()).chain((0..5000).map(row)).collect()
}

#[tokio::test]
async fn csv_is_selected_from_as_rows_under_any_label() {
    let api = Service::start();
    let mut client = Scratch::new().notes(&api).stdio().open().await;
    for label in ["text/csv", "text/plain", "application/octet-stream", "application/vnd.ms-excel"] {
        api.next(Reply::body(label, orders()));
        let start = list(&mut client).await;
        start.ok().has("This is CSV");
        let asked = json!({"handle": handle(&start), "select": "[?status == 'refunded'] | [length(@), [0]]"});
        let picked = client.call("read_result", asked).await;
        assert_eq!(picked.json(), json!([5, {"id": "7", "buyer": "Doe, Zoë", "status": "refunded"}]), "{label}");
        picked.ok().has("to_number");
    }
    api.next(Reply::body("text/plain", "id\n").header("content-disposition", "attachment; filename=\"none.CSV\""));
    assert_eq!(client.call("list_notes", json!({"_select": "length(@)"})).await.json(), 0);
}

#[tokio::test]
async fn find_gives_matching_lines_with_offsets_to_read_on_from() {
    let api = Service::answering(|_| Reply::body("text/csv", orders()));
    let mut client = Scratch::new().notes(&api).stdio().open().await;
    let kept = handle(&list(&mut client).await);
    let found = client.call("read_result", json!({"handle": kept, "find": "REFUNDED zoë"})).await;
    found.ok().has("Matching lines: 5.");
    let (offset, line) = found.texts()[0].lines().last().unwrap().split_once(": ").unwrap();
    assert_eq!(line, "4007,\"Doe, Zoë\",refunded");
    assert!(client.call("read_result", json!({"handle": kept, "offset": offset})).await.ok().starts_with(line));

    let many = client.call("read_result", json!({"handle": kept, "find": "paid"})).await.ok();
    assert!(many.has("Matching lines: 4995.").has("repeat this with the offset").len() <= 48_000);
    client.call("read_result", json!({"handle": kept, "find": "lost"})).await.ok().has("No lines hold");

    api.next(Reply::json(&rows()));
    let kept = handle(&list(&mut client).await);
    let item = client.call("read_result", json!({"handle": kept, "find": "\"id\":2999,"})).await.ok();
    assert!(item.has("parts of items: 1").starts_with(r#"2999: {"id":2999,"#));
}

#[tokio::test]
async fn a_value_in_double_quotes_is_an_error_and_the_reply_is_kept() {
    let api = Service::answering(|_| Reply::json(&json!([{"state": "FAILED"}, {"state": "done"}])));
    let mut client = Scratch::new().notes(&api).stdio().open().await;
    let trapped = client.call("list_notes", json!({"_select": r#"[?state != "FAILED"]"#})).await;
    trapped.error().has("'FAILED'").has("The call itself succeeded");
    let again = json!({"handle": handle(&trapped), "select": "[?state != 'FAILED']"});
    assert_eq!((client.call("read_result", again).await.json(), api.count()), (json!([{"state": "done"}]), 1));
}

#[tokio::test]
async fn the_budget_is_the_operators_or_else_what_the_client_passes_on_whole() {
    let api = large_api();
    for (name, flags, budget) in [
        ("other", &[][..], 48_000),
        ("codex-mcp-client", &[], 10_000),
        ("codex-mcp-client", &["--result-budget", "20000"], 20_000),
    ] {
        for revision in [LEGACY, MODERN] {
            let mut client = Scratch::new()
                .notes(&api)
                .args(flags.iter().copied())
                .stdio()
                .revision(revision)
                .named(name)
                .open()
                .await;
            let start = list(&mut client).await;
            let next = client.call("read_result", json!({"handle": handle(&start), "offset": 1})).await;
            for size in [start.ok().len(), next.ok().len()] {
                assert!((budget - 1500..=budget).contains(&size), "{name} on {revision}: {size}");
            }
        }
    }
    Scratch::new().notes(&api).args(["--result-budget", "999"]).run("tools").await.stderr.has("at least 1000");
}

#[tokio::test]
async fn a_wrong_type_for_an_object_is_answered_with_its_keys() {
    let (api, mut description) = (Service::start(), notes_description());
    description["paths"]["/notes"]["post"]["requestBody"]["content"]["application/json"]["schema"]["properties"]["state"] =
        json!({"anyOf": [{"type": "object", "properties": {"any_": {}, "not_any_": {}}}, {"type": "null"}]});
    let mut client = Scratch::new().described(&api, &description).stdio().open().await;
    client
        .call("add_note", json!({"text": "a", "state": "done"}))
        .await
        .error()
        .has("an object (keys: any_, not_any_)");
}
