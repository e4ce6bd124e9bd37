//! `tollbridge serve`

use std::io::{ErrorKind, IsTerminal};

use tokio::net::TcpListener;

use super::{Failure, Loading};
use crate::app::Reloader;
use crate::call::Current;
use crate::config::{Config, Flags, HttpFlags};
use crate::mcp::Dispatcher;
use crate::ops;
use crate::transport::{self, Exposure, Gateway};

/// Serve an API's operations as MCP tools, on stdio or over HTTP
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    tollbridge serve openapi.yaml --base-url http://localhost:3000\n  \
    TOLLBRIDGE_AUTH=KEY tollbridge serve https://example.com/openapi.json --read-only --http\n  \
    tollbridge serve -c tollbridge.yaml --http 0.0.0.0:8080")]
pub struct Options {
    #[command(flatten)]
    loading: Loading,
    #[command(flatten)]
    http: HttpFlags,
}

impl Options {
    pub fn is_http(&self) -> bool {
        self.http.http.is_some()
    }
}

pub async fn run(options: Options) -> Result<(), Failure> {
    let is_http = options.is_http();
    let reloader =
        Reloader::start(Flags { http: options.http, is_local: !is_http, ..options.loading.into_flags()? }).await?;
    let current = reloader.current();
    tokio::spawn(reloader.run());
    if is_http {
        let listener = listen(current.get().config()).await?;
        over_http(current, listener).await
    } else {
        over_stdio(current).await
    }
}

pub async fn over_stdio(current: Current) -> Result<(), Failure> {
    let stop = transport::signalled();
    if std::io::stdin().is_terminal() {
        tracing::info!("waiting for an MCP client on standard input; --http serves over HTTP instead");
    }
    let outcome = transport::stdio::serve_process(Dispatcher::new(current.clone()), stop).await;
    current.get().audit().flush().await;
    Ok(outcome?)
}

pub async fn over_http(current: Current, listener: TcpListener) -> Result<(), Failure> {
    let (address, stop) = (listener.local_addr()?, transport::signalled());
    let gateway = Gateway::new(Dispatcher::new(current.clone()), Exposure::of(address));
    tracing::info!("listening on {}://{address}{}", current.get().config().http.scheme(), gateway.path("/mcp"));
    transport::serve(listener, ops::router(&gateway), &gateway, stop).await;
    current.get().audit().flush().await;
    Ok(())
}

pub async fn listen(config: &Config) -> Result<TcpListener, Failure> {
    let address = config.http.listen;
    if Exposure::of(address) == Exposure::Network && !config.has_identity() && !config.http.allow_anonymous {
        return Err(Failure::Error(format!(
            "{address} can be reached from other machines, and anyone could call the tools; set TOLLBRIDGE_TOKEN, \
             configure `callers`, `jwt` or `sign_in`, or pass --allow-anonymous"
        )));
    }
    TcpListener::bind(address).await.map_err(|error| {
        Failure::Error(match error.kind() {
            ErrorKind::AddrInUse => {
                format!("{address} is already in use; stop what listens there, or give --http another port")
            }
            _ => format!("cannot listen on {address}: {error}"),
        })
    })
}
