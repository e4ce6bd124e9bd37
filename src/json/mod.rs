//! JSON that stays text.
//!
//! A tree of values takes ten to thirty times the memory of its text. Replies are therefore checked and compacted
//! once, and every later step walks that text. Digits and the order of keys survive because nothing is converted.

#[cfg(test)]
pub mod arbitrary;
mod compact;
mod footprint;
mod limits;
mod node;
mod outline;
mod select;
mod string;

pub use self::footprint::tree_size;
pub use self::limits::{JsonLimitError, JsonLimits, RESERVED_KEY};
pub use self::node::{Kind, Node, Writer, value_length};
pub use self::outline::{field_name, is_all_null, outline};
pub use self::select::{Selection, SelectionError, compare_numbers};
pub use self::string::{quote, read_escape, string_length, unquote};

/// How deep JSON may nest. It is also where `serde_json` stops.
pub const MAX_DEPTH: usize = 128;

/// One valid JSON value in compact form.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Json(String);

impl Json {
    pub fn parse(text: &str) -> Option<Self> {
        compact::compact(text).map(|compacted| Self(compacted.into_owned()))
    }

    /// Reads text that came under another label: one value, or an array of the values in JSON Lines, a JSON text
    /// sequence or an event stream.
    pub fn within(text: &str) -> Option<Self> {
        if let Some(whole) = Self::parse(text) {
            return Some(whole);
        }
        let lines = text.lines().map(|line| line.trim_start_matches('\u{1e}').trim()).filter(|line| !line.is_empty());
        let is_event_field =
            |line: &str| [":", "data:", "event:", "id:", "retry:"].iter().any(|name| line.starts_with(name));
        let mut array = Writer::array();
        if lines.clone().next().is_some_and(is_event_field) {
            event_data(text, |data| array.item(&compact::compact(data).unwrap_or_else(|| quote(data).into())));
        } else {
            let mut lines = lines.peekable();
            while let Some(line) = lines.next() {
                match compact::compact(line) {
                    Some(value) => array.item(&value),
                    // A stream that was cut off ends in half a record.
                    None if lines.peek().is_none() && line.starts_with('{') && !text.ends_with('\n') => {}
                    None => return None,
                }
            }
        }
        (!array.is_empty()).then(|| Self(array.finish()))
    }

    /// For text that was put together from the parts of valid, compact JSON.
    pub fn assembled(text: String) -> Self {
        Self(text)
    }

    pub fn root(&self) -> Node<'_> {
        Node::new(&self.0)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn into_string(self) -> String {
        self.0
    }
}

/// Calls `each` with the data of every server-sent event that has any.
fn event_data(stream: &str, mut each: impl FnMut(&str)) {
    let mut data = String::new();
    for line in stream.lines().chain([""]) {
        if let Some(more) = line.strip_prefix("data:") {
            data.push_str(more.strip_prefix(' ').unwrap_or(more));
            data.push('\n');
        } else if line.is_empty() && data.pop().is_some() {
            each(&data);
            data.clear();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn within(text: &str) -> Option<String> {
        Json::within(text).map(Json::into_string)
    }

    #[test]
    fn records_read_as_an_array() {
        assert_eq!(within("{\"a\": 1}\r\n\n{\"a\": 2}\n").unwrap(), r#"[{"a":1},{"a":2}]"#);
        assert_eq!(within("\u{1e}{\"a\":1}\n\u{1e}2\n").unwrap(), r#"[{"a":1},2]"#);
        assert_eq!(within("{\"a\":1}\n{\"a\":").unwrap(), r#"[{"a":1}]"#);
    }

    #[test]
    fn events_read_as_an_array_of_their_data() {
        let stream = ": hello\n\nevent: one\ndata: {\"a\":\ndata: 1}\n\ndata:[DONE]";
        assert_eq!(within(stream).unwrap(), r#"[{"a":1},"[DONE]"]"#);
    }

    #[test]
    fn other_text_is_not_json() {
        for text in ["", "a,b\n1,2\n", "{\"a\":1}\nand more\n", "id: 4\nname: x\n", "{\"a\":"] {
            assert_eq!(within(text), None, "{text}");
        }
    }
}
