//! How well each tool matches the words of one query.

use super::index::{Index, IndexedTool};
use super::query::Query;
use super::verbs::{Action, Verb};
use super::words::Term;

/// The worth of a synonym beside the word itself, and where the API never uses that word.
const SYNONYM: f32 = 0.4;
const SUBSTITUTE: f32 = 0.8;
/// What is left of a score where the query says nothing of the tool's headline.
const MIN_COVERAGE: f32 = 0.2;
/// What is left of a tool that is seldom meant: deprecated, a write for a question, a deletion that was not asked for.
pub const UNLIKELY: f32 = 0.4;

/// What is left of a read where a write was asked for. It gains again if it supplies that write's identifier.
const PREPARATORY: f32 = 0.5;

/// What a tool gains where the query opens with its very verb, and names something in its path.
const SAME_VERB: f32 = 1.5;
/// What is left of a tool that does another thing to the right kind: an update for "create", one item for a plural,
/// a list for a singular.
const NEAR_MISS: f32 = 0.5;

pub struct Matches<'a> {
    index: &'a Index,
    /// By word of the query, then by tool: the BM25F score of the word or of its best synonym.
    by_word: Vec<Vec<f32>>,
    /// By term: how plainly the query says it.
    said: Vec<f32>,
    /// By tool: the factor that turns its words' scores into its relevance.
    scale: Vec<f32>,
    /// By tool: 1 for the best match, and 0 for a tool that matches nothing or may not be seen.
    pub relevance: Vec<f32>,
}

impl<'a> Matches<'a> {
    pub fn new(index: &'a Index, query: &Query, visible: &[bool]) -> Self {
        let tools = index.entries.len();
        let mut said = vec![0.0_f32; index.vocabulary.len()];
        let mut by_word = Vec::new();
        for word in &query.words {
            let mut scores = vec![0.0_f32; tools];
            let worth = if index.postings[word.term.0].is_empty() { SUBSTITUTE } else { SYNONYM };
            let synonyms = index.concepts.synonyms(word.term).iter().map(|&synonym| (synonym, worth));
            for (term, worth) in synonyms.chain([(word.term, 1.0)]) {
                said[term.0] = said[term.0].max(word.weight);
                // A rare synonym of a common word says no more than the word did.
                let weight = word.weight * worth * index.idf[term.0].min(index.idf[word.term.0]);
                for &(tool, frequency) in &index.postings[term.0] {
                    scores[tool] = scores[tool].max(weight * frequency);
                }
            }
            by_word.push(scores);
        }

        let mut matches = Self { index, by_word, said, scale: vec![0.0; tools], relevance: vec![0.0; tools] };
        for (tool, (entry, &visible)) in index.entries.iter().zip(visible).enumerate() {
            let score: f32 = matches.by_word.iter().map(|scores| scores[tool]).sum();
            if visible && score > 0.0 {
                matches.scale[tool] = matches.fit(entry, query);
                matches.relevance[tool] = matches.scale[tool] * score;
            }
        }
        let best = matches.relevance.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
        for value in matches.scale.iter_mut().chain(&mut matches.relevance) {
            *value /= best;
        }
        matches
    }

    /// BM25 asks how much of the query a tool holds. This asks the converse, which tells `/lists/{id}` from the many
    /// operations below it.
    fn fit(&self, entry: &IndexedTool, query: &Query) -> f32 {
        let asks_to_delete = self.says(self.index.concepts.delete);
        let penalties = [
            entry.deprecated,
            query.only_asks && !entry.links.reads,
            entry.deletes.is_some_and(|verb| !asks_to_delete && !self.says(verb)),
        ];
        let fit = MIN_COVERAGE + self.coverage(&entry.headline, |term| asks_to_delete && entry.deletes == Some(term));
        let fit = if query.commands && entry.links.reads { fit * PREPARATORY } else { fit };
        let fit = if is_near_miss(entry, query) {
            fit * NEAR_MISS
        } else if query.verb.is_some() && query.verb == entry.verb && entry.path.iter().any(|&term| self.says(term)) {
            fit * SAME_VERB
        } else {
            fit
        };
        penalties.into_iter().filter(|&applies| applies).fold(fit, |fit, _| fit * UNLIKELY)
    }

    pub fn says(&self, term: Term) -> bool {
        self.said[term.0] > 0.0
    }

    /// The share of `terms`, by idf, that the query says or that is `granted`.
    pub fn coverage(&self, terms: &[Term], granted: impl Fn(Term) -> bool) -> f32 {
        let (mut said, mut all) = (0.0, f32::MIN_POSITIVE);
        for &term in terms {
            let idf = self.index.idf[term.0];
            said += idf * if granted(term) { 1.0 } else { self.said[term.0] };
            all += idf;
        }
        said / all
    }

    /// A tool's relevance if each word of the query counted as much as `weights` says.
    pub fn reweighted(&self, tool: usize, weights: &[f32]) -> f32 {
        self.scale[tool] * self.by_word.iter().zip(weights).map(|(scores, weight)| scores[tool] * weight).sum::<f32>()
    }
}

/// Whether the tool does another thing than was asked for, though to the right kind of thing.
fn is_near_miss(tool: &IndexedTool, query: &Query) -> bool {
    let [asked, done] = [query.verb, tool.verb].map(|verb| verb?.action);
    if !tool.links.reads {
        return matches!(asked.zip(done), Some((Action::Create, Action::Update) | (Action::Update, Action::Create)));
    }
    let Some(resource) = tool.resource else { return false };
    let wants_many = query.verb.is_some_and(Verb::lists) || query.plurals.contains(&resource);
    if tool.is_item {
        return wants_many && !tool.verb.is_some_and(Verb::lists);
    }
    // "Get a task" ends in the one thing that it wants.
    let is_collection = tool.verb.is_some_and(Verb::lists) || tool.is_plural;
    is_collection
        && !wants_many
        && asked == Some(Action::Read)
        && query.words.last().is_some_and(|word| word.term == resource)
}
