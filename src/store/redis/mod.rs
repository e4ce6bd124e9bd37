//! The Redis through which replicas share the store, rate limits and spent approvals.
//!
//! It connects on first use. After a failure, queries give `None` at once until the next retry, and each user decides
//! what that means: limits fall back to local ones, and approvals are refused.

mod channel;
mod records;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Client, ConnectionAddr, RedisError, RedisResult, Script};
use tokio::sync::{Mutex, OnceCell};
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::messages::Inboxes;
use crate::config::Secret;

/// Of every key. The number is the version of what is stored.
const PREFIX: &str = "tollbridge:1:";
const TIMEOUT: Duration = Duration::from_secs(1);
/// How long after a failure Redis is tried again.
const RETRY_DELAY: Duration = Duration::from_secs(2);

/// Its text follows the name of the setting.
#[derive(Debug, thiserror::Error)]
#[error("is not a URL such as redis://HOST:6379: {0}")]
pub struct OpenError(RedisError);

pub struct Redis {
    client: Client,
    state: Mutex<ConnectionState>,
    is_down: AtomicBool,
    failures: AtomicU64,
    inboxes: Arc<Inboxes>,
    listener: OnceCell<AbortOnDropHandle<()>>,
}

enum ConnectionState {
    Unopened,
    Open(MultiplexedConnection),
    Down { retry: Instant },
}

impl Redis {
    pub fn open(url: &Secret) -> Result<Self, OpenError> {
        let client = Client::open(url.expose()).map_err(OpenError)?;
        if matches!(client.get_connection_info().addr(), ConnectionAddr::TcpTls { .. }) {
            // The client asks for the process's provider, and panics where an application has built in two.
            #[expect(deprecated, reason = "requests use ring too")]
            drop(rustls::crypto::ring::default_provider().install_default());
        }
        Ok(Self {
            client,
            state: Mutex::new(ConnectionState::Unopened),
            is_down: AtomicBool::new(false),
            failures: AtomicU64::new(0),
            inboxes: Arc::default(),
            listener: OnceCell::new(),
        })
    }

    /// Whether the last query was answered, and how many have not been.
    pub fn health(&self) -> (bool, u64) {
        (!self.is_down.load(Ordering::Relaxed), self.failures.load(Ordering::Relaxed))
    }

    pub fn password(&self) -> Option<&str> {
        self.client.get_connection_info().redis_settings().password()
    }

    /// Runs a Lua script that returns a list of integers.
    pub async fn eval(&self, script: &str, keys: &[&str], arguments: &[u64]) -> Option<Vec<u64>> {
        let script = Script::new(script);
        let mut invocation = script.arg(arguments);
        for key in keys {
            invocation.key(format!("{PREFIX}{key}"));
        }
        let invocation = &invocation;
        self.query(|mut connection| async move { invocation.invoke_async(&mut connection).await }).await
    }

    /// Whether this is the first claim to `name` within `lifetime`.
    pub async fn claim(&self, name: &str, lifetime: Duration) -> Option<bool> {
        let mut set = redis::cmd("SET");
        set.arg(format!("{PREFIX}{name}")).arg(1).arg("NX").arg("EX").arg(lifetime.as_secs());
        let set = &set;
        self.query(|mut connection| async move { set.query_async(&mut connection).await }).await
    }

    async fn query<T, F>(&self, request: impl Fn(MultiplexedConnection) -> F) -> Option<T>
    where
        F: Future<Output = RedisResult<T>>,
    {
        let answer = self.attempt(request).await;
        self.is_down.store(answer.is_none(), Ordering::Relaxed);
        self.failures.fetch_add(answer.is_none().into(), Ordering::Relaxed);
        answer
    }

    /// A connection that was dropped while idle gets a second try. Should the first have arrived, the second errs on
    /// the side of refusing.
    async fn attempt<T, F>(&self, request: impl Fn(MultiplexedConnection) -> F) -> Option<T>
    where
        F: Future<Output = RedisResult<T>>,
    {
        let mut answer = request(self.connection().await?).await;
        if answer.as_ref().is_err_and(RedisError::is_connection_dropped) {
            self.forget_connection().await;
            answer = request(self.connection().await?).await;
        }
        match answer {
            Ok(answer) => Some(answer),
            Err(error) => {
                self.fail(&mut *self.state.lock().await, &error);
                None
            }
        }
    }

    async fn connection(&self) -> Option<MultiplexedConnection> {
        let mut state = self.state.lock().await;
        match &mut *state {
            ConnectionState::Open(connection) => return Some(connection.clone()),
            ConnectionState::Down { retry } if Instant::now() < *retry => return None,
            ConnectionState::Down { retry } => {
                // One request finds out whether Redis is back, and the others go on without it.
                *retry = Instant::now() + TIMEOUT + RETRY_DELAY;
                drop(state);
                let connection = self.connect().await.ok()?;
                tracing::info!("Redis at {} answers again", self.address());
                *self.state.lock().await = ConnectionState::Open(connection.clone());
                return Some(connection);
            }
            ConnectionState::Unopened => {}
        }
        let connection = self.connect().await.inspect_err(|error| self.fail(&mut state, error)).ok()?;
        *state = ConnectionState::Open(connection.clone());
        Some(connection)
    }

    async fn connect(&self) -> RedisResult<MultiplexedConnection> {
        let config = AsyncConnectionConfig::new().set_connection_timeout(Some(TIMEOUT));
        let config = config.set_response_timeout(Some(TIMEOUT));
        let mut connection = self.client.get_multiplexed_async_connection_with_config(&config).await?;
        // This also shows a missing password, or a server that accepts connections and answers nothing.
        Script::new("return 0").load_async(&mut connection).await?;
        Ok(connection)
    }

    async fn forget_connection(&self) {
        let mut state = self.state.lock().await;
        if matches!(*state, ConnectionState::Open(_)) {
            *state = ConnectionState::Unopened;
        }
    }

    fn fail(&self, state: &mut ConnectionState, error: &RedisError) {
        if !matches!(state, ConnectionState::Down { .. }) {
            let address = self.address();
            tracing::warn!(
                "Redis at {address} fails ({error}); rate limits are local, and nothing is shared, until it answers"
            );
            *state = ConnectionState::Down { retry: Instant::now() + RETRY_DELAY };
        }
    }

    pub fn address(&self) -> String {
        self.client.get_connection_info().addr().to_string()
    }
}
