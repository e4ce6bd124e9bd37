//! What is reported of a description that is served all the same.

use std::fmt;

/// Something that was skipped or repaired, or that should be mended.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Finding {
    pub severity: Severity,
    /// An operation as `GET /path`, a tool, or a file.
    pub place: String,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Severity {
    /// Something is not served.
    Error,
    /// It is served, but perhaps not as its author meant.
    Warning,
    /// It works, and could be better.
    Advice,
}

impl Finding {
    pub fn new(severity: Severity, place: impl Into<String>, message: impl Into<String>) -> Self {
        Self { severity, place: place.into(), message: message.into() }
    }

    /// About how many bytes it holds.
    pub fn size(&self) -> usize {
        size_of::<Self>() + self.place.len() + self.message.len()
    }

    pub fn warning(place: impl Into<String>, message: impl Into<String>) -> Self {
        Self::new(Severity::Warning, place, message)
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}", self.place, self.message)
    }
}

impl Severity {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Advice => "advice",
        }
    }
}
