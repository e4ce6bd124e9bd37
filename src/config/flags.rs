//! The flags that every command which loads tools takes.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::BoolishValueParser;
use url::Url;

use super::value::Setting;
use super::{Dialect, Mode, Rate, Secret, Selector, Source, file, variables};

#[derive(Clone, Debug, Default, clap::Args)]
pub struct Flags {
    /// The descriptions. Each command takes them in its own way.
    #[arg(skip)]
    pub specs: Vec<Source>,
    #[arg(skip)]
    pub http: HttpFlags,

    /// The configuration file; a flag beats it
    #[arg(short, long, value_name = "FILE", env = "TOLLBRIDGE_CONFIG")]
    pub config: Option<PathBuf>,

    /// Where the service is; a bare origin keeps the path of the description's server
    #[arg(long, value_name = "URL", value_parser = <Url as Setting>::parse, help_heading = "Service")]
    #[arg(env = "TOLLBRIDGE_BASE_URL", hide_env_values = true)]
    pub base_url: Option<Url>,
    /// A header for every request; ${NAME} reads the environment, and @FILE gives one a line
    #[arg(short = 'H', long = "header", value_name = "'NAME: VALUE'", help_heading = "Service")]
    pub headers: Vec<String>,
    /// Reach the service over a Unix socket
    #[arg(long, value_name = "PATH", help_heading = "Service", env = "TOLLBRIDGE_SOCKET")]
    pub socket: Option<PathBuf>,
    /// Also trust this certificate authority (PEM)
    #[arg(long, value_name = "FILE", help_heading = "Service", env = "TOLLBRIDGE_CA_CERT")]
    pub ca_cert: Option<PathBuf>,
    /// The longest that a request may take [default: 30s]
    #[arg(long, value_name = "DURATION", value_parser = Duration::parse, help_heading = "Service")]
    #[arg(env = "TOLLBRIDGE_TIMEOUT")]
    pub timeout: Option<Duration>,

    /// A mapping file or an Arazzo workflow
    #[arg(short, long = "mapping", value_name = "FILE", help_heading = "Tools", env = "TOLLBRIDGE_MAPPING")]
    pub mappings: Vec<PathBuf>,
    /// An overlay that mends the description
    #[arg(long = "overlay", value_name = "FILE", help_heading = "Tools", env = "TOLLBRIDGE_OVERLAY")]
    pub overlays: Vec<PathBuf>,
    /// Serve only these: a glob on the name, tag:GLOB, method:NAME, path:GLOB, writes or destructive
    #[arg(long, value_name = "SELECTOR", value_parser = Selector::parse, help_heading = "Tools")]
    #[arg(env = "TOLLBRIDGE_INCLUDE", value_delimiter = ',')]
    pub include: Vec<Selector>,
    /// Leave these out; it wins over --include
    #[arg(long, value_name = "SELECTOR", value_parser = Selector::parse, help_heading = "Tools")]
    #[arg(env = "TOLLBRIDGE_EXCLUDE", value_delimiter = ',')]
    pub exclude: Vec<Selector>,
    /// List each operation, or a few tools that search them [default: auto]
    #[arg(long, help_heading = "Tools", env = "TOLLBRIDGE_MODE")]
    pub mode: Option<Mode>,
    /// The JSON Schema that tools are listed in [default: standard]
    #[arg(long, help_heading = "Tools", env = "TOLLBRIDGE_DIALECT")]
    pub dialect: Option<Dialect>,
    /// Add output schemas and structured results
    #[arg(long, help_heading = "Tools", env = "TOLLBRIDGE_STRUCTURED", value_parser = BoolishValueParser::new())]
    pub structured: bool,

    /// Serve only reads
    #[arg(long, help_heading = "Gate", env = "TOLLBRIDGE_READ_ONLY", value_parser = BoolishValueParser::new())]
    pub read_only: bool,
    /// The most requests to the service, such as 10/s, 100/m or 1000/h
    #[arg(long, value_name = "RATE", value_parser = Rate::parse, help_heading = "Gate", env = "TOLLBRIDGE_RATE_LIMIT")]
    pub rate_limit: Option<Rate>,
    /// Have a person approve these calls
    #[arg(long, value_name = "SELECTOR", value_parser = Selector::parse, help_heading = "Gate")]
    #[arg(env = "TOLLBRIDGE_CONFIRM", value_delimiter = ',')]
    pub confirm: Vec<Selector>,
    /// Record each call in this hash-chained file
    #[arg(long, value_name = "FILE", help_heading = "Gate", env = "TOLLBRIDGE_AUDIT")]
    pub audit: Option<PathBuf>,
}

impl Flags {
    /// Each header as `Name: value`. Those from a file are taken as they stand.
    pub fn header_lines(&self) -> Result<Vec<Secret>, String> {
        let mut lines = Vec::new();
        for header in &self.headers {
            if let Some(file) = header.strip_prefix('@') {
                let text = file::read_text(file.as_ref()).map_err(|error| format!("--header: {error}"))?;
                lines.extend(text.lines().filter(|line| !line.trim().is_empty()).map(Secret::new));
            } else {
                lines.push(Secret::new(&variables::expand(header)?));
            }
        }
        Ok(lines)
    }
}

/// The flags of a command that can serve over HTTP.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct HttpFlags {
    /// Serve over HTTP, not stdio [default address: 127.0.0.1:8080]
    #[arg(long, value_name = "ADDR", value_parser = SocketAddr::parse, help_heading = "HTTP", env = "TOLLBRIDGE_HTTP")]
    #[expect(clippy::option_option, reason = "this is how clap says that a flag's value may be left out")]
    pub http: Option<Option<SocketAddr>>,
    /// Serve beyond loopback although callers have no identity
    #[arg(long, help_heading = "HTTP", env = "TOLLBRIDGE_ALLOW_ANONYMOUS", value_parser = BoolishValueParser::new())]
    pub allow_anonymous: bool,
}
