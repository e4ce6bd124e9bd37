//! Resources and prompts. Reading a resource passes the gate as a call does.

use serde_json::{Map, Value};

use super::listing::may_run;
use super::steps::Job;
use super::{Approval, Context, Ending, Generation, Stop};
use crate::audit::{AuditEntry, Outcome};
use crate::catalog::{self, Readable, prose};
use crate::gate::Caller;
use crate::mapping::{Message, Prompt, PromptError};
use crate::reply::{Block, Body, Reply};
use crate::text::nearest::UnknownName;

/// The most characters of a service's reply in a protocol error.
const LONGEST_ERROR: usize = 2000;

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

pub enum ResourceError {
    Unknown,
    /// Its variables or its approval are wrong.
    Invalid(String),
    Failed(String),
    NeedsApproval {
        question: String,
        state: String,
    },
}

impl Generation {
    pub fn resources(&self, caller: &Caller) -> Vec<Resource> {
        let fixed = self.readable(caller).filter(|resource| resource.uri.variables.is_empty());
        fixed.map(listed).chain(self.overviews(caller)).collect()
    }

    pub fn resource_templates(&self, caller: &Caller) -> Vec<Resource> {
        self.readable(caller).filter(|resource| !resource.uri.variables.is_empty()).map(listed).collect()
    }

    fn readable(&self, caller: &Caller) -> impl Iterator<Item = &catalog::Resource> {
        self.catalog().mappings.resources.iter().filter(|resource| self.may_read(caller, resource))
    }

    fn may_read(&self, caller: &Caller, resource: &catalog::Resource) -> bool {
        resource.is_served(self.config()) && may_run(caller, &resource.attributes, resource.workflow())
    }

    pub async fn read_resource(
        &self,
        uri: &str,
        approval: Option<Approval>,
        context: Context<'_>,
    ) -> Result<Contents, ResourceError> {
        if let Some(text) = self.overview(uri, context.caller) {
            return Ok(Contents { block: Block::Text(text), media_type: Some("text/markdown".to_owned()) });
        }
        // The closest template wins whoever asks, so that a wider one is no way round a denial.
        let matching = self.catalog().mappings.resources.iter().filter_map(|one| Some((one, one.uri.capture(uri)?)));
        let (resource, arguments) =
            matching.min_by_key(|(one, _)| one.uri.looseness()).ok_or(ResourceError::Unknown)?;

        let sensitive = resource.workflow().map_or(&[][..], |workflow| &workflow.sensitive);
        let mut entry = self.audit().entry(&context.attempt(&resource.name, &arguments, sensitive));
        let reply = match self.read(resource, arguments, approval, context, &mut entry).await {
            Ok(reply) => reply,
            Err(stop) => {
                let is_invalid = matches!(stop, Stop::Refused(Outcome::Invalid, _));
                return Err(match stop.end(entry, self.secrets()) {
                    Ending::Done(result) if is_invalid => ResourceError::Invalid(result.into_text()),
                    Ending::Done(result) => ResourceError::Failed(result.into_text()),
                    Ending::NeedsApproval { question, state } => ResourceError::NeedsApproval { question, state },
                    Ending::UnknownTool(_) => ResourceError::Unknown,
                    Ending::BadApproval(message) => ResourceError::Invalid(message),
                });
            }
        };
        entry.finish(if reply.is_error() { Outcome::Failed } else { Outcome::Ok });
        let (status, is_error) = (reply.status, reply.is_error());
        let block = match &resource.content {
            Readable::File(file) => file.clone(),
            Readable::Workflow(_) => reply.body.into_block(),
        };
        match block {
            block if !is_error => Ok(Contents { block, media_type: resource.media_type.clone() }),
            _ if matches!(status.as_u16(), 404 | 410) => Err(ResourceError::Unknown),
            Block::Text(text) => {
                Err(ResourceError::Failed(format!("HTTP {status}. {}", prose::shorten(&text, LONGEST_ERROR))))
            }
            _ => Err(ResourceError::Failed(format!("HTTP {status}."))),
        }
    }

    async fn read(
        &self,
        resource: &catalog::Resource,
        arguments: Map<String, Value>,
        approval: Option<Approval>,
        context: Context<'_>,
        entry: &mut AuditEntry<'_>,
    ) -> Result<Reply, Stop> {
        let catalog::Resource { name, attributes, api, .. } = resource;
        if !self.may_read(context.caller, resource) {
            return Err(Stop::Unknown(Outcome::Denied, String::new()));
        }
        // A tool may have the same name, and must not be called on this approval.
        let to_approve =
            self.to_approve(&resource.uri.text, attributes, resource.workflow(), context.caller, &arguments);
        let Some(workflow) = resource.workflow() else {
            if let Some(subject) = to_approve {
                self.confirm(&subject, &format!("Allow {name} to be read?"), approval, context, entry).await?;
            }
            return Ok(Reply::made(Body::Empty, self.secrets()));
        };
        self.perform(Job { workflow, attributes, api: *api, arguments, to_approve, approval }, context, entry).await
    }

    pub fn prompts(&self) -> &[Prompt] {
        &self.catalog().mappings.prompts
    }

    /// The prompt of this name, and its messages.
    pub fn prompt(
        &self,
        name: &str,
        arguments: Map<String, Value>,
    ) -> Result<(&Prompt, Vec<Message<String>>), PromptError> {
        let names = self.prompts().iter().map(|prompt| prompt.name.as_str());
        let prompt = self.prompts().iter().find(|prompt| prompt.name == name);
        let prompt = prompt.ok_or_else(|| UnknownName::new("prompt", name, names))?;
        Ok((prompt, prompt.fill(arguments)?))
    }
}

fn listed(resource: &catalog::Resource) -> Resource {
    Resource {
        uri: resource.uri.text.clone(),
        name: resource.name.clone(),
        description: resource.description.clone(),
        media_type: resource.media_type.clone(),
    }
}
