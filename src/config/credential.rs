//! Where a credential for a service comes from.

use std::borrow::Cow;
use std::path::PathBuf;
use std::time::Duration;

use http::HeaderName;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};
use serde_json::{Map, Value};
use url::Url;

use super::value::{self, TextOrMap};
use super::{Secret, ToolAttributes, variables};

#[derive(Clone, Debug, PartialEq)]
pub enum Credential {
    Value {
        secret: Secret,
        prefix: Option<String>,
    },
    /// Read again when it changes.
    File {
        path: PathBuf,
        prefix: Option<String>,
    },
    /// Taken from this header of the caller's own request.
    FromHeader {
        name: HeaderName,
        prefix: Option<String>,
    },
    OAuth(Box<OAuth>),
    /// For the description's password flow, or else its Basic scheme.
    Password(User),
    Login(Box<Login>),
    Command(Command),
    Aws(Aws),
    /// The provider's token, of whoever has signed in.
    SignedIn,
}

#[derive(Clone, Debug, PartialEq)]
pub struct User {
    pub name: String,
    pub password: Secret,
}

/// A login by one of the service's operations.
#[derive(Clone, Default, PartialEq)]
pub struct Login {
    /// A tool's name, an operation's id, `METHOD /path`, or the `/path` of a page with a form.
    pub operation: String,
    pub arguments: Map<String, Value>,
    /// Goes to the arguments that are named like a user's name and a password.
    pub user: Option<User>,
    pub token: Option<String>,
    pub prefix: Option<String>,
}

impl Login {
    /// The operation, and after it any `name=value` arguments.
    pub(super) fn from_flag(flag: &str) -> Self {
        let (mut words, mut arguments) = (Vec::new(), Map::new());
        for word in flag.split_whitespace() {
            match word.split_once('=').filter(|_| !word.starts_with('/')) {
                Some((name, value)) => drop(arguments.insert(name.to_owned(), value.into())),
                None => words.push(word),
            }
        }
        Self { operation: words.join(" "), arguments, ..Self::default() }
    }

    pub fn is_by(&self, tool: &ToolAttributes) -> bool {
        let route = tool.method.as_ref().map(http::Method::as_str).zip(tool.path.as_deref());
        tool.names.contains(&self.operation) || (route.is_some() && route == self.operation.split_once(' '))
    }

    /// The path of a login that needs no description.
    pub fn path(&self) -> Option<&str> {
        Some(self.operation.strip_prefix("POST ").unwrap_or(&self.operation)).filter(|path| path.starts_with('/'))
    }

    pub fn is_page(&self) -> bool {
        self.operation.starts_with('/')
    }
}

/// Leaves out the arguments, which hold a password.
impl std::fmt::Debug for Login {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Login").field("operation", &self.operation).finish_non_exhaustive()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Command {
    pub program: PathBuf,
    pub arguments: Vec<String>,
    pub every: Option<Duration>,
    pub prefix: Option<String>,
}

/// What a request is signed for.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Aws {
    #[serde(deserialize_with = "value::one")]
    pub region: String,
    /// The signing name, such as `s3` or `execute-api`.
    #[serde(deserialize_with = "value::one")]
    pub service: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct OAuth {
    pub grant: Grant,
    pub client_id: Option<String>,
    pub client_secret: Option<Secret>,
    /// Left out where the description's security scheme has them.
    pub token_url: Option<Url>,
    pub authorization_url: Option<Url>,
    pub issuer: Option<Url>,
    pub scopes: Vec<String>,
    pub audience: Option<String>,
    pub params: IndexMap<String, Secret>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Grant {
    #[default]
    ClientCredentials,
    /// RFC 8693: the caller's own token buys one for the service.
    Exchange,
    /// The authorization-code flow that `tollbridge login` runs.
    Login,
    /// The authorization-code flow, run by each person who has signed in.
    PerCaller,
    Password(User),
}

/// A credential's long form: `value`, `file`, `from_header`, `username`, `operation`, `command`, `aws`, `signed_in` or an OAuth client.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[expect(clippy::struct_excessive_bools, reason = "each is a key of the file")]
struct CredentialKeys {
    value: Option<Secret>,
    /// A file that holds the credential. It is read again when it changes.
    #[serde(deserialize_with = "value::optional")]
    file: Option<PathBuf>,
    /// Takes each caller's credential from this header of its request.
    #[serde(deserialize_with = "value::optional")]
    #[schemars(with = "Option<String>")]
    from_header: Option<HeaderName>,
    /// A word to put in front, such as `Bearer` or `token`.
    #[serde(deserialize_with = "value::optional")]
    prefix: Option<String>,
    #[serde(deserialize_with = "value::optional")]
    client_id: Option<String>,
    client_secret: Option<Secret>,
    #[serde(deserialize_with = "value::optional")]
    #[schemars(with = "Option<String>")]
    token_url: Option<Url>,
    /// Where `tollbridge login` sends the person.
    #[serde(deserialize_with = "value::optional")]
    #[schemars(with = "Option<String>")]
    authorization_url: Option<Url>,
    #[serde(deserialize_with = "value::list")]
    scopes: Vec<String>,
    #[serde(deserialize_with = "value::optional")]
    audience: Option<String>,
    /// Exchanges the caller's token for one of the service (RFC 8693).
    exchange: bool,
    /// Uses the tokens that `tollbridge login` saved. It is implied by `authorization_url`.
    login: bool,
    /// Has each person who has signed in give access to their own account at the service.
    per_caller: bool,
    /// Sends each person's own token from the provider of `sign_in`.
    signed_in: bool,
    /// An OpenID provider, whose discovery document names the endpoints.
    #[serde(deserialize_with = "value::optional")]
    #[schemars(with = "Option<String>")]
    issuer: Option<Url>,
    /// More fields for the token request, such as `resource` or another `grant_type`.
    params: IndexMap<String, Secret>,
    /// Goes with `password` to `operation`, or else to the password flow or the Basic scheme.
    #[serde(deserialize_with = "value::optional")]
    username: Option<String>,
    password: Option<Secret>,
    /// The operation that logs in: a tool's name, `POST /path`, or the `/path` of a login page.
    #[serde(deserialize_with = "value::optional")]
    operation: Option<String>,
    /// The arguments of `operation`.
    #[serde(deserialize_with = "arguments")]
    arguments: Map<String, Value>,
    /// Where the reply of `operation` has the token: JMESPath, or `header:NAME`.
    #[serde(deserialize_with = "value::optional")]
    token: Option<String>,
    /// A program that prints the credential, and its arguments. No shell reads them.
    #[serde(deserialize_with = "value::list")]
    command: Vec<String>,
    /// How long what `command` printed is used.
    #[serde(deserialize_with = "value::optional")]
    #[schemars(with = "Option<String>")]
    every: Option<Duration>,
    /// Signs each request with AWS Signature Version 4.
    aws: Option<Aws>,
}

fn arguments<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Map<String, Value>, D::Error> {
    fn expand(value: &mut Value) -> Result<(), variables::VariableError> {
        match value {
            Value::String(text) => variables::expand(text).map(|expanded| *text = expanded),
            Value::Array(items) => items.iter_mut().try_for_each(expand),
            Value::Object(fields) => fields.values_mut().try_for_each(expand),
            _ => Ok(()),
        }
    }
    let mut arguments = Map::deserialize(deserializer)?;
    arguments.values_mut().try_for_each(expand).map_err(de::Error::custom)?;
    Ok(arguments)
}

impl TryFrom<CredentialKeys> for Credential {
    type Error = &'static str;

    fn try_from(mut keys: CredentialKeys) -> Result<Self, Self::Error> {
        const ONE_FORM: &str = "a credential has exactly one of `value`, `file`, `from_header`, `client_id`, \
                                `username`, `operation`, `command`, `aws` and `signed_in`";
        let mut user = match (keys.username.take(), keys.password.take()) {
            (Some(name), Some(password)) => Some(User { name, password }),
            (None, None) => None,
            _ => return Err("`username` and `password` go together"),
        };
        if keys.operation.is_none() && (keys.token.is_some() || !keys.arguments.is_empty()) {
            return Err("`arguments` and `token` need `operation`");
        } else if keys.command.is_empty() && keys.every.is_some() {
            return Err("`every` needs `command`");
        }
        let oauth = keys.oauth(&mut user)?;
        let CredentialKeys { prefix, arguments, token, every, .. } = keys;
        let login = keys.operation.map(|operation| Login {
            operation,
            arguments,
            user: user.take(),
            token,
            prefix: prefix.clone(),
        });
        let command = keys.command.split_first().map(|(program, arguments)| Command {
            program: program.into(),
            arguments: arguments.to_vec(),
            every,
            prefix: prefix.clone(),
        });
        let forms = [
            keys.value.map(|secret| Self::Value { secret, prefix: prefix.clone() }),
            keys.file.map(|path| Self::File { path, prefix: prefix.clone() }),
            keys.from_header.map(|name| Self::FromHeader { name, prefix: prefix.clone() }),
            oauth.map(|oauth| Self::OAuth(oauth.into())),
            user.map(Self::Password),
            login.map(|login| Self::Login(login.into())),
            command.map(Self::Command),
            keys.aws.map(Self::Aws),
            keys.signed_in.then_some(Self::SignedIn),
        ];
        let mut forms = forms.into_iter().flatten();
        match (forms.next(), forms.next()) {
            (Some(Self::OAuth(_)), None) if prefix.is_some() => Err("an OAuth credential takes no `prefix`"),
            (Some(Self::Password(_) | Self::Aws(_) | Self::SignedIn), None) if prefix.is_some() => {
                Err("this form takes no `prefix`")
            }
            (Some(only), None) => Ok(only),
            _ => Err(ONE_FORM),
        }
    }
}

impl CredentialKeys {
    /// The OAuth client, if any of its keys is set. It takes `user` for the password flow.
    fn oauth(&self, user: &mut Option<User>) -> Result<Option<OAuth>, &'static str> {
        let oauth = OAuth {
            grant: Grant::default(),
            client_id: self.client_id.clone(),
            client_secret: self.client_secret.clone(),
            token_url: self.token_url.clone(),
            authorization_url: self.authorization_url.clone(),
            issuer: self.issuer.clone(),
            scopes: self.scopes.clone(),
            audience: self.audience.clone(),
            params: self.params.clone(),
        };
        let login = self.login || self.per_caller || self.authorization_url.is_some();
        if oauth == OAuth::default() && !login && !self.exchange {
            return Ok(None);
        }
        if self.per_caller && (self.login || self.exchange || user.is_some()) {
            return Err("`per_caller` excludes `login`, `exchange` and `password`");
        }
        let has_own_grant = self.params.contains_key("grant_type");
        let grant = match (self.exchange, login, user.take()) {
            (true, false, None) => Grant::Exchange,
            (false, true, None) if self.per_caller => Grant::PerCaller,
            (false, true, None) => Grant::Login,
            (false, false, Some(user)) => Grant::Password(user),
            (false, false, None) => Grant::ClientCredentials,
            _ => return Err("`exchange`, `login` and `password` exclude each other"),
        };
        let needs_no_client = matches!(grant, Grant::Password(_)) || (has_own_grant && !login);
        match (&self.client_id, &self.client_secret) {
            (None, secret) if secret.is_some() || !needs_no_client => Err("an OAuth credential needs `client_id`"),
            (_, None) if grant == Grant::ClientCredentials && !has_own_grant => {
                Err("`client_id` needs `client_secret`, or `login: true`")
            }
            _ => Ok(Some(OAuth { grant, ..oauth })),
        }
    }
}

impl<'de> Deserialize<'de> for Credential {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match TextOrMap::<Secret, CredentialKeys>::deserialize(deserializer)? {
            TextOrMap::Text(secret) => Ok(Self::Value { secret, prefix: None }),
            TextOrMap::Map(keys) => keys.try_into().map_err(de::Error::custom),
        }
    }
}

impl JsonSchema for Credential {
    fn schema_name() -> Cow<'static, str> {
        "Credential".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let forms = [generator.subschema_for::<Secret>(), generator.subschema_for::<CredentialKeys>()];
        schemars::json_schema!({"anyOf": forms})
    }
}
