//! `install`, `uninstall` and `completions`, in a home folder of the test's own.

use rmcp::ServiceExt;
use rmcp::transport::TokioChildProcess;
use serde_json::{Value, json};

use crate::support::{Scratch, Service, Text, within};

const CURSOR: &str = "home/.cursor/mcp.json";
const CODEX: &str = "home/.codex/config.toml";
const DESKTOP: &str = if cfg!(windows) {
    "home/AppData/Roaming/Claude/claude_desktop_config.json"
} else if cfg!(target_os = "macos") {
    "home/Library/Application Support/Claude/claude_desktop_config.json"
} else {
    "home/.config/Claude/claude_desktop_config.json"
};

fn parsed(scratch: &Scratch, file: &str) -> Value {
    serde_json::from_str(&scratch.read(file)).unwrap()
}

/// Starts an entry as a client does, elsewhere and with nothing else in its environment, and calls a tool.
/// Returns the names of the tools.
pub async fn call_through(entry: &Value) -> Vec<String> {
    let (elsewhere, text) = (Scratch::new(), |value: &Value| value.as_str().unwrap().to_owned());
    let mut command = tokio::process::Command::new(text(&entry["command"]));
    command.args(entry["args"].as_array().unwrap().iter().map(text)).current_dir(elsewhere.root()).env_clear();
    command.envs(entry["env"].as_object().unwrap().iter().map(|(name, value)| (name, text(value))));
    command.envs(std::env::var_os("SYSTEMROOT").map(|root| ("SYSTEMROOT", root))).env("HOME", elsewhere.root());
    let (process, _) = TokioChildProcess::builder(command).stderr(std::process::Stdio::null()).spawn().unwrap();
    let client = within("the entry to start", Box::pin(().serve(process))).await.unwrap();
    let call = serde_json::from_value(json!({"name": "list_notes", "arguments": {}})).unwrap();
    assert_ne!(within("a result", client.call_tool(call)).await.unwrap().is_error, Some(true));
    client.list_all_tools().await.unwrap().into_iter().map(|tool| tool.name.into_owned()).collect()
}

#[tokio::test]
async fn each_clients_entry_works_from_another_folder_and_holds_no_secret() {
    for (client, file, root) in [
        ("claude-desktop", DESKTOP, "mcpServers"),
        ("claude-code", ".mcp.json", "mcpServers"),
        ("cursor", CURSOR, "mcpServers"),
        ("cursor --project", ".cursor/mcp.json", "mcpServers"),
        ("vscode", ".vscode/mcp.json", "servers"),
        ("gemini", "home/.gemini/settings.json", "mcpServers"),
        ("gemini --project", ".gemini/settings.json", "mcpServers"),
        ("windsurf", "home/.codeium/windsurf/mcp_config.json", "mcpServers"),
    ] {
        let (api, scratch) = (Service::start(), Scratch::new());
        let command = scratch.notes(&api).args(["--read-only", "--audit", "audit.jsonl", "-H", "X-Team: ${TEAM}"]);
        let command =
            command.env("TOLLBRIDGE_AUTH", "token-value").env("TEAM", "team-value").env("TOLLBRIDGE_EXCLUDE", "get_*");
        command.run(&format!("install {client}")).await.ok();
        scratch.read(file).lacks("token-value").lacks("team-value");
        assert!(!scratch.path("audit.jsonl").exists());

        let tools = call_through(&parsed(&scratch, file)[root]["notes"]).await.join(" ");
        tools.lacks("add_note").lacks("get_note");
        let seen = api.last();
        assert_eq!(
            (seen.header("authorization"), seen.header("x-team")),
            (Some("Bearer token-value"), Some("team-value"))
        );
        assert!(scratch.path("audit.jsonl").exists());
    }
}

#[tokio::test]
async fn the_variables_of_a_configuration_come_along() {
    let (api, scratch) = (Service::start(), Scratch::new());
    let yaml = "apis: {notes: {$API, auth: {default: '${KEY}'}, headers: {X-Team: '${TEAM}'}}}";
    let command = scratch.write("team.txt", "team-value\n").configured(&api, yaml);
    command.env("KEY", "key-value").env("TEAM_FILE", "team.txt").run("install cursor").await.ok();
    call_through(&parsed(&scratch, CURSOR)["mcpServers"]["notes"]).await;
    let seen = api.last();
    assert_eq!((seen.header("authorization"), seen.header("x-team")), (Some("Bearer key-value"), Some("team-value")));
}

const EDITED: &str = "// Mine\r\n{\r\n\t\"inputs\": [1.50, 12345678901234567890123], /* exact */\r\n\t\"servers\": {\r\n\t\t// Theirs\r\n\t\t\"other\": {\"command\": \"caf\\u00e9\"},\r\n\t},\r\n}\r\n";

#[tokio::test]
async fn the_rest_of_the_file_stays_and_uninstall_brings_it_back_byte_for_byte() {
    let (api, scratch, file) = (Service::start(), Scratch::new(), ".vscode/mcp.json");
    let command = scratch.write(file, EDITED).notes(&api);
    command.run("install vscode").await.ok();
    let installed = scratch.read(file);
    assert!(EDITED.lines().all(|line| installed.contains(line)), "{installed}");
    installed.has("\t\t\"notes\": {\r\n").replace("\r\n", "").lacks("\n");

    command.run("install vscode").await.ok().has("already");
    assert_eq!(scratch.read(file), installed);
    assert_eq!(scratch.read(".vscode/mcp.json.tollbridge.bak"), EDITED);

    scratch.tollbridge([]).run("uninstall vscode").await.ok();
    assert_eq!(scratch.read(file), EDITED);
}

#[tokio::test]
async fn a_second_install_keeps_what_the_user_added_and_drops_the_last_credential() {
    let (api, scratch) = (Service::start(), Scratch::new());
    scratch.notes(&api).env("TOLLBRIDGE_AUTH", "token-value").run("install cursor").await.ok();
    let mut file = parsed(&scratch, CURSOR);
    let secret = std::path::PathBuf::from(file["mcpServers"]["notes"]["env"]["TOLLBRIDGE_AUTH_FILE"].as_str().unwrap());
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&secret.metadata().unwrap()) & 0o777, 0o600);
    file["mcpServers"]["notes"]["env"]["NO_PROXY"] = json!("*");
    file["mcpServers"]["notes"]["disabled"] = json!(true);

    let other = Service::start();
    scratch.write_json(CURSOR, &file).notes(&other).run("install cursor").await.ok();
    let entry = &parsed(&scratch, CURSOR)["mcpServers"]["notes"];
    assert_eq!((&entry["env"], &entry["disabled"]), (&json!({"NO_PROXY": "*"}), &json!(true)));
    entry["args"].to_string().has(&other.url);
    assert!(!secret.exists());
}

#[tokio::test]
async fn files_as_editors_save_them_are_understood() {
    let (api, text) = (Service::start(), "{\"theme\": \"dünkel\"}");
    let utf16: Vec<_> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (content, theme) in [
        (format!("\u{feff}{text}").into_bytes(), json!("dünkel")),
        (utf16, json!("dünkel")),
        (b" \n".to_vec(), json!(null)),
    ] {
        let scratch = Scratch::new();
        scratch.write(CURSOR, content).notes(&api).run("install cursor").await.ok();
        let file = parsed(&scratch, CURSOR);
        assert_eq!((&file["theme"], &file["mcpServers"]["notes"]["args"][0]), (&theme, &json!("serve")));
    }
}

#[tokio::test]
async fn a_file_that_is_in_doubt_is_left_alone() {
    let (api, deep) = (Service::start(), "[".repeat(100_000));
    for (content, reason) in [
        ("{\n\"a\": 1\n\"b\": 2}", "line "),
        ("[]", "JSON object"),
        ("{\"mcpServers\": []}", "not an object"),
        ("{\"mcpServers\": {}, \"mcpServers\": {}}", "twice"),
        ("{\"mcpServers\": {\"notes\": {\"command\": \"npx\"}}}", "another server"),
        (&deep, "left as it is"),
    ] {
        let scratch = Scratch::new();
        let command = scratch.write(CURSOR, content).notes(&api).env("TOLLBRIDGE_AUTH", "token-value");
        command.run("install cursor").await.failed(1).has("mcp.json").has(reason);
        scratch.tollbridge([]).run("uninstall cursor notes").await.failed(1);
        assert_eq!(scratch.read(CURSOR), content);
        assert!(!scratch.path("home/.local").exists());
    }
}

#[tokio::test]
async fn nothing_is_written_for_print_or_for_what_would_not_start() {
    let (api, scratch) = (Service::start(), Scratch::new());
    let command = scratch.notes(&api).env("TOLLBRIDGE_AUTH", "token-value");
    let shown = command.run("install claude-desktop --print --name mine").await.json();
    assert_eq!(shown["mcpServers"]["mine"]["args"][1], scratch.path("api.json").to_str().unwrap());
    shown.to_string().lacks("token-value");
    scratch.tollbridge(["absent.json"]).run("install cursor").await.failed(1).has("absent.json");
    command.run("install cursor --name a/b").await.failed(2);
    assert!(!scratch.path("home").exists());
}

#[tokio::test]
async fn a_url_with_a_key_stays_out_of_a_projects_file() {
    let (api, scratch) =
        (Service::answering(|_| crate::support::Reply::json(&crate::support::notes_description())), Scratch::new());
    let command = scratch.tollbridge([format!("{}/api.json?api_key=key-value", api.url).as_str()]);
    command.run("install claude-code").await.failed(1).has("holds a secret").lacks("key-value");
    assert!(!scratch.path(".mcp.json").exists());
}

#[tokio::test]
async fn only_claude_desktop_gets_a_warning_about_confirmation() {
    let command = Scratch::new().notes(&Service::start()).args(["--confirm", "destructive"]);
    command.run("install claude-desktop").await.stderr.has("confirm");
    command.run("install cursor").await.stderr.lacks("confirm");
}

#[cfg(unix)]
#[tokio::test]
async fn a_linked_file_stays_a_link_and_keeps_its_mode() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let (api, scratch) = (Service::start(), Scratch::new());
    let real = scratch.write("dotfiles/mcp.json", "{}").path("dotfiles/mcp.json");
    std::fs::set_permissions(&real, PermissionsExt::from_mode(0o640)).unwrap();
    symlink(&real, scratch.path(".mcp.json")).unwrap();
    scratch.notes(&api).run("install claude-code").await.ok();
    scratch.read("dotfiles/mcp.json").has("\"notes\"");
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
    assert!(scratch.path(".mcp.json").is_symlink());
}

#[tokio::test]
async fn uninstall_takes_the_entry_that_is_named_and_its_secrets() {
    let (api, scratch) = (Service::start(), Scratch::new());
    for name in ["one", "two"] {
        scratch
            .notes(&api)
            .env("TOLLBRIDGE_AUTH", "token-value")
            .run(&format!("install cursor --name {name}"))
            .await
            .ok();
    }
    let secrets = || std::fs::read_dir(scratch.path("home/.local/state/tollbridge/secrets")).unwrap().count();
    scratch.tollbridge([]).run("uninstall cursor").await.failed(1).has("one, two");
    scratch.tollbridge([]).run("uninstall cursor one").await.ok();
    scratch.read(CURSOR).has("\"two\"").lacks("\"one\"");
    assert_eq!(secrets(), 1);
    scratch.tollbridge([]).run("uninstall cursor api.json").await.ok();
    assert_eq!((parsed(&scratch, CURSOR), secrets()), (json!({"mcpServers": {}}), 0));
}

#[tokio::test]
async fn the_rest_of_a_toml_file_stays_and_uninstall_brings_it_back() {
    let tables =
        "# Mine\nmodel = 'x'   # why\n\n[mcp_servers.other]\ncommand = \"npx\"\n\n[tui]\nsize = 1_000\n# The end\n";
    let dotted = "mcp_servers.other.command = 'npx'\nmodel = 'x'\n";
    for text in [tables, &tables.replace('\n', "\r\n"), dotted, "mcp_servers = {other = {command = 'npx'}}\n", ""] {
        let (api, scratch) = (Service::start(), Scratch::new());
        let command = scratch.write(CODEX, text).notes(&api).env("TOLLBRIDGE_AUTH", "token-value");
        command.run("install codex").await.ok();
        let file: toml_edit::DocumentMut = scratch.read(CODEX).lacks("token-value").parse().unwrap();
        let entry = &file["mcp_servers"]["notes"];
        assert_eq!(entry["args"][1].as_str(), scratch.path("api.json").to_str());
        assert_eq!(scratch.read(entry["env"]["TOLLBRIDGE_AUTH_FILE"].as_str().unwrap()), "token-value");
        command.run("install codex").await.ok().has("already");
        scratch.tollbridge([]).run("uninstall codex").await.ok();
        assert_eq!(scratch.read(CODEX), text);
    }
}

#[tokio::test]
async fn an_update_of_a_toml_entry_keeps_what_the_user_added_and_drops_the_last_credential() {
    let (api, scratch) = (Service::start(), Scratch::new());
    let text = "[mcp_servers.notes]\ncommand = 'tollbridge'\nargs = []\ntool_timeout_sec = 90 # slow\n\
        env = {NO_PROXY = '*', TOLLBRIDGE_AUTH = 'last-key'}\n";
    let command = scratch.write("moved/config.toml", text).notes(&api).env("CODEX_HOME", scratch.path("moved"));
    command.run("install codex").await.ok().has("Updated");
    scratch
        .read("moved/config.toml")
        .has("tool_timeout_sec = 90 # slow")
        .has("NO_PROXY")
        .has(&api.url)
        .lacks("last-key");
}

#[tokio::test]
async fn a_toml_file_that_is_in_doubt_is_left_alone_and_not_quoted() {
    let (api, deep) = (Service::start(), format!("a = {}", "[".repeat(100_000)));
    for (content, reason) in [
        ("a = 1\nkey = 'key-value", "line 2"),
        ("mcp_servers = 1", "not an object"),
        ("[mcp_servers.notes]\nurl = 'http://127.0.0.1:9'", "another server"),
        (&deep, "left as it is"),
    ] {
        let scratch = Scratch::new();
        scratch.write(CODEX, content).notes(&api).run("install codex").await.failed(1).has(reason).lacks("key-value");
        assert_eq!(scratch.read(CODEX), content);
    }
}

#[tokio::test]
async fn the_prefix_that_claude_code_adds_counts_towards_the_length_of_a_name() {
    let name = "n".repeat(64 - "delete_note".len());
    let command = Scratch::new().notes(&Service::start()).args(["--name", &name, "--print"]);
    command.run("install claude-desktop").await.stderr.lacks("shorter");
    command.run("install claude-code").await.stderr.has("shorter");
}

#[tokio::test]
async fn completions_know_the_commands_and_flags() {
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        Scratch::new().tollbridge([shell]).run("completions").await.ok().has("uninstall").has("base-url");
    }
}
