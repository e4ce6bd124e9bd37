//! The settings of one API: as the file has them, and with the flags applied and checked.

use std::path::PathBuf;
use std::time::Duration;

use http::{HeaderMap, HeaderName};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};
use url::Url;

use super::{Credential, Flags, Rate, Selector, Setting, Source, setting, value, variables};

pub(super) const DEFAULT_NAME: &str = "api";
const DEFAULT_REFRESH: Duration = Duration::from_secs(300);
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// One service. It needs a `spec`, or `mappings`.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Api")]
pub struct ApiSection {
    /// The OpenAPI or Swagger description.
    pub spec: Option<Source>,
    /// How often a description from a URL is fetched again.
    #[serde(deserialize_with = "value::optional")]
    #[schemars(with = "String", extend("default" = "5m"))]
    pub refresh: Option<Duration>,
    /// Origins, other than its own, that the description may refer to.
    #[serde(deserialize_with = "value::list")]
    #[schemars(with = "Vec<String>")]
    pub reference_origins: Vec<Url>,
    /// Where the service is. A bare origin keeps the path of the description's server.
    #[serde(deserialize_with = "value::optional")]
    #[schemars(with = "Option<String>")]
    pub base_url: Option<Url>,
    /// Replaces the path of the description's server.
    #[serde(deserialize_with = "value::optional")]
    pub base_path: Option<String>,
    /// Reaches the service over this Unix socket.
    #[serde(deserialize_with = "value::optional")]
    pub socket: Option<PathBuf>,
    /// Whether `HTTPS_PROXY` and its like hold for this service.
    #[schemars(with = "bool", extend("default" = true))]
    pub proxy: Option<bool>,
    pub tls: Tls,
    /// Origins that a redirect may lead to. They get no credentials.
    #[serde(deserialize_with = "value::list")]
    #[schemars(with = "Vec<String>")]
    pub redirect_origins: Vec<Url>,
    /// Overlays that mend the description, applied in order.
    #[serde(deserialize_with = "value::list")]
    pub overlays: Vec<PathBuf>,
    /// Mapping files and Arazzo workflows.
    #[serde(deserialize_with = "value::list")]
    pub mappings: Vec<PathBuf>,
    /// Where there are any, only these tools are served.
    pub include: Vec<Selector>,
    /// Tools that are not served. This wins over `include`.
    pub exclude: Vec<Selector>,
    /// Serves only reads.
    pub read_only: bool,
    /// Operations that only read, whatever their method.
    pub reads: Vec<Selector>,
    /// Operations that may change or destroy something, whatever their method.
    pub writes: Vec<Selector>,
    /// Writes that only add.
    pub additive: Vec<Selector>,
    /// Lets generated tools take `_raw`, a query or a body that is not checked against the description.
    pub allow_raw: bool,
    /// Gives each write a key in this header, so that it can be retried.
    #[serde(deserialize_with = "value::optional")]
    #[schemars(with = "Option<String>")]
    pub idempotency_header: Option<HeaderName>,
    /// Sent with every request.
    #[serde(deserialize_with = "headers")]
    #[schemars(with = "IndexMap<String, String>")]
    pub headers: HeaderMap,
    /// Headers that tell the service who is calling, each with the name of a claim. A caller who lacks one is refused.
    #[serde(deserialize_with = "caller_headers")]
    #[schemars(with = "IndexMap<String, String>")]
    pub caller_headers: IndexMap<HeaderName, String>,
    /// Credentials by security scheme. `default` is what `TOLLBRIDGE_AUTH` would be.
    pub auth: IndexMap<String, Credential>,
    /// The longest that a request may take, retries included.
    #[serde(deserialize_with = "value::optional")]
    #[schemars(with = "String", extend("default" = "30s"))]
    pub timeout: Option<Duration>,
    pub rate_limit: Option<Rate>,
}

/// Certificates beyond the system's own, all as PEM files.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Tls {
    /// A private certificate authority to trust.
    #[serde(deserialize_with = "value::optional")]
    pub ca: Option<PathBuf>,
    /// The client certificate.
    #[serde(deserialize_with = "value::optional")]
    pub cert: Option<PathBuf>,
    /// The client certificate's key, where `cert` does not hold it.
    #[serde(deserialize_with = "value::optional")]
    pub key: Option<PathBuf>,
    /// Takes any certificate. No file can set it: it is for `tollbridge health`, which sends no secret.
    #[serde(skip)]
    pub is_unverified: bool,
}

/// An API as it is served. [`ApiSection`] explains the fields that they share.
#[derive(Clone, Debug)]
pub struct Api {
    pub id: ApiId,
    /// The key in `apis`.
    pub name: String,
    /// Credentials from `TOLLBRIDGE_AUTH_<SCHEME>` and its `_FILE` form, by that suffix. It is empty for
    /// `TOLLBRIDGE_AUTH` itself.
    pub auth_variables: IndexMap<String, Credential>,
    /// The credential from `TOLLBRIDGE_USERNAME` and `TOLLBRIDGE_PASSWORD`, with `--login` if that is given.
    pub user_variables: Option<Credential>,
    pub spec: Option<Source>,
    pub refresh: Duration,
    pub reference_origins: Vec<Url>,
    pub base_url: Option<Url>,
    pub base_path: Option<String>,
    pub socket: Option<PathBuf>,
    pub proxy: bool,
    pub tls: Tls,
    pub redirect_origins: Vec<Url>,
    pub overlays: Vec<PathBuf>,
    pub mappings: Vec<PathBuf>,
    pub include: Vec<Selector>,
    pub exclude: Vec<Selector>,
    pub read_only: bool,
    pub reads: Vec<Selector>,
    pub writes: Vec<Selector>,
    pub additive: Vec<Selector>,
    pub allow_raw: bool,
    pub idempotency_header: Option<HeaderName>,
    pub headers: HeaderMap,
    pub caller_headers: IndexMap<HeaderName, String>,
    pub auth: IndexMap<String, Credential>,
    pub timeout: Duration,
    pub rate_limit: Option<Rate>,
}

/// Which of a configuration's APIs something belongs to. The default is the first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ApiId(pub(super) usize);

/// For a list that has an item for each API, in the configuration's order.
impl<T> std::ops::Index<ApiId> for Vec<T> {
    type Output = T;

    fn index(&self, id: ApiId) -> &T {
        &self[id.0]
    }
}

impl Api {
    /// A flag beats the file, or adds to its list.
    pub(super) fn new(id: ApiId, name: String, section: ApiSection, flags: &Flags) -> Self {
        Self {
            id,
            name,
            auth_variables: IndexMap::new(),
            user_variables: None,
            spec: section.spec,
            refresh: section.refresh.unwrap_or(DEFAULT_REFRESH),
            reference_origins: section.reference_origins,
            base_url: flags.base_url.clone().or(section.base_url),
            base_path: section.base_path,
            socket: flags.socket.clone().or(section.socket),
            proxy: section.proxy.unwrap_or(true),
            tls: Tls { ca: flags.ca_cert.clone().or(section.tls.ca), ..section.tls },
            redirect_origins: section.redirect_origins,
            overlays: [section.overlays, flags.overlays.clone()].concat(),
            mappings: [section.mappings, flags.mappings.clone()].concat(),
            include: if flags.include.is_empty() { section.include } else { Vec::new() },
            exclude: section.exclude,
            read_only: section.read_only || flags.read_only,
            reads: [section.reads, flags.reads.clone()].concat(),
            allow_raw: section.allow_raw || flags.allow_raw,
            writes: section.writes,
            additive: section.additive,
            idempotency_header: section.idempotency_header,
            headers: section.headers,
            caller_headers: section.caller_headers,
            auth: section.auth,
            timeout: flags.timeout.or(section.timeout).unwrap_or(DEFAULT_TIMEOUT),
            rate_limit: flags.rate_limit.or(section.rate_limit),
        }
    }

    /// Where the description is, if that is a URL.
    pub fn spec_url(&self) -> Option<&Url> {
        self.spec.as_ref()?.url()
    }
}

impl Default for Api {
    fn default() -> Self {
        Self::new(ApiId::default(), DEFAULT_NAME.to_owned(), ApiSection::default(), &Flags::default())
    }
}

fn headers<'de, D: Deserializer<'de>>(deserializer: D) -> Result<HeaderMap, D::Error> {
    let mut headers = HeaderMap::new();
    for (name, value) in IndexMap::<String, String>::deserialize(deserializer)? {
        let value = variables::expand(&value).map_err(de::Error::custom)?;
        let (name, value) = setting::header(&name, &value).map_err(de::Error::custom)?;
        headers.try_append(name, value).map_err(de::Error::custom)?;
    }
    Ok(headers)
}

fn caller_headers<'de, D: Deserializer<'de>>(deserializer: D) -> Result<IndexMap<HeaderName, String>, D::Error> {
    let written = IndexMap::<String, String>::deserialize(deserializer)?.into_iter();
    written.map(|(name, claim)| Ok((HeaderName::parse(&name).map_err(de::Error::custom)?, claim))).collect()
}
