//! The files that go into a bundle: the programs, and all that the settings read.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use clap::{ArgMatches, Args, Command, FromArgMatches};

use super::error::BundleError;
use super::manifest::Platform;
use crate::app::{self, StartError};
use crate::call::Generation;
use crate::cli::Loading;
use crate::cli::install::{InstallError, launch};
use crate::config::{Config, Flags, Source};

/// The flags whose values are asked of each person.
const ASKED_FLAGS: [&str; 2] = ["audit", "files"];

pub struct Binary {
    pub platform: Platform,
    pub bytes: Vec<u8>,
}

impl Binary {
    /// With no path, this program.
    pub fn read_all(mut paths: Vec<PathBuf>) -> Result<Vec<Self>, BundleError> {
        if paths.is_empty() {
            paths.push(std::env::current_exe().map_err(InstallError::NoProgram)?);
        }
        let mut binaries = Vec::<Self>::new();
        for path in paths {
            let bytes = fs::read(&path).map_err(InstallError::at(&path))?;
            let platform = Platform::of(&bytes).ok_or(BundleError::NoProgram(path))?;
            if binaries.iter().any(|binary| binary.platform == platform) {
                return Err(BundleError::SamePlatform(platform.title()));
            }
            binaries.push(Self { platform, bytes });
        }
        Ok(binaries)
    }
}

/// The files keep their places relative to each other, so what one says of another still holds.
pub struct Contents {
    /// The deepest folder that holds them all. It becomes `api` in the bundle.
    root: PathBuf,
    files: BTreeMap<String, Vec<u8>>,
}

impl Contents {
    pub fn of(flags: &Flags, generation: &Generation) -> Result<Self, BundleError> {
        let paths = files_read(flags, generation)?;
        let holds_all = |folder: &&Path| paths.iter().all(|path| path.starts_with(folder));
        let root = paths.first().and_then(|first| first.ancestors().skip(1).find(holds_all));
        let mut contents = Self { root: root.map(Path::to_owned).unwrap_or_default(), files: BTreeMap::new() };
        for path in &paths {
            contents.files.insert(contents.name(path)?, fs::read(path).map_err(InstallError::at(path))?);
        }
        Ok(contents)
    }

    pub fn files(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.files.iter().map(|(name, bytes)| (name.as_str(), bytes.as_slice()))
    }

    /// The arguments that serve the bundle once it is unpacked in `folder`.
    pub fn arguments(&self, flags: &Flags, matches: &ArgMatches, folder: &str) -> Result<Vec<String>, BundleError> {
        launch::serve_arguments(flags, matches, &ASKED_FLAGS, |path| {
            Ok(format!("{folder}/{}", self.name(&resolve(path)?)?))
        })
    }

    /// Loads a copy in another folder, which shows up a file that is missing or is named by an absolute path.
    pub async fn try_elsewhere(&self, flags: &Flags, matches: &ArgMatches) -> Result<(), BundleError> {
        let scratch = tempfile::tempdir().map_err(InstallError::at(&std::env::temp_dir()))?;
        for (name, bytes) in self.files() {
            let path = scratch.path().join(name);
            let written = fs::create_dir_all(path.parent().unwrap_or(&path)).and_then(|()| fs::write(&path, bytes));
            written.map_err(InstallError::at(&path))?;
        }
        let args = self.arguments(flags, matches, &launch::unicode(scratch.path().as_os_str())?)?;
        let parser = crate::cli::without_blank_variables(Loading::augment_args(Command::new("serve")));
        let moved = Loading::from_arg_matches(&parser.try_get_matches_from(args)?)?;
        let flags =
            Flags { specs: moved.specs, is_local: true, script_engine: flags.script_engine.clone(), ..moved.flags };
        let config = Config::load(&flags).map_err(StartError::from)?;
        let generation = app::load(Config { audit: None, files: None, ..config }).await?;
        let folder = scratch.path().canonicalize().map_err(InstallError::at(scratch.path()))?;
        let outside = files_read(&flags, &generation)?.into_iter().find(|path| !path.starts_with(&folder));
        outside.map_or(Ok(()), |path| Err(BundleError::Outside(path)))
    }

    fn name(&self, path: &Path) -> Result<String, BundleError> {
        let within = path.strip_prefix(&self.root).ok().filter(|within| within.is_relative());
        let parts = within.ok_or_else(|| BundleError::Outside(path.to_owned()))?.iter().map(launch::unicode);
        Ok(format!("api/{}", parts.collect::<Result<Vec<_>, _>>()?.join("/")))
    }
}

fn files_read(flags: &Flags, generation: &Generation) -> Result<Vec<PathBuf>, BundleError> {
    let mut paths: Vec<_> = flags.config.iter().chain(&generation.config().lock).collect();
    paths.extend(&generation.catalog().mappings.files);
    for api in generation.apis() {
        // A reference to a missing file is a finding, here and there.
        paths.extend(api.description.files.iter().filter(|path| path.exists()));
        paths.extend(api.settings.mappings.iter().chain(&api.settings.tls.ca));
        if let Some(Source::File(spec)) = &api.settings.spec {
            paths.push(spec);
        }
    }
    paths.into_iter().map(|path| resolve(path)).collect()
}

/// Resolves the folder and keeps the name, since a link is known to the other files by its own.
fn resolve(path: &Path) -> Result<PathBuf, BundleError> {
    if !path.is_file() {
        return Err(InstallError::Transient(path.to_owned()).into());
    }
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    Ok(folder.canonicalize().map_err(InstallError::at(path))?.join(path.file_name().unwrap_or_default()))
}
