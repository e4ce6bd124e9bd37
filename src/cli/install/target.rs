//! Which file holds a client's entries, on each system.

use std::fs;
use std::path::{Path, PathBuf};

use super::error::InstallError;
use crate::ops::desktop::DesktopClient;
use crate::system::folders;

#[derive(clap::Args)]
pub struct Target {
    /// The client whose file is edited
    pub client: DesktopClient,
    /// Use the client's file in this folder, not the one in your home
    #[arg(long)]
    project: bool,
    /// Use this file in place of the client's usual one
    #[arg(long, value_name = "FILE", conflicts_with = "project")]
    file: Option<PathBuf>,
}

impl Target {
    pub fn path(&self) -> Result<PathBuf, InstallError> {
        let name = self.client.file();
        let path = match (&self.file, self.client) {
            (Some(file), _) => Some(file.clone()),
            (None, DesktopClient::ClaudeDesktop | DesktopClient::Windsurf) if self.project => {
                return Err(InstallError::NoProjectFile(self.client.title()));
            }
            (None, _) if self.is_shared() => Some(name.into()),
            (None, DesktopClient::ClaudeDesktop) => claude_desktop()?.map(|folder| folder.join(name)),
            (None, DesktopClient::Codex) => {
                let moved = folders::named("CODEX_HOME").map(|folder| folder.join("config.toml"));
                moved.or_else(|| Some(folders::home()?.join(name)))
            }
            (None, DesktopClient::Gemini) => {
                folders::named("GEMINI_CLI_HOME").or_else(folders::home).map(|home| home.join(name))
            }
            (None, _) => folders::home().map(|home| home.join(name)),
        };
        let path = path.ok_or(InstallError::NoHome)?;
        std::path::absolute(&path).map_err(InstallError::at(&path))
    }

    /// Whether the file may end up in version control.
    pub fn is_shared(&self) -> bool {
        self.project || self.file.is_some() || matches!(self.client, DesktopClient::ClaudeCode | DesktopClient::Vscode)
    }
}

fn claude_desktop() -> Result<Option<PathBuf>, InstallError> {
    let packages = folders::named("LOCALAPPDATA").filter(|_| cfg!(windows)).map(|local| local.join("Packages"));
    let private = packages.as_deref().map(packaged).transpose()?.flatten();
    Ok(private.or_else(|| Some(folders::settings()?.join("Claude"))))
}

/// Windows gives a packaged application a private copy of `%APPDATA%`, and that is the one which it reads.
fn packaged(packages: &Path) -> Result<Option<PathBuf>, InstallError> {
    let installed = fs::read_dir(packages).into_iter().flatten().flatten();
    let mut found = installed
        .filter(|package| package.file_name().to_string_lossy().starts_with("Claude_"))
        .map(|package| package.path().join("LocalCache/Roaming/Claude"))
        .filter(|folder| folder.is_dir());
    match (found.next(), found.next()) {
        (Some(one), Some(other)) => Err(InstallError::TwoInstallations(one, other)),
        (only, _) => Ok(only),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_packaged_claude_desktop_is_found_unless_there_are_two() {
        let packages = tempfile::tempdir().unwrap();
        let add = |name: &str| {
            let folder = packages.path().join(name).join("LocalCache/Roaming/Claude");
            fs::create_dir_all(&folder).unwrap();
            folder
        };
        add("Other_1");
        assert_eq!(packaged(packages.path()).unwrap(), None);
        let folder = add("Claude_1");
        assert_eq!(packaged(packages.path()).unwrap(), Some(folder));
        add("Claude_2");
        assert!(matches!(packaged(packages.path()), Err(InstallError::TwoInstallations(..))));
    }
}
