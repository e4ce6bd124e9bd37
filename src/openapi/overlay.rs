//! Applies an OpenAPI Overlay (1.0 or 1.1) to a description, to mend one that its user does not own.

use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};
use serde_json_path::JsonPath;
use serde_saphyr::Spanned;

use super::BoxError;
use super::json_path::{self, JsonPathError};
use crate::config::{Limits, yaml};
use crate::text::nearest::unknown;

const DOCUMENT_KEYS: [&str; 4] = ["overlay", "info", "extends", "actions"];
const ACTION_KEYS: [&str; 5] = ["target", "description", "update", "copy", "remove"];
const MAX_ADDED_VALUES: usize = 2_000_000;
const MAX_ADDED_TEXT: usize = 256 << 20;

#[derive(Debug, thiserror::Error)]
pub enum OverlayError {
    #[error("action {number}: {1}", number = .0 + 1)]
    InAction(usize, Box<Self>),
    #[error("{0}")]
    Unreadable(BoxError),
    #[error("this is not an overlay: it has no `overlay: 1.1.0` line")]
    NotAnOverlay,
    #[error("Overlay {0} is not supported; 1.0 and 1.1 are")]
    Version(String),
    #[error("{}", unknown("key", .0, .1.iter().copied()))]
    UnknownKey(String, &'static [&'static str]),
    #[error("{0} must be {1}")]
    WrongType(&'static str, &'static str),
    #[error("`update` and `copy` cancel each other; keep one")]
    UpdateAndCopy,
    #[error("an action needs `update`, `copy` or `remove`")]
    NoChange,
    #[error(transparent)]
    JsonPath(#[from] JsonPathError),
    /// Only a warning.
    #[error("the target `{0}` matches nothing")]
    Unmatched(String),
    #[error("`copy` must match one node, and matches {0}")]
    CopyMatches(usize),
    #[error("the whole description cannot be removed")]
    RemovesRoot,
    #[error("{new} cannot update {old}")]
    Incompatible { old: &'static str, new: &'static str },
    #[error("`{name}` is {old} and cannot become {new}; remove it in an action before")]
    IncompatibleMember { name: String, old: &'static str, new: &'static str },
    #[error("overlays add over {MAX_ADDED_VALUES} values")]
    TooManyValues,
    #[error("overlays add over {} MiB of text", MAX_ADDED_TEXT >> 20)]
    TooMuchText,
    #[error("the description would nest over {} deep", Limits::MAX_NESTING)]
    TooDeep,
}

impl OverlayError {
    /// The overlay's file, with the line of the action.
    pub fn location(&self, path: &Path, text: &str) -> String {
        #[derive(Deserialize)]
        struct Actions {
            actions: Vec<Spanned<IgnoredAny>>,
        }

        let action = |index| yaml::parse::<Actions>(text, path).ok()?.actions.into_iter().nth(index);
        let action = if let Self::InAction(index, _) = self { action(*index) } else { None };
        format!("{}{}", path.display(), action.map(|it| format!(":{}", it.referenced.line())).unwrap_or_default())
    }
}

/// What the overlays of one description have added. An action may copy the description into each of its parts, and
/// the next may do so again.
#[derive(Default)]
pub struct Growth {
    values: usize,
    text: usize,
}

impl Growth {
    /// Counts a copy of `value` that is placed `depth` levels down.
    fn add(&mut self, value: &Value, depth: usize) -> Result<(), OverlayError> {
        self.values += 1;
        self.text += match value {
            Value::Object(members) => members.keys().map(String::len).sum(),
            Value::String(text) => text.len(),
            Value::Number(number) => number.as_str().len(),
            _ => 0,
        };
        match value {
            _ if self.values > MAX_ADDED_VALUES => Err(OverlayError::TooManyValues),
            _ if self.text > MAX_ADDED_TEXT => Err(OverlayError::TooMuchText),
            Value::Array(_) | Value::Object(_) if depth >= Limits::MAX_NESTING => Err(OverlayError::TooDeep),
            Value::Array(items) => items.iter().try_for_each(|item| self.add(item, depth + 1)),
            Value::Object(members) => members.values().try_for_each(|member| self.add(member, depth + 1)),
            _ => Ok(()),
        }
    }
}

/// Applies the actions in order, and returns a warning for each whose target matched nothing.
///
/// After an error the description may be changed in part, and must not be served.
pub fn apply(overlay: &Value, description: &mut Value, growth: &mut Growth) -> Result<Vec<OverlayError>, OverlayError> {
    let (version, actions) = read_document(overlay)?;
    let mut unmatched = Vec::new();
    for (index, action) in actions.iter().enumerate() {
        let in_action = |error| OverlayError::InAction(index, Box::new(error));
        let action = Action::read(action).map_err(in_action)?;
        let targets = action.targets(description);
        if targets.is_empty() {
            unmatched.push(in_action(OverlayError::Unmatched(action.target_text.to_owned())));
        } else {
            action.change.make(&targets, description, version, growth).map_err(in_action)?;
        }
    }
    Ok(unmatched)
}

#[derive(Clone, Copy, PartialEq)]
enum Version {
    V1_0,
    V1_1,
}

fn read_document(overlay: &Value) -> Result<(Version, &[Value]), OverlayError> {
    let (Some(document), Some(version)) = (overlay.as_object(), overlay.get("overlay")) else {
        return Err(OverlayError::NotAnOverlay);
    };
    // YAML reads an unquoted `1.0` as a number.
    let version = version.as_str().map_or_else(|| version.to_string(), str::to_owned);
    let version = match version.split('.').take(2).collect::<Vec<_>>()[..] {
        ["1"] | ["1", "0"] => Version::V1_0,
        ["1", "1"] => Version::V1_1,
        _ => return Err(OverlayError::Version(version)),
    };
    check_keys(document, &DOCUMENT_KEYS)?;
    match document.get("actions") {
        Some(Value::Array(actions)) if !actions.is_empty() => Ok((version, actions)),
        _ => Err(OverlayError::WrongType("`actions`", "a list of at least one action")),
    }
}

fn check_keys(object: &Map<String, Value>, known: &'static [&'static str]) -> Result<(), OverlayError> {
    let stray = object.keys().find(|key| !key.starts_with("x-") && !known.contains(&key.as_str()));
    stray.map_or(Ok(()), |key| Err(OverlayError::UnknownKey(key.clone(), known)))
}

struct Action<'a> {
    target_text: &'a str,
    target: JsonPath,
    change: Change<'a>,
}

enum Change<'a> {
    Remove,
    Update(&'a Value),
    Copy(JsonPath),
    /// `remove: false` with nothing else, which is how an action is switched off.
    Nothing,
}

impl<'a> Action<'a> {
    fn read(action: &'a Value) -> Result<Self, OverlayError> {
        let action = action.as_object().ok_or(OverlayError::WrongType("an action", "an object with a `target`"))?;
        check_keys(action, &ACTION_KEYS)?;
        let text = |value: Option<&'a Value>, key| {
            value.and_then(Value::as_str).ok_or(OverlayError::WrongType(key, "a JSONPath"))
        };
        let target_text = text(action.get("target"), "`target`")?;
        let change = match (action.get("remove"), action.get("update"), action.get("copy")) {
            (Some(Value::Bool(true)), ..) => Change::Remove,
            (Some(remove), ..) if !remove.is_boolean() => {
                return Err(OverlayError::WrongType("`remove`", "true or false"));
            }
            (_, Some(_), Some(_)) => return Err(OverlayError::UpdateAndCopy),
            (_, Some(update), None) => Change::Update(update),
            (_, None, copy @ Some(_)) => Change::Copy(json_path::parse(text(copy, "`copy`")?)?),
            (Some(_), None, None) => Change::Nothing,
            (None, None, None) => return Err(OverlayError::NoChange),
        };
        Ok(Self { target_text, target: json_path::parse(target_text)?, change })
    }

    /// The matched nodes, each once, ordered so that changing one never moves a later one: children before their
    /// parent, and an array's items from the last.
    fn targets(&self, description: &Value) -> Vec<NodePath> {
        let mut targets: Vec<NodePath> = (self.target.query_located(description).locations())
            .map(|location| {
                let keys = location.iter().map(|element| match element.as_index() {
                    Some(index) => Key::Index(index),
                    None => Key::Name(element.as_name().unwrap_or_default().to_owned()),
                });
                keys.collect()
            })
            .collect();
        targets.sort_unstable_by(|left, right| right.cmp(left));
        targets.dedup();
        targets
    }
}

type NodePath = Vec<Key>;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Key {
    Name(String),
    Index(usize),
}

fn node_at<'a>(root: &'a mut Value, path: &[Key]) -> Option<&'a mut Value> {
    path.iter().try_fold(root, |node, key| match key {
        Key::Name(name) => node.get_mut(name),
        Key::Index(index) => node.get_mut(index),
    })
}

impl Change<'_> {
    fn make(
        &self,
        targets: &[NodePath],
        description: &mut Value,
        version: Version,
        growth: &mut Growth,
    ) -> Result<(), OverlayError> {
        match self {
            Self::Remove => targets.iter().try_for_each(|path| remove(description, path)),
            Self::Update(value) => update(description, targets, value, version, growth),
            Self::Copy(source) => {
                let found = source.query(description);
                let value = found.exactly_one().cloned().map_err(|_| OverlayError::CopyMatches(found.len()))?;
                update(description, targets, &value, version, growth)
            }
            Self::Nothing => Ok(()),
        }
    }
}

fn remove(description: &mut Value, path: &[Key]) -> Result<(), OverlayError> {
    let (last, parent) = path.split_last().ok_or(OverlayError::RemovesRoot)?;
    match (node_at(description, parent), last) {
        (Some(Value::Object(object)), Key::Name(name)) => drop(object.shift_remove(name)),
        (Some(Value::Array(items)), Key::Index(index)) if *index < items.len() => drop(items.remove(*index)),
        _ => {}
    }
    Ok(())
}

fn update(
    description: &mut Value,
    targets: &[NodePath],
    value: &Value,
    version: Version,
    growth: &mut Growth,
) -> Result<(), OverlayError> {
    targets.iter().try_for_each(|path| growth.add(value, path.len()))?;
    for path in targets {
        match (node_at(description, path), value) {
            (None, _) => {}
            (Some(Value::Array(items)), value) if !value.is_array() => items.push(value.clone()),
            (Some(node), value) if is_compatible(node, value) => merge(node, value, version)?,
            (Some(node), value) => return Err(OverlayError::Incompatible { old: kind(node), new: kind(value) }),
        }
    }
    Ok(())
}

fn merge(node: &mut Value, value: &Value, version: Version) -> Result<(), OverlayError> {
    match (node, value) {
        (Value::Array(items), Value::Array(more)) => items.extend_from_slice(more),
        (Value::Object(object), Value::Object(changes)) => {
            for (name, change) in changes {
                match object.get_mut(name) {
                    // The specification's own example has a bare `components:`.
                    Some(Value::Object(_) | Value::Array(_)) if change.is_null() => {}
                    // Only 1.1 calls this an error; tools written for 1.0 replace the value.
                    Some(old) if version == Version::V1_1 && !is_compatible(old, change) => {
                        let (old, new) = (kind(old), kind(change));
                        return Err(OverlayError::IncompatibleMember { name: name.clone(), old, new });
                    }
                    Some(old) => merge(old, change, version)?,
                    None => drop(object.insert(name.clone(), change.clone())),
                }
            }
        }
        (node, value) => *node = value.clone(),
    }
    Ok(())
}

fn is_compatible(node: &Value, value: &Value) -> bool {
    node.is_null() || kind(node) == kind(value)
}

fn kind(value: &Value) -> &'static str {
    match value {
        Value::Object(_) => "an object",
        Value::Array(_) => "a list",
        _ => "a single value",
    }
}

#[cfg(test)]
mod tests {
    use std::path::PathBuf;

    use serde_json::json;

    use super::*;

    fn applied(version: &str, actions: &Value, mut description: Value) -> Result<Value, OverlayError> {
        let overlay = json!({"overlay": version, "info": {"title": "t", "version": "1"}, "actions": actions});
        apply(&overlay, &mut description, &mut Growth::default()).map(|_| description)
    }

    #[test]
    fn an_update_merges_objects_joins_lists_and_replaces_values() {
        let actions = json!([{"target": "$.a", "update": {"keep": null, "list": [2], "deep": {"x": 2, "z": 3}}}]);
        let before = json!({"a": {"keep": {"k": 1}, "list": [1], "deep": {"x": 1, "y": 1}}});
        let after = json!({"a": {"keep": {"k": 1}, "list": [1, 2], "deep": {"x": 2, "y": 1, "z": 3}}});
        assert_eq!(applied("1.1.0", &actions, before).unwrap(), after);
    }

    #[test]
    fn a_list_takes_an_item_or_a_list_and_a_value_is_replaced() {
        let actions = json!([
            {"target": "$.list", "update": {"n": 1}},
            {"target": "$.list", "update": [2, 3]},
            {"target": "$.text", "update": "new"},
        ]);
        let after = json!({"list": [{"n": 1}, 2, 3], "text": "new"});
        assert_eq!(applied("1.1.0", &actions, json!({"list": [], "text": "old"})).unwrap(), after);
    }

    #[test]
    fn removal_takes_exactly_the_matched_items_and_keeps_the_order_of_keys() {
        let actions = json!([
            {"target": "$.list[?@ < 2 || @ == 10]", "remove": true},
            {"target": "$.list[0,0]", "remove": true},
            {"target": "$..gone", "remove": true},
        ]);
        let before = json!({"gone": {"gone": 1}, "list": [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11], "y": 1, "z": 2});
        let after = applied("1.0.0", &actions, before).unwrap();
        assert_eq!(after.to_string(), r#"{"list":[3,4,5,6,7,8,9,11],"y":1,"z":2}"#);
    }

    #[test]
    fn copy_and_remove_move_a_path() {
        let actions = json!([
            {"target": "$.paths", "update": {"/new": {}}},
            {"target": "$.paths['/new']", "copy": "$.paths['/old']"},
            {"target": "$.paths['/old']", "remove": true},
        ]);
        let after = json!({"paths": {"/new": {"get": {}}}});
        assert_eq!(applied("1.1.0", &actions, json!({"paths": {"/old": {"get": {}}}})).unwrap(), after);
    }

    #[test]
    fn a_change_of_kind_replaces_in_1_0_and_is_refused_in_1_1() {
        let actions = json!([{"target": "$", "update": {"type": ["string", "null"]}}]);
        assert_eq!(applied("1.0.0", &actions, json!({"type": "string"})).unwrap(), json!({"type": ["string", "null"]}));
        assert!(
            applied("1.1.0", &actions, json!({"type": "string"}))
                .unwrap_err()
                .to_string()
                .contains("`type` is a single")
        );
    }

    #[test]
    fn a_target_that_matches_nothing_is_reported() {
        let overlay = json!({"overlay": "1.0.0", "actions": [
            {"target": "$.a", "remove": true},
            {"target": "$.a", "remove": true},
        ]});
        let warnings = apply(&overlay, &mut json!({"a": 1}), &mut Growth::default()).unwrap();
        assert_eq!(warnings.len(), 1);
        assert_eq!(warnings[0].to_string(), "action 2: the target `$.a` matches nothing");
    }

    #[test]
    fn a_faulty_action_is_refused_with_its_cause() {
        for (action, cause) in [
            (json!({"target": "$.a", "remvoe": true}), "did you mean `remove`?"),
            (json!({"target": "$.paths./a", "remove": true}), "is not a JSONPath"),
            (json!({"target": format!("$[?{}", "(".repeat(9999)), "remove": true}), "may nest"),
            (json!({"target": "$", "remove": true}), "cannot be removed"),
            (json!({"target": "$.a", "remove": "yes"}), "true or false"),
            (json!({"target": "$.a"}), "needs `update`"),
            (json!({"target": "$.a", "update": 1}), "a single value cannot update an object"),
            (json!({"target": "$.a", "copy": "$.*"}), "matches 2"),
        ] {
            let message = applied("1.1.0", &json!([action]), json!({"a": {}, "b": {}})).unwrap_err().to_string();
            assert!(message.starts_with("action 1: ") && message.contains(cause), "{message}");
        }
        assert!(applied("2.0.0", &json!([]), json!({})).unwrap_err().to_string().contains("not supported"));
    }

    #[test]
    fn actions_that_multiply_the_description_are_refused() {
        let everywhere = json!([{"target": "$.targets[*]", "copy": "$.large"}]);
        for (large, cause) in [(json!(vec![0; 3000]), "2000000 values"), (json!("x".repeat(1 << 20)), "256 MiB")] {
            let description = json!({"large": large, "targets": vec![json!([]); 1000]});
            let message = applied("1.1.0", &everywhere, description).unwrap_err().to_string();
            assert!(message.starts_with("action 1: ") && message.contains(cause), "{message}");
        }
        let doubling_the_depth = json!(vec![json!({"target": "$..[?length(@) == 0]", "copy": "$"}); 40]);
        let message = applied("1.1.0", &doubling_the_depth, json!({"a": {"a": []}})).unwrap_err().to_string();
        assert_eq!(message, "action 6: the description would nest over 128 deep");
    }

    #[test]
    #[ignore = "needs the Overlay Specification's compliant sets in ../shared"]
    fn each_published_set_gives_its_output() {
        let shared = std::env::var_os("TOLLBRIDGE_SHARED").map_or_else(|| "../shared".into(), PathBuf::from);
        let read = |path: &Path| serde_saphyr::from_str::<Value>(&std::fs::read_to_string(path).unwrap()).unwrap();
        let sets: Vec<_> = std::fs::read_dir(shared.join("workflows/overlay")).unwrap().collect();
        assert!(!sets.is_empty());
        for set in sets {
            let set = set.unwrap().path();
            let mut description = read(&set.join("openapi.yaml"));
            apply(&read(&set.join("overlay.yaml")), &mut description, &mut Growth::default()).unwrap();
            assert_eq!(description, read(&set.join("output.yaml")), "{}", set.display());
        }
    }
}
