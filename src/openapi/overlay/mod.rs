//! Applies an OpenAPI Overlay (1.0 or 1.1) to a description, to mend one that its user does not own.

mod room;

use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};
use serde_json_path::JsonPath;
use serde_saphyr::Spanned;

pub use self::room::Room;
use super::json_path;
use crate::config::yaml;
use crate::text::nearest::unknown;

const DOCUMENT_KEYS: [&str; 4] = ["overlay", "info", "extends", "actions"];
const ACTION_KEYS: [&str; 5] = ["target", "description", "update", "copy", "remove"];

/// A fault that stops an overlay, or a remark on one that was applied.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Remark {
    /// The index in `actions`.
    action: Option<usize>,
    message: String,
}

impl Remark {
    /// The overlay's file, with the line of the action.
    pub fn place(&self, path: &Path, text: &str) -> String {
        #[derive(Deserialize)]
        struct Outline {
            actions: Vec<Spanned<IgnoredAny>>,
        }

        let line =
            |index| Some(yaml::parse::<Outline>(text, path).ok()?.actions.into_iter().nth(index)?.referenced.line());
        format!("{}{}", path.display(), self.action.and_then(line).map(|line| format!(":{line}")).unwrap_or_default())
    }
}

/// Applies the actions in order, and returns a remark for each whose target matched nothing.
///
/// After an error the description may be changed in part, and must not be served.
pub fn apply(overlay: &Value, description: &mut Value, room: &mut Room) -> Result<Vec<Remark>, Remark> {
    let (version, actions) = read_document(overlay).map_err(|message| Remark { action: None, message })?;
    let mut unmatched = Vec::new();
    for (index, action) in actions.iter().enumerate() {
        let remark = |message| Remark { action: Some(index), message: format!("action {}: {message}", index + 1) };
        let action = Action::read(action).map_err(remark)?;
        let places = action.places(description);
        if places.is_empty() {
            unmatched.push(remark(format!("the target `{}` matches nothing", action.target_text)));
        } else {
            action.change.make(&places, description, version, room).map_err(remark)?;
        }
    }
    Ok(unmatched)
}

#[derive(Clone, Copy, PartialEq)]
enum Version {
    V1_0,
    V1_1,
}

fn read_document(overlay: &Value) -> Result<(Version, &[Value]), String> {
    let (Some(document), Some(version)) = (overlay.as_object(), overlay.get("overlay")) else {
        return Err("this is not an overlay: it has no `overlay: 1.1.0` line".into());
    };
    // YAML reads an unquoted `1.0` as a number.
    let version = version.as_str().map_or_else(|| version.to_string(), str::to_owned);
    let version = match version.split('.').take(2).collect::<Vec<_>>()[..] {
        ["1"] | ["1", "0"] => Version::V1_0,
        ["1", "1"] => Version::V1_1,
        _ => return Err(format!("Overlay {version} is not supported; 1.0 and 1.1 are")),
    };
    check_keys(document, &DOCUMENT_KEYS)?;
    match document.get("actions") {
        Some(Value::Array(actions)) if !actions.is_empty() => Ok((version, actions)),
        _ => Err("`actions` must be a list of at least one action".into()),
    }
}

fn check_keys(object: &Map<String, Value>, known: &[&str]) -> Result<(), String> {
    let stray = object.keys().find(|key| !key.starts_with("x-") && !known.contains(&key.as_str()));
    stray.map_or(Ok(()), |key| Err(unknown("key", key, known.iter().copied())))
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
    fn read(action: &'a Value) -> Result<Self, String> {
        let action = action.as_object().ok_or("an action must be an object with a `target`")?;
        check_keys(action, &ACTION_KEYS)?;
        let target_text = action.get("target").and_then(Value::as_str).ok_or("`target` must be a JSONPath")?;
        let change = match (action.get("remove"), action.get("update"), action.get("copy")) {
            (Some(Value::Bool(true)), ..) => Change::Remove,
            (Some(remove), ..) if !remove.is_boolean() => return Err("`remove` must be true or false".into()),
            (_, Some(_), Some(_)) => return Err("`update` and `copy` cancel each other; keep one".into()),
            (_, Some(update), None) => Change::Update(update),
            (_, None, Some(copy)) => Change::Copy(json_path::parse(copy.as_str().ok_or("`copy` must be a JSONPath")?)?),
            (Some(_), None, None) => Change::Nothing,
            (None, None, None) => return Err("an action needs `update`, `copy` or `remove`".into()),
        };
        Ok(Self { target_text, target: json_path::parse(target_text)?, change })
    }

    /// The matched nodes, each once, ordered so that changing one never moves a later one: children before their
    /// parent, and an array's items from the last.
    fn places(&self, description: &Value) -> Vec<Place> {
        let mut places: Vec<Place> = (self.target.query_located(description).locations())
            .map(|location| {
                let keys = location.iter().map(|element| match element.as_index() {
                    Some(index) => Key::Index(index),
                    None => Key::Name(element.as_name().unwrap_or_default().to_owned()),
                });
                keys.collect()
            })
            .collect();
        places.sort_unstable_by(|left, right| right.cmp(left));
        places.dedup();
        places
    }
}

type Place = Vec<Key>;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Key {
    Name(String),
    Index(usize),
}

fn node_at<'a>(root: &'a mut Value, place: &[Key]) -> Option<&'a mut Value> {
    place.iter().try_fold(root, |node, key| match key {
        Key::Name(name) => node.get_mut(name),
        Key::Index(index) => node.get_mut(index),
    })
}

impl Change<'_> {
    fn make(&self, places: &[Place], description: &mut Value, version: Version, room: &mut Room) -> Result<(), String> {
        match self {
            Self::Remove => places.iter().try_for_each(|place| remove(description, place)),
            Self::Update(value) => update(description, places, value, version, room),
            Self::Copy(source) => {
                let found = source.query(description);
                let Ok(value) = found.exactly_one().cloned() else {
                    return Err(format!("`copy` must match one node, and matches {}", found.len()));
                };
                update(description, places, &value, version, room)
            }
            Self::Nothing => Ok(()),
        }
    }
}

fn remove(description: &mut Value, place: &[Key]) -> Result<(), String> {
    let (last, parent) = place.split_last().ok_or("the whole description cannot be removed")?;
    match (node_at(description, parent), last) {
        (Some(Value::Object(object)), Key::Name(name)) => drop(object.shift_remove(name)),
        (Some(Value::Array(items)), Key::Index(index)) if *index < items.len() => drop(items.remove(*index)),
        _ => {}
    }
    Ok(())
}

fn update(
    description: &mut Value,
    places: &[Place],
    value: &Value,
    version: Version,
    room: &mut Room,
) -> Result<(), String> {
    places.iter().try_for_each(|place| room.take(value, place.len()))?;
    for place in places {
        match (node_at(description, place), value) {
            (None, _) => {}
            (Some(Value::Array(items)), value) if !value.is_array() => items.push(value.clone()),
            (Some(node), value) if is_compatible(node, value) => merge(node, value, version)?,
            (Some(node), value) => return Err(format!("{} cannot update {}", kind(value), kind(node))),
        }
    }
    Ok(())
}

fn merge(node: &mut Value, value: &Value, version: Version) -> Result<(), String> {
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
                        return Err(format!(
                            "`{name}` is {old} and cannot become {new}; remove it in an action before"
                        ));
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

    fn applied(version: &str, actions: &Value, mut description: Value) -> Result<Value, String> {
        let overlay = json!({"overlay": version, "info": {"title": "t", "version": "1"}, "actions": actions});
        apply(&overlay, &mut description, &mut Room::default()).map(|_| description).map_err(|remark| remark.message)
    }

    #[test]
    fn an_update_merges_objects_joins_lists_and_replaces_values() {
        let actions = json!([{"target": "$.a", "update": {"keep": null, "list": [2], "deep": {"x": 2, "z": 3}}}]);
        let before = json!({"a": {"keep": {"k": 1}, "list": [1], "deep": {"x": 1, "y": 1}}});
        let after = json!({"a": {"keep": {"k": 1}, "list": [1, 2], "deep": {"x": 2, "y": 1, "z": 3}}});
        assert_eq!(applied("1.1.0", &actions, before), Ok(after));
    }

    #[test]
    fn a_list_takes_an_item_or_a_list_and_a_value_is_replaced() {
        let actions = json!([
            {"target": "$.list", "update": {"n": 1}},
            {"target": "$.list", "update": [2, 3]},
            {"target": "$.text", "update": "new"},
        ]);
        let after = json!({"list": [{"n": 1}, 2, 3], "text": "new"});
        assert_eq!(applied("1.1.0", &actions, json!({"list": [], "text": "old"})), Ok(after));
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
        assert_eq!(applied("1.1.0", &actions, json!({"paths": {"/old": {"get": {}}}})), Ok(after));
    }

    #[test]
    fn a_change_of_kind_replaces_in_1_0_and_is_refused_in_1_1() {
        let actions = json!([{"target": "$", "update": {"type": ["string", "null"]}}]);
        assert_eq!(applied("1.0.0", &actions, json!({"type": "string"})), Ok(json!({"type": ["string", "null"]})));
        assert!(applied("1.1.0", &actions, json!({"type": "string"})).unwrap_err().contains("`type` is a single"));
    }

    #[test]
    fn a_target_that_matches_nothing_is_reported() {
        let overlay = json!({"overlay": "1.0.0", "actions": [
            {"target": "$.a", "remove": true},
            {"target": "$.a", "remove": true},
        ]});
        let remarks = apply(&overlay, &mut json!({"a": 1}), &mut Room::default()).unwrap();
        assert_eq!(remarks.len(), 1);
        assert_eq!(remarks[0].message, "action 2: the target `$.a` matches nothing");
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
            let message = applied("1.1.0", &json!([action]), json!({"a": {}, "b": {}})).unwrap_err();
            assert!(message.starts_with("action 1: ") && message.contains(cause), "{message}");
        }
        assert!(applied("2.0.0", &json!([]), json!({})).unwrap_err().contains("not supported"));
    }

    #[test]
    fn actions_that_multiply_the_description_are_refused() {
        let everywhere = json!([{"target": "$.places[*]", "copy": "$.large"}]);
        for (large, cause) in [(json!(vec![0; 3000]), "2000000 values"), (json!("x".repeat(1 << 20)), "256 MiB")] {
            let description = json!({"large": large, "places": vec![json!([]); 1000]});
            let message = applied("1.1.0", &everywhere, description).unwrap_err();
            assert!(message.starts_with("action 1: ") && message.contains(cause), "{message}");
        }
        let doubling_the_depth = json!(vec![json!({"target": "$..[?length(@) == 0]", "copy": "$"}); 40]);
        let message = applied("1.1.0", &doubling_the_depth, json!({"a": {"a": []}})).unwrap_err();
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
            apply(&read(&set.join("overlay.yaml")), &mut description, &mut Room::default()).unwrap();
            assert_eq!(description, read(&set.join("output.yaml")), "{}", set.display());
        }
    }
}
