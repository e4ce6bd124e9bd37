//! The methods that list resources and prompts, and the one that fills a prompt in. Each list is one page.

use std::borrow::Cow;

use serde::Serialize;

use super::content::Turn;
use super::frame::line;
use super::listing::unknown_cursor;
use super::message::Request;
use super::params::{optional_object, optional_text, required_text};
use super::stamp::Stamped;
use super::{Error, Reply, Revision};
use crate::call::{self, Context, Resource};
use crate::mapping::PromptError;
use crate::text::nearest::UnknownName;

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
    fn resources(context: &Context) -> Self {
        Self::Resources(listed(call::resources(context), Address::Uri))
    }

    fn templates(context: &Context) -> Self {
        Self::ResourceTemplates(listed(call::resource_templates(context), Address::UriTemplate))
    }

    fn prompts(context: &Context) -> Self {
        let prompts = context.generation.catalog().mappings.prompts.iter().map(|prompt| {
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

pub fn resources(request: &Request<'_>, revision: Revision, context: &Context) -> Result<Reply, Error> {
    List::resources(context).reply(request, revision)
}

pub fn templates(request: &Request<'_>, revision: Revision, context: &Context) -> Result<Reply, Error> {
    List::templates(context).reply(request, revision)
}

pub fn prompts(request: &Request<'_>, revision: Revision, context: &Context) -> Result<Reply, Error> {
    List::prompts(context).reply(request, revision)
}

/// The resources and their templates as they are listed, to compare across a reload.
pub fn resource_lists(context: &Context) -> Vec<u8> {
    line(&[List::resources(context), List::templates(context)], 0)
}

/// The prompts, likewise.
pub fn prompt_list(context: &Context) -> Vec<u8> {
    line(&List::prompts(context), 0)
}

/// The request's `uri`, which has to be that of a listed resource.
pub fn listed_uri<'a>(request: &Request<'a>, revision: Revision, context: &Context) -> Result<Cow<'a, str>, Error> {
    let uri = required_text(request.params.uri, "uri")?;
    let listed = call::resources(context).iter().any(|resource| resource.uri == uri);
    if listed { Ok(uri) } else { Err(Error::unknown_resource(&uri, revision)) }
}

pub fn prompt(request: &Request<'_>, revision: Revision, context: &Context) -> Result<Reply, Error> {
    #[derive(Serialize)]
    struct Filled<'a> {
        #[serde(skip_serializing_if = "Option::is_none")]
        description: Option<&'a str>,
        messages: Vec<Turn<'a>>,
    }

    let name = required_text(request.params.name, "name")?;
    let arguments = optional_object(request.params.arguments, "arguments")?;
    let prompts = &context.generation.catalog().mappings.prompts;
    let unknown =
        || PromptError::from(UnknownName::new("prompt", &name, prompts.iter().map(|prompt| prompt.name.as_str())));
    let invalid = |error: PromptError| Error::invalid_params(error.to_string());
    let prompt = prompts.iter().find(|prompt| prompt.name == name).ok_or_else(unknown).map_err(invalid)?;
    let messages = prompt.fill(arguments).map_err(invalid)?;
    let messages = messages.iter().map(|message| Turn::of(message, revision)).collect();
    let filled = Filled { description: prompt.description.as_deref(), messages };
    Ok(Reply::result(request.id, &Stamped::complete(filled, revision)))
}
