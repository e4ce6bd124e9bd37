//! One GET of a description's file, with its redirects, and with a credential if it turns out to need one.

use std::pin::pin;
use std::time::{Duration, Instant};

use http::header::{ACCEPT, AUTHORIZATION};
use http::{HeaderMap, HeaderValue, StatusCode};
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use tokio::sync::OnceCell;
use tokio::time::{sleep, timeout};
use url::Url;

use super::progress::Progress;
use crate::config::{Api, Source};
use crate::credentials::Credentials;
use crate::openapi::Fetched;
use crate::secrets::Secrets;
use crate::upstream::{
    self, Authorization, BodyError, ClientError, ClientSettings, HttpClient, Request, Response, SendError,
};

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
    at_service: HttpClient,
    elsewhere: HttpClient,
    credential: OnceCell<Option<Authorization>>,
}

impl<'a> Downloader<'a> {
    pub fn new(api: &'a Api, secrets: &'a Secrets, patience: Duration) -> Result<Self, ClientError> {
        let at_service = HttpClient::new(&ClientSettings::of(api))?;
        let elsewhere = HttpClient::new(&ClientSettings { tls: api.tls.clone(), ..ClientSettings::default() })?;
        Ok(Self { api, secrets, patience, at_service, elsewhere, credential: OnceCell::new() })
    }

    pub async fn get(&self, first: &Url, limit: usize, purpose: Purpose) -> Result<Fetched, Failure> {
        let mut url = first.clone();
        upstream::strip_user(&mut url);
        for _ in 0..=upstream::MAX_REDIRECTS {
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
        Err(Failure::Unusable(format!("it redirects more than {} times", upstream::MAX_REDIRECTS)))
    }

    /// Most descriptions are public, and their hosts need not see a credential. Some hide a private one behind a 404.
    async fn authorized(&self, url: &Url, purpose: Purpose) -> Result<http::Response<Incoming>, Failure> {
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

    async fn ask(&self, url: &Url, mut headers: HeaderMap) -> Result<http::Response<Incoming>, Failure> {
        headers.insert(ACCEPT, HeaderValue::from_static(ACCEPTED));
        let client = if self.is_service(url) { &self.at_service } else { &self.elsewhere };
        let request = Request { headers, ..Request::get(url.clone()) };
        client.open(request, pin!(sleep(self.patience)), self.patience).await.map_err(|error| match error {
            SendError::Timeout { .. } => self.silent(),
            error => Failure::Unreachable(error.to_string()),
        })
    }

    async fn body(&self, reply: http::Response<Incoming>, url: &Url, limit: usize) -> Result<Vec<u8>, Failure> {
        if !reply.status().is_success() {
            return Err(Failure::Status(reply.status()));
        }
        let (head, mut body) = reply.into_parts();
        let announced = body.size_hint().exact().map(|length| usize::try_from(length).unwrap_or(usize::MAX));
        let (mut bytes, mut progress, start) = (Vec::new(), Progress::new(url, announced), Instant::now());
        let too_large =
            || Failure::Unusable(format!("it is over the limit of {limit} bytes (limits.description_size)"));
        let broken = |error| Failure::Unreachable(format!("the download broke off: {}", upstream::root_cause(&error)));
        while let Some(frame) = timeout(self.patience, body.frame()).await.map_err(|_| self.silent())? {
            let chunk = frame.map_err(broken)?.into_data().unwrap_or_default();
            if announced.unwrap_or(0).max(bytes.len() + chunk.len()) > limit {
                return Err(too_large());
            }
            if start.elapsed() > LONGEST_DOWNLOAD {
                return Err(Failure::Unreachable("the download took more than ten minutes".to_owned()));
            }
            bytes.extend_from_slice(&chunk);
            progress.show(bytes.len());
        }
        match (Response { headers: head.headers, body: bytes.into(), ..Response::default() }).decompressed(limit).await
        {
            Ok(response) => Ok(response.body.into()),
            Err(BodyError::TooLarge(_)) => Err(too_large()),
            Err(error) => Err(Failure::Unreachable(error.to_string())),
        }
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
        upstream::basic_login(self.api.spec_url().filter(|named| named.origin() == url.origin())?)
    }
}
