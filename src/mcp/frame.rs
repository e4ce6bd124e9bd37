//! Messages on their way to a client, already serialised.

use bytes::Bytes;
use serde::Serialize;
use serde_json::value::RawValue;

use super::Disposition;
use crate::memory::Share;

/// One JSON-RPC message without a line break. It comes in pieces, so that replies can share a large one.
#[derive(Debug)]
pub struct Frame {
    first: Bytes,
    rest: Vec<Bytes>,
}

/// The answer to a request or a batch.
#[derive(Debug)]
pub struct RpcResponse {
    pub frame: Frame,
    pub disposition: Disposition,
    pub(super) fault: Option<Fault>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Fault {
    /// That of a JSON-RPC error.
    Code(i32),
    /// A result with `isError`.
    Tool,
}

/// Room for an envelope and a short result.
const INITIAL_CAPACITY: usize = 256;

impl Frame {
    pub(super) fn of(message: &impl Serialize) -> Self {
        Self { first: line(message, INITIAL_CAPACITY).into(), rest: Vec::new() }
    }

    pub(super) fn notification(method: &str, params: &impl Serialize) -> Self {
        Self::of(&Outgoing { jsonrpc: "2.0", id: None, method, params })
    }

    pub(super) fn request(id: u64, method: &str, params: &impl Serialize) -> Self {
        Self::of(&Outgoing { jsonrpc: "2.0", id: Some(id), method, params })
    }

    pub fn size(&self) -> usize {
        self.first.len() + self.rest.iter().map(Bytes::len).sum::<usize>()
    }

    pub fn into_pieces(self) -> impl Iterator<Item = Bytes> + Send + Unpin {
        std::iter::once(self.first).chain(self.rest)
    }

    pub fn into_bytes(self) -> Bytes {
        self.into_single().unwrap_or_else(|frame| frame.into_pieces().collect::<Vec<_>>().concat().into())
    }

    /// The whole message, unless that would take a copy.
    pub fn into_single(self) -> Result<Bytes, Self> {
        if self.rest.is_empty() { Ok(self.first) } else { Err(self) }
    }
}

#[derive(Serialize)]
struct Outgoing<'a, P> {
    jsonrpc: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<u64>,
    method: &'a str,
    params: &'a P,
}

impl RpcResponse {
    pub(super) fn result(id: &RawValue, result: &impl Serialize) -> Self {
        Self::sized(id, result, 0)
    }

    /// For a result of about `size` bytes, which then takes one allocation.
    pub(super) fn sized(id: &RawValue, result: &impl Serialize, size: usize) -> Self {
        #[derive(Serialize)]
        struct Success<'a, R> {
            jsonrpc: &'static str,
            id: &'a RawValue,
            result: &'a R,
        }
        let first = line(&Success { jsonrpc: "2.0", id, result }, INITIAL_CAPACITY + size).into();
        Self::answered(Frame { first, rest: Vec::new() })
    }

    /// For a result that holds `list`, which [`line`] has serialised before, under `key`, and then the fields of `more`.
    pub(super) fn shared(id: &RawValue, key: &str, list: Bytes, more: &impl Serialize) -> Self {
        let first = format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{{"{key}":"#).into();
        let more = line(more, INITIAL_CAPACITY);
        let fields = more.get(1..).unwrap_or_default();
        let comma: &[u8] = if fields == b"}" { b"" } else { b"," };
        Self::answered(Frame { first, rest: vec![list, [comma, fields, b"}"].concat().into()] })
    }

    /// The answer to a batch. Where none of its messages has one, there is none.
    pub(super) fn joined(replies: impl IntoIterator<Item = Self>) -> Option<Self> {
        let mut rest = Vec::new();
        for reply in replies {
            rest.extend(reply.frame.into_pieces());
            rest.push(Bytes::from_static(b","));
        }
        *rest.last_mut()? = Bytes::from_static(b"]");
        Some(Self::answered(Frame { first: Bytes::from_static(b"["), rest }))
    }

    /// Counts it against its caller until it has been sent, since a client may never read it.
    pub(super) fn charged_to(mut self, memory: &Share) -> Self {
        self.frame.first = memory.charge(self.frame.first.len()).attach(self.frame.first);
        self
    }

    fn answered(frame: Frame) -> Self {
        Self { frame, disposition: Disposition::Answered, fault: None }
    }
}

/// Serialises a value onto one line, as stdio and event streams need it.
pub(super) fn line(value: &impl Serialize, capacity: usize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(capacity);
    if let Err(error) = serde_json::to_writer(&mut bytes, value) {
        tracing::error!("cannot serialise a message: {error}");
    }
    // Raw values keep their white space. In JSON a line break can be nothing else.
    if memchr::memchr2(b'\n', b'\r', &bytes).is_some() {
        bytes.retain(|byte| !matches!(byte, b'\n' | b'\r'));
    }
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn raw_json_is_put_on_one_line_and_keeps_its_strings() {
        let raw = RawValue::from_string("{\r\n  \"a\": \"b\\nc\"\n}".to_owned()).unwrap();
        assert_eq!(line(&raw, 0), br#"{  "a": "b\nc"}"#);
    }
}
