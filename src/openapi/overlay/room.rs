//! Bounds what overlays add. An action may copy the description into each of its parts, and the next may do so again.

use serde_json::Value;

use crate::config::Limits;

const MOST_VALUES: usize = 2_000_000;
const MOST_TEXT: usize = 256 << 20;

/// What the overlays of one description may still add.
pub struct Room {
    values: usize,
    text: usize,
}

impl Default for Room {
    fn default() -> Self {
        Self { values: MOST_VALUES, text: MOST_TEXT }
    }
}

impl Room {
    /// Takes the room for a copy of `value` within so many lists and objects.
    pub(super) fn take(&mut self, value: &Value, depth: usize) -> Result<(), String> {
        self.values = self.values.checked_sub(1).ok_or_else(|| format!("overlays add over {MOST_VALUES} values"))?;
        match value {
            Value::Array(_) | Value::Object(_) if depth >= Limits::DEEPEST_NESTING => {
                Err(format!("the description would nest over {} deep", Limits::DEEPEST_NESTING))
            }
            Value::Array(items) => items.iter().try_for_each(|item| self.take(item, depth + 1)),
            Value::Object(members) => members.iter().try_for_each(|(name, member)| {
                self.take_text(name)?;
                self.take(member, depth + 1)
            }),
            Value::String(text) => self.take_text(text),
            Value::Number(number) => self.take_text(number.as_str()),
            Value::Bool(_) | Value::Null => Ok(()),
        }
    }

    fn take_text(&mut self, text: &str) -> Result<(), String> {
        let left = self.text.checked_sub(text.len());
        self.text = left.ok_or_else(|| format!("overlays add over {} MiB of text", MOST_TEXT >> 20))?;
        Ok(())
    }
}
