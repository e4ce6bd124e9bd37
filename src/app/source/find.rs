//! From a service's address or its documentation page to its description, without leaving that origin.

use std::collections::{HashSet, VecDeque};
use std::fmt;

use url::Url;

use super::clues;
use super::download::{DownloadError, Downloader, Purpose};
use crate::config::Source;
use crate::openapi::Fetched;

/// Where frameworks put a description, the commonest first, and then where they put a page that leads to one.
const USUAL_PLACES: [&str; 20] = [
    "openapi.json",
    "openapi.yaml",
    "swagger.json",
    "swagger.yaml",
    "v3/api-docs",
    "v2/api-docs",
    "swagger/v1/swagger.json",
    "openapi/v1.json",
    "swagger/doc.json",
    "swagger.v1.json",
    "api/openapi.json",
    "api/schema/",
    "api-json",
    "q/openapi",
    "openapi/v2",
    "api-docs",
    "docs",
    "api/docs",
    "swagger",
    "redoc",
];
const MAX_REQUESTS: usize = 80;
/// How many pages and scripts may stand between an address and the description.
const MAX_DEPTH: u8 = 3;

/// What `named` holds, or the description that it leads to.
pub async fn description(downloader: &Downloader<'_>, named: &Url, limit: usize) -> Result<Fetched, DownloadError> {
    let first = downloader.get(named, limit, Purpose::Named).await;
    let is_settled = match &first {
        Ok(file) => clues::is_description(file),
        Err(error) => error.is_outage() || !matches!(error, DownloadError::Status(_)),
    };
    // Another file must not stand in for one whose name is mistyped.
    if is_settled || clues::names_a_file(named.path()) {
        return first;
    }

    let mut search = Search::new(named, first.as_ref().ok());
    let embedded = first.as_ref().ok().and_then(|page| search.read(page, 0));
    let found = match embedded {
        Some(found) => Some(found),
        None => search.run(downloader, limit).await?,
    };
    match (found, first) {
        (Some(found), _) => {
            tracing::info!("found the description at {}", Source::Url(found.url.clone()));
            Ok(found)
        }
        // The reader says best what is wrong with a file that is no page, such as a Postman collection.
        (None, Ok(file)) if !clues::is_page(&file.bytes) && named.path() != "/" => Ok(file),
        (None, first) => {
            Err(Box::new(NotFound { cause: first.err(), home: search.home, elsewhere: search.elsewhere }).into())
        }
    }
}

struct Search {
    home: Url,
    /// Places to look at, each with the number of pages that led to it.
    queue: VecDeque<(Url, u8)>,
    seen: HashSet<Url>,
    /// A description that a page names on another origin.
    elsewhere: Option<Url>,
}

impl Search {
    fn new(named: &Url, page: Option<&Fetched>) -> Self {
        // A redirect from http to https stays with the service. One to a page for logging in does not.
        let upgraded =
            page.map(|page| &page.url).filter(|url| url.host() == named.host() && url.scheme() != named.scheme());
        let home = upgraded.unwrap_or(named).clone();
        let own = format!("{}/", named.path().trim_end_matches('/'));
        let folders = [own.clone(), format!("{own}../"), "/".to_owned()];
        let places = folders.iter().flat_map(|folder| USUAL_PLACES.map(|place| format!("{folder}{place}")));
        let queue = places.filter_map(|path| Some((home.join(&path).ok()?, 1))).collect();
        Self { home, queue, seen: HashSet::from([named.clone()]), elsewhere: None }
    }

    async fn run(&mut self, downloader: &Downloader<'_>, limit: usize) -> Result<Option<Fetched>, DownloadError> {
        while let Some((url, depth)) = self.queue.pop_front().filter(|_| self.seen.len() < MAX_REQUESTS) {
            if url.origin() != self.home.origin() || !self.seen.insert(url.clone()) {
                continue;
            }
            match downloader.get(&url, limit, Purpose::Guess).await {
                Ok(file) if clues::is_description(&file) => return Ok(Some(file)),
                Ok(page) => {
                    if let Some(embedded) = self.read(&page, depth) {
                        return Ok(Some(embedded));
                    }
                }
                Err(error) if error.is_unreachable() => return Err(error),
                Err(_) => {}
            }
        }
        Ok(None)
    }

    /// The description that a page holds. Failing that, what the page names is looked at next.
    fn read(&mut self, page: &Fetched, depth: u8) -> Option<Fetched> {
        if page.url.origin() != self.home.origin() {
            return None;
        }
        let text = String::from_utf8_lossy(&page.bytes);
        if let Some(description) = clues::embedded(&text) {
            return Some(Fetched { url: page.url.clone(), bytes: description.into() });
        }
        for url in clues::addresses(&page.url, &text).into_iter().rev().filter(|_| depth < MAX_DEPTH) {
            if url.origin() == self.home.origin() {
                self.queue.push_front((url, depth + 1));
            } else if clues::names_a_file(url.path()) {
                self.elsewhere = Some(url);
            }
        }
        None
    }
}

/// No description is at the address that the operator named, nor near it.
#[derive(Debug, thiserror::Error)]
pub struct NotFound {
    /// Why the address itself gave nothing. `None` where it gave something else.
    cause: Option<DownloadError>,
    home: Url,
    elsewhere: Option<Url>,
}

impl fmt::Display for NotFound {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.cause {
            Some(cause) => write!(formatter, "{cause}")?,
            None => write!(formatter, "it is an HTML page or other text, not a description")?,
        }
        let origin = self.home.origin().ascii_serialization();
        write!(formatter, ". No OpenAPI description was found in the usual places on {origin}; ")?;
        match self.elsewhere.clone().map(Source::Url) {
            Some(url) => {
                write!(formatter, "a page there names {url}, which is on another origin; give that URL if it is right")
            }
            None => write!(formatter, "give the URL of the JSON or YAML file"),
        }
    }
}
