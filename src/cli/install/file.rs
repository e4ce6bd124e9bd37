//! A client's configuration file, edited so that all but our entry stays as it was written.

use std::fs::{self, Permissions};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::error::{ClientFileError, InstallError};
use super::json::Json;
use super::toml::Toml;
use crate::config::file;
use crate::ops::desktop::DesktopClient;
use crate::system::replace::Replacement;

/// How the names of the variables that hold a credential begin.
const CREDENTIAL_VARIABLES: [&str; 3] = ["TOLLBRIDGE_AUTH", "TOLLBRIDGE_USERNAME", "TOLLBRIDGE_PASSWORD"];

/// The parsed file, in one syntax.
pub trait Document {
    fn entries(&self) -> Vec<Entry>;
    /// Adds the entry, or lays it over the one of that name, whose stale variables go.
    fn put(&mut self, name: &str, entry: &Value, is_stale: &dyn Fn(&str) -> bool);
    fn remove(&mut self, name: &str);
    fn text(&self) -> String;
}

/// A server in the file. What it lacks is empty.
pub struct Entry {
    pub name: String,
    pub command: String,
    pub args: Vec<String>,
}

impl Entry {
    fn is_ours(&self) -> bool {
        // The file may have been written on another system.
        let program = self.command.rsplit(['/', '\\']).next().unwrap_or_default();
        program.starts_with("tollbridge") || std::env::current_exe().is_ok_and(|this| this == Path::new(&self.command))
    }
}

pub struct ClientFile {
    path: PathBuf,
    /// `None` where there is no file yet.
    original: Option<(Vec<u8>, Permissions)>,
    document: Box<dyn Document>,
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
        let document: Box<dyn Document> = match client {
            DesktopClient::Codex => Box::new(Toml::parse(&text, client.root_key())?),
            _ => Box::new(Json::parse(&text, client.root_key())?),
        };
        Ok(Self { path: path.to_owned(), original, document })
    }

    /// The entries that start this program.
    pub fn ours(&self) -> Vec<Entry> {
        self.document.entries().into_iter().filter(Entry::is_ours).collect()
    }

    /// Adds the entry or brings it up to date, and says whether that changed anything. Keys and variables that the
    /// user added stay, but none that could carry the last service's credential to the next.
    pub fn put(&mut self, name: &str, entry: &Value) -> Result<bool, InstallError> {
        self.claim(name)?;
        let before = self.document.text();
        self.document.put(name, entry, &|variable| {
            (variable.ends_with("_FILE") || CREDENTIAL_VARIABLES.iter().any(|own| variable.starts_with(own)))
                && entry["env"].get(variable).is_none()
        });
        Ok(self.document.text() != before)
    }

    pub fn remove(&mut self, name: &str) -> Result<(), InstallError> {
        self.claim(name).map(|()| self.document.remove(name))
    }

    /// Checks that the name is free, or that of one entry which is ours.
    fn claim(&self, name: &str) -> Result<(), InstallError> {
        let mut named = self.document.entries().into_iter().filter(|entry| entry.name == name);
        let fault = match (named.next(), named.next()) {
            (_, Some(_)) => ClientFileError::DuplicateKey(name.to_owned()),
            (Some(entry), _) if !entry.is_ours() => ClientFileError::NameTaken(name.to_owned()),
            _ => return Ok(()),
        };
        Err(InstallError::Unusable(self.path.clone(), fault))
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
        let content = self.document.text();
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
