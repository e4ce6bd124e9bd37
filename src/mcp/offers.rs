//! The methods that list resources and prompts, and the one that fills a prompt in. Each list is one page.

use std::borrow::Cow;

use serde::Serialize;

use super::content::Turn;
use super::frame::line;
use super::listing::unknown_cursor;
use super::message::Request;
use super::params::{optional_object, optional_text, required_text};
use super::stamp::Stamped;
use super::{Error, Origin, Reply, Revision};
use crate::call::{Generation, Resource};
use crate::gate::Caller;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ListedResource {
    #[serde(flatten)]
    address: Address,
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    mime_type: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Address {
    Uri(String),
    UriTemplate(String),
}

#[derive(Serialize)]
struct ListedPrompt {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
    arguments: Vec<ListedArgument>,
}

#[derive(Serialize)]
struct ListedArgument {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
    required: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum List {
    Resources(Vec<ListedResource>),
    ResourceTemplates(Vec<ListedResource>),
    Prompts(Vec<ListedPrompt>),
}

impl List {
    fn resources(generation: &Generation, caller: &Caller) -> Self {
        Self::Resources(listed(generation.resources(caller), Address::Uri))
    }

    fn templates(generation: &Generation, caller: &Caller) -> Self {
        Self::ResourceTemplates(listed(generation.resource_templates(caller), Address::UriTemplate))
    }

    fn prompts(generation: &Generation) -> Self {
        let prompts = generation.prompts().iter().map(|prompt| {
            let arguments = prompt.arguments.iter().cloned().map(|argument| ListedArgument {
                name: argument.name,
                description: argument.description,
                required: argument.required,
            });
            ListedPrompt {
                name: prompt.name.clone(),
                description: prompt.description.clone(),
                arguments: arguments.collect(),
            }
        });
        Self::Prompts(prompts.collect())
    }

    fn reply(self, request: &Request<'_>, revision: Revision) -> Result<Reply, Error> {
        match optional_text(request.params.cursor, "cursor")? {
            Some(cursor) if !cursor.is_empty() => Err(unknown_cursor()),
            _ => Ok(Reply::result(request.id, &Stamped::lasting(self, revision))),
        }
    }
}

fn listed(resources: Vec<Resource>, address: fn(String) -> Address) -> Vec<ListedResource> {
    let listed = resources.into_iter().map(|resource| ListedResource {
        address: address(resource.uri),
        name: resource.name,
        description: resource.description,
        mime_type: resource.media_type,
    });
    listed.collect()
}

pub fn resources(request: &Request<'_>, revision: Revision, origin: &Origin) -> Result<Reply, Error> {
    List::resources(&origin.generation, &origin.caller).reply(request, revision)
}

pub fn templates(request: &Request<'_>, revision: Revision, origin: &Origin) -> Result<Reply, Error> {
    List::templates(&origin.generation, &origin.caller).reply(request, revision)
}

pub fn prompts(request: &Request<'_>, revision: Revision, origin: &Origin) -> Result<Reply, Error> {
    List::prompts(&origin.generation).reply(request, revision)
}

/// The resources and their templates as they are listed, to compare across a reload.
pub fn resource_lists(generation: &Generation, caller: &Caller) -> Vec<u8> {
    line(&[List::resources(generation, caller), List::templates(generation, caller)], 0)
}

/// The prompts, likewise.
pub fn prompt_list(generation: &Generation) -> Vec<u8> {
    line(&List::prompts(generation), 0)
}

/// The request's `uri`, which has to be that of a listed resource.
pub fn listed_uri<'a>(request: &Request<'a>, revision: Revision, origin: &Origin) -> Result<Cow<'a, str>, Error> {
    let uri = required_text(request.params.uri, "uri")?;
    let listed = origin.generation.resources(&origin.caller).iter().any(|resource| resource.uri == uri);
    if listed { Ok(uri) } else { Err(Error::unknown_resource(&uri, revision)) }
}

pub fn prompt(request: &Request<'_>, revision: Revision, origin: &Origin) -> Result<Reply, Error> {
    #[derive(Serialize)]
    struct Filled<'a> {
        #[serde(skip_serializing_if = "Option::is_none")]
        description: Option<&'a str>,
        messages: Vec<Turn<'a>>,
    }

    let name = required_text(request.params.name, "name")?;
    let arguments = optional_object(request.params.arguments, "arguments")?;
    let (prompt, messages) =
        origin.generation.prompt(&name, arguments).map_err(|error| Error::invalid_params(error.to_string()))?;
    let messages = messages.iter().map(|message| Turn::of(message, revision)).collect();
    let filled = Filled { description: prompt.description.as_deref(), messages };
    Ok(Reply::result(request.id, &Stamped::complete(filled, revision)))
}
