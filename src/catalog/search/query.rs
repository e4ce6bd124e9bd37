//! Reads a person's request: its terms, its clauses, and whether it names something that must be looked up.

use super::lexicon::{self, Concepts};
use super::verbs::Verb;
use super::words::{Term, Vocabulary, words};

/// The weight of a word that is a value (a name, a quotation, a number), which seldom says what tool is meant.
const VALUE: f32 = 0.3;
/// The weight of what is only implied, as `I` implies `my`.
const IMPLICATION: f32 = 0.7;
/// The weight of a word that the API lacks, taken for one that it has.
const NEAR: f32 = 0.8;
/// What the nouns of other clauses are worth to one clause, where they say what "it" is.
const CONTEXT: f32 = 0.3;
/// A search's work grows with each of these, and no request needs more.
const MAX_CHARACTERS: usize = 1000;
const MAX_WORDS: usize = 32;
const MAX_CLAUSES: usize = 4;

#[derive(Clone, Copy)]
pub struct Word {
    pub term: Term,
    pub weight: f32,
}

#[derive(Default)]
pub struct Query {
    pub words: Vec<Word>,
    /// Something is given by name, where a tool will want an identifier.
    pub names_something: bool,
    /// It asks to be told something, and has no verb that writes.
    pub only_asks: bool,
    /// It opens with a verb that writes.
    pub commands: bool,
    /// The verb that it opens with, where it has one clause.
    pub verb: Option<Verb>,
    /// The terms that it has in the plural.
    pub plurals: Vec<Term>,
    /// Where it has several, each as a query of its own.
    pub clauses: Vec<Query>,
}

impl Query {
    pub fn read(text: &str, vocabulary: &Vocabulary, concepts: &Concepts) -> Self {
        let text: String = text.chars().take(MAX_CHARACTERS).collect();
        let mut tokens = tokens(&text);
        // The `get` of "get rid of" would pass for a read.
        tokens.dedup_by(|next, token| {
            let is_idiom = token.text.eq_ignore_ascii_case("get") && next.text == "rid";
            if is_idiom {
                token.text = next.text;
            }
            is_idiom
        });
        let clauses = tokens.split(Token::joins_clauses).flat_map(|part| part.chunk_by(|_, next| !next.opens_clause));
        let mut clauses: Vec<_> = clauses.map(|clause| Self::of(clause, vocabulary, concepts)).collect();

        let mut query = Self::default();
        for clause in &clauses {
            query.names_something |= clause.names_something;
            query.plurals.extend(&clause.plurals);
            clause.words.iter().for_each(|word| query.add(word.term, word.weight));
        }
        clauses.retain(|clause| clause.words.iter().any(|word| word.weight > VALUE));
        query.only_asks = clauses.first().is_some_and(|first| first.only_asks) && !query.writes(concepts);
        query.commands = clauses.first().is_some_and(|first| first.commands) && !clauses.iter().any(|it| it.only_asks);
        if let [only] = &clauses[..] {
            query.verb = only.verb;
        } else {
            clauses.truncate(MAX_CLAUSES);
            for noun in query.words.iter().filter(|word| !concepts.is_verb(word.term)) {
                for clause in &mut clauses {
                    clause.add(noun.term, noun.weight * CONTEXT);
                }
            }
            query.clauses = clauses;
        }
        query
    }

    fn of(clause: &[Token<'_>], vocabulary: &Vocabulary, concepts: &Concepts) -> Self {
        let mut query = Self::default();
        let lower: Vec<String> = clause.iter().map(|token| token.text.to_lowercase()).collect();
        let mut before = "";
        for (token, lower) in clause.iter().zip(&lower) {
            query.names_something |= token.is_name;
            let implied = lexicon::implied(before, lower).filter(|_| !token.is_name);
            if let Some(term) = implied.and_then(|word| vocabulary.find(word)) {
                query.add(term, IMPLICATION);
            }
            for word in words(token.text).iter().filter(|word| !lexicon::is_stop_word(word)) {
                let is_value = token.is_name || word.chars().all(char::is_numeric);
                if let Some(term) = vocabulary.find(word) {
                    query.add(term, if is_value { VALUE } else { 1.0 });
                    query.plurals.extend((!is_value && lexicon::is_plural(word)).then_some(term));
                } else if !is_value && let Some(term) = vocabulary.find_near(word) {
                    query.add(term, NEAR);
                }
            }
            before = lower;
        }
        query.commands = query.words.first().is_some_and(|word| concepts.writing.contains(&word.term));
        let first_word = lower.iter().find(|word| !lexicon::is_stop_word(word));
        query.verb = Verb::own(&[], first_word.map_or(&[], std::slice::from_ref));
        let opening = |at: usize| lower.get(at).map_or("", String::as_str);
        query.only_asks = lexicon::opens_a_question(opening(0), opening(1)) && !query.writes(concepts);
        query
    }

    fn add(&mut self, term: Term, weight: f32) {
        if let Some(word) = self.words.iter_mut().find(|word| word.term == term) {
            word.weight = word.weight.max(weight);
        } else if self.words.len() < MAX_WORDS {
            self.words.push(Word { term, weight });
        }
    }

    fn writes(&self, concepts: &Concepts) -> bool {
        self.words.iter().any(|word| word.weight > IMPLICATION && concepts.writing.contains(&word.term))
    }
}

struct Token<'a> {
    text: &'a str,
    /// In quotation marks, or capitalised within a sentence.
    is_name: bool,
    opens_clause: bool,
}

impl Token<'_> {
    fn joins_clauses(&self) -> bool {
        !self.is_name && ["and", "then"].iter().any(|word| self.text.eq_ignore_ascii_case(word))
    }
}

fn tokens(text: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let (mut opens_sentence, mut opens_clause) = (true, false);
    let mut closing_quote = None;
    let mut rest = text;
    while let Some(start) = rest.find(char::is_alphanumeric) {
        let (gap, from_word) = rest.split_at(start);
        let (word, after) =
            from_word.split_at(from_word.find(|c: char| !c.is_alphanumeric()).unwrap_or(from_word.len()));
        // A mark alone between two letters is an apostrophe, or the dot of a file's name.
        let is_inside_word = matches!(gap, "'" | "’" | ".") && !tokens.is_empty();
        for mark in gap.chars().filter(|_| !is_inside_word) {
            match closing_quote {
                Some(closing) if mark == closing => closing_quote = None,
                Some(_) => {}
                None => {
                    closing_quote = closer(mark).filter(|&closing| gap.ends_with(mark) && after.contains(closing));
                    opens_sentence |= matches!(mark, '.' | '?' | '!' | '。');
                    opens_clause |= matches!(mark, '.' | '?' | '!' | '。' | ',' | ';' | '，' | '；');
                }
            }
        }
        let is_capitalised = word.starts_with(char::is_uppercase) && word.contains(char::is_lowercase);
        let is_name = closing_quote.is_some() || (is_capitalised && !opens_sentence);
        tokens.push(Token { text: word, is_name, opens_clause });
        (opens_sentence, opens_clause, rest) = (false, false, after);
    }
    tokens
}

fn closer(quote: char) -> Option<char> {
    match quote {
        '"' | '\'' => Some(quote),
        '“' => Some('”'),
        '‘' => Some('’'),
        '「' => Some('」'),
        '《' => Some('》'),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(text: &str) -> Vec<&str> {
        tokens(text).into_iter().filter(|token| token.is_name).map(|token| token.text).collect()
    }

    #[test]
    fn names_are_quoted_or_capitalised_within_a_sentence() {
        assert_eq!(names("Move Ann's SSH key to 'old keys'. Then I sign it"), ["Ann", "old", "keys"]);
        assert_eq!(names("the users' lists, the owners' “to do”"), ["to", "do"]);
        assert_eq!(names("an \"unclosed quotation"), [""; 0]);
    }
}
