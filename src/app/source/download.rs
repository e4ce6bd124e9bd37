//! One GET of a description's file, with its redirects, and with a credential if it turns out to need one.

use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::header::{ACCEPT, AUTHORIZATION};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use percent_encoding::percent_decode_str;
use tokio::sync::OnceCell;
use tokio::time::timeout;
use url::Url;

use super::progress::Progress;
use crate::config::{Api, Source};
use crate::credentials::Credentials;
use crate::openapi::Fetched;
use crate::secrets::Secrets;
use crate::upstream::{self, Authorization, ClientError, SendError};

const ACCEPTED: &str = "application/json, application/yaml, */*;q=0.8";
/// A download may be slow, but not endless.
const LONGEST_DOWNLOAD: Duration = Duration::from_secs(600);

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{0}")]
    Unreachable(String),
    #[error("the server answered {0}{advice}", advice = advice(*.0))]
    Status(StatusCode),
    #[error("{0}")]
    Unusable(String),
}

impl Failure {
    /// Whether it says nothing about the description, and is likely to pass.
    pub fn is_outage(&self) -> bool {
        match self {
            Self::Unreachable(_) => true,
            Self::Status(status) => status.is_server_error() || matches!(status.as_u16(), 408 | 429),
            Self::Unusable(_) => false,
        }
    }
}

fn advice(status: StatusCode) -> &'static str {
    match status.as_u16() {
        401 | 403 => {
            "; give a credential that it accepts in TOLLBRIDGE_AUTH or with -H, or save the file and name that"
        }
        _ => "",
    }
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
    /// The longest silence that is waited through.
    patience: Duration,
    at_service: reqwest::Client,
    elsewhere: reqwest::Client,
    credential: OnceCell<Option<Authorization>>,
}

impl<'a> Downloader<'a> {
    pub fn new(api: &'a Api, secrets: &'a Secrets, patience: Duration) -> Result<Self, ClientError> {
        let at_service = upstream::client(api)?;
        let elsewhere = upstream::client(&Api { tls: api.tls.clone(), ..Api::default() })?;
        Ok(Self { api, secrets, patience, at_service, elsewhere, credential: OnceCell::new() })
    }

    pub async fn get(&self, first: &Url, limit: usize, purpose: Purpose) -> Result<Fetched, Failure> {
        let mut url = first.clone();
        upstream::strip_user(&mut url);
        for _ in 0..=upstream::MOST_REDIRECTS {
            let reply = self.authorized(&url, purpose).await?;
            let Some(target) = upstream::redirect_target(&url, reply.status(), reply.headers()) else {
                return Ok(Fetched { bytes: self.body(reply, &url, limit).await?, url });
            };
            let is_listed = self.api.reference_origins.iter().any(|listed| listed.origin() == target.origin());
            let may_go = purpose == Purpose::Named || target.origin() == first.origin() || is_listed;
            if !may_go || !["https", url.scheme()].contains(&target.scheme()) {
                return Err(Failure::Unusable(format!(
                    "it redirects to {}, which is not followed",
                    Source::Url(target)
                )));
            }
            url = target;
        }
        Err(Failure::Unusable(format!("it redirects more than {} times", upstream::MOST_REDIRECTS)))
    }

    /// Most descriptions are public, and their hosts need not see a credential. Some hide a private one behind a 404.
    async fn authorized(&self, url: &Url, purpose: Purpose) -> Result<reqwest::Response, Failure> {
        let mut headers: HeaderMap = self.login(url).map(|login| (AUTHORIZATION, login)).into_iter().collect();
        let reply = self.ask(url, headers.clone()).await?;
        let status = reply.status().as_u16();
        let is_refused = matches!(status, 401 | 403) || (matches!(status, 400 | 404) && purpose != Purpose::Guess);
        if !is_refused || !self.is_service(url) {
            return Ok(reply);
        }
        let fetch = || Credentials::for_description(self.api, url, reply.headers(), self.secrets);
        let credential = self.credential.get_or_try_init(fetch).await;
        let credential = credential.map_err(|error| Failure::Unusable(error.to_string()))?;
        if credential.is_none() && self.api.headers.is_empty() {
            return Ok(reply);
        }
        headers.extend(self.api.headers.clone());
        headers.extend(credential.iter().flat_map(|credential| credential.headers.clone()));
        self.ask(url, headers).await
    }

    async fn ask(&self, url: &Url, mut headers: HeaderMap) -> Result<reqwest::Response, Failure> {
        headers.insert(ACCEPT, HeaderValue::from_static(ACCEPTED));
        let mut request = reqwest::Request::new(Method::GET, url.clone());
        *request.headers_mut() = headers;
        let api = self.is_service(url).then_some(self.api);
        let client = if api.is_some() { &self.at_service } else { &self.elsewhere };
        let reply = timeout(self.patience, client.execute(request)).await.map_err(|_| self.silent())?;
        reply.map_err(|error| Failure::Unreachable(SendError::unanswered(url, api, &error).message))
    }

    async fn body(&self, mut reply: reqwest::Response, url: &Url, limit: usize) -> Result<Vec<u8>, Failure> {
        if !reply.status().is_success() {
            return Err(Failure::Status(reply.status()));
        }
        let announced = reply.content_length().map(|length| usize::try_from(length).unwrap_or(usize::MAX));
        let (mut bytes, mut progress, start) = (Vec::new(), Progress::new(url, announced), Instant::now());
        let broken = |error| Failure::Unreachable(format!("the download broke off: {}", upstream::root_cause(&error)));
        while let Some(chunk) =
            timeout(self.patience, reply.chunk()).await.map_err(|_| self.silent())?.map_err(broken)?
        {
            if announced.unwrap_or(0).max(bytes.len() + chunk.len()) > limit {
                return Err(Failure::Unusable(format!(
                    "it is over the limit of {limit} bytes (limits.description_size)"
                )));
            }
            if start.elapsed() > LONGEST_DOWNLOAD {
                return Err(Failure::Unreachable("the download took more than ten minutes".to_owned()));
            }
            bytes.extend_from_slice(&chunk);
            progress.show(bytes.len());
        }
        Ok(bytes)
    }

    fn silent(&self) -> Failure {
        Failure::Unreachable(format!("the server sent nothing for {}", humantime::format_duration(self.patience)))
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
        let named =
            self.api.spec_url().filter(|named| named.origin() == url.origin() && named.authority().contains('@'))?;
        let login = format!("{}:{}", named.username(), named.password().unwrap_or_default());
        format!("Basic {}", STANDARD.encode(percent_decode_str(&login).collect::<Vec<_>>())).try_into().ok()
    }
}
