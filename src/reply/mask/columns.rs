//! CSV is masked by its columns, and each other cell as a text of its own.

use std::borrow::Cow;

use csv::{Terminator, WriterBuilder};

use super::{MASKED, Masker};
use crate::reply::table;

impl Masker<'_> {
    pub(super) fn table_or_plain(&self, text: &str, is_labelled: bool) -> Option<String> {
        let header = table::header(text);
        // A log with JSON in each line has equally many commas in each, too.
        let has_names = !header.as_slice().contains(['{', '"', '=', '<', ':']);
        if is_labelled || (has_names && table::is_evident(text)) {
            return self.table(text);
        }
        // Rows of uneven length, or a single column, are no evident table, but still have that column's values.
        let names_a_field = header.iter().map(str::trim).any(|name| !name.contains(' ') && self.is_field(name));
        let by_columns = (has_names && names_a_field).then(|| self.table(text)).flatten();
        self.plain(by_columns.as_deref().unwrap_or(text), 0).or(by_columns)
    }

    fn table(&self, text: &str) -> Option<String> {
        let mut records = table::records(text).peekable();
        let header = records.peek()?.as_ref().cloned().unwrap_or_default();
        let is_masked: Vec<_> = header.iter().map(|name| self.is_field(name.trim())).collect();
        let first_masked = is_masked.iter().position(|&masked| masked).unwrap_or(usize::MAX);
        let (delimiter, rows) = table::delimited(text);
        let terminator = if text.contains("\r\n") { Terminator::CRLF } else { Terminator::Any(b'\n') };
        let preamble = text.as_bytes()[..text.len() - rows.len()].to_vec();
        let mut writer =
            WriterBuilder::new().delimiter(delimiter).terminator(terminator).flexible(true).from_writer(preamble);
        let mut is_changed = false;
        for (number, record) in records.enumerate() {
            // The rest could not be read, so none of it is shown.
            let Ok(record) = record else {
                is_changed = true;
                _ = writer.write_record([MASKED]);
                break;
            };
            // A delimiter that was not quoted pushes each later value into another column.
            let shifted = if record.len() > header.len() { first_masked } else { usize::MAX };
            let cells = record.iter().enumerate().map(|(column, cell)| {
                let is_hidden = number > 0 && (column >= shifted || is_masked.get(column) == Some(&true));
                let masked = if is_hidden {
                    self.allowance.take_mark().then(|| MASKED.to_owned())
                } else {
                    self.string(cell, 1)
                };
                is_changed |= masked.is_some();
                masked.map_or(Cow::Borrowed(cell.as_bytes()), |masked| masked.into_bytes().into())
            });
            // Writing to memory cannot fail.
            _ = writer.write_record(cells);
        }
        is_changed.then(|| String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).into_owned())
    }
}
