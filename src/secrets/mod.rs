//! The secrets that this process knows, and their removal from whatever it hands on.
//!
//! Services echo credentials: in an error's text, in a link to the next page, on a debugging endpoint. So results,
//! errors and records all pass through [`Secrets::scrub`]. Text that holds no secret costs one scan and no copy.

mod pattern;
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
use http::HeaderName;
use memchr::memmem;
use percent_encoding::percent_decode_str;
use url::Url;

use self::pattern::Pattern;

/// Anything shorter turns up in ordinary data, which scrubbing would garble.
const MIN_LENGTH: usize = 6;
/// How many secrets that were learned at run time are remembered.
const MAX_LEARNED: usize = 512;
/// For how many reloads a secret is remembered once it has left the configuration. A service may still echo it.
const RELOADS_REMEMBERED: u64 = 100;

/// Clones share one set, so a token that one part learns is scrubbed by all.
#[derive(Clone, Default)]
pub struct Secrets {
    shared: Arc<Shared>,
    private: Vec<Pattern>,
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
    learned: HashMap<Box<str>, u64>,
    clock: u64,
}

impl Secrets {
    /// Adds a secret that the operator configured. Each reload has to keep it again.
    pub fn keep(&self, secret: &str) {
        let (secret, mut known) = (secret.trim(), self.known());
        let now = known.reloads;
        if secret.len() >= MIN_LENGTH && known.kept.insert(secret.into(), now).is_none() {
            self.shared.finder.store(None);
        }
    }

    pub fn keep_in_header(&self, name: &HeaderName, value: &str) {
        if name == http::header::COOKIE {
            value.split(';').filter_map(|cookie| cookie.split_once('=')).for_each(|(_, value)| self.keep(value));
        } else {
            // What follows a prefix such as `Bearer` is echoed without it too.
            self.keep(value.split_once(' ').map_or(value, |(_, rest)| rest));
            self.keep(value);
        }
    }

    pub fn keep_in_url(&self, url: &Url) {
        self.keep(&percent_decode_str(url.password().unwrap_or_default()).decode_utf8_lossy());
        url.query_pairs().filter(|(name, _)| suggests_secret(name)).for_each(|(_, value)| self.keep(&value));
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

    /// Adds a secret that came at run time, or notes that it is still in use. The least recently used is evicted.
    pub fn learn(&self, secret: &str) {
        if secret.len() < MIN_LENGTH {
            return;
        }
        let mut known = self.known();
        known.clock += 1;
        let now = known.clock;
        if let Some(used) = known.learned.get_mut(secret) {
            *used = now;
            return;
        }
        if known.learned.len() >= MAX_LEARNED {
            let oldest = known.learned.values().copied().min();
            known.learned.retain(|_, used| Some(*used) != oldest);
        }
        known.learned.insert(secret.into(), now);
        self.shared.finder.store(None);
    }

    /// Adds a secret to this value alone. For what a caller sent, which must not censor the results of others.
    pub fn add_private(&mut self, secret: &str) {
        if secret.len() >= MIN_LENGTH {
            self.private.extend(Pattern::all_of(secret));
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
        let mut matches = Vec::new();
        match &*self.shared.finder.load() {
            Some(finder) => finder.find(bytes, &mut matches),
            None => self.build_finder().find(bytes, &mut matches),
        }
        find_one_by_one(&self.private, bytes, &mut matches);
        if matches.is_empty() { Cow::Borrowed(bytes) } else { Cow::Owned(redact::redact(bytes, matches)) }
    }

    fn build_finder(&self) -> Arc<Finder> {
        // The lock is held until the finder is stored, or it could replace a newer state with an older one.
        let known = self.known();
        self.shared.finder.load_full().unwrap_or_else(|| {
            let patterns = known.kept.keys().chain(known.learned.keys()).flat_map(|secret| Pattern::all_of(secret));
            let finder = Arc::new(Finder::new(patterns.collect()));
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

/// Whether a header or a query parameter of this name is likely to hold a credential. Others, such as a version,
/// have values that turn up in ordinary data.
pub fn suggests_secret(name: &str) -> bool {
    const ENDINGS: [&str; 11] = [
        "auth",
        "authorization",
        "authentication",
        "cookie",
        "key",
        "token",
        "secret",
        "password",
        "signature",
        "sig",
        "jwt",
    ];
    let name = name.to_ascii_lowercase();
    ENDINGS.iter().any(|ending| name.ends_with(ending)) && !name.contains("idempotency")
}

/// Looks for the anchors of all patterns in one pass.
struct Finder {
    patterns: Vec<Pattern>,
    anchors: Option<AhoCorasick>,
}

impl Finder {
    fn new(patterns: Vec<Pattern>) -> Self {
        let build =
            || AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(patterns.iter().map(Pattern::anchor));
        let anchors = if patterns.is_empty() { None } else { build().ok() };
        Self { patterns, anchors }
    }

    fn find(&self, text: &[u8], matches: &mut Vec<Range<usize>>) {
        let Some(anchors) = &self.anchors else { return find_one_by_one(&self.patterns, text, matches) };
        let mut from = 0;
        while let Some(hit) = anchors.find(Input::new(text).range(from..)) {
            // Several patterns may share an anchor, and the search names only one of them.
            matches.extend(self.patterns.iter().filter_map(|pattern| pattern.around(text, hit.start())));
            from = hit.start() + 1;
        }
    }
}

fn find_one_by_one(patterns: &[Pattern], text: &[u8], matches: &mut Vec<Range<usize>>) {
    for pattern in patterns {
        let (anchor, mut from) = (memmem::Finder::new(pattern.anchor()), 0);
        while let Some(offset) = anchor.find(&text[from..]) {
            matches.extend(pattern.around(text, from + offset));
            from += offset + 1;
        }
    }
}
