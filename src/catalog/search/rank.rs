//! Chooses the tools for a request, which often takes several calls: the tools that its words match, and then those
//! that supply their identifiers. Each tool gathers a rough chance of being needed, and the likeliest are the hits.

use super::index::{Index, IndexedTool};
use super::matching::{Matches, UNLIKELY};
use super::query::Query;
use super::words::Term;

/// How many of the best matches are looked at closely, and how many of those have their suppliers brought along.
const CANDIDATES: usize = 100;
const TOP_MATCHES: usize = 10;
/// How many suppliers share the credit for one identifier.
const MAX_SUPPLIERS: usize = 4;
/// What a word of the query is still worth once a chosen tool has answered it.
const ANSWERED: f32 = 0.8;
/// The chance of the best match for one clause of several.
const CLAUSE: f32 = 1.0;
/// The chance that a match's own identifier has to be fetched, and what is left of that for each one further out.
const SUPPLY: f32 = 0.8;
const OUTER: f32 = 0.3;
/// The chance that a name is looked up, whatever else is done.
const LOOKUP: f32 = 0.5;
/// The chance of a tool that the query does not ask for, but that fits the task by its place in the API.
const IMPLIED: f32 = 0.3;

impl Index {
    /// The places of at most `limit` tools, best first. `visible` says, by place, which may be among them.
    pub fn search(&self, text: &str, limit: usize, visible: &[bool]) -> Vec<usize> {
        let query = Query::read(text, &self.vocabulary, &self.concepts);
        let matches = Matches::new(self, &query, visible);
        let mut ranking = Ranking { index: self, query, matches, visible, scores: vec![0.0; self.entries.len()] };

        let candidates = best(ranking.matches.relevance.iter().copied().enumerate(), CANDIDATES.max(limit));
        let candidates: Vec<usize> = candidates.into_iter().map(|(tool, _)| tool).collect();
        ranking.score_matches(&candidates);
        ranking.score_clauses(&candidates);
        let top_matches = best(candidates.iter().map(|&tool| (tool, ranking.scores[tool])), TOP_MATCHES);
        ranking.score_suppliers(&top_matches);
        ranking.score_lookups();
        ranking.score_bridges(&candidates);

        // Whatever the sums say, the best match comes first, and with it the way to its identifier.
        let named = self.by_name.get(text.trim()).copied().filter(|&tool| ranking.sees(tool));
        let first = named.or(candidates.first().copied());
        let its_supplier = first.and_then(|tool| {
            let entry = &self.entries[tool];
            Some(ranking.suppliers(entry, *entry.links.needs.last()?).first()?.0)
        });
        let mut hits: Vec<usize> = first.into_iter().collect();
        let rest = best(ranking.scores.iter().copied().enumerate(), limit).into_iter().map(|(tool, _)| tool);
        hits.extend(rest.filter(|&tool| Some(tool) != first));
        hits.truncate(limit);
        if let (Some(supplier), [_, .., last]) = (its_supplier.filter(|tool| !hits.contains(tool)), hits.as_mut_slice())
        {
            *last = supplier;
        }
        hits
    }
}

struct Ranking<'a> {
    index: &'a Index,
    query: Query,
    matches: Matches<'a>,
    visible: &'a [bool],
    scores: Vec<f32>,
}

impl Ranking<'_> {
    fn sees(&self, tool: usize) -> bool {
        self.visible.get(tool) == Some(&true)
    }

    /// Takes the matches one by one, so that the later ones answer the words that the earlier ones left.
    fn score_matches(&mut self, candidates: &[usize]) {
        let mut left = candidates.to_vec();
        let mut weights = vec![1.0; self.query.words.len()];
        for _ in 0..2 * TOP_MATCHES {
            let scores = left.iter().map(|&tool| (tool, self.matches.reweighted(tool, &weights)));
            let Some((tool, score)) = best(scores, 1).pop() else { break };
            self.scores[tool] = score.powi(2);
            left.retain(|&other| other != tool);
            for (word, weight) in self.query.words.iter().zip(&mut weights) {
                if self.index.entries[tool].headline.contains(&word.term) {
                    *weight *= ANSWERED;
                }
            }
        }
        for tool in left {
            self.scores[tool] = self.matches.reweighted(tool, &weights).powi(2);
        }
    }

    /// "Do this and then that" needs a tool for each, though one clause may have all the rare words.
    fn score_clauses(&mut self, candidates: &[usize]) {
        let mut among = vec![false; self.scores.len()];
        for &tool in candidates {
            among[tool] = true;
        }
        for clause in &self.query.clauses {
            let matches = Matches::new(self.index, clause, &among);
            for &tool in candidates {
                self.scores[tool] = self.scores[tool].max(CLAUSE * matches.relevance[tool].powi(3));
            }
        }
    }

    fn score_suppliers(&mut self, top_matches: &[(usize, f32)]) {
        for &(tool, chance) in top_matches {
            let entry = &self.index.entries[tool];
            // Of a path's identifiers, the outer ones are more often known already.
            let mut chance = chance * SUPPLY;
            for &kind in entry.links.needs.iter().rev().take(3) {
                self.share(chance, &self.suppliers(entry, kind));
                chance *= OUTER;
            }
        }
    }

    /// The likeliest ways to an identifier that `consumer` needs.
    fn suppliers(&self, consumer: &IndexedTool, kind: Term) -> Vec<(usize, f32)> {
        let known = self.index.suppliers.get(&(consumer.api, kind)).into_iter().flatten();
        let weighed = known.filter(|&&(tool, _)| self.sees(tool)).map(|&(tool, strength)| {
            let IndexedTool { links, path, deprecated, .. } = &self.index.entries[tool];
            let mut weight = self.matches.relevance[tool];
            // A write supplies an identifier only to one who asked for that write.
            if links.reads {
                let expected =
                    |term| term == kind || term == self.index.concepts.search || consumer.path.contains(&term);
                let plainness = if path.is_empty() { 1.0 } else { self.matches.coverage(path, expected) };
                weight += IMPLIED * plainness.powi(2) + f32::from(links.finds && self.query.names_something);
            }
            if *deprecated || links.needs.iter().any(|need| !consumer.links.needs.contains(need)) {
                weight *= UNLIKELY;
            }
            (tool, (strength * weight).powi(2))
        });
        best(weighed, MAX_SUPPLIERS)
    }

    /// A name must be looked up even where no other word of the query is the API's.
    fn score_lookups(&mut self) {
        if self.query.names_something {
            let finders = self.index.entries.iter().enumerate();
            let finders =
                finders.filter(|&(tool, entry)| entry.links.finds && entry.links.needs.is_empty() && self.sees(tool));
            let weighed: Vec<_> = finders.map(|(tool, _)| (tool, IMPLIED + self.matches.relevance[tool])).collect();
            self.share(LOOKUP, &weighed);
        }
    }

    /// A question about a thing is often answered by something that hangs on it, under a name that the asker lacks.
    fn score_bridges(&mut self, candidates: &[usize]) {
        for &tool in candidates.iter().filter(|_| self.query.only_asks) {
            let entry = &self.index.entries[tool];
            if entry.bridges && entry.links.needs.iter().all(|&kind| self.matches.says(kind)) {
                self.scores[tool] += IMPLIED * self.matches.relevance[tool];
            }
        }
    }

    fn share(&mut self, chance: f32, among: &[(usize, f32)]) {
        let total: f32 = among.iter().map(|(_, weight)| weight).sum();
        for &(tool, weight) in among {
            self.scores[tool] += chance * weight / total;
        }
    }
}

/// The `count` highest scores above zero, highest first. In a tie the description's order holds.
fn best(scores: impl Iterator<Item = (usize, f32)>, count: usize) -> Vec<(usize, f32)> {
    let order = |a: &(usize, f32), b: &(usize, f32)| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0));
    let mut scores: Vec<_> = scores.filter(|&(_, score)| score > 0.0).collect();
    if scores.len() > count {
        scores.select_nth_unstable_by(count, order);
        scores.truncate(count);
    }
    scores.sort_unstable_by(order);
    scores
}
