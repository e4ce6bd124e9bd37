//! Files as people save them, read within a bound, and how a fault in one is shown.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde_saphyr::Location;

use crate::text::encoding::{self, Decoded};

const MAX_FILE_SIZE: u64 = 16 << 20;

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

/// Why bytes are not the text of a file.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum TextError {
    #[error("line {line} is not valid {encoding}; save the file as UTF-8")]
    Damaged { line: usize, encoding: &'static str },
    #[error("it holds NUL characters, as UTF-16 without a byte order mark does; save the file as UTF-8")]
    Nul,
}

pub fn read_text(path: &Path) -> Result<String, FileError> {
    let fault = |message| FileError::new(path, None, message);
    let bytes = read_up_to(path, MAX_FILE_SIZE).map_err(|error| fault(format!("cannot be read: {error}")))?;
    let bytes = bytes.ok_or_else(|| fault(format!("is larger than the limit of {} MiB", MAX_FILE_SIZE >> 20)))?;
    decode(bytes, &path.display()).map_err(|error| fault(error.to_string()))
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

/// The text of one of the user's own files, where a lost character would change a setting.
pub fn decode(bytes: Vec<u8>, name: &dyn fmt::Display) -> Result<String, TextError> {
    let decoded = encoding::decode(bytes, None);
    fault_in(&decoded).map_or_else(|| Ok(accept(decoded, name)), Err)
}

/// The text of a file that the user may be unable to mend. A fault in it is only a warning.
pub fn decode_lossy(bytes: Vec<u8>, name: &dyn fmt::Display) -> String {
    let decoded = encoding::decode(bytes, None);
    if let Some(fault) = fault_in(&decoded) {
        tracing::warn!("{name}: {fault}");
    }
    accept(decoded, name)
}

fn fault_in(Decoded { text, encoding, is_damaged, .. }: &Decoded<'_>) -> Option<TextError> {
    if text.contains('\0') {
        return Some(TextError::Nul);
    }
    let line = || text.lines().take_while(|line| !line.contains(char::REPLACEMENT_CHARACTER)).count() + 1;
    is_damaged.then(|| TextError::Damaged { line: line(), encoding: encoding.name() })
}

fn accept(decoded: Decoded<'_>, name: &dyn fmt::Display) -> String {
    if decoded.is_guessed {
        let guess = decoded.encoding.name();
        tracing::warn!("{name} is not Unicode, and was read as {guess}, which is a guess; save it as UTF-8");
    }
    decoded.text.into_owned()
}
