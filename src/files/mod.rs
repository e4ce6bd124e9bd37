//! The folder that `--files` opens to a model: what may be read from it, and where a reply may be saved.
//!
//! Every access goes through a `cap_std` directory, so the system itself keeps a path inside the folder.

mod name;
mod save;

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::path::{Component, Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;

use cap_std::ambient_authority;
use cap_std::fs::Dir;

pub use self::name::{caller_folder, download_name, usual_extension};
pub use self::save::{Destination, SaveError, Saved};
use crate::text::escape::misleads;
use crate::text::nearest::unknown;

const MAX_PATH_LENGTH: usize = 1024;
/// The most entries of a folder that are searched for the name that was meant.
const MAX_SUGGESTIONS: usize = 1000;

/// Why a path cannot be used. It names no place outside the folder, since the model reads it.
#[derive(Debug, thiserror::Error)]
pub enum PathError {
    #[error("files are turned off; the operator can open a folder with --files DIR (or `files`)")]
    NoFolder,
    #[error("the path has to name a file, such as reports/march.pdf")]
    NoName,
    #[error("the path is too long, or holds a backslash or a control character; write it like reports/march.pdf")]
    Malformed,
    #[error("`{0}` leaves the folder that --files opens; give a path within it, such as reports/march.pdf")]
    Outside(String),
    #[error("`{0}` is hidden: no part of a path in the folder that --files opens may start with a dot")]
    Hidden(String),
    #[error("`{path}` is not in the folder that --files opens{hint}")]
    Missing { path: String, hint: String },
    #[error("`{0}` is not a regular file")]
    NotAFile(String),
    #[error("`{0}` exists, and no file is ever replaced; choose another path")]
    Exists(String),
    #[error("`{path}` is larger than the limit of {limit} bytes (`limits.file_size`)")]
    TooLarge { path: String, limit: u64 },
    #[error("`{path}` cannot be used in the folder that --files opens: {cause}")]
    Io { path: String, cause: io::Error },
}

#[derive(Debug, thiserror::Error)]
#[error("--files (or `files`): {path} cannot be opened as a folder: {cause}")]
pub struct FolderError {
    path: PathBuf,
    cause: io::Error,
}

/// One caller's view of the folder.
#[derive(Clone, Debug)]
pub struct Folder {
    root: PathBuf,
    /// The folder within `root` that the caller is confined to.
    own: Option<String>,
    max_file_size: u64,
}

/// A file that is open to be sent. Each attempt reads it anew.
#[derive(Debug)]
pub struct LocalFile {
    /// As the model gave it.
    pub path: String,
    /// Where a person finds it.
    pub location: PathBuf,
    pub size: u64,
    modified: Option<SystemTime>,
    file: Mutex<File>,
}

/// Whether the operator's folder can be opened, so that a typo stops the start.
pub fn check_root(root: &Path) -> Result<(), FolderError> {
    let opened = Dir::open_ambient_dir(root, ambient_authority());
    opened.map(drop).map_err(|cause| FolderError { path: root.to_owned(), cause })
}

/// Whether a path that a model may give leads to this file.
pub fn exposes(root: &Path, file: &Path) -> bool {
    let (Ok(root), Ok(file)) = (root.canonicalize(), file.canonicalize()) else { return false };
    file.strip_prefix(root).is_ok_and(|within| !is_hidden(within))
}

fn is_hidden(path: &Path) -> bool {
    path.components().any(|part| matches!(part, Component::Normal(name) if name.as_encoded_bytes().starts_with(b".")))
}

impl Folder {
    pub fn new(root: &Path, own: Option<String>, max_file_size: usize) -> Self {
        Self { root: root.to_owned(), own, max_file_size: max_file_size as u64 }
    }

    pub fn open(&self, path: &str) -> Result<LocalFile, PathError> {
        let path = checked(path)?;
        let (dir, existing, missing) = self.resolve(path)?;
        if let Some(name) = missing.iter().next() {
            return Err(PathError::Missing {
                path: path.to_owned(),
                hint: hint(&dir, &existing, &name.to_string_lossy()),
            });
        }
        // Opening a named pipe would wait for a writer.
        if !dir.metadata(&existing).map_err(failed(path))?.is_file() {
            return Err(PathError::NotAFile(path.to_owned()));
        }
        let file = dir.open(&existing).map_err(failed(path))?.into_std();
        let metadata = file.metadata().map_err(failed(path))?;
        if metadata.len() > self.max_file_size {
            return Err(PathError::TooLarge { path: path.to_owned(), limit: self.max_file_size });
        }
        Ok(LocalFile {
            path: path.to_owned(),
            location: self.root.join(self.own.as_deref().unwrap_or_default()).join(path),
            size: metadata.len(),
            modified: metadata.modified().ok(),
            file: file.into(),
        })
    }

    /// It is opened for each use, so the operator may move another folder into its place.
    fn dir(&self) -> io::Result<Dir> {
        let root = Dir::open_ambient_dir(&self.root, ambient_authority())?;
        let Some(own) = &self.own else { return Ok(root) };
        root.create_dir_all(own)?;
        root.open_dir(own)
    }

    /// The folder, the longest start of `path` that exists with its links followed, and the rest of `path`.
    fn resolve<'a>(&self, path: &'a str) -> Result<(Dir, PathBuf, &'a Path), PathError> {
        let (dir, whole) = (self.dir().map_err(failed(path))?, Path::new(path));
        for start in whole.ancestors().filter(|start| !start.as_os_str().is_empty()) {
            let existing = match dir.canonicalize(start) {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                outcome => outcome.map_err(failed(path))?,
            };
            if is_hidden(&existing) {
                return Err(PathError::Hidden(path.to_owned()));
            }
            return Ok((dir, existing, whole.strip_prefix(start).unwrap_or(whole)));
        }
        Ok((dir, ".".into(), whole))
    }
}

impl LocalFile {
    /// Up to `length` bytes from `offset`. It fails where the file is no longer the one that was opened and approved.
    pub fn read(&self, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        let mut bytes =
            vec![0; usize::try_from(self.size.saturating_sub(offset)).map_or(length, |rest| rest.min(length))];
        let read = file.seek(SeekFrom::Start(offset)).and_then(|_| file.read_exact(&mut bytes));
        let now = file.metadata()?;
        if (now.len(), now.modified().ok()) != (self.size, self.modified) {
            return Err(io::Error::other(format!("`{}` changed after the call was made", self.path)));
        }
        read.map(|()| bytes)
    }
}

/// The path without a leading `./`, if its spelling is allowed. These rules are ours; `cap_std` does not need them.
fn checked(path: &str) -> Result<&str, PathError> {
    // On Windows these name a file's other streams, and the short alias of a hidden name.
    let is_odd = |c: char| misleads(c) || c == '\\' || (cfg!(windows) && matches!(c, ':' | '~'));
    if path.len() > MAX_PATH_LENGTH || path.contains(is_odd) {
        return Err(PathError::Malformed);
    }
    let path = path.strip_prefix("./").unwrap_or(path);
    if path.starts_with('/') || path.starts_with("~/") || path.split('/').any(|part| part == "..") {
        Err(PathError::Outside(path.to_owned()))
    } else if path.split('/').any(|part| part.starts_with('.')) {
        Err(PathError::Hidden(path.to_owned()))
    } else if path.split('/').any(|part| part.trim().is_empty()) {
        Err(PathError::NoName)
    } else {
        Ok(path)
    }
}

fn failed(path: &str) -> impl Fn(io::Error) -> PathError {
    move |cause| match cause.kind() {
        // cap-std's own refusal has no error number, which a lack of permission has.
        ErrorKind::PermissionDenied if cause.raw_os_error().is_none() => PathError::Outside(path.to_owned()),
        ErrorKind::AlreadyExists => PathError::Exists(path.to_owned()),
        _ => PathError::Io { path: path.to_owned(), cause },
    }
}

/// A model cannot list the folder, so a miss tells what is there.
fn hint(dir: &Dir, within: &Path, missing: &str) -> String {
    let entries = dir.read_dir(within).into_iter().flatten().flatten().take(MAX_SUGGESTIONS);
    let mut names: Vec<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.retain(|name| checked(name).is_ok());
    names.sort_unstable();
    format!(": {}", unknown("name", missing, names.iter().map(String::as_str)))
}
