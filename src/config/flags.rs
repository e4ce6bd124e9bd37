//! The flags that every command which loads tools takes. The library sets the same fields in code.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

#[cfg(feature = "cli")]
use clap::builder::BoolishValueParser;
use url::Url;

#[cfg(feature = "cli")]
use super::Setting;
use super::{ConfigError, Dialect, Mode, Rate, Secret, Selector, Source, file, variables};

#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[expect(clippy::struct_excessive_bools, reason = "each is a switch on the command line")]
pub struct Flags {
    /// The descriptions. Each command takes them in its own way.
    #[cfg_attr(feature = "cli", arg(skip))]
    pub specs: Vec<Source>,
    #[cfg_attr(feature = "cli", arg(skip))]
    pub http: HttpFlags,
    /// No HTTP server is started, so every caller is the user who ran the command.
    #[cfg_attr(feature = "cli", arg(skip))]
    pub is_local: bool,

    /// The configuration file; a flag beats it
    #[cfg_attr(feature = "cli", arg(short, long, value_name = "FILE", env = "TOLLBRIDGE_CONFIG"))]
    pub config: Option<PathBuf>,

    /// Where the service is; a bare origin keeps the path of the description's server
    #[cfg_attr(feature = "cli", arg(long, value_name = "URL", value_parser = <Url as Setting>::parse))]
    #[cfg_attr(feature = "cli", arg(help_heading = "Service", env = "TOLLBRIDGE_BASE_URL"))]
    #[cfg_attr(feature = "cli", arg(hide_env_values = true))]
    pub base_url: Option<Url>,
    /// A header for every request; ${NAME} reads the environment, and @FILE gives one a line
    #[cfg_attr(feature = "cli", arg(short = 'H', long = "header", value_name = "'NAME: VALUE'"))]
    #[cfg_attr(feature = "cli", arg(help_heading = "Service"))]
    pub headers: Vec<String>,
    /// Log in by this tool, 'POST /path' or /page, with TOLLBRIDGE_USERNAME and TOLLBRIDGE_PASSWORD
    #[cfg_attr(feature = "cli", arg(long, value_name = "OPERATION", help_heading = "Service"))]
    #[cfg_attr(feature = "cli", arg(env = "TOLLBRIDGE_LOGIN"))]
    #[allow(clippy::doc_markdown, reason = "it is the flag's help")]
    pub login: Option<String>,
    /// Reach the service over a Unix socket
    #[cfg_attr(feature = "cli", arg(long, value_name = "PATH", help_heading = "Service"))]
    #[cfg_attr(feature = "cli", arg(env = "TOLLBRIDGE_SOCKET"))]
    pub socket: Option<PathBuf>,
    /// Also trust this certificate authority (PEM)
    #[cfg_attr(feature = "cli", arg(long, value_name = "FILE", help_heading = "Service"))]
    #[cfg_attr(feature = "cli", arg(env = "TOLLBRIDGE_CA_CERT"))]
    pub ca_cert: Option<PathBuf>,
    /// The longest that a request may take [default: 30s]
    #[cfg_attr(feature = "cli", arg(long, value_name = "DURATION", value_parser = Duration::parse))]
    #[cfg_attr(feature = "cli", arg(help_heading = "Service", env = "TOLLBRIDGE_TIMEOUT"))]
    pub timeout: Option<Duration>,

    /// A mapping file or an Arazzo workflow
    #[cfg_attr(feature = "cli", arg(short, long = "mapping", value_name = "FILE", help_heading = "Tools"))]
    #[cfg_attr(feature = "cli", arg(env = "TOLLBRIDGE_MAPPING"))]
    pub mappings: Vec<PathBuf>,
    /// An overlay that mends the description
    #[cfg_attr(feature = "cli", arg(long = "overlay", value_name = "FILE", help_heading = "Tools"))]
    #[cfg_attr(feature = "cli", arg(env = "TOLLBRIDGE_OVERLAY"))]
    pub overlays: Vec<PathBuf>,
    /// Serve only these: a glob on the name, tag:GLOB, method:NAME, path:GLOB, writes or destructive
    #[cfg_attr(feature = "cli", arg(long, value_name = "SELECTOR", value_parser = Selector::parse))]
    #[cfg_attr(feature = "cli", arg(help_heading = "Tools", env = "TOLLBRIDGE_INCLUDE"))]
    #[cfg_attr(feature = "cli", arg(value_delimiter = ','))]
    pub include: Vec<Selector>,
    /// Leave these out; it wins over --include
    #[cfg_attr(feature = "cli", arg(long, value_name = "SELECTOR", value_parser = Selector::parse))]
    #[cfg_attr(feature = "cli", arg(help_heading = "Tools", env = "TOLLBRIDGE_EXCLUDE"))]
    #[cfg_attr(feature = "cli", arg(value_delimiter = ','))]
    pub exclude: Vec<Selector>,
    /// Count these as reads, whatever their method
    #[cfg_attr(feature = "cli", arg(long, value_name = "SELECTOR", value_parser = Selector::parse))]
    #[cfg_attr(feature = "cli", arg(help_heading = "Tools", env = "TOLLBRIDGE_READS"))]
    #[cfg_attr(feature = "cli", arg(value_delimiter = ','))]
    pub reads: Vec<Selector>,
    /// Let tools take `_raw`, a query or a body that is not checked against the description
    #[cfg_attr(feature = "cli", arg(long, help_heading = "Tools", env = "TOLLBRIDGE_ALLOW_RAW"))]
    #[cfg_attr(feature = "cli", arg(value_parser = BoolishValueParser::new()))]
    pub allow_raw: bool,
    /// List each operation, or a few tools that search them [default: auto]
    #[cfg_attr(feature = "cli", arg(long, help_heading = "Tools", env = "TOLLBRIDGE_MODE"))]
    pub mode: Option<Mode>,
    /// The JSON Schema that tools are listed in [default: standard]
    #[cfg_attr(feature = "cli", arg(long, help_heading = "Tools", env = "TOLLBRIDGE_DIALECT"))]
    pub dialect: Option<Dialect>,
    /// The most bytes of a result; a larger one is trimmed and kept [default: 48000, or less for a client that needs it]
    #[cfg_attr(feature = "cli", arg(long, value_name = "BYTES"))]
    #[cfg_attr(feature = "cli", arg(help_heading = "Tools", env = "TOLLBRIDGE_RESULT_BUDGET"))]
    pub result_budget: Option<usize>,
    /// Add output schemas and structured results
    #[cfg_attr(feature = "cli", arg(long, help_heading = "Tools", env = "TOLLBRIDGE_STRUCTURED"))]
    #[cfg_attr(feature = "cli", arg(value_parser = BoolishValueParser::new()))]
    pub structured: bool,
    /// Let the model upload files from this folder, and save replies in it
    #[cfg_attr(feature = "cli", arg(long, value_name = "DIR", help_heading = "Tools"))]
    #[cfg_attr(feature = "cli", arg(env = "TOLLBRIDGE_FILES"))]
    pub files: Option<PathBuf>,
    /// Add two tools that run JavaScript, for whole jobs in one call
    #[cfg_attr(feature = "cli", arg(long, help_heading = "Tools", env = "TOLLBRIDGE_SCRIPTS"))]
    #[cfg_attr(feature = "cli", arg(value_parser = BoolishValueParser::new()))]
    pub scripts: bool,
    /// The `tollbridge` program in which scripts run.
    #[cfg_attr(feature = "cli", arg(skip))]
    pub script_engine: Option<PathBuf>,

    /// Serve only reads
    #[cfg_attr(feature = "cli", arg(long, help_heading = "Gate", env = "TOLLBRIDGE_READ_ONLY"))]
    #[cfg_attr(feature = "cli", arg(value_parser = BoolishValueParser::new()))]
    pub read_only: bool,
    /// The most requests to the service, such as 10/s, 100/m, 1000/h or 5000/d
    #[cfg_attr(feature = "cli", arg(long, value_name = "RATE", value_parser = Rate::parse))]
    #[cfg_attr(feature = "cli", arg(help_heading = "Gate", env = "TOLLBRIDGE_RATE_LIMIT"))]
    pub rate_limit: Option<Rate>,
    /// Have a person approve these calls
    #[cfg_attr(feature = "cli", arg(long, value_name = "SELECTOR", value_parser = Selector::parse))]
    #[cfg_attr(feature = "cli", arg(help_heading = "Gate", env = "TOLLBRIDGE_CONFIRM"))]
    #[cfg_attr(feature = "cli", arg(value_delimiter = ','))]
    pub confirm: Vec<Selector>,
    /// Withhold each tool that is not as this file has it; `tollbridge lock` writes it
    #[cfg_attr(feature = "cli", arg(long, value_name = "FILE", help_heading = "Gate"))]
    #[cfg_attr(feature = "cli", arg(env = "TOLLBRIDGE_LOCK"))]
    pub lock: Option<PathBuf>,
    /// Record each call in this hash-chained file
    #[cfg_attr(feature = "cli", arg(long, value_name = "FILE", help_heading = "Gate"))]
    #[cfg_attr(feature = "cli", arg(env = "TOLLBRIDGE_AUDIT"))]
    pub audit: Option<PathBuf>,
}

impl Flags {
    /// Each header as `Name: value`. Those from a file are taken as they stand.
    pub fn header_lines(&self) -> Result<Vec<Secret>, ConfigError> {
        let mut lines = Vec::new();
        for header in &self.headers {
            if let Some(file) = header.strip_prefix('@') {
                let text = file::read_text(file.as_ref()).map_err(ConfigError::HeaderFile)?;
                lines.extend(text.lines().filter(|line| !line.trim().is_empty()).map(Secret::new));
            } else {
                lines.push(Secret::new(&variables::expand(header)?));
            }
        }
        Ok(lines)
    }
}

/// The flags of a command that can serve over HTTP.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
pub struct HttpFlags {
    /// Serve over HTTP, not stdio [default address: 127.0.0.1:8080]
    #[cfg_attr(feature = "cli", arg(long, value_name = "ADDR", value_parser = SocketAddr::parse))]
    #[cfg_attr(feature = "cli", arg(help_heading = "HTTP", env = "TOLLBRIDGE_HTTP"))]
    #[expect(clippy::option_option, reason = "this is how clap says that a flag's value may be left out")]
    pub http: Option<Option<SocketAddr>>,
    /// Serve beyond loopback although callers have no identity
    #[cfg_attr(feature = "cli", arg(long, help_heading = "HTTP", env = "TOLLBRIDGE_ALLOW_ANONYMOUS"))]
    #[cfg_attr(feature = "cli", arg(value_parser = BoolishValueParser::new()))]
    pub allow_anonymous: bool,
}
