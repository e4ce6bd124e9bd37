//! What `check` tells the author of a description.

use serde_json::{Value, json};

use crate::support::{Scratch, Service, Text, notes_description};

async fn checked(path: &str, item: Value) -> String {
    let mut description = notes_description();
    description["paths"][path] = item;
    Scratch::new().described(&Service::start(), &description).run("check").await.ok()
}

#[tokio::test]
async fn a_well_described_api_gets_no_advice() {
    let report = checked("/tags", json!({"get": {"operationId": "list_tags", "summary": "List the tags"}})).await;
    report.lacks("no description").lacks("reads like").lacks("bytes of context").lacks("suggests a write");
}

#[tokio::test]
async fn a_tool_without_a_description_is_named_with_its_mend() {
    let report = checked("/tags", json!({"get": {"operationId": "tags"}, "put": {"operationId": "retag"}})).await;
    report.has("retag").has("give PUT /tags a `summary`").lacks("reads like");
}

#[tokio::test]
async fn tools_that_differ_only_in_wording_read_alike() {
    let report = checked("/v2/notes", json!({"get": {"operationId": "all_notes", "summary": "Get all notes."}})).await;
    report.has("list_notes").has("reads like `all_notes`");
}

#[tokio::test]
async fn a_costly_tool_is_named_with_its_largest_argument() {
    let zones: Vec<_> = (0..400).map(|n| format!("Zone/Number{n}")).collect();
    let parameters = json!([{"name": "zone", "in": "query", "schema": {"enum": zones}}]);
    let report =
        checked("/time", json!({"get": {"operationId": "time", "summary": "Tell the time", "parameters": parameters}}))
            .await;
    report.has("bytes of context").has("for `zone`");
}

#[tokio::test]
async fn a_get_that_sounds_like_a_write_is_flagged_until_it_is_declared_one() {
    let (api, scratch) = (Service::start(), Scratch::new());
    let mut description = notes_description();
    description["paths"]["/wipe"] = json!({"get": {"operationId": "purgeNotes", "summary": "Start afresh"}});
    scratch.described(&api, &description).run("check").await.ok().has("`purgeNotes` suggests a write");
    let declared = scratch.configured(&api, "apis: {notes: {$API, writes: [purgeNotes]}}");
    declared.run("check").await.ok().lacks("suggests a write");
}
