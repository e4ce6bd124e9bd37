//! From a response to a result, through all of this module.

use futures_util::FutureExt;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::config::Config;
use crate::json::arbitrary;

const SECRET: &str = "s3cret/välue";
const PNG: &[u8] = b"\x89PNG\r\n\x1a\n";

fn response(status: u16, headers: &[(&'static str, &str)], body: impl AsRef<[u8]>) -> Response {
    let headers =
        headers.iter().map(|(name, value)| (http::HeaderName::from_static(name), value.parse().unwrap())).collect();
    Response { status: status.try_into().unwrap(), headers, body: body.as_ref().to_vec().into(), ..Response::default() }
}

fn labelled(label: &str, body: impl AsRef<[u8]>) -> Response {
    response(200, &[("content-type", label)], body)
}

fn json_of(value: &Value) -> Response {
    labelled("application/json", value.to_string())
}

fn rows(count: usize) -> Value {
    json!({"items": (0..count).map(|id| json!({"id": id, "text": "word ".repeat(8)})).collect::<Value>(), "next": "z"})
}

struct Bench(Shaper, tokio::runtime::Runtime);

impl Bench {
    fn new() -> Self {
        Self::with(&Config { result_budget: Some(1000), ..Config::default() })
    }

    fn with(config: &Config) -> Self {
        Self(
            Shaper::new(config, &KeptResults::default()),
            tokio::runtime::Builder::new_current_thread().build().unwrap(),
        )
    }

    fn call(&self, method: &Method, response: Response, select: Option<&str>) -> ToolResult {
        let (secrets, url) = (Secrets::default(), "http://service.test/files/1?key=k".parse().unwrap());
        secrets.keep(SECRET);
        let selection = select.map(|source| Selection::parse(source).unwrap());
        let reply = self.1.block_on(Reply::read(response, method, &url, &secrets));
        self.1.block_on(self.0.shape(reply, selection.as_ref(), "ann")).result
    }

    fn get(&self, response: Response) -> ToolResult {
        self.call(&Method::GET, response, None)
    }

    fn select(&self, response: Response, select: &str) -> ToolResult {
        self.call(&Method::GET, response, Some(select))
    }

    fn read(&self, earlier: &ToolResult, select: Option<&str>, offset: Option<usize>) -> ToolResult {
        let text = texts(earlier).concat();
        let handle = &text[text.find("res_").unwrap()..][..28];
        let selection = select.map(|source| Selection::parse(source).unwrap());
        self.1.block_on(self.0.read("ann", handle, ReadOptions { selection, offset, find: None }))
    }

    /// Does as the note says, where it says to read on.
    fn follow(&self, earlier: &ToolResult) -> Option<ToolResult> {
        let (_, arguments) = texts(earlier).last()?.split_once("Read on with read_result ")?;
        let arguments: Value = serde_json::Deserializer::from_str(arguments).into_iter().next()?.unwrap();
        Some(self.read(
            earlier,
            arguments["select"].as_str(),
            serde_json::from_value(arguments["offset"].clone()).unwrap(),
        ))
    }
}

fn texts(result: &ToolResult) -> Vec<&str> {
    result.content.iter().filter_map(|block| if let Block::Text(text) = block { Some(&**text) } else { None }).collect()
}

fn first(result: &ToolResult) -> Value {
    texts(result)[0].parse().unwrap()
}

#[test]
fn text_is_decoded_by_whatever_names_its_charset() {
    let cases: [(&str, &[u8], &str); 15] = [
        ("application/problem+json", b"\xef\xbb\xbf{ \"n\": 1.10 }", r#"{"n":1.10}"#),
        ("", b"[ 1 ]", "[1]"),
        ("text/plain", b"{ \"a file\": 1 }\n", "{ \"a file\": 1 }\n"),
        ("application/json", b"OK, done", "OK, done"),
        ("application/x-ndjson", b"{\"a\": 1}\n{}\n", "{\"a\": 1}\n{}\n"),
        ("TEXT/Plain; Charset=\"Shift_JIS\"", b"\x8c\xa2", "犬"),
        ("application/json;charset=gbk", b"[\"\xc4\xe3\"]", "[\"你\"]"),
        ("application/json;charset=ISO-8859-1", "[\"犬\"]".as_bytes(), "[\"犬\"]"),
        ("text/csv; charset=latin1", b"caf\xe9", "café"),
        ("text/csv", b"\xff\xfea\0\xac\x72", "a犬"),
        ("application/json;charset=utf-16be", b"\0[\0 \0]", "[]"),
        ("text/xml", b"<?xml encoding='GBK'?>\xc4\xe3", "<?xml encoding='GBK'?>你"),
        ("image/svg+xml", b"<svg/>", "<svg/>"),
        ("application/octet-stream", b"# Read me", "# Read me"),
        ("image/png", b"<h1>Sign in</h1>", "<h1>Sign in</h1>"),
    ];
    for (label, bytes, text) in cases {
        assert_eq!(texts(&Bench::new().get(labelled(label, bytes))), [text], "{label}");
    }
}

#[test]
fn a_guess_or_a_loss_in_decoding_is_noted() {
    let shown = |bytes: &[u8]| texts(&Bench::new().get(labelled("application/json", bytes))).join("|");
    assert_eq!(
        shown(b"caf\xe9"),
        "café|The text is not UTF-8 and names no other known charset. It was read as windows-1252."
    );
    assert_eq!(shown(b"\xc3\xa9\xe7\x8a"), "é\u{fffd}|Some bytes were not valid UTF-8, and are shown as \u{fffd}.");
    assert!(shown(&[[b'['; 200], [b']'; 200]].concat()).ends_with("nested past the limit of 128."));
}

#[test]
fn other_bytes_become_the_block_that_a_model_can_take() {
    let cases: [(&str, &[u8], &str); 9] = [
        ("image/jpeg", PNG, "image image/png"),
        ("application/octet-stream", b"RIFF\0\0\0\0WEBP", "image image/webp"),
        ("image/tiff", b"II*\0", "resource image/tiff"),
        ("image/png", b"\0\x01broken", "resource image/png"),
        ("audio/mpeg", b"ID3", "audio audio/mpeg"),
        ("application/pdf; charset=UTF-8", b"%PDF-1.4 all ASCII", "resource application/pdf"),
        ("application/vnd.ms-excel;charset=latin1", b"\xd0\xcf\xe0", "resource application/vnd.ms-excel"),
        ("application/json", b"\x1f\x8b\x08\0", "resource application/gzip"),
        ("", b"\xff\0", "resource application/octet-stream"),
    ];
    for (label, bytes, expected) in cases {
        let (kind, media_type, data) = match Bench::new().get(labelled(label, bytes)).content.remove(0) {
            Block::Image { media_type, data } => ("image", media_type, data),
            Block::Audio { media_type, data } => ("audio", media_type, data),
            Block::Resource { uri, media_type, data } if uri == "http://service.test/files/1" => {
                ("resource", media_type, data)
            }
            other => panic!("{label}: {other:?}"),
        };
        assert_eq!((&*format!("{kind} {media_type}"), &*data), (expected, bytes));
    }
}

#[test]
fn notes_hold_what_the_body_does_not() {
    let shown = |response| texts(&Bench::new().get(response)).join("|");
    let plumbing = [("set-cookie", "next=1"), ("x-request-id", "7"), ("x-ratelimit-remaining", "9"), ("date", "today")];
    assert_eq!(shown(response(200, &plumbing, "[]")), "[]");
    assert_eq!(shown(response(204, &plumbing, "")), "HTTP 204 No Content");
    assert_eq!(shown(response(201, &[("location", "/x/41")], "")), "HTTP 201 Created\nLocation: /x/41");
    assert_eq!(shown(response(202, &[("x-message-id", "m1")], " ")), "HTTP 202 Accepted\nX-Message-Id: m1");
    assert_eq!(shown(response(599, &[("retry-after", "3")], "slow")), "slow|HTTP 599\nRetry-After: 3");
    let links = [("link", "</x?page=0>; rel=prev"), ("link", r#"</x?p=9>; rel="last", </x?a=1,2;3>; REL="x Next""#)];
    assert_eq!(shown(response(200, &links, "[]")), "[]|Next page: /x?a=1,2;3");
    assert_eq!(shown(response(200, &[("x-total-count", "7")], "[]")), "[]|X-Total-Count: 7");
    assert!(
        shown(Response { unfinished: true, ..response(200, &[], "data: 1") })
            .starts_with("data: 1|The reply was still open")
    );
}

#[test]
fn the_headers_are_the_answer_to_head() {
    let headers = [("content-length", "12"), ("set-cookie", "a=b"), ("x-auth-token", "t"), ("server", "s")];
    let result = Bench::new().call(&Method::HEAD, response(200, &headers, ""), None);
    assert_eq!(texts(&result), ["HTTP 200 OK\nContent-Length: 12"]);
}

#[test]
fn no_escape_charset_or_selection_brings_a_secret_out() {
    let bench = Bench::new();
    let escaped = || labelled("application/json", r#"{"k": "s3cret\/v\u00e4lue"}"#);
    assert_eq!(texts(&bench.get(escaped())), [r#"{"k":"[redacted]"}"#]);
    assert_eq!(texts(&bench.select(escaped(), "reverse(k)")), [r#""]detcader[""#]);
    assert_eq!(texts(&bench.get(labelled("text/plain; charset=latin1", b"s3cret/v\xe4lue"))), ["[redacted]"]);
    let link = response(200, &[("link", "</x?key=s3cret%2Fv%C3%A4lue>; rel=next")], "1");
    assert_eq!(texts(&bench.get(link)), ["1", "Next page: /x?key=[redacted]"]);
}

#[test]
fn a_miss_shows_the_keys_and_needs_no_second_request() {
    let bench = Bench::new();
    let missed = bench.select(json_of(&rows(2)), "rows[].id");
    assert!(!missed.is_error && texts(&missed)[1].contains("{items: [{id, text}], next}"), "{missed:?}");
    assert_eq!(texts(&bench.read(&missed, Some("items[].id"), None)), ["[0,1]"]);
    let failed = bench.select(json_of(&rows(2)), "sum(next)");
    assert!(failed.is_error && texts(&failed)[0].contains("The call itself succeeded"), "{failed:?}");
    assert_eq!(first(&bench.read(&failed, None, None)), rows(2));
}

#[test]
fn a_selection_whose_future_is_dropped_is_not_evaluated() {
    let runtime = tokio::runtime::Builder::new_current_thread().max_blocking_threads(1).build().unwrap();
    let bench = Bench(Bench::new().0, runtime);
    let kept = texts(&bench.get(json_of(&rows(900)))).concat();
    let handle = &kept[kept.find("res_").unwrap()..][..28];
    // Each of these would pick more than fits, and so keep another result.
    let ids = Selection::parse("items[].id").unwrap();
    let reply = Reply::of_body(Body::of_value(&rows(900)), &Secrets::default());
    let (release, blocked) = std::sync::mpsc::channel::<()>();
    bench.1.block_on(async {
        tokio::task::spawn_blocking(move || blocked.recv());
        assert!(bench.0.shape(reply, Some(&ids), "ann").now_or_never().is_none());
        assert!(
            bench
                .0
                .read("ann", handle, ReadOptions { selection: Some(ids), ..ReadOptions::default() })
                .now_or_never()
                .is_none()
        );
        drop(release);
        run_blocking(|| ()).await;
    });
    assert_eq!(bench.0.kept().0, 1);
}

#[test]
fn a_selection_leaves_errors_and_plain_text_whole() {
    let bench = Bench::new();
    assert_eq!(texts(&bench.select(response(404, &[], r#"{"why":1}"#), "id")), [r#"{"why":1}"#, "HTTP 404 Not Found"]);
    assert!(
        texts(&bench.select(labelled("text/plain", "a,b"), "id")).join("|").starts_with("a,b|The selection was not")
    );
    assert_eq!(texts(&bench.select(labelled("text/plain", "{\"id\":1}\n{\"id\":2}"), "[].id")), ["[1,2]"]);
}

#[test]
fn following_the_notes_reads_a_whole_list() {
    let bench = Bench::new();
    let start = bench.get(response(200, &[("link", "</x?page=2>; rel=next")], rows(90).to_string()));
    let note = texts(&start)[1];
    assert!(note.contains("items has 90 items") && note.find("read_result") < note.find("page=2"), "{note}");
    let later = std::iter::successors(bench.follow(&start), |piece| bench.follow(piece));
    let lists = [first(&start)["items"].clone()].into_iter().chain(later.map(|piece| first(&piece)));
    assert_eq!(lists.flat_map(|list| list.as_array().unwrap().clone()).collect::<Value>(), rows(90)["items"]);
}

#[test]
fn an_offset_goes_to_the_list_within_a_page() {
    let bench = Bench::new();
    let start = bench.get(labelled("text/html", rows(90).to_string()));
    assert_eq!(first(&bench.read(&start, None, Some(89))), json!([rows(90)["items"][89]]));
    assert_eq!(texts(&bench.read(&start, None, Some(90))), ["[]", "This is the end of items."]);
    assert_eq!(texts(&bench.read(&start, None, Some(91))), ["There is nothing at offset 91: the result has 90 items."]);
    assert!(bench.read(&start, Some("next"), Some(usize::MAX)).is_error);
    assert!(texts(&bench.read(&start, Some("rows"), Some(9)))[1].starts_with("The selection picked nothing"));
}

#[test]
fn a_small_object_that_lost_fields_is_read_again_from_its_start() {
    let (bench, name) = (Bench::new(), "k".repeat(300));
    let part = json!({"id": 1, name: vec![7; 60]});
    let start = bench.get(json_of(&json!({"a": part, "b": "x".repeat(250), "c": part, "d": part})));
    assert_eq!(first(&start)["a"], json!({"id": 1}));
    assert_eq!(first(&bench.follow(&start).unwrap()), part);
}

#[test]
fn the_handle_of_a_selection_stands_for_what_it_picked() {
    let bench = Bench::new();
    let ids = bench.select(json_of(&rows(900)), "items[].id");
    assert_eq!(first(&bench.read(&ids, None, Some(898))), json!([898, 899]));
    assert_eq!(first(&bench.read(&ids, Some("[-1]"), None)), 899);
}

#[test]
fn a_large_file_is_described_and_kept() {
    let (bench, picture) = (Bench::new(), [PNG, &[7; 2000]].concat());
    let described = bench.get(labelled("image/png", &picture));
    assert!(described.content.len() == 1 && texts(&described)[0].contains("2008 bytes (image/png)"));
    assert!(matches!(&bench.read(&described, None, None).content[..], [Block::Image { data, .. }] if *data == picture));
    let pieces = std::iter::successors(Some(bench.read(&described, None, Some(0))), |piece| bench.follow(piece));
    let bytes = pieces.flat_map(|mut piece| match piece.content.remove(0) {
        Block::Resource { data, .. } if data.len() < 750 => data,
        other => panic!("{other:?}"),
    });
    assert_eq!(bytes.collect::<Vec<_>>(), picture);
}

#[test]
fn structured_content_is_always_an_object_and_carries_the_notes() {
    let bench = Bench::with(&Config { structured: true, ..Config::default() });
    let structured = |response| bench.get(response).structured.map(|raw| raw.get().to_owned());
    assert_eq!(structured(json_of(&json!({"id": 1}))).unwrap(), r#"{"id":1}"#);
    assert_eq!(structured(json_of(&json!([1]))).unwrap(), r#"{"result":[1]}"#);
    assert_eq!(structured(labelled("text/csv", "a")).unwrap(), r#"{"result":"a"}"#);
    assert_eq!(structured(response(202, &[], "{}")).unwrap(), r#"{"_notes":"HTTP 202 Accepted"}"#);
    assert_eq!(structured(response(500, &[], "{}")), None);
}

proptest! {
    #![proptest_config(arbitrary::seeded(128))]

    #[test]
    fn a_result_with_its_notes_is_within_the_budget(value in arbitrary::value(), result_budget in 1000..3000_usize) {
        let bench = Bench::with(&Config { result_budget: Some(result_budget), ..Config::default() });
        let start = bench.get(json_of(&json!([value, value, value])));
        for piece in std::iter::successors(Some(start), |piece| bench.follow(piece)).take(4) {
            prop_assert!(texts(&piece).join("\n").len() <= result_budget && !piece.is_error, "{:?}", piece);
            prop_assert!(texts(&piece)[0].parse::<Value>().is_ok());
        }
    }

    #[test]
    fn the_pieces_of_a_text_make_the_whole(text in "[a犬😀\n]{900,2000}") {
        let bench = Bench::new();
        let pieces = std::iter::successors(Some(bench.get(labelled("text/plain", &text))), |piece| bench.follow(piece));
        prop_assert_eq!(pieces.map(|piece| texts(&piece)[0].to_owned()).collect::<String>(), text);
    }

    #[test]
    fn any_bytes_under_any_label_give_a_result(
        bytes in prop::collection::vec(prop::sample::select(&b"\0\xff\xfe\xef\xbb\xbf<?[\"a1 \xe4"[..]), 0..12),
        label in "(text/xml|application/json|image/png|a/b|)(;charset=(utf-16|gbk|utf-8|x))?",
    ) {
        let result = Bench::new().get(labelled(&label, bytes));
        prop_assert!(!result.content.is_empty() && texts(&result).iter().all(|text| !text.is_empty()));
    }
}
