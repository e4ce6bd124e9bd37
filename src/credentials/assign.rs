//! Which security scheme each configured credential is for.

use indexmap::IndexMap;

use super::error::{SetupError, SetupProblem};
use super::oauth::flow_url;
use super::operation::LoginOperation;
use super::placement::Placement;
use crate::config::{Api, Config, Credential, Grant};
use crate::openapi::{Description, Operation, SchemeKind, SecurityScheme};
use crate::text::nearest::did_you_mean;

const DEFAULT: &str = "default";
pub const USER_VARIABLES: &str = "TOLLBRIDGE_USERNAME and TOLLBRIDGE_PASSWORD";

/// A credential as it was configured.
#[derive(Clone)]
pub struct Configured<'a> {
    pub credential: &'a Credential,
    /// `None` for the default credential.
    pub scheme: Option<&'a str>,
    /// The variable or key that set it.
    pub origin: String,
}

pub struct Assigned<'a> {
    pub given: Configured<'a>,
    /// `None` where it is for no one scheme, so that it goes to every operation.
    pub scheme: Option<&'a SecurityScheme>,
    pub placement: Placement,
}

impl<'a> Configured<'a> {
    /// The API's credentials, by precedence: those that keep callers apart, then variables, then the file's.
    pub fn of_api(api: &'a Api) -> Vec<Self> {
        let variables = api.auth_variables.iter().map(|(suffix, credential)| {
            let file = if matches!(credential, Credential::File { .. }) { "_FILE" } else { "" };
            let scheme = Some(suffix.as_str()).filter(|suffix| !suffix.is_empty());
            Self { credential, scheme, origin: format!("{}{file}", variable(scheme)) }
        });
        let keys = api.auth.iter().map(|(key, credential)| Self {
            credential,
            scheme: Some(key.as_str()).filter(|key| *key != DEFAULT),
            origin: format!("apis.{}.auth.{key}", api.name),
        });
        let user = api.user_variables.iter().map(|credential| Self {
            credential,
            scheme: None,
            origin: USER_VARIABLES.to_owned(),
        });
        let mut given: Vec<_> = variables.chain(user).chain(keys).collect();
        given.sort_by_key(|given| !given.is_personal());
        given
    }

    /// What a caller's `auth` holds for this API. Its keys are `SCHEME`, `API` or `API.SCHEME`.
    pub fn of_caller(
        config: &Config,
        api: &Api,
        caller: &str,
        auth: &'a IndexMap<String, Credential>,
    ) -> Result<Vec<Self>, SetupError> {
        let mut given = Vec::new();
        for (key, credential) in auth {
            let origin = format!("callers.{caller}.auth.{key}");
            let (name, scheme) = key.split_once('.').unwrap_or((key, DEFAULT));
            let scheme = match config.apis.len() {
                _ if name == api.name => scheme,
                _ if config.apis.contains_key(name) => continue,
                1 => key,
                _ => {
                    let suggestion = did_you_mean(name, config.apis.keys().map(String::as_str));
                    return Err(SetupProblem::UnknownApi { suggestion }.at(&origin));
                }
            };
            given.push(Self { credential, scheme: Some(scheme).filter(|scheme| *scheme != DEFAULT), origin });
        }
        Ok(given)
    }

    pub fn is_default(&self) -> bool {
        self.scheme.is_none()
    }

    /// Whether each caller brings its own.
    pub fn is_personal(&self) -> bool {
        match self.credential {
            Credential::FromHeader { .. } | Credential::SignedIn => true,
            Credential::OAuth(oauth) => matches!(oauth.grant, Grant::Exchange | Grant::PerCaller),
            _ => false,
        }
    }

    pub fn placed(self, scheme: Option<&'a SecurityScheme>, placement: Placement) -> Assigned<'a> {
        let placement = match self.credential {
            Credential::Value { prefix, .. }
            | Credential::File { prefix, .. }
            | Credential::FromHeader { prefix, .. } => placement.with_prefix(prefix.as_deref()),
            Credential::Command(command) => placement.with_prefix(command.prefix.as_deref()),
            Credential::Login(login) => {
                scheme.map_or(placement, Placement::for_token).with_prefix(login.prefix.as_deref())
            }
            Credential::OAuth(oauth) if oauth.grant == Grant::PerCaller => {
                scheme.map_or(placement, Placement::for_person)
            }
            Credential::SignedIn => scheme.map_or(placement, Placement::for_person),
            Credential::OAuth(_) | Credential::Password(_) => {
                scheme.map_or_else(Placement::bearer, Placement::for_token)
            }
            Credential::Aws(_) => Placement::bearer().with_prefix(Some("AWS4-HMAC-SHA256")),
        };
        Assigned { given: self, scheme, placement }
    }
}

/// The variable that sets a scheme's credential, or the default one.
pub fn variable(scheme: Option<&str>) -> String {
    scheme.map_or_else(|| "TOLLBRIDGE_AUTH".to_owned(), |scheme| format!("TOLLBRIDGE_AUTH_{}", suffix(scheme)))
}

/// The variables to ask a person for, each with its scheme: the default one, unless it could mean several schemes.
#[cfg(feature = "cli")]
pub fn variables_for(description: &Description) -> Vec<(String, Option<&SecurityScheme>)> {
    let credential = &Credential::Value { secret: crate::config::Secret::new(""), prefix: None };
    if let Ok(scheme) =
        default_scheme(&Configured { credential, scheme: None, origin: String::new() }, description, &[])
    {
        return vec![(variable(None), scheme)];
    }
    let usable = description.schemes.iter().filter(|scheme| Placement::of(scheme).is_some());
    usable.map(|scheme| (variable(Some(&scheme.name)), Some(scheme))).collect()
}

fn suffix(scheme: &str) -> String {
    scheme.chars().map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_uppercase() } else { '_' }).collect()
}

/// Gives each credential its scheme. The second list has the origins of those whose scheme one of higher precedence took.
pub fn assign<'a>(
    mut given: Vec<Configured<'a>>,
    description: &'a Description,
) -> Result<(Vec<Assigned<'a>>, Vec<String>), SetupError> {
    // One that names its scheme beats a default, but nothing may put a shared credential in a personal one's place.
    given.sort_by_key(|given| (!given.is_personal(), given.is_default()));
    let named: Vec<_> = given.iter().filter_map(|given| named_scheme(given.scheme?, given, description).ok()).collect();
    let (mut assigned, mut unused) = (Vec::<Assigned>::new(), Vec::new());
    for given in given {
        let scheme = match given.scheme {
            Some(name) => named_scheme(name, &given, description).map(Some),
            None => default_scheme(&given, description, &named),
        };
        let scheme = scheme.map_err(|problem| problem.at(&given.origin))?;
        let placement = match (scheme, given.credential) {
            (Some(scheme), _) => Placement::of(scheme),
            (None, Credential::Login(_)) => Some(LoginOperation::default_placement(description)),
            (None, _) => Some(Placement::bearer()),
        };
        let placement = placement.ok_or_else(|| SetupProblem::NoPlacement.at(&given.origin))?;
        let name = scheme.map(|scheme| &scheme.name);
        if assigned.iter().any(|taken| taken.scheme.map(|scheme| &scheme.name) == name) {
            unused.push(given.origin);
        } else {
            assigned.push(given.placed(scheme, placement));
        }
    }
    Ok((assigned, unused))
}

fn named_scheme<'a>(
    name: &str,
    given: &Configured,
    description: &'a Description,
) -> Result<&'a SecurityScheme, SetupProblem> {
    let (schemes, origin) = (&description.schemes, &given.origin);
    let alike: Vec<_> = schemes.iter().filter(|scheme| suffix(&scheme.name) == suffix(name)).collect();
    match alike.as_slice() {
        [scheme] => Ok(scheme),
        [] if schemes.is_empty() => Err(SetupProblem::NoSchemes),
        [] => {
            let suggestion = did_you_mean(name, schemes.iter().map(|scheme| scheme.name.as_str()).chain([DEFAULT]));
            Err(SetupProblem::UnknownScheme { suggestion, schemes: listed(schemes) })
        }
        // A variable's name cannot tell `api-key` from `api_key`, but a key in the file can.
        several => several
            .iter()
            .copied()
            .find(|scheme| scheme.name == name && !origin.starts_with("TOLLBRIDGE"))
            .ok_or_else(|| SetupProblem::AmbiguousName { schemes: listed(alike.clone()) }),
    }
}

/// The scheme that most operations accept. `named` have credentials of their own, and so do not make a tie.
fn default_scheme<'a>(
    given: &Configured,
    description: &'a Description,
    named: &[&SecurityScheme],
) -> Result<Option<&'a SecurityScheme>, SetupProblem> {
    let takes_tokens = |scheme: &SecurityScheme| matches!(scheme.kind, SchemeKind::Bearer | SchemeKind::OAuth(_));
    let accepted = |scheme: &SecurityScheme| -> Vec<bool> {
        description.operations.iter().map(|operation| accepts(operation, &scheme.name)).collect()
    };
    let mut best: Vec<_> = description.schemes.iter().filter(|scheme| Placement::of(scheme).is_some()).collect();
    match given.credential {
        // A session or a signature stands for the user, whichever scheme an operation names.
        Credential::Login(_) | Credential::Aws(_) => return Ok(None),
        Credential::Password(_) => {
            keep_best(&mut best, has_password_flow);
            best.retain(|scheme| has_password_flow(scheme) || scheme.kind == SchemeKind::Basic);
        }
        Credential::SignedIn => best.retain(|scheme| takes_tokens(scheme)),
        Credential::OAuth(oauth) => {
            best.retain(|scheme| takes_tokens(scheme));
            keep_best(&mut best, |scheme| matches!(oauth.grant, Grant::Password(_)) && has_password_flow(scheme));
        }
        _ => {}
    }
    keep_best(&mut best, |scheme| accepted(scheme).into_iter().filter(|accepted| *accepted).count());
    keep_best(&mut best, |scheme| !named.iter().any(|named| named.name == scheme.name));
    keep_best(&mut best, takes_tokens);
    keep_best(&mut best, |scheme| Placement::of(scheme) == Some(Placement::bearer()));
    let Some(&first) = best.first() else { return Ok(None) };
    // It is no tie where each choice leads to the same requests.
    let same =
        |other: &&SecurityScheme| Placement::of(other) == Placement::of(first) && accepted(other) == accepted(first);
    if best.iter().all(same) {
        keep_best(&mut best, |scheme| match (given.credential, &scheme.kind) {
            (Credential::OAuth(oauth), SchemeKind::OAuth(urls)) => flow_url(urls, &oauth.grant).is_some(),
            _ => false,
        });
        let first = best.first().copied().unwrap_or(first);
        let issues_tokens = |scheme: &&SecurityScheme| matches!(&scheme.kind, SchemeKind::OAuth(urls) if urls.token.is_some() || urls.discovery.is_some());
        return Ok(Some(best.iter().copied().find(issues_tokens).unwrap_or(first)));
    }
    Err(SetupProblem::AmbiguousDefault { schemes: listed(best) })
}

fn keep_best<S: Ord>(schemes: &mut Vec<&SecurityScheme>, score: impl Fn(&SecurityScheme) -> S) {
    let best = schemes.iter().map(|scheme| score(scheme)).max();
    schemes.retain(|scheme| Some(score(scheme)) == best);
}

pub fn has_password_flow(scheme: &SecurityScheme) -> bool {
    matches!(&scheme.kind, SchemeKind::OAuth(urls) if urls.password.is_some())
}

pub fn accepts(operation: &Operation, scheme: &str) -> bool {
    let requirements = operation.security.as_deref().unwrap_or_default();
    requirements.iter().any(|requirement| requirement.schemes.iter().any(|name| name == scheme))
}

fn listed<'a>(schemes: impl IntoIterator<Item = &'a SecurityScheme>) -> String {
    let line = |scheme: &SecurityScheme| {
        let kind = match &scheme.kind {
            SchemeKind::ApiKey { location, name } => format!("{} {name}", location.as_str()),
            SchemeKind::Basic => "user:password".to_owned(),
            SchemeKind::Bearer | SchemeKind::OAuth(_) => "bearer token".to_owned(),
            SchemeKind::Http(name) => name.clone(),
            SchemeKind::MutualTls => "client certificate".to_owned(),
        };
        format!("{} ({}: {kind})", variable(Some(&scheme.name)), scheme.name)
    };
    schemes.into_iter().map(line).collect::<Vec<_>>().join(", ")
}
