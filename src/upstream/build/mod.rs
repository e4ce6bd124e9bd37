//! A call's values into an HTTP request.
//!
//! No value can change another part of the request. It is escaped where its location allows, and refused otherwise.

mod body;
mod file;
mod headers;
mod multipart;
mod path;
mod query;
mod style;
#[cfg(test)]
mod tests;

use http::HeaderMap;
use http::header::{ACCEPT, CONTENT_TYPE};
use url::Url;

pub use self::style::Escape;
use super::Request;
use super::servers::{Base, ServerError};
use crate::catalog::{Format, Values};
use crate::openapi::Operation;

/// `http::Uri` holds no more, and a credential may yet be added.
const MAX_URL_LENGTH: usize = 60_000;

/// The most bytes that a value's names may take once each is written out for every item under it.
const MAX_NAME_BYTES: usize = 16 << 20;

/// Why no request was made, written for the model.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum BuildError {
    #[error("`{name}` {error}")]
    Value { name: String, error: ValueError },
    #[error("the URL would be {0} bytes long, over the limit of {MAX_URL_LENGTH}; send less in one call")]
    TooLong(usize),
    #[error("the description's path makes no URL: {0}")]
    Url(#[from] url::ParseError),
    #[error(transparent)]
    Server(#[from] ServerError),
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ValueError {
    #[error("is part of the path, and has to be given")]
    Missing,
    #[error("is part of the path, and cannot be empty")]
    Empty,
    #[error("is part of the path, and cannot end with `/` or hold `//`")]
    EmptySegment,
    #[error("is part of the path, and cannot have `.` or `..` as a segment")]
    DotSegment,
    #[error("cannot hold {0:?}, which separates its items when it is sent")]
    HoldsDelimiter(char),
    #[error("cannot change `{0}`, which the address fixes; leave that out")]
    Fixed(String),
    #[error("goes in a header, and cannot hold a line break or another control character")]
    Control,
    #[error("is not a header that an argument can set; leave it out")]
    NotAHeader,
    #[error("has too many items: their names would pass the limit of {MAX_NAME_BYTES} bytes; send less in one call")]
    TooMany,
    #[error("is sent as a form, and has to be an object")]
    NotAnObject,
    #[error("is a file, and needs either `base64` or `text`")]
    NotAFile,
    #[error("has a `base64` that is not valid base64; give plain text as `text`")]
    NotBase64,
    #[error("has characters that the service's charset, {0}, cannot hold")]
    Charset(String),
}

impl ValueError {
    fn of(self, name: &str) -> BuildError {
        BuildError::Value { name: name.to_owned(), error: self }
    }
}

pub fn request(base: &Base, operation: &Operation, values: &Values) -> Result<Request, BuildError> {
    check_name_size(values)?;
    let mut url = String::with_capacity(base.prefix().len() + operation.path.len() + 64);
    url.push_str(base.prefix());
    path::write(&mut url, &operation.template, &values.parameters)?;
    query::write(&mut url, base.url().query(), &operation.template, values)?;
    if url.len() > MAX_URL_LENGTH {
        return Err(BuildError::TooLong(url.len()));
    }

    let mut headers = HeaderMap::new();
    headers.insert(ACCEPT, headers::accept(&operation.produces));
    headers::write(&mut headers, &values.parameters)?;
    let mut body = None;
    if let Some(payload) = &values.body {
        let (media_type, bytes) = body::encode(payload)?;
        // An argument may name the type, but it cannot know the boundary.
        if payload.format == Format::Multipart || !headers.contains_key(CONTENT_TYPE) {
            headers.insert(CONTENT_TYPE, media_type);
        }
        body = Some(bytes.into());
    }
    Ok(Request { method: operation.method.clone(), url: Url::parse(&url)?, headers, body })
}

/// A form repeats a name for each item, so a long key over a long list would turn a small call into gigabytes.
fn check_name_size(values: &Values) -> Result<(), BuildError> {
    let form = values.body.iter().filter(|payload| matches!(payload.format, Format::Form | Format::Multipart));
    let parameters = values.parameters.iter().map(|(parameter, value)| (parameter.name.as_str(), value));
    let parameters = parameters.chain(values.raw_query.iter().map(|(name, value)| (name.as_str(), value)));
    let mut all = parameters.chain(form.map(|payload| (body::NAME, &payload.value)));
    let too_many = all.find(|(name, value)| style::size_of_names(name.len(), value) > MAX_NAME_BYTES);
    too_many.map_or(Ok(()), |(name, _)| Err(ValueError::TooMany.of(name)))
}
