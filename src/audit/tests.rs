//! The chain under change, crashes, rotation and several writers.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;
use tempfile::TempDir;

use super::chain::Sealer;
use super::file::ChainFile;
use super::trail::{each_line, rotated_numbers, rotated_path};
use super::verify;
use super::verify::{Fault, Verified, VerifyError};

struct Trail {
    path: PathBuf,
    key: Option<&'static str>,
    _folder: TempDir,
}

impl Trail {
    fn new(key: Option<&'static str>) -> Self {
        let folder = TempDir::new().unwrap();
        Self { path: folder.path().join("audit.jsonl"), key, _folder: folder }
    }

    fn of(key: Option<&'static str>, texts: &[impl AsRef<str>]) -> Self {
        let trail = Self::new(key);
        let mut file = trail.open(None);
        for text in texts {
            add(&mut file, text.as_ref());
        }
        trail
    }

    fn open(&self, rotate_at: Option<u64>) -> ChainFile {
        ChainFile::open(&self.path, Sealer::new(self.key), rotate_at).unwrap()
    }

    fn rotated(&self) -> Vec<PathBuf> {
        rotated_numbers(&self.path).unwrap().into_iter().map(|number| rotated_path(&self.path, number)).collect()
    }

    fn bytes(&self) -> Vec<u8> {
        fs::read(&self.path).unwrap()
    }

    fn verified(&self) -> Verified {
        verify(&self.path, self.key, None).unwrap()
    }

    /// What is found wrong once the file holds these bytes.
    fn fault_of(&self, bytes: &[u8]) -> Option<Fault> {
        fs::write(&self.path, bytes).unwrap();
        match verify(&self.path, self.key, None) {
            Ok(_) => None,
            Err(VerifyError::Broken(_, fault)) => Some(fault),
            Err(_) => Some(Fault::NotARecord),
        }
    }
}

fn add(file: &mut ChainFile, text: &str) {
    file.append(&[json!({"v": 1, "text": text}).to_string()], 0, false).unwrap();
}

fn move_away(path: &Path) {
    fs::rename(path, path.with_extension("old")).unwrap();
}

fn empty(path: &Path) {
    fs::write(path, "").unwrap();
}

fn lines(bytes: &[u8]) -> Vec<&[u8]> {
    bytes.split_inclusive(|&byte| byte == b'\n').collect()
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_single_change_to_a_record_is_detected(
        texts in prop::collection::vec(any::<u32>().prop_map(|seed| format!("é\n\"{seed}")), 1..5),
        key in prop::option::of(Just("key")),
        place: Index,
        byte: u8,
        (removed, added) in prop::sample::select(vec![(1, 1), (1, 0), (0, 1)]),
    ) {
        let trail = Trail::of(key, &texts);
        let whole = trail.bytes();
        // The last line's ending is no part of its record.
        let (mut changed, at) = (whole.clone(), place.index(whole.len() - 1));
        changed.splice(at..at + removed, vec![byte; added]);
        let only_an_ending = (removed, byte, whole[at]) == (0, b'\r', b'\n');
        prop_assume!(changed != whole && !only_an_ending);
        prop_assert!(trail.fault_of(&changed).is_some(), "{}", String::from_utf8_lossy(&changed));
    }

    #[test]
    fn a_trail_that_crashes_anywhere_goes_on(cuts in prop::collection::vec(any::<Index>(), 1..4)) {
        let trail = Trail::of(Some("key"), &["a", "b"]);
        for cut in cuts {
            let whole = trail.bytes();
            let last = lines(&whole).last().unwrap().len();
            fs::write(&trail.path, &whole[..whole.len() - cut.index(last)]).unwrap();
            let before = verify(&trail.path, trail.key, None).unwrap().records;
            add(&mut trail.open(None), "after");
            add(&mut trail.open(None), "later");
            prop_assert_eq!(trail.verified().records, before + 2);
        }
    }
}

#[test]
fn every_bit_of_a_trail_counts() {
    let trail = Trail::of(None, &["a", "b"]);
    let whole = trail.bytes();
    for bit in 0..whole.len() * 8 {
        let mut changed = whole.clone();
        changed[bit / 8] ^= 1 << (bit % 8);
        assert!(trail.fault_of(&changed).is_some(), "bit {bit}");
    }
    assert_eq!(trail.fault_of(&whole), None);
}

#[test]
fn records_cannot_be_removed_moved_or_repeated() {
    let trail = Trail::of(None, &["a", "b", "c"]);
    let whole = trail.bytes();
    for order in [&[1, 2][..], &[0, 2], &[1, 0, 2], &[0, 2, 1], &[0, 1, 1, 2], &[0, 1, 2, 0]] {
        let changed: Vec<_> = order.iter().map(|&line| lines(&whole)[line]).collect();
        assert_eq!(trail.fault_of(&changed.concat()), Some(Fault::Gap), "{order:?}");
    }
}

#[test]
fn only_an_anchor_shows_that_the_end_was_cut_off() {
    let trail = Trail::of(None, &["a", "b"]);
    let (whole, head) = (trail.bytes(), trail.verified().head);
    assert!(verify(&trail.path, None, head).is_ok());
    assert_eq!(trail.fault_of(lines(&whole)[0]), None);
    assert!(matches!(verify(&trail.path, None, head), Err(VerifyError::AnchorMissing(_))));
}

#[test]
fn a_chain_written_anew_without_the_key_is_detected() {
    let trail = Trail::new(Some("key"));
    assert_eq!(trail.fault_of(&Trail::of(None, &["a"]).bytes()), Some(Fault::Unkeyed));
    assert_eq!(trail.fault_of(&Trail::of(Some("guess"), &["a"]).bytes()), Some(Fault::ChangedOrOtherKey));
    assert!(ChainFile::open(&trail.path, Sealer::new(Some("key")), None).is_err());
}

#[test]
fn a_torn_line_is_vouched_for_by_the_next_record() {
    let trail = Trail::of(None, &["a"]);
    fs::OpenOptions::new().append(true).open(&trail.path).unwrap().write_all(br#"{"v":1,"te"#).unwrap();
    add(&mut trail.open(None), "b");
    assert_eq!((trail.verified().records, trail.verified().torn.len()), (2, 1));
    let whole = trail.bytes();
    let [first, _, last] = lines(&whole)[..] else { panic!() };
    assert_eq!(trail.fault_of(&[first, last].concat()), Some(Fault::TornChanged));
    assert_eq!(trail.fault_of(&[first, b"{\"v\":2\n", last].concat()), Some(Fault::TornChanged));
}

#[test]
fn a_trail_goes_on_after_half_a_line_ending_or_a_byte_order_mark() {
    let record = Trail::of(None, &["a"]).bytes();
    let (mark, torn): (&[u8], &[u8]) = (crate::text::utf8::MARK, br#"{"v":1,"te"#);
    for (parts, records, torn_lines) in [
        ([record.trim_ascii_end(), b"\r"], 2, 0),
        ([torn, b"\r"], 1, 1),
        ([mark, &record], 2, 0),
        ([mark, torn], 1, 1),
        ([mark, b""], 1, 0),
    ] {
        let trail = Trail::new(None);
        fs::write(&trail.path, parts.concat()).unwrap();
        add(&mut trail.open(None), "b");
        assert_eq!((trail.verified().records, trail.verified().torn.len()), (records, torn_lines), "{parts:?}");
    }
}

#[test]
fn a_start_reads_only_the_tail() {
    let trail = Trail::of(None, &["a".repeat(100_000)]);
    let record = trail.bytes();
    // A hole of a terabyte takes no room, and could not be read in a test's time.
    let mut file = fs::OpenOptions::new().append(true).open(&trail.path).unwrap();
    file.set_len(if cfg!(unix) { 1 << 40 } else { 1 << 26 }).unwrap();
    file.write_all(&[b"\n", &record[..]].concat()).unwrap();
    add(&mut trail.open(None), "b");
}

#[test]
fn a_file_of_something_else_is_left_alone() {
    let trail = Trail::new(None);
    fs::write(&trail.path, "apis: {}\n").unwrap();
    assert!(ChainFile::open(&trail.path, Sealer::new(None), None).is_err());
    assert_eq!(trail.bytes(), b"apis: {}\n");
}

#[test]
fn several_writers_keep_one_chain_through_rotations() {
    let trail = Trail::new(Some("key"));
    std::thread::scope(|scope| {
        for _ in 0..4 {
            let mut file = trail.open(Some(4000));
            scope.spawn(move || (0..50).for_each(|_| add(&mut file, "a")));
        }
    });
    assert_eq!(trail.verified().records, 200);
    let earlier = trail.rotated();
    assert!(earlier.len() >= 3);

    fs::remove_file(&earlier[0]).unwrap();
    assert!(trail.verified().follows.is_some());
    fs::remove_file(&earlier[2]).unwrap();
    assert_eq!(trail.fault_of(&trail.bytes()), Some(Fault::Gap));
}

#[test]
fn the_chain_goes_on_when_another_program_moves_or_empties_the_file() {
    let trail = Trail::new(None);
    let mut file = trail.open(None);
    add(&mut file, "a");
    for take_away in [move_away, empty] {
        let head = trail.verified().head;
        take_away(&trail.path);
        add(&mut file, "b");
        assert_eq!((trail.verified().records, trail.verified().follows), (1, head));
    }
}

#[test]
fn a_trail_saved_with_other_line_endings_or_a_mark_still_verifies() {
    let trail = Trail::of(None, &["a", "b"]);
    let saved = format!("\u{feff}{}", String::from_utf8(trail.bytes()).unwrap().replace('\n', "\r\n"));
    assert_eq!(trail.fault_of(saved.as_bytes()), None);
    add(&mut trail.open(None), "c");
    assert_eq!(trail.verified().records, 3);
}

#[test]
fn a_live_file_that_is_taken_from_beside_rotated_ones_leaves_a_gap() {
    for (take_away, restarts) in [(move_away as fn(&Path), false), (empty, false), (move_away, true)] {
        let trail = Trail::new(None);
        let mut file = trail.open(Some(400));
        while trail.rotated().len() < 2 {
            add(&mut file, "a");
        }
        take_away(&trail.path);
        if restarts {
            file = trail.open(Some(400));
        }
        add(&mut file, "b");
        assert_eq!(trail.fault_of(&trail.bytes()), Some(Fault::Gap));
    }
}

#[test]
fn a_trail_verifies_while_it_is_written_and_rotated() {
    let trail = Trail::new(None);
    let mut file = trail.open(Some(300));
    std::thread::scope(|scope| {
        let writer = scope.spawn(move || (0..200).for_each(|_| add(&mut file, "a")));
        while !writer.is_finished() {
            assert!(trail.verified().torn.is_empty());
        }
    });
    assert_eq!(trail.verified().records, 200);
}

#[test]
fn a_reader_sees_the_trail_as_it_was_when_it_began() {
    let trail = Trail::new(None);
    let mut file = trail.open(Some(1));
    add(&mut file, "a");
    add(&mut file, "b");
    let mut texts = Vec::new();
    each_line::<std::io::Error>(&trail.path, |line| {
        add(&mut file, "later");
        texts.push(serde_json::from_slice::<serde_json::Value>(line.text)?["text"].clone());
        Ok(())
    })
    .unwrap();
    assert_eq!(texts, ["a", "b"]);
}
