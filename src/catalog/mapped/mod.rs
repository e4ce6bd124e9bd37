//! What mapping files add to a catalog: tools, prompts and resources.

mod signature;
mod site;
mod workflow;

use std::path::PathBuf;
use std::sync::Arc;

use foldhash::HashSet;

use self::site::Site;
pub use self::workflow::{BoundStep, Workflow};
use super::{Action, Definition, Endpoint, Tool, is_served, names, output, schema};
use crate::config::{Config, Effect, FileError, ToolAttributes};
use crate::mapping::Block;
use crate::mapping::{self, Output, Prompt, ResourceContent, Surroundings, Uri};
use crate::openapi::{Description, Finding, Meter, Severity};

/// Everything in the mapping files, served or not.
#[derive(Default)]
pub struct Mappings {
    pub prompts: Vec<Prompt>,
    pub resources: Vec<Resource>,
    /// The files that the mappings draw on, beside themselves.
    pub files: Vec<PathBuf>,
    tools: Vec<Tool>,
    /// The listed names of the generated tools that have given way.
    replaced: HashSet<String>,
}

pub struct Resource {
    pub name: String,
    pub uri: Uri,
    pub description: Option<String>,
    pub media_type: Option<String>,
    pub api: usize,
    pub attributes: ToolAttributes,
    pub content: Readable,
}

pub enum Readable {
    Workflow(Box<Workflow>),
    File(Block),
}

#[derive(Debug, thiserror::Error)]
pub enum MappingError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error("{0}: {1}")]
    At(String, String),
}

impl Mappings {
    pub(super) fn load(
        config: &Config,
        descriptions: &[Arc<Description>],
        endpoints: &[Arc<Endpoint>],
        findings: &mut Vec<Finding>,
    ) -> Result<Self, MappingError> {
        let apis: Vec<_> = config.apis.keys().map(String::as_str).zip(descriptions.iter().map(Arc::as_ref)).collect();
        let mut all = Self::default();
        for (api, path) in
            config.apis.values().enumerate().flat_map(|(at, api)| api.mappings.iter().map(move |path| (at, path)))
        {
            let site = Site { config, api, endpoints };
            let find = |name: &str| signature::find(site, name);
            let mut mapping = mapping::load(path, &Surroundings { api, apis: &apis, find: &find })?;
            if site.settings().is_some_and(|api| api.spec.is_none()) {
                // A workflow has brought the description along, and only the workflow was asked for.
                let own = endpoints.iter().filter(|endpoint| endpoint.api == api);
                all.replaced.extend(own.map(|endpoint| endpoint.name().to_owned()));
            }
            findings.append(&mut mapping.findings);
            all.files.append(&mut mapping.files);
            mapping.tools.into_iter().try_for_each(|tool| all.add_tool(site, tool, findings))?;
            mapping.prompts.into_iter().try_for_each(|prompt| all.add_prompt(site, prompt))?;
            mapping.resources.into_iter().try_for_each(|resource| all.add_resource(site, resource))?;
        }
        // A generated tool may give way to a mapping that comes later than the one which takes its name.
        for tool in &all.tools {
            let name = &tool.definition.name;
            if !all.replaced.contains(name) && endpoints.iter().any(|endpoint| endpoint.name() == name) {
                let place = tool.workflow().map(|workflow| workflow.place.clone()).unwrap_or_default();
                return Err(MappingError::At(place, format!("`{name}` is an operation's tool; choose another name")));
            }
        }
        Ok(all)
    }

    fn add_tool(
        &mut self,
        site: Site<'_>,
        tool: mapping::Tool,
        findings: &mut Vec<Finding>,
    ) -> Result<(), MappingError> {
        let (config, names) = (site.config, site.names(&tool.name));
        let name = names.first().cloned().unwrap_or_default();
        if names::RESERVED.contains(&name.as_str()) || self.tools.iter().any(|other| other.definition.name == name) {
            return Err(MappingError::At(tool.place, format!("there is a tool named `{name}` already")));
        }
        let gives_reply = matches!(tool.plan.output, Output::Reply(None));
        let workflow = Workflow::new(site, tool.plan, &tool.input, &names, tool.place)?;
        let used = site
            .endpoints
            .iter()
            .filter(|known| workflow.endpoints().any(|used| std::ptr::eq(used, Arc::as_ptr(known))));
        let replaced = used.map(|endpoint| endpoint.name()).filter(|used| tool.replaces || *used == name);
        self.replaced.extend(replaced.map(str::to_owned));
        let attributes = site.attributes(&workflow, names, tool.tags);
        let only = workflow.only_endpoint().map(|endpoint| &endpoint.operation);
        let mut description = tool.description;
        if description.is_empty() {
            let advice = format!("`{name}` has no description for the model to go by");
            findings.push(Finding::new(Severity::Advice, &workflow.place, advice));
            let requests = workflow.endpoints().map(|endpoint| format!(", {}", endpoint.operation.place()));
            description = [tool.name.replace('_', " ")].into_iter().chain(requests).collect();
        }
        let reply = only.filter(|_| gives_reply && !workflow.repeats()).and_then(|operation| operation.reply.as_ref());
        let definition = Definition {
            name,
            title: tool.title,
            description,
            input_schema: schema::listed(&workflow.listed_input(gives_reply), config.tools.dialect),
            output_schema: config
                .structured
                .then(|| output::schema(reply, config.tools.schema_budget, &Meter::per_operation())),
            effect: attributes.effect,
            idempotent: workflow.endpoints().all(|endpoint| endpoint.operation.method.is_idempotent()),
        };
        let action = Action::Mapped(Arc::new(workflow));
        self.tools.push(Tool { definition: Arc::new(definition), api: site.api, attributes, action });
        Ok(())
    }

    fn add_prompt(&mut self, site: Site<'_>, mut prompt: Prompt) -> Result<(), MappingError> {
        prompt.name = site.prefix().unwrap_or_default() + &prompt.name;
        if self.prompts.iter().any(|other| other.name == prompt.name) {
            return Err(MappingError::At(prompt.place, format!("there is a prompt named `{}` already", prompt.name)));
        }
        self.prompts.push(prompt);
        Ok(())
    }

    fn add_resource(&mut self, site: Site<'_>, resource: mapping::Resource) -> Result<(), MappingError> {
        let mapping::Resource { name, place, uri, description, media_type, content } = resource;
        if self.resources.iter().any(|other| other.uri.text == uri.text) {
            return Err(MappingError::At(place, format!("there is a resource at `{}` already", uri.text)));
        }
        let names = site.names(&name);
        let name = names.first().cloned().unwrap_or_default();
        let (attributes, content) = match content {
            ResourceContent::File(file) => (
                ToolAttributes { names, tags: Vec::new(), method: None, path: None, effect: Effect::Read },
                Readable::File(file),
            ),
            ResourceContent::Plan(plan) => {
                let workflow = Workflow::new(site, plan, &uri.schema(), &names, place.clone())?;
                (site.attributes(&workflow, names, Vec::new()), Readable::Workflow(Box::new(workflow)))
            }
        };
        if !attributes.effect.is_read() {
            let message = format!("clients read a resource unasked, so `{name}` may not write; make it a tool");
            return Err(MappingError::At(place, message));
        }
        self.resources.push(Resource { name, uri, description, media_type, api: site.api, attributes, content });
        Ok(())
    }

    /// Served or not.
    pub fn tool(&self, name: &str) -> Option<&Tool> {
        self.tools.iter().find(|tool| tool.definition.name == name)
    }

    pub(super) fn replaces(&self, endpoint: &Endpoint) -> bool {
        self.replaced.contains(endpoint.name())
    }

    /// The tools that are served, with a finding for each that only a step keeps out.
    pub(super) fn served_tools(&self, config: &Config, findings: &mut Vec<Finding>) -> Vec<Tool> {
        let served = self.tools.iter().filter(|tool| is_served(config, tool.api, &tool.attributes)).filter(|tool| {
            let Some(barred) = tool.workflow().and_then(|workflow| workflow.barred_endpoint(config)) else {
                return true;
            };
            let message = format!("is not served, since it needs {}, which is left out", barred.operation.place());
            findings.push(Finding::warning(&tool.definition.name, message));
            false
        });
        served.cloned().collect()
    }

    /// The attributes of each tool, resource and step, with its API.
    pub(super) fn attributes(&self) -> impl Iterator<Item = (usize, &ToolAttributes)> + Clone {
        let workflows =
            self.tools.iter().filter_map(Tool::workflow).chain(self.resources.iter().filter_map(Resource::workflow));
        let steps = workflows.flat_map(Workflow::endpoints).map(|endpoint| (endpoint.api, &endpoint.attributes));
        let resources = self.resources.iter().map(|resource| (resource.api, &resource.attributes));
        self.tools.iter().map(|tool| (tool.api, &tool.attributes)).chain(resources).chain(steps)
    }
}

impl Resource {
    pub fn workflow(&self) -> Option<&Workflow> {
        match &self.content {
            Readable::Workflow(workflow) => Some(workflow),
            Readable::File(_) => None,
        }
    }

    pub fn is_served(&self, config: &Config) -> bool {
        is_served(config, self.api, &self.attributes)
            && self.workflow().is_none_or(|workflow| workflow.barred_endpoint(config).is_none())
    }
}
