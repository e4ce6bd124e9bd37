//! Notices that files have changed, and that whoever wrote them has finished.
//!
//! Polling sees what the systems' watchers miss: a volume in a container, a swapped symbolic link, a network share.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use foldhash::HashMap;

/// How long files stay the same before they are read. The start of a YAML file is often valid by itself.
const SETTLE_TIME: Duration = Duration::from_millis(700);
/// So that a file which is rewritten without end cannot hold back an edit of another.
const MAX_SETTLE_TIME: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Watcher {
    stamps: HashMap<PathBuf, Option<Stamp>>,
    /// The first and the latest change that have yet to settle.
    unsettled: Option<(Instant, Instant)>,
}

#[derive(PartialEq)]
struct Stamp {
    modified: Option<SystemTime>,
    created: Option<SystemTime>,
    size: u64,
}

impl Watcher {
    /// Starts to watch files. Done before one is read, it misses no change.
    pub fn watch<'a>(&mut self, paths: impl IntoIterator<Item = &'a PathBuf>) {
        for path in paths {
            self.stamps.entry(path.clone()).or_insert_with(|| stamp(path));
        }
    }

    /// The files that differ from the last poll.
    pub fn poll(&mut self, now: Instant) -> Vec<PathBuf> {
        let changed = self
            .stamps
            .iter_mut()
            .filter_map(|(path, known)| (std::mem::replace(known, stamp(path)) != *known).then(|| path.clone()));
        let changed: Vec<_> = changed.collect();
        if !changed.is_empty() {
            self.unsettled.get_or_insert((now, now)).1 = now;
        }
        self.unsettled.take_if(|(first, latest)| now - *latest >= SETTLE_TIME || now - *first >= MAX_SETTLE_TIME);
        changed
    }

    pub fn is_settled(&self) -> bool {
        self.unsettled.is_none()
    }
}

/// A pipe can be read only once, so it counts as a file that never changes.
fn stamp(path: &Path) -> Option<Stamp> {
    let file = path.metadata().ok().filter(std::fs::Metadata::is_file)?;
    Some(Stamp { modified: file.modified().ok(), created: file.created().ok(), size: file.len() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_settles_once_it_has_stayed_the_same_and_at_the_latest_after_a_bound() {
        let (folder, start) = (tempfile::tempdir().unwrap(), Instant::now());
        let (path, mut watcher, mut text) = (folder.path().join("file"), Watcher::default(), String::new());
        watcher.watch([&path]);
        let mut settled_at = |milliseconds, grows: bool| {
            if grows {
                text.push('a');
                std::fs::write(&path, &text).unwrap();
            }
            assert_eq!(watcher.poll(start + Duration::from_millis(milliseconds)).len(), usize::from(grows));
            watcher.is_settled()
        };
        assert!(!settled_at(0, true) && !settled_at(400, true) && !settled_at(800, false));
        assert!(settled_at(1200, false));
        assert!((2000..12_000).step_by(400).all(|at| !settled_at(at, true)));
        assert!(settled_at(12_000, true));
    }
}
