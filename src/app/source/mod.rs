//! Gets a description from where it is: a file, a URL, or a service that has one somewhere.

mod clues;
mod copy;
mod download;
mod find;

use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Duration;

use futures_util::future::BoxFuture;
use url::Url;

use self::copy::{LastCopy, Snapshot};
use self::download::{Downloader, Purpose};
use crate::config::{Api, Limits, Source};
use crate::openapi::{self, BoxError, Description, Fetched, Fetcher, LoadError, LoadErrorKind};
use crate::secrets::Secrets;

/// Desktop clients give up on a slow start, so a silent URL is not waited for long where a copy can stand in.
const IDLE_TIMEOUT_WITH_COPY: Duration = Duration::from_secs(10);

/// Where a URL is down, the last good copy stands in, and the log says so.
pub async fn describe(
    source: &Source,
    api: &Api,
    limits: &Limits,
    secrets: &Secrets,
) -> Result<Description, LoadError> {
    let root = source.url();
    let copy = root.and_then(|url| LastCopy::of(url, api));
    let has_copy = copy.as_ref().is_some_and(LastCopy::exists);
    let idle_timeout = if has_copy { api.timeout.min(IDLE_TIMEOUT_WITH_COPY) } else { api.timeout };
    let downloader = Downloader::new(api, secrets, idle_timeout)
        .map_err(|error| LoadErrorKind::Unreadable(error.into()).at(source))?;
    let fetcher = RecordingFetcher { downloader, root, fetched: Mutex::default(), outage: OnceLock::new() };
    let loaded = openapi::load(source, api, limits, &fetcher).await;

    let Some(copy) = copy else { return loaded };
    if let Some(outage) = fetcher.outage.get() {
        let Some((snapshot, saved)) = copy.read(limits.description_size) else { return loaded };
        let Ok(description) = openapi::load(source, api, limits, &snapshot).await else { return loaded };
        let saved = humantime::format_rfc3339_seconds(saved);
        tracing::warn!("{source}: using the last good copy, from {saved}, since {outage}");
        return Ok(Description { outage: Some(outage.clone()), ..description });
    }
    if loaded.is_ok() {
        let files = fetcher.fetched.into_inner().unwrap_or_else(PoisonError::into_inner);
        if let Err(error) = copy.write(&files) {
            tracing::debug!("no copy of {source} is kept: {error}");
        }
    }
    loaded
}

/// Fetches a description's files, and keeps them for the last good copy.
struct RecordingFetcher<'a> {
    downloader: Downloader<'a>,
    /// What the operator named, which may only lead to the description.
    root: Option<&'a Url>,
    fetched: Mutex<Snapshot>,
    /// The message of the first temporary failure.
    outage: OnceLock<String>,
}

impl Fetcher for RecordingFetcher<'_> {
    fn fetch<'a>(&'a self, url: &'a Url, limit: usize) -> BoxFuture<'a, Result<Fetched, BoxError>> {
        Box::pin(async move {
            let outcome = if self.root == Some(url) {
                find::description(&self.downloader, url, limit).await
            } else {
                self.downloader.get(url, limit, Purpose::Reference).await
            };
            match &outcome {
                Ok(file) => self.fetched.lock().unwrap_or_else(PoisonError::into_inner).add(url, file),
                Err(error) if error.is_outage() => drop(self.outage.set(error.to_string())),
                Err(_) => {}
            }
            Ok(outcome?)
        })
    }
}
