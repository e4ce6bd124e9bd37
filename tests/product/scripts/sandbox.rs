//! Whatever a script does ends that script alone.

use serde_json::json;

use super::{client, read, write};
use crate::support::{Service, Text};

#[tokio::test]
async fn each_limit_ends_the_script_by_its_name_with_the_writes_that_were_made() {
    let api = Service::start();
    for (limits, code, name) in [
        ("script_cpu: 500ms", "for (;;) {}", "limits.script_cpu"),
        ("script_cpu: 500ms", "/(a+)+$/.test('a'.repeat(60) + 'b')", "limits.script_cpu"),
        ("script_cpu: 500ms", "for (;;) await null", "limits.script_cpu"),
        ("script_time: 3s", "await sleep(1e12)", "limits.script_time"),
        ("script_memory: 4MiB", "const all = []; for (;;) all.push(new Uint8Array(1e6))", "limits.script_memory"),
        ("script_memory: 4MiB", "let all = null; for (;;) all = {all}", "limits.script_memory"),
        (
            "script_memory: 4MiB",
            "await (async () => { await 0; for (let all; ; ) all = [all] })()",
            "limits.script_memory",
        ),
        ("script_calls: 3", "for (;;) await tools.get_note({id: '1'}).catch(() => {})", "limits.script_calls"),
        ("message_size: 64KiB", "return 'x'.repeat(1e5)", "limits.message_size"),
        ("", "for (;;) console.log('x'.repeat(999))", "console.log"),
        ("", "const f = () => [f()]; f()", "stack"),
        ("", "await new Promise(() => {})", "nothing can settle"),
    ] {
        let mut client = client(&api, &format!("limits: {{{limits}}}")).await;
        let text = write(&mut client, &format!("await tools.add_note({{text: 'a'}}); {code}")).await.error();
        assert!(text.has(name).has("1 × add_note").len() < 50_000);
        assert_eq!(read(&mut client, "return 1").await.json(), 1);
    }
}

#[tokio::test]
async fn a_long_log_takes_only_a_share_of_the_budget() {
    let mut client = client(&Service::start(), "result_budget: 2000").await;
    let result = read(&mut client, "for (let n = 0; n < 2000; n++) console.log(n); return 'done'").await;
    assert!(result.ok().has("done").has("res_").len() <= 2000);
}

#[tokio::test]
async fn no_script_sees_the_state_of_another() {
    let mut client = client(&Service::start(), "").await;
    read(&mut client, "globalThis.left = Array.prototype.left = 1").await.ok();
    let code = "return [typeof left, typeof [].left, typeof process, typeof std, typeof os, typeof require]";
    assert_eq!(read(&mut client, code).await.json(), json!(vec!["undefined"; 6]));
}

#[cfg(target_os = "linux")]
mod on_linux {
    use std::fs;

    use super::*;
    use crate::scripts::{WRITE, records};
    use crate::support::{Client, Scratch, eventually};

    /// Starts a script that makes a write and then never yields. Gives the call's id and the engine's.
    async fn spinning(api: &Service, scratch: &Scratch) -> (Client, u64, String) {
        let command = scratch.configured(api, "scripts: true\naudit: audit.jsonl\nlimits: {script_cpu: 10m}");
        let mut client = command.env("TOLLBRIDGE_AUTH", "service-key").stdio().open().await;
        let call = client.start_call(WRITE, json!({"code": "await tools.add_note({text: 'a'}); for (;;) {}"})).await;
        eventually("the write", async || scratch.read("audit.jsonl").contains(r#""ok""#)).await;
        let server = client.process().child.id().unwrap();
        let tasks = fs::read_dir(format!("/proc/{server}/task")).unwrap();
        let children: String =
            tasks.map(|task| fs::read_to_string(task.unwrap().path().join("children")).unwrap_or_default()).collect();
        (client, call, children.trim().to_owned())
    }

    async fn ended(engine: &str) {
        let is_running = || fs::read_to_string(format!("/proc/{engine}/stat")).is_ok_and(|stat| !stat.contains(") Z "));
        eventually("the engine's end", async || !is_running()).await;
    }

    #[tokio::test]
    async fn the_engine_is_confined_and_does_not_outlive_the_server() {
        let (mut client, _, engine) = spinning(&Service::start(), &Scratch::new()).await;
        assert_eq!(fs::read(format!("/proc/{engine}/environ")).unwrap(), b"");
        for task in fs::read_dir(format!("/proc/{engine}/task")).unwrap() {
            fs::read_to_string(task.unwrap().path().join("status")).unwrap().has("Seccomp:\t2").has("NoNewPrivs:\t1");
        }
        let limits = fs::read_to_string(format!("/proc/{engine}/limits")).unwrap();
        limits.lines().find(|line| line.contains("cpu time")).unwrap().has("602");
        client.process().kill().await;
        ended(&engine).await;
    }

    #[tokio::test]
    async fn cancelling_kills_the_engine_and_is_recorded() {
        let scratch = Scratch::new();
        let (mut client, call, engine) = spinning(&Service::start(), &scratch).await;
        client.notify("notifications/cancelled", json!({"requestId": call})).await;
        ended(&engine).await;
        assert_eq!(records(&scratch).await.last().unwrap()["outcome"], "cancelled");
    }

    #[tokio::test]
    async fn an_engine_that_dies_ends_only_its_script() {
        let (mut client, call, engine) = spinning(&Service::start(), &Scratch::new()).await;
        assert!(
            std::process::Command::new("sh").args(["-c", &format!("kill -KILL {engine}")]).status().unwrap().success()
        );
        client.finish_call(call).await.error().has("engine died").has("1 × add_note");
        assert_eq!(read(&mut client, "return 1").await.json(), 1);
    }
}
