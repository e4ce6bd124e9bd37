//! `tollbridge schema`.

use schemars::generate::SchemaSettings;

use super::{Failure, terminal};
use crate::config::ConfigFile;
use crate::mapping;

/// Print the JSON Schema of a configuration or a mapping, for editors
#[derive(clap::Args)]
pub struct Options {
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Config,
    Mapping,
}

pub fn run(options: &Options) -> Result<(), Failure> {
    // This is the draft that the YAML support of editors knows best.
    let generator = SchemaSettings::draft07().into_generator();
    let schema = match options.format {
        Format::Config => generator.into_root_schema_for::<ConfigFile>(),
        Format::Mapping => generator.into_root_schema_for::<mapping::File>(),
    };
    Ok(terminal::pass_on(&format!("{:#}", schema.as_value()))?)
}
