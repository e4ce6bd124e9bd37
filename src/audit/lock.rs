//! How the processes that share an audit file take turns.
//!
//! On Unix they lock the file itself. On Windows such a lock would fail the reads of every other program, `audit
//! verify` and log shippers too, so they lock an empty file beside it.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

pub struct Lock {
    /// `None` where the audit file itself is locked.
    beside: Option<PathBuf>,
    /// The file at `beside`, while it is locked.
    held: Option<File>,
}

impl Lock {
    /// `path` is the live file's.
    pub fn of(path: &Path) -> Self {
        let mut beside = path.as_os_str().to_owned();
        beside.push(".lock");
        Self { beside: cfg!(windows).then(|| beside.into()), held: None }
    }

    /// Waits for the turn to write `file`. One who has it already goes on at once.
    pub fn exclusive(&mut self, file: &File) -> io::Result<()> {
        let Some(beside) = &self.beside else { return file.lock() };
        if self.held.is_none() {
            let file = File::options().write(true).create(true).truncate(false).open(beside)?;
            file.lock()?;
            self.held = Some(file);
        }
        Ok(())
    }

    /// Waits until nobody writes `file`. A copy may lie where there are no locks, and nobody writes it there.
    pub fn shared(&mut self, file: &File) {
        self.held = self.beside.as_ref().and_then(|beside| File::open(beside).ok());
        _ = self.held.as_ref().or(self.beside.is_none().then_some(file)).map(File::lock_shared);
    }

    pub fn release(&mut self, file: &File) -> io::Result<()> {
        if self.beside.is_none() {
            return file.unlock();
        }
        // Closing it ends the lock in any case, though Windows may take its time.
        _ = self.held.take().map(|held| held.unlock());
        Ok(())
    }
}
