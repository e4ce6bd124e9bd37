//! `tollbridge demo`

mod conversation;
mod service;
mod tasks;

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use futures_util::future::BoxFuture;
use tokio::net::TcpListener;
use url::Url;

use super::terminal::{self, FAINT, QUOTED, STRONG};
use super::{Failure, serve};
use crate::call::{Current, Generation};
use crate::config::{Api, Config, Credential, Flags, HttpFlags, Secret, Selector, Setting, Source};
use crate::openapi::{self, Fetched, Fetcher};
use crate::{app, transport};

/// Start a sample REST service, show an MCP conversation with it, and go on serving it
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    tollbridge demo\n  \
    tollbridge demo --once\n  \
    tollbridge demo --service 127.0.0.1:8000")]
pub struct Options {
    /// Exit after the conversation
    #[arg(long, conflicts_with_all = ["stdio", "service"])]
    once: bool,
    /// Serve a desktop client on stdio, with no conversation
    #[arg(long, conflicts_with = "service")]
    stdio: bool,
    /// Run only the sample service, whose description is at /openapi.json
    #[arg(long, value_name = "ADDR", value_parser = SocketAddr::parse)]
    service: Option<SocketAddr>,
    /// What the sample service wants in X-API-Key
    #[arg(long, default_value = "sample-service-key", env = "TOLLBRIDGE_DEMO_KEY", hide_env_values = true)]
    key: String,
    #[command(flatten)]
    http: HttpFlags,
}

pub async fn run(options: Options) -> Result<(), Failure> {
    let address = options.service.unwrap_or((Ipv4Addr::LOCALHOST, 0).into());
    let listener = TcpListener::bind(address).await;
    let listener = listener.map_err(|error| Failure::Error(format!("cannot listen on {address}: {error}")))?;
    let origin = format!("http://{}", listener.local_addr()?);
    let sample = axum::serve(listener, service::router(options.key.trim()));
    if options.service.is_some() {
        let stop = transport::signalled();
        tracing::info!("the sample service is listening on {origin}");
        return tokio::select! {
            outcome = sample => Ok(outcome?),
            () = stop => Ok(()),
        };
    }
    tokio::spawn(sample.into_future());

    let current = bridge(&origin, &options).await?;
    if options.stdio {
        return serve::over_stdio(current).await;
    }
    conversation::show(&current, &origin).await?;
    if options.once {
        return Ok(terminal::show(&next_step())?);
    }
    let generation = current.get();
    let config = generation.config();
    let listener = match serve::listen(config).await {
        // Port 8080 is often taken, and a newcomer has not asked for it.
        Err(_) if options.http.http.flatten().is_none() => TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?,
        listener => listener?,
    };
    terminal::show(&invitation(listener.local_addr()?, config))?;
    serve::over_http(current, listener).await
}

/// The sample service as tools. No credential from the environment goes to it, and no proxy stands in between.
async fn bridge(origin: &str, options: &Options) -> Result<Current, Failure> {
    let spec = Source::Url(format!("{origin}/openapi.yaml").parse()?);
    let key = Credential::Value {
        secret: Secret::parse(&options.key).map_err(|error| Failure::Usage(format!("--key: {error}")))?,
        prefix: None,
    };
    let api = Api {
        name: "tasks".to_owned(),
        auth: [("key".to_owned(), key)].into(),
        additive: Selector::parse("create_task").into_iter().collect(),
        proxy: false,
        ..Api::default()
    };
    let mut config = Config::load(&Flags {
        specs: vec![spec.clone()],
        http: options.http.clone(),
        scripts: true,
        script_engine: super::this_program(),
        ..Flags::default()
    })?;
    let description = openapi::load(&spec, &api, &config.limits, &Embedded).await?;
    config.apis = [(api.name.clone(), api)].into();
    let generation = Generation::new(config, &[description.into()], &Arc::default());
    Ok(Current::new(generation.map_err(app::StartError::from)?))
}

/// Gives the description as the service would, and leaves no copy of it in the user's cache.
struct Embedded;

impl Fetcher for Embedded {
    fn fetch<'a>(&'a self, url: &'a Url, _limit: usize) -> BoxFuture<'a, Result<Fetched, openapi::BoxError>> {
        Box::pin(async { Ok(Fetched { url: url.clone(), bytes: service::DESCRIPTION.into() }) })
    }
}

fn invitation(address: SocketAddr, config: &Config) -> String {
    let token = if config.has_identity() { "  Clients need the token in TOLLBRIDGE_TOKEN.\n" } else { "" };
    format!(
        "{STRONG}Now it is yours to try{STRONG:#} {FAINT}(Ctrl-C stops it){FAINT:#}\n  \
         In a browser      {QUOTED}http://{address}/{QUOTED:#}\n  \
         In an MCP client  {QUOTED}http://{address}/mcp{QUOTED:#}\n{token}\n{}\n",
        next_step()
    )
}

fn next_step() -> String {
    format!("{STRONG}For an API of your own{STRONG:#}\n  {QUOTED}tollbridge serve openapi.yaml --http{QUOTED:#}\n")
}
