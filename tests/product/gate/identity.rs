//! Callers with tokens from the configuration.

use http::Method;
use serde_json::json;

use super::{CALLERS, caller, knock, one};
use crate::support::{Scratch, Service, Text, eventually, fetch};

#[tokio::test]
async fn every_transport_asks_for_the_token() {
    let api = Service::start();
    let server = Scratch::new().notes(&api).env("TOLLBRIDGE_TOKEN", "ann-token").http().await;
    let doors = [
        (Method::POST, "/mcp"),
        (Method::GET, "/sse"),
        (Method::POST, "/messages/?session_id=0"),
        (Method::GET, "/ws"),
    ];
    for (method, path) in doors {
        let bare = fetch(server.request(method.clone(), path)).await;
        assert_eq!((bare.status, bare.header("www-authenticate")), (401, Some(r#"Bearer realm="tollbridge""#)));
        let wrong = fetch(server.request(method, path).bearer_auth("ann-toke")).await;
        assert_eq!(wrong.status, 401, "{path}");
        wrong.header("www-authenticate").unwrap().has(r#"error="invalid_token""#);
    }
    for client in [server.client(), server.sse_client("/sse"), server.websocket_client("/ws")] {
        client.bearer("ann-token").open().await.call("get_note", one()).await.ok();
        assert_eq!(api.last().header("authorization"), None);
    }
}

#[tokio::test]
async fn only_one_bearer_header_counts() {
    let api = Service::start();
    let server = Scratch::new().configured(&api, CALLERS).http().await;
    server.client().header("authorization", "bEARER  ann-token").open().await;
    let post = |path| server.request(Method::POST, path);
    assert_eq!(fetch(post("/mcp?access_token=ann-token")).await.status, 401);
    assert_eq!(fetch(post("/mcp").header("authorization", "Basic ann-token")).await.status, 401);
    let twice = fetch(post("/mcp").bearer_auth("ann-token").bearer_auth("reader-token")).await;
    assert_eq!(twice.status, 400);
    twice.body.has("more than one Authorization");
}

#[tokio::test]
async fn a_session_belongs_to_its_caller() {
    let api = Service::start();
    let server = Scratch::new().configured(&api, CALLERS).http().await;
    let mut ann = server.client().bearer("ann-token").open().await;
    let ping = ann.message("ping", json!({}));
    assert_eq!(ann.post(&ping, &[("authorization", "Bearer reader-token")]).await.status, 404);
    assert_eq!(ann.post(&ping, &[]).await.status, 200);
}

#[tokio::test]
async fn the_admin_and_the_callers_cannot_use_each_others_tokens() {
    let api = Service::start();
    let yaml = format!("{CALLERS}http: {{admin_token: admin-token}}");
    let server = Scratch::new().configured(&api, &yaml).http().await;
    let snapshot = |token| fetch(server.request(Method::GET, "/admin/runtime/mcp").bearer_auth(token));
    assert_eq!([snapshot("admin-token").await.status, snapshot("ann-token").await.status], [200, 401]);
    assert_eq!(knock(&server, "admin-token").await.status, 401);
}

#[tokio::test]
async fn a_token_that_is_given_twice_stops_the_start() {
    let api = Service::start();
    let command = Scratch::new().configured(&api, CALLERS);
    for variable in ["TOLLBRIDGE_TOKEN", "TOLLBRIDGE_ADMIN_TOKEN"] {
        let error = command.clone().env(variable, "reader-token").run("serve").await.failed(1);
        error.has("callers.reader.token").has("same token").lacks("reader-token");
    }
}

#[tokio::test]
async fn a_reload_withdraws_a_token_even_from_an_open_websocket() {
    let (api, scratch) = (Service::start(), Scratch::new());
    let server = scratch.configured(&api, CALLERS).http().await;
    let mut open = server.websocket_client("/ws").bearer("ann-token").open().await;
    scratch.configured(&api, &CALLERS.replace("ann-token", "anna-token"));
    eventually("the reload", async || knock(&server, "ann-token").await.status == 401).await;
    open.start_call("delete_note", one()).await;
    caller(&server, "anna").call("get_note", one()).await.ok();
    assert_eq!(api.seen().iter().map(|seen| &seen.method).collect::<Vec<_>>(), ["GET"]);
}

#[tokio::test]
async fn refused_tokens_are_all_counted_and_logged_at_a_bounded_rate() {
    let mut server = Scratch::new().configured(&Service::start(), CALLERS).http().await;
    for _ in 0..60 {
        assert_eq!(knock(&server, "guessed-value").await.status, 401);
    }
    server.get("/metrics").await.body.has("tollbridge_tokens_refused_total{reason=\"unknown\"} 60\n");
    server.logged_times("refused a request: the token is not known", 10).await;
    let log = server.kill().await;
    assert!(log.lacks("guessed-value").matches("refused a request").count() < 30, "{log}");
}
