//! Who holds how much of the budget, and who may have more.
//!
//! Two rules keep one kind of load from shutting out the rest. Large reservations leave an eighth of the capacity to
//! small ones. And a caller gets more only while its other messages hold no more than would then be free, which gives
//! one busy caller about half, two a third each, and so on.

use foldhash::HashMap;

use super::OutOfMemory;

const MAX_SMALL: usize = 256 << 10;

/// Stands for a caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Account(pub u128);

pub struct Ledger {
    pub capacity: usize,
    used: usize,
    /// Small and large reservations are counted apart, so that a caller's large reply does not hold up its own calls.
    held: HashMap<(Account, bool), usize>,
}

pub fn is_large(size: usize) -> bool {
    size > MAX_SMALL
}

impl Default for Ledger {
    fn default() -> Self {
        Self { capacity: usize::MAX, used: 0, held: HashMap::default() }
    }
}

impl Ledger {
    pub fn used(&self) -> usize {
        self.used
    }

    /// Whether a reservation may grow. `own` is the sum of the large ones of its message.
    pub fn admit(&self, account: Option<Account>, own: usize, from: usize, to: usize) -> Result<(), OutOfMemory> {
        let available = if is_large(to) {
            let needed = to.saturating_add(if is_large(from) { own - from } else { own });
            if needed > self.large_capacity() {
                return Err(OutOfMemory::TooLarge { needed, most: self.large_capacity() });
            }
            self.available(account, own)
        } else {
            self.capacity.saturating_sub(self.used + self.held_by(account, false))
        };
        if to - from <= available { Ok(()) } else { Err(OutOfMemory::Busy) }
    }

    /// How much a large reservation can grow by.
    pub fn available(&self, account: Option<Account>, own: usize) -> usize {
        let others = self.held_by(account, true).saturating_sub(own);
        self.large_capacity().min(self.capacity.saturating_sub(others)).saturating_sub(self.used)
    }

    pub fn change(&mut self, account: Option<Account>, from: usize, to: usize) {
        self.used = self.used - from + to;
        let Some(account) = account else { return };
        if to > 0 {
            *self.held.entry((account, is_large(to))).or_default() += to;
        }
        if let Some(held) = self.held.get_mut(&(account, is_large(from))) {
            *held -= from;
            if *held == 0 {
                self.held.remove(&(account, is_large(from)));
            }
        }
    }

    fn large_capacity(&self) -> usize {
        self.capacity - self.capacity / 8
    }

    fn held_by(&self, account: Option<Account>, large: bool) -> usize {
        account.and_then(|account| self.held.get(&(account, large)).copied()).unwrap_or_default()
    }
}
