//! The Redis through which replicas share rate limits and spent approvals.
//!
//! It is reached on first use. When it fails, nobody waits for it again for a moment, and each user of it decides what
//! "no answer" means: limits fall back to local ones, and approvals are refused.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Client, ConnectionAddr, RedisError, RedisResult, Script};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::GateError;
use crate::config::{Rate, Secret};
use crate::secrets::Secrets;

const PREFIX: &str = "tollbridge:1:";
const PATIENCE: Duration = Duration::from_secs(1);
/// How long a Redis that has failed is left alone.
const PAUSE: Duration = Duration::from_secs(2);

static SPEND: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("spend.lua")));

pub struct Redis {
    url: Secret,
    client: Client,
    link: Mutex<Link>,
}

enum Link {
    Unopened,
    Open(MultiplexedConnection),
    Down { retry: Instant },
}

pub enum Verdict {
    Spent,
    /// The limit at this index has nothing left.
    Refused {
        index: usize,
        wait: Duration,
    },
}

impl Redis {
    pub fn new(url: &Secret, secrets: &Secrets, previous: Option<&Arc<Self>>) -> Result<Arc<Self>, GateError> {
        let client = Client::open(url.expose()).map_err(|error| GateError::RedisUrl(error.to_string()))?;
        if matches!(client.get_connection_info().addr(), ConnectionAddr::TcpTls { .. }) {
            // The client asks for the process's provider, and panics where an application has built in two.
            #[expect(deprecated, reason = "requests use ring too")]
            drop(rustls::crypto::ring::default_provider().install_default());
        }
        if let Some(password) = client.get_connection_info().redis_settings().password() {
            secrets.keep(password);
        }
        if let Some(previous) = previous.filter(|previous| previous.url == *url) {
            return Ok(previous.clone());
        }
        Ok(Arc::new(Self { url: url.clone(), client, link: Mutex::new(Link::Unopened) }))
    }

    /// Takes one from each named limit, or from none.
    pub async fn spend(&self, limits: &[(String, Rate)]) -> Option<Verdict> {
        let mut script = SPEND.prepare_invoke();
        for (name, rate) in limits {
            script.key(format!("{PREFIX}{name}")).arg(rate.count.get()).arg(rate.period.as_secs());
        }
        let script = &script;
        let (place, wait): (usize, u64) =
            self.ask(|mut link| async move { script.invoke_async(&mut link).await }).await?;
        let refused = |index| Verdict::Refused { index, wait: Duration::from_millis(wait) };
        Some(place.checked_sub(1).map_or(Verdict::Spent, refused))
    }

    /// Whether this is the first claim to `name` within `lifetime`.
    pub async fn claim(&self, name: &str, lifetime: Duration) -> Option<bool> {
        let mut set = redis::cmd("SET");
        set.arg(format!("{PREFIX}{name}")).arg(1).arg("NX").arg("EX").arg(lifetime.as_secs());
        let set = &set;
        self.ask(|mut link| async move { set.query_async(&mut link).await }).await
    }

    /// A connection that was dropped while idle gets a second try. Should the first have arrived, the second errs on
    /// the side of refusing.
    async fn ask<T, F>(&self, request: impl Fn(MultiplexedConnection) -> F) -> Option<T>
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
                self.fail(&mut *self.link.lock().await, &error);
                None
            }
        }
    }

    async fn connection(&self) -> Option<MultiplexedConnection> {
        let mut link = self.link.lock().await;
        match &mut *link {
            Link::Open(connection) => return Some(connection.clone()),
            Link::Down { retry } if Instant::now() < *retry => return None,
            Link::Down { retry } => {
                // One request finds out whether Redis is back, and the others go on without it.
                *retry = Instant::now() + PATIENCE + PAUSE;
                drop(link);
                let connection = self.connect().await.ok()?;
                tracing::info!("Redis at {} answers again", self.address());
                *self.link.lock().await = Link::Open(connection.clone());
                return Some(connection);
            }
            Link::Unopened => {}
        }
        let connection = self.connect().await.inspect_err(|error| self.fail(&mut link, error)).ok()?;
        *link = Link::Open(connection.clone());
        Some(connection)
    }

    async fn connect(&self) -> RedisResult<MultiplexedConnection> {
        let config = AsyncConnectionConfig::new().set_connection_timeout(Some(PATIENCE));
        let config = config.set_response_timeout(Some(PATIENCE));
        let mut connection = self.client.get_multiplexed_async_connection_with_config(&config).await?;
        // This also shows a missing password, or a server that accepts connections and answers nothing.
        SPEND.load_async(&mut connection).await?;
        Ok(connection)
    }

    async fn forget_connection(&self) {
        let mut link = self.link.lock().await;
        if matches!(*link, Link::Open(_)) {
            *link = Link::Unopened;
        }
    }

    fn fail(&self, link: &mut Link, error: &RedisError) {
        if !matches!(link, Link::Down { .. }) {
            let address = self.address();
            tracing::warn!("Redis at {address} fails ({error}); rate limits are local until it answers");
            *link = Link::Down { retry: Instant::now() + PAUSE };
        }
    }

    fn address(&self) -> impl std::fmt::Display {
        self.client.get_connection_info().addr()
    }
}
