//! Reads that are sent by POST because their filter needs a body. They are only suggested, never assumed.

use http::Method;

use super::{is_in, words};
use crate::openapi::Operation;

/// These mean a read wherever they stand in a name.
const READ_WORDS: &str = "search query filter count lookup find list exists aggregate scroll suggest autocomplete";
/// These do only as its first word: `read_runs`, but not `mark_read`.
const READ_VERBS: &str = "get read fetch retrieve describe show view select";
const WRITE_WORDS: &str = "create add new insert upsert save store update edit modify patch put set reset rename move \
    copy delete remove destroy purge clear cancel revoke send enable disable mark import upload execute run start stop \
    replace apply register subscribe submit";

pub fn looks_like_a_read(operation: &Operation) -> bool {
    if operation.method != Method::POST {
        return false;
    }
    let id = operation.id.as_deref().unwrap_or_default();
    // `OrdersController_findAll` and `/orders:batchGet` have the action last.
    let method_name = id.rsplit(['_', '.', '/']).next().filter(|_| id.contains(char::is_uppercase) || id.contains('/'));
    let segment = operation.path.trim_end_matches('/').rsplit(['/', ':']).next().filter(|it| !it.contains('{'));
    let [id, method_name, segment, summary] =
        [Some(id), method_name, segment, Some(&operation.summary)].map(|text| words(text.unwrap_or_default()));
    let verb =
        |words: &[String]| words.iter().find(|word| !is_in("batch bulk multi", word)).cloned().unwrap_or_default();
    let opens_as_a_read = |words: &[String]| is_in(READ_VERBS, &verb(words)) || is_in(READ_WORDS, &verb(words));
    let reads = opens_as_a_read(&id)
        || opens_as_a_read(&method_name)
        || (segment.len() > 1 && opens_as_a_read(&segment))
        || segment.last().is_some_and(|word| is_in(READ_WORDS, word));
    // After a verb that reads, such a word is a noun, as in `get_run`. It is a second verb in `get_or_create`.
    let writes = |words: &[String]| {
        let verbs_end =
            if opens_as_a_read(words) && !words.iter().any(|word| is_in("or and", word)) { 0 } else { words.len() };
        words.iter().take(verbs_end).any(|word| is_in(WRITE_WORDS, word))
    };
    reads && !writes(&id) && !writes(&segment) && !is_in(WRITE_WORDS, verb(&summary).trim_end_matches('s'))
}
