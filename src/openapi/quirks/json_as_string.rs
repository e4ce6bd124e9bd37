//! A JSON body that is typed as a string, since its handler parses the text itself. Girder and swag write these.

use super::{is_in, words};
use crate::openapi::schema::{Shape, Types};

/// Whether the text of a string body says that it is a JSON object or list. If it also speaks of a string, it may be one.
pub fn applies(shape: &Shape<'_>, description: &str) -> bool {
    if shape.types != Types::STRING || shape.binary || !shape.choices.is_empty() {
        return false;
    }
    let words = words(description);
    let names_structure = |pair: &[String]| pair[0] == "json" && is_in("object list array dict dictionary", &pair[1]);
    words.windows(2).any(names_structure) && words.iter().all(|word| word != "string")
}
