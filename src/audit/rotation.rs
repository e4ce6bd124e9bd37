//! The names of rotated files: `audit.jsonl.000001`, `audit.jsonl.000002` and so on, oldest first.
//!
//! A rotated file is never renamed again, so it can be shipped or made read-only at once.

use std::io;
use std::path::{Path, PathBuf};

const DIGITS: usize = 6;

/// The files that were rotated out of `path`, oldest first.
pub fn earlier(path: &Path) -> io::Result<Vec<PathBuf>> {
    Ok(numbers(path)?.into_iter().map(|number| numbered(path, number)).collect())
}

/// The name that `path` takes when it is rotated now.
pub fn next(path: &Path) -> io::Result<PathBuf> {
    Ok(numbered(path, numbers(path)?.last().map_or(1, |last| last.saturating_add(1))))
}

pub fn directory(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn numbered(path: &Path, number: u64) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(format!(".{number:0DIGITS$}"));
    name.into()
}

fn numbers(path: &Path) -> io::Result<Vec<u64>> {
    let mut numbers = Vec::new();
    for entry in directory(path).read_dir()? {
        let name = entry?.file_name();
        let number = Path::new(&name).extension().and_then(|digits| digits.to_str()?.parse().ok());
        numbers.extend(number.filter(|&number| numbered(path, number).file_name() == Some(&name)));
    }
    numbers.sort_unstable();
    Ok(numbers)
}
