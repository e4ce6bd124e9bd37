//! The settings of one service.

use std::path::PathBuf;
use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};
use url::Url;

use super::value::{self, Setting};
use super::{Credential, Rate, Selector, Source, variables};

/// One service. It needs a `spec`, or `mappings`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Api {
    /// The key in `apis`.
    #[serde(skip)]
    pub name: String,
    /// The OpenAPI or Swagger description.
    pub spec: Option<Source>,
    /// How often a description from a URL is fetched again.
    #[serde(deserialize_with = "value::one")]
    #[schemars(with = "String", extend("default" = "5m"))]
    pub refresh: Duration,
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
    pub proxy: bool,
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
    /// Gives each write a key in this header, so that it can be retried.
    #[serde(deserialize_with = "value::optional")]
    #[schemars(with = "Option<String>")]
    pub idempotency_header: Option<HeaderName>,
    /// Sent with every request.
    #[serde(deserialize_with = "headers")]
    #[schemars(with = "IndexMap<String, String>")]
    pub headers: HeaderMap,
    /// Credentials by security scheme. `default` is what `TOLLBRIDGE_AUTH` would be.
    pub auth: IndexMap<String, Credential>,
    /// Credentials from `TOLLBRIDGE_AUTH_<SCHEME>` and its `_FILE` form, by that suffix. It is empty for
    /// `TOLLBRIDGE_AUTH` itself.
    #[serde(skip)]
    pub auth_variables: IndexMap<String, Credential>,
    /// The longest that a request may take, retries included.
    #[serde(deserialize_with = "value::one")]
    #[schemars(with = "String", extend("default" = "30s"))]
    pub timeout: Duration,
    pub rate_limit: Option<Rate>,
}

impl Api {
    /// Where the description is, if that is a URL.
    pub fn spec_url(&self) -> Option<&Url> {
        self.spec.as_ref()?.url()
    }
}

impl Default for Api {
    fn default() -> Self {
        Self {
            name: "api".to_owned(),
            spec: None,
            refresh: Duration::from_secs(300),
            reference_origins: Vec::new(),
            base_url: None,
            base_path: None,
            socket: None,
            proxy: true,
            tls: Tls::default(),
            redirect_origins: Vec::new(),
            overlays: Vec::new(),
            mappings: Vec::new(),
            include: Vec::new(),
            exclude: Vec::new(),
            read_only: false,
            reads: Vec::new(),
            writes: Vec::new(),
            additive: Vec::new(),
            idempotency_header: None,
            headers: HeaderMap::new(),
            auth: IndexMap::new(),
            auth_variables: IndexMap::new(),
            timeout: Duration::from_secs(30),
            rate_limit: None,
        }
    }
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
}

impl Setting for HeaderName {
    fn parse(text: &str) -> Result<Self, String> {
        text.trim().parse().map_err(|_| format!("`{text}` is not a header's name"))
    }
}

pub(super) fn header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue), String> {
    let name = HeaderName::parse(name)?;
    let fault = if value.is_ascii() {
        "a line break or a control character"
    } else {
        "a character outside ASCII, such as an accent or a curly quote"
    };
    let mut value =
        HeaderValue::from_str(value.trim()).map_err(|_| format!("the value of the header `{name}` holds {fault}"))?;
    value.set_sensitive(true);
    Ok((name, value))
}

fn headers<'de, D: Deserializer<'de>>(deserializer: D) -> Result<HeaderMap, D::Error> {
    let mut headers = HeaderMap::new();
    for (name, value) in IndexMap::<String, String>::deserialize(deserializer)? {
        let (name, value) =
            variables::expand(&value).and_then(|value| header(&name, &value)).map_err(de::Error::custom)?;
        headers.try_append(name, value).map_err(de::Error::custom)?;
    }
    Ok(headers)
}
