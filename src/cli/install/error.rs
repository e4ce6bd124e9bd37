//! Why `install` or `uninstall` failed.

use std::io;
use std::path::{Path, PathBuf};

use crate::config::ConfigError;
use crate::config::file::TextError;

#[derive(Debug, thiserror::Error)]
pub enum InstallError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error("{0}: {1}")]
    Io(PathBuf, io::Error),
    #[error("{0}: {1}; the file was left as it is")]
    Unusable(PathBuf, ClientFileError),
    #[error("{0} cannot be written: {1}")]
    Unwritable(PathBuf, io::Error),
    #[error("{0} is read-only; --print shows the entry")]
    ReadOnly(PathBuf),
    #[error("{0} has no entry that starts tollbridge")]
    NoEntry(PathBuf),
    #[error("{0} has these entries that start tollbridge; name one: {names}", names = .1.join(", "))]
    SeveralEntries(PathBuf, Vec<String>),
    #[error("{0} has no file for a project; leave out --project")]
    NoProjectFile(&'static str),
    #[error("Claude Desktop has both {0} and {1}; name its file with --file")]
    TwoInstallations(PathBuf, PathBuf),
    #[error("there is no home folder to look in; name the client's file with --file")]
    NoHome,
    #[error("there is no home folder to keep the entry's files in; set XDG_STATE_HOME")]
    NoStateFolder,
    #[error("this program cannot be found: {0}")]
    NoProgram(io::Error),
    #[error("a URL holds a secret, which the entry would show; put it in a configuration (-c) as ${{NAME}}")]
    SecretUrl,
    #[error("{0} will be gone when the client starts; save it as a file")]
    Transient(PathBuf),
    #[error("{0} is not Unicode, which JSON needs")]
    NotUnicode(PathBuf),
}

impl InstallError {
    pub fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        |error| Self::Io(path.to_owned(), error)
    }
}

/// Why a client's file cannot be edited.
#[derive(Debug, thiserror::Error)]
pub enum ClientFileError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Text(#[from] TextError),
    #[error("this is not a regular file")]
    NotRegular,
    #[error("{error}{hint}")]
    Syntax { error: Box<jsonc_parser::errors::ParseError>, hint: String },
    #[error("line {line}: {message}")]
    TomlSyntax { line: usize, message: String },
    #[error("it does not hold a JSON object")]
    NoObject,
    #[error("`{0}` is not an object")]
    NoServers(&'static str),
    #[error("`{0}` stands in it twice")]
    DuplicateKey(String),
    #[error("`{0}` is another server; choose a name with --name")]
    NameTaken(String),
}
