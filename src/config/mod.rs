//! Flags, file and environment into one validated value.
//!
//! The types here are the file's format too, so their doc comments become the help that editors show.

mod api;
mod credential;
pub mod file;
mod flags;
mod gate;
mod http;
mod limits;
mod load;
mod rate;
mod secret;
mod selector;
mod source;
mod value;
mod variables;
pub mod yaml;

use std::path::PathBuf;
use std::time::Duration;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

pub use self::api::{Api, Tls};
pub use self::credential::{Credential, Grant, OAuth};
pub use self::file::FileError;
pub use self::flags::{Flags, HttpFlags};
pub use self::gate::{Audit, Caller, Jwt, Role};
pub use self::http::Http;
pub use self::limits::Limits;
pub use self::load::ConfigError;
pub use self::rate::Rate;
pub use self::secret::Secret;
pub use self::selector::{Effect, Selector, ToolAttributes, UnmatchedSelector};
pub use self::source::Source;
pub use self::value::Setting;
pub use self::variables::variable;

/// A tollbridge configuration. Paths are relative to the file, and `${NAME}` reads the environment.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// The version of this format: 1.
    pub version: u32,
    /// The services, by name. With several, each tool's name starts with its API's.
    pub apis: IndexMap<String, Api>,
    /// Who may connect over HTTP with a token of their own, by name.
    pub callers: IndexMap<String, Caller>,
    /// Admits callers who hold a JWT from this issuer.
    pub jwt: Option<Jwt>,
    pub limits: Limits,
    /// Calls that a person has to approve.
    pub confirm: Vec<Selector>,
    /// Signs approvals. Replicas share it.
    pub state_key: Option<Secret>,
    /// The audit file. Without one, each call is a line on standard error.
    #[serde(deserialize_with = "gate::audit")]
    #[schemars(schema_with = "gate::audit_schema")]
    pub audit: Option<Audit>,
    #[serde(deserialize_with = "value::one")]
    pub mode: Mode,
    /// Adds `outputSchema` to tools and `structuredContent` to results.
    pub structured: bool,
    pub tools: Tools,
    /// The most UTF-8 bytes of a result. A larger one is trimmed and kept.
    #[serde(deserialize_with = "value::one")]
    pub result_budget: usize,
    /// Asks the client's model to summarise a result that is over the budget.
    pub summarize: Option<Summarize>,
    pub http: Http,
    /// How long calls in flight may go on after a request to stop.
    #[serde(deserialize_with = "value::one")]
    #[schemars(with = "String", extend("default" = "30s"))]
    pub shutdown_grace: Duration,
    /// `TOLLBRIDGE_TOKEN`: the one token of a server without named callers.
    #[serde(skip)]
    pub token: Option<Secret>,
    /// `--include`, which holds for all the APIs together.
    #[serde(skip)]
    pub include: Vec<Selector>,
    /// `--exclude`, likewise.
    #[serde(skip)]
    pub exclude: Vec<Selector>,
    /// The files that this value was read from.
    #[serde(skip)]
    pub sources: Vec<PathBuf>,
    /// The variables that the file refers to.
    #[serde(skip)]
    pub variables: Vec<String>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            version: 1,
            apis: IndexMap::new(),
            callers: IndexMap::new(),
            jwt: None,
            limits: Limits::default(),
            confirm: Vec::new(),
            state_key: None,
            audit: None,
            mode: Mode::Auto,
            structured: false,
            tools: Tools::default(),
            result_budget: 48_000,
            summarize: None,
            http: Http::default(),
            shutdown_grace: Duration::from_secs(30),
            token: None,
            include: Vec::new(),
            exclude: Vec::new(),
            sources: Vec::new(),
            variables: Vec::new(),
        }
    }
}

impl Config {
    /// Whether an HTTP client has to say who it is.
    pub fn has_identity(&self) -> bool {
        self.token.is_some() || !self.callers.is_empty() || self.jwt.is_some()
    }

    /// The OAuth clients of all APIs and callers.
    pub fn oauth_clients(&self) -> impl Iterator<Item = &OAuth> {
        let of_apis = self.apis.values().flat_map(|api| api.auth.values());
        let all = of_apis.chain(self.callers.values().flat_map(|caller| caller.auth.values()));
        all.filter_map(|credential| if let Credential::OAuth(oauth) = credential { Some(&**oauth) } else { None })
    }
}

/// How operations reach the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Search above 60 tools or 100 KB of definitions, else direct
    Auto,
    /// One tool for each operation
    Direct,
    /// A few tools that find, describe and call the operations
    Search,
}

/// How tools are defined.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Tools {
    /// The longest name, from 16 to 64.
    pub max_name_length: usize,
    /// About how many characters of an operation's description are kept.
    pub description_length: usize,
    /// About how many bytes one tool's schema may take. Deeper parts are left open.
    pub schema_budget: usize,
    pub dialect: Dialect,
}

impl Default for Tools {
    fn default() -> Self {
        Self { max_name_length: 48, description_length: 500, schema_budget: 16_000, dialect: Dialect::Standard }
    }
}

/// The JSON Schema that tools are listed in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, clap::ValueEnum, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Dialect {
    /// JSON Schema 2020-12
    Standard,
    /// The subset that Gemini accepts
    Gemini,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Summarize {
    pub without_sampling: WithoutSampling,
}

/// What happens to an oversize result where the client cannot be asked for a summary.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum WithoutSampling {
    /// Log a warning, and trim.
    #[default]
    Warn,
    /// Trim.
    Drop,
    /// Fail the call.
    Error,
}
