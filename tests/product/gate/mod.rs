//! Identity, policy, confirmation, rate limits and audit.

mod audit;
mod confirmation;
mod faults;
mod identity;
mod issuer;
mod jwt;
mod limits;
mod lock;
mod masks;
mod policy;
mod providers;
mod rules;
mod trail;

use serde_json::{Value, json};

use crate::support::{Client, Fetched, MODERN, Scratch, Server, eventually};

/// Three callers, each of whom has the token `NAME-token`.
const CALLERS: &str = r#"
callers:
  ann: {token: ann-token}
  reader: {token: reader-token, read_only: true}
  writer: {token: writer-token, deny: ["delete_*"]}
"#;

fn one() -> Value {
    json!({"id": "1"})
}

/// A stateless client with the token `NAME-token`.
fn caller(server: &Server, name: &str) -> Client {
    server.client().revision(MODERN).bearer(&format!("{name}-token"))
}

/// The HTTP reply to a `tools/list` with this bearer token.
async fn knock(server: &Server, token: &str) -> Fetched {
    let mut client = server.client().revision(MODERN).bearer(token);
    let message = client.message("tools/list", json!({}));
    client.post(&message, &[]).await
}

/// The records of `audit.jsonl`, once there are `count` of them.
async fn records(scratch: &Scratch, count: usize) -> Vec<Value> {
    eventually("audit records", async || scratch.read("audit.jsonl").matches('\n').count() >= count).await;
    scratch.read("audit.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn outcomes(records: &[Value]) -> Vec<&str> {
    records.iter().map(|record| record["outcome"].as_str().unwrap()).collect()
}
