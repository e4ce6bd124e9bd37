//! A server under more load than it can take: its memory, each caller's share, its spans, and its process's limits.

mod memory;
#[cfg(unix)]
mod process;
mod shares;
mod spans;

use serde_json::{Value, json};

use crate::support::{Client, MODERN, Server};

/// Each has the token `NAME-token`.
const CALLERS: &str = "
callers: {noisy: {token: noisy-token}, quiet: {token: quiet-token}, reader: {token: reader-token, read_only: true}}
http: {admin_token: admin-token, max_sessions: 4}
";

fn one() -> Value {
    json!({"id": "1"})
}

fn text_of(mebibytes: usize) -> Value {
    json!({"text": "a".repeat(mebibytes << 20)})
}

fn caller(server: &Server, name: &str) -> Client {
    server.client().revision(MODERN).bearer(&format!("{name}-token"))
}

/// The value of one series, named without its prefix.
async fn metric(server: &Server, series: &str) -> u64 {
    let page =
        crate::support::fetch(server.request(http::Method::GET, "/metrics").bearer_auth("admin-token")).await.body;
    let value = page.lines().find_map(|line| line.strip_prefix(&format!("tollbridge_{series} ")));
    value.unwrap_or_else(|| panic!("no {series} in {page}")).parse().unwrap()
}
