//! What the user wrote ([`ConfigFile`], [`Flags`] and the environment), and the checked [`Config`] that comes of it.

mod api;
mod credential;
pub mod file;
mod flags;
mod format;
mod gate;
mod http;
mod limits;
mod load;
mod rules;
mod selector;
mod setting;
mod sign_in;
mod store;
mod value;
pub mod variables;
pub mod yaml;

use std::path::PathBuf;
use std::time::Duration;

use indexmap::IndexMap;

pub use self::api::{Api, ApiId, Tls};
pub use self::credential::{Aws, Command, Credential, Grant, Login, OAuth, User};
pub use self::file::FileError;
pub use self::flags::{Flags, HttpFlags};
pub use self::format::{ConfigFile, Dialect, Mode, Summarize, Tools, WithoutSampling};
pub use self::gate::{Audit, Caller, Jwt, Role};
pub use self::http::{Http, ServerTls};
pub use self::limits::Limits;
pub use self::load::ConfigError;
pub use self::rules::{Mask, Otherwise, Rule};
pub use self::selector::{Effect, Selector, ToolAttributes, UnmatchedSelector};
pub use self::setting::{Rate, Secret, Setting, SettingError, Source};
pub use self::sign_in::SignIn;
pub use self::store::StoreLocation;
pub use self::variables::{VariableError, variable};

/// The settings in force, as [`Config::load`] checked them. [`ConfigFile`] explains the fields that they share.
#[derive(Clone, Debug)]
pub struct Config {
    pub apis: IndexMap<String, Api>,
    pub callers: IndexMap<String, Caller>,
    pub jwt: Vec<Jwt>,
    pub sign_in: Option<SignIn>,
    pub limits: Limits,
    pub confirm: Vec<Selector>,
    pub rules: Vec<Rule>,
    pub mask: Mask,
    pub lock: Option<PathBuf>,
    pub state_key: Option<Secret>,
    pub old_state_keys: Vec<Secret>,
    pub store: Option<StoreLocation>,
    pub audit: Option<Audit>,
    pub mode: Mode,
    pub structured: bool,
    pub scripts: bool,
    /// The `tollbridge` program in which scripts run.
    pub script_engine: Option<PathBuf>,
    pub tools: Tools,
    /// As the operator set it. See [`Self::result_budget_for`].
    pub result_budget: Option<usize>,
    pub summarize: Option<Summarize>,
    pub files: Option<PathBuf>,
    pub http: Http,
    pub shutdown_grace: Duration,
    /// `TOLLBRIDGE_TOKEN`: the one token of a server without named callers.
    pub token: Option<Secret>,
    /// `--include`, which holds for all the APIs together.
    pub include: Vec<Selector>,
    /// `--exclude`, likewise.
    pub exclude: Vec<Selector>,
    /// The configuration file, for errors and records that point into it. Empty where there is none.
    pub file: PathBuf,
    /// The files that this value was read from.
    pub sources: Vec<PathBuf>,
    /// The variables that the file refers to.
    pub variables: Vec<String>,
}

impl Config {
    pub fn api(&self, id: ApiId) -> &Api {
        &self.apis[id.0]
    }

    /// The operator's budget holds for every client. The default gives way to a client that would cut a result.
    pub fn result_budget_for(&self, client_limit: Option<usize>) -> usize {
        const DEFAULT: usize = 48_000;
        self.result_budget.or(client_limit).unwrap_or(DEFAULT)
    }

    /// Whether a store is named, or needed anyway.
    pub fn has_store(&self) -> bool {
        self.store.is_some() || self.sign_in.is_some()
    }

    /// Whether an HTTP client has to say who it is.
    pub fn has_identity(&self) -> bool {
        self.token.is_some() || !self.callers.is_empty() || !self.jwt.is_empty() || self.sign_in.is_some()
    }

    /// Whether a credential logs in to this API by this operation.
    pub fn logs_in_by(&self, api: &Api, tool: &ToolAttributes) -> bool {
        let of_callers = self.callers.values().flat_map(|caller| caller.auth.values());
        let mut all = api.auth.values().chain(&api.user_variables).chain(of_callers);
        all.any(|credential| matches!(credential, Credential::Login(login) if login.is_by(tool)))
    }

    /// The OAuth clients of all APIs and callers.
    pub fn oauth_clients(&self) -> impl Iterator<Item = &OAuth> {
        let of_apis = self.apis.values().flat_map(|api| api.auth.values());
        let all = of_apis.chain(self.callers.values().flat_map(|caller| caller.auth.values()));
        all.filter_map(|credential| if let Credential::OAuth(oauth) = credential { Some(&**oauth) } else { None })
    }
}
