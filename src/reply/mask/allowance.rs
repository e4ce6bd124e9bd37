//! The time and the memory that masking one reply may take.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use crate::memory::{OutOfMemory, Reservation, Share};

/// One search is linear, but a pattern such as `.*a|b` searches to the end again after each match. So a reply gets a
/// time that is linear in its size, and far above what other patterns need.
const BASE_TIME: Duration = Duration::from_secs(2);
const TIME_PER_BYTE: Duration = Duration::from_micros(1);
/// A reply's reservation covers one copy of it. But `[masked]` is longer than many a value, and each is noted first.
const BYTES_PER_MARK: usize = 48;
/// So many fit in what every call reserves.
const FREE_MARKS: usize = 256;

pub struct Allowance {
    deadline: Instant,
    is_late: Cell<bool>,
    marks: Cell<usize>,
    /// `None` for a text that has a bound of its own.
    memory: RefCell<Option<Result<Reservation, OutOfMemory>>>,
}

impl Allowance {
    pub fn new(size: usize, memory: Option<&Share>) -> Self {
        let time = BASE_TIME + TIME_PER_BYTE * u32::try_from(size).unwrap_or(u32::MAX);
        let memory = RefCell::new(memory.map(|share| Ok(share.empty())));
        Self { deadline: Instant::now() + time, is_late: Cell::new(false), marks: Cell::new(0), memory }
    }

    pub fn has_time(&self) -> bool {
        self.is_late.set(Instant::now() > self.deadline);
        !self.is_late.get()
    }

    pub fn ran_out_of_time(&self) -> bool {
        self.is_late.get()
    }

    /// Reserves for one more `[masked]`. After a no, what has been masked is incomplete and must not be shown.
    pub fn take_mark(&self) -> bool {
        self.marks.set(self.marks.get() + 1);
        let mut memory = self.memory.borrow_mut();
        if let Some(Ok(reservation)) = &mut *memory
            && let Err(error) = reservation.cover(self.marks.get().saturating_sub(FREE_MARKS) * BYTES_PER_MARK)
        {
            *memory = Some(Err(error));
        }
        !matches!(*memory, Some(Err(_)))
    }

    /// What the marks hold, unless one was refused.
    pub fn finish(self) -> Result<Option<Reservation>, OutOfMemory> {
        self.memory.into_inner().transpose()
    }
}
