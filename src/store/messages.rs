//! Messages between replicas. Nothing keeps them: one reaches whoever has an inbox for it at that moment.

use std::collections::HashMap;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use tokio::sync::broadcast::{self, error::RecvError};

use super::backend::{Id, Row};
use super::{Kind, Record, Redis, Store, StoreError};

/// Redis cuts off a subscriber that is some megabytes behind.
const MAX_MESSAGE_SIZE: usize = 2 << 20;
/// How many messages wait in one inbox before the oldest is lost.
const INBOX_CAPACITY: usize = 64;

/// This process's inboxes, by the digest of their kind and address.
#[derive(Default)]
pub struct Inboxes(Mutex<HashMap<Id, broadcast::Sender<Bytes>>>);

impl Inboxes {
    /// A message is its inbox's id, followed by a sealed record.
    pub fn deliver(&self, message: &[u8]) {
        if let Some((&id, sealed)) = message.split_first_chunk()
            && let Some(inbox) = self.all().get(&Id(id))
        {
            inbox.send(Bytes::copy_from_slice(sealed)).ok();
        }
    }

    fn all(&self) -> MutexGuard<'_, HashMap<Id, broadcast::Sender<Bytes>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct Inbox<M> {
    redis: Arc<Redis>,
    id: Id,
    receiver: broadcast::Receiver<Bytes>,
    kind: PhantomData<fn() -> M>,
}

impl<M: Record> Inbox<M> {
    /// `store` is asked when a message has come, since a reload may have changed its keys by then.
    pub async fn next(&mut self, store: impl Fn() -> Store) -> M {
        loop {
            match self.receiver.recv().await {
                Ok(sealed) => {
                    if let Ok(Some(message)) = store().decode::<M>(&Row { id: self.id, sealed: sealed.into() }) {
                        return message.value;
                    }
                }
                Err(RecvError::Lagged(_)) => {}
                Err(RecvError::Closed) => std::future::pending().await,
            }
        }
    }
}

impl<M> Drop for Inbox<M> {
    fn drop(&mut self) {
        let mut all = self.redis.inboxes().all();
        // Its own receiver is let go under the lock, so that the last of several inboxes knows that it is the last.
        self.receiver = broadcast::channel(1).1;
        if all.get(&self.id).is_some_and(|inbox| inbox.receiver_count() == 0) {
            all.remove(&self.id);
        }
    }
}

fn inbox_id(kind: &Kind, address: &str) -> Id {
    Id::of(&format!("{} {address}", kind.name))
}

impl Store {
    /// Whether other machines may be using it.
    pub fn is_shared(&self) -> bool {
        self.redis().is_some()
    }

    /// Gets what is sent to `address` from now on, once [`Self::listen`] has ended. `None` where it is not shared.
    pub fn inbox<M: Record>(&self, address: &str) -> Option<Inbox<M>> {
        let (redis, id) = (Arc::clone(self.redis()?), inbox_id(&M::KIND, address));
        let receiver =
            redis.inboxes().all().entry(id).or_insert_with(|| broadcast::Sender::new(INBOX_CAPACITY)).subscribe();
        Some(Inbox { redis, id, receiver, kind: PhantomData })
    }

    /// Waits until this process has tried to subscribe to messages. It then stays subscribed, or keeps trying.
    pub async fn listen(&self) {
        if let Some(redis) = self.redis() {
            Box::pin(redis.listen()).await;
        }
    }

    pub async fn send<M: Record>(&self, address: &str, message: &M) -> Result<(), StoreError> {
        let (Some(redis), id) = (self.redis(), inbox_id(&M::KIND, address)) else { return Ok(()) };
        let sealed = self.encode(id, "", message)?;
        if sealed.len() > MAX_MESSAGE_SIZE {
            return Err(StoreError::Full(M::KIND.name.to_owned()));
        }
        Box::pin(redis.publish(&[&id.0[..], &sealed].concat())).await
    }
}
