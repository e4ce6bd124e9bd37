//! Finds a description, or links to one, in a documentation page. Scripts are read as text, never run.

use std::sync::LazyLock;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use url::Url;

use crate::openapi::Fetched;
use crate::text::utf8;
use crate::upstream::{names_login, names_way_back};

type Pattern = LazyLock<Option<regex::bytes::Regex>>;

static VERSION_FIELD: Pattern = LazyLock::new(|| pattern(r#"(openapi|swagger)["']?\s*:\s*["']?[23]"#));
static YAML_SERVER: Pattern = LazyLock::new(|| {
    pattern(r#"(?m)^["']?(?:servers["']?:\s*[^\[\s]|servers["']?:\s*\[\s*\{|(?:host|basePath)["']?:)"#)
});
/// A link in a service's greeting, such as `"openapi_url": "/spec"`.
static LINK: Pattern = LazyLock::new(|| {
    pattern(r#"(?i)"(?:openapi|swagger|spec|schema|docs|documentation)\w*"\s*:\s*"((?:\\?/|http)[^"\s]*)""#)
});
/// Swagger UI's `spec` and `swaggerDoc`, and the state of a Redoc page that was rendered beforehand.
static INLINE: Pattern = LazyLock::new(|| pattern(r#"(?:spec|swaggerDoc|"data")["']?\s*[:=]\s*(\{)"#));
/// The settings by which Swagger UI, Redoc and their like are given an address.
static SETTING: Pattern = LazyLock::new(|| {
    pattern(
        r#"(?i)(?:\b(?:(?:spec|config|apiDescription)?url|source)\\?["']?\s*[:=]|Redoc\.init\()\s*\\?["'`]([^"'`\s<>]+?)\\?["'`]"#,
    )
});
static FILE: Pattern = LazyLock::new(|| pattern(r#"["'`]([^"'`\s<>]+\.(?:json|ya?ml)(?:\?[^"'`\s<>]*)?)["'`]"#));
/// The small script that starts the viewer, and not the viewer itself.
static STARTER: Pattern =
    LazyLock::new(|| pattern(r#"src\s*=\s*["']((?:[^"']*[/-])?(?:init|initializer|index)\.js(?:\?[^"']*)?)["']"#));

const VIEWERS: [&str; 5] = ["swagger", "redoc", "rapidoc", "scalar", "elements-api"];
const DESCRIPTION_WORDS: [&str; 8] = ["openapi", "swagger", "api-docs", "spec", "schema", "doc", "json", "yaml"];
const MAX_CLUES: usize = 8;

fn pattern(text: &str) -> Option<regex::bytes::Regex> {
    regex::bytes::RegexBuilder::new(text).unicode(false).build().ok()
}

fn captures<'a>(pattern: &'static Pattern, text: &'a str) -> impl Iterator<Item = regex::bytes::Match<'a>> {
    pattern.iter().flat_map(|pattern| pattern.captures_iter(text.as_bytes())).filter_map(|found| found.get(1))
}

fn has_version(text: &[u8]) -> bool {
    VERSION_FIELD.as_ref().is_some_and(|pattern| pattern.is_match(text))
}

fn has_extension(path: &str, extensions: &[&str]) -> bool {
    path.rsplit_once('.').is_some_and(|(_, given)| extensions.iter().any(|known| given.eq_ignore_ascii_case(known)))
}

fn mentions(text: &str, words: &[&str]) -> bool {
    let text = text.to_ascii_lowercase();
    words.iter().any(|word| text.contains(word))
}

pub fn names_a_file(path: &str) -> bool {
    has_extension(path, &["json", "yaml", "yml"])
}

pub fn is_page(bytes: &[u8]) -> bool {
    utf8::without_mark(bytes).trim_ascii_start().starts_with(b"<")
}

/// The top-level keys that tell a description in JSON from other JSON.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RootKeys {
    openapi: Option<IgnoredAny>,
    swagger: Option<IgnoredAny>,
    info: Option<IgnoredAny>,
    paths: Option<IgnoredAny>,
    servers: Option<Vec<IgnoredAny>>,
    host: Option<IgnoredAny>,
    base_path: Option<IgnoredAny>,
}

fn root_keys(bytes: &[u8]) -> Option<RootKeys> {
    serde_json::from_slice(utf8::without_mark(bytes)).ok()
}

/// Whether it is JSON that does not even resemble a description, such as a service's greeting.
pub fn is_other_json(bytes: &[u8]) -> bool {
    match root_keys(bytes) {
        Some(keys) => keys.paths.is_none() && (keys.info.is_none() || keys.openapi.or(keys.swagger).is_none()),
        None => serde_json::from_slice::<Vec<IgnoredAny>>(bytes).is_ok(),
    }
}

/// Only a first look, which tells a description from a page, a script or a service's greeting.
pub fn is_description(file: &Fetched) -> bool {
    // A greeting is small, and a large description is not parsed twice.
    const MAX_GREETING_SIZE: usize = 64 << 10;
    let is_greeting = || file.bytes.len() <= MAX_GREETING_SIZE && is_other_json(&file.bytes);
    !is_page(&file.bytes) && !has_extension(file.url.path(), &["js"]) && has_version(&file.bytes) && !is_greeting()
}

pub fn names_its_server(description: &[u8]) -> bool {
    match root_keys(description) {
        Some(keys) => keys.servers.is_some_and(|servers| !servers.is_empty()) || keys.base_path.or(keys.host).is_some(),
        None => YAML_SERVER.as_ref().is_some_and(|pattern| pattern.is_match(description)),
    }
}

/// Whether a redirect leads to a login page: its path gains a word for that, or its query says where to return to.
pub fn is_login(from: &Url, to: &Url) -> bool {
    !names_a_file(to.path()) && (names_login(from, to) || names_way_back(from, to))
}

pub fn embedded(page: &str) -> Option<&str> {
    let objects = captures(&INLINE, page).take(MAX_CLUES).filter_map(|brace| {
        serde_json::Deserializer::from_str(page.get(brace.start()..)?).into_iter::<&RawValue>().next()?.ok()
    });
    let is_whole = |object: &&str| {
        serde_json::from_str::<std::collections::HashMap<String, &RawValue>>(object)
            .is_ok_and(|fields| fields.contains_key("openapi") || fields.contains_key("swagger"))
    };
    objects.map(RawValue::get).find(is_whole)
}

/// The addresses that may hold the description or lead to it, the likeliest first.
pub fn addresses(page_url: &Url, page: &str) -> Vec<Url> {
    let found = |pattern| captures(pattern, page).map(|found| String::from_utf8_lossy(found.as_bytes()).into_owned());
    // On any other page a GET may have an effect, so the address has to look like that of a description.
    let is_viewer = mentions(page, &VIEWERS);
    let is_likely = |address: &String| is_viewer || mentions(address, &DESCRIPTION_WORDS);
    let in_query = page_url.query_pairs().filter(|(name, _)| name == "url").map(|(_, address)| address.into_owned());
    let named =
        in_query.chain(found(&SETTING).filter(is_likely)).chain(found(&LINK)).chain(found(&FILE)).take(MAX_CLUES);
    let all = named.chain(found(&STARTER).filter(|_| is_viewer).take(MAX_CLUES));
    all.filter_map(|address| page_url.join(&address.replace(r"\/", "/").replace("&amp;", "&")).ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_viewer_gives_its_address_away() {
        for (page, expected) in [
            ("SwaggerUIBundle({logoutUrl: '/bye', url: '/any/name'})", "/any/name"),
            (r#"{"configUrl" : "/v3/api-docs/swagger-config"}"#, "/v3/api-docs/swagger-config"),
            (r#"JSON.parse('{\"urls\":[{\"url\":\"v1\/swagger\"}]}')"#, "/docs/v1/swagger"),
            (r#"<redoc spec-url="../spec?a=1&amp;b=2"></redoc>"#, "/spec?a=1&b=2"),
            ("Redoc.init( `pets.yml`, {})", "/docs/pets.yml"),
            (r#"<div data-source="/swagger.v1.json">"#, "/swagger.v1.json"),
            (r#"<link rel="service-desc" href="/all.yaml">"#, "/all.yaml"),
            (r#"<script src="./swagger-ui-bundle.js"><script src="./swagger-ui-init.js">"#, "/docs/swagger-ui-init.js"),
        ] {
            let found = addresses(&"http://a.test/docs/".parse().unwrap(), page);
            assert_eq!(found.first().map(Url::as_str), Some(&*format!("http://a.test{expected}")), "{page}");
        }
    }

    #[test]
    fn an_address_that_tells_of_no_description_is_left_alone() {
        assert_eq!(addresses(&"http://a.test/".parse().unwrap(), "url: '/logout'; src='index.js'"), []);
    }

    #[test]
    fn a_login_is_told_from_other_redirects() {
        let from: Url = "http://a.test/auth/docs".parse().unwrap();
        let is_login = |to| is_login(&from, &from.join(to).unwrap());
        assert!(
            ["/users/sign_in", "/Account/Login.aspx", "https://id.test/x?redirect_uri=y", "/?next=/docs"]
                .into_iter()
                .all(is_login)
        );
        assert!(
            !["/auth/docs/", "https://a.test/auth/docs", "/sso/openapi.json", "/authors"].into_iter().any(is_login)
        );
    }

    #[test]
    fn only_a_server_at_the_top_level_counts() {
        for (description, expected) in [
            (r#"{"servers": [{"url": "/api"}]}"#, true),
            (r#"{"basePath": "/api"}"#, true),
            (r#"{"servers": [], "x": {"servers": [1]}}"#, false),
            ("openapi: 3.0.0\r\nservers:\r\n- url: /api", true),
            ("servers: [{url: /api}]", true),
            ("servers: []\npaths:\n  servers:\n  - 1", false),
        ] {
            assert_eq!(names_its_server(description.as_bytes()), expected, "{description}");
        }
    }

    #[test]
    fn a_description_inside_a_script_is_cut_out() {
        let description = r#"{"info": {"title": "}"}, "openapi": "3.0.0"}"#;
        for page in
            [r#"options = {"swaggerDoc": $, "x": 1};"#, r#"state = {"spec":{"data":$},"x":1};"#, "ui({spec: $})"]
        {
            assert_eq!(embedded(&page.replace('$', description)), Some(description));
        }
        assert_eq!(embedded(r#"spec = {"title": "openapi: 3"}"#), None);
    }
}
