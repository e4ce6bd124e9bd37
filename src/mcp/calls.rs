//! The two methods that may reach a service: `tools/call` and `resources/read`.

use std::pin::pin;

use serde_json::value::RawValue;

use super::client::Requester;
use super::message::Request;
use super::params::{optional_object, required_text};
use super::questions::{self, InputRequired};
use super::stamp::Stamped;
use super::terms::Terms;
use super::{Error, Handling, Origin, Reply, Revision, content};
use crate::call::{Call, Contents, Ending, ResourceError};

pub fn tool(request: &Request<'_>, terms: Terms, origin: Origin) -> Result<Handling, Error> {
    let revision = terms.revision;
    let tool = required_text(request.params.name, "name")?.into_owned();
    let arguments = optional_object(request.params.arguments, "arguments")?;
    let approval = questions::approval(&request.params, revision)?;
    let (id, peer) = (request.id.to_owned(), origin.peer.clone());
    let requester = Requester::new(request, terms, origin);
    Ok(Handling::start(request.id, peer, async move {
        let call = Call { tool: &tool, arguments, approval, context: requester.context() };
        let error = match requester.reporting(pin!(requester.origin.generation.call(call))).await {
            Ending::Done(_) if requester.lacked_elicitation() => Error::needs_elicitation(),
            Ending::Done(result) => return content::tool_result(&id, &result, revision),
            Ending::NeedsApproval { question, state } => return ask(&id, &question, &state, revision),
            Ending::UnknownTool(message) | Ending::BadApproval(message) => Error::invalid_params(message),
        };
        error.answering(Some(&id)).reply(revision)
    }))
}

pub fn resource(request: &Request<'_>, terms: Terms, origin: Origin) -> Result<Handling, Error> {
    let revision = terms.revision;
    let uri = required_text(request.params.uri, "uri")?.into_owned();
    let approval = questions::approval(&request.params, revision)?;
    let (id, peer) = (request.id.to_owned(), origin.peer.clone());
    let requester = Requester::new(request, terms, origin);
    Ok(Handling::start(request.id, peer, async move {
        let generation = &requester.origin.generation;
        let error = match requester.reporting(pin!(generation.read_resource(&uri, approval, requester.context()))).await
        {
            Ok(Contents { block, media_type }) => {
                return content::resource(&id, &uri, &block, media_type.as_deref(), revision);
            }
            Err(ResourceError::NeedsApproval { question, state }) => return ask(&id, &question, &state, revision),
            Err(ResourceError::Invalid(message)) => Error::invalid_params(message),
            Err(ResourceError::Unknown) => Error::unknown_resource(&uri, revision),
            Err(ResourceError::Failed(_)) if requester.lacked_elicitation() => Error::needs_elicitation(),
            Err(ResourceError::Failed(message)) => Error::internal(message),
        };
        error.answering(Some(&id)).reply(revision)
    }))
}

fn ask(id: &RawValue, question: &str, state: &str, revision: Revision) -> Reply {
    Reply::result(id, &Stamped::input_required(InputRequired::new(question, state), revision))
}
