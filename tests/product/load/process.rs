//! The limits and the streams that a process is started with.

use std::process::Stdio;

use futures_util::future::join_all;
use serde_json::json;
use tokio::io::AsyncWriteExt;

use super::{metric, one};
use crate::support::{Hold, MODERN, Reply, Scratch, Server, Service, Text, within};

/// Serves `tollbridge.yaml` under the shell's `ulimit` with these words.
async fn limited(scratch: &Scratch, words: &str) -> Server {
    let line = format!(r#"ulimit {words} && exec "$0" serve -c tollbridge.yaml --http 127.0.0.1:0"#);
    let mut shell = tokio::process::Command::new("/bin/sh");
    shell.args(["-c", &line, env!("CARGO_BIN_EXE_tollbridge")]).current_dir(scratch.root()).env_clear();
    let child = shell.stdout(Stdio::null()).stderr(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    Server::of(crate::support::Process::new(child, scratch.clone())).await
}

#[tokio::test]
async fn a_low_soft_limit_on_open_files_fails_no_call() {
    let (hold, scratch) = (Hold::new(), Scratch::new());
    let late = Reply::ok().held(&hold);
    let api = Service::answering(move |_| late.clone());
    scratch.configured(&api, "");
    let server = limited(&scratch, "-S -n 40").await;
    let calls =
        join_all((0..40).map(|_| async { server.client().revision(MODERN).call("get_note", one()).await.ok() }));
    tokio::join!(calls, async {
        hold.reached(40).await;
        hold.release();
    });
}

#[tokio::test]
async fn an_audit_file_at_the_limit_on_file_size_refuses_writes_and_ends_nothing() {
    let (api, scratch) = (Service::start(), Scratch::new());
    scratch.configured(&api, "audit: audit.jsonl");
    let server = limited(&scratch, "-f 1").await;
    let mut client = server.client().revision(MODERN);
    client.call("add_note", json!({"text": "a".repeat(1000)})).await.error().has("audit file");
    client.call("get_note", one()).await.ok();
    assert_eq!((api.count(), metric(&server, "audit_failing").await), (1, 1));
}

#[tokio::test]
async fn the_end_of_stdin_ends_a_server_whose_replies_nobody_reads() {
    let command = Scratch::new().configured(&Service::start(), "shutdown_grace: 100ms\nhttp: {max_pending: 2}");
    // With more, the server never reads as far as the end.
    for padding in [0, 120 << 10] {
        let mut process = command.spawn("serve");
        let (mut stdin, _unread) = (process.child.stdin.take().unwrap(), process.child.stdout.take());
        let ping = format!("{}\n", json!({"jsonrpc": "2.0", "id": "a".repeat(1 << 20), "method": "ping"}));
        let input = ping.repeat(4) + &"\n".repeat(padding);
        // macOS has smaller pipes than the padding needs.
        if padding == 0 || cfg!(target_os = "linux") {
            within("the input to be taken", stdin.write_all(input.as_bytes())).await.unwrap();
        }
        drop(stdin);
        assert_eq!(process.exited().await, Some(0));
    }
}

#[tokio::test]
async fn a_mapping_that_could_never_finish_stops_the_start() {
    let (api, scratch) = (Service::start(), Scratch::new());
    let mapping = |last: &str| {
        let steps = format!(
            "{{id: a, operation: list_notes}}, {{id: b, operation: list_notes}}, {{id: c, operation: list_notes{last}}}"
        );
        scratch.write("m.yaml", format!("tools: {{all: {{steps: [{steps}]}}}}"));
        scratch.configured(&api, "limits: {steps: 2}\napis: {notes: {$API, mappings: [m.yaml]}}")
    };
    mapping("").run("serve").await.failed(1).has("m.yaml").has("3 requests").has("limits.steps");
    mapping(", when: steps.a.body.more").run("serve").await.ok();
}
