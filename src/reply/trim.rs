//! Fits JSON into a number of bytes by its structure.
//!
//! An array keeps its first items and a string its start. An object keeps its scalar fields, and shares the budget that
//! is left evenly among its large ones, so that a cursor or a total outlives the list beside it.

use std::cmp::Reverse;

use crate::json::{Kind, Node, Writer, field_name, quote};
use crate::text::utf8::prefix;

/// Each level reads its part of the text again. Containers below this one are kept whole or emptied.
const MAX_DEPTH: usize = 32;
/// An object with more large fields than this is a collection, in which whole entries are worth more than all keys.
const MAX_SHARING_FIELDS: usize = 64;
/// A string up to this size counts as a scalar field.
const MAX_SCALAR_SIZE: usize = 256;
/// Room for `"…"`, `[]` or `{}`.
const MIN_BUDGET: usize = 5;

pub struct Trimmed {
    pub text: String,
    /// The one that lost the most bytes is first.
    pub cuts: Vec<Cut>,
}

/// A value that lost its tail.
#[derive(Debug, PartialEq, Eq)]
pub struct Cut {
    /// In JMESPath. It is empty for the root.
    pub path: String,
    pub kind: Kind,
    /// The position of the first item, character or field that is missing.
    pub end: usize,
    pub total: usize,
    lost: usize,
}

/// `node`, which stands at `path`, from position `start` on. It is `None` where no part fits, as with a vast number.
pub fn trim(node: Node<'_>, path: &str, start: usize, budget: usize) -> Option<Trimmed> {
    let mut trimmer = Trimmer { path: path.into(), depth: 0, cuts: Vec::new() };
    let text = trimmer.fit(node, start, budget)?;
    trimmer.cuts.sort_by_key(|cut| Reverse(cut.lost));
    Some(Trimmed { text, cuts: trimmer.cuts })
}

struct Trimmer {
    path: String,
    depth: usize,
    cuts: Vec<Cut>,
}

#[derive(Clone)]
struct Field<'a, Value = Node<'a>> {
    position: usize,
    key: Node<'a>,
    value: Value,
}

impl<'a> Field<'a> {
    fn whole(&self) -> Field<'a, String> {
        Field { position: self.position, key: self.key, value: self.value.text().into() }
    }

    /// The key, its colon and a comma.
    fn overhead(&self) -> usize {
        self.key.size() + 2
    }

    fn size(&self) -> usize {
        self.overhead() + self.value.size()
    }

    fn is_scalar(&self) -> bool {
        !self.value.is_container() && self.value.size() <= MAX_SCALAR_SIZE
    }
}

impl Trimmer {
    fn fit(&mut self, node: Node<'_>, start: usize, budget: usize) -> Option<String> {
        if start == 0 && node.size() <= budget {
            return Some(node.text().into());
        }
        if budget < MIN_BUDGET {
            return None;
        }
        let budget = if self.depth < MAX_DEPTH || !node.is_container() { budget } else { 2 };
        let (text, end, total) = match node.kind() {
            Kind::String => self.string(&node.string()?, start, budget),
            Kind::Array => self.array(node, start, budget),
            Kind::Object => self.object(node, start, budget),
            _ => return None,
        };
        if end < total {
            let lost = node.size().saturating_sub(text.len());
            self.cuts.push(Cut { path: self.path.clone(), kind: node.kind(), end, total, lost });
        }
        Some(text)
    }

    fn fit_below(&mut self, step: &str, node: Node<'_>, budget: usize) -> Option<String> {
        let parent = self.path.len();
        if parent > 0 && !step.starts_with('[') {
            self.path.push('.');
        }
        self.path.push_str(step);
        self.depth += 1;
        let fitted = self.fit(node, 0, budget);
        self.depth -= 1;
        self.path.truncate(parent);
        fitted
    }

    /// A string within a structure ends in a mark. One that is read on its own joins the next piece as it is.
    fn string(&self, whole: &str, start: usize, budget: usize) -> (String, usize, usize) {
        let mark = if self.depth == 0 { "" } else { "…" };
        let rest = whole.char_indices().nth(start).map_or("", |(at, _)| &whole[at..]);
        let mut left = budget - mark.len() - 2;
        let fitting = rest.bytes().map_while(|byte| left.checked_sub(escaped_size(byte)).map(|less| left = less));
        let kept = prefix(rest, fitting.count());
        (quote(&[kept, mark].concat()), start + kept.chars().count(), whole.chars().count())
    }

    fn array(&mut self, array: Node<'_>, start: usize, budget: usize) -> (String, usize, usize) {
        let (mut output, mut end, mut total) = (Writer::array(), start, 0);
        for (position, item) in array.items().enumerate() {
            total += 1;
            if position != end {
                continue;
            }
            let left = budget.saturating_sub(output.size() + usize::from(!output.is_empty()));
            if item.size() <= left {
                output.item(item.text());
                end += 1;
            } else if should_split(item.size(), output.is_empty(), left, budget)
                && let Some(part) = self.fit_below(&format!("[{position}]"), item, left)
            {
                output.item(&part);
                return (output.finish(), end + 1, array.items().count());
            }
        }
        (output.finish(), end, total)
    }

    fn object(&mut self, object: Node<'_>, start: usize, budget: usize) -> (String, usize, usize) {
        let fields = object.members().enumerate().map(|(position, (key, value))| Field { position, key, value });
        let mut total = 0;
        // The braces take two bytes, and the last field needs no comma.
        let (mut left, mut scalars, mut large) = (Some(budget - 1), Vec::new(), Vec::new());
        for field in fields.clone().inspect(|_| total += 1).skip(start) {
            if field.is_scalar() {
                left = left.and_then(|left| left.checked_sub(field.size()));
                scalars.extend(left.map(|_| field.whole()));
            } else if large.len() <= budget.max(MAX_SHARING_FIELDS) {
                large.push(field);
            }
        }
        let mut kept = match left {
            Some(left) if large.len() <= MAX_SHARING_FIELDS => [scalars, self.share(large, left)].concat(),
            Some(left) if left > budget / 2 => [scalars, self.fill(large.into_iter(), left, budget)].concat(),
            _ => self.fill(fields.skip(start), budget - 1, budget),
        };
        kept.sort_by_key(|field| field.position);
        let mut output = Writer::object();
        for field in &kept {
            output.member(field.key.text(), &field.value);
        }
        let unbroken = kept.iter().zip(start..).take_while(|(field, expected)| field.position == *expected).count();
        (output.finish(), start + unbroken, total)
    }

    /// The smallest goes first, so that what it leaves of its share passes to the larger ones.
    fn share<'a>(&mut self, mut fields: Vec<Field<'a>>, mut left: usize) -> Vec<Field<'a, String>> {
        fields.sort_by_key(Field::size);
        let mut kept = Vec::new();
        for (field, waiting) in fields.iter().zip((1..=fields.len()).rev()) {
            let share = (left / waiting).max(field.overhead() + MIN_BUDGET).min(left);
            if let Some(fitted) = self.fit_field(field, share) {
                left = left.saturating_sub(field.overhead() + fitted.value.len());
                kept.push(fitted);
            }
        }
        kept
    }

    /// Takes whole fields in their order, as an array does.
    fn fill<'a>(
        &mut self,
        fields: impl Iterator<Item = Field<'a>>,
        mut left: usize,
        budget: usize,
    ) -> Vec<Field<'a, String>> {
        let mut kept = Vec::new();
        for field in fields {
            if field.size() > left {
                if should_split(field.size(), kept.is_empty(), left, budget) {
                    kept.extend(self.fit_field(&field, left));
                }
                break;
            }
            left -= field.size();
            kept.push(field.whole());
        }
        kept
    }

    fn fit_field<'a>(&mut self, field: &Field<'a>, budget: usize) -> Option<Field<'a, String>> {
        let value = self.fit_below(field_name(field.key), field.value, budget.checked_sub(field.overhead())?)?;
        Some(Field { position: field.position, key: field.key, value })
    }
}

/// An entry that the next piece can show whole is left for that piece.
fn should_split(size: usize, is_first: bool, left: usize, budget: usize) -> bool {
    is_first || (size > budget && left > budget / 2)
}

fn escaped_size(byte: u8) -> usize {
    match byte {
        b'"' | b'\\' | b'\n' | b'\r' | b'\t' | 8 | 12 => 2,
        ..b' ' => 6,
        _ => 1,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;
    use crate::json::{Json, Selection, arbitrary};

    fn trimmed(value: &Value, start: usize, budget: usize) -> (Value, Vec<(String, usize, usize)>) {
        let Trimmed { text, cuts } = trim(Node::new(&value.to_string()), "", start, budget).unwrap();
        assert!(text.len() <= budget, "{text}");
        (text.parse().unwrap(), cuts.into_iter().map(|cut| (cut.path, cut.end, cut.total)).collect())
    }

    #[test]
    fn scalars_and_small_parts_outlive_the_list_beside_them() {
        let page = json!({"data": {"the rows": vec![100; 500], "total": 500}, "meta": {"next": "b"}, "ok": true});
        let expected = json!({"data": {"the rows": [100, 100, 100], "total": 500}, "meta": {"next": "b"}, "ok": true});
        assert_eq!(trimmed(&page, 0, 78), (expected, vec![("data.\"the rows\"".into(), 3, 500)]));
    }

    #[test]
    fn large_fields_share_the_room() {
        let both = json!({"a": vec![1; 900], "b": "é".repeat(400)});
        let cuts = vec![("a".into(), 6, 900), ("b".into(), 3, 400)];
        assert_eq!(trimmed(&both, 0, 35), (json!({"a": [1, 1, 1, 1, 1, 1], "b": "ééé…"}), cuts));
    }

    #[test]
    fn an_item_is_cut_only_where_it_could_never_be_whole() {
        assert_eq!(trimmed(&json!([1, "x".repeat(15)]), 0, 20), (json!([1]), vec![(String::new(), 1, 2)]));
        assert_eq!(trimmed(&json!([1, vec![7; 50]]), 0, 11), (json!([1, [7, 7, 7]]), vec![("[1]".into(), 3, 50)]));
    }

    #[test]
    fn a_collection_by_key_keeps_whole_entries_and_its_scalars() {
        let entries = (0..100).map(|number| (format!("k{number}"), json!({"n": number})));
        let collection: Value = entries.chain([("next".into(), json!("z"))]).collect();
        let expected = json!({"k2": {"n": 2}, "k3": {"n": 3}, "next": "z"});
        assert_eq!(trimmed(&collection, 2, 40), (expected, vec![(String::new(), 4, 101)]));
    }

    /// Whether `part` holds nothing but starts of what `whole` holds, each in its place.
    fn is_part_of(part: &Value, whole: &Value) -> bool {
        match (part, whole) {
            (Value::String(part), Value::String(whole)) => whole.starts_with(part.trim_end_matches('…')),
            (Value::Array(part), Value::Array(whole)) => {
                part.len() <= whole.len() && part.iter().zip(whole).all(|(part, whole)| is_part_of(part, whole))
            }
            (Value::Object(part), Value::Object(whole)) => part.iter().all(|(key, part)| is_part_of(part, &whole[key])),
            _ => part == whole,
        }
    }

    proptest! {
        #![proptest_config(arbitrary::seeded(400))]

        #[test]
        fn trimmed_json_is_valid_within_budget_and_every_cut_can_be_found(value in arbitrary::value(), budget in 50..900_usize) {
            let (part, cuts) = trimmed(&value, 0, budget);
            prop_assert!(is_part_of(&part, &value), "{}", part);
            prop_assert_eq!(cuts.is_empty(), part == value);
            for (path, _, total) in cuts {
                let selection = Selection::parse(if path.is_empty() { "@" } else { &path }).unwrap();
                prop_assert_eq!(selection.pick(&Json::assembled(value.to_string())).unwrap().root().length(), Some(total));
            }
        }

        #[test]
        fn reading_on_reaches_every_item_once(items in prop::collection::vec(any::<i64>(), 1..80), budget in 25..200_usize) {
            let mut read = Vec::new();
            while read.len() < items.len() {
                let (piece, _) = trimmed(&json!(items), read.len(), budget);
                prop_assert!(piece[0].is_number());
                read.extend(piece.as_array().unwrap().iter().map(|item| item.as_i64().unwrap()));
            }
            prop_assert_eq!(read, items);
        }
    }
}
