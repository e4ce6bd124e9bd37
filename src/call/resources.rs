//! The resources that a caller sees. Reading one is a call.

use super::prepare::Target;
use super::{Approval, Call, CallError, Client, Context, Failure, overview};
use crate::catalog::{self, ResourceSource, prose};
use crate::reply::Block;

/// How much of a service's reply a protocol error holds, in characters.
const MAX_ERROR_LENGTH: usize = 2000;

pub struct Resource {
    /// A URI, or a template of one.
    pub uri: String,
    pub name: String,
    pub description: Option<String>,
    pub media_type: Option<String>,
}

/// What a resource holds.
pub struct Contents {
    pub block: Block,
    /// Where the resource declares one.
    pub media_type: Option<String>,
}

pub fn resources(context: &Context) -> Vec<Resource> {
    let fixed = readable(context).filter(|resource| resource.uri.variables.is_empty());
    fixed.map(listed).chain(overview::resources(context)).collect()
}

pub fn resource_templates(context: &Context) -> Vec<Resource> {
    readable(context).filter(|resource| !resource.uri.variables.is_empty()).map(listed).collect()
}

fn readable(context: &Context) -> impl Iterator<Item = &catalog::Resource> {
    context.generation.catalog().mappings.resources.iter().filter(|resource| may_read(resource, context))
}

pub fn may_read(resource: &catalog::Resource, context: &Context) -> bool {
    resource.is_served(context.generation.config()) && context.may_run(&resource.attributes, resource.workflow())
}

fn listed(resource: &catalog::Resource) -> Resource {
    Resource {
        uri: resource.uri.text.clone(),
        name: resource.name.clone(),
        description: resource.description.clone(),
        media_type: resource.media_type.clone(),
    }
}

pub async fn read_resource(
    uri: &str,
    approval: Option<Approval>,
    context: &Context,
    client: &dyn Client,
) -> Result<Contents, Failure> {
    if let Some(contents) = overview::read(uri, context) {
        return Ok(contents);
    }
    let unknown = || Failure::new(CallError::UnknownResource { is_hidden: false }, context);
    // The closest template wins whoever asks, so that a wider one is no way round a denial.
    let all = &context.generation.catalog().mappings.resources;
    let matching = all.iter().filter_map(|resource| Some((resource, resource.uri.capture(uri)?)));
    let (resource, arguments) = matching.min_by_key(|(resource, _)| resource.uri.looseness()).ok_or_else(unknown)?;

    let call = Call { approval, ..Call::new(&resource.name, arguments, context, client) };
    let reply = call.pipeline(Target::Resource(resource), super::Audience::Program).await?.into_reply().await?;
    let (status, is_error) = (reply.status, reply.is_error());
    let size = match &resource.content {
        ResourceSource::File(Block::Text(text)) => text.len(),
        ResourceSource::File(Block::Image { data, .. } | Block::Audio { data, .. } | Block::Resource { data, .. }) => {
            data.len()
        }
        ResourceSource::Workflow(_) => 0,
    };
    // The message that holds it is counted once it is made, and a batch can ask for a hundred.
    drop(context.memory.reserve(2 * size).await.map_err(|cause| Failure::new(CallError::Memory(cause), context))?);
    let block = match &resource.content {
        ResourceSource::File(file) => file.clone(),
        ResourceSource::Workflow(_) => reply.body.into_block(),
    };
    let text = match block {
        block if !is_error => return Ok(Contents { block, media_type: resource.media_type.clone() }),
        _ if matches!(status.as_u16(), 404 | 410) => return Err(unknown()),
        Block::Text(text) => prose::shorten(&text, MAX_ERROR_LENGTH).into_owned(),
        _ => String::new(),
    };
    Err(Failure::new(CallError::Status { status, text }, context))
}
