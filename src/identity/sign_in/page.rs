//! The pages that a person sees. They run no script, load nothing, and cannot be framed.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use handlebars::Handlebars;
use http::header::{CONTENT_SECURITY_POLICY, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS, X_FRAME_OPTIONS};
use http::{HeaderValue, StatusCode};
use ring::digest::{SHA256, digest};
use serde::Serialize;
use url::Url;

use super::message::{Response, response};
use super::refusal::Refusal;
use crate::config::SignIn;
use crate::credentials::CodeClient;
use crate::net::address::is_loopback;

const TEMPLATE: &str = include_str!("page.html");
const STYLE: &str = include_str!("page.css");

/// The template escapes every field.
#[derive(Default, Serialize)]
pub struct Page {
    server: String,
    title: String,
    text: String,
    facts: Vec<Fact>,
    caution: Option<&'static str>,
    form: Option<Form>,
    back: Option<Link>,
}

#[derive(Serialize)]
struct Fact {
    label: &'static str,
    value: String,
    detail: Option<String>,
}

#[derive(Serialize)]
struct Form {
    action: String,
    request: String,
}

#[derive(Serialize)]
struct Link {
    url: String,
    place: String,
}

impl Page {
    fn new(title: String, text: String, settings: &SignIn) -> Self {
        Self { server: settings.public_url.authority().to_owned(), title, text, ..Self::default() }
    }

    /// `publisher` is the client's id, where that is a URL.
    pub fn sign_in(client: &str, publisher: Option<&Url>, redirect: &Url, settings: &SignIn) -> Self {
        let origin = publisher
            .map_or("The client chose this name itself".to_owned(), |url| format!("Published by {}", url.authority()));
        let facts = vec![
            Fact { label: "Client", value: client.to_owned(), detail: Some(origin) },
            Fact { label: "Access goes to", value: place(redirect), detail: Some(redirect.to_string()) },
            Fact::of_server("You sign in at", settings.provider_url(), &settings.scopes),
        ];
        let caution = if redirect.scheme() == "https" && !is_loopback(redirect) {
            "Allow this only if you have just added this server to a client yourself, and know the address above."
        } else {
            "Any program on this computer can use this name. Allow it only if you have just started this yourself."
        };
        let text = "It will be able to use this server’s tools in your name, and with your rights.".to_owned();
        Self { facts, caution: Some(caution), ..Self::new("Let this client act as you?".to_owned(), text, settings) }
    }

    pub fn connect(service: &CodeClient, settings: &SignIn) -> Self {
        let facts = vec![
            Fact::of_server("First you show who you are at", settings.provider_url(), &[]),
            Fact::of_server("Then you give access at", Some(service.url()), service.scopes()),
        ];
        let text = format!("The clients that you have let in will be able to use {} as you.", service.name);
        Self { facts, ..Self::new(format!("Connect {}?", service.name), text, settings) }
    }

    pub fn connected(service: &str, settings: &SignIn) -> Self {
        let text = "You can close this page. If your client does not go on by itself, ask it to try again.";
        Self::new(format!("{service} is connected"), text.to_owned(), settings)
    }

    pub fn refusal(refusal: &Refusal, settings: &SignIn) -> Self {
        Self::new("No access was given".to_owned(), refusal.to_string(), settings)
    }

    pub fn asking(self, action: &str, sealed: &str) -> Response {
        let form = Form { action: action.to_owned(), request: sealed.to_owned() };
        Self { form: Some(form), ..self }.telling(StatusCode::OK, None)
    }

    pub fn telling(self, status: StatusCode, back: Option<&Url>) -> Response {
        #[derive(Serialize)]
        struct Values {
            page: Page,
            style: &'static str,
        }

        let back = back.map(|url| Link { url: url.to_string(), place: place(url) });
        let html = Handlebars::new().render_template(TEMPLATE, &Values { page: Self { back, ..self }, style: STYLE });
        let mut response = response(status, "text/html; charset=utf-8", html.unwrap_or_default());
        // It has no `form-action`, which browsers would apply to every redirect on the way back to the client.
        let style = STANDARD.encode(digest(&SHA256, STYLE.as_bytes()));
        let policy = format!(
            "default-src 'none'; style-src 'sha256-{style}'; img-src data:; base-uri 'none'; frame-ancestors 'none'"
        );
        let headers = response.headers_mut();
        headers.extend(policy.try_into().ok().map(|policy| (CONTENT_SECURITY_POLICY, policy)));
        headers.insert(X_FRAME_OPTIONS, HeaderValue::from_static("DENY"));
        headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
        // With `no-referrer`, a browser would post the form with `Origin: null`.
        headers.insert(REFERRER_POLICY, HeaderValue::from_static("same-origin"));
        response
    }
}

impl Fact {
    fn of_server(label: &'static str, url: Option<&Url>, scopes: &[String]) -> Self {
        let detail = (!scopes.is_empty()).then(|| format!("Scopes: {}", scopes.join(", ")));
        Self { label, value: url.and_then(Url::host_str).unwrap_or_default().to_owned(), detail }
    }
}

/// Who gets what is sent to a redirect. Under an application's own scheme, the host says nothing about that.
fn place(redirect: &Url) -> String {
    match (redirect.scheme(), redirect.host_str()) {
        ("http" | "https", Some(host)) if is_loopback(redirect) => format!("{host}, on this computer"),
        ("http" | "https", Some(host)) => host.to_owned(),
        (scheme, _) => format!("the program that opens {scheme}: links"),
    }
}
