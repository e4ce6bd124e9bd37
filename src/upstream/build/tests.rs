use percent_encoding::percent_decode_str;
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::*;
use crate::catalog::Payload;
use crate::net::media_type;
use crate::openapi::{Content, Encoding, Location, Parameter, PathTemplate, Style, Styling};

const FORM: &str = "application/x-www-form-urlencoded";

fn styled(style: Style, explode: bool) -> Encoding {
    Encoding::Styled(Styling { style, explode })
}

fn parameter(location: Location, encoding: Encoding) -> Parameter {
    Parameter { encoding, ..Parameter::new("v", location) }
}

fn built(base: &str, path: &str, values: &Values) -> Result<Request, BuildError> {
    let operation = Operation { template: PathTemplate::parse(path).unwrap(), ..Operation::default() };
    request(&Base::new(base.parse().unwrap()), &operation, values)
}

fn with(path: &str, parameter: &Parameter, value: Value) -> Result<Request, BuildError> {
    built("http://a.test", path, &Values { parameters: vec![(parameter, value)], body: None, ..Values::default() })
}

fn target(request: Result<Request, BuildError>) -> String {
    request.unwrap().url[url::Position::BeforePath..].to_owned()
}

fn error(request: Result<Request, BuildError>) -> ValueError {
    match request {
        Err(BuildError::Value { error, .. }) => error,
        other => panic!("{other:?}"),
    }
}

/// A body whose field `v` has this encoding, and whose field `file` holds files.
fn sent(media_type: &str, format: Format, encoding: Option<Encoding>, value: Value) -> Result<Request, BuildError> {
    let fields = encoding.map(|encoding| ("v".to_owned(), encoding)).into_iter().collect();
    let content = Content { media_type: media_type.to_owned(), schema: None, fields };
    let payload =
        Payload { files: vec!["file".to_owned()].into(), ..Payload::new(&content, media_type, format, value) };
    built("http://a.test", "/", &Values { parameters: Vec::new(), body: Some(payload), ..Values::default() })
}

fn body(request: &Request) -> &str {
    str::from_utf8(request.body.as_ref().unwrap().as_bytes().unwrap()).unwrap()
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8().unwrap().into_owned()
}

fn form(text: &str) -> Vec<(String, String)> {
    url::form_urlencoded::parse(text.as_bytes()).into_owned().collect()
}

/// Each part's head and bytes.
fn parts(request: &Request) -> Vec<(String, Vec<u8>)> {
    let boundary = request.headers[CONTENT_TYPE].to_str().unwrap().split_once("boundary=").unwrap().1;
    let all = [b"\r\n", &request.body.as_ref().unwrap().as_bytes().unwrap()[..]].concat();
    let delimiter = format!("\r\n--{boundary}");
    let starts: Vec<_> = memchr::memmem::find_iter(&all, &delimiter).collect();
    assert_eq!(&all[starts.last().unwrap() + delimiter.len()..], b"--\r\n");
    let part = |ends: &[usize]| {
        let part = &all[ends[0] + delimiter.len() + 2..ends[1]];
        let gap = memchr::memmem::find(part, b"\r\n\r\n").unwrap();
        let head = str::from_utf8(&part[..gap]).unwrap().replace("Content-Disposition: form-data; ", "");
        (head, part[gap + 4..].to_vec())
    };
    starts.windows(2).map(part).collect()
}

#[test]
fn each_style_spells_a_value_a_list_and_an_object() {
    use Location::{Path, Query};
    for (location, style, explode, expected) in [
        (Path, Style::Simple, false, ["a", "a,b", "x,1,y,2"]),
        (Path, Style::Simple, true, ["a", "a,b", "x=1,y=2"]),
        (Path, Style::Label, false, [".a", ".a,b", ".x,1,y,2"]),
        (Path, Style::Label, true, [".a", ".a.b", ".x=1.y=2"]),
        (Path, Style::Matrix, false, [";v=a", ";v=a,b", ";v=x,1,y,2"]),
        (Path, Style::Matrix, true, [";v=a", ";v=a;v=b", ";x=1;y=2"]),
        (Query, Style::Form, false, ["?v=a", "?v=a,b", "?v=x,1,y,2"]),
        (Query, Style::Form, true, ["?v=a", "?v=a&v=b", "?x=1&y=2"]),
        (Query, Style::SpaceDelimited, false, ["?v=a", "?v=a%20b", "?v=x%201%20y%202"]),
        (Query, Style::PipeDelimited, false, ["?v=a", "?v=a%7Cb", "?v=x%7C1%7Cy%7C2"]),
        (Query, Style::TabDelimited, false, ["?v=a", "?v=a%09b", "?v=x%091%09y%092"]),
        (Query, Style::DeepObject, true, ["?v=a", "?v%5B0%5D=a&v%5B1%5D=b", "?v%5Bx%5D=1&v%5By%5D=2"]),
    ] {
        let (path, parameter) =
            (if location == Path { "/{v}" } else { "/" }, parameter(location, styled(style, explode)));
        let values = [json!("a"), json!(["a", "b"]), json!({"x": 1, "y": 2})];
        assert_eq!(values.map(|value| target(with(path, &parameter, value))[1..].to_owned()), expected, "{style:?}");
    }
}

#[test]
fn a_deep_object_nests_and_clears_as_stripe_reads_it() {
    let value = json!({"v": {"items": [{"price": "p", "tags": ["a"]}], "none": [], "gone": null}});
    let request = sent(FORM, Format::Form, Some(styled(Style::DeepObject, true)), value).unwrap();
    assert_eq!(decoded(body(&request)), "v[items][0][price]=p&v[items][0][tags][0]=a&v[none]=&v[gone]=");
}

#[test]
fn an_item_that_would_be_read_as_two_is_refused() {
    let piped = parameter(Location::Query, styled(Style::PipeDelimited, false));
    assert_eq!(error(with("/", &piped, json!(["a|b"]))), ValueError::HoldsDelimiter('|'));
    assert_eq!(
        error(with("/", &Parameter::new("v", Location::Header), json!(["a,b"]))),
        ValueError::HoldsDelimiter(',')
    );
}

#[test]
fn a_dot_segment_is_refused_in_every_disguise() {
    let plain = Parameter::new("v", Location::Path);
    for value in [".", "..", "../a", "a/../b", r"..\a", "..;a", ".. "] {
        for path in ["/x/{v}/y", "/x/{+v}"] {
            assert_eq!(error(with(path, &plain, json!(value))), ValueError::DotSegment, "{value} in {path}");
        }
    }
    assert_eq!(error(with("/{v}", &plain, json!([".."]))), ValueError::DotSegment);
    assert_eq!(
        error(with("/{v}", &parameter(Location::Path, styled(Style::Label, false)), json!("."))),
        ValueError::DotSegment
    );
    assert_eq!(error(with("/..{v}", &plain, json!(";a"))), ValueError::DotSegment);
    assert_eq!(target(with("/{v}", &plain, json!("%2e%2e"))), "/%252e%252e");
    for value in ["...", "a..b", ".well-known", "v1.2"] {
        assert_eq!(target(with("/{v}", &plain, json!(value))), format!("/{value}"));
    }
}

#[test]
fn an_empty_segment_is_refused_in_every_disguise() {
    let plain = Parameter::new("v", Location::Path);
    for value in [json!(""), json!(" "), json!("/"), json!([]), json!([""]), json!({}), json!([null])] {
        assert_eq!(error(with("/x/{v}", &plain, value)), ValueError::Empty);
    }
    for value in ["//a", "a/", "a//b"] {
        assert_eq!(error(with("/x/{+v}", &plain, json!(value))), ValueError::EmptySegment);
    }
    assert_eq!(target(with("/x/{+v}", &plain, json!("a b/c?"))), "/x/a%20b/c%3F");
}

#[test]
fn reserved_characters_pass_where_allowed_but_cannot_end_the_value() {
    let reserved = Parameter { allow_reserved: true, ..Parameter::new("v", Location::Query) };
    assert_eq!(target(with("/", &reserved, json!("a/b:c%20%z&d#+é"))), "/?v=a/b:c%20%25z%26d%23%2B%C3%A9");
}

#[test]
fn a_query_string_parameter_is_the_whole_query() {
    let whole = |media_type: &str, value| {
        target(with("/", &parameter(Location::QueryString, Encoding::Media(media_type.to_owned())), value))
    };
    assert_eq!(whole(FORM, json!({"a": [1, 2], "b": "c d"})), "/?a=1&a=2&b=c%20d");
    assert_eq!(whole(FORM, json!("?a=b+c&d=#")), "/?a=b%20c&d=%23");
    assert_eq!(whole("application/json", json!({"a": 1})), "/?%7B%22a%22%3A1%7D");
}

#[test]
fn fixed_pairs_come_first_and_cannot_be_contradicted() {
    let query = Parameter::new("v", Location::Query);
    let call = |path, value| {
        built(
            "http://a.test/api/?tenant=t",
            path,
            &Values { parameters: vec![(&query, value)], body: None, ..Values::default() },
        )
    };
    assert_eq!(target(call("/x?uploads", json!(1))), "/api/x?tenant=t&uploads&v=1");
    assert_eq!(target(call("/x?v", json!(1))), "/api/x?tenant=t&v=1");
    assert_eq!(target(call("/x?v=1", json!(1))), "/api/x?tenant=t&v=1");
    assert_eq!(target(call("/x?q={v}", json!(1))), "/api/x?tenant=t&q=1");
    assert_eq!(error(call("/x?v=2", json!(1))), ValueError::Fixed("v".to_owned()));
    assert_eq!(error(call("/x", json!({"tenant": "other"}))), ValueError::Fixed("tenant".to_owned()));
}

#[test]
fn a_url_over_the_limit_is_refused() {
    let long = with("/", &Parameter::new("v", Location::Query), json!("a".repeat(MAX_URL_LENGTH)));
    assert!(matches!(long, Err(BuildError::TooLong(_))));
}

#[test]
fn a_name_that_would_be_repeated_without_end_is_refused() {
    let form = |items| sent(FORM, Format::Form, None, json!({"k".repeat(100_000): vec![1; items]}));
    assert_eq!(body(&form(10).unwrap()).matches("=1").count(), 10);
    assert_eq!(error(form(100_000)), ValueError::TooMany);
}

#[test]
fn a_header_or_cookie_cannot_break_out() {
    let raw_cookie = parameter(Location::Cookie, styled(Style::Cookie, true));
    assert_eq!(error(with("/", &Parameter::new("v", Location::Header), json!("a\r\nb: c"))), ValueError::Control);
    assert_eq!(error(with("/", &Parameter::new("Host", Location::Header), json!("b.test"))), ValueError::NotAHeader);
    assert_eq!(error(with("/", &raw_cookie, json!("a; admin=1"))), ValueError::HoldsDelimiter(';'));
    assert_eq!(with("/", &raw_cookie, json!(["a=%", "b"])).unwrap().headers["cookie"], "v=a=%; v=b");
}

#[test]
fn accept_prefers_json_among_what_is_produced() {
    let accept = |produces: &[&str]| headers::accept(&produces.iter().map(|&kind| kind.to_owned()).collect::<Vec<_>>());
    assert_eq!(
        accept(&["text/xml", "application/x+json", "application/json"]),
        "application/json, text/xml;q=0.8, application/x+json;q=0.9"
    );
    assert_eq!(accept(&["text/csv", "image/*", "no\nline/x"]), "text/csv, image/*, */*;q=0.1");
    assert_eq!(accept(&[]), "application/json, */*;q=0.8");
}

#[test]
fn text_goes_in_the_charset_that_its_type_names() {
    let text = |media_type, text| sent(media_type, Format::Text, None, json!(text));
    assert_eq!(text("text/plain; charset=GBK", "你").unwrap().body.unwrap().outline(), &b"\xc4\xe3"[..]);
    assert_eq!(text("text/plain", "é").unwrap().headers[CONTENT_TYPE], "text/plain; charset=utf-8");
    assert_eq!(error(text("text/plain; charset=latin1", "你")), ValueError::Charset("latin1".to_owned()));
}

#[test]
fn a_file_takes_the_likeliest_type_and_any_spelling_of_base64() {
    let file = |media_type, value| sent(media_type, Format::File, None, value);
    let kind = |media_type, value| file(media_type, value).unwrap().headers[CONTENT_TYPE].clone();
    assert_eq!(kind("image/*", json!({"filename": "a.png", "text": ""})), "image/png");
    assert_eq!(kind("image/*", json!({"filename": "a.txt", "text": ""})), media_type::BYTES);
    assert_eq!(kind(media_type::BYTES, json!({"filename": "a.png", "text": ""})), media_type::BYTES);
    assert_eq!(kind("*/*", json!({"content_type": "a/b", "text": ""})), "a/b");
    for text in ["+/8=", "-_8", "+/\r\n8=", "data:image/png;base64,+/8="] {
        assert_eq!(
            file(media_type::BYTES, json!({"base64": text})).unwrap().body.unwrap().outline(),
            &[0xfb, 0xff][..]
        );
    }
    assert_eq!(error(file(media_type::BYTES, json!({"base64": "not base64!"}))), ValueError::NotBase64);
    assert_eq!(error(file(media_type::BYTES, json!({"base64": "AA", "text": "a"}))), ValueError::NotAFile);
    assert_eq!(error(file(media_type::BYTES, json!({"content_type": "a\r\nb: c", "text": ""}))), ValueError::Control);
}

#[test]
fn a_multipart_field_follows_its_encoding() {
    let fields = |encoding, value| {
        let parts = parts(&sent("multipart/form-data", Format::Multipart, encoding, json!({"v": value})).unwrap());
        parts
            .into_iter()
            .map(|(head, bytes)| format!("{head} {}", String::from_utf8(bytes).unwrap()))
            .collect::<Vec<_>>()
    };
    let json = Encoding::Media(media_type::JSON.to_owned());
    assert_eq!(fields(None, json!([1, {}])), ["name=\"v\" 1", "name=\"v\"\r\nContent-Type: application/json {}"]);
    assert_eq!(fields(Some(json), json!([1])), ["name=\"v\"\r\nContent-Type: application/json [1]"]);
    assert_eq!(fields(Some(styled(Style::Form, false)), json!(["a b", "c"])), ["name=\"v\" a b,c"]);
    assert_eq!(fields(Some(styled(Style::DeepObject, true)), json!({"a": 1})), ["name=\"v[a]\" 1"]);
}

/// Text that is rich in what means something in a URL, a header or a form.
fn text() -> impl Strategy<Value = String> {
    "([%&=+;,./?#|\\[\\]\\\\\"' \r\n\t2eE-]|.){0,8}"
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_list_survives_the_path(items in vec(text(), 1..4), (style, explode, start, between) in prop::sample::select(vec![
        (Style::Simple, false, "", ","),
        (Style::Label, false, ".", ","),
        (Style::Label, true, ".", "."),
        (Style::Matrix, false, ";v=", ","),
        (Style::Matrix, true, ";v", ";v"),
    ])) {
        let request = with("/x/{v}/y", &parameter(Location::Path, styled(style, explode)), json!(items));
        prop_assume!(!matches!(request, Err(BuildError::Value { error: ValueError::Empty | ValueError::DotSegment, .. })));
        let target = target(request);
        let segment = target.strip_prefix("/x/").and_then(|rest| rest.strip_suffix("/y")?.strip_prefix(start)).unwrap();
        prop_assert!(!segment.contains(['/', '?']));
        let read: Vec<_> = segment.split(between).map(|item| decoded(item.trim_start_matches('='))).collect();
        prop_assert_eq!(read, items);
    }

    #[test]
    fn a_list_survives_the_query(items in vec(text(), 1..4), (style, delimiter) in prop::sample::select(vec![
        (Style::Form, ','), (Style::SpaceDelimited, ' '), (Style::PipeDelimited, '|'), (Style::TabDelimited, '\t'),
    ])) {
        let query = |explode| with("/", &parameter(Location::Query, styled(style, explode)), json!(items));
        let repeated: Vec<_> = items.iter().map(|item| ("v".to_owned(), item.clone())).collect();
        prop_assert_eq!(form(&target(query(true))[2..]), repeated);
        if style != Style::Form && items.concat().contains(delimiter) {
            prop_assert_eq!(error(query(false)), ValueError::HoldsDelimiter(delimiter));
        } else {
            let written = target(query(false)).replace(&format!("%{:02X}", delimiter as u8), if style == Style::Form { "%2C" } else { "," });
            prop_assert_eq!(written["/?v=".len()..].split(',').map(decoded).collect::<Vec<_>>(), items);
        }
    }

    #[test]
    fn an_object_survives_a_query_a_form_and_cookies(fields in btree_map(text(), text(), 1..4)) {
        let pairs: Vec<_> = fields.clone().into_iter().collect();
        prop_assert_eq!(&form(&target(with("/", &Parameter::new("v", Location::Query), json!(fields)))[2..]), &pairs);
        prop_assert_eq!(&form(body(&sent(FORM, Format::Form, None, json!(fields)).unwrap())), &pairs);
        let cookies = with("/", &Parameter::new("v", Location::Cookie), json!(fields)).unwrap().headers["cookie"].clone();
        prop_assert_eq!(&form(&cookies.to_str().unwrap().replace("; ", "&")), &pairs);

        let deep = target(with("/", &parameter(Location::Query, styled(Style::DeepObject, true)), json!(fields)));
        let bracketed: Vec<_> = pairs.into_iter().map(|(key, value)| (format!("v[{key}]"), value)).collect();
        prop_assert_eq!(form(&deep[2..]), bracketed);
    }

    #[test]
    fn a_document_survives_each_location_and_a_body(fields in btree_map(text(), (text(), any::<i128>()), 1..4)) {
        let (value, read) = (json!(fields), |text: &str| serde_json::from_str::<Value>(text).unwrap());
        let json = |location| parameter(location, Encoding::Media(media_type::JSON.to_owned()));
        let header = with("/", &json(Location::Header), value.clone()).unwrap().headers["v"].clone();
        prop_assert_eq!(&read(header.to_str().unwrap()), &value);
        prop_assert_eq!(&read(&form(&target(with("/", &json(Location::Query), value.clone()))[2..])[0].1), &value);
        prop_assert_eq!(&read(body(&sent(media_type::JSON, Format::Json, None, value.clone()).unwrap())), &value);
    }

    #[test]
    fn a_header_is_its_value_or_is_refused(value in text()) {
        let request = with("/", &Parameter::new("v", Location::Header), json!(value));
        if value.contains(|character: char| character.is_control() && character != '\t') {
            prop_assert_eq!(error(request), ValueError::Control);
        } else {
            let request = request.unwrap();
            prop_assert_eq!(request.headers["v"].as_bytes(), value.as_bytes());
        }
    }

    #[test]
    fn text_and_files_survive_multipart(note in text(), filename in text(), bytes in vec(any::<u8>(), 0..64)) {
        let base64 = base64::Engine::encode(&base64::engine::general_purpose::STANDARD, &bytes);
        let value = json!({"note": note, "file": [{"filename": filename, "base64": base64}]});
        let parts = parts(&sent("multipart/form-data", Format::Multipart, None, value).unwrap());
        prop_assert_eq!(parts.len(), 2);
        prop_assert_eq!((&parts[0].1[..], &parts[1].1), (note.as_bytes(), &bytes));
        prop_assert_eq!((parts[1].0.lines().count(), parts[1].0.matches('"').count()), (2, 4));
    }
}
