//! What a media type says, however it is spelt.

pub const JSON: &str = "application/json";
pub const FORM: &str = "application/x-www-form-urlencoded";
pub const MULTIPART: &str = "multipart/form-data";
pub const BYTES: &str = "application/octet-stream";

/// The type without its parameters.
pub fn essence(media_type: &str) -> &str {
    media_type.split_once(';').map_or(media_type, |(essence, _)| essence).trim_ascii()
}

/// Whether it is two words with a slash between them, and so fit to be passed on.
pub fn is_well_formed(media_type: &str) -> bool {
    let is_word = |word: &str| {
        !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"!#$&-^_.+".contains(&byte))
    };
    essence(media_type).split_once('/').is_some_and(|(kind, subtype)| is_word(kind) && is_word(subtype))
}

pub fn is_json(media_type: &str) -> bool {
    let syntax = essence(media_type).rsplit(['/', '+']).next().unwrap_or_default().trim_start_matches("x-");
    // Amazon's has its version at the end.
    let is_amazons = syntax.get(.."amz-json".len()).is_some_and(|start| start.eq_ignore_ascii_case("amz-json"));
    syntax.eq_ignore_ascii_case("json") || is_amazons
}

pub fn is_form(media_type: &str) -> bool {
    essence(media_type).eq_ignore_ascii_case(FORM)
}

pub fn charset(media_type: &str) -> Option<&str> {
    let mut parameters = media_type.split([';', ',']).skip(1).filter_map(|parameter| parameter.split_once('='));
    let (_, value) = parameters.find(|(name, _)| name.trim().eq_ignore_ascii_case("charset"))?;
    Some(value.trim().trim_matches([' ', '"', '\'']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_media_type_is_two_words() {
        assert!(is_well_formed("image/svg+xml; charset=utf-8"));
        assert!(!["audio/ a b", "text", "*/*", "/json"].into_iter().any(is_well_formed));
    }

    #[test]
    fn json_is_known_by_its_subtype_or_its_suffix() {
        for label in
            ["Application/JSON ; charset=utf-8", "application/hal+json", "text/x-json", "application/x-amz-json-1.1"]
        {
            assert!(is_json(label), "{label}");
        }
        for label in ["", "application/x-ndjson", "application/json-seq", "text/plain; was=application/json"] {
            assert!(!is_json(label), "{label}");
        }
    }
}
