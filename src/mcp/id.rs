//! The ids of requests, which stay as their sender spelt them.

use std::fmt;

use serde::Deserializer;
use serde::de::{MapAccess, Visitor};
use serde_json::value::RawValue;

use super::params::text;
use crate::text::utf8;

/// What an id or a progress token may be.
pub(super) fn is_string_or_integer(value: &RawValue) -> bool {
    value.get().starts_with('"') || digits(value).bytes().all(|byte| byte.is_ascii_digit() || byte == b'-')
}

/// One id can be spelt in several ways.
pub(super) fn is_same_id(one: &RawValue, other: &RawValue) -> bool {
    digits(one) == digits(other) || text(one).is_some_and(|one| text(other) == Some(one))
}

/// Clients that hold numbers as floats write `1.0`.
pub(super) fn digits(id: &RawValue) -> &str {
    id.get().trim_end_matches(".0")
}

/// The id of a request that is past a limit, and may be cut short. Its sender waits for an answer by it.
pub(super) fn of_refused(bytes: &[u8]) -> Option<&RawValue> {
    let mut partial = PartialMessage::default();
    _ = serde_json::Deserializer::from_slice(utf8::without_mark(bytes)).deserialize_map(&mut partial);
    partial.id.filter(|id| partial.has_method && is_string_or_integer(id))
}

/// What was read of a message before it ended or broke.
#[derive(Default)]
struct PartialMessage<'a> {
    id: Option<&'a RawValue>,
    has_method: bool,
}

impl<'a> Visitor<'a> for &mut PartialMessage<'a> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a message")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut members: A) -> Result<(), A::Error> {
        while let Some(key) = members.next_key::<String>()? {
            self.has_method |= key == "method";
            // A raw value is passed over without recursion.
            let value = members.next_value()?;
            if key == "id" {
                self.id = Some(value);
            }
        }
        Ok(())
    }
}
