//! Sessions of Streamable HTTP among replicas that share a store.
//!
//! Each replica that a session reaches has a copy of it, which runs the calls that arrive there. The store holds what
//! the client has agreed, and each request reads that. An answer or a cancellation is sent on to all the copies.
//!
//! A copy is good without its record, so sessions go on while Redis is down, and are stored again if it has forgotten
//! them. That is why a session that its client has ended leaves a record of that.

use std::sync::{Arc, PoisonError};
use std::time::{Duration, SystemTime};

use http::StatusCode;
use serde::{Deserialize, Serialize};

use super::session::{InUse, Session, SessionId, Transport};
use super::sessions::unknown_session;
use super::{Gateway, Rejection};
use crate::call::{Context, Generation};
use crate::gate::Caller;
use crate::mcp::{Agreement, PeerEvent};
use crate::store::{self, Inbox, Kind, Record, StoreError, WhenFull};
use crate::system::clock;
use crate::upstream::Trace;

/// `http.max_sessions` is the bound that counts, since a replica removes the records of the sessions that it evicts.
const MAX_RECORDS: usize = 100_000;
const POLL_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Serialize, Deserialize)]
struct SessionRecord {
    owner: String,
    agreement: Agreement,
    written: SystemTime,
}

impl Record for SessionRecord {
    const KIND: Kind = Kind::secret("session", MAX_RECORDS, WhenFull::Evict);
}

#[derive(Serialize, Deserialize)]
struct Ended;

impl Record for Ended {
    const KIND: Kind = Kind::secret("ended_session", MAX_RECORDS, WhenFull::Evict);
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum News {
    Heard(PeerEvent),
    Ended,
}

impl Record for News {
    const KIND: Kind = Kind::message("session_news");
}

impl SessionRecord {
    fn of(session: &Session) -> Self {
        let (owner, agreement) = (session.owner.owner().as_str().to_owned(), session.channel.peer.agreement());
        Self { owner, agreement, written: clock::now() }
    }
}

fn unavailable(error: &StoreError) -> Rejection {
    // That Redis is down has been logged, once.
    if !matches!(error, StoreError::Unreachable(_)) {
        tracing::warn!("a session cannot be shared: {error}");
    }
    Rejection::temporary(StatusCode::SERVICE_UNAVAILABLE, "The store that replicas share cannot be used just now.")
}

fn lifetime(generation: &Generation) -> Duration {
    store::renewable(generation.config().http.session_ttl)
}

/// Stores a new session. Where that fails, it is stored at a later request.
pub async fn share(session: &Session, generation: &Generation) {
    generation.store().listen().await;
    save(session, generation, &[]).await.map_err(|error| unavailable(&error)).ok();
}

/// Only the changes are applied, since another replica may be making others.
async fn save(session: &Session, generation: &Generation, events: &[PeerEvent]) -> Result<(), StoreError> {
    let (store, id) = (generation.store(), session.id.to_string());
    let saved = store.update(&id, |record: Option<SessionRecord>| {
        let mut record = record.unwrap_or_else(|| SessionRecord::of(session));
        for event in events {
            record.agreement.apply(event);
        }
        Some((SessionRecord { written: clock::now(), ..record }, lifetime(generation)))
    });
    saved.await?;
    // `end` writes this first, so whichever of us is later removes the record.
    if store.get::<Ended>(&id).await?.is_some() {
        session.channel.abandon();
        store.remove::<SessionRecord>(&id).await?;
    }
    Ok(())
}

/// Tells the other replicas what a message has brought, before its sender is told that it was taken.
pub async fn relay(session: &Session, generation: &Generation, events: Vec<PeerEvent>) -> Result<(), Rejection> {
    let (store, id) = (generation.store(), session.id.to_string());
    if events.iter().any(PeerEvent::changes_agreement) {
        save(session, generation, &events).await.map_err(|error| unavailable(&error))?;
    }
    for event in events {
        let news = News::Heard(event);
        let sent = match (store.send(&id, &news).await, news) {
            // Whoever waits for an answer that is too large learns that none will come.
            (Err(StoreError::Full(_)), News::Heard(PeerEvent::Answer { id: question, .. })) => {
                store.send(&id, &News::Heard(PeerEvent::Answer { id: question, result: None })).await
            }
            (sent, _) => sent,
        };
        sent.map_err(|error| unavailable(&error))?;
    }
    Ok(())
}

pub async fn end(session: &Session, generation: &Generation) -> Result<(), Rejection> {
    let (store, id) = (generation.store(), session.id.to_string());
    let ending = async {
        store.put(&id, &Ended, lifetime(generation)).await?;
        store.remove::<SessionRecord>(&id).await?;
        store.send(&id, &News::Ended).await
    };
    ending.await.map_err(|error| unavailable(&error))
}

impl Gateway {
    /// Another caller's session is as unknown as one that never was.
    pub(super) async fn find_shared(
        &self,
        id: &str,
        generation: &Arc<Generation>,
        caller: &Caller,
    ) -> Result<InUse, Rejection> {
        let (store, parsed) = (generation.store(), SessionId::parse(id).ok_or_else(unknown_session)?);
        store.listen().await;
        let record = store.get::<SessionRecord>(&parsed.to_string()).await;
        let (session, is_due) = {
            let _only_one_copy = self.copying().lock().unwrap_or_else(PoisonError::into_inner);
            match (self.sessions().find(id, Transport::StreamableHttp, caller), record) {
                (copy, Ok(Some(record))) if record.owner == caller.owner().as_str() => {
                    let session = copy.unwrap_or_else(|_| {
                        let context = Context::new(Arc::clone(generation), caller.clone(), None, Trace::new());
                        self.register(parsed, Transport::StreamableHttp, self.channel(&context), context)
                    });
                    session.channel.peer.restore(record.agreement);
                    (session, store::is_due(record.written, generation.config().http.session_ttl))
                }
                (copy, Ok(_)) => (copy?, true),
                // A 404 would make the client give up a session that may be well.
                (copy, Err(error)) => (copy.map_err(|_| unavailable(&error))?, false),
            }
        };
        if is_due {
            share(&session, generation).await;
        }
        if session.channel.outbox.is_open() || self.is_stopping() { Ok(session) } else { Err(unknown_session()) }
    }

    /// Keeps a copy in step with the others. It ends when the server stops and the copy's calls have: unlike a lone
    /// server, it can still be told their answers.
    pub(super) async fn follow(&self, session: &Session, mut inbox: Inbox<News>) {
        let hearing = async {
            loop {
                match inbox.next(|| self.generation().store().clone()).await {
                    News::Heard(event) => _ = session.channel.peer.apply(&event),
                    News::Ended => session.channel.abandon(),
                }
            }
        };
        // A stream or a long call keeps a session alive without any request.
        let renewing = async {
            loop {
                let interval = store::renewal_interval(self.generation().config().http.session_ttl);
                tokio::time::sleep(interval).await;
                if session.idle_for() < interval {
                    share(session, &self.generation()).await;
                }
            }
        };
        let stopped = async {
            self.tasks().stopping().await;
            while session.channel.peer.in_flight() > 0 {
                tokio::time::sleep(POLL_INTERVAL).await;
            }
        };
        tokio::select! {
            () = hearing => {}
            () = renewing => {}
            () = stopped => {}
        }
    }

    /// So that a flood of sessions takes no more room in the store than here. A replica that still has a copy of this
    /// one stores it again.
    pub(super) async fn unshare(&self, session: &Session) {
        let store = self.generation().store().clone();
        store.remove::<SessionRecord>(&session.id.to_string()).await.ok();
    }
}
