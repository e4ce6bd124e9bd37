//! Single settings from text: `${NAME}` is filled in first, then the text is parsed.
//!
//! This happens after the YAML is read, so a variable's value can never add a key.

use std::fmt;
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::time::Duration;

use serde::de::{self, MapAccess, Visitor, value::MapAccessDeserializer};
use serde::{Deserialize, Deserializer};
use url::Url;

use super::Mode;
use super::variables::expand;

/// A setting that is written as one piece of text, in a file or a flag.
pub trait Setting: Sized {
    fn parse(text: &str) -> Result<Self, String>;
}

impl Setting for String {
    fn parse(text: &str) -> Result<Self, String> {
        Ok(text.to_owned())
    }
}

impl Setting for PathBuf {
    fn parse(text: &str) -> Result<Self, String> {
        if text.is_empty() { Err("the path is empty".to_owned()) } else { Ok(text.into()) }
    }
}

impl Setting for Url {
    fn parse(text: &str) -> Result<Self, String> {
        Url::parse(text.trim())
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or_else(|| format!("`{text}` is not a URL that starts with http:// or https://"))
    }
}

impl Setting for Duration {
    fn parse(text: &str) -> Result<Self, String> {
        // The upper bound keeps every deadline inside what a clock can hold.
        const TEN_YEARS: Duration = Duration::from_secs(10 * 365 * 24 * 3600);
        humantime::parse_duration(text.trim())
            .ok()
            .filter(|duration| !duration.is_zero() && *duration <= TEN_YEARS)
            .ok_or_else(|| format!("`{text}` is not a duration such as 500ms, 30s or 15m"))
    }
}

/// A count, or a size with its unit.
impl Setting for usize {
    fn parse(text: &str) -> Result<Self, String> {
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
            .ok_or_else(|| format!("`{text}` is not a whole number above 0, such as 1000 or 16MiB"))
    }
}

impl Setting for SocketAddr {
    fn parse(text: &str) -> Result<Self, String> {
        if let Ok(port) = text.trim_start_matches(':').parse() {
            return Ok(SocketAddr::from(([127, 0, 0, 1], port)));
        }
        // Clients given `localhost` all fall back to IPv4, and not all try IPv6.
        let found = text.to_socket_addrs().ok().and_then(|found| found.min_by_key(SocketAddr::is_ipv6));
        found.ok_or_else(|| format!("`{text}` is not an address such as 127.0.0.1:8080"))
    }
}

impl Setting for Mode {
    fn parse(text: &str) -> Result<Self, String> {
        clap::ValueEnum::from_str(text, true).map_err(|_| format!("`{text}` is not auto, direct or search"))
    }
}

pub fn one<'de, D: Deserializer<'de>, T: Setting>(deserializer: D) -> Result<T, D::Error> {
    T::parse(&expand(&String::deserialize(deserializer)?).map_err(de::Error::custom)?).map_err(de::Error::custom)
}

struct Expanded<T>(T);

impl<'de, T: Setting> Deserialize<'de> for Expanded<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        one(deserializer).map(Self)
    }
}

pub fn optional<'de, D: Deserializer<'de>, T: Setting>(deserializer: D) -> Result<Option<T>, D::Error> {
    Ok(Option::deserialize(deserializer)?.map(|Expanded(value)| value))
}

pub fn list<'de, D: Deserializer<'de>, T: Setting>(deserializer: D) -> Result<Vec<T>, D::Error> {
    Ok(Vec::deserialize(deserializer)?.into_iter().map(|Expanded(value)| value).collect())
}

/// A setting with a short form, which is text, and a long one, which is a map.
pub enum TextOrMap<T, M> {
    Text(T),
    Map(M),
}

impl<'de, T: Setting, M: Deserialize<'de>> Deserialize<'de> for TextOrMap<T, M> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either<T, M>(std::marker::PhantomData<(T, M)>);

        impl<'de, T: Setting, M: Deserialize<'de>> Visitor<'de> for Either<T, M> {
            type Value = TextOrMap<T, M>;

            fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str("text or a map")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
                expand(text).and_then(|text| T::parse(&text)).map(TextOrMap::Text).map_err(E::custom)
            }

            /// serde's own message would repeat the number, which may be a secret.
            fn visit_u64<E: de::Error>(self, _: u64) -> Result<Self::Value, E> {
                Err(E::custom("put this value in quotes, since YAML reads it as a number"))
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
                M::deserialize(MapAccessDeserializer::new(map)).map(TextOrMap::Map)
            }
        }

        deserializer.deserialize_any(Either(std::marker::PhantomData))
    }
}

/// Lets a [`Setting`] stand anywhere in a file, and tells editors that it is text.
macro_rules! written_as_text {
    ($setting:ident, $help:literal) => {
        impl<'de> serde::Deserialize<'de> for $setting {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                super::value::one(deserializer)
            }
        }

        impl schemars::JsonSchema for $setting {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($setting).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({"type": "string", "description": $help})
            }
        }
    };
}
pub(super) use written_as_text;

/// Tells editors that a size is a number of bytes, or text with a unit.
pub struct Size;

impl schemars::JsonSchema for Size {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Size".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": ["integer", "string"], "examples": [65536, "16MiB"]})
    }
}
