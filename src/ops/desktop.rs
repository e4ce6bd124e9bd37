//! The entry by which each desktop client starts this server, or reaches it over HTTP.

use indexmap::IndexMap;
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum DesktopClient {
    ClaudeDesktop,
    ClaudeCode,
    Cursor,
    Vscode,
}

/// A process that a client starts.
pub struct Launch {
    pub command: String,
    pub args: Vec<String>,
    pub env: IndexMap<String, String>,
}

impl DesktopClient {
    pub const ALL: [Self; 4] = [Self::ClaudeDesktop, Self::ClaudeCode, Self::Cursor, Self::Vscode];

    pub fn title(self) -> &'static str {
        match self {
            Self::ClaudeDesktop => "Claude Desktop",
            Self::ClaudeCode => "Claude Code",
            Self::Cursor => "Cursor",
            Self::Vscode => "VS Code",
        }
    }

    /// The client's file, as its own documentation calls it.
    pub fn file(self) -> &'static str {
        match self {
            Self::ClaudeDesktop => "claude_desktop_config.json",
            Self::ClaudeCode => ".mcp.json",
            Self::Cursor => ".cursor/mcp.json",
            Self::Vscode => ".vscode/mcp.json",
        }
    }

    /// The key in that file which holds the entries, by name.
    pub fn root_key(self) -> &'static str {
        if self == Self::Vscode { "servers" } else { "mcpServers" }
    }

    pub fn stdio_entry(self, launch: &Launch) -> Value {
        let Launch { command, args, env } = launch;
        match self {
            Self::ClaudeDesktop | Self::Cursor => json!({"command": command, "args": args, "env": env}),
            Self::ClaudeCode | Self::Vscode => json!({"type": "stdio", "command": command, "args": args, "env": env}),
        }
    }

    /// `None` for a client whose file has no such entries. The client reads the token from `TOLLBRIDGE_TOKEN`.
    pub fn http_entry(self, url: &str, needs_token: bool) -> Option<Value> {
        let (mut entry, token) = match self {
            Self::ClaudeDesktop => return None,
            Self::ClaudeCode => (json!({"type": "http", "url": url}), "${TOLLBRIDGE_TOKEN}"),
            Self::Cursor => (json!({"url": url}), "${env:TOLLBRIDGE_TOKEN}"),
            Self::Vscode => (json!({"type": "http", "url": url}), "${env:TOLLBRIDGE_TOKEN}"),
        };
        if needs_token {
            entry["headers"] = json!({"Authorization": format!("Bearer {token}")});
        }
        Some(entry)
    }

    /// A whole file that holds this one entry.
    pub fn snippet(self, name: &str, entry: &Value) -> String {
        format!("{:#}", json!({self.root_key(): {name: entry}}))
    }
}
