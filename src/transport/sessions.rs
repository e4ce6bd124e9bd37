//! The table of sessions: opening, finding, expiry and eviction.

use std::cmp::Reverse;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use foldhash::HashMap;
use http::StatusCode;
use serde::Serialize;

use super::channel::Channel;
use super::replicas::News;
use super::session::{InUse, Session, SessionId, SessionSummary, Transport};
use super::{Gateway, Rejection};
use crate::call::Context;
use crate::gate::Caller;
use crate::store::Inbox;

/// So that a reload which shortens `session_ttl` reaches the sessions that are open.
const MAX_SLEEP: Duration = Duration::from_secs(60);

/// A session and its task, apart from the headers that opened it.
const SESSION_SIZE: usize = 16 << 10;

#[derive(Default)]
pub struct Sessions(Mutex<Table>);

#[derive(Default)]
struct Table {
    open: HashMap<SessionId, Arc<Session>>,
    expired: u64,
    evicted: u64,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct SessionCounts {
    pub active_sessions: usize,
    pub sessions_expired: u64,
    pub sessions_evicted: u64,
    /// Messages that found a client's queue full.
    pub pending_dropped: u64,
}

pub fn unknown_session() -> Rejection {
    Rejection::new(StatusCode::NOT_FOUND, "The session is unknown or has ended. Start a new one.")
}

impl Table {
    /// The least recently used session of whoever would have the most, so that one caller cannot end the others'.
    fn next_to_evict(&self, newcomer: &Caller) -> Option<Arc<Session>> {
        let mut held = HashMap::<_, usize>::default();
        for owner in self.open.values().map(|session| &session.owner).chain([newcomer]) {
            *held.entry(owner.share_account()).or_default() += 1;
        }
        let rank = |session: &&Arc<Session>| (Reverse(held.get(&session.owner.share_account())), session.last_used());
        self.open.values().min_by_key(rank).cloned()
    }
}

impl Sessions {
    /// Another caller's session is as unknown as one that never was.
    pub fn find(&self, id: &str, kind: Transport, caller: &Caller) -> Result<InUse, Rejection> {
        let session = SessionId::parse(id).and_then(|id| self.table().open.get(&id).cloned());
        let own = session.filter(|session| session.kind == kind && session.owner.owner() == caller.owner());
        own.map(InUse::of).ok_or_else(unknown_session)
    }

    pub fn forget(&self, id: SessionId) {
        self.table().open.remove(&id);
    }

    fn insert(&self, session: Arc<Session>, limit: usize) {
        let mut table = self.table();
        while table.open.len() >= limit
            && let Some(least_recent) = table.next_to_evict(&session.owner)
        {
            table.open.remove(&least_recent.id);
            table.evicted += 1;
            least_recent.channel.outbox.drain();
        }
        table.open.insert(session.id, session);
    }

    fn expire(&self, id: SessionId) {
        let mut table = self.table();
        table.expired += u64::from(table.open.remove(&id).is_some());
    }

    fn table(&self) -> MutexGuard<'_, Table> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Gateway {
    pub fn session_counts(&self) -> SessionCounts {
        let table = self.sessions().table();
        SessionCounts {
            active_sessions: table.open.len(),
            sessions_expired: table.expired,
            sessions_evicted: table.evicted,
            pending_dropped: self.dispatcher().dropped(),
        }
    }

    /// A page of the sessions, the newest first.
    pub fn summaries(&self, offset: usize, limit: usize) -> Vec<SessionSummary> {
        let mut sessions: Vec<_> = self.sessions().table().open.values().cloned().collect();
        sessions.sort_unstable_by_key(|session| Reverse(session.opened()));
        sessions.iter().skip(offset).take(limit).map(|session| session.summary()).collect()
    }

    pub(super) fn channel(&self, context: &Context) -> Channel {
        Channel::new(self.dispatcher(), self.tasks(), &context.generation)
    }

    pub(super) fn open(&self, kind: Transport, channel: Channel, context: Context) -> Result<InUse, Rejection> {
        let outlives_process = kind == Transport::StreamableHttp && context.generation.store().is_shared();
        let id = SessionId::random().filter(|_| outlives_process || !self.is_stopping());
        let id = id.ok_or_else(|| {
            Rejection::temporary(StatusCode::SERVICE_UNAVAILABLE, "No session can be opened just now.")
        })?;
        Ok(self.register(id, kind, channel, context))
    }

    pub(super) fn register(&self, id: SessionId, kind: Transport, channel: Channel, context: Context) -> InUse {
        // The other transports' sessions end with their connection.
        let inbox = context.generation.store().inbox(&id.to_string()).filter(|_| kind == Transport::StreamableHttp);
        if inbox.is_some() {
            channel.peer.share();
        }
        let headers = context.headers.iter().flat_map(|headers| headers.values()).map(http::HeaderValue::len);
        let memory = context.memory.charge(SESSION_SIZE + headers.sum::<usize>());
        let session = Arc::new(Session::new(id, kind, context.caller.clone(), channel, memory));
        self.sessions().insert(session.clone(), context.generation.config().http.max_sessions);
        self.tasks().spawn(self.clone().keep(session.clone(), context, inbox));
        InUse::of(session)
    }

    /// A session's life. Whatever ends it from outside does so by draining its outbox.
    async fn keep(self, session: Arc<Session>, context: Context, inbox: Option<Inbox<News>>) {
        let (is_shared, mut is_ended) = (inbox.is_some(), false);
        let stopped = async {
            match inbox {
                Some(inbox) => Box::pin(self.follow(&session, inbox)).await,
                None => self.tasks().stopping().await,
            }
        };
        tokio::select! {
            () = session.channel.announce(context) => is_ended = true,
            () = stopped => {}
            () = self.idled(&session) => self.sessions().expire(session.id),
        }
        self.sessions().forget(session.id);
        if is_shared && is_ended {
            Box::pin(self.unshare(&session)).await;
        }
        session.channel.finish().await;
    }

    async fn idled(&self, session: &Session) {
        loop {
            let left = self.generation().config().http.session_ttl.saturating_sub(session.idle_for());
            if left.is_zero() {
                return;
            }
            tokio::time::sleep(left.min(MAX_SLEEP)).await;
        }
    }
}
