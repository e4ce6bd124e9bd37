//! Runtime expressions into paths within a scope.

use percent_encoding::percent_decode_str;

use super::format::{self, SourceKind};
use super::{Compiled, Compiler};
use crate::mapping::input::Input;
use crate::mapping::node::{At, Named, Node};
use crate::mapping::template::Usage;
use crate::mapping::{Fill, Reference, scope};
use crate::text::nearest::unknown;

const ROOTS: [&str; 11] = [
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
];

/// The step whose reply an expression can see. There is none before a request is sent.
pub type Answered<'a> = Option<&'a format::Step>;

impl Compiler<'_> {
    pub(super) fn value(&self, node: &At<Node>, answered: Answered<'_>) -> Compiled<Fill> {
        Fill::of(node, self.source, &|text| self.leaf(text, answered, Usage::Sent))
    }

    pub(super) fn outputs(&self, outputs: &Named<At<Node>>, answered: Answered<'_>) -> Compiled<Fill> {
        let output = |(name, node): (&At<String>, _)| Ok((name.value.clone(), self.value(node, answered)?));
        outputs.iter().map(output).collect::<Compiled<_>>().map(Fill::Object)
    }

    /// An expression, text with `{$expressions}` in it, or plain text.
    pub(super) fn leaf(&self, text: &str, answered: Answered<'_>, usage: Usage) -> Result<Fill, String> {
        if is_expression(text.trim()) {
            return self.whole(text.trim(), answered);
        }
        let (mut parts, mut rest) = (Vec::new(), text);
        while let Some((before, expression, after)) = split_embedded(rest) {
            parts.extend([Fill::Literal(before.into()), self.whole(expression, answered)?]);
            rest = after;
        }
        if parts.is_empty() {
            return Ok(Fill::Literal(text.into()));
        }
        parts.push(Fill::Literal(rest.into()));
        Ok(Fill::Joined(parts, usage))
    }

    fn whole(&self, expression: &str, answered: Answered<'_>) -> Result<Fill, String> {
        let book = self.entry.book;
        if let Some(name) = expression.strip_prefix("$components.parameters.") {
            let value = component(&book.document.components.parameters, name, "parameter")?.value.0.value.as_ref();
            return match value.map(|node| self.source.value(node)) {
                Some(serde_json::Value::String(text)) if !text.contains("$components.") => {
                    self.leaf(&text, answered, Usage::Sent)
                }
                value => Ok(Fill::Literal(value.unwrap_or_default())),
            };
        }
        match book.qualified(expression, &SourceKind::Openapi)? {
            (Some(source), "url") => Ok(Fill::Literal(source.url.as_str().into())),
            _ => self.reference(expression, answered).map(Fill::Value),
        }
    }

    pub(super) fn reference(&self, expression: &str, answered: Answered<'_>) -> Result<Reference, String> {
        let (head, pointer) = expression.split_once('#').unwrap_or((expression, ""));
        let (root, rest) = head.split_once('.').unwrap_or((head, ""));
        let own = |keys: &[&str]| keys.iter().map(|key| (*key).to_owned()).collect::<Vec<_>>();
        let mut keys = match (root, answered) {
            ("$inputs", _) => [own(&["args"]), input(&self.input, rest)?].concat(),
            ("$steps", _) => self.step_output(rest)?,
            ("$workflows", _) => self.workflow_part(rest)?,
            ("$url" | "$method" | "$statusCode" | "$request" | "$response" | "$outputs", None) => {
                return Err(format!("`{root}` has no value here; name it among a step's `outputs`, and use that"));
            }
            ("$url" | "$method", _) => own(&["request", root.trim_start_matches('$')]),
            ("$statusCode", _) => own(&["status"]),
            ("$request", _) => [own(&["request"]), message_part(rest, &["header", "query", "path", "body"])?].concat(),
            ("$response", _) => message_part(rest, &["header", "body"])?,
            ("$outputs", Some(step)) => {
                let name = step.workflow_id.as_ref().ok_or("`$outputs` belongs to a step that calls a workflow")?;
                let called = self.library.find(self.entry.book, name)?;
                [own(&["outputs"]), output(&called.workflow.outputs, rest)?].concat()
            }
            ("$sourceDescriptions" | "$components", _) => return Err(format!("`{expression}` has no value here")),
            _ => return Err(unknown("expression", root, ROOTS)),
        };
        keys.extend(pointer_keys(pointer)?);
        Ok(Reference { keys, written: expression.to_owned() })
    }

    fn step_output(&self, text: &str) -> Result<Vec<String>, String> {
        let (id, rest) = text.split_once(".outputs").ok_or("a step's output is written $steps.ID.outputs.NAME")?;
        let steps = &self.entry.workflow.steps;
        let step = steps.iter().find(|step| step.id.value == id);
        let step = step.ok_or_else(|| unknown("step", id, steps.iter().map(|step| step.id.as_str())))?;
        let within = output(&step.outputs, rest.trim_start_matches('.'))?;
        Ok(["steps", id, "outputs"].map(str::to_owned).into_iter().chain(within).collect())
    }

    fn workflow_part(&self, text: &str) -> Result<Vec<String>, String> {
        let mut parts = text.splitn(3, '.');
        let [id, part, rest] = std::array::from_fn(|_| parts.next().unwrap_or_default());
        let other = self.library.find(self.entry.book, id)?;
        let within = match part {
            "inputs" => input(&self.library.input(other).map_err(|fault| fault.message)?, rest)?,
            "outputs" => output(&other.workflow.outputs, rest)?,
            _ => return Err(unknown("part of a workflow", part, ["inputs", "outputs"])),
        };
        Ok(["workflows".to_owned(), other.index.to_string(), part.to_owned()].into_iter().chain(within).collect())
    }
}

/// Text such as `$5` or `$filter` is no expression, but a slip such as `$input.id` is a faulty one.
fn is_expression(text: &str) -> bool {
    let root = text.split(['.', '#']).next().unwrap_or_default();
    let is_slip = || text.contains('.') && ROOTS.iter().any(|known| strsim::damerau_levenshtein(known, root) <= 2);
    root.starts_with('$') && root.len() < 32 && (ROOTS.contains(&root) || is_slip())
}

/// The text before the first `{$expression}`, the expression, and the text after it.
pub fn split_embedded(text: &str) -> Option<(&str, &str, &str)> {
    text.match_indices("{$").find_map(|(start, _)| {
        let (expression, after) = text.get(start + 1..)?.split_once('}')?;
        is_expression(expression).then_some((text.get(..start)?, expression, after))
    })
}

pub fn component<'a, T>(components: &'a Named<T>, name: &str, what: &str) -> Result<&'a T, String> {
    components.get(name).ok_or_else(|| unknown(what, name, components.keys().map(|name| name.as_str())))
}

pub fn pointer_keys(pointer: &str) -> Result<Vec<String>, String> {
    if !pointer.is_empty() && !pointer.starts_with('/') {
        return Err(format!("`{pointer}` is not a JSON Pointer, which starts with `/`"));
    }
    let unescape = |key| percent_decode_str(key).decode_utf8_lossy().replace("~1", "/").replace("~0", "~");
    Ok(pointer.split('/').skip(1).map(unescape).collect())
}

fn input(input: &Input, text: &str) -> Result<Vec<String>, String> {
    named("input", text, &input.properties().map(|(name, _)| name.as_str()).collect::<Vec<_>>())
}

fn output(outputs: &Named<At<Node>>, text: &str) -> Result<Vec<String>, String> {
    named("output", text, &outputs.keys().map(|name| name.as_str()).collect::<Vec<_>>())
}

/// One of the known names, which may hold dots themselves, and then keys within its value.
fn named(what: &str, text: &str, known: &[&str]) -> Result<Vec<String>, String> {
    if text.is_empty() {
        return Ok(Vec::new());
    }
    let split = |name: &&str| {
        let rest = text.strip_prefix(name).filter(|rest| rest.is_empty() || rest.starts_with(['.', '[']))?;
        Some([vec![(*name).to_owned()], scope::keys(rest.trim_start_matches('.'))?].concat())
    };
    known.iter().filter_map(split).min_by_key(Vec::len).ok_or_else(|| unknown(what, text, known.iter().copied()))
}

fn message_part(text: &str, parts: &[&str]) -> Result<Vec<String>, String> {
    match text.split_once('.') {
        Some(("header", name)) => Ok(vec!["headers".to_owned(), name.to_ascii_lowercase()]),
        Some((part @ ("query" | "path"), name)) if parts.contains(&part) => Ok(vec![part.to_owned(), name.to_owned()]),
        _ if text.is_empty() => Err(unknown("part of a message", text, parts.iter().copied())),
        _ => named("part of a message", text, &["body"])
            .map_err(|_| unknown("part of a message", text, parts.iter().copied())),
    }
}
