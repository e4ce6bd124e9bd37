//! A credential in a file, which is read again when it changes.

use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use super::placement::{Placed, Placement};
use crate::config::file;

/// File times are coarse, so a file this young may change again without showing it.
const SETTLING: Duration = Duration::from_secs(2);

pub struct CredentialFile {
    pub path: PathBuf,
    placement: Placement,
    reading: Mutex<Reading>,
}

struct Reading {
    placed: Arc<Placed>,
    stamp: Option<Stamp>,
    failing: bool,
}

#[derive(PartialEq)]
struct Stamp {
    modified: SystemTime,
    length: u64,
    inode: u64,
}

impl CredentialFile {
    pub fn open(path: &Path, placement: Placement) -> Result<Self, String> {
        let stamp = fs::metadata(path).ok().as_ref().and_then(Stamp::settled);
        let reading = Reading { placed: read(path, &placement)?, stamp, failing: false };
        Ok(Self { path: path.to_owned(), placement, reading: Mutex::new(reading) })
    }

    /// While the file is missing or empty, as it is halfway through a rotation, the last good credential stays.
    pub fn current(&self) -> Arc<Placed> {
        let metadata = fs::metadata(&self.path).ok();
        let stamp = metadata.as_ref().and_then(Stamp::settled);
        let mut reading = self.reading.lock().unwrap_or_else(PoisonError::into_inner);
        // A pipe can be read only once.
        let is_pipe = metadata.is_some_and(|metadata| !metadata.is_file());
        if !is_pipe && (stamp.is_none() || stamp != reading.stamp) {
            match read(&self.path, &self.placement) {
                Ok(placed) => *reading = Reading { placed, stamp, failing: false },
                Err(_) if reading.failing => {}
                Err(error) => {
                    tracing::warn!("{error}; the credential that it held before stays in use");
                    reading.failing = true;
                }
            }
        }
        reading.placed.clone()
    }
}

fn read(path: &Path, placement: &Placement) -> Result<Arc<Placed>, String> {
    let text = file::read_text(path).map_err(|error| error.to_string())?;
    placement.place(&text).map(Arc::new).map_err(|fault| format!("{} {fault}", path.display()))
}

impl Stamp {
    fn settled(metadata: &Metadata) -> Option<Self> {
        #[cfg(unix)]
        let inode = std::os::unix::fs::MetadataExt::ino(metadata);
        #[cfg(not(unix))]
        let inode = 0;
        let modified = metadata.modified().ok()?;
        (modified.elapsed().ok()? > SETTLING).then_some(Self { modified, length: metadata.len(), inode })
    }
}
