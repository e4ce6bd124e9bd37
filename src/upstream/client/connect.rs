//! Opens the stream that a request travels on: TCP, a proxy or a local socket. TLS to the server goes on top of it.

use std::io::{self, IoSlice};
use std::path::PathBuf;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use http::Uri;
use http::uri::Scheme;
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::legacy::connect::{Connected, Connection, HttpConnector};
use hyper_util::client::proxy::matcher::Intercept;
use hyper_util::rt::TokioIo;
use tokio::net::{TcpStream, lookup_host};
use tower_service::Service;
use url::Url;

use super::ClientSettings;
use super::proxy::Proxies;
use crate::net::address::is_public;

const TCP_KEEPALIVE: Duration = Duration::from_secs(15);

type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// The pool clones it for every request, hence the one `Arc`.
#[derive(Clone, Debug)]
pub struct Connector(Arc<Routes>);

#[derive(Debug)]
struct Routes {
    tcp: HttpConnector,
    to_proxy: HttpsConnector<HttpConnector>,
    socket: Option<PathBuf>,
    proxies: Option<Proxies>,
    public_only: bool,
}

impl Connector {
    /// `tls` is for a proxy whose own URL is `https`.
    pub fn new(settings: &ClientSettings, tls: rustls::ClientConfig) -> Self {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(TCP_KEEPALIVE));
        let proxies =
            (!settings.no_proxy && !settings.public_only && settings.socket.is_none()).then(Proxies::from_system);
        Self(Arc::new(Routes {
            to_proxy: (tcp.clone(), tls).into(),
            tcp,
            socket: settings.socket.clone(),
            proxies,
            public_only: settings.public_only,
        }))
    }

    pub fn proxy(&self, target: &Uri) -> Option<Intercept> {
        self.0.proxies.as_ref()?.for_target(target)
    }

    /// Names the other end for an error. The URL's path and query are left out, since keys are put there.
    pub fn peer(&self, url: &Url) -> String {
        let origin = url.origin().ascii_serialization();
        let proxy = origin.parse().ok().and_then(|target| self.proxy(&target));
        match (&self.0.socket, proxy.as_ref().and_then(|proxy| proxy.uri().authority())) {
            (Some(socket), _) => format!("the socket {}", socket.display()),
            (None, Some(proxy)) => format!("{origin} through the proxy {proxy}"),
            (None, None) => origin,
        }
    }

    async fn connect(self, target: Uri) -> Result<Stream, BoxError> {
        if let Some(path) = &self.0.socket {
            #[cfg(unix)]
            let local = tokio::net::UnixStream::connect(path).await?;
            #[cfg(windows)]
            let local = tokio::net::windows::named_pipe::ClientOptions::new().open(path)?;
            return Ok(Stream::to_server(TokioIo::new(local)));
        }
        if self.0.public_only {
            return Ok(Stream::to_server(TokioIo::new(connect_to_public(&target).await?)));
        }
        let Some(proxy) = self.proxy(&target) else {
            return Ok(Stream::to_server(self.0.tcp.clone().call(target).await?));
        };
        if !matches!(proxy.uri().scheme_str(), Some("http" | "https")) {
            return Err("SOCKS is not supported; name an HTTP proxy, or set `proxy: false`".into());
        }
        let mut to_proxy = self.0.to_proxy.clone();
        if target.scheme() == Some(&Scheme::HTTP) {
            return Ok(Stream { io: Box::new(to_proxy.call(proxy.uri().clone()).await?), ends_at_proxy: true });
        }
        let mut tunnel = Tunnel::new(proxy.uri().clone(), to_proxy);
        if let Some(login) = proxy.basic_auth() {
            tunnel = tunnel.with_auth(login.clone());
        }
        Ok(Stream::to_server(tunnel.call(target).await?))
    }
}

/// It connects to the very addresses that it has checked, so a name cannot lead elsewhere the second time.
async fn connect_to_public(target: &Uri) -> Result<TcpStream, BoxError> {
    let host = target.host().unwrap_or_default().trim_matches(['[', ']']);
    let addresses: Vec<_> = lookup_host((host, target.port_u16().unwrap_or(443))).await?.collect();
    match addresses.iter().find(|address| !is_public(address.ip())) {
        Some(address) => Err(format!("{} is not a public address", address.ip()).into()),
        None => Ok(TcpStream::connect(addresses.as_slice()).await?),
    }
}

impl Service<Uri> for Connector {
    type Response = Stream;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Stream, BoxError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, target: Uri) -> Self::Future {
        Box::pin(self.clone().connect(target))
    }
}

trait Io: Read + Write + Send + Unpin {}

impl<T: Read + Write + Send + Unpin> Io for T {}

pub struct Stream {
    io: Box<dyn Io>,
    /// Requests on it have to name their whole URL.
    ends_at_proxy: bool,
}

impl Stream {
    fn to_server(io: impl Io + 'static) -> Self {
        Self { io: Box::new(io), ends_at_proxy: false }
    }
}

impl Connection for Stream {
    fn connected(&self) -> Connected {
        Connected::new().proxy(self.ends_at_proxy)
    }
}

impl Read for Stream {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: ReadBufCursor<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_read(cx, buffer)
    }
}

impl Write for Stream {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.io).poll_write(cx, bytes)
    }

    fn poll_write_vectored(mut self: Pin<&mut Self>, cx: &mut Context<'_>, all: &[IoSlice]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.io).poll_write_vectored(cx, all)
    }

    fn is_write_vectored(&self) -> bool {
        self.io.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_shutdown(cx)
    }
}
