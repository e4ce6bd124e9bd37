//! The one HTTP client: for calls, tokens, signing keys and descriptions. It follows no redirect.
//!
//! It is hyper-util's pooled client, which reqwest wraps. Used directly, it tells whether a request ever had a
//! connection, can retire a connection that has gone silent, and spares each call two URL parses and two header copies.

mod body;
mod connect;
mod proxy;
mod tls;

use std::path::PathBuf;
use std::pin::{Pin, pin};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use futures_util::TryStreamExt;
use http::header::{ACCEPT_ENCODING, AUTHORIZATION, CONTENT_LENGTH, PROXY_AUTHORIZATION, USER_AGENT};
use http::uri::Scheme;
use http::{HeaderValue, Uri};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Either, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::capture_connection;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use percent_encoding::percent_decode_str;
use tokio::sync::watch;
use tokio::time::{Instant, Sleep, sleep};
use url::Url;

pub use self::body::{BodyError, Compression, is_compressed, read_body};
use self::connect::Connector;
pub use self::tls::{ClientError, is_ca_as_server_certificate, server_config};
use super::{Request, RequestBody, Response, SendError, strip_user};
use crate::config::{Api, Tls};
use crate::memory::Share;

/// Routers and balancers may have forgotten a connection that has been idle for longer.
const READ_IDLE_TIMEOUT: Duration = Duration::from_secs(90);
/// A write that meets the service's idle close cannot be repeated. Services close as early as after a second.
const WRITE_IDLE_TIMEOUT: Duration = Duration::from_millis(750);
/// How long an HTTP/2 connection with open requests may be silent before a ping, and again before it is closed.
const PING_INTERVAL: Duration = Duration::from_secs(10);
const MAX_HEADERS: usize = 1000;
pub const MAX_FETCH_SIZE: usize = 1 << 20;

/// How a client reaches servers. The default has the system's trust store and proxy.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ClientSettings {
    pub tls: Tls,
    /// A Unix socket or a named pipe that takes every request, whatever its host.
    pub socket: Option<PathBuf>,
    pub no_proxy: bool,
    /// For a URL that a stranger has named. It excludes a proxy, which would look the name up again.
    pub public_only: bool,
}

impl ClientSettings {
    /// For an API's service.
    pub fn of(api: &Api) -> Self {
        Self { tls: api.tls.clone(), socket: api.socket.clone(), no_proxy: !api.proxy, public_only: false }
    }

    /// For an API's other servers, such as its token endpoint. The socket leads only to the service.
    pub fn without_socket(self) -> Self {
        Self { socket: None, ..self }
    }
}

type Pool = Client<HttpsConnector<Connector>, Either<Full<Bytes>, UnsyncBoxBody<Bytes, std::io::Error>>>;

/// Clones share their connections.
#[derive(Clone, Debug)]
pub struct HttpClient {
    reads: Pool,
    writes: Pool,
    connector: Connector,
}

impl HttpClient {
    /// It is cheap to make, since the system's trust store is read at the first TLS handshake.
    pub fn new(settings: &ClientSettings) -> Result<Self, ClientError> {
        let mut tls = tls::client_config(&settings.tls)?;
        let connector = Connector::new(settings, tls.clone());
        tls.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        let https = HttpsConnector::from((connector.clone(), tls));
        let pool = |idle_timeout| {
            Client::builder(TokioExecutor::new())
                .timer(TokioTimer::new())
                .pool_timer(TokioTimer::new())
                .pool_idle_timeout(idle_timeout)
                .http1_max_headers(MAX_HEADERS)
                .http1_allow_obsolete_multiline_headers_in_responses(true)
                .http1_allow_spaces_after_header_name_in_responses(true)
                .http2_max_header_list_size(256 << 10)
                .http2_keep_alive_interval(PING_INTERVAL)
                .http2_keep_alive_timeout(PING_INTERVAL)
                .build(https.clone())
        };
        Ok(Self { reads: pool(READ_IDLE_TIMEOUT), writes: pool(WRITE_IDLE_TIMEOUT), connector })
    }

    /// Fetches a small document whole, such as a token or a key set. A `user:password@` in the URL is sent as Basic.
    pub async fn fetch(&self, mut request: Request, timeout: Duration) -> Result<Response, SendError> {
        if let Some(login) = basic_login(&request.url) {
            request.headers.entry(AUTHORIZATION).or_insert(login);
            strip_user(&mut request.url);
        }
        let (url, mut deadline) = (request.url.clone(), pin!(sleep(timeout)));
        let reply = self.open(request, deadline.as_mut(), timeout).await?;
        let status = reply.status();
        match read_body(reply, MAX_FETCH_SIZE, &Share::unlimited(), deadline).await {
            Ok(response) if response.unfinished => Err(SendError::Timeout { peer: self.connector.peer(&url), timeout }),
            Ok(response) => Ok(response),
            Err(BodyError::TooLarge(_)) => Err(SendError::DocumentTooLarge { peer: self.connector.peer(&url) }),
            Err(cause) => Err(SendError::body(&url, status, cause)),
        }
    }

    /// Sends a request, and waits for the head of its reply. `timeout` is what an error says that `deadline` was.
    pub async fn open(
        &self,
        mut request: Request,
        deadline: Pin<&mut Sleep>,
        timeout: Duration,
    ) -> Result<http::Response<Incoming>, SendError> {
        request.declare_empty_body();
        let Request { method, url, mut headers, body } = request;
        let uri = Uri::try_from(url.as_str()).map_err(SendError::InvalidUrl)?;
        let agent = const { HeaderValue::from_static(concat!("tollbridge/", env!("CARGO_PKG_VERSION"))) };
        headers.entry(USER_AGENT).or_insert(agent);
        headers.entry(ACCEPT_ENCODING).or_insert(const { HeaderValue::from_static("gzip,deflate") });
        // With TLS, the proxy gets its password when the tunnel is opened.
        if uri.scheme() == Some(&Scheme::HTTP)
            && let Some(login) = self.connector.proxy(&uri).and_then(|proxy| proxy.basic_auth().cloned())
        {
            headers.entry(PROXY_AUTHORIZATION).or_insert(login);
        }

        let pool = if method.is_safe() { &self.reads } else { &self.writes };
        let (body, progress) = match body {
            None => (Either::Left(Full::default()), None),
            Some(RequestBody::Whole(bytes)) => (Either::Left(Full::new(bytes)), None),
            Some(streamed) => {
                headers.insert(CONTENT_LENGTH, streamed.size().into());
                let (sent, progress) = watch::channel(());
                let frames = streamed.pieces().inspect_ok(move |_| sent.send_replace(())).map_ok(Frame::data);
                (Either::Right(StreamBody::new(frames).boxed_unsync()), Some(progress))
            }
        };
        let mut outgoing = http::Request::new(body);
        (*outgoing.method_mut(), *outgoing.uri_mut(), *outgoing.headers_mut()) = (method, uri, headers);
        let connection = capture_connection(&mut outgoing);
        tokio::select! {
            biased;
            reply = pool.request(outgoing) => {
                reply.map_err(|error| SendError::from_client(self.connector.peer(&url), &error))
            }
            () = expiry(deadline, progress, timeout) => {
                let peer = self.connector.peer(&url);
                let Some(connection) = &*connection.connection_metadata() else {
                    return Err(SendError::ConnectTimeout { peer, timeout });
                };
                // An HTTP/2 connection outlives its requests, and this one may be dead.
                connection.poison();
                Err(SendError::Timeout { peer, timeout })
            }
        }
    }
}

/// Waits for the deadline. Each piece of an upload puts it off, so a file may take any time while it keeps moving.
async fn expiry(mut deadline: Pin<&mut Sleep>, progress: Option<watch::Receiver<()>>, timeout: Duration) {
    let Some(mut progress) = progress else { return deadline.await };
    loop {
        tokio::select! {
            biased;
            Ok(()) = progress.changed() => deadline.as_mut().reset(Instant::now() + timeout),
            () = &mut deadline => return,
        }
    }
}

/// The `Authorization` header that a URL's `user:password@` stands for.
pub fn basic_login(url: &Url) -> Option<HeaderValue> {
    let (login, _) = url.authority().rsplit_once('@')?;
    let colon = if login.contains(':') { "" } else { ":" };
    let login: Vec<_> = percent_decode_str(login).chain(colon.bytes()).collect();
    format!("Basic {}", STANDARD.encode(login)).try_into().ok()
}
