//! A client's side of a real MCP conversation, over the transport that desktop clients use, shown as it goes.

use std::fmt::Write;
use std::io;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufStream, DuplexStream};
use tracing::subscriber::{NoSubscriber, set_default};

use crate::call::Current;
use crate::cli::terminal::{self, BAD, FAINT, GOOD, QUOTED, STRONG};
use crate::mcp::{Dispatcher, Revision};
use crate::text::escape;
use crate::transport::stdio;

pub async fn show(current: &Current, origin: &str) -> io::Result<()> {
    // The audit lines are shown in their place in the story, not as they come.
    let _quiet = set_default(NoSubscriber::new());
    terminal::show(&format!(
        "A sample REST service is running at {QUOTED}{origin}{QUOTED:#}. It keeps a to-do list and wants a key.\n\
         tollbridge has read its OpenAPI description and holds the key. An MCP client connects.\n\n"
    ))?;
    let (near, far) = tokio::io::duplex(1 << 16);
    let (reader, writer) = tokio::io::split(far);
    let server = stdio::serve(Dispatcher::new(current.clone()), reader, writer, std::future::pending());
    tokio::try_join!(server, converse(Client { stream: BufStream::new(near), last_id: 0 }))?;

    let mut lines =
        heading(6, "Each call left an audit line. The key is in none of them, and the client never saw it.");
    for record in current.get().audit().activity().ended().iter().rev() {
        _ = writeln!(lines, "   {FAINT}{}{FAINT:#}", escape::lines(record.get()));
    }
    terminal::show(&(lines + "\n"))
}

async fn converse(mut client: Client) -> io::Result<()> {
    let greeting = json!({
        "protocolVersion": Revision::LAST_WITH_HANDSHAKE.name(),
        "capabilities": {},
        "clientInfo": {"name": "demo", "version": env!("CARGO_PKG_VERSION")},
    });
    client.request("initialize", greeting).await?;
    client.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"})).await?;

    let listing = client.request("tools/list", json!({})).await?;
    let mut lines = heading(1, "Every operation has become a tool, beside those for scripts and large results.")
        + &asked("tools/list");
    for (place, tool) in listing["tools"].as_array().into_iter().flatten().enumerate() {
        let summary = text(&tool["description"]).split(['\n', '.']).next().unwrap_or_default();
        let arrow = if place == 0 { "←" } else { " " };
        _ = writeln!(lines, "   {GOOD}{arrow}{GOOD:#} {:16} {FAINT}{summary}{FAINT:#}", text(&tool["name"]));
    }
    terminal::show(&(lines + "\n"))?;

    let task = json!({"title": "Water the plants", "priority": "high"});
    client.call(2, "A write. tollbridge builds the request and adds the key.", "create_task", task).await?;
    let open = json!({"done": false, "_select": "[].title"});
    client.call(3, "A read, with `_select` to pick only what is needed.", "list_tasks", open).await?;
    let mistake = json!({"title": "Call the bank", "priority": "urgent"});
    client
        .call(4, "A wrong argument. Nothing is sent, and the model is told what to change.", "create_task", mistake)
        .await?;
    let code = "let closed = 0; for await (const {id} of pages('list_tasks', {done: false})) \
        { await tools.update_task({id, done: true}); closed++ } return {closed}";
    let title = "A whole job in one call. The script runs in a sandbox, and each of its requests passes the gate.";
    client.call(5, title, "run_write_script", json!({"code": code})).await
}

struct Client {
    stream: BufStream<DuplexStream>,
    last_id: u64,
}

impl Client {
    async fn call(&mut self, step: u8, title: &str, tool: &str, arguments: Value) -> io::Result<()> {
        let mut lines = heading(step, title) + &asked(&format!("tools/call {tool} {arguments}"));
        let result = self.request("tools/call", json!({"name": tool, "arguments": arguments})).await?;
        let colour = if result["isError"] == true { BAD } else { GOOD };
        let blocks = result["content"].as_array().into_iter().flatten();
        let answer = blocks.map(|block| escape::lines(text(&block["text"]))).collect::<Vec<_>>().join("\n");
        _ = writeln!(lines, "   {colour}← {}{colour:#}\n", answer.replace('\n', "\n     "));
        terminal::show(&lines)
    }

    async fn request(&mut self, method: &str, params: Value) -> io::Result<Value> {
        self.last_id += 1;
        self.send(&json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params})).await?;
        loop {
            let mut line = String::new();
            self.stream.read_line(&mut line).await?;
            let message: Value = serde_json::from_str(&line)?;
            if message["id"] == self.last_id {
                return message
                    .get("result")
                    .cloned()
                    .ok_or_else(|| io::Error::other(format!("{method} failed: {line}")));
            }
        }
    }

    async fn send(&mut self, message: &Value) -> io::Result<()> {
        self.stream.write_all(format!("{message}\n").as_bytes()).await?;
        self.stream.flush().await
    }
}

fn heading(step: u8, title: &str) -> String {
    format!("{STRONG}{step}. {title}{STRONG:#}\n")
}

fn asked(request: &str) -> String {
    format!("   {QUOTED}→ {request}{QUOTED:#}\n")
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
