//! JSON Lines bodies, which are described as a list, as one line, or as a string.

use serde_json::Value;

use crate::openapi::{Meter, Schema, Shape, Types};

pub fn is_media_type(essence: &str) -> bool {
    ["ndjson", "jsonl", "json-lines", "json-seq", "ldjson"].iter().any(|name| essence.contains(name))
}

/// A list of the lines' values, or else the text itself.
pub fn shape<'a>(schema: Option<&'a Schema>, meter: &'a Meter) -> Shape<'a> {
    let declared = schema.map(|schema| schema.read(meter)).unwrap_or_default();
    let is_one_line = declared.types == Types::OBJECT || !declared.unions.is_empty();
    let items = declared.items.or_else(|| schema.filter(|_| is_one_line)?.root(meter));
    Shape { types: Types::STRING.or(Types::ARRAY), items, description: declared.description, ..Shape::default() }
}

/// Each line ends with a line feed, the last too, which Elasticsearch insists on.
pub fn write(lines: &[Value], essence: &str) -> String {
    let start = if essence.contains("json-seq") { "\u{1e}" } else { "" };
    lines.iter().flat_map(|line| [start.to_owned(), line.to_string(), "\n".to_owned()]).collect()
}
