//! Reads a [`Setting`] from a file: `${NAME}` is filled in first, then the text is parsed.
//!
//! This happens after the YAML is read, so a variable's value can never add a key.

use std::fmt;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, IntoDeserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::Setting;
use super::variables::expand;

fn parse<T: Setting, E: de::Error>(text: &str) -> Result<T, E> {
    T::parse(&expand(text).map_err(E::custom)?).map_err(E::custom)
}

pub fn one<'de, D: Deserializer<'de>, T: Setting>(deserializer: D) -> Result<T, D::Error> {
    parse(&String::deserialize(deserializer)?)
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

/// A list, or its only item by itself.
pub struct OneOrMore<T>(pub Vec<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for OneOrMore<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Items<T>(std::marker::PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for Items<T> {
            type Value = Vec<T>;

            fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str("a value or a list")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
                Ok(vec![T::deserialize(text.into_deserializer())?])
            }

            /// Some providers' ids are all digits.
            fn visit_u64<E: de::Error>(self, number: u64) -> Result<Self::Value, E> {
                self.visit_str(&number.to_string())
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
                Ok(vec![T::deserialize(MapAccessDeserializer::new(map))?])
            }

            fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self::Value, A::Error> {
                let items = Vec::deserialize(SeqAccessDeserializer::new(items))?;
                if items.is_empty() { Err(de::Error::custom("the list is empty")) } else { Ok(items) }
            }
        }

        deserializer.deserialize_any(Items(std::marker::PhantomData)).map(Self)
    }
}

pub fn one_or_more<'de, D: Deserializer<'de>, T: Setting>(deserializer: D) -> Result<Vec<T>, D::Error> {
    Ok(OneOrMore::deserialize(deserializer)?.0.into_iter().map(|Expanded(value)| value).collect())
}

pub fn one_or_more_schema<T: schemars::JsonSchema>(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
    let forms = [generator.subschema_for::<T>(), generator.subschema_for::<Vec<T>>()];
    schemars::json_schema!({"anyOf": forms})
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
                parse(text).map(TextOrMap::Text)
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
