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
mod verbs;
mod words;

use foldhash::HashMap;

use self::index::Index;
pub(super) use self::links::segments;
use self::profile::Profile;
pub(super) use self::words::{gist, opens_with_a_write};
use super::{Catalog, Tool};
use crate::config::{ApiId, Mode};

/// Some clients take no more tools, and more text than this crowds out the conversation.
const MAX_LISTED_TOOLS: usize = 60;
const MAX_LISTED_BYTES: usize = 100_000;

/// What the first search builds.
pub(super) struct SearchData {
    index: Index,
    shared_arguments: HashMap<ApiId, Vec<String>>,
}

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
        let visible: Vec<bool> = self.tools.iter().map(visible).collect();
        let found = self.search_data().index.search(query, limit, &visible);
        found.into_iter().filter_map(|place| self.tools.get(place)).collect()
    }

    /// The arguments that this tool shares with every other operation of its API, as a signature shows them.
    pub fn shared_arguments(&self, tool: &Tool) -> &[String] {
        let shared = self.search_data().shared_arguments.get(&tool.api).filter(|_| tool.endpoint().is_some());
        shared.map_or(&[], Vec::as_slice)
    }

    fn search_data(&self) -> &SearchData {
        self.search.get_or_init(|| {
            let expansion = crate::openapi::Expansion::of(self.source_size);
            let profiles: Vec<_> = self.tools.iter().map(|tool| Profile::of(tool, &expansion)).collect();
            SearchData { index: Index::of(&profiles), shared_arguments: self.find_shared_arguments() }
        })
    }

    fn find_shared_arguments(&self) -> HashMap<ApiId, Vec<String>> {
        let mut by_api: HashMap<ApiId, Vec<&Tool>> = HashMap::default();
        for tool in self.tools.iter().filter(|tool| tool.endpoint().is_some()) {
            by_api.entry(tool.api).or_default().push(tool);
        }
        let shared = |tools: Vec<&Tool>| {
            let mut each = tools.iter().map(|tool| tool.argument_signatures().concat());
            let mut shared = each.next().filter(|_| tools.len() > 1).unwrap_or_default();
            while !shared.is_empty()
                && let Some(own) = each.next()
            {
                shared.retain(|argument| own.contains(argument));
            }
            shared
        };
        by_api.into_iter().map(|(api, tools)| (api, shared(tools))).collect()
    }
}
