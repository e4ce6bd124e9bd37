//! Finds the tools for a request in a person's own words, with no model and no network.
//!
//! A tool's `profile` is cut into `words` and goes into the `index`, with its `links` to the tools that supply its
//! identifiers. A `query` is scored against the index in `matching`, and `rank` chooses the hits.

mod index;
mod lexicon;
mod links;
mod matching;
mod profile;
mod query;
mod rank;
#[cfg(test)]
mod tests;
mod words;

pub(super) use self::index::Index;
pub(super) use self::links::segments;
use self::profile::Profile;
pub(super) use self::words::{gist, opens_with_a_write};
use super::{Catalog, Tool};
use crate::config::Mode;

/// Some clients take no more tools, and more text than this crowds out the conversation.
const MAX_LISTED_TOOLS: usize = 60;
const MAX_LISTED_BYTES: usize = 100_000;

impl Catalog {
    /// Whether the tools of search mode are listed in place of the operations.
    pub fn is_searched(&self, mode: Mode) -> bool {
        let size = || self.tools.iter().map(|tool| tool.definition.size()).sum::<usize>();
        let is_large = || self.tools.len() > MAX_LISTED_TOOLS || size() > MAX_LISTED_BYTES;
        match mode {
            Mode::Auto => is_large() && self.tools.iter().any(|tool| tool.endpoint().is_some()),
            Mode::Direct => false,
            Mode::Search => true,
        }
    }

    /// At most `limit` of the `visible` tools, best first. The first search builds the index, and so blocks a while.
    pub fn search(&self, query: &str, limit: usize, visible: impl Fn(&Tool) -> bool) -> Vec<&Tool> {
        let index = self.index.get_or_init(|| {
            let expansion = crate::openapi::Expansion::of(self.source_size);
            Index::of(&self.tools.iter().map(|tool| Profile::of(tool, &expansion)).collect::<Vec<_>>())
        });
        let visible: Vec<bool> = self.tools.iter().map(visible).collect();
        index.search(query, limit, &visible).into_iter().filter_map(|place| self.tools.get(place)).collect()
    }
}
