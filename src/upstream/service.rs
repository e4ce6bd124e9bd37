//! One service: where it is, and the clients that reach it.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use url::{Origin, Url, form_urlencoded};

use super::build::BuildError;
use super::servers::{ServerError, Servers};
use super::{ClientError, ClientSettings, HttpClient, Request, build};
use crate::catalog::Values;
use crate::config::{Api, Limits, Tls};
use crate::openapi::{Description, Finding, Location, Operation, Parameter};
use crate::system::shared::SharedBySettings;

#[derive(Debug, thiserror::Error)]
pub enum UpstreamError {
    #[error(transparent)]
    Server(#[from] ServerError),
    #[error(transparent)]
    Client(#[from] ClientError),
}

#[derive(Debug)]
pub struct Upstream {
    pub(super) api: Api,
    pub(super) client: HttpClient,
    /// For redirects to other origins, which get neither the socket nor the client certificate.
    pub(super) redirect_client: Option<HttpClient>,
    pub(super) reply_size: usize,
    servers: Servers,
    /// Keeps its entry in [`Destinations`] alive.
    _destination: Option<Arc<()>>,
}

impl Upstream {
    pub fn new(
        api: &Api,
        description: &Description,
        limits: &Limits,
        has_credentials: bool,
        destinations: &Destinations,
    ) -> Result<Self, UpstreamError> {
        let has_credentials = has_credentials || api.tls.cert.is_some();
        let servers = Servers::choose(api, description, has_credentials)?;
        let destination =
            || Destination { api: api.name.clone(), socket: api.socket.clone(), origins: servers.origins() };
        let destination = has_credentials.then(|| destinations.admit(&destination())).transpose()?;
        let settings = ClientSettings::of(api);
        let tls = Tls { ca: api.tls.ca.clone(), ..Tls::default() };
        let redirect_settings = ClientSettings { tls, ..settings.clone().without_socket() };
        Ok(Self {
            api: api.clone(),
            client: HttpClient::new(&settings)?,
            redirect_client: (!api.redirect_origins.is_empty())
                .then(|| HttpClient::new(&redirect_settings))
                .transpose()?,
            reply_size: limits.reply_size,
            servers,
            _destination: destination,
        })
    }

    pub fn build(&self, operation: &Operation, values: &Values) -> Result<Request, BuildError> {
        build::request(self.servers.of(operation).map_err(Clone::clone)?, operation, values)
    }

    /// The part of a request's path that follows its server's.
    pub fn path_within<'a>(&self, operation: &Operation, request: &'a Request) -> &'a str {
        let (path, server) = (request.url.path(), self.servers.of(operation).map_or("", |base| base.url().path()));
        path.strip_prefix(server.trim_end_matches('/')).unwrap_or(path)
    }

    /// Where operations without a server of their own go.
    pub fn base_url(&self) -> Option<&Url> {
        self.servers.document().map(super::servers::Base::url)
    }

    /// Whether the base URL gives this parameter its value, so that a model is not asked for it.
    pub fn fills(&self, parameter: &Parameter) -> bool {
        let mut fixed = form_urlencoded::parse(self.base_url().and_then(Url::query).unwrap_or_default().as_bytes());
        parameter.location == Location::Query && fixed.any(|(name, value)| name == parameter.name && !value.is_empty())
    }

    pub fn findings(&self) -> &[Finding] {
        &self.servers.findings
    }
}

/// Where the credentials of the running APIs go. It outlives a reload, which may not send them anywhere else.
#[derive(Default)]
pub struct Destinations(SharedBySettings<Destination, ()>);

#[derive(Clone, PartialEq)]
struct Destination {
    api: String,
    socket: Option<PathBuf>,
    origins: HashSet<Origin>,
}

impl Destinations {
    fn admit(&self, new: &Destination) -> Result<Arc<()>, ServerError> {
        for running in self.0.settings_in_use().iter().filter(|running| running.api == new.api) {
            let is_same_socket = new.socket == running.socket;
            let moved = match &new.socket {
                Some(socket) if !is_same_socket => Some(socket.display().to_string()),
                _ => (new.origins.iter().find(|origin| !is_same_socket || !running.origins.contains(origin)))
                    .map(Origin::ascii_serialization),
            };
            if let Some(address) = moved {
                return Err(ServerError::Moved(address));
            }
        }
        self.0.get_or_open(new, || Ok(()))
    }
}
