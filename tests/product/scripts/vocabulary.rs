//! What a script can write, and what it is told when it goes wrong.

use serde_json::{Value, json};

use super::{READ, WRITE, client, read, requests, write};
use crate::support::{Hold, Reply, Scratch, Service, Text};

#[tokio::test]
async fn the_tools_are_listed_only_when_asked_for_and_with_describe_tool() {
    let api = Service::start();
    let mut without = Scratch::new().notes(&api).stdio().open().await;
    without.tool_names().await.join(" ").lacks("script").lacks("describe_tool");
    assert!(
        without.request("tools/call", json!({"name": READ, "arguments": {"code": "1"}})).await["error"].is_object()
    );

    let mut direct = client(&api, "").await;
    direct.tool_names().await.join(" ").has(READ).has(WRITE).has("describe_tool").lacks("search_tools");
    assert_eq!(direct.tool(READ).await["annotations"]["readOnlyHint"], true);
    direct.call("describe_tool", json!({"name": "get_note"})).await.ok().has("reply").lacks("call_read_tool");

    let mut searched = client(&api, "mode: search").await;
    assert_eq!(read(&mut searched, "return tools.get_note({id: '1'})").await.json(), json!({"ok": true}));
}

#[tokio::test]
async fn a_reply_is_json_text_or_null() {
    let api = Service::start();
    api.next(Reply::json(&json!([1]))).next(Reply::body("text/plain", "a\nb")).next(Reply::empty(204));
    let code = "const all = []; for (const id of 'abc') all.push(await tools.get_note({id})); return all";
    assert_eq!(read(&mut client(&api, "").await, code).await.json(), json!([[1], "a\nb", null]));
}

#[tokio::test]
async fn a_reply_is_whole_and_the_result_is_trimmed_and_kept() {
    let api = Service::answering(|_| Reply::json(&json!(vec!["word"; 5000])));
    let mut client = client(&api, "result_budget: 2000").await;
    assert_eq!(read(&mut client, "return (await tools.list_notes()).length").await.json(), 5000);
    assert_eq!(read(&mut client, "return tools.list_notes({_select: '[0]'})").await.json(), "word");

    let trimmed = read(&mut client, "return tools.list_notes()").await.ok();
    assert!(trimmed.len() <= 2000);
    let handle = &trimmed[trimmed.find("res_").unwrap()..][..28];
    assert_eq!(read(&mut client, &format!("return (await kept('{handle}')).length")).await.json(), 5000);
    read(&mut client, "await kept('res_0')").await.error().has("No result with this handle");
}

#[tokio::test]
async fn a_request_gives_the_status_and_the_headers_that_are_no_login() {
    let api = Service::answering(|seen| {
        let echo = seen.header("authorization").unwrap_or_default();
        Reply::ok().status(202).header("ETag", "v1").header("Set-Cookie", "a=b").header("X-Echo", echo)
    });
    let command = Scratch::new().configured(&api, "scripts: true").env("TOLLBRIDGE_AUTH", "service-key");
    let code = "const {status, headers: h, body} = await request('get_note', {id: '1'});
        return [status, h.etag, 'set-cookie' in h, h['x-echo'].includes('service'), body.ok]";
    assert_eq!(read(&mut command.stdio().open().await, code).await.json(), json!([202, "v1", false, false, true]));
}

#[tokio::test]
async fn long_integers_keep_every_digit_both_ways() {
    let api = Service::answering(|_| {
        Reply::body("application/json", r#"{"id":-123456789012345678901,"n":9007199254740991}"#)
    });
    let code = "const {id, n} = await tools.get_note({id: '1'}); await tools.get_note({id}); return [typeof id, typeof n, id - 1n]";
    assert_eq!(read(&mut client(&api, "").await, code).await.ok(), r#"["bigint","number",-123456789012345678902]"#);
    assert_eq!(api.last().target, "/notes/-123456789012345678901");
}

#[tokio::test]
async fn nothing_turns_into_null_or_an_empty_object_in_silence() {
    let api = Service::start();
    let mut client = client(&api, "").await;
    assert_eq!(read(&mut client, "return [new Set([1]), new Map([['a', 2]])]").await.json(), json!([[1], {"a": 2}]));
    read(&mut client, "await tools.list_notes({limit: 0 / 0})").await.error().has("`limit` is NaN");
    read(&mut client, "await tools.get_note('1')").await.error().has("one object");
    read(&mut client, "return {note: tools.get_note({id: '1'})}").await.error().has("await it");
    read(&mut client, "return pages('list_notes')").await.error().has("for await");
    read(&mut client, "async () => 1").await.ok().has("end it with `return`");
    assert_eq!(api.count(), 0);
}

#[tokio::test]
async fn pages_follow_only_the_query_of_a_next_url() {
    let (api, other) = (Service::start(), Service::start());
    api.next(Reply::json(&json!([1, 2])).header("Link", &format!("<{}/admin?after=2>; rel=\"next\"", other.url)));
    api.next(Reply::json(&json!({"items": [3], "next": "/notes?after=3"}))).next(Reply::json(&json!({"items": [4]})));
    let listed = read(&mut client(&api, "").await, "return Array.fromAsync(pages('list_notes', {limit: 2}))").await;
    assert_eq!(listed.json(), json!([1, 2, 3, 4]));
    assert_eq!(requests(&api), ["GET /notes?limit=2", "GET /notes?after=2", "GET /notes?after=3"]);
    assert_eq!(other.count(), 0);
}

#[tokio::test]
async fn pages_throw_where_they_cannot_go_on() {
    let api = Service::start();
    let mut client = client(&api, "").await;
    for (body, problem) in [
        (json!({"items": [1], "has_more": true}), "has_more"),
        (json!({"items": [1], "next": "http://api.test/notes/page/2"}), "no new query"),
        (json!({"items": [1], "next": "?page=2"}), "read already"),
        (json!([1]), "`limit`"),
    ] {
        api.answer(move |_| Reply::json(&body));
        read(&mut client, "\nfor await (const note of pages('list_notes')) {}")
            .await
            .error()
            .has(problem)
            .has("line 2");
    }
}

#[tokio::test]
async fn a_failed_call_can_be_caught_and_an_uncaught_one_tells_all() {
    let api = Service::answering(|seen| {
        Reply::json(&json!({"why": "gone"})).status(if seen.method == "GET" { 404 } else { 201 })
    });
    let mut client = client(&api, "").await;
    let caught = read(&mut client, "return tools.get_note({id: '1'}).catch(e => [e.status, e.body.why])").await;
    assert_eq!(caught.json(), json!([404, "gone"]));

    let code = "await tools.add_note({text: 'a'});\nconsole.log('halfway', {n: 1n});\nawait tools.get_note({id: '1'})";
    let text = write(&mut client, code).await.error();
    text.has("line 3").has("404").has("gone").has(r#"halfway {"n":1}"#).has(r#"add_note {"text":"a"}: answered 201"#);
    read(&mut client, "await tools.get_ntoe({})").await.error().has("`get_note`").has("No write was sent");
}

#[tokio::test]
async fn a_call_that_is_not_awaited_is_finished_and_its_failure_shows() {
    let api = Service::start();
    let mut client = client(&api, "").await;
    write(&mut client, "[...'abcdefghij'].forEach(id => tools.delete_note({id})); return 1")
        .await
        .ok()
        .has("10 × delete_note");
    api.next(Reply::empty(409));
    write(&mut client, "tools.delete_note({id: 'k'}); return 1").await.error().has("409");
    assert_eq!(api.count(), 11);
}

#[tokio::test]
async fn eight_calls_are_under_way_at_most() {
    let (hold, api) = (Hold::new(), Service::start());
    let of_replies = hold.clone();
    api.answer(move |_| Reply::ok().held(&of_replies));
    let mut client = client(&api, "").await;
    let code = "return (await Promise.all(Array.from({length: 20}, (_, id) => tools.get_note({id})))).length";
    let call = client.start_call(READ, json!({"code": code})).await;
    hold.reached(8).await;
    assert_eq!(read(&mut client, "return 1").await.json(), 1);
    assert_eq!(api.count(), 8);
    hold.release();
    assert_eq!(client.finish_call(call).await.json(), 20);
}

#[tokio::test]
async fn sleeps_end_in_order() {
    let code = "const order = []; await Promise.all([400, 0, 200].map(ms => sleep(ms).then(() => order.push(ms)))); return order";
    assert_eq!(read(&mut client(&Service::start(), "").await, code).await.json(), json!([0, 200, 400]));
}

#[tokio::test]
async fn what_is_not_there_gets_an_error_that_says_what_to_write() {
    let mut client = client(&Service::start(), "").await;
    for (code, line, advice) in [
        ("let a = 1;\nlet b = (;", 2, "SyntaxError"),
        ("if (true) {", 1, "SyntaxError"),
        ("\nconst ids: string[] = [];", 2, "plain JavaScript"),
        ("interface Note { id: string }", 1, "plain JavaScript"),
        ("const note = (await tools.get_note({id})) as Note;", 1, "plain JavaScript"),
        ("import fs from 'fs';", 1, "no modules"),
        ("require('fs')", 1, "no modules"),
        ("await fetch('/notes')", 1, "tools.NAME"),
        ("setTimeout(() => {}, 1)", 1, "sleep(ms)"),
        ("```js\nreturn 1\n```", 1, "fence"),
    ] {
        read(&mut client, code).await.error().has(&format!("line {line}")).has(advice);
    }
    read(&mut client, "await import('fs')").await.error().has("no modules");
    read(&mut client, "throw {code: 7}").await.error().has(r#"{"code":7}"#);
    assert_eq!(read(&mut client, "return ['\0', '\\ud800'] // no line break").await.json(), json!(["\0", "\u{fffd}"]));
}

#[tokio::test]
async fn the_run_command_takes_a_file_as_people_save_it() {
    let (api, scratch) = (Service::start(), Scratch::new());
    let code = "console.log('é');\r\nawait tools.add_note({text: 'é'}); // done\r\nreturn {n: 1}\r\n";
    let utf16: Vec<_> = format!("\u{feff}{code}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let command = scratch.notes(&api).args(["job.js"]);
    for saved in [code.as_bytes(), format!("\u{feff}{code}").as_bytes(), &utf16] {
        scratch.write("job.js", saved);
        let output = command.run("run").await;
        assert_eq!((output.json(), api.last().json()), (json!({"n": 1}), json!({"text": "é"})));
        output.stderr.has("Log:\né");
    }
    command.clone().args(["--dry-run"]).run("run").await.stderr.has("curl");
    command.clone().args(["--read-only"]).run("run").await.failed(1).has("line 2").has("add_note");
    scratch.notes(&api).args(["none.js"]).run("run").await.failed(1).has("none.js");
    assert_eq!(api.count(), 3);
}

#[tokio::test]
async fn an_embedding_application_names_the_engine() {
    let (api, scratch) = (Service::start(), Scratch::new());
    scratch.configured(&api, "scripts: true");
    let builder = || tollbridge::Bridge::builder().config(scratch.path("tollbridge.yaml"));
    builder().build().await.unwrap_err().to_string().has("Builder::scripts");

    let bridge = builder().scripts(env!("CARGO_BIN_EXE_tollbridge")).build().await.unwrap();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let [client, ..] =
        crate::support::Client::on_each_http_transport(&format!("http://{}", listener.local_addr().unwrap()));
    tokio::spawn(axum::serve(listener, bridge.router()).into_future());
    assert_eq!(read(&mut client.open().await, "return 6 * 7").await.json(), Value::from(42));
}
