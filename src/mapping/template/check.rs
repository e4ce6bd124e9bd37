//! Walks a parsed template once: checks its names, and routes each expression through our own writer.
//!
//! Left to itself, Handlebars writes an absent value as nothing and an object as `[object]`.

use std::mem;

use handlebars::template::{HelperTemplate, Parameter, Subexpression, TemplateElement};
use handlebars::{Path, PathSeg, Template};

use super::Usage;
use super::functions::{ARITIES, writer};
use crate::mapping::scope::{Names, ReferenceError};
use crate::text::nearest::UnknownName;

const MAX_BRACKETS: usize = 24;
const MAX_BLOCKS: usize = 100;
const MAX_TAGS: usize = 1000;
const INDEX_HINT: &str = ". An item of a list is written list.[0]";

/// Why a template does not compile.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum TemplateError {
    #[error("a template may have {MAX_TAGS} expressions and {MAX_BLOCKS} blocks at most")]
    TooLarge,
    #[error("an expression may have {MAX_BRACKETS} brackets at most")]
    TooManyBrackets,
    #[error("the template goes wrong in `{0:.60}`: a quote or a bracket is not closed")]
    Unclosed(String),
    #[error("the template goes wrong in `{near}`: {reason}{}", if near.contains('[') { INDEX_HINT } else { "" })]
    Syntax { near: String, reason: String },
    #[error("partials and decorators are not supported")]
    Unsupported,
    #[error(transparent)]
    UnknownHelper(UnknownName),
    #[error("`{0}` takes {1} value(s)")]
    Arity(&'static str, usize),
    #[error("`{0}` takes two values or more")]
    TooFewValues(&'static str),
    #[error("`{0}` opens a block: write `#{0}`")]
    NeedsBlock(&'static str),
    #[error("`{0}` gives a value, and opens no block")]
    NotABlock(&'static str),
    #[error("within `each` or `with`, write `@root.{0}`")]
    NeedsRoot(String),
    #[error(transparent)]
    Reference(#[from] ReferenceError),
}

/// The parser recurses, and its time grows faster than the number of expressions.
pub fn compile(text: &str) -> Result<Template, TemplateError> {
    let tags = || text.split("{{").skip(1).map(|rest| rest.split_once("}}").map_or(rest, |(tag, _)| tag));
    let blocks = tags().map(|tag| tag.trim_start_matches(['~', ' ', '\t', '\r', '\n']));
    let opens = |tag: &&str| tag.starts_with(['#', '^']) || (tag.starts_with("else") && tag.trim_end() != "else");
    if tags().count() > MAX_TAGS || blocks.filter(opens).count() > MAX_BLOCKS {
        return Err(TemplateError::TooLarge);
    }
    if tags().any(|tag| tag.matches(['(', '[', '{']).count() > MAX_BRACKETS) {
        return Err(TemplateError::TooManyBrackets);
    }
    if let Some(tag) = tags().find(|tag| !tag.trim_start_matches('~').starts_with('!') && !is_balanced(tag)) {
        return Err(TemplateError::Unclosed(tag.to_owned()));
    }
    Template::compile(text).map_err(|error| {
        let (line, column) = error.pos().unwrap_or((1, 1));
        let line = text.lines().nth(line.saturating_sub(1)).unwrap_or(text);
        let rest: String = line.chars().skip(column.saturating_sub(40)).take(60).collect();
        let reason = error.reason().to_string();
        TemplateError::Syntax { near: rest, reason: reason.split(':').next().unwrap_or_default().to_owned() }
    })
}

/// Whether the parser too will end the tag here. Braces within a literal would hide the rest from the limits above.
fn is_balanced(tag: &str) -> bool {
    let mut characters = tag.trim_start_matches(['~', '{']).chars();
    while let Some(opener) = characters.next() {
        let closer = match opener {
            '"' | '\'' => opener,
            '[' => ']',
            '{' => return false,
            _ => continue,
        };
        loop {
            match characters.next() {
                Some(character) if character == closer => break,
                Some('\\') if opener != '[' => drop(characters.next()),
                Some('"' | '\'' | '[' | '{') if opener == '[' => return false,
                Some(_) => {}
                None => return false,
            }
        }
    }
    true
}

pub struct Checker<'a> {
    pub names: &'a Names,
    pub usage: Usage,
    pub roots: Vec<String>,
}

impl Checker<'_> {
    /// `depth` counts the `each` and `with` blocks around the template. Within one, a path starts at the item.
    pub fn template(&mut self, template: &mut Template, depth: usize) -> Result<(), TemplateError> {
        template.elements.iter_mut().try_for_each(|element| match element {
            TemplateElement::RawString(_) | TemplateElement::Comment(_) => Ok(()),
            TemplateElement::Expression(expression) | TemplateElement::HtmlExpression(expression) => {
                self.expression(expression, depth)
            }
            TemplateElement::HelperBlock(block) => {
                let enters = matches!(block.name.as_name(), Some("each" | "with"));
                self.call(block, depth)?;
                block.template.iter_mut().try_for_each(|inner| self.template(inner, depth + usize::from(enters)))?;
                block.inverse.iter_mut().try_for_each(|inner| self.template(inner, depth))
            }
            _ => Err(TemplateError::Unsupported),
        })
    }

    fn expression(&mut self, expression: &mut HelperTemplate, depth: usize) -> Result<(), TemplateError> {
        // Within a block, `{{uuid}}` is the item's field.
        let is_call = !expression.params.is_empty()
            || !expression.hash.is_empty()
            || (depth == 0 && matches!(expression.name.as_name(), Some("uuid" | "now")));
        if is_call {
            self.call(expression, depth)?;
        } else {
            self.parameter(&expression.name, depth)?;
        }
        let name = mem::replace(&mut expression.name, Parameter::Name(writer(self.usage).to_owned()));
        let (values, options) = (mem::take(&mut expression.params), mem::take(&mut expression.hash));
        let value = if is_call { Parameter::Subexpression(Subexpression::new(name, values, options)) } else { name };
        expression.params.push(value);
        Ok(())
    }

    fn call(&mut self, call: &HelperTemplate, depth: usize) -> Result<(), TemplateError> {
        let name = call.name.as_name().unwrap_or_default();
        let Some(&(name, arity)) = ARITIES.iter().find(|(known, _)| *known == name) else {
            return Err(TemplateError::UnknownHelper(UnknownName::new(
                "helper",
                name,
                ARITIES.map(|(known, _)| known),
            )));
        };
        match arity {
            Some(count) if call.params.len() != count => return Err(TemplateError::Arity(name, count)),
            None if call.params.len() < 2 => return Err(TemplateError::TooFewValues(name)),
            _ => {}
        }
        match name {
            "if" | "unless" | "each" | "with" if !call.block => {
                return Err(TemplateError::NeedsBlock(name));
            }
            "lookup" | "len" | "json" | "default" | "uuid" | "now" if call.block => {
                return Err(TemplateError::NotABlock(name));
            }
            _ => {}
        }
        if matches!(name, "uuid" | "now") {
            self.roots.push(name.to_owned());
        }
        call.params.iter().chain(call.hash.values()).try_for_each(|value| self.parameter(value, depth))
    }

    fn parameter(&mut self, parameter: &Parameter, depth: usize) -> Result<(), TemplateError> {
        match parameter {
            Parameter::Subexpression(inner) => match inner.as_element() {
                TemplateElement::Expression(call) => self.call(call, depth),
                _ => Ok(()),
            },
            Parameter::Path(Path::Relative((segments, written))) => {
                let keys = keys(segments);
                if written.starts_with("@root") || written.matches("../").count() >= depth {
                    // `this` at the top is the whole scope.
                    self.roots.push(keys.first().cloned().unwrap_or_else(|| "steps".to_owned()));
                    return Ok(self.names.check(&keys)?);
                }
                let means_root = written.starts_with("args.") || written.starts_with("steps.");
                if means_root && self.names.check(&keys).is_ok() {
                    return Err(TemplateError::NeedsRoot(written.clone()));
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }
}

/// The keys and the text of a parameter that is a plain path.
pub fn root_path(parameter: &Parameter) -> Option<(Vec<String>, String)> {
    let Parameter::Path(Path::Relative((segments, written))) = parameter else { return None };
    Some((keys(segments), written.clone()))
}

fn keys(segments: &[PathSeg]) -> Vec<String> {
    let named = |segment: &PathSeg| if let PathSeg::Named(key) = segment { Some(key.clone()) } else { None };
    segments.iter().filter_map(named).collect()
}
