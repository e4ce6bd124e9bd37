//! All that one configuration serves, and the place where a reload swaps it for the next.

use std::sync::Arc;

use arc_swap::ArcSwap;
use tokio::sync::watch;

use super::Summaries;
use crate::catalog::Catalog;
use crate::config::{self, Config};
use crate::credentials::Credentials;
use crate::gate::Gate;
use crate::openapi::Finding;
use crate::reply::Shaper;
use crate::secrets::Secrets;
use crate::upstream::Upstream;

/// One generation. A call ends on the generation that it began on.
pub struct Service {
    /// Counts the reloads before it.
    pub generation: u64,
    pub config: Config,
    pub catalog: Arc<Catalog>,
    pub gate: Gate,
    /// In the order of the configuration's `apis`.
    pub links: Vec<Link>,
    pub shaper: Shaper,
    pub summaries: Arc<Summaries>,
    pub secrets: Secrets,
}

/// The way to one API.
pub struct Link {
    pub upstream: Upstream,
    pub credentials: Credentials,
    /// Whether some operation takes `If-Match`, so that the model has a use for a reply's `ETag`.
    pub takes_etags: bool,
}

impl Service {
    pub fn api(&self, place: usize) -> Option<(&config::Api, &Link)> {
        Some((self.config.apis.get_index(place)?.1, self.links.get(place)?))
    }

    /// What was skipped or repaired on the way to these tools.
    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        let links =
            self.links.iter().flat_map(|link| link.upstream.findings().iter().chain(link.credentials.findings()));
        self.catalog
            .apis
            .iter()
            .flat_map(|description| &description.findings)
            .chain(&self.catalog.findings)
            .chain(links)
    }
}

/// The generation being served. Clones share it.
#[derive(Clone)]
pub struct Current(Arc<Shared>);

struct Shared {
    service: ArcSwap<Service>,
    changes: watch::Sender<()>,
}

impl Current {
    pub fn new(service: Service) -> Self {
        Self(Arc::new(Shared { service: ArcSwap::from_pointee(service), changes: watch::Sender::new(()) }))
    }

    pub fn get(&self) -> Arc<Service> {
        self.0.service.load_full()
    }

    pub fn replace(&self, service: Service) {
        self.0.service.store(Arc::new(service));
        self.0.changes.send_replace(());
    }

    /// Wakes after each reload.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.0.changes.subscribe()
    }
}
