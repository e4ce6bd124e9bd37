//! All that one configuration serves, and the place where a reload swaps it for the next.

use std::sync::{Arc, Mutex, PoisonError, Weak};

use arc_swap::ArcSwap;
use rustls::ServerConfig;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::execute::BasePathHints;
use super::{Client, State};
use crate::audit::{Audit, AuditFileError};
use crate::catalog::{Catalog, CatalogError};
use crate::config::{self, ApiId, Config};
use crate::credentials::{Credentials, SetupError};
use crate::files::FolderError;
use crate::gate::{self, Caller, Change, Gate, GateError, Lock};
use crate::identity::{Identity, IdentityError};
use crate::memory::{Reservation, Share};
use crate::openapi::{Description, Finding, Operation, Parameter};
use crate::reply::Shaper;
use crate::secrets::Secrets;
use crate::store::{Store, StoreError};
use crate::upstream::{ClientError, Upstream, UpstreamError, server_config};

/// A description, its tools, their validators and the search index, for each byte of its text.
const MEMORY_FOR_A_BYTE: usize = 3;

/// It never changes, and a call ends on the generation that it began on.
pub struct Generation {
    config: Config,
    apis: Vec<Api>,
    catalog: Arc<Catalog>,
    withheld: Vec<Change>,
    identity: Identity,
    gate: Gate,
    audit: Audit,
    shaper: Shaper,
    store: Store,
    tls: Option<Arc<ServerConfig>>,
    state: Arc<State>,
    memory: Reservation,
    evicted: CancellationToken,
}

/// One service: what is known of it, and the way to it.
pub struct Api {
    pub settings: config::Api,
    pub description: Arc<Description>,
    pub upstream: Upstream,
    pub credentials: Credentials,
    /// Whether some operation takes `If-Match`, so that the model has a use for a reply's `ETag`.
    pub takes_etags: bool,
    pub base_path_hints: BasePathHints,
    is_introduced: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum GenerationError {
    #[error(transparent)]
    Credentials(#[from] SetupError),
    #[error(transparent)]
    Upstream(#[from] UpstreamError),
    #[error(transparent)]
    Catalog(#[from] CatalogError),
    #[error(transparent)]
    Identity(#[from] IdentityError),
    #[error(transparent)]
    Gate(#[from] GateError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Tls(ClientError),
    #[error(transparent)]
    Folder(#[from] FolderError),
    #[error(transparent)]
    Audit(#[from] AuditFileError),
    #[error("`scripts` needs the tollbridge program to run them in; name it with `Builder::scripts`")]
    NoScriptEngine,
    #[error("API `{0}`: {1}")]
    InApi(String, Box<Self>),
}

impl Generation {
    /// `descriptions` are in the order of the configuration's `apis`.
    pub fn new(config: Config, descriptions: &[Arc<Description>], state: &Arc<State>) -> Result<Self, GenerationError> {
        super::files::check_folder(&config)?;
        if config.scripts && config.script_engine.is_none() {
            return Err(GenerationError::NoScriptEngine);
        }
        let store = state.store.get(&config, &state.secrets)?;
        let apis = config.apis.values().zip(descriptions).map(|(api, description)| {
            Api::new(&config, api, description, state).map_err(|error| {
                if config.apis.len() > 1 { GenerationError::InApi(api.name.clone(), error.into()) } else { error }
            })
        });
        let mut apis = apis.collect::<Result<Vec<_>, _>>()?;
        let fills = |api: ApiId, operation: &Operation, parameter: &Parameter| {
            apis[api].credentials.fills(operation, parameter) || apis[api].upstream.fills(parameter)
        };
        let mut catalog = Catalog::new(&config, descriptions, &fills)?;
        let withheld = gate::withhold(&config, descriptions, &mut catalog, &state.gate)?;
        for api in apis.iter_mut().filter(|_| !withheld.is_empty()) {
            let name = Lock::introduction_name(&config, api.settings.id);
            api.is_introduced = withheld.iter().all(|change| change.name != name);
        }

        let gate = Gate::new(&config, &catalog, &state.secrets, &store, &state.gate)?;
        let credentials: Vec<_> = apis.iter().map(|api| &api.credentials).collect();
        let identity = Identity::new(&config, &credentials, &store, &state.secrets, &state.identity, &state.metrics)?;
        let audit = Audit::new(&config, &state.secrets, &state.audit, &state.metrics)?;

        let tls = config.http.tls.as_ref().map(server_config).transpose().map_err(GenerationError::Tls)?;
        let shaper = Shaper::new(&config, &state.kept).drawing_on(&state.memory.share(None));
        let memory = claim_memory(&config, descriptions, state);

        Ok(Self {
            config,
            apis,
            catalog: Arc::new(catalog),
            withheld,
            identity,
            gate,
            audit,
            shaper,
            store,
            tls,
            state: Arc::clone(state),
            memory,
            evicted: CancellationToken::new(),
        })
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn apis(&self) -> &[Api] {
        &self.apis
    }

    /// The API of one of this generation's tools or endpoints.
    pub fn api(&self, id: ApiId) -> &Api {
        &self.apis[id]
    }

    pub fn catalog(&self) -> &Arc<Catalog> {
        &self.catalog
    }

    /// What is not served since it is new or has changed. Each is a finding too.
    pub fn withheld(&self) -> &[Change] {
        &self.withheld
    }

    /// Of what it serves.
    pub fn lock(&self) -> Lock {
        let introduced = self.apis.iter().filter_map(|api| Some((api.settings.id, api.introduction()?)));
        Lock::of(&self.config, &self.catalog, introduced)
    }

    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    pub fn audit(&self) -> &Audit {
        &self.audit
    }

    pub fn gate(&self) -> &Gate {
        &self.gate
    }

    pub fn shaper(&self) -> &Shaper {
        &self.shaper
    }

    /// With the result budget of this client.
    pub fn shaper_for(&self, client: &dyn Client) -> Shaper {
        self.shaper.with_budget(self.config.result_budget_for(client.result_limit()))
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// What `http.tls` names, as its files were when this generation was loaded.
    pub fn tls(&self) -> Option<&Arc<ServerConfig>> {
        self.tls.as_ref()
    }

    pub fn state(&self) -> &Arc<State> {
        &self.state
    }

    /// What one message of this caller draws on. Where there can be no other caller, it may take everything.
    pub fn share_of(&self, caller: &Caller) -> Share {
        let is_only_token = caller.via() == Some("token")
            && self.config.callers.is_empty()
            && self.config.jwt.is_empty()
            && self.config.sign_in.is_none();
        self.state.memory.share((caller.via().is_some() && !is_only_token).then(|| caller.share_account()))
    }

    /// Ends when the calls that still use this generation have to stop.
    pub(super) async fn evicted(&self) {
        self.evicted.cancelled().await;
    }

    pub fn secrets(&self) -> &Secrets {
        &self.state.secrets
    }

    /// Whether clients get the tools of search mode in place of the catalog's.
    pub fn is_searched(&self) -> bool {
        self.catalog.is_searched(self.config.mode)
    }

    /// What was skipped or repaired on the way to these tools.
    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        let of_descriptions = self.apis.iter().flat_map(|api| &api.description.findings);
        let of_settings =
            self.apis.iter().flat_map(|api| api.upstream.findings().iter().chain(api.credentials.findings()));
        of_descriptions.chain(&self.catalog.findings).chain(of_settings)
    }
}

/// Puts `limits.memory` into force, and counts the tools against it. They are served even where they do not fit.
fn claim_memory(config: &Config, descriptions: &[Arc<Description>], state: &State) -> Reservation {
    state.memory.set_limit(config.limits.memory(), config.limits.kept_capacity());
    let size = descriptions.iter().map(|description| description.size).sum::<usize>().saturating_mul(MEMORY_FOR_A_BYTE);
    let most = state.memory.usage().1 / 2;
    if size > most {
        tracing::warn!("the descriptions take about {} MiB, which is too much for limits.memory to hold", size >> 20);
    }
    state.memory.share(None).charge(size.min(most))
}

impl Api {
    /// The description, for what it says of the API as a whole, unless the lock withholds that.
    pub fn introduction(&self) -> Option<&Description> {
        self.is_introduced.then_some(&*self.description)
    }

    pub fn new(
        config: &Config,
        settings: &config::Api,
        description: &Arc<Description>,
        state: &State,
    ) -> Result<Self, GenerationError> {
        let credentials = Credentials::new(config, settings, description, &state.secrets, &state.credentials)
            .map_err(|error| error.into_upstream().map_or_else(GenerationError::from, GenerationError::from))?;
        let upstream = Upstream::new(settings, description, &config.limits, credentials.any(), &state.destinations)?;
        let mut parameters = description.operations.iter().flat_map(|operation| &operation.parameters);
        let takes_etags = parameters.any(|parameter| parameter.name.eq_ignore_ascii_case("if-match"));
        Ok(Self {
            settings: settings.clone(),
            description: Arc::clone(description),
            upstream,
            credentials,
            takes_etags,
            base_path_hints: BasePathHints::default(),
            is_introduced: true,
        })
    }
}

/// The generation being served. Clones share it.
#[derive(Clone)]
pub struct Current(Arc<Shared>);

struct Shared {
    generation: ArcSwap<Generation>,
    changes: watch::Sender<()>,
    /// Those that were replaced, the latest first. Slow calls keep them alive.
    retired: Mutex<Vec<Weak<Generation>>>,
}

impl Current {
    pub fn new(generation: Generation) -> Self {
        Self(Arc::new(Shared {
            generation: ArcSwap::from_pointee(generation),
            changes: watch::Sender::new(()),
            retired: Mutex::default(),
        }))
    }

    pub fn get(&self) -> Arc<Generation> {
        self.0.generation.load_full()
    }

    pub fn replace(&self, generation: Generation) {
        let allowance = generation.config.limits.memory() / 8;
        let replaced = self.0.generation.swap(Arc::new(generation));
        self.0.changes.send_replace(());
        self.retire(&replaced, allowance);
    }

    /// The generation just replaced may finish its calls, and so may earlier ones that fit the allowance beside it.
    fn retire(&self, replaced: &Arc<Generation>, allowance: usize) {
        let mut retired = self.0.retired.lock().unwrap_or_else(PoisonError::into_inner);
        let mut held = replaced.memory.size();
        retired.retain(|earlier| {
            let Some(earlier) = earlier.upgrade() else { return false };
            held += earlier.memory.size();
            if held > allowance {
                tracing::warn!("stopping the calls that began several reloads ago, to stay within limits.memory");
                earlier.evicted.cancel();
            }
            held <= allowance
        });
        retired.insert(0, Arc::downgrade(replaced));
    }

    /// Waits until another generation than `known` is being served, and returns that.
    pub async fn after(&self, known: &Arc<Generation>) -> Arc<Generation> {
        let mut changes = self.0.changes.subscribe();
        // The sender lives as long as `self`, so the wait cannot fail.
        _ = changes.wait_for(|()| !Arc::ptr_eq(&self.get(), known)).await;
        self.get()
    }
}
