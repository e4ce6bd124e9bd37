//! Why a command did not do its job.

use std::io::Write;
use std::process::ExitCode;

use anstyle::AnsiColor;

use super::log::{self, Format};
use crate::text::escape::Escaped;

pub enum Failure {
    Error(String),
    Usage(String),
    /// The command's own output has said what is wrong.
    Reported,
}

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Error(error.to_string())
    }
}

impl Failure {
    pub fn report(self, format: Format) -> ExitCode {
        let (message, code) = match self {
            Self::Error(message) => (message, 1),
            Self::Usage(message) => (format!("{message}; --help has examples"), 2),
            Self::Reported => return ExitCode::FAILURE,
        };
        let red = AnsiColor::Red.on_default().bold();
        // There is nowhere left to report a failure of standard error.
        _ = match format {
            Format::Text => {
                let lines: Vec<_> = message.lines().map(|line| Escaped(line).to_string()).collect();
                writeln!(anstream::stderr(), "{red}error:{red:#} {}", lines.join("\n  "))
            }
            Format::Json => {
                writeln!(std::io::stderr(), "{}", log::json_line(tracing::Level::ERROR, "", &message, None))
            }
        };
        ExitCode::from(code)
    }
}
