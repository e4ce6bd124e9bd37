//! Writes a new file into the folder. It appears whole or not at all, and never in the place of another.

use std::borrow::Cow;
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;

use cap_std::fs::{Dir, OpenOptions};
use cap_tempfile::TempFile;

use super::name::numbered;
use super::{Folder, PathError, checked, failed};
use crate::secrets::Secrets;

/// Holds what is saved unasked, so that a service cannot choose a name among the user's own files.
const DOWNLOADS: &str = "downloads";
const MAX_COPIES: usize = 10_000;
const CHUNK_SIZE: u64 = 1 << 20;
/// The end of a chunk is scanned again with the next, so that a secret which spans the two is found.
const OVERLAP: usize = 64 << 10;

/// Where a reply is to be saved.
#[derive(Clone, Debug)]
pub struct Destination {
    folder: Folder,
    path: String,
    /// Whether a number is added to a name that is taken.
    may_rename: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Saved {
    pub path: String,
    pub size: u64,
    /// A credential was removed from it.
    pub is_redacted: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum SaveError {
    #[error(transparent)]
    Path(#[from] PathError),
    #[error("it is larger than the limit of {0} bytes (`limits.file_size`)")]
    TooLarge(u64),
    #[error("it broke off or is damaged: {0}")]
    Read(io::Error),
    #[error("the folder that --files opens cannot be written to: {0}")]
    Write(io::Error),
}

impl Folder {
    /// Refuses now whatever can be known to fail, since the request may not be repeatable.
    pub fn destination(&self, path: &str) -> Result<Destination, PathError> {
        let destination = Destination { folder: self.clone(), path: checked(path)?.to_owned(), may_rename: false };
        TempFile::new(&destination.nearest_dir()?.0).map_err(failed(path))?;
        Ok(destination)
    }

    /// For a file that nobody named a path for. `name` comes from [`super::download_name`].
    pub fn download(&self, name: &str) -> Destination {
        Destination { folder: self.clone(), path: format!("{DOWNLOADS}/{name}"), may_rename: true }
    }
}

impl Destination {
    pub fn path(&self) -> &str {
        &self.path
    }

    pub fn check_size(&self, size: u64) -> Result<(), SaveError> {
        let limit = self.folder.max_file_size;
        if size > limit { Err(SaveError::TooLarge(limit)) } else { Ok(()) }
    }

    /// Blocks until `content` ends. Missing folders are made only then, so a failure leaves nothing.
    pub fn write(&self, content: impl Read, secrets: &Secrets) -> Result<Saved, SaveError> {
        let (dir, missing) = self.nearest_dir()?;
        let mut draft = TempFile::new(&dir).map_err(SaveError::Write)?;
        let (size, is_redacted) = self.copy(content, &mut draft, secrets)?;
        draft.as_file().sync_all().map_err(SaveError::Write)?;

        dir.create_dir_all(missing).map_err(SaveError::Write)?;
        let name = self.reserve(&dir, missing)?;
        if let Err(error) = draft.replace(missing.join(&name)) {
            _ = dir.remove_file(missing.join(&name));
            return Err(SaveError::Write(error));
        }
        let path = self.split().0.map_or_else(|| name.clone(), |folders| format!("{folders}/{name}"));
        Ok(Saved { path, size, is_redacted })
    }

    /// The folders of its path, and the file's name.
    fn split(&self) -> (Option<&str>, &str) {
        self.path.rsplit_once('/').map_or((None, &self.path), |(folders, name)| (Some(folders), name))
    }

    /// The deepest of its folders that exists, and those that are missing below it.
    fn nearest_dir(&self) -> Result<(Dir, &Path), PathError> {
        let (dir, existing, missing) = self.folder.resolve(self.split().0.unwrap_or_default())?;
        let dir = dir.open_dir(existing).map_err(failed(&self.path))?;
        match dir.symlink_metadata(missing.join(self.split().1)) {
            Ok(_) if !self.may_rename => Err(PathError::Exists(self.path.clone())),
            Err(error) if error.kind() != ErrorKind::NotFound => Err(failed(&self.path)(error)),
            _ => Ok((dir, missing)),
        }
    }

    /// A rename replaces whatever is there, so the name is first claimed by a call that cannot.
    fn reserve(&self, dir: &Dir, folders: &Path) -> Result<String, PathError> {
        let copies = if self.may_rename { MAX_COPIES } else { 1 };
        for name in (1..=copies).map(|copy| numbered(self.split().1, copy)) {
            match dir.open_with(folders.join(&name), OpenOptions::new().write(true).create_new(true)) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                outcome => return outcome.map(|_| name).map_err(failed(&self.path)),
            }
        }
        Err(PathError::Exists(self.path.clone()))
    }

    /// The bytes written, and whether a secret was removed from them.
    fn copy(&self, mut from: impl Read, to: &mut impl Write, secrets: &Secrets) -> Result<(u64, bool), SaveError> {
        let (mut pending, mut written, mut is_redacted) = (Vec::new(), 0, false);
        loop {
            let is_last = from.by_ref().take(CHUNK_SIZE).read_to_end(&mut pending).map_err(SaveError::Read)? == 0;
            if let Cow::Owned(clean) = secrets.scrub_bytes(&pending) {
                (pending, is_redacted) = (clean, true);
            }
            self.check_size(written + pending.len() as u64)?;
            let ready = pending.len().saturating_sub(if is_last { 0 } else { OVERLAP });
            to.write_all(pending.drain(..ready).as_slice()).map_err(SaveError::Write)?;
            written += ready as u64;
            if is_last {
                return Ok((written, is_redacted));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_secret_that_spans_two_chunks_is_removed() {
        let (root, secrets) = (tempfile::tempdir().unwrap(), Secrets::default());
        secrets.keep("the-api-key");
        let start = " ".repeat(usize::try_from(CHUNK_SIZE).unwrap() - 5);
        let destination = Folder::new(root.path(), None, 1 << 30).destination("a.txt").unwrap();
        let saved = destination.write(format!("{start}the-api-key end").as_bytes(), &secrets).unwrap();
        let content = fs::read_to_string(root.path().join("a.txt")).unwrap();
        assert_eq!(content.strip_prefix(&start), Some("[redacted] end"));
        assert_eq!((saved.size, saved.is_redacted), (content.len() as u64, true));
    }

    #[test]
    fn a_file_that_appears_during_a_download_is_not_replaced() {
        struct Racing<'a>(&'a Path);
        impl Read for Racing<'_> {
            fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
                fs::write(self.0, "first").map(|()| 0)
            }
        }
        let root = tempfile::tempdir().unwrap();
        let (path, folder) = (root.path().join("a.txt"), Folder::new(root.path(), None, 100));
        let outcome = folder.destination("a.txt").unwrap().write(b"second".chain(Racing(&path)), &Secrets::default());
        assert!(matches!(outcome, Err(SaveError::Path(PathError::Exists(_)))), "{outcome:?}");
        assert_eq!((&*fs::read_to_string(path).unwrap(), fs::read_dir(root.path()).unwrap().count()), ("first", 1));
    }
}
