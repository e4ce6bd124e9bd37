//! What would help a model to choose among the tools, each finding with its fix.

use std::cmp::Reverse;

use http::Method;
use indexmap::IndexMap;

use super::search::{gist, opens_with_a_write};
use super::{CONFIGURATION, Catalog, Tool};
use crate::config::Effect;
use crate::openapi::quirks::read_posts::looks_like_a_read;
use crate::openapi::{Finding, Operation, Quirk, Severity};

/// A tool is costly above this many bytes, which is about a thousand tokens.
const COSTLY_BYTES: usize = 4000;
const MAX_COSTLY: usize = 5;
const MAX_NAMED: usize = 5;

impl Catalog {
    /// The advice of `check`. It reads every tool, so a start does not compute it.
    pub fn advice(&self) -> Vec<Finding> {
        let writes = self.tools.iter().filter_map(may_write);
        let undescribed = self.tools.iter().filter_map(undescribed);
        writes.chain(undescribed).chain(self.alike()).chain(self.costliest()).chain(self.reads_by_post()).collect()
    }

    /// How each repair is reported, with the operations that got it.
    pub fn repairs(&self) -> Vec<(&'static str, Vec<&str>)> {
        let generated = self.tools.iter().filter_map(Tool::endpoint);
        let in_steps = self.tools.iter().filter_map(Tool::workflow).flat_map(super::Workflow::endpoints);
        let used: IndexMap<_, _> = generated.chain(in_steps).map(|it| (it.name(), it.quirks())).collect();
        let with = |quirk| used.iter().filter(|(_, quirks)| quirks.has(quirk)).map(|(name, _)| *name).collect();
        let all = Quirk::ALL.into_iter().map(|(quirk, report)| (report, with(quirk)));
        all.filter(|(_, names): &(_, Vec<_>)| !names.is_empty()).collect()
    }

    /// Those that `--read-only` hides are listed too.
    fn reads_by_post(&self) -> Option<Finding> {
        let writes = self.endpoints.iter().filter(|endpoint| endpoint.attributes.effect == Effect::Destructive);
        let names: Vec<_> = writes.filter(|it| looks_like_a_read(&it.operation)).map(|it| it.name()).collect();
        let message = format!(
            "these POSTs look like reads, yet count as writes; if they change nothing, add: --reads {}",
            names.join(",")
        );
        (!names.is_empty()).then(|| Finding::new(Severity::Advice, CONFIGURATION, message))
    }

    fn alike(&self) -> impl Iterator<Item = Finding> {
        let mut groups: IndexMap<_, Vec<&Tool>> = IndexMap::new();
        for tool in self.tools.iter().filter(|tool| !operation(tool).is_some_and(is_undescribed)) {
            groups.entry((tool.api, gist(&tool.definition.description))).or_default().push(tool);
        }
        groups.into_values().filter_map(|group| {
            let (first, others) = group.split_first().filter(|(_, others)| !others.is_empty())?;
            let mut names: Vec<_> =
                others.iter().take(MAX_NAMED).map(|tool| format!("`{}`", tool.definition.name)).collect();
            names.extend((others.len() > MAX_NAMED).then(|| format!("{} more", others.len() - MAX_NAMED)));
            let message = format!(
                "reads like {} (\"{}\"); say in each `summary` what sets it apart, or keep one with --exclude",
                names.join(", "),
                first.summary().replace(char::is_control, " "),
            );
            Some(advice(first, message))
        })
    }

    fn costliest(&self) -> impl Iterator<Item = Finding> {
        let mut costly: Vec<_> = self.tools.iter().filter(|tool| tool.definition.size() > COSTLY_BYTES).collect();
        costly.sort_by_key(|tool| Reverse(tool.definition.size()));
        costly.into_iter().take(MAX_COSTLY).map(|tool| {
            let size = tool.definition.size();
            let fix = match largest_argument(tool) {
                Some((name, part)) if part > size / 3 => format!(
                    "{part} of them for `{name}`; lower `tools.schema_budget`, or hide that argument with `fixed` in a mapping"
                ),
                _ if tool.definition.description.len() > size / 3 => {
                    "much of it prose; lower `tools.description_length`".to_owned()
                }
                _ => "spread over its schemas; remove the arguments that you do not need with an overlay".to_owned(),
            };
            advice(tool, format!("costs {size} bytes of context, {fix}"))
        })
    }
}

fn advice(tool: &Tool, message: String) -> Finding {
    Finding::new(Severity::Advice, &tool.definition.name, message)
}

fn operation(tool: &Tool) -> Option<&Operation> {
    tool.endpoint().map(|endpoint| &*endpoint.operation)
}

fn is_undescribed(operation: &Operation) -> bool {
    operation.summary.trim().is_empty() && operation.description.trim().is_empty()
}

fn undescribed(tool: &Tool) -> Option<Finding> {
    let place = operation(tool).filter(|operation| is_undescribed(operation))?.place();
    Some(advice(tool, format!("has no description; give {place} a `summary`, in the description or with --overlay")))
}

/// A GET is retried and passes `--read-only`, which is wrong for one that changes something.
fn may_write(tool: &Tool) -> Option<Finding> {
    let operation = operation(tool).filter(|it| it.method == Method::GET && tool.attributes.effect.is_read())?;
    let action = operation.path.rsplit('/').find(|segment| !segment.is_empty() && !segment.contains('{'));
    let verb = operation.id.as_deref().into_iter().chain(action).find(|name| opens_with_a_write(name))?;
    let message = format!("is a GET, yet `{verb}` suggests a write; if it is one, list it under `writes`");
    Some(Finding::warning(&tool.definition.name, message))
}

fn largest_argument(tool: &Tool) -> Option<(String, usize)> {
    let schema = tool.definition.input();
    let sizes = schema["properties"].as_object()?.iter().map(|(name, schema)| (name.clone(), schema.to_string().len()));
    sizes.max_by_key(|&(_, size)| size)
}
