//! Compiles a mapping file.

mod format;
mod prompts_and_resources;
mod request;
mod reshape;
mod steps;

use std::time::Duration;

use serde_json::Value;

use self::format::ErrorRule;
pub use self::format::{Argument, File};
use super::input::InputSchema;
use super::scope::{Names, Scope};
use super::source::{At, SourceFile, YamlNode};
use super::template::{Template, Usage};
use super::{Flow, LoadContext, Mapping, Output, Plan, Signature, Step, Tool, ValueTemplate};
use crate::config::{FileError, Setting, yaml};
use crate::json::Selection;
use crate::text::nearest::unknown;

/// JSON Schema keywords whose value is a schema or a list of them.
const OF_SCHEMAS: &str = "items prefixItems contains additionalProperties propertyNames unevaluatedItems \
    unevaluatedProperties allOf anyOf oneOf not if then else contentSchema";
/// JSON Schema keywords whose value has a schema for each name.
const OF_NAMES: &str = "properties patternProperties dependentSchemas $defs definitions";
const OTHERS: &str = "type enum const required dependentRequired title description default examples example format \
    deprecated readOnly writeOnly nullable minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength \
    maxLength pattern minItems maxItems uniqueItems minContains maxContains minProperties maxProperties \
    contentEncoding contentMediaType $ref $schema $id $anchor $comment";

type Compiled<T> = Result<T, FileError>;

struct Compiler<'a> {
    source: &'a SourceFile,
    context: &'a LoadContext<'a>,
    /// The rule of the file, for requests that have no nearer one.
    error: Option<&'a ErrorRule>,
}

pub(super) fn compile(source: &SourceFile, context: &LoadContext<'_>) -> Compiled<Mapping> {
    let file: File = yaml::parse(&source.text, &source.path)?;
    if let Some(version) = file.version.as_ref().filter(|version| version.value != 1) {
        return Err(source.error(version, format!("this tollbridge reads mappings of version 1, not {version}")));
    }
    let compiler = Compiler { source, context, error: file.error.as_ref() };
    let mut mapping = Mapping::default();
    for (name, tool) in &file.tools {
        mapping.tools.push(compiler.tool(name, tool)?);
    }
    for (name, prompt) in &file.prompts {
        mapping.prompts.push(compiler.prompt(name, prompt, &mut mapping.files)?);
    }
    for (name, resource) in &file.resources {
        mapping.resources.push(compiler.resource(name, resource, &mut mapping.files)?);
    }
    Ok(mapping)
}

impl Compiler<'_> {
    fn tool(&self, name: &At<String>, tool: &format::Tool) -> Compiled<Tool> {
        self.check_name(name)?;
        let signature = tool.operation.as_ref().map(|operation| self.signature(operation)).transpose()?;
        let mut only = format::Step {
            id: name.clone(),
            operation: tool.operation.clone(),
            arguments: tool.arguments.clone(),
            request: tool.request.clone(),
            pages: tool.pages.clone(),
            ..format::Step::default()
        };
        let input = match (&signature, &tool.input, reshape::first_change(tool)) {
            (Some(signature), None, _) if tool.arguments.is_empty() => self.reshape(tool, signature, &mut only)?,
            (_, _, Some(change)) => {
                let message = "`fixed`, `defaults`, `rename`, `hide` and `describe` reshape the arguments of an \
                               `operation`, so they do not go with `input`, `arguments`, `request` or `steps`";
                return Err(self.source.error(change, message));
            }
            (_, Some(schema), _) => {
                self.check_keywords(schema)?;
                InputSchema::declared(self.source.value(schema))
                    .map_err(|message| self.source.error(schema, message))?
            }
            (_, None, _) => InputSchema::default(),
        };
        let mut names = Names::of_arguments(input.names());
        let steps = self.steps(&only, &tool.steps, tool.error.as_ref(), &mut names)?;
        if steps.is_empty() && tool.result.is_none() {
            return Err(self.source.error(name, format!("`{name}` needs an `operation`, a `request` or `steps`")));
        }
        let output = self.output(tool.result.as_ref(), &names, &steps)?;
        let timeout = tool.timeout.as_ref().map(|text| self.source.parse(text, Duration::parse)).transpose()?;
        let (title, description) = signature.map(|known| (known.title, known.description)).unwrap_or_default();
        Ok(Tool {
            name: name.value.clone(),
            place: self.source.place(name),
            // The operation's title would contradict a new description.
            title: tool.title.clone().or(title.filter(|_| tool.description.is_none())),
            description: tool.description.as_ref().map_or(description, |text| text.trim().to_owned()),
            tags: tool.tags.clone(),
            replaces: tool.operation.is_some() && !tool.keep,
            plan: Plan { timeout, ..Plan::of(Flow { defaults: input.defaults, steps, ..Flow::default() }, output) },
            input: Value::Object(input.schema),
        })
    }

    fn output(&self, result: Option<&At<format::Output>>, names: &Names, steps: &[Step]) -> Compiled<Output> {
        let Some(result) = result else { return Ok(Output::Reply(None)) };
        let names = names.with(if steps.is_empty() { &[] } else { &Scope::REPLY });
        match (&result.select, &result.template, &result.json) {
            (Some(select), None, None) if steps.is_empty() => {
                Err(self.source.error(select, "there is no reply to select from"))
            }
            (Some(select), None, None) => Selection::parse(select)
                .map(|selection| Output::Reply(Some(selection)))
                .map_err(|error| self.source.error(select, format!("`select` {error}"))),
            (None, Some(text), None) => self.template(text, &names).map(Output::Text),
            (None, None, Some(json)) => self.fill(json, &names, Usage::Shown).map(Output::Json),
            _ => Err(self.source.error(result, "a `result` has one of `select`, `template` and `json`")),
        }
    }

    /// JSON Schema ignores a keyword that it does not know. In a tool's `input`, such a key is a typo.
    fn check_keywords(&self, schema: &At<YamlNode>) -> Compiled<()> {
        let members = match &schema.value {
            YamlNode::Map(members) => members,
            YamlNode::List(schemas) => return schemas.iter().try_for_each(|schema| self.check_keywords(schema)),
            _ => return Ok(()),
        };
        for (key, node) in members {
            let is_in = |keywords: &str| keywords.split(' ').any(|keyword| keyword == key.value);
            match &node.value {
                YamlNode::Map(named) if is_in(OF_NAMES) => {
                    named.values().try_for_each(|one| self.check_keywords(one))?;
                }
                YamlNode::Text(dialect)
                    if key.value == "$schema" && !dialect.contains("json-schema.org/draft/2020-12/") =>
                {
                    return Err(self.source.error(
                        node,
                        "this dialect is not supported; write JSON Schema 2020-12, and leave `$schema` out",
                    ));
                }
                _ if is_in(OF_SCHEMAS) => self.check_keywords(node)?,
                _ if is_in(OF_NAMES) || is_in(OTHERS) || key.starts_with("x-") => {}
                _ => {
                    let known = [OF_SCHEMAS, OF_NAMES, OTHERS].into_iter().flat_map(|keywords| keywords.split(' '));
                    let message = format!("{}; arguments go under `properties`", unknown("keyword", key, known));
                    return Err(self.source.error(key, message));
                }
            }
        }
        Ok(())
    }

    fn signature(&self, operation: &At<String>) -> Compiled<Signature> {
        self.source.parse(operation, self.context.find)
    }

    fn template(&self, text: &At<String>, names: &Names) -> Compiled<Template> {
        self.source.parse(text, |text| Template::parse(text, names, Usage::Shown))
    }

    fn fill(&self, node: &At<YamlNode>, names: &Names, usage: Usage) -> Compiled<ValueTemplate> {
        ValueTemplate::of(node, self.source, &|text| Template::leaf(text, names, usage), &|_| None)
    }

    /// These are the characters that every client takes in a tool's name, and that a template can spell.
    fn check_name(&self, name: &At<String>) -> Compiled<()> {
        if !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte)) {
            return Ok(());
        }
        Err(self.source.error(name, format!("the name `{name}` may hold only letters, digits, `_` and `-`")))
    }
}
