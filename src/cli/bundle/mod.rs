//! `tollbridge bundle`: one `.mcpb` file that a desktop client installs when it is opened.

mod checks;
mod contents;
mod error;
mod manifest;
mod questions;

use std::fs;
use std::io::{Cursor, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use self::contents::{Binary, Contents};
use self::manifest::Manifest;
use self::questions::Questions;
use super::install::launch::{self, RawLoading};
use super::install::{self, InstallError};
use super::{Failure, terminal};
use crate::app;
use crate::config::{Config, Source};
use crate::ops::desktop::DesktopClient;

/// The licence asks to go with each copy of the program.
const LICENSE: &str = include_str!("../../../LICENSE-MIT");

/// Pack an API and this program into one file for Claude Desktop, which asks for the key when it is opened
#[derive(clap::Args)]
#[command(after_help = "No credential is packed. Those in the environment only say what to ask for.\n\n\
    Examples:\n  \
    tollbridge bundle openapi.yaml --read-only --output billing.mcpb\n  \
    tollbridge bundle -c tollbridge.yaml --binary macos/tollbridge --binary tollbridge.exe --output billing.mcpb")]
pub struct Options {
    /// The file to write, whose name ends in .mcpb
    #[arg(short, long, value_name = "FILE", value_parser = bundle_path)]
    output: PathBuf,
    /// The bundle's name [default: the API's]
    #[arg(long, value_parser = install::entry_name)]
    name: Option<String>,
    /// Who the client says that it is from [default: the API's title]
    #[arg(long, value_name = "NAME")]
    author: Option<String>,
    /// A tollbridge program to pack, at most one for each system [default: this one]
    #[arg(long = "binary", value_name = "FILE")]
    binaries: Vec<PathBuf>,
    #[command(flatten)]
    loading: RawLoading,
}

pub async fn run(Options { output, name, author, binaries, loading }: Options) -> Result<(), Failure> {
    let (flags, matches) = (loading.loading.into_flags()?, loading.matches);
    if launch::has_secret_url(&flags) {
        return Err(InstallError::SecretUrl.into());
    }
    let binaries = Binary::read_all(binaries)?;
    let config = Config::load(&flags)?;
    checks::settings(&flags, &config)?;
    // Nothing is called, and each person chooses these two for themselves.
    let generation = Arc::new(app::load(Config { audit: None, files: None, ..config.clone() }).await?);
    let questions = Questions::of(&flags, &config, &generation);
    let contents = Contents::of(&flags, &generation)?;
    contents.try_elsewhere(&flags, &matches).await?;

    let name = name.unwrap_or_else(|| install::default_name(&generation, flags.config.is_some()));
    let mut args = contents.arguments(&flags, &matches, manifest::ROOT)?;
    args.extend(questions.args.iter().cloned());
    let manifest = Manifest::new(&name, author, &generation, &binaries, args, &questions);
    let manifest = serde_json::to_vec_pretty(&manifest)?;
    let mut files = vec![("manifest.json", manifest.as_slice())];
    files.extend(contents.files());
    checks::files(&files, &config, generation.secrets())?;
    files.push(("server/LICENSE", LICENSE.as_bytes()));
    fs::write(&output, zip(&files, &binaries)?).map_err(|error| InstallError::Unwritable(output.clone(), error))?;

    for warning in install::warnings(&generation, DesktopClient::ClaudeDesktop, &name) {
        tracing::warn!("{}", generation.secrets().scrub(&warning));
    }
    Ok(terminal::pass_on(&summary(&output, &config, &binaries, &questions))?)
}

fn bundle_path(text: &str) -> Result<PathBuf, &'static str> {
    let is_bundle = Path::new(text).extension().is_some_and(|extension| extension == "mcpb");
    is_bundle.then(|| text.into()).ok_or("clients open only a file whose name ends in .mcpb")
}

fn zip(files: &[(&str, &[u8])], binaries: &[Binary]) -> zip::result::ZipResult<Vec<u8>> {
    // Marked as made on Unix wherever it is made, or the programs would lose their mode.
    let options =
        SimpleFileOptions::default().system(zip::System::Unix).compression_method(CompressionMethod::Deflated);
    let files = files.iter().map(|&(name, bytes)| (name, bytes, 0o644));
    let programs = binaries.iter().map(|binary| (binary.platform.entry_point(), binary.bytes.as_slice(), 0o755));
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes, mode) in files.chain(programs) {
        archive.start_file(name, options.unix_permissions(mode))?;
        archive.write_all(bytes)?;
    }
    Ok(archive.finish()?.into_inner())
}

fn summary(output: &Path, config: &Config, binaries: &[Binary], questions: &Questions) -> String {
    let systems: Vec<_> = binaries.iter().map(|binary| binary.platform.title()).collect();
    let mut lines = vec![format!("Wrote {}, for {}", output.display(), systems.join(", "))];
    let asked: Vec<_> = questions.fields.values().map(|field| field.title.as_str()).collect();
    if !asked.is_empty() {
        lines.push(format!("It asks for: {}", asked.join(", ")));
    }
    let fetched = config.apis.values().filter_map(|api| api.spec.as_ref()).filter(|it| matches!(it, Source::Url(_)));
    lines.extend(fetched.map(|url| format!("It fetches the description from {url} when it starts")));
    lines.join("\n")
}
