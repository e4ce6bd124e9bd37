//! Files in the pipeline: uploads from the caller's folder, and replies saved in it.

use std::sync::Arc;

use bytes::Bytes;
use http::HeaderMap;
use http::header::CONTENT_TYPE;
use serde_json::{Map, Value, json};

use super::{CallError, Context};
use crate::catalog::{FileReference, FileTarget, Format, Values};
use crate::config::{Config, Credential};
use crate::files::{self, Destination, Folder, FolderError, PathError, SaveError, Saved};
use crate::memory::OutOfMemory;
use crate::net::media_type::{self, BYTES, JSON};
use crate::reply::{self, Body, Reply, Selection};
use crate::secrets::Secrets;
use crate::system::random;
use crate::upstream::{Download, Request, Upload, UploadEncoding, UploadSource};

/// A binary reply up to this size is read into memory first, since it may be a picture that a model can look at.
const STREAMING_THRESHOLD: usize = 1 << 20;
const UNNAMED: &str = "download";

/// Why a file cannot be sent or saved. Nothing has been sent.
#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error(transparent)]
    Path(#[from] PathError),
    #[error("`{0}` has to be a path, such as reports/march.pdf")]
    NotAPath(&'static str),
    #[error("a file has exactly one of `path`, `handle`, `base64` and `text`")]
    Ambiguous,
    #[error("no result with this `handle` is kept for you; it may have expired, so fetch it again")]
    UnknownHandle,
    #[error("the result with this `handle` has no content to send")]
    EmptyHandle,
    #[error("this operation cannot take a file by `path` or `handle` there; give its content")]
    Misplaced,
    #[error("`save` writes the whole result, or all that `select` picks; leave out `{0}`")]
    Partial(String),
    #[error("the kept result {0}")]
    Memory(#[from] OutOfMemory),
    #[error("the system gives no random numbers")]
    NoRandomness,
}

/// A folder that cannot be opened stops the start. One that holds the server's own secrets gets a warning.
pub fn check_folder(config: &Config) -> Result<(), FolderError> {
    let Some(root) = &config.files else { return Ok(()) };
    files::check_root(root)?;
    let of_apis = config.apis.values().flat_map(|api| api.auth.values().chain(api.auth_variables.values()));
    let credentials = of_apis.chain(config.callers.values().flat_map(|caller| caller.auth.values()));
    let credentials =
        credentials.filter_map(|it| if let Credential::File { path, .. } = it { Some(path) } else { None });
    let keys = config.apis.values().filter_map(|api| api.tls.key.as_ref().or(api.tls.cert.as_ref()));
    let private = credentials.chain(keys).chain(&config.sources).chain(config.audit.iter().map(|audit| &audit.file));
    for path in private.filter(|path| files::exposes(root, path)) {
        tracing::warn!(
            "{} is in the folder that --files opens, so a model could upload it; move it out",
            path.display()
        );
    }
    Ok(())
}

impl Context {
    /// The caller's folder, where `--files` opens one.
    pub(super) fn folder(&self) -> Option<Folder> {
        let (config, caller) = (self.generation.config(), &self.caller);
        let root = config.files.as_ref()?;
        // A JWT or a person can have any name, but the others are the operator's own or fixed.
        let is_unique = caller.configured_name().is_some()
            || (caller.issued_token().is_none() && !config.callers.contains_key(caller.name()));
        let own = (!self.is_local()).then(|| files::caller_folder(caller.name(), is_unique, caller.owner().as_str()));
        Some(Folder::new(root, own, config.limits.file_size))
    }
}

/// Takes `_save` or its like out of the arguments, and checks that a file can be made there.
pub fn take_destination(
    arguments: &mut Map<String, Value>,
    argument: &'static str,
    context: &Context,
) -> Result<Option<Destination>, FileError> {
    match arguments.shift_remove(argument) {
        None | Some(Value::Null) => Ok(None),
        Some(Value::String(path)) if path.trim().is_empty() => Ok(None),
        Some(Value::String(path)) => Ok(Some(context.folder().ok_or(PathError::NoFolder)?.destination(&path)?)),
        Some(_) => Err(FileError::NotAPath(argument)),
    }
}

/// The files of one request. It is built with a random placeholder for each one's content, so that no body's format
/// has to know of streams, and each file then takes its placeholder's place.
#[derive(Default)]
pub struct Uploads(Vec<(String, Upload)>);

impl Uploads {
    /// Opens the files that `values` name, and leaves placeholders there.
    pub fn take(values: &mut Values<'_>, context: &Context) -> Result<Self, FileError> {
        let (Some(payload), Some(folder)) = (&mut values.body, context.folder()) else { return Ok(Self::default()) };
        let is_form = payload.format == Format::Form;
        let mut uploads = Vec::new();
        for FileReference { value, target } in payload.references() {
            let Value::Object(mut fields) = value.take() else { continue };
            // Some models fill in every field.
            fields.retain(|_, field| field.as_str().is_some_and(|text| !text.is_empty()));
            if target == FileTarget::File && !fields.contains_key("path") && !fields.contains_key("handle") {
                *value = fields.into();
                continue;
            }
            let (source, name) = open(&mut fields, &folder, context)?;
            let placeholder = format!("{:032x}", random::number().ok_or(FileError::NoRandomness)?);
            *value = if target == FileTarget::File {
                fields.entry("filename").or_insert(name.into());
                fields.insert("text".into(), placeholder.as_str().into());
                fields.into()
            } else {
                placeholder.as_str().into()
            };
            let encoding = match target {
                FileTarget::File | FileTarget::Text => UploadEncoding::Raw,
                FileTarget::Base64 if is_form => UploadEncoding::FormBase64,
                FileTarget::Base64 => UploadEncoding::Base64,
            };
            uploads.push((placeholder, Upload { source, encoding }));
        }
        Ok(Self(uploads))
    }

    pub fn put_into(self, request: &mut Request) -> Result<(), FileError> {
        if !self.0.is_empty() {
            let body = request.body.as_ref().and_then(|body| body.with_uploads(self.0));
            request.body = Some(body.ok_or(FileError::Misplaced)?);
        }
        Ok(())
    }
}

/// What a reference names, and a file name for it.
fn open(
    fields: &mut Map<String, Value>,
    folder: &Folder,
    context: &Context,
) -> Result<(UploadSource, String), FileError> {
    match ["path", "handle", "base64", "text"].map(|name| fields.shift_remove(name)) {
        [Some(Value::String(path)), None, None, None] => {
            let name = path.rsplit('/').next().unwrap_or_default().to_owned();
            Ok((UploadSource::File(Arc::new(folder.open(&path)?)), name))
        }
        [None, Some(Value::String(handle)), None, None] => {
            let body = context.generation.shaper().whole(context.kept_owner().as_str(), handle.trim());
            let (body, mut memory) = (body.ok_or(FileError::UnknownHandle)?, context.memory.empty());
            memory.try_grow_to(body.size())?;
            let (data, media_type) = content(&body);
            if data.is_empty() {
                return Err(FileError::EmptyHandle);
            }
            let name = format!("result.{}", files::usual_extension(&media_type).unwrap_or("bin"));
            Ok((UploadSource::Kept { handle: handle.trim().to_owned(), data: memory.attach(data) }, name))
        }
        _ => Err(FileError::Ambiguous),
    }
}

/// Streams a binary reply to disk where it is too large for a model.
pub fn large_binaries(context: &Context) -> Option<Download> {
    let folder = context.folder()?;
    // The name that a service gives a file is read before any mask could be.
    let destination = (!context.masks().is_empty()).then(|| folder.download(UNNAMED));
    Some(binaries_to(folder, destination, context))
}

/// For `_save`. Text has to be read whole where it is masked, so only a binary reply is streamed then.
pub fn download_to(destination: &Destination, context: &Context) -> Option<Download> {
    if context.masks().is_empty() {
        return Some(Download::All(destination.clone()));
    }
    Some(binaries_to(context.folder()?, Some(destination.clone()), context))
}

fn binaries_to(folder: Folder, destination: Option<Destination>, context: &Context) -> Download {
    let config = context.generation.config();
    let threshold = config.result_budget_for(None).max(STREAMING_THRESHOLD).min(config.limits.reply_size);
    Download::LargeBinary { folder, destination, threshold, is_binary: reply::is_binary }
}

/// Saves a reply that had to be read whole: for a selection, by a workflow, or as a kept result.
pub async fn save_selected(
    mut reply: Reply,
    selection: Option<Selection>,
    destination: Destination,
    context: &Context,
) -> Result<Reply, CallError> {
    if let Some(selection) = selection.filter(|_| reply.body != Body::Empty) {
        reply.body = reply
            .body
            .selected(&selection, &reply.headers, &context.memory)
            .await
            .map_err(CallError::SelectionFailed)?;
    }
    save(reply, destination, context.generation.secrets()).await.map_err(CallError::Unsaved)
}

/// The same reply, with the file's path, size and type for its body.
async fn save(reply: Reply, destination: Destination, secrets: &Secrets) -> Result<Reply, SaveError> {
    let (data, media_type) = content(&reply.body);
    let for_writer = secrets.clone();
    let writing = tokio::task::spawn_blocking(move || destination.write(&data[..], &for_writer));
    let saved = writing.await.map_err(|error| SaveError::Write(error.into()))??;
    Ok(receipt(reply, &saved, &media_type, secrets))
}

/// Saves a binary reply that is past the budget, though too small to have been streamed.
pub async fn save_if_oversize(mut reply: Reply, context: &Context) -> Reply {
    let (generation, secrets) = (&context.generation, context.generation.secrets());
    let (Body::File(file), Some(folder)) = (&reply.body, context.folder()) else { return reply };
    let Ok(url) = file.uri.parse() else { return reply };
    if reply.is_error() || generation.shaper().takes_whole(&reply) {
        return reply;
    }
    let destination = folder.download(&files::download_name(&reply.headers, &url, secrets));
    match save(reply.clone(), destination, secrets).await {
        Ok(mut saved) => {
            if let Some(way) = generation.shaper().offer_picture(reply.body, context.kept_owner().as_str()) {
                saved.note(way);
            }
            saved
        }
        Err(error) => {
            reply.note(format!("It was not saved: {error}."));
            reply
        }
    }
}

/// For a reply whose body was streamed into a file.
pub fn streamed(reply: Reply, saved: &Saved, secrets: &Secrets) -> Reply {
    let media_type = declared_type(&reply.headers).unwrap_or(BYTES).to_owned();
    receipt(reply, saved, &media_type, secrets)
}

fn declared_type(headers: &HeaderMap) -> Option<&str> {
    Some(media_type::essence(headers.get(CONTENT_TYPE)?.to_str().ok()?)).filter(|it| media_type::is_well_formed(it))
}

fn receipt(reply: Reply, saved: &Saved, media_type: &str, secrets: &Secrets) -> Reply {
    tracing::debug!(bytes = saved.size, "saved the reply");
    let receipt = json!({"path": saved.path, "size": saved.size, "content_type": media_type});
    let mut reply = reply.with_body(Body::of_value(&receipt), secrets);
    reply.is_saved = true;
    if saved.is_redacted {
        reply.note("A credential was removed from the file, which may have damaged it.");
    }
    reply
}

/// A decoded body's bytes, and their media type.
fn content(body: &Body) -> (Bytes, String) {
    match body {
        Body::Empty => (Bytes::new(), BYTES.to_owned()),
        Body::Json(json) => (json.as_str().to_owned().into(), JSON.to_owned()),
        Body::Text(text) => (text.clone().into(), "text/plain".to_owned()),
        Body::File(file) => (file.data.clone(), file.media_type.clone()),
    }
}
