//! Tokens from an OAuth server: client credentials, token exchange and saved logins.

use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};
use url::Url;

use crate::credentials::secured;
use crate::support::{Command, Fetched, Hold, Process, Reply, Scratch, Service, Text, fetch, http_client};

/// Issues `access-1` and `refresh-1`, then `access-2` and `refresh-2`. It takes only the newest refresh token.
fn issuer() -> Service {
    let mut issued = 0;
    Service::answering(move |seen| {
        if seen.form("refresh_token").is_some_and(|token| token != format!("refresh-{issued}")) {
            return Reply::json(&json!({"error": "invalid_grant"})).status(400);
        }
        issued += 1;
        let (access, refresh) = (format!("access-{issued}"), format!("refresh-{issued}"));
        Reply::json(&json!({"access_token": access, "refresh_token": refresh, "expires_in": "3600"}))
    })
}

/// Makes the service take this token alone, and echo it.
fn accept(api: &Service, token: &'static str) {
    api.answer(move |seen| match seen.header("authorization").and_then(|value| value.strip_prefix("Bearer ")) {
        Some(sent) if sent == token => Reply::json(&json!({"token": sent})),
        _ => Reply::empty(401),
    });
}

fn settings(issuer: &Service, keys: &str) -> String {
    format!(
        "apis: {{notes: {{$API, auth: {{default: {{client_id: me, token_url: '{}/token', {keys}}}}}}}}}\n",
        issuer.url
    )
}

const SECRET: &str = "client_secret: 'client secret+value'";

#[tokio::test]
async fn calls_that_wait_together_share_one_token_request() {
    let (api, issuer, hold) = (Service::start(), issuer(), Hold::new());
    issuer.next(Reply::json(&json!({"access_token": "access-0"})).held(&hold));
    let yaml = settings(&issuer, &format!("{SECRET}, scopes: [read, write], audience: notes"));
    let mut client = Scratch::new().configured(&api, &yaml).stdio().open().await;
    for token in ["access-0", "access-1"] {
        accept(&api, token);
        let mut calls = Vec::new();
        for _ in 0..8 {
            calls.push(client.start_call("add_note", json!({"text": "a"})).await);
        }
        hold.reached(1).await;
        hold.release();
        for call in calls {
            client.finish_call(call).await.ok().lacks(token);
        }
    }
    let asked = issuer.last();
    assert_eq!(issuer.count(), 2);
    assert_eq!(
        asked.header("authorization").unwrap(),
        format!("Basic {}", STANDARD.encode("me:client+secret%2Bvalue"))
    );
    let fields = ["grant_type", "scope", "audience"].map(|name| asked.form(name).unwrap());
    assert_eq!(fields, ["client_credentials", "read write", "notes"]);
}

#[tokio::test]
async fn a_token_with_an_unreadable_lifetime_is_used() {
    for lifetime in [json!("soon"), json!(-1), json!({"seconds": 5})] {
        let (api, issuer) = (Service::start(), issuer());
        issuer.next(Reply::json(&json!({"access_token": "access-0", "expires_in": lifetime})));
        accept(&api, "access-0");
        let mut client = Scratch::new().configured(&api, &settings(&issuer, SECRET)).stdio().open().await;
        client.call("list_notes", json!({})).await.ok();
    }
}

#[tokio::test]
async fn a_401_that_a_new_token_does_not_mend_is_repeated_only_once() {
    let (api, issuer) = (Service::answering(|_| Reply::empty(401)), issuer());
    let mut client = Scratch::new().configured(&api, &settings(&issuer, SECRET)).stdio().open().await;
    client.call("list_notes", json!({})).await.error().has("401").has("apis.notes.auth.default");
    assert_eq!((api.count(), issuer.count()), (2, 2));
}

#[tokio::test]
async fn a_server_that_wants_the_secret_in_the_form_gets_it_there_from_then_on() {
    let (api, issuer) = (Service::start(), issuer());
    issuer.next(Reply::json(&json!({"error": "invalid_client"})).status(401));
    let mut client = Scratch::new().configured(&api, &settings(&issuer, SECRET)).stdio().open().await;
    accept(&api, "access-2");
    client.call("list_notes", json!({})).await.ok();
    let secrets: Vec<_> = issuer.seen().iter().map(|seen| seen.form("client_secret")).collect();
    assert_eq!(secrets, [None, Some("client secret+value".to_owned()), Some("client secret+value".to_owned())]);
}

#[tokio::test]
async fn a_failed_token_request_sends_nothing_and_the_next_call_tries_again() {
    let (api, issuer, elsewhere) = (Service::start(), issuer(), issuer());
    let mut client = Scratch::new().configured(&api, &settings(&issuer, SECRET)).stdio().open().await;
    let refusal = json!({"error": "invalid_scope", "error_description": "not for client secret+value"});
    for (reply, reason) in [
        (Reply::json(&refusal).status(400), "invalid_scope: not for [redacted]"),
        (Reply::body("text/html", "<html>"), "no access token"),
        (Reply::empty(307).header("location", &elsewhere.url), "307"),
        (Reply::json(&json!({"access_token": "a\nb"})), "line break"),
        (Reply::body("application/json", " ".repeat((1 << 20) + 1)), "1 MiB"),
        (Reply::hang_up(), "failed before a reply"),
    ] {
        issuer.next(reply);
        client.call("add_note", json!({"text": "a"})).await.error().has(reason).lacks("may have");
    }
    assert_eq!((api.count(), elsewhere.count()), (0, 0));
    client.call("list_notes", json!({})).await.ok();
}

#[tokio::test]
async fn a_token_survives_a_reload() {
    let (api, issuer, scratch) = (Service::start(), issuer(), Scratch::new());
    let yaml = settings(&issuer, SECRET);
    let mut client = scratch.configured(&api, &yaml).stdio().open().await;
    client.call("list_notes", json!({})).await.ok();
    scratch.configured(&api, &yaml.replace("$API", "$API, read_only: true"));
    client.notified("notifications/tools/list_changed").await;
    client.call("list_notes", json!({})).await.ok();
    assert_eq!(issuer.count(), 1);
}

fn with_token_url(url: &str) -> Value {
    let scheme = json!({"type": "oauth2", "flows": {"clientCredentials": {"tokenUrl": url, "scopes": {}}}});
    secured(&json!({"oauth": scheme}), &json!([{"oauth": []}]))
}

#[tokio::test]
async fn the_token_endpoint_may_come_from_the_description() {
    let (api, scratch) = (Service::start(), Scratch::new());
    api.next(Reply::json(&json!({"access_token": "access-1"})));
    let yaml = format!("apis: {{notes: {{$API, auth: {{oauth: {{client_id: me, {SECRET}}}}}}}}}");
    let command = scratch.write_json("api.json", &with_token_url("/oauth/token")).configured(&api, &yaml);
    command.stdio().open().await.call("list_notes", json!({})).await.ok();
    assert_eq!((api.seen()[0].path(), api.last().header("authorization")), ("/oauth/token", Some("Bearer access-1")));
}

#[tokio::test]
async fn a_description_from_the_web_cannot_send_the_clients_secret_elsewhere() {
    let (issuer, scratch) = (issuer(), Scratch::new());
    let description = with_token_url(&issuer.url);
    let api = Service::answering(move |_| Reply::json(&description));
    let yaml =
        format!("apis: {{notes: {{spec: '{}/api.json', auth: {{oauth: {{client_id: me, {SECRET}}}}}}}}}", api.url);
    scratch.configured(&api, &yaml).run("serve").await.failed(1).has(&format!("token_url: {}", issuer.url));
}

#[tokio::test]
async fn each_callers_token_is_exchanged_once_and_never_reaches_the_service() {
    let (api, issuer) = (Service::start(), issuer());
    let callers = "callers: {ann: {token: ann-token-value}, bob: {token: bob-token-value}}";
    let command = Scratch::new().configured(&api, &(settings(&issuer, &format!("{SECRET}, exchange: true")) + callers));
    let server = command.http().await;
    for (own, exchanged) in
        [("ann-token-value", "access-1"), ("bob-token-value", "access-2"), ("ann-token-value", "access-1")]
    {
        accept(&api, exchanged);
        server.client().bearer(own).open().await.call("list_notes", json!({})).await.ok().lacks(exchanged);
    }
    let subjects: Vec<_> = issuer.seen().iter().map(|seen| seen.form("subject_token").unwrap()).collect();
    assert_eq!(subjects, ["ann-token-value", "bob-token-value"]);
    assert_eq!(issuer.last().form("grant_type").unwrap(), "urn:ietf:params:oauth:grant-type:token-exchange");
    command.stdio().open().await.call("list_notes", json!({})).await.error().has("own credential");
    assert_eq!(api.count(), 3);
}

/// A machine whose configuration wants a login.
struct Desk {
    api: Service,
    issuer: Service,
    scratch: Scratch,
    command: Command,
}

/// `tollbridge login`, waiting for the browser.
struct Browser {
    login: Process,
    url: Url,
}

impl Desk {
    fn new() -> Self {
        let (api, issuer, scratch) = (Service::start(), issuer(), Scratch::new());
        let keys = format!("authorization_url: '{}/authorize?prompt=consent', scopes: [read]", issuer.url);
        let command = scratch.configured(&api, &settings(&issuer, &keys));
        Self { api, issuer, scratch, command }
    }

    async fn begin(&self) -> Browser {
        let login = self.command.spawn("login --no-browser");
        let url = login.logged("/authorize?").await.trim().parse().unwrap();
        Browser { login, url }
    }

    async fn logged_in() -> Self {
        let desk = Self::new();
        let mut browser = desk.begin().await;
        browser.come_back(&format!("code=the-code&state={}", browser.asked("state"))).await;
        assert_eq!(browser.login.exited().await, Some(0), "{}", browser.login.stderr());
        desk
    }

    fn saved(&self) -> PathBuf {
        let files = std::fs::read_dir(self.scratch.path("home/.local/state/tollbridge/logins")).unwrap();
        files.map(|file| file.unwrap().path()).find(|path| path.extension().unwrap() == "json").unwrap()
    }

    fn edit_saved(&self, key: &str, value: Value) {
        let mut saved: Value = serde_json::from_slice(&std::fs::read(self.saved()).unwrap()).unwrap();
        saved[key] = value;
        std::fs::write(self.saved(), saved.to_string()).unwrap();
    }
}

impl Browser {
    fn asked(&self, name: &str) -> String {
        self.url.query_pairs().find(|(key, _)| key == name).unwrap().1.into_owned()
    }

    async fn come_back(&self, query: &str) -> Fetched {
        fetch(http_client().get(format!("{}?{query}", self.asked("redirect_uri")))).await
    }
}

#[tokio::test]
async fn a_login_proves_its_code_and_serves_a_server_that_is_already_running() {
    let desk = Desk::new();
    let mut client = desk.command.stdio().open().await;
    client.call("list_notes", json!({})).await.error().has("tollbridge login");

    let mut browser = desk.begin().await;
    assert_eq!(
        ["prompt", "scope", "code_challenge_method"].map(|name| browser.asked(name)),
        ["consent", "read", "S256"]
    );
    assert_eq!(browser.come_back("code=planted&state=guessed").await.status, 400);
    assert_eq!(browser.come_back(&format!("code=the-code&state={}", browser.asked("state"))).await.status, 200);
    assert_eq!(browser.login.exited().await, Some(0));
    browser.login.stderr().lacks("access-1").lacks("refresh-1");

    let [asked] = &desk.issuer.seen()[..] else { panic!("one code should be traded") };
    let proof = URL_SAFE_NO_PAD.encode(digest(&SHA256, asked.form("code_verifier").unwrap().as_bytes()));
    assert_eq!(proof, browser.asked("code_challenge"));
    let fields = ["code", "client_id", "redirect_uri"].map(|name| asked.form(name).unwrap());
    assert_eq!(fields, ["the-code", "me", &browser.asked("redirect_uri")]);
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&desk.saved().metadata().unwrap()) & 0o777, 0o600);

    accept(&desk.api, "access-1");
    client.call("list_notes", json!({})).await.ok().lacks("access-1");
}

#[tokio::test]
async fn a_login_that_the_person_denies_fails_and_keeps_the_last_one() {
    let desk = Desk::logged_in().await;
    let (before, mut browser) = (std::fs::read(desk.saved()).unwrap(), desk.begin().await);
    let page =
        browser.come_back(&format!("error=access_denied&error_description=<b>&state={}", browser.asked("state"))).await;
    page.header("content-type").unwrap().has("text/plain");
    assert_eq!(browser.login.exited().await, Some(1));
    browser.login.stderr().has("access_denied");
    assert_eq!(std::fs::read(desk.saved()).unwrap(), before);
}

#[tokio::test]
async fn processes_that_share_a_login_spend_each_refresh_token_once() {
    let desk = Desk::logged_in().await;
    desk.edit_saved("obtained_at", json!(1));
    let mut clients =
        [desk.command.stdio().open().await, desk.command.stdio().open().await, desk.command.stdio().open().await];
    // First the token has expired, and then the service revokes its successor.
    for (token, requests) in [("access-2", 2), ("access-3", 3)] {
        accept(&desk.api, token);
        let calls = clients.iter_mut().map(|client| client.call("list_notes", json!({})));
        futures_util::future::join_all(calls).await.iter().for_each(|result| drop(result.ok()));
        assert_eq!(desk.issuer.count(), requests);
    }
}

#[tokio::test]
async fn a_refresh_token_that_is_not_rotated_is_kept() {
    let desk = Desk::logged_in().await;
    desk.issuer.next(Reply::json(&json!({"access_token": "access-other"})));
    let mut client = desk.command.stdio().open().await;
    for token in ["access-other", "access-2"] {
        accept(&desk.api, token);
        client.call("list_notes", json!({})).await.ok();
    }
}

#[tokio::test]
async fn a_login_that_cannot_be_renewed_or_read_says_to_log_in_again() {
    let desk = Desk::logged_in().await;
    desk.edit_saved("obtained_at", json!(1));
    let mut client = desk.command.stdio().open().await;
    for (key, value, reason) in [
        ("refresh_token", json!("revoked-value"), "invalid_grant"),
        ("refresh_token", json!(null), "expired"),
        ("obtained_at", json!("soon"), "damaged"),
        ("version", json!(2), "the format is 2"),
    ] {
        desk.edit_saved(key, value);
        client.call("list_notes", json!({})).await.error().has(reason).has("tollbridge login --name notes");
    }
    assert_eq!(desk.api.count(), 0);
}

#[cfg(unix)]
#[tokio::test]
async fn the_browser_gets_the_address_as_one_argument() {
    let desk = Desk::new();
    let browser = desk.scratch.write("browser", "#!/bin/sh\necho \"$# $1\" > opened\n").path("browser");
    std::fs::set_permissions(&browser, std::os::unix::fs::PermissionsExt::from_mode(0o700)).unwrap();
    let login = desk.command.clone().env("BROWSER", browser).spawn("login");
    let opened = format!("1 {}\n", login.logged("/authorize?").await);
    let is_open = async || std::fs::read_to_string(desk.scratch.path("opened")).is_ok_and(|text| text == opened);
    crate::support::eventually("the browser", is_open).await;
}

#[tokio::test]
async fn login_says_what_it_lacks() {
    let desk = Desk::new();
    desk.command.run("login --name other").await.failed(1).has("notes");
    desk.command.run("login --redirect-url https://127.0.0.1/back").await.failed(1).has("http://127.0.0.1");
    Scratch::new().configured(&desk.api, "").run("login").await.failed(1).has("login: true");
}

#[tokio::test]
async fn params_join_the_token_request_and_may_replace_its_grant() {
    let (api, issuer) = (Service::start(), issuer());
    let yaml = settings(&issuer, &format!("{SECRET}, params: {{grant_type: account_credentials, account_id: a&b}}"));
    Scratch::new().configured(&api, &yaml).stdio().open().await.call("list_notes", json!({})).await.ok();
    assert_eq!(issuer.last().body, "grant_type=account_credentials&account_id=a%26b");
}

#[tokio::test]
async fn a_client_that_is_refused_both_ways_is_told_both_reasons() {
    let (api, issuer) = (Service::start(), issuer());
    for said in ["no Basic here", "client secret+value has expired"] {
        issuer.next(Reply::json(&json!({"error": "invalid_client", "error_description": said})).status(401));
    }
    let mut client = Scratch::new().configured(&api, &settings(&issuer, SECRET)).stdio().open().await;
    client.call("list_notes", json!({})).await.error().has("no Basic here").has("[redacted] has expired");
}
