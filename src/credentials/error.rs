//! Why a credential cannot be set up, or cannot be had for a call. No error repeats a credential.

use std::io;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use http::{HeaderName, StatusCode};
use serde_json::Value;
use url::Url;

use super::caller_headers::ClaimError;
use super::person::PersonError;
use crate::config::{FileError, Source, VariableError};
use crate::json::SelectionError;
use crate::secrets::Secrets;
use crate::text::utf8;
use crate::upstream::{ClientError, SendError, UpstreamError};

/// How many characters of what a server or a program says are repeated.
const MAX_EXPLANATION: usize = 300;

/// A credential's setting stops the start. `origin` is the variable or key that holds it.
#[derive(Debug, thiserror::Error)]
#[error("{origin}: {problem}")]
pub struct SetupError {
    pub origin: String,
    pub problem: Box<SetupProblem>,
}

#[derive(Debug, thiserror::Error)]
pub enum SetupProblem {
    #[error("with several APIs, the key is API or API.SCHEME{suggestion}")]
    UnknownApi { suggestion: String },
    #[error(
        "it names a security scheme, and the description declares none; \
         use TOLLBRIDGE_AUTH or `auth.default` for a bearer token, or a fixed header (-H)"
    )]
    NoSchemes,
    #[error("it names no security scheme{suggestion}; there are: {schemes}")]
    UnknownScheme { suggestion: String, schemes: String },
    #[error("it fits several security schemes; name one under `auth`: {schemes}")]
    AmbiguousName { schemes: String },
    #[error(
        "it could be meant for any of several security schemes; set it by its variable, or its name under `auth`: \
         {schemes}"
    )]
    AmbiguousDefault { schemes: String },
    #[error("that scheme has no place in a request; a client certificate is set under `tls`")]
    NoPlacement,
    #[error("it {0}")]
    Invalid(#[from] InvalidCredential),
    #[error(transparent)]
    File(#[from] FileError),
    #[error("{} {cause}", path.display())]
    InvalidFile { path: PathBuf, cause: InvalidCredential },
    #[error(
        "callers prove who they are in Authorization, and that token is never sent on; \
         name another header, or use `exchange`"
    )]
    ForwardsIdentity,
    #[error("the description names no token endpoint for it; set `token_url`")]
    NoTokenUrl,
    #[error("the description's token endpoint is on another origin; if it is right, set `token_url: {0}`")]
    ForeignTokenUrl(Url),
    #[error("the description names no authorization endpoint for it; set `authorization_url` or `issuer`")]
    NoAuthorizationUrl,
    #[error("it goes in a header that `caller_headers` names too")]
    InCallerHeader,
    #[error("its token endpoint has moved; if that is right, set `token_url: {0}`")]
    MovedTokenUrl(Url),
    #[error("there is no home folder to keep a login in; set XDG_STATE_HOME")]
    NoStateFolder,
    #[error(transparent)]
    Client(#[from] ClientError),
    #[error("the description's OpenID provider is on another origin; if it is right, set `issuer: {0}`")]
    ForeignIssuer(String),
    #[error("the description has no password flow and no Basic scheme; {remedy}")]
    NoPasswordScheme { remedy: String },
    #[error("only the service's login takes a password; add --login {logins} (or set `operation`)")]
    BasicIsForLogin { logins: String },
    #[error("that scheme takes no password")]
    NotForPasswords,
    #[error(
        "no operation is called `{operation}`{suggestion}; give a tool's name, \
         'POST /path' for a login that the description leaves out, or the /path of a login page"
    )]
    UnknownOperation { operation: String, suggestion: String },
    #[error(
        "which arguments of `{operation}` take the user's name and the password is not clear; \
         set them with `auth: {{default: {{operation, arguments}}}}` in a configuration. It has: {known}"
    )]
    UnknownLoginFields { operation: String, known: String },
    #[error("the login by `{operation}` needs other `arguments` (under `auth`, beside `operation`): {problem}")]
    LoginArguments { operation: String, problem: String },
    #[error("`token` {0}")]
    TokenSelection(SelectionError),
    #[error("`token` has no header's name after `header:`")]
    TokenHeader,
    #[error(transparent)]
    Upstream(#[from] UpstreamError),
    #[error(transparent)]
    Aws(#[from] AwsError),
}

impl SetupError {
    /// A login needs the API's server, and a fault in that is the API's own.
    pub fn into_upstream(self) -> Result<UpstreamError, Self> {
        match *self.problem {
            SetupProblem::Upstream(error) => Ok(error),
            _ => Err(self),
        }
    }
}

impl SetupProblem {
    pub fn at(self, origin: &str) -> SetupError {
        SetupError { origin: origin.to_owned(), problem: self.into() }
    }
}

/// Its text completes a sentence that starts with where the credential came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidCredential {
    #[error("holds no credential")]
    Empty,
    #[error("holds a line break or a control character")]
    Control,
    #[error("holds a character outside ASCII, such as a curly quote, which a header cannot carry")]
    NotAscii,
    #[error("holds a `;`; give the value of one cookie")]
    SeveralCookies,
    #[error("has a `:` in the user's name, which Basic cannot carry")]
    ColonInName,
    #[error("must be sent once")]
    Repeated,
    #[error("is not UTF-8")]
    NotUtf8,
    #[error("holds the caller's token for this server, which is never sent on")]
    CallersToken,
}

/// Why a call has no credential. The text suits both the model and the operator.
#[derive(Debug, thiserror::Error)]
pub enum CredentialError {
    #[error("this API takes each caller's own credential, and this caller has none; {remedy}")]
    CallerHasNone { remedy: String },
    #[error("the header {name} {cause}")]
    CallerHeader { name: HeaderName, cause: InvalidCredential },
    #[error("no token for {origin}: {cause}")]
    Token { origin: String, cause: Arc<TokenError> },
    #[error(transparent)]
    Person(#[from] PersonError),
    #[error("the service is told who is calling (`caller_headers`), and this caller's claim `{claim}` {cause}")]
    Claim { claim: String, cause: ClaimError },
    /// AWS keys, and the credential for fetching a description, are read this late.
    #[error(transparent)]
    Setup(#[from] SetupError),
}

impl CredentialError {
    /// Whether the call was denied, and did not merely fail.
    pub fn is_refusal(&self) -> bool {
        matches!(
            self,
            Self::CallerHasNone { .. }
                | Self::CallerHeader { .. }
                | Self::Claim { .. }
                | Self::Person(PersonError::NotConnected(_) | PersonError::SignedOut)
        )
    }
}

#[derive(Debug, thiserror::Error)]
pub enum TokenError {
    #[error("the token endpoint {url} gave no usable answer: {cause}")]
    Unreachable { url: Source, cause: Box<SendError> },
    #[error("the token endpoint {url} answered {status} with {explanation}")]
    Rejected { url: Source, status: StatusCode, kind: Rejection, explanation: String },
    #[error("{in_header}, to the client's secret in a Basic header; and with the secret in the form, {in_form}")]
    RejectedTwice { in_header: Box<Self>, in_form: Box<Self> },
    #[error("the OpenID configuration at {url} {cause}")]
    Discovery { url: Source, cause: Box<DiscoveryFailure> },
    #[error("its user endpoint gave no usable answer: {0}")]
    UserEndpoint(Box<SendError>),
    #[error("the login by `{operation}` {cause}")]
    Login { operation: String, cause: LoginFailure },
    #[error("the `command` {} {cause}", program.display())]
    Command { program: PathBuf, cause: CommandFailure },
    #[error(
        "{cause}. Check the user's name and the password. To keep the account from being locked, \
         they are not tried again for {}, or until they are changed",
        humantime::format_duration(*pause)
    )]
    Paused { cause: Box<Self>, pause: Duration },
    #[error("the access token {0}")]
    Invalid(#[from] InvalidCredential),
    #[error("the request for a token was interrupted")]
    Interrupted,
    #[error("{cause}; run `tollbridge login --name {name} -c FILE` with this configuration")]
    NeedsLogin { cause: Box<Self>, name: String },
    #[error("nobody has logged in")]
    NotLoggedIn,
    #[error("the login has expired")]
    Expired,
    #[error("{}: {cause}", path.display())]
    SavedLogin { path: PathBuf, cause: SavedLoginError },
}

/// What a token endpoint objects to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rejection {
    /// It may not have recognised the client.
    Client,
    /// The code, refresh token or subject token is no longer good.
    Grant,
    Other,
}

#[derive(Debug, thiserror::Error)]
pub enum SavedLoginError {
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The parser's own message could quote a token.
    #[error("the saved login is damaged")]
    Damaged,
    #[error("the format is {found}, and this release reads {known}")]
    Version { found: u32, known: u32 },
    #[error("another process is still renewing this login")]
    Locked,
}

#[derive(Debug, thiserror::Error)]
pub enum DiscoveryFailure {
    #[error("cannot be fetched: {0}")]
    Send(#[from] SendError),
    #[error("answered {0}; set `issuer` or `token_url`")]
    Status(StatusCode),
    #[error("names no usable `token_endpoint`; set `token_url`")]
    NoEndpoint,
    #[error("names no usable `authorization_endpoint`; set `authorization_url`")]
    NoAuthorizationEndpoint,
    #[error("is that of the issuer {0:?}; if that is right, set `issuer` to it")]
    OtherIssuer(String),
}

#[derive(Debug, thiserror::Error)]
pub enum LoginFailure {
    #[error("failed: {0}")]
    Send(#[from] SendError),
    #[error("was answered {status} with {explanation}{}", login_advice(*status))]
    Status { status: StatusCode, explanation: String },
    #[error("was answered with a login page")]
    LoginPage,
    #[error("found no form with a password on that page ({0}); name another login with --login (or `operation`)")]
    NoForm(StatusCode),
    #[error(
        "found a form that would send the password to another origin; name another login with --login (or `operation`)"
    )]
    ForeignForm,
    #[error("was answered {status}, but with no token and no cookie{hint}; `token` can say where the token is")]
    NoToken { status: StatusCode, hint: String },
    #[error("was answered {status}, but with no text at `token` ({place})")]
    NotAtPlace { status: StatusCode, place: String },
    #[error("gave a token that {0}")]
    Invalid(#[from] InvalidCredential),
}

fn login_advice(status: StatusCode) -> &'static str {
    match status.as_u16() {
        404 | 405 | 410 => "; name another login with --login (or `operation`)",
        400 | 422 | 500 => "; it may need more arguments, as in --login 'OPERATION name=value' (or `arguments`)",
        _ => "",
    }
}

#[derive(Debug, thiserror::Error)]
pub enum CommandFailure {
    #[error("cannot be run: {0}")]
    Io(#[from] io::Error),
    #[error("failed ({status}) with {explanation}")]
    Failed { status: ExitStatus, explanation: String },
    #[error("did not end within {}, and was stopped; --timeout (or `timeout`) sets that", humantime::format_duration(*.0))]
    Timeout(Duration),
    #[error("printed more than {0} bytes")]
    TooLong(u64),
    #[error("printed text that {0}")]
    Invalid(#[from] InvalidCredential),
}

#[derive(Debug, thiserror::Error)]
pub enum AwsError {
    #[error(
        "there are no AWS keys; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, \
         or put them in the profile `{profile}` of ~/.aws/credentials"
    )]
    NoKeys { profile: String },
    #[error("AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY go together; set both")]
    HalfAPair,
    #[error("{} is not a profile file", .0.display())]
    Syntax(PathBuf),
    #[error("a key in S3 cannot have `.` or `..` as a segment")]
    DotSegment,
    #[error(transparent)]
    Variable(#[from] VariableError),
    #[error(transparent)]
    File(#[from] FileError),
}

impl TokenError {
    pub fn rejection(&self) -> Option<Rejection> {
        match self {
            Self::Rejected { kind, .. } => Some(*kind),
            // The attempt that got past the client's secret says more.
            Self::RejectedTwice { in_header, in_form } => {
                in_header.rejection().filter(|kind| *kind != Rejection::Client).or(in_form.rejection())
            }
            _ => None,
        }
    }

    /// Whether the server has read a login and not accepted it, as opposed to being down.
    pub fn is_refused_login(&self) -> bool {
        match self {
            Self::Rejected { status, .. } | Self::Login { cause: LoginFailure::Status { status, .. }, .. } => {
                !status.is_server_error() && !matches!(status.as_u16(), 404 | 405 | 408 | 410)
            }
            Self::Login { cause, .. } => {
                !matches!(cause, LoginFailure::Send(_) | LoginFailure::NoForm(_) | LoginFailure::ForeignForm)
            }
            Self::RejectedTwice { .. } => true,
            _ => false,
        }
    }
}

/// A refusal in its sender's own words, on one line and without secrets.
pub fn explanation(body: &[u8], secrets: &Secrets) -> String {
    let text = String::from_utf8_lossy(utf8::without_mark(body));
    let json: Value = serde_json::from_str(&text).unwrap_or_default();
    let usual: Vec<_> =
        ["error", "error_description", "message", "detail"].iter().filter_map(|key| json[key].as_str()).collect();
    let said = match text.trim() {
        "" => "no explanation".to_owned(),
        page if page.starts_with('<') => "a web page".to_owned(),
        other if usual.is_empty() => other.to_owned(),
        _ => usual.join(": "),
    };
    let words = secrets.scrub(&said).replace(char::is_control, " ");
    words.trim_end_matches('.').chars().take(MAX_EXPLANATION).collect()
}
