//! The second stage: a person approves the call. Whatever is not a clear yes is a no.

use std::fmt::Write;

use http::header::{ACCEPT, CONTENT_LENGTH, CONTENT_TYPE};

use super::{Answer, Approval, CallError, Client, Context, excerpt};
use crate::gate::Subject;
use crate::text::escape::misleads;
use crate::upstream::Request;

/// `approval` is the answer that a stateless client has brought along.
pub async fn approve(
    question: &str,
    subject: &Subject,
    approval: Option<Approval>,
    context: &Context,
    client: &dyn Client,
) -> Result<(), CallError> {
    let (gate, question) = (context.generation.gate(), context.generation.secrets().scrub(question));
    let answer = if let Some((answer, state)) = approval.and_then(|approval| Some((approval.answer()?, approval.state)))
    {
        gate.redeem_approval(subject, &state).await?;
        answer
    } else {
        client.progress("Waiting for approval");
        client.confirm(&question).await
    };
    tracing::debug!(?answer, "asked for approval");
    match answer {
        Answer::Accepted | Answer::AcceptedAll => Ok(()),
        Answer::Declined => Err(CallError::Declined),
        Answer::CannotAsk => Err(CallError::CannotAsk),
        Answer::AskInResult => Err(CallError::NeedsApproval {
            question: question.into_owned(),
            state: gate.issue_approval(subject),
            in_script: false,
        }),
    }
}

/// The method, the URL, the headers that arguments set, the body, and a query that is hard to read as it is.
pub fn show(request: &Request) -> String {
    let mut shown = format!("{} {}", request.method, request.url);
    for (name, value) in request.headers.iter().filter(|(name, _)| ![ACCEPT, CONTENT_LENGTH].contains(name)) {
        _ = write!(shown, "\n{name}: {}", visible(&String::from_utf8_lossy(value.as_bytes())));
    }
    let media_type = request.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    shown.extend(request.body.iter().filter(|sent| sent.size() > 0).map(|sent| body(&sent.outline(), media_type)));
    if let Some(query) = request.url.query().filter(|query| query.contains(['%', '+'])) {
        _ = write!(shown, "\n\nThe query, decoded:\n{}", visible(&excerpt::form_lines(query)));
    }
    shown
}

/// A paragraph of its own. JSON is known without its media type.
pub fn body(bytes: &[u8], media_type: &str) -> String {
    format!("\n\n{}", visible(&excerpt::of(&String::from_utf8_lossy(bytes), media_type)))
}

/// Spells out the characters by which a model could hide or reorder what the person reads.
pub fn visible(text: &str) -> String {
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
