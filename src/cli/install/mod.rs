//! `tollbridge install` and `tollbridge uninstall`

mod error;
mod file;
mod json;
pub mod launch;
mod program;
mod target;
mod toml;
pub mod uninstall;
mod vault;

use std::path::Path;
use std::sync::Arc;

pub use self::error::InstallError;
use self::file::ClientFile;
use self::launch::RawLoading;
use self::program::Program;
use self::target::Target;
use self::vault::Vault;
use super::{Failure, terminal};
use crate::app;
use crate::call::{Context, Generation};
use crate::config::Config;
use crate::openapi::Severity;
use crate::ops::desktop::DesktopClient;

/// With the longest name of a tool, this stays within what Cursor takes.
const MAX_DEFAULT_NAME_LENGTH: usize = 12;

/// Add an API to a desktop client's configuration
#[derive(clap::Args)]
#[command(after_help = "Credentials in the environment are copied into private files, never into the client's.\n\n\
    Examples:\n  \
    TOLLBRIDGE_AUTH=KEY tollbridge install claude-desktop openapi.yaml --base-url http://localhost:3000\n  \
    tollbridge install vscode -c tollbridge.yaml --name billing --print")]
pub struct Options {
    #[command(flatten)]
    target: Target,
    /// The entry's name [default: the API's]
    #[arg(long, value_parser = entry_name)]
    name: Option<String>,
    /// Show the entry, and write nothing
    #[arg(long)]
    print: bool,
    #[command(flatten)]
    loading: RawLoading,
}

pub async fn run(options: Options) -> Result<(), Failure> {
    let Options { target, name, print, loading } = options;
    let (flags, matches) = (loading.loading.into_flags()?, loading.matches);
    let (path, client) = (target.path()?, target.client);
    if (target.is_shared() || print) && launch::has_secret_url(&flags) {
        return Err(InstallError::SecretUrl.into());
    }
    // Nothing is called, so no audit file should be begun.
    let generation = Arc::new(app::load(Config { audit: None, ..Config::load(&flags)? }).await?);

    let name = name.unwrap_or_else(|| default_name(&generation, flags.config.is_some()));
    let mut vault = Vault::of(&path, &name);
    let program = Program::this()?;
    let entry = client.stdio_entry(&launch::of(program.path(), &flags, &matches, generation.config(), &mut vault)?);
    let of_credentials = generation.apis().iter().flat_map(|api| api.credentials.findings());
    for warning in of_credentials.map(ToString::to_string).chain(warnings(&generation, client, &name)) {
        tracing::warn!("{}", generation.secrets().scrub(&warning));
    }
    if print {
        if let Some(folder) = vault.folder_in_use() {
            tracing::warn!("the entry reads secrets from {}, which --print does not write", folder.display());
        }
        if let Some(copy) = program.copy() {
            tracing::warn!("the entry starts {}, which --print does not write", copy.display());
        }
        return Ok(terminal::pass_on(&client.snippet(&name, &entry))?);
    }
    Ok(terminal::pass_on(&write(&path, client, &name, &entry, &vault, &program)?)?)
}

/// Returns what to tell the user.
fn write(
    path: &Path,
    client: DesktopClient,
    name: &str,
    entry: &serde_json::Value,
    vault: &Vault,
    program: &Program,
) -> Result<String, InstallError> {
    let mut file = ClientFile::read(path, client)?;
    let was_there = file.ours().iter().any(|entry| entry.name == name);
    let entry_changed = file.put(name, entry)?;
    if ![entry_changed, vault.save()?, program.save()?].contains(&true) {
        return Ok(format!("`{name}` is already in {}", path.display()));
    }
    let mut lines = vec![format!("{} `{name}` in {}", if was_there { "Updated" } else { "Installed" }, path.display())];
    if entry_changed {
        lines.extend(file.save()?.map(|backup| format!("The earlier file is kept as {}", backup.display())));
    }
    let variables = entry["env"].as_object().into_iter().flat_map(|env| env.values());
    let in_use: Vec<_> = variables.filter_map(|file| file.as_str().map(Path::new)).collect();
    vault.sweep(&in_use)?;
    lines.extend(vault.folder_in_use().map(|folder| format!("Its secrets are in {}", folder.display())));
    lines.extend(program.copy().map(|copy| format!("It starts {}, a copy that outlasts the cache", copy.display())));
    lines.push(match client {
        DesktopClient::ClaudeDesktop => {
            "Start Claude Desktop to use it. If it is open now, it may overwrite the file: \
            quit it, and run this command again."
                .to_owned()
        }
        DesktopClient::Gemini => {
            "Restart Gemini CLI to use it. It starts servers only in a folder that you trust.".to_owned()
        }
        _ => format!("Restart {} to use it.", client.title()),
    });
    Ok(lines.join("\n"))
}

pub fn entry_name(text: &str) -> Result<String, &'static str> {
    let is_plain = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    is_plain.then(|| text.to_owned()).ok_or("clients take only letters, digits, - and _ in a name")
}

/// The name that the user chose in a file, or else the first specific word of the title.
pub fn default_name(generation: &Generation, is_configured: bool) -> String {
    const VAGUE: [&str; 9] = ["", "a", "an", "the", "api", "rest", "http", "openapi", "swagger"];
    let [crate::call::Api { description, settings: crate::config::Api { name: api, .. }, .. }] = generation.apis()
    else {
        return "tollbridge".to_owned();
    };
    if is_configured {
        return api.clone();
    }
    let title = description.title.to_lowercase();
    let word = title.split(|c: char| !c.is_alphanumeric()).find(|word| word.is_ascii() && !VAGUE.contains(word));
    word.unwrap_or(api).chars().take(MAX_DEFAULT_NAME_LENGTH).collect()
}

/// What the user should know now, since a client hides the server's log.
pub fn warnings(generation: &Arc<Generation>, client: DesktopClient, name: &str) -> Vec<String> {
    let mut warnings = Vec::new();
    if generation.findings().any(|finding| finding.severity == Severity::Error) {
        warnings.push("not all of the description is served; `tollbridge check` says why".to_owned());
    }
    if client == DesktopClient::ClaudeDesktop && !generation.config().confirm.is_empty() {
        warnings.push("Claude Desktop is reported to lack elicitation, so it cannot confirm a call, and those that need it will be refused".to_owned());
    }
    let (max_name_length, max_tools) = match client {
        DesktopClient::ClaudeDesktop => (64, usize::MAX),
        DesktopClient::ClaudeCode => (64 - "mcp____".len(), usize::MAX),
        DesktopClient::Cursor => (60, 80),
        DesktopClient::Vscode => (usize::MAX, 128),
        DesktopClient::Windsurf => (usize::MAX, 100),
        // These two shorten a name themselves.
        DesktopClient::Codex | DesktopClient::Gemini => (usize::MAX, usize::MAX),
    };
    let (title, tools) = (client.title(), Context::local(generation.clone()).listing().definitions);
    if let Some(tool) = tools.iter().find(|tool| name.len() + tool.name.len() > max_name_length) {
        warnings.push(format!(
            "`{name}` and `{}` together are longer than the {max_name_length} characters that {title} takes; choose a shorter --name",
            tool.name
        ));
    }
    if tools.len() > max_tools {
        warnings.push(format!(
            "{title} takes {max_tools} tools, and there are {}; use --include or --mode search",
            tools.len()
        ));
    }
    warnings
}
