//! JWTs in the forms that providers issue them in, and what records say of their holders.

use serde_json::{Value, json};

use super::issuer::{AUDIENCE, ISSUER, Issuer, Key};
use super::{knock, one, records};
use crate::support::{MODERN, Reply, Scratch, Server, Service, Text};

async fn serving(jwt: &Value) -> Server {
    Scratch::new().configured(&Service::start(), &format!("jwt: {jwt}")).http().await
}

async fn statuses<const N: usize>(server: &Server, key: &Key, tokens: [Value; N]) -> Vec<u16> {
    let mut statuses = Vec::new();
    for claims in tokens {
        statuses.push(knock(server, &key.token(&claims)).await.status);
    }
    statuses
}

async fn metadata(server: &Server) -> Value {
    server.get("/.well-known/oauth-protected-resource/mcp").await.json()
}

#[tokio::test]
async fn the_scopes_to_ask_for_and_the_audiences_can_differ_from_the_token() {
    let key = Key::new("k");
    let issuer = Issuer::of(&[&key]);
    let server = serving(&json!({
        "issuer": ISSUER, "jwks_url": issuer.0.url, "audience": ["api://tools", AUDIENCE],
        "scopes": ["api://tools/use"], "roles": [{"when": {"scp": "use"}}],
    }))
    .await;
    let metadata = metadata(&server).await;
    assert_eq!((&metadata["resource"], &metadata["scopes_supported"]), (&json!(AUDIENCE), &json!(["api://tools/use"])));
    knock(&server, "x").await.header("www-authenticate").unwrap().has(r#"scope="api://tools/use""#);
    let tokens = [json!("api://tools"), json!(AUDIENCE), json!("api://other"), json!({AUDIENCE: true})];
    assert_eq!(
        statuses(&server, &key, tokens.map(|aud| json!({"aud": aud, "scp": "use"}))).await,
        [200, 200, 401, 401]
    );
}

#[tokio::test]
async fn another_claim_can_hold_the_audience() {
    let key = Key::new("k");
    let issuer = Issuer::of(&[&key]);
    let jwt = json!({"issuer": ISSUER, "jwks_url": issuer.0.url, "audience": 2_811_493, "audience_claim": "client_id"});
    let tokens = [json!({"aud": null, "client_id": "2811493"}), json!({"aud": "2811493", "client_id": "other"})];
    assert_eq!(statuses(&serving(&jwt).await, &key, tokens).await, [200, 401]);
}

#[tokio::test]
async fn roles_can_be_the_keys_of_an_object() {
    let key = Key::new("k");
    let issuer = Issuer::of(&[&key]);
    let jwt = json!({"issuer": ISSUER, "jwks_url": issuer.0.url, "audience": AUDIENCE, "roles": [{"when": {"urn:roles": "admin"}}]});
    let roles = [json!({"admin": {"7": "acme.example"}}), json!({"admin": false}), json!({"user": "admin"})];
    assert_eq!(
        statuses(&serving(&jwt).await, &key, roles.map(|roles| json!({"urn:roles": roles}))).await,
        [200, 403, 403]
    );
}

#[tokio::test]
async fn each_issuer_vouches_only_for_its_own_tokens() {
    let (staff_key, partner_key, partner) = (Key::new("k"), Key::new("k"), "https://partner.example");
    let issuers = [Issuer::of(&[&staff_key]), Issuer::of(&[&partner_key])];
    let server = serving(&json!([
        {"issuer": ISSUER, "jwks_url": issuers[0].0.url, "audience": AUDIENCE},
        {"issuer": partner, "jwks_url": issuers[1].0.url, "audience": "tools", "roles": [{"when": {"tier": "gold"}}]},
    ]))
    .await;
    assert_eq!(metadata(&server).await["authorization_servers"], json!([ISSUER, partner]));
    let gold = json!({"iss": partner, "aud": "tools", "tier": "gold"});
    let tokens = [json!({}), gold, json!({"iss": partner, "aud": "tools"}), json!({"iss": partner, "tier": "gold"})];
    assert_eq!(statuses(&server, &staff_key, tokens.clone()).await, [200, 401, 401, 401]);
    assert_eq!(statuses(&server, &partner_key, tokens).await, [401, 200, 403, 401]);
}

#[tokio::test]
async fn keys_are_discovered_where_the_metadata_is_that_of_the_issuer() {
    let key = Key::new("k");
    let keys = Issuer::of(&[&key]);
    for (place, named, status) in [
        ("/realm/.well-known/openid-configuration", "/realm/", 200),
        ("/.well-known/oauth-authorization-server/realm", "/realm/", 200),
        ("/realm/.well-known/openid-configuration", "/other", 503),
    ] {
        let provider = Service::start();
        let document = json!({"issuer": format!("{}{named}", provider.url), "jwks_uri": keys.0.url});
        provider.answer(move |seen| if seen.path() == place { Reply::json(&document) } else { Reply::empty(404) });
        let issuer = format!("{}/realm/", provider.url);
        let server = serving(&json!({"issuer": issuer, "audience": AUDIENCE})).await;
        assert_eq!(statuses(&server, &key, [json!({"iss": issuer})]).await, [status], "{place}");
        if status == 503 {
            server.logged("the same to the letter").await.has("/other");
        }
    }
}

#[tokio::test]
async fn settings_that_could_admit_nobody_stop_the_start() {
    for (jwt, cause) in [
        ("{issuer: acme, audience: a}", "set `jwt.jwks_url`"),
        ("{issuer: 'https://id.example', audience: []}", "the list is empty"),
        (
            "[{issuer: 'https://id.example', audience: a}, {issuer: 'https://id.example', audience: b}]",
            "each issuer once",
        ),
        ("[{issuer: 'https://id.example', audeince: a}]", "audeince"),
    ] {
        Scratch::new().configured(&Service::start(), &format!("jwt: {jwt}")).run("serve").await.failed(1).has(cause);
    }
}

#[tokio::test]
async fn a_record_names_the_client_the_role_and_the_source() {
    let (key, scratch, api) = (Key::new("k"), Scratch::new(), Service::start());
    let issuer = Issuer::of(&[&key]);
    let settings = issuer.settings("{name: help desk, when: {groups: support}}, {when: {groups: staff}}, {}");
    let server = scratch.configured(&api, &format!("{settings}audit: audit.jsonl")).http().await;
    for (client, claims) in [
        (server.client(), json!({"groups": "support", "client_id": "desk"})),
        (server.sse_client("/sse"), json!({"groups": "staff", "azp": "editor"})),
        (server.websocket_client("/ws"), json!({})),
    ] {
        let client = client.bearer(&key.token(&claims)).header("x-forwarded-for", "192.0.2.1");
        client.open().await.call("get_note", one()).await.ok();
    }
    let said = records(&scratch, 3).await.into_iter().map(|it| json!([it["client"], it["role"], it["source"]]));
    let here = "127.0.0.1";
    assert_eq!(
        said.collect::<Value>(),
        json!([["desk", "help desk", here], ["editor", "groups=staff", here], [null, "*", here]])
    );
}

#[tokio::test]
async fn only_what_trusted_proxies_added_tells_the_source() {
    let (scratch, api) = (Scratch::new(), Service::start());
    let settings = "http: {trusted_proxies: [127.0.0.1, 10.0.0.0/8]}\naudit: audit.jsonl";
    let server = scratch.configured(&api, settings).http().await;
    let cases = [
        ("192.0.2.9, 192.0.2.1, 10.1.2.3", "192.0.2.1"),
        ("[2001:db8::1]:443", "2001:db8::1"),
        ("192.0.2.9, unknown", "127.0.0.1"),
    ];
    for (forwarded, _) in cases {
        server.client().revision(MODERN).header("x-forwarded-for", forwarded).call("get_note", one()).await.ok();
    }
    let sources: Vec<_> = records(&scratch, 3).await.iter().map(|record| record["source"].clone()).collect();
    assert_eq!(sources, cases.map(|(_, source)| source));
}
