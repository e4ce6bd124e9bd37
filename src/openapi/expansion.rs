//! Limits on what references expand to.
//!
//! A schema is read again at each use, so a few references to one long list can cost hours or gigabytes. A [`Meter`]
//! limits the reading for one operation, and an [`Expansion`] the total over all of them.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering};

/// The most bytes read for one operation. Real ones need up to 3 MB.
const MAX_OPERATION_READ: usize = 64 << 20;
/// The total output may be this many times the descriptions' size, plus the allowance.
const OUTPUT_FACTOR: usize = 8;
const OUTPUT_ALLOWANCE: usize = 256 << 20;
/// The same for the total read. Microsoft Graph, whose schemas are heavily shared, reads about 30 times its size.
const READ_FACTOR: usize = 64;
const READ_ALLOWANCE: usize = 640 << 20;

#[derive(Debug, thiserror::Error)]
pub enum ExpansionError {
    #[error("references multiply the description past the limit of {0} bytes")]
    TotalOutput(usize),
    #[error("references multiply the reading of the description past the limit of {0} bytes")]
    TotalRead(usize),
    #[error("references multiply the reading of one operation past the limit of {MAX_OPERATION_READ} bytes")]
    OperationRead,
}

/// The bytes of a description that one task may still read. Once they are spent, references stop resolving.
pub struct Meter(Cell<usize>);

impl Meter {
    pub fn per_operation() -> Self {
        Self(Cell::new(MAX_OPERATION_READ))
    }

    /// For a walk that visits each value once, and so cannot multiply.
    pub fn unlimited() -> Self {
        Self(Cell::new(usize::MAX))
    }

    #[inline]
    pub(super) fn spend(&self, bytes: usize) {
        self.0.set(self.0.get().saturating_sub(bytes));
    }

    pub(super) fn is_spent(&self) -> bool {
        self.0.get() == 0
    }
}

/// Counts the bytes read and produced from descriptions, across threads.
pub struct Expansion {
    output: AtomicUsize,
    read: AtomicUsize,
    max_output: usize,
    max_read: usize,
}

impl Expansion {
    /// For descriptions of `size` bytes in all.
    pub fn of(size: usize) -> Self {
        let max_output = size.saturating_mul(OUTPUT_FACTOR).saturating_add(OUTPUT_ALLOWANCE);
        let max_read = size.saturating_mul(READ_FACTOR).saturating_add(READ_ALLOWANCE);
        Self { output: AtomicUsize::new(0), read: AtomicUsize::new(0), max_output, max_read }
    }

    /// Runs `work` with a fresh meter, and adds what it read and produced to the totals.
    pub fn make<T>(&self, work: impl FnOnce(&Meter) -> T, size: impl FnOnce(&T) -> usize) -> Result<T, ExpansionError> {
        if self.output.load(Ordering::Relaxed) > self.max_output {
            return Err(ExpansionError::TotalOutput(self.max_output));
        } else if self.read.load(Ordering::Relaxed) > self.max_read {
            return Err(ExpansionError::TotalRead(self.max_read));
        }
        let meter = Meter::per_operation();
        let output = work(&meter);
        self.read.fetch_add(MAX_OPERATION_READ - meter.0.get(), Ordering::Relaxed);
        self.output.fetch_add(size(&output), Ordering::Relaxed);
        if meter.is_spent() { Err(ExpansionError::OperationRead) } else { Ok(output) }
    }
}
