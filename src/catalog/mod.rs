//! Operations and mappings into tools: names, arguments, schemas, search.
//!
//! A catalog never changes. A reload builds another, and swaps it in whole.

mod advice;
mod arguments;
mod body;
mod detail;
mod endpoint;
mod files;
mod input;
mod mapped;
mod names;
mod output;
pub mod prose;
mod raw;
mod routes;
pub mod schema;
mod search;
mod signature;
mod sketch;
mod tool;
mod values;

use std::sync::{Arc, OnceLock};

use foldhash::{HashMap, HashSet};

pub use self::arguments::{Argument, Destination};
pub use self::body::{FILE_FIELDS, Format};
pub use self::endpoint::Endpoint;
pub use self::files::{FileReference, FileTarget, SAVE, has_reference};
pub use self::input::{ArgumentErrors, Input};
pub use self::mapped::{BoundStep, MappingError, Mappings, Resource, ResourceSource, StepValuesError, Workflow};
pub use self::raw::{RAW, is_same_parameter};
pub use self::tool::{Action, Definition, SELECT, Tool};
pub use self::values::{Payload, Values};
use crate::config::{self, ApiId, Config, Effect, Otherwise, Selector, ToolAttributes, UnmatchedSelector};
use crate::openapi::{Description, Expansion, ExpansionError, Finding, Location, Operation, Parameter};
use crate::system::cores;

/// The place of a finding that is about the operator's own selectors.
pub const CONFIGURATION: &str = "configuration";

pub struct Catalog {
    /// What is served.
    pub tools: Vec<Tool>,
    /// Every operation, served or not.
    pub endpoints: Vec<Arc<Endpoint>>,
    pub mappings: Mappings,
    /// Found while building the tools. Each description has findings of its own.
    pub findings: Vec<Finding>,
    /// The bytes of all the descriptions, which bound what may be made of them.
    source_size: usize,
    by_name: HashMap<String, usize>,
    search: OnceLock<search::SearchData>,
    routes: OnceLock<routes::Routes>,
}

#[derive(Debug, thiserror::Error)]
pub enum CatalogError {
    #[error(transparent)]
    Unmatched(#[from] UnmatchedSelector),
    #[error(transparent)]
    Mapping(#[from] MappingError),
    #[error(transparent)]
    Expansion(#[from] ExpansionError),
}

/// Whether a credential of this API fills the parameter, so that the model is not asked for it.
pub type Fills<'a> = &'a (dyn Fn(ApiId, &Operation, &Parameter) -> bool + Sync);

impl Catalog {
    pub fn new(config: &Config, apis: &[Arc<Description>], fills: Fills<'_>) -> Result<Self, CatalogError> {
        let source_size = apis.iter().map(|description| description.size).sum();
        let expansion = Expansion::of(source_size);
        let endpoints = endpoints(config, apis, fills, &expansion)?;
        let mut findings = Vec::new();
        let mappings = Mappings::load(config, apis, &endpoints, &mut findings)?;
        let known = endpoints.iter().map(|endpoint| (endpoint.api, &endpoint.attributes)).chain(mappings.attributes());
        check_selectors(config, &known, &mut findings)?;
        drop(known);
        let mut tools = mappings.served_tools(config, &mut findings);
        let served = endpoints.iter().filter(|endpoint| is_served(config, endpoint.api, &endpoint.attributes));
        let generated: Vec<_> = served.filter(|endpoint| !mappings.replaces(endpoint)).collect();
        let size = |(tool, warnings): &(Tool, Vec<Finding>)| {
            tool.definition.size() + warnings.iter().map(Finding::size).sum::<usize>()
        };
        for made in cores::map(&generated, |endpoint| expansion.make(|meter| Tool::of(endpoint, config, meter), size)) {
            let (tool, warnings) = made?;
            tools.push(tool);
            findings.extend(warnings);
        }
        let by_name = by_name(&tools);
        Ok(Self {
            source_size,
            tools,
            endpoints,
            mappings,
            findings,
            by_name,
            search: OnceLock::new(),
            routes: OnceLock::new(),
        })
    }

    pub fn find(&self, name: &str) -> Option<&Tool> {
        self.tools.get(*self.by_name.get(name)?)
    }

    /// Takes away the tools with these names, and the resources with these URIs. It comes before the first search.
    pub fn withhold(&mut self, names: &HashSet<&str>) {
        self.tools.retain(|tool| !names.contains(tool.definition.name.as_str()));
        self.mappings.resources.retain(|resource| !names.contains(resource.uri.text.as_str()));
        self.by_name = by_name(&self.tools);
    }

    /// The names of the tools, and the URIs of the resources, that can send this endpoint's request.
    pub fn users_of<'a>(&'a self, endpoint: &'a Endpoint) -> impl Iterator<Item = &'a str> {
        let is_it = move |other: &Endpoint| std::ptr::eq(other, endpoint);
        let has_step = move |workflow: Option<&Workflow>| workflow.is_some_and(|it| it.endpoints().any(is_it));
        let tools =
            self.tools.iter().filter(move |tool| tool.endpoint().is_some_and(is_it) || has_step(tool.workflow()));
        let resources = self.mappings.resources.iter().filter(move |resource| has_step(resource.workflow()));
        tools.map(|tool| tool.definition.name.as_str()).chain(resources.map(|resource| resource.uri.text.as_str()))
    }

    /// The other operations that a service might take a request of `own` for. `path` follows the server's URL.
    pub fn rivals(&self, own: &Endpoint, path: &str) -> Vec<&Endpoint> {
        if own.operation.template.variables().next().is_none() {
            return Vec::new();
        }
        self.routes.get_or_init(|| routes::Routes::new(&self.endpoints)).rivals(own, path)
    }

    /// All that a selector may name.
    pub fn attributes(&self) -> impl Iterator<Item = &ToolAttributes> + Clone {
        self.endpoints
            .iter()
            .map(|endpoint| &endpoint.attributes)
            .chain(self.mappings.attributes().map(|(_, attributes)| attributes))
    }
}

fn by_name(tools: &[Tool]) -> HashMap<String, usize> {
    tools.iter().enumerate().map(|(place, tool)| (tool.definition.name.clone(), place)).collect()
}

fn endpoints(
    config: &Config,
    apis: &[Arc<Description>],
    fills: Fills<'_>,
    expansion: &Expansion,
) -> Result<Vec<Arc<Endpoint>>, ExpansionError> {
    let operations = config.apis.values().zip(apis).flat_map(|(api, description)| {
        description.operations.iter().map(move |operation| (api, description, operation))
    });
    let several = apis.len() > 1;
    let prefixed = operations.clone().map(|(api, _, operation)| (several.then_some(api.name.as_str()), &**operation));
    let names = names::assign(prefixed, config.tools.max_name_length);
    let entries: Vec<_> = operations.zip(names).collect();
    let made = cores::map(&entries, |&((api, description, operation), ref names)| {
        let offered = |parameter: &Parameter| !is_fixed(api, parameter) && !fills(api.id, operation, parameter);
        let attributes = attributes(api, operation, names.clone(), Effect::implied_by(&operation.method));
        expansion
            .make(
                |meter| {
                    Endpoint::new(api.id, Arc::clone(operation), attributes, offered, &config.tools, meter)
                        .taking_files(config.files.is_some())
                },
                Endpoint::size,
            )
            .map(|mut endpoint| {
                let mut rules = config.rules.iter().filter(|rule| rule.otherwise != Otherwise::Log);
                endpoint.is_guarded = rules.any(|rule| Selector::any_matches(&rule.tools.value, &endpoint.attributes));
                if api.allow_raw && !endpoint.is_guarded {
                    endpoint.allow_raw(description);
                }
                Arc::new(endpoint)
            })
    });
    made.into_iter().collect()
}

/// For each operation of one API: its tool's name, and then the others that a selector may use.
pub fn tool_names(config: &Config, api: &config::Api, description: &Description) -> Vec<Vec<String>> {
    let prefix = (config.apis.len() > 1).then_some(api.name.as_str());
    names::assign(description.operations.iter().map(|operation| (prefix, &**operation)), config.tools.max_name_length)
}

/// Endpoints that are needed before there is a catalog, as a login's is.
pub fn endpoints_where(
    config: &Config,
    api: &config::Api,
    description: &Description,
    is_wanted: impl Fn(&ToolAttributes) -> bool,
) -> Vec<Endpoint> {
    let expansion = Expansion::of(description.size);
    let named = description.operations.iter().zip(tool_names(config, api, description));
    let made = named.filter_map(|(operation, names)| {
        let attributes =
            Some(attributes(api, operation, names, Effect::implied_by(&operation.method))).filter(&is_wanted)?;
        let offered = |parameter: &Parameter| !is_fixed(api, parameter);
        let make = |meter: &_| Endpoint::new(api.id, Arc::clone(operation), attributes, offered, &config.tools, meter);
        expansion.make(make, Endpoint::size).ok()
    });
    made.collect()
}

fn is_fixed(api: &config::Api, parameter: &Parameter) -> bool {
    let mut fixed = api.headers.keys().chain(&api.idempotency_header);
    parameter.location == Location::Header && fixed.any(|name| name.as_str().eq_ignore_ascii_case(&parameter.name))
}

fn attributes(api: &config::Api, operation: &Operation, names: Vec<String>, effect: Effect) -> ToolAttributes {
    let mut attributes = ToolAttributes {
        names,
        tags: operation.tags.clone(),
        method: Some(operation.method.clone()),
        path: Some(operation.path.clone()),
        effect,
    };
    // Where overrides disagree, the more careful one wins.
    let overrides = [(&api.writes, Effect::Destructive), (&api.additive, Effect::Additive), (&api.reads, Effect::Read)];
    if let Some((_, effect)) = overrides.iter().find(|(selectors, _)| Selector::any_matches(selectors, &attributes)) {
        attributes.effect = *effect;
    }
    attributes
}

fn is_served(config: &Config, api: ApiId, attributes: &ToolAttributes) -> bool {
    let is_included = |include: &[Selector]| include.is_empty() || Selector::any_matches(include, attributes);
    is_included(&config.include) && is_included(&config.api(api).include) && !is_barred(config, api, attributes)
}

/// Unlike `include`, these guards hold for the steps of a tool too.
pub fn is_barred(config: &Config, api: ApiId, attributes: &ToolAttributes) -> bool {
    let api = config.api(api);
    Selector::any_matches(&config.exclude, attributes)
        || Selector::any_matches(&api.exclude, attributes)
        || config.logs_in_by(api, attributes)
        || (api.read_only && !attributes.effect.is_read())
}

/// A guard that matches nothing stops the start. Any other selector that does only serves less, so it is reported.
fn check_selectors<'a>(
    config: &Config,
    known: &(impl Iterator<Item = (ApiId, &'a ToolAttributes)> + Clone),
    findings: &mut Vec<Finding>,
) -> Result<(), UnmatchedSelector> {
    let mut report = |outcome: Result<(), UnmatchedSelector>| {
        findings.extend(outcome.err().map(|unmatched| Finding::warning(CONFIGURATION, unmatched.to_string())));
    };
    let all = known.clone().map(|(_, attributes)| attributes);
    Selector::require_matches(&config.exclude, "--exclude", &all)?;
    report(Selector::require_matches(&config.include, "--include", &all));
    for (name, api) in &config.apis {
        let own = known.clone().filter(|(id, _)| *id == api.id).map(|(_, attributes)| attributes);
        let check = |key: &str, selectors| Selector::require_matches(selectors, &format!("apis.{name}.{key}"), &own);
        check("exclude", &api.exclude)?;
        check("writes", &api.writes)?;
        for (key, selectors) in [("include", &api.include), ("additive", &api.additive)] {
            report(check(key, selectors));
        }
        // `--reads` is given to every API.
        report(Selector::require_matches(&api.reads, &format!("apis.{name}.reads"), &all));
    }
    Ok(())
}
