//! The files of one description, and the references between them.

use std::borrow::Cow;
use std::sync::OnceLock;

use foldhash::HashMap;
use percent_encoding::percent_decode_str;

use super::document::{Document, Node, Place};
use super::effort;
use super::landmarks::Landmarks;

/// The first file is the description's root.
pub struct Files(pub Vec<File>);

pub struct File {
    pub document: Document,
    /// For each file that a reference names, as it is written there: its number, or why it was not read.
    pub links: HashMap<String, Result<u32, String>>,
    landmarks: OnceLock<Landmarks>,
}

impl File {
    pub fn new(document: Document) -> Self {
        Self { document, links: HashMap::default(), landmarks: OnceLock::new() }
    }
}

/// More references in a row than this go round in a circle.
const LONGEST_CHAIN: usize = 32;

impl Files {
    pub fn node(&self, place: Place) -> Option<Node<'_>> {
        Some(self.0.get(place.file as usize)?.document.node(place.file, place.index))
    }

    pub fn root_of(&self, file: u32) -> Option<Node<'_>> {
        self.node(Place { file, index: 0 })
    }

    /// The value that `node` stands for: itself, or the end of its chain of references.
    pub fn follow<'a>(&'a self, mut node: Node<'a>) -> Result<Node<'a>, String> {
        for _ in 0..LONGEST_CHAIN {
            match node.get("$ref").and_then(Node::as_str) {
                Some(reference) => node = self.resolve(&reference, node)?,
                None => return Ok(node),
            }
        }
        Err("its references go round in a circle".to_owned())
    }

    /// The value that one reference, written in the file of `from`, leads to.
    pub fn resolve<'a>(&'a self, reference: &str, from: Node<'a>) -> Result<Node<'a>, String> {
        if effort::is_spent() {
            return Err("references multiply past the limit on reading".to_owned());
        }
        let own = from.place.file;
        let (name, pointer) = reference.split_once('#').unwrap_or((reference, ""));
        let link = self.0.get(own as usize).and_then(|file| file.links.get(name));
        let within = |file| point(self.root_of(file)?, pointer);
        let found = match link {
            // Tools that join files by pasting let a part point into the root as if it stood there.
            _ if name.is_empty() => within(own).or_else(|| within(0)),
            Some(Ok(file)) => within(*file),
            // Some generators write a schema's bare name.
            _ => ["/definitions/", "/components/schemas/"]
                .iter()
                .find_map(|folder| point(self.root_of(own)?, &format!("{folder}{reference}"))),
        };
        found.or_else(|| self.by_landmark(reference, from)).ok_or_else(|| match link {
            Some(Err(reason)) => format!("the reference `{reference}` leads nowhere: {reason}"),
            _ => format!("the reference `{reference}` leads nowhere"),
        })
    }

    fn by_landmark(&self, reference: &str, from: Node<'_>) -> Option<Node<'_>> {
        let landmarks = self.landmarks(from.place.file)?;
        if let Some(named) = landmarks.named.get(reference) {
            return self.node(*named);
        }
        match reference.split_once('#')? {
            // Generators paste a schema in whole, and leave its pointers relative to itself.
            ("", pointer) => landmarks.scopes_around(from.place).find_map(|scope| point(self.node(scope)?, pointer)),
            (id, pointer) => point(self.node(*landmarks.named.get(id)?)?, pointer),
        }
    }

    /// The schemas in the file of `from` that extend what `reference` names.
    pub fn heirs(&self, reference: &str, from: Node<'_>) -> impl Iterator<Item = Node<'_>> + use<'_> {
        let heirs = self.landmarks(from.place.file).and_then(|landmarks| landmarks.heirs.get(reference));
        heirs.into_iter().flatten().filter_map(|heir| self.node(*heir))
    }

    fn landmarks(&self, number: u32) -> Option<&Landmarks> {
        let file = self.0.get(number as usize)?;
        Some(file.landmarks.get_or_init(|| effort::unmetered(|| Landmarks::of(file.document.node(number, 0)))))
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
