//! The settings of identity, policy and audit.

use std::path::PathBuf;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use url::Url;

use super::value::{self, OneOrMore, TextOrMap};
use super::{Credential, Mask, Rate, Rule, Secret, Selector};

/// Someone who connects with a token of their own.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Caller {
    pub token: Secret,
    /// Where it is given, only these tools may be called.
    pub allow: Option<Vec<Selector>>,
    /// Tools and steps that may not be called. This wins over `allow`.
    #[serde(default)]
    pub deny: Vec<Selector>,
    #[serde(default)]
    pub read_only: bool,
    pub rate_limit: Option<Rate>,
    /// Calls that a person has to approve, beside those in the file's own `confirm`.
    #[serde(default)]
    pub confirm: Vec<Selector>,
    /// They add to the file's own `rules`.
    #[serde(default)]
    pub rules: Vec<Rule>,
    /// It adds to the file's own `mask`.
    #[serde(default)]
    pub mask: Mask,
    /// This caller's own credentials for the service, by security scheme. With several APIs a key is `API` or
    /// `API.SCHEME`.
    #[serde(default)]
    pub auth: IndexMap<String, Credential>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Jwt {
    /// What `iss` must be.
    #[serde(deserialize_with = "value::one")]
    pub issuer: String,
    /// What `aud` must hold, or one of which: usually this server's public URL.
    #[serde(deserialize_with = "value::one_or_more")]
    #[schemars(schema_with = "value::one_or_more_schema::<String>")]
    pub audience: Vec<String>,
    /// The claim that holds the audience, where that is not `aud`. Cognito's is `client_id`.
    #[serde(default, deserialize_with = "value::optional")]
    pub audience_claim: Option<String>,
    /// The scopes that clients are told to ask for. By default, those that `roles` name.
    #[serde(default, deserialize_with = "value::list")]
    pub scopes: Vec<String>,
    /// This server's public URL, where `audience` is something else, such as `api://tools`.
    #[serde(default, deserialize_with = "value::optional")]
    #[schemars(with = "Option<String>")]
    pub resource: Option<Url>,
    /// Where the issuer publishes its keys. By default its metadata says.
    #[serde(default, deserialize_with = "value::optional")]
    #[schemars(with = "Option<String>")]
    pub jwks_url: Option<Url>,
    /// A private certificate authority to trust for the issuer's metadata and keys.
    #[serde(default, deserialize_with = "value::optional")]
    pub ca: Option<PathBuf>,
    /// Where there are any, the first that matches decides, and a token that matches none is denied.
    #[serde(default)]
    pub roles: Vec<Role>,
}

/// The policy of the callers whose claims match.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Role {
    /// What audit records call it. By default its `when`, as in `groups=staff`.
    pub name: Option<String>,
    /// Each of these claims must be, or hold, its value.
    pub when: IndexMap<String, String>,
    /// Where it is given, only these tools may be called.
    pub allow: Option<Vec<Selector>>,
    /// Tools and steps that may not be called. This wins over `allow`.
    pub deny: Vec<Selector>,
    pub read_only: bool,
    /// For each caller in this role.
    pub rate_limit: Option<Rate>,
    /// Calls that a person has to approve, beside those in the file's own `confirm`.
    pub confirm: Vec<Selector>,
    /// They add to the file's own `rules`.
    pub rules: Vec<Rule>,
    /// It adds to the file's own `mask`.
    pub mask: Mask,
}

impl Role {
    pub fn label(&self) -> String {
        let conditions: Vec<_> = self.when.iter().map(|(claim, value)| format!("{claim}={value}")).collect();
        self.name.clone().unwrap_or_else(|| if conditions.is_empty() { "*".to_owned() } else { conditions.join(",") })
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Audit {
    #[serde(deserialize_with = "value::one")]
    pub file: PathBuf,
    /// Makes each record's hash an HMAC, so that nobody without the key can write the chain anew.
    pub key: Option<Secret>,
    /// Starts a new file once this one has so many bytes, such as 100MiB.
    #[serde(default, deserialize_with = "value::optional")]
    #[schemars(with = "Option<value::Size>")]
    pub rotate_at: Option<usize>,
    /// More names of arguments whose values are not recorded.
    #[serde(default)]
    pub redact: Vec<String>,
    /// Also writes each line of the file to the log, for shipping.
    #[serde(default)]
    pub log: bool,
}

impl Audit {
    pub fn to(file: PathBuf) -> Self {
        Self { file, key: None, rotate_at: None, redact: Vec::new(), log: false }
    }
}

pub(super) fn issuers<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Jwt>, D::Error> {
    Ok(Option::deserialize(deserializer)?.map(|OneOrMore(issuers)| issuers).unwrap_or_default())
}

pub(super) fn audit<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Audit>, D::Error> {
    Ok(Option::deserialize(deserializer)?.map(|form| match form {
        TextOrMap::Text(file) => Audit::to(file),
        TextOrMap::Map(audit) => audit,
    }))
}

pub(super) fn audit_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
    let forms = [generator.subschema_for::<String>(), generator.subschema_for::<Audit>()];
    schemars::json_schema!({"anyOf": forms})
}
