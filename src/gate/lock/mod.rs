//! The lock: what an operator has reviewed of each tool, so that a description cannot change it unseen.
//!
//! It is JSON, which unlike YAML cannot be cut short and still be valid.

mod change;
mod reads;

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

pub use self::change::{Change, ChangeKind};
pub use self::reads::KnownReads;
use super::fingerprint;
use crate::catalog::{Catalog, Definition, Endpoint, Resource, Tool, Workflow};
use crate::config::{ApiId, Config, Effect, FileError, ToolAttributes, file};
use crate::openapi::Description;

const VERSION: u64 = 1;
const MAX_FILE_SIZE: u64 = 256 << 20;
/// In bytes. One for an argument only tells a reviewer where to look, and the tool's own covers the same.
const DIGEST_SIZE: usize = 32;
const ARGUMENT_DIGEST_SIZE: usize = 4;

#[derive(Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Lock {
    version: u64,
    tools: BTreeMap<String, Entry>,
    /// By URI. Only those that send requests.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    resources: BTreeMap<String, Entry>,
    /// What a description says of its API as a whole, which clients get as instructions.
    introductions: BTreeMap<String, Introduction>,
}

#[derive(PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Introduction {
    title: String,
    text: String,
    /// The texts of those tags that have one.
    tags: BTreeMap<String, String>,
}

#[derive(PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    method: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    path: Option<String>,
    /// `METHOD /path` of each step, where there are several.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    steps: Vec<String>,
    effect: Effect,
    /// Selectors go by them, so a lost tag can lift a guard.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    tags: Vec<String>,
    /// What the model reads, for the reviewer to read too.
    description: String,
    /// A digest of each one's schema and place in the request.
    arguments: BTreeMap<String, String>,
    digest: String,
}

impl Lock {
    /// Of all that is served. `introduced` has the APIs whose introductions are.
    pub fn of<'a>(
        config: &Config,
        catalog: &Catalog,
        introduced: impl Iterator<Item = (ApiId, &'a Description)>,
    ) -> Self {
        let introductions = introduced.map(|(api, it)| (Self::introduction_name(config, api), Introduction::of(it)));
        let tools = catalog.tools.iter().map(|tool| (tool.definition.name.clone(), Entry::of_tool(tool)));
        let resources = catalog.mappings.resources.iter().filter(|resource| resource.is_served(config));
        let resources = resources.filter_map(|it| Some((it.uri.text.clone(), Entry::of_resource(it, it.workflow()?))));
        Self {
            version: VERSION,
            tools: tools.collect(),
            resources: resources.collect(),
            introductions: introductions.collect(),
        }
    }

    /// No tool can have this name. An only API's own name is left out, since it may come from a file's.
    pub fn introduction_name(config: &Config, api: ApiId) -> String {
        let of = if config.apis.len() > 1 { format!(" of {}", config.api(api).name) } else { String::new() };
        format!("(introduction{of})")
    }

    pub fn read(path: &Path) -> Result<Self, FileError> {
        let fault = |message| FileError::new(path, None, message);
        let bytes = file::read_up_to(path, MAX_FILE_SIZE)
            .map_err(|error| fault(format!("the lock cannot be read: {error}; `tollbridge lock` writes it")))?
            .ok_or_else(|| fault(format!("the lock is larger than the limit of {} MiB", MAX_FILE_SIZE >> 20)))?;
        Self::parse(&file::decode(bytes, &path.display()).map_err(|error| fault(error.to_string()))?, path)
    }

    /// `path` only names the text in errors.
    pub fn parse(text: &str, path: &Path) -> Result<Self, FileError> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u64,
        }

        let damaged = |error: serde_json::Error| {
            let cause = error.to_string();
            let cause = cause.rsplit_once(" at line ").map_or(cause.as_str(), |(cause, _)| cause);
            let cause = if error.is_eof() { "it is cut short" } else { cause };
            let message =
                format!("this is no whole lock: {cause}; restore it, or write it anew with `tollbridge lock`");
            FileError { path: path.to_owned(), position: Some((error.line() as u64, error.column() as u64)), message }
        };
        match serde_json::from_str(text).map_err(damaged)? {
            Versioned { version: VERSION } => serde_json::from_str(text).map_err(damaged),
            Versioned { version } => {
                let message =
                    format!("the lock has version {version}, and needs a newer tollbridge; this reads {VERSION}");
                Err(FileError::new(path, None, message))
            }
        }
    }

    /// Sorted, and with one fact on each line.
    pub fn text(&self) -> String {
        // Nothing in a lock can fail to serialise.
        serde_json::to_string_pretty(self).unwrap_or_default() + "\n"
    }

    pub fn tool_count(&self) -> usize {
        self.tools.len()
    }
}

impl Introduction {
    fn of(Description { title, about, tags, .. }: &Description) -> Self {
        let tags = tags.iter().filter(|tag| !tag.description.is_empty());
        // Of two tags with one name, the first is shown.
        let tags = tags.rev().map(|tag| (tag.name.clone(), tag.description.clone())).collect();
        Self { title: title.clone(), text: about.clone(), tags }
    }
}

impl Entry {
    fn of_tool(tool: &Tool) -> Self {
        let Definition { title, description, output_schema, .. } = &*tool.definition;
        let steps = tool.workflow().into_iter().flat_map(Workflow::endpoints);
        let output = output_schema.as_ref().and_then(|schema| schema.get().parse::<Value>().ok());
        let (input, rest) = (tool.definition.input(), json!({"title": title, "output": output}));
        Self::new(&tool.attributes, description, input, rest, &steps.chain(tool.endpoint()).collect::<Vec<_>>())
    }

    fn of_resource(resource: &Resource, workflow: &Workflow) -> Self {
        let (description, steps) = (resource.description.as_deref().unwrap_or_default(), workflow.endpoints());
        Self::new(
            &resource.attributes,
            description,
            workflow.input_schema().clone(),
            Value::Null,
            &steps.collect::<Vec<_>>(),
        )
    }

    /// `rest` is what else a client is shown.
    fn new(attributes: &ToolAttributes, description: &str, mut input: Value, rest: Value, sent: &[&Endpoint]) -> Self {
        if let Some(Value::Array(required)) = input.get_mut("required") {
            required.sort_by(|one, other| one.as_str().cmp(&other.as_str()));
        }
        let requests: Vec<_> = sent.iter().map(|endpoint| request_of(endpoint)).collect();
        let argument = |(name, schema): (&String, &Value)| {
            let is_required = input["required"].as_array().is_some_and(|all| all.iter().any(|one| one == name));
            let places: Vec<_> = requests.iter().map(|request| &request["parameters"][name]).collect();
            (name.clone(), digest(json!([schema, is_required, places]), ARGUMENT_DIGEST_SIZE))
        };
        let arguments = input["properties"].as_object().into_iter().flatten().map(argument).collect();
        let mut tags = attributes.tags.clone();
        tags.sort_unstable();
        Self {
            method: attributes.method.as_ref().map(ToString::to_string),
            path: attributes.path.clone(),
            steps: sent.iter().filter(|_| sent.len() > 1).map(|endpoint| endpoint.operation.place()).collect(),
            effect: attributes.effect,
            tags,
            description: description.to_owned(),
            arguments,
            digest: digest(Value::from([description.into(), input, rest, requests.into()]), DIGEST_SIZE),
        }
    }
}

/// What decides where a request and its values go, and the names by which selectors know it.
fn request_of(endpoint: &Endpoint) -> Value {
    let operation = &endpoint.operation;
    let parameters = endpoint.arguments.iter().filter_map(|argument| {
        let parameter = argument.parameter()?;
        Some((argument.name.clone(), json!([parameter.location.as_str(), parameter.name, parameter.allow_reserved])))
    });
    let sorted = |mut texts: Vec<&str>| {
        texts.sort_unstable();
        Value::from(texts)
    };
    let contents = operation.body.iter().flat_map(|body| &body.contents);
    json!({
        "place": operation.place(),
        "effect": endpoint.attributes.effect,
        "tags": sorted(operation.tags.iter().map(String::as_str).collect()),
        "servers": operation.servers.iter().map(|server| &server.0).collect::<Vec<_>>(),
        "parameters": parameters.collect::<Map<_, _>>(),
        "media_types": sorted(contents.map(|content| content.media_type.as_str()).collect()),
    })
}

/// The order of keys makes no difference.
fn digest(mut value: Value, size: usize) -> String {
    value.sort_all_objects();
    fingerprint([value.to_string().as_bytes()]).iter().take(size).fold(String::new(), |mut hex, byte| {
        _ = write!(hex, "{byte:02x}");
        hex
    })
}
