//! Without a lock, one change is still never taken from a URL: a read that becomes a write under the same name.
//!
//! A client may have approved the read for good, and `allow` and `include` may name it.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use http::Method;
use url::Url;

use super::{Change, ChangeKind};
use crate::catalog::{Catalog, Endpoint};
use crate::config::{Config, Effect};

/// The method and path of each read that a URL has described since the start, by the URL and the operation's name.
/// One that goes is remembered, since it may come back as a write.
#[derive(Default)]
pub struct KnownReads(Mutex<HashMap<Url, Reads>>);

type Reads = HashMap<String, (Method, String)>;

impl KnownReads {
    /// The tools and resources that would make such a write. The catalog's reads are remembered.
    pub fn turned_to_writes(&self, config: &Config, catalog: &Catalog) -> Vec<Change> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut turned = Vec::new();
        for api in config.apis.values() {
            let Some(url) = api.spec_url() else { continue };
            let reads = known.entry(url.clone()).or_default();
            for endpoint in catalog.endpoints.iter().filter(|endpoint| endpoint.api == api.id) {
                let (name, operation) = (endpoint.name(), &endpoint.operation);
                match reads.get(name) {
                    Some((method, path)) if has_turned(endpoint, method, path) => turned.push((
                        &**endpoint,
                        format!("`{name}` was the read {method} {path}, and is the write {}", operation.place()),
                    )),
                    _ if endpoint.attributes.effect.is_read() => {
                        reads.insert(name.to_owned(), (operation.method.clone(), operation.path.clone()));
                    }
                    _ => {}
                }
            }
        }
        let mut changes = Vec::new();
        for (endpoint, details) in turned {
            let change =
                |name: &str| Change { name: name.to_owned(), kind: ChangeKind::Changed, details: details.clone() };
            changes.extend(catalog.users_of(endpoint).map(change));
        }
        changes
    }
}

/// The operator's `reads` may go on calling it a read, and the operator's `writes` is no change of the description's.
fn has_turned(endpoint: &Endpoint, method: &Method, path: &str) -> bool {
    let operation = &endpoint.operation;
    let is_other = operation.method != method || operation.path != path;
    is_other && !(Effect::implied_by(&operation.method).is_read() && endpoint.attributes.effect.is_read())
}
