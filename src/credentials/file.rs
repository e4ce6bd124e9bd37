//! A credential in a file, which is read again when it changes.

use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use super::error::SetupProblem;
use super::placement::{Placed, Placement};
use crate::config::file;

/// File times are coarse, so a file this young may change again without showing it.
const MTIME_RESOLUTION: Duration = Duration::from_secs(2);

pub struct CredentialFile {
    path: PathBuf,
    placement: Placement,
    last: Mutex<LastRead>,
}

struct LastRead {
    placed: Arc<Placed>,
    version: Option<FileVersion>,
    failing: bool,
}

#[derive(PartialEq)]
struct FileVersion {
    modified: SystemTime,
    length: u64,
    inode: u64,
}

impl CredentialFile {
    pub fn open(path: &Path, placement: Placement) -> Result<Self, SetupProblem> {
        let version = fs::metadata(path).ok().as_ref().and_then(FileVersion::settled);
        let last = LastRead { placed: read(path, &placement)?, version, failing: false };
        Ok(Self { path: path.to_owned(), placement, last: Mutex::new(last) })
    }

    /// While the file is missing or empty, as it is halfway through a rotation, the last good credential stays.
    pub fn current(&self) -> Arc<Placed> {
        let metadata = fs::metadata(&self.path).ok();
        let version = metadata.as_ref().and_then(FileVersion::settled);
        let mut last = self.last.lock().unwrap_or_else(PoisonError::into_inner);
        // A pipe can be read only once.
        let is_pipe = metadata.is_some_and(|metadata| !metadata.is_file());
        if !is_pipe && (version.is_none() || version != last.version) {
            match read(&self.path, &self.placement) {
                Ok(placed) => *last = LastRead { placed, version, failing: false },
                Err(_) if last.failing => {}
                Err(error) => {
                    tracing::warn!("{error}; the credential that it held before stays in use");
                    last.failing = true;
                }
            }
        }
        last.placed.clone()
    }
}

fn read(path: &Path, placement: &Placement) -> Result<Arc<Placed>, SetupProblem> {
    let text = file::read_text(path)?;
    placement.place(&text).map(Arc::new).map_err(|cause| SetupProblem::InvalidFile { path: path.to_owned(), cause })
}

impl FileVersion {
    fn settled(metadata: &Metadata) -> Option<Self> {
        #[cfg(unix)]
        let inode = std::os::unix::fs::MetadataExt::ino(metadata);
        #[cfg(not(unix))]
        let inode = 0;
        let modified = metadata.modified().ok()?;
        (modified.elapsed().ok()? > MTIME_RESOLUTION).then_some(Self { modified, length: metadata.len(), inode })
    }
}
