//! Files pass through a script's calls, and not through the script or the model.

use serde_json::json;

use super::{READ, write};
use crate::support::{Client, Reply, Scratch, Service, Text};

const PICTURE: &[u8] = b"\x89PNG\r\n\x1a\n\0\xff\xfe";

async fn with_a_folder(api: &Service, scratch: &Scratch) -> Client {
    let file = json!({"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}});
    let paths =
        json!({"/file": {"get": {"operationId": "download"}, "put": {"operationId": "upload", "requestBody": file}}});
    std::fs::create_dir(scratch.path("shared")).unwrap();
    let command = scratch.described(api, &json!({"openapi": "3.0.3", "paths": paths}));
    command.args(["--scripts", "--files", "shared"]).stdio().open().await
}

#[tokio::test]
async fn a_file_is_passed_on_by_its_handle_or_its_path() {
    let (api, scratch) = (Service::answering(|_| Reply::body("image/png", PICTURE)), Scratch::new());
    let code = "const {handle, size} = await tools.download(); await tools.upload({body: {handle}});
        const {path} = await tools.download({_save: 'a.png'}); await tools.upload({body: {path}}); return size";
    let mut client = with_a_folder(&api, &scratch).await;
    assert_eq!(write(&mut client, code).await.json(), PICTURE.len());
    assert_eq!([&api.seen()[1].body, &api.seen()[3].body], [PICTURE; 2]);
    write(&mut client, "await tools.upload({body: {path: '../api.json'}})").await.error().has("No write was sent");
}

#[tokio::test]
async fn a_report_is_saved_without_passing_the_model() {
    let (api, scratch) = (Service::start(), Scratch::new());
    let mut client = with_a_folder(&api, &scratch).await;
    let report = json!({"code": r"return ['id,name', '1,quince'].join('\n')", "_save": "report.csv"});
    client.call(READ, report.clone()).await.ok().has("report.csv").lacks("quince");
    assert_eq!(scratch.read("shared/report.csv"), "id,name\n1,quince");

    client.call(READ, report).await.error();
    client.call(READ, json!({"code": "null.x", "_save": "failed.json"})).await.error();
    assert!(!scratch.path("shared/failed.json").exists());
}
