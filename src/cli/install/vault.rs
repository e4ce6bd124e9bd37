//! The private files that hold an entry's secrets, so that the client's file holds only their paths.

use std::fmt::Write;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use ring::digest::{SHA256, digest};

use super::error::InstallError;
use crate::config::Secret;
use crate::system::folders;
use crate::system::replace::Replacement;

pub struct Vault {
    /// `None` for a user without a home, who can still install an entry that has no secrets.
    folder: Option<PathBuf>,
    files: IndexMap<PathBuf, Secret>,
}

impl Vault {
    /// Each entry of each file has a folder of its own.
    pub fn of(client_file: &Path, entry: &str) -> Self {
        let hash = digest(&SHA256, client_file.as_os_str().as_encoded_bytes());
        let mut name = entry.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_") + "-";
        hash.as_ref().iter().take(6).for_each(|byte| _ = write!(name, "{byte:02x}"));
        Self { folder: folders::state().map(|state| state.join("secrets").join(name)), files: IndexMap::new() }
    }

    /// Returns the file that [`Self::save`] will put the secret in.
    pub fn add(&mut self, name: &str, secret: Secret) -> Result<PathBuf, InstallError> {
        let folder = self.folder.as_ref().ok_or(InstallError::NoStateFolder)?;
        self.files.insert(folder.join(name), secret);
        Ok(folder.join(name))
    }

    pub fn folder_in_use(&self) -> Option<&Path> {
        self.folder.as_deref().filter(|_| !self.files.is_empty())
    }

    /// Writes the files that differ, and says whether there were any.
    pub fn save(&self) -> Result<bool, InstallError> {
        let mut changed = false;
        for (path, secret) in &self.files {
            let content = secret.expose().as_bytes();
            if fs::read(path).ok().as_deref() != Some(content) {
                Replacement::of(path).and_then(|file| file.write(content)).map_err(InstallError::at(path))?;
                changed = true;
            }
        }
        Ok(changed)
    }

    /// Removes what an earlier install left, but for the files that are `in_use`.
    pub fn sweep(&self, in_use: &[&Path]) -> Result<(), InstallError> {
        let Some(folder) = &self.folder else { return Ok(()) };
        for path in fs::read_dir(folder).into_iter().flatten().flatten().map(|file| file.path()) {
            if !self.files.contains_key(&path) && !in_use.contains(&path.as_path()) {
                fs::remove_file(&path).map_err(InstallError::at(&path))?;
            }
        }
        match fs::remove_dir(folder) {
            Err(error) if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::DirectoryNotEmpty) => {
                Err(InstallError::Io(folder.clone(), error))
            }
            _ => Ok(()),
        }
    }
}
