//! Clients whose id is the URL of their metadata document.
//!
//! Anybody can name such a URL, so it is fetched only from a public address, within bounds, and through no redirect.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use http::header::{ACCEPT, CACHE_CONTROL};
use http::{HeaderMap, HeaderValue, StatusCode};
use tokio::sync::Semaphore;
use tokio::time::Instant;
use url::{Origin, Url};

use super::clients::{Client, Metadata};
use crate::config::{self, Tls};
use crate::net::media_type::JSON;
use crate::upstream::{ClientError, ClientSettings, HttpClient, Request, SendError};

const FETCH_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_SIZE: usize = 16 << 10;
const MAX_URL_LENGTH: usize = 512;
const MAX_FETCHES: usize = 32;
const MAX_CACHED: usize = 256;
const MAX_CACHE_TTL: Duration = Duration::from_secs(3600);

pub struct Documents {
    public: HttpClient,
    /// For `trusted`, whose addresses may be private.
    internal: HttpClient,
    trusted: Vec<Origin>,
    fetches: Semaphore,
    cache: Mutex<HashMap<String, (Client, Instant)>>,
}

#[derive(Debug, thiserror::Error)]
pub enum DocumentError {
    #[error("its id is not a plain https URL with a path")]
    Url,
    #[error("{MAX_FETCHES} others are being fetched")]
    Busy,
    #[error(transparent)]
    Send(#[from] Box<SendError>),
    #[error("it was answered with {0}")]
    Status(StatusCode),
    #[error("it is larger than {MAX_SIZE} bytes")]
    TooLarge,
    #[error("it is not a JSON object with a list of `redirect_uris`")]
    Malformed,
    #[error("its `client_id` is not its own URL")]
    OtherId,
    #[error("it does not allow the `token_endpoint_auth_method` none")]
    AuthMethod,
}

impl Documents {
    pub fn new(settings: &config::SignIn) -> Result<Self, ClientError> {
        let tls = Tls { ca: settings.ca.clone(), ..Tls::default() };
        Ok(Self {
            public: HttpClient::new(&ClientSettings { public_only: true, ..ClientSettings::default() })?,
            internal: HttpClient::new(&ClientSettings { tls, ..ClientSettings::default() })?,
            trusted: settings.client_origins.iter().map(Url::origin).collect(),
            fetches: Semaphore::new(MAX_FETCHES),
            cache: Mutex::default(),
        })
    }

    pub async fn client(&self, id: &str) -> Result<Client, DocumentError> {
        if let Some((client, _)) = self.cache().get(id).filter(|(_, until)| Instant::now() < *until) {
            return Ok(client.clone());
        }
        let (client, ttl) = self.fetch(id).await?;
        let mut cache = self.cache();
        if cache.len() >= MAX_CACHED {
            cache.clear();
        }
        cache.insert(id.to_owned(), (client.clone(), Instant::now() + ttl));
        Ok(client)
    }

    async fn fetch(&self, id: &str) -> Result<(Client, Duration), DocumentError> {
        let mut request = Request::get(url_of(id).ok_or(DocumentError::Url)?);
        request.headers.insert(ACCEPT, HeaderValue::from_static(JSON));
        let http = if self.trusted.contains(&request.url.origin()) { &self.internal } else { &self.public };
        let _turn = self.fetches.try_acquire().map_err(|_| DocumentError::Busy)?;
        let response = http.fetch(request, FETCH_TIMEOUT).await.map_err(Box::new)?;
        if response.status != StatusCode::OK {
            return Err(DocumentError::Status(response.status));
        }
        Ok((client_in(&response.body, id)?, cache_ttl(&response.headers)))
    }

    fn cache(&self) -> MutexGuard<'_, HashMap<String, (Client, Instant)>> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// An id that parsing would change, as one with `..` in its path, is not the address that would be fetched.
fn url_of(id: &str) -> Option<Url> {
    let url = Url::parse(id).ok().filter(|url| url.as_str() == id && id.len() <= MAX_URL_LENGTH)?;
    let is_plain = url.fragment().is_none() && !url.authority().contains('@');
    (url.scheme() == "https" && url.path() != "/" && is_plain).then_some(url)
}

pub fn client_in(document: &[u8], id: &str) -> Result<Client, DocumentError> {
    if document.len() > MAX_SIZE {
        return Err(DocumentError::TooLarge);
    }
    let document = crate::text::utf8::without_mark(document);
    let metadata: Metadata = serde_json::from_slice(document).map_err(|_| DocumentError::Malformed)?;
    if metadata.client_id.as_deref() != Some(id) {
        return Err(DocumentError::OtherId);
    }
    let preferred = metadata.token_endpoint_auth_method.as_deref().unwrap_or("none");
    let others = metadata.token_endpoint_auth_methods_supported.iter().flatten().map(String::as_str);
    if !others.chain([preferred]).any(|method| method == "none") {
        return Err(DocumentError::AuthMethod);
    }
    Ok(Client::new(metadata))
}

fn cache_ttl(headers: &HeaderMap) -> Duration {
    let lists = headers.get_all(CACHE_CONTROL).iter().filter_map(|value| value.to_str().ok());
    let ages = lists.flat_map(|list| list.split(',')).filter_map(|directive| match directive.trim() {
        "no-store" | "no-cache" => Some(0),
        other => other.strip_prefix("max-age=")?.parse().ok(),
    });
    Duration::from_secs(ages.min().unwrap_or(0)).min(MAX_CACHE_TTL)
}
