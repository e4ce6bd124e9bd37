//! Bounds what references add up to. A few lines can name one large part a million times, and each use is a copy.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::Operation;

/// What is made may come to so many times the descriptions' size, and so many bytes more.
const GROWTH: usize = 8;
const FREE_GROWTH: usize = 256 << 20;

#[derive(Debug, thiserror::Error)]
#[error("references multiply the description past the limit of {0} bytes")]
pub struct Multiplied(usize);

/// Counts the bytes that are made from descriptions, on any thread.
pub struct Expansion {
    made: AtomicUsize,
    limit: usize,
}

impl Expansion {
    /// For descriptions of so many bytes.
    pub fn of(size: usize) -> Self {
        Self { made: AtomicUsize::new(0), limit: size.saturating_mul(GROWTH).saturating_add(FREE_GROWTH) }
    }

    /// Does `work` and counts what it gives, unless the limit has been passed.
    pub fn make<T>(&self, work: impl FnOnce() -> T, size: impl FnOnce(&T) -> usize) -> Result<T, Multiplied> {
        if self.made.load(Ordering::Relaxed) > self.limit {
            return Err(Multiplied(self.limit));
        }
        let made = work();
        self.made.fetch_add(size(&made), Ordering::Relaxed);
        Ok(made)
    }
}

impl Operation {
    /// About how many bytes it holds. Its schemas only point into the description.
    pub(super) fn size(&self) -> usize {
        let contents = self.body.iter().flat_map(|body| &body.contents);
        let fields =
            contents.flat_map(|content| content.fields.iter().map(|(name, _)| name).chain([&content.media_type]));
        let requirements = self.security.iter().flat_map(|all| all.iter());
        let texts = [&self.summary, &self.description]
            .into_iter()
            .chain(self.id.iter().chain(&self.tags).chain(&self.produces))
            .chain(self.servers.iter().map(|server| &server.0))
            .chain(self.parameters.iter().flat_map(|parameter| [&parameter.name, &parameter.description]))
            .chain(self.body.iter().map(|body| &body.description).chain(fields))
            .chain(requirements.flat_map(|requirement| requirement.schemes.iter().chain(&requirement.scopes)));
        size_of::<Self>() + texts.map(|text| size_of::<String>() + text.len()).sum::<usize>()
    }
}
