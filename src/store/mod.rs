//! What outlives a process. Replicas share it through Redis.

#[cfg(feature = "redis")]
mod redis;

#[cfg(feature = "redis")]
pub use self::redis::{OpenError, Redis};
#[cfg(not(feature = "redis"))]
pub use self::without_redis::{OpenError, Redis};

/// The same interface in a build without the feature, where no connection can be made.
#[cfg(not(feature = "redis"))]
#[expect(clippy::unused_async, reason = "the signatures are those of the real connection")]
mod without_redis {
    use std::time::Duration;

    use crate::config::Secret;

    #[derive(Debug, thiserror::Error)]
    #[error("is set, but this build has no Redis client; build with the Cargo feature `redis`, or remove the setting")]
    pub struct OpenError;

    pub enum Redis {}

    impl Redis {
        pub fn open(_: &Secret) -> Result<Self, OpenError> {
            Err(OpenError)
        }

        pub fn password(&self) -> Option<&str> {
            match *self {}
        }

        pub async fn eval(&self, _: &str, _: &[&str], _: &[u64]) -> Option<Vec<u64>> {
            match *self {}
        }

        pub async fn claim(&self, _: &str, _: Duration) -> Option<bool> {
            match *self {}
        }
    }
}
