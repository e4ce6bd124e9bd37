//! Files as people save them, read within a bound, and how a fault in one is shown.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE, WINDOWS_1252};
use serde_saphyr::Location;

const LARGEST_FILE: u64 = 16 << 20;

/// A fault in one of our own files. It shows as `file:line:column: message`.
#[derive(Debug, thiserror::Error)]
pub struct FileError {
    pub path: PathBuf,
    pub position: Option<(u64, u64)>,
    pub message: String,
}

impl FileError {
    pub fn new(path: &Path, location: Option<Location>, message: impl Into<String>) -> Self {
        let position = location.map(|at| (at.line(), at.column())).filter(|(line, _)| *line > 0);
        Self { path: path.to_owned(), position, message: message.into() }
    }
}

impl fmt::Display for FileError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.path.display())?;
        if let Some((line, column)) = self.position {
            write!(formatter, ":{line}:{column}")?;
        }
        write!(formatter, ": {}", self.message)
    }
}

pub fn read_text(path: &Path) -> Result<String, FileError> {
    read_up_to(path, LARGEST_FILE)
        .map_err(|error| format!("cannot be read: {error}"))
        .and_then(|bytes| bytes.ok_or_else(|| format!("is larger than the limit of {} MiB", LARGEST_FILE >> 20)))
        .and_then(decode)
        .map_err(|message| FileError::new(path, None, message))
}

/// The file's bytes, or `None` where there are more than `limit`.
pub fn read_up_to(path: &Path, limit: u64) -> io::Result<Option<Vec<u8>>> {
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    if size > limit {
        return Ok(None);
    }
    let mut bytes = Vec::with_capacity(usize::try_from(size).unwrap_or(0));
    // A pipe or a device does not know its size.
    let read = file.take(limit.saturating_add(1)).read_to_end(&mut bytes)?;
    Ok((read as u64 <= limit).then_some(bytes))
}

/// Bytes as editors save them into text: UTF-8, UTF-16 or Windows-1252.
pub fn decode(bytes: Vec<u8>) -> Result<String, String> {
    // Our files start with ASCII, which has a zero byte in UTF-16.
    let unmarked = match bytes.as_slice() {
        [1..=127, 0, ..] => Some(UTF_16LE),
        [0, 1..=127, ..] => Some(UTF_16BE),
        _ => None,
    };
    let Some(encoding) = Encoding::for_bom(&bytes).map(|(encoding, _)| encoding).or(unmarked) else {
        return String::from_utf8(bytes).or_else(|error| western(error.as_bytes()));
    };
    match encoding.decode_with_bom_removal(&bytes) {
        (text, false) if !text.contains('\0') => Ok(text.into_owned()),
        _ => Err(format!("the text is not valid {}; save the file as UTF-8", encoding.name())),
    }
}

/// Western text has an accent or two among ASCII letters. Longer runs are another script, whose encoding is unknown.
fn western(bytes: &[u8]) -> Result<String, String> {
    const LONGEST_RUN: usize = 3;
    let mut text = String::with_capacity(bytes.len());
    for run in bytes.chunk_by(|one, next| one.is_ascii() == next.is_ascii()) {
        match str::from_utf8(run) {
            Ok(run) => text.push_str(run),
            Err(_) if run.len() <= LONGEST_RUN => text.push_str(&WINDOWS_1252.decode_without_bom_handling(run).0),
            Err(_) => {
                let line = text.matches('\n').count() + 1;
                return Err(format!("line {line} is not valid UTF-8; save the file as UTF-8"));
            }
        }
    }
    Ok(text)
}
