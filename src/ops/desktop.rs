//! The entry by which each desktop client starts this server, or reaches it over HTTP.

use indexmap::IndexMap;
use serde_json::{Value, json};
use toml_edit::{Array, DocumentMut, Item, Table};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum DesktopClient {
    ClaudeDesktop,
    ClaudeCode,
    Cursor,
    Vscode,
    Codex,
    Gemini,
    Windsurf,
}

/// A process that a client starts.
pub struct Launch {
    pub command: String,
    pub args: Vec<String>,
    pub env: IndexMap<String, String>,
}

impl DesktopClient {
    pub const ALL: [Self; 7] =
        [Self::ClaudeDesktop, Self::ClaudeCode, Self::Cursor, Self::Vscode, Self::Codex, Self::Gemini, Self::Windsurf];

    pub fn title(self) -> &'static str {
        match self {
            Self::ClaudeDesktop => "Claude Desktop",
            Self::ClaudeCode => "Claude Code",
            Self::Cursor => "Cursor",
            Self::Vscode => "VS Code",
            Self::Codex => "Codex",
            Self::Gemini => "Gemini CLI",
            Self::Windsurf => "Windsurf",
        }
    }

    /// The client's file, as its own documentation calls it.
    pub fn file(self) -> &'static str {
        match self {
            Self::ClaudeDesktop => "claude_desktop_config.json",
            Self::ClaudeCode => ".mcp.json",
            Self::Cursor => ".cursor/mcp.json",
            Self::Vscode => ".vscode/mcp.json",
            Self::Codex => ".codex/config.toml",
            Self::Gemini => ".gemini/settings.json",
            Self::Windsurf => ".codeium/windsurf/mcp_config.json",
        }
    }

    /// The key in that file which holds the entries, by name.
    pub fn root_key(self) -> &'static str {
        match self {
            Self::Vscode => "servers",
            Self::Codex => "mcp_servers",
            _ => "mcpServers",
        }
    }

    pub fn stdio_entry(self, launch: &Launch) -> Value {
        let Launch { command, args, env } = launch;
        match self {
            Self::ClaudeDesktop | Self::Codex | Self::Gemini | Self::Windsurf => {
                json!({"command": command, "args": args, "env": env})
            }
            Self::ClaudeCode | Self::Cursor | Self::Vscode => {
                json!({"type": "stdio", "command": command, "args": args, "env": env})
            }
        }
    }

    /// `None` for a client whose file has no such entries. The client reads the token from `TOLLBRIDGE_TOKEN`.
    pub fn http_entry(self, url: &str, needs_token: bool) -> Option<Value> {
        let (mut entry, token) = match self {
            Self::ClaudeDesktop => return None,
            Self::ClaudeCode => (json!({"type": "http", "url": url}), "${TOLLBRIDGE_TOKEN}"),
            Self::Cursor => (json!({"url": url}), "${env:TOLLBRIDGE_TOKEN}"),
            Self::Vscode => (json!({"type": "http", "url": url}), "${env:TOLLBRIDGE_TOKEN}"),
            Self::Codex if needs_token => return Some(json!({"url": url, "bearer_token_env_var": "TOLLBRIDGE_TOKEN"})),
            Self::Codex => return Some(json!({"url": url})),
            Self::Gemini => (json!({"httpUrl": url}), "${TOLLBRIDGE_TOKEN}"),
            Self::Windsurf => (json!({"serverUrl": url}), "${env:TOLLBRIDGE_TOKEN}"),
        };
        if needs_token {
            entry["headers"] = json!({"Authorization": format!("Bearer {token}")});
        }
        Some(entry)
    }

    /// A whole file that holds this one entry.
    pub fn snippet(self, name: &str, entry: &Value) -> String {
        let file = json!({self.root_key(): {name: entry}});
        match toml_item(&file) {
            Item::Table(table) if self == Self::Codex => DocumentMut::from(table).to_string(),
            _ => format!("{file:#}"),
        }
    }
}

/// An entry as TOML. It holds only objects, strings and lists of strings.
pub fn toml_item(entry: &Value) -> Item {
    match entry {
        Value::Object(fields) => {
            let mut table: Table = fields.iter().map(|(key, value)| (key, toml_item(value))).collect();
            // Leaves out the header of a table that has no values of its own.
            table.set_implicit(true);
            table.into()
        }
        Value::Array(items) => toml_edit::value(items.iter().filter_map(Value::as_str).collect::<Array>()),
        text => text.as_str().map(toml_edit::value).unwrap_or_default(),
    }
}
