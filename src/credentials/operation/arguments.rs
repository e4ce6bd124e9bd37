//! Which arguments of a login operation take the user's name and the password, told by their names.

use http::Method;
use indexmap::IndexSet;
use serde_json::{Map, Value};

use super::reply::normalized;
use crate::catalog::{self, Endpoint};
use crate::config::{self, Api, Config, ToolAttributes};
use crate::credentials::assign::accepts;
use crate::credentials::error::SetupProblem;
use crate::openapi::{Description, SchemeKind, SecurityScheme};
use crate::secrets::{Secrets, suggests_secret};

/// The likelier first. A name that only contains one of them comes after all that equal one.
const USER_NAMES: [&str; 12] =
    ["username", "user", "login", "email", "identifier", "identity", "account", "name", "mail", "uid", "usr", "id"];
const PASSWORD_NAMES: [&str; 6] = ["password", "passwd", "pass", "pwd", "secret", "pw"];
const LOGIN_WORDS: [&str; 7] = ["login", "logon", "signin", "token", "auth", "session", "jwt"];
const OTHER_WORDS: [&str; 8] = ["regist", "signup", "reset", "change", "forgot", "recover", "invit", "setup"];

/// A text argument, or a text field of an object argument, as in `{user: {email, password}}`.
struct Field<'a> {
    parent: Option<&'a str>,
    name: &'a str,
    is_required: bool,
}

/// The configured arguments with the user's name and password, and whether those go as Basic instead.
pub fn fill(
    login: &config::Login,
    endpoint: Option<&Endpoint>,
    description: &Description,
) -> Result<(Map<String, Value>, bool), SetupProblem> {
    let mut arguments = login.arguments.clone();
    let Some(user) = &login.user else { return Ok((arguments, false)) };
    let fields = endpoint.map(fields).unwrap_or_default();
    let usual = |parent| ["username", "password"].map(|name| Field { parent, name, is_required: true });
    let takes_basic = |endpoint: &Endpoint| {
        let mut basic = description.schemes.iter().filter(|scheme| scheme.kind == SchemeKind::Basic);
        basic.any(|scheme| accepts(&endpoint.operation, &scheme.name)) || endpoint.operation.body.is_none()
    };
    let [name, password] = match (user_and_password(&fields, user.name.contains('@')), endpoint) {
        (Some(found), _) => found.map(|field| Field { ..*field }),
        (None, None) => usual(None),
        (None, Some(endpoint)) if takes_basic(endpoint) => return Ok((arguments, true)),
        // Its body has no schema.
        (None, Some(_)) if fields.iter().all(|field| field.name == "body") => usual(Some("body")),
        (None, Some(endpoint)) => {
            let known = fields.iter().map(|field| field.name).collect::<Vec<_>>().join(", ");
            return Err(SetupProblem::UnknownLoginFields { operation: endpoint.name().to_owned(), known });
        }
    };
    let grant = fields.iter().find(|field| field.name == "grant_type").map(|field| (field, "password"));
    for (field, text) in [(&name, user.name.as_str()), (&password, user.password.expose())].into_iter().chain(grant) {
        let object = match field.parent {
            Some(parent) => arguments.entry(parent).or_insert_with(|| Map::new().into()).as_object_mut(),
            None => Some(&mut arguments),
        };
        object.map(|object| object.entry(field.name).or_insert_with(|| text.into()));
    }
    Ok((arguments, false))
}

/// Has those arguments scrubbed whose name or schema says that they are secret.
pub fn keep_secrets(arguments: &Map<String, Value>, endpoint: Option<&Endpoint>, secrets: &Secrets) {
    for (name, value) in arguments {
        let is_user = USER_NAMES.contains(&normalized(name).as_str());
        let is_marked = !is_user && endpoint.is_some_and(|endpoint| endpoint.sensitive().contains(name));
        match value {
            Value::Object(fields) => keep_secrets(fields, endpoint, secrets),
            Value::String(text) if is_marked || suggests_secret(name) || rank(name, &PASSWORD_NAMES).is_some() => {
                secrets.keep(text);
            }
            _ => {}
        }
    }
}

/// The tools that look like a login with a password.
pub fn login_candidates(config: &Config, api: &Api, description: &Description) -> Vec<String> {
    let is_likely = |tool: &ToolAttributes| tool.method == Some(Method::POST) && is_named_as_login(tool);
    let mut endpoints = catalog::endpoints_where(config, api, description, is_likely);
    endpoints.retain(|endpoint| {
        let fields = fields(endpoint);
        let required = fields.iter().filter(|field| field.is_required && field.name != "grant_type").count();
        user_and_password(&fields, false).is_some() && required <= 2
    });
    let names = endpoints.iter().map(|endpoint| endpoint.name().to_owned());
    let with_basic = description.schemes.iter().flat_map(|scheme| basic_logins(scheme, config, api, description));
    names.chain(with_basic).collect::<IndexSet<_>>().into_iter().collect()
}

/// The logins that take a Basic scheme, where nothing else does and other operations need what they give.
pub fn basic_logins(scheme: &SecurityScheme, config: &Config, api: &Api, description: &Description) -> Vec<String> {
    let takers = description.operations.iter().filter(|operation| accepts(operation, &scheme.name)).count();
    if scheme.kind != SchemeKind::Basic || takers * 2 >= description.operations.len() || description.schemes.len() < 2 {
        return Vec::new();
    }
    let is_likely = |tool: &ToolAttributes| tool.method != Some(Method::DELETE) && is_named_as_login(tool);
    let mut logins = catalog::endpoints_where(config, api, description, is_likely);
    logins.retain(|endpoint| accepts(&endpoint.operation, &scheme.name));
    logins.iter().filter(|_| logins.len() == takers).map(|endpoint| endpoint.name().to_owned()).collect()
}

fn is_named_as_login(tool: &ToolAttributes) -> bool {
    let text = normalized(&format!("{}{}", tool.names.concat(), tool.path.as_deref().unwrap_or("")));
    let has = |words: &[&str]| words.iter().any(|word| text.contains(word));
    has(&LOGIN_WORDS) && !has(&OTHER_WORDS)
}

fn fields(endpoint: &Endpoint) -> Vec<Field<'_>> {
    fn add<'a>(schema: &'a Value, root: &'a Value, parent: Option<&'a str>, fields: &mut Vec<Field<'a>>) {
        let resolved = |schema: &'a Value| {
            schema["$ref"].as_str().and_then(|target| root.pointer(target.strip_prefix('#')?)).unwrap_or(schema)
        };
        let branches = ["anyOf", "oneOf", "allOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten();
        for object in branches.map(resolved).chain([schema]) {
            for (name, property) in object["properties"].as_object().into_iter().flatten() {
                let before = fields.len();
                if parent.is_none() {
                    add(resolved(property), root, Some(name), fields);
                }
                if fields.len() == before && !name.starts_with('_') && property["type"] != "boolean" {
                    let is_required = object["required"].as_array().is_some_and(|all| all.iter().any(|it| it == name));
                    fields.push(Field { parent, name, is_required });
                }
            }
        }
    }
    let (schema, mut fields) = (endpoint.input().schema(), Vec::new());
    add(schema, schema, None, &mut fields);
    fields
}

/// A required field beats an optional one. Of `username` and `email`, an address goes to `email`.
fn user_and_password<'a, 'b>(fields: &'b [Field<'a>], is_address: bool) -> Option<[&'b Field<'a>; 2]> {
    let ranked =
        |names: &'static [&str]| fields.iter().filter_map(move |field| Some((field, rank(field.name, names)?)));
    let (password, _) = ranked(&PASSWORD_NAMES).min_by_key(|(field, rank)| (!field.is_required, *rank))?;
    let (user, _) =
        ranked(&USER_NAMES).filter(|(field, _)| field.name != password.name).min_by_key(|(field, rank)| {
            let suits = is_address && normalized(field.name).contains("mail");
            (field.parent != password.parent, !field.is_required, !suits, *rank)
        })?;
    Some([user, password])
}

fn rank(name: &str, names: &[&str]) -> Option<usize> {
    let name = normalized(name);
    let containing = || names.iter().position(|known| known.len() > 3 && name.contains(known));
    names.iter().position(|known| name == *known).or_else(|| Some(names.len() + containing()?))
}
