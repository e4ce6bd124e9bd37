//! The configuration file as the user wrote it. Doc comments here become the help that editors show.

use std::path::{Path, PathBuf};
use std::time::Duration;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::api::ApiSection;
use super::{
    Audit, Caller, Credential, FileError, Http, Jwt, Limits, Mask, Rule, Secret, Selector, Setting, SettingError,
    SignIn, Source, StoreLocation, file, gate, value, yaml,
};

/// A tollbridge configuration. Paths are relative to the file, and `${NAME}` reads the environment.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Config")]
pub struct ConfigFile {
    /// The version of this format: 1.
    #[schemars(with = "u32", extend("default" = 1))]
    pub version: Option<u32>,
    /// The services, by name. With several, each tool's name starts with its API's.
    pub apis: IndexMap<String, ApiSection>,
    /// Who may connect over HTTP with a token of their own, by name.
    pub callers: IndexMap<String, Caller>,
    /// Admits callers who hold a JWT from this issuer, or from one of several.
    #[serde(deserialize_with = "gate::issuers")]
    #[schemars(schema_with = "value::one_or_more_schema::<Jwt>")]
    pub jwt: Vec<Jwt>,
    pub sign_in: Option<SignIn>,
    pub limits: Limits,
    /// Calls that a person has to approve.
    pub confirm: Vec<Selector>,
    /// Conditions on the arguments of every caller's calls.
    pub rules: Vec<Rule>,
    /// What is masked in every caller's replies.
    pub mask: Mask,
    /// The file that `tollbridge lock` writes. A tool that is not in it, or differs, is withheld.
    #[serde(deserialize_with = "value::optional")]
    pub lock: Option<PathBuf>,
    /// Signs approvals and encrypts the store, which needs 32 characters or more. Replicas share it.
    pub state_key: Option<Secret>,
    /// Keys that are being rotated out or in. They decrypt and verify, and nothing new is made with them.
    pub old_state_keys: Vec<Secret>,
    /// Where what outlives a process is kept: a file, or a Redis that replicas share. By default in the state folder.
    pub store: Option<StoreLocation>,
    /// The audit file. Without one, each call is a line on standard error.
    #[serde(deserialize_with = "gate::audit")]
    #[schemars(schema_with = "gate::audit_schema")]
    pub audit: Option<Audit>,
    #[serde(deserialize_with = "value::optional")]
    #[schemars(with = "Mode")]
    pub mode: Option<Mode>,
    /// Adds `outputSchema` to tools and `structuredContent` to results.
    pub structured: bool,
    /// Adds `run_read_script` and `run_write_script`.
    pub scripts: bool,
    pub tools: Tools,
    /// The most UTF-8 bytes of a result. A larger one is trimmed and kept.
    #[serde(deserialize_with = "value::optional")]
    #[schemars(with = "usize", extend("default" = 48_000))]
    pub result_budget: Option<usize>,
    /// Asks the client's model to summarise a result that is over the budget.
    pub summarize: Option<Summarize>,
    /// A folder that the model may upload from and save replies in. Over HTTP each caller has its own within it.
    #[serde(deserialize_with = "value::optional")]
    pub files: Option<PathBuf>,
    pub http: Http,
    /// How long calls in flight may go on after a request to stop.
    #[serde(deserialize_with = "value::optional")]
    #[schemars(with = "String", extend("default" = "30s"))]
    pub shutdown_grace: Option<Duration>,
}

impl ConfigFile {
    pub fn read(path: &Path) -> Result<Self, FileError> {
        Self::parse(&file::read_text(path)?, path)
    }

    /// The text of the file at `path`, whose folder its own paths start from.
    pub(super) fn parse(text: &str, path: &Path) -> Result<Self, FileError> {
        let mut written = yaml::parse::<Option<Self>>(text, path)?.unwrap_or_default();
        let folder = path.parent().unwrap_or(Path::new(""));
        for file in written.paths() {
            *file = folder.join(&file);
        }
        Ok(written)
    }

    fn paths(&mut self) -> Vec<&mut PathBuf> {
        let mut paths: Vec<_> = self.audit.iter_mut().map(|audit| &mut audit.file).collect();
        paths.extend(self.jwt.iter_mut().flat_map(|jwt| &mut jwt.ca));
        paths.extend(self.sign_in.iter_mut().flat_map(|sign_in| &mut sign_in.ca));
        paths.extend(&mut self.files);
        paths.extend(&mut self.lock);
        paths.extend(self.http.tls.iter_mut().flat_map(|tls| tls.key.iter_mut().chain([&mut tls.cert])));
        if let Some(StoreLocation::File(path)) = &mut self.store {
            paths.push(path);
        }
        let mut credentials: Vec<_> = self.callers.values_mut().flat_map(|caller| caller.auth.values_mut()).collect();
        for api in self.apis.values_mut() {
            if let Some(Source::File(path)) = &mut api.spec {
                paths.push(path);
            }
            paths.extend(api.overlays.iter_mut().chain(&mut api.mappings));
            paths.extend([&mut api.socket, &mut api.tls.ca, &mut api.tls.cert, &mut api.tls.key].into_iter().flatten());
            credentials.extend(api.auth.values_mut());
        }
        paths.extend(credentials.into_iter().filter_map(|credential| match credential {
            Credential::File { path, .. } => Some(path),
            // A bare name is looked for on the PATH.
            Credential::Command(command) if command.program.components().count() > 1 => Some(&mut command.program),
            _ => None,
        }));
        paths
    }
}

/// How operations reach the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, JsonSchema)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Search above 60 tools or 100 KB of definitions, else direct
    Auto,
    /// One tool for each operation
    Direct,
    /// A few tools that find, describe and call the operations
    Search,
}

impl Setting for Mode {
    fn parse(text: &str) -> Result<Self, SettingError> {
        match &*text.to_ascii_lowercase() {
            "auto" => Ok(Self::Auto),
            "direct" => Ok(Self::Direct),
            "search" => Ok(Self::Search),
            _ => Err(SettingError::malformed(text, "auto, direct or search")),
        }
    }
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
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
