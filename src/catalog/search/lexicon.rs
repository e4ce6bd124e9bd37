//! What search knows about language. Only words that any API might use belong here, never those of one field.

use foldhash::HashMap;

use super::verbs::{CREATE, DELETE, READ, UPDATE};
use super::words::{Term, Vocabulary};

/// Words that may stand for one another.
pub const SYNONYMS: &[&str] = &[
    CREATE,
    UPDATE,
    DELETE,
    READ,
    "search find lookup 搜索 検索",
    "start begin launch run resume",
    "stop halt pause",
    "enable activate",
    "disable deactivate",
    "image picture photo",
    "latest newest recent",
    "user person member account",
];

pub fn is_plural(word: &str) -> bool {
    let is_singular = ["ss", "us", "is"].iter().any(|end| word.ends_with(end));
    (word.ends_with('s') && !is_singular) || matches!(word, "people" | "children")
}

/// The word that an API would likely use for a person's word, given the one before it. Unlike a synonym, this holds
/// one way only: to close a thing is to update it, but few updates close anything.
pub fn implied(before: &str, word: &str) -> Option<&'static str> {
    Some(match (before, word) {
        ("give" | "tell" | "show", "me") => return None,
        (_, "i" | "me") => "my",
        ("turn" | "switch", "on") => "enable",
        ("turn" | "switch", "off") => "disable",
        ("sign" | "log", "in") => "login",
        ("sign" | "log", "out") => "logout",
        ("look", "up" | "for") => "search",
        ("" | "please" | "to", "open" | "send" | "publish" | "submit" | "invite" | "assign" | "grant") => "create",
        (_, "close" | "reopen" | "fix" | "correct" | "move" | "increase" | "decrease" | "raise" | "reduce") => "set",
        (_, "revoke" | "kick" | "leave" | "withdraw") => "delete",
        ("stop", _) if word.ends_with("ing") => "delete",
        _ if word.len() > 5 && word.starts_with("un") && !word.starts_with("uni") && !word.starts_with("under") => {
            "delete"
        }
        _ => return None,
    })
}

/// The last word of an argument that holds an identifier, wherever the argument goes.
pub const IDENTIFIER: &str = "id uuid guid sid uri urn";
/// In a path, these identify too.
pub const LABEL: &str = "key slug number name index code";

/// Whether an argument of this name takes the words to search for.
pub fn is_search_argument(name: &str) -> bool {
    matches!(name.to_ascii_lowercase().as_str(), "q" | "query" | "search" | "keyword" | "keywords" | "term")
}

/// Whether a request that opens with these words wants to know something, not to change it.
pub fn opens_a_question(first: &str, second: &str) -> bool {
    const OPENINGS: &[&str] = &[
        "what", "who", "whose", "when", "where", "which", "how", "is", "are", "does", "do", "did", "tell", "show",
        "list", "get", "find",
    ];
    OPENINGS.contains(&first) || (first, second) == ("give", "me")
}

/// Whether a word says nothing about which tool is meant.
pub fn is_stop_word(word: &str) -> bool {
    // Sorted, for the binary search.
    const STOP_WORDS: &[&str] = &[
        "a", "about", "after", "all", "also", "am", "an", "and", "any", "are", "as", "at", "be", "been", "before",
        "but", "by", "can", "could", "did", "do", "does", "for", "from", "give", "had", "has", "have", "he", "her",
        "him", "his", "how", "i", "if", "in", "into", "is", "it", "its", "just", "let", "like", "m", "many", "me",
        "much", "need", "of", "on", "one", "or", "our", "please", "s", "she", "should", "so", "some", "t", "tell",
        "than", "that", "the", "their", "them", "then", "there", "these", "they", "this", "those", "to", "us", "want",
        "was", "we", "were", "what", "when", "where", "which", "who", "whom", "whose", "why", "will", "with", "would",
        "you", "your",
    ];
    STOP_WORDS.binary_search(&word).is_ok()
}

/// One form for the words whose forms a stemmer cannot join: irregular ones, and those that paths abbreviate.
pub fn usual_form(word: &str) -> &str {
    match word {
        "people" => "person",
        "children" => "child",
        "indices" => "index",
        "ids" => "id",
        "uris" => "uri",
        "mine" | "myself" => "my",
        "username" => "user",
        "repository" | "repositories" | "repos" => "repo",
        "organization" | "organizations" | "organisation" | "organisations" => "org",
        "application" | "applications" => "app",
        "configuration" | "configurations" => "config",
        "statistics" => "stats",
        "information" => "info",
        _ => word,
    }
}

/// Whether a path's segment stands for whoever is calling.
pub fn is_the_caller(segment: &str) -> bool {
    matches!(segment.trim_start_matches(['@', '~']), "me" | "my" | "self" | "myself" | "whoami")
}

/// Whether a summary says that its operation is about whoever is calling.
pub fn speaks_of_the_caller(summary: &str) -> bool {
    let summary = summary.to_lowercase();
    ["current user", "authenticated user", "logged in user", "logged-in user"].iter().any(|who| summary.contains(who))
}

/// The lexicon's words as terms of one index.
pub struct Concepts {
    pub create: Term,
    pub update: Term,
    pub delete: Term,
    pub search: Term,
    pub my: Term,
    pub user: Term,
    /// Verbs that surely ask for a change. Most words for creating, such as `new` and `post`, do not.
    pub writing: Vec<Term>,
    pub reading: Vec<Term>,
    pub identifiers: Vec<Term>,
    pub labels: Vec<Term>,
    synonyms: HashMap<Term, Vec<Term>>,
}

impl Concepts {
    pub fn new(vocabulary: &mut Vocabulary) -> Self {
        let mut terms = |words: &str| words.split(' ').map(|word| vocabulary.learn_word(word)).collect::<Vec<_>>();
        let mut synonyms: HashMap<Term, Vec<Term>> = HashMap::default();
        for group in SYNONYMS.iter().map(|group| terms(group)) {
            for &term in &group {
                synonyms.entry(term).or_default().extend(group.iter().filter(|&&other| other != term));
            }
        }
        Self {
            writing: [terms("create add make"), terms(UPDATE), terms(DELETE)].concat(),
            reading: terms(READ),
            identifiers: terms(IDENTIFIER),
            labels: terms(LABEL),
            synonyms,
            create: vocabulary.learn_word("create"),
            update: vocabulary.learn_word("update"),
            delete: vocabulary.learn_word("delete"),
            search: vocabulary.learn_word("search"),
            my: vocabulary.learn_word("my"),
            user: vocabulary.learn_word("user"),
        }
    }

    pub fn synonyms(&self, term: Term) -> &[Term] {
        self.synonyms.get(&term).map_or(&[], Vec::as_slice)
    }

    pub fn is_verb(&self, term: Term) -> bool {
        self.writing.contains(&term) || self.reading.contains(&term)
    }

    pub fn identifies(&self, term: Term) -> bool {
        self.identifiers.contains(&term) || self.labels.contains(&term)
    }
}
