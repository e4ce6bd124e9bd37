//! Bytes into JSON-RPC messages. They borrow from the bytes, and leave unparsed what only a method needs.

use std::borrow::Cow;

use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::Error;
use super::id::is_string_or_integer;
use super::params::{Params, text};
use crate::config::Limits;
use crate::json::JsonLimits;
use crate::upstream::Trace;

/// Each message of a batch may start a call, and all their replies are held until the last is there.
const MAX_BATCH_SIZE: usize = 100;

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "the large one is the usual one, and lives on the stack")]
pub enum Message<'a> {
    Request(Request<'a>),
    /// `notifications/cancelled`, with the id that it names.
    Cancellation(&'a RawValue),
    /// Any other notification. None of them asks anything of this server.
    Notification,
    /// The answer to a request of ours. An error has no result.
    Response {
        id: Option<&'a RawValue>,
        result: Option<&'a RawValue>,
    },
    /// Its messages are read one by one, so that a bad one costs only itself.
    Batch(Vec<&'a RawValue>),
}

#[derive(Debug)]
pub struct Request<'a> {
    pub(super) id: &'a RawValue,
    pub(super) method: Cow<'a, str>,
    pub(super) params: Params<'a>,
}

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    jsonrpc: Option<&'a RawValue>,
    #[serde(default, deserialize_with = "even_if_null")]
    id: Option<&'a RawValue>,
    method: Option<&'a RawValue>,
    params: Option<&'a RawValue>,
    #[serde(default, deserialize_with = "even_if_null")]
    result: Option<&'a RawValue>,
    error: Option<IgnoredAny>,
}

fn even_if_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(deserializer).map(Some)
}

impl<'a> Message<'a> {
    pub fn parse(bytes: &'a [u8], limits: &Limits) -> Result<Self, Error> {
        let refused = |error: Error| error.refusing(bytes);
        if bytes.len() > limits.message_size {
            return Err(refused(Error::too_large(limits.message_size)));
        }
        let screened = JsonLimits::new(limits.nesting).check(bytes);
        screened.map_err(|excess| refused(Error::invalid_request(format!("The message {excess}."))))?;

        // Windows shells put a byte order mark before what they pipe.
        let json = str::from_utf8(bytes).map_err(Error::not_json)?.trim_start_matches('\u{feff}');
        let json = json.trim_matches([' ', '\t', '\r', '\n']);
        if json.is_empty() {
            Err(Error::not_json("it is empty"))
        } else if json.starts_with('[') {
            Self::batch(json)
        } else {
            Self::single(json)
        }
    }

    fn batch(json: &'a str) -> Result<Self, Error> {
        // Counted first, which takes no memory.
        let length = serde_json::from_str::<Vec<IgnoredAny>>(json).map_err(Error::not_json)?.len();
        if !(1..=MAX_BATCH_SIZE).contains(&length) {
            return Err(Error::invalid_request(format!("A batch holds from 1 to {MAX_BATCH_SIZE} messages.")));
        }
        serde_json::from_str(json).map(Self::Batch).map_err(Error::not_json)
    }

    pub(super) fn single(json: &'a str) -> Result<Self, Error> {
        if !json.starts_with('{') {
            serde_json::from_str::<IgnoredAny>(json).map_err(Error::not_json)?;
            return Err(Error::invalid_request("A message is a JSON object."));
        }
        let envelope: Envelope = serde_json::from_str(json).map_err(|error| {
            if error.is_data() {
                Error::invalid_request(format!("The message has a {error}."))
            } else {
                Error::not_json(error)
            }
        })?;
        let id = envelope.id.filter(|id| is_string_or_integer(id));
        envelope.open(id).map_err(|error| error.answering(id))
    }

    /// The id to answer, where this is a single request.
    pub fn id(&self) -> Option<&'a RawValue> {
        if let Self::Request(request) = self { Some(request.id) } else { None }
    }

    /// Whether work may follow from it, as opposed to its ending or unblocking some.
    pub fn asks_for_work(&self) -> bool {
        matches!(self, Self::Request(_) | Self::Batch(_))
    }

    /// The trace that a request names in its `_meta`.
    pub fn trace(&self) -> Option<Trace> {
        let Self::Request(request) = self else { return None };
        Trace::following(&text(request.params.meta.traceparent?)?)
    }
}

impl<'a> Envelope<'a> {
    fn open(self, id: Option<&'a RawValue>) -> Result<Message<'a>, Error> {
        if self.method.is_none() && (self.result.is_some() || self.error.is_some()) {
            // A response is never answered, however it looks: two peers could go on for ever.
            return Ok(Message::Response { id, result: self.result.filter(|_| self.error.is_none()) });
        }
        if self.jsonrpc.and_then(text).is_none_or(|version| version != "2.0") {
            return Err(Error::invalid_request(r#"A message needs "jsonrpc": "2.0"."#));
        }
        let method = self.method.and_then(text).ok_or_else(|| Error::invalid_request("`method` must be a string."))?;
        match id {
            Some(id) => Ok(Message::Request(Request { id, method, params: Params::parse(self.params)? })),
            None if self.id.is_some() => Err(Error::invalid_request("`id` must be a string or an integer.")),
            None if method == "notifications/cancelled" => {
                let target = Params::parse(self.params).ok().and_then(|params| params.request_id);
                Ok(target.map_or(Message::Notification, Message::Cancellation))
            }
            None => Ok(Message::Notification),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::{Index, select};
    use proptest::test_runner::RngSeed;
    use serde_json::Value;

    use super::*;
    use crate::mcp::Revision;

    const SAMPLES: &[&str] = &[
        r#"{"jsonrpc":"2.0","id":"é\n","method":"tools/call","params":{"name":"a","_meta":{"progressToken":1}}}"#,
        r#"{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":-7}}"#,
        r#"[{"jsonrpc":"2.0","id":1,"result":null}, {"id":2,"error":{}}]"#,
    ];

    fn damaged() -> impl Strategy<Value = Vec<u8>> {
        let edit = (any::<Index>(), 0..3_usize, prop::option::of(select(&b"\"\\{}[],:.0e \n\x0c\xff"[..])));
        (select(SAMPLES), prop::collection::vec(edit, 0..4)).prop_map(|(sample, edits)| {
            let mut bytes = sample.as_bytes().to_vec();
            for (place, removed, added) in edits {
                let start = place.index(bytes.len());
                bytes.splice(start..bytes.len().min(start + removed), added);
            }
            bytes
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 5000,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn only_json_is_taken_and_only_what_is_not_json_is_called_so(bytes in damaged()) {
            let whole = serde_json::from_slice::<Value>(&bytes);
            match Message::parse(&bytes, &Limits::default()) {
                Ok(message) => {
                    prop_assert!(whole.is_ok());
                    if let Some(id) = message.id() {
                        prop_assert_eq!(&id.get().parse::<Value>().unwrap(), &whole.unwrap()["id"]);
                    }
                }
                Err(error) => {
                    let reply = error.reply(Revision::March2025).frame.into_bytes();
                    prop_assert!(!reply.contains(&b'\n'));
                    let code = serde_json::from_slice::<Value>(&reply).unwrap()["error"]["code"].take();
                    prop_assert_eq!(code == -32700, whole.is_err());
                }
            }
        }
    }
}
