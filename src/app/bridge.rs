//! tollbridge as a library.

use std::fmt;
use std::path::{Path, PathBuf};

use axum::Router;
use serde::Serialize;
use serde_json::{Map, Value};
use tokio::task::JoinHandle;

use super::{Reloader, StartError};
use crate::audit::Outcome;
use crate::call::{Call, CallError, Context, Failure, Unattended};
use crate::config::{Flags, Setting, SettingError};
use crate::mcp::Dispatcher;
use crate::ops;
use crate::reply::Block;
use crate::transport::{Exposure, Gateway};

/// The tools of one or more APIs, to call or to mount in an axum application.
///
/// It reads credentials from the same environment variables as the command, and follows edits of its files until it is
/// dropped. Its log and audit lines go to `tracing`. Who can reach the routes is the application's concern, unless the
/// configuration names callers.
///
/// ```no_run
/// # async fn serve() -> Result<(), Box<dyn std::error::Error>> {
/// let bridge = tollbridge::Bridge::builder().description("openapi.yaml").read_only(true).build().await?;
/// let task = bridge.call("get_task", serde_json::json!({"id": 1})).await?;
/// assert_eq!(task.status(), 200);
///
/// let app = axum::Router::new().nest("/tools", bridge.router());
/// axum::serve(tokio::net::TcpListener::bind("127.0.0.1:3000").await?, app).await?;
/// # Ok(())
/// # }
/// ```
pub struct Bridge {
    gateway: Gateway,
    reloading: JoinHandle<()>,
}

/// The settings of a [`Bridge`]. Each is the command's flag of the same name, and so wins over the configuration file.
#[derive(Debug, Default)]
#[must_use]
pub struct Builder {
    flags: Flags,
    /// The first value that did not parse.
    error: Option<SettingError>,
}

/// A service's whole reply, whatever its status.
#[derive(Clone, Debug)]
pub struct Reply {
    status: u16,
    is_error: bool,
    body: Block,
}

/// Why a [`Bridge`] could not be made, or a call has no reply. Its text names what to change, and holds no secret.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// What an [`Error`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A setting, or a file that the settings name, is wrong.
    Configuration,
    /// A description could not be found or read.
    Description,
    /// No tool of this name is served.
    UnknownTool,
    /// The arguments do not fit the tool. Nothing was sent.
    InvalidArguments,
    /// The call is not allowed, or needs an approval, which only an MCP client can give.
    Denied,
    /// A rate limit, or the cap on calls in flight.
    Limited,
    /// The service could not be reached, or did not answer in full.
    Failed,
}

impl Builder {
    /// The configuration file, which has every setting.
    pub fn config(mut self, path: impl Into<PathBuf>) -> Self {
        self.flags.config = Some(path.into());
        self
    }

    /// Adds a description: a file, its URL, or the address of a service that publishes one.
    pub fn description(mut self, description: &str) -> Self {
        let spec = self.parse(description);
        self.flags.specs.extend(spec);
        self
    }

    /// Where the service is.
    pub fn base_url(mut self, url: &str) -> Self {
        self.flags.base_url = self.parse(url);
        self
    }

    /// Adds a mapping file or an Arazzo workflow.
    pub fn mapping(mut self, path: impl Into<PathBuf>) -> Self {
        self.flags.mappings.push(path.into());
        self
    }

    /// Serves only reads.
    pub fn read_only(mut self, read_only: bool) -> Self {
        self.flags.read_only = read_only;
        self
    }

    /// Records each call in this hash-chained file.
    pub fn audit(mut self, path: impl Into<PathBuf>) -> Self {
        self.flags.audit = Some(path.into());
        self
    }

    /// Adds the tools that run scripts. Each runs in a child process of `program`, a `tollbridge` command of this release.
    pub fn scripts(mut self, program: impl Into<PathBuf>) -> Self {
        (self.flags.scripts, self.flags.script_engine) = (true, Some(program.into()));
        self
    }

    /// Loads the tools. It needs a tokio runtime.
    pub async fn build(self) -> Result<Bridge, Error> {
        if let Some(error) = self.error {
            return Err(StartError::Config(error.into()).into());
        }
        let reloader = Reloader::start(self.flags).await?;
        let gateway = Gateway::new(Dispatcher::new(reloader.current()), Exposure::Mounted);
        Ok(Bridge { gateway, reloading: tokio::spawn(reloader.run()) })
    }

    fn parse<T: Setting>(&mut self, text: &str) -> Option<T> {
        T::parse(text).map_err(|error| _ = self.error.get_or_insert(error)).ok()
    }
}

impl Bridge {
    /// Starts with no settings.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// Serves what a configuration file describes.
    pub async fn from_config(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::builder().config(path.as_ref()).build().await
    }

    /// Serves one description, a file or a URL, whose service is at `base_url`.
    pub async fn from_description(description: &str, base_url: &str) -> Result<Self, Error> {
        Self::builder().description(description).base_url(base_url).build().await
    }

    /// Calls a tool in this process, as the caller `local`, with the same checks, limits and record as a model's call.
    ///
    /// `arguments` is what serialises to a JSON object, or `()` for none. Dropping the future cancels the call.
    pub async fn call(&self, tool: &str, arguments: impl Serialize) -> Result<Reply, Error> {
        let arguments = serde_json::to_value(arguments).and_then(serde_json::from_value::<Option<Map<String, Value>>>);
        let arguments = arguments.map_err(|_| Error {
            kind: ErrorKind::InvalidArguments,
            message: "The arguments must serialise to a JSON object.".to_owned(),
        })?;
        let context = Context::local(self.gateway.generation());
        let call = Call::new(tool, arguments.unwrap_or_default(), &context, &Unattended);
        let reply = Box::pin(call.execute()).await?.into_reply().await?;
        Ok(Reply { status: reply.status.as_u16(), is_error: reply.is_error(), body: reply.body.into_block() })
    }

    /// Every route of `tollbridge serve --http`, `/mcp` among them.
    ///
    /// With `jwt` or `sign_in`, clients look for `/.well-known/` at the root: set `http.prefix` then, and merge this router in place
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

impl Reply {
    /// The HTTP status.
    pub fn status(&self) -> u16 {
        self.status
    }

    /// Whether the status is 400 or more, or a mapping calls the reply an error.
    pub fn is_error(&self) -> bool {
        self.is_error
    }

    /// The body, never trimmed. JSON and other text are in UTF-8.
    pub fn body(&self) -> &[u8] {
        match &self.body {
            Block::Text(text) => text.as_bytes(),
            Block::Image { data, .. } | Block::Audio { data, .. } | Block::Resource { data, .. } => data,
        }
    }
}

impl Error {
    /// What it is about.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl From<StartError> for Error {
    fn from(error: StartError) -> Self {
        let kind = if matches!(error, StartError::Load(_)) { ErrorKind::Description } else { ErrorKind::Configuration };
        Self { kind, message: error.to_string() }
    }
}

impl From<Failure> for Error {
    fn from(Failure { error, text }: Failure) -> Self {
        let kind = match error.outcome() {
            _ if matches!(error, CallError::UnknownTool { .. }) => ErrorKind::UnknownTool,
            Outcome::Invalid => ErrorKind::InvalidArguments,
            Outcome::Denied | Outcome::Declined => ErrorKind::Denied,
            Outcome::Limited => ErrorKind::Limited,
            _ => ErrorKind::Failed,
        };
        Self { kind, message: text }
    }
}
