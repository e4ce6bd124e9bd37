//! The calls that were made, and those that the operator makes from the page.

use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use axum::extract::State;
use axum::response::Response;
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::future::BoxFuture;
use http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::call::{Answer, Approval, Call, CallError, Client, Context};
use crate::json::{JsonLimits, tree_size};
use crate::ops::json;
use crate::reply::Block;
use crate::secrets::Secrets;
use crate::transport::{Gateway, Incoming, Rejection};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TestCall {
    tool: String,
    arguments: Map<String, Value>,
    approval: Option<Approval>,
    /// What was typed into hidden fields. It is sent, and left out of the request as that is shown.
    #[serde(default)]
    secrets: Vec<String>,
}

#[derive(Serialize)]
#[serde(tag = "ending", rename_all = "lowercase")]
enum Report {
    /// `requests` are curl commands, with credentials masked.
    Done {
        requests: Vec<String>,
        is_error: bool,
        content: Vec<Shown>,
        /// The name that the last reply gave itself.
        file_name: Option<String>,
        milliseconds: u128,
    },
    Question {
        question: String,
        state: String,
        in_script: bool,
    },
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum Shown {
    Text { text: String },
    Image { media_type: String, base64: String },
    Audio { media_type: String, base64: String },
    File { media_type: String, base64: String },
}

/// The person at the page.
#[derive(Default)]
struct Operator {
    requests: Mutex<Vec<String>>,
    file_name: Mutex<Option<String>>,
}

pub async fn recent(State(gateway): State<Gateway>) -> Response {
    json(&gateway.generation().audit().activity().all())
}

pub async fn make(mut request: Incoming) -> Result<Response, Rejection> {
    let (source, memory) = (request.source(), request.generation.state().memory.share(None));
    let (received, generation) = (request.read_message(&memory).await?, request.generation);
    let body = &received.bytes;
    let refuse = |reason| Rejection::new(StatusCode::BAD_REQUEST, format!("This is not a call: {reason}."));
    JsonLimits::new(generation.config().limits.nesting).check(body).map_err(|excess| refuse(format!("it {excess}")))?;
    let _tree = memory.reserve(tree_size(body)).await?;
    let TestCall { tool, arguments, approval, secrets } =
        serde_json::from_slice(body).map_err(|error| refuse(error.to_string()))?;
    let typed = Secrets::default();
    for secret in &secrets {
        typed.keep(secret);
    }
    let hidden = |text: &String| typed.scrub(text).into_owned();

    let (context, operator, started) =
        (Context { source, ..Context::admin(generation) }, Operator::default(), Instant::now());
    let call = Call { approval, ..Call::new(&tool, arguments, &context, &operator) };
    let result = match call.run().await {
        Ok(result) => result,
        Err(failure) => match failure.error {
            CallError::NeedsApproval { question, state, in_script } => {
                return Ok(json(&Report::Question { question: hidden(&question), state, in_script }));
            }
            CallError::UnknownTool { .. } => return Err(Rejection::new(StatusCode::NOT_FOUND, failure.text)),
            CallError::BadApproval(_) => return Err(Rejection::new(StatusCode::BAD_REQUEST, failure.text)),
            _ => failure.into(),
        },
    };
    Ok(json(&Report::Done {
        requests: operator.requests.into_inner().unwrap_or_else(PoisonError::into_inner).iter().map(hidden).collect(),
        is_error: result.is_error,
        content: result.content.into_iter().map(Shown::from).collect(),
        file_name: operator.file_name.into_inner().unwrap_or_else(PoisonError::into_inner),
        milliseconds: started.elapsed().as_millis(),
    }))
}

impl Client for Operator {
    fn confirm<'a>(&'a self, _question: &'a str) -> BoxFuture<'a, Answer> {
        Box::pin(async { Answer::AskInResult })
    }

    fn sending(&self, curl: &dyn Fn() -> String) {
        self.requests.lock().unwrap_or_else(PoisonError::into_inner).push(curl());
    }

    fn received(&self, file_name: &dyn Fn() -> String) {
        *self.file_name.lock().unwrap_or_else(PoisonError::into_inner) = Some(file_name());
    }
}

impl From<Block> for Shown {
    fn from(block: Block) -> Self {
        match block {
            Block::Text(text) => Self::Text { text },
            Block::Image { media_type, data } => Self::Image { media_type, base64: BASE64_STANDARD.encode(data) },
            Block::Audio { media_type, data } => Self::Audio { media_type, base64: BASE64_STANDARD.encode(data) },
            Block::Resource { media_type, data, .. } => Self::File { media_type, base64: BASE64_STANDARD.encode(data) },
        }
    }
}
