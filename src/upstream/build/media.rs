//! What media types decide in a request: how a value is written, and what is asked for.

use std::borrow::Cow;

use http::HeaderValue;
use serde_json::Value;

use super::style;
use crate::net::media_type::{JSON, essence, is_json};

/// A value as a document of this type.
pub fn document<'a>(media_type: &str, value: &'a Value) -> Cow<'a, str> {
    if is_json(media_type) { value.to_string().into() } else { style::text(value) }
}

/// Asks for what an operation produces, and for JSON before the rest, since that can be selected from and trimmed.
pub fn accept(produces: &[String]) -> HeaderValue {
    let anything = HeaderValue::from_static("application/json, */*;q=0.8");
    if matches!(produces, [only] if only == JSON) {
        return HeaderValue::from_static(JSON);
    }
    let usable = || produces.iter().filter(|kind| kind.contains('/') && HeaderValue::from_str(kind).is_ok());
    let best = usable().find(|kind| essence(kind) == JSON).or_else(|| usable().find(|kind| is_json(kind)));
    let list = match best {
        Some(best) => {
            let others = usable().filter(|kind| *kind != best);
            others.fold(best.clone(), |list, kind| list + ", " + kind + if is_json(kind) { ";q=0.9" } else { ";q=0.8" })
        }
        None if usable().all(|kind| kind == "*/*") => return anything,
        None => usable().map(String::as_str).collect::<Vec<_>>().join(", "),
    };
    HeaderValue::try_from(list).unwrap_or(anything)
}
