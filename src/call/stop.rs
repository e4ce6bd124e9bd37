//! The ways in which a call ends without a reply, and what the caller and the record are told of each.

use std::fmt::Display;

use super::Ending;
use crate::audit::{AuditEntry, Outcome, Unrecorded};
use crate::credentials::CredentialError;
use crate::gate::{BadApproval, Limited};
use crate::reply::ToolResult;
use crate::secrets::Secrets;

pub enum Stop {
    /// The message is for the model.
    Refused(Outcome, String),
    /// The caller cannot tell a hidden tool from one that does not exist. The record can.
    Unknown(Outcome, String),
    Question {
        question: String,
        state: String,
    },
    BadApproval(BadApproval),
}

impl Stop {
    pub fn invalid(problem: impl Display) -> Self {
        Self::Refused(Outcome::Invalid, problem.to_string())
    }

    pub fn failed(problem: impl Display) -> Self {
        Self::Refused(Outcome::Failed, problem.to_string())
    }

    pub fn end(self, mut entry: AuditEntry<'_>, secrets: &Secrets) -> Ending {
        let (outcome, ending) = match self {
            Self::Refused(outcome, message) => (outcome, Ending::Done(ToolResult::error(secrets.scrub(&message)))),
            Self::Unknown(outcome, message) => {
                if outcome == Outcome::Invalid {
                    entry.names_no_tool();
                }
                (outcome, Ending::UnknownTool(message))
            }
            Self::BadApproval(error) => (Outcome::Denied, Ending::BadApproval(error.to_string())),
            Self::Question { question, state } => {
                entry.withdraw();
                return Ending::NeedsApproval { question, state };
            }
        };
        entry.finish(outcome);
        ending
    }
}

impl From<Limited> for Stop {
    fn from(limited: Limited) -> Self {
        Self::Refused(Outcome::Limited, limited.to_string())
    }
}

impl From<Unrecorded> for Stop {
    fn from(unrecorded: Unrecorded) -> Self {
        Self::failed(unrecorded)
    }
}

impl From<CredentialError> for Stop {
    fn from(error: CredentialError) -> Self {
        let outcome = if error.is_refusal() { Outcome::Denied } else { Outcome::Failed };
        Self::Refused(outcome, format!("The request was not sent: {error}."))
    }
}
