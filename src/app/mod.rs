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
use crate::call::{Link, Service};
use crate::catalog::{Catalog, CatalogError};
use crate::config::{Api, Config, ConfigError};
use crate::credentials::{CredentialError, Credentials};
use crate::gate::{Gate, GateError};
use crate::mapping;
use crate::openapi::{Description, LoadError, Operation, Parameter};
use crate::reply::Shaper;
use crate::secrets::Secrets;
use crate::upstream::{Upstream, UpstreamError};

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Load(#[from] LoadError),
    #[error(transparent)]
    Credentials(#[from] CredentialError),
    #[error(transparent)]
    Upstream(#[from] UpstreamError),
    #[error(transparent)]
    Catalog(#[from] CatalogError),
    #[error(transparent)]
    Gate(#[from] GateError),
    #[error("API `{0}`: {1}")]
    InApi(String, Box<Self>),
}

/// What a configuration serves, read once.
pub async fn load(config: Config) -> Result<Service, StartError> {
    let secrets = Secrets::default();
    let descriptions = describe_all(&config, &secrets).await?;
    assemble(config, descriptions, secrets, None)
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

/// `previous` hands on what outlives a reload: tokens, spent quota, kept results and the audit file.
pub fn assemble(
    config: Config,
    descriptions: Vec<Arc<Description>>,
    secrets: Secrets,
    previous: Option<&Service>,
) -> Result<Service, StartError> {
    let links = config.apis.values().zip(&descriptions).map(|(api, description)| {
        let earlier = previous.and_then(|service| service.links.get(service.config.apis.get_index_of(&api.name)?));
        link(&config, api, description, &secrets, earlier).map_err(|error| {
            if config.apis.len() > 1 { StartError::InApi(api.name.clone(), error.into()) } else { error }
        })
    });
    let links = links.collect::<Result<Vec<_>, _>>()?;
    let fills = |api: usize, operation: &Operation, parameter: &Parameter| {
        links
            .get(api)
            .is_some_and(|link| link.credentials.fills(operation, parameter) || link.upstream.fills(parameter))
    };
    let catalog = Catalog::new(&config, descriptions, &fills)?;
    let gate = Gate::new(&config, &catalog.attributes(), &secrets, previous.map(|service| &service.gate))?;
    let shaper = Shaper::new(&config, previous.map(|service| &service.shaper));
    let summaries = previous.map(|service| Arc::clone(&service.summaries)).unwrap_or_default();
    let generation = previous.map_or(0, |service| service.generation + 1);
    Ok(Service { generation, config, catalog: Arc::new(catalog), gate, links, shaper, summaries, secrets })
}

fn link(
    config: &Config,
    api: &Api,
    description: &Description,
    secrets: &Secrets,
    earlier: Option<&Link>,
) -> Result<Link, StartError> {
    let credentials = Credentials::new(config, api, description, secrets, earlier.map(|link| &link.credentials))?;
    let upstream =
        Upstream::new(api, description, &config.limits, credentials.any(), earlier.map(|link| &link.upstream))?;
    let mut parameters = description.operations.iter().flat_map(|operation| &operation.parameters);
    let takes_etags = parameters.any(|parameter| parameter.name.eq_ignore_ascii_case("if-match"));
    Ok(Link { upstream, credentials, takes_etags })
}
