//! Configurations of sign-in that do not start, and those of other kinds of provider.

use serde_json::json;

use super::{Company, KEY, PUBLIC, SIGNED_IN, configuration};
use crate::support::{Reply, Scratch, Service, Text};

const PROVIDER: &str = "http://127.0.0.1:9";

async fn refusal(yaml: &str) -> String {
    Scratch::new().configured(&Service::start(), yaml).args(["--http", "127.0.0.1:0"]).run("serve").await.failed(1)
}

#[tokio::test]
async fn there_is_no_default_key() {
    let good = configuration(PROVIDER, "", SIGNED_IN);
    refusal(&good.replace(&format!("state_key: {KEY}"), "")).await.has("state_key");
    refusal(&good.replace(KEY, "short")).await.has("32 characters");
}

#[tokio::test]
async fn whatever_is_not_the_persons_own_credential_needs_roles() {
    for api in [
        "$API",
        "$API, auth: {default: shared-key}",
        "$API, auth: {default: {signed_in: true}}, headers: {X-Api-Key: shared-key}",
    ] {
        let apis = format!("apis: {{own: {{$API, auth: {{default: {{signed_in: true}}}}}}, open: {{{api}}}}}");
        refusal(&configuration(PROVIDER, "", &apis)).await.has("sign_in.roles").has("`open`");
    }
}

#[tokio::test]
async fn settings_that_are_unsafe_or_cannot_work_stop_the_start() {
    let with = |settings| configuration(PROVIDER, settings, SIGNED_IN);
    let with_api = |api| configuration(PROVIDER, "roles: [{}]", &format!("apis: {{notes: {{$API, {api}}}}}"));
    for (yaml, cause) in [
        (with("").replace(PUBLIC, "http://tools.example"), "public_url` is https"),
        (with("").replace(PUBLIC, "https://tools.example/mcp"), "without /mcp"),
        (with("").replace(PROVIDER, "http://id.example"), "are https"),
        (with("").replace("issuer", "token_url"), "needs `issuer`"),
        (with("token_lifetime: 2h"), "at most 1h"),
        (with("redirect_schemes: [javascript]"), "redirect_schemes"),
        (with("roles: [{deny: [no_such_tool]}]"), "sign_in.roles[0].deny"),
        (with_api("auth: {default: {signed_in: true, value: a}}"), "exactly one"),
        (
            with_api("auth: {default: {client_id: a, per_caller: true, token_url: 'http://127.0.0.1:9'}}"),
            "authorization_url",
        ),
        (with_api("auth: {default: key}, caller_headers: {Authorization: email}"), "caller_headers"),
        (SIGNED_IN.to_owned(), "need `sign_in`"),
        ("apis: {notes: {$API, caller_headers: {X-User: email}}}".to_owned(), "`sign_in` or `jwt`"),
    ] {
        refusal(&yaml).await.has(cause);
    }
}

#[tokio::test]
async fn one_login_for_several_callers_gets_a_warning() {
    let login = "apis: {notes: {$API, auth: {default: {client_id: a, login: true, token_url: 'http://127.0.0.1:9'}}}}";
    let report = async |callers| {
        Scratch::new()
            .configured(&Service::start(), &format!("callers: {{{callers}}}\n{login}"))
            .run("check")
            .await
            .stdout
    };
    report("a: {token: token-of-a}, b: {token: token-of-b}").await.has("every caller acts as");
    report("a: {token: token-of-a}").await.has("nobody has logged in").lacks("every caller acts as");
}

#[tokio::test]
async fn a_provider_without_openid_names_people_at_its_user_endpoint() {
    let mut company = Company::start().await;
    let (provider, users) =
        (company.provider.url(), Service::answering(|_| Reply::json(&json!({"id": 7, "login": "octo"}))));
    let endpoints = format!(
        "authorization_url: '{provider}/authorize', token_url: '{provider}/token', user_url: '{}', \
         authorization_params: {{access_type: offline, state: fixed}}",
        users.url
    );
    let yaml = configuration(provider, "", SIGNED_IN).replace(&format!("issuer: '{provider}'"), &endpoints);
    company.server = company.scratch.configured(&company.api, &yaml).http().await;
    company.provider.state().id_claims = json!({"sub": null});
    company.sent_for(&company.sign_in("ann").await.1).await.has("provider-access-ann");
    let asked = &company.provider.service.seen()[0];
    assert_eq!((asked.query("access_type").as_deref(), asked.target.contains("fixed")), (Some("offline"), false));
    company.command.run("revoke octo").await.ok().has("subject 7");
}

#[tokio::test]
async fn an_id_token_is_enough_where_the_user_endpoint_takes_other_tokens() {
    let company = Company::with("roles: [{when: {roles: writer}}]", "").await;
    company.provider.state().people.clear();
    company.provider.state().id_claims = json!({"roles": ["writer"]});
    let (app, tokens) = company.sign_in("ann").await;
    let tokens = app.refresh(&tokens).await.json();
    assert_eq!(company.status(&tokens).await, 200);
    company.provider.state().id_claims = json!({});
    assert_eq!(app.refresh(&tokens).await.status, 400);
}
