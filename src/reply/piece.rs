//! One piece of a body that is too large to show, and the note that says how to get the next.

use std::fmt::Write;

use super::Body;
use super::body::File;
use super::trim::{self, Trimmed};
use crate::json::{Json, Kind, Node, field_name, quote};
use crate::text::utf8::prefix;

/// An object with more fields than this is read field by field, even where one of them is most of it.
const MAX_WRAPPER_FIELDS: usize = 32;
const MAX_GAPS_NAMED: usize = 5;

pub struct Piece {
    pub body: Body,
    /// The field that an offset was taken to mean. It is empty for the body itself.
    pub path: String,
    /// The widest is first.
    gaps: Vec<Gap>,
}

/// Where a piece stops short.
struct Gap {
    /// In JMESPath. It is empty for the body itself.
    path: String,
    unit: Unit,
    end: usize,
    total: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Items,
    Fields,
    Characters,
    Bytes,
}

#[derive(Debug, thiserror::Error)]
#[error("There is nothing at offset {offset}: the result has {total} {}.", unit.name())]
pub struct PastTheEnd {
    offset: usize,
    total: usize,
    unit: Unit,
}

impl Unit {
    fn of(kind: Kind) -> Self {
        match kind {
            Kind::Array => Self::Items,
            Kind::Object => Self::Fields,
            _ => Self::Characters,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Items => "items",
            Self::Fields => "fields",
            Self::Characters => "characters",
            Self::Bytes => "bytes",
        }
    }

    fn check(self, offset: usize, total: usize) -> Result<(), PastTheEnd> {
        // An empty array is a fair answer to reading on from its end. Empty text is refused by model APIs.
        let within = offset == 0 || offset < total || (self == Self::Items && offset == total);
        if within { Ok(()) } else { Err(PastTheEnd { offset, total, unit: self }) }
    }
}

impl Piece {
    /// As much of `body` from `offset` on as fits in `budget` bytes.
    pub fn of(body: &Body, offset: usize, budget: usize) -> Result<Self, PastTheEnd> {
        match body {
            Body::Empty => Self::of_text("", offset, budget),
            Body::Json(json) => Self::of_json(json, offset, budget),
            Body::Text(text) => Self::of_text(text, offset, budget),
            Body::File(file) => Self::of_file(file, offset, budget),
        }
    }

    fn of_json(json: &Json, offset: usize, budget: usize) -> Result<Self, PastTheEnd> {
        let (path, node) = if offset == 0 { (String::new(), json.root()) } else { main_part(json.root()) };
        if let Some(total) = (offset > 0).then(|| node.length()).flatten() {
            Unit::of(node.kind()).check(offset, total)?;
        }
        let Some(Trimmed { text, cuts }) = trim::trim(node, &path, offset, budget) else {
            return Self::of_text(json.as_str(), offset, budget);
        };
        let gaps = cuts.into_iter().map(|cut| Gap {
            path: cut.path,
            unit: Unit::of(cut.kind),
            end: cut.end,
            total: cut.total,
        });
        Ok(Self { body: Body::Json(Json::assembled(text)), path, gaps: gaps.collect() })
    }

    fn of_text(text: &str, offset: usize, budget: usize) -> Result<Self, PastTheEnd> {
        let total = text.chars().count();
        Unit::Characters.check(offset, total)?;
        let rest = text.char_indices().nth(offset).map_or("", |(at, _)| &text[at..]);
        let mut shown = prefix(rest, budget);
        // Rows and log lines stay whole, unless that would waste much of the budget.
        if shown.len() < rest.len() {
            shown = shown.rfind('\n').filter(|at| *at > budget / 4 * 3).map_or(shown, |at| &shown[..=at]);
        }
        Ok(Self::flat(Body::Text(shown.into()), Unit::Characters, offset + shown.chars().count(), total))
    }

    fn of_file(file: &File, offset: usize, budget: usize) -> Result<Self, PastTheEnd> {
        let total = file.data.len();
        Unit::Bytes.check(offset, total)?;
        let end = total.min(offset + budget / 4 * 3);
        let (uri, media_type) = (file.uri.clone(), "application/octet-stream".into());
        let part = File { uri, media_type, data: file.data.slice(offset..end), viewable: false };
        Ok(Self::flat(Body::File(part), Unit::Bytes, end, total))
    }

    fn flat(body: Body, unit: Unit, end: usize, total: usize) -> Self {
        Self {
            body,
            path: String::new(),
            gaps: (end < total).then_some(Gap { path: String::new(), unit, end, total }).into_iter().collect(),
        }
    }

    pub fn is_last(&self) -> bool {
        self.gaps.is_empty()
    }

    /// Says what is missing of `size` bytes in all, and how to get it, in at most `budget` bytes (500 or more).
    pub fn note(&self, size: usize, handle: Option<&str>, budget: usize) -> String {
        let widest = self.gaps.iter().find(|gap| quote(&gap.path).len() <= budget / 5);
        let advice = match handle {
            Some(handle) => continuation_hint(handle, widest),
            None => "It is too large to keep. Ask the service for less.".into(),
        };
        format!("{}\n{advice}", self.extent(size, budget.saturating_sub(advice.len() + 1)))
    }

    /// Says what is missing, as far as that fits in `budget` bytes.
    pub fn extent(&self, size: usize, budget: usize) -> String {
        let mut extent = format!("Trimmed from {size} bytes.");
        for Gap { path, unit, end, total } in self.gaps.iter().take(MAX_GAPS_NAMED) {
            let subject = if path.is_empty() { "It" } else { path };
            let sentence = format!(" {subject} has {total} {}, and is cut after {end}.", unit.name());
            if extent.len() + sentence.len() <= budget {
                extent.push_str(&sentence);
            }
        }
        extent
    }
}

fn continuation_hint(handle: &str, gap: Option<&Gap>) -> String {
    let mut advice = format!(r#"Read on with read_result {{"handle":"{handle}""#);
    if let Some(gap) = gap.filter(|gap| !gap.path.is_empty()) {
        let _ = write!(advice, r#","select":{}"#, quote(&gap.path));
    }
    // An offset into a small object could be taken to mean one of its fields.
    if let Some(gap) = gap.filter(|gap| gap.unit != Unit::Fields || gap.total > MAX_WRAPPER_FIELDS) {
        let _ = write!(advice, r#","offset":{}"#, gap.end);
    }
    advice.push_str(match gap.map(|gap| gap.unit) {
        Some(Unit::Items) => {
            "}, or narrow it with a JMESPath select. Do so before any next page, which would skip items."
        }
        Some(Unit::Characters) => "}, or give `find` some words to get only the lines that hold them.",
        Some(Unit::Bytes) => "}.",
        Some(Unit::Fields) | None => "}, or narrow it with a JMESPath select.",
    });
    advice
}

/// An offset into `{"items": [...], "next": ...}` is meant for the list. This finds it, and gives its path.
pub fn main_part(root: Node<'_>) -> (String, Node<'_>) {
    let (mut path, mut node) = (Vec::new(), root);
    while node.members().nth(MAX_WRAPPER_FIELDS).is_none()
        && let Some((key, value)) = node.members().find(|(_, value)| value.size() > root.size() / 2)
    {
        path.push(field_name(key));
        node = value;
    }
    (path.join("."), node)
}
