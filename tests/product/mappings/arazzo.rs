use serde_json::json;

use super::{AWKWARD, mapped, notes, sent, with_mapping};
use crate::support::{Reply, Scratch, Service, Text, notes_description};

/// Its workflows start on line 5.
fn document(rest: &str) -> String {
    format!(
        "arazzo: 1.0.1\ninfo: {{title: Notes, version: '1'}}\n\
         sourceDescriptions: [{{name: notes, url: api.json, type: openapi, x-team: a}}]\nworkflows:{rest}"
    )
}

const ADD: &str = r##"
  - workflowId: add-and-read
    summary: Add a note and read it back
    inputs: {$ref: "#/components/inputs/note"}
    parameters: [{reference: $components.parameters.tenant}]
    steps:
      - stepId: add
        operationId: add_note
        requestBody: {payload: {text: $inputs.text, price: $5}, replacements: [{target: /meta/n, value: $inputs.n}]}
        successCriteria: [{condition: $statusCode == 200 && $response.body#/text == 'HELLO'}]
        outputs: {id: $response.body#/id, sent: $request.body#/meta/n}
      - stepId: read
        operationPath: "{$sourceDescriptions.notes.url}#/paths/~1notes~1{id}/get"
        parameters:
          - {name: id, in: path, value: "{$steps.add.outputs.id}-1"}
          - {name: x-tenant, in: header, value: other}
        outputs: {note: $response.body, type: $response.header.Content-Type}
    outputs: {text: $steps.read.outputs.note#/text, type: $steps.read.outputs.type, n: $steps.add.outputs.sent}
components:
  inputs:
    note: {type: object, required: [text], properties: {text: {type: string}, n: {$ref: "#/components/inputs/n"}}}
    n: {type: integer, default: 4}
  parameters:
    tenant: {name: X-Tenant, in: header, value: main}
"##;

#[tokio::test]
async fn a_workflow_is_a_tool_that_returns_its_outputs() {
    let api = notes();
    let mut client = mapped(&api, &document(ADD)).await;
    let tool = client.tool("add_and_read").await;
    assert_eq!(
        (&tool["description"], &tool["inputSchema"]["required"]),
        (&json!("Add a note and read it back"), &json!(["text"]))
    );
    let outputs = client.call("add_and_read", json!({"text": AWKWARD})).await.json();
    assert_eq!(outputs, json!({"text": "hello", "type": "application/json", "n": 4}));
    assert_eq!(sent(&api), ["POST /notes", "GET /notes/n2-1"]);
    let seen = api.seen();
    assert_eq!(seen[0].json(), json!({"text": AWKWARD, "price": "$5", "meta": {"n": 4}}));
    assert_eq!([seen[0].header("x-tenant"), seen[1].header("x-tenant")], [Some("main"), Some("other")]);

    api.next(Reply::json(&json!({"text": "bye"})));
    let failure = client.call("add_and_read", json!({"text": "a"})).await.error();
    failure.has("Step `add` failed").has("== 'HELLO'` does not hold").has("- `add`: POST /notes");
}

#[tokio::test]
async fn a_payload_written_as_text_cannot_be_broken_out_of() {
    let api = Service::start();
    let workflows = r#"
  - workflowId: send
    inputs: {properties: {v: {type: string}, n: {type: integer}}}
    steps:
      - {stepId: json, operationId: add_note, requestBody: {payload: '{"a": "\"{$inputs.v}", "n": {$inputs.n}}'}}
      - stepId: form
        operationId: add_note
        requestBody: {contentType: application/x-www-form-urlencoded, payload: "a={$inputs.v}&b=x%20y"}
      - {stepId: xml, operationId: add_note, requestBody: {contentType: text/xml, payload: "<a>{$inputs.v}</a>"}}"#;
    mapped(&api, &document(workflows)).await.call("send", json!({"v": AWKWARD, "n": 1})).await.ok();
    let seen = api.seen();
    assert_eq!(seen[0].json(), json!({"a": format!("\"{AWKWARD}"), "n": 1}));
    assert_eq!(
        ["a", "b", "d"].map(|name| seen[1].form(name)),
        [Some(AWKWARD.to_owned()), Some("x y".to_owned()), None]
    );
    String::from_utf8_lossy(&seen[2].body).has("<a>a&quot;b\\ &lt;c&gt;&amp;d");
}

#[tokio::test]
async fn actions_retry_branch_and_end() {
    let api = notes();
    let workflows = r#"
  - workflowId: fetch
    failureActions: [{reference: $components.failureActions.again}]
    steps:
      - stepId: list
        operationId: list_notes
        onFailure:
          - {name: add, type: goto, stepId: add, criteria: [{context: $statusCode, condition: ^404$, type: regex}]}
        onSuccess:
          - {name: done, type: end, criteria: [{context: $response.body, condition: "$[?@.id]", type: jsonpath}]}
        outputs: {first: $response.body#/0/id}
      - {stepId: skipped, operationId: get_note, parameters: [{name: id, in: path, value: s}]}
      - {stepId: add, operationId: add_note, requestBody: {payload: {text: new}}, outputs: {id: $response.body.id}}
    outputs: {first: $steps.list.outputs.first, added: $steps.add.outputs.id}
  - {workflowId: log-in, steps: [{stepId: touch, operationId: get_note, parameters: [{name: id, in: path, value: me}]}]}
components:
  failureActions:
    again: {name: again, type: retry, retryLimit: 2, workflowId: log-in, criteria: [{condition: $statusCode == 409}]}"#;
    let mut client = mapped(&api, &document(workflows)).await;
    api.next(Reply::empty(409)).next(Reply::ok()).next(Reply::json(&json!([{"id": "n1"}])));
    assert_eq!(client.call("fetch", json!({})).await.json(), json!({"first": "n1"}));
    api.next(Reply::empty(404));
    assert_eq!(client.call("fetch", json!({})).await.json(), json!({"added": "n2"}));
    assert_eq!(sent(&api), ["GET /notes", "GET /notes/me", "GET /notes", "GET /notes", "POST /notes"]);
    api.answer(|seen| if seen.target == "/notes" { Reply::empty(409) } else { Reply::ok() });
    client.call("fetch", json!({})).await.error().has("Step `list` failed: HTTP 409");
    assert_eq!(api.count(), 10);
}

#[tokio::test]
async fn workflows_call_and_depend_on_each_other_across_files() {
    let (api, scratch) = (notes(), Scratch::new());
    let other = "
  - workflowId: read
    inputs: {properties: {id: {type: string}}}
    steps: [{stepId: get, operationId: get_note, parameters: [{name: id, in: path, value: $inputs.id}], outputs: {all: $response.body}}]
    outputs: {text: $steps.get.outputs.all.text}";
    let main = "
  - workflowId: outer
    dependsOn: [first]
    steps:
      - stepId: inner
        workflowId: $sourceDescriptions.more.read
        parameters: [{name: id, value: $workflows.first.outputs.id}]
        successCriteria: [{condition: $statusCode == 200}]
        outputs: {text: $outputs.text}
    outputs: {text: $steps.inner.outputs.text}
  - workflowId: first
    inputs: {required: [text], properties: {text: {type: string}}}
    steps: [{stepId: add, operationId: add_note, requestBody: {payload: {text: $inputs.text}}, outputs: {id: $response.body#/id}}]
    outputs: {id: $steps.add.outputs.id}";
    scratch.write("more.yaml", document(other));
    scratch.write("m.yaml", document(main).replace("x-team: a}", "}, {name: more, url: more.yaml, type: arazzo}"));
    let command = scratch.notes(&api).args(["-m", "m.yaml"]);
    let mut client = command.stdio().open().await;
    assert_eq!(client.call("outer", json!({"text": "a"})).await.json(), json!({"text": "hello"}));
    assert_eq!(sent(&api), ["POST /notes", "GET /notes/n2"]);
    api.next(Reply::json(&json!({"id": "gone"})));
    client
        .call("outer", json!({"text": "a"}))
        .await
        .error()
        .has("Step `inner > get` failed")
        .has("`first > add`: POST");
    let names = command.args(["--exclude", "get_note"]).stdio().open().await.tool_names().await.join(" ");
    names.has("first").lacks("outer");
}

#[tokio::test]
async fn a_workflow_that_never_ends_is_stopped() {
    let api = notes();
    let workflows = "
  - {workflowId: spin, steps: [{stepId: a, operationId: list_notes, onSuccess: [{name: on, type: goto, stepId: a}]}]}
  - {workflowId: sink, steps: [{stepId: a, workflowId: sink}]}";
    let mut client = mapped(&api, &document(workflows)).await;
    client.call("spin", json!({})).await.error().has("limits.steps");
    client.call("sink", json!({})).await.error().has("nested past the limit");
    assert_eq!(api.count(), 100);
}

#[tokio::test]
async fn a_fault_names_its_line_and_the_nearest_name() {
    let api = notes();
    for (right, wrong, line, said) in [
        ("successCriteria", "sucessCriteria", 13, "did you mean `successCriteria`?"),
        ("add_note", "Add_note", 11, "did you mean `add_note`?"),
        ("$inputs.text", "$inputs.txt", 12, "did you mean `text`?"),
        ("$inputs.text", "$input.text", 12, "did you mean `$inputs`?"),
        ("$inputs.text", "$response.body", 12, "has no value here"),
        ("$steps.add.outputs.id", "$steps.ad.outputs.id", 18, "did you mean `add`?"),
        ("$steps.add.outputs.id", "$steps.add.outputs.ids", 18, "did you mean `id`?"),
        ("name: id, in: path", "name: idd, in: path", 18, "did you mean `id`?"),
        ("name: id, in: path", "name: id, in: cookie", 15, "needs the path parameter `id`"),
        ("parameters.tenant", "parameters.tenants", 8, "did you mean `tenant`?"),
        ("inputs/note", "inputs/none", 7, "leads to none"),
        ("'HELLO'}", "'HELLO', type: xpath}", 13, "XPath"),
        ("1.0.1", "2.0.0", 1, "not supported"),
    ] {
        let output = with_mapping(&api, &document(ADD).replacen(right, wrong, 1)).run("serve").await;
        output.failed(1).has(&format!("m.yaml:{line}:")).has(said);
    }
}

#[tokio::test]
async fn a_faulty_workflow_costs_only_itself_and_those_that_lead_to_it() {
    let workflows = "
  - {workflowId: broken, steps: [{stepId: a, operationId: lost_notes}]}
  - {workflowId: caller, steps: [{stepId: a, workflowId: broken}]}
  - {workflowId: sound, steps: [{stepId: a, operationId: list_notes}]}";
    let command = with_mapping(&notes(), &document(workflows));
    command.stdio().open().await.tool_names().await.join(" ").has("sound").lacks("broken").lacks("caller");
    let checked = command.run("check").await;
    assert_eq!(checked.code, Some(1));
    checked.stdout.has("m.yaml:5:").has("lost_notes");
}

#[tokio::test]
async fn a_document_alone_brings_its_description_and_serves_only_its_workflows() {
    let (api, scratch) = (notes(), Scratch::new());
    scratch.write_json("flows/api.json", &notes_description()).write("flows/m.yaml", document(ADD));
    let mut client = scratch.tollbridge(["-m", "flows/m.yaml", "--base-url", &api.url]).stdio().open().await;
    client.tool_names().await.join(" ").has("add_and_read").lacks("note");
    assert_eq!(client.call("add_and_read", json!({"text": "a"})).await.json()["text"], "hello");
}

/// A document of Arazzo 1.1 whose second step has `extra`, beside a sound workflow.
fn with_feature(extra: &str) -> String {
    format!(
        "arazzo: 1.1.0
$self: https://notes.example/flows.yaml
info: {{title: Notes, version: '1'}}
sourceDescriptions: [{{name: notes, url: api.json}}, {{name: bus, url: bus.yaml, type: asyncapi}}]
workflows:
  - {{workflowId: sound, steps: [{{stepId: list, operationId: list_notes}}]}}
  - workflowId: tried
    steps:
      - {{stepId: first, operationId: list_notes, outputs: {{all: $response.body}}}}
      - {{stepId: second, {extra}}}
      - {{stepId: third, operationId: list_notes, outputs: {{all: $response.body}}}}
"
    )
}

#[tokio::test]
async fn arazzo_1_1_runs_with_its_selectors() {
    let api = Service::answering(|_| Reply::json(&json!({"rows": [{"id": 7, "a b": "c"}]})));
    let step = r#"operationId: add_note, dependsOn: [first], requestBody: {
          payload: {from: $self, id: {context: $steps.first.outputs.all, selector: "$.rows[0].id", type: jsonpath}},
          replacements: [{target: "$.deep['x y']", targetSelectorType: jsonpath, value: {
            context: $steps.first.outputs.all, selector: /rows/0/a b, type: {type: jsonpointer, version: rfc6901}}}]}"#;
    mapped(&api, &with_feature(step)).await.call("tried", json!({})).await.ok();
    assert_eq!(
        api.seen()[1].json(),
        json!({"from": "https://notes.example/flows.yaml", "id": 7, "deep": {"x y": "c"}})
    );
}

#[tokio::test]
async fn a_feature_of_arazzo_1_1_that_is_not_supported_is_named_and_costs_only_its_workflow() {
    let api = Service::start();
    let selecting = |selector, kind| {
        format!(
            "operationId: list_notes, outputs: {{a: {{context: $response.body, selector: '{selector}', type: {kind}}}}}"
        )
    };
    for (step, named) in [
        ("operationId: $sourceDescriptions.bus.send", "AsyncAPI steps"),
        ("channelPath: '{$sourceDescriptions.bus.url}#/channels/a', action: receive", "AsyncAPI steps"),
        ("operationId: list_notes, outputs: {a: $message.payload}", "`$message`"),
        ("operationId: list_notes, timeout: 6000", "`timeout` is not supported"),
        ("operationId: list_notes, dependsOn: [third]", "`dependsOn`"),
        ("operationId: add_note, requestBody: {payload: $steps.third.outputs.all}", "`third` comes later"),
        ("operationId: list_notes, parameters: [{name: q, in: querystring, value: a=1}]", "querystring"),
        (
            "operationId: list_notes, onSuccess: [{type: goto, workflowId: sound, parameters: [{name: a, value: 1}]}]",
            "in an action",
        ),
        (&selecting("/a/b", "xpath"), "XPath is not supported"),
        (&selecting("$.rows[*].id", "jsonpath"), "JSONPath selector"),
        (&selecting("$.rows[-1]", "jsonpath"), "JSONPath selector"),
        (&selecting("$..id", "jsonpath"), "JSONPath selector"),
    ] {
        let command = with_mapping(&api, &with_feature(step));
        command.run("tools").await.ok().has("sound").lacks("tried");
        command.run("check").await.stdout.has(":10:").has(named);
    }
}
