//! The helpers that a template may call.

use std::sync::LazyLock;

use handlebars::{Context, Handlebars, Helper, HelperDef, PathAndJson, RenderContext, RenderError, ScopedJson};
use serde_json::Value;

use super::Usage;
use crate::mapping::FillError;
use crate::system::{clock, random};

/// Each helper with the number of values that it takes. `None` is for two or more.
pub const ARITIES: [(&str, Option<usize>); 19] = [
    ("if", Some(1)),
    ("unless", Some(1)),
    ("each", Some(1)),
    ("with", Some(1)),
    ("lookup", Some(2)),
    ("eq", Some(2)),
    ("ne", Some(2)),
    ("gt", Some(2)),
    ("gte", Some(2)),
    ("lt", Some(2)),
    ("lte", Some(2)),
    ("and", None),
    ("or", None),
    ("not", Some(1)),
    ("len", Some(1)),
    ("json", Some(1)),
    ("default", Some(2)),
    ("uuid", Some(0)),
    ("now", Some(0)),
];

pub static REGISTRY: LazyLock<Handlebars<'static>> = LazyLock::new(|| {
    let mut registry = Handlebars::new();
    registry.register_escape_fn(handlebars::no_escape);
    let functions: [(&str, Function); 4] = [
        ("json", Function(|values| Ok(first(values).to_string().into()))),
        ("default", Function(|values| Ok(first_present(values).cloned().unwrap_or_default()))),
        ("uuid", Function(|_| Ok(random::uuid().ok_or(FillError::NoRandomness)?.into()))),
        ("now", Function(|_| Ok(humantime::format_rfc3339_seconds(clock::now()).to_string().into()))),
    ];
    for (name, function) in functions {
        registry.register_helper(name, Box::new(function));
    }
    for usage in [Usage::Shown, Usage::Sent, Usage::SentAsXml] {
        registry.register_helper(writer(usage), Box::new(usage));
    }
    registry
});

/// The helper through which every expression is written. No template can spell its name.
pub fn writer(usage: Usage) -> &'static str {
    match usage {
        Usage::Shown => "write shown",
        Usage::Sent => "write sent",
        Usage::SentAsXml => "write xml",
    }
}

fn first<'a>(values: &'a [PathAndJson<'_>]) -> &'a Value {
    values.first().map_or(&Value::Null, PathAndJson::value)
}

fn first_present<'a>(values: &'a [PathAndJson<'_>]) -> Option<&'a Value> {
    values.iter().map(PathAndJson::value).find(|value| !value.is_null())
}

struct Function(fn(&[PathAndJson<'_>]) -> Result<Value, FillError>);

impl HelperDef for Function {
    fn call_inner<'reg: 'rc, 'rc>(
        &self,
        call: &Helper<'rc>,
        _: &'reg Handlebars<'reg>,
        _: &'rc Context,
        _: &mut RenderContext<'reg, 'rc>,
    ) -> Result<ScopedJson<'rc>, RenderError> {
        Ok(self.0(call.params())?.into())
    }
}

impl HelperDef for Usage {
    fn call_inner<'reg: 'rc, 'rc>(
        &self,
        call: &Helper<'rc>,
        _: &'reg Handlebars<'reg>,
        _: &'rc Context,
        _: &mut RenderContext<'reg, 'rc>,
    ) -> Result<ScopedJson<'rc>, RenderError> {
        let name = call.param(0).and_then(PathAndJson::relative_path).map_or("a helper", String::as_str);
        let text = self.text(Some(first(call.params())), name)?;
        Ok(Value::from(text).into())
    }
}
