//! Text into words, and words into numbered terms. Descriptions and queries both go through here.

use std::collections::BTreeSet;

use foldhash::HashMap;
use rust_stemmers::{Algorithm, Stemmer};

use super::lexicon;
use super::verbs::Verb;

/// A stem's number in a [`Vocabulary`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Term(pub usize);

/// Every stem that the index knows.
#[derive(Default)]
pub struct Vocabulary {
    stems: HashMap<String, Term>,
    /// Each word as it was written. Stemming is slow, and a description repeats its words.
    spellings: HashMap<String, Term>,
}

impl Vocabulary {
    pub fn len(&self) -> usize {
        self.stems.len()
    }

    /// The terms of a text, in order, adding those that are new.
    pub fn learn(&mut self, text: &str) -> Vec<Term> {
        words(text).into_iter().filter(|word| !lexicon::is_stop_word(word)).map(|word| self.learn_word(&word)).collect()
    }

    pub fn learn_word(&mut self, word: &str) -> Term {
        if let Some(&term) = self.spellings.get(word) {
            return term;
        }
        let next = Term(self.stems.len());
        let term = *self.stems.entry(stem(word)).or_insert(next);
        self.spellings.insert(word.to_owned(), term);
        term
    }

    pub fn find(&self, word: &str) -> Option<Term> {
        self.stems.get(&stem(word)).copied()
    }

    /// For an unknown word: the one that it is made from (`rescan`), that it misspells, or that it begins (`react`).
    pub fn find_near(&self, word: &str) -> Option<Term> {
        let root = word.strip_prefix("re").or(word.strip_prefix("un")).filter(|root| root.len() >= 4);
        root.and_then(|root| self.find(root)).or_else(|| self.find_misspelt(word)).or_else(|| self.find_longer(word))
    }

    fn find_longer(&self, word: &str) -> Option<Term> {
        let start = stem(word);
        let longer = self.stems.iter().filter(|(known, _)| start.len() >= 5 && known.starts_with(&start));
        longer.map(|(known, &term)| (known.len(), term)).min().map(|(_, term)| term)
    }

    /// The term that is one typo away. A short word is one typo away from too many others.
    fn find_misspelt(&self, word: &str) -> Option<Term> {
        if word.len() < 6 || !word.is_ascii() {
            return None;
        }
        let is_near = |known: &str| {
            known.len().abs_diff(word.len()) <= 1
                && known.as_bytes().get(..2) == word.as_bytes().get(..2)
                && strsim::osa_distance(known, word) == 1
        };
        self.spellings.iter().filter(|(known, _)| is_near(known)).map(|(_, &term)| term).min()
    }
}

fn stem(word: &str) -> String {
    let word = lexicon::usual_form(word);
    // The stemmer knows English alone, and nothing as long as a pasted token is a word.
    if word.is_ascii() && word.len() < 32 {
        Stemmer::create(Algorithm::English).stem(word).into_owned()
    } else {
        word.to_owned()
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Upper,
    Lower,
    Digit,
    /// Of a script that does not mark where its words end.
    Unspaced,
    Gap,
}

fn class(letter: char) -> Class {
    match letter {
        // Thai and Lao, Myanmar, Khmer, kana, and Hangul, whose particles cling to their words.
        '\u{e00}'..='\u{eff}'
        | '\u{1000}'..='\u{109f}'
        | '\u{1780}'..='\u{17ff}'
        | '\u{3041}'..='\u{30fa}'
        | '\u{30fc}'
        | '\u{ac00}'..='\u{d7a3}' => Class::Unspaced,
        _ if is_ideograph(letter) => Class::Unspaced,
        _ if letter.is_uppercase() => Class::Upper,
        _ if letter.is_alphabetic() => Class::Lower,
        _ if letter.is_numeric() => Class::Digit,
        _ => Class::Gap,
    }
}

fn is_ideograph(letter: char) -> bool {
    matches!(letter, '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{323af}')
}

/// Keyboards for Chinese and Japanese type Latin letters in a wide form.
fn narrowed(letter: char) -> char {
    match letter {
        '\u{ff01}'..='\u{ff5e}' => char::from_u32(u32::from(letter) - 0xfee0).unwrap_or(letter),
        _ => letter,
    }
}

/// The words of prose or of an identifier, in lower case. Text without spaces gives each pair of neighbouring
/// characters, and each ideograph, which needs no dictionary.
pub fn words(text: &str) -> Vec<String> {
    let letters: Vec<(char, Class)> = text.chars().map(narrowed).map(|letter| (letter, class(letter))).collect();
    let mut words = Vec::new();
    let mut word = String::new();
    let mut before = Class::Gap;
    for (at, &(letter, now)) in letters.iter().enumerate() {
        let ahead = |by: usize| letters.get(at + by).copied().unwrap_or((' ', Class::Gap));
        let goes_on = match (before, now) {
            // `HTTPServer` breaks before its last capital, but `URLs` is one word.
            (Class::Upper, Class::Upper) => {
                ahead(1).1 != Class::Lower || (ahead(1).0 == 's' && ahead(2).1 != Class::Lower)
            }
            (Class::Upper | Class::Lower, Class::Lower) | (Class::Digit, Class::Digit) => true,
            _ => false,
        };
        if !goes_on && !word.is_empty() {
            words.push(std::mem::take(&mut word));
        }
        match now {
            Class::Gap => {}
            Class::Unspaced => {
                let (next, paired) = (ahead(1).0, ahead(1).1 == Class::Unspaced);
                if is_ideograph(letter) || !(paired || before == Class::Unspaced) {
                    words.push(letter.to_string());
                }
                if paired {
                    words.push(String::from_iter([letter, next]));
                }
            }
            _ => word.extend(letter.to_lowercase()),
        }
        before = now;
    }
    words.extend((!word.is_empty()).then_some(word));
    words
}

/// What a text says, apart from its order, its stop words and its choice among verbs that mean the same.
pub fn gist(text: &str) -> BTreeSet<String> {
    let distinctive = words(text).into_iter().filter(|word| !lexicon::is_stop_word(word));
    let usual_verb = |word: &str| Some(Verb::of(word)?.action?.usual_verb().to_owned());
    distinctive.map(|word| usual_verb(&word).unwrap_or(word)).collect()
}

/// Whether a name such as `deleteUser` starts with a verb that changes something.
pub fn opens_with_a_write(name: &str) -> bool {
    words(name).first().and_then(|word| Verb::of(word)).is_some_and(|verb| verb.surely_writes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn identifiers_come_apart_in_every_convention() {
        assert_eq!(words("listHTTPServers_by-owner.v2"), ["list", "http", "servers", "by", "owner", "v", "2"]);
        assert_eq!(words("imageURLs userIDsOf"), ["image", "urls", "user", "ids", "of"]);
        assert_eq!(words("Größe ÄNDERN"), ["größe", "ändern"]);
    }

    #[test]
    fn text_without_spaces_gives_pairs_and_ideographs() {
        assert_eq!(words("删除ＡＰＩ表"), ["删", "删除", "除", "api", "表"]);
        assert_eq!(words("メモ、を"), ["メモ", "を"]);
    }

    #[test]
    fn the_forms_of_a_word_share_a_term() {
        let mut vocabulary = Vocabulary::default();
        let terms = vocabulary.learn("the companies of people");
        assert_eq!(terms, vocabulary.learn("Company person"));
    }

    #[test]
    fn an_unknown_word_is_taken_for_a_near_one() {
        let mut vocabulary = Vocabulary::default();
        let terms = vocabulary.learn("company scan reaction");
        assert_eq!(["comapny", "rescan", "reacting"].map(|word| vocabulary.find_near(word).unwrap()), *terms);
        assert_eq!(vocabulary.find_near("compass"), None);
    }
}
