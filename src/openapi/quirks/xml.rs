//! XML bodies. A model writes one as text, so it has to be shown the names that the schema's `xml` objects give.

use std::fmt::Write;

use crate::openapi::document::Member;
use crate::openapi::{Meter, Schema, SchemaRef, Shape};

pub const MAX_SKELETON_LENGTH: usize = 3000;
const MAX_DEPTH: usize = 8;
const MAX_ENUM_VALUES: usize = 8;

/// A document with a type in place of each value, to as many levels as fit.
pub fn skeleton(schema: &Schema, meter: &Meter) -> Option<String> {
    let root = schema.root(meter)?;
    let shape = root.read();
    if shape.properties.is_empty() && shape.items.is_none() {
        return None;
    }
    (1..=MAX_DEPTH).rev().find_map(|depth| {
        let mut text = String::new();
        element(&mut text, &root, shape.name.as_deref().unwrap_or("root"), depth, true);
        (text.len() <= MAX_SKELETON_LENGTH).then_some(text)
    })
}

/// A schema's `xml` object.
struct Naming {
    /// With its prefix.
    name: String,
    /// The attribute that declares its namespace, with a space before it.
    namespace: String,
    is_attribute: bool,
    is_text: bool,
    is_wrapped: bool,
}

impl Naming {
    fn of(schema: &SchemaRef<'_>, default: &str) -> Self {
        let keys = ["name", "prefix", "namespace", "nodeType", "attribute", "wrapped", "x-ms-text"];
        let [name, prefix, namespace, kind, attribute, wrapped, text] =
            schema.keyword("xml").map(|xml| xml.pick(keys)).unwrap_or_default();
        let [name, prefix, namespace, kind] = [name, prefix, namespace, kind].map(Member::text);
        let (name, colon) = (if name.is_empty() { default } else { &name }, if prefix.is_empty() { "" } else { ":" });
        Self {
            name: format!("{prefix}{colon}{name}"),
            namespace: if namespace.is_empty() { namespace } else { format!(" xmlns{colon}{prefix}=\"{namespace}\"") },
            is_attribute: attribute.flag() || kind == "attribute",
            is_text: text.flag() || kind == "text" || kind == "cdata",
            is_wrapped: wrapped.flag() || kind == "element",
        }
    }
}

fn element(text: &mut String, schema: &SchemaRef<'_>, default_name: &str, depth: usize, is_root: bool) {
    if text.len() > MAX_SKELETON_LENGTH {
        return;
    }
    let (shape, Naming { name, namespace, is_text, is_wrapped, .. }) =
        (schema.read(), Naming::of(schema, default_name));
    if is_text {
        return text.push_str(&placeholder(&shape));
    }
    let has_children = shape.items.is_some() || !shape.properties.is_empty();
    let Some(below) = depth.checked_sub(1).filter(|_| has_children) else {
        let content = if has_children { "…".to_owned() } else { placeholder(&shape) };
        _ = write!(text, "<{name}{namespace}>{content}</{name}>");
        return;
    };
    if let Some(items) = &shape.items {
        let wraps = is_wrapped || is_root;
        text.extend(wraps.then(|| format!("<{name}{namespace}>")));
        let item_name = items.read().name.filter(|_| is_root);
        element(text, items, item_name.as_deref().unwrap_or(default_name), below, false);
        text.push('…');
        return text.extend(wraps.then(|| format!("</{name}>")));
    }
    let fields = shape.properties.iter().filter(|(_, field)| !field.keyword("readOnly").flag());
    let (attributes, children): (Vec<_>, Vec<_>) = fields.partition(|(name, it)| Naming::of(it, name).is_attribute);
    _ = write!(text, "<{name}{namespace}");
    for (name, attribute) in attributes {
        let Naming { name, namespace, .. } = Naming::of(attribute, name);
        _ = write!(text, "{namespace} {name}=\"{}\"", placeholder(&attribute.read()));
    }
    text.push('>');
    for (name, child) in children {
        element(text, child, name, below, false);
    }
    _ = write!(text, "</{name}>");
}

fn placeholder(shape: &Shape<'_>) -> String {
    if (1..=MAX_ENUM_VALUES).contains(&shape.choices.len()) {
        let values = shape.choices.iter().map(|it| it.as_str().map_or_else(|| it.to_string(), str::to_owned));
        return values.collect::<Vec<_>>().join("|");
    }
    shape.types.names().next().unwrap_or("any").to_owned()
}
