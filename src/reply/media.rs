//! What a `Content-Type` and the first bytes of a body say about it.

use std::borrow::Cow;

use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue};

use crate::net::media_type;

pub struct MediaType<'a> {
    /// In lower case, without parameters.
    pub essence: Cow<'a, str>,
    pub charset: Option<&'a str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Json,
    Text,
    /// Its bytes tell the format. They may also turn out to be an error page.
    Image,
    /// Never text, though some such files are all ASCII.
    Binary,
    Unlabelled,
    /// Text only where that is evident.
    Other,
}

/// Subtypes and suffixes, without `x-`.
const TEXTUAL: &str = "xml xml-dtd yaml toml csv sql graphql javascript ecmascript ndjson jsonl jsonlines json-seq \
                       www-form-urlencoded mpegurl sh rfc822";
const BINARY: &str = "pdf zip gzip tar protobuf msgpack cbor bson avro wasm";

/// The pictures among them are the four formats that model APIs take.
const SIGNATURES: [(&[u8], &str); 7] = [
    (b"\x89PNG", "image/png"),
    (b"\xff\xd8\xff", "image/jpeg"),
    (b"GIF87a", "image/gif"),
    (b"GIF89a", "image/gif"),
    (b"%PDF-", "application/pdf"),
    (b"PK\x03\x04", "application/zip"),
    (b"\x1f\x8b", "application/gzip"),
];

impl<'a> MediaType<'a> {
    pub fn parse(header: Option<&'a HeaderValue>) -> Self {
        // A file name among the parameters may be in any encoding.
        let text = header.and_then(|value| value.as_bytes().utf8_chunks().next()).map_or("", |chunk| chunk.valid());
        let first = text.split(',').next().map(media_type::essence);
        let essence = first.filter(|essence| media_type::is_well_formed(essence)).unwrap_or("");
        let charset = media_type::charset(text);
        let has_capitals = essence.bytes().any(|byte| byte.is_ascii_uppercase());
        Self { essence: if has_capitals { essence.to_ascii_lowercase().into() } else { essence.into() }, charset }
    }

    pub fn class(&self) -> Class {
        let Some((kind, subtype)) = self.essence.split_once('/') else { return Class::Unlabelled };
        let syntax = subtype.rsplit('+').next().unwrap_or(subtype).trim_start_matches("x-");
        let among = |names: &str| names.split(' ').any(|name| name == syntax);
        match kind {
            _ if media_type::is_json(&self.essence) => Class::Json,
            _ if kind == "text" || among(TEXTUAL) => Class::Text,
            "image" => Class::Image,
            "audio" | "video" | "font" => Class::Binary,
            _ if among(BINARY) => Class::Binary,
            _ => Class::Other,
        }
    }
}

/// Whether a body is plainly not text, going by its label and by as much of it as has arrived.
pub fn is_binary(headers: &HeaderMap, start: &[u8]) -> bool {
    match MediaType::parse(headers.get(CONTENT_TYPE)).class() {
        Class::Json | Class::Text => false,
        Class::Binary | Class::Image => true,
        Class::Unlabelled | Class::Other => {
            by_signature(start).is_some() || (start.contains(&0) && encoding_rs::Encoding::for_bom(start).is_none())
        }
    }
}

pub fn by_signature(bytes: &[u8]) -> Option<&'static str> {
    if bytes.starts_with(b"RIFF") && bytes.get(8..12) == Some(b"WEBP") {
        return Some("image/webp");
    }
    SIGNATURES.iter().find(|(signature, _)| bytes.starts_with(signature)).map(|(_, media_type)| *media_type)
}
