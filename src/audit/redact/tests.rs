use serde_json::json;

use super::*;

const KNOWN: &str = "known-secret-7";

/// The arguments and the URL as they are recorded, where the schema marks `code` as sensitive.
fn recorded(arguments: &Value, url: &str) -> (Value, String) {
    let (secrets, marked) = (Secrets::default(), ["code".to_owned()]);
    secrets.keep(KNOWN);
    secrets.keep("4711081542");
    let mut redactor = Redactor::new(&secrets, [&marked, &[]]);
    redactor.conceal("callers/own".into());
    let kept = redactor.arguments(arguments.as_object().unwrap()).unwrap();
    (serde_json::from_str(kept.get()).unwrap(), redactor.url(&url.parse().unwrap()))
}

fn arguments(arguments: &Value) -> Value {
    recorded(arguments, "http://api.test/").0
}

#[test]
fn values_are_hidden_by_their_names_at_any_depth() {
    for name in ["password", "new_Password", "X-Api-Key", "clientSecret", "access_token", "PIN", "code", "Code"] {
        let given = json!({name: {"any": 1}, "list": [{"inner": {name: "x"}}]});
        assert_eq!(arguments(&given), json!({name: MARK, "list": [{"inner": {name: MARK}}]}));
    }
}

#[test]
fn ordinary_arguments_are_kept_exactly() {
    let text =
        r#"{"author":"a: b","max_tokens":12345678901234567890.10,"shipping":[null,true],"key":"PROJ-1","名":"é\n"}"#;
    assert_eq!(arguments(&serde_json::from_str(text).unwrap()).to_string(), text);
}

#[test]
fn a_secret_inside_text_is_hidden() {
    for (given, kept) in [
        (r#"{"user":"a","password" : "b"}"#, r#"{"user":"a","password" :[redacted]"#),
        ("user=a&api_key=b", "user=a&api_key=[redacted]"),
        ("see known-secret-7, or callers/own", "see [redacted], or [redacted]"),
    ] {
        assert_eq!(arguments(&json!({"body": given})), json!({"body": kept}));
    }
    assert_eq!(arguments(&json!({"a": {"4711081542": 4_711_081_542_u64}})), json!({"a": {MARK: MARK}}));
}

#[test]
fn a_url_loses_what_the_arguments_lost() {
    let given = json!({"code": "a b/c&d", "pin": 1234, "id": "7"});
    let url =
        "http://u:p@api.test/7/a%20b%2Fc%26d/a%20b/c&d?n=1234&q=a+b%2Fc%26d&user%5Btoken%5D=z&id=7&o=callers%2Fown";
    let kept = "http://api.test/7/#/#/#?n=#&q=#&user%5Btoken%5D=#&id=7&o=#".replace('#', MARK);
    assert_eq!(recorded(&given, url).1, kept);
}

#[test]
fn a_cut_leaves_no_start_of_a_secret() {
    let text = format!("{}{KNOWN}{}", "é".repeat(MAX_TEXT_BYTES / 2 - 4), "x".repeat(100));
    let kept = arguments(&json!({"text": text})).to_string();
    assert!(!kept.contains("known") && kept.ends_with(r#"bytes)"}"#), "{kept}");
}

#[test]
fn a_large_argument_does_not_push_out_the_others() {
    let kept = arguments(&json!({"rows": vec![json!({"a": "b"}); 100_000], "id": "n41"}));
    assert_eq!(kept["id"], "n41");
    assert!(kept.to_string().len() < 2 * MAX_ARGUMENT_BYTES);

    let many: Map<_, _> = (0..100_000).map(|number| (number.to_string(), json!("x"))).collect();
    assert!(arguments(&many.into()).to_string().len() < 2 * MAX_ARGUMENTS_BYTES);
}

#[test]
fn a_long_secret_is_found_in_a_url_of_many_parts() {
    let secret = "s".repeat(1000);
    let url = recorded(&json!({"code": secret}), &format!("http://api.test/?c={secret}{}", "&a=1".repeat(9999))).1;
    assert!(url.starts_with("http://api.test/?c=[redacted]&a=1") && url.ends_with("a=1… (9744 more parts)"), "{url}");
}

#[test]
fn a_reason_loses_what_the_arguments_lost() {
    let secrets = Secrets::default();
    secrets.keep(KNOWN);
    let mut redactor = Redactor::new(&secrets, [&[], &[]]);
    redactor.arguments(json!({"password": "a \"b\" and more", "pin": 40, "id": "n41"}).as_object().unwrap());
    for (given, kept) in [
        ("HTTP 404 for n41 with known-secret-7", "HTTP 404 for n41 with [redacted]"),
        (r#"expected a number, not "a \"b\" and…""#, r#"expected a number, not "[redacted]"#),
        ("cannot reach /a%20%22b%22%20and%20more", "cannot reach /[redacted]"),
        ("40 is below 1000", "[redacted]"),
        ("redirected to /?api_key=k", "redirected to /?api_key=[redacted]"),
    ] {
        assert_eq!(redactor.reason(given), kept);
    }
    assert!(redactor.reason(&"x".repeat(100_000)).ends_with("… (100000 bytes)"));
}
