//! Replaces a file whole, so that a reader or a crash finds the old content or the new.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// The next content of a file. Dropping it leaves the file as it was.
pub struct Replacement {
    draft: NamedTempFile,
    path: PathBuf,
}

impl Replacement {
    /// Makes the file's folders too. On Unix the file gets mode 0600; on Windows, its folder's access list.
    pub fn of(path: &Path) -> io::Result<Self> {
        // Settings are often links into a repository of dotfiles, and the link should stay.
        let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let folder = path.parent().unwrap_or(&path);
        fs::create_dir_all(folder)?;
        Ok(Self { draft: NamedTempFile::with_prefix_in(".tollbridge-", folder)?, path })
    }

    pub fn set_permissions(&self, permissions: Permissions) -> io::Result<()> {
        self.draft.as_file().set_permissions(permissions)
    }

    pub fn write(mut self, content: &[u8]) -> io::Result<()> {
        self.draft.write_all(content)?;
        self.draft.as_file().sync_all()?;
        self.draft.persist(&self.path).map(drop).map_err(|failure| failure.error)
    }
}
