use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;

fn knowing(secret: &str) -> Secrets {
    let secrets = Secrets::default();
    secrets.keep(secret);
    secrets
}

#[test]
fn text_without_a_secret_is_not_copied() {
    assert!(matches!(knowing("tok/abcdefghijklmnop").scrub("only abcdefghijklmnop"), Cow::Borrowed(_)));
}

#[test]
fn every_spelling_is_found() {
    let secrets = knowing("a/b+cdefgh= é");
    for spelling in [
        "a/b+cdefgh= é",
        "a%2Fb%2Bcdefgh%3D%20%C3%A9",
        "a/b%2bcdefgh%3d+%c3%a9",
        "a%252Fb%252Bcdefgh%253D%2520%25C3%25A9",
        r"a\/b\u002Bcdefgh\u003d \u00e9",
        r"a\\\/b\\u002Bcdefgh= é",
    ] {
        assert_eq!(secrets.scrub(&format!("<{spelling}>")), "<[redacted]>", "{spelling}");
    }
}

#[test]
fn a_secret_that_looks_escaped_is_found_as_it_is() {
    assert_eq!(knowing(r"abcdefgh%25\\x").scrub(r"<abcdefgh%25\\x>"), "<[redacted]>");
}

#[test]
fn base64_is_found_at_any_offset() {
    let secrets = knowing("open?>sesame~~");
    assert_eq!(secrets.scrub(&STANDARD.encode("open?>sesame~~")), "[redacted]");
    for user in ["al", "ann", "anna"] {
        for encoded in [STANDARD, URL_SAFE_NO_PAD].map(|engine| engine.encode(format!("{user}:open?>sesame~~"))) {
            let scrubbed = secrets.scrub(&encoded);
            assert!(scrubbed.replace("[redacted]", "").len() <= 10, "{scrubbed}");
        }
    }
}

#[test]
fn secrets_that_overlap_are_both_removed() {
    let secrets = knowing("abcdefgh");
    secrets.keep("abcdefgh-and-more");
    secrets.keep("more-of-it");
    assert_eq!(secrets.scrub("<abcdefgh-and-more-of-it> <abcdefgh>"), "<[redacted]> <[redacted]>");
}

#[test]
fn json_stays_valid() {
    assert_eq!(knowing("12345678").scrub(r#"{"a":-912345678.5,"b":1}"#), r#"{"a":"[redacted]","b":1}"#);
    assert_eq!(knowing("nabcdef").scrub(r#"["x\nabcdef"]"#), r#"["x[redacted]"]"#);
    assert_eq!(knowing(r#"abc","def"#).scrub(r#"["abc","def"]"#), r#"["[redacted]","[redacted]"]"#);
}

#[test]
fn a_very_short_secret_garbles_nothing() {
    assert_eq!(knowing("admin").scrub("administrator"), "administrator");
}

#[test]
fn the_least_recently_used_secret_is_evicted() {
    let secrets = knowing("configured");
    secrets.learn("in-use-token");
    secrets.learn("forgotten-token");
    for number in 0..MAX_LEARNED {
        secrets.learn("in-use-token");
        secrets.learn(&format!("passing-{number}"));
    }
    assert_eq!(secrets.scrub("configured in-use-token forgotten-token"), "[redacted] [redacted] forgotten-token");
}

#[test]
fn a_withdrawn_secret_is_scrubbed_for_many_reloads_and_then_forgotten() {
    let secrets = knowing("withdrawn-key");
    let reload = || {
        secrets.keep("current-key");
        secrets.age();
        secrets.scrub("current-key withdrawn-key")
    };
    for _ in 0..RELOADS_REMEMBERED {
        assert_eq!(reload(), "[redacted] [redacted]");
    }
    assert_eq!(reload(), "[redacted] withdrawn-key");
}

#[test]
fn a_private_secret_is_not_shared() {
    let shared = Secrets::default();
    let mut own = shared.clone();
    own.add_private("callers-key");
    assert_eq!((&*own.scrub("callers-key"), &*shared.scrub("callers-key")), ("[redacted]", "callers-key"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 128, ..ProptestConfig::default() })]

    #[test]
    fn no_secret_survives_in_json_or_a_query(secret in "[!-~é😀]{2,8}[a-z][!-~é😀]{3,20}", around in "\\PC{0,6}") {
        let query: String = url::form_urlencoded::byte_serialize(secret.as_bytes()).collect();
        let text = json!([format!("{around}{secret}{around}"), query]).to_string();
        let scrubbed: Value = serde_json::from_str(&knowing(&secret).scrub(&text)).unwrap();
        prop_assert!(!scrubbed[0].as_str().unwrap().contains(&secret), "{scrubbed}");
        prop_assert_eq!(&scrubbed[1], "[redacted]");
    }
}
