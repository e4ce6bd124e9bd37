//! The pieces of a result, a prompt or a resource.

use bytes::Bytes;

/// Bytes are held raw; whoever serialises them encodes them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Block {
    Text(String),
    Image { media_type: String, data: Bytes },
    Audio { media_type: String, data: Bytes },
    Resource { uri: String, media_type: String, data: Bytes },
}
