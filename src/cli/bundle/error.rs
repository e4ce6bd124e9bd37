//! Why no bundle was written.

use std::path::PathBuf;

use crate::app::StartError;
use crate::cli::install::InstallError;

#[derive(Debug, thiserror::Error)]
pub enum BundleError {
    #[error(transparent)]
    Install(#[from] InstallError),
    #[error("{0} is not a program for Linux, macOS or Windows")]
    NoProgram(PathBuf),
    #[error("there are two programs for {0}; a bundle has one for each system, whatever the processor")]
    SamePlatform(&'static str),
    #[error(
        "{0} would hold the value of a credential; write ${{NAME}} there to have it asked for, \
         or choose another value if it is only a stand-in"
    )]
    HoldsSecret(String),
    #[error("{0} is written out; write ${{NAME}} in its place, and the bundle asks for it")]
    LiteralCredential(String),
    #[error(
        "a header may be a secret; write -H 'Name: ${{NAME}}' to have it asked for, \
         or put one that is no secret under `headers` in a configuration (-c)"
    )]
    LiteralHeader,
    #[error("a bundle cannot have {0}, which would not work on another person's machine")]
    NotPortable(&'static str),
    #[error("{0} would be looked for on the other person's machine; refer to it by a relative path")]
    Outside(PathBuf),
    #[error("the bundle would not start: {0}")]
    NoStart(#[from] StartError),
    #[error("the bundle would not start: {0}")]
    Arguments(#[from] clap::Error),
}
