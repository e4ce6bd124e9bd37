//! Finds where the chain ends by reading a file backwards, so that a start costs the same for any size of file.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

use super::chain::{Seal, Sealed, Sealer, TornDigest, looks_torn, without_ending};
use crate::text::utf8;

const FIRST_WINDOW: u64 = 4 << 10;
/// Far more than the largest record and any run of torn ones.
const LAST_WINDOW: u64 = 16 << 20;

/// The end of an audit file.
#[derive(Clone, Copy, Default)]
pub struct Tail {
    /// The seal of the last whole record.
    pub head: Option<Seal>,
    /// That record was sealed with another key than ours, or only one of us has a key.
    pub other_key: bool,
    /// The digest of the lines after that record.
    pub torn: Option<Seal>,
    /// The file stops in the middle of a line.
    pub mid_line: bool,
}

impl Tail {
    pub fn read(mut file: &File, length: u64, sealer: &Sealer) -> io::Result<Self> {
        let mut window = FIRST_WINDOW;
        while window <= LAST_WINDOW {
            let start = length.saturating_sub(window);
            let mut bytes = Vec::new();
            file.seek(SeekFrom::Start(start))?;
            file.take(length - start).read_to_end(&mut bytes)?;
            if let Some(tail) = Self::within(bytes, start == 0, sealer) {
                return Ok(tail);
            }
            if start == 0 {
                break;
            }
            window *= 4;
        }
        Err(io::Error::other("it holds something other than audit records"))
    }

    fn within(mut bytes: Vec<u8>, whole_file: bool, sealer: &Sealer) -> Option<Self> {
        // The lines must be those that a reader will see, once the writer has ended the last.
        if whole_file && bytes.starts_with(utf8::MARK) {
            bytes.drain(..utf8::MARK.len());
        }
        let mid_line = bytes.last().is_some_and(|&last| last != b'\n');
        bytes.extend(mid_line.then_some(b'\n'));
        let partial_lines = usize::from(!whole_file);
        let lines: Vec<_> = bytes.split_inclusive(|&b| b == b'\n').skip(partial_lines).map(without_ending).collect();
        let last = lines.iter().enumerate().rev().find_map(|(index, line)| Some((index, Sealed::parse(line)?)));
        if last.is_none() && !(whole_file && lines.iter().all(|line| line.is_empty() || looks_torn(line))) {
            return None;
        }
        let mut torn = TornDigest::default();
        for line in lines.iter().skip(last.as_ref().map_or(0, |(index, _)| index + 1)) {
            torn.add(line);
        }
        let record = last.map(|(_, record)| record);
        Some(Self {
            head: record.as_ref().map(|record| record.seal),
            other_key: record.is_some_and(|record| (record.keyed || sealer.is_keyed()) && !sealer.made(&record)),
            torn: torn.finish(),
            mid_line,
        })
    }
}
