//! Loads tools to be looked at, not called.

use std::sync::Arc;

use super::{StartError, describe_all};
use crate::call::{Api, Generation, GenerationError, State};
use crate::config::{Config, Flags};
use crate::openapi::{Finding, Severity};
use crate::upstream::{ServerError, UpstreamError};

/// Stands in for a server that is not known. RFC 6761 keeps the name from ever resolving.
const NOWHERE: &str = "http://unknown.invalid/nowhere";

pub struct Inspection {
    pub generation: Generation,
    /// What would keep `serve` from starting.
    pub obstacles: Vec<Finding>,
}

/// Like a start, but it needs no server and touches no audit file.
pub async fn inspect(flags: &Flags) -> Result<Inspection, StartError> {
    let (mut config, state) = (Config { audit: None, ..Config::load(flags)? }, Arc::<State>::default());
    let descriptions = describe_all(&config, &state.secrets).await?;
    let mut obstacles = Vec::new();
    for (api, description) in config.apis.clone().into_values().zip(&descriptions) {
        let Err(GenerationError::Upstream(UpstreamError::Server(error))) = Api::new(&config, &api, description, &state)
        else {
            continue;
        };
        // A description may leave its server to whoever serves it. A configuration has to say.
        let is_left_open = matches!(error, ServerError::Missing | ServerError::Incomplete(_)) && flags.config.is_none();
        let severity = if is_left_open { Severity::Warning } else { Severity::Error };
        let place = if config.apis.len() > 1 { format!("servers of `{}`", api.name) } else { "servers".to_owned() };
        obstacles.push(Finding::new(severity, place, error.to_string()));
        config.apis.entry(api.name).and_modify(|api| api.base_url = NOWHERE.parse().ok());
    }
    Ok(Inspection { generation: Generation::new(config, descriptions, &state, None)?, obstacles })
}
