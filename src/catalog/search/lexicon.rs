//! What search knows about language. Only words that any API might use belong here, never those of one field.

use foldhash::HashMap;

use super::words::{Term, Vocabulary};

/// The verbs come in English, Chinese and Japanese, and each group's first is the one that a method implies.
pub const CREATE: &str =
    "create add make new insert append register save put post write generate 创建 新增 添加 新建 作成 追加";
pub const UPDATE: &str = "update change edit modify rename set replace adjust 修改 更新 编辑 変更 編集";
pub const DELETE: &str = "delete remove erase clear drop discard destroy rid cancel purge 删除 移除 削除";
pub const READ: &str = "get list show fetch retrieve view read 获取 查询 查看 列表 取得 一覧";

const READ_BY_POST: &str = "search find query filter count paginate";

/// Verbs that are seldom nouns, and never only read.
pub const SURELY_WRITES: &str = "create add insert update edit modify rename set reset delete remove destroy purge cancel revoke send enable disable";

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

/// The first of the verbs that mean what this one does.
pub fn canonical_verb(word: &str) -> Option<&'static str> {
    let mut groups = [CREATE, UPDATE, DELETE, READ].into_iter();
    groups.find(|group| group.split(' ').any(|verb| verb == word))?.split(' ').next()
}

/// The verb that a tool goes by, in its plain form: the first word of its summary, or else a word of its name. A
/// generated name often starts with the HTTP method, and `post` and `put` then say nothing.
pub fn own_verb(name: &[String], summary: &[String]) -> Option<&'static str> {
    let among = |verbs: &[&'static str], word: &str| {
        verbs.iter().flat_map(|group| group.split(' ')).find(|verb| *verb == word && !matches!(word, "post" | "put"))
    };
    let all = [CREATE, UPDATE, DELETE, READ, READ_BY_POST];
    let opening = summary.first().and_then(|word| among(&all, word).or_else(|| among(&all, word.strip_suffix('s')?)));
    // In `list_item_create`, the list is a noun.
    let in_name = |verbs: &[&'static str]| name.iter().find_map(|word| among(verbs, word));
    opening.or_else(|| in_name(&[SURELY_WRITES])).or_else(|| in_name(&all))
}

/// Whether a word names a read, where it is a POST's verb or the end of its path.
pub fn names_a_read(word: &str) -> bool {
    READ.split(' ').chain(READ_BY_POST.split(' ')).any(|verb| verb == word)
}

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
