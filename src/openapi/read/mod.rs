//! Reads a description of any version into the one model.

mod body;
mod operation;
mod parameters;
mod security;

use std::fmt::Display;
use std::sync::Arc;

use foldhash::HashMap;
use indexmap::IndexMap;

use super::document::{Member, Node, NodeId};
use super::error::NotOpenApi;
use super::quirks::html;
use super::references::Files;
use super::schema::Usage;
use super::{
    Description, Expansion, ExpansionError, Finding, Meter, Operation, Parameter, Requirement, Schema, Server,
    Severity, Tag,
};
use crate::system::cores;

/// In a longer server URL the variables are not filled in, since their values could multiply.
const MAX_SERVER_LENGTH: usize = 8 << 10;

pub fn recognise(root: Node<'_>) -> Result<(), NotOpenApi> {
    const TELLING_KEYS: [(&str, NotOpenApi); 8] = [
        ("item", NotOpenApi::Postman),
        ("collection", NotOpenApi::Postman),
        ("swaggerVersion", NotOpenApi::Swagger1),
        ("asyncapi", NotOpenApi::AsyncApi),
        ("arazzo", NotOpenApi::Arazzo),
        ("overlay", NotOpenApi::Overlay),
        ("apis", NotOpenApi::Configuration),
        ("tools", NotOpenApi::Mapping),
    ];
    match TELLING_KEYS.iter().find(|(key, _)| root.get(key).is_some()) {
        _ if root.pick(["openapi", "swagger", "paths"]).iter().any(Option::is_some) => Ok(()),
        Some((_, what)) => Err(*what),
        None if root.is_null() => Err(NotOpenApi::Empty),
        None => Err(NotOpenApi::Unknown),
    }
}

pub fn description(files: &Arc<Files>, expansion: &Expansion) -> Result<Description, ExpansionError> {
    let meter = Meter::unlimited();
    let Some(root) = files.node(NodeId::ROOT, &meter) else { return Ok(Description::default()) };
    let [openapi, swagger, definitions, security] = root.pick(["openapi", "swagger", "definitions", "security"]);
    let [consumes, produces] = root.pick(["consumes", "produces"]).map(Member::texts);
    let is_swagger = openapi.is_none() && swagger.or(definitions).is_some();
    let globals = Globals {
        is_swagger,
        is_3_0: openapi.text().starts_with("3.0"),
        consumes,
        produces,
        security: security.map(security::requirements),
    };
    let mut cache = HashMap::default();
    let mut reader = Reader::new(files, &globals, &mut cache);
    reader.check_version(openapi.or(swagger));
    let [info, tags] = root.pick(["info", "tags"]).map(|node| reader.follow(node));
    let [title, summary, about] = info.map(|info| info.pick(["title", "summary", "description"])).unwrap_or_default();
    let tags =
        tags.each_item().map(|tag| Tag { name: tag.get("name").text(), description: plain(tag.get("description")) });
    let (mut servers, schemes) = (reader.servers(root.get("servers")), reader.schemes(root));
    servers.extend(swagger_server(root).filter(|_| servers.is_empty()));
    reader.report("the description");
    let operations = reader.operations(root, expansion)?;
    let (title, about, tags, findings) = (plain(title), plain(about.or(summary)), tags.collect(), reader.findings);
    Ok(Description { title, about, servers, schemes, tags, operations, findings, ..Description::default() })
}

fn plain(text: Option<Node<'_>>) -> String {
    let text = text.text();
    html::strip(&text).unwrap_or(text)
}

/// What the top of a description says for all its operations.
struct Globals {
    is_swagger: bool,
    is_3_0: bool,
    consumes: Vec<String>,
    produces: Vec<String>,
    security: Option<Arc<[Requirement]>>,
}

/// Parameters that have been read, since hundreds of operations refer to the same few.
type ParameterCache = HashMap<NodeId, Arc<Parameter>>;

struct Reader<'a> {
    files: &'a Arc<Files>,
    globals: &'a Globals,
    cache: &'a mut ParameterCache,
    /// Warnings on the part being read. `report` turns them into findings under that part's name.
    warnings: Vec<String>,
    findings: Vec<Finding>,
}

impl<'a> Reader<'a> {
    fn new(files: &'a Arc<Files>, globals: &'a Globals, cache: &'a mut ParameterCache) -> Self {
        Self { files, globals, cache, warnings: Vec::new(), findings: Vec::new() }
    }

    fn check_version(&mut self, version: Option<Node<'_>>) {
        let version = version.text();
        if !["2", "3.0", "3.1", "3.2"].iter().any(|known| format!("{version}.0").starts_with(known)) {
            let taken = if self.globals.is_swagger { "Swagger 2.0" } else { "OpenAPI 3" };
            self.warnings.push(format!("its version is `{version}`, which is unknown; it is read as {taken}"));
        }
    }

    fn operations(&mut self, root: Node<'a>, expansion: &Expansion) -> Result<Vec<Arc<Operation>>, ExpansionError> {
        let size = |(operations, findings): &(Vec<Arc<Operation>>, Vec<Finding>)| {
            operations.iter().map(|operation| operation.size()).chain(findings.iter().map(Finding::size)).sum()
        };
        let (items, files, globals) = (Vec::from_iter(self.paths(root)), self.files, self.globals);
        let shares = cores::share(&items, |items| {
            let mut cache = HashMap::default();
            let read = items.iter().map(|(path, id)| {
                let read_item = |meter: &Meter| {
                    let mut reader = Reader::new(files, globals, &mut cache);
                    let operations = files.node(*id, meter).map(|item| reader.path_item(path, item));
                    (operations.unwrap_or_default(), reader.findings)
                };
                expansion.make(read_item, size)
            });
            read.collect::<Vec<_>>()
        });
        let mut all = Vec::new();
        for item in shares.into_iter().flatten() {
            let (operations, findings) = item?;
            all.extend(operations);
            self.findings.extend(findings);
        }
        Ok(all)
    }

    fn servers(&mut self, list: Option<Node<'a>>) -> Vec<Server> {
        let mut servers = Vec::new();
        for written in self.follow(list).each_item() {
            let server = self.follow(Some(written)).and_then(server);
            servers.extend(server.filter(|server| !servers.contains(server)));
        }
        servers
    }

    /// Of two items for one path the last counts, as in most readers.
    fn paths(&mut self, root: Node<'a>) -> IndexMap<String, NodeId> {
        // Azure's descriptions keep the paths that have a query apart.
        let lists = root.pick(["paths", "x-ms-paths"]).map(|paths| self.follow(paths));
        self.report("paths");
        let mut items = IndexMap::new();
        for (path, item) in lists.into_iter().flat_map(Member::each_entry).filter(|(path, _)| !path.starts_with("x-")) {
            if items.insert(path.to_string(), item.id).is_some() {
                self.findings.push(Finding::warning(path, "the path is listed twice, and only the last is served"));
            }
        }
        items
    }

    /// Follows references. One that does not resolve gives a warning, and counts as absent.
    fn follow(&mut self, node: Option<Node<'a>>) -> Option<Node<'a>> {
        self.files.follow(node?).map_err(|error| self.warnings.push(error.to_string())).ok()
    }

    fn schema(&self, node: Option<Node<'_>>, usage: Usage) -> Option<Schema> {
        node.map(|node| Schema::at(self.files, node, usage))
    }

    fn report(&mut self, place: &str) {
        self.findings.extend(self.warnings.drain(..).map(|warning| Finding::warning(place, warning)));
    }

    fn skip(&mut self, place: &str, reason: &impl Display) {
        self.warnings.clear();
        self.findings.push(Finding::new(Severity::Error, place, format!("it is not served: {reason}")));
    }
}

fn server(node: Node<'_>) -> Option<Server> {
    let mut url = node.get("url").unwrap_or(node).as_str()?.trim().to_owned();
    for (name, variable) in node.get("variables").each_entry() {
        let [default, choices] = variable.pick(["default", "enum"]);
        let value = default.or_else(|| choices?.items().next()).and_then(Node::as_text);
        if let Some(value) = value.filter(|value| url.len() + value.len() <= MAX_SERVER_LENGTH) {
            // A value that names further variables could make the URL grow without end.
            url = url.replace(&format!("{{{name}}}"), &value.replace('{', "%7B"));
        }
    }
    Some(Server(url))
}

fn swagger_server(root: Node<'_>) -> Option<Server> {
    let [host, base_path] = root.pick(["host", "basePath"]).map(Member::text);
    let (host, base_path) = (host.trim().trim_end_matches('/'), base_path.trim().trim_start_matches('/'));
    let schemes = root.get("schemes").texts();
    let scheme =
        ["https", "http"].into_iter().find(|scheme| schemes.iter().any(|listed| listed.eq_ignore_ascii_case(scheme)));
    Some(Server(match (host, scheme) {
        ("", _) if base_path.is_empty() => return None,
        ("", _) => format!("/{base_path}"),
        _ if host.contains("://") => format!("{host}/{base_path}"),
        (_, Some(scheme)) => format!("{scheme}://{host}/{base_path}"),
        (_, None) => format!("//{host}/{base_path}"),
    }))
}
