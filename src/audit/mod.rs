//! The record of each call: a line in the log, or a link in a hash-chained file.
//!
//! An [`AuditEntry`] gathers what is known of a call, and `redact` decides what of that may be kept. `writer` and
//! `file` put records on the disk in the format of `chain`; `trail` and `verify` read them back.

mod chain;
mod entry;
mod file;
mod record;
mod redact;
mod tail;
#[cfg(test)]
mod tests;
mod trail;
mod verify;
mod writer;

use std::collections::VecDeque;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use http::HeaderName;
use serde_json::value::RawValue;

pub use self::chain::Seal;
use self::chain::Sealer;
pub use self::entry::{Attempt, AuditEntry, Unrecorded};
use self::file::ChainFile;
pub use self::record::{Outcome, Record};
pub use self::trail::each_line;
pub use self::verify::verify;
use self::writer::Writer;
use crate::config::{self, Config, Credential, Secret};
use crate::metrics::Metrics;
use crate::secrets::Secrets;
use crate::system::shared::SharedBySettings;

/// How many records the console can show.
const MAX_RECENT: usize = 100;

/// The audit settings of one configuration.
pub struct Audit {
    /// Without one, records go to the log.
    writer: Option<Arc<Writer>>,
    recent: Arc<Mutex<VecDeque<String>>>,
    metrics: Metrics,
    secrets: Secrets,
    /// `audit.redact`.
    sensitive_names: Vec<String>,
    /// The headers in which callers send credentials of their own.
    credential_headers: Vec<HeaderName>,
}

/// What outlives a reload: the open audit file, and the latest records.
#[derive(Default)]
pub struct AuditState {
    writers: SharedBySettings<config::Audit, Writer>,
    recent: Arc<Mutex<VecDeque<String>>>,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot use the audit file {}: {cause}", path.display())]
pub struct AuditFileError {
    path: PathBuf,
    cause: io::Error,
}

impl Audit {
    pub fn new(
        config: &Config,
        secrets: &Secrets,
        state: &AuditState,
        metrics: &Metrics,
    ) -> Result<Self, AuditFileError> {
        let settings = config.audit.as_ref();
        if let Some(key) = settings.and_then(|settings| settings.key.as_ref()) {
            secrets.keep(key.expose());
        }
        let of_apis = config.apis.values().flat_map(|api| api.auth.values());
        let credentials = of_apis.chain(config.callers.values().flat_map(|caller| caller.auth.values()));
        let credential_headers = credentials.filter_map(|credential| match credential {
            Credential::FromHeader { name, .. } => Some(name.clone()),
            _ => None,
        });
        Ok(Self {
            writer: settings.map(|settings| state.writers.get_or_open(settings, || open(settings))).transpose()?,
            recent: state.recent.clone(),
            metrics: metrics.clone(),
            secrets: secrets.clone(),
            sensitive_names: settings.map(|settings| settings.redact.clone()).unwrap_or_default(),
            credential_headers: credential_headers.collect(),
        })
    }

    /// Opens the record of a call. Dropped unfinished, it says `cancelled`.
    pub fn entry<'a>(&'a self, attempt: &Attempt<'a, '_>) -> AuditEntry<'a> {
        AuditEntry::open(self, attempt)
    }

    /// The records of the latest calls, newest first.
    pub fn recent(&self) -> Vec<Box<RawValue>> {
        let records = self.recent.lock().unwrap_or_else(PoisonError::into_inner).clone();
        records.into_iter().filter_map(|record| RawValue::from_string(record).ok()).collect()
    }

    /// Waits until every record so far is on the disk.
    pub async fn flush(&self) {
        if let Some(writer) = self.writer.clone() {
            _ = tokio::task::spawn_blocking(move || writer.flush()).await;
        }
    }

    fn write(&self, record: &str) {
        if let Some(writer) = &self.writer {
            writer.append(record.to_owned());
        } else {
            tracing::info!(target: "audit", call = %record);
        }
    }

    fn add_recent(&self, record: String) {
        let mut recent = self.recent.lock().unwrap_or_else(PoisonError::into_inner);
        recent.truncate(MAX_RECENT - 1);
        recent.push_front(record);
    }
}

fn open(settings: &config::Audit) -> Result<Writer, AuditFileError> {
    let sealer = Sealer::new(settings.key.as_ref().map(Secret::expose));
    ChainFile::open(&settings.file, sealer, settings.rotate_at.map(|bytes| bytes as u64))
        .and_then(|file| Writer::spawn(file, settings.file.display().to_string()))
        .map_err(|cause| AuditFileError { path: settings.file.clone(), cause })
}
