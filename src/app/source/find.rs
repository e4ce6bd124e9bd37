//! From a service's address or its documentation page to its description, without leaving that origin.

use std::collections::{HashSet, VecDeque};
use std::fmt;

use futures_util::future::join_all;
use url::Url;

use super::clues;
use super::download::{CREDENTIAL_ADVICE, DownloadError, Downloader, Purpose};
use crate::config::Source;
use crate::openapi::Fetched;

/// Where frameworks put a description, the commonest first, and then where they put a page that leads to one.
const USUAL_PLACES: &str = "openapi.json openapi.yaml swagger.json swagger.yaml v3/api-docs v2/api-docs \
    swagger/v1/swagger.json openapi/v1.json swagger/doc.json swagger.v1.json api/openapi.json api/schema/ api-json \
    q/openapi openapi/v2 api-docs docs api/docs swagger redoc";
/// Where an API that is mounted under a prefix has its description.
const MOUNTED_PLACES: &str =
    "api/swagger.json api/openapi.yaml api/v1/openapi.json api/v1/swagger.json v1/openapi.json api/v2/openapi.json";
/// The places of single frameworks and products.
const RARE_PLACES: [&str; 33] = [
    "api/spec.yaml",            // Jupyter
    "__api__",                  // Kinto
    "v1/__api__",               // Kinto
    "openapi",                  // MicroProfile
    "api/openapi",              // Phoenix
    "api-docs/openapi.json",    // utoipa, Jellyfin
    "schema/openapi.json",      // Litestar
    "documentation/json",       // Fastify
    "docs/json",                // Fastify
    "docs-json",                // NestJS
    "api/docs-json",            // NestJS
    "apispec_1.json",           // Flasgger
    "spec.json",                // httpbin
    "schema/",                  // drf-spectacular
    "api/v1/schema/",           // drf-spectacular
    "api/v3/schema/",           // authentik
    "swagger/?format=openapi",  // drf-yasg
    "api/doc.json",             // Symfony
    "api/docs.jsonopenapi",     // API Platform
    "docs/api.json",            // Laravel
    "api-docs/v1/swagger.yaml", // rswag
    "api/swagger_doc",          // Grape
    "api/v1/_openapi",          // Superset
    "api/v1/docs.json",         // Vikunja
    "api/v3/spec.json",         // OpenProject
    "public/api-merged.json",   // Grafana
    "server/specs/oas",         // Directus
    "openapi.yml",
    ".well-known/openapi.json",
    "swagger-ui/",
    "apidocs/",
    "api",
    "api/v1",
];
const MAX_REQUESTS: usize = 200;
const CONCURRENT_REQUESTS: usize = 6;
/// How many pages and scripts may stand between an address and the description.
const MAX_DEPTH: u8 = 3;

/// What `named` holds, or the description that it leads to.
pub async fn description(downloader: &Downloader<'_>, named: &Url, limit: usize) -> Result<Fetched, DownloadError> {
    let first = downloader.get(named, limit, Purpose::Named).await;
    let is_settled = match &first {
        Ok(file) if clues::is_description(file) => true,
        Ok(file) if clues::is_other_json(&file.bytes) => false,
        Err(error) if error.is_outage() || !matches!(error, DownloadError::Status(_) | DownloadError::Login(_)) => true,
        // Another file must not stand in for one whose name is mistyped.
        _ => clues::names_a_file(named.path()),
    };
    if is_settled {
        return first;
    }

    let mut search = Search::new(named, &first);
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
            let Search { home, elsewhere, was_refused, .. } = search;
            Err(Box::new(NotFound { cause: first.err(), home, elsewhere, was_refused }).into())
        }
    }
}

struct Search {
    home: Url,
    queue: VecDeque<Candidate>,
    seen: HashSet<Url>,
    /// A description that a page names on another origin.
    elsewhere: Option<Url>,
    /// Whether some place asked for a credential.
    was_refused: bool,
}

struct Candidate {
    url: Url,
    /// The number of pages that led to it.
    depth: u8,
    /// The folder that it is a usual place of. `None` where a page names it.
    folder: Option<Url>,
}

impl Search {
    fn new(named: &Url, first: &Result<Fetched, DownloadError>) -> Self {
        let reached = match first {
            Ok(Fetched { url, .. }) => Some(url),
            Err(DownloadError::Login(url)) => Some(&**url),
            Err(_) => None,
        };
        // A redirect from http to https stays with the service. One to another host does not.
        let upgraded = reached.filter(|url| url.host() == named.host() && url.scheme() != named.scheme());
        let home = upgraded.unwrap_or(named).clone();
        let own = format!("{}/", named.path().trim_end_matches('/'));
        let folders: Vec<Url> =
            [&own, &format!("{own}../"), "/"].iter().filter_map(|path| home.join(path).ok()).collect();
        let mut queue = VecDeque::new();
        for places in [USUAL_PLACES.split(' ').collect(), MOUNTED_PLACES.split(' ').collect(), RARE_PLACES.to_vec()] {
            for folder in &folders {
                let urls = places.iter().filter_map(|place| folder.join(place).ok());
                queue.extend(urls.map(|url| Candidate { url, depth: 1, folder: Some(folder.clone()) }));
            }
        }
        Self { home, queue, seen: HashSet::from([named.clone()]), elsewhere: None, was_refused: false }
    }

    async fn run(&mut self, downloader: &Downloader<'_>, limit: usize) -> Result<Option<Fetched>, DownloadError> {
        while let Some(Candidate { url, depth, folder }) =
            self.queue.pop_front().filter(|_| self.seen.len() < MAX_REQUESTS)
        {
            if url.origin() != self.home.origin() || !self.seen.insert(url.clone()) {
                continue;
            }
            match downloader.get(&url, limit, Purpose::Guess).await {
                Ok(file) if clues::is_description(&file) => {
                    return Ok(Some(match folder.filter(|_| !clues::names_its_server(&file.bytes)) {
                        Some(folder) => self.with_server(&folder, downloader, limit).await.unwrap_or(file),
                        None => file,
                    }));
                }
                Ok(page) => {
                    if let Some(embedded) = self.read(&page, depth) {
                        return Ok(Some(embedded));
                    }
                }
                Err(error) if error.is_unreachable() || matches!(error, DownloadError::Credential(_)) => {
                    return Err(error);
                }
                Err(error) => self.was_refused |= error.is_refusal(),
            }
        }
        Ok(None)
    }

    /// A description in `folder` that names its server. An application may also show its mounted API's description at
    /// the root, and without the prefix that its paths need.
    async fn with_server(&self, folder: &Url, downloader: &Downloader<'_>, limit: usize) -> Option<Fetched> {
        let places = USUAL_PLACES.split(' ').chain(MOUNTED_PLACES.split(' '));
        let urls: Vec<Url> =
            places.filter_map(|place| folder.join(place).ok()).filter(|url| !self.seen.contains(url)).collect();
        for batch in urls.chunks(CONCURRENT_REQUESTS) {
            let requests: Vec<_> = batch.iter().map(|url| downloader.get(url, limit, Purpose::Guess)).collect();
            for file in join_all(requests).await.into_iter().flatten() {
                if clues::is_description(&file) && clues::names_its_server(&file.bytes) {
                    return Some(file);
                }
            }
        }
        None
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
                self.queue.push_front(Candidate { url, depth: depth + 1, folder: None });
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
    was_refused: bool,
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
            None if self.was_refused && !self.cause.as_ref().is_some_and(DownloadError::is_refusal) => {
                write!(formatter, "some of them ask for a credential; {CREDENTIAL_ADVICE}")
            }
            None => write!(formatter, "give the URL of the JSON or YAML file"),
        }
    }
}
