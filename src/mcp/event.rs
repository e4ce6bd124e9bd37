//! What the replicas that serve one session have to know of each other's part in it. Both types are stored formats.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::negotiation::{LoggingLevel, Negotiated};

/// All that a client has settled with the server.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Agreement {
    /// What `initialize` settled.
    pub(super) negotiated: Option<Negotiated>,
    pub(super) client: Option<String>,
    pub(super) subscriptions: BTreeSet<String>,
}

/// Something that a client has said, which may concern another replica than the one that heard it.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PeerEvent {
    /// An error has no result.
    Answer {
        id: Box<RawValue>,
        result: Option<Box<RawValue>>,
    },
    Cancel(Box<RawValue>),
    LogLevel(LoggingLevel),
    Subscribe(String),
    Unsubscribe(String),
}

impl PeerEvent {
    pub fn changes_agreement(&self) -> bool {
        !matches!(self, Self::Answer { .. } | Self::Cancel(_))
    }
}

impl Agreement {
    pub fn apply(&mut self, event: &PeerEvent) {
        match event {
            PeerEvent::LogLevel(level) => {
                if let Some(negotiated) = &mut self.negotiated {
                    negotiated.log_level = Some(*level);
                }
            }
            PeerEvent::Subscribe(uri) => _ = self.subscriptions.insert(uri.clone()),
            PeerEvent::Unsubscribe(uri) => _ = self.subscriptions.remove(uri),
            PeerEvent::Answer { .. } | PeerEvent::Cancel(_) => {}
        }
    }
}
