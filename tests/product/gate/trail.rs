//! `audit verify` and `audit show`.

use serde_json::json;

use super::{CALLERS, caller, one, records};
use crate::support::{Hold, Reply, Scratch, Service, Text};

/// Six records: ann reads `1`, deletes `2` and fails to read `3`; the reader reads; ann's last write never ends.
async fn trail() -> Scratch {
    let (api, scratch, hold) = (Service::start(), Scratch::new(), Hold::new());
    api.next(Reply::ok()).next(Reply::ok()).next(Reply::empty(404)).next(Reply::ok()).next(Reply::ok().held(&hold));
    let mut server = scratch.configured(&api, &format!("{CALLERS}audit: audit.jsonl")).http().await;
    let mut ann = caller(&server, "ann");
    for (tool, id) in [("get_note", "1"), ("delete_note", "2"), ("get_note", "3")] {
        ann.call(tool, json!({"id": id})).await;
    }
    caller(&server, "reader").call("list_notes", json!({})).await;
    ann.start_call("delete_note", one()).await;
    hold.reached(1).await;
    server.kill().await;
    scratch
}

#[tokio::test]
async fn verify_names_the_line_that_was_changed() {
    let scratch = trail().await;
    let head = records(&scratch, 6).await[5]["hash"].as_str().unwrap().to_owned();
    let verify = scratch.tollbridge(["audit.jsonl"]);
    verify.run("audit verify").await.ok().has("6 records").has(&head);

    let whole = scratch.read("audit.jsonl");
    scratch.write("audit.jsonl", whole.replace("404", "200"));
    verify.run("audit verify").await.failed(1).has("audit.jsonl, line ").has("was changed");
    scratch.write("audit.jsonl", whole.split_inclusive('\n').take(5).collect::<String>());
    verify.run("audit verify").await.ok();
    verify.clone().args(["--anchor", &head]).run("audit verify").await.failed(1).has("cut short");
    scratch
        .write("audit.jsonl", format!("\u{feff}{whole}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    verify.run("audit verify").await.failed(1).has("UTF-16");
    scratch.tollbridge(["none.jsonl"]).run("audit verify").await.failed(1).has("cannot read none.jsonl");
}

#[tokio::test]
async fn verify_asks_for_the_key_of_a_keyed_trail() {
    let (api, scratch) = (Service::start(), Scratch::new());
    let command = scratch.configured(&api, "audit: audit.jsonl").env("TOLLBRIDGE_AUDIT_KEY", "the-audit-key");
    command.stdio().open().await.call("delete_note", one()).await.ok();
    let verify = scratch.write("key", "the-audit-key\n").tollbridge(["audit.jsonl"]);
    verify.run("audit verify").await.failed(1).has("TOLLBRIDGE_AUDIT_KEY");
    verify.env("TOLLBRIDGE_AUDIT_KEY_FILE", "key").run("audit verify").await.ok();
    scratch.configured(&api, "audit: audit.jsonl").run("serve").await.failed(1).has("audit.key");
}

#[tokio::test]
async fn show_filters_records() {
    let scratch = trail().await;
    let lines: Vec<_> = scratch.read("audit.jsonl").lines().map(|line| format!("{line}\n")).collect();
    let trace = records(&scratch, 6).await[1]["trace_id"].as_str().unwrap().to_owned();
    for (filters, expected) in [
        (&["--caller", "read*"][..], &[4][..]),
        (&["--tool", "get_*", "--outcome", "failed,denied"], &[3]),
        (&["--trace", &trace], &[1, 2]),
        (&["--unfinished"], &[5]),
        (&["--caller", "ann", "--last", "2"], &[3, 5]),
        (&["--since", "1h", "--until", "2999-01-01"], &[0, 1, 2, 3, 4, 5]),
        (&["--until", "1h"], &[]),
        (&["--since", "2999-01-01T00:00:00Z"], &[]),
    ] {
        let show = scratch.tollbridge(["audit.jsonl", "--json"]).args(filters.iter().copied());
        let expected: String = expected.iter().map(|&line: &usize| &*lines[line]).collect();
        assert_eq!(show.run("audit show").await.ok(), expected, "{filters:?}");
    }
    scratch.tollbridge(["audit.jsonl", "--since", "lately"]).run("audit show").await.failed(2).has("2026-01-31");
}

#[tokio::test]
async fn show_gives_a_line_for_each_record_whatever_the_file_holds() {
    let scratch = trail().await;
    scratch.write("audit.jsonl", scratch.read("audit.jsonl").replace("reader", r"a\nb\u001b[2J") + r#"{"v":1,"ti"#);
    let shown = scratch.tollbridge(["audit.jsonl"]).run("audit show").await;
    assert_eq!(shown.ok().lacks("\u{1b}").lines().count(), 6);
    shown.ok().lines().nth(3).unwrap().has("failed").has("ann").has("get_note").has("/notes/3").has("404");
    shown.stderr.has("line 7");
}
