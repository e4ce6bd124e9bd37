//! Loads the files of a description, applies its overlays, and reads it.

use std::hash::BuildHasher;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;

use foldhash::HashMap;
use futures_util::future::{BoxFuture, join_all};
use indexmap::IndexSet;
use percent_encoding::percent_decode_str;
use url::Url;

use super::document::{Document, Node};
use super::error::NotOpenApi;
use super::overlay::{self, Growth, OverlayError};
use super::references::{File, FileLink, FileLinkError, Files};
use super::{BoxError, Description, Expansion, Finding, LoadError, LoadErrorKind, Meter, read};
use crate::config::{Api, Limits, Source, file};

pub const MAX_FILES: usize = 20_000;
const CONCURRENT_FETCHES: usize = 8;

/// Downloads a URL. This module opens no connection itself.
pub trait Fetcher: Sync {
    /// It gives up past `limit` bytes. An error says why, without the URL.
    fn fetch<'a>(&'a self, url: &'a Url, limit: usize) -> BoxFuture<'a, Result<Fetched, BoxError>>;
}

pub struct Fetched {
    /// Where it came from after any redirect.
    pub url: Url,
    pub bytes: Vec<u8>,
}

pub async fn load(
    source: &Source,
    api: &Api,
    limits: &Limits,
    fetcher: &dyn Fetcher,
) -> Result<Description, LoadError> {
    let mut loader =
        Loader { api, limits, fetcher, files: Vec::new(), origins: Vec::new(), known: HashMap::default(), size: 0 };
    let (origin, mut root) =
        loader.document(source, limits.description_size).await.map_err(|error| error.at(source))?;
    read::recognise(root.root(&Meter::unlimited())).map_err(|what| LoadErrorKind::from(what).at(source))?;
    let mut findings = Vec::new();
    if !api.overlays.is_empty() {
        root = apply_overlays(&root, api, limits, &mut findings)?;
    }
    loader.add(source.clone(), Ok((origin.clone(), root)));
    loader.follow_references().await.map_err(|error| error.at(source))?;

    let paths =
        loader.known.into_keys().filter_map(|source| if let Source::File(path) = source { Some(path) } else { None });
    let texts: Vec<_> = loader.files.iter().map(|file| file.document.text()).collect();
    // Only a URL has to be read again to see whether it has changed.
    let fingerprint =
        matches!(source, Source::Url(_)).then(|| foldhash::quality::FixedState::default().hash_one(texts));
    let read = read::description(&Arc::new(Files(loader.files)), &Expansion::of(loader.size));
    let mut description = read.map_err(|error| LoadErrorKind::from(error).at(source))?;
    description.findings.extend(findings);
    let files = paths.chain(api.overlays.iter().cloned()).collect();
    Ok(Description { source: Some(origin), files, size: loader.size, fingerprint, ..description })
}

struct Loader<'a> {
    api: &'a Api,
    limits: &'a Limits,
    fetcher: &'a dyn Fetcher,
    files: Vec<File>,
    /// Where each of `files` came from, which its own references are relative to.
    origins: Vec<Source>,
    known: HashMap<Source, FileLink>,
    size: usize,
}

impl Loader<'_> {
    async fn document(&self, source: &Source, limit: usize) -> Result<(Source, Document), LoadErrorKind> {
        let (origin, bytes) = match source {
            Source::File(path) => {
                (source.clone(), read_file(path, limit)?.ok_or(LoadErrorKind::TooLarge(self.limits.description_size))?)
            }
            Source::Url(url) => {
                let Fetched { url, bytes } = self.fetcher.fetch(url, limit).await.map_err(LoadErrorKind::Unreadable)?;
                (Source::Url(url), bytes)
            }
        };
        Ok((origin, parse(bytes, source, self.limits)?))
    }

    fn add(&mut self, source: Source, loaded: Result<(Source, Document), LoadErrorKind>) {
        let number = loaded.and_then(|(origin, document)| {
            let number = u32::try_from(self.files.len()).map_err(|_| LoadErrorKind::TooManyFiles)?;
            self.size += document.text().len();
            self.files.push(File::new(document));
            self.origins.push(origin);
            Ok(number)
        });
        self.known.insert(source, number.map_err(|kind| Arc::new(kind.into())));
    }

    /// A file that fails to load breaks only the references to it.
    async fn follow_references(&mut self) -> Result<(), LoadErrorKind> {
        let mut number = 0;
        while let Some((file, origin)) = self.files.get(number).zip(self.origins.get(number)) {
            let mut names = IndexSet::new();
            if file.document.refers_out {
                referenced_files(file.document.root(&Meter::unlimited()), &mut names);
            }
            let targets: Vec<_> = names.into_iter().map(|name| (self.locate(&name, origin), name)).collect();
            let located = targets.iter().filter_map(|(target, _)| target.as_ref().ok());
            let new: IndexSet<_> = located.filter(|target| !self.known.contains_key(target)).collect();
            self.load_all(&Vec::from_iter(new)).await?;
            let links = targets.into_iter().filter_map(|(target, name)| match target {
                Ok(target) => Some((name, self.known.get(&target)?.clone())),
                Err(reason) => Some((name, Err(Arc::new(reason)))),
            });
            if let Some(file) = self.files.get_mut(number) {
                file.links = links.collect();
            }
            number += 1;
        }
        Ok(())
    }

    async fn load_all(&mut self, sources: &[&Source]) -> Result<(), LoadErrorKind> {
        for sources in sources.chunks(CONCURRENT_FETCHES) {
            let remaining = self.limits.description_size.saturating_sub(self.size);
            let loaded = join_all(sources.iter().map(|source| self.document(source, remaining))).await;
            for (source, loaded) in sources.iter().zip(loaded) {
                self.add((*source).clone(), loaded);
            }
            if self.size > self.limits.description_size {
                return Err(LoadErrorKind::TooLarge(self.limits.description_size));
            }
            if self.known.len() > MAX_FILES {
                return Err(LoadErrorKind::TooManyFiles);
            }
        }
        Ok(())
    }

    /// A description from a URL must not read the operator's files, nor make us contact other hosts.
    fn locate(&self, name: &str, from: &Source) -> Result<Source, FileLinkError> {
        let url = match (from, Url::parse(name)) {
            (Source::Url(base), _) => base.join(name)?,
            (Source::File(_), Ok(url)) if url.scheme() == "file" => {
                return local(&url.to_file_path().unwrap_or_default());
            }
            // One letter is a Windows drive.
            (Source::File(_), Ok(url)) if url.scheme().len() > 1 => url,
            (Source::File(path), _) => {
                return local(&path.with_file_name(&*percent_decode_str(name).decode_utf8_lossy()));
            }
        };
        let own = self.origins.first().and_then(Source::url);
        if !matches!(url.scheme(), "http" | "https") {
            Err(FileLinkError::Scheme(url.scheme().to_owned()))
        } else if own.into_iter().chain(&self.api.reference_origins).any(|allowed| allowed.origin() == url.origin()) {
            Ok(Source::Url(url))
        } else {
            Err(FileLinkError::Origin(url.origin().ascii_serialization()))
        }
    }
}

/// Canonicalizes the path, so that a file is loaded once. A device or a pipe could block the start for ever.
fn local(path: &Path) -> Result<Source, FileLinkError> {
    match path.canonicalize() {
        Ok(path) if !path.is_file() => Err(FileLinkError::NotAFile),
        Ok(path) => Ok(Source::File(path)),
        Err(_) => Ok(Source::File(path.to_owned())),
    }
}

fn referenced_files(node: Node<'_>, names: &mut IndexSet<String>) {
    for (key, value) in node.entries() {
        match value.as_str().filter(|_| key == "$ref") {
            Some(reference) => {
                names.extend(reference.split('#').next().filter(|name| !name.is_empty()).map(str::to_owned));
            }
            None => referenced_files(value, names),
        }
    }
    node.items().for_each(|item| referenced_files(item, names));
}

fn read_file(path: &Path, limit: usize) -> Result<Option<Vec<u8>>, LoadErrorKind> {
    file::read_up_to(path, limit as u64).map_err(|error| match error.kind() {
        ErrorKind::NotFound => LoadErrorKind::Missing,
        _ => LoadErrorKind::Unreadable(error.into()),
    })
}

fn parse(bytes: Vec<u8>, source: &Source, limits: &Limits) -> Result<Document, LoadErrorKind> {
    let text = file::decode_lossy(bytes, source);
    if text.trim_start().starts_with('<') {
        return Err(NotOpenApi::Markup.into());
    }
    Ok(Document::parse(text, limits)?)
}

/// Overlays need the whole description as a tree, so only those who use them pay for one.
fn apply_overlays(
    root: &Document,
    api: &Api,
    limits: &Limits,
    findings: &mut Vec<Finding>,
) -> Result<Document, LoadError> {
    let meter = Meter::unlimited();
    let (mut description, mut name, mut growth) = (root.root(&meter).to_value(), String::new(), Growth::default());
    for path in &api.overlays {
        name = path.display().to_string();
        let unreadable = |cause| LoadErrorKind::from(OverlayError::Unreadable(cause)).at(&name);
        let text = file::read_text(path).map_err(|error| unreadable(error.message.into()))?;
        let overlay = Document::parse(text.clone(), limits).map_err(|error| LoadErrorKind::from(error).at(&name))?;
        let warnings = overlay::apply(&overlay.root(&meter).to_value(), &mut description, &mut growth)
            .map_err(|error| LoadError { file: error.location(path, &text), kind: error.into() })?;
        findings.extend(warnings.iter().map(|it| Finding::warning(it.location(path, &text), it.to_string())));
    }
    Document::from_value(&description).map_err(|error| LoadErrorKind::from(error).at(&name))
}
