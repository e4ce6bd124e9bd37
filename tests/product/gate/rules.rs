//! Rules on arguments, on every way to an operation, and trying them with `--as`.

use serde_json::{Value, json};
use tollbridge::{Bridge, ErrorKind};

use super::confirmation::{accept, approved, stateless};
use super::issuer::{Issuer, Key};
use super::{caller, one, outcomes, records};
use crate::support::{Client, MODERN, Reply, Scratch, Service, Text, fetch, notes_description};

const MINE: &str =
    "{tools: [get_note, delete_note], require: \"args.id in ['7', caller.name]\", message: Only your own}";
const DRAFTS: &str = "rules: [{tools: [add_note], require: \"args.text matches 'draft*'\", otherwise: confirm}]\n";
const WITH_MAPPING: &str = "apis: {notes: {$API, mappings: [m.yaml], allow_raw: true}}\n";
const MAPPING: &str = r#"
tools:
  show:
    description: Show a note
    input: {properties: {key: {type: string}}}
    steps: [{id: read, operation: get_note, arguments: {id: "{{args.key}}"}}]
  follow:
    description: Show the note that the list names
    steps:
      - {id: list, operation: list_notes}
      - {id: read, operation: get_note, arguments: {id: "{{steps.list.body.first}}"}}
  write:
    description: Write a note
    input: {properties: {words: {type: string}}}
    steps: [{id: add, operation: add_note, arguments: {text: "{{args.words}}"}}]
  copy:
    description: Copy the list's text
    steps:
      - {id: list, operation: list_notes}
      - {id: add, operation: add_note, arguments: {text: "{{steps.list.body.first}}"}}
resources:
  note: {uri: "note://{key}", operation: get_note, arguments: {id: "{{args.key}}"}}
"#;

fn targets(api: &Service) -> Vec<String> {
    api.seen().into_iter().map(|seen| seen.target).collect()
}

fn with_mapping() -> Scratch {
    Scratch::new().write("m.yaml", MAPPING).clone()
}

async fn asked_client(scratch: &Scratch, api: &Service, settings: &str) -> Client {
    scratch.configured(api, settings).stdio().capabilities(json!({"elicitation": {}})).answering(accept).open().await
}

#[tokio::test]
async fn a_callers_rule_sees_coerced_values_and_its_place_is_recorded() {
    let (api, scratch) = (Service::start(), Scratch::new());
    let settings = format!(
        "audit: audit.jsonl\ncallers:\n  ann: {{token: ann-token, rules: [{MINE}]}}\n  bob: {{token: bob-token}}"
    );
    let server = scratch.configured(&api, &settings).http().await;
    let mut ann = caller(&server, "ann");
    ann.call("get_note", json!({"id": "bob"})).await.error().has("Only your own").lacks("tollbridge.yaml");
    ann.call("get_note", json!({"id": "ann"})).await.ok();
    ann.call("get_note", json!({"id": 7})).await.ok();
    caller(&server, "bob").call("get_note", one()).await.ok();
    assert_eq!(targets(&api), ["/notes/ann", "/notes/7", "/notes/1"]);
    let records = records(&scratch, 4).await;
    assert_eq!(outcomes(&records), ["denied", "ok", "ok", "ok"]);
    assert_eq!(
        (&records[0]["failed_rules"], &records[1]["failed_rules"]),
        (&json!(["tollbridge.yaml:3"]), &Value::Null)
    );
}

#[tokio::test]
async fn a_rule_holds_on_every_way_to_the_operation() {
    let (api, scratch) = (Service::answering(|_| Reply::json(&json!({"first": "1"}))), with_mapping());
    let command = scratch.configured(&api, &format!("{WITH_MAPPING}rules: [{MINE}]"));
    let mut client = command.clone().args(["--mode", "search", "--scripts"]).stdio().open().await;
    for (tool, arguments) in [
        ("get_note", one()),
        ("call_read_tool", json!({"name": "get_note", "arguments": one()})),
        ("show", json!({"key": "1"})),
        ("follow", json!({})),
        ("run_read_script", json!({"code": "await tools.get_note({id: 1})"})),
        ("run_write_script", json!({"code": "await tools.delete_note({id: 1})", "dry_run": true})),
    ] {
        client.call(tool, arguments).await.error().has("Only your own");
    }
    client.request("resources/read", json!({"uri": "note://1"})).await.to_string().has("Only your own");
    command.clone().args(["get_note", "id=1", "--dry-run"]).run("call").await.failed(1).has("Only your own");

    let server = command.http().await;
    let trial = server.request(http::Method::POST, "/admin/calls").header("content-type", "application/json");
    fetch(trial.body(json!({"tool": "get_note", "arguments": one()}).to_string())).await.body.has("Only your own");
    let bridge = Bridge::from_config(scratch.path("tollbridge.yaml")).await.unwrap();
    assert_eq!(bridge.call("get_note", one()).await.unwrap_err().kind(), ErrorKind::Denied);
    assert_eq!(targets(&api), ["/notes"]);
    client.call("show", json!({"key": "7"})).await.ok();
}

#[tokio::test]
async fn a_guarded_tool_takes_no_raw_from_whom_it_is_guarded() {
    let api = Service::start();
    let settings = format!(
        "{WITH_MAPPING}{DRAFTS}callers: {{ann: {{token: ann-token, rules: [{MINE}]}}, bob: {{token: bob-token}}}}"
    );
    let server = with_mapping().configured(&api, &settings).http().await;
    let (mut ann, raw) = (caller(&server, "ann"), json!({"id": "7", "_raw": {"query": {"id": "1"}}}));
    ann.tool("add_note").await.to_string().lacks("_raw");
    ann.call("add_note", json!({"txet": "a"})).await.error().lacks("raw");
    ann.call("get_note", raw.clone()).await.error().has("does not take `_raw`");
    ann.call("get_note", json!({"id": "7", "_raw": {"query": null}})).await.ok();
    caller(&server, "bob").call("get_note", raw).await.ok();
    assert_eq!(targets(&api), ["/notes/7", "/notes/7?id=1"]);
}

#[tokio::test]
async fn no_next_link_path_value_or_spread_object_leads_round_a_rule() {
    let (api, scratch, mut description) = (Service::start(), Scratch::new(), notes_description());
    description["paths"]["/notes/export"] = json!({"get": {"operationId": "export_notes"}});
    let filter = json!({"name": "filter", "in": "query", "schema": {"type": "object"}});
    description["paths"]["/notes"]["get"]["parameters"].as_array_mut().unwrap().push(filter);
    let settings = "scripts: true\nrules:\n- {tools: [list_notes], require: args.limit <= 10}\n\
        - {tools: [export_notes], require: \"caller.name == 'ann'\"}";
    let mut client = scratch.write_json("api.json", &description).configured(&api, settings).stdio().open().await;
    let page = |next: &str| Reply::json(&json!([1])).header("link", &format!("<?{next}>; rel=next"));
    api.next(page("page=2&limit=5")).next(page("page=3&limit=500"));
    let code = "for await (const _ of pages('list_notes', {limit: 5}));";
    client.call("run_read_script", json!({"code": code})).await.error().has("may not change `limit`");
    client.call("list_notes", json!({"limit": 5, "filter": {"Limit": 500}})).await.error().has("A rule refuses");
    client.call("get_note", json!({"id": "export"})).await.error().has("another operation");
    assert_eq!(targets(&api), ["/notes?limit=5", "/notes?page=2&limit=5"]);
}

#[tokio::test]
async fn a_rule_asks_only_where_it_fails_or_cannot_be_decided_beforehand() {
    let api = Service::answering(|_| Reply::json(&json!({"first": "final"})));
    let mut client = asked_client(&with_mapping(), &api, &format!("{WITH_MAPPING}{DRAFTS}")).await;
    for (tool, arguments, questions) in [
        ("add_note", json!({"text": "draft 1"}), 0),
        ("write", json!({"words": "draft 2"}), 0),
        ("add_note", json!({"text": "final"}), 1),
        ("write", json!({"words": "final"}), 2),
        ("copy", json!({}), 3),
    ] {
        client.call(tool, arguments).await.ok();
        assert_eq!(client.asked.len(), questions, "{tool}");
    }
    client.asked[1].to_string().has("A rule asks").has("matches 'draft*'").has("final");
}

#[tokio::test]
async fn a_stateless_client_answers_a_rule_and_a_callers_own_confirm() {
    let api = Service::start();
    let callers = "callers: {ann: {token: ann-token, confirm: [get_note]}, bob: {token: bob-token}}";
    let server = Scratch::new().configured(&api, &format!("{DRAFTS}{callers}")).http().await;
    let mut ann = stateless(&server, "ann");
    for (tool, arguments) in [("add_note", json!({"text": "final"})), ("get_note", one())] {
        let (before, call) = (api.count(), approved(&mut ann, tool, arguments).await);
        ann.result("tools/call", call).await;
        assert_eq!(api.count(), before + 1);
    }
    caller(&server, "bob").call("get_note", one()).await.ok();
}

#[tokio::test]
async fn a_rule_that_logs_lets_the_call_through_and_says_so() {
    let (api, scratch) = (Service::start(), Scratch::new());
    let settings = "audit: audit.jsonl\nrules: [{tools: [list_notes], require: args.limit != 5, otherwise: log}]";
    let mut client = scratch.configured(&api, settings).stdio().open().await;
    client.call("list_notes", json!({})).await.ok().lacks("rule");
    client.process().logged("fails the rule at tollbridge.yaml:2").await;
    assert_eq!(records(&scratch, 1).await[0]["failed_rules"], json!(["tollbridge.yaml:2"]));
}

#[tokio::test]
async fn a_roles_rule_reads_claims_and_fails_without_them() {
    let (api, key, scratch) = (Service::start(), Key::new("k"), Scratch::new());
    let issuer = Issuer::of(&[&key]);
    let role = "{when: {scope: notes}, mask: {fields: [ok]}, rules: [{tools: [get_note], require: args.id in caller.claims.notes}]}";
    let command = scratch.configured(&api, &issuer.settings(role));
    let server = command.http().await;
    for (notes, is_allowed) in
        [(json!([1, 2]), true), (json!(["2"]), false), (json!(null), false), (json!("12"), false)]
    {
        let claims = json!({"scope": "a notes", "notes": notes});
        let result = server.client().revision(MODERN).bearer(&key.token(&claims)).call("get_note", one()).await;
        assert_eq!(result.texts().concat().contains(r#"{"ok":"[masked]"}"#), is_allowed, "{notes}");
        let tried =
            command.clone().args(["get_note", "id=1", "--dry-run", "--as", &claims.to_string()]).run("call").await;
        assert_eq!(tried.code == Some(0), is_allowed, "{notes}");
    }
    assert_eq!(api.count(), 1);
    command.args(["--as", "{}"]).run("tools").await.failed(1).has("match no role");
}

#[tokio::test]
async fn a_rule_is_put_to_whichever_of_a_mapped_tool_and_its_step_has_the_argument() {
    let api = Service::start();
    let rules =
        "rules:\n- {tools: ['path:/notes/{id}'], require: args.id != '1'}\n- {tools: [show], require: args.key != '2'}";
    let mut client = with_mapping().configured(&api, &format!("{WITH_MAPPING}{rules}")).stdio().open().await;
    for key in ["1", "2", "3"] {
        client.call("show", json!({"key": key})).await;
    }
    assert_eq!(targets(&api), ["/notes/3"]);
}

#[tokio::test]
async fn a_faulty_rule_or_pattern_stops_the_start_with_its_line() {
    let api = Service::start();
    for (setting, error) in [
        (
            "rules: [{tools: [add_note], require: args.txet != 'a'}]",
            "`add_note`: unknown argument `txet` (did you mean `text`?)",
        ),
        ("rules: [{tools: ['*'], require: args.id != 'a'}]", "1 more either: add_note"),
        ("rules: [{tools: [add_note], require: args.text.size < 3}]", "unknown field `size`"),
        ("rules: [{tools: [add_nose], require: 'true'}]", "did you mean `add_note`"),
        ("rules: [{tools: ['method:put'], require: 'true'}]", "match no tool"),
        ("rules: [{tools: [], require: 'true'}]", "match no tool"),
        ("rules: [{tools: [add_note], require: args.text = 1}]", "needs `==`"),
        ("rules: [{tools: [add_note], require: 'true', otherwise: confrim}]", "did you mean `confirm`"),
        ("callers: {a: {token: t, read_only: true, rules: [{tools: [add_note], require: args.txet}]}}", "`text`"),
        ("mask: {patterns: ['(?=a)b']}", "look-around"),
        ("mask: {field: [a]}", "did you mean `fields`"),
    ] {
        let output = Scratch::new().configured(&api, &format!("mode: direct\n{setting}")).run("serve").await;
        output.failed(1).has("tollbridge.yaml:2:").has(error);
    }
}

#[tokio::test]
async fn an_operator_sees_what_a_caller_gets_and_why_not() {
    let api = Service::start();
    let settings = format!("callers: {{ann: {{token: t, deny: [add_*], confirm: [delete_note], rules: [{MINE}]}}}}");
    let command = Scratch::new().configured(&api, &settings);
    command.run("check").await.ok().has("unguarded: callers.ann: no rule guards 1 tool: list_notes\n");
    command.clone().args(["--as", "anne"]).run("tools").await.failed(1).has("did you mean `ann`");

    let as_ann = command.args(["--as", "ann"]);
    let listed = as_ann.run("tools").await.ok();
    listed.has("hidden, since `deny` has `add_*`: add_note").has("approved by a person: delete_note").has("3 tools");
    listed.has("under the rule at tollbridge.yaml:1 (Only your own): get_note, delete_note");
    let tried = async |words: &str| as_ann.clone().args(words.split(' ')).run("call").await;
    tried("add_note text=a --dry-run").await.failed(1).has("`deny` has `add_*`");
    tried("get_note id=1 --dry-run").await.failed(1).has("the rule at tollbridge.yaml:1");
    tried("delete_note id=ann --dry-run").await.ok().has("/notes/ann").has("# A person has to approve");
    tried("get_note id=7").await.failed(2).has("--dry-run");
    assert_eq!(api.count(), 0);
}
