//! Appends records to the audit file, which other processes may be appending to as well.
//!
//! Each batch is written under an exclusive lock on the file. Holding it, a writer checks that the path still names
//! the file it has open, and reads the tail again if the length is not the one it left.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

use super::chain::{ChainLink, Seal, Sealer};
use super::lock::Lock;
use super::tail::Tail;
use super::trail::{self, rotated_numbers, rotated_path};

pub struct ChainFile {
    path: PathBuf,
    sealer: Sealer,
    rotate_at: Option<u64>,
    file: File,
    lock: Lock,
    /// The file's length when this process last held the lock, and its tail at that length.
    known: Option<(u64, Tail)>,
    /// The last seal of the file that had this path before.
    carried: Option<Seal>,
    /// The number of the newest rotated file when `carried` was still in the live one.
    rotations: Option<u64>,
    is_logged: bool,
}

/// A batch that was not written whole, or not synced.
#[derive(Debug)]
pub struct PartialWrite {
    /// How many of its records are in the file all the same.
    pub written: usize,
    pub cause: io::Error,
}

impl ChainFile {
    pub fn open(path: &Path, sealer: Sealer, rotate_at: Option<u64>) -> io::Result<Self> {
        let is_missing = !trail::await_rotation(path)?;
        let file = open(path)?;
        let rotations = rotated_numbers(path)?.pop();
        // A rotation leaves a live file, so somebody took it away. A new chain makes `verify` show the gap.
        let carried = (is_missing && rotations.is_some()).then(|| {
            tracing::warn!(
                "the audit file {} is missing, so the chain has a gap after its rotated files",
                path.display()
            );
            Seal::ORIGIN
        });
        let mut chain = Self {
            path: path.to_owned(),
            sealer,
            rotate_at,
            file,
            lock: Lock::of(path),
            known: None,
            carried,
            rotations,
            is_logged: false,
        };
        let found = chain.lock().and_then(|length| chain.tail(length));
        chain.unlock()?;
        if found?.other_key {
            return Err(io::Error::other(
                "its last record was not sealed with this `audit.key` (or lack of one), and a chain has one key: \
                 restore the key, or name a new file",
            ));
        }
        Ok(chain)
    }

    /// Has each line that is written go to the log too, seal and all.
    pub fn copied_to_log(self, is_logged: bool) -> Self {
        Self { is_logged, ..self }
    }

    /// Appends `records` in order. The first one tells of `lost` records before it.
    pub fn append(&mut self, records: &[String], lost: u64, sync: bool) -> Result<(), PartialWrite> {
        // A new file gets its first record at once, so the chain goes on even if the old one is shipped away.
        if !records.is_empty()
            && self.is_full(self.known.map_or(0, |(length, _)| length))
            && let Err(error) = self.rotate()
        {
            tracing::warn!("cannot rotate the audit file {}: {error}", self.path.display());
        }
        let appended = self.append_under_lock(records, lost);
        let unlocked = self.unlock();
        appended?;
        // Syncing outside the lock lets other processes write meanwhile.
        let synced = unlocked.and_then(|()| if sync { self.file.sync_data() } else { Ok(()) });
        synced.map_err(|cause| PartialWrite { written: records.len(), cause })
    }

    fn append_under_lock(&mut self, records: &[String], lost: u64) -> Result<(), PartialWrite> {
        if records.is_empty() {
            return Ok(());
        }
        let nothing = |cause| PartialWrite { written: 0, cause };
        let length = self.lock().map_err(nothing)?;
        let is_new_file = self.known.is_none_or(|(known, _)| known == 0);
        let tail = self.tail(length).map_err(nothing)?;
        let earlier = if tail.head.is_none() { self.earlier_head().map_err(nothing)? } else { None };
        let prev = tail.head.or(earlier).unwrap_or(Seal::ORIGIN);
        if is_new_file {
            self.rotations = rotated_numbers(&self.path).map_err(nothing)?.pop();
        }

        let mut link =
            ChainLink { prev, torn: tail.torn, continues: tail.head.is_none() && prev != Seal::ORIGIN, lost };
        let mut lines = if tail.mid_line { vec![b'\n'] } else { Vec::new() };
        for record in records {
            link = ChainLink::after(self.sealer.append(&mut lines, record, link));
        }
        if let Err(cause) = self.file.write_all(&lines) {
            let grown = self.file.metadata().map_or(0, |now| now.len().saturating_sub(length));
            // A record that lacks only its line ending is whole.
            let arrived = lines.iter().take(usize::try_from(grown + 1).unwrap_or(usize::MAX));
            let written = arrived.skip(usize::from(tail.mid_line)).filter(|&&byte| byte == b'\n').count();
            return Err(PartialWrite { written, cause });
        }
        if self.is_logged {
            for line in String::from_utf8_lossy(&lines).lines().filter(|line| !line.is_empty()) {
                tracing::info!(target: "audit", call = %line);
            }
        }
        self.known = Some((length + lines.len() as u64, Tail { head: Some(link.prev), ..Tail::default() }));
        Ok(())
    }

    /// Locks the file that the path names now, and gives its length.
    fn lock(&mut self) -> io::Result<u64> {
        loop {
            self.lock.exclusive(&self.file)?;
            let length = self.file.metadata()?.len();
            if trail::is_at(&self.file, &self.path)? {
                return Ok(length);
            }
            self.carried = self.tail(length)?.head.or(self.carried);
            self.file = open(&self.path)?;
            self.known = None;
        }
    }

    fn unlock(&mut self) -> io::Result<()> {
        self.lock.release(&self.file)
    }

    fn tail(&mut self, length: u64) -> io::Result<Tail> {
        let tail = match self.known {
            Some((known, tail)) if known == length => tail,
            Some((_, before)) if length == 0 => {
                self.carried = before.head.or(self.carried);
                Tail::default()
            }
            // Records were cut off. Chaining on from the one that is gone keeps that visible.
            Some((known, before)) if length < known => {
                Tail { head: before.head, ..Tail::read(&self.file, length, &self.sealer)? }
            }
            _ => Tail::read(&self.file, length, &self.sealer)?,
        };
        self.known = Some((length, tail));
        Ok(tail)
    }

    /// Where the chain stood before this file. That is the newest rotated file where any process has rotated since
    /// this one last wrote. Otherwise the last file was moved or emptied, and following it keeps that gap visible.
    fn earlier_head(&mut self) -> io::Result<Option<Seal>> {
        let newest = rotated_numbers(&self.path)?.pop();
        if let Some(number) = newest.filter(|_| self.carried.is_none() || newest > self.rotations) {
            let file = File::open(rotated_path(&self.path, number))?;
            self.carried = Tail::read(&file, file.metadata()?.len(), &self.sealer)?.head;
        }
        Ok(self.carried)
    }

    fn is_full(&self, length: u64) -> bool {
        self.rotate_at.is_some_and(|limit| length >= limit)
    }

    fn rotate(&mut self) -> io::Result<()> {
        let rotated = self.lock().and_then(|length| {
            // A torn line waits for the record that vouches for it, so a rotated file always ends whole.
            if self.is_full(length) && self.tail(length)?.torn.is_none() {
                self.file.sync_data()?;
                let next = rotated_numbers(&self.path)?.pop().map_or(1, |newest| newest.saturating_add(1));
                fs::rename(&self.path, rotated_path(&self.path, next))?;
                self.lock()?;
            }
            Ok(())
        });
        self.unlock().and(rotated)
    }
}

fn open(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    options.read(true).append(true).create(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let mut file = options.open(path)?;
    if file.stream_position().is_err() {
        return Err(io::Error::other("it is a pipe or a terminal, which cannot be synced or read back"));
    }
    let metadata = file.metadata()?;
    if cfg!(unix) && metadata.is_file() && metadata.len() == 0 {
        // A synced record is safe only once the new file's name is on the disk too.
        File::open(trail::directory(path))?.sync_all()?;
    }
    Ok(file)
}
