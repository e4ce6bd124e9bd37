//! What the server asks a client for, a person's approval or a summary, and how the answers are read.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::content::PromptMessage;
use super::params::{Params, object, optional_text};
use super::{Error, Revision};
use crate::call::{Answer, Approval};

pub const ELICIT: &str = "elicitation/create";
pub const SAMPLE: &str = "sampling/createMessage";

/// A form with one box to tick. An empty form would do, but some clients accept that without showing it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Confirmation<'a> {
    message: &'a str,
    requested_schema: Form,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "object")]
struct Form {
    properties: Fields<Checkbox>,
    required: [&'static str; 1],
}

#[derive(Serialize, Deserialize)]
struct Fields<T> {
    approve: T,
    /// Only for a call in a script.
    #[serde(skip_serializing_if = "Option::is_none")]
    all: Option<T>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "boolean")]
struct Checkbox {
    title: &'static str,
}

impl<'a> Confirmation<'a> {
    pub fn new(question: &'a str, in_script: bool) -> Self {
        let all = in_script.then_some(Checkbox { title: "And all later calls of this tool in this script" });
        let properties = Fields { approve: Checkbox { title: "Approve this call" }, all };
        Self { message: question, requested_schema: Form { properties, required: ["approve"] } }
    }
}

/// Anything short of a plain yes is a no.
pub fn answer(answer: &RawValue) -> Answer {
    #[derive(Deserialize)]
    struct Elicited {
        action: String,
        content: Fields<bool>,
    }
    let answer = object::<Elicited>(Some(answer), "result").ok().flatten();
    let fields = answer.filter(|answer| answer.action == "accept").map(|answer| answer.content);
    fields.map_or(Answer::Declined, |fields| Answer::of(fields.approve, fields.all == Some(true)))
}

/// The stateless way to ask: the call ends with the question, and the client calls again with the answer.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct InputRequired<'a> {
    input_requests: Inputs<InputRequest<'a>>,
    request_state: &'a str,
}

#[derive(Serialize, Deserialize)]
struct Inputs<T> {
    approval: T,
}

#[derive(Serialize)]
struct InputRequest<'a> {
    method: &'static str,
    params: Confirmation<'a>,
}

impl<'a> InputRequired<'a> {
    pub fn new(question: &'a str, state: &'a str, in_script: bool) -> Self {
        let approval = InputRequest { method: ELICIT, params: Confirmation::new(question, in_script) };
        Self { input_requests: Inputs { approval }, request_state: state }
    }
}

/// The answer that a repeated call brings. Where half of it is missing, the call is asked about anew.
pub fn approval(params: &Params<'_>, revision: Revision) -> Result<Option<Approval>, Error> {
    if !revision.is_stateless() {
        return Ok(None);
    }
    let state = optional_text(params.request_state, "requestState")?;
    let answers: Option<Inputs<Option<&RawValue>>> = object(params.input_responses, "inputResponses")?;
    let given = answers.and_then(|answers| answers.approval).map(answer);
    Ok((state.is_some() || given.is_some()).then(|| Approval {
        accepted: given.filter(|_| state.is_some()).map(|given| given != Answer::Declined),
        all: given == Some(Answer::AcceptedAll),
        state: state.unwrap_or_default().into_owned(),
    }))
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Sampling<'a> {
    messages: [PromptMessage<'a>; 1],
    max_tokens: u32,
}

impl<'a> Sampling<'a> {
    pub fn new(prompt: &'a str, max_tokens: u32) -> Self {
        Self { messages: [PromptMessage::of_user(prompt)], max_tokens }
    }
}

/// The text that the client's model wrote, where it wrote any.
pub fn sampled_text(answer: &RawValue) -> Option<String> {
    #[derive(Deserialize)]
    struct Sampled<'a> {
        #[serde(borrow)]
        content: &'a RawValue,
    }
    #[derive(Deserialize)]
    struct Part {
        text: Option<String>,
    }

    // One block, or since revision 2025-11-25 several.
    let content = serde_json::from_str::<Sampled>(answer.get()).ok()?.content.get();
    let parts: Vec<Part> = if content.starts_with('[') {
        serde_json::from_str(content).ok()?
    } else {
        vec![serde_json::from_str(content).ok()?]
    };
    let text = parts.into_iter().filter_map(|part| part.text).collect::<Vec<_>>().join("\n");
    (!text.trim().is_empty()).then_some(text)
}
