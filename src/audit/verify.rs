//! Checks an audit trail's chain from its first record to its last.

use std::mem;
use std::path::{Path, PathBuf};

use super::chain::{Seal, Sealed, Sealer, TornDigest, VERSION, looks_torn};
use super::trail::{Line, Unreadable, each_line};

/// What an unbroken trail holds.
#[derive(Debug, Default)]
pub struct Verified {
    pub records: usize,
    /// The seal of the last record. Kept elsewhere, it shows later that nothing up to here was cut off or rewritten.
    pub head: Option<Seal>,
    /// The seal that the first record follows, where the trail began in a file that is not here.
    pub follows: Option<Seal>,
    /// Where a crash or a full disk tore a line.
    pub torn: Vec<Location>,
    /// How many records the writers could not write.
    pub lost: u64,
}

#[derive(Clone, Debug)]
pub struct Location {
    path: PathBuf,
    line: u64,
}

impl std::fmt::Display for Location {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}, line {}", self.path.display(), self.line)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum VerifyError {
    #[error(transparent)]
    Unreadable(#[from] Unreadable),
    #[error("{0}: {1}")]
    Broken(Location, Fault),
    #[error("no record has the seal {0}: the trail was cut short or rewritten")]
    AnchorMissing(Seal),
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("this is not an audit record")]
    NotARecord,
    #[error("the record has format version {0}, and this program knows version {VERSION}")]
    Version(u32),
    #[error("the record was changed: it does not match its hash")]
    Changed,
    #[error("the record was changed, or sealed with another key")]
    ChangedOrOtherKey,
    #[error("the record is sealed with a key, which is needed to verify it: set TOLLBRIDGE_AUDIT_KEY")]
    KeyNeeded,
    #[error("the record is not sealed with a key, so anybody could have written it")]
    Unkeyed,
    #[error("the record does not follow the one before it: records were removed, added or moved")]
    Gap,
    #[error("the torn line before this record was changed or removed")]
    TornChanged,
}

/// Verifies `path` and the files rotated out of it. `anchor` is a seal that must be among their records.
pub fn verify(path: &Path, key: Option<&str>, anchor: Option<Seal>) -> Result<Verified, VerifyError> {
    let mut verifier = Verifier { sealer: Sealer::new(key), found: Verified::default(), torn_lines: None, anchor };
    each_line(path, |line| verifier.check(line))?;
    if let Some(torn_lines) = verifier.torn_lines {
        // No record vouches for it yet, so it must look like a write that was cut short.
        if !torn_lines.could_be_last {
            return Err(VerifyError::Broken(torn_lines.location, Fault::NotARecord));
        }
        verifier.found.torn.push(torn_lines.location);
    }
    verifier.anchor.map_or(Ok(verifier.found), |anchor| Err(VerifyError::AnchorMissing(anchor)))
}

struct Verifier {
    sealer: Sealer,
    found: Verified,
    torn_lines: Option<TornLines>,
    /// The anchor, until it is met.
    anchor: Option<Seal>,
}

/// The lines since the last record.
struct TornLines {
    location: Location,
    digest: TornDigest,
    could_be_last: bool,
}

impl Verifier {
    fn check(&mut self, line: &Line<'_>) -> Result<(), VerifyError> {
        let location = || Location { path: line.path.to_owned(), line: line.number };
        let Some(record) = Sealed::parse(line.text) else {
            let torn_lines = self.torn_lines.get_or_insert_with(|| TornLines {
                location: location(),
                digest: TornDigest::default(),
                could_be_last: false,
            });
            torn_lines.digest.add(line.text);
            torn_lines.could_be_last = !line.ended && looks_torn(line.text);
            return Ok(());
        };
        let (torn_at, torn) =
            mem::take(&mut self.torn_lines).map(|torn_lines| (torn_lines.location, torn_lines.digest.finish())).unzip();
        if let (Some(location), None) = (&torn_at, record.link.torn) {
            return Err(VerifyError::Broken(location.clone(), Fault::NotARecord));
        }
        if let Some(fault) = self.fault(&record, torn.flatten()) {
            return Err(VerifyError::Broken(location(), fault));
        }
        if self.found.head.is_none() && record.link.continues {
            self.found.follows = Some(record.link.prev);
        }
        self.anchor.take_if(|anchor| [record.seal, record.link.prev].contains(anchor));
        self.found.torn.extend(torn_at);
        self.found.records += 1;
        self.found.lost = self.found.lost.saturating_add(record.link.lost);
        self.found.head = Some(record.seal);
        Ok(())
    }

    fn fault(&self, record: &Sealed<'_>, torn: Option<Seal>) -> Option<Fault> {
        if record.version != VERSION {
            return Some(Fault::Version(record.version));
        }
        if !self.sealer.made(record) {
            return Some(match (record.keyed, self.sealer.is_keyed()) {
                (false, false) => Fault::Changed,
                (true, true) => Fault::ChangedOrOtherKey,
                (true, false) => Fault::KeyNeeded,
                (false, true) => Fault::Unkeyed,
            });
        }
        let follows = match self.found.head {
            Some(head) => record.link.prev == head,
            None => record.link.prev == Seal::ORIGIN || record.link.continues,
        };
        if follows { (record.link.torn != torn).then_some(Fault::TornChanged) } else { Some(Fault::Gap) }
    }
}
