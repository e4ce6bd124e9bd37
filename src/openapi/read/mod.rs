//! Reads a description of any version into the one model.

mod body;
mod operation;
mod parameters;
mod security;
mod servers;

use std::sync::Arc;

use foldhash::HashMap;
use indexmap::IndexMap;

use super::document::{Member, Node, Place};
use super::files::Files;
use super::{Description, Expansion, Finding, Multiplied, Operation, Parameter, Requirement, Schema, Severity, Tag};
use crate::system::cores;

/// Says what a document is, if it is no description.
pub fn recognise(root: Node<'_>) -> Result<(), &'static str> {
    const OTHERS: [(&str, &str); 7] = [
        ("item", "this is a Postman collection, not an OpenAPI description; convert it to OpenAPI first"),
        ("collection", "this is a Postman collection, not an OpenAPI description; convert it to OpenAPI first"),
        ("swaggerVersion", "this is Swagger 1; convert it to Swagger 2.0 or OpenAPI 3 first"),
        ("asyncapi", "this is an AsyncAPI description, and tollbridge reads OpenAPI"),
        ("arazzo", "this is an Arazzo workflow; give it with -m, beside the description that it uses"),
        ("overlay", "this is an overlay; give it with --overlay, beside the description that it mends"),
        ("apis", "this looks like a tollbridge configuration; give it with -c"),
    ];
    if root.pick(["openapi", "swagger", "paths"]).iter().any(Option::is_some) {
        return Ok(());
    }
    Err(match OTHERS.iter().find(|(key, _)| root.get(key).is_some()) {
        Some((_, what)) => what,
        None if root.is_null() => "the file is empty, where an OpenAPI description should be",
        None if root.get("tools").is_some() => "this looks like a mapping file; give it with -m",
        None => "this is not an OpenAPI description: it has no `openapi`, `swagger` or `paths` key",
    })
}

pub fn description(files: &Arc<Files>, expansion: &Expansion) -> Result<Description, Multiplied> {
    let Some(root) = files.root_of(0) else { return Ok(Description::default()) };
    let [openapi, swagger, definitions, security] = root.pick(["openapi", "swagger", "definitions", "security"]);
    let [consumes, produces] = root.pick(["consumes", "produces"]).map(Member::texts);
    let mut reader = Reader {
        files,
        is_swagger: openapi.is_none() && swagger.or(definitions).is_some(),
        consumes,
        produces,
        security: security.map(security::requirements),
        shared: HashMap::default(),
        remarks: Vec::new(),
        findings: Vec::new(),
    };
    reader.check_version(openapi.or(swagger));
    let [info, tags] = root.pick(["info", "tags"]).map(|node| reader.follow(node));
    let [title, summary, about] = info.map(|info| info.pick(["title", "summary", "description"])).unwrap_or_default();
    let tags =
        tags.each_item().map(|tag| Tag { name: tag.get("name").text(), description: tag.get("description").text() });
    let (servers, schemes) = (reader.root_servers(root), reader.schemes(root));
    reader.report("the description");
    let operations = reader.operations(root, expansion)?;
    let (title, about, tags) = (title.text(), about.or(summary).text(), tags.collect());
    Ok(Description {
        title,
        about,
        servers,
        schemes,
        tags,
        operations,
        findings: reader.findings,
        ..Description::default()
    })
}

#[derive(Clone)]
struct Reader<'a> {
    files: &'a Arc<Files>,
    is_swagger: bool,
    /// The description's defaults for its operations.
    consumes: Vec<String>,
    produces: Vec<String>,
    security: Option<Arc<[Requirement]>>,
    /// Parameters by their place, since hundreds of operations refer to the same few.
    shared: HashMap<Place, Arc<Parameter>>,
    /// Warnings on the part being read, which do not know its name yet.
    remarks: Vec<String>,
    findings: Vec<Finding>,
}

impl<'a> Reader<'a> {
    fn check_version(&mut self, version: Option<Node<'_>>) {
        let version = version.text();
        if !["2", "3.0", "3.1", "3.2"].iter().any(|known| format!("{version}.0").starts_with(known)) {
            let taken = if self.is_swagger { "Swagger 2.0" } else { "OpenAPI 3" };
            self.remarks.push(format!("its version is `{version}`, which is unknown; it is read as {taken}"));
        }
    }

    fn operations(&mut self, root: Node<'a>, expansion: &Expansion) -> Result<Vec<Arc<Operation>>, Multiplied> {
        let size = |(operations, findings): &(Vec<Arc<Operation>>, Vec<Finding>)| {
            operations.iter().map(|operation| operation.size()).chain(findings.iter().map(Finding::size)).sum()
        };
        let items = Vec::from_iter(self.paths(root));
        let shares = cores::share(&items, |items| {
            let mut reader = Self { findings: Vec::new(), ..self.clone() };
            let read = items.iter().map(|(path, item)| {
                expansion.make(|| (reader.path_item(path, *item), std::mem::take(&mut reader.findings)), size)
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

    /// Of two items for one path the last counts, as in most readers.
    fn paths(&mut self, root: Node<'a>) -> IndexMap<String, Node<'a>> {
        // Azure's descriptions keep the paths that have a query apart.
        let lists = root.pick(["paths", "x-ms-paths"]).map(|paths| self.follow(paths));
        self.report("paths");
        let mut items = IndexMap::new();
        for (path, item) in lists.into_iter().flat_map(Member::each_entry).filter(|(path, _)| !path.starts_with("x-")) {
            if items.insert(path.to_string(), item).is_some() {
                self.findings.push(Finding::warning(path, "the path is listed twice, and only the last is served"));
            }
        }
        items
    }

    /// What `node` stands for. A reference that leads nowhere is remarked on, and counts as absent.
    fn follow(&mut self, node: Option<Node<'a>>) -> Option<Node<'a>> {
        self.files.follow(node?).map_err(|fault| self.remarks.push(fault)).ok()
    }

    fn schema(&self, node: Option<Node<'_>>) -> Option<Schema> {
        node.map(|node| Schema::at(self.files, node))
    }

    fn report(&mut self, place: &str) {
        self.findings.extend(self.remarks.drain(..).map(|remark| Finding::warning(place, remark)));
    }

    fn skip(&mut self, place: &str, reason: &str) {
        self.remarks.clear();
        self.findings.push(Finding::new(Severity::Error, place, format!("it is not served: {reason}")));
    }
}
