//! `tollbridge run`

use std::path::Path;

use serde_json::Map;

use super::{Failure, Loading, call};
use crate::app;
use crate::call::{Context, ScriptTool};
use crate::config::{Config, Flags, Setting, Source, file};

/// Run a script, through the same gate as a model's
#[derive(clap::Args)]
#[command(override_usage = "tollbridge run [OPTIONS] [SPEC]... FILE")]
#[command(
    after_help = "What the script returns goes to standard output, and its log and errors go to standard error.\n\n\
    Examples:\n  \
    tollbridge run openapi.yaml close-stale.js --dry-run\n  \
    tollbridge run -c tollbridge.yaml report.js --read-only"
)]
pub struct Options {
    /// The description, unless -c gives it; then the file with the body of an async JavaScript function
    #[arg(value_name = "WORDS", required = true)]
    words: Vec<String>,
    /// Make the reads, and print the writes as curl commands without sending them
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    flags: Flags,
}

pub async fn run(Options { mut words, dry_run, flags }: Options) -> Result<(), Failure> {
    let script = words.pop().unwrap_or_default();
    let specs = words.iter().map(|word| Source::parse(word)).collect::<Result<Vec<_>, _>>();
    let specs = call::or_from_environment(specs.map_err(|error| Failure::Usage(error.to_string()))?);
    let flags = Loading { specs, flags: Flags { scripts: true, ..flags } }.into_flags();
    let mut config = Config::load(&flags.map_err(|_| Failure::Usage("name a description and a script".to_owned()))?)?;
    let code = file::read_text(Path::new(&script))?;
    // Nothing is trimmed, since kept results end with the process.
    config.result_budget = Some(config.result_budget_for(None).max(config.limits.message_size.saturating_mul(8)));

    let context = Context::local(app::load(config).await?.into());
    let tool = if ScriptTool::Write.is_offered(&context) { ScriptTool::Write } else { ScriptTool::Read };
    let mut arguments = Map::from_iter([("code".to_owned(), code.into())]);
    if dry_run && tool == ScriptTool::Write {
        arguments.insert("dry_run".to_owned(), true.into());
    }
    call::make(tool.name(), arguments, &context).await
}
