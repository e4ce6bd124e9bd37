//! From a client's request to its code: the consent page, the provider and the callback.

use serde_json::json;

use super::visitors::{App, BACK, End, register};
use super::{Company, PUBLIC, SIGNED_IN};
use crate::support::{Text, fetch};

const CALLBACK: &str = "https://tools.example/oauth/callback";

#[tokio::test]
async fn a_client_finds_its_way_from_the_url_alone() {
    let company = Company::start().await;
    let challenge = company.server.get("/mcp").await.header("www-authenticate").unwrap().to_owned();
    challenge.has(r#"resource_metadata="https://tools.example/.well-known/oauth-protected-resource/mcp""#);
    let resource = company.server.get("/.well-known/oauth-protected-resource/mcp").await.json();
    assert_eq!(
        (&resource["resource"], &resource["authorization_servers"]),
        (&json!(format!("{PUBLIC}/mcp")), &json!([PUBLIC]))
    );
    let server = company.server.get("/.well-known/oauth-authorization-server").await.json();
    assert_eq!(server["issuer"], PUBLIC);
    assert_eq!(server["token_endpoint"], "https://tools.example/oauth/token");
    assert_eq!(server["code_challenge_methods_supported"], json!(["S256"]));

    let back = company.browser("ann").follow(&company.app().await.start(&[])).await;
    assert_eq!([back.field("state"), back.field("iss")], ["a state&more", PUBLIC]);
    back.url().lacks("provider-");
}

#[tokio::test]
async fn a_client_of_another_transport_is_told_of_its_own_resource() {
    let company = Company::start().await;
    company.server.get("/sse").await.header("www-authenticate").unwrap().has(r#"oauth-protected-resource/sse""#);
    let resource = company.server.get("/.well-known/oauth-protected-resource/sse").await.json();
    assert_eq!(resource["resource"], "https://tools.example/sse");
    company
        .browser("ann")
        .follow(&company.app().await.start(&[("resource", "HTTPS://Tools.Example/sse")]))
        .await
        .field("code");
}

#[tokio::test]
async fn under_a_prefix_the_metadata_is_where_clients_look_for_it() {
    let company = Company::with("", &format!("http: {{prefix: /tools}}\n{SIGNED_IN}")).await;
    let resource = company.server.get("/.well-known/oauth-protected-resource/tools/mcp").await.json();
    assert_eq!(resource["authorization_servers"][0], "https://tools.example/tools");
    let server = company.server.get("/.well-known/oauth-authorization-server/tools").await.json();
    assert_eq!(server["authorization_endpoint"], "https://tools.example/tools/oauth/authorize");
    company.server.get("/tools/oauth/authorize").await.body.has("lacks client_id");
}

#[tokio::test]
async fn the_page_names_the_client_as_text_and_cannot_be_framed_or_cached() {
    let company = Company::start().await;
    let metadata = json!({"client_name": "Desk <b>one</b>\u{202e}", "redirect_uris": ["https://app.example/back"]});
    let app =
        App::with_id(&company.server, register(&company.server, &metadata).await.json()["client_id"].as_str().unwrap());
    let page = company.browser("ann").get(&app.start(&[("redirect_uri", "https://app.example/back")])).await;
    page.body.has("Desk &lt;b&gt;one").has("<bdi>app.example</bdi>").has("openid, profile, email").lacks("\u{202e}");
    page.header("content-security-policy").unwrap().has("frame-ancestors 'none'").has("default-src 'none'");
    assert_eq!([page.header("x-frame-options"), page.header("cache-control")], [Some("DENY"), Some("no-store")]);
    page.header("set-cookie").unwrap().has("__Host-").has("HttpOnly").has("Secure").has("SameSite=Lax");
    assert_eq!(company.provider.service.count(), 0);
}

#[tokio::test]
async fn a_consent_to_one_client_does_not_count_for_a_second() {
    let company = Company::start().await;
    let mut browser = company.browser("ann");
    browser.follow(&company.app().await.start(&[])).await.field("code");
    let page = browser.get(&company.app().await.start(&[])).await;
    assert_eq!((page.status, page.header("location")), (200, None));
    page.body.has("<form");
}

#[tokio::test]
async fn a_form_counts_only_from_the_browser_and_the_page_that_showed_it() {
    let company = Company::with("", &format!("http: {{allowed_origins: ['https://app.example']}}\n{SIGNED_IN}")).await;
    let (start, mut other, mut ann) = (company.app().await.start(&[]), company.browser("bob"), company.browser("ann"));
    let others_page = other.get(&start).await;
    assert_eq!(ann.answer(&others_page, "allow", PUBLIC).await.status, 400, "with no cookie");
    let own_page = ann.get(&start).await;
    assert_eq!(ann.answer(&others_page, "allow", PUBLIC).await.status, 400, "with a cookie of its own");
    for origin in ["https://app.example", "https://elsewhere.example", "null"] {
        assert_eq!(ann.answer(&own_page, "allow", origin).await.status, 403, "{origin}");
    }
    assert_eq!(ann.answer(&own_page, "allow", PUBLIC).await.status, 303);

    let from_a_page = company.server.request(http::Method::GET, start.strip_prefix(PUBLIC).unwrap());
    let page = fetch(from_a_page.header("origin", "https://app.example")).await;
    assert_eq!((page.status, page.header("access-control-allow-origin")), (200, None));
}

#[tokio::test]
async fn a_no_here_or_at_the_provider_goes_back_to_the_client() {
    let company = Company::start().await;
    let (start, mut browser) = (company.app().await.start(&[]), company.browser("ann"));
    let page = browser.get(&start).await;
    for answer in ["deny", ""] {
        let back = End::At(browser.answer(&page, answer, PUBLIC).await.header("location").unwrap().to_owned());
        assert_eq!(
            [back.field("error"), back.field("state"), back.field("iss")],
            ["access_denied", "a state&more", PUBLIC]
        );
    }
    assert_eq!(company.provider.service.count(), 0);
    assert_eq!(company.browser("nobody").follow(&start).await.field("error"), "access_denied");
}

#[tokio::test]
async fn a_callback_counts_only_in_the_browser_that_consented() {
    let company = Company::start().await;
    let start = company.app().await.start(&[]);
    let at_provider = company.browser("bob").follow_to(&start, company.provider.url()).await;
    // Ann has seen a consent page, and has a flow of her own under way.
    let mut ann = company.browser("ann");
    ann.follow_to(&start, company.provider.url()).await;
    ann.follow(at_provider.url()).await.page(400).has("another browser");
    assert!(company.provider.service.seen().iter().all(|seen| seen.path() != "/token"));
}

#[tokio::test]
async fn a_flow_ends_once() {
    let company = Company::start().await;
    let mut browser = company.browser("ann");
    let at_provider = browser.follow_to(&company.app().await.start(&[]), company.provider.url()).await;
    let mut copy = browser.clone();
    browser.follow(at_provider.url()).await.field("code");
    browser.follow(at_provider.url()).await.page(400);
    copy.follow(at_provider.url()).await.page(400);
}

#[tokio::test]
async fn two_flows_in_one_browser_do_not_disturb_each_other() {
    let company = Company::start().await;
    let (mut browser, app) = (company.browser("ann"), company.app().await);
    let first = browser.follow_to(&app.start(&[("state", "1")]), CALLBACK).await;
    let second = browser.follow_to(&app.start(&[("state", "2")]), CALLBACK).await;
    assert_eq!(browser.follow(first.url()).await.field("state"), "1");
    assert_eq!(browser.follow(second.url()).await.field("state"), "2");
}

#[tokio::test]
async fn a_request_without_pkce_or_for_another_resource_gets_no_page() {
    let company = Company::start().await;
    let app = company.app().await;
    for (field, value, error) in [
        ("code_challenge", "", "invalid_request"),
        ("code_challenge", "short", "invalid_request"),
        ("code_challenge_method", "plain", "invalid_request"),
        ("code_challenge_method", "", "invalid_request"),
        ("response_type", "token", "unsupported_response_type"),
        ("resource", "https://other.example/mcp", "invalid_target"),
        ("resource", "https://tools.example.other.example/mcp", "invalid_target"),
        ("resource", "https://tools.example/other/mcp", "invalid_target"),
        ("resource", "https://tools.example/mcp#part", "invalid_target"),
    ] {
        assert_eq!(company.browser("ann").follow(&app.start(&[(field, value)])).await.field("error"), error, "{value}");
    }
    let twice = format!("{}&resource=https://other.example", app.start(&[]));
    assert_eq!(company.browser("ann").follow(&twice).await.field("error"), "invalid_target");
    company.browser("ann").follow(&format!("{}&redirect_uri={BACK}", app.start(&[]))).await.page(400).has("repeats");
    assert_eq!(company.provider.service.count(), 0);
}

#[tokio::test]
async fn a_bad_request_sends_nobody_to_another_site_unasked() {
    let company = Company::start().await;
    let registered = register(&company.server, &json!({"redirect_uris": ["https://app.example/back"]})).await.json();
    let app = App::with_id(&company.server, registered["client_id"].as_str().unwrap());
    let page = company.browser("ann").get(&app.start(&[("redirect_uri", ""), ("code_challenge", "")])).await;
    assert_eq!((page.status, page.header("location")), (400, None));
    page.body.has("PKCE").has("Go back to app.example");
}

#[tokio::test]
async fn the_longest_request_fits_a_cookie() {
    let company = Company::start().await;
    let redirect = format!("{BACK}/{}", "r".repeat(511 - BACK.len()));
    let registered =
        register(&company.server, &json!({"client_name": "🙂".repeat(99), "redirect_uris": [redirect]})).await;
    let app = App::with_id(&company.server, registered.json()["client_id"].as_str().unwrap());
    let start = |length| app.start(&[("redirect_uri", ""), ("state", &"s".repeat(length))]);
    let mut browser = company.browser("ann");
    browser.follow_to(&start(1498), company.provider.url()).await.url();
    assert!(browser.cookies.iter().all(|(name, value)| name.len() + value.len() < 4096));
    browser.follow(&start(1499)).await.page(400).has("state");
}

#[tokio::test]
async fn an_id_token_for_anybody_else_lets_nobody_in() {
    let company = Company::start().await;
    let app = company.app().await;
    for (claims, cause) in [
        (json!({"iss": "https://other.example"}), "`iss`"),
        (json!({"aud": ["other"]}), "`aud`"),
        (json!({"aud": ["bridge", "other"], "azp": "other"}), "`azp`"),
        (json!({"exp": 1}), "`exp`"),
        (json!({"nonce": "of another flow"}), "`nonce`"),
        (json!({"sub": "id-bob"}), "two different people"),
    ] {
        company.provider.state().id_claims = claims;
        company.browser("ann").follow(&app.start(&[])).await.page(502).lacks("tbc1_");
        company.server.logged(cause).await;
    }
}

#[tokio::test]
async fn an_answer_of_another_issuer_is_not_redeemed() {
    let company = Company::start().await;
    for other in ["&iss=https://other.example", ""] {
        let mut browser = company.browser("ann");
        let callback = browser.follow_to(&company.app().await.start(&[]), CALLBACK).await;
        browser.follow(&format!("{}{other}", callback.url().split_once("&iss=").unwrap().0)).await.page(502);
    }
    assert!(company.provider.service.seen().iter().all(|seen| seen.path() != "/token"));
}

#[tokio::test]
async fn a_person_without_a_role_gets_no_code() {
    let company = Company::with("roles: [{when: {groups: staff}}, {when: {email: bob@example.invalid}}]", "").await;
    company.provider.state().people.get_mut("bob").unwrap()["email_verified"] = json!(false);
    company.browser("bob").follow(&company.app().await.start(&[])).await.page(403).has("no role").lacks("tbc1_");
    company.sign_in("ann").await;
}
