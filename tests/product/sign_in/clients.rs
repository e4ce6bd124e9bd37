//! Who may ask for a code: registrations, redirects, secrets and metadata documents.

use serde_json::{Value, json};

use super::visitors::{App, BACK, encode, post, register};
use super::{Company, SIGNED_IN, error};
use crate::connections::Authority;
use crate::support::{Reply, Scratch, Service, Text, fetch};

#[tokio::test]
async fn a_redirect_is_matched_exactly_but_for_a_loopback_port() {
    let company = Company::start().await;
    let known = [BACK, "http://localhost/cb?a=1", "https://app.example/back", "cursor://editor/back"];
    let registered = register(&company.server, &json!({"redirect_uris": known})).await.json();
    let app = App::with_id(&company.server, registered["client_id"].as_str().unwrap());
    let page = async |redirect| company.browser("ann").get(&app.start(&[("redirect_uri", redirect)])).await;
    for good in known.into_iter().chain(["http://127.0.0.1:50123/back", "http://localhost:7/cb?a=1"]) {
        assert_eq!(page(good).await.status, 200, "{good}");
    }
    for bad in [
        "",
        "https://app.example/back/",
        "https://app.example/back/../other",
        "https://app.example/back?more",
        "https://app.example/Back",
        "https://app.example:8443/back",
        "https://app.example.other.example/back",
        "http://app.example/back",
        "http://127.0.0.1:9/other",
        "http://127.0.0.2:9/back",
        "http://localhost:9/back",
        "http://127.0.0.1:9@other.example/back",
        "http://127.0.0.1.other.example/back",
        "http://127.0.0.1:99999/back",
        "http://localhost:7/cb?a=2",
    ] {
        let page = page(bad).await;
        assert_eq!((page.status, page.header("location")), (400, None), "{bad}");
        page.body.lacks("<a ");
    }
}

#[tokio::test]
async fn an_unsafe_redirect_can_be_neither_registered_nor_written_into_an_id() {
    let company = Company::start().await;
    for bad in [
        "javascript:alert(1)",
        "data:text/html,a",
        "http://app.example/back",
        "https://app.example/back#part",
        "https://app.example@other.example/",
        "https://*.example/",
        "https://app.example\\.other.example/",
        "unlisted://back",
        "/back",
    ] {
        assert_eq!(error(&register(&company.server, &json!({"redirect_uris": [bad]})).await), "invalid_redirect_uri");
        let id = format!("tb1_{}", encode(json!({"name": "", "redirects": [bad], "nonce": ""}).to_string()));
        let page =
            company.browser("ann").get(&App::with_id(&company.server, &id).start(&[("redirect_uri", bad)])).await;
        assert_eq!(page.status, 400, "{bad}");
        page.body.has("A redirect URI");
    }
    for bad in [json!([]), json!({}), json!({"redirect_uris": vec![BACK; 200]})] {
        assert_eq!(error(&register(&company.server, &bad).await), "invalid_client_metadata");
    }
    let large = json!({"redirect_uris": [BACK], "logo_uri": "a".repeat(20_000)});
    assert_eq!(register(&company.server, &large).await.status, 400);
}

#[tokio::test]
async fn a_client_that_was_given_a_secret_has_to_show_it() {
    let company = Company::start().await;
    let metadata = json!({"redirect_uris": [BACK], "token_endpoint_auth_method": "client_secret_post"});
    let registered = register(&company.server, &metadata).await.json();
    let (id, secret) = (registered["client_id"].as_str().unwrap(), registered["client_secret"].as_str().unwrap());
    let app = App::with_id(&company.server, id);
    let code = company.browser("ann").follow(&app.start(&[])).await.field("code");
    for wrong in ["", "a guess"] {
        assert_eq!(app.redeem(&code, &[("client_secret", wrong)]).await.status, 401);
    }
    let tokens = app.redeem(&code, &[("client_secret", secret)]).await.json();
    assert_eq!(error(&app.refresh(&tokens).await), "invalid_client");
    let fields = [("grant_type", "refresh_token"), ("refresh_token", tokens["refresh_token"].as_str().unwrap())];
    let request = post(&format!("{}/oauth/token", company.server.url), &fields).basic_auth(id, Some(secret));
    assert_eq!(fetch(request).await.status, 200);
}

#[tokio::test]
async fn registrations_and_unfinished_flows_store_nothing_and_push_nobody_out() {
    let company = Company::start().await;
    let (app, tokens) = company.sign_in("ann").await;
    let stored = || ["store.db", "store.db-wal"].map(|name| std::fs::read(company.scratch.path(name)).ok());
    let before = stored();
    for _ in 0..50 {
        company.browser("bob").follow_to(&company.app().await.start(&[]), company.provider.url()).await.url();
    }
    assert!(stored() == before, "the store has changed");
    // Nor do the codes that a person's own clients leave unredeemed.
    for _ in 0..40 {
        company.browser("ann").follow(&app.start(&[])).await.field("code");
    }
    assert_eq!(company.status(&tokens).await, 200);
}

/// A site that serves a client's document over TLS, a server that trusts its origin or not, and the client.
async fn published(is_trusted: bool) -> (Service, Company, App) {
    let (site, authority, scratch) = (Service::start(), Authority::new(), Scratch::new());
    let origin = authority.front(&site, "127.0.0.1", false).await;
    scratch.write("ca.pem", authority.0.pem());
    let origins = if is_trusted { format!("'{origin}'") } else { String::new() };
    let company = Company::in_folder(scratch, &format!("ca: ca.pem, client_origins: [{origins}]"), SIGNED_IN).await;
    let app = App::with_id(&company.server, &format!("{origin}/client.json"));
    let reply = Reply::json(&document(&app)).header("cache-control", "public, max-age=600");
    site.answer(move |_| reply.clone());
    (site, company, app)
}

fn document(app: &App) -> Value {
    json!({"client_id": app.id, "client_name": "Published", "redirect_uris": [BACK]})
}

#[tokio::test]
async fn a_client_signs_in_by_the_url_of_its_document() {
    let (site, company, app) = published(true).await;
    company.browser("ann").get(&app.start(&[])).await.body.has("<bdi>Published</bdi>").has("Published by 127.0.0.1");
    company.browser("ann").follow(&app.start(&[("redirect_uri", "http://127.0.0.1:9/other")])).await.page(400);
    let code = company.browser("ann").follow(&app.start(&[])).await.field("code");
    let tokens = app.refresh(&app.redeem(&code, &[]).await.json()).await.json();
    assert_eq!((company.status(&tokens).await, site.count()), (200, 1));
}

#[tokio::test]
async fn a_document_is_not_fetched_from_an_address_that_is_not_public() {
    let (site, company, app) = published(false).await;
    let ids = [app.id.clone(), app.id.replace("127.0.0.1", "localhost"), format!("{}/client.json", site.url)];
    for id in ids {
        company.browser("ann").follow(&app.start(&[("client_id", &id)])).await.page(400).has("cannot be used");
    }
    company.server.logged_times("not a public address", 2).await;
    company.server.logged("not a plain https URL").await;
    assert_eq!(site.count(), 0);
}

#[tokio::test]
async fn a_document_that_redirects_is_large_or_is_anothers_is_refused() {
    let (site, company, app) = published(true).await;
    let with = |field: &str, value: Value| {
        let mut document = document(&app);
        document[field] = value;
        Reply::json(&document)
    };
    let faults = [
        (Reply::empty(302).header("location", "/moved.json"), "302"),
        (with("logo_uri", json!("a".repeat(20_000))), "larger than"),
        (with("client_id", json!("https://other.example/client.json")), "not its own URL"),
        (with("token_endpoint_auth_method", json!("client_secret_basic")), "token_endpoint_auth_method"),
        (Reply::body("text/html", "<p>"), "not a JSON object"),
    ];
    for (count, (reply, cause)) in faults.into_iter().enumerate() {
        site.next(reply);
        company.browser("ann").follow(&app.start(&[])).await.page(400);
        company.server.logged(cause).await;
        assert_eq!(site.count(), count + 1);
    }
}
