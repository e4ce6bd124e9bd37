//! The secrets that this process knows, and their removal from whatever it hands on.
//!
//! Services echo credentials: in an error's text, in a link to the next page, on a debugging endpoint. So results,
//! errors and records all pass through [`Secrets::scrub`]. Text that holds no secret costs one scan and no copy.

mod configured;
mod form;
mod redact;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use aho_corasick::{AhoCorasick, Input, MatchKind};
use arc_swap::ArcSwapOption;
use memchr::memmem;

pub use self::configured::suggests_secret;
use self::form::Form;

/// Anything shorter turns up in ordinary data, which scrubbing would garble.
const SHORTEST: usize = 6;
/// How many secrets that were learnt at run time are remembered.
const MOST_LEARNT: usize = 512;
/// For how many reloads a secret is remembered once it has left the configuration. A service may still echo it.
const RELOADS_REMEMBERED: u64 = 100;

/// Clones share one set, so a token that one part learns is scrubbed by all.
#[derive(Clone, Default)]
pub struct Secrets {
    shared: Arc<Shared>,
    private: Vec<Form>,
}

#[derive(Default)]
struct Shared {
    known: Mutex<Known>,
    /// Built from `known` on first use, and dropped when that changes.
    finder: ArcSwapOption<Finder>,
}

#[derive(Default)]
struct Known {
    /// Each with the count of `reloads` when it was last configured.
    kept: HashMap<Box<str>, u64>,
    reloads: u64,
    /// Each with the `clock` of its last use.
    learnt: HashMap<Box<str>, u64>,
    clock: u64,
}

impl Secrets {
    /// Adds a secret that the operator configured. Each reload has to keep it again.
    pub fn keep(&self, secret: &str) {
        let (secret, mut known) = (secret.trim(), self.known());
        let now = known.reloads;
        if secret.len() >= SHORTEST && known.kept.insert(secret.into(), now).is_none() {
            self.shared.finder.store(None);
        }
    }

    /// Notes a reload, so that keys which are rotated for years do not pile up.
    pub fn age(&self) {
        let mut known = self.known();
        known.reloads += 1;
        let (now, before) = (known.reloads, known.kept.len());
        known.kept.retain(|_, configured| now - *configured <= RELOADS_REMEMBERED);
        if known.kept.len() < before {
            self.shared.finder.store(None);
        }
    }

    /// Adds a secret that came at run time, or notes that it is still in use. The one longest out of use makes room.
    pub fn learn(&self, secret: &str) {
        if secret.len() < SHORTEST {
            return;
        }
        let mut known = self.known();
        known.clock += 1;
        let now = known.clock;
        if let Some(used) = known.learnt.get_mut(secret) {
            *used = now;
            return;
        }
        if known.learnt.len() >= MOST_LEARNT {
            let oldest = known.learnt.values().copied().min();
            known.learnt.retain(|_, used| Some(*used) != oldest);
        }
        known.learnt.insert(secret.into(), now);
        self.shared.finder.store(None);
    }

    /// Adds a secret to this value alone. For what a caller sent, which must not censor the results of others.
    pub fn add_private(&mut self, secret: &str) {
        if secret.len() >= SHORTEST {
            self.private.extend(Form::all_of(secret));
        }
    }

    /// The text with `[redacted]` for each secret, be it plain, percent-encoded, escaped for JSON or in base64.
    /// Text that was valid JSON still is.
    pub fn scrub<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match self.scrub_bytes(text.as_bytes()) {
            Cow::Borrowed(_) => Cow::Borrowed(text),
            Cow::Owned(bytes) => Cow::Owned(String::from_utf8_lossy(&bytes).into_owned()),
        }
    }

    pub fn scrub_bytes<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        let mut places = Vec::new();
        match &*self.shared.finder.load() {
            Some(finder) => finder.find(bytes, &mut places),
            None => self.build_finder().find(bytes, &mut places),
        }
        find_one_by_one(&self.private, bytes, &mut places);
        if places.is_empty() { Cow::Borrowed(bytes) } else { Cow::Owned(redact::redact(bytes, places)) }
    }

    fn build_finder(&self) -> Arc<Finder> {
        // The lock is held until the finder is stored, or it could replace a newer state with an older one.
        let known = self.known();
        self.shared.finder.load_full().unwrap_or_else(|| {
            let forms = known.kept.keys().chain(known.learnt.keys()).flat_map(|secret| Form::all_of(secret));
            let finder = Arc::new(Finder::new(forms.collect()));
            self.shared.finder.store(Some(finder.clone()));
            finder
        })
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.shared.known.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Secrets").finish_non_exhaustive()
    }
}

/// Looks for the anchors of all forms in one pass.
struct Finder {
    forms: Vec<Form>,
    anchors: Option<AhoCorasick>,
}

impl Finder {
    fn new(forms: Vec<Form>) -> Self {
        let build =
            || AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(forms.iter().map(Form::anchor));
        let anchors = if forms.is_empty() { None } else { build().ok() };
        Self { forms, anchors }
    }

    fn find(&self, text: &[u8], places: &mut Vec<Range<usize>>) {
        let Some(anchors) = &self.anchors else { return find_one_by_one(&self.forms, text, places) };
        let mut from = 0;
        while let Some(hit) = anchors.find(Input::new(text).range(from..)) {
            // Several forms may share an anchor, and the search names only one of them.
            places.extend(self.forms.iter().filter_map(|form| form.around(text, hit.start())));
            from = hit.start() + 1;
        }
    }
}

fn find_one_by_one(forms: &[Form], text: &[u8], places: &mut Vec<Range<usize>>) {
    for form in forms {
        let (anchor, mut from) = (memmem::Finder::new(form.anchor()), 0);
        while let Some(offset) = anchor.find(&text[from..]) {
            places.extend(form.around(text, from + offset));
            from += offset + 1;
        }
    }
}
