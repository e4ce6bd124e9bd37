//! One service: where it is, and the clients that reach it.

use url::{Url, form_urlencoded};

use super::build::BuildError;
use super::servers::{ServerError, Servers};
use super::{ClientError, ClientSettings, HttpClient, Request, build};
use crate::catalog::Values;
use crate::config::{Api, Limits, Tls};
use crate::openapi::{Description, Finding, Location, Operation, Parameter};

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
    has_credentials: bool,
}

impl Upstream {
    /// `previous` is the one that this replaces in a reload.
    pub fn new(
        api: &Api,
        description: &Description,
        limits: &Limits,
        has_credentials: bool,
        previous: Option<&Self>,
    ) -> Result<Self, UpstreamError> {
        let has_credentials = has_credentials || api.tls.cert.is_some();
        let servers = Servers::choose(api, description, has_credentials)?;
        if let Some(previous) = previous.filter(|previous| has_credentials && previous.has_credentials)
            && let Some(address) = previous.new_address(api, &servers)
        {
            return Err(ServerError::Moved(address).into());
        }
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
            has_credentials,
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

    fn new_address(&self, api: &Api, servers: &Servers) -> Option<String> {
        let known = self.servers.origins();
        let is_same_way = api.socket == self.api.socket;
        match &api.socket {
            Some(socket) if !is_same_way => Some(socket.display().to_string()),
            _ => {
                let new = servers.origins().into_iter().find(|origin| !is_same_way || !known.contains(origin));
                new.map(|origin| origin.ascii_serialization())
            }
        }
    }
}
