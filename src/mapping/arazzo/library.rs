//! A document, and the others whose workflows it draws on.

use std::fs;
use std::path::{Path, PathBuf};

use super::Compiled;
use super::format::{Document, Open, SourceDescription, SourceKind, Workflow};
use crate::config::{self, Setting, yaml};
use crate::mapping::node::Source;
use crate::text::nearest::unknown;

const MOST_DOCUMENTS: usize = 64;

pub struct Library {
    books: Vec<Book>,
}

pub struct Book {
    pub source: Source,
    pub document: Document,
}

/// One workflow.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    /// Among the workflows of all the documents.
    pub index: usize,
    pub book: &'a Book,
    pub workflow: &'a Workflow,
}

impl Library {
    pub fn read(source: Source) -> Compiled<Self> {
        let mut books = vec![Book::read(source)?];
        let mut next = 0;
        while let Some(book) = books.get(next) {
            let mut linked: Vec<Book> = Vec::new();
            for link in book.sources(&SourceKind::Arazzo) {
                let config::Source::File(path) = book.locate(link) else {
                    return Err(book.source.fault(&link.url, "another Arazzo document has to be a local file"));
                };
                if books.len() + linked.len() >= MOST_DOCUMENTS {
                    return Err(book.source.fault(&link.url, format!("the limit is {MOST_DOCUMENTS} documents")));
                }
                if !books.iter().chain(&linked).any(|known| is_same_file(&known.source.path, &path)) {
                    linked.push(Book::read(Source::read(&path)?)?);
                }
            }
            books.append(&mut linked);
            next += 1;
        }
        Ok(Self { books })
    }

    pub fn files(&self) -> Vec<PathBuf> {
        self.books.iter().skip(1).map(|book| book.source.path.clone()).collect()
    }

    pub fn entries(&self) -> impl Iterator<Item = Entry<'_>> + Clone {
        let workflows = self.books.iter().flat_map(|book| book.document.workflows.iter().map(move |one| (book, one)));
        workflows.enumerate().map(|(index, (book, workflow))| Entry { index, book, workflow })
    }

    /// Finds `ID` within `book`, or `$sourceDescriptions.NAME.ID` within another.
    pub fn find(&self, book: &Book, name: &str) -> Result<Entry<'_>, String> {
        let (path, id) = match book.qualified(name, &SourceKind::Arazzo)? {
            (Some(link), id) => match book.locate(link) {
                config::Source::File(path) => (path, id),
                config::Source::Url(_) => return Err(format!("`{}` is not a local file", link.name)),
            },
            (None, id) => (book.source.path.clone(), id),
        };
        let wanted = self.books.iter().find(|book| is_same_file(&book.source.path, &path));
        let within = self.entries().filter(|entry| wanted.is_some_and(|book| std::ptr::eq(book, entry.book)));
        let found = within.clone().find(|entry| entry.workflow.id.value == id);
        found.ok_or_else(|| unknown("workflow", id, within.map(|entry| entry.workflow.id.as_str())))
    }
}

impl Book {
    pub fn read(source: Source) -> Compiled<Self> {
        let Open::<Document>(document) = yaml::parse(&source.text, &source.path)?;
        let version = source.value(&document.arazzo).to_string().replace('"', "");
        if !format!("{version}.").starts_with("1.0.") {
            return Err(source.fault(&document.arazzo, format!("Arazzo {version} is not supported; 1.0 is")));
        }
        let mut seen = std::collections::HashSet::new();
        let mut ids = document.workflows.iter().map(|workflow| &workflow.id);
        if let Some(id) = ids.find(|id| !seen.insert(id.as_str())) {
            return Err(source.fault(id, format!("there are two workflows named `{id}`")));
        }
        Ok(Self { source, document })
    }

    pub fn sources(&self, kind: &SourceKind) -> impl Iterator<Item = &SourceDescription> + Clone {
        self.document.source_descriptions.iter().map(|one| &one.value.0).filter(move |one| one.r#type == *kind)
    }

    /// Splits `$sourceDescriptions.NAME.REST`. Other text names no source.
    pub fn qualified<'a>(
        &'a self,
        text: &'a str,
        kind: &'a SourceKind,
    ) -> Result<(Option<&'a SourceDescription>, &'a str), String> {
        let Some(inside) = text.strip_prefix("$sourceDescriptions.") else { return Ok((None, text)) };
        let (name, rest) = inside.split_once('.').unwrap_or((inside, ""));
        match self.sources(kind).find(|source| source.name == name) {
            Some(source) => Ok((Some(source), rest)),
            None => Err(unknown("source", name, self.sources(kind).map(|source| source.name.as_str()))),
        }
    }

    pub fn locate(&self, link: &SourceDescription) -> config::Source {
        match config::Source::parse(&link.url) {
            Ok(config::Source::File(path)) => config::Source::File(self.source.beside(&path.to_string_lossy())),
            Ok(url) => url,
            Err(_) => config::Source::File(PathBuf::new()),
        }
    }
}

pub fn is_same_file(one: &Path, other: &Path) -> bool {
    one == other || fs::canonicalize(one).is_ok_and(|one| fs::canonicalize(other).is_ok_and(|other| one == other))
}
