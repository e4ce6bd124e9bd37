//! tollbridge as a library.

use std::fmt;
use std::path::Path;

use axum::Router;
use tokio::task::JoinHandle;

use super::Reloader;
use crate::config::{Flags, Setting};
use crate::mcp::Dispatcher;
use crate::ops;
use crate::transport::{Exposure, Gateway};

/// The tools of one or more APIs, to mount in an axum application.
///
/// It reads the same environment variables as the command, and follows edits of its files until it is dropped.
/// Its log and audit lines go to `tracing`. Who can reach the routes is the application's concern, unless the
/// configuration names callers.
///
/// ```no_run
/// # async fn serve() -> Result<(), Box<dyn std::error::Error>> {
/// let bridge = tollbridge::Bridge::from_config("tollbridge.yaml").await?;
/// let app = axum::Router::new().nest("/tools", bridge.router());
/// axum::serve(tokio::net::TcpListener::bind("127.0.0.1:3000").await?, app).await?;
/// # Ok(())
/// # }
/// ```
pub struct Bridge {
    gateway: Gateway,
    reloading: JoinHandle<()>,
}

/// Why a [`Bridge`] could not be made. Its text names the file or the setting to change.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Bridge {
    /// Serves what a configuration file describes.
    pub async fn from_config(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::start(Flags { config: Some(path.as_ref().to_owned()), ..Flags::default() }).await
    }

    /// Serves one description, a file or a URL, whose service is at `base_url`.
    pub async fn from_description(description: &str, base_url: &str) -> Result<Self, Error> {
        let invalid = |error: crate::config::SettingError| Error(error.to_string());
        let (spec, base_url) =
            (Setting::parse(description).map_err(invalid)?, Setting::parse(base_url).map_err(invalid)?);
        Self::start(Flags { specs: vec![spec], base_url: Some(base_url), ..Flags::default() }).await
    }

    async fn start(flags: Flags) -> Result<Self, Error> {
        let reloader = Reloader::start(flags).await.map_err(|error| Error(error.to_string()))?;
        let gateway = Gateway::new(Dispatcher::new(reloader.current()), Exposure::Mounted);
        Ok(Self { gateway, reloading: tokio::spawn(reloader.run()) })
    }

    /// Every route of `tollbridge serve --http`, `/mcp` among them.
    ///
    /// With `jwt`, clients look for `/.well-known/` at the root: set `http.prefix` then, and merge this router in place
    /// of nesting it.
    pub fn router(&self) -> Router {
        ops::router(&self.gateway)
    }

    /// Lets calls in flight finish, ends open streams, and waits until the audit file has every record.
    pub async fn close(self) {
        self.gateway.close().await;
        self.gateway.generation().audit().flush().await;
    }
}

impl Drop for Bridge {
    fn drop(&mut self) {
        self.reloading.abort();
    }
}

impl fmt::Debug for Bridge {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Bridge").finish_non_exhaustive()
    }
}
