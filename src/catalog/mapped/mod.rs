//! What mapping files add to a catalog: tools, prompts and resources.

mod context;
mod workflow;

use std::path::PathBuf;
use std::sync::Arc;

use foldhash::HashSet;

use self::context::ApiContext;
pub use self::workflow::{BoundStep, StepValuesError, Workflow};
use super::{Action, ArgumentErrors, Definition, Endpoint, Tool, is_served, names, output, schema};
use crate::config::{ApiId, Config, Effect, FileError, ToolAttributes};
use crate::mapping::Block;
use crate::mapping::{self, LoadContext, Output, Prompt, ResourceContent, Uri};
use crate::openapi::{Description, Finding, Meter, Severity};

/// Everything in the mapping files, served or not.
#[derive(Default)]
pub struct Mappings {
    pub prompts: Vec<Prompt>,
    pub resources: Vec<Resource>,
    /// The files that the mappings refer to.
    pub files: Vec<PathBuf>,
    tools: Vec<Tool>,
    /// The listed names of the generated tools that a mapping replaces.
    replaced: HashSet<String>,
}

pub struct Resource {
    pub name: String,
    pub uri: Uri,
    pub description: Option<String>,
    pub media_type: Option<String>,
    pub api: ApiId,
    pub attributes: ToolAttributes,
    pub content: ResourceSource,
}

pub enum ResourceSource {
    Workflow(Box<Workflow>),
    File(Block),
}

#[derive(Debug, thiserror::Error)]
pub enum MappingError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error("{place}: {error}")]
    Definition { place: String, error: DefinitionError },
}

/// What is wrong with a tool, a prompt or a resource that is well formed in its own file.
#[derive(Debug, thiserror::Error)]
pub enum DefinitionError {
    #[error("`{0}` is an operation's tool; choose another name")]
    NameOfOperation(String),
    #[error("there is a tool named `{0}` already")]
    DuplicateTool(String),
    #[error("there is a prompt named `{0}` already")]
    DuplicatePrompt(String),
    #[error("there is a resource at `{0}` already")]
    DuplicateResource(String),
    #[error("clients read a resource unasked, so `{0}` may not write; make it a tool")]
    ResourceWrites(String),
    #[error("`{0}` cannot name an argument: clients take up to 64 letters, digits, `_`, `.` and `-`")]
    ArgumentName(String),
    #[error("the input is unusable: {0}")]
    UnusableInput(String),
    #[error("a default is wrong. {0}")]
    WrongDefault(ArgumentErrors),
    #[error("each call would make {requests} requests, and the limit is {limit} (limits.steps)")]
    TooManySteps { requests: usize, limit: usize },
}

impl DefinitionError {
    fn at(self, place: &str) -> MappingError {
        MappingError::Definition { place: place.to_owned(), error: self }
    }
}

impl Mappings {
    pub(super) fn load(
        config: &Config,
        descriptions: &[Arc<Description>],
        endpoints: &[Arc<Endpoint>],
        findings: &mut Vec<Finding>,
    ) -> Result<Self, MappingError> {
        let apis: Vec<_> = config.apis.values().zip(descriptions.iter().map(Arc::as_ref)).collect();
        let mut all = Self::default();
        for (api, path) in config.apis.values().flat_map(|api| api.mappings.iter().map(|path| (api.id, path))) {
            let context = ApiContext { config, api, endpoints };
            let find = |name: &str| context::find_operation(context, name);
            let mut mapping = mapping::load(path, &LoadContext { api, apis: &apis, find: &find })?;
            if context.settings().spec.is_none() {
                // The description is only the source of an Arazzo file, so only its workflows are served.
                let own = endpoints.iter().filter(|endpoint| endpoint.api == api);
                all.replaced.extend(own.map(|endpoint| endpoint.name().to_owned()));
            }
            findings.append(&mut mapping.findings);
            all.files.append(&mut mapping.files);
            mapping.tools.into_iter().try_for_each(|tool| all.add_tool(context, tool, findings))?;
            mapping.prompts.into_iter().try_for_each(|prompt| all.add_prompt(context, prompt))?;
            mapping.resources.into_iter().try_for_each(|resource| all.add_resource(context, resource))?;
        }
        // A generated tool may be replaced by a mapping that comes later than the one which takes its name.
        for tool in &all.tools {
            let name = &tool.definition.name;
            if !all.replaced.contains(name) && endpoints.iter().any(|endpoint| endpoint.name() == name) {
                let place = tool.workflow().map(|workflow| workflow.place.clone()).unwrap_or_default();
                return Err(DefinitionError::NameOfOperation(name.clone()).at(&place));
            }
        }
        Ok(all)
    }

    fn add_tool(
        &mut self,
        context: ApiContext<'_>,
        tool: mapping::Tool,
        findings: &mut Vec<Finding>,
    ) -> Result<(), MappingError> {
        let (config, names) = (context.config, context.names(&tool.name));
        let name = names.first().cloned().unwrap_or_default();
        if names::RESERVED.contains(&name.as_str()) || self.tools.iter().any(|other| other.definition.name == name) {
            return Err(DefinitionError::DuplicateTool(name).at(&tool.place));
        }
        let gives_reply = matches!(tool.plan.output, Output::Reply(None));
        let workflow = Workflow::new(context, tool.plan, &tool.input, &names, tool.place)?;
        let used = context
            .endpoints
            .iter()
            .filter(|known| workflow.endpoints().any(|used| std::ptr::eq(used, Arc::as_ptr(known))));
        let replaced = used.map(|endpoint| endpoint.name()).filter(|used| tool.replaces || *used == name);
        self.replaced.extend(replaced.map(str::to_owned));
        let attributes = context.attributes(&workflow, names, tool.tags);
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
            input_schema: schema::listed(
                &workflow.listed_input(gives_reply, config.files.is_some()),
                config.tools.dialect,
            ),
            output_schema: config
                .structured
                .then(|| output::schema(reply, config.tools.schema_budget, &Meter::per_operation())),
            effect: attributes.effect,
            idempotent: workflow.endpoints().all(|endpoint| endpoint.operation.method.is_idempotent()),
        };
        let action = Action::Mapped(Arc::new(workflow));
        self.tools.push(Tool { definition: Arc::new(definition), api: context.api, attributes, action });
        Ok(())
    }

    fn add_prompt(&mut self, context: ApiContext<'_>, mut prompt: Prompt) -> Result<(), MappingError> {
        prompt.name = context.prefix().unwrap_or_default() + &prompt.name;
        if self.prompts.iter().any(|other| other.name == prompt.name) {
            return Err(DefinitionError::DuplicatePrompt(prompt.name).at(&prompt.place));
        }
        self.prompts.push(prompt);
        Ok(())
    }

    fn add_resource(&mut self, context: ApiContext<'_>, resource: mapping::Resource) -> Result<(), MappingError> {
        let mapping::Resource { name, place, uri, description, media_type, .. } = resource;
        if self.resources.iter().any(|other| other.uri.text == uri.text) {
            return Err(DefinitionError::DuplicateResource(uri.text).at(&place));
        }
        let names = context.names(&name);
        let name = names.first().cloned().unwrap_or_default();
        let (attributes, source) = match resource.content {
            ResourceContent::File(file) => (
                ToolAttributes { names, tags: Vec::new(), method: None, path: None, effect: Effect::Read },
                ResourceSource::File(file),
            ),
            ResourceContent::Plan(plan) => {
                let workflow = Workflow::new(context, plan, &uri.schema(), &names, place.clone())?;
                (context.attributes(&workflow, names, Vec::new()), ResourceSource::Workflow(Box::new(workflow)))
            }
        };
        if !attributes.effect.is_read() {
            return Err(DefinitionError::ResourceWrites(name).at(&place));
        }
        self.resources.push(Resource {
            name,
            uri,
            description,
            media_type,
            api: context.api,
            attributes,
            content: source,
        });
        Ok(())
    }

    /// Served or not.
    pub fn tool(&self, name: &str) -> Option<&Tool> {
        self.tools.iter().find(|tool| tool.definition.name == name)
    }

    pub(super) fn replaces(&self, endpoint: &Endpoint) -> bool {
        self.replaced.contains(endpoint.name())
    }

    /// The tools that are served, with a finding for each that is withheld because of one of its steps.
    pub(super) fn served_tools(&self, config: &Config, findings: &mut Vec<Finding>) -> Vec<Tool> {
        let served = self.tools.iter().filter(|tool| is_served(config, tool.api, &tool.attributes)).filter(|tool| {
            let Some(barred) = tool.workflow().and_then(|workflow| workflow.excluded_endpoint(config)) else {
                return true;
            };
            let message = format!("is not served, since it needs {}, which is left out", barred.operation.place());
            findings.push(Finding::warning(&tool.definition.name, message));
            false
        });
        served.cloned().collect()
    }

    /// The attributes of each tool, resource and step, with its API.
    pub(super) fn attributes(&self) -> impl Iterator<Item = (ApiId, &ToolAttributes)> + Clone {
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
            ResourceSource::Workflow(workflow) => Some(workflow),
            ResourceSource::File(_) => None,
        }
    }

    pub fn is_served(&self, config: &Config) -> bool {
        is_served(config, self.api, &self.attributes)
            && self.workflow().is_none_or(|workflow| workflow.excluded_endpoint(config).is_none())
    }
}
