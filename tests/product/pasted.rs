//! Files with what copying and typing leave in them give the clean file's result, or a message that names the cause.

use crate::support::{Scratch, Text, notes_description};

const BASE: [&str; 2] = ["--base-url", "http://127.0.0.1:9"];

#[tokio::test]
async fn every_kind_of_file_names_a_markdown_fence_or_a_no_break_space() {
    for (text, cause) in
        [("```yaml\ntools: {}\n```\n", "Markdown block"), ("tools:\u{a0}\n  one: 1\n", "line 1 has a no-break space")]
    {
        let scratch = Scratch::new();
        scratch.write("pasted.yaml", text).write_json("api.json", &notes_description());
        for arguments in ["pasted.yaml", "-c pasted.yaml", "api.json -m pasted.yaml", "api.json --overlay pasted.yaml"]
        {
            scratch.tollbridge(BASE).run(&format!("tools {arguments}")).await.failed(1).has("pasted.yaml").has(cause);
        }
        scratch.tollbridge(BASE).run("install cursor api.json --file pasted.yaml").await.failed(1).has(cause);
    }
}

#[tokio::test]
async fn a_comment_before_json_a_quoted_number_and_an_empty_configuration_are_named() {
    for (flag, text, cause) in [
        ("", format!("// Exported\n{:#}", notes_description()), "starts with a comment"),
        ("-c", "tools: {description_length: '40'}".to_owned(), "whole number, without quotes"),
        ("-c", String::new(), "no `apis`"),
    ] {
        let command = Scratch::new().write("pasted", text).tollbridge(BASE);
        command.run(&format!("tools {flag} pasted")).await.failed(1).has("pasted").has(cause);
    }
}

#[tokio::test]
async fn a_fault_in_a_configuration_is_told_in_the_files_terms_and_not_in_rusts() {
    for (text, cause) in [
        ("audit:\n  file:\n", "2:7: null is not allowed here"),
        ("mode: auto\n---\nmode: auto\n", "only single YAML document expected"),
        ("mode: *gone\n", "unknown anchor"),
    ] {
        Scratch::new().write("pasted", text).tollbridge(BASE).run("tools -c pasted").await.failed(1).has(cause);
    }
}

#[tokio::test]
async fn spaces_around_a_parameters_location_do_not_cost_the_parameter() {
    let text = notes_description().to_string().replace("\"query\"", "\" query \"");
    let command = Scratch::new().write("api.json", text).tollbridge(BASE);
    command.run("call api.json list_notes limit=5 --dry-run").await.ok().has("/notes?limit=5");
}
