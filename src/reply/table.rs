//! CSV as an array of objects, so that it can be selected from.
//!
//! Every value stays a string: `007` and `1e5` are often codes, and nothing in the file says which.

use std::io::{self, Read};

use csv::{Reader, ReaderBuilder, StringRecord};
use http::HeaderMap;
use http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use indexmap::IndexSet;

use super::SelectionError;
use super::media::MediaType;
use crate::json::{Json, Writer, quote};
use crate::memory::Reservation;
use crate::text::utf8::prefix;

/// Of those that give the header equally many columns, the last is taken.
const DELIMITERS: [u8; 4] = *b"|\t;,";
/// A longer first field is prose, not the name of a column.
const MAX_GUESSED_NAME_LENGTH: usize = 80;
/// A huge text may be all one line, so a header is looked for this far.
const MAX_HEADER_SIZE: usize = 256 << 10;
/// In one record, those within quotes too. Reading a record takes eight bytes for each field, however short.
const MAX_DELIMITERS: usize = 100_000;
/// Each row repeats the header's names, so the JSON can be many times the size of the text.
const MAX_GROWTH: usize = 32;
const MAX_JSON_SIZE: usize = 256 << 20;

/// Whether the reply's media type or file name says that it is CSV or TSV.
pub fn is_labelled(headers: &HeaderMap) -> bool {
    let essence = MediaType::parse(headers.get(CONTENT_TYPE)).essence;
    let disposition = headers.get(CONTENT_DISPOSITION).map_or(&[][..], |value| value.as_bytes()).to_ascii_lowercase();
    let file_name = disposition.strip_suffix(b"\"").unwrap_or(&disposition);
    ["csv", "-separated-values"].iter().any(|end| essence.ends_with(end))
        || [b".csv", b".tsv"].iter().any(|end| file_name.ends_with(*end))
}

/// Whether text with no label is plainly a table: two columns or more, a row, and as many fields in each row.
pub fn is_evident(text: &str) -> bool {
    let is_name = |name: &str| name.len() <= MAX_GUESSED_NAME_LENGTH && !name.starts_with([' ', '<']);
    let header = header(text);
    let mut rows = records(text).skip(1).map(Result::unwrap_or_default).peekable();
    header.len() > 1
        && header.iter().all(is_name)
        && rows.peek().is_some()
        && rows.all(|row| row.len() == header.len())
        && Json::within(text).is_none()
}

/// An object for each row, keyed by the header.
pub fn to_json(text: &str, memory: &mut Reservation) -> Result<Json, SelectionError> {
    let mut records = records(text);
    let header = records.next().and_then(Result::ok).ok_or(SelectionError::NotJson)?;
    let mut keys = IndexSet::new();
    header.iter().for_each(|name| add_key(&mut keys, name.trim()));
    let max_size = text.len().saturating_mul(MAX_GROWTH).clamp(1 << 20, MAX_JSON_SIZE);
    let mut rows = Writer::array();
    for record in records {
        let record = record.map_err(|_| SelectionError::Limit("memory"))?;
        (keys.len()..record.len()).for_each(|_| add_key(&mut keys, ""));
        let mut row = Writer::object();
        keys.iter().zip(&record).for_each(|(key, field)| row.member(key, &quote(field)));
        rows.item(&row.finish());
        if rows.size() > max_size {
            return Err(SelectionError::Limit("memory"));
        }
        // It is copied as it grows.
        memory.cover(2 * rows.size()).map_err(SelectionError::Memory)?;
    }
    Ok(Json::assembled(rows.finish()))
}

/// The first record, as far as a header may go.
pub fn header(text: &str) -> StringRecord {
    records(prefix(text, MAX_HEADER_SIZE)).next().and_then(Result::ok).unwrap_or_default()
}

/// A record with too many fields is an error, and the last.
pub fn records(text: &str) -> impl Iterator<Item = csv::Result<StringRecord>> {
    let (delimiter, rest) = delimited(text);
    let mut reader = reader(delimiter, Counted { rest, delimiter, count: 0 });
    std::iter::from_fn(move || {
        reader.get_mut().count = 0;
        reader.records().next()
    })
}

fn reader<R: Read>(delimiter: u8, rows: R) -> Reader<R> {
    ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(rows)
}

/// Counts delimiters on their way to the CSV reader, which has no limit of its own.
struct Counted<'a> {
    rest: &'a [u8],
    delimiter: u8,
    count: usize,
}

impl Read for Counted<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let size = self.rest.read(buffer)?;
        self.count += memchr::memchr_iter(self.delimiter, &buffer[..size]).count();
        if self.count > MAX_DELIMITERS { Err(io::ErrorKind::OutOfMemory.into()) } else { Ok(size) }
    }
}

/// The delimiter, and the text from the header on.
pub fn delimited(text: &str) -> (u8, &[u8]) {
    // Excel names the delimiter in a first line.
    if let [b's', b'e', b'p', b'=', delimiter, b'\r' | b'\n', rest @ ..] = text.as_bytes() {
        return (*delimiter, rest);
    }
    let sample = prefix(text, MAX_HEADER_SIZE).as_bytes();
    let columns = |delimiter: &u8| reader(*delimiter, sample).records().next()?.ok().map(|header| header.len());
    (DELIMITERS.into_iter().max_by_key(columns).unwrap_or(b','), text.as_bytes())
}

/// A column with no name, or with that of an earlier one, gets its number, so that no field is lost.
fn add_key(keys: &mut IndexSet<String>, name: &str) {
    let number = keys.len() + 1;
    let mut name = if name.is_empty() { format!("column_{number}") } else { name.to_owned() };
    while !keys.insert(quote(&name)) {
        name = format!("{name}_{number}");
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn rows(text: &str) -> Result<Value, SelectionError> {
        to_json(text, &mut crate::memory::Share::unlimited().empty()).map(|json| json.root().to_value())
    }

    #[test]
    fn a_table_is_read_however_it_was_saved() {
        let expected = json!([{"id": "007", "name": "Doe, \"A\"\nB"}, {"id": "2", "name": ""}]);
        for text in [
            "id,name\n007,\"Doe, \"\"A\"\"\nB\"\n2,\n",
            "\u{feff}\"id\",\"name\"\r\n007,\"Doe, \"\"A\"\"\nB\"\r\n\r\n2,\"\"",
            "id;name\r007;\"Doe, \"\"A\"\"\nB\"\r2;\r",
            "id\tname \n007\t\"Doe, \"\"A\"\"\nB\"\n2\t\n",
            "sep=:\r\nid:name\r\n007:\"Doe, \"\"A\"\"\nB\"\r\n2:\r\n",
        ] {
            assert_eq!((rows(text), is_evident(text)), (Ok(expected.clone()), true), "{text:?}");
        }
    }

    #[test]
    fn no_field_of_an_irregular_table_is_lost() {
        let expected = json!([{"a": "1", "a_2": "2", "column_3": "3", "column_4": "4"}, {"a": "5"}]);
        assert_eq!(rows("a,a,\n1,2,3,4\n5\n"), Ok(expected));
        assert_eq!([rows("id\n1\n"), rows("a,b\n")], [Ok(json!([{"id": "1"}])), Ok(json!([]))]);
    }

    #[test]
    fn other_text_is_no_table() {
        for text in [
            "",
            "a,b",
            "one\ntwo\n",
            "Hello, world\nGoodbye, all\n",
            "a,b\n1,2,3\n",
            "<p>a,b\n<p>c,d",
            "[1,2]\n[3,4]\n",
        ] {
            assert!(!is_evident(text), "{text:?}");
        }
    }

    #[test]
    fn a_huge_first_line_is_no_header() {
        let square = |columns| format!("{0}\n{0}\n", "\"a\",".repeat(columns));
        assert!(is_evident(&square(1000)) && !is_evident(&square(2 * MAX_DELIMITERS)));
    }

    #[test]
    fn the_limit_on_fields_is_for_each_record() {
        let (long, wide) = ("1,2\n".repeat(2 * MAX_DELIMITERS), ",".repeat(2 * MAX_DELIMITERS));
        assert!(rows(&format!("a,b\n{long}")).is_ok());
        assert_eq!(rows(&format!("a,b\n{wide}\n1,2")), Err(SelectionError::Limit("memory")));
    }

    #[test]
    fn a_header_that_multiplies_the_size_is_stopped() {
        let text = "x".repeat(10_000) + &"\n1".repeat(10_000);
        assert_eq!(rows(&text), Err(SelectionError::Limit("memory")));
    }
}
