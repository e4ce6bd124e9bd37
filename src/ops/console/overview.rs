//! What is served, what it costs in context, what went wrong in loading it, and how a client reaches it.

use std::borrow::Cow;

use axum::extract::State;
use axum::response::Response;
use http::Uri;
use serde::Serialize;

use crate::call::{Context, Generation, ScriptTool};
use crate::config::Config;
use crate::ops::desktop::{DesktopClient, Launch};
use crate::ops::{json, parameter};
use crate::transport::Gateway;

const RELAY_NOTE: &str =
    "This file cannot name a URL, so the entry starts mcp-remote, a relay from npm that needs Node.js.";
const TOKEN_NOTE: &str = "Put your token in place of YOUR-TOKEN.";

#[derive(Serialize)]
struct Overview<'a> {
    version: &'static str,
    apis: Vec<&'a str>,
    tool_bytes: usize,
    /// What a client is given, which in search mode is not the tools themselves.
    listed: usize,
    listed_bytes: usize,
    searched: bool,
    /// The tools for scripts that the operator is offered.
    script_tools: Vec<&'a str>,
    reload_failed: bool,
    /// How many tools the lock withholds. Each is among the findings too.
    withheld: usize,
    findings: Vec<Finding<'a>>,
    url: &'a str,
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
    note: Option<String>,
}

/// `url` is the address of `/mcp`, which behind a proxy only the browser knows.
pub async fn show(State(gateway): State<Gateway>, uri: Uri) -> Response {
    let generation = gateway.generation();
    let (config, catalog, secrets) = (generation.config(), generation.catalog(), generation.secrets());
    let listed = Context::admin(generation.clone()).listing().definitions;
    let names = listed.iter().map(|definition| definition.name.as_str());
    let reload_failures = generation.state().reload_failures.load_full();
    let mut findings: Vec<_> = reload_failures.iter().chain(generation.findings()).collect();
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
    // A client signs in only at the public URL, by whatever address the operator has come.
    let public_url = config.sign_in.as_ref().map(|sign_in| format!("{}/mcp", sign_in.base_url()));
    let url = public_url.or_else(|| parameter(&uri, "url")).unwrap_or_default();
    json(&Overview {
        version: env!("CARGO_PKG_VERSION"),
        apis: titles.map(String::as_str).collect(),
        tool_bytes: catalog.tools.iter().map(|tool| tool.definition.size()).sum(),
        listed: listed.len(),
        listed_bytes: listed.iter().map(|definition| definition.size()).sum(),
        searched: generation.is_searched(),
        script_tools: names.filter(|name| config.scripts && ScriptTool::named(name).is_some()).collect(),
        reload_failed: !reload_failures.is_empty(),
        withheld: generation.withheld().len(),
        findings: findings.collect(),
        url: &url,
        needs_token: needs_token(config),
        entries: DesktopClient::ALL.into_iter().map(|client| entry(client, &generation, &url)).collect(),
    })
}

/// With sign-in, a client gets its token by itself.
fn needs_token(config: &Config) -> bool {
    config.has_identity() && config.sign_in.is_none()
}

fn entry(client: DesktopClient, generation: &Generation, url: &str) -> Entry {
    let config = &generation.config();
    let name = config.apis.keys().next().filter(|_| config.apis.len() == 1).map_or("tollbridge", String::as_str);
    let needs_token = needs_token(config);
    let direct = client.http_entry(url, needs_token);
    let note =
        direct.is_none().then(|| if needs_token { format!("{RELAY_NOTE} {TOKEN_NOTE}") } else { RELAY_NOTE.into() });
    let entry = direct.unwrap_or_else(|| client.stdio_entry(&relay(url, needs_token)));
    Entry { client: client.title(), place: client.file(), text: client.snippet(name, &entry), note }
}

/// How a client that has only stdio reaches this server.
fn relay(url: &str, needs_token: bool) -> Launch {
    let mut args = vec!["-y", "mcp-remote", url];
    args.extend(url.starts_with("http:").then_some("--allow-http"));
    // The space after `Bearer` is in the variable, since some clients split an argument at one.
    args.extend(needs_token.then_some(["--header", "Authorization:${AUTHORIZATION}"]).into_iter().flatten());
    let env = needs_token.then(|| ("AUTHORIZATION".to_owned(), "Bearer YOUR-TOKEN".to_owned()));
    Launch {
        command: "npx".to_owned(),
        args: args.into_iter().map(str::to_owned).collect(),
        env: env.into_iter().collect(),
    }
}
