//! `tollbridge tools`

use std::fmt::Write;

use indexmap::IndexMap;

use super::terminal::{self, BAD, FAINT, GOOD, STRONG, WARNING, counted};
use super::{Failure, Loading, Trying};
use crate::app;
use crate::call::Context;
use crate::catalog::{CONFIGURATION, Definition, Tool, Workflow, prose};
use crate::config::Effect;
use crate::mcp::{ListedTool, Revision};
use crate::openapi::Severity;
use crate::text::escape::Escaped;

/// The usual rule of thumb. Each model's tokeniser differs.
const BYTES_PER_TOKEN: usize = 4;
const MAX_SUMMARY_LENGTH: usize = 70;

/// List the tools, and what they cost in a model's context
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    tollbridge tools openapi.yaml --read-only\n  \
    tollbridge tools openapi.yaml --search 'close an issue'\n  \
    tollbridge tools -c tollbridge.yaml --as ci\n  \
    tollbridge tools openapi.yaml --json | jq '.[0].inputSchema'")]
pub struct Options {
    /// Print the definitions as a JSON array
    #[arg(long)]
    json: bool,
    /// Show what a model's search for these words finds, best first
    #[arg(long, value_name = "WORDS")]
    search: Option<String>,
    /// The most hits of a search
    #[arg(long, value_name = "N", default_value_t = 10, requires = "search")]
    limit: usize,
    #[command(flatten)]
    trying: Trying,
    #[command(flatten)]
    loading: Loading,
}

pub async fn run(options: Options) -> Result<(), Failure> {
    let context = options.trying.context(app::inspect(&options.loading.into_flags()?).await?.generation)?;
    let generation = &context.generation;
    let tools = match &options.search {
        Some(words) => generation.catalog().search(words, options.limit, |tool| context.may_call(tool)),
        None => context.tools().collect(),
    };
    for unmatched in generation.findings().filter(|finding| finding.place == CONFIGURATION) {
        tracing::warn!("{}", unmatched.message);
    }
    let lost = generation.findings().filter(|finding| finding.severity == Severity::Error).count();
    if lost > 0 {
        tracing::warn!("something is not served: `tollbridge check` lists {}", counted(lost, "error"));
    }
    let of_descriptions = generation.apis().iter().flat_map(|api| &api.description.findings);
    let repaired = of_descriptions.filter(|finding| finding.severity == Severity::Warning).count();
    if repaired > 0 {
        tracing::warn!("something was left out or repaired: `tollbridge check` lists {}", counted(repaired, "warning"));
    }
    if options.json {
        let listed = tools.iter().map(|tool| ListedTool::new(&tool.definition, Revision::LAST_WITH_HANDSHAKE));
        return Ok(terminal::pass_on(&format!("{:#}", serde_json::to_value(listed.collect::<Vec<_>>())?))?);
    }
    let last_line = match &options.search {
        Some(words) => format!("{} for \"{}\"", counted(tools.len(), "hit"), Escaped(words)),
        None if options.trying.caller.is_some() => policy(&context) + &cost(&context),
        None => cost(&context),
    };
    Ok(terminal::show(&format!("{}{last_line}\n", table(&tools)))?)
}

fn table(tools: &[&Tool]) -> String {
    let Some(width) = tools.iter().map(|tool| tool.definition.name.len().max("TOOL".len())).max() else {
        return String::new();
    };
    let mut table = format!("{FAINT}{:width$}  EFFECT       TOKENS  SUMMARY{FAINT:#}\n", "TOOL");
    for tool in tools {
        let Definition { name, effect, .. } = &*tool.definition;
        let colour = match effect {
            Effect::Read => GOOD,
            Effect::Additive => WARNING,
            Effect::Destructive => BAD,
        };
        let effect = effect.name();
        let tokens = tool.definition.size().div_ceil(BYTES_PER_TOKEN);
        let summary =
            prose::shorten(tool.definition.description.lines().next().unwrap_or_default(), MAX_SUMMARY_LENGTH);
        _ = writeln!(
            table,
            "{STRONG}{name:width$}{STRONG:#}  {colour}{effect:11}{colour:#}  {tokens:6}  {}",
            Escaped(&summary)
        );
    }
    table + "\n"
}

/// What is hidden from the caller and why, and what guards the rest.
fn policy(context: &Context) -> String {
    let (generation, caller) = (&context.generation, &context.caller);
    let mut groups = IndexMap::<String, Vec<&str>>::new();
    for tool in &generation.catalog().tools {
        let mut add = |what| groups.entry(what).or_default().push(&tool.definition.name);
        if let Some(why) = context.why_hidden(tool) {
            add(format!("hidden, since {why}"));
            continue;
        }
        let steps = tool.workflow().into_iter().flat_map(Workflow::endpoints).map(|step| &step.attributes);
        let with_steps: Vec<_> = steps.chain([&tool.attributes]).collect();
        if with_steps.iter().any(|one| generation.gate().needs_confirmation(caller, one)) {
            add("approved by a person".to_owned());
        }
        for rule in generation.gate().rules(caller).filter(|rule| with_steps.iter().any(|one| rule.matches(one))) {
            add(format!("under the rule at {} ({})", rule.place(generation.config()), rule.message()));
        }
    }
    let mut text = String::new();
    for (what, names) in groups {
        _ = writeln!(text, "{STRONG}{}:{STRONG:#} {}\n", Escaped(&what), names.join(", "));
    }
    text
}

fn cost(context: &Context) -> String {
    let generation = &context.generation;
    let of = |sizes: Vec<usize>| {
        let bytes: usize = sizes.iter().sum();
        format!("{}: {bytes} bytes, about {} tokens", counted(sizes.len(), "tool"), bytes.div_ceil(BYTES_PER_TOKEN))
    };
    let all = of(context.tools().map(|tool| tool.definition.size()).collect());
    if !generation.is_searched() {
        return all;
    }
    let listed = context.listing().definitions;
    format!("{all}\nA client searches them, and is shown only {}", of(listed.iter().map(|tool| tool.size()).collect()))
}
