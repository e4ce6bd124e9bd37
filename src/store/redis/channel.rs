//! The one channel on which replicas send each other messages, and the connection that stays subscribed to it.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use redis::Client;
use redis::aio::PubSub;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::{PREFIX, Redis, TIMEOUT};
use crate::store::StoreError;
use crate::store::messages::Inboxes;

/// A connection that only listens would never learn that its peer has gone.
const PING_INTERVAL: Duration = Duration::from_secs(5);
/// Shorter than the pause of queries, so that the subscription is back before they are.
const RESUBSCRIBE_DELAY: Duration = Duration::from_millis(500);

impl Redis {
    pub(in crate::store) fn inboxes(&self) -> &Inboxes {
        &self.inboxes
    }

    pub(in crate::store) async fn publish(&self, message: &[u8]) -> Result<(), StoreError> {
        self.ask(redis::cmd("PUBLISH").arg(channel()).arg(message)).await
    }

    pub(in crate::store) async fn listen(&self) {
        self.listener.get_or_init(|| self.start_listener()).await;
    }

    async fn start_listener(&self) -> AbortOnDropHandle<()> {
        let (client, inboxes) = (self.client.clone(), Arc::clone(&self.inboxes));
        let mut subscription = subscribe(&client, true).await;
        AbortOnDropHandle::new(tokio::spawn(async move {
            loop {
                let was_subscribed = subscription.is_some();
                match subscription {
                    Some(subscription) => deliver(subscription, &inboxes).await,
                    None => sleep(RESUBSCRIBE_DELAY).await,
                }
                subscription = subscribe(&client, was_subscribed).await;
            }
        }))
    }
}

fn channel() -> String {
    format!("{PREFIX}messages")
}

async fn subscribe(client: &Client, reports_failure: bool) -> Option<PubSub> {
    let subscribing = async {
        let mut connection = client.get_async_pubsub().await?;
        connection.subscribe(channel()).await.map(|()| connection)
    };
    let cause = match timeout(TIMEOUT, subscribing).await {
        Ok(Ok(connection)) => return Some(connection),
        Ok(Err(error)) => error.to_string(),
        Err(silence) => silence.to_string(),
    };
    if reports_failure {
        tracing::warn!("cannot subscribe to Redis ({cause}); until then, answers that reach other replicas are lost");
    }
    None
}

/// Until the connection is lost.
async fn deliver(subscription: PubSub, inboxes: &Inboxes) {
    let (mut commands, mut messages) = subscription.split();
    loop {
        match timeout(PING_INTERVAL, messages.next()).await {
            Ok(Some(message)) => inboxes.deliver(message.get_payload_bytes()),
            Ok(None) => return,
            Err(_quiet) => {
                if !matches!(timeout(PING_INTERVAL, commands.ping::<()>()).await, Ok(Ok(()))) {
                    return;
                }
            }
        }
    }
}
