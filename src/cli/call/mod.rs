//! `tollbridge call`

mod words;

use std::io::{self, IsTerminal};

use futures_util::future::BoxFuture;
use serde_json::{Map, Value};

use self::words::Words;
use super::{Failure, Loading, Trying, terminal};
use crate::audit::Outcome;
use crate::call::{self, Answer, Call, Client, Context};
use crate::config::{Config, Flags, Setting, Source};
use crate::reply::{Block, ToolResult};
use crate::text::escape;
use crate::{app, transport};

/// Make one call, through the same gate as a model's
#[derive(clap::Args)]
#[command(override_usage = "tollbridge call [OPTIONS] [SPEC] TOOL [NAME=VALUE]...")]
#[command(after_help = "The reply goes to standard output, and notes and errors go to standard error.\n\n\
    Examples:\n  \
    tollbridge call openapi.yaml list_tasks done=false tag=home tag=urgent\n  \
    tollbridge call openapi.yaml create_task title='Buy milk' --dry-run\n  \
    tollbridge call -c tollbridge.yaml upload 'meta:={\"public\": true}' file@=photo.png")]
pub struct Options {
    /// The description, unless -c gives it; the tool; then its arguments as name=TEXT, name:=JSON or name@=FILE
    #[arg(value_name = "WORDS", required = true)]
    words: Vec<String>,
    /// Send nothing, and print the request as a curl command with its credentials masked
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    trying: Trying,
    #[command(flatten)]
    flags: Flags,
}

pub async fn run(options: Options) -> Result<(), Failure> {
    if options.trying.caller.is_some() && !options.dry_run {
        return Err(Failure::Usage("--as only tries a policy, so it needs --dry-run".to_owned()));
    }
    let Words { specs, tool, arguments } =
        Words::read(&options.words).map_err(|error| Failure::Usage(error.to_string()))?;
    let specs = or_from_environment(specs);
    let flags = Loading { specs, flags: options.flags }.into_flags();
    let mut config = Config::load(&flags.map_err(|_| Failure::Usage("name a description and a tool".to_owned()))?)?;
    // Kept results would end with the process, so nothing is trimmed and no handle is offered.
    config.limits.kept_size = 0;
    config.result_budget = Some(config.result_budget_for(None).max(config.limits.reply_size.saturating_mul(8)));
    if options.dry_run {
        config.audit = None;
    }
    let context = options.trying.context(app::load(config).await?)?;
    let arguments = words::listed(arguments, context.generation.catalog().find(&tool));
    if options.dry_run {
        let call = Call::new(&tool, arguments, &context, &Person);
        return Ok(terminal::pass_on(
            &call.dry_run().map_err(|failure| refuse(&explained(&failure, &tool, &context)))?,
        )?);
    }
    make(&tool, arguments, &context).await
}

pub fn or_from_environment(mut specs: Vec<Source>) -> Vec<Source> {
    if specs.is_empty() {
        specs.extend(std::env::var("TOLLBRIDGE_SPEC").ok().and_then(|spec| Source::parse(spec.trim()).ok()));
    }
    specs
}

/// Makes the call for the person at the terminal, and prints its result.
pub async fn make(tool: &str, arguments: Map<String, Value>, context: &Context) -> Result<(), Failure> {
    let call = Call::new(tool, arguments, context, &Person);
    // A call that is interrupted is dropped, so its record is written too.
    let stop = transport::signalled();
    let ended = tokio::select! {
        result = Box::pin(call.run()) => Some(result.unwrap_or_else(ToolResult::from)),
        () = stop => None,
    };
    // A script has a task of its own, which needs a turn to be dropped.
    tokio::task::yield_now().await;
    context.generation.audit().flush().await;
    print(&ended.ok_or_else(|| refuse("interrupted; a write that was on its way may have been carried out"))?)
}

/// With what only the operator is told: which setting refuses the call.
fn explained(call::Failure { error, text }: &call::Failure, name: &str, context: &Context) -> String {
    let generation = &context.generation;
    let hidden = generation.catalog().find(name).and_then(|tool| context.why_hidden(tool));
    let withheld = generation.withheld().iter().find(|change| change.name == name);
    let why = match (hidden, withheld) {
        (Some(why), _) => format!("it is hidden from {}, since {why}", context.caller.name()),
        (_, Some(change)) => format!("it is withheld, since it is not as the lock has it: {}", change.details),
        _ if error.outcome() == Outcome::Denied => generation.secrets().scrub(&error.reason()).into_owned(),
        _ => return text.clone(),
    };
    format!("{text}\nreason: {why}")
}

fn print(result: &ToolResult) -> Result<(), Failure> {
    let texts = result.content.iter().map(|block| if let Block::Text(text) = block { text.as_str() } else { "" });
    if result.is_error {
        return Err(refuse(texts.collect::<Vec<_>>().join("\n").trim()));
    }
    match result.content.first() {
        None => {}
        Some(Block::Text(text)) => terminal::pass_on(text)?,
        Some(
            Block::Image { media_type, data }
            | Block::Audio { media_type, data }
            | Block::Resource { media_type, data, .. },
        ) => {
            if io::stdout().is_terminal() {
                tell(&format!("{} bytes of {media_type}; redirect standard output to keep them", data.len()));
            } else {
                terminal::write(io::stdout().lock(), data)?;
            }
        }
    }
    texts.skip(1).for_each(tell);
    Ok(())
}

/// A tool's error has lines of its own, which the usual report would escape.
fn refuse(problem: &str) -> Failure {
    tell(&format!("error: {problem}"));
    Failure::Reported
}

fn tell(text: &str) {
    _ = terminal::write(io::stderr().lock(), format!("{}\n", escape::lines(text)).as_bytes());
}

/// Whoever sits at the terminal. An answer from a pipe would be a script's, so there nobody can be asked.
struct Person;

impl Client for Person {
    fn confirm<'a>(&'a self, question: &'a str) -> BoxFuture<'a, Answer> {
        Box::pin(ask(question, "[y/N]"))
    }

    fn confirm_in_script<'a>(&'a self, question: &'a str) -> BoxFuture<'a, Answer> {
        Box::pin(ask(question, "[y/N, or a for all calls of this tool]"))
    }
}

async fn ask(question: &str, choices: &str) -> Answer {
    if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
        tell("This call has to be approved, which needs a terminal.");
        return Answer::CannotAsk;
    }
    _ = terminal::write(io::stderr().lock(), format!("{}\n\nSend it? {choices} ", escape::lines(question)).as_bytes());
    let Ok(Some(Ok(line))) = tokio::task::spawn_blocking(|| io::stdin().lines().next()).await else {
        return Answer::Declined;
    };
    match &*line.trim().to_lowercase() {
        "y" | "yes" => Answer::Accepted,
        "a" | "all" => Answer::AcceptedAll,
        _ => Answer::Declined,
    }
}
