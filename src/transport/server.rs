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

use super::socket::Socket;
use super::tasks::{Mark, Tally};
use super::{Gateway, Refusal};

/// Room for a long token, and little to hold for each of many connections.
const LARGEST_HEAD: usize = 64 << 10;
/// So many connections over the limit are told why they are refused. Any more are just closed.
const MOST_REFUSED: usize = 64;
const PATIENCE_WITH_REFUSED: Duration = Duration::from_secs(1);
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);

/// Serves until `stop` ends. Calls in flight then get `shutdown_grace` to finish.
pub async fn serve(listener: TcpListener, router: Router, gateway: &Gateway, stop: impl Future<Output = ()>) {
    let lost = format!("Nothing is served here. The MCP endpoint is {}.", gateway.path("/mcp"));
    let router = router.fallback(async move || Refusal::new(StatusCode::NOT_FOUND, lost)).with_state(());
    tokio::select! {
        () = accept(listener, &router, gateway) => {}
        () = stop => {}
    }
    gateway.close().await;
}

async fn accept(listener: TcpListener, router: &Router, gateway: &Gateway) {
    let (served, refused) = (Tally::default(), Tally::default());
    let full = Router::new().fallback(async || {
        Refusal::for_now(StatusCode::SERVICE_UNAVAILABLE, "Too many connections are open (http.max_connections).")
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
        if served.count() < http.max_connections {
            converse(stream, served.mark(), http.idle_timeout, router, gateway);
        } else if refused.count() < MOST_REFUSED {
            converse(stream, refused.mark(), PATIENCE_WITH_REFUSED, &full, gateway);
        }
    }
}

fn converse(stream: TcpStream, counted: Mark, patience: Duration, router: &Router, gateway: &Gateway) {
    stream.set_nodelay(true).ok();
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        // It also runs between two requests.
        .header_read_timeout(patience)
        .max_header_size(LARGEST_HEAD)
        .serve_connection(
            TokioIo::new(Socket::new(stream, patience, counted)),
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
