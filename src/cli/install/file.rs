//! A client's configuration file, edited so that all but our entry stays as it was written.

use std::fs::{self, Permissions};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstNode, CstObject, CstObjectProp, CstRootNode};
use serde_json::Value;

use crate::config::{file, yaml};
use crate::ops::entry::DesktopClient;
use crate::system::replace::Replacement;

/// JSON with comments and trailing commas, which is the most that any client reads.
const JSONC: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

pub struct ClientFile {
    path: PathBuf,
    /// `None` where there is no file yet.
    original: Option<(Vec<u8>, Permissions)>,
    /// The nodes below live as long as it does.
    root: CstRootNode,
    servers: CstObject,
}

impl ClientFile {
    pub fn read(path: &Path, client: DesktopClient) -> Result<Self, String> {
        let fault = |reason: String| format!("{}: {reason}; the file was left as it is", path.display());
        let original = match fs::metadata(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) => return Err(fault(error.to_string())),
            Ok(metadata) if !metadata.is_file() => return Err(fault("this is not a regular file".to_owned())),
            Ok(metadata) => Some((fs::read(path).map_err(|error| fault(error.to_string()))?, metadata.permissions())),
        };
        let text =
            file::decode(original.as_ref().map(|(bytes, _)| bytes.clone()).unwrap_or_default()).map_err(fault)?;
        let root = CstRootNode::parse(&text, &JSONC)
            .map_err(|error| fault(error.to_string() + &yaml::likely_cause(&text, error.line_display())))?;
        let key = client.root_key();
        let top = root.object_value_or_create().ok_or_else(|| fault("it does not hold a JSON object".to_owned()))?;
        only(&top, key).map_err(fault)?;
        let servers = top.object_value_or_create(key).ok_or_else(|| fault(format!("`{key}` is not an object")))?;
        Ok(Self { path: path.to_owned(), original, root, servers })
    }

    /// The entries that start this program, each with its arguments.
    pub fn ours(&self) -> Vec<(String, Vec<String>)> {
        let entry = |entry: CstObjectProp| {
            let args = entry.object_value()?.array_value("args")?.elements().iter().filter_map(text).collect();
            Some((entry.decoded_name()?, args))
        };
        self.servers.properties().into_iter().filter(is_ours).filter_map(entry).collect()
    }

    /// Adds the entry or brings it up to date, and says whether that changed anything. Keys and variables that the
    /// user added stay, but none that could carry the last service's credential to the next.
    pub fn put(&self, name: &str, entry: &Value) -> Result<bool, String> {
        let before = self.root.to_string();
        match self.entry(name)?.and_then(|old| old.object_value()) {
            None => drop(self.servers.append(name, input(entry))),
            Some(old) => {
                for variable in old.object_value("env").map(|env| env.properties()).unwrap_or_default() {
                    let name = variable.decoded_name().unwrap_or_default();
                    if (name.starts_with("TOLLBRIDGE_AUTH") || name.ends_with("_FILE"))
                        && entry["env"].get(&name).is_none()
                    {
                        variable.remove();
                    }
                }
                merge(&old, entry);
            }
        }
        Ok(self.root.to_string() != before)
    }

    pub fn remove(&self, name: &str) -> Result<(), String> {
        self.entry(name)?.into_iter().for_each(CstObjectProp::remove);
        Ok(())
    }

    fn entry(&self, name: &str) -> Result<Option<CstObjectProp>, String> {
        let fault = |reason| format!("{}: {reason}", self.path.display());
        match only(&self.servers, name).map_err(fault)? {
            Some(entry) if !is_ours(&entry) => {
                Err(fault(format!("`{name}` is another server; choose a name with --name")))
            }
            entry => Ok(entry),
        }
    }

    /// Returns where the earlier content is kept, if there was a file.
    pub fn save(&self) -> Result<Option<PathBuf>, String> {
        let write = |path: &Path, content: &[u8], permissions: Option<Permissions>| {
            let written = Replacement::of(path).and_then(|replacement| {
                permissions.map_or(Ok(()), |permissions| replacement.set_permissions(permissions))?;
                replacement.write(content)
            });
            written.map_err(|error| format!("{} cannot be written: {error}", path.display()))
        };
        let content = self.root.to_string();
        let Some((original, permissions)) = &self.original else {
            write(&self.path, content.as_bytes(), None)?;
            return Ok(None);
        };
        if permissions.readonly() {
            return Err(format!("{} is read-only; --print shows the entry", self.path.display()));
        }
        let mut backup = self.path.clone().into_os_string();
        backup.push(".tollbridge.bak");
        write(backup.as_ref(), original, None)?;
        write(&self.path, content.as_bytes(), Some(permissions.clone()))?;
        Ok(Some(backup.into()))
    }
}

/// Clients differ on which of two equal keys counts.
fn only(object: &CstObject, key: &str) -> Result<Option<CstObjectProp>, String> {
    let mut found = object.properties().into_iter().filter(|property| property.decoded_name().as_deref() == Some(key));
    match (found.next(), found.next()) {
        (first, None) => Ok(first),
        _ => Err(format!("`{key}` stands in it twice")),
    }
}

fn is_ours(entry: &CstObjectProp) -> bool {
    let command = entry.object_value().and_then(|entry| text(&entry.get("command")?.value()?)).unwrap_or_default();
    // The file may have been written on another system.
    let program = command.rsplit(['/', '\\']).next().unwrap_or_default();
    program.starts_with("tollbridge") || std::env::current_exe().is_ok_and(|this| this == Path::new(&command))
}

/// Touches only the values that differ, so that comments and layout stay.
fn merge(object: &CstObject, wanted: &Value) {
    for (key, value) in wanted.as_object().into_iter().flatten() {
        match (object.get(key), object.object_value(key)) {
            (None, _) => drop(object.append(key, input(value))),
            (_, Some(inner)) if value.is_object() => merge(&inner, value),
            (Some(old), _) if old.value().is_some_and(|old| holds(&old, value)) => {}
            (Some(old), _) => old.set_value(input(value)),
        }
    }
}

fn holds(node: &CstNode, value: &Value) -> bool {
    match (node.as_array().map(|array| array.elements()), value) {
        (Some(nodes), Value::Array(values)) => {
            nodes.len() == values.len() && nodes.iter().zip(values).all(|(node, value)| holds(node, value))
        }
        _ => text(node).is_some_and(|text| *value == text),
    }
}

fn text(node: &CstNode) -> Option<String> {
    node.as_string_lit()?.decoded_value().ok()
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(value) => CstInputValue::Bool(*value),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(key, value)| (key.clone(), input(value))).collect())
        }
    }
}
