//! Callers with a JWT.

use serde_json::{Value, json};

use super::issuer::{AUDIENCE, ISSUER, Issuer, Key, encode, now};
use super::{knock, one};
use crate::connections::Authority;
use crate::support::{MODERN, Reply, Scratch, Server, Service, Text, eventually};

async fn serving(issuer: &Issuer, roles: &str) -> (Service, Server) {
    let api = Service::start();
    let server = Scratch::new().configured(&api, &issuer.settings(roles)).http().await;
    (api, server)
}

async fn status(server: &Server, key: &Key) -> u16 {
    knock(server, &key.token(&json!({}))).await.status
}

#[tokio::test]
async fn a_token_is_checked_for_issuer_audience_and_time() {
    let key = Key::new("k");
    let issuer = Issuer::of(&[&key]);
    let (_api, server) = serving(&issuer, "").await;
    for claims in [
        json!({}),
        json!({"aud": ["other", AUDIENCE]}),
        json!({"nbf": now() + 20, "exp": 4e9}),
        json!({"sub": null, "client_id": "job"}),
    ] {
        assert_eq!(knock(&server, &key.token(&claims)).await.status, 200, "{claims}");
    }
    for (claim, values) in [
        ("iss", json!([null, "https://id.example.evil", [ISSUER]])),
        ("aud", json!([null, [], "https://tools.example", format!("other {AUDIENCE}")])),
        ("exp", json!([null, now() - 1, -1, "4000000000", 1e300])),
        ("nbf", json!([now() + 600, "soon"])),
        ("sub", json!([null, "", 7])),
    ] {
        for value in values.as_array().unwrap() {
            let reply = knock(&server, &key.token(&json!({claim: value}))).await;
            assert_eq!(reply.status, 401, "{claim}: {value}");
            reply.header("www-authenticate").unwrap().has("invalid_token").has(&format!("({claim})"));
        }
    }
    assert_eq!(issuer.0.count(), 1);
    server.get("/metrics").await.body.has("jwks_fetches_total 1\n").has("jwks_failures_total 0\n");
}

#[tokio::test]
async fn only_the_issuers_own_signature_counts() {
    let (key, forger) = (Key::new("k"), Key::new("k"));
    let issuer = Issuer::of(&[&key]);
    let (_api, server) = serving(&issuer, "").await;
    let unsigned = |algorithm| {
        let token = key.token_with(&json!({"alg": algorithm}), &json!({}));
        token.rsplit_once('.').unwrap().0.to_owned()
    };
    let public = ring::hmac::Key::new(ring::hmac::HMAC_SHA256, key.jwk.to_string().as_bytes());
    let elsewhere = Issuer::of(&[&forger]);
    for token in [
        format!("{}.", unsigned("none")),
        format!("{}.", unsigned("ES256")),
        format!("{}.{}", unsigned("HS256"), encode(ring::hmac::sign(&public, unsigned("HS256").as_bytes()))),
        forger.token_with(&json!({"jwk": forger.jwk, "jku": elsewhere.0.url}), &json!({})),
        key.token_with(&json!({"alg": "RS256"}), &json!({})),
        key.token_with(&json!({"crit": ["b64"]}), &json!({})),
        "a.b.c".to_owned(),
    ] {
        assert_eq!(knock(&server, &token).await.status, 401, "{token}");
    }
    assert_eq!((status(&server, &key).await, elsewhere.0.count()), (200, 0));
}

#[tokio::test]
async fn each_curve_works_and_a_key_of_no_use_costs_only_itself() {
    let keys = ["ES256", "ES384", "EdDSA", "Ed25519"].map(|algorithm| Key::with(algorithm, algorithm));
    let (mut broken, mut for_encryption) = (Key::new("broken"), Key::new("enc"));
    (broken.jwk["x"], for_encryption.jwk["use"]) = (json!(7), json!("enc"));
    let issuer = Issuer::of(&[&broken, &for_encryption, &keys[0], &keys[1], &keys[2], &keys[3]]);
    let (_api, server) = serving(&issuer, "").await;
    for key in &keys {
        assert_eq!(status(&server, key).await, 200);
        assert_eq!(knock(&server, &key.token_with(&json!({"kid": null}), &json!({}))).await.status, 200);
    }
    assert_eq!(status(&server, &for_encryption).await, 401);
}

#[tokio::test]
async fn a_new_key_works_at_once_and_ends_the_one_it_replaces() {
    let (old, new) = (Key::new("old"), Key::new("new"));
    let issuer = Issuer::of(&[&old]);
    let (_api, server) = serving(&issuer, "").await;
    let token = old.token(&json!({}));
    assert_eq!(knock(&server, &token).await.status, 200);
    issuer.publish(&[&new]);
    assert_eq!(status(&server, &new).await, 200);
    assert_eq!(knock(&server, &token).await.status, 401);
}

#[tokio::test]
async fn a_token_that_was_admitted_still_expires() {
    let key = Key::new("k");
    let issuer = Issuer::of(&[&key]);
    let (_api, server) = serving(&issuer, "").await;
    let mut token = String::new();
    eventually("a short-lived token to be admitted", async || {
        token = key.token(&json!({"exp": now() + 2}));
        knock(&server, &token).await.status == 200
    })
    .await;
    eventually("its expiry", async || knock(&server, &token).await.status == 401).await;
}

#[tokio::test]
async fn known_keys_go_on_working_while_the_issuer_is_down() {
    let (key, api, scratch) = (Key::new("k"), Service::start(), Scratch::new());
    let issuer = Issuer::of(&[&key]);
    let server = scratch.configured(&api, &issuer.settings("")).http().await;
    assert_eq!(status(&server, &key).await, 200);

    issuer.0.answer(|_| Reply::empty(500));
    assert_eq!(status(&server, &Key::new("unknown")).await, 401);
    server.logged("cannot fetch `jwt.jwks_url`").await.has("500");
    scratch.configured(&api, &format!("{}callers: {{ci: {{token: ci-token}}}}", issuer.settings("")));
    eventually("the reload", async || knock(&server, "ci-token").await.status == 200).await;
    assert_eq!(knock(&server, &key.token(&json!({"sub": "bob"}))).await.status, 200);
}

#[tokio::test]
async fn without_any_keys_nobody_is_admitted_until_the_issuer_is_back() {
    let key = Key::new("k");
    let issuer = Issuer::of(&[&key]);
    issuer.0.next(Reply::body("text/html", "<h1>Back soon</h1>"));
    let (_api, server) = serving(&issuer, "").await;
    assert_eq!([status(&server, &key).await, status(&server, &key).await], [503, 200]);
}

#[tokio::test]
async fn tokens_with_unknown_keys_do_not_flood_the_issuer() {
    let issuer = Issuer::of(&[&Key::new("k")]);
    let (_api, server) = serving(&issuer, "").await;
    for number in 0..60 {
        assert_eq!(status(&server, &Key::new(&number.to_string())).await, 401);
    }
    assert!(issuer.0.count() < 15, "{} fetches", issuer.0.count());
}

#[tokio::test]
async fn the_first_role_that_matches_decides() {
    let key = Key::new("k");
    let issuer = Issuer::of(&[&key]);
    let roles = "{when: {groups: support, verified: 'true'}, read_only: true},
        {when: {scope: 'notes:add'}, allow: ['add_*']}, {when: {realm_access.roles: owner}}";
    let (_api, server) = serving(&issuer, roles).await;
    let tools = async |claims: Value| {
        let mut names = server.client().revision(MODERN).bearer(&key.token(&claims)).tool_names().await;
        names.retain(|name| name.contains("note"));
        names.join(" ")
    };
    let support = json!({"groups": ["staff", "support"], "verified": true, "scope": "notes:add"});
    assert_eq!(tools(support).await, "get_note list_notes");
    assert_eq!(tools(json!({"scope": "openid notes:add"})).await, "add_note");
    assert_eq!(tools(json!({"realm_access": {"roles": ["owner"]}})).await, "add_note delete_note get_note list_notes");

    for claims in [json!({"groups": "support"}), json!({"groups": "no support", "verified": true})] {
        let reply = knock(&server, &key.token(&claims)).await;
        assert_eq!(reply.status, 403);
        reply.header("www-authenticate").unwrap().has("insufficient_scope").has(r#"scope="notes:add""#);
    }
}

#[tokio::test]
async fn the_challenge_leads_to_the_metadata() {
    let (_api, server) = serving(&Issuer::of(&[]), "").await;
    let path = "/.well-known/oauth-protected-resource/mcp";
    let challenge = format!(r#"resource_metadata="https://tools.example{path}""#);
    knock(&server, "none").await.header("www-authenticate").unwrap().has(&challenge);
    let expected =
        json!({"resource": AUDIENCE, "authorization_servers": [ISSUER], "bearer_methods_supported": ["header"]});
    for path in [path, "/.well-known/oauth-protected-resource"] {
        assert_eq!(server.get(path).await.json(), expected);
    }
}

#[tokio::test]
async fn a_subject_cannot_pass_for_the_named_caller_of_that_name() {
    let (key, api) = (Key::new("k"), Service::start());
    let issuer = Issuer::of(&[&key]);
    let yaml = issuer.settings("") + "callers: {ann: {token: ann-token, auth: {default: anns-own-key}}}";
    let server = Scratch::new().configured(&api, &yaml).http().await;
    let mut named = server.client().bearer("ann-token").open().await;
    named.call("get_note", one()).await.ok();

    let token = key.token(&json!({"sub": "ann"}));
    let ping = named.message("ping", json!({}));
    assert_eq!(named.post(&ping, &[("authorization", &format!("Bearer {token}"))]).await.status, 404);
    server.client().revision(MODERN).bearer(&token).call("get_note", one()).await;
    let with_key = api.seen().into_iter().filter(|seen| seen.header("authorization") == Some("Bearer anns-own-key"));
    assert_eq!(with_key.count(), 1);
}

#[tokio::test]
async fn an_audience_that_is_no_url_needs_a_resource_to_be_found_by() {
    let settings = Issuer::of(&[]).settings("").replace(AUDIENCE, "api://tools");
    Scratch::new().configured(&Service::start(), &settings).http().await.logged("set `jwt.resource`").await;
    let settings = settings.replace("roles:", &format!("resource: '{AUDIENCE}', roles:"));
    let server = Scratch::new().configured(&Service::start(), &settings).http().await;
    let address = "https://tools.example/.well-known/oauth-protected-resource/mcp";
    knock(&server, "unknown").await.header("www-authenticate").unwrap().has(address);
    assert_eq!(
        server.get("/.well-known/oauth-protected-resource").await.json()["resource"],
        "https://tools.example/mcp"
    );
}

#[tokio::test]
async fn tokens_without_a_subject_are_one_caller_only_where_their_claims_agree() {
    let key = Key::new("k");
    let issuer = Issuer::of(&[&key]);
    let (_api, server) = serving(&issuer, "").await;
    for claim in ["preferred_username", "sid", "employee_number"] {
        let token = |holder, jti| key.token(&json!({"sub": null, "azp": "desktop", claim: holder, "jti": jti}));
        let mut session = server.client().bearer(&token("ann", 1)).open().await;
        let ping = session.message("ping", json!({}));
        for (token, status) in [(token("ann", 2), 200), (token("bob", 1), 404)] {
            assert_eq!(session.post(&ping, &[("authorization", &format!("Bearer {token}"))]).await.status, status);
        }
    }
}

#[tokio::test]
async fn a_machine_gets_no_new_quota_with_other_claims() {
    let key = Key::new("k");
    let issuer = Issuer::of(&[&key]);
    let (_api, server) = serving(&issuer, "{rate_limit: 1/h}").await;
    let machine = |run| {
        server.client().revision(MODERN).bearer(&key.token(&json!({"sub": null, "client_id": "job", "run": run})))
    };
    machine(1).call("get_note", one()).await.ok();
    machine(2).call("get_note", one()).await.error().has("rate limit");
}

#[tokio::test]
async fn keys_behind_a_private_authority_are_fetched_once_it_is_named() {
    let (key, authority, scratch, api) = (Key::new("k"), Authority::new(), Scratch::new(), Service::start());
    let issuer = Issuer::of(&[&key]);
    let settings = issuer.settings("").replace(&issuer.0.url, &authority.front(&issuer.0, "127.0.0.1", false).await);
    assert_eq!(status(&scratch.configured(&api, &settings).http().await, &key).await, 503);

    let settings = settings.replace("roles:", "ca: ca.pem, roles:");
    scratch.configured(&api, &settings).run("serve").await.failed(1).has("`jwt`").has("ca.pem");
    let server = scratch.write("ca.pem", authority.0.pem()).configured(&api, &settings).http().await;
    assert_eq!(status(&server, &key).await, 200);
}

#[tokio::test]
async fn a_claim_names_the_caller_to_the_service() {
    let (key, api) = (Key::new("k"), Service::start());
    let issuer = Issuer::of(&[&key]);
    let settings = issuer.settings("") + "apis: {notes: {$API, caller_headers: {X-Team: org.team}}}";
    let server = Scratch::new().configured(&api, &settings).http().await;
    let client = |claims| server.client().revision(MODERN).bearer(&key.token(&claims));
    client(json!({"org": {"team": 7}})).call("get_note", one()).await.ok();
    client(json!({"team": 7})).call("get_note", one()).await.error().has("`org.team` is missing");
    assert_eq!((api.count(), api.last().header("x-team")), (1, Some("7")));
}
