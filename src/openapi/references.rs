//! The files of one description, and the references between them.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use indexmap::IndexSet;
use percent_encoding::percent_decode_str;

use super::document::{Document, Member, Node, NodeId};
use super::{LoadErrorKind, Meter};

/// A longer chain of references is taken for a cycle.
const MAX_CHAIN: usize = 32;
/// How many enclosing schemas a relative pointer is tried against.
const MAX_SCOPES: usize = 64;
/// The most references and `allOf` parts that are merged into one schema.
pub const MAX_PARTS: usize = 200;

#[derive(Clone, Debug, thiserror::Error)]
pub enum ReferenceError {
    #[error("the reference `{0}` leads nowhere")]
    Dangling(String),
    #[error("the reference `{0}` leads nowhere: {1}")]
    File(String, Arc<FileLinkError>),
    #[error("its references go round in a circle")]
    Cycle,
    #[error("references multiply past the limit on reading")]
    ReadLimit,
    #[error("a schema has more than {MAX_PARTS} parts; the rest are not read")]
    TooManyParts,
}

/// Why a file that a reference names was not loaded.
#[derive(Debug, thiserror::Error)]
pub enum FileLinkError {
    #[error(transparent)]
    Url(#[from] url::ParseError),
    #[error("a `{0}:` address is not followed")]
    Scheme(String),
    #[error("add {0} to `reference_origins` to have it fetched")]
    Origin(String),
    #[error("it is not a plain file")]
    NotAFile,
    #[error(transparent)]
    Load(#[from] LoadErrorKind),
}

/// The number of a file in [`Files`].
pub type FileLink = Result<u32, Arc<FileLinkError>>;

/// The first file is the description's root.
pub struct Files(pub Vec<File>);

pub struct File {
    pub document: Document,
    /// The other files that it refers to, by their names as written.
    pub links: HashMap<String, FileLink>,
    /// Building it walks the whole file, so that waits for the first use.
    index: OnceLock<SchemaIndex>,
}

impl File {
    pub fn new(document: Document) -> Self {
        Self { document, links: HashMap::default(), index: OnceLock::new() }
    }
}

impl Files {
    pub fn node<'a>(&'a self, id: NodeId, meter: &'a Meter) -> Option<Node<'a>> {
        Some(self.0.get(id.file as usize)?.document.node(id, meter))
    }

    /// `node` itself, or the end of its chain of references.
    pub fn follow<'a>(&'a self, mut node: Node<'a>) -> Result<Node<'a>, ReferenceError> {
        for _ in 0..MAX_CHAIN {
            match node.get("$ref").and_then(Node::as_str) {
                Some(reference) => node = self.resolve(&reference, node)?,
                None => return Ok(node),
            }
        }
        Err(ReferenceError::Cycle)
    }

    /// The target of one reference, which is written in the file of `from`.
    pub fn resolve<'a>(&'a self, reference: &str, from: Node<'a>) -> Result<Node<'a>, ReferenceError> {
        if from.meter.is_spent() {
            return Err(ReferenceError::ReadLimit);
        }
        let own = from.id.file;
        let (name, pointer) = reference.split_once('#').unwrap_or((reference, ""));
        let link = self.0.get(own as usize).and_then(|file| file.links.get(name));
        let within = |file, pointer: &str| point(self.node(NodeId { file, index: 0 }, from.meter)?, pointer);
        let found = match link {
            // Tools that join files by pasting let a part point into the root as if it stood there.
            _ if name.is_empty() => within(own, pointer).or_else(|| within(0, pointer)),
            Some(Ok(file)) => within(*file, pointer),
            // Some generators write a schema's bare name.
            _ => {
                ["/definitions/", "/components/schemas/"].iter().find_map(|at| within(own, &format!("{at}{reference}")))
            }
        };
        found.or_else(|| self.look_up(reference, from)).ok_or_else(|| match link {
            Some(Err(cause)) => ReferenceError::File(reference.to_owned(), Arc::clone(cause)),
            _ => ReferenceError::Dangling(reference.to_owned()),
        })
    }

    fn look_up<'a>(&'a self, reference: &str, from: Node<'a>) -> Option<Node<'a>> {
        let (index, node) = (self.index(from.id.file)?, |id| self.node(id, from.meter));
        if let Some(named) = index.nearest(reference, from.id) {
            return node(named);
        }
        match reference.split_once('#')? {
            // Generators paste a schema in whole, and leave its pointers relative to itself.
            ("", pointer) => index.scopes_around(from.id).find_map(|(scope, _)| point(node(scope)?, pointer)),
            (id, pointer) => point(node(index.nearest(id, from.id)?)?, pointer),
        }
    }

    /// The schemas in the file of `from` that extend what `reference` names, at any remove, with their names.
    pub fn subtypes<'a>(&'a self, reference: &str, from: Node<'a>) -> Vec<(&'a str, Node<'a>)> {
        let Some(index) = self.index(from.id.file) else { return Vec::new() };
        let folder = reference.rsplit_once('/').map_or("", |(folder, _)| folder);
        let mut found: IndexSet<_> = index.subtypes.get(reference).into_iter().flatten().collect();
        for next in 0..MAX_PARTS {
            let Some((name, _)) = found.get_index(next) else { break };
            found.extend(index.subtypes.get(&format!("{folder}/{name}")).into_iter().flatten());
        }
        from.meter.spend(found.iter().map(|(name, _)| size_of::<Node<'_>>() + name.len()).sum());
        found.into_iter().filter_map(|(name, id)| Some((name.as_str(), self.node(*id, from.meter)?))).collect()
    }

    fn index(&self, file: u32) -> Option<&SchemaIndex> {
        let File { document, index, .. } = self.0.get(file as usize)?;
        Some(index.get_or_init(|| SchemaIndex::of(document.node(NodeId { file, index: 0 }, &Meter::unlimited()))))
    }
}

/// What a plain JSON pointer does not find: schemas by `$id` or `$anchor`, a schema's own `$defs`, and subtypes.
#[derive(Default)]
struct SchemaIndex {
    /// By `$id`, and by `#` and an anchor, in document order. Several schemas may use the same anchor.
    named: HashMap<String, Vec<NodeId>>,
    /// The schemas that have a name or definitions of their own, with their sizes, in document order.
    scopes: Vec<(NodeId, usize)>,
    /// For each reference as written, the named schemas whose `allOf` holds it.
    subtypes: HashMap<String, Vec<(String, NodeId)>>,
}

impl SchemaIndex {
    fn of(root: Node<'_>) -> Self {
        let mut index = Self::default();
        index.visit(root);
        let named = root.get("components").and_then(|components| components.get("schemas")).or(root.get("definitions"));
        for (name, schema) in named.each_entry() {
            for base in schema.get("allOf").each_item().filter_map(|part| part.get("$ref")?.as_str()) {
                index.subtypes.entry(base.into_owned()).or_default().push((name.to_string(), schema.id));
            }
        }
        index
    }

    fn visit(&mut self, node: Node<'_>) {
        let [id, anchor, dynamic, new, old] = node.pick(["$id", "$anchor", "$dynamicAnchor", "$defs", "definitions"]);
        let anchors = [anchor, dynamic].into_iter().filter_map(|name| Some(format!("#{}", name?.as_str()?)));
        let names = id.and_then(Node::as_str).map(Into::into).into_iter().chain(anchors);
        for name in names {
            self.named.entry(name).or_default().push(node.id);
        }
        if new.or(old).or(id).or(dynamic).is_some() {
            self.scopes.push((node.id, node.size()));
        }
        node.entries().map(|(_, value)| value).chain(node.items()).for_each(|child| self.visit(child));
    }

    /// The only schema of that name, or else the only one in the smallest scope around `from` that has any.
    fn nearest(&self, name: &str, from: NodeId) -> Option<NodeId> {
        let all = self.named.get(name)?.as_slice();
        let within = |(scope, size): (NodeId, usize)| {
            let from_start = all.get(all.partition_point(|id| id.index < scope.index)..)?;
            from_start.get(..from_start.partition_point(|id| (id.index - scope.index) as usize <= size))
        };
        match self.scopes_around(from).filter_map(within).find(|found| !found.is_empty()).unwrap_or(all) {
            [only] => Some(*only),
            // A schema that is pasted in several places repeats its `$id`.
            [.., last] if !name.starts_with('#') => Some(*last),
            _ => None,
        }
    }

    /// The scopes that contain `inner`, innermost first.
    fn scopes_around(&self, inner: NodeId) -> impl Iterator<Item = (NodeId, usize)> {
        let before = self.scopes.iter().take(self.scopes.partition_point(|(scope, _)| scope.index <= inner.index));
        let nearest = before.rev().take(MAX_SCOPES);
        nearest.filter(move |(scope, size)| (inner.index - scope.index) as usize <= *size).copied()
    }
}

fn point<'a>(root: Node<'a>, pointer: &str) -> Option<Node<'a>> {
    // A pointer should be percent-encoded, and often is not.
    let decoded = pointer.contains('%').then(|| percent_decode_str(pointer).decode_utf8().ok()).flatten();
    decoded.and_then(|decoded| walk(root, &decoded)).or_else(|| walk(root, pointer))
}

fn walk<'a>(mut node: Node<'a>, pointer: &str) -> Option<Node<'a>> {
    let mut rest = pointer.strip_prefix('/').unwrap_or(pointer);
    while !rest.is_empty() {
        let (token, after) = rest.split_once('/').unwrap_or((rest, ""));
        let token =
            if token.contains('~') { token.replace("~1", "/").replace("~0", "~").into() } else { Cow::from(token) };
        match node.step(&token) {
            Some(next) => (node, rest) = (next, after),
            // A name may hold a slash that nobody escaped.
            None => return node.step(rest),
        }
    }
    Some(node)
}
