//! Settings that are written as one piece of text, in a file, a flag or a variable.

use std::fmt;
use std::net::{SocketAddr, ToSocketAddrs};
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use http::{HeaderName, HeaderValue};
use secrecy::{ExposeSecret, SecretString};
use subtle::ConstantTimeEq;
use url::Url;

use super::value::written_as_text;

pub trait Setting: Sized {
    fn parse(text: &str) -> Result<Self, SettingError>;
}

/// Why a text is no value of its setting.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum SettingError {
    #[error("the {0} is empty")]
    Empty(&'static str),
    #[error("`{text}` is not {expected}")]
    Malformed { text: String, expected: &'static str },
    #[error("`{0}` names no local file")]
    RemoteFile(String),
    #[error("`{0}:` is no kind of selector; there are tag:, method: and path:")]
    SelectorKind(String),
    #[error("`{name}` is not an HTTP method (did you mean `{meant}`?)")]
    MisspeltMethod { name: String, meant: &'static str },
    #[error("`{pattern}` is not a regular expression: {cause}")]
    Pattern { pattern: String, cause: String },
    /// The value is left out, since it may be a secret.
    #[error("the value of the header `{name}` holds {character}")]
    HeaderValue { name: HeaderName, character: &'static str },
}

impl SettingError {
    pub fn malformed(text: &str, expected: &'static str) -> Self {
        Self::Malformed { text: text.to_owned(), expected }
    }
}

impl Setting for String {
    fn parse(text: &str) -> Result<Self, SettingError> {
        Ok(text.to_owned())
    }
}

impl Setting for PathBuf {
    fn parse(text: &str) -> Result<Self, SettingError> {
        if text.is_empty() { Err(SettingError::Empty("path")) } else { Ok(text.into()) }
    }
}

impl Setting for Url {
    fn parse(text: &str) -> Result<Self, SettingError> {
        Url::parse(text.trim())
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or_else(|| SettingError::malformed(text, "a URL that starts with http:// or https://"))
    }
}

impl Setting for Duration {
    fn parse(text: &str) -> Result<Self, SettingError> {
        // The upper bound keeps every deadline inside what a clock can hold.
        const TEN_YEARS: Duration = Duration::from_secs(10 * 365 * 24 * 3600);
        humantime::parse_duration(text.trim())
            .ok()
            .filter(|duration| !duration.is_zero() && *duration <= TEN_YEARS)
            .ok_or_else(|| SettingError::malformed(text, "a duration such as 500ms, 30s or 15m"))
    }
}

/// A count, or a size with its unit.
impl Setting for usize {
    fn parse(text: &str) -> Result<Self, SettingError> {
        const UNITS: [(&str, usize); 7] = [
            ("KiB", 1 << 10),
            ("MiB", 1 << 20),
            ("GiB", 1 << 30),
            ("KB", 1000),
            ("MB", 1_000_000),
            ("GB", 1_000_000_000),
            ("", 1),
        ];
        UNITS
            .iter()
            .find_map(|(unit, size)| text.trim().strip_suffix(unit)?.trim().parse::<usize>().ok()?.checked_mul(*size))
            .filter(|count| (1..=usize::MAX >> 4).contains(count))
            .ok_or_else(|| SettingError::malformed(text, "a whole number above 0, such as 1000 or 16MiB"))
    }
}

impl Setting for SocketAddr {
    fn parse(text: &str) -> Result<Self, SettingError> {
        if let Ok(port) = text.trim_start_matches(':').parse() {
            return Ok(SocketAddr::from(([127, 0, 0, 1], port)));
        }
        // Clients given `localhost` all fall back to IPv4, and not all try IPv6.
        let found = text.to_socket_addrs().ok().and_then(|found| found.min_by_key(SocketAddr::is_ipv6));
        found.ok_or_else(|| SettingError::malformed(text, "an address such as 127.0.0.1:8080"))
    }
}

impl Setting for HeaderName {
    fn parse(text: &str) -> Result<Self, SettingError> {
        text.trim().parse().map_err(|_| SettingError::malformed(text, "a header's name"))
    }
}

pub(super) fn header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue), SettingError> {
    let name = HeaderName::parse(name)?;
    let character = if value.is_ascii() {
        "a line break or a control character"
    } else {
        "a character outside ASCII, such as an accent or a curly quote"
    };
    let Ok(mut value) = HeaderValue::from_str(value.trim()) else {
        return Err(SettingError::HeaderValue { name, character });
    };
    value.set_sensitive(true);
    Ok((name, value))
}

/// `count` requests in each `period`. They may all come at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Rate {
    pub count: NonZeroU32,
    pub period: Duration,
}

const DAY: u64 = 24 * 3600;
const PERIODS: [(&str, u64); 4] = [("s", 1), ("m", 60), ("h", 3600), ("d", DAY)];
/// One request a nanosecond is the finest that a limiter can count.
const MAX_RATE: u32 = 1_000_000_000;

impl Rate {
    /// A daily quota comes back all at once, a day after its first request. Any other rate comes back evenly.
    pub fn is_daily(self) -> bool {
        self.period.as_secs() == DAY
    }
}

impl Setting for Rate {
    fn parse(text: &str) -> Result<Self, SettingError> {
        let parsed = text.split_once('/').and_then(|(count, unit)| {
            let (_, seconds) = PERIODS.iter().find(|(name, _)| *name == unit.trim())?;
            let count = count.trim().parse().ok().filter(|count: &NonZeroU32| count.get() <= MAX_RATE)?;
            Some(Self { count, period: Duration::from_secs(*seconds) })
        });
        parsed.ok_or_else(|| SettingError::malformed(text, "a rate such as 10/s, 100/m, 1000/h or 5000/d"))
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let unit = PERIODS.iter().find(|(_, seconds)| *seconds == self.period.as_secs());
        write!(formatter, "{}/{}", self.count, unit.map_or("s", |(name, _)| name))
    }
}

written_as_text!(Rate, "A rate such as 10/s, 100/m, 1000/h or 5000/d. The number is the burst too.");

/// Hidden from `Debug`, compared in constant time and wiped when dropped.
#[derive(Clone, Debug)]
pub struct Secret(SecretString);

impl Secret {
    /// White space around a pasted secret is never part of it.
    pub fn new(text: &str) -> Self {
        Self(text.trim().into())
    }

    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }
}

impl PartialEq for Secret {
    fn eq(&self, other: &Self) -> bool {
        self.expose().as_bytes().ct_eq(other.expose().as_bytes()).into()
    }
}

impl Eq for Secret {}

impl Setting for Secret {
    fn parse(text: &str) -> Result<Self, SettingError> {
        if text.trim().is_empty() { Err(SettingError::Empty("value")) } else { Ok(Self::new(text)) }
    }
}

written_as_text!(Secret, "A secret, best given as ${VARIABLE}.");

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
    fn parse(text: &str) -> Result<Self, SettingError> {
        match Url::parse(text.trim()) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(Self::Url(url)),
            Ok(url) if url.scheme() == "file" => {
                url.to_file_path().map(Self::File).map_err(|()| SettingError::RemoteFile(text.to_owned()))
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
