//! The two methods that may reach a service: `tools/call` and `resources/read`.

use std::pin::pin;

use serde_json::value::RawValue;

use super::client::Requester;
use super::connect::Connecting;
use super::input::{self, InputRequired};
use super::message::Request;
use super::negotiation::Negotiated;
use super::params::{raw_object, required_text};
use super::stateless::WithMeta;
use super::{Connection, Error, Handling, Revision, RpcResponse, content};
use crate::audit::Outcome;
use crate::call::{self, Call, CallError, Contents, Context, Failure, RawArguments};
use crate::system::workers;

pub fn tool(
    request: &Request<'_>,
    negotiated: Negotiated,
    connection: Connection,
    mut context: Context,
) -> Result<Handling, Error> {
    let revision = negotiated.revision;
    let tool = required_text(request.params.name, "name")?.into_owned();
    let arguments = RawArguments::new(raw_object(request.params.arguments, "arguments")?);
    let is_heavy = arguments.are_heavy();
    let connecting = Connecting::of(&request.params, negotiated.can_open_links);
    let approval = if connecting.is_answer() { None } else { input::approval(&request.params, revision)? };
    let (id, peer) = (request.id.to_owned(), connection.peer.clone());
    let client = Requester::new(request, negotiated, connection);
    let work = async move {
        if connecting.is_answer() {
            Box::pin(connecting.wait(&mut context)).await;
        }
        let calling = async {
            let (arguments, _memory) = arguments.read(&tool, &context).await?;
            Call { approval, ..Call::new(&tool, arguments, &context, &client) }.run().await
        };
        let failure = match client.reporting(pin!(context.unless_evicted(pin!(calling)))).await {
            Ok(result) => return content::tool_result(&id, &result, revision),
            Err(failure) => failure,
        };
        if failure.error.outcome().is_refusal() {
            Box::pin(context.generation.audit().pace(context.caller.name(), context.caller.via())).await;
        }
        if let Some(question) = connecting.question(&failure.error, &id, revision) {
            return question;
        }
        let error = match &failure.error {
            CallError::NeedsApproval { question, state, in_script } => {
                return ask(&id, InputRequired::new(question, state, *in_script), revision);
            }
            CallError::CannotAsk if revision.is_stateless() => Error::needs_elicitation(),
            CallError::UnknownTool { .. }
            | CallError::Unreadable(_)
            | CallError::BadApproval(_)
            | CallError::NotSuspended => Error::invalid_params(failure.text),
            // Only a result reaches the model.
            _ => return content::tool_result(&id, &failure.into(), revision),
        };
        error.answering(Some(&id)).reply(revision)
    };
    Ok(if is_heavy {
        Handling::start(request.id, peer, workers::run(Box::pin(work)))
    } else {
        Handling::start(request.id, peer, work)
    })
}

pub fn resource(
    request: &Request<'_>,
    negotiated: Negotiated,
    connection: Connection,
    mut context: Context,
) -> Result<Handling, Error> {
    let revision = negotiated.revision;
    let uri = required_text(request.params.uri, "uri")?.into_owned();
    let connecting = Connecting::of(&request.params, negotiated.can_open_links);
    let approval = if connecting.is_answer() { None } else { input::approval(&request.params, revision)? };
    let (id, peer) = (request.id.to_owned(), connection.peer.clone());
    let client = Requester::new(request, negotiated, connection);
    Ok(Handling::start(request.id, peer, async move {
        if connecting.is_answer() {
            Box::pin(connecting.wait(&mut context)).await;
        }
        let reading = pin!(call::read_resource(&uri, approval, &context, &client));
        let Failure { error, text } = match client.reporting(pin!(context.unless_evicted(reading))).await {
            Ok(Contents { block, media_type }) => {
                return content::resource(&id, &uri, &block, media_type.as_deref(), revision);
            }
            Err(failure) => failure,
        };
        if let Some(question) = connecting.question(&error, &id, revision) {
            return question;
        }
        let error = match error {
            CallError::NeedsApproval { question, state, in_script } => {
                return ask(&id, InputRequired::new(&question, &state, in_script), revision);
            }
            CallError::CannotAsk if revision.is_stateless() => Error::needs_elicitation(),
            CallError::UnknownResource { .. } => Error::unknown_resource(&uri, revision),
            CallError::BadApproval(_) => Error::invalid_params(text),
            error if error.outcome() == Outcome::Invalid => Error::invalid_params(text),
            _ => Error::internal(text),
        };
        error.answering(Some(&id)).reply(revision)
    }))
}

fn ask(id: &RawValue, question: InputRequired<'_>, revision: Revision) -> RpcResponse {
    RpcResponse::result(id, &WithMeta::input_required(question, revision))
}
