//! JSON-RPC errors, each with its code and its wording.

use serde::Serialize;
use serde_json::value::RawValue;

use super::connect::UrlElicitation;
use super::frame::Fault;
use super::{Frame, Revision, RpcResponse};
use crate::memory::OutOfMemory;

#[derive(Debug, Serialize)]
pub struct Error {
    code: i32,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<Box<Detail>>,
    #[serde(skip)]
    disposition: Disposition,
    #[serde(skip)]
    id: Option<Box<RawValue>>,
}

/// How a message fared, for transports that say so outside the reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Disposition {
    /// It was understood, be the answer a result or an error.
    Answered,
    /// It breaks the protocol.
    Rejected,
    /// It names a method that the stateless revision lacks.
    NoSuchMethod,
}

#[derive(Debug, Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
enum Detail {
    Revisions { supported: [Revision; 5], requested: String },
    Capabilities { required_capabilities: Elicitation },
    Resource { uri: String },
    Visit { elicitations: [UrlElicitation; 1] },
}

#[derive(Debug, Serialize)]
struct Elicitation {
    elicitation: Form,
}

#[derive(Debug, Serialize)]
struct Form {
    form: Empty,
}

/// `{}`
#[derive(Debug, Serialize)]
pub(super) struct Empty {}

impl Error {
    fn new(code: i32, disposition: Disposition, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), data: None, disposition, id: None }
    }

    fn with(self, detail: Detail) -> Self {
        Self { data: Some(Box::new(detail)), ..self }
    }

    pub(super) fn not_json(cause: impl std::fmt::Display) -> Self {
        Self::new(-32700, Disposition::Rejected, format!("The message is not JSON: {cause}."))
    }

    pub fn invalid_request(message: impl Into<String>) -> Self {
        Self::new(-32600, Disposition::Rejected, message)
    }

    pub fn too_large(limit: usize) -> Self {
        Self::invalid_request(format!("The message is larger than {limit} bytes (limits.message_size)."))
    }

    pub fn out_of_memory(cause: &OutOfMemory) -> Self {
        Self::internal(format!("Nothing was done: the message {cause}."))
    }

    /// Makes this the answer to a message that was not parsed, as far as its id can be found.
    pub fn refusing(self, message: &[u8]) -> Self {
        self.answering(super::id::of_refused(message))
    }

    pub(super) fn unknown_method(method: &str, revision: Revision) -> Self {
        let disposition = if revision.is_stateless() { Disposition::NoSuchMethod } else { Disposition::Answered };
        Self::new(
            -32601,
            disposition,
            format!("There is no method {} in revision {}.", quoted(method), revision.name()),
        )
    }

    pub(super) fn invalid_params(message: impl Into<String>) -> Self {
        Self::new(-32602, Disposition::Answered, message)
    }

    /// For bad parameters that make the request itself malformed.
    pub(super) fn rejecting(self) -> Self {
        Self { disposition: Disposition::Rejected, ..self }
    }

    pub(super) fn unknown_resource(uri: &str, revision: Revision) -> Self {
        let code = if revision.is_stateless() { -32602 } else { -32002 };
        Self::new(code, Disposition::Answered, format!("There is no resource {}.", quoted(uri)))
            .with(Detail::Resource { uri: uri.to_owned() })
    }

    pub fn internal(message: impl Into<String>) -> Self {
        Self::new(-32603, Disposition::Answered, message)
    }

    pub(super) fn header_mismatch(message: impl Into<String>) -> Self {
        Self::new(-32020, Disposition::Rejected, message)
    }

    pub(super) fn needs_elicitation() -> Self {
        let message = "This call needs a person's approval, and the client does not declare form elicitation.";
        let required_capabilities = Elicitation { elicitation: Form { form: Empty {} } };
        Self::new(-32021, Disposition::Rejected, message).with(Detail::Capabilities { required_capabilities })
    }

    /// How revision 2025-11-25 says that a person has to open a link first.
    pub(super) fn needs_visit(message: String, link: UrlElicitation) -> Self {
        Self::new(-32042, Disposition::Answered, message).with(Detail::Visit { elicitations: [link] })
    }

    pub(super) fn unknown_revision(requested: &str) -> Self {
        Self::new(-32022, Disposition::Rejected, format!("Protocol version {} is not supported.", quoted(requested)))
            .with(Detail::Revisions { supported: Revision::ALL, requested: requested.to_owned() })
    }

    /// Makes this the answer to a request, where there is one.
    pub fn answering(self, id: Option<&RawValue>) -> Self {
        Self { id: id.map(ToOwned::to_owned), ..self }
    }

    pub fn reply(&self, revision: Revision) -> RpcResponse {
        #[derive(Serialize)]
        struct Failure<'a> {
            jsonrpc: &'static str,
            #[serde(skip_serializing_if = "Option::is_none")]
            id: Option<&'a RawValue>,
            error: &'a Error,
        }
        let id = self.id.as_deref().or((!revision.omits_unknown_ids()).then_some(RawValue::NULL));
        RpcResponse {
            frame: Frame::of(&Failure { jsonrpc: "2.0", id, error: self }),
            disposition: self.disposition,
            fault: Some(Fault::Code(self.code)),
        }
    }
}

/// A client's own words, cut to a length that a message can carry.
pub fn quoted(text: &str) -> String {
    const MAX_LENGTH: usize = 200;
    let shown: String = text.chars().take(MAX_LENGTH).collect();
    format!("`{shown}{}`", if shown.len() < text.len() { "…" } else { "" })
}
