//! Wires the parts together from a configuration, and reloads them.

mod bridge;
mod changes;
mod reload;
mod source;
mod watch;

use std::sync::Arc;

pub use self::bridge::{Bridge, Builder, Error, ErrorKind, Reply};
pub use self::reload::Reloader;
use crate::call::{self, Generation, GenerationError, State};
use crate::config::{Api, Config, ConfigError, Flags};
use crate::mapping;
use crate::openapi::{Description, Finding, LoadError, Severity};
use crate::secrets::Secrets;
use crate::store::StoreError;
use crate::upstream::{ServerError, UpstreamError};

/// Stands in for a server that is not known. RFC 6761 keeps the name from ever resolving.
const UNKNOWN_SERVER: &str = "http://unknown.invalid/nowhere";

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Load(#[from] LoadError),
    #[error(transparent)]
    Generation(#[from] GenerationError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// What a configuration serves, read once.
pub async fn load(config: Config) -> Result<Generation, StartError> {
    let state = Arc::<State>::default();
    let descriptions = describe_all(&config, &state.secrets).await?;
    Ok(Generation::new(config, &descriptions, &state)?)
}

pub async fn describe_all(config: &Config, secrets: &Secrets) -> Result<Vec<Arc<Description>>, StartError> {
    let loading = config.apis.values().map(|api| describe(config, api, secrets));
    futures_util::future::try_join_all(loading).await
}

/// An API that has only mappings has an empty description, unless a workflow among them names its own.
async fn describe(config: &Config, api: &Api, secrets: &Secrets) -> Result<Arc<Description>, StartError> {
    let spec = api.spec.clone().or_else(|| api.mappings.iter().find_map(|path| mapping::described_at(path)));
    let Some(spec) = spec else { return Ok(Arc::default()) };
    Ok(Arc::new(source::describe(&spec, api, &config.limits, secrets).await?))
}

pub struct Inspection {
    pub generation: Generation,
    /// What would keep `serve` from starting.
    pub obstacles: Vec<Finding>,
}

/// Like a start, but it needs no server and touches no audit file.
pub async fn inspect(flags: &Flags) -> Result<Inspection, StartError> {
    inspect_config(Config::load(flags)?, flags).await
}

pub async fn inspect_config(config: Config, flags: &Flags) -> Result<Inspection, StartError> {
    let (mut config, state) = (Config { audit: None, ..config }, Arc::<State>::default());
    let descriptions = describe_all(&config, &state.secrets).await?;
    let mut obstacles = Vec::new();
    for (api, description) in config.apis.clone().into_values().zip(&descriptions) {
        let Err(GenerationError::Upstream(UpstreamError::Server(error))) =
            call::Api::new(&config, &api, description, &state)
        else {
            continue;
        };
        // A description may leave its server to whoever serves it. A configuration has to say.
        let is_left_open = matches!(error, ServerError::Missing | ServerError::Incomplete(_)) && flags.config.is_none();
        let severity = if is_left_open { Severity::Warning } else { Severity::Error };
        let place = if config.apis.len() > 1 { format!("servers of `{}`", api.name) } else { "servers".to_owned() };
        obstacles.push(Finding::new(severity, place, error.to_string()));
        config.apis.entry(api.name).and_modify(|api| api.base_url = UNKNOWN_SERVER.parse().ok());
    }
    Ok(Inspection { generation: Generation::new(config, &descriptions, &state)?, obstacles })
}
