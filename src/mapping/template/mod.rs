//! Handlebars templates, compiled and checked when their file is read.
//!
//! Only a file's own text is ever compiled. A value that holds `{{` is just text.

mod check;
mod functions;

use std::borrow::Cow;
use std::fmt;

use handlebars::template::{Parameter, TemplateElement};
use handlebars::{RenderContext, RenderError, RenderErrorReason, Renderable};
use serde_json::Value;

use self::check::Checker;
pub use self::check::TemplateError;
use self::functions::REGISTRY;
use super::scope::{Names, Reference, Scope};
use super::{FillError, ValueTemplate};

/// Loops within loops can multiply a reply many times over.
pub const MAX_OUTPUT: usize = 64 << 20;

#[derive(Debug)]
pub struct Template {
    compiled: handlebars::Template,
    written: String,
    /// The roots of the scope that it reads.
    roots: Vec<String>,
}

/// Where text goes, which decides how a value is written into it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    /// To the model. An absent value is no text.
    Shown,
    /// To a service. An absent value is an error, since the request would be wrong.
    Sent,
    /// Likewise, within XML.
    SentAsXml,
}

impl Usage {
    pub(super) fn text<'a>(self, value: Option<&'a Value>, name: &str) -> Result<Cow<'a, str>, FillError> {
        let text = match value {
            None | Some(Value::Null) if self == Self::Shown => Cow::Borrowed(""),
            None | Some(Value::Null) => return Err(FillError::NoValue(name.to_owned())),
            Some(Value::String(text)) => Cow::Borrowed(text.as_str()),
            Some(other) => Cow::Owned(other.to_string()),
        };
        Ok(if self == Self::SentAsXml { handlebars::html_escape(&text).into() } else { text })
    }
}

impl Template {
    pub(super) fn parse(text: &str, names: &Names, usage: Usage) -> Result<Self, TemplateError> {
        let mut compiled = check::compile(text)?;
        let mut checker = Checker { names, usage, roots: Vec::new() };
        checker.template(&mut compiled, 0)?;
        Ok(Self { compiled, written: text.to_owned(), roots: checker.roots })
    }

    /// Compiles one leaf of a structure.
    pub(super) fn leaf(text: &str, names: &Names, usage: Usage) -> Result<ValueTemplate, TemplateError> {
        if !text.contains("{{") {
            return Ok(ValueTemplate::Literal(text.into()));
        }
        let template = Self::parse(text, names, usage)?;
        let path = template.sole_expression().and_then(check::root_path);
        Ok(path.map_or(ValueTemplate::Template(template), |(keys, written)| {
            ValueTemplate::Value(Reference { keys, written })
        }))
    }

    pub fn render(&self, scope: &Scope) -> Result<String, FillError> {
        let mut output = BoundedOutput(String::new());
        let rendered = self.compiled.render(&REGISTRY, &scope.0, &mut RenderContext::new(None), &mut output);
        rendered.map(|()| output.0).map_err(FillError::from)
    }

    /// The text, or the value itself where the template is one expression.
    pub(super) fn value(&self, scope: &Scope) -> Result<Option<Value>, FillError> {
        let Some(sole_expression) = self.sole_expression() else {
            return self.render(scope).map(|text| Some(text.into()));
        };
        let found =
            sole_expression.expand(&REGISTRY, &scope.0, &mut RenderContext::new(None)).map_err(FillError::from)?;
        Ok(Some(found.value()).filter(|value| !value.is_null()).cloned())
    }

    pub(super) fn roots(&self) -> impl Iterator<Item = &str> {
        self.roots.iter().map(String::as_str)
    }

    fn sole_expression(&self) -> Option<&Parameter> {
        match &self.compiled.elements[..] {
            [TemplateElement::Expression(only) | TemplateElement::HtmlExpression(only)] => only.params.first(),
            _ => None,
        }
    }
}

impl fmt::Display for Template {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.written)
    }
}

impl From<RenderError> for FillError {
    fn from(error: RenderError) -> Self {
        match error.reason() {
            RenderErrorReason::NestedError(inner) => {
                inner.downcast_ref().cloned().unwrap_or_else(|| Self::Render(inner.to_string()))
            }
            // Only `BoundedOutput` is written to.
            RenderErrorReason::IOError(_) => Self::TooLong,
            RenderErrorReason::InvalidJsonIndex(key) => Self::NotAnIndex(key.clone()),
            other => Self::Render(other.to_string()),
        }
    }
}

impl From<FillError> for RenderError {
    fn from(error: FillError) -> Self {
        RenderErrorReason::NestedError(Box::new(error)).into()
    }
}

struct BoundedOutput(String);

impl handlebars::Output for BoundedOutput {
    fn write(&mut self, text: &str) -> std::io::Result<()> {
        if self.0.len() + text.len() > MAX_OUTPUT {
            return Err(std::io::ErrorKind::FileTooLarge.into());
        }
        self.0.push_str(text);
        Ok(())
    }
}
