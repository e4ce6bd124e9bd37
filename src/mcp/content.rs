//! Results and their blocks, with the fields and content types that each revision has.

use base64::display::Base64Display;
use base64::engine::general_purpose::STANDARD;
use serde::de::IgnoredAny;
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use super::frame::Fault;
use super::stateless::WithMeta;
use super::{Revision, RpcResponse};
use crate::mapping::{Message, MessageContent};
use crate::net::media_type;
use crate::reply::{Block, ToolResult};

/// Names a sound for a client that takes it only as a resource.
const AUDIO_URI: &str = "tollbridge://result/audio";

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "lowercase", rename_all_fields = "camelCase")]
enum Content<'a> {
    Text { text: &'a str },
    Image { data: Base64<'a>, mime_type: &'a str },
    Audio { data: Base64<'a>, mime_type: &'a str },
    Resource { resource: Contents<'a> },
}

#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
enum Contents<'a> {
    Text { uri: &'a str, mime_type: &'a str, text: &'a str },
    Blob { uri: &'a str, mime_type: &'a str, blob: Base64<'a> },
}

impl<'a> Content<'a> {
    fn of(block: &'a Block, revision: Revision) -> Self {
        let embedded =
            |uri, mime_type, data| Self::Resource { resource: Contents::Blob { uri, mime_type, blob: Base64(data) } };
        match block {
            Block::Text(text) => Self::Text { text },
            Block::Image { media_type, data } => Self::Image { data: Base64(data), mime_type: media_type },
            Block::Audio { media_type, data } if revision.has_audio() => {
                Self::Audio { data: Base64(data), mime_type: media_type }
            }
            Block::Audio { media_type, data } => embedded(AUDIO_URI, media_type, data),
            Block::Resource { uri, media_type, data } => embedded(uri, media_type, data),
        }
    }
}

/// A message of a prompt, or of a request for sampling.
#[derive(Serialize)]
pub struct PromptMessage<'a> {
    role: &'static str,
    content: Content<'a>,
}

impl<'a> PromptMessage<'a> {
    pub fn of_user(text: &'a str) -> Self {
        Self { role: "user", content: Content::Text { text } }
    }

    pub fn of(message: &'a Message<String>, revision: Revision) -> Self {
        let content = match &message.content {
            MessageContent::Text(text) => Content::Text { text },
            MessageContent::Embedded { uri, text } => {
                Content::Resource { resource: Contents::Text { uri, mime_type: text_type(text), text } }
            }
            MessageContent::File(block) => Content::of(block, revision),
        };
        Self { role: if message.from_assistant { "assistant" } else { "user" }, content }
    }
}

/// Encodes straight into the output.
struct Base64<'a>(&'a [u8]);

impl Serialize for Base64<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&Base64Display::new(self.0, &STANDARD))
    }
}

struct Blocks<'a>(&'a [Block], Revision);

impl Serialize for Blocks<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.iter().map(|block| Content::of(block, self.1)))
    }
}

pub fn tool_result(id: &RawValue, result: &ToolResult, revision: Revision) -> RpcResponse {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Called<'a> {
        content: Blocks<'a>,
        #[serde(skip_serializing_if = "Option::is_none")]
        structured_content: Option<&'a RawValue>,
        is_error: bool,
    }

    let structured_content = result.structured.as_deref().filter(|_| revision.has_structured_content());
    let size =
        result.content.iter().map(encoded_size).sum::<usize>() + structured_content.map_or(0, |json| json.get().len());
    let called = Called { content: Blocks(&result.content, revision), structured_content, is_error: result.is_error };
    let fault = result.is_error.then_some(Fault::Tool);
    RpcResponse { fault, ..RpcResponse::sized(id, &WithMeta::complete(called, revision), size) }
}

/// `declared` is the media type where the block is text, which does not carry one.
pub fn resource(id: &RawValue, uri: &str, block: &Block, declared: Option<&str>, revision: Revision) -> RpcResponse {
    #[derive(Serialize)]
    struct Read<'a> {
        contents: [Contents<'a>; 1],
    }

    let contents = match block {
        Block::Text(text) => Contents::Text { uri, mime_type: declared.unwrap_or_else(|| text_type(text)), text },
        Block::Image { media_type, data }
        | Block::Audio { media_type, data }
        | Block::Resource { media_type, data, .. } => Contents::Blob { uri, mime_type: media_type, blob: Base64(data) },
    };
    RpcResponse::sized(id, &WithMeta::uncacheable(Read { contents: [contents] }, revision), encoded_size(block))
}

fn text_type(text: &str) -> &'static str {
    let is_json = text.starts_with(['{', '[']) && serde_json::from_str::<IgnoredAny>(text).is_ok();
    if is_json { media_type::JSON } else { "text/plain" }
}

/// Base64 adds a third, and escaping the quotes of JSON about as much.
fn encoded_size(block: &Block) -> usize {
    let size = match block {
        Block::Text(text) => text.len(),
        Block::Image { data, .. } | Block::Audio { data, .. } | Block::Resource { data, .. } => data.len(),
    };
    size + size / 3
}
