//! A document, and the others whose workflows it calls.

use std::fs;
use std::path::{Path, PathBuf};

use super::Compiled;
use super::format::{Document, Open, SourceDescription, SourceKind, Workflow};
use crate::config::{self, Setting, yaml};
use crate::mapping::source::SourceFile;
use crate::text::nearest::UnknownName;

const MAX_DOCUMENTS: usize = 64;

pub struct Documents {
    files: Vec<ArazzoFile>,
}

pub struct ArazzoFile {
    pub source: SourceFile,
    pub document: Document,
    /// From Arazzo 1.1 on, an object may be a selector, and outputs order the steps.
    pub is_1_1: bool,
}

/// One workflow.
#[derive(Clone, Copy)]
pub struct WorkflowRef<'a> {
    /// Among the workflows of all the documents.
    pub index: usize,
    pub file: &'a ArazzoFile,
    pub workflow: &'a Workflow,
}

impl Documents {
    pub fn read(source: SourceFile) -> Compiled<Self> {
        let mut files = vec![ArazzoFile::read(source)?];
        let mut next = 0;
        while let Some(file) = files.get(next) {
            let mut linked: Vec<ArazzoFile> = Vec::new();
            for link in file.sources(&SourceKind::Arazzo) {
                let config::Source::File(path) = file.locate(link) else {
                    return Err(file.source.error(&link.url, "another Arazzo document has to be a local file"));
                };
                if files.len() + linked.len() >= MAX_DOCUMENTS {
                    return Err(file.source.error(&link.url, format!("the limit is {MAX_DOCUMENTS} documents")));
                }
                if !files.iter().chain(&linked).any(|known| is_same_file(&known.source.path, &path)) {
                    linked.push(ArazzoFile::read(SourceFile::read(&path)?)?);
                }
            }
            files.append(&mut linked);
            next += 1;
        }
        Ok(Self { files })
    }

    pub fn files(&self) -> Vec<PathBuf> {
        self.files.iter().skip(1).map(|file| file.source.path.clone()).collect()
    }

    pub fn entries(&self) -> impl Iterator<Item = WorkflowRef<'_>> + Clone {
        let workflows = self.files.iter().flat_map(|file| file.document.workflows.iter().map(move |one| (file, one)));
        workflows.enumerate().map(|(index, (file, workflow))| WorkflowRef { index, file, workflow })
    }

    /// Finds `ID` within `file`, or `$sourceDescriptions.NAME.ID` within another.
    pub fn find(&self, file: &ArazzoFile, name: &str) -> Result<WorkflowRef<'_>, UnknownName> {
        let (link, id) = file.qualified(name, &SourceKind::Arazzo)?;
        let path = match link.map(|link| file.locate(link)) {
            Some(config::Source::File(path)) => path,
            // `read` has refused a link that is no file.
            _ => file.source.path.clone(),
        };
        let wanted = self.files.iter().find(|file| is_same_file(&file.source.path, &path));
        let within = self.entries().filter(|entry| wanted.is_some_and(|file| std::ptr::eq(file, entry.file)));
        let found = within.clone().find(|entry| entry.workflow.id.value == id);
        found.ok_or_else(|| UnknownName::new("workflow", id, within.map(|entry| entry.workflow.id.as_str())))
    }
}

impl ArazzoFile {
    pub fn read(source: SourceFile) -> Compiled<Self> {
        let Open::<Document>(document) = yaml::parse(&source.text, &source.path)?;
        let version = source.value(&document.arazzo).to_string().replace('"', "");
        let minor: Vec<_> = version.split('.').take(2).collect();
        if !matches!(minor[..], ["1", "0" | "1"]) {
            return Err(source.error(&document.arazzo, format!("Arazzo {version} is not supported; 1.0 and 1.1 are")));
        }
        let mut seen = std::collections::HashSet::new();
        let mut ids = document.workflows.iter().map(|workflow| &workflow.id);
        if let Some(id) = ids.find(|id| !seen.insert(id.as_str())) {
            return Err(source.error(id, format!("there are two workflows named `{id}`")));
        }
        Ok(Self { source, document, is_1_1: minor == ["1", "1"] })
    }

    pub fn sources(&self, kind: &SourceKind) -> impl Iterator<Item = &SourceDescription> + Clone {
        self.document.source_descriptions.iter().map(|one| &one.value.0).filter(move |one| one.r#type == *kind)
    }

    /// Splits `$sourceDescriptions.NAME.REST`. Other text names no source.
    pub fn qualified<'a>(
        &'a self,
        text: &'a str,
        kind: &'a SourceKind,
    ) -> Result<(Option<&'a SourceDescription>, &'a str), UnknownName> {
        let Some(inside) = text.strip_prefix("$sourceDescriptions.") else { return Ok((None, text)) };
        let (name, rest) = inside.split_once('.').unwrap_or((inside, ""));
        match self.sources(kind).find(|source| source.name == name) {
            Some(source) => Ok((Some(source), rest)),
            None => Err(UnknownName::new("source", name, self.sources(kind).map(|source| source.name.as_str()))),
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
