//! Where a description comes from.

use std::fmt;
use std::path::PathBuf;

use url::Url;

use super::value::{Setting, written_as_text};

/// Where a description, or a file that it refers to, comes from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    File(PathBuf),
    Url(Url),
}

impl Source {
    pub fn url(&self) -> Option<&Url> {
        if let Self::Url(url) = self { Some(url) } else { None }
    }
}

impl Setting for Source {
    fn parse(text: &str) -> Result<Self, String> {
        match Url::parse(text.trim()) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(Self::Url(url)),
            Ok(url) if url.scheme() == "file" => {
                url.to_file_path().map(Self::File).map_err(|()| format!("`{text}` names no local file"))
            }
            _ => PathBuf::parse(text).map(Self::File),
        }
    }
}

/// Leaves out a URL's password and query, where keys are often put.
impl fmt::Display for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(formatter),
            Self::Url(url) => write!(formatter, "{}{}", url.origin().ascii_serialization(), url.path()),
        }
    }
}

written_as_text!(Source, "A file or a URL.");
