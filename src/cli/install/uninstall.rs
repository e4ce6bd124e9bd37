//! `tollbridge uninstall`

use std::path::Path;

use super::error::InstallError;
use super::file::{ClientFile, Entry};
use super::target::Target;
use super::vault::Vault;
use crate::cli::{Failure, terminal};

/// Remove an entry that `install` added, and its secrets
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tollbridge uninstall cursor billing")]
pub struct Options {
    #[command(flatten)]
    target: Target,
    /// The entry's name or its description [default: the only entry that starts tollbridge]
    entry: Option<String>,
    /// The entry's name, as `install` takes it
    #[arg(long, conflicts_with = "entry")]
    name: Option<String>,
}

pub fn run(options: &Options) -> Result<(), Failure> {
    Ok(terminal::pass_on(&remove(options)?)?)
}

fn remove(Options { target, entry, name }: &Options) -> Result<String, InstallError> {
    let path = target.path()?;
    let mut file = ClientFile::read(&path, target.client)?;
    let name = choose(&path, &file.ours(), entry.as_deref().or(name.as_deref()))?;
    file.remove(&name)?;
    let backup = file.save()?.map(|backup| format!("\nThe earlier file is kept as {}", backup.display()));
    Vault::of(&path, &name).sweep(&[])?;
    Ok(format!("Removed `{name}` from {}{}", path.display(), backup.unwrap_or_default()))
}

fn choose(path: &Path, entries: &[Entry], wanted: Option<&str>) -> Result<String, InstallError> {
    if let Some(entry) = entries.iter().find(|entry| Some(entry.name.as_str()) == wanted) {
        return Ok(entry.name.clone());
    }
    let names =
        |spec: &str, arg: &str| arg == spec || std::path::absolute(spec).is_ok_and(|file| file == Path::new(arg));
    let mut fitting =
        entries.iter().filter(|entry| wanted.is_none_or(|spec| entry.args.iter().any(|arg| names(spec, arg))));
    match (fitting.next(), fitting.next()) {
        (Some(entry), None) => Ok(entry.name.clone()),
        _ if entries.is_empty() => Err(InstallError::NoEntry(path.to_owned())),
        _ => Err(InstallError::SeveralEntries(path.to_owned(), entries.iter().map(|it| it.name.clone()).collect())),
    }
}
