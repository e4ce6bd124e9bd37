//! The HTTP server of `serve --http`: bounds on connections and on their silence, and an orderly end.

use std::pin::pin;
use std::time::Duration;

use axum::Router;
use http::StatusCode;
use http::header::CONNECTION;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::socket::Socket;
use super::{Gateway, Rejection};

/// Room for a long token, and little to hold for each of many connections.
const MAX_HEAD_SIZE: usize = 64 << 10;
/// So many connections over the limit are told why they are refused. Any more are just closed.
const MAX_REFUSED: usize = 64;
const REFUSED_TIMEOUT: Duration = Duration::from_secs(1);
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);

/// Serves until `stop` ends. Calls in flight then get `shutdown_grace` to finish.
pub async fn serve(listener: TcpListener, router: Router, gateway: &Gateway, stop: impl Future<Output = ()>) {
    let message = format!("Nothing is served here. The MCP endpoint is {}.", gateway.path("/mcp"));
    let router = router.fallback(async move || Rejection::new(StatusCode::NOT_FOUND, message)).with_state(());
    tokio::select! {
        () = accept(listener, &router, gateway) => {}
        () = stop => {}
    }
    gateway.close().await;
}

async fn accept(listener: TcpListener, router: &Router, gateway: &Gateway) {
    let (served, refused) = (TaskTracker::default(), TaskTracker::default());
    let full = Router::new().fallback(async || {
        Rejection::temporary(StatusCode::SERVICE_UNAVAILABLE, "Too many connections are open (http.max_connections).")
            .with(CONNECTION, "close")
    });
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
        let Ok((stream, _)) = accepted else { continue };
        let generation = gateway.generation();
        let http = &generation.config().http;
        if served.len() < http.max_connections {
            serve_connection(stream, served.token(), http.idle_timeout, router, gateway);
        } else if refused.len() < MAX_REFUSED {
            serve_connection(stream, refused.token(), REFUSED_TIMEOUT, &full, gateway);
        }
    }
}

fn serve_connection(
    stream: TcpStream,
    counted: TaskTrackerToken,
    max_idle: Duration,
    router: &Router,
    gateway: &Gateway,
) {
    stream.set_nodelay(true).ok();
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        // It also runs between two requests.
        .header_read_timeout(max_idle)
        .max_header_size(MAX_HEAD_SIZE)
        .serve_connection(
            TokioIo::new(Socket::new(stream, max_idle, counted)),
            TowerToHyperService::new(router.clone()),
        )
        .with_upgrades();
    let stopping = gateway.tasks().stopping();
    gateway.tasks().spawn(async move {
        let mut connection = pin!(connection);
        tokio::select! {
            biased;
            _ = connection.as_mut() => return,
            () = stopping => connection.as_mut().graceful_shutdown(),
        }
        connection.await.ok();
    });
}
