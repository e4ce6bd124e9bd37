//! One request to a service, from arguments to a reply. Operations, steps and resources all go this way.

use http::{HeaderValue, StatusCode};
use serde_json::{Map, Value};
use tokio::time::{Instant, sleep};

use super::retry::Retries;
use super::{Api, Context, Generation, LogLevel, Stop};
use crate::audit::AuditEntry;
use crate::catalog::Endpoint;
use crate::config::ToolAttributes;
use crate::reply::Reply;
use crate::system::random;
use crate::upstream::{Request, Response, SendError};

const UNCERTAIN: &str = "The write may have been carried out: check before you repeat it.";

impl Generation {
    /// Checks the arguments, and makes the request that they come to.
    pub(super) fn build(&self, endpoint: &Endpoint, arguments: Map<String, Value>) -> Result<Request, Stop> {
        let values = endpoint.bind(arguments).map_err(Stop::invalid)?;
        self.api(endpoint.api).upstream.build(&endpoint.operation, &values).map_err(Stop::invalid)
    }

    /// Limits, authorises, records and sends a request, and repeats it where that is safe. `tool` is the tool that
    /// was called, which for a step is not the endpoint's own.
    pub(super) async fn exchange(
        &self,
        tool: &ToolAttributes,
        endpoint: &Endpoint,
        mut request: Request,
        context: Context<'_>,
        entry: &mut AuditEntry<'_>,
    ) -> Result<Reply, Stop> {
        let Api { settings: api, upstream, credentials, takes_etags, .. } = self.api(endpoint.api);
        let (operation, who, is_write) = (&*endpoint.operation, context.who(), !endpoint.attributes.effect.is_read());
        let spend = || self.gate().spend(context.caller, tool, &endpoint.attributes, endpoint.api);

        self.refuse_detour(context.caller, tool, endpoint, upstream.path_within(operation, &request))?;
        // The limit comes before the credentials, since getting those may itself take a request.
        spend().await?;
        let mut authorization = credentials.authorize(operation, who).await?;
        if is_write {
            request.headers.extend(api.idempotency_header.clone().zip(idempotency_key()));
            entry.started(&request).await?;
        }
        context.client.sending(&|| authorization.secrets.scrub(&upstream.curl(&request, &authorization)).into_owned());
        request.headers.extend(context.headers.and_then(|headers| context.trace.state_in(headers)));
        let deadline = Instant::now() + api.timeout;
        let mut retries = Retries::new(!is_write || api.idempotency_header.is_some(), deadline);
        let (mut may_renew, mut may_have_arrived) = (true, false);
        let outcome = loop {
            let outcome = upstream.send(&request, &authorization, context.trace, deadline).await;
            if let Ok(Response { status, .. }) = &outcome {
                let (method, path) = (&operation.method, &operation.path);
                context.client.log(LogLevel::Debug, &format_args!("{method} {path} answered {status}"));
            }
            may_have_arrived |=
                outcome.as_ref().map_or_else(|error| error.may_have_arrived(), |reply| is_uncertain(reply.status));
            if outcome.as_ref().is_ok_and(|reply| reply.status == StatusCode::UNAUTHORIZED)
                && std::mem::take(&mut may_renew)
            {
                match Box::pin(credentials.renew(operation, who, &authorization)).await {
                    Ok(Some(fresh)) => authorization = fresh,
                    Ok(None) => break outcome,
                    Err(error) => {
                        return Err(Stop::failed(format!(
                            "The service answered 401, and no new token could be had: {error}."
                        )));
                    }
                }
            } else if let Some(pause) = retries.pause_after(&outcome) {
                let message = format!("Trying {} again in {pause:.1?}", operation.place());
                context.client.progress(&message);
                context.client.log(LogLevel::Info, &message);
                Box::pin(sleep(pause)).await;
            } else {
                break outcome;
            }
            if Box::pin(spend()).await.is_err() {
                break outcome;
            }
        };

        let is_in_doubt = is_write && may_have_arrived;
        let response = outcome.map_err(|error| unanswered(&error, is_in_doubt))?;
        entry.answered(response.status);
        let mut reply = Reply::read(response, &request.method, &request.url, &authorization.secrets).await;
        if *takes_etags {
            reply.note_etag(&authorization.secrets);
        }
        if reply.is_error() {
            let advice = credentials.advice(operation, who, reply.status);
            advice.into_iter().chain(is_in_doubt.then(|| UNCERTAIN.to_owned())).for_each(|line| reply.note(line));
        }
        Ok(reply)
    }
}

/// A gateway that gives one of these does not know what the service behind it did.
fn is_uncertain(status: StatusCode) -> bool {
    matches!(status, StatusCode::BAD_GATEWAY | StatusCode::GATEWAY_TIMEOUT)
}

fn unanswered(error: &SendError, is_in_doubt: bool) -> Stop {
    let doubt = if is_in_doubt { UNCERTAIN } else { "" };
    Stop::failed(format!("The request failed: {error}. {doubt}").trim_end())
}

fn idempotency_key() -> Option<HeaderValue> {
    random::uuid()?.try_into().ok()
}
