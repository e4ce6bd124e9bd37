//! Keeps what is served in step with its files and URLs. An edit that does not load changes nothing.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use tokio::runtime::Handle;

use super::stamps::Stamps;
use super::{StartError, describe, describe_all};
use crate::call::{Current, Generation, State};
use crate::config::{Api, Config, Flags, Source};
use crate::openapi::{Description, Finding, Severity};
use crate::secrets::Secrets;

const LOOK_EVERY: Duration = Duration::from_millis(400);
/// An editor may empty a file before it writes it, and a tool may write several.
const SETTLE: Duration = Duration::from_millis(50);
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

pub struct Reloader {
    flags: Flags,
    current: Current,
    stamps: Stamps,
    /// The files that have changed since the generation being served was read.
    stale: HashSet<PathBuf>,
    /// When each API's description was last asked for, by the API's name.
    fetched: HashMap<String, Instant>,
    failure: Option<Failure>,
}

/// A reload is tried again, since it may lack what is not watched: a server, a folder, a file that is yet to come.
struct Failure {
    cause: String,
    at: Instant,
    pause: Duration,
}

impl Reloader {
    /// Loads the first generation.
    pub async fn start(flags: Flags) -> Result<Self, StartError> {
        let (mut stamps, state) = (Stamps::default(), Arc::<State>::default());
        let config = read_config(&flags, &mut stamps)?;
        let descriptions = describe_all(&config, &state.secrets).await?;
        stamps.watch(descriptions.iter().flat_map(|description| &description.files));
        let fetched = config.apis.keys().map(|name| (name.clone(), Instant::now())).collect();
        let generation = Generation::new(config, descriptions, &state, None)?;
        stamps.watch(&generation.catalog().mappings.files);
        announce(&generation);
        Ok(Self { flags, current: Current::new(generation), stamps, stale: HashSet::default(), fetched, failure: None })
    }

    pub fn current(&self) -> Current {
        self.current.clone()
    }

    /// Goes on until it is dropped. Its work is done off the threads that serve calls.
    pub async fn run(mut self) {
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            let runtime = Handle::current();
            let looked = tokio::task::spawn_blocking(move || {
                self.look(&runtime);
                self
            });
            let Ok(reloader) = looked.await else { return };
            self = reloader;
        }
    }

    fn look(&mut self, runtime: &Handle) {
        let serving = self.current.get();
        let changed = self.stamps.changed();
        if !changed.is_empty() {
            std::thread::sleep(SETTLE);
            self.stale.extend(changed.into_iter().chain(self.stamps.changed()));
            self.failure = None;
        } else if !self.is_retry_due() && !serving.config().apis.values().any(|api| self.is_due(api)) {
            return;
        }
        let earlier = self.failure.take();
        let next = runtime.block_on(self.next(&serving));
        serving.state().metrics.count_reload(&next);
        match next {
            Ok(None) => {}
            Ok(Some(generation)) => {
                self.stale.clear();
                generation.secrets().age();
                self.stamps.watch(&generation.catalog().mappings.files);
                announce(&generation);
                if needs_restart(serving.config(), generation.config()) {
                    tracing::warn!("`http.listen` and `http.prefix` take effect at the next start");
                }
                self.current.replace(generation);
                tracing::info!("reloaded");
            }
            Err(error) => {
                let cause = serving.secrets().scrub(&error.to_string()).into_owned();
                if earlier.as_ref().is_none_or(|earlier| earlier.cause != cause) {
                    tracing::error!("not reloaded, so the earlier tools stay: {cause}");
                }
                let pause = earlier.map_or(FIRST_PAUSE, |earlier| LONGEST_PAUSE.min(earlier.pause * 2));
                self.failure = Some(Failure { cause, at: Instant::now(), pause });
            }
        }
    }

    fn is_retry_due(&self) -> bool {
        self.failure.as_ref().is_some_and(|failure| failure.at.elapsed() >= failure.pause)
    }

    fn is_due(&self, api: &Api) -> bool {
        api.spec_url().is_some() && self.fetched.get(&api.name).is_none_or(|at| at.elapsed() >= api.refresh)
    }

    /// `None` where all is as it was.
    async fn next(&mut self, serving: &Generation) -> Result<Option<Generation>, StartError> {
        let due: Vec<_> = serving.config().apis.values().filter(|api| self.is_due(api)).map(|api| &api.name).collect();
        self.fetched.extend(due.iter().map(|name| ((*name).clone(), Instant::now())));
        let config = read_config(&self.flags, &mut self.stamps)?;
        let mut descriptions = Vec::new();
        for api in config.apis.values() {
            self.fetched.entry(api.name.clone()).or_insert_with(Instant::now);
            let description = match self.still_good(api, serving) {
                Some(known) if due.contains(&&api.name) => refreshed(known, &config, api, serving.secrets()).await,
                Some(known) => known,
                None => describe(&config, api, serving.secrets()).await?,
            };
            self.stamps.watch(&description.files);
            descriptions.push(description);
        }
        if self.stale.is_empty()
            && descriptions.iter().map(Arc::as_ptr).eq(serving.catalog().apis.iter().map(Arc::as_ptr))
        {
            return Ok(None);
        }
        Ok(Some(Generation::new(config, descriptions, serving.state(), Some(serving))?))
    }

    /// A change of policy must not wait for a description's server, so what has not changed is not read again.
    fn still_good(&self, api: &Api, serving: &Generation) -> Option<Arc<Description>> {
        let (place, _, earlier) = serving.config().apis.get_full(&api.name)?;
        let description = serving.catalog().apis.get(place)?;
        let is_same = (&api.spec, &api.overlays, &api.reference_origins)
            == (&earlier.spec, &earlier.overlays, &earlier.reference_origins);
        // Without a `spec`, it is a workflow that says where the description is.
        let naming = if api.spec.is_none() { &api.mappings[..] } else { &[] };
        let is_stale = description.files.iter().chain(naming).any(|file| self.stale.contains(file));
        (is_same && !is_stale && (naming.is_empty() || naming == earlier.mappings)).then(|| Arc::clone(description))
    }
}

fn read_config(flags: &Flags, stamps: &mut Stamps) -> Result<Config, StartError> {
    stamps.watch(&flags.config);
    let config = Config::load(flags)?;
    stamps.watch(&config.sources);
    stamps.watch(config.jwt.iter().flat_map(|jwt| &jwt.ca));
    for api in config.apis.values() {
        if let Some(Source::File(spec)) = &api.spec {
            stamps.watch([spec]);
        }
        stamps.watch(
            api.overlays
                .iter()
                .chain(&api.mappings)
                .chain([&api.tls.ca, &api.tls.cert, &api.tls.key].into_iter().flatten()),
        );
    }
    Ok(config)
}

async fn refreshed(known: Arc<Description>, config: &Config, api: &Api, secrets: &Secrets) -> Arc<Description> {
    match describe(config, api, secrets).await {
        Ok(fresh) if fresh.fingerprint != known.fingerprint => fresh,
        Ok(_) => known,
        Err(error) => {
            tracing::warn!("the description was not refreshed, so the earlier tools stay: {error}");
            known
        }
    }
}

fn needs_restart(before: &Config, after: &Config) -> bool {
    (before.http.listen, &before.http.prefix) != (after.http.listen, &after.http.prefix)
}

/// Logs what is served, and the gravest of what is amiss. A real description can have thousands of findings.
fn announce(generation: &Generation) {
    const MOST_LOGGED: usize = 8;
    let mut findings: Vec<&Finding> =
        generation.findings().filter(|finding| finding.severity <= Severity::Warning).collect();
    findings.sort_by_key(|finding| finding.severity);
    for finding in findings.iter().take(MOST_LOGGED) {
        tracing::warn!("{}", generation.secrets().scrub(&finding.to_string()));
    }
    if findings.len() > MOST_LOGGED {
        tracing::warn!("`tollbridge check` lists {} more findings", findings.len() - MOST_LOGGED);
    }
    for (place, api) in generation.apis().iter().enumerate() {
        let (name, upstream) = (&api.settings.name, &api.upstream);
        let tools = generation.catalog().tools.iter().filter(|tool| tool.api == place).count();
        let address =
            upstream.base_url().map(|url| format!(" at {}{}", url.origin().ascii_serialization(), url.path()));
        tracing::info!("{name}: serving {tools} tools{}", generation.secrets().scrub(&address.unwrap_or_default()));
    }
}
