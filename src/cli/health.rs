//! `tollbridge health`

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use url::Url;

use super::Failure;
use crate::config::{ConfigFile, Http, Setting, Tls};
use crate::upstream::{ClientSettings, HttpClient, Request};

const PROBE_TIMEOUT: Duration = Duration::from_secs(3);

/// Exit with 0 if the server on this machine is alive; for images that have no curl
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tollbridge health\n  tollbridge health http://127.0.0.1:9000/tools/healthz")]
pub struct Options {
    /// What to ask [default: /healthz, where `serve --http` listens with the same settings]
    #[arg(value_parser = <Url as Setting>::parse)]
    url: Option<Url>,
    /// The server's configuration file
    #[arg(short, long, value_name = "FILE", env = "TOLLBRIDGE_CONFIG")]
    config: Option<PathBuf>,
    /// The server's address
    #[arg(long, value_name = "ADDR", value_parser = SocketAddr::parse, env = "TOLLBRIDGE_HTTP")]
    http: Option<SocketAddr>,
}

pub async fn run(options: Options) -> Result<(), Failure> {
    // Its own certificate is for its public name, not for the address that is asked.
    let tls = Tls { is_unverified: options.url.is_none(), ..Tls::default() };
    let url = if let Some(url) = options.url {
        url
    } else {
        let http = options.config.as_deref().map(ConfigFile::read).transpose()?.unwrap_or_default().http;
        own_url(&Http { listen: options.http.unwrap_or(http.listen), ..http })?
    };
    let client = HttpClient::new(&ClientSettings { tls, no_proxy: true, ..ClientSettings::default() })?;
    let reply = client.fetch(Request::get(url.clone()), PROBE_TIMEOUT).await;
    match reply.map(|reply| reply.status) {
        Ok(status) if status.is_success() => Ok(()),
        Ok(status) => Err(Failure::Error(format!("{url} answered {status}"))),
        Err(error) => Err(Failure::Error(error.to_string())),
    }
}

fn own_url(http: &Http) -> Result<Url, url::ParseError> {
    let mut address = http.listen;
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
    }
    let path: Vec<_> = [http.prefix.trim_matches('/'), "healthz"].into_iter().filter(|part| !part.is_empty()).collect();
    Url::parse(&format!("{}://{address}/{}", http.scheme(), path.join("/")))
}
