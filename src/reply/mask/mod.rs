//! Masks: the values that an operator has named are replaced before anything else reads a reply.
//!
//! JSON is masked as text, in one pass, so all that is left keeps its digits and its order.

mod allowance;
mod columns;
mod fields;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use base64::{Engine, alphabet};
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue};
use percent_encoding::percent_decode_str;
use regex::Regex;

use self::allowance::Allowance;
use super::{BLOCKING_THRESHOLD, Body, Reply, charset, is_binary, run_blocking, table};
use crate::config::Mask;
use crate::json::{Json, quote, string_length, unquote};
use crate::memory::{OutOfMemory, Share};
use crate::secrets::Secrets;

const ANY_PADDING: GeneralPurposeConfig =
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent);
const BASE64: GeneralPurpose = GeneralPurpose::new(&alphabet::STANDARD, ANY_PADDING);
const BASE64_URL: GeneralPurpose = GeneralPurpose::new(&alphabet::URL_SAFE, ANY_PADDING);

const MASKED: &str = "[masked]";
const MASKED_IN_JSON: &str = "\"[masked]\"";
/// How many times JSON is unwrapped from a string within JSON.
const MAX_WRAPPINGS: usize = 4;

/// All that hold for one caller. Cheap to clone.
#[derive(Clone, Default)]
pub struct Masks(Vec<Arc<Mask>>);

impl FromIterator<Arc<Mask>> for Masks {
    fn from_iter<T: IntoIterator<Item = Arc<Mask>>>(masks: T) -> Self {
        Self(masks.into_iter().collect())
    }
}

impl Masks {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Secrets go first, here as in a body: one that is half masked would not be recognised.
    pub fn mask_headers(&self, headers: &mut HeaderMap, secrets: &Secrets) {
        if self.is_empty() {
            return;
        }
        let masker = Masker::new(self, 0, None);
        let about_the_body = [CONTENT_TYPE, CONTENT_LENGTH, CONTENT_ENCODING];
        for (name, value) in headers.iter_mut().filter(|(name, _)| !about_the_body.contains(name)) {
            let name = name.as_str();
            if masker.is_field(name) || name.strip_prefix("x-").is_some_and(|name| masker.is_field(name)) {
                *value = HeaderValue::from_static(MASKED);
            } else if let Some(masked) = masker.string(&secrets.scrub(&String::from_utf8_lossy(value.as_bytes())), 1) {
                *value = masked.try_into().unwrap_or(HeaderValue::from_static(MASKED));
            }
        }
    }

    /// For an error that may quote the service.
    pub fn mask_text(&self, text: String) -> String {
        if self.is_empty() { text } else { Masker::new(self, text.len(), None).plain(&text, 1).unwrap_or(text) }
    }
}

impl Reply {
    /// The same reply with its body masked. Its headers have to be masked before it is read, since notes repeat them.
    pub async fn masked(self, masks: &Masks, memory: &Share) -> Result<Self, OutOfMemory> {
        if masks.is_empty() {
            return Ok(self);
        } else if self.body.size() <= BLOCKING_THRESHOLD {
            return self.mask(masks, memory);
        }
        let (masks, memory, status) = (masks.clone(), memory.clone(), self.status);
        run_blocking(move || self.mask(&masks, &memory)).await.unwrap_or_else(|| Ok(Self { status, ..Self::default() }))
    }

    fn mask(mut self, masks: &Masks, memory: &Share) -> Result<Self, OutOfMemory> {
        // An export in a legacy encoding is often labelled as mere bytes, and would pass as a file.
        if let Body::File(file) = &self.body
            && !is_binary(&self.headers, &file.data)
            && let Some(text) = charset::decode(&file.data, None, &mut self.notes.lines)
        {
            self.body = Body::Text(self.secrets.scrub(&text).into_owned());
        }
        let masker = Masker::new(masks, self.body.size(), Some(memory));
        let changed = match &self.body {
            Body::Json(json) => masker.json(json.as_str(), 0).map(Json::assembled).map(Body::Json),
            Body::Text(text) => masker.document(text, table::is_labelled(&self.headers)).map(Body::Text),
            Body::Empty | Body::File(_) => None,
        };
        if let Some(body) = changed {
            self.body = body;
        }
        if masker.allowance.ran_out_of_time() {
            tracing::warn!("a pattern in `mask` took too long on a reply; one that has `.*` may need a bound");
            self.note("Masking took too long, so text after a match was masked to its end.");
        }
        self.memory.extend(masker.allowance.finish()?.filter(|marks| marks.size() > 0).map(Arc::new));
        Ok(self)
    }
}

/// The masking of one reply. Each method gives `None` where it changes nothing. `depth` counts the JSON strings that
/// a text stands in.
struct Masker<'a> {
    masks: &'a [Arc<Mask>],
    allowance: Allowance,
}

impl<'a> Masker<'a> {
    fn new(masks: &'a Masks, size: usize, memory: Option<&Share>) -> Self {
        Self { masks: &masks.0, allowance: Allowance::new(size, memory) }
    }

    /// Flattened data has names such as `user.email`.
    fn is_field(&self, name: &str) -> bool {
        let last = name.rsplit_once('.').map(|(_, last)| last);
        let mut globs = self.masks.iter().flat_map(|mask| &mask.fields);
        !name.is_empty() && globs.any(|glob| glob.matches(name) || last.is_some_and(|last| glob.matches(last)))
    }

    fn patterns(&self) -> impl Iterator<Item = &Regex> {
        self.masks.iter().flat_map(|mask| &mask.patterns).map(|pattern| &pattern.0)
    }

    /// A whole body of text, read in each way in which a selection could read it.
    fn document(&self, text: &str, is_labelled_csv: bool) -> Option<String> {
        let is_bracketed = text.trim_start().starts_with(['{', '[', '\u{1e}']);
        let structure = (is_bracketed || !is_labelled_csv).then(|| Json::within(text)).flatten();
        match structure {
            Some(_) if Json::parse(text).is_some() => self.json(text, 0),
            Some(_) if is_bracketed => {
                let line = |line| self.string(line, 0).map_or(Cow::Borrowed(line), Cow::Owned);
                Some(text.split_inclusive(['\n', '\u{1e}']).map(line).collect())
            }
            // An event's data may span lines, so a stream with something to mask becomes the list of its data.
            Some(data) => self.json(data.as_str(), 0).or_else(|| self.plain(text, 0)),
            None => self.table_or_plain(text, is_labelled_csv),
        }
    }

    /// Text that may be JSON.
    fn string(&self, text: &str, depth: usize) -> Option<String> {
        if depth <= MAX_WRAPPINGS && is_json(text) { self.json(text, depth) } else { self.plain(text, depth) }
    }

    /// `text` is valid JSON, and so is the result.
    fn json(&self, text: &str, depth: usize) -> Option<String> {
        let (mut edit, mut at) = (Edit::of(text), 0);
        while let Some(rest) = text.get(at..).filter(|rest| !rest.is_empty()) {
            let start = at;
            if rest.starts_with('"') {
                at += string_length(rest.as_bytes()).unwrap_or(rest.len());
                let content = unquote(&text[start..at]);
                if let Some(masked) = self.string(&content, depth + 1).or_else(|| self.base64(&content, depth + 1)) {
                    edit.replace(start..at, &quote(&masked));
                }
                if let Some(after) = text[at..].trim_ascii_start().strip_prefix(':')
                    && self.is_field(&content)
                {
                    let value = text.len() - after.trim_ascii_start().len();
                    at = value + fields::value_length(&text[value..]);
                    self.allowance.take_mark().then(|| edit.replace(value..at, MASKED_IN_JSON))?;
                }
            } else if rest.starts_with(|first: char| first.is_ascii_digit() || first == '-') {
                at += fields::value_length(rest);
                if self.has_match(&text[start..at]) {
                    self.allowance.take_mark().then(|| edit.replace(start..at, MASKED_IN_JSON))?;
                }
            } else {
                at += 1;
            }
        }
        edit.finish()
    }

    /// A text file in base64, which is how Git forges and mail services give one in JSON.
    fn base64(&self, encoded: &str, depth: usize) -> Option<String> {
        let engine = if encoded.contains(['-', '_']) { &BASE64_URL } else { &BASE64 };
        // Most strings fail within their first few characters.
        engine.decode_slice(encoded.get(..12).filter(|_| depth <= MAX_WRAPPINGS)?, &mut [0; 9]).ok()?;
        let text = String::from_utf8(engine.decode(encoded.replace(['\r', '\n'], "")).ok()?).ok()?;
        let may_be_table = text.contains('\n') && !is_json(&text);
        let masked = if may_be_table { self.table_or_plain(&text, false) } else { self.string(&text, depth) };
        masked.map(|masked| engine.encode(masked))
    }

    /// Text of no known structure.
    fn plain(&self, text: &str, depth: usize) -> Option<String> {
        let mut places = Vec::new();
        let mut mark = |place| self.allowance.take_mark().then(|| places.push(place));
        fields::values_in(text, &|name| self.is_field(name), depth == 0).try_for_each(&mut mark)?;
        for pattern in self.patterns() {
            self.matches(pattern, text).try_for_each(&mut mark)?;
        }
        if self.patterns().next().is_some() && text.contains('%') {
            self.percent_encoded(text).try_for_each(&mut mark)?;
        }
        places.sort_unstable_by_key(|place| place.start);
        let mut edit = Edit::of(text);
        for place in places {
            edit.replace(place, MASKED);
        }
        edit.finish()
    }

    /// Once the time is up, the next match runs to the end of the text.
    fn matches(&self, pattern: &Regex, text: &str) -> impl Iterator<Item = Range<usize>> {
        let mut search = Some(pattern.find_iter(text));
        let next = move || {
            let found = search.as_mut()?.next()?;
            search = search.take().filter(|_| self.allowance.has_time());
            Some(if search.is_some() { found.range() } else { found.start()..text.len() })
        };
        std::iter::from_fn(next).filter(|place| !place.is_empty())
    }

    /// The parts of URLs that match once they are decoded, as `ann%40example.com` does.
    fn percent_encoded(&self, text: &str) -> impl Iterator<Item = Range<usize>> {
        let mut end = 0;
        text.split(|c: char| c.is_ascii_whitespace() || "/?&=#;,\"'<>".contains(c)).filter_map(move |part| {
            let start = end;
            end += part.len() + 1;
            let Cow::Owned(decoded) = percent_decode_str(part).decode_utf8_lossy() else { return None };
            self.has_match(&decoded).then_some(start..start + part.len())
        })
    }

    fn has_match(&self, text: &str) -> bool {
        self.patterns().any(|pattern| pattern.find(text).is_some_and(|found| !found.is_empty()))
    }
}

fn is_json(text: &str) -> bool {
    text.trim_start().starts_with(['{', '[', '"']) && Json::parse(text).is_some()
}

/// A copy of a text with some places replaced, made only once there is one. They come in order.
struct Edit<'a> {
    text: &'a str,
    /// The output for `text[..copied]`.
    output: String,
    copied: usize,
}

impl<'a> Edit<'a> {
    fn of(text: &'a str) -> Self {
        Self { text, output: String::new(), copied: 0 }
    }

    /// A place that overlaps the one before joins it.
    fn replace(&mut self, place: Range<usize>, replacement: &str) {
        if let Some(before) = self.text.get(self.copied..place.start) {
            self.output.extend([before, replacement]);
        }
        self.copied = self.copied.max(place.end);
    }

    fn finish(self) -> Option<String> {
        (!self.output.is_empty()).then(|| self.output + self.text.get(self.copied..).unwrap_or_default())
    }
}
