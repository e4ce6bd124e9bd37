//! Scripts: their vocabulary, the gate on each of their calls, approvals, and the sandbox.

mod approvals;
mod files;
mod gate;
mod sandbox;
mod vocabulary;

use serde_json::{Value, json};

use crate::support::{Client, Scratch, Service, ToolResult, eventually};

const READ: &str = "run_read_script";
const WRITE: &str = "run_write_script";

/// A client on stdio, with scripts and these further settings.
async fn client(api: &Service, settings: &str) -> Client {
    Scratch::new().configured(api, &format!("scripts: true\n{settings}")).stdio().open().await
}

async fn read(client: &mut Client, code: &str) -> ToolResult {
    client.call(READ, json!({"code": code})).await
}

async fn write(client: &mut Client, code: &str) -> ToolResult {
    client.call(WRITE, json!({"code": code})).await
}

/// Each request that the service has seen, as `METHOD TARGET`.
fn requests(api: &Service) -> Vec<String> {
    api.seen().iter().map(|seen| format!("{} {}", seen.method, seen.target)).collect()
}

/// The records of `audit.jsonl`, once a script has ended.
async fn records(scratch: &Scratch) -> Vec<Value> {
    let is_written = |trail: String| trail.contains("_script\"") && trail.ends_with('\n');
    eventually("the script's record", async || is_written(scratch.read("audit.jsonl"))).await;
    scratch.read("audit.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}
