use futures_util::FutureExt;
use http::Method;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::config::{Config, yaml};
use crate::json::{Selection, arbitrary};
use crate::mapping::{Scope, render_template};
use crate::reply::{KeptResults, ReadOptions, Shaper};
use crate::upstream::Response;

const MASK: &str =
    r"{fields: [email, '*_token'], patterns: ['\d{3}-\d{2}-\d{4}', '\w+@private\.example', '^4\d{15}$']}";

fn masks(settings: &str) -> Masks {
    [Arc::new(yaml::parse(settings, "mask".as_ref()).unwrap())].into_iter().collect()
}

fn response(label: &str, body: impl AsRef<[u8]>) -> Response {
    let headers = HeaderMap::from_iter([(CONTENT_TYPE, label.parse().unwrap())]);
    Response { headers, body: body.as_ref().to_vec().into(), ..Response::default() }
}

async fn read(response: Response, masks: &Masks) -> Reply {
    let url = "http://service.test/".parse().unwrap();
    Reply::read(response, &Method::GET, &url, &Secrets::default())
        .await
        .masked(masks, &Share::unlimited())
        .await
        .unwrap()
}

fn masked(label: &str, body: impl AsRef<[u8]>) -> String {
    match read(response(label, body), &masks(MASK)).now_or_never().unwrap().body {
        Body::Json(json) => json.into_string(),
        Body::Text(text) => text,
        other => panic!("{other:?}"),
    }
}

#[test]
fn json_keeps_every_other_digit_and_its_order() {
    let body = r#"{"z": 1.10, "EMail": {"a": ["}"]}, "id": 12345678901234567890123, "card": 4111111111111111,
        "a": [{"Reset-Token": 7, "emails": "kept", "user.email": null}], "ann\u0040private.example": "no 123-45-6789\n",
        "inner": "{\"email\": \"x\", \"n\": 1e400}", "e\u006dail": true}"#;
    let expected = concat!(
        r#"{"z":1.10,"EMail":"[masked]","id":12345678901234567890123,"card":"[masked]","#,
        r#""a":[{"Reset-Token":"[masked]","emails":"kept","user.email":"[masked]"}],"[masked]":"no [masked]\n","#,
        r#""inner":"{\"email\": \"[masked]\", \"n\": 1e400}","email":"[masked]"}"#
    );
    assert_eq!(masked("application/json", body), expected);
}

#[test]
fn a_path_masks_each_field_of_its_last_name() {
    let masks = masks("{fields: ['$.users[*].mail', 'keys.*']}");
    let masked = Masker::new(&masks, 0, None).json(r#"{"a":{"mail":1},"keys":{"b":2},"keys.c":3,"users":4}"#, 0);
    assert_eq!(masked.unwrap(), r#"{"a":{"mail":"[masked]"},"keys":"[masked]","keys.c":"[masked]","users":4}"#);
}

#[test]
fn a_text_file_in_base64_is_masked_and_other_base64_is_left() {
    let encoded = |bytes: &[u8]| BASE64.encode(bytes);
    let (file, picture) = (encoded(b"name,email\nAnn,a\n"), encoded(b"\x89PNG 123-45-6789"));
    let body = json!([format!("{}\n{}\n", &file[..16], &file[16..]), picture]);
    let expected = json!([encoded(b"name,email\nAnn,[masked]\n"), picture]);
    assert_eq!(masked("application/json", body.to_string()), expected.to_string());
}

#[test]
fn text_is_masked_in_each_form_in_which_it_names_a_field() {
    for (label, body, expected) in [
        (
            "application/x-ndjson",
            "{\"email\":\"a\"}\r\n{\"email\":\"b",
            "{\"email\":\"[masked]\"}\r\n{\"email\":\"[masked]",
        ),
        ("text/plain", "{\n \"email\" : [\n  1\n ]\n}\n", "{\n \"email\" : \"[masked]\"\n}\n"),
        ("text/event-stream", "data: {\"email\":\ndata: \"a\"}\n\n", r#"[{"email":"[masked]"}]"#),
        ("application/json", r#"{"n": 1, "email": {"a": "b"#, r#"{"n": 1, "email": [masked]"#),
        (
            "text/plain",
            r#"5" disk: {'email': 'a', \"email\":\"b\"}"#,
            r#"5" disk: {'email': '[masked]', \"email\":\"[masked]\"}"#,
        ),
        (
            "text/plain",
            "1 {\"n\":1,\"email\":\"a\"}\n2 {\"n\":2,\"email\":\"b\"}",
            "1 {\"n\":1,\"email\":\"[masked]\"}\n2 {\"n\":2,\"email\":\"[masked]\"}",
        ),
        ("text/plain", "access_token=a%20b&to=ann%40private.example&n=1", "access_token=[masked]&to=[masked]&n=1"),
        ("text/yaml", "- email: a b\n  note: by email: yes\n", "- email: [masked]\n  note: by email: yes\n"),
        (
            "text/xml",
            "<u email='a'><x:Email t=\"1\">b</x:Email><email v='c'/></u>",
            "<u email='[masked]'><x:Email t=\"1\">[masked]</x:Email><email [masked]/></u>",
        ),
    ] {
        assert_eq!(masked(label, body), expected);
    }
}

#[test]
fn csv_is_masked_by_its_columns_however_it_was_saved() {
    for (label, body, expected) in [
        ("text/csv", "id,Email,n\n007,\"a,\nb\",123-45-6789\n", "id,Email,n\n007,[masked],[masked]\n"),
        ("text/plain", "\u{feff}id;Reset Token\r\n1.10;a\r\n", "id;Reset Token\r\n1.10;[masked]\r\n"),
        ("text/csv", "sep=|\nemail|url\na|/x?id_token=b\n", "sep=|\nemail|url\n[masked]|/x?id_token=[masked]\n"),
        ("text/plain", "name,email,n\nDoe, Ann,a,1\nBob\n", "name,email,n\nDoe,[masked],[masked],[masked]\nBob\n"),
        ("text/plain", "email\na\n", "email\n[masked]\n"),
        ("text/csv", "\"id\",\"name\"\r\n1,\"Ann\"", "\"id\",\"name\"\r\n1,\"Ann\""),
    ] {
        assert_eq!(masked(label, body), expected);
    }
    let latin_1 = masked("application/octet-stream", b"name,email\nRen\xe9e Fran\xe7ois,a\n");
    assert!(latin_1.ends_with(",[masked]\n"), "{latin_1}");
}

#[test]
fn csv_is_masked_whole_from_a_record_too_wide_to_read() {
    let (masks, wide) = (masks(MASK), ",".repeat(200_000));
    let masked = |text: String| Masker::new(&masks, 0, None).document(&text, true).unwrap();
    assert_eq!(masked(format!("id,email\n1,a\n2,b{wide}\n3,c\n")), "id,email\n1,[masked]\n[masked]\n");
    assert_eq!(masked(format!("id,email{wide}\n1,a\n")), "[masked]\n");
}

#[tokio::test]
async fn a_pattern_that_searches_again_and_again_ends_with_the_rest_masked() {
    let reply = read(response("text/plain", "A".repeat(400_000)), &masks("{patterns: ['.*[^A-Z]|[A-Z]']}")).await;
    assert!(reply.notes().concat().contains("took too long"));
    assert!(matches!(reply.body, Body::Text(text) if !text.contains('A')));
}

/// Any JSON, with `PRIVATE` under masked fields and in matches of a pattern at random places.
fn with_private_values() -> impl Strategy<Value = Value> {
    let private = prop_oneof![
        Just(json!({"email": "PRIVATE"})),
        Just(json!({"A_Token": ["PRIVATE", {"b": "\"PRIVATE\\"}], "b": 1})),
        Just(json!("to \"PRIVATE@private.example\"\n")),
        Just(json!({"PRIVATE@private.example": 1})),
        Just(json!(json!([{"EMAIL": "PRIVATE"}]).to_string())),
    ];
    prop_oneof![3 => private, 1 => arbitrary::value()].prop_recursive(3, 40, 6, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 1..6).prop_map(Value::from),
            prop::collection::vec(("[ab]", inner), 1..3).prop_map(Value::from_iter),
        ]
    })
}

/// The same values as a service might write them.
fn written(values: &[Value], form: usize) -> Response {
    let each = |line: fn(&Value) -> String| values.iter().map(line).collect::<String>();
    match form {
        0 => response("application/json", json!(values).to_string().replace('@', "\\u0040")),
        1 => response("text/plain", format!("{:#}", json!(values))),
        2 => response("application/x-ndjson", each(|value| format!("[{value}]\n"))),
        3 => response("text/event-stream", each(|value| format!("data: {value:#}").replace('\n', "\ndata: ") + "\n\n")),
        4 => {
            let rows = each(|value| format!("\"{}\",PRIVATE\n", value.to_string().replace('"', "\"\"")));
            response("text/csv", format!("a,email\n{rows}"))
        }
        _ => Response { status: http::StatusCode::BAD_REQUEST, ..written(values, 0) },
    }
}

const SELECTIONS: [&str; 12] = [
    "@",
    "[*]",
    "[]",
    "[-1]",
    "[*].*",
    "[*].a",
    "[*].email",
    "[*].A_Token",
    "to_string(@)",
    "[*].keys(not_null(a.b, `{}`))",
    "[*].reverse(to_string(@))",
    "[?contains(to_string(@), 'PRIVATE')].['PRIVATE']",
];
const TEMPLATES: [&str; 3] =
    ["{{body}}", "{{json body}}", "{{#each body}}{{#each this}}{{@key}}={{this}}{{/each}}{{/each}}"];

/// All that a model can be shown of a reply, by these means.
async fn shown(reply: Reply, selections: &[&str], budget: usize, offset: usize) -> String {
    let mut scope = Scope::new(serde_json::Map::new());
    scope.set(&["body"], reply.body.tree(1, &Share::unlimited()).await.unwrap().0);
    let mut shown = TEMPLATES.map(|template| render_template(template, &scope)).concat();

    let config = Config { result_budget: Some(budget), structured: true, ..Config::default() };
    let shaper = Shaper::new(&config, &KeptResults::default());
    let selection = Selection::parse(&selections.join(" | ")).ok();
    let result = shaper.shape(reply, selection.as_ref(), "ann").await.result;
    shown.extend(result.structured.iter().map(|structured| structured.get()));
    let text = result.into_text();
    if let Some(handle) = text.find("res_").and_then(|at| text.get(at..at + 28)) {
        for options in [
            ReadOptions { selection: None, offset: Some(offset), find: None },
            ReadOptions { selection: None, offset: None, find: Some("RIVAT".to_owned()) },
        ] {
            shown += &shaper.read("ann", handle, options).await.into_text();
        }
    }
    shown + &text
}

proptest! {
    #![proptest_config(arbitrary::seeded(128))]

    #[test]
    fn no_masked_value_survives_a_selection_trimming_or_a_template(
        mut values in prop::collection::vec(with_private_values(), 0..6),
        form in 0..6_usize,
        selections in prop::collection::vec(prop::sample::select(&SELECTIONS[..]), 0..3),
        budget in 1000..3000_usize,
        offset in 0..4_usize,
    ) {
        static MASKS: std::sync::LazyLock<Masks> = std::sync::LazyLock::new(|| masks(MASK));
        values.push(json!({"email": "PRIVATE"}));
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let shown_with = |masks: &Masks| {
            runtime.block_on(async { shown(read(written(&values, form), masks).await, &selections, budget, offset).await })
        };
        // A selection's error repeats its own words, which are in quotes.
        let leaks = |text: String| {
            let text = text.replace("'PRIVATE'", "");
            text.contains("PRIVATE") || text.contains("ETAVIRP")
        };
        prop_assert!(leaks(shown_with(&Masks::default())));
        prop_assert!(!leaks(shown_with(&MASKS)), "{}", shown_with(&MASKS));
    }

    #[test]
    fn json_with_nothing_to_mask_is_left_as_it_is(value in arbitrary::value()) {
        let masks = masks("{fields: [email], patterns: ['@']}");
        prop_assert_eq!(Masker::new(&masks, 0, None).json(&value.to_string(), 0), None);
    }
}
