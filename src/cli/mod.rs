//! The command line: one file a command. Errors become exit codes here.

mod audit;
mod bundle;
mod call;
mod check;
mod completions;
mod demo;
mod failure;
mod health;
mod install;
mod lock;
mod log;
mod login;
mod revoke;
mod run;
mod schema;
mod serve;
mod terminal;
mod tools;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};
use tokio::runtime::Builder;

use self::failure::Failure;
use crate::call::{Context, Generation};
use crate::config::{Flags, Setting, Source, variables};
use crate::script;
use crate::system::process;
use crate::telemetry;

const LARGE_BLOCK_KIB: std::ffi::c_long = 1024;

/// Serves any REST service with an OpenAPI description as MCP tools
#[derive(Parser)]
#[command(name = "tollbridge", version, max_term_width = 110)]
#[command(
    after_help = "Examples:\n  tollbridge demo\n  tollbridge serve openapi.yaml --base-url http://localhost:3000"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    log: log::Options,
}

#[derive(clap::Subcommand)]
enum Command {
    Serve(serve::Options),
    Tools(tools::Options),
    Call(call::Options),
    Run(run::Options),
    Check(check::Options),
    Lock(lock::Options),
    Demo(demo::Options),
    Audit(audit::Options),
    Health(health::Options),
    Install(install::Options),
    Uninstall(install::uninstall::Options),
    Bundle(bundle::Options),
    Login(login::Options),
    Revoke(revoke::Options),
    Completions(completions::Options),
    Schema(schema::Options),
}

impl Command {
    async fn run(self) -> Result<(), Failure> {
        match self {
            Self::Serve(options) => serve::run(options).await,
            Self::Tools(options) => tools::run(options).await,
            Self::Call(options) => call::run(options).await,
            Self::Run(options) => run::run(options).await,
            Self::Check(options) => check::run(options).await,
            Self::Lock(options) => lock::run(options).await,
            Self::Demo(options) => demo::run(options).await,
            Self::Audit(options) => audit::run(&options),
            Self::Health(options) => health::run(options).await,
            Self::Install(options) => install::run(options).await,
            Self::Uninstall(options) => install::uninstall::run(&options),
            Self::Bundle(options) => bundle::run(options).await,
            Self::Login(options) => login::run(options).await,
            Self::Revoke(options) => revoke::run(options).await,
            Self::Completions(options) => completions::run(&options),
            Self::Schema(options) => schema::run(&options),
        }
    }

    /// One thread starts sooner and costs less, and is plenty for one client.
    fn has_many_clients(&self) -> bool {
        matches!(self, Self::Serve(options) if options.is_http())
    }
}

/// The descriptions and flags of a command that loads tools.
#[derive(clap::Args)]
struct Loading {
    /// An OpenAPI or Swagger description: a file or a URL
    #[arg(value_name = "SPEC", value_parser = Source::parse, env = "TOLLBRIDGE_SPEC", hide_env_values = true)]
    specs: Vec<Source>,
    #[command(flatten)]
    flags: Flags,
}

impl Loading {
    fn into_flags(self) -> Result<Flags, Failure> {
        if self.specs.is_empty() && self.flags.config.is_none() && self.flags.mappings.is_empty() {
            return Err(Failure::Usage("name a description (a file or a URL), or a configuration with -c".to_owned()));
        }
        Ok(Flags { specs: self.specs, is_local: true, script_engine: this_program(), ..self.flags })
    }
}

/// On Linux this name leads to the running program even after an upgrade has replaced its file.
fn this_program() -> Option<PathBuf> {
    if cfg!(target_os = "linux") { Some("/proc/self/exe".into()) } else { std::env::current_exe().ok() }
}

/// `--as`, of the commands that send nothing.
#[derive(clap::Args)]
struct Trying {
    /// Try the policy of this entry in `callers`, or of someone with this JSON object of claims
    #[arg(long = "as", value_name = "CALLER", help_heading = "Gate")]
    caller: Option<String>,
}

impl Trying {
    fn context(&self, generation: Generation) -> Result<Context, Failure> {
        let local = Context::local(generation.into());
        let Some(who) = &self.caller else { return Ok(local) };
        Ok(Context { caller: local.generation.identity().impersonate(who)?, ..local })
    }
}

/// Handing a call between threads costs more than most of its steps, and large replies have threads of their own. So
/// a server takes half the cores, which also leaves room for the service that it stands beside.
fn runtime(has_many_clients: bool) -> Builder {
    let threads =
        if has_many_clients { std::thread::available_parallelism().map_or(1, |cores| cores.get() / 2) } else { 1 };
    if threads <= 1 {
        return Builder::new_current_thread();
    }
    let mut runtime = Builder::new_multi_thread();
    runtime.worker_threads(threads);
    runtime
}

/// clap would take a blank variable for the flag's value.
fn without_blank_variables(command: clap::Command) -> clap::Command {
    let is_blank = |flag: &clap::Arg| flag.get_env().is_some_and(variables::is_blank);
    command
        .mut_args(|flag| if is_blank(&flag) { flag.env(None) } else { flag })
        .mut_subcommands(without_blank_variables)
}

/// Runs the `tollbridge` command with this process's arguments.
#[doc(hidden)]
pub fn main() -> ExitCode {
    if std::env::args_os().skip(1).eq([script::ENGINE_ARGUMENT]) {
        return script::engine::main();
    }
    let cli = Cli::from_arg_matches(&without_blank_variables(Cli::command()).get_matches());
    let cli = cli.unwrap_or_else(|error| error.exit());
    // Memory that is freed in large blocks goes back at once, or it would add to that of the next large message.
    mimalloc::option_set(mimalloc::sys::mi_option_arena_purge_immediate_size, LARGE_BLOCK_KIB);
    let log = log::start(&cli.log);
    let export = telemetry::start();
    let mut runtime = runtime(cli.command.has_many_clients());
    let outcome = runtime.enable_all().build().map_err(Failure::from).and_then(|runtime| {
        let outcome = runtime.block_on(Box::pin(async {
            process::prepare();
            cli.command.run().await
        }));
        // A thread may be waiting on standard input, which nothing can interrupt.
        runtime.shutdown_background();
        outcome
    });
    if let Some(export) = export {
        export.flush();
    }
    log.flush();
    outcome.map_or_else(|failure| failure.report(cli.log.format), |()| ExitCode::SUCCESS)
}
