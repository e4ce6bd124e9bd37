//! What the targets in `fuzz/` do with their bytes. Each goes in as a user would, and none reaches a network.
#![allow(clippy::unwrap_used, clippy::missing_panics_doc, reason = "a panic is how a target reports a fault")]

use std::path::PathBuf;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::value::RawValue;
use serde_json::{Map, Value};
use tempfile::TempDir;
use tokio::io::AsyncReadExt;

use crate::audit::verify;
use crate::call::{Call, Context, Current, Generation, Unattended};
use crate::catalog::Input;
use crate::config::{Config, Effect, Flags, Limits, Selector, Setting, Source, ToolAttributes, yaml};
use crate::gate::Lock;
use crate::mapping::Requirement;
use crate::mcp::Dispatcher;
use crate::reply::{Body, Masks, Reply, Selection};
use crate::script::{self, CallFailure, Host, ScriptError};
use crate::secrets::Secrets;
use crate::upstream::Response;
use crate::{app, transport};

/// Its tools and resources answer from templates.
const OFFLINE: &str = r#"
tools:
  echo:
    description: Echo
    input: {properties: {text: {type: string}, data: {type: object}, counts: {type: array, items: {type: integer}}}}
    result: {template: "{{args}}"}
prompts: {greet: {arguments: [{name: who}], template: "Greet {{args.who}}."}}
resources: {page: {uri: "test://page/{id}", template: "Page {{args.id}}"}}
"#;

/// Whatever loads gives schemas that compile, and requests that can be built or are refused.
pub fn description(bytes: &[u8]) {
    let files = Files::new();
    let flags = Flags { specs: vec![Source::File(files.add("api", bytes))], ..flags() };
    run(load(&flags)).into_iter().for_each(try_tools);
}

/// Likewise, for a mapping file or an Arazzo document on the demo's description.
pub fn mapping(bytes: &[u8]) {
    let files = Files::new();
    let specs = vec![Source::File(files.add("tasks.yaml", include_bytes!("../specs/tasks.yaml")))];
    run(load(&Flags { specs, mappings: vec![files.add("mapping", bytes)], ..flags() })).into_iter().for_each(try_tools);
}

/// Whatever comes in on stdio, each line that goes out is JSON.
pub fn message(bytes: &[u8]) {
    static SERVED: LazyLock<Current> = LazyLock::new(|| Current::new(run(load(&offline(&Files::new()))).unwrap()));
    let (dispatcher, mut output) = (Dispatcher::new(SERVED.clone()), String::new());
    run(async {
        let (writer, mut reader) = tokio::io::duplex(1 << 16);

        let serving = transport::stdio::serve(dispatcher, bytes, writer, std::future::pending());
        tokio::try_join!(serving, reader.read_to_string(&mut output)).unwrap();
    });
    output.lines().for_each(|line| _ = serde_json::from_str::<serde::de::IgnoredAny>(line).unwrap());
}

/// A registration, a client's id or document, a form or a token.
pub fn sign_in(bytes: &[u8]) {
    crate::identity::sign_in::fuzz(bytes);
}

/// The first line is tried as a selector of tools, and as a `_select` on the rest, which must then give JSON.
pub fn selector(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let (expression, rest) = text.split_once('\n').unwrap_or((&text, ""));
    if let Ok(selector) = Selector::parse(expression) {
        let names = vec![rest.to_owned()];
        selector.matches(&ToolAttributes {
            tags: names.clone(),
            names,
            method: None,
            path: None,
            effect: Effect::Read,
        });
    }
    let Ok(selection) = Selection::parse(expression) else { return };
    if let Ok(Body::Json(picked)) = run(Body::Text(rest.to_owned()).selected(
        &selection,
        &http::HeaderMap::new(),
        &crate::memory::Share::unlimited(),
    )) {
        serde_json::from_str::<serde::de::IgnoredAny>(picked.as_str()).unwrap();
    }
}

/// No bytes pass for a sealed record, and all come back whole from one.
pub fn store(bytes: &[u8]) {
    let config = Config { state_key: Some(crate::config::Secret::new(&"k".repeat(32))), ..Config::default() };
    let store = crate::store::StoreState::default().get(&config, &Secrets::default()).unwrap();
    assert_eq!(store.unseal("other", &String::from_utf8_lossy(bytes)), None);
    let sealed = store.seal("own", bytes).unwrap();
    assert_eq!((store.unseal("own", &sealed).as_deref(), store.unseal("other", &sealed)), (Some(bytes), None));
}

/// A file that verifies still does once a call has been recorded in it.
pub fn audit(bytes: &[u8]) {
    let files = Files::new();
    let path = files.add("audit.jsonl", bytes);
    let before = verify(&path, None, None);
    run(async {
        let Ok(generation) = load(&Flags { audit: Some(path.clone()), ..offline(&files) }).await else { return };
        let context = Context::local(generation.into());
        _ = Call::new("echo", Map::new(), &context, &Unattended).run().await;
        context.generation.audit().flush().await;
    });
    if let Ok(before) = before {
        assert!(verify(&path, None, None).unwrap().records >= before.records);
    }
}

/// Whatever an engine writes, the server's side ends with a result or an error, and within the limit on calls.
pub fn script(bytes: &[u8]) {
    struct Counting(AtomicUsize);
    impl Host for Counting {
        async fn call(&self, _: script::Request) -> Result<Box<RawValue>, CallFailure> {
            self.0.fetch_add(1, Ordering::Relaxed);
            Ok(RawValue::NULL.to_owned())
        }

        async fn stop(&self) {}
    }

    let (host, limits) = (Counting(0.into()), Limits { script_calls: 4, message_size: 2000, ..Limits::default() });
    let exited = async { ScriptError::Protocol };
    let finished = run(script::serve(bytes, tokio::io::sink(), exited, "é\nreturn 1", &limits, &host));
    assert!(finished.result.err().is_none_or(|error| !error.to_string().is_empty()));
    assert!(host.0.into_inner() <= limits.script_calls);
}

/// The first line is tried as a rule's condition on the rest, and the whole as a lock.
pub fn rule(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let (condition, facts) = text.split_once('\n').unwrap_or((&text, ""));
    if let Ok(requirement) = Requirement::parse(condition) {
        requirement.holds(&facts.parse().unwrap_or_default());
    }
    if let Ok(lock) = Lock::parse(&text, "lock".as_ref()) {
        assert!(Lock::parse(&lock.text(), "lock".as_ref()).unwrap().changes_to(&lock).is_empty());
    }
}

/// Under any label a reply can be masked, and JSON stays JSON.
pub fn mask(bytes: &[u8]) {
    static MASKS: LazyLock<Masks> = LazyLock::new(|| {
        let mask = yaml::parse(r"{fields: [email, '*_token'], patterns: ['\d{3}-\d\d']}", "mask".as_ref());
        [mask.map(std::sync::Arc::new).unwrap()].into_iter().collect()
    });
    for label in ["application/json", "text/csv", "text/plain"] {
        let headers = http::HeaderMap::from_iter([(http::header::CONTENT_TYPE, label.parse().unwrap())]);
        let response = Response { headers, body: bytes.to_vec().into(), ..Response::default() };
        let (url, secrets) = ("http://service.test".parse().unwrap(), Secrets::default());
        let reply = run(Reply::read(response, &http::Method::GET, &url, &secrets));
        let reply = run(reply.masked(&MASKS, &crate::memory::Share::unlimited())).unwrap();
        if let Body::Json(json) = reply.body {
            serde_json::from_str::<serde::de::IgnoredAny>(json.as_str()).unwrap();
        }
    }
}

/// Whatever a login is answered with, reading it ends.
pub fn login(bytes: &[u8]) {
    crate::credentials::read_login_reply(bytes);
}

async fn load(flags: &Flags) -> Result<Generation, app::StartError> {
    app::load(Config::load(flags)?).await
}

fn try_tools(generation: Generation) {
    let context = Context::local(generation.into());
    for tool in &context.generation.catalog().tools {
        let input = Input::new(serde_json::from_str(tool.definition.input_schema.get()).unwrap());
        assert_eq!(input.compile_error(), None);
        let Value::Object(arguments) = sample(input.schema()) else { continue };
        _ = Call::new(&tool.definition.name, arguments, &context, &Unattended).dry_run();
    }
}

fn sample(schema: &Value) -> Value {
    match (&schema["enum"][0], schema["type"].as_str()) {
        (Value::Null, Some("object")) => {
            let properties = schema["properties"].as_object().into_iter().flatten().filter(|(name, _)| *name != "text");
            properties.map(|(name, property)| (name.clone(), sample(property))).collect()
        }
        (Value::Null, Some("array")) => Value::from([sample(&schema["items"])]),
        (Value::Null, Some("integer" | "number")) => 1.into(),
        (Value::Null, Some("boolean")) => true.into(),
        (Value::Null, _) => "abcd".into(),
        (choice, _) => choice.clone(),
    }
}

fn flags() -> Flags {
    Flags { base_url: Setting::parse("http://127.0.0.1:9").ok(), ..Flags::default() }
}

fn offline(files: &Files) -> Flags {
    Flags { mappings: vec![files.add("offline.yaml", OFFLINE.as_bytes())], ..flags() }
}

fn run<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(work)
}

struct Files(TempDir);

impl Files {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn add(&self, name: &str, content: &[u8]) -> PathBuf {
        let path = self.0.path().join(name);
        std::fs::write(&path, content).unwrap();
        path
    }
}

#[test]
fn each_target_holds_on_its_seeds() {
    type Target = fn(&[u8]);
    let targets: [(&str, Target); 11] = [
        ("description", description),
        ("mapping", mapping),
        ("message", message),
        ("selector", selector),
        ("audit", audit),
        ("login", login),
        ("sign_in", sign_in),
        ("store", store),
        ("script", script),
        ("rule", rule),
        ("mask", mask),
    ];
    for (name, target) in targets {
        for seed in std::fs::read_dir(format!("{}/fuzz/seeds/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap() {
            target(&std::fs::read(seed.unwrap().path()).unwrap());
        }
    }
}
