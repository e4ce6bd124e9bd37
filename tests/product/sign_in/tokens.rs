//! Codes, access tokens and refresh tokens, and the ways in which a sign-in ends.

use serde_json::{Value, json};

use super::provider::State;
use super::visitors::App;
use super::{Company, PUBLIC, SIGNED_IN, error, knock};
use crate::support::{Text, eventually};

#[tokio::test]
async fn a_code_needs_its_client_verifier_redirect_and_resource() {
    let company = Company::start().await;
    let (app, other) = (company.app().await, company.app().await);
    for (field, value, expected) in [
        ("client_id", other.id.as_str(), "invalid_grant"),
        ("client_id", "unknown", "invalid_client"),
        ("code_verifier", "another-verifier-of-forty-three-characters-or-more", "invalid_grant"),
        ("code_verifier", "", "invalid_request"),
        ("redirect_uri", "http://127.0.0.1:10/back", "invalid_grant"),
        ("resource", "https://other.example/mcp", "invalid_target"),
        ("grant_type", "client_credentials", "unsupported_grant_type"),
    ] {
        let code = company.browser("ann").follow(&app.start(&[])).await.field("code");
        assert_eq!(error(&app.redeem(&code, &[(field, value)]).await), expected, "{field}");
    }
}

#[tokio::test]
async fn a_code_that_is_redeemed_twice_ends_its_grant() {
    let company = Company::start().await;
    let app = company.app().await;
    let code = company.browser("ann").follow(&app.start(&[])).await.field("code");
    let reply = app.redeem(&code, &[]).await;
    assert_eq!(reply.header("cache-control"), Some("no-store"));
    // Whoever has only seen the code can end nothing.
    app.redeem(&code, &[("code_verifier", &"x".repeat(43))]).await;
    app.refresh(&json!({"refresh_token": code.replace("tbc1_", "tbr1_")})).await;
    assert_eq!(company.status(&reply.json()).await, 200);
    assert_eq!(error(&app.redeem(&code, &[]).await), "invalid_grant");
    assert_eq!(company.status(&reply.json()).await, 401);
}

#[tokio::test]
async fn no_token_passes_for_one_of_another_kind() {
    let company = Company::start().await;
    let (app, tokens) = company.sign_in("ann").await;
    let [access, refresh] = ["access_token", "refresh_token"].map(|name| tokens[name].as_str().unwrap());
    let providers = company.sent_for(&tokens).await.replace("Bearer ", "");
    let altered = format!("{}AAAA", &access[..access.len() - 4]);
    for token in [refresh, &refresh.replace("tbr1_", "tba1_"), &providers, &altered] {
        assert_eq!(company.status(&json!({"access_token": token})).await, 401, "{token}");
    }
    assert_eq!(error(&app.refresh(&json!({"refresh_token": access.replace("tba1_", "tbr1_")})).await), "invalid_grant");
    assert_eq!(error(&company.app().await.refresh(&tokens).await), "invalid_grant");
    assert_eq!(app.refresh(&tokens).await.status, 200);
}

#[tokio::test]
async fn a_reused_refresh_token_ends_its_grant_and_no_other() {
    let company = Company::start().await;
    let ((app, first), (_, elsewhere)) = (company.sign_in("ann").await, company.sign_in("ann").await);
    let second = app.refresh(&first).await.json();
    assert_eq!([company.status(&first).await, company.status(&second).await], [200, 200]);
    assert_eq!(error(&app.refresh(&first).await), "invalid_grant");
    assert_eq!(error(&app.refresh(&second).await), "invalid_grant");
    assert_eq!([company.status(&second).await, company.status(&elsewhere).await], [401, 200]);
    company.server.logged("used twice").await;
}

#[tokio::test]
async fn an_access_token_expires_and_its_grant_does_not() {
    let company = Company::with("token_lifetime: 1s", SIGNED_IN).await;
    let (app, tokens) = company.sign_in("ann").await;
    eventually("the token to expire", async || company.status(&tokens).await == 401).await;
    knock(&company.server, &tokens).await.header("www-authenticate").unwrap().has("invalid_token").has(PUBLIC);
    assert_eq!(app.refresh(&tokens).await.json()["expires_in"], 1);
}

#[tokio::test]
async fn a_client_revokes_its_own_grant_by_either_token() {
    let company = Company::start().await;
    for kind in ["access_token", "refresh_token"] {
        let (app, tokens) = company.sign_in("ann").await;
        let fields = [("token", tokens[kind].as_str().unwrap())];
        assert_eq!(company.app().await.post("/oauth/revoke", &fields).await.status, 200);
        assert_eq!(company.status(&tokens).await, 200);
        assert_eq!(app.post("/oauth/revoke", &fields).await.status, 200);
        assert_eq!((company.status(&tokens).await, app.refresh(&tokens).await.status), (401, 400));
    }
}

#[tokio::test]
async fn the_operator_signs_a_person_out_of_every_client_at_once() {
    let company = Company::start().await;
    let [(app, first), (_, second), (_, bob)] =
        [company.sign_in("ann").await, company.sign_in("ann").await, company.sign_in("bob").await];
    company.command.run("revoke anm").await.failed(1).has("nobody called `anm`").has("`ann`");
    company.command.run("revoke ann").await.ok().has("ann (subject id-ann) out of 2 clients");
    assert_eq!(
        [company.status(&first).await, company.status(&second).await, company.status(&bob).await],
        [401, 401, 200]
    );
    assert_eq!(error(&app.refresh(&first).await), "invalid_grant");
    company.command.run("revoke id-bob").await.ok();
    // A new sign-in brings no old token back.
    company.sign_in("bob").await;
    assert_eq!(company.status(&bob).await, 401);
}

#[tokio::test]
async fn someone_whom_the_provider_drops_is_out_at_the_next_refresh() {
    let ways: [fn(&mut State); 3] = [
        |provider| provider.refresh_tokens.clear(),
        |provider| provider.people.clear(),
        |provider| drop(provider.people.insert("ann", json!("This account is suspended."))),
    ];
    for drop_ann in ways {
        let company = Company::start().await;
        let (app, tokens) = company.sign_in("ann").await;
        assert!(tokens["expires_in"].as_u64().unwrap() <= 3600);
        drop_ann(&mut company.provider.state());
        assert_eq!(error(&app.refresh(&tokens).await), "invalid_grant");
        assert_eq!(company.status(&tokens).await, 401);
    }
}

#[tokio::test]
async fn without_refresh_tokens_the_user_endpoint_vouches() {
    let company = Company::start().await;
    company.provider.state().gives_no_refresh_token = true;
    let (app, tokens) = company.sign_in("ann").await;
    let tokens = app.refresh(&tokens).await.json();
    assert_eq!(company.status(&tokens).await, 200);
    company.provider.state().people.clear();
    assert_eq!(error(&app.refresh(&tokens).await), "invalid_grant");
}

#[tokio::test]
async fn a_refresh_brings_the_role_that_the_person_has_by_then() {
    let company = Company::with("roles: [{when: {groups: staff}}, {when: {groups: sales}, read_only: true}]", "").await;
    let (app, tokens) = company.sign_in("ann").await;
    let may_write = async |tokens: &Value| knock(&company.server, tokens).await.body.contains("add_note");
    assert!(may_write(&tokens).await);
    company.provider.state().people.get_mut("ann").unwrap()["groups"] = json!(["sales"]);
    let tokens = app.refresh(&tokens).await.json();
    assert!(!may_write(&tokens).await);
    company.provider.state().people.insert("ann", json!({"sub": "id-ann"}));
    assert_eq!(error(&app.refresh(&tokens).await), "invalid_grant");
}

#[tokio::test]
async fn with_the_provider_down_valid_tokens_go_on_working_even_after_a_restart() {
    let mut company = Company::start().await;
    let (app, tokens) = company.sign_in("ann").await;
    company.provider.state().is_down = true;
    company.server.kill().await;
    company.server = company.command.http().await;
    let app = App::with_id(&company.server, &app.id);
    company.sent_for(&tokens).await.has("provider-access-ann");
    let tokens = app.refresh(&tokens).await.json();
    company.sent_for(&tokens).await.has("provider-access-ann");
    company.browser("bob").follow(&app.start(&[])).await.page(502);

    company.provider.state().is_down = false;
    assert_eq!((app.refresh(&tokens).await.status, company.provider.renewals()), (200, 1));
}

#[tokio::test]
async fn each_step_of_a_sign_in_can_go_to_another_replica() {
    let company = Company::start().await;
    let replica = company.command.http().await;
    let (app, mut browser) = (company.app().await, company.browser("ann"));
    let page = browser.get(&app.start(&[])).await;
    browser.server.clone_from(&replica.url);
    let at_provider = browser.answer(&page, "allow", PUBLIC).await.header("location").unwrap().to_owned();
    browser.server.clone_from(&company.server.url);
    let code = browser.follow(&at_provider).await.field("code");
    let there = App::with_id(&replica, &app.id);
    let tokens = there.redeem(&code, &[]).await.json();
    assert_eq!(company.status(&tokens).await, 200);

    let (one, other) = tokio::join!(app.refresh(&tokens), there.refresh(&tokens));
    assert_eq!((one.status.min(other.status), one.status.max(other.status)), (200, 400));
}

#[tokio::test]
async fn a_token_is_unknown_to_another_server_on_the_same_store() {
    let company = Company::start().await;
    let (_, tokens) = company.sign_in("ann").await;
    let settings = company.scratch.read("tollbridge.yaml").replace(PUBLIC, "https://other.example");
    let other = company.scratch.write("other.yaml", settings).tollbridge(["-c", "other.yaml"]).http().await;
    assert_eq!(knock(&other, &tokens).await.status, 401);
}

#[tokio::test]
async fn no_token_and_no_name_is_stored_or_logged_in_the_clear() {
    let mut company = Company::start().await;
    let (_, tokens) = company.sign_in("ann").await;
    company.sent_for(&tokens).await;
    company.server.kill().await.has("ann signed in from Desk").lacks("provider-").lacks("tba1_").lacks("tbr1_");
    let stored = ["store.db", "store.db-wal"].map(|name| std::fs::read(company.scratch.path(name)).unwrap_or_default());
    String::from_utf8_lossy(&stored.concat())
        .into_owned()
        .has("person")
        .lacks("provider-")
        .lacks("id-ann")
        .lacks("tbr1_");
}
