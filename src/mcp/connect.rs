//! Asks a person to connect a service, by URL elicitation. A client that lacks it gets the link in the result.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep};

use super::params::{Params, object, optional_text};
use super::stateless::WithMeta;
use super::{Error, Revision, RpcResponse, input};
use crate::call::{CallError, Context};
use crate::credentials::ConnectLink;

/// Tells this `requestState` from an approval's. The service's id follows, and needs no protection.
const STATE_PREFIX: &str = "connect:";
/// How long a repeated call waits for the browser. Clients give up on a request after a minute.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(50);
const POLL_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Debug, Serialize)]
#[serde(tag = "mode", rename = "url", rename_all = "camelCase")]
pub struct UrlElicitation {
    #[serde(skip_serializing_if = "Option::is_none")]
    elicitation_id: Option<String>,
    url: String,
    message: String,
}

#[derive(Serialize, Deserialize)]
struct Inputs<T> {
    connect: T,
}

/// Where a call stands with the question.
pub struct Connecting {
    can_ask: bool,
    /// The service that a stateless client was asked about last, and whether its user agreed to open the link.
    answered: Option<(String, bool)>,
}

impl Connecting {
    pub fn of(params: &Params<'_>, can_ask: bool) -> Self {
        #[derive(Deserialize)]
        struct Elicited {
            action: String,
        }
        let state = optional_text(params.request_state, "requestState").ok().flatten();
        let answered = state.as_deref().and_then(|state| state.strip_prefix(STATE_PREFIX)).map(|service| {
            let answers = object::<Inputs<Elicited>>(params.input_responses, "inputResponses").ok().flatten();
            (service.to_owned(), answers.is_some_and(|answers| answers.connect.action == "accept"))
        });
        Self { can_ask, answered }
    }

    pub fn is_answer(&self) -> bool {
        self.answered.is_some()
    }

    /// A client repeats its call as soon as the link is opened, so the call waits for the person to finish.
    pub async fn wait(&self, context: &mut Context) {
        let (Some((service, true)), Some(headers)) = (&self.answered, &context.headers) else { return };
        let deadline = Instant::now() + CONNECT_TIMEOUT;
        while context.caller.person().is_some_and(|person| !person.has_connected(service)) && Instant::now() < deadline
        {
            sleep(POLL_INTERVAL).await;
            let Ok(caller) = context.generation.identity().identify(headers).await else { return };
            context.caller = caller;
        }
    }

    /// The reply that asks, if that is what the call lacks. Nobody is asked the same twice in a row.
    pub fn question(&self, error: &CallError, id: &RawValue, revision: Revision) -> Option<RpcResponse> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct InputRequired {
            input_requests: Inputs<InputRequest>,
            request_state: String,
        }
        #[derive(Serialize)]
        struct InputRequest {
            method: &'static str,
            params: UrlElicitation,
        }

        let ConnectLink { service, name, url } = error.connect_link().filter(|_| self.can_ask)?;
        if self.answered.as_ref().is_some_and(|(asked, _)| asked == service) {
            return None;
        }
        let message = format!("Connect your {name} account, so that its tools can act as you.");
        let params = UrlElicitation { elicitation_id: None, url: url.clone(), message };
        if !revision.is_stateless() {
            let elicitation = UrlElicitation { elicitation_id: Some(crate::system::random::uuid()?), ..params };
            return Some(Error::needs_visit(error.to_string(), elicitation).answering(Some(id)).reply(revision));
        }
        let input_requests = Inputs { connect: InputRequest { method: input::ELICIT, params } };
        let question = InputRequired { input_requests, request_state: format!("{STATE_PREFIX}{service}") };
        Some(RpcResponse::result(id, &WithMeta::input_required(question, revision)))
    }
}
