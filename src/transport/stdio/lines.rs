//! A byte stream into lines of bounded length.

use std::io;

use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};

const BUFFER_SIZE: usize = 64 << 10;

pub struct Lines<R> {
    reader: BufReader<R>,
    /// Whether the rest of a line that was too long is still to come.
    skipping: bool,
}

impl<R: AsyncRead + Unpin> Lines<R> {
    pub fn new(reader: R) -> Self {
        Self { reader: BufReader::with_capacity(BUFFER_SIZE, reader), skipping: false }
    }

    /// The next line without its line feed, which the last one may lack. A longer one than `max_length` is cut there and
    /// given at once, since it may never end.
    pub async fn next(&mut self, max_length: usize) -> io::Result<Option<Vec<u8>>> {
        let mut line = Vec::new();
        loop {
            let buffer = self.reader.fill_buf().await?;
            if buffer.is_empty() {
                return Ok((!line.is_empty()).then_some(line));
            }
            let end = memchr::memchr(b'\n', buffer);
            let (part, room) = (&buffer[..end.unwrap_or(buffer.len())], max_length - line.len());
            let (skipped, is_cut) = (self.skipping, part.len() > room);
            if !skipped {
                line.extend_from_slice(&part[..part.len().min(room)]);
            }
            let used = part.len() + usize::from(end.is_some());
            self.reader.consume(used);
            self.skipping = end.is_none() && (skipped || is_cut);
            if !skipped && (is_cut || end.is_some()) {
                return Ok(Some(line));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn lines_are_the_same_however_the_reads_split_them(texts in prop::collection::vec("[ab]{0,9}", 0..8), step in 1..12_usize) {
            let input: String = texts.iter().flat_map(|text| [text, "\n"]).collect();
            let mut lines = Lines { reader: BufReader::with_capacity(step, input.as_bytes()), skipping: false };
            let read: Vec<_> = std::iter::from_fn(|| lines.next(5).now_or_never().unwrap().unwrap()).collect();
            let expected = texts.iter().map(|text| text.bytes().take(5).collect::<Vec<_>>());
            prop_assert_eq!(read, expected.collect::<Vec<_>>());
        }
    }
}
