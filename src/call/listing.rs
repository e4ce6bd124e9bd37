//! Which tools a caller sees. Listing, searching and calling all ask here, so they cannot disagree.

use std::hash::BuildHasher;
use std::sync::Arc;

use super::{Generation, Stop, results};
use crate::audit::Outcome;
use crate::catalog::{Action, Definition, Tool, Workflow};
use crate::config::ToolAttributes;
use crate::gate::Caller;
use crate::text::nearest::did_you_mean;

const LONGEST_NAME: usize = 100;

pub struct Listing {
    /// Listings with one id have the same definitions.
    pub id: u64,
    pub definitions: Vec<Arc<Definition>>,
}

impl Generation {
    pub fn listing(&self, caller: &Caller) -> Listing {
        let id = foldhash::quality::FixedState::default().hash_one(caller.policy_id());
        let is_searched = self.is_searched();
        let mut definitions = if is_searched { self.search_definitions(caller) } else { Vec::new() };
        let listed = self.visible(caller).filter(|tool| !is_searched || tool.workflow().is_some());
        definitions.extend(listed.map(|tool| Arc::clone(&tool.definition)));
        if !definitions.is_empty() {
            definitions.push(Arc::clone(&results::DEFINITION));
        }
        Listing { id, definitions }
    }

    pub fn visible(&self, caller: &Caller) -> impl Iterator<Item = &Tool> + Clone {
        self.catalog().tools.iter().filter(|tool| may_use(caller, tool))
    }

    pub(super) fn find_visible(&self, name: &str, caller: &Caller) -> Option<&Tool> {
        self.catalog().find(name).filter(|tool| may_use(caller, tool))
    }

    /// `found` is the tool of this name, if one is served.
    pub(super) fn permit<'a>(&self, name: &str, found: Option<&'a Tool>, caller: &Caller) -> Result<&'a Tool, Stop> {
        found.filter(|tool| may_use(caller, tool)).ok_or_else(|| {
            let exists = self.catalog().mappings.tool(name).is_some()
                || self.catalog().endpoints.iter().any(|endpoint| endpoint.name() == name);
            Stop::Unknown(if exists { Outcome::Denied } else { Outcome::Invalid }, self.no_such_tool(name, caller))
        })
    }

    pub(super) fn no_such_tool(&self, name: &str, caller: &Caller) -> String {
        let hint = did_you_mean(name, self.visible(caller).map(|tool| tool.definition.name.as_str()));
        let name: String = name.chars().take(LONGEST_NAME).collect();
        format!("Unknown tool `{name}`{hint}.")
    }

    /// The arguments to leave out of the record, also for an operation that is not served.
    pub(super) fn sensitive<'a>(&'a self, name: &str, found: Option<&'a Tool>) -> &'a [String] {
        match found.or_else(|| self.catalog().mappings.tool(name)).map(|tool| &tool.action) {
            Some(Action::Operation(endpoint)) => endpoint.sensitive(),
            Some(Action::Mapped(workflow)) => &workflow.sensitive,
            None => self
                .catalog()
                .endpoints
                .iter()
                .find(|endpoint| endpoint.name() == name)
                .map_or(&[], |endpoint| endpoint.sensitive()),
        }
    }
}

pub fn may_use(caller: &Caller, tool: &Tool) -> bool {
    may_run(caller, &tool.attributes, tool.workflow())
}

/// One forbidden step forbids the whole, whether or not a call would come to it.
pub fn may_run(caller: &Caller, attributes: &ToolAttributes, workflow: Option<&Workflow>) -> bool {
    caller.may_call(attributes)
        && workflow.into_iter().flat_map(Workflow::endpoints).all(|step| caller.may_step(&step.attributes))
}
