//! A reply's bytes as JSON, text or a file.

use std::borrow::Cow;
use std::sync::Arc;

use bytes::Bytes;
use http::HeaderMap;
use http::header::CONTENT_TYPE;
use serde_json::Value;
use url::Url;

use super::media::{self, Class, MediaType};
use super::{BLOCKING_THRESHOLD, Block, Selection, SelectionError, charset, run_blocking, table};
use crate::json::{Json, MAX_DEPTH, tree_size};
use crate::memory::{OutOfMemory, Reservation, Share};
use crate::secrets::Secrets;
use crate::upstream::Response;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Body {
    #[default]
    Empty,
    Json(Json),
    Text(String),
    File(File),
}

/// Bytes that are not text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct File {
    pub uri: String,
    pub media_type: String,
    pub data: Bytes,
    /// A whole picture in a format that model APIs take. Any other would fail each later request of a conversation.
    pub viewable: bool,
}

impl Body {
    pub fn of_value(value: &Value) -> Self {
        let text = value.to_string();
        Json::parse(&text).map_or(Self::Text(text), Self::Json)
    }

    /// JSON as it is, whatever its label; other text as a string; anything else as null.
    /// The reservation is for so many `copies` of it.
    pub async fn tree(&self, copies: usize, memory: &Share) -> Result<(Value, Reservation), OutOfMemory> {
        let size = move |body: &Self| (body.tree_size() + body.size()).saturating_mul(copies);
        if self.size() <= BLOCKING_THRESHOLD {
            let reserved = memory.reserve(size(self)).await?;
            return Ok((self.to_value(), reserved));
        }
        let body = Arc::new(self.clone());
        let measured = Arc::clone(&body);
        let reserved = memory.reserve(run_blocking(move || size(&measured)).await.unwrap_or_default()).await?;
        Ok((run_blocking(move || body.to_value()).await.unwrap_or_default(), reserved))
    }

    fn tree_size(&self) -> usize {
        match self {
            Self::Json(json) => tree_size(json.as_str().as_bytes()),
            Self::Text(text) if text.trim_start().starts_with(['{', '[']) => tree_size(text.as_bytes()),
            _ => 0,
        }
    }

    fn to_value(&self) -> Value {
        match self {
            Self::Json(json) => json.root().to_value(),
            Self::Text(text) => structure_in(text).map_or_else(|| text.as_str().into(), |json| json.root().to_value()),
            Self::Empty | Self::File(_) => Value::Null,
        }
    }

    /// What `selection` picks from it. It may also be JSON under another label, or CSV. Dropping the future stops the work.
    pub async fn selected(
        self,
        selection: &Selection,
        headers: &HeaderMap,
        memory: &Share,
    ) -> Result<Self, SelectionError> {
        let (selection, _guard) = selection.cancel_on_drop();
        let (is_labelled, memory) = (table::is_labelled(headers), memory.clone());
        run_blocking(move || self.pick(&selection, self.is_csv(is_labelled), &memory))
            .await
            .unwrap_or(Err(SelectionError::Cancelled))
            .map(Self::Json)
    }

    pub(super) fn pick(&self, selection: &Selection, is_csv: bool, memory: &Share) -> Result<Json, SelectionError> {
        let mut converted = memory.empty();
        selection.pick_within(&*self.as_json(is_csv, &mut converted)?, memory)
    }

    pub(super) fn is_csv(&self, is_labelled: bool) -> bool {
        matches!(self, Self::Text(text) if is_labelled || table::is_evident(text))
    }

    pub fn into_block(self) -> Block {
        match self {
            Self::Empty => Block::Text(String::new()),
            Self::Json(json) => Block::Text(json.into_string()),
            Self::Text(text) => Block::Text(text),
            Self::File(File { media_type, data, viewable: true, .. }) => Block::Image { media_type, data },
            Self::File(File { media_type, data, .. }) if media_type.starts_with("audio/") => {
                Block::Audio { media_type, data }
            }
            Self::File(File { uri, media_type, data, .. }) => Block::Resource { uri, media_type, data },
        }
    }

    pub(super) fn as_json(&self, is_csv: bool, memory: &mut Reservation) -> Result<Cow<'_, Json>, SelectionError> {
        match self {
            Self::Json(json) => Ok(Cow::Borrowed(json)),
            Self::Text(text) if is_csv => table::to_json(text, memory).map(Cow::Owned),
            Self::Text(text) => {
                memory.try_grow_to(text.len()).map_err(SelectionError::Memory)?;
                Json::within(text).map(Cow::Owned).ok_or(SelectionError::NotJson)
            }
            Self::Empty | Self::File(_) => Err(SelectionError::NotJson),
        }
    }

    /// The bytes that it takes in a result, where a file is in base64.
    pub fn size(&self) -> usize {
        match self {
            Self::Empty => 0,
            Self::Json(json) => json.as_str().len(),
            Self::Text(text) => text.len(),
            Self::File(file) => file.data.len().div_ceil(3) * 4,
        }
    }

    /// Comes after decoding, so that no charset or escape hides a secret, and before anything selects or cuts.
    pub(super) fn scrubbed(mut self, secrets: &Secrets, remarks: &mut Vec<String>) -> Self {
        match &mut self {
            Self::Empty => {}
            Self::Json(json) => {
                if let Cow::Owned(clean) = secrets.scrub(json.as_str()) {
                    return Json::parse(&clean).map_or(Self::Text(clean), Self::Json);
                }
            }
            Self::Text(text) => {
                if let Cow::Owned(clean) = secrets.scrub(text) {
                    *text = clean;
                }
            }
            Self::File(file) => {
                file.uri = secrets.scrub(&file.uri).into_owned();
                file.media_type = secrets.scrub(&file.media_type).into_owned();
                if let Cow::Owned(clean) = secrets.scrub_bytes(&file.data) {
                    (file.data, file.viewable) = (clean.into(), false);
                    remarks.push("A credential was removed from the file, which may have damaged it.".into());
                }
            }
        }
        self
    }
}

/// An object or an array that came labelled as plain text.
pub fn structure_in(text: &str) -> Option<Json> {
    Json::parse(text).filter(|json| json.root().is_container())
}

/// Labels are often wrong, so the bytes have a say too. What the model should know of that goes into `remarks`.
pub fn decode(response: &Response, url: &Url, remarks: &mut Vec<String>) -> Body {
    let bytes = &response.body;
    if bytes.trim_ascii().is_empty() {
        return Body::Empty;
    }
    let label = MediaType::parse(response.headers.get(CONTENT_TYPE));
    let class = label.class();
    let signature = media::by_signature(bytes);
    let text = match class {
        Class::Binary => None,
        Class::Image | Class::Unlabelled | Class::Other if signature.is_some() => None,
        Class::Image | Class::Unlabelled | Class::Other if label.charset.is_none() => charset::evident(bytes),
        Class::Image | Class::Unlabelled | Class::Other => {
            charset::evident(bytes).or_else(|| charset::legacy(bytes, label.charset?))
        }
        Class::Json | Class::Text => charset::decode(bytes, label.charset, remarks),
    };
    let Some(text) = text else { return Body::File(file(response, &label, signature, url)) };
    if matches!(class, Class::Json | Class::Unlabelled) {
        if let Some(json) = Json::parse(&text) {
            return Body::Json(json);
        }
        if class == Class::Json && text.trim_start().starts_with(['{', '[']) && Json::within(&text).is_none() {
            remarks.push(format!(
                "This is given as text: it is not valid JSON, or is nested past the limit of {MAX_DEPTH}."
            ));
        }
    }
    if text.is_empty() { Body::Empty } else { Body::Text(text.into_owned()) }
}

fn file(response: &Response, label: &MediaType<'_>, signature: Option<&'static str>, url: &Url) -> File {
    let media_type = match (label.class(), signature) {
        (Class::Binary, _) | (Class::Image | Class::Other, None) => label.essence.as_ref(),
        (_, Some(found)) => found,
        (_, None) => "application/octet-stream",
    };
    File {
        uri: format!("{}{}", url.origin().ascii_serialization(), url.path()),
        viewable: signature == Some(media_type) && media_type.starts_with("image/") && !response.unfinished,
        media_type: media_type.into(),
        data: response.body.clone(),
    }
}
