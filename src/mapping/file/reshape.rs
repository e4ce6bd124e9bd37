//! An operation's arguments renamed, fixed, defaulted, described or hidden.

use serde_json::Value;

use super::{Compiled, Compiler, format};
use crate::mapping::Signature;
use crate::mapping::input::InputSchema;
use crate::mapping::source::{At, Named, YamlNode};

/// The first argument that the tool changes.
pub fn first_change(tool: &format::Tool) -> Option<&At<String>> {
    let changed = tool.fixed.keys().chain(tool.defaults.keys()).chain(tool.rename.keys());
    changed.chain(&tool.hide).chain(tool.describe.keys()).next()
}

impl Compiler<'_> {
    /// Gives the arguments that the model sees, and has `step` hand them on to the operation.
    pub(super) fn reshape(
        &self,
        tool: &format::Tool,
        signature: &Signature,
        step: &mut format::Step,
    ) -> Compiled<InputSchema> {
        let original = InputSchema::of(signature.input.clone());
        self.check_changes(tool, &original)?;
        let mut input = original.clone();
        input.schema.retain(|key, _| !matches!(key.as_str(), "properties" | "required"));
        step.arguments.clone_from(&tool.fixed);
        for (own, schema) in original.properties().filter(|(own, _)| !is_hidden(tool, own)) {
            let renamed = tool.rename.get(own.as_str());
            let shown = renamed.map_or(own, |name| &name.value);
            let mut schema = schema.as_object().cloned().unwrap_or_default();
            if let Some(description) = under_either(&tool.describe, own, shown) {
                schema.insert("description".to_owned(), description.as_str().into());
            }
            let default = under_either(&tool.defaults, own, shown);
            let default = default.map(|node| self.default(node, own, signature)).transpose()?;
            input.add(shown, Value::Object(schema), original.requires(own) && default.is_none());
            if let Some(default) = default {
                input.schema["properties"][shown]["default"] = default.clone();
                input.defaults.push((shown.clone(), default));
            }
            let forwarded = step.id.with(YamlNode::Text(format!("{{{{args.[{shown}]}}}}")));
            step.arguments.insert(step.id.with(own.clone()), forwarded);
        }
        Ok(input)
    }

    fn default(&self, node: &At<YamlNode>, name: &str, signature: &Signature) -> Compiled<Value> {
        let value = self.source.value(node);
        if value.as_str().is_some_and(|text| text.contains("{{")) {
            return Err(self.source.error(node, "a default is a plain value; a template goes under `fixed`"));
        }
        (signature.check)(name, value.clone()).map(|()| value).map_err(|error| self.source.error(node, error))
    }

    fn check_changes(&self, tool: &format::Tool, original: &InputSchema) -> Compiled<()> {
        let error = |name: &At<String>, message: String| Err(self.source.error(name, message));
        let mut by_own_name = tool.fixed.keys().chain(&tool.hide).chain(tool.rename.keys());
        if let Some(name) = by_own_name.find(|name| original.property(name).is_none()) {
            return error(name, original.unknown(name).to_string());
        }
        if let Some(name) = tool.hide.iter().find(|name| original.requires(name) && !tool.fixed.contains_key(*name)) {
            return error(name, format!("`{name}` is required; to hide it, give it a value under `fixed`"));
        }
        for name in tool.defaults.keys().chain(tool.describe.keys()).chain(tool.rename.keys()) {
            if is_hidden(tool, name) && !tool.rename.values().any(|new| new == name) {
                return error(name, format!("`{name}` is fixed or hidden, so the model does not see it"));
            }
            if original.property(name).is_none() && !tool.rename.values().any(|new| new == name) {
                return error(name, original.unknown(name).to_string());
            }
        }
        for (own, new) in &tool.rename {
            self.check_name(new)?;
            let stays = original.property(new).is_some() && !tool.rename.contains_key(new) && !is_hidden(tool, new);
            if stays || tool.rename.iter().any(|(other, same)| other != own && same == new) {
                return error(new, format!("two arguments would be named `{new}`"));
            }
        }
        Ok(())
    }
}

fn is_hidden(tool: &format::Tool, name: &str) -> bool {
    tool.fixed.contains_key(name) || tool.hide.iter().any(|hidden| hidden.value == name)
}

fn under_either<'a, T>(values: &'a Named<T>, own: &str, shown: &str) -> Option<&'a T> {
    values.get(shown).or_else(|| values.get(own))
}
