//! Meters the reading of descriptions.
//!
//! A schema is read anew at each use, so a few references to one long list can cost hours or gigabytes and leave nothing
//! to show for it. Reading happens in too many places to hand each a meter, so the thread has one.

use std::cell::Cell;

/// What it costs to pass a value, in bytes of text.
pub(super) const VALUE: usize = 32;
/// The most bytes that are read for one tool, and much of it is held until the tool is made. Real ones need 3 MB.
pub(super) const MOST_AT_ONCE: usize = 64 << 20;

thread_local! {
    static LEFT: Cell<Option<usize>> = const { Cell::new(None) };
}

/// Does `work`, and gives the bytes that it read. Once they are [`MOST_AT_ONCE`], each reference leads nowhere.
pub fn metered<T>(work: impl FnOnce() -> T) -> (T, usize) {
    let outer = LEFT.replace(Some(MOST_AT_ONCE));
    let done = work();
    (done, MOST_AT_ONCE - LEFT.replace(outer).unwrap_or_default())
}

/// For work that is done once, whichever tool asks first.
pub(super) fn unmetered<T>(work: impl FnOnce() -> T) -> T {
    let outer = LEFT.take();
    let done = work();
    LEFT.set(outer);
    done
}

#[inline]
pub(super) fn spend(bytes: usize) {
    LEFT.with(|left| left.set(left.get().map(|left| left.saturating_sub(bytes))));
}

pub(super) fn is_spent() -> bool {
    LEFT.get() == Some(0)
}
