//! `tollbridge lock`

use std::fmt::Write;
use std::io;
use std::path::Path;

use super::terminal::{self, BAD, GOOD, STRONG, WARNING, counted};
use super::{Failure, Loading};
use crate::app;
use crate::config::Config;
use crate::gate::{Change, ChangeKind, Lock};
use crate::system::replace::Replacement;
use crate::text::escape::Escaped;

/// Write down what is served, so that a tool which is new or differs is withheld
#[derive(clap::Args)]
#[command(after_help = "Give it the description, flags and variables of `serve`.\n\n\
    Examples:\n  \
    tollbridge lock openapi.yaml --lock tollbridge.lock\n  \
    tollbridge lock -c tollbridge.yaml --check")]
pub struct Options {
    /// Write nothing: say what has changed, and exit with 1 if anything has
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    loading: Loading,
}

pub async fn run(options: Options) -> Result<(), Failure> {
    let flags = options.loading.into_flags()?;
    let mut config = Config::load(&flags)?;
    let path = config.lock.take().ok_or_else(|| Failure::Usage("name the file with --lock or `lock`".to_owned()))?;
    let earlier = match Lock::read(&path) {
        Ok(earlier) => Some(earlier),
        Err(error) if options.check || is_something_else(&path) => return Err(error.into()),
        Err(_) => None,
    };
    let lock = app::inspect_config(config, &flags).await?.generation.lock();
    let changes = earlier.map(|earlier| earlier.changes_to(&lock)).unwrap_or_default();

    let (file, tools) = (path.display(), counted(lock.tool_count(), "tool"));
    let verdict = match (options.check, changes.len()) {
        (true, 0) => format!("{file} is up to date, with {tools}"),
        (true, count) => format!("{} since {file} was written", counted(count, "change")),
        (false, _) => {
            write(&path, &lock).map_err(|error| Failure::Error(format!("cannot write {file}: {error}")))?;
            format!("wrote {file}, with {tools}")
        }
    };
    terminal::show(&format!("{}{STRONG}{}{STRONG:#}\n", report(&changes), Escaped(&verdict)))?;
    if options.check && !changes.is_empty() { Err(Failure::Reported) } else { Ok(()) }
}

/// A lock that is torn, or has the marks of a merge, is written anew. A slip that names another file must not cost
/// that file, nor an older tollbridge a later one's lock.
fn is_something_else(path: &Path) -> bool {
    let start = "{\"version\":1,\"tools\":".chars();
    let text = std::fs::read(path).map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).unwrap_or_default();
    !text.chars().filter(char::is_ascii_graphic).zip(start).all(|(found, expected)| found == expected)
}

/// A lock is no secret, and a server under another account has to read it.
fn write(path: &Path, lock: &Lock) -> io::Result<()> {
    let replacement = Replacement::of(path)?;
    #[cfg(unix)]
    replacement.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o644))?;
    replacement.write(lock.text().as_bytes())
}

fn report(changes: &[Change]) -> String {
    let mut report = String::new();
    for Change { name, kind, details } in changes {
        let colour = match kind {
            ChangeKind::Added => GOOD,
            ChangeKind::Removed => BAD,
            ChangeKind::Changed => WARNING,
        };
        let (kind, name, details) = (kind.name(), Escaped(name), Escaped(details));
        _ = writeln!(report, "{colour}{kind}:{colour:#} {STRONG}{name}{STRONG:#}: {details}");
    }
    if report.is_empty() { report } else { report + "\n" }
}
