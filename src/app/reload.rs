//! Keeps what is served in step with its files and URLs. An edit that does not load changes nothing.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use tokio::runtime::Handle;

use super::watch::Watcher;
use super::{StartError, changes, describe, describe_all};
use crate::call::{Current, Generation, State};
use crate::config::{Api, Config, Flags, Source};
use crate::openapi::{Description, Finding, Severity};
use crate::secrets::Secrets;

const POLL_INTERVAL: Duration = Duration::from_millis(400);
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const MAX_PAUSE: Duration = Duration::from_secs(60);

pub struct Reloader {
    flags: Flags,
    current: Current,
    watcher: Watcher,
    /// The files that have changed since the generation being served was read.
    stale: HashSet<PathBuf>,
    /// When each API's description was last asked for, by the API's name.
    fetched: HashMap<String, Instant>,
    /// Why a description's last refresh failed, by the API's name.
    unrefreshed: BTreeMap<String, String>,
    failure: Option<FailedReload>,
}

/// A reload is tried again, since it may lack what is not watched: a server, a folder, a file that is yet to come.
struct FailedReload {
    cause: String,
    at: Instant,
    pause: Duration,
}

#[derive(Debug, thiserror::Error)]
enum ReloadError {
    #[error(transparent)]
    Start(#[from] StartError),
    #[error(
        "the configuration names no caller any more, which would let anyone in; until a restart the earlier tokens work"
    )]
    DropsIdentity,
    #[error("the configuration has no `audit` any more; it takes a restart to stop the audit file")]
    DropsAudit,
    #[error("the configuration has no `http.tls` any more; it takes a restart to serve plain HTTP")]
    DropsTls,
    #[error("the configuration has no `lock` any more; it takes a restart to serve without one")]
    DropsLock,
}

impl Reloader {
    /// Loads the first generation.
    pub async fn start(flags: Flags) -> Result<Self, StartError> {
        let (mut watcher, state) = (Watcher::default(), Arc::<State>::default());
        let config = read_config(&flags, &mut watcher)?;
        let descriptions = describe_all(&config, &state.secrets).await?;
        watcher.watch(descriptions.iter().flat_map(|description| &description.files));
        let fetched = config.apis.keys().map(|name| (name.clone(), Instant::now())).collect();
        let generation = Generation::new(config, &descriptions, &state)?;
        generation.store().open_if_required().await?;
        watcher.watch(&generation.catalog().mappings.files);
        announce(&generation);
        let unrefreshed = generation.apis().iter().filter_map(|api| outage(&api.settings, &api.description)).collect();
        let reloader = Self {
            flags,
            current: Current::new(generation),
            watcher,
            stale: HashSet::default(),
            fetched,
            unrefreshed,
            failure: None,
        };
        state.reload_failures.store(Arc::new(reloader.failures()));
        Ok(reloader)
    }

    pub fn current(&self) -> Current {
        self.current.clone()
    }

    /// Goes on until it is dropped. Its work is done off the threads that serve calls.
    pub async fn run(mut self) {
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            let runtime = Handle::current();
            let polled = tokio::task::spawn_blocking(move || {
                self.poll(&runtime);
                crate::memory::trim(false);
                self
            });
            let Ok(reloader) = polled.await else { return };
            self = reloader;
        }
    }

    fn poll(&mut self, runtime: &Handle) {
        let serving = self.current.get();
        self.note_changes();
        let is_edited = !self.stale.is_empty() && self.failure.is_none();
        let is_due = is_edited || self.is_retry_due() || serving.config().apis.values().any(|api| self.is_due(api));
        if !is_due || !self.watcher.is_settled() {
            return;
        }
        let earlier = self.failure.take();
        let next = runtime.block_on(self.next(&serving));
        serving.state().metrics.count_reload(&next);
        match next {
            Ok(None) => {}
            Ok(Some(generation)) => {
                generation.secrets().age();
                self.watcher.watch(&generation.catalog().mappings.files);
                announce(&generation);
                if needs_restart(serving.config(), generation.config()) {
                    tracing::warn!("`http.listen` and `http.prefix` take effect at the next start");
                }
                self.current.replace(generation);
                changes::report(&serving, &self.current.get());
                tracing::info!("reloaded");
            }
            Err(error) => {
                let cause = serving.secrets().scrub(&error.to_string()).into_owned();
                if earlier.as_ref().is_none_or(|earlier| earlier.cause != cause) {
                    tracing::error!("not reloaded, so the earlier tools stay: {cause}");
                }
                let pause = earlier.map_or(FIRST_PAUSE, |earlier| MAX_PAUSE.min(earlier.pause * 2));
                self.failure = Some(FailedReload { cause, at: Instant::now(), pause });
            }
        }
        serving.state().reload_failures.store(Arc::new(self.failures()));
    }

    fn failures(&self) -> Vec<Finding> {
        let stays = |severity, place: &str, what, cause| {
            Finding::new(severity, place, format!("{what}, so the earlier tools stay: {cause}"))
        };
        let of_reload = self.failure.iter().map(|it| stays(Severity::Error, "reload", "not reloaded", &it.cause));
        let of_apis = self.unrefreshed.iter().map(|(api, cause)| stays(Severity::Warning, api, "not refreshed", cause));
        of_reload.chain(of_apis).collect()
    }

    fn note_changes(&mut self) {
        let changed = self.watcher.poll(Instant::now());
        if !changed.is_empty() {
            self.stale.extend(changed);
            self.failure = None;
        }
    }

    fn is_retry_due(&self) -> bool {
        self.failure.as_ref().is_some_and(|failure| failure.at.elapsed() >= failure.pause)
    }

    fn is_due(&self, api: &Api) -> bool {
        api.spec_url().is_some() && self.fetched.get(&api.name).is_none_or(|at| at.elapsed() >= api.refresh)
    }

    /// `None` where all is as it was, or a file has changed again while it was read.
    async fn next(&mut self, serving: &Generation) -> Result<Option<Generation>, ReloadError> {
        let due: Vec<_> = serving.config().apis.values().filter(|api| self.is_due(api)).map(|api| &api.name).collect();
        self.fetched.extend(due.iter().map(|name| ((*name).clone(), Instant::now())));
        let config = read_config(&self.flags, &mut self.watcher)?;
        check_guards_stay(serving.config(), &config)?;
        self.unrefreshed.retain(|api, _| config.apis.contains_key(api));
        let mut descriptions = Vec::new();
        for api in config.apis.values() {
            self.fetched.entry(api.name.clone()).or_insert_with(Instant::now);
            let description = match self.unchanged(api, serving) {
                Some(known) if due.contains(&&api.name) => self.refreshed(known, &config, api, serving.secrets()).await,
                Some(known) => known,
                None => self.describe(&config, api, serving.secrets()).await?,
            };
            self.watcher.watch(&description.files);
            descriptions.push(description);
        }
        if self.stale.is_empty()
            && descriptions.iter().map(Arc::as_ptr).eq(serving.apis().iter().map(|api| Arc::as_ptr(&api.description)))
        {
            return Ok(None);
        }
        self.note_changes();
        if !self.watcher.is_settled() {
            return Ok(None);
        }
        let generation = Generation::new(config, &descriptions, serving.state()).map_err(StartError::from)?;
        generation.store().open_if_required().await.map_err(StartError::from)?;
        self.stale.clear();
        Ok(Some(generation))
    }

    async fn refreshed(
        &mut self,
        known: Arc<Description>,
        config: &Config,
        api: &Api,
        secrets: &Secrets,
    ) -> Arc<Description> {
        match self.describe(config, api, secrets).await {
            Ok(fresh) if fresh.fingerprint != known.fingerprint => fresh,
            Ok(_) => known,
            Err(error) => {
                tracing::warn!("the description was not refreshed, so the earlier tools stay: {error}");
                self.unrefreshed.insert(api.name.clone(), error.to_string());
                known
            }
        }
    }

    async fn describe(
        &mut self,
        config: &Config,
        api: &Api,
        secrets: &Secrets,
    ) -> Result<Arc<Description>, StartError> {
        let description = describe(config, api, secrets).await?;
        self.unrefreshed.remove(&api.name);
        self.unrefreshed.extend(outage(api, &description));
        Ok(description)
    }

    /// A change of policy must not wait for a description's server, so what has not changed is not read again.
    fn unchanged(&self, api: &Api, serving: &Generation) -> Option<Arc<Description>> {
        let earlier = serving.config().apis.get(&api.name)?;
        let description = &serving.api(earlier.id).description;
        let is_same = (&api.spec, &api.overlays, &api.reference_origins)
            == (&earlier.spec, &earlier.overlays, &earlier.reference_origins);
        // Without a `spec`, it is a workflow that says where the description is.
        let naming = if api.spec.is_none() { &api.mappings[..] } else { &[] };
        let is_stale = description.files.iter().chain(naming).any(|file| self.stale.contains(file));
        (is_same && !is_stale && (naming.is_empty() || naming == earlier.mappings)).then(|| Arc::clone(description))
    }
}

fn outage(api: &Api, description: &Description) -> Option<(String, String)> {
    Some((api.name.clone(), description.outage.clone()?))
}

fn read_config(flags: &Flags, watcher: &mut Watcher) -> Result<Config, StartError> {
    watcher.watch(&flags.config);
    let config = Config::load(flags)?;
    watcher.watch(&config.sources);
    watcher.watch(config.http.tls.iter().flat_map(|tls| tls.key.iter().chain([&tls.cert])));
    for api in config.apis.values() {
        if let Some(Source::File(spec)) = &api.spec {
            watcher.watch([spec]);
        }
        watcher.watch(
            api.overlays
                .iter()
                .chain(&api.mappings)
                .chain([&api.tls.ca, &api.tls.cert, &api.tls.key].into_iter().flatten()),
        );
    }
    Ok(config)
}

/// A file that was cut short lacks just such settings, and looks no different from one that was meant so.
fn check_guards_stay(before: &Config, after: &Config) -> Result<(), ReloadError> {
    if before.has_identity() && !after.has_identity() {
        Err(ReloadError::DropsIdentity)
    } else if before.audit.is_some() && after.audit.is_none() {
        Err(ReloadError::DropsAudit)
    } else if before.http.tls.is_some() && after.http.tls.is_none() {
        Err(ReloadError::DropsTls)
    } else if before.lock.is_some() && after.lock.is_none() {
        Err(ReloadError::DropsLock)
    } else {
        Ok(())
    }
}

fn needs_restart(before: &Config, after: &Config) -> bool {
    (before.http.listen, &before.http.prefix) != (after.http.listen, &after.http.prefix)
}

/// Logs what is served, and the most severe findings. A real description can have thousands of findings.
fn announce(generation: &Generation) {
    const MAX_LOGGED: usize = 8;
    let mut findings: Vec<&Finding> =
        generation.findings().filter(|finding| finding.severity <= Severity::Warning).collect();
    findings.sort_by_key(|finding| finding.severity);
    for finding in findings.iter().take(MAX_LOGGED) {
        tracing::warn!("{}", generation.secrets().scrub(&finding.to_string()));
    }
    if findings.len() > MAX_LOGGED {
        tracing::warn!("`tollbridge check` lists {} more findings", findings.len() - MAX_LOGGED);
    }
    for api in generation.apis() {
        let (name, upstream) = (&api.settings.name, &api.upstream);
        let tools = generation.catalog().tools.iter().filter(|tool| tool.api == api.settings.id).count();
        let address =
            upstream.base_url().map(|url| format!(" at {}{}", url.origin().ascii_serialization(), url.path()));
        tracing::info!("{name}: serving {tools} tools{}", generation.secrets().scrub(&address.unwrap_or_default()));
    }
}
