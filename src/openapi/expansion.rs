//! Bounds what references add up to. A few lines can name one large part a million times, and each use is a copy.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::Operation;
use super::effort::{MOST_AT_ONCE, metered};

/// What is made may come to so many times the descriptions' size, and so many bytes more.
const GROWTH: usize = 8;
const FREE_GROWTH: usize = 256 << 20;
/// The same for what is read. Microsoft Graph, whose schemas are much shared, reads about 30 times its size.
const READING: usize = 64;
const FREE_READING: usize = 512 << 20;

#[derive(Debug, thiserror::Error)]
pub enum Multiplied {
    #[error("references multiply the description past the limit of {0} bytes")]
    Made(usize),
    #[error("references multiply the reading of the description past the limit of {0} bytes")]
    Read(usize),
    #[error("references multiply the reading of one operation past the limit of {MOST_AT_ONCE} bytes")]
    ReadAtOnce,
}

/// Counts the bytes that are read and made from descriptions, on any thread.
pub struct Expansion {
    made: AtomicUsize,
    read: AtomicUsize,
    most_made: usize,
    most_read: usize,
}

impl Expansion {
    /// For descriptions of so many bytes.
    pub fn of(size: usize) -> Self {
        let most_made = size.saturating_mul(GROWTH).saturating_add(FREE_GROWTH);
        let most_read = size.saturating_mul(READING).saturating_add(FREE_READING);
        Self { made: AtomicUsize::new(0), read: AtomicUsize::new(0), most_made, most_read }
    }

    /// Does `work` and counts what it reads and gives, unless a limit has been passed.
    pub fn make<T>(&self, work: impl FnOnce() -> T, size: impl FnOnce(&T) -> usize) -> Result<T, Multiplied> {
        if self.made.load(Ordering::Relaxed) > self.most_made {
            return Err(Multiplied::Made(self.most_made));
        } else if self.read.load(Ordering::Relaxed) > self.most_read {
            return Err(Multiplied::Read(self.most_read));
        }
        let (made, read) = metered(work);
        self.read.fetch_add(read, Ordering::Relaxed);
        self.made.fetch_add(size(&made), Ordering::Relaxed);
        if read < MOST_AT_ONCE { Ok(made) } else { Err(Multiplied::ReadAtOnce) }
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
