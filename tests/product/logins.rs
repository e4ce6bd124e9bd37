//! Passwords, login operations and pages, cookies, commands and AWS keys.

use serde_json::{Value, json};

use crate::credentials::secured;
use crate::support::{Client, Command, Hold, Reply, Scratch, Seen, Service, Text, ToolResult, notes_description};

const PASSWORD: &str = "correct horse&é";
const BASIC: &str = "Basic YW5uOmNvcnJlY3QgaG9yc2Umw6k=";
const PAGE: &str = r#"<form action="/search"><input name="q"></form>
    <script>show('<form><input type="password" name="decoy"></form>')</script>
    <FORM method=post action="check?a=1&amp;b=2"><input type="hidden" name="ticket" value="a&amp;b">
    <input name="company" value="acme"><input type="email" name="who"><input type="Password" name="word">
    <input type="checkbox" name="stay" checked><input type="checkbox" name="news"></FORM>"#;

fn as_ann(command: Command) -> Command {
    command.env("TOLLBRIDGE_USERNAME", "ann").env("TOLLBRIDGE_PASSWORD", PASSWORD)
}

/// Adds `log_in`, a POST to `/login` whose JSON body has these text fields.
fn with_login(mut description: Value, fields: &[&str]) -> Value {
    let properties: Value = fields.iter().map(|name| (*name, json!({"type": "string"}))).collect();
    let content = json!({"application/json": {"schema": {"type": "object", "properties": properties}}});
    description["paths"]["/login"]["post"] = json!({"operationId": "log_in", "requestBody": {"content": content}});
    description
}

fn usual() -> Value {
    with_login(notes_description(), &["username", "password"])
}

async fn serve(api: &Service, description: &Value, login: &str) -> Client {
    as_ann(Scratch::new().described(api, description)).args(["--login", login]).stdio().open().await
}

async fn list(client: &mut Client) -> ToolResult {
    client.call("list_notes", json!({})).await
}

async fn add(client: &mut Client) -> ToolResult {
    client.call("add_note", json!({"text": "a"})).await
}

fn token(value: &str) -> Reply {
    Reply::json(&json!({"token": value}))
}

fn cookie(line: &str) -> Reply {
    Reply::empty(204).header("set-cookie", line)
}

fn page(html: &'static str) -> Reply {
    Reply::body("text/html", html)
}

fn redirect(status: u16, to: &str) -> Reply {
    Reply::empty(status).header("location", to)
}

fn routes(api: &Service) -> Vec<String> {
    api.seen().iter().map(|seen| format!("{} {}", seen.method, seen.path())).collect()
}

fn logins(api: &Service) -> usize {
    routes(api).iter().filter(|route| *route == "POST /login").count()
}

fn password_flow() -> Value {
    let flows = json!({"clientCredentials": {"tokenUrl": "/machines"}, "password": {"tokenUrl": "/login"}});
    let schemes = json!({"basic": {"type": "http", "scheme": "basic"}, "oauth": {"type": "oauth2", "flows": flows}});
    secured(&schemes, &json!([{"basic": []}, {"oauth": []}]))
}

#[tokio::test]
async fn a_password_goes_to_the_password_flow_at_that_flows_own_endpoint() {
    let (api, scratch) = (Service::start(), Scratch::new());
    api.next(Reply::json(&json!({"access_token": "access-1"})));
    let command = scratch.write("password", format!("\u{feff}{PASSWORD}\r\n")).described(&api, &password_flow());
    let command = command.env("TOLLBRIDGE_USERNAME", "ann").env("TOLLBRIDGE_PASSWORD_FILE", "password");
    list(&mut command.stdio().open().await).await.ok();
    assert_eq!(routes(&api), ["POST /login", "GET /notes"]);
    let fields = ["grant_type", "username", "password"].map(|name| api.seen()[0].form(name).unwrap());
    assert_eq!(fields, ["password", "ann", PASSWORD]);
    assert_eq!(api.last().header("authorization"), Some("Bearer access-1"));
}

#[tokio::test]
async fn with_no_password_flow_a_password_goes_as_basic() {
    let schemes = json!({"key": {"type": "http", "scheme": "bearer"}, "basic": {"type": "http", "scheme": "basic"}});
    let api = Service::start();
    let command = Scratch::new().described(&api, &secured(&schemes, &json!([{"key": []}, {"basic": []}])));
    list(&mut as_ann(command).stdio().open().await).await.ok();
    assert_eq!(api.last().header("authorization"), Some(BASIC));
}

#[tokio::test]
async fn calls_share_one_login_which_is_made_at_the_first_need_and_not_served() {
    let (api, hold) = (Service::start(), Hold::new());
    api.next(token("first-token").held(&hold));
    let mut client = serve(&api, &usual(), "log_in").await;
    client.tool_names().await.join(" ").has("list_notes").lacks("log_in");
    client.request("tools/call", json!({"name": "log_in"})).await["error"].to_string().has("Unknown tool");
    assert_eq!(api.count(), 0);
    let mut calls = Vec::new();
    for _ in 0..5 {
        calls.push(client.start_call("list_notes", json!({})).await);
    }
    hold.reached(1).await;
    hold.release();
    for call in calls {
        client.finish_call(call).await.ok();
    }
    assert_eq!(api.seen()[0].json(), json!({"username": "ann", "password": PASSWORD}));
    assert_eq!((logins(&api), api.last().header("authorization")), (1, Some("Bearer first-token")));

    api.next(Reply::empty(401)).next(token("second-token"));
    add(&mut client).await.ok();
    assert_eq!((logins(&api), api.last().header("authorization")), (2, Some("Bearer second-token")));
}

#[tokio::test]
async fn the_arguments_of_a_login_are_told_by_their_names_and_the_flag_adds_more() {
    let api = Service::start();
    api.next(token("the-token"));
    let description = with_login(notes_description(), &["realm", "userEmail", "pwd", "otp"]);
    list(&mut serve(&api, &description, "POST /login realm=staff").await).await.ok();
    assert_eq!(api.seen()[0].json(), json!({"realm": "staff", "userEmail": "ann", "pwd": PASSWORD}));
}

#[tokio::test]
async fn the_token_is_found_in_the_usual_places() {
    let json = |body| Reply::json(&body);
    for reply in [
        json(json!({"refresh": "other", "access": "the-token-of-this-login"})),
        json(json!({"refresh": {"token": "other"}, "data": {"accessToken": "the-token-of-this-login"}})),
        json(json!("the-token-of-this-login")),
        Reply::empty(204).header("authorization", "Bearer the-token-of-this-login"),
    ] {
        let api = Service::start();
        api.next(reply);
        list(&mut serve(&api, &usual(), "log_in").await).await.ok();
        assert_eq!(api.last().header("authorization"), Some("Bearer the-token-of-this-login"));
    }
}

#[tokio::test]
async fn the_configuration_says_where_an_unusual_token_is() {
    for (place, expected) in [("'tickets[0]'", "Bearer in-the-body"), ("'header:X-Ticket'", "Bearer in-a-header")] {
        let (api, scratch) = (Service::start(), Scratch::new());
        let login = format!("{{operation: log_in, arguments: {{password: '${{WORD}}'}}, token: {place}}}");
        let yaml = format!("apis: {{notes: {{$API, auth: {{default: {login}}}}}}}");
        let command = scratch.write_json("api.json", &usual()).configured(&api, &yaml).env("WORD", PASSWORD);
        api.next(Reply::json(&json!({"tickets": ["in-the-body"], "token": "other"})).header("x-ticket", "in-a-header"));
        list(&mut command.stdio().open().await).await.ok();
        assert_eq!(api.seen()[0].json(), json!({"password": PASSWORD}));
        assert_eq!(api.last().header("authorization"), Some(expected));
        list(&mut command.stdio().open().await).await.error().has("no text at `token`");
    }
}

#[tokio::test]
async fn a_login_that_alone_takes_basic_is_named_and_its_token_goes_to_the_other_scheme() {
    let key = json!({"type": "apiKey", "in": "header", "name": "X-Session"});
    let mut description = secured(&json!({"key": key, "basic": {"type": "basic"}}), &json!([{"key": []}]));
    description["paths"]["/authentication"]["get"] = json!({"operationId": "enter", "security": [{"basic": []}]});
    let api = Service::start();
    let command = Scratch::new().described(&api, &description);
    command.run("check").await.ok().has("--login enter").lacks("takes a password");
    as_ann(command).run("serve").await.failed(1).has("--login enter");

    api.next(Reply::json(&json!({"authToken": {"token": "the-token"}})));
    list(&mut serve(&api, &description, "enter").await).await.ok();
    assert_eq!(api.seen()[0].header("authorization"), Some(BASIC));
    assert_eq!((api.last().header("x-session"), api.last().header("authorization")), (Some("the-token"), None));
}

#[tokio::test]
async fn cookies_follow_their_own_rules_and_a_csrf_cookie_is_echoed() {
    for (name, header) in [("csrftoken", "x-csrftoken"), ("XSRF-TOKEN", "x-xsrf-token"), ("_xsrf", "x-xsrftoken")] {
        let api = Service::start();
        let others = ["admin=1; Path=/admin", "old=1; Max-Age=0", "foreign=1; Domain=example.com"];
        let reply = cookie("sid=first; Path=/").header("set-cookie", &format!("{name}=a%3Db; Path=/"));
        api.next(others.iter().fold(reply, |reply, line| reply.header("set-cookie", line)));
        api.next(cookie("sid=second; Path=/"));
        let mut client = serve(&api, &usual(), "log_in").await;
        list(&mut client).await.ok();
        add(&mut client).await.ok();
        let sent = api.last();
        let mut cookies: Vec<_> = sent.header("cookie").unwrap().split("; ").collect();
        cookies.sort_by_key(|cookie| cookie.starts_with("sid"));
        assert_eq!(cookies, [&format!("{name}=a%3Db"), "sid=second"]);
        assert_eq!((sent.header(header), sent.header("authorization")), (Some("a=b"), None));
    }
}

#[tokio::test]
async fn a_session_is_renewed_however_the_service_says_that_it_has_ended() {
    let deleting = Reply::empty(403).header("set-cookie", "sid=; Max-Age=0");
    for refusal in [Reply::empty(401), Reply::empty(403), deleting, redirect(302, "/accounts/login/?next=/notes")] {
        let api = Service::start();
        api.next(cookie("sid=first")).next(Reply::ok()).next(refusal).next(cookie("sid=second"));
        let mut client = serve(&api, &usual(), "log_in").await;
        list(&mut client).await.ok();
        add(&mut client).await.ok();
        assert_eq!(routes(&api)[2..], ["POST /notes", "POST /login", "POST /notes"]);
        assert_eq!(api.last().header("cookie"), Some("sid=second"));
    }
}

#[tokio::test]
async fn a_login_page_never_passes_for_a_reply_and_a_write_that_may_be_done_is_not_repeated() {
    let api = Service::answering(|seen| match (seen.method.as_str(), seen.path()) {
        ("POST", "/login") => cookie("sid=never-accepted"),
        (_, "/login") => page(PAGE),
        _ => redirect(302, "/login"),
    });
    let mut client = serve(&api, &usual(), "log_in").await;
    add(&mut client).await.error().has("was not followed");
    assert_eq!(routes(&api), ["POST /login", "POST /notes"]);
    for _ in 0..5 {
        list(&mut client).await.error().has("has not accepted this login");
    }
    assert_eq!(logins(&api), 2);
}

#[tokio::test]
async fn a_csrf_token_is_fetched_from_the_operation_that_gives_one() {
    for (reply, header) in [
        (json!({"result": "the-csrf-token"}), "x-csrf-token"),
        (json!({"headerName": "X-XSRF-TOKEN", "token": "the-csrf-token"}), "x-xsrf-token"),
    ] {
        let mut description = usual();
        description["paths"]["/security/csrf_token/"]["get"] = json!({"operationId": "get_csrf"});
        let api = Service::start();
        api.next(token("the-token")).next(Reply::json(&reply).header("set-cookie", "session=paired; Path=/"));
        add(&mut serve(&api, &description, "log_in").await).await.ok();
        assert_eq!(api.seen()[1].header("authorization"), Some("Bearer the-token"));
        let sent = api.last();
        assert_eq!((sent.header(header), sent.header("cookie")), (Some("the-csrf-token"), Some("session=paired")));
    }
}

#[tokio::test]
async fn a_login_that_wants_a_csrf_cookie_itself_gets_one_first() {
    let api = Service::start();
    api.next(Reply::empty(403)).next(cookie("csrftoken=before")).next(cookie("sid=first"));
    list(&mut serve(&api, &usual(), "log_in").await).await.ok();
    assert_eq!(routes(&api), ["POST /login", "GET /login", "POST /login", "GET /notes"]);
    assert_eq!(api.seen()[2].header("x-csrftoken"), Some("before"));
}

#[tokio::test]
async fn the_form_of_a_login_page_is_filled_in_as_a_browser_does() {
    let api = Service::start();
    api.next(redirect(302, "/users/login")).next(page(PAGE).header("set-cookie", "sid=guest; Path=/"));
    api.next(redirect(302, "/home").header("set-cookie", "sid=ann; Path=/")).next(page("<p>Welcome"));
    list(&mut serve(&api, &notes_description(), "/ company=initech").await).await.ok();
    assert_eq!(routes(&api), ["GET /", "GET /users/login", "POST /users/check", "GET /home", "GET /notes"]);
    let form = &api.seen()[2];
    assert_eq!((form.target.as_str(), form.header("cookie")), ("/users/check?a=1&b=2", Some("sid=guest")));
    assert_eq!(form.body, "ticket=a%26b&company=initech&who=ann&stay=on&word=correct+horse%26%C3%A9");
    assert_eq!(api.last().header("cookie"), Some("sid=ann"));
}

#[tokio::test]
async fn a_login_page_that_has_changed_gets_no_password() {
    let (api, elsewhere) = (Service::start(), Service::start());
    let mut client = serve(&api, &notes_description(), "/login").await;
    let foreign = format!("<form action='{}'><input name=u><input name=p type=password></form>", elsewhere.url);
    for (reply, cause) in [
        (page("<div id=app></div>"), "no form with a password"),
        (page("<form><input type=password name=a><input type=password name=b></form>"), "no form with a password"),
        (Reply::empty(404), "404"),
        (Reply::body("text/html", foreign), "another origin"),
    ] {
        api.next(reply);
        list(&mut client).await.error().has(cause).has("--login");
    }
    assert_eq!((routes(&api), elsewhere.count()), (vec!["GET /login".to_owned(); 4], 0));
}

#[tokio::test]
async fn a_wrong_password_is_tried_once_and_the_error_names_its_setting() {
    let echo = json!({"detail": format!("{PASSWORD} is wrong")});
    for (reply, cause) in [
        (Reply::json(&echo).status(401), "[redacted] is wrong"),
        (page(PAGE).header("set-cookie", "sid=guest"), "a login page"),
        (Reply::json(&json!({"success": false, "message": "No"})).header("set-cookie", "sid=guest"), "(No)"),
    ] {
        let api = Service::answering(move |_| reply.clone());
        let mut client = serve(&api, &usual(), "log_in").await;
        for _ in 0..3 {
            list(&mut client).await.error().has(cause).has("TOLLBRIDGE_PASSWORD").lacks("horse");
        }
        assert_eq!(routes(&api), ["POST /login"]);
    }
}

#[tokio::test]
async fn a_login_that_is_down_or_gone_is_tried_again_by_the_next_call() {
    let api = Service::start();
    api.next(Reply::empty(503)).next(Reply::empty(404)).next(token("the-token"));
    let mut client = serve(&api, &usual(), "log_in").await;
    list(&mut client).await.error().has("503");
    list(&mut client).await.error().has("404").has("--login");
    list(&mut client).await.ok();
}

#[tokio::test]
async fn no_password_cookie_or_token_shows_in_a_result_a_log_or_a_record() {
    let echo = |seen: &Seen| Reply::json(&json!([format!("{:?}", seen.headers), PASSWORD])).status(400);
    let (api, scratch) = (Service::answering(echo), Scratch::new());
    api.next(token("secret-token").header("set-cookie", "sid=secret-cookie"));
    let command = as_ann(scratch.described(&api, &usual())).args(["--login", "log_in", "--audit", "audit.jsonl"]);
    let mut client = command.args(["--log-level", "debug"]).stdio().open().await;
    let result = add(&mut client).await.error();
    result.has("sid=[redacted]");
    client.hang_up();
    client.process().exited().await;
    for text in [result, client.process().stderr(), scratch.read("audit.jsonl")] {
        text.lacks("secret-").lacks("horse");
    }
}

#[tokio::test]
async fn cookies_last_for_one_chain_of_redirects_where_there_is_no_login() {
    let api = Service::start();
    api.next(redirect(302, "/notes?again").header("set-cookie", "gate=passed"));
    let mut client = Scratch::new().notes(&api).stdio().open().await;
    list(&mut client).await.ok();
    assert_eq!(api.last().header("cookie"), Some("gate=passed"));
    list(&mut client).await.ok();
    assert_eq!(api.last().header("cookie"), None);
}

fn behind_a_login(login: Reply) -> Service {
    Service::answering(move |seen| match (seen.path(), seen.header("authorization")) {
        ("/login", _) => login.clone(),
        ("/api/openapi.json", Some("Bearer the-token")) => Reply::json(&usual()),
        (_, Some("Bearer the-token")) => Reply::empty(404),
        _ => Reply::empty(401),
    })
}

#[tokio::test]
async fn a_description_behind_a_login_is_found_with_that_login() {
    let api = behind_a_login(token("the-token"));
    let command = Scratch::new().tollbridge([api.url.as_str()]);
    command.run("tools").await.failed(1).has("--login 'POST /path'");
    as_ann(command).args(["--login", "POST /login"]).run("tools").await.ok().has("list_notes").lacks("log_in");
    assert_eq!(logins(&api), 1);
}

#[tokio::test]
async fn a_search_for_the_description_does_not_try_a_wrong_password_in_every_place() {
    let api = behind_a_login(Reply::empty(401));
    let command = as_ann(Scratch::new().tollbridge([api.url.as_str()]));
    command.clone().args(["--login", "POST /login"]).run("tools").await.failed(1).has("TOLLBRIDGE_PASSWORD");
    assert_eq!(logins(&api), 1);
    command.run("tools").await.failed(1);
    assert_eq!(api.seen().iter().filter(|seen| seen.header("authorization") == Some(BASIC)).count(), 3);
}

#[tokio::test]
async fn a_login_that_cannot_work_stops_the_start() {
    let api = Service::start();
    let bearer = secured(&json!({"key": {"type": "http", "scheme": "bearer"}}), &json!([{"key": []}]));
    let command = Scratch::new().described(&api, &with_login(bearer, &["email", "password"]));
    as_ann(command.clone()).run("serve").await.failed(1).has("--login log_in");
    as_ann(command.clone()).args(["--login", "login"]).run("serve").await.failed(1).has("log_in");
    as_ann(command.clone()).args(["--login", "add_note"]).run("serve").await.failed(1).has("`add_note`");
    command.clone().args(["--login", "log_in"]).run("serve").await.failed(1).has("TOLLBRIDGE_USERNAME");
    command.env("TOLLBRIDGE_USERNAME", "ann").run("serve").await.failed(1).has("set both");
    assert_eq!(api.count(), 0);
}

#[tokio::test]
async fn check_says_which_ways_fit_and_where_a_credential_goes_nowhere() {
    let api = Service::start();
    let mut description = with_login(password_flow(), &["username", "password"]);
    description["components"]["securitySchemes"]["sigv4"] = json!({"type": "apiKey", "in": "header", "name": "X"});
    let command = Scratch::new().described(&api, &description);
    let report = command.run("check").await.ok();
    report.has("`oauth` has a password flow").has("`basic` takes a password").has("--login log_in").has("aws: {");
    let report = command.env("TOLLBRIDGE_AUTH_SIGV4", "some-key").run("check").await.ok();
    report.has("TOLLBRIDGE_AUTH_SIGV4 goes to no operation");
}

#[tokio::test]
async fn where_most_operations_say_that_they_are_public_they_get_the_credential() {
    for (security, expected) in [(json!([]), Some("Bearer the-token")), (json!([{"key": []}]), None)] {
        let mut description = secured(&json!({"key": {"type": "http", "scheme": "bearer"}}), &security);
        description["paths"]["/notes"]["get"]["security"] = json!([]);
        let api = Service::start();
        let command = Scratch::new().described(&api, &description).env("TOLLBRIDGE_AUTH", "the-token");
        list(&mut command.stdio().open().await).await.ok();
        assert_eq!(api.last().header("authorization"), expected);
        assert_eq!(
            command.run("check").await.ok().contains("4 of 4 operations say `security: []`"),
            expected.is_some()
        );
    }
}

#[cfg(unix)]
async fn with_command(api: &Service, script: &str, settings: &str) -> Client {
    let command = json!({"command": ["/bin/sh", "-c", script, "sh", "a b;$c"]});
    let yaml = format!("apis: {{notes: {{$API, {settings} auth: {{default: {command}}}}}}}");
    Scratch::new().configured(api, &yaml).env("PATH", "/usr/bin:/bin").stdio().open().await
}

#[cfg(unix)]
#[tokio::test]
async fn a_command_runs_again_only_when_its_token_is_refused() {
    let api = Service::start();
    let mut client = with_command(&api, r#"printf x >> runs; echo "Key $1-$(cat runs)""#, "").await;
    for (reply, expected) in [(Reply::ok(), "x"), (Reply::ok(), "x"), (Reply::empty(401), "xx")] {
        api.next(reply);
        list(&mut client).await.ok();
        assert_eq!(api.last().header("authorization").unwrap(), format!("Key a b;$c-{expected}"));
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_command_that_fails_or_hangs_is_named_with_its_cause() {
    let api = Service::start();
    for (script, settings, cause) in [
        ("echo half-a-token; echo log in, not half-a-token >&2; exit 3", "", "3) with log in, not [redacted]"),
        ("true", "", "holds no credential"),
        ("yes", "", "printed more than"),
        ("exec sleep 600", "timeout: 200ms,", "--timeout"),
    ] {
        let error = list(&mut with_command(&api, script, settings).await).await.error();
        error.has("apis.notes.auth.default").has("`command` /bin/sh").has(cause);
    }
    assert_eq!(api.count(), 0);
}

/// `tests/outside/aws` has botocore check the signatures themselves.
#[tokio::test]
async fn aws_keys_come_from_the_variables_or_else_a_profile_that_may_change() {
    let (api, scratch) = (Service::start(), Scratch::new());
    let command = scratch.configured(&api, "apis: {notes: {$API, auth: {default: {aws: {region: r1, service: s3}}}}}");
    command.run("serve").await.failed(1).has("AWS_ACCESS_KEY_ID").has("`default`");
    let signed_by = |id: &str| {
        api.last().header("authorization").unwrap().has(&format!("Credential={id}/")).has("/r1/s3/aws4_request");
    };
    let save = |id: &str| {
        let profile =
            format!("\u{feff}[default]\r\nAWS_ACCESS_KEY_ID = {id}\r\naws_secret_access_key = its-secret\r\n");
        scratch.write("home/.aws/credentials", profile);
    };
    save("FIRST");
    let mut client = command.stdio().open().await;
    save("SECOND");
    list(&mut client).await.ok();
    signed_by("SECOND");
    let command = command.env("AWS_ACCESS_KEY_ID", "THIRD");
    command.run("serve").await.failed(1).has("set both");
    list(&mut command.env("AWS_SECRET_ACCESS_KEY", "its-secret").stdio().open().await).await.ok();
    signed_by("THIRD");
}
