//! Tells the operator what a reload has changed of the tools.

use std::sync::Arc;

use serde_json::{Map, Value};

use crate::call::{Context, Generation};

/// A new release of a large API changes hundreds of tools.
const MAX_LOGGED: usize = 100;

/// Each change is a line in the log, and all of them are one audit record.
pub fn report(before: &Generation, after: &Arc<Generation>) {
    let mut changes = before.lock().changes_to(&after.lock());
    let is_withheld = |generation: &Generation, name: &str| generation.withheld().iter().any(|it| it.name == name);
    changes.retain(|change| !is_withheld(after, &change.name));
    let withheld = after.withheld().iter().filter(|change| !is_withheld(before, &change.name));

    let served = changes.iter().map(|change| (change.kind.name(), change));
    let mut names = Map::new();
    for (count, (what, change)) in withheld.map(|change| ("withheld", change)).chain(served).enumerate() {
        if count < MAX_LOGGED {
            tracing::info!("{what} `{}`: {}", change.name, after.secrets().scrub(&change.details));
        } else if count == MAX_LOGGED {
            tracing::info!("more tools have changed; `tollbridge lock --check` lists all that differ from a lock");
        }
        if let Value::Array(alike) = names.entry(what).or_insert_with(|| Value::Array(Vec::new())) {
            alike.push(change.name.as_str().into());
        }
    }
    if !names.is_empty() {
        Context::local(Arc::clone(after)).record_reload(&names);
    }
}
