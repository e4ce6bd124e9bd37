//! `bundle`. Compressing a debug build is slow, so these pack stand-ins, and start the real program in their place.

use std::fs::{self, File};

use serde_json::{Value, json};

use crate::install::call_through;
use crate::support::{Command, Output, Scratch, Service, Text, notes_description};

async fn bundle(scratch: &Scratch, command: &Command) -> Output {
    scratch.write("program", b"\x7fELF");
    command.run("bundle --binary program --output notes.mcpb").await
}

/// Unpacks the bundle on another machine, and gives its manifest.
fn unpack(from: &Scratch, to: &Scratch) -> Value {
    zip::ZipArchive::new(File::open(from.path("notes.mcpb")).unwrap()).unwrap().extract(to.root()).unwrap();
    serde_json::from_str(&to.read("manifest.json")).unwrap()
}

/// What a client makes of the manifest and the person's answers.
fn entry(manifest: &Value, folder: &Scratch, answers: &[(&str, &str)]) -> Value {
    let quoted = |text: &str| json!(text).to_string().trim_matches('"').to_owned();
    let mut text = manifest["server"]["mcp_config"].to_string();
    text = text.replace("${__dirname}", &quoted(folder.root().to_str().unwrap()));
    for (field, answer) in answers {
        assert!(manifest["user_config"][field].is_object(), "{field} is not asked for: {manifest}");
        text = text.replace(&format!("${{user_config.{field}}}"), &quoted(answer));
    }
    let mut entry: Value = serde_json::from_str(text.lacks("${user_config")).unwrap();
    entry["command"] = json!(env!("CARGO_BIN_EXE_tollbridge"));
    entry
}

#[tokio::test]
async fn a_bundle_has_every_file_that_its_settings_read_and_asks_for_each_secret() {
    let (api, owner, person) = (Service::start(), Scratch::new(), Scratch::new());
    let mut description = notes_description();
    owner.write_json("shared/notes.json", &description["paths"]["/notes"]["get"]["parameters"][0]);
    description["paths"]["/notes"]["get"]["parameters"][0] = json!({"$ref": "../shared/notes.json"});
    owner.write_json("specs/api.json", &description).write("specs/unrelated.txt", "private");
    let yaml = format!(
        "# ${{UNUSED}}\napis: {{notes: {{spec: ../specs/api.json, base_url: '{}', auth: {{default: '${{KEY}}'}}}}}}",
        api.url
    );
    let command = owner.write("settings/tollbridge.yaml", yaml).tollbridge(["-c", "settings/tollbridge.yaml"]);
    let command = command.args(["--read-only", "--audit", "calls.jsonl", "--files", "absent", "-H", "X-Team: ${TEAM}"]);
    bundle(&owner, &command.env("KEY", "owners-key").env("TEAM", "owners-team")).await.ok().has("KEY, TEAM");

    let manifest = unpack(&owner, &person);
    manifest.to_string().lacks("owners-").lacks(owner.root().file_name().unwrap().to_str().unwrap());
    assert!(person.path("api/shared/notes.json").exists() && !person.path("api/specs/unrelated.txt").exists());
    drop(owner);
    let folder = person.path("mine");
    fs::create_dir(&folder).unwrap();
    let folder = folder.to_str().unwrap();
    let answers =
        [("KEY", "persons-key"), ("TEAM", "blue"), ("audit", person.root().to_str().unwrap()), ("files", folder)];
    call_through(&entry(&manifest, &person, &answers)).await.join(" ").lacks("add_note");
    let seen = api.last();
    assert_eq!((seen.header("authorization"), seen.header("x-team")), (Some("Bearer persons-key"), Some("blue")));
    person.read("calls.jsonl").has("list_notes");
}

#[tokio::test]
async fn the_description_says_what_is_asked_for() {
    let key = |name| json!({"type": "apiKey", "in": "header", "name": name});
    for (schemes, security, asked) in [
        (json!({}), json!([]), json!({"TOLLBRIDGE_AUTH": false})),
        (json!({"a": key("A")}), json!([{"a": []}]), json!({"TOLLBRIDGE_AUTH": true})),
        (json!({"a": key("A")}), json!([{"a": []}, {}]), json!({"TOLLBRIDGE_AUTH": false})),
        (
            json!({"a": key("A"), "b": key("B")}),
            json!([{"a": [], "b": []}]),
            json!({"TOLLBRIDGE_AUTH_A": false, "TOLLBRIDGE_AUTH_B": false}),
        ),
        (
            json!({"a": {"type": "http", "scheme": "basic"}}),
            json!([{"a": []}]),
            json!({"TOLLBRIDGE_USERNAME": true, "TOLLBRIDGE_PASSWORD": true}),
        ),
    ] {
        let (api, scratch, mut description) = (Service::start(), Scratch::new(), notes_description());
        (description["components"]["securitySchemes"], description["security"]) = (schemes, security);
        bundle(&scratch, &scratch.described(&api, &description)).await.ok();
        let manifest = unpack(&scratch, &scratch);
        let fields = manifest["user_config"].as_object().unwrap();
        assert_eq!(fields.iter().map(|(name, field)| (name, field["required"].clone())).collect::<Value>(), asked);
        let answers: Vec<_> = fields.keys().map(|name| (name.as_str(), "answer")).collect();
        call_through(&entry(&manifest, &scratch, &answers)).await;
    }
}

#[tokio::test]
async fn no_bundle_is_written_that_holds_a_secret_or_would_not_work_elsewhere() {
    let (api, scratch) = (Service::start(), Scratch::new());
    scratch.write("key.txt", "owners-key").write("mapping.yaml", "# Try it with owners-key\ntools: {}");
    let utf16 = "\u{feff}# Try it with owners-key\ntools: {}".encode_utf16().flat_map(u16::to_le_bytes);
    scratch.write("utf16.yaml", utf16.collect::<Vec<_>>());
    let absolute =
        format!("apis: {{notes: {{spec: '{}', base_url: '{}'}}}}", scratch.path("api.json").display(), api.url);
    for (yaml, args, reason) in [
        ("apis: {notes: {$API, auth: {default: pin}}}", vec![], "apis.notes.auth.default is written out"),
        ("apis: {notes: {$API, headers: {X-Api-Key: owners-key}}}", vec![], "tollbridge.yaml would hold"),
        ("apis: {notes: {$API, auth: {default: '${KEY}'}}}", vec!["-m", "mapping.yaml"], "mapping.yaml would hold"),
        ("apis: {notes: {$API, auth: {default: '${KEY}'}}}", vec!["-m", "utf16.yaml"], "utf16.yaml would hold"),
        ("apis: {notes: {$API, auth: {default: {file: key.txt}}}}", vec![], "from a `file`"),
        ("audit: {file: calls.jsonl, key: a-key-of-the-audit-file-that-is-long}", vec![], "tollbridge.yaml would hold"),
        ("state_key: a-key-of-the-state-that-is-long-enough", vec![], "tollbridge.yaml would hold"),
        ("http: {admin_token: a-token-of-the-admin}", vec![], "tollbridge.yaml would hold"),
        ("callers: {ann: {token: '${KEY}'}}", vec![], "`callers`"),
        ("", vec!["-H", "X-Team: owners-key"], "may be a secret"),
        ("", vec!["--base-url", "http://127.0.0.1:9/?token=owners-key"], "holds a secret"),
        (&absolute, vec![], "relative path"),
        ("", vec!["--binary", "key.txt"], "not a program"),
        ("", vec!["--binary", "program"], "two programs for Linux"),
    ] {
        let command = scratch.configured(&api, yaml).args(args).env("KEY", "owners-key");
        bundle(&scratch, &command).await.failed(1).has(reason).lacks("owners-key");
        assert!(!scratch.path("notes.mcpb").exists());
    }
    scratch.notes(&api).run("bundle --output api.json").await.failed(2).has(".mcpb");
}

#[tokio::test]
async fn the_lock_comes_along() {
    let (api, owner, person) = (Service::start(), Scratch::new(), Scratch::new());
    let command = owner.notes(&api).args(["--lock", "tools.lock"]);
    command.run("lock --exclude add_note").await.ok();
    bundle(&owner, &command).await.ok();
    let entry = entry(&unpack(&owner, &person), &person, &[("TOLLBRIDGE_AUTH", "")]);
    call_through(&entry).await.join(" ").has("get_note").lacks("add_note");
    assert_eq!(api.last().header("authorization"), None);
}

#[tokio::test]
async fn each_system_starts_its_own_program() {
    let scratch = Scratch::new();
    let command = scratch.write("mac", b"\xca\xfe\xba\xbe").write("pc", "MZ").notes(&Service::start());
    command.run("bundle --binary mac --binary pc -o notes.mcpb").await.ok().has("for macOS, Windows");
    let manifest = unpack(&scratch, &scratch);
    let launch = &manifest["server"]["mcp_config"];
    assert_eq!(manifest["compatibility"]["platforms"], json!(["darwin", "win32"]));
    assert_eq!(launch["command"], "${__dirname}/server/darwin/tollbridge");
    assert_eq!(launch["platform_overrides"], json!({"win32": {"command": "${__dirname}/server/win32/tollbridge.exe"}}));
    assert_eq!(scratch.read("server/win32/tollbridge.exe"), "MZ");
}
