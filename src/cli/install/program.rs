//! The program that an entry starts: this one, or a copy of it where this one will not last.

use std::fs;
use std::path::{Path, PathBuf};

use super::error::InstallError;
use crate::system::folders;
use crate::system::replace::Replacement;

pub struct Program {
    running: PathBuf,
    copy: Option<PathBuf>,
}

impl Program {
    pub fn this() -> Result<Self, InstallError> {
        let running = std::env::current_exe().map_err(InstallError::NoProgram)?;
        // Each version has its own copy, so one entry's upgrade leaves the others as they were.
        let name = format!("tollbridge-{}{}", env!("CARGO_PKG_VERSION"), std::env::consts::EXE_SUFFIX);
        let copy =
            || folders::state().map(|state| state.join("programs").join(name)).ok_or(InstallError::NoStateFolder);
        Ok(Self { copy: is_cached(&running).then(copy).transpose()?, running })
    }

    pub fn path(&self) -> &Path {
        self.copy().unwrap_or(&self.running)
    }

    pub fn copy(&self) -> Option<&Path> {
        self.copy.as_deref()
    }

    /// Writes the copy if it is missing or differs, and says whether it did.
    pub fn save(&self) -> Result<bool, InstallError> {
        let Some(copy) = &self.copy else { return Ok(false) };
        let content = fs::read(&self.running).map_err(InstallError::NoProgram)?;
        if fs::read(copy).is_ok_and(|kept| kept == content) {
            return Ok(false);
        }
        let written = Replacement::of(copy).and_then(|file| {
            file.set_permissions(fs::metadata(&self.running)?.permissions())?;
            file.write(&content)
        });
        written.map(|()| true).map_err(InstallError::at(copy))
    }
}

/// Whether a folder on the way is a cache, or where npx, pnpm, Yarn, bunx or uvx unpack what they run once.
fn is_cached(program: &Path) -> bool {
    program.iter().map(|folder| folder.to_string_lossy().to_lowercase()).any(|folder| {
        [".cache", "cache", "caches", "_npx", "dlx"].contains(&folder.as_str())
            || ["dlx-", "bunx-", "archive-v"].iter().any(|start| folder.starts_with(start))
    })
}
