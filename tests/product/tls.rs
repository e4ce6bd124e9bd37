//! `http.tls`

use reqwest::Certificate;
use serde_json::json;

use crate::connections::Authority;
use crate::support::{Scratch, Service, Text, fetch, http_client};

const SETTINGS: &str = "http: {tls: {cert: cert.pem, key: key.pem}}";

fn install(scratch: &Scratch, authority: &Authority) {
    let (certificate, key) = authority.issue("127.0.0.1");
    scratch.write("cert.pem", certificate.pem()).write("key.pem", key.serialize_pem());
}

/// With connections of its own, so that each use has a handshake.
fn trusting(authority: &Authority) -> reqwest::Client {
    drop(http_client());
    let roots = [Certificate::from_der(authority.0.der()).unwrap()];
    reqwest::Client::builder().no_proxy().tls_certs_only(roots).build().unwrap()
}

#[tokio::test]
async fn https_is_served_and_a_renewed_certificate_taken_up_and_a_broken_one_not() {
    let (scratch, api, first, second) = (Scratch::new(), Service::start(), Authority::new(), Authority::new());
    install(&scratch, &first);
    let server = scratch.configured(&api, SETTINGS).args(["--http", "127.0.0.1:0"]).spawn("serve");
    let line = server.logged("listening on https://").await;
    let address = line.split("https://").nth(1).unwrap().split('/').next().unwrap();
    let url = format!("https://{address}/healthz");
    let is_trusted_by = async |authority| trusting(authority).get(&url).send().await.is_ok();

    let opening = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {}}).to_string();
    let request = trusting(&first).post(format!("https://{address}/mcp")).header("content-type", "application/json");
    fetch(request.body(opening)).await.body.has("serverInfo");
    assert!(http_client().get(url.replace("https", "http")).send().await.is_err());
    scratch.tollbridge(["-c", "tollbridge.yaml", "--http", address]).run("health").await.ok();
    scratch.tollbridge([url.as_str()]).run("health").await.failed(1);

    scratch.write("key.pem", second.issue("127.0.0.1").1.serialize_pem());
    server.logged("it belongs to another certificate").await;
    assert!(is_trusted_by(&first).await);
    install(&scratch, &second);
    crate::support::eventually("the new certificate", async || is_trusted_by(&second).await).await;
    assert!(!is_trusted_by(&first).await);

    scratch.configured(&api, "");
    server.logged("it takes a restart to serve plain HTTP").await;
    assert!(is_trusted_by(&second).await);
}

#[tokio::test]
async fn files_that_do_not_load_stop_only_a_server_that_listens() {
    let (scratch, api) = (Scratch::new(), Service::start());
    let command = scratch.configured(&api, SETTINGS);
    let serving = command.clone().args(["--http", "127.0.0.1:0"]);
    serving.run("serve").await.failed(1).has("cert.pem as `http.tls.cert`");
    install(&scratch, &Authority::new());
    scratch.write("key.pem", "no key");
    serving.run("serve").await.failed(1).has("key.pem as the key of `http.tls`");
    command.stdio().open().await.tool("get_note").await;
}
