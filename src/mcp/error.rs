//! JSON-RPC errors, each with its code and its wording.

use serde::Serialize;
use serde_json::value::RawValue;

use super::{Frame, Reply, Revision};

#[derive(Debug, Serialize)]
pub struct Error {
    code: i32,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<Box<Detail>>,
    #[serde(skip)]
    verdict: Verdict,
    #[serde(skip)]
    id: Option<Box<RawValue>>,
}

/// How a message fared, for transports that say so outside the reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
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
    fn new(code: i32, verdict: Verdict, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), data: None, verdict, id: None }
    }

    fn with(self, detail: Detail) -> Self {
        Self { data: Some(Box::new(detail)), ..self }
    }

    pub(super) fn not_json(cause: impl std::fmt::Display) -> Self {
        Self::new(-32700, Verdict::Rejected, format!("The message is not JSON: {cause}."))
    }

    pub fn invalid_request(message: impl Into<String>) -> Self {
        Self::new(-32600, Verdict::Rejected, message)
    }

    pub fn too_large(limit: usize) -> Self {
        Self::invalid_request(format!("The message is larger than {limit} bytes (limits.message_size)."))
    }

    pub(super) fn unknown_method(method: &str, revision: Revision) -> Self {
        let verdict = if revision.is_stateless() { Verdict::NoSuchMethod } else { Verdict::Answered };
        Self::new(-32601, verdict, format!("There is no method {} in revision {}.", quoted(method), revision.name()))
    }

    pub(super) fn invalid_params(message: impl Into<String>) -> Self {
        Self::new(-32602, Verdict::Answered, message)
    }

    /// For bad parameters that make the request itself malformed.
    pub(super) fn rejecting(self) -> Self {
        Self { verdict: Verdict::Rejected, ..self }
    }

    pub(super) fn unknown_resource(uri: &str, revision: Revision) -> Self {
        let code = if revision.is_stateless() { -32602 } else { -32002 };
        Self::new(code, Verdict::Answered, format!("There is no resource {}.", quoted(uri)))
            .with(Detail::Resource { uri: uri.to_owned() })
    }

    pub fn internal(message: impl Into<String>) -> Self {
        Self::new(-32603, Verdict::Answered, message)
    }

    pub(super) fn header_mismatch(message: impl Into<String>) -> Self {
        Self::new(-32020, Verdict::Rejected, message)
    }

    pub(super) fn needs_elicitation() -> Self {
        let message = "This call needs a person's approval, and the client does not declare form elicitation.";
        let required_capabilities = Elicitation { elicitation: Form { form: Empty {} } };
        Self::new(-32021, Verdict::Rejected, message).with(Detail::Capabilities { required_capabilities })
    }

    pub(super) fn unknown_revision(requested: &str) -> Self {
        Self::new(-32022, Verdict::Rejected, format!("Protocol version {} is not supported.", quoted(requested)))
            .with(Detail::Revisions { supported: Revision::ALL, requested: requested.to_owned() })
    }

    /// Makes this the answer to a request, where there is one.
    pub fn answering(self, id: Option<&RawValue>) -> Self {
        Self { id: id.map(ToOwned::to_owned), ..self }
    }

    pub fn reply(&self, revision: Revision) -> Reply {
        #[derive(Serialize)]
        struct Failure<'a> {
            jsonrpc: &'static str,
            #[serde(skip_serializing_if = "Option::is_none")]
            id: Option<&'a RawValue>,
            error: &'a Error,
        }
        let id = self.id.as_deref().or((!revision.omits_unknown_ids()).then_some(RawValue::NULL));
        Reply { frame: Frame::of(&Failure { jsonrpc: "2.0", id, error: self }), verdict: self.verdict }
    }
}

/// A client's own words, cut to a length that a message can carry.
pub fn quoted(text: &str) -> String {
    const LONGEST: usize = 200;
    let shown: String = text.chars().take(LONGEST).collect();
    format!("`{shown}{}`", if shown.len() < text.len() { "…" } else { "" })
}
