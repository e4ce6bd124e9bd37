//! Fields that take null according to their text, while their schema does not say so.
//!
//! Swagger 2.0 has no way to say it, and Jira and Box leave it to the prose: "set this to `null` to remove it".

use super::{Quirk, is_in, sentences, words};
use crate::openapi::Operation;
use crate::openapi::schema::{Shape, Usage};

pub(super) fn repair(shape: &mut Shape<'_>, usage: Usage) {
    if usage == Usage::Field && shape.description.as_deref().is_some_and(|text| about_null(text).next().is_some()) {
        allow(shape);
    }
}

/// The same where the operation's own text names the field together with null.
pub fn repair_field(shape: &mut Shape<'_>, name: &str, operation: &Operation) {
    let texts = [&operation.description].into_iter().chain(operation.body.iter().map(|body| &body.description));
    let names_it = |sentence: &str| sentence.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name);
    if texts.flat_map(|text| about_null(text)).any(names_it) {
        allow(shape);
    }
}

fn allow(shape: &mut Shape<'_>) {
    shape.quirks.add_if(Quirk::NullInText, !shape.nullable && !shape.types.is_empty());
    shape.nullable = true;
}

/// The sentences that speak of null, other than to forbid it.
fn about_null(text: &str) -> impl Iterator<Item = &str> {
    let mentions_null = |text: &&str| text.contains("ull") || text.contains("ULL");
    Some(text).filter(mentions_null).into_iter().flat_map(sentences).filter(mentions_null).filter(|sentence| {
        let words = words(sentence);
        let Some(at) = words.iter().position(|word| word == "null") else { return false };
        let mut before = words.iter().take(at).rev().take(4);
        // `t` is the end of "can't".
        let is_forbidden = before.any(|word| is_in("not non never cannot no t", word))
            || words.iter().skip(at).take(4).any(|word| is_in("invalid rejected forbidden", word))
            || words
                .windows(2)
                .any(|pair| matches!(pair, [not, what] if not == "not" && is_in("allowed accepted", what)));
        !is_forbidden
    })
}
