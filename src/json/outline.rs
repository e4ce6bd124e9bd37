//! The keys that a JSON value has, for a model whose selection found nothing.

use super::{Kind, Node};
use crate::text::utf8::prefix;

const MAX_DEPTH: usize = 4;

/// Such as `{items: [{id, tags: []}], next}`: as many levels as fit in `budget` bytes. An array shows its first item.
pub fn outline(node: Node<'_>, budget: usize) -> String {
    let mut text = String::new();
    for depth in (1..=MAX_DEPTH).rev() {
        text.clear();
        write(node, depth, budget, &mut text);
        if text.len() <= budget {
            return text;
        }
    }
    format!("{}…", prefix(&text, budget.saturating_sub('…'.len_utf8())))
}

/// Stops once the text is past `budget`.
fn write(node: Node<'_>, depth: usize, budget: usize, text: &mut String) {
    match node.kind() {
        Kind::Object if depth == 0 => text.push_str("{…}"),
        Kind::Object => {
            text.push('{');
            for (index, (key, value)) in node.members().enumerate() {
                if text.len() > budget {
                    break;
                }
                text.push_str(if index == 0 { "" } else { ", " });
                text.push_str(prefix(field_name(key), budget));
                if value.is_container() {
                    text.push_str(": ");
                    write(value, depth - 1, budget, text);
                }
            }
            text.push('}');
        }
        Kind::Array => {
            text.push('[');
            match node.items().next() {
                Some(_) if depth == 0 => text.push('…'),
                Some(first) => write(first, depth - usize::from(first.kind() == Kind::Array), budget, text),
                None => {}
            }
            text.push(']');
        }
        scalar => text.push_str(&scalar.to_string()),
    }
}

/// The JMESPath of a field, without the dot before it.
pub fn field_name(key: Node<'_>) -> &str {
    let name = key.inside(Kind::String);
    let plain = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if plain { name } else { key.text() }
}

/// Whether a selection found only nulls and empty containers.
pub fn is_all_null(node: Node<'_>) -> bool {
    node.kind() == Kind::Null
        || (node.is_container() && node.items().chain(node.members().map(|(_, value)| value)).all(is_all_null))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn levels_are_dropped_until_the_keys_fit() {
        let page = Node::new(r#"{"items":[{"id":1,"user":{"e-mail":"x"},"tags":["a"]}],"next":null}"#);
        assert_eq!(outline(page, 99), r#"{items: [{id, user: {"e-mail"}, tags: [string]}], next}"#);
        assert_eq!(outline(page, 50), "{items: [{id, user: {…}, tags: […]}], next}");
        assert_eq!(outline(page, 30), "{items: […], next}");
        assert_eq!(outline(page, 9), "{items…");
    }

    #[test]
    fn nulls_and_empty_containers_count_as_nothing() {
        for (json, expected) in
            [("null", true), ("[]", true), (r#"[{"a":null}]"#, true), ("false", false), (r#"{"a":""}"#, false)]
        {
            assert_eq!(is_all_null(Node::new(json)), expected, "{json}");
        }
    }
}
