//! A client's configuration file, edited so that all but our entry stays as it was written.

use std::fs::{self, Permissions};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstNode, CstObject, CstObjectProp, CstRootNode};
use serde_json::Value;

use super::error::{ClientFileError, InstallError};
use crate::config::{file, yaml};
use crate::ops::desktop::DesktopClient;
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
    pub fn read(path: &Path, client: DesktopClient) -> Result<Self, InstallError> {
        Self::parse(path, client).map_err(|error| InstallError::Unusable(path.to_owned(), error))
    }

    fn parse(path: &Path, client: DesktopClient) -> Result<Self, ClientFileError> {
        let original = match fs::metadata(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Ok(metadata) if !metadata.is_file() => return Err(ClientFileError::NotRegular),
            metadata => Some((fs::read(path)?, metadata?.permissions())),
        };
        let text =
            file::decode(original.as_ref().map(|(bytes, _)| bytes.clone()).unwrap_or_default(), &path.display())?;
        let root = CstRootNode::parse(&text, &JSONC).map_err(|error| ClientFileError::Syntax {
            hint: yaml::likely_cause(&text, error.line_display()),
            error: error.into(),
        })?;
        let key = client.root_key();
        let top = root.object_value_or_create().ok_or(ClientFileError::NoObject)?;
        only(&top, key)?;
        let servers = top.object_value_or_create(key).ok_or(ClientFileError::NoServers(key))?;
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
    pub fn put(&self, name: &str, entry: &Value) -> Result<bool, InstallError> {
        let before = self.root.to_string();
        match self.entry(name)?.and_then(|old| old.object_value()) {
            None => drop(self.servers.append(name, input(entry))),
            Some(old) => {
                for variable in old.object_value("env").map(|env| env.properties()).unwrap_or_default() {
                    let name = variable.decoded_name().unwrap_or_default();
                    if (["TOLLBRIDGE_AUTH", "TOLLBRIDGE_USERNAME", "TOLLBRIDGE_PASSWORD"]
                        .iter()
                        .any(|own| name.starts_with(own))
                        || name.ends_with("_FILE"))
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

    pub fn remove(&self, name: &str) -> Result<(), InstallError> {
        self.entry(name)?.into_iter().for_each(CstObjectProp::remove);
        Ok(())
    }

    fn entry(&self, name: &str) -> Result<Option<CstObjectProp>, InstallError> {
        let fault = |error| InstallError::Unusable(self.path.clone(), error);
        match only(&self.servers, name).map_err(fault)? {
            Some(entry) if !is_ours(&entry) => Err(fault(ClientFileError::NameTaken(name.to_owned()))),
            entry => Ok(entry),
        }
    }

    /// Returns where the earlier content is kept, if there was a file.
    pub fn save(&self) -> Result<Option<PathBuf>, InstallError> {
        let write = |path: &Path, content: &[u8], permissions: Option<Permissions>| {
            let written = Replacement::of(path).and_then(|replacement| {
                permissions.map_or(Ok(()), |permissions| replacement.set_permissions(permissions))?;
                replacement.write(content)
            });
            written.map_err(|error| InstallError::Unwritable(path.to_owned(), error))
        };
        let content = self.root.to_string();
        let Some((original, permissions)) = &self.original else {
            write(&self.path, content.as_bytes(), None)?;
            return Ok(None);
        };
        if permissions.readonly() {
            return Err(InstallError::ReadOnly(self.path.clone()));
        }
        let mut backup = self.path.clone().into_os_string();
        backup.push(".tollbridge.bak");
        write(backup.as_ref(), original, None)?;
        write(&self.path, content.as_bytes(), Some(permissions.clone()))?;
        Ok(Some(backup.into()))
    }
}

/// Clients differ on which of two equal keys counts.
fn only(object: &CstObject, key: &str) -> Result<Option<CstObjectProp>, ClientFileError> {
    let mut found = object.properties().into_iter().filter(|property| property.decoded_name().as_deref() == Some(key));
    match (found.next(), found.next()) {
        (first, None) => Ok(first),
        _ => Err(ClientFileError::DuplicateKey(key.to_owned())),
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
