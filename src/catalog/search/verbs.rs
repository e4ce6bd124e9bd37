//! The verbs for creating, changing, deleting and reading, and which of them a tool or a request goes by.

use std::sync::LazyLock;

use foldhash::HashMap;

/// The verbs come in English, Chinese and Japanese, and each group's first is the one that a method implies.
pub const CREATE: &str =
    "create add make new insert append register save put post write generate 创建 新增 添加 新建 作成 追加";
pub const UPDATE: &str = "update change edit modify rename set replace adjust 修改 更新 编辑 変更 編集";
pub const DELETE: &str = "delete remove erase clear drop discard destroy rid cancel purge 删除 移除 削除";
pub const READ: &str = "get list show fetch retrieve view read 获取 查询 查看 列表 取得 一覧";

const READ_BY_POST: &str = "search find query filter count paginate";

/// Verbs that are seldom nouns, and never only read.
const SURELY_WRITES: &str = "create add insert update edit modify rename set reset delete remove destroy purge cancel revoke send enable disable";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Create,
    Update,
    Delete,
    Read,
}

impl Action {
    const ALL: [Self; 4] = [Self::Create, Self::Update, Self::Delete, Self::Read];

    fn verbs(self) -> &'static str {
        match self {
            Self::Create => CREATE,
            Self::Update => UPDATE,
            Self::Delete => DELETE,
            Self::Read => READ,
        }
    }

    pub fn usual_verb(self) -> &'static str {
        self.verbs().split(' ').next().unwrap_or_default()
    }
}

/// A verb with what it means, since a search asks that of every tool.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Verb {
    pub word: &'static str,
    pub action: Option<Action>,
    /// It names a read, where it is a POST's verb or the end of its path.
    pub reads: bool,
    pub surely_writes: bool,
}

impl Verb {
    pub fn of(word: &str) -> Option<Self> {
        static KNOWN: LazyLock<HashMap<&str, Verb>> = LazyLock::new(|| {
            let groups = [CREATE, UPDATE, DELETE, READ, READ_BY_POST, SURELY_WRITES];
            groups.into_iter().flat_map(|group| group.split(' ')).map(|word| (word, Verb::classify(word))).collect()
        });
        KNOWN.get(word).copied()
    }

    /// The verb that a tool goes by, in its plain form: the first word of its summary, or else a word of its name. A
    /// generated name often starts with the HTTP method, and `post` and `put` then say nothing.
    pub fn own(name: &[String], summary: &[String]) -> Option<Self> {
        let common = |word: &str| {
            Self::of(word).filter(|verb| (verb.action.is_some() || verb.reads) && !matches!(word, "post" | "put"))
        };
        let opening = summary.first().and_then(|word| common(word).or_else(|| common(word.strip_suffix('s')?)));
        // In `list_item_create`, the list is a noun.
        let writing = || name.iter().filter_map(|word| Self::of(word)).find(|verb| verb.surely_writes);
        opening.or_else(writing).or_else(|| name.iter().find_map(|word| common(word)))
    }

    pub fn lists(self) -> bool {
        self.word == "list"
    }

    fn classify(word: &'static str) -> Self {
        let is_among = |group: &str| group.split(' ').any(|verb| verb == word);
        Self {
            word,
            action: Action::ALL.into_iter().find(|action| is_among(action.verbs())),
            reads: is_among(READ) || is_among(READ_BY_POST),
            surely_writes: is_among(SURELY_WRITES),
        }
    }
}

pub fn names_a_read(word: &str) -> bool {
    Verb::of(word).is_some_and(|verb| verb.reads)
}
