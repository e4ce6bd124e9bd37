//! `store`, as far as it shows without a Redis. `tests/outside/replicas` has the rest.

use serde_json::json;

use crate::support::{Scratch, Service, Text, closed_url};

const KEY: &str = "state_key: a key that is long enough for the store";

#[tokio::test]
async fn a_store_that_nothing_needs_is_not_made() {
    let (api, scratch) = (Service::start(), Scratch::new());
    let server = scratch.configured(&api, &format!("store: data/store.db\n{KEY}")).http().await;
    server.client().open().await.call("get_note", json!({"id": "1"})).await.ok();
    assert!(!scratch.path("data").exists());
}

#[tokio::test]
async fn a_store_that_cannot_work_stops_the_start_and_shows_no_password() {
    for (settings, cause) in [
        ("store: redis://:hunter22@127.0.0.1:1", "needs `state_key`"),
        ("store: redis://:hunter22@127.0.0.1:1\nstate_key: short", "at least 32 characters"),
        ("store: postgres://me:hunter22@127.0.0.1/db", "`postgres://` is not a file's path, redis:// or rediss://"),
        ("store: redis://:hunter22@127.0.0.1:port", "`store` is not a URL"),
    ] {
        let refusal = Scratch::new().configured(&Service::start(), settings).run("serve").await.failed(1);
        refusal.has(cause).lacks("hunter22");
    }
}

#[tokio::test]
async fn a_replica_serves_its_own_sessions_while_redis_is_down_and_ends_no_others() {
    let (api, (closed, _socket)) = (Service::start(), closed_url());
    let command = Scratch::new().configured(&api, KEY).env("TOLLBRIDGE_STORE", closed.replace("http", "redis"));
    let (one, other) = (command.http().await, command.http().await);
    let mut client = one.client().open().await;
    client.call("get_note", json!({"id": "1"})).await.ok();
    let ping = client.message("ping", json!({}));
    let elsewhere = other.client().post(&ping, &[("mcp-session-id", &client.session().unwrap())]).await;
    assert_eq!((elsewhere.status, elsewhere.header("retry-after")), (503, Some("1")));
    one.get("/metrics").await.body.has(r#"tollbridge_redis_up{setting="store"} 0"#);
}
