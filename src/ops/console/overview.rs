//! What is served, what it costs in context, what went wrong in loading it, and how a client reaches it.

use std::borrow::Cow;

use axum::extract::State;
use axum::response::Response;
use http::Uri;
use serde::Serialize;

use crate::call::{Context, Generation};
use crate::ops::desktop::DesktopClient;
use crate::ops::{json, parameter};
use crate::transport::Gateway;

/// For Claude Desktop, whose file cannot name a URL.
const BY_INSTALL: &str = "# It starts a server of its own, and this writes the entry.\n\
    # In place of SPEC, give the description and flags of `serve`.\n\
    tollbridge install claude-desktop SPEC";

#[derive(Serialize)]
struct Overview<'a> {
    version: &'static str,
    apis: Vec<&'a str>,
    tool_bytes: usize,
    /// What a client is given, which in search mode is not the tools themselves.
    listed: usize,
    listed_bytes: usize,
    searched: bool,
    findings: Vec<Finding<'a>>,
    needs_token: bool,
    entries: Vec<Entry>,
}

#[derive(Serialize)]
struct Finding<'a> {
    severity: &'static str,
    place: Cow<'a, str>,
    message: Cow<'a, str>,
}

#[derive(Serialize)]
struct Entry {
    client: &'static str,
    place: &'static str,
    text: String,
}

/// `url` is the address of `/mcp`, which behind a proxy only the browser knows.
pub async fn show(State(gateway): State<Gateway>, uri: Uri) -> Response {
    let generation = gateway.generation();
    let (config, catalog, secrets) = (generation.config(), generation.catalog(), generation.secrets());
    let listed = Context::admin(generation.clone()).listing().definitions;
    let mut findings: Vec<_> = generation.findings().collect();
    findings.sort_by_key(|finding| finding.severity);
    let findings = findings.into_iter().map(|finding| Finding {
        severity: finding.severity.as_str(),
        place: secrets.scrub(&finding.place),
        message: secrets.scrub(&finding.message),
    });
    let titles = generation
        .apis()
        .iter()
        .map(|api| if api.description.title.is_empty() { &api.settings.name } else { &api.description.title });
    let url = parameter(&uri, "url").unwrap_or_default();
    json(&Overview {
        version: env!("CARGO_PKG_VERSION"),
        apis: titles.map(String::as_str).collect(),
        tool_bytes: catalog.tools.iter().map(|tool| tool.definition.size()).sum(),
        listed: listed.len(),
        listed_bytes: listed.iter().map(|definition| definition.size()).sum(),
        searched: generation.is_searched(),
        findings: findings.collect(),
        needs_token: config.has_identity(),
        entries: DesktopClient::ALL.into_iter().map(|client| entry(client, &generation, &url)).collect(),
    })
}

fn entry(client: DesktopClient, generation: &Generation, url: &str) -> Entry {
    let config = &generation.config();
    let name = config.apis.keys().next().filter(|_| config.apis.len() == 1).map_or("tollbridge", String::as_str);
    let text =
        client.http_entry(url, config.has_identity()).map_or(BY_INSTALL.into(), |entry| client.snippet(name, &entry));
    Entry { client: client.title(), place: client.file(), text }
}
