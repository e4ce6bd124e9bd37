use serde_json::{Value, json};

use super::{mapped, notes, sent, with_mapping};
use crate::support::{Client, MODERN, Scratch, Text};

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0";

async fn read(client: &mut Client, uri: &str) -> Value {
    client.request("resources/read", json!({"uri": uri})).await
}

#[tokio::test]
async fn a_prompt_is_filled_in_and_its_arguments_are_checked() {
    let scratch = Scratch::new();
    let mapping = r#"
prompts:
  tidy:
    description: Tidy a note
    arguments: [{name: id, required: true}, {name: tone}]
    messages:
      - {template: "Tidy {{args.id}}.{{args.tone}}"}
      - {role: assistant, uri: "notes://note/{{args.id}}", template: Attached}
      - {file: dot.png}"#;
    scratch.write("m/m.yaml", mapping).write("m/dot.png", PNG);
    let mut client = scratch.notes(&notes()).args(["-m", "m/m.yaml"]).stdio().open().await;
    assert_eq!(client.result("prompts/list", json!({})).await["prompts"][0]["arguments"][0]["required"], true);
    let filled = client.result("prompts/get", json!({"name": "tidy", "arguments": {"id": "<{{1}}>"}})).await;
    let embedded = json!({"uri": "notes://note/%3C%7B%7B1%7D%7D%3E", "mimeType": "text/plain", "text": "Attached"});
    let expected = json!([
        {"role": "user", "content": {"type": "text", "text": "Tidy <{{1}}>."}},
        {"role": "assistant", "content": {"type": "resource", "resource": embedded}},
        {"role": "user", "content": {"type": "image", "data": "iVBORw0KGgoA", "mimeType": "image/png"}},
    ]);
    assert_eq!(filled["messages"], expected);
    for (params, said) in [
        (json!({"name": "tidy"}), "`id` is required"),
        (json!({"name": "tidy", "arguments": {"id": "1", "ton": "x"}}), "did you mean `tone`?"),
        (json!({"name": "tody"}), "did you mean `tidy`?"),
    ] {
        let error = &client.request("prompts/get", params).await["error"];
        assert_eq!(error["code"], -32602);
        error["message"].as_str().unwrap().has(said);
    }
}

#[tokio::test]
async fn a_resource_template_reads_through_its_operation() {
    let api = notes();
    let mapping = r#"
resources:
  note: {uri: "notes://note/{id}", operation: get_note, media_type: text/markdown, result: {template: "*{{body.text}}*"}}
  about: {uri: "notes://note/about", template: Notes are short.}"#;
    let mut client = mapped(&api, mapping).await;
    let templates = client.result("resources/templates/list", json!({})).await;
    assert_eq!(templates["resourceTemplates"][0]["uriTemplate"], "notes://note/{id}");
    assert_eq!(client.result("resources/list", json!({})).await["resources"][0]["uri"], "notes://note/about");
    let expected = json!([{"uri": "notes://note/a%2Fb", "mimeType": "text/markdown", "text": "*hello*"}]);
    assert_eq!(read(&mut client, "notes://note/a%2Fb").await["result"]["contents"], expected);
    assert_eq!(read(&mut client, "notes://note/about").await["result"]["contents"][0]["text"], "Notes are short.");
    for uri in ["notes://note/gone", "notes://note/a/b", "notes://other/1"] {
        assert_eq!(read(&mut client, uri).await["error"]["code"], -32002, "{uri}");
    }
    assert_eq!(read(&mut client, "notes://note/%2E%2E").await["error"]["code"], -32602);
    assert_eq!(sent(&api), ["GET /notes/a%2Fb", "GET /notes/gone"]);
}

#[tokio::test]
async fn a_file_is_served_as_text_or_as_bytes() {
    let scratch = Scratch::new();
    let mapping = "resources: {guide: {uri: 'n://guide', file: guide.md}, dot: {uri: 'n://dot', file: dot.png}}";
    scratch.write("m.yaml", mapping).write("guide.md", "\u{feff}# {{Guide}}").write("dot.png", PNG);
    let mut client = scratch.notes(&notes()).args(["-m", "m.yaml"]).stdio().open().await;
    let expected = json!({"uri": "n://guide", "mimeType": "text/markdown", "text": "# {{Guide}}"});
    assert_eq!(read(&mut client, "n://guide").await["result"]["contents"][0], expected);
    assert_eq!(read(&mut client, "n://dot").await["result"]["contents"][0]["blob"], "iVBORw0KGgoA");
}

#[tokio::test]
async fn a_resource_passes_the_gate() {
    let (api, scratch) = (notes(), Scratch::new());
    let config = "
apis: {notes: {$API, mappings: [m.yaml], rate_limit: 1/h}}
callers: {denied: {token: token-of-denied, deny: [get_note]}, other: {token: token-of-other}}";
    scratch.write("m.yaml", "resources: {note: {uri: 'n://{id}', operation: get_note}}");
    let server = scratch.configured(&api, config).http().await;
    let mut denied = server.client().bearer("token-of-denied").open().await;
    assert_eq!(denied.result("resources/templates/list", json!({})).await["resourceTemplates"], json!([]));
    assert_eq!(read(&mut denied, "n://1").await["error"]["code"], -32002);
    server.logged(r#""tool":"note","outcome":"denied""#).await;
    let mut other = server.client().bearer("token-of-other").open().await;
    assert!(read(&mut other, "n://1").await["result"].is_object());
    read(&mut other, "n://1").await["error"]["message"].as_str().unwrap().has("limit");
    assert_eq!(api.count(), 1);
}

#[tokio::test]
async fn a_stateless_client_approves_a_read_and_no_tool_of_the_same_name_with_it() {
    let api = notes();
    let command = with_mapping(&api, "resources: {delete_note: {uri: 'n://{id}', operation: get_note}}");
    let mut client = command.args(["--confirm", "*"]).stdio().revision(MODERN).capabilities(json!({"elicitation": {}}));
    let asked = read(&mut client, "n://1").await["result"].take();
    asked["inputRequests"]["approval"]["params"]["message"].as_str().unwrap().has("/notes/1");
    let mut again = json!({"uri": "n://1", "name": "delete_note", "arguments": {"id": "1"}});
    again["requestState"] = asked["requestState"].clone();
    again["inputResponses"] = json!({"approval": {"action": "accept", "content": {"approve": true}}});
    assert_eq!(client.request("tools/call", again.clone()).await["error"]["code"], -32602);
    client.result("resources/read", again).await["contents"][0]["text"].as_str().unwrap().has("hello");
    assert_eq!(sent(&api), ["GET /notes/1"]);
}

#[tokio::test]
async fn an_embedded_resource_has_a_valid_uri_and_the_type_of_its_text() {
    let mapping = "prompts: {p: {arguments: [{name: uri}], messages: [{uri: '{{args.uri}}', template: '[1]'}]}}";
    let mut client = mapped(&notes(), mapping).await;
    let mut get = async |uri| client.request("prompts/get", json!({"name": "p", "arguments": {"uri": uri}})).await;
    for (given, valid) in [("n://a/[é]%41%#b#c", "n://a/%5B%C3%A9%5D%41%25#b%23c"), ("http://[::1]/", "http://[::1]/")]
    {
        let expected = json!({"uri": valid, "mimeType": "application/json", "text": "[1]"});
        assert_eq!(get(given).await["result"]["messages"][0]["content"]["resource"], expected);
    }
    assert_eq!(get("hello").await["error"]["code"], -32602);
}
