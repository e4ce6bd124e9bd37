//! Reads an audit trail line by line, rotated files first, in bounded memory.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use super::chain::without_ending;
use super::rotation;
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
    let mut files = rotation::earlier(path).map_err(|cause| unreadable(path, cause))?;
    files.push(path.to_owned());
    let mut buffer = Vec::new();
    for path in &files {
        let mut reader = open(path).map_err(|cause| unreadable(path, cause))?;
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

fn open(path: &Path) -> io::Result<impl BufRead + use<>> {
    let mut reader = BufReader::new(File::open(path)?);
    let start = reader.fill_buf()?;
    if encoding_rs::Encoding::for_bom(start).is_some_and(|(encoding, _)| encoding != encoding_rs::UTF_8) {
        return Err(io::Error::other("it was saved as UTF-16, and an audit file is UTF-8"));
    }
    if start.starts_with(utf8::MARK) {
        reader.consume(utf8::MARK.len());
    }
    Ok(reader)
}
