//! The methods that list prompts and fill one in.

use serde::Serialize;

use super::content::PromptMessage;
use super::frame::line;
use super::listing::only_page;
use super::message::Request;
use super::params::{optional_object, required_text};
use super::stateless::WithMeta;
use super::{Error, Revision, RpcResponse};
use crate::call::Context;
use crate::json::tree_size;
use crate::mapping::PromptError;
use crate::text::nearest::UnknownName;

#[derive(Serialize)]
struct List<'a> {
    prompts: Vec<ListedPrompt<'a>>,
}

#[derive(Serialize)]
struct ListedPrompt<'a> {
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<&'a str>,
    arguments: Vec<ListedArgument<'a>>,
}

#[derive(Serialize)]
struct ListedArgument<'a> {
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<&'a str>,
    required: bool,
}

fn listed(context: &Context) -> List<'_> {
    let prompts = context.generation.catalog().mappings.prompts.iter().map(|prompt| {
        let arguments = prompt.arguments.iter().map(|argument| ListedArgument {
            name: &argument.name,
            description: argument.description.as_deref(),
            required: argument.required,
        });
        ListedPrompt { name: &prompt.name, description: prompt.description.as_deref(), arguments: arguments.collect() }
    });
    List { prompts: prompts.collect() }
}

pub fn list(request: &Request<'_>, revision: Revision, context: &Context) -> Result<RpcResponse, Error> {
    only_page(listed(context), request, revision)
}

/// The list, to compare across a reload.
pub fn snapshot(context: &Context) -> Vec<u8> {
    line(&listed(context), 0)
}

pub fn get(request: &Request<'_>, revision: Revision, context: &Context) -> Result<RpcResponse, Error> {
    #[derive(Serialize)]
    struct Filled<'a> {
        #[serde(skip_serializing_if = "Option::is_none")]
        description: Option<&'a str>,
        messages: Vec<PromptMessage<'a>>,
    }

    let name = required_text(request.params.name, "name")?;
    let mut memory = context.memory.empty();
    let size = request.params.arguments.map_or(0, |arguments| tree_size(arguments.get().as_bytes()));
    memory.try_grow_to(size).map_err(|cause| Error::out_of_memory(&cause))?;
    let arguments = optional_object(request.params.arguments, "arguments")?;
    let prompts = &context.generation.catalog().mappings.prompts;
    let unknown =
        || PromptError::from(UnknownName::new("prompt", &name, prompts.iter().map(|prompt| prompt.name.as_str())));
    let invalid = |error: PromptError| Error::invalid_params(error.to_string());
    let prompt = prompts.iter().find(|prompt| prompt.name == name).ok_or_else(unknown).map_err(invalid)?;
    let messages = prompt.fill(arguments).map_err(invalid)?;
    let messages = messages.iter().map(|message| PromptMessage::of(message, revision)).collect();
    let filled = Filled { description: prompt.description.as_deref(), messages };
    Ok(RpcResponse::result(request.id, &WithMeta::complete(filled, revision)))
}
