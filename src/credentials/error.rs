//! Why a credential cannot be set up, or cannot be had for a call. No error repeats a credential.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use http::{HeaderName, StatusCode};
use url::Url;

use crate::config::{FileError, Source};
use crate::upstream::{ClientError, SendError};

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
    #[error("its token endpoint has moved; if that is right, set `token_url: {0}`")]
    MovedTokenUrl(Url),
    #[error("there is no home folder to keep a login in; set XDG_STATE_HOME")]
    NoStateFolder,
    #[error(transparent)]
    Client(#[from] ClientError),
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
    /// Only the credential for fetching a description is set up this late.
    #[error(transparent)]
    Setup(#[from] SetupError),
}

impl CredentialError {
    /// Whether the call was denied, and did not merely fail.
    pub fn is_refusal(&self) -> bool {
        matches!(self, Self::CallerHasNone { .. } | Self::CallerHeader { .. })
    }
}

#[derive(Debug, thiserror::Error)]
pub enum TokenError {
    #[error("the token endpoint {url} gave no usable answer: {cause}")]
    Unreachable { url: Source, cause: SendError },
    #[error("the token endpoint {url} answered {status} with {explanation}")]
    Rejected { url: Source, status: StatusCode, kind: Rejection, explanation: String },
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

impl TokenError {
    pub fn rejection(&self) -> Option<Rejection> {
        if let Self::Rejected { kind, .. } = self { Some(*kind) } else { None }
    }
}
