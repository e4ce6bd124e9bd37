//! The operations that a mapping may name.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::Site;
use crate::catalog::{Endpoint, Input, SELECT, Tool};
use crate::mapping::Signature;
use crate::text::nearest::unknown;

/// An operation of the file's own API by any of its names, or one of another API by its tool's full name.
pub fn find(site: Site<'_>, name: &str) -> Result<Signature, String> {
    let own = || site.endpoints.iter().filter(|endpoint| endpoint.api == site.api);
    let mut named = own().filter(|endpoint| endpoint.attributes.names.iter().any(|known| known == name));
    let endpoint = match (named.next(), named.next()) {
        (Some(only), None) => only,
        (Some(one), Some(other)) => {
            return Err(format!("`{name}` could be `{}` or `{}`; write one of those", one.name(), other.name()));
        }
        (None, _) => site.endpoints.iter().find(|endpoint| endpoint.name() == name).ok_or_else(|| {
            if site.endpoints.is_empty() {
                return format!("`{name}` needs the API's description, and none is given");
            }
            let others = site.endpoints.iter().filter(|endpoint| endpoint.api != site.api);
            let own = own().filter_map(|endpoint| endpoint.attributes.names.get(usize::from(site.prefix().is_some())));
            unknown("operation", name, own.map(String::as_str).chain(others.map(|endpoint| endpoint.name())))
        })?,
    };
    Ok(signature(endpoint, site))
}

fn signature(endpoint: &Arc<Endpoint>, site: Site<'_>) -> Signature {
    let meter = &crate::openapi::Meter::per_operation();
    let generated = Tool::of(endpoint, site.config, meter).0.definition;
    let mut input = endpoint.render(meter).to_value();
    if let Some(Value::Object(properties)) = input.get_mut("properties") {
        properties.shift_remove(SELECT);
    }
    let properties = input["properties"].clone();
    let check = move |name: &str, value| {
        let alone = Input::new(json!({"type": "object", "properties": {name: properties[name]}}));
        alone.check(Map::from_iter([(name.to_owned(), value)])).map(drop).map_err(|problems| problems.to_string())
    };
    Signature {
        api: endpoint.api,
        operation: Arc::clone(&endpoint.operation),
        title: generated.title.clone(),
        description: generated.description.clone(),
        input,
        check: Box::new(check),
    }
}
