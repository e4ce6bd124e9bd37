//! The page and what it loads.

use axum::extract::{NestedPath, Request};
use axum::response::{IntoResponse, Response};
use http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use http::{StatusCode, Uri};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::ops::last_segment;

/// A reply's picture or sound is shown from a `data:` URL.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' data:; \
    media-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";
const UNSAFE_IN_A_LINK: &AsciiSet = &NON_ALPHANUMERIC.remove(b'%').remove(b'-').remove(b'_').remove(b'.').remove(b'~');

macro_rules! files {
    ($($name:literal),+ $(,)?) => {
        &[$(($name, include_str!(concat!("page/", $name)))),+]
    };
}

const SCRIPTS: &[(&str, &str)] = files![
    "calls.js",
    "dom.js",
    "form.js",
    "format.js",
    "inputs.js",
    "json.js",
    "main.js",
    "overview.js",
    "runner.js",
    "script.js",
    "server.js",
    "sessions.js",
    "tools.js",
    "trial.js",
];

/// Its links are relative, so that they hold behind a proxy that strips a part of the path.
pub async fn page(request: Request) -> Response {
    // The root of a nested router is reached at the very path that it is nested at.
    let mount = request.extensions().get::<NestedPath>().filter(|_| request.uri().path() == "/");
    let files = match last_segment(mount.map_or(request.uri().path(), NestedPath::as_str)) {
        "" => "admin/console".to_owned(),
        prefix => format!("{}/admin/console", utf8_percent_encode(prefix, UNSAFE_IN_A_LINK)),
    };
    served("text/html; charset=utf-8", include_str!("page/index.html").replace("{{files}}", &files))
}

pub async fn file(uri: Uri) -> Response {
    match last_segment(uri.path()) {
        "icon.svg" => served("image/svg+xml", include_str!("page/icon.svg")),
        "style.css" => served("text/css; charset=utf-8", include_str!("page/style.css")),
        name => match SCRIPTS.iter().find(|(known, _)| *known == name) {
            Some((_, script)) => served("text/javascript; charset=utf-8", *script),
            None => StatusCode::NOT_FOUND.into_response(),
        },
    }
}

fn served(media_type: &'static str, content: impl IntoResponse) -> Response {
    let headers = [
        (CONTENT_TYPE, media_type),
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (CACHE_CONTROL, "no-cache"),
    ];
    (headers, content).into_response()
}
