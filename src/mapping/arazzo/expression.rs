//! Runtime expressions into paths within a scope.

use percent_encoding::percent_decode_str;

use super::format::{self, SourceKind};
use super::{Compiled, Compiler};
use crate::config::FileError;
use crate::mapping::input::InputSchema;
use crate::mapping::source::{At, Named, YamlNode};
use crate::mapping::template::Usage;
use crate::mapping::{Reference, ValueTemplate, scope};
use crate::text::nearest::UnknownName;

const ROOTS: [&str; 13] = [
    "$url",
    "$method",
    "$statusCode",
    "$request",
    "$response",
    "$inputs",
    "$outputs",
    "$steps",
    "$workflows",
    "$sourceDescriptions",
    "$components",
    "$self",
    "$message",
];

#[derive(Debug, thiserror::Error)]
pub enum ExpressionError {
    #[error(transparent)]
    Unknown(#[from] UnknownName),
    #[error("`{0}` has no value here; name it among a step's `outputs`, and use that")]
    BeforeReply(String),
    #[error("`{0}` has no value here")]
    NoValue(String),
    #[error("`$outputs` belongs to a step that calls a workflow")]
    OutputsWithoutWorkflow,
    #[error("a step's output is written $steps.ID.outputs.NAME")]
    MalformedStepOutput,
    #[error("`{0}` is not a JSON Pointer, which starts with `/`")]
    MalformedPointer(String),
    #[error("an expression stands in the name `{0}`; it can only be a value")]
    InKey(String),
    #[error("the payload is not JSON: {0}")]
    PayloadNotJson(serde_json::Error),
    #[error("{0} is not supported")]
    Unsupported(&'static str),
    #[error("the step `{0}` comes later, and steps run in the order in which they are written; move it up")]
    LaterStep(String),
    /// The inputs of the workflow that it names are wrong.
    #[error("{}", .0.message)]
    Inputs(FileError),
}

/// The step whose reply an expression can see. There is none before a request is sent.
pub type Answered<'a> = Option<&'a format::Step>;

impl Compiler<'_> {
    pub(super) fn value(&self, node: &At<YamlNode>, answered: Answered<'_>) -> Compiled<ValueTemplate> {
        ValueTemplate::of(node, self.source, &|text| self.leaf(text, answered, Usage::Sent), &|node| {
            self.selector(node, answered)
        })
    }

    pub(super) fn outputs(&self, outputs: &Named<At<YamlNode>>, answered: Answered<'_>) -> Compiled<ValueTemplate> {
        let output = |(name, node): (&At<String>, _)| Ok((name.value.clone(), self.value(node, answered)?));
        outputs.iter().map(output).collect::<Compiled<_>>().map(ValueTemplate::Object)
    }

    /// An expression, text with `{$expressions}` in it, or plain text.
    pub(super) fn leaf(
        &self,
        text: &str,
        answered: Answered<'_>,
        usage: Usage,
    ) -> Result<ValueTemplate, ExpressionError> {
        if is_expression(text.trim()) {
            return self.whole(text.trim(), answered);
        }
        let (mut parts, mut rest) = (Vec::new(), text);
        while let Some((before, expression, after)) = split_embedded(rest) {
            parts.extend([ValueTemplate::Literal(before.into()), self.whole(expression, answered)?]);
            rest = after;
        }
        if parts.is_empty() {
            return Ok(ValueTemplate::Literal(text.into()));
        }
        parts.push(ValueTemplate::Literal(rest.into()));
        Ok(ValueTemplate::Joined(parts, usage))
    }

    fn whole(&self, expression: &str, answered: Answered<'_>) -> Result<ValueTemplate, ExpressionError> {
        let file = self.current.file;
        if let Some(name) = expression.strip_prefix("$components.parameters.") {
            let value = component(&file.document.components.parameters, name, "parameter")?.value.0.value.as_ref();
            if value.is_some_and(|node| self.selector(node, answered).is_some()) {
                return Err(ExpressionError::Unsupported("an expression that names a component with a selector"));
            }
            return match value.map(|node| self.source.value(node)) {
                Some(serde_json::Value::String(text)) if !text.contains("$components.") => {
                    self.leaf(&text, answered, Usage::Sent)
                }
                value => Ok(ValueTemplate::Literal(value.unwrap_or_default())),
            };
        }
        if let ("$self", Some(uri)) = (expression, &file.document.self_uri) {
            return Ok(ValueTemplate::Literal(uri.as_str().into()));
        }
        match file.qualified(expression, &SourceKind::Openapi)? {
            (Some(source), "url") => Ok(ValueTemplate::Literal(source.url.as_str().into())),
            _ => self.reference(expression, answered).map(ValueTemplate::Value),
        }
    }

    pub(super) fn reference(&self, expression: &str, answered: Answered<'_>) -> Result<Reference, ExpressionError> {
        let (head, pointer) = expression.split_once('#').unwrap_or((expression, ""));
        let (root, rest) = head.split_once('.').unwrap_or((head, ""));
        let own = |keys: &[&str]| keys.iter().map(|key| (*key).to_owned()).collect::<Vec<_>>();
        let mut keys = match (root, answered) {
            ("$inputs", _) => [own(&["args"]), input(&self.input, rest)?].concat(),
            ("$steps", _) => self.step_output(rest)?,
            ("$workflows", _) => self.workflow_part(rest)?,
            ("$url" | "$method" | "$statusCode" | "$request" | "$response" | "$outputs", None) => {
                return Err(ExpressionError::BeforeReply(root.to_owned()));
            }
            ("$url" | "$method", _) => own(&["request", root.trim_start_matches('$')]),
            ("$statusCode", _) => own(&["status"]),
            ("$request", _) => [own(&["request"]), message_part(rest, &["header", "query", "path", "body"])?].concat(),
            ("$response", _) => message_part(rest, &["header", "body"])?,
            ("$outputs", Some(step)) => {
                let name = step.workflow_id.as_ref().ok_or(ExpressionError::OutputsWithoutWorkflow)?;
                let called = self.documents.find(self.current.file, name)?;
                [own(&["outputs"]), output(&called.workflow.outputs, rest)?].concat()
            }
            ("$message", _) => return Err(ExpressionError::Unsupported("AsyncAPI's `$message`")),
            ("$sourceDescriptions" | "$components" | "$self", _) => {
                return Err(ExpressionError::NoValue(expression.to_owned()));
            }
            _ => return Err(UnknownName::new("expression", root, ROOTS).into()),
        };
        keys.extend(pointer_keys(pointer)?);
        Ok(Reference { keys, written: expression.to_owned() })
    }

    fn step_output(&self, text: &str) -> Result<Vec<String>, ExpressionError> {
        let (id, rest) = text.split_once(".outputs").ok_or(ExpressionError::MalformedStepOutput)?;
        let steps = &self.current.workflow.steps;
        let step = steps.iter().find(|step| step.id.value == id);
        let step = step.ok_or_else(|| UnknownName::new("step", id, steps.iter().map(|step| step.id.as_str())))?;
        let is_later = steps.iter().skip(self.step_index.get() + 1).any(|later| later.id == step.id);
        if is_later && self.current.file.is_1_1 && !self.may_jump() {
            return Err(ExpressionError::LaterStep(id.to_owned()));
        }
        let within = output(&step.outputs, rest.trim_start_matches('.'))?;
        Ok(["steps", id, "outputs"].map(str::to_owned).into_iter().chain(within).collect())
    }

    fn workflow_part(&self, text: &str) -> Result<Vec<String>, ExpressionError> {
        let mut parts = text.splitn(3, '.');
        let [id, part, rest] = std::array::from_fn(|_| parts.next().unwrap_or_default());
        let other = self.documents.find(self.current.file, id)?;
        let within = match part {
            "inputs" => input(&self.documents.input(other).map_err(ExpressionError::Inputs)?, rest)?,
            "outputs" => output(&other.workflow.outputs, rest)?,
            _ => return Err(UnknownName::new("part of a workflow", part, ["inputs", "outputs"]).into()),
        };
        Ok(["workflows".to_owned(), other.index.to_string(), part.to_owned()].into_iter().chain(within).collect())
    }
}

/// Text such as `$5` or `$filter` is no expression, but a typo such as `$input.id` is a wrong one.
fn is_expression(text: &str) -> bool {
    let root = text.split(['.', '#']).next().unwrap_or_default();
    let is_typo = || text.contains('.') && ROOTS.iter().any(|known| strsim::damerau_levenshtein(known, root) <= 2);
    root.starts_with('$') && root.len() < 32 && (ROOTS.contains(&root) || is_typo())
}

/// The text before the first `{$expression}`, the expression, and the text after it.
pub fn split_embedded(text: &str) -> Option<(&str, &str, &str)> {
    text.match_indices("{$").find_map(|(start, _)| {
        let (expression, after) = text.get(start + 1..)?.split_once('}')?;
        is_expression(expression).then_some((text.get(..start)?, expression, after))
    })
}

pub fn component<'a, T>(components: &'a Named<T>, name: &str, what: &str) -> Result<&'a T, UnknownName> {
    components.get(name).ok_or_else(|| UnknownName::new(what, name, components.keys().map(|name| name.as_str())))
}

pub fn pointer_keys(pointer: &str) -> Result<Vec<String>, ExpressionError> {
    if !pointer.is_empty() && !pointer.starts_with('/') {
        return Err(ExpressionError::MalformedPointer(pointer.to_owned()));
    }
    let unescape = |key| percent_decode_str(key).decode_utf8_lossy().replace("~1", "/").replace("~0", "~");
    Ok(pointer.split('/').skip(1).map(unescape).collect())
}

fn input(input: &InputSchema, text: &str) -> Result<Vec<String>, UnknownName> {
    named("input", text, &input.properties().map(|(name, _)| name.as_str()).collect::<Vec<_>>())
}

fn output(outputs: &Named<At<YamlNode>>, text: &str) -> Result<Vec<String>, UnknownName> {
    named("output", text, &outputs.keys().map(|name| name.as_str()).collect::<Vec<_>>())
}

/// One of the known names, which may hold dots themselves, and then keys within its value.
fn named(what: &str, text: &str, known: &[&str]) -> Result<Vec<String>, UnknownName> {
    if text.is_empty() {
        return Ok(Vec::new());
    }
    let split = |name: &&str| {
        let rest = text.strip_prefix(name).filter(|rest| rest.is_empty() || rest.starts_with(['.', '[']))?;
        Some([vec![(*name).to_owned()], scope::keys(rest.trim_start_matches('.'))?].concat())
    };
    known
        .iter()
        .filter_map(split)
        .min_by_key(Vec::len)
        .ok_or_else(|| UnknownName::new(what, text, known.iter().copied()))
}

fn message_part(text: &str, parts: &[&str]) -> Result<Vec<String>, UnknownName> {
    match text.split_once('.') {
        Some(("header", name)) => Ok(vec!["headers".to_owned(), name.to_ascii_lowercase()]),
        Some((part @ ("query" | "path"), name)) if parts.contains(&part) => Ok(vec![part.to_owned(), name.to_owned()]),
        _ => (named("", text, &["body"]).ok().filter(|keys| !keys.is_empty()))
            .ok_or_else(|| UnknownName::new("part of a message", text, parts.iter().copied())),
    }
}
