//! What a service is shown for a person: `signed_in`, `per_caller` and `caller_headers`.

use serde_json::{Value, json};

use super::provider::Provider;
use super::{Company, PUBLIC, SIGNED_IN, caller};
use crate::support::{Hold, Reply, Scratch, Text, eventually, notes_description};

#[tokio::test]
async fn each_person_calls_with_their_own_token_and_is_recorded() {
    let rest = format!("audit: audit.jsonl\n{SIGNED_IN}");
    let company = Company::with("roles: [{name: seller, when: {groups: sales}}]", &rest).await;
    let [(_, ann), (_, bob)] = [company.sign_in("ann").await, company.sign_in("bob").await];
    company.sent_for(&bob).await.has("Bearer provider-access-bob");
    let token = company.sent_for(&ann).await;
    token.has("Bearer provider-access-ann");

    company.api.next(Reply::json(&json!({"echo": token})));
    let own = ann["access_token"].as_str().unwrap();
    caller(&company.server, &ann).call("get_note", json!({"id": own})).await.ok().lacks("provider-");
    eventually("the records", async || company.scratch.read("audit.jsonl").lines().count() == 3).await;
    let records = company.scratch.read("audit.jsonl");
    let record: Value = serde_json::from_str(records.lacks(own).lines().last().unwrap()).unwrap();
    assert_eq!(
        ["caller", "via", "client", "role"].map(|field| record[field].clone()),
        ["ann", "sign_in", "Desk", "seller"]
    );
}

#[tokio::test]
async fn a_person_is_their_subject_whatever_they_are_called() {
    let company = Company::start().await;
    company.provider.state().people.get_mut("bob").unwrap()["preferred_username"] = json!("ann");
    let [(app, ann), (_, bob)] = [company.sign_in("ann").await, company.sign_in("bob").await];
    let session = company.server.client().bearer(ann["access_token"].as_str().unwrap()).open().await;
    company.provider.state().people.get_mut("ann").unwrap()["preferred_username"] = json!("anna");
    let renamed = app.refresh(&ann).await.json();
    for (tokens, status) in [(bob, 404), (renamed, 200)] {
        let bearer = format!("Bearer {}", tokens["access_token"].as_str().unwrap());
        let ping = json!({"jsonrpc": "2.0", "id": 9, "method": "ping"});
        assert_eq!(session.post(&ping, &[("authorization", &bearer)]).await.status, status);
    }
}

#[tokio::test]
async fn a_persons_token_is_a_bearer_token_whatever_prefix_the_scheme_describes() {
    let (scratch, mut description) = (Scratch::new(), notes_description());
    let scheme =
        json!({"type": "apiKey", "in": "header", "name": "Authorization", "description": "With prefix \"Token\""});
    (description["components"]["securitySchemes"], description["security"]) =
        (json!({"key": scheme}), json!([{"key": []}]));
    scratch.write_json("api.json", &description);
    let company = Company::in_folder(scratch, "", "apis: {notes: {$API, auth: {key: {signed_in: true}}}}").await;
    company.sent_for(&company.sign_in("ann").await.1).await.has("Bearer provider-access-ann");
}

#[tokio::test]
async fn a_caller_who_has_not_signed_in_gets_nobodys_token() {
    let company = Company::with("", &format!("callers: {{ann: {{token: static-token}}}}\n{SIGNED_IN}")).await;
    company.sign_in("ann").await;
    let result = caller(&company.server, &json!({"access_token": "static-token"})).call("list_notes", json!({})).await;
    result.error().has("sign in");
    assert_eq!(company.api.count(), 0);
}

#[tokio::test]
async fn a_refused_token_is_renewed_once_among_replicas() {
    let company = Company::start().await;
    let (replica, (_, tokens)) = (company.command.http().await, company.sign_in("ann").await);
    let (old, hold) = (company.sent_for(&tokens).await, Hold::new());
    company.provider.state().renewals_wait_for = Some(hold.clone());
    company
        .api
        .answer(move |seen| if seen.header("authorization") == Some(&old) { Reply::empty(401) } else { Reply::ok() });
    let mut calls = Vec::new();
    for server in [&company.server, &replica, &company.server, &replica] {
        let mut client = caller(server, &tokens);
        calls.push((client.start_call("list_notes", json!({})).await, client));
    }
    company.api.received(5).await;
    hold.release();
    for (id, mut client) in calls {
        client.finish_call(id).await.ok();
    }
    assert_eq!(company.provider.renewals(), 1);
}

#[tokio::test]
async fn a_renewal_outlives_the_call_that_began_it() {
    let company = Company::start().await;
    let ((app, tokens), hold) = (company.sign_in("ann").await, Hold::new());
    company.provider.state().renewals_wait_for = Some(hold.clone());
    company.api.next(Reply::empty(401));
    let mut client = caller(&company.server, &tokens);
    client.start_call("list_notes", json!({})).await;
    hold.reached(1).await;
    client.hang_up();
    company.server.logged("cancelled").await;
    hold.release();
    assert_eq!(app.refresh(&tokens).await.status, 200);
}

#[tokio::test]
async fn an_expired_token_is_renewed_unasked_or_else_the_client_is_sent_to_sign_in() {
    let company = Company::start().await;
    company.provider.state().lifetime = 1;
    let (_, tokens) = company.sign_in("ann").await;
    let first = company.sent_for(&tokens).await;
    eventually("a new token", async || company.sent_for(&tokens).await != first).await;
    company.provider.state().refresh_tokens.clear();
    eventually("a challenge", async || company.status(&tokens).await == 401).await;
}

#[tokio::test]
async fn a_refused_token_that_cannot_be_renewed_ends_the_sign_in() {
    let company = Company::start().await;
    let (_, tokens) = company.sign_in("ann").await;
    company.provider.state().refresh_tokens.clear();
    company.api.next(Reply::empty(401));
    caller(&company.server, &tokens).call("list_notes", json!({})).await.error().has("sign-in has ended");
    assert_eq!(company.status(&tokens).await, 401);
}

/// A company whose service has an authorization server of its own, and Ann's tokens.
async fn with_second_consent() -> (Company, Provider, Value) {
    let service = Provider::start();
    let client =
        format!("{{client_id: crm, client_secret: crm-secret, issuer: '{}', per_caller: true}}", service.url());
    let company = Company::with("", &format!("apis: {{notes: {{$API, auth: {{default: {client}}}}}}}")).await;
    let (_, tokens) = company.sign_in("ann").await;
    (company, service, tokens)
}

async fn link_for(company: &Company, tokens: &Value) -> String {
    let text = caller(&company.server, tokens).call("list_notes", json!({})).await.error();
    text.split(' ').find(|word| word.starts_with(PUBLIC)).unwrap_or_else(|| panic!("no link: {text}")).to_owned()
}

#[tokio::test]
async fn a_link_connects_a_service_for_its_own_person_only() {
    let (company, service, ann) = with_second_consent().await;
    let (_, bob) = company.sign_in("bob").await;
    let link = link_for(&company, &ann).await;
    link.lacks("ann");
    company.browser("bob").follow(&link).await.page(403).has("someone else");
    let at_service = company.browser("ann").follow_to(&link, service.url()).await;
    company.browser("bob").follow(at_service.url()).await.page(400);
    assert!(company.api.count() == 0 && service.service.seen().iter().all(|seen| seen.path() != "/token"));

    company.browser("ann").follow(&link).await.page(200).has("notes is connected");
    assert_eq!(company.sent_for(&ann).await, "Bearer provider-access-ann-3");
    assert_ne!(link_for(&company, &bob).await, link);
}

#[tokio::test]
async fn a_services_token_is_renewed_and_once_that_fails_the_link_comes_again() {
    let (company, service, ann) = with_second_consent().await;
    company.browser("ann").follow(&link_for(&company, &ann).await).await.page(200);
    company.api.next(Reply::empty(401));
    company.sent_for(&ann).await;
    assert_eq!((service.renewals(), company.provider.renewals()), (1, 0));

    service.state().refresh_tokens.clear();
    company.api.next(Reply::empty(401));
    company.browser("ann").follow(&link_for(&company, &ann).await).await.page(200);
    company.sent_for(&ann).await;

    company.command.run("revoke ann").await.ok();
    link_for(&company, &company.sign_in("ann").await.1).await;
}

#[tokio::test]
async fn a_client_with_url_elicitation_is_asked_to_open_the_link() {
    let (company, _service, ann) = with_second_consent().await;
    let (capabilities, link) = (json!({"elicitation": {"url": {}}}), link_for(&company, &ann).await);
    let call = json!({"name": "list_notes", "arguments": {}});

    let session = company.server.client().bearer(ann["access_token"].as_str().unwrap());
    let error = session.capabilities(capabilities.clone()).open().await.request("tools/call", call.clone()).await;
    let asked = &error["error"]["data"]["elicitations"][0];
    assert_eq!((&error["error"]["code"], &asked["mode"], &asked["url"]), (&json!(-32042), &json!("url"), &json!(link)));
    assert!(asked["elicitationId"].is_string());

    let mut stateless = caller(&company.server, &ann).capabilities(capabilities);
    let question = stateless.result("tools/call", call.clone()).await;
    assert_eq!(question["inputRequests"]["connect"]["params"]["url"], link);
    let answered = |action| {
        let mut call = call.clone();
        (call["requestState"], call["inputResponses"]) =
            (question["requestState"].clone(), json!({"connect": {"action": action}}));
        call
    };
    assert_eq!(stateless.result("tools/call", answered("decline")).await["isError"], true);
    let waiting = stateless.start("tools/call", answered("accept")).await;
    company.browser("ann").follow(&link).await.page(200);
    stateless.finish_call(waiting).await.ok();
}

#[tokio::test]
async fn claims_go_in_headers_that_no_argument_can_set() {
    let (scratch, mut description) = (Scratch::new(), notes_description());
    description["paths"]["/notes"]["get"]["parameters"] = json!([{"name": "x-user", "in": "header", "required": true}]);
    scratch.write_json("api.json", &description);
    let apis = "apis: {notes: {$API, auth: {default: shared-key}, caller_headers: {X-User: email, X-Groups: groups}}}";
    let company = Company::in_folder(scratch, "roles: [{}]", apis).await;
    let (_, ann) = company.sign_in("ann").await;
    caller(&company.server, &ann).tool("list_notes").await.to_string().lacks("x-user");
    assert_eq!(company.sent_for(&ann).await, "Bearer shared-key");
    let seen = company.api.last();
    assert_eq!([seen.header("x-user"), seen.header("x-groups")], [Some("ann@example.invalid"), Some("staff,sales")]);

    for (claims, cause) in [
        (json!({"groups": "a"}), "`email` is missing"),
        (json!({"groups": "a", "email": "ann@example.invalid", "email_verified": false}), "not verified"),
        (json!({"groups": "a", "email": "bob\r\nX-Admin: 1"}), "unchanged"),
        (json!({"groups": "a", "email": "ann@example.invalid "}), "unchanged"),
        (json!({"groups": ["a,admins"], "email": "bob@example.invalid"}), "unchanged"),
    ] {
        company.provider.state().people.insert("bob", claims);
        let (_, bob) = company.sign_in("bob").await;
        caller(&company.server, &bob).call("list_notes", json!({})).await.error().has(cause);
    }
    assert_eq!(company.api.count(), 1);
}

#[tokio::test]
async fn rules_see_a_persons_name_and_claims_and_can_be_tried_without_them() {
    let rules = "rules: [{tools: [get_note], require: 'args.id == caller.name || args.id in caller.claims.groups'}]";
    let company = Company::with(&format!("roles: [{{when: {{groups: staff}}, {rules}}}]"), SIGNED_IN).await;
    let mut ann = caller(&company.server, &company.sign_in("ann").await.1);
    for (id, is_refused) in [("ann", false), ("sales", false), ("bob", true)] {
        assert_eq!(ann.call("get_note", json!({"id": id})).await.is_error(), is_refused, "{id}");
    }
    let claims = r#"{"preferred_username": "cat", "groups": ["staff"]}"#;
    let dry_run = company.command.clone().args(["--as", claims, "--dry-run", "get_note"]);
    dry_run.clone().args(["id=cat"]).run("call").await.ok().has("/notes/cat");
    dry_run.args(["id=ann"]).run("call").await.failed(1);
}

#[tokio::test]
async fn a_roles_mask_and_confirm_hold_for_a_person() {
    let company = Company::with("roles: [{mask: {fields: [ok]}, confirm: [delete_note]}]", SIGNED_IN).await;
    let mut ann = caller(&company.server, &company.sign_in("ann").await.1);
    assert_eq!(ann.call("list_notes", json!({})).await.json(), json!({"ok": "[masked]"}));
    let refusal = ann.request("tools/call", json!({"name": "delete_note", "arguments": {"id": "1"}})).await;
    refusal.to_string().has("elicitation");
    assert_eq!(company.api.count(), 1);
}
