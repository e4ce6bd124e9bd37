//! The HTTP server of `serve --http`: TLS, bounds on connections and on their silence, and an orderly end.

use std::iter;
use std::net::SocketAddr;
use std::pin::pin;
use std::time::Duration;

use axum::Router;
use axum::extract::ConnectInfo;
use futures_util::TryFutureExt;
use http::header::{CONNECTION, UPGRADE};
use http::{HeaderValue, Request, StatusCode};
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::Instant;
use tokio_rustls::TlsAcceptor;
use tokio_util::task::TaskTracker;

use super::intake::{Intake, MAX_HTTP_BUFFER};
use super::socket::Socket;
use super::tasks::Tasks;
use super::{Exposure, Gateway, Rejection};
use crate::metrics::Shed;

/// Room for a long token, and little to hold for each of many connections.
const MAX_HEAD_SIZE: usize = 64 << 10;
/// So many connections over the limit are told why they are refused. Any more are just closed.
const MAX_REFUSED: usize = 64;
const REFUSED_TIMEOUT: Duration = Duration::from_secs(1);
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const FIRST_REQUEST_TIMEOUT: Duration = Duration::from_secs(1);
/// The length of the listener's queue.
const MAX_QUEUED: usize = 1024;
/// Time for a balancer to notice that `/readyz` fails.
const DEFAULT_DRAIN: Duration = Duration::from_secs(5);

/// Serves until `stop` ends, and then for `http.drain`. Calls in flight then get `shutdown_grace` to finish.
pub async fn serve(listener: TcpListener, router: Router, gateway: &Gateway, stop: impl Future<Output = ()>) {
    let message = format!("Nothing is served here. The MCP endpoint is {}.", gateway.path("/mcp"));
    let router = router.fallback(async move || Rejection::new(StatusCode::NOT_FOUND, message)).with_state(());
    let acceptor = Acceptor::new(router, gateway.clone());
    tokio::select! {
        () = accept(&listener, &acceptor) => {}
        () = drain_after(stop, gateway) => {}
    }
    // Closing the listener would reset the connections in its queue, and a balancer does not repeat a POST.
    let queued = listener.into_std().map(|it| iter::from_fn(|| it.accept().ok()).take(MAX_QUEUED).collect::<Vec<_>>());
    for (stream, address) in queued.unwrap_or_default() {
        if let Ok(stream) = stream.set_nonblocking(true).and_then(|()| TcpStream::from_std(stream)) {
            acceptor.admit(stream, address);
        }
    }
    gateway.close().await;
}

async fn drain_after(stop: impl Future<Output = ()>, gateway: &Gateway) {
    stop.await;
    gateway.tasks().drain();
    let usual = if gateway.exposure() == Exposure::Network { DEFAULT_DRAIN } else { Duration::ZERO };
    let drain = gateway.generation().config().http.drain.map_or(usual, |delay| delay.0);
    if !drain.is_zero() {
        tracing::info!(
            "draining for {} (http.drain); a second signal stops at once",
            humantime::format_duration(drain)
        );
        tokio::time::sleep(drain).await;
    }
}

async fn accept(listener: &TcpListener, acceptor: &Acceptor) {
    let mut failing = false;
    loop {
        let accepted = listener.accept().await;
        if let Err(error) = &accepted {
            // Mostly a lack of file descriptors, which lasts until some connection ends.
            if !failing {
                tracing::warn!("cannot accept a connection: {error}");
            }
            tokio::time::sleep(PAUSE_AFTER_ERROR).await;
        }
        failing = accepted.is_err();
        if let Ok((stream, address)) = accepted {
            acceptor.admit(stream, address);
        }
    }
}

/// Serves new connections, or refuses those past the limit.
struct Acceptor {
    gateway: Gateway,
    router: Router,
    served: TaskTracker,
    refusal: Router,
    refused: TaskTracker,
}

impl Acceptor {
    fn new(router: Router, gateway: Gateway) -> Self {
        let refusal = Router::new().fallback(async || {
            Rejection::temporary(
                StatusCode::SERVICE_UNAVAILABLE,
                "Too many connections are open (http.max_connections, or limits.memory).",
            )
            .with(CONNECTION, "close")
        });
        Self { gateway, router, served: TaskTracker::default(), refusal, refused: TaskTracker::default() }
    }

    fn admit(&self, stream: TcpStream, address: SocketAddr) {
        let (generation, tasks) = (self.gateway.generation(), self.gateway.tasks());
        let http = &generation.config().http;
        let intake = if self.served.len() < http.max_connections {
            Intake::new(&generation.state().memory.share(None)).ok()
        } else {
            generation.state().metrics.count_shed(Shed::Connections);
            None
        };
        let (counted, max_idle, router) = if intake.is_some() {
            (self.served.token(), http.idle_timeout, self.router.clone())
        } else if self.refused.len() < MAX_REFUSED {
            (self.refused.token(), REFUSED_TIMEOUT, self.refusal.clone())
        } else {
            return;
        };
        stream.set_nodelay(true).ok();
        let socket = Socket::new(stream, max_idle, counted, intake.clone());
        let kept_until = tasks.is_draining().then(|| Instant::now() + FIRST_REQUEST_TIMEOUT);
        let connection = Connection { address, max_idle, kept_until, intake, router, tasks: tasks.clone() };
        match generation.tls() {
            Some(tls) => tasks.spawn(connection.serve_tls(socket, tls.clone().into())),
            None => tasks.spawn(connection.serve(socket)),
        }
    }
}

struct Connection {
    address: SocketAddr,
    max_idle: Duration,
    /// For one that was accepted while draining, whose request may still be on its way when the server stops.
    kept_until: Option<Instant>,
    intake: Option<Intake>,
    router: Router,
    tasks: Tasks,
}

impl Connection {
    async fn stopping(&self) {
        self.tasks.stopping().await;
        if let Some(deadline) = self.kept_until {
            tokio::time::sleep_until(deadline).await;
        }
    }

    async fn serve_tls(self, socket: Socket, acceptor: TlsAcceptor) {
        let handshake = tokio::select! {
            handshake = tokio::time::timeout(self.max_idle.min(HANDSHAKE_TIMEOUT), acceptor.accept(socket)) => handshake,
            () = self.stopping() => return,
        };
        match handshake {
            Ok(Ok(stream)) => self.serve(stream).await,
            Ok(Err(error)) => tracing::debug!("no TLS with {}: {error}", self.address),
            Err(_silent) => {}
        }
    }

    async fn serve(self, stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) {
        let (routes, tasks) = (TowerToHyperService::new(self.router.clone()), &self.tasks);
        let service = service_fn(|mut request: Request<hyper::body::Incoming>| {
            request.extensions_mut().insert(ConnectInfo(self.address));
            if let Some(intake) = self.intake.as_ref().filter(|_| request.headers().contains_key(UPGRADE)) {
                request.extensions_mut().insert(intake.clone());
            }
            routes.call(request).map_ok(|mut response| {
                // Else a balancer would keep the connection, and might send on it just as it is closed.
                if tasks.is_draining() && response.status() != StatusCode::SWITCHING_PROTOCOLS {
                    response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
                }
                response
            })
        });
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            // It also runs between two requests.
            .header_read_timeout(self.max_idle)
            .max_header_size(MAX_HEAD_SIZE)
            .max_buf_size(MAX_HTTP_BUFFER)
            .serve_connection(TokioIo::new(stream), service)
            .with_upgrades();
        let mut connection = pin!(connection);
        tokio::select! {
            biased;
            _ = connection.as_mut() => return,
            () = self.stopping() => connection.as_mut().graceful_shutdown(),
        }
        connection.await.ok();
    }
}
