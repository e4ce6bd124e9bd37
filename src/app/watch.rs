//! Notices that files have changed, and that whoever wrote them has finished.
//!
//! Polling sees what the systems' watchers miss: a volume in a container, a swapped symbolic link, a network share.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use indexmap::IndexMap;

/// How long files stay the same before they are read. The start of a YAML file is often valid by itself.
const SETTLE_TIME: Duration = Duration::from_millis(700);
/// So that a file which is rewritten without end cannot hold back an edit of another.
const MAX_SETTLE_TIME: Duration = Duration::from_secs(10);

/// A description may have thousands of files. While nothing changes, each poll looks at the first ones, which are the
/// configuration and the descriptions' roots, and at so many of the rest in turn.
const FILES_IN_A_POLL: usize = 256;

#[derive(Default)]
pub struct Watcher {
    stamps: IndexMap<PathBuf, Option<Stamp>>,
    /// How many polls there have been.
    turn: usize,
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
        self.turn = self.turn.wrapping_add(1);
        let due = 1 + self.turn % (self.stamps.len().saturating_sub(1) / FILES_IN_A_POLL).max(1);
        let is_settled = self.is_settled();
        let files = self.stamps.iter_mut().enumerate();
        let changed = files
            .filter(|(index, _)| !is_settled || [0, due].contains(&(index / FILES_IN_A_POLL)))
            .filter_map(|(_, (path, known))| (std::mem::replace(known, stamp(path)) != *known).then(|| path.clone()));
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

    #[test]
    fn many_files_take_turns_and_the_first_are_always_looked_at() {
        let (folder, mut watcher) = (tempfile::tempdir().unwrap(), Watcher::default());
        let paths: Vec<_> = (0..=4 * FILES_IN_A_POLL).map(|name| folder.path().join(name.to_string())).collect();
        let mut polls_to_notice = |index: usize| {
            watcher.watch(&paths);
            watcher.unsettled = None;
            std::fs::write(&paths[index], "").unwrap();
            (1..10).find(|_| !watcher.poll(Instant::now()).is_empty())
        };
        assert_eq!([0, 4 * FILES_IN_A_POLL, 1].map(&mut polls_to_notice), [Some(1), Some(2), Some(1)]);
    }
}
