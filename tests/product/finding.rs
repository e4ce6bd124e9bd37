//! A description from a URL: finding it, fetching it with a credential, and the last good copy.

use serde_json::json;

use crate::support::{Command, Reply, Scratch, Service, Text, notes_description};

const KEY: &str = "upstream-key-value";

fn site(pages: Vec<(&'static str, Reply)>) -> Service {
    Service::answering(move |seen| {
        pages.iter().find(|(path, _)| *path == seen.path()).map_or(Reply::empty(404), |(_, reply)| reply.clone())
    })
}

fn html(text: &str) -> Reply {
    Reply::body("text/html", format!("<!doctype html>{text}"))
}

fn script(text: &str) -> Reply {
    Reply::body("text/javascript", text.to_owned())
}

fn notes() -> Reply {
    Reply::json(&notes_description())
}

fn at(service: &Service, path: &str) -> Command {
    Scratch::new().tollbridge([&*format!("{}{path}", service.url)])
}

#[tokio::test]
async fn a_services_address_leads_to_its_description_and_calls_go_back_there() {
    let api = site(vec![("/", Reply::ok()), ("/v3/api-docs", notes()), ("/notes/1", Reply::ok())]);
    let output = at(&api, "").args(["get_note", "id=1"]).run("call").await;
    assert_eq!(output.json(), json!({"ok": true}));
    output.stderr.has(&format!("found the description at {}/v3/api-docs", api.url));
}

#[tokio::test]
async fn the_places_of_single_products_are_known() {
    for place in ["/api/spec.yaml", "/v1/__api__", "/api/v1/openapi.json", "/server/specs/oas"] {
        at(&site(vec![(place, notes())]), "/app/home").run("tools").await.ok().has("get_note");
    }
}

#[tokio::test]
async fn a_description_that_names_its_server_is_preferred() {
    let mut mounted = notes_description();
    mounted["servers"] = json!([{"url": "/api"}]);
    let mut plain = notes_description();
    plain.as_object_mut().unwrap().remove("servers");
    let pages = [("/openapi.json", &plain), ("/api/v1/openapi.json", &mounted), ("/api/notes/1", &json!({"id": 1}))];
    let api = site(pages.map(|(path, body)| (path, Reply::json(body))).into());
    assert_eq!(at(&api, "").args(["get_note", "id=1"]).run("call").await.json(), json!({"id": 1}));
}

#[tokio::test]
async fn json_that_is_no_description_does_not_end_the_search() {
    for (path, greeting, place) in [
        ("/api", json!({"name": "notes", "openapi": "3.1.0"}), "/api/openapi.json"),
        ("/index.json", json!([1]), "/swagger.json"),
        ("/", json!({"openapi_url": "/about/this"}), "/about/this"),
    ] {
        let api = site(vec![(path, Reply::json(&greeting)), (place, notes())]);
        at(&api, path).run("tools").await.ok().has("get_note");
    }
}

#[tokio::test]
async fn a_redirect_to_a_login_page_is_taken_for_a_401() {
    let api = Service::answering(|seen| match (seen.path(), seen.header("authorization")) {
        ("/", _) => html("Welcome"),
        ("/swagger.json", Some(_)) => notes(),
        _ => Reply::empty(302).header("location", "/users/sign_in"),
    });
    at(&api, "/swagger.json").run("tools").await.failed(1).has("login page").has("TOLLBRIDGE_AUTH");
    at(&api, "").run("tools").await.failed(1).has("ask for a credential").has("TOLLBRIDGE_AUTH");
    for path in ["/swagger.json", ""] {
        at(&api, path).env("TOLLBRIDGE_AUTH", KEY).run("tools").await.ok().has("get_note");
    }
    assert!(api.seen().iter().all(|seen| seen.path() != "/users/sign_in"));
}

#[tokio::test]
async fn a_404_hints_at_the_base_path_until_a_call_has_succeeded() {
    let api = Service::answering(|_| Reply::empty(404));
    let mut client = Scratch::new().notes(&api).stdio().open().await;
    client.call("list_notes", json!({})).await.error().has("base path").has("--base-url");
    api.next(Reply::ok());
    client.call("list_notes", json!({})).await.ok();
    client.call("list_notes", json!({})).await.error().lacks("--base-url");
}

#[tokio::test]
async fn a_swagger_ui_page_is_followed_through_its_script_and_its_settings() {
    let other = Service::start();
    let starter = format!("SwaggerUIBundle({{url: '{}/swagger.json', configUrl: '/docs/settings'}})", other.url);
    let api = site(vec![
        ("/ui", Reply::empty(301).header("location", "/ui/index.html")),
        ("/ui/index.html", html(r#"<script src="./swagger-initializer.js"></script>"#)),
        ("/ui/swagger-initializer.js", script(&starter)),
        ("/docs/settings", Reply::json(&json!({"urls": [{"url": "/docs/public"}]}))),
        ("/docs/public", notes()),
    ]);
    at(&api, "/ui").run("tools").await.ok().has("get_note");
    assert_eq!((api.count(), other.count()), (5, 0));
}

#[tokio::test]
async fn a_description_inside_a_pages_script_is_used() {
    let api = site(vec![
        ("/docs/", html(r#"<script src="swagger-ui-init.js"></script>"#)),
        ("/docs/swagger-ui-init.js", script(&format!("var options = {{\"swaggerDoc\": {}}};", notes_description()))),
    ]);
    at(&api, "/docs/").run("tools").await.ok().has("get_note");
}

#[tokio::test]
async fn a_description_on_another_origin_is_named_and_not_fetched() {
    let other = Service::answering(|_| notes());
    let address = format!("{}/notes.yaml", other.url);
    let api = site(vec![
        ("/docs", html(&format!("<redoc spec-url='{address}'>"))),
        ("/openapi.json", Reply::empty(302).header("location", &address)),
    ]);
    at(&api, "/docs").run("tools").await.failed(1).has("HTML").has(&address).has("another origin");
    assert_eq!(other.count(), 0);
}

#[tokio::test]
async fn another_file_does_not_stand_in_for_a_mistyped_one() {
    let api = site(vec![("/openapi.json", notes())]);
    at(&api, "/v2/opnapi.json").run("tools").await.failed(1).has("404");
    assert_eq!(api.count(), 1);
}

#[tokio::test]
async fn a_credential_goes_to_a_description_only_once_it_is_refused() {
    let api =
        Service::answering(|seen| if seen.header("authorization").is_some() { notes() } else { Reply::empty(401) });
    at(&api, "/api.json").run("tools").await.failed(1).has("401").has("TOLLBRIDGE_AUTH");
    at(&api, "/api.json").env("TOLLBRIDGE_AUTH", KEY).run("tools").await.ok();
    at(&api, "/api.json").args(["-H", "Authorization: Own key"]).run("tools").await.ok();
    Scratch::new()
        .tollbridge([&*format!("{}/api.json", api.url.replace("//", "//me:p%40ss@"))])
        .run("tools")
        .await
        .ok();
    let sent: Vec<_> =
        api.seen().iter().map(|seen| seen.header("authorization").unwrap_or("none").to_owned()).collect();
    assert_eq!(sent, ["none", "none", &format!("Bearer {KEY}"), "none", "Own key", "Basic bWU6cEBzcw=="]);
}

#[tokio::test]
async fn a_redirected_description_does_not_take_the_credential_with_it() {
    let other = Service::answering(|_| notes());
    let api = site(vec![("/api.json", Reply::empty(302).header("location", &format!("{}/api.json", other.url)))]);
    let command = at(&api, "/api.json").env("TOLLBRIDGE_AUTH", KEY).args(["get_note", "id=1"]);
    command.run("call").await.failed(1).has("--base-url").has(&other.url);
    assert_eq!((other.count(), other.last().header("authorization")), (1, None));
}

#[tokio::test]
async fn the_last_good_copy_stands_in_while_the_url_is_down() {
    let root = json!({"openapi": "3.0.3", "paths": {"/x": {"$ref": "x.json"}}});
    let files = |part: Reply| {
        let root = Reply::json(&root);
        move |seen: &crate::support::Seen| if seen.path() == "/api.json" { root.clone() } else { part.clone() }
    };
    let api = Service::answering(files(Reply::json(&json!({"get": {"operationId": "first"}}))));
    let scratch = Scratch::new();
    let command = scratch.tollbridge([&*format!("{}/api.json?key=hidden-value", api.url)]);
    command.run("tools").await.stderr.lacks("copy");

    api.answer(files(Reply::empty(503)));
    let output = command.run("tools").await;
    output.ok().has("first");
    output.stderr.has("last good copy").has("503");
    api.answer(files(Reply::json(&json!({"get": {"operationId": "second"}}))));
    command.run("tools").await.ok().has("second");
    api.answer(|_| Reply::empty(403));
    command.run("tools").await.failed(1).has("403");

    api.answer(|_| Reply::hang_up());
    let mut client = command.stdio().open().await;
    assert!(client.tool_names().await.contains(&"second".to_owned()));
    client.process().logged("last good copy").await.lacks("hidden-value");

    let copy = std::fs::read_dir(scratch.path("home/.cache/tollbridge/descriptions")).unwrap().next().unwrap().unwrap();
    std::fs::read_to_string(copy.path()).unwrap().lacks("hidden-value");
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::PermissionsExt::mode(&copy.metadata().unwrap().permissions()) & 0o777, 0o600);
}

#[tokio::test]
async fn a_description_over_the_limit_is_refused() {
    let api = Service::answering(|_| notes());
    let yaml = format!("{{apis: {{a: {{spec: '{}/api.json'}}}}, limits: {{description_size: 100}}}}", api.url);
    Scratch::new()
        .write("c.yaml", yaml)
        .tollbridge(["-c", "c.yaml"])
        .run("tools")
        .await
        .failed(1)
        .has("description_size");
}
