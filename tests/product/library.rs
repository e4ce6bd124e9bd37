//! `Bridge`, called in this process.

use serde_json::json;
use tollbridge::{Bridge, Builder, ErrorKind};

use crate::support::{Reply, Scratch, Service, Text, closed_url, notes_description};

fn notes(scratch: &Scratch, url: &str) -> Builder {
    let description = scratch.write_json("api.json", &notes_description()).path("api.json");
    Bridge::builder().description(description.to_str().unwrap()).base_url(url)
}

#[tokio::test]
async fn a_call_gives_the_whole_reply_and_leaves_a_record() {
    let (api, scratch) = (Service::start(), Scratch::new());
    let bridge = notes(&scratch, &api.url).audit(scratch.path("audit.jsonl")).build().await.unwrap();
    let long = json!((0..50_000).collect::<Vec<_>>());
    api.next(Reply::json(&long)).next(Reply::json(&long)).next(Reply::empty(404));

    assert_eq!(bridge.call("list_notes", ()).await.unwrap().body(), long.to_string().as_bytes());
    assert_eq!(bridge.call("list_notes", json!({"_select": "[-1]"})).await.unwrap().body(), b"49999");
    let missing = bridge.call("get_note", json!({"id": 7})).await.unwrap();
    assert_eq!((missing.status(), missing.is_error(), api.last().path()), (404, true, "/notes/7"));
    bridge.close().await;
    assert_eq!(scratch.read("audit.jsonl").matches(r#""caller":"local""#).count(), 3);
}

#[tokio::test]
async fn an_error_has_a_kind_to_match() {
    let (scratch, (url, _socket)) = (Scratch::new(), closed_url());
    let bridge = notes(&scratch, &url).read_only(true).build().await.unwrap();
    for (tool, arguments, kind) in [
        ("delete_note", json!({"id": "1"}), ErrorKind::UnknownTool),
        ("get_note", json!({}), ErrorKind::InvalidArguments),
        ("get_note", json!([1]), ErrorKind::InvalidArguments),
        ("get_note", json!({"id": "1"}), ErrorKind::Failed),
    ] {
        assert_eq!(bridge.call(tool, arguments).await.unwrap_err().kind(), kind);
    }
    assert_eq!(notes(&scratch, "no url").build().await.unwrap_err().kind(), ErrorKind::Configuration);
    let missing = Bridge::from_description("missing.yaml", &url).await.unwrap_err();
    assert_eq!(missing.kind(), ErrorKind::Description);
    missing.to_string().has("missing.yaml");
}
