//! The negotiated on which a request is served: its revision, and what its client can do and wants to hear.
//!
//! A stateless request brings them along. Any other finds them where `initialize` left them.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::message::Request;
use super::params::object;
use super::{Error, Revision};

/// By the start of a client's name. Codex cuts the middle out of a result, from about 12,000 characters with some models.
const RESULT_LIMITS: [(&str, usize); 1] = [("codex", 10_000)];

/// Replicas store it, so a new field needs a default.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Negotiated {
    pub revision: Revision,
    pub can_confirm: bool,
    /// Whether it has URL elicitation.
    pub can_open_links: bool,
    pub can_sample: bool,
    /// The most bytes of a result that the client passes on whole, where it is known to cut them.
    pub result_limit: Option<usize>,
    /// The least severe log message that the client wants. Until it names one, it gets none.
    pub log_level: Option<LoggingLevel>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LoggingLevel {
    Debug,
    Info,
    Notice,
    Warning,
    Error,
    Critical,
    Alert,
    Emergency,
}

#[derive(Default, Deserialize)]
pub struct Capabilities {
    elicitation: Option<ElicitationModes>,
    sampling: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct ElicitationModes {
    form: Option<IgnoredAny>,
    url: Option<IgnoredAny>,
}

impl Negotiated {
    pub fn new(revision: Revision, capabilities: &Capabilities) -> Self {
        // A client that names no mode has forms.
        let has_forms =
            capabilities.elicitation.as_ref().is_some_and(|modes| modes.form.is_some() || modes.url.is_none());
        Self {
            revision,
            can_confirm: has_forms && revision.has_elicitation(),
            can_open_links: capabilities.elicitation.as_ref().is_some_and(|modes| modes.url.is_some())
                && revision >= Revision::November2025,
            // The stateless revision deprecates sampling.
            can_sample: capabilities.sampling.is_some() && !revision.is_stateless(),
            result_limit: None,
            log_level: None,
        }
    }

    pub fn for_client(self, name: Option<&str>) -> Self {
        let known = RESULT_LIMITS.iter().find(|(start, _)| name.is_some_and(|name| name.starts_with(start)));
        Self { result_limit: known.map(|(_, limit)| *limit), ..self }
    }

    /// Those of a client that nothing is known about.
    pub fn assumed(revision: Revision) -> Self {
        Self::new(revision, &Capabilities::default())
    }

    /// Those that the request brings along, or else `agreed`.
    pub fn of(request: &Request<'_>, agreed: Self) -> Result<Self, Error> {
        let meta = &request.params.meta;
        let missing =
            |key| Error::invalid_params(format!("`_meta` needs `io.modelcontextprotocol/{key}`.")).rejecting();
        let Some(name) = meta.revision() else {
            let stateless = agreed.revision.is_stateless() || request.method == "server/discover";
            let required = request.method != "initialize" && (stateless || meta.capabilities.is_some());
            return if required { Err(missing("protocolVersion")) } else { Ok(agreed) };
        };
        let revision = Revision::parse(name.as_bytes()).ok_or_else(|| Error::unknown_revision(name))?;
        if !revision.is_stateless() {
            return Ok(agreed);
        }
        let capabilities = object(meta.capabilities, "clientCapabilities").map_err(Error::rejecting)?;
        let negotiated = Self::new(revision, &capabilities.ok_or_else(|| missing("clientCapabilities"))?);
        let negotiated = negotiated.for_client(client_name(meta.client_info).as_deref());
        Ok(Self { log_level: meta.log_level.map(|level| LoggingLevel::parse(Some(level))).transpose()?, ..negotiated })
    }
}

/// The name in a `clientInfo`.
pub fn client_name(info: Option<&RawValue>) -> Option<String> {
    #[derive(Deserialize)]
    struct ClientInfo {
        name: String,
    }
    Some(object::<ClientInfo>(info, "clientInfo").ok()??.name)
}

impl LoggingLevel {
    pub fn parse(level: Option<&RawValue>) -> Result<Self, Error> {
        level.and_then(|level| serde_json::from_str(level.get()).ok()).ok_or_else(|| {
            Error::invalid_params("A log level is debug, info, notice, warning, error, critical, alert or emergency.")
        })
    }
}
