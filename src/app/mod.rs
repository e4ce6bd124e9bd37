//! Wires the parts together from a configuration, and reloads them.

mod bridge;
mod inspect;
mod reload;
mod source;
mod stamps;

use std::sync::Arc;

pub use self::bridge::{Bridge, Error};

pub use self::inspect::{Inspection, inspect};
pub use self::reload::Reloader;
use crate::call::{Generation, GenerationError, State};
use crate::config::{Api, Config, ConfigError};
use crate::mapping;
use crate::openapi::{Description, LoadError};
use crate::secrets::Secrets;

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Load(#[from] LoadError),
    #[error(transparent)]
    Generation(#[from] GenerationError),
}

/// What a configuration serves, read once.
pub async fn load(config: Config) -> Result<Generation, StartError> {
    let state = Arc::<State>::default();
    let descriptions = describe_all(&config, &state.secrets).await?;
    Ok(Generation::new(config, descriptions, &state, None)?)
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
