//! Has a person approve a call. Whatever is not a clear yes is a no.

use std::fmt::Write;

use http::header::{ACCEPT, CONTENT_LENGTH, CONTENT_TYPE};
use serde_json::{Map, Value};

use super::{Answer, Approval, Context, Generation, Stop, excerpt};
use crate::audit::{AuditEntry, Outcome};
use crate::catalog::Workflow;
use crate::config::ToolAttributes;
use crate::gate::{Caller, Subject};
use crate::text::escape::misleads;
use crate::upstream::Request;

impl Generation {
    /// What a person has to approve, where the tool or any of its steps calls for it.
    pub(super) fn to_approve(
        &self,
        name: &str,
        attributes: &ToolAttributes,
        workflow: Option<&Workflow>,
        caller: &Caller,
        arguments: &Map<String, Value>,
    ) -> Option<Subject> {
        let steps = workflow.into_iter().flat_map(Workflow::endpoints).map(|endpoint| &endpoint.attributes);
        let is_needed =
            [attributes].into_iter().chain(steps).any(|attributes| self.gate().needs_confirmation(attributes));
        is_needed.then(|| Subject::of(caller, name, arguments))
    }

    pub(super) async fn confirm(
        &self,
        subject: &Subject,
        question: &str,
        approval: Option<Approval>,
        context: Context<'_>,
        entry: &mut AuditEntry<'_>,
    ) -> Result<(), Stop> {
        let question = self.secrets().scrub(question);
        let answer = if let Some(Approval { state, accepted }) = approval {
            self.gate().redeem_approval(subject, &state).await.map_err(Stop::BadApproval)?;
            if accepted { Answer::Accepted } else { Answer::Declined }
        } else {
            context.client.progress("Waiting for approval");
            context.client.confirm(&question).await
        };
        let refusal = match answer {
            Answer::Accepted => {
                entry.approved();
                return Ok(());
            }
            Answer::AskInResult => {
                return Err(Stop::Question {
                    question: question.into_owned(),
                    state: self.gate().issue_approval(subject),
                });
            }
            Answer::Declined => {
                "The user did not approve this call, so nothing was sent. Do not repeat it unless they ask."
            }
            Answer::CannotAsk => {
                "This call needs a person's approval, and this client cannot ask for one (elicitation). Nothing was sent."
            }
        };
        Err(Stop::Refused(Outcome::Declined, refusal.to_owned()))
    }
}

pub fn question(tool: &str, requests: &str) -> String {
    format!("Allow this call of {tool}?\n\n{requests}")
}

/// The method, the URL, the headers that arguments set, and the body.
pub fn show(request: &Request) -> String {
    let mut shown = format!("{} {}", request.method, request.url);
    for (name, value) in request.headers.iter().filter(|(name, _)| ![ACCEPT, CONTENT_LENGTH].contains(name)) {
        _ = write!(shown, "\n{name}: {}", visible(&String::from_utf8_lossy(value.as_bytes())));
    }
    let media_type = request.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    shown.extend(request.body.as_deref().filter(|bytes| !bytes.is_empty()).map(|bytes| body(bytes, media_type)));
    shown
}

/// A paragraph of its own. JSON is known without its media type.
pub fn body(bytes: &[u8], media_type: &str) -> String {
    format!("\n\n{}", visible(&excerpt::of(&String::from_utf8_lossy(bytes), media_type)))
}

/// Spells out the characters by which a model could hide or reorder what the person reads.
fn visible(text: &str) -> String {
    let is_hidden = |c: char| {
        (misleads(c) && c != '\n')
            || matches!(c, '\u{200b}'..='\u{200f}' | '\u{2060}'..='\u{2069}' | '\u{e0000}'..='\u{e007f}')
    };
    let mut shown = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        if is_hidden(character) { shown.extend(character.escape_default()) } else { shown.push(character) }
    }
    shown
}
