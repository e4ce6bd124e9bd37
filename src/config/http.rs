//! The settings of the HTTP server.

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use ipnet::IpNet;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Secret, Setting, SettingError, value};

/// The server that `--http` starts.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Http {
    #[serde(deserialize_with = "value::one")]
    #[schemars(with = "String")]
    pub listen: SocketAddr,
    /// A path that every route stands under, such as `/tools`.
    #[serde(deserialize_with = "value::one")]
    pub prefix: String,
    /// Serves HTTPS with this certificate, which is reloaded when its files change.
    pub tls: Option<ServerTls>,
    /// The addresses or networks of proxies whose `X-Forwarded-For` is believed, such as 10.0.0.0/8.
    #[serde(deserialize_with = "value::list")]
    #[schemars(with = "Vec<String>")]
    pub trusted_proxies: Vec<IpNet>,
    /// Origins whose web pages may connect.
    #[serde(deserialize_with = "value::list")]
    pub allowed_origins: Vec<String>,
    /// Names that clients may reach this server by.
    #[serde(deserialize_with = "value::list")]
    pub allowed_hosts: Vec<String>,
    /// Serves beyond loopback although callers have no identity.
    pub allow_anonymous: bool,
    /// Opens the console and the admin routes.
    pub admin_token: Option<Secret>,
    /// Turn this off for replicas that share no `store`.
    pub sessions: bool,
    /// Past this many sessions, the least recently used one ends.
    #[serde(deserialize_with = "value::one")]
    pub max_sessions: usize,
    /// How long an idle session lasts.
    #[serde(deserialize_with = "value::one")]
    #[schemars(with = "String", extend("default" = "15m"))]
    pub session_ttl: Duration,
    /// The most messages that wait for one client.
    #[serde(deserialize_with = "value::one")]
    pub max_pending: usize,
    #[serde(deserialize_with = "value::one")]
    pub max_connections: usize,
    /// How long a client may take to send a request, or stay silent between two.
    #[serde(deserialize_with = "value::one")]
    #[schemars(with = "String", extend("default" = "60s"))]
    pub idle_timeout: Duration,
    /// The time between two signs of life on an open stream or WebSocket.
    #[serde(deserialize_with = "value::one")]
    #[schemars(with = "String", extend("default" = "15s"))]
    pub keepalive: Duration,
    /// How long `/readyz` answers 503 after a request to stop, before the listener closes. By default 5s, and on
    /// loopback 0s.
    #[serde(deserialize_with = "value::optional")]
    #[schemars(with = "Option<String>")]
    pub drain: Option<Delay>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ServerTls {
    /// The certificate in PEM form, followed by its chain.
    #[serde(deserialize_with = "value::one")]
    pub cert: PathBuf,
    /// Its key, where `cert` does not hold it.
    #[serde(default, deserialize_with = "value::optional")]
    pub key: Option<PathBuf>,
}

/// A duration that may be zero.
#[derive(Clone, Copy, Debug)]
pub struct Delay(pub Duration);

impl Setting for Delay {
    fn parse(text: &str) -> Result<Self, SettingError> {
        if matches!(text.trim(), "0" | "0s") { Ok(Self(Duration::ZERO)) } else { Duration::parse(text).map(Self) }
    }
}

impl Setting for IpNet {
    fn parse(text: &str) -> Result<Self, SettingError> {
        let network = text.trim().parse().ok().or_else(|| text.trim().parse::<IpAddr>().ok().map(Self::from));
        network.ok_or_else(|| SettingError::malformed(text, "an address or a network such as 10.0.0.0/8"))
    }
}

impl Http {
    pub fn scheme(&self) -> &'static str {
        if self.tls.is_some() { "https" } else { "http" }
    }
}

impl Default for Http {
    fn default() -> Self {
        Self {
            listen: SocketAddr::from(([127, 0, 0, 1], 8080)),
            prefix: String::new(),
            tls: None,
            trusted_proxies: Vec::new(),
            allowed_origins: Vec::new(),
            allowed_hosts: Vec::new(),
            allow_anonymous: false,
            admin_token: None,
            sessions: true,
            max_sessions: 1000,
            session_ttl: Duration::from_secs(900),
            max_pending: 128,
            max_connections: 4096,
            idle_timeout: Duration::from_secs(60),
            keepalive: Duration::from_secs(15),
            drain: None,
        }
    }
}
