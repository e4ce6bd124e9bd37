//! Selection with JMESPath.
//!
//! The jmespath crate parses; the evaluation is ours. The crate's interpreter needs the reply as a tree, sorts keys,
//! compares numbers as floats and cannot be stopped. This one works on the reply's text, under a meter.

mod evaluate;
mod expression;
mod functions;
mod meter;
mod number;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use self::expression::Expression;
use self::meter::Meter;
pub use self::number::compare as compare_numbers;
use super::{Json, Kind, unquote};
use crate::memory::{OutOfMemory, Share};

/// A JMESPath expression that is known to be well formed. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Selection {
    source: Arc<str>,
    expression: Arc<Expression>,
    cancelled: Arc<AtomicBool>,
}

/// Stops a selection's evaluation, on whichever thread it runs, when it is dropped.
pub struct CancelGuard(Arc<AtomicBool>);

impl Drop for CancelGuard {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// Each message follows the name of the argument or key that held the expression.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SelectionError {
    #[error("is not valid JMESPath: {0}")]
    Syntax(String),
    #[error("is past the limit of {0} {1}; use a simpler expression")]
    TooComplex(usize, &'static str),
    #[error("needs JSON or CSV, which this reply is not")]
    NotJson,
    #[error("failed: {function}() takes {expected}, and was given {found}{}", keys.as_ref().map(|keys| format!(" {keys}")).unwrap_or_default())]
    Type { function: &'static str, expected: &'static str, found: Kind, keys: Option<String> },
    #[error(
        "compares with a field named `{name}`, which no item has: a bare word or double quotes name a field. {hint}",
        name = .0,
        hint = literal_hint(.0)
    )]
    NoSuchField(String),
    #[error("was stopped at the limit on its {0}; use a simpler expression")]
    Limit(&'static str),
    #[error(transparent)]
    Memory(OutOfMemory),
    #[error("was cancelled")]
    Cancelled,
}

impl Selection {
    /// Finds every error that does not depend on the data, unknown functions included.
    pub fn parse(source: &str) -> Result<Self, SelectionError> {
        Ok(Self { expression: Arc::new(Expression::parse(source)?), source: source.into(), cancelled: Arc::default() })
    }

    /// A copy whose evaluation stops once the guard is dropped.
    pub fn cancel_on_drop(&self) -> (Self, CancelGuard) {
        let cancelled = Arc::default();
        (Self { cancelled: Arc::clone(&cancelled), ..self.clone() }, CancelGuard(cancelled))
    }

    pub fn source(&self) -> &str {
        &self.source
    }

    /// For JSON that is known to be small.
    pub fn pick(&self, json: &Json) -> Result<Json, SelectionError> {
        self.pick_within(json, &Share::unlimited())
    }

    /// Even a small value may take long, so this belongs on a thread of its own.
    pub fn pick_within(&self, json: &Json, memory: &Share) -> Result<Json, SelectionError> {
        let meter = Meter::for_input(json.as_str().len(), Arc::clone(&self.cancelled), memory.empty());
        let picked = evaluate::evaluate(&self.expression, json.root(), &meter).map(Cow::into_owned);
        match (picked, meter.missing_comparand()) {
            (Ok(_) | Err(SelectionError::Type { .. }), Some(name)) => {
                Err(SelectionError::NoSuchField(unquote(&name).into()))
            }
            (picked, _) => picked.map(Json::assembled),
        }
    }
}

fn literal_hint(name: &str) -> String {
    match name {
        "true" | "false" => format!("A boolean goes in backticks: `{name}`"),
        _ => format!("Text goes in single quotes: '{}'", name.replace('\'', "\\'")),
    }
}
