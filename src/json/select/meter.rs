//! Bounds the time and memory of one evaluation to a multiple of its input, and stops it when it is cancelled.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use indexmap::IndexMap;

use super::SelectionError;
use crate::json::Writer;
use crate::memory::Reservation;

/// Work is counted in bytes read. This allows a hundred passes over the input, and a little for small inputs.
const PASSES: usize = 100;
const BASE_WORK: usize = 64 << 20;
const COST_OF_A_STEP: usize = 16;
/// A byte that is held costs more than one that is read, so memory runs out at about twelve times the input.
const COST_OF_A_HELD_BYTE: usize = 8;
const BASE_OUTPUT: usize = 2 << 20;

pub struct Meter {
    work_left: Cell<usize>,
    max_output: usize,
    /// All that was ever held, since nothing tells when a part is freed.
    held: Cell<usize>,
    memory: RefCell<Reservation>,
    cancelled: Arc<AtomicBool>,
    /// Each comparand that was looked up, and whether any item had it.
    comparands: RefCell<IndexMap<String, bool>>,
}

impl Meter {
    pub fn for_input(bytes: usize, cancelled: Arc<AtomicBool>, memory: Reservation) -> Self {
        Self {
            work_left: Cell::new(bytes.saturating_mul(PASSES).saturating_add(BASE_WORK)),
            max_output: bytes.saturating_mul(2).saturating_add(BASE_OUTPUT),
            held: Cell::new(0),
            memory: RefCell::new(memory),
            cancelled,
            comparands: RefCell::default(),
        }
    }

    pub fn record_comparand(&self, name: &str, is_present: bool) {
        let mut comparands = self.comparands.borrow_mut();
        match comparands.get_mut(name) {
            Some(was_present) => *was_present |= is_present,
            None => drop(comparands.insert(name.to_owned(), is_present)),
        }
    }

    /// The first comparand that no item had, as a JSON string.
    pub fn missing_comparand(self) -> Option<String> {
        self.comparands.into_inner().into_iter().find_map(|(name, was_present)| (!was_present).then_some(name))
    }

    /// Pays for one step that reads `bytes`.
    pub fn read(&self, bytes: usize) -> Result<(), SelectionError> {
        if self.cancelled.load(Ordering::Relaxed) {
            return Err(SelectionError::Cancelled);
        }
        let left = self.work_left.get().checked_sub(bytes.saturating_add(COST_OF_A_STEP));
        self.work_left.set(left.ok_or(SelectionError::Limit("work"))?);
        Ok(())
    }

    /// Pays for `bytes` of memory.
    pub fn hold(&self, bytes: usize) -> Result<(), SelectionError> {
        self.read(bytes.saturating_mul(COST_OF_A_HELD_BYTE))?;
        self.held.set(self.held.get() + bytes);
        self.memory.borrow_mut().cover(self.held.get()).map_err(SelectionError::Memory)
    }

    /// Pays for adding `bytes` to a value that has `size` already.
    pub fn grow(&self, size: usize, bytes: usize) -> Result<(), SelectionError> {
        if size.saturating_add(bytes) > self.max_output {
            return Err(SelectionError::Limit("output"));
        }
        self.hold(bytes)
    }

    pub fn item(&self, array: &mut Writer, value: &str) -> Result<(), SelectionError> {
        self.grow(array.size(), value.len()).map(|()| array.item(value))
    }

    pub fn member(&self, object: &mut Writer, key: &str, value: &str) -> Result<(), SelectionError> {
        self.grow(object.size(), key.len() + value.len()).map(|()| object.member(key, value))
    }

    pub fn array<'a>(&self, values: impl IntoIterator<Item = &'a str>) -> Result<String, SelectionError> {
        let mut array = Writer::array();
        values.into_iter().try_for_each(|value| self.item(&mut array, value))?;
        Ok(array.finish())
    }

    /// Gathers `values`, paying for the memory as it is taken.
    pub fn collect<T>(&self, values: impl Iterator<Item = T>) -> Result<Vec<T>, SelectionError> {
        values.map(|value| self.hold(size_of::<T>()).map(|()| value)).collect()
    }
}
