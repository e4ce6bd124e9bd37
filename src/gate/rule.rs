//! Rules on a call's arguments, and their check against the tools at load time.

use serde_json::{Map, Value, json};
use serde_saphyr::Location;

use super::{Caller, Policy};
use crate::catalog::{Catalog, Endpoint, Workflow};
use crate::config::{self, Config, FileError, Otherwise, Selector, ToolAttributes, VariableError, variables};
use crate::mapping::{EACH, Requirement, RequirementError};
use crate::text::nearest::UnknownName;

#[derive(Debug)]
pub struct Rule {
    written: config::Rule,
    /// One that does not parse never holds. [`Self::check`] keeps it from being served at all.
    requirement: Result<Requirement, SyntaxError>,
    /// The arguments that it reads.
    arguments: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
enum SyntaxError {
    #[error(transparent)]
    Variable(#[from] VariableError),
    #[error(transparent)]
    Requirement(#[from] RequirementError),
}

/// What a rule can be put to.
#[derive(Clone, Copy)]
pub enum Guarded<'a> {
    /// The request of a generated tool or of a step.
    Request(&'a Endpoint),
    /// The call of a mapped tool or of a resource, before its steps.
    Mapped(&'a ToolAttributes, Option<&'a Workflow>),
}

impl<'a> Guarded<'a> {
    /// Each tool and resource that is served, and that the policy allows.
    fn all(config: &'a Config, catalog: &'a Catalog, policy: &Policy) -> Vec<Self> {
        let tools = catalog.tools.iter().map(|tool| match tool.endpoint() {
            Some(endpoint) => Self::Request(endpoint),
            None => Self::Mapped(&tool.attributes, tool.workflow()),
        });
        let resources = catalog.mappings.resources.iter().filter(|resource| resource.is_served(config));
        let all = tools.chain(resources.map(|resource| Self::Mapped(&resource.attributes, resource.workflow())));
        all.filter(|one| {
            policy.may_call(one.attributes()) && one.steps().all(|step| policy.may_step(step.attributes()))
        })
        .collect()
    }

    pub fn attributes(self) -> &'a ToolAttributes {
        match self {
            Self::Request(endpoint) => &endpoint.attributes,
            Self::Mapped(attributes, _) => attributes,
        }
    }

    pub fn steps(self) -> impl Iterator<Item = Self> + Clone {
        let workflow = if let Self::Mapped(_, workflow) = self { workflow } else { None };
        workflow.into_iter().flat_map(Workflow::endpoints).map(Self::Request)
    }

    fn name(self) -> &'a str {
        self.attributes().names.first().map_or("", String::as_str)
    }

    fn arguments(self) -> Vec<&'a str> {
        match self {
            Self::Request(endpoint) => endpoint.arguments.iter().map(|argument| argument.name.as_str()).collect(),
            Self::Mapped(..) => self.schema().into_iter().flat_map(fields).collect(),
        }
    }

    fn schema(self) -> Option<&'a Value> {
        match self {
            Self::Request(endpoint) => Some(endpoint.input().schema()),
            Self::Mapped(_, workflow) => workflow.map(Workflow::input_schema),
        }
    }

    /// Why a path below `args` leads nowhere in it.
    fn lacks(self, path: &[String]) -> Option<UnknownName> {
        let (name, below) = path.split_first()?;
        let known = self.arguments();
        if !known.contains(&name.as_str()) {
            return Some(UnknownName::new("argument", name, known));
        }
        // Few rules reach into an argument, and a schema is costly to make.
        let mut schema = below.first().and_then(|_| self.schema())?.get("properties")?.get(name)?;
        for key in below {
            let is_item = key == EACH || key.parse::<usize>().is_ok();
            let is_open = ["anyOf", "allOf", "oneOf"].iter().any(|keyword| schema.get(keyword).is_some())
                || schema.get("additionalProperties").is_some_and(|others| others != false)
                || (schema.get("properties").is_none() && schema["type"].as_str().is_none_or(|it| it == "object"));
            schema = match schema.get("items").filter(|_| is_item).or_else(|| schema.get("properties")?.get(key)) {
                Some(inner) => inner,
                None => return (!is_open).then(|| UnknownName::new("field", key, fields(schema))),
            };
        }
        None
    }
}

fn fields(schema: &Value) -> impl Iterator<Item = &str> {
    schema["properties"].as_object().into_iter().flat_map(Map::keys).map(String::as_str)
}

impl Rule {
    pub fn new(written: &config::Rule) -> Self {
        let parse = || Ok(Requirement::parse(&variables::expand(&written.require.value)?)?);
        let requirement: Result<_, SyntaxError> = parse();
        let paths = requirement.iter().flat_map(Requirement::argument_paths);
        let arguments = paths.filter_map(|path| path.first().cloned()).collect();
        Self { written: written.clone(), requirement, arguments }
    }

    pub fn otherwise(&self) -> Otherwise {
        self.written.otherwise
    }

    /// Whether it does more than log.
    pub fn is_enforced(&self) -> bool {
        self.otherwise() != Otherwise::Log
    }

    /// As it is written, so that it shows no variable's value.
    pub fn message(&self) -> String {
        let condition = || format!("`{}` has to hold", self.written.require.value.trim());
        self.written.message.clone().unwrap_or_else(condition)
    }

    /// `file:line`.
    pub fn place(&self, config: &Config) -> String {
        format!("{}:{}", config.file.display(), self.written.require.defined.line())
    }

    pub fn arguments(&self) -> &[String] {
        &self.arguments
    }

    pub fn matches(&self, attributes: &ToolAttributes) -> bool {
        Selector::any_matches(&self.written.tools.value, attributes)
    }

    /// A selector often matches both a mapped tool and its step. The rule is put to those that have its arguments.
    pub fn guards(&self, guarded: Guarded<'_>) -> bool {
        self.matches(guarded.attributes()) && {
            let known = guarded.arguments();
            self.arguments.iter().all(|name| known.contains(&name.as_str()))
        }
    }

    /// `argument` gives the value that would be sent for a name.
    pub fn holds(&self, argument: &dyn Fn(&str) -> Option<Value>, caller: &Caller) -> bool {
        let args: Map<_, _> = self.arguments.iter().filter_map(|name| Some((name.clone(), argument(name)?))).collect();
        let mut facts = json!({"caller": {"name": caller.name()}});
        (facts["args"], facts["caller"]["claims"]) = (args.into(), caller.claims().clone());
        self.requirement.as_ref().is_ok_and(|requirement| requirement.holds(&facts))
    }

    /// A rule that names what does not exist would guard nothing, or refuse everything.
    fn check(&self, config: &Config, catalog: &Catalog, allowed: &[Guarded<'_>]) -> Result<(), FileError> {
        let config::Rule { tools, require, .. } = &self.written;
        let at = |location: Location, message: String| FileError::new(&config.file, Some(location), message);
        let requirement = self.requirement.as_ref().map_err(|error| at(require.defined, error.to_string()))?;
        Selector::require_matches(&tools.value, "rules", &catalog.attributes())
            .map_err(|unmatched| at(tools.defined, unmatched.to_string()))?;
        if !catalog.attributes().any(|attributes| self.matches(attributes)) {
            return Err(at(tools.defined, "this rule's `tools` match no tool".to_owned()));
        }

        let mut checked: Vec<_> = allowed.iter().flat_map(|&tool| self.put_to(tool)).collect();
        if checked.is_empty() {
            // Its tools are hidden for now. A typo should not wait for the day on which they are not.
            let hidden = catalog.endpoints.iter().filter(|endpoint| self.matches(&endpoint.attributes));
            checked.extend(hidden.map(|endpoint| Guarded::Request(endpoint)));
            if checked.iter().any(|&guarded| self.guards(guarded)) {
                return Ok(());
            }
        }
        let paths = requirement.argument_paths();
        let mut faults =
            checked.iter().filter_map(|guarded| Some((guarded, paths.iter().find_map(|path| guarded.lacks(path))?)));
        let Some((first, unknown)) = faults.next() else { return Ok(()) };
        let others: Vec<_> = faults.map(|(guarded, _)| guarded.name()).collect();
        Err(at(require.defined, format!("`{}`: {unknown}{}", first.name(), likewise(&others))))
    }

    /// Those of a tool and its steps that have to have the rule's arguments.
    fn put_to<'a>(&self, tool: Guarded<'a>) -> Vec<Guarded<'a>> {
        let steps = tool.steps().filter(|step| self.matches(step.attributes()));
        if self.guards(tool) {
            steps.filter(|&step| self.guards(step)).chain([tool]).collect()
        } else if steps.clone().any(|step| self.guards(step)) {
            steps.collect()
        } else {
            [tool].into_iter().filter(|tool| self.matches(tool.attributes())).chain(steps).collect()
        }
    }
}

fn likewise(tools: &[&str]) -> String {
    const MAX_LISTED: usize = 10;
    let listed = tools.iter().copied().take(MAX_LISTED).chain((tools.len() > MAX_LISTED).then_some("…"));
    match tools.len() {
        0 => String::new(),
        count => format!(". It does not fit {count} more either: {}", listed.collect::<Vec<_>>().join(", ")),
    }
}

/// Checks a policy's rules against the tools that it allows.
pub fn check(policy: &Policy, config: &Config, catalog: &Catalog) -> Result<(), FileError> {
    if policy.guards.rules.is_empty() {
        return Ok(());
    }
    let allowed = Guarded::all(config, catalog, policy);
    policy.guards.rules.iter().try_for_each(|rule| rule.check(config, catalog, &allowed))
}

/// The tools and resources that a policy allows, and that none of these rules guards in each of its requests.
pub fn unguarded<'a>(rules: &[&Rule], policy: &Policy, config: &'a Config, catalog: &'a Catalog) -> Vec<&'a str> {
    let is_guarded = |guarded: Guarded<'_>| rules.iter().any(|rule| rule.is_enforced() && rule.guards(guarded));
    let mut open = Guarded::all(config, catalog, policy);
    open.retain(|&tool| !is_guarded(tool) && (matches!(tool, Guarded::Request(_)) || !tool.steps().all(is_guarded)));
    open.sort_by_key(|tool| tool.attributes().effect.is_read());
    open.into_iter().map(Guarded::name).collect()
}
