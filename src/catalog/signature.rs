//! A tool in a line or two: enough to choose it and to make a simple call.

use std::borrow::Cow;

use serde_json::Value;

use super::{SAVE, SELECT, Tool, prose, search};

const MAX_SUMMARY_LENGTH: usize = 160;
/// Past this many bytes, optional arguments are only counted.
const MAX_SIGNATURE_LENGTH: usize = 240;
const MAX_ENUM_BYTES: usize = 60;

impl Tool {
    /// The first paragraph of its description.
    pub fn summary(&self) -> Cow<'_, str> {
        prose::shorten(self.definition.description.split("\n\n").next().unwrap_or_default(), MAX_SUMMARY_LENGTH)
    }

    /// The part of its API that it belongs to: its first tag, or else the start of its path.
    pub fn area(&self) -> Option<&str> {
        let start =
            || search::segments(self.attributes.path.as_deref()?).into_iter().find(|segment| !segment.contains('{'));
        self.attributes.tags.first().map(String::as_str).or_else(start)
    }

    /// Such as `id: integer, state?: "open"|"closed", … 3 more`. Every required argument is there, unless `omitted`.
    pub fn signature(&self, omitted: &[String]) -> String {
        let [mut parts, optional] = self.argument_signatures().map(|mut parts| {
            parts.retain(|part| !omitted.contains(part));
            parts
        });
        for (shown, part) in optional.iter().enumerate() {
            if parts.iter().map(String::len).sum::<usize>() > MAX_SIGNATURE_LENGTH {
                parts.push(format!("… {} more", optional.len() - shown));
                break;
            }
            parts.push(part.clone());
        }
        parts.join(", ")
    }

    /// The required arguments and the optional ones, each as in a signature.
    pub(super) fn argument_signatures(&self) -> [Vec<String>; 2] {
        let schema = self.definition.input();
        let mut parts = [Vec::new(), Vec::new()];
        for (name, argument) in schema["properties"]
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(name, _)| ![SELECT, SAVE].contains(&name.as_str()))
        {
            let is_optional = !list(&schema["required"]).iter().any(|required| required == name);
            parts[usize::from(is_optional)].push(format!(
                "{name}{}: {}",
                if is_optional { "?" } else { "" },
                kind(argument)
            ));
        }
        parts
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn kind(schema: &Value) -> String {
    let choices: Vec<_> = list(&schema["enum"]).iter().filter(|it| !it.is_null()).map(Value::to_string).collect();
    if (1..=MAX_ENUM_BYTES).contains(&choices.iter().map(String::len).sum()) {
        return choices.join("|");
    }
    let names = list(&schema["type"]).iter().chain([&schema["type"]]).filter_map(Value::as_str);
    let own = names.map(|name| if name == "array" { format!("[{}]", kind(&schema["items"])) } else { name.to_owned() });
    let mut kinds: Vec<String> = Vec::new();
    for kind in own.chain(list(&schema["anyOf"]).iter().map(kind)) {
        if kind != "null" && !kinds.contains(&kind) {
            kinds.push(kind);
        }
    }
    if kinds.len() > 1 {
        kinds.retain(|kind| kind != "any");
    }
    if kinds.is_empty() || (kinds.len() >= 5 && kinds.iter().any(|kind| kind == "[any]")) {
        "any".to_owned()
    } else {
        kinds.join("|")
    }
}
