//! Tool names: valid for every client, unique, and unchanged when an unrelated operation is added.

use foldhash::{HashMap, HashSet};
use ring::digest::{SHA256, digest};

use crate::openapi::Operation;

/// The names of the built-in tools.
pub const RESERVED: [&str; 5] = ["search_tools", "describe_tool", "call_read_tool", "call_write_tool", "read_result"];
const STOP_WORDS: [&str; 16] = [
    "a",
    "an",
    "the",
    "for",
    "of",
    "by",
    "in",
    "on",
    "to",
    "from",
    "with",
    "and",
    "api",
    "using",
    "controller",
    "service",
];

/// For each operation, with its API's prefix if it needs one: its listed name, then the others that a selector may use.
pub fn assign<'a>(
    operations: impl Iterator<Item = (Option<&'a str>, &'a Operation)>,
    max_length: usize,
) -> Vec<Vec<String>> {
    let wanted: Vec<_> = operations
        .map(|(api, operation)| {
            let prefix = api.map(|api| format!("{}_", plain(api))).unwrap_or_default();
            (format!("{prefix}{}", own_name(operation)), prefix.len(), operation)
        })
        .collect();
    let mut uses: HashMap<&str, usize> = RESERVED.into_iter().map(|name| (name, 1)).collect();
    for (name, ..) in &wanted {
        *uses.entry(name).or_default() += 1;
    }
    let mut hashed = HashSet::default();
    let names = wanted.iter().map(|(full, prefix, operation)| {
        let listed = if full.len() <= max_length && uses.get(full.as_str()) == Some(&1) {
            None
        } else {
            let mut candidates =
                (0..=wanted.len()).map(|attempt| with_hash(full, *prefix, operation, attempt, max_length));
            candidates.find(|name| !uses.contains_key(name.as_str()) && hashed.insert(name.clone()))
        };
        let listed = listed.as_ref().unwrap_or(full);
        let prefix = full.get(..*prefix).unwrap_or_default();
        let bare = [listed, full].map(|name| name.strip_prefix(prefix).unwrap_or(name));
        let mut names = vec![listed.clone()];
        for alias in bare.into_iter().chain([full.as_str()]).chain(operation.id.as_deref()) {
            if names.iter().all(|name| name != alias) {
                names.push(alias.to_owned());
            }
        }
        names
    });
    names.collect()
}

fn own_name(operation: &Operation) -> String {
    let from_path = || plain(&format!("{} {}", operation.method.as_str().to_ascii_lowercase(), operation.path));
    // An id in another script leaves nothing, or a stray digit.
    let from_id = operation.id.as_deref().map(plain).filter(|name| name.contains(|c: char| c.is_ascii_alphabetic()));
    from_id.unwrap_or_else(from_path)
}

/// Each run of other characters than letters and digits becomes `_`, but at either end.
pub fn plain(text: &str) -> String {
    text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_")
}

fn with_hash(full: &str, prefix: usize, operation: &Operation, attempt: usize, max_length: usize) -> String {
    let identity = operation.place() + &"'".repeat(attempt);
    let hash =
        digest(&SHA256, identity.as_bytes()).as_ref().iter().take(3).fold(0, |hash, byte| hash << 8 | u32::from(*byte));
    let suffix = format!("_{hash:06x}");
    let max_length = max_length.saturating_sub(suffix.len());
    let (prefix, own) = full.split_at_checked(prefix).unwrap_or(("", full));
    let mut name = format!("{prefix}{}", abbreviate(own, max_length.saturating_sub(prefix.len())));
    name.truncate(max_length);
    name.trim_end_matches('_').to_owned() + &suffix
}

/// Drops words until the name fits: stop words and repeats first, then those after the opening two. A name starts with
/// its verb or its area, and ends with what sets it apart from its neighbours.
fn abbreviate(name: &str, max_length: usize) -> String {
    const MAX_WORDS: usize = 64;
    let mut words = words(name);
    words.drain(words.len().min(2)..words.len().saturating_sub(MAX_WORDS).max(words.len().min(2)));
    let same = |one: &str, other: &str| one.trim_start_matches('_').eq_ignore_ascii_case(other.trim_start_matches('_'));
    while words.len() > 2 && words.iter().map(|word| word.len()).sum::<usize>() > max_length {
        let redundant =
            words.iter().enumerate().skip(1).find(|(place, word)| {
                STOP_WORDS.iter().chain(words.iter().take(*place)).any(|other| same(word, other))
            });
        let place = redundant.map_or(if words.len() > 3 { 2 } else { 1 }, |(place, _)| place);
        words.remove(place);
    }
    words.concat()
}

/// Splits before each `_` and before each capital that follows a small letter or a digit.
fn words(name: &str) -> Vec<&str> {
    let starts_word = |before: u8, byte: u8| {
        byte == b'_' || (byte.is_ascii_uppercase() && !before.is_ascii_uppercase() && before != b'_')
    };
    let words = name.as_bytes().chunk_by(|before, byte| !starts_word(*before, *byte));
    words.filter_map(|word| str::from_utf8(word).ok()).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn operation(id: &str, path: &str) -> Operation {
        Operation { id: Some(id.to_owned()), path: path.to_owned(), ..Operation::default() }
    }

    fn listed(operations: &[Operation]) -> Vec<String> {
        assign(operations.iter().map(|operation| (None, operation)), 48)
            .into_iter()
            .map(|names| names[0].clone())
            .collect()
    }

    #[test]
    fn a_name_comes_from_the_id_or_else_from_the_method_and_path() {
        let operations = [operation("issues/list-for-repo", "/a"), operation("查询", "/pets/{id}")];
        assert_eq!(listed(&operations), ["issues_list_for_repo", "get_pets_id"]);
    }

    #[test]
    fn a_long_name_keeps_its_opening_and_its_end() {
        let long = operation("actions/list-selected-repositories-enabled-for-actions-in-an-organization", "/a");
        assert_eq!(listed(&[long])[0].rsplit_once('_').unwrap().0, "actions_list_enabled_organization");
    }

    #[test]
    fn a_built_in_tool_keeps_its_name() {
        assert!(listed(&[operation("read_result", "/a")])[0].starts_with("read_result_"));
    }

    #[test]
    fn a_selector_may_leave_out_the_prefix() {
        let names = assign([(Some("git-hub"), &operation("issues/create", "/a"))].into_iter(), 48);
        assert_eq!(names, [["git_hub_issues_create", "issues_create", "issues/create"]]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn names_are_valid_unique_and_stable(ids in prop::collection::vec("[ab]{0,2}|[a-cA-C1_/é -]{0,90}", 1..12)) {
            let mut operations: Vec<_> = ids.iter().enumerate().map(|(n, id)| operation(id, &format!("/p{n}"))).collect();
            let names = listed(&operations);
            for name in &names {
                prop_assert!((1..=48).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'));
            }
            prop_assert_eq!(names.iter().collect::<HashSet<_>>().len(), names.len());
            operations.insert(0, operation("unrelated", "/other"));
            prop_assert_eq!(&listed(&operations)[1..], &names[..]);
        }
    }
}
