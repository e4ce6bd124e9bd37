//! The record of each call: a line in the log, or a link in a hash-chained file.
//!
//! An [`AuditEntry`] gathers what is known of a call, and `redact` decides what of that may be kept. `writer` and
//! `file` put records on the disk in the format of `chain`; `trail` and `verify` read them back.

mod activity;
mod chain;
mod entry;
mod file;
mod flood;
mod lock;
mod record;
mod redact;
mod tail;
#[cfg(test)]
mod tests;
mod trail;
mod verify;
mod writer;

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use http::HeaderName;

pub use self::activity::{Activity, Stage};
pub use self::chain::Seal;
use self::chain::Sealer;
pub use self::entry::{Attempt, AuditEntry, Unrecorded};
use self::file::ChainFile;
use self::flood::{Floods, SUMMARY_DELAY, Summary};
pub use self::record::{Outcome, Record};
use self::redact::Redactor;
pub use self::trail::each_line;
pub use self::verify::verify;
use self::writer::{Health, Writer};
use crate::config::{self, Config, Credential, Secret};
use crate::metrics::Metrics;
use crate::secrets::Secrets;
use crate::system::shared::SharedBySettings;

/// The audit settings of one configuration.
pub struct Audit {
    /// Without one, records go to the log.
    writer: Option<Arc<Writer>>,
    activity: Activity,
    floods: Arc<Mutex<Floods>>,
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
    activity: Activity,
    floods: Arc<Mutex<Floods>>,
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
            activity: state.activity.clone(),
            floods: state.floods.clone(),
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

    /// Waits for the turn of a refusal, where the caller's come in a flood.
    pub async fn pace(&self, caller: &str, via: Option<&'static str>) {
        let delay = lock(&self.floods).delay(&(caller.to_owned(), via), Instant::now());
        if !delay.is_zero() {
            tokio::time::sleep(delay).await;
        }
    }

    /// How the audit file fares, where there is one.
    pub fn health(&self) -> Option<Health> {
        self.writer.as_deref().map(Writer::health)
    }

    pub fn activity(&self) -> &Activity {
        &self.activity
    }

    /// Whether values of this name are redacted. `marked` are the names that a tool's schema calls secret.
    pub fn is_sensitive(&self, name: &str, marked: &[String]) -> bool {
        Redactor::new(&self.secrets, [marked, &self.sensitive_names]).is_sensitive(name)
    }

    /// Waits until every record so far is on the disk.
    pub async fn flush(&self) {
        write_summaries(&self.floods, self.writer.as_deref());
        if let Some(writer) = self.writer.clone() {
            _ = tokio::task::spawn_blocking(move || writer.flush()).await;
        }
    }

    fn write(&self, record: &str) {
        write(self.writer.as_deref(), record);
    }

    fn allows_refusal(&self, caller: &str, via: Option<&'static str>, size: usize) -> bool {
        lock(&self.floods).allows((caller.to_owned(), via), size, Instant::now())
    }

    fn count_refusal(&self, refusal: Summary) {
        if lock(&self.floods).count(refusal)
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let (floods, writer) = (self.floods.clone(), self.writer.clone());
            runtime.spawn(async move {
                tokio::time::sleep(SUMMARY_DELAY).await;
                write_summaries(&floods, writer.as_deref());
            });
        }
    }
}

fn write(writer: Option<&Writer>, record: &str) {
    if let Some(writer) = writer {
        writer.append(record.to_owned());
    } else {
        tracing::info!(target: "audit", call = %record);
    }
}

fn write_summaries(floods: &Mutex<Floods>, writer: Option<&Writer>) {
    let summaries = lock(floods).take_summaries();
    for summary in summaries {
        write(writer, &summary.line());
    }
}

fn lock(floods: &Mutex<Floods>) -> MutexGuard<'_, Floods> {
    floods.lock().unwrap_or_else(PoisonError::into_inner)
}

fn open(settings: &config::Audit) -> Result<Writer, AuditFileError> {
    let sealer = Sealer::new(settings.key.as_ref().map(Secret::expose));
    ChainFile::open(&settings.file, sealer, settings.rotate_at.map(|bytes| bytes as u64))
        .and_then(|file| Writer::spawn(file.copied_to_log(settings.log), settings.file.display().to_string()))
        .map_err(|cause| AuditFileError { path: settings.file.clone(), cause })
}
