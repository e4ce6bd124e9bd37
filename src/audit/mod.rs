//! The record of each call: a line in the log, or a link in a hash-chained file.
//!
//! An [`Entry`] gathers what is known of a call, and `redact` decides what of that may be kept. `writer` and `file`
//! put records on the disk in the format of `chain`; `verify` and `lines` read them back.

mod activity;
mod chain;
mod entry;
mod file;
mod lines;
mod record;
mod redact;
mod rotation;
mod tail;
#[cfg(test)]
mod tests;
mod verify;
mod writer;

use std::sync::Arc;

use http::HeaderName;

use self::activity::Activity;
pub use self::activity::Totals;
pub use self::chain::Seal;
use self::chain::Sealer;
pub use self::entry::{Attempt, Entry, Unrecorded};
use self::file::ChainFile;
pub use self::lines::each_line;
pub use self::record::{Outcome, Record};
pub use self::verify::verify;
use self::writer::Writer;
use crate::config::{self, Config, Credential, Secret};
use crate::gate::GateError;
use crate::secrets::Secrets;

pub struct Audit {
    pub activity: Arc<Activity>,
    settings: Option<config::Audit>,
    /// Without one, records go to the log.
    writer: Option<Arc<Writer>>,
    secrets: Secrets,
    /// The headers in which callers send credentials of their own.
    credential_headers: Vec<HeaderName>,
}

impl Audit {
    pub fn new(config: &Config, secrets: &Secrets, previous: Option<&Self>) -> Result<Self, GateError> {
        let writer = match previous.filter(|previous| previous.settings == config.audit) {
            Some(previous) => previous.writer.clone(),
            None => config.audit.as_ref().map(open).transpose()?,
        };
        let of_apis = config.apis.values().flat_map(|api| api.auth.values());
        let credentials = of_apis.chain(config.callers.values().flat_map(|caller| caller.auth.values()));
        let credential_headers = credentials.filter_map(|credential| match credential {
            Credential::FromHeader { name, .. } => Some(name.clone()),
            _ => None,
        });
        Ok(Self {
            activity: previous.map(|previous| previous.activity.clone()).unwrap_or_default(),
            settings: config.audit.clone(),
            writer,
            secrets: secrets.clone(),
            credential_headers: credential_headers.collect(),
        })
    }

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
}

fn open(settings: &config::Audit) -> Result<Arc<Writer>, GateError> {
    let sealer = Sealer::new(settings.key.as_ref().map(Secret::expose));
    ChainFile::open(&settings.file, sealer, settings.rotate_at.map(|bytes| bytes as u64))
        .and_then(|file| Writer::spawn(file, settings.file.display().to_string()))
        .map(Arc::new)
        .map_err(|cause| GateError::AuditFile { path: settings.file.clone(), cause })
}
