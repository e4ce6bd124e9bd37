//! The ways in which a call ends without a reply, and what the model and the operator are told of each.

use http::StatusCode;

use super::Context;
use super::files::FileError;
use super::rules::Breach;
use super::workflow::{StepFailure, WorkflowError};
use crate::audit::{AuditEntry, Outcome, Unrecorded};
use crate::catalog::ArgumentErrors;
use crate::credentials::{ConnectLink, CredentialError, PersonError};
use crate::files::SaveError;
use crate::gate::{BadApproval, Limited};
use crate::memory::OutOfMemory;
use crate::reply::{SelectionError, ToolResult};
use crate::upstream::{BuildError, Request, SendError};

pub const IN_DOUBT: &str = "The write may have been carried out: check before you repeat it.";

/// It displays as the text for the model. [`Self::reason`] is the one for the operator.
#[derive(Debug, thiserror::Error)]
pub enum CallError {
    /// The caller cannot tell a hidden tool from one that does not exist. The record can.
    #[error("Unknown tool `{name}`{hint}.")]
    UnknownTool { name: String, hint: String, is_hidden: bool },
    #[error("There is no such resource.")]
    UnknownResource { is_hidden: bool },
    #[error("`{tool}` may change data, so it is called with {tool_for_writes}.")]
    Writes { tool: String, tool_for_writes: &'static str },
    #[error(transparent)]
    Arguments(#[from] ArgumentErrors),
    #[error("`arguments` cannot be read: {0}.")]
    Unreadable(serde_json::Error),
    #[error("{0}\nA file can be given by `path` or `handle` only once the operator opens a folder with --files DIR.")]
    NoFolder(ArgumentErrors),
    #[error("Nothing was done: {0}.")]
    File(#[from] FileError),
    #[error("`{argument}` {cause}.")]
    Selection { argument: &'static str, cause: SelectionError },
    #[error("`{0}` must be a string that holds a JMESPath expression.")]
    SelectionType(&'static str),
    #[error(transparent)]
    Build(#[from] BuildError),
    #[error("With these arguments the path is {path}, which belongs to another operation. The request was not sent.")]
    OtherOperation { path: String, operation: String, request: Box<Request> },
    #[error("A rule refuses this call, so the request was not sent: {}", .0.message)]
    Rule(Box<Breach>),
    #[error(
        "This write carries `{0}`, which stands for a value that you were not shown, and would replace the real one. It \
         was not sent. Leave that part out, or send only the fields that change."
    )]
    Placeholder(&'static str),
    #[error("The link to the next page is masked, so it cannot be followed. The operator's `mask` decides that.")]
    MaskedLink,
    #[error("The request was not sent: {0}.")]
    Credentials(#[from] CredentialError),

    /// The client has to ask its user, and call again with `state` and the answer.
    #[error("{question}")]
    NeedsApproval { question: String, state: String, in_script: bool },
    #[error(
        "No script is waiting for this answer: it has gone on, expired, or its server cannot be reached. It was not run \
         again. Check what it has written before you repeat it."
    )]
    NotSuspended,
    #[error("The next page's URL has no new query, and only its query can be followed. Loop over the tool itself.")]
    NextPage,
    #[error(transparent)]
    BadApproval(#[from] BadApproval),
    #[error("The user did not approve this call, so nothing was sent. Do not repeat it unless they ask.")]
    Declined,
    #[error("This call needs a person's approval, and this client cannot ask for one (elicitation). Nothing was sent.")]
    CannotAsk,

    #[error(transparent)]
    Limited(#[from] Limited),
    #[error("Nothing was done: the call {0}.")]
    Memory(OutOfMemory),
    #[error(transparent)]
    Unrecorded(#[from] Unrecorded),
    #[error("The service refused the credential, and no new token could be had: {0}.")]
    Renewal(CredentialError),
    #[error("The request failed: {0}.")]
    Send(SendError),
    #[error("The request failed: {0}. {IN_DOUBT}")]
    InDoubt(SendError),
    #[error("The service answered {status}. Its reply is withheld, since masking it {cause}.")]
    NotMasked { status: StatusCode, cause: OutOfMemory },
    #[error("The call succeeded, but `_select` {0}.")]
    SelectionFailed(SelectionError),
    #[error("The call succeeded, but its reply was not saved: {0}.")]
    Unsaved(SaveError),
    /// A resource's reply is an error. A tool gives such a reply as its result.
    #[error("HTTP {status}.{}{text}", if text.is_empty() { "" } else { " " })]
    Status { status: StatusCode, text: String },
    #[error(
        "`pointer` leads to nothing. It is a path in what describe_tool gives without it, such as /inputSchema/properties/NAME or /reply/NAME."
    )]
    Pointer,
    #[error("The call was stopped, since the server is shutting down.")]
    Stopped,
    #[error(
        "The call was stopped, since several reloads have replaced the tools that it began with, and their memory is \
         needed (limits.memory). If it was a write, it may have been carried out: check before you repeat it."
    )]
    Evicted,
    #[error(transparent)]
    Workflow(#[from] WorkflowError),
    #[error(transparent)]
    Step(Box<StepFailure>),
}

/// A call's error, as it leaves the pipeline.
#[derive(Debug)]
pub struct Failure {
    pub error: CallError,
    /// For the model, with no secret in it.
    pub text: String,
}

impl CallError {
    pub fn outcome(&self) -> Outcome {
        match self {
            Self::UnknownTool { is_hidden: true, .. }
            | Self::UnknownResource { is_hidden: true }
            | Self::OtherOperation { .. }
            | Self::Rule(_)
            | Self::NotSuspended
            | Self::BadApproval(_) => Outcome::Denied,
            Self::Credentials(error) if error.is_refusal() => Outcome::Denied,
            Self::UnknownTool { .. }
            | Self::UnknownResource { .. }
            | Self::Writes { .. }
            | Self::Arguments(_)
            | Self::Unreadable(_)
            | Self::NoFolder(_)
            | Self::File(_)
            | Self::Selection { .. }
            | Self::SelectionType(_)
            | Self::Build(_)
            | Self::Pointer
            | Self::Placeholder(_)
            | Self::MaskedLink
            | Self::NextPage
            | Self::Workflow(WorkflowError::Values(_)) => Outcome::Invalid,
            Self::NeedsApproval { .. } | Self::Declined | Self::CannotAsk => Outcome::Declined,
            Self::Limited(_) | Self::Memory(_) => Outcome::Limited,
            Self::Credentials(_)
            | Self::Unrecorded(_)
            | Self::Renewal(_)
            | Self::Send(_)
            | Self::InDoubt(_)
            | Self::NotMasked { .. }
            | Self::SelectionFailed(_)
            | Self::Unsaved(_)
            | Self::Status { .. }
            | Self::Stopped
            | Self::Evicted
            | Self::Workflow(_) => Outcome::Failed,
            Self::Step(failure) => failure.cause.outcome(),
        }
    }

    /// Where the person connects the service, if that is all that the call lacks. A workflow that has begun has none,
    /// since a client would repeat it whole.
    pub fn connect_link(&self) -> Option<&ConnectLink> {
        let (Self::Credentials(error) | Self::Renewal(error)) = self else { return None };
        if let CredentialError::Person(PersonError::NotConnected(link)) = error { Some(link) } else { None }
    }

    /// It may say what the caller must not learn, and leaves out what only a model has a use for.
    pub fn reason(&self) -> String {
        match self {
            Self::UnknownTool { is_hidden: true, .. } | Self::UnknownResource { is_hidden: true } => {
                "it is not served, or the caller's policy does not allow it".into()
            }
            Self::UnknownTool { .. } => "no tool has this name".into(),
            Self::Writes { .. } => "a write was called through a tool that only reads".into(),
            Self::OtherOperation { operation, .. } => {
                format!("the path belongs to `{operation}`, which is hidden or guarded more strictly")
            }
            Self::Rule(breach) => format!("the rule at {} refuses it: {}", breach.place, breach.message),
            Self::Declined => "the user declined, or did not answer".into(),
            Self::CannotAsk => "`confirm` or a rule asks for approval, and the client has no elicitation".into(),
            Self::Unrecorded(_) => "the audit file cannot be written".into(),
            Self::Credentials(error) => error.to_string(),
            Self::Send(error) => error.to_string(),
            Self::InDoubt(error) => format!("{error}; the write may have been carried out"),
            Self::Step(failure) => format!("{}{}", failure.heading, failure.cause.reason()),
            _ => self.to_string(),
        }
    }

    pub(super) fn record(&self, mut entry: AuditEntry<'_>) {
        match self {
            // The call comes again with the answer, and is recorded then.
            Self::NeedsApproval { .. } => return entry.withdraw(),
            Self::UnknownTool { is_hidden: false, .. } => entry.names_no_tool(),
            Self::OtherOperation { request, .. } => entry.request(request),
            _ => {}
        }
        let cause = if let Self::Step(failure) = self { &failure.cause } else { self };
        if let Self::Rule(breach) = cause {
            entry.failed_rule(&breach.place);
        }
        entry.reason(self.reason());
        entry.finish(self.outcome());
    }
}

impl Failure {
    pub(super) fn new(error: CallError, context: &Context) -> Self {
        let text = context.generation.secrets().scrub(&error.to_string()).into_owned();
        // Only a failure can quote the service. A refusal may quote the operator, who has to be read whole.
        Self { text: if error.outcome() == Outcome::Failed { context.masks().mask_text(text) } else { text }, error }
    }
}

impl From<Failure> for ToolResult {
    fn from(failure: Failure) -> Self {
        Self::error(failure.text)
    }
}
