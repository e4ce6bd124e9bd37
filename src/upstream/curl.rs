//! A request as a curl command for a POSIX shell, with its credentials masked.

use std::borrow::Cow;
use std::fmt::Write;

use http::header::{AUTHORIZATION, COOKIE};
use http::{HeaderMap, HeaderName, HeaderValue, Method};

use super::upload::Segment;
use super::{
    Authorization, CredentialField, CredentialLocation, Request, RequestBody, Upload, UploadEncoding, UploadSource,
    Upstream,
};
use crate::net::header::capitalised;
use crate::secrets::suggests_secret;

/// It needs no escaping in a URL, a cookie or a shell.
const MASK: &str = "REDACTED";

impl Upstream {
    /// What [`Upstream::send`] would send, but for the trace, `User-Agent` and `Accept-Encoding`.
    pub fn curl(&self, request: &Request, authorization: &Authorization) -> String {
        let mut request = request.clone();
        masked(authorization).add_fields_to(&mut request, &masked_headers(&self.api.headers));
        request.declare_empty_body();
        let mut first = String::from("curl");
        match (&request.method, &request.body) {
            (&Method::GET, None) => {}
            (&Method::HEAD, None) => first.push_str(" --head"),
            (method, _) => first.extend([" -X ", &quoted(method.as_str())]),
        }
        if request.url.as_str().contains(['[', '{']) {
            first.push_str(" --globoff");
        }
        let mut lines = vec![format!("{first} {}", quoted(request.url.as_str()))];

        let (api, tls) = (&self.api, &self.api.tls);
        for (flag, path) in
            [("--unix-socket", &api.socket), ("--cacert", &tls.ca), ("--cert", &tls.cert), ("--key", &tls.key)]
        {
            lines.extend(path.iter().map(|path| format!("{flag} {}", quoted(&path.to_string_lossy()))));
        }
        for (name, value) in &request.headers {
            let value = String::from_utf8_lossy(value.as_bytes());
            // To curl, `Name:` means that the header is left out.
            let separator = if value.is_empty() { ";" } else { ": " };
            lines.push(format!("-H {}", quoted(&format!("{}{separator}{value}", capitalised(name.as_str())))));
        }
        let printf =
            |bytes: &[u8]| format!("printf %b {}", quoted(&escaped(&authorization.secrets.scrub_bytes(bytes))));
        let input = match &request.body {
            None => None,
            Some(RequestBody::Whole(body)) => match str::from_utf8(&authorization.secrets.scrub_bytes(body)) {
                Ok(text) if text.chars().all(is_printable) => {
                    lines.push(format!("--data-raw {}", quoted(text)));
                    None
                }
                _ => Some(printf(body)),
            },
            Some(RequestBody::Streamed(body)) => {
                let segments = &body.segments;
                let commands = segments.iter().map(|segment| match segment {
                    Segment::Bytes(bytes) => printf(bytes) + "; ",
                    Segment::Upload(upload) => printed(upload) + "; ",
                });
                Some(format!("{{ {}}}", commands.collect::<String>()))
            }
        };
        if let Some(input) = input {
            lines[0].insert_str(0, &format!("{input} |\n"));
            lines.push("--data-binary @-".to_owned());
        }
        authorization.secrets.scrub(&lines.join(" \\\n  ")).into_owned()
    }
}

/// The command that prints a file as it is sent. A kept result is in no file, and stands under its handle.
fn printed(Upload { source, encoding }: &Upload) -> String {
    let path = match source {
        UploadSource::File(file) => file.location.to_string_lossy(),
        UploadSource::Kept { handle, .. } => handle.into(),
    };
    let command = match encoding {
        UploadEncoding::Raw => "cat",
        UploadEncoding::Base64 | UploadEncoding::FormBase64 => "base64",
    };
    let filter = match encoding {
        UploadEncoding::Raw => "",
        UploadEncoding::Base64 => r" | tr -d '\n'",
        UploadEncoding::FormBase64 => r" | sed 's/+/%2B/g' | tr -d '\n'",
    };
    format!("{command} < {}{filter}", quoted(&path))
}

fn masked(authorization: &Authorization) -> Authorization {
    let mask = |field: &CredentialField| {
        let value = match (&field.location, field.text().get(..field.prefix_length).unwrap_or_default()) {
            (CredentialLocation::Header(name), "") => masked_value(name, &field.value),
            (_, prefix) => format!("{prefix}{MASK}").try_into().unwrap_or(HeaderValue::from_static(MASK)),
        };
        CredentialField { value, ..field.clone() }
    };
    Authorization { fields: authorization.fields.iter().map(mask).collect(), ..Authorization::default() }
}

fn masked_headers(fixed: &HeaderMap) -> HeaderMap {
    let shown = |name: &HeaderName, value: &HeaderValue| {
        if suggests_secret(name.as_str()) { masked_value(name, value) } else { value.clone() }
    };
    fixed.iter().map(|(name, value)| (name.clone(), shown(name, value))).collect()
}

/// Keeps what helps in debugging and is no secret: the scheme of `Authorization`, and the names of cookies.
fn masked_value(name: &HeaderName, value: &HeaderValue) -> HeaderValue {
    let text = value.to_str().unwrap_or_default();
    let is_scheme = |word: &str| word.len() <= 12 && word.chars().all(|character| character.is_ascii_alphabetic());
    let masked = match text.split_once(' ') {
        _ if name == COOKIE => {
            let cookies = text.split(';').filter_map(|cookie| cookie.trim().split_once('='));
            cookies.map(|(name, _)| format!("{name}={MASK}")).collect::<Vec<_>>().join("; ")
        }
        Some((scheme, _)) if name == AUTHORIZATION && is_scheme(scheme) => format!("{scheme} {MASK}"),
        _ => MASK.to_owned(),
    };
    HeaderValue::try_from(masked).unwrap_or(HeaderValue::from_static(MASK))
}

fn quoted(text: &str) -> Cow<'_, str> {
    if !text.is_empty()
        && text.chars().all(|character| character.is_ascii_alphanumeric() || "-_./:".contains(character))
    {
        text.into()
    } else {
        format!("'{}'", text.replace('\'', r"'\''")).into()
    }
}

fn is_printable(character: char) -> bool {
    !character.is_control() || character == '\n'
}

/// Any bytes as text that `printf %b` turns back into them, and that a terminal only shows.
fn escaped(bytes: &[u8]) -> String {
    let mut text = String::new();
    for &byte in bytes {
        match byte {
            b'\\' => text.push_str(r"\\"),
            b'\r' => text.push_str(r"\r"),
            b'\n' | b' '..=b'~' => text.push(byte.into()),
            _ => drop(write!(text, "\\0{byte:03o}")),
        }
    }
    text
}
