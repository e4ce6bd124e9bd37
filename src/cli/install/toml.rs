//! The entries in a client's TOML file.

use serde_json::Value;
use toml_edit::{DocumentMut, Item, TableLike};

use super::error::ClientFileError;
use super::file::{Document, Entry};
use crate::config::yaml;
use crate::ops::desktop::toml_item;

pub struct Toml {
    document: DocumentMut,
    key: &'static str,
    /// The library writes every line ending as LF.
    has_crlf: bool,
}

impl Toml {
    pub fn parse(text: &str, key: &'static str) -> Result<Self, ClientFileError> {
        // The library's own message quotes the line, which may hold a secret.
        let document: DocumentMut = text.parse().map_err(|error: toml_edit::TomlError| {
            let offset = error.span().map_or(0, |span| span.start);
            let line = text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1;
            ClientFileError::TomlSyntax { line, message: error.message().to_owned() + &yaml::likely_cause(text, line) }
        })?;
        if document.get(key).is_some_and(|servers| !servers.is_table_like()) {
            return Err(ClientFileError::NoServers(key));
        }
        Ok(Self { document, key, has_crlf: text.contains("\r\n") })
    }

    fn servers(&mut self) -> Option<&mut dyn TableLike> {
        self.document.get_mut(self.key)?.as_table_like_mut()
    }
}

impl Document for Toml {
    fn entries(&self) -> Vec<Entry> {
        let entry = |(name, fields): (&str, &Item)| Entry {
            name: name.to_owned(),
            command: fields.get("command").and_then(Item::as_str).unwrap_or_default().to_owned(),
            args: fields.get("args").and_then(strings).unwrap_or_default().into_iter().map(str::to_owned).collect(),
        };
        let servers = self.document.get(self.key).and_then(Item::as_table_like);
        servers.into_iter().flat_map(TableLike::iter).map(entry).collect()
    }

    fn put(&mut self, name: &str, entry: &Value, is_stale: &dyn Fn(&str) -> bool) {
        let old = self.servers().and_then(|servers| servers.get_mut(name)?.as_table_like_mut());
        if let Some(env) = old.and_then(|old| old.get_mut("env")?.as_table_like_mut()) {
            let stale: Vec<_> = env.iter().map(|(name, _)| name.to_owned()).filter(|name| is_stale(name)).collect();
            for name in stale {
                env.remove(&name);
            }
        }
        merge(self.document.as_table_mut(), &serde_json::json!({self.key: {name: entry}}));
    }

    fn remove(&mut self, name: &str) {
        self.servers().and_then(|servers| servers.remove(name));
    }

    fn text(&self) -> String {
        let text = self.document.to_string();
        if self.has_crlf { text.replace("\r\n", "\n").replace('\n', "\r\n") } else { text }
    }
}

/// Touches only the values that differ, so that comments and layout stay.
fn merge(table: &mut dyn TableLike, wanted: &Value) {
    for (key, value) in wanted.as_object().into_iter().flatten() {
        let new = toml_item(value);
        let Some(old) = table.get_mut(key) else {
            table.insert(key, new);
            continue;
        };
        if let Some(inner) = old.as_table_like_mut().filter(|_| value.is_object()) {
            merge(inner, value);
        } else if value.is_object() || (old.as_str(), strings(old)) != (new.as_str(), strings(&new)) {
            table.insert(key, new);
        }
    }
}

fn strings(list: &Item) -> Option<Vec<&str>> {
    list.as_array()?.iter().map(toml_edit::Value::as_str).collect()
}
