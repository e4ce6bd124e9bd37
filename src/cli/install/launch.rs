//! The `serve` command that does what this `install` was told, from any folder and in an empty environment.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use clap::parser::ValueSource;
use clap::{ArgMatches, Args, Command, FromArgMatches};
use indexmap::IndexMap;

use super::error::InstallError;
use super::vault::Vault;
use crate::cli::Loading;
use crate::config::{Config, Flags, Grant, Secret, Source, variables};
use crate::ops::desktop::Launch;
use crate::secrets::suggests_secret;
use crate::system::folders;

/// What a configuration reads from the environment without naming it.
const OWN_VARIABLES: [&str; 8] = [
    "TOLLBRIDGE_AUTH",
    "TOLLBRIDGE_USERNAME",
    "TOLLBRIDGE_PASSWORD",
    "TOLLBRIDGE_STATE_KEY",
    "TOLLBRIDGE_OLD_STATE_KEY",
    "TOLLBRIDGE_STORE",
    "TOLLBRIDGE_AUDIT_KEY",
    "TOLLBRIDGE_REDIS",
];

/// [`Loading`] with the arguments that it was parsed from. Repeating those means that no flag can be forgotten.
pub struct RawLoading {
    pub loading: Loading,
    pub matches: ArgMatches,
}

pub fn of(
    program: &Path,
    flags: &Flags,
    matches: &ArgMatches,
    config: &Config,
    vault: &mut Vault,
) -> Result<Launch, InstallError> {
    let mut args = serve_arguments(flags, matches, &["header"], absolute)?;
    if !flags.headers.is_empty() {
        // Any header may be a secret, whatever its name.
        let lines = flags.header_lines()?.iter().map(Secret::expose).collect::<Vec<_>>().join("\n");
        let file = vault.add("headers.txt", Secret::new(&lines))?;
        args.extend(["--header".to_owned(), format!("@{}", absolute(&file)?)]);
    }
    Ok(Launch { command: absolute(program)?, args, env: environment(config, vault)? })
}

/// Whether an argument is a URL with a password or a key in it.
pub fn has_secret_url(flags: &Flags) -> bool {
    let specs = flags.specs.iter().filter_map(Source::url);
    specs.chain(&flags.base_url).any(|url| {
        !url.username().is_empty()
            || url.password().is_some()
            || url.query_pairs().any(|(name, _)| suggests_secret(&name))
    })
}

/// `serve`, the descriptions, and each flag that was given, on the command line or as a variable, but for those
/// `left_out`. `locate` words the paths.
pub fn serve_arguments<E: From<InstallError>>(
    flags: &Flags,
    matches: &ArgMatches,
    left_out: &[&str],
    locate: impl Fn(&Path) -> Result<String, E>,
) -> Result<Vec<String>, E> {
    let mut args = vec!["serve".to_owned()];
    for spec in &flags.specs {
        args.push(match spec {
            Source::File(path) => locate(path)?,
            Source::Url(url) => url.to_string(),
        });
    }
    for flag in Flags::augment_args(Command::new("serve")).get_arguments() {
        let id = flag.get_id().as_str();
        let given = matches!(matches.value_source(id), Some(ValueSource::CommandLine | ValueSource::EnvVariable));
        let Some(long) = flag.get_long().filter(|long| given && !left_out.contains(long)) else { continue };
        if let Ok(Some(&on)) = matches.try_get_one::<bool>(id) {
            args.extend(on.then(|| format!("--{long}")));
            continue;
        }
        let is_path = matches.try_get_many::<PathBuf>(id).is_ok();
        for value in matches.get_raw(id).into_iter().flatten() {
            let value = if is_path { locate(value.as_ref())? } else { unicode(value)? };
            if value.starts_with('-') {
                args.push(format!("--{long}={value}"));
            } else {
                args.extend([format!("--{long}"), value]);
            }
        }
    }
    Ok(args)
}

/// Each variable that the configuration read, in its `_FILE` form.
fn environment(config: &Config, vault: &mut Vault) -> Result<IndexMap<String, String>, InstallError> {
    let schemes = config.apis.values().flat_map(|api| api.auth_variables.keys()).filter(|suffix| !suffix.is_empty());
    let mut names: Vec<_> = schemes.map(|suffix| format!("TOLLBRIDGE_AUTH_{suffix}")).collect();
    names.extend(OWN_VARIABLES.map(str::to_owned));
    let mut env = IndexMap::new();
    for name in names.iter().chain(&config.variables) {
        let file = match (std::env::var(name).ok(), variables::file_of(name)) {
            (Some(value), _) if !variables::is_blank(name) => vault.add(name, Secret::new(&value))?,
            (_, Some(file)) => file,
            // A configuration may rely on a blank value.
            (Some(blank), None) if config.variables.contains(name) => vault.add(name, Secret::new(&blank))?,
            _ => continue,
        };
        env.insert(format!("{name}_FILE"), absolute(&file)?);
    }
    // Saved logins are looked for there.
    let has_logins = config.oauth_clients().any(|oauth| oauth.grant == Grant::Login);
    if let Some(folder) = folders::named("XDG_STATE_HOME").filter(|_| has_logins) {
        env.insert("XDG_STATE_HOME".to_owned(), absolute(&folder)?);
    }
    Ok(env)
}

fn absolute(path: &Path) -> Result<String, InstallError> {
    if path.exists() && ["/dev/stdin", "/dev/fd", "/proc/self"].iter().any(|own| path.starts_with(own)) {
        return Err(InstallError::Transient(path.to_owned()));
    }
    unicode(std::path::absolute(path).map_err(InstallError::at(path))?.as_os_str())
}

pub fn unicode(text: &OsStr) -> Result<String, InstallError> {
    text.to_str().map(str::to_owned).ok_or_else(|| InstallError::NotUnicode(text.into()))
}

impl FromArgMatches for RawLoading {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self { loading: Loading::from_arg_matches(matches)?, matches: matches.clone() })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|updated| *self = updated)
    }
}

impl Args for RawLoading {
    fn augment_args(command: Command) -> Command {
        Loading::augment_args(command)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Loading::augment_args_for_update(command)
    }
}
