//! One GET of a description's file, with its redirects, and with a credential if it turns out to need one.

use std::io::{self, IsTerminal, Write};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use futures_util::TryFutureExt;
use http::header::{ACCEPT, AUTHORIZATION};
use http::{HeaderMap, HeaderValue, StatusCode};
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use tokio::sync::OnceCell;
use tokio::time::{sleep, timeout};
use url::Url;

use super::clues;
use super::find::NotFound;
use crate::config::{Api, Credential, Source};
use crate::credentials::{CredentialError, Credentials};
use crate::openapi::Fetched;
use crate::secrets::Secrets;
use crate::upstream::{
    self, Authorization, BodyError, ClientError, ClientSettings, HttpClient, Request, Response, SendError,
};

const ACCEPTED: &str = "application/json, application/yaml, */*;q=0.8";
pub const CREDENTIAL_ADVICE: &str = "give a credential that it accepts in TOLLBRIDGE_AUTH or with -H, log in with --login 'POST /path' or \
     --login /page, or save the file and name that";
/// How often a search sends a password that is being refused.
const MAX_REFUSED_PASSWORDS: usize = 3;
/// Bounds a whole download, however steadily it goes.
const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Debug, thiserror::Error)]
pub enum DownloadError {
    #[error(transparent)]
    Send(SendError),
    #[error("the server sent nothing for {}", humantime::format_duration(*.0))]
    Silent(Duration),
    #[error("the download broke off: {}", upstream::root_cause(.0))]
    BrokenOff(#[source] hyper::Error),
    #[error("the download took more than {}", humantime::format_duration(DOWNLOAD_TIMEOUT))]
    TooSlow,
    #[error(transparent)]
    Body(BodyError),
    #[error("the server answered {0}{advice}", advice = advice(*.0))]
    Status(StatusCode),
    /// With the URL that redirects.
    #[error("it redirects to a login page; {CREDENTIAL_ADVICE}")]
    Login(Box<Url>),
    #[error("it is over the limit of {0} bytes (limits.description_size)")]
    TooLarge(usize),
    #[error("it redirects to {0}, which is not followed")]
    Redirect(Source),
    #[error("it redirects more than {} times", upstream::MAX_REDIRECTS)]
    TooManyRedirects,
    #[error(transparent)]
    Credential(#[from] Arc<CredentialError>),
    #[error(transparent)]
    NotFound(#[from] Box<NotFound>),
}

impl DownloadError {
    pub fn is_unreachable(&self) -> bool {
        matches!(self, Self::Send(_) | Self::Silent(_) | Self::BrokenOff(_) | Self::TooSlow | Self::Body(_))
    }

    pub fn is_refusal(&self) -> bool {
        matches!(self, Self::Login(_) | Self::Status(StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN))
    }

    /// Whether it says nothing about the description, and is likely to be temporary.
    pub fn is_outage(&self) -> bool {
        match self {
            Self::Status(status) => status.is_server_error() || matches!(status.as_u16(), 408 | 429),
            other => other.is_unreachable(),
        }
    }
}

fn advice(status: StatusCode) -> String {
    if matches!(status.as_u16(), 401 | 403) { format!("; {CREDENTIAL_ADVICE}") } else { String::new() }
}

/// Whether a reply sends a browser off to log in, which is how many sites say 401.
fn redirects_to_login<B>(url: &Url, reply: &http::Response<B>) -> bool {
    upstream::redirect_target(url, reply.status(), reply.headers()).is_some_and(|target| clues::is_login(url, &target))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// The operator named it, so it may redirect anywhere.
    Named,
    Reference,
    /// A place where a description might be.
    Guess,
}

pub struct Downloader<'a> {
    api: &'a Api,
    secrets: &'a Secrets,
    /// How long the server may send nothing.
    idle_timeout: Duration,
    at_service: HttpClient,
    elsewhere: HttpClient,
    /// A failure is kept too, so that a search logs in once.
    credential: OnceCell<Result<Option<Authorization>, Arc<CredentialError>>>,
    refused_passwords: AtomicUsize,
}

impl<'a> Downloader<'a> {
    pub fn new(api: &'a Api, secrets: &'a Secrets, idle_timeout: Duration) -> Result<Self, ClientError> {
        let at_service = HttpClient::new(&ClientSettings::of(api))?;
        let elsewhere = HttpClient::new(&ClientSettings { tls: api.tls.clone(), ..ClientSettings::default() })?;
        Ok(Self {
            api,
            secrets,
            idle_timeout,
            at_service,
            elsewhere,
            credential: OnceCell::new(),
            refused_passwords: 0.into(),
        })
    }

    pub async fn get(&self, first: &Url, limit: usize, purpose: Purpose) -> Result<Fetched, DownloadError> {
        let mut url = first.clone();
        upstream::strip_user(&mut url);
        for _ in 0..=upstream::MAX_REDIRECTS {
            let reply = self.authorized(&url, purpose).await?;
            if redirects_to_login(&url, &reply) {
                return Err(DownloadError::Login(url.into()));
            }
            let Some(target) = upstream::redirect_target(&url, reply.status(), reply.headers()) else {
                return Ok(Fetched { bytes: self.body(reply, &url, limit).await?, url });
            };
            let is_listed = self.api.reference_origins.iter().any(|listed| listed.origin() == target.origin());
            let may_go = purpose == Purpose::Named || target.origin() == first.origin() || is_listed;
            if !may_go || !["https", url.scheme()].contains(&target.scheme()) {
                return Err(DownloadError::Redirect(Source::Url(target)));
            }
            url = target;
        }
        Err(DownloadError::TooManyRedirects)
    }

    /// Most descriptions are public, and their hosts need not see a credential. Some hide a private one behind a 404.
    async fn authorized(&self, url: &Url, purpose: Purpose) -> Result<http::Response<Incoming>, DownloadError> {
        let mut headers: HeaderMap = self.login(url).map(|login| (AUTHORIZATION, login)).into_iter().collect();
        let reply = self.ask(url, headers.clone()).await?;
        let status = reply.status().as_u16();
        let is_refused = matches!(status, 401 | 403)
            || redirects_to_login(url, &reply)
            || (matches!(status, 400 | 404) && purpose != Purpose::Guess);
        if !is_refused
            || !self.is_service(url)
            || self.refused_passwords.load(Ordering::Relaxed) >= MAX_REFUSED_PASSWORDS
        {
            return Ok(reply);
        }
        let fetch = || Credentials::for_description(self.api, url, reply.headers(), self.secrets).map_err(Arc::new);
        let credential = self.credential.get_or_init(fetch).await.as_ref().map_err(Arc::clone)?;
        if credential.is_none() && self.api.headers.is_empty() {
            return Ok(reply);
        }
        headers.extend(self.api.headers.clone());
        let mut request = Request { headers, ..Request::get(url.clone()) };
        credential
            .iter()
            .try_for_each(|credential| credential.add_to(&mut request, &HeaderMap::new()))
            .map_err(DownloadError::Send)?;
        let reply = self.ask(url, request.headers).await?;
        let mut given = self.api.auth.values().chain(&self.api.user_variables);
        if reply.status() == StatusCode::UNAUTHORIZED && given.any(|it| matches!(it, Credential::Password(_))) {
            self.refused_passwords.fetch_add(1, Ordering::Relaxed);
        }
        Ok(reply)
    }

    async fn ask(&self, url: &Url, mut headers: HeaderMap) -> Result<http::Response<Incoming>, DownloadError> {
        headers.insert(ACCEPT, HeaderValue::from_static(ACCEPTED));
        let client = if self.is_service(url) { &self.at_service } else { &self.elsewhere };
        let request = Request { headers, ..Request::get(url.clone()) };
        client.open(request, pin!(sleep(self.idle_timeout)), self.idle_timeout).await.map_err(|error| match error {
            SendError::Timeout { .. } => DownloadError::Silent(self.idle_timeout),
            error => DownloadError::Send(error),
        })
    }

    async fn body(&self, reply: http::Response<Incoming>, url: &Url, limit: usize) -> Result<Vec<u8>, DownloadError> {
        if !reply.status().is_success() {
            return Err(DownloadError::Status(reply.status()));
        }
        let (head, mut body) = reply.into_parts();
        let announced = body.size_hint().exact().map(|length| usize::try_from(length).unwrap_or(usize::MAX));
        let (mut bytes, mut progress, start) = (Vec::new(), Progress::new(url, announced), Instant::now());
        while let Some(frame) =
            timeout(self.idle_timeout, body.frame()).await.map_err(|_| DownloadError::Silent(self.idle_timeout))?
        {
            let chunk = frame.map_err(DownloadError::BrokenOff)?.into_data().unwrap_or_default();
            if announced.unwrap_or(0).max(bytes.len() + chunk.len()) > limit {
                return Err(DownloadError::TooLarge(limit));
            }
            if start.elapsed() > DOWNLOAD_TIMEOUT {
                return Err(DownloadError::TooSlow);
            }
            bytes.extend_from_slice(&chunk);
            progress.show(bytes.len());
        }
        match (Response { headers: head.headers, body: bytes.into(), ..Response::default() }).decompressed(limit).await
        {
            Ok(response) => Ok(response.body.into()),
            Err(BodyError::TooLarge(_)) => Err(DownloadError::TooLarge(limit)),
            Err(error) => Err(DownloadError::Body(error)),
        }
    }

    fn is_service(&self, url: &Url) -> bool {
        match (&self.api.base_url, &self.api.socket) {
            (Some(base), _) => base.origin() == url.origin(),
            // A service behind a socket often has its description on the web.
            (None, Some(_)) => url.host_str() == Some("localhost") && url.port().is_none(),
            (None, None) => self.api.spec_url().is_some_and(|named| named.origin() == url.origin()),
        }
    }

    /// The `user:password@` of the URL that the operator named, which holds for its origin.
    fn login(&self, url: &Url) -> Option<HeaderValue> {
        upstream::basic_login(self.api.spec_url().filter(|named| named.origin() == url.origin())?)
    }
}

/// A quick download shows nothing.
const REDRAW_INTERVAL: Duration = Duration::from_millis(250);
const CLEAR_LINE: &str = "\r\x1b[K";

/// A line on the terminal while a download is slow. Dropping it clears the line.
struct Progress<'a> {
    url: &'a Url,
    total: Option<usize>,
    /// When to draw next. `None` where standard error is no terminal.
    due: Option<Instant>,
    is_shown: bool,
}

impl<'a> Progress<'a> {
    fn new(url: &'a Url, total: Option<usize>) -> Self {
        Self { url, total, due: io::stderr().is_terminal().then(|| Instant::now() + REDRAW_INTERVAL), is_shown: false }
    }

    fn show(&mut self, done: usize) {
        if self.due.is_some_and(|due| due <= Instant::now()) {
            let (host, done) = (self.url.host_str().unwrap_or_default(), done / 1000);
            let total = self.total.map(|total| format!(" of {}", total / 1000)).unwrap_or_default();
            let _ = write!(io::stderr(), "{CLEAR_LINE}Downloading from {host}: {done}{total} kB");
            (self.due, self.is_shown) = (Some(Instant::now() + REDRAW_INTERVAL), true);
        }
    }
}

impl Drop for Progress<'_> {
    fn drop(&mut self) {
        if self.is_shown {
            let _ = write!(io::stderr(), "{CLEAR_LINE}");
        }
    }
}
