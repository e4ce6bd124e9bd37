use super::{COPY, notes, with_mapping};
use crate::support::Text;

#[tokio::test]
async fn a_mistake_stops_the_start_with_its_line_and_the_nearest_name() {
    let api = notes();
    for (right, wrong, line, said) in [
        ("description:", "descripton:", 4, "did you mean `description`?"),
        ("operation: get_note", "operation: get_notes", 7, "did you mean `get_note`?"),
        ("{id: \"{{args.id}}\"}", "{idd: x}", 7, "did you mean `id`?"),
        (", arguments: {id: \"{{args.id}}\"}", "", 7, "needs the argument `id`"),
        ("args.id", "args.ids", 7, "unknown argument `ids` (did you mean `id`?)"),
        ("args.id", "id", 7, "did you mean `args.id`?"),
        ("\"{{args.id}}\"", "{{args.id}}", 7, "in quotes"),
        ("args.id", "steps.write.body", 7, "unknown earlier step `write`"),
        ("steps.read.body", "steps.reed.body", 8, "did you mean `read`?"),
        ("steps.read.body", "steps.read.bdy", 8, "did you mean `body`?"),
        ("steps.read.body", "steps.read.headers.ETag", 8, "`etag`"),
        ("steps.read.body.text", "jsn args.id", 8, "did you mean `json`?"),
        ("{{steps.read.body.text}}", "{{#if args.id}}", 8, "template"),
        ("{{steps.read.body.text}}", "{{#each steps.read.body}}{{args.id}}{{/each}}", 8, "@root.args.id"),
        ("id: write", "id: read", 8, "two steps"),
        ("id: write", "id: write, when: args.id = 1", 8, "needs `==`"),
        ("id: write", "id: write, each: args.idz", 8, "did you mean `id`?"),
        ("required: [id]", "required: [ids]", 5, "did you mean `id`?"),
        ("type: string", "type: text", 5, "not a JSON Schema"),
        ("properties:", "propertes:", 5, "did you mean `properties`?"),
        ("type: string", "type: string, maxlength: 3", 5, "did you mean `maxLength`?"),
        ("type: string", "type: string, default: [1]", 3, "a default is wrong"),
        ("steps.read.body.text", "if args.id", 8, "write `#if`"),
        ("copy_note", "list_notes", 3, "choose another name"),
        ("copy_note", "read_result", 3, "already"),
        ("copy_note", "copy note", 3, "only letters"),
        ("\ntools", "version: 2\ntools", 1, "version 1"),
    ] {
        let output = with_mapping(&api, &COPY.replacen(right, wrong, 1)).run("serve").await;
        output.failed(1).has(&format!("m.yaml:{line}:")).has(said);
    }
}

#[tokio::test]
async fn what_could_not_work_is_refused_with_its_reason() {
    let api = notes();
    for (tool, said) in [
        ("{}", "needs an `operation`"),
        ("{operation: get_note, hide: [id]}", "`id` is required"),
        ("{operation: list_notes, fixed: {limit: many}}", "`limit`"),
        ("{operation: list_notes, defaults: {limit: 0}}", "`limit`"),
        ("{operation: list_notes, rename: {limt: n}}", "did you mean `limit`?"),
        ("{operation: add_note, rename: {pin: text}}", "two arguments"),
        ("{operation: list_notes, result: {select: 'a[', }}", "JMESPath"),
        ("{operation: list_notes, pages: {cursor: body.next}}", "{{cursor}}"),
        ("{operation: list_notes, pages: }", "expected"),
        ("{request: {path: /a}, fixed: {a: 1}}", "reshape"),
        ("{request: {path: 'http://127.0.0.1/a'}}", "base_url"),
        ("{request: {path: '/a?b=1'}}", "`query`"),
        ("{request: {path: '/a/{id}'}}", "{{args.name}}"),
        ("{request: {path: /a, json: {}}}", "needs a `method`"),
        ("{request: {method: PSOT, path: /a}}", "`POST`"),
        ("{request: {path: /a, headers: {Host: x}}}", "connection"),
        ("{request: {path: /a, headers: {Upgrade: x}}}", "connection"),
        ("{request: {path: /a}, input: {not: {$schema: 'http://json-schema.org/draft-07/schema#'}}}", "dialect"),
        ("{request: {method: PUT, path: /a, headers: {Content-Type: application/json}, text: x}}", "under `json`"),
    ] {
        with_mapping(&api, &format!("tools:\n  t: {tool}")).run("serve").await.failed(1).has("m.yaml:2:").has(said);
    }
    for (file, said) in [
        ("resources:\n  r: {uri: 'n://{id}', operation: delete_note}", "may not write"),
        ("resources:\n  r: {uri: 'n://{key}', operation: get_note}", "unknown argument `key`"),
        ("resources:\n  r: {uri: 'n://r', file: none.md}", "cannot be read"),
        ("resources:\n  r: {uri: '1n://r', template: x}", "is not a URI"),
        ("resources:\n  r: {uri: 'n://a b/{id}', template: x}", "percent-encode"),
        ("resources:\n  r: {uri: 'n://a/{id}}', template: x}", "is not a URI"),
        ("resources:\n  r: {uri: 'n://a', media_type: text, template: x}", "is not a media type"),
        ("prompts:\n  p: {template: '{{args.a}}'}", "unknown argument `a`"),
        ("overlay: 1.0.0", "--overlay"),
        ("# nothing yet", "empty"),
    ] {
        with_mapping(&api, file).run("serve").await.failed(1).has("m.yaml").has(said);
    }
}

#[tokio::test]
async fn aliases_that_multiply_and_deep_nesting_are_named_as_the_cause() {
    let levels = (1..9).map(|level| format!("&l{level} [{}]", vec![format!("*l{}", level - 1); 9].join(",")));
    let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    for (value, said) in [
        (format!("[&l0 text, {}]", levels.collect::<Vec<_>>().join(", ")), "aliases multiply"),
        (nested(61), "deeper than the limit of 64"),
        (nested(1000), "deeper than the limit of 64"),
    ] {
        let mapping = format!("tools: {{t: {{result: {{json: {value}}}}}}}");
        with_mapping(&notes(), &mapping).run("serve").await.failed(1).has(said);
    }
}
