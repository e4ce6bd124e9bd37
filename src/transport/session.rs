//! One client of an HTTP transport, for as long as it is remembered.

use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde::Serialize;
use tokio::time::Instant;

use super::channel::Channel;
use crate::gate::Caller;
use crate::mcp::Revision;
use crate::memory::Reservation;
use crate::system::random;

pub struct Session {
    pub id: SessionId,
    pub kind: Transport,
    pub owner: Caller,
    pub channel: Channel,
    opened: Instant,
    activity: Mutex<Activity>,
    _memory: Reservation,
}

struct Activity {
    last: Instant,
    /// Requests and streams that are open.
    users: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Transport {
    StreamableHttp,
    Sse,
    Websocket,
}

/// Unguessable, since on a server without tokens it is all that a client has to show.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SessionId(u128);

impl SessionId {
    pub fn random() -> Option<Self> {
        random::number().map(Self)
    }

    pub fn parse(text: &str) -> Option<Self> {
        u128::from_str_radix(text, 16).ok().map(Self)
    }
}

impl fmt::Display for SessionId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:032x}", self.0)
    }
}

/// A session as the operator sees it.
#[derive(Debug, Serialize)]
pub struct SessionSummary {
    /// Enough to find it in a client's log, and too little to use it.
    id: String,
    transport: Transport,
    caller: String,
    client: Option<String>,
    revision: Option<Revision>,
    age_seconds: u64,
    idle_seconds: u64,
    in_flight: usize,
    pending: usize,
    dropped: u64,
}

impl Session {
    pub fn new(id: SessionId, kind: Transport, owner: Caller, channel: Channel, memory: Reservation) -> Self {
        let opened = Instant::now();
        Self {
            id,
            kind,
            owner,
            channel,
            opened,
            activity: Mutex::new(Activity { last: opened, users: 0 }),
            _memory: memory,
        }
    }

    pub fn opened(&self) -> Instant {
        self.opened
    }

    pub fn last_used(&self) -> Instant {
        self.activity().last
    }

    pub fn touch(&self) {
        self.activity().last = Instant::now();
    }

    /// A session with a request or a stream open is not idle.
    pub fn idle_for(&self) -> Duration {
        let activity = self.activity();
        if activity.users > 0 { Duration::ZERO } else { activity.last.elapsed() }
    }

    pub fn summary(&self) -> SessionSummary {
        let Channel { peer, outbox, .. } = &self.channel;
        SessionSummary {
            id: format!("{:08x}", self.id.0 >> 96),
            transport: self.kind,
            caller: self.owner.name().to_owned(),
            client: peer.client(),
            revision: peer.revision(),
            age_seconds: self.opened.elapsed().as_secs(),
            idle_seconds: self.last_used().elapsed().as_secs(),
            in_flight: peer.in_flight(),
            pending: outbox.pending(),
            dropped: outbox.dropped(),
        }
    }

    fn activity(&self) -> MutexGuard<'_, Activity> {
        self.activity.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Keeps a session from expiring.
pub struct InUse(Arc<Session>);

impl InUse {
    pub fn of(session: Arc<Session>) -> Self {
        let mut activity = session.activity();
        *activity = Activity { last: Instant::now(), users: activity.users + 1 };
        drop(activity);
        Self(session)
    }
}

impl Deref for InUse {
    type Target = Session;

    fn deref(&self) -> &Session {
        &self.0
    }
}

impl Drop for InUse {
    fn drop(&mut self) {
        let mut activity = self.0.activity();
        *activity = Activity { last: Instant::now(), users: activity.users - 1 };
    }
}

/// A session that lives on one connection, and ends with it.
pub struct Connected(pub InUse);

impl Drop for Connected {
    fn drop(&mut self) {
        self.0.channel.abandon();
    }
}
