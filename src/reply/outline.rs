//! The keys that a JSON value has, for a model whose selection found nothing.

use super::json::{Kind, Node};
use super::trim::field_name;
use crate::text::utf8::prefix;

const DEEPEST: usize = 4;

/// Such as `{items: [{id, tags: []}], next}`: as many levels as fit in `room` bytes. An array shows its first item.
pub fn outline(node: Node<'_>, room: usize) -> String {
    let mut text = String::new();
    for depth in (1..=DEEPEST).rev() {
        text.clear();
        write(node, depth, room, &mut text);
        if text.len() <= room {
            return text;
        }
    }
    format!("{}…", prefix(&text, room.saturating_sub('…'.len_utf8())))
}

/// Stops once the text is past `room`.
fn write(node: Node<'_>, depth: usize, room: usize, text: &mut String) {
    match node.kind() {
        Kind::Object if depth == 0 => text.push_str("{…}"),
        Kind::Object => {
            text.push('{');
            for (index, (key, value)) in node.members().enumerate() {
                if text.len() > room {
                    break;
                }
                text.push_str(if index == 0 { "" } else { ", " });
                text.push_str(prefix(field_name(key), room));
                if value.is_container() {
                    text.push_str(": ");
                    write(value, depth - 1, room, text);
                }
            }
            text.push('}');
        }
        Kind::Array => {
            text.push('[');
            match node.items().next() {
                Some(_) if depth == 0 => text.push('…'),
                Some(first) => write(first, depth - usize::from(first.kind() == Kind::Array), room, text),
                None => {}
            }
            text.push(']');
        }
        scalar => text.push_str(&scalar.to_string()),
    }
}

/// Whether a selection found only nulls and empty containers.
pub fn is_hollow(node: Node<'_>) -> bool {
    node.kind() == Kind::Null
        || (node.is_container() && node.items().chain(node.members().map(|(_, value)| value)).all(is_hollow))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn levels_give_way_until_the_keys_fit() {
        let page = Node::new(r#"{"items":[{"id":1,"user":{"e-mail":"x"},"tags":["a"]}],"next":null}"#);
        assert_eq!(outline(page, 99), r#"{items: [{id, user: {"e-mail"}, tags: [string]}], next}"#);
        assert_eq!(outline(page, 50), "{items: [{id, user: {…}, tags: […]}], next}");
        assert_eq!(outline(page, 30), "{items: […], next}");
        assert_eq!(outline(page, 9), "{items…");
    }

    #[test]
    fn only_nulls_are_hollow() {
        for (json, hollow) in
            [("null", true), ("[]", true), (r#"[{"a":null}]"#, true), ("false", false), (r#"{"a":""}"#, false)]
        {
            assert_eq!(is_hollow(Node::new(json)), hollow, "{json}");
        }
    }
}
