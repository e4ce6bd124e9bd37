//! The files of an audit trail, and reading them line by line in bounded memory.
//!
//! Rotated files are `audit.jsonl.000001`, `audit.jsonl.000002` and so on. None is ever renamed again, so each can be
//! shipped or made read-only at once. A writer renames the live file only while it holds that file's lock.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use super::chain::without_ending;
use super::lock::Lock;
use crate::text::utf8;

/// No record comes near this. A longer line is handed on in pieces, none of which is a record.
const MAX_LINE: u64 = 16 << 20;

pub struct Line<'a> {
    pub path: &'a Path,
    pub number: u64,
    pub text: &'a [u8],
    /// Whether a line ending followed it.
    pub ended: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot read {}: {cause}", path.display())]
pub struct Unreadable {
    path: PathBuf,
    cause: io::Error,
}

impl From<Unreadable> for io::Error {
    fn from(unreadable: Unreadable) -> Self {
        Self::other(unreadable)
    }
}

/// Calls `visit` with each line of the files rotated out of `path`, then with each of its own.
pub fn each_line<E: From<Unreadable>>(path: &Path, mut visit: impl FnMut(&Line<'_>) -> Result<(), E>) -> Result<(), E> {
    let unreadable = |path: &Path, cause| Unreadable { path: path.to_owned(), cause };
    let (live, length, rotated) = snapshot(path).map_err(|cause| unreadable(path, cause))?;
    let rotated = rotated.into_iter().map(|number| rotated_path(path, number));
    let files = rotated.map(|path| (File::open(&path), u64::MAX, path)).chain([(Ok(live), length, path.to_owned())]);
    let mut buffer = Vec::new();
    for (file, length, path) in files {
        let path = &path;
        let mut reader = file.and_then(|file| skip_mark(file.take(length))).map_err(|cause| unreadable(path, cause))?;
        for number in 1.. {
            buffer.clear();
            let read = reader.by_ref().take(MAX_LINE).read_until(b'\n', &mut buffer);
            if read.map_err(|cause| unreadable(path, cause))? == 0 {
                break;
            }
            visit(&Line { path, number, text: without_ending(&buffer), ended: buffer.ends_with(b"\n") })?;
        }
    }
    Ok(())
}

/// The live file, its length and the numbers of the rotated files, all at one moment between two writes.
fn snapshot(path: &Path) -> io::Result<(File, u64, Vec<u64>)> {
    loop {
        let live = match File::open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && await_rotation(path)? => continue,
            opened => opened?,
        };
        if !live.metadata()?.is_file() {
            return Ok((live, u64::MAX, Vec::new()));
        }
        let mut lock = Lock::of(path);
        lock.shared(&live);
        if is_at(&live, path)? {
            let (length, rotated) = (live.metadata()?.len(), rotated_numbers(path)?);
            _ = lock.release(&live);
            return Ok((live, length, rotated));
        }
    }
}

/// Whether the live file exists. Between a rotation's rename and the new file it does not, so this waits for that.
pub fn await_rotation(path: &Path) -> io::Result<bool> {
    let mut waited_for = None;
    while !path.try_exists()? {
        let newest = rotated_numbers(path)?.pop();
        if std::mem::replace(&mut waited_for, newest) == newest {
            return Ok(false);
        }
        _ = File::open(rotated_path(path, newest.unwrap_or_default())).map(|rotated| Lock::of(path).shared(&rotated));
    }
    Ok(true)
}

/// The numbers of the files that were rotated out of `path`, oldest first.
pub fn rotated_numbers(path: &Path) -> io::Result<Vec<u64>> {
    let mut numbers = Vec::new();
    for entry in directory(path).read_dir()? {
        let name = entry?.file_name();
        let number = Path::new(&name).extension().and_then(|digits| digits.to_str()?.parse().ok());
        numbers.extend(number.filter(|&number| rotated_path(path, number).file_name() == Some(&name)));
    }
    numbers.sort_unstable();
    Ok(numbers)
}

pub fn rotated_path(path: &Path, number: u64) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(format!(".{number:06}"));
    name.into()
}

pub fn directory(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Whether `path` still names this file, which the caller has locked.
pub fn is_at(file: &File, path: &Path) -> io::Result<bool> {
    match is_same_file(file, path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        same => same,
    }
}

#[cfg(unix)]
fn is_same_file(file: &File, path: &Path) -> io::Result<bool> {
    use std::os::unix::fs::MetadataExt;
    let (named, open) = (path.metadata()?, file.metadata()?);
    Ok((named.dev(), named.ino()) == (open.dev(), open.ino()))
}

#[cfg(windows)]
fn is_same_file(file: &File, path: &Path) -> io::Result<bool> {
    Ok(same_file::Handle::from_path(path)? == same_file::Handle::from_file(file.try_clone()?)?)
}

fn skip_mark(file: impl Read) -> io::Result<impl BufRead> {
    let mut reader = BufReader::new(file);
    let start = reader.fill_buf()?;
    // Seals cover bytes, so nothing is decoded. Without this check, UTF-16 could pass for one torn line.
    if start.get(..6).is_some_and(|start| start.windows(3).any(|bytes| bytes == b"{\0\"")) {
        return Err(io::Error::other("it was saved as UTF-16, and an audit file is UTF-8"));
    }
    if start.starts_with(utf8::MARK) {
        reader.consume(utf8::MARK.len());
    }
    Ok(reader)
}
