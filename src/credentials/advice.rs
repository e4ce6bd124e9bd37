//! What to tell the operator about credentials that are missing or were refused.

use http::StatusCode;
use indexmap::IndexSet;
use url::Url;

use super::assign::{USER_VARIABLES, has_password_flow, variable};
use super::choice::{Providers, Scheme, Security, count_public};
use super::operation::{basic_logins, login_candidates};
use super::provider::Provider;
use super::{CallerContext, Credentials};
use crate::config::{Api, Config};
use crate::net::address::is_loopback;
use crate::openapi::{Description, Finding, Operation, SchemeKind, SecurityScheme, Severity};

impl Credentials {
    /// A note for a reply of 401 or 403.
    pub fn advice(&self, operation: &Operation, caller: CallerContext, status: StatusCode) -> Option<String> {
        if ![StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN].contains(&status) {
            return None;
        }
        let providers = self.providers_of(caller);
        let choice = self.choose(operation, providers);
        let sent: Vec<_> = providers.chosen(choice).collect();
        if sent.is_empty() {
            return self.advice_where_none_was_sent(operation, choice);
        }
        let origins = sent.iter().map(|provider| provider.origin.as_str()).collect::<Vec<_>>().join(" and ");
        let requirement = if let Security::Best(requirement) = choice { Some(requirement) } else { None };
        let missing: Vec<_> = requirement.into_iter().flat_map(|needed| self.missing(needed, providers)).collect();
        if !missing.is_empty() {
            let wanted = self.settings(missing, " and ");
            return Some(format!("The credential from {origins} was sent. The operation also asks for {wanted}."));
        }
        if status == StatusCode::FORBIDDEN {
            let scopes =
                requirement.map(|requirement| requirement.scopes.join(", ")).filter(|text| !text.is_empty())?;
            return Some(format!("The credential from {origins} was sent. The operation needs the scopes {scopes}."));
        }
        let mut advice = format!("The service refused the credential from {origins}: it may be wrong or have expired.");
        // A scheme's text is where a service says which prefix it wants.
        let schemes = sent.iter().filter_map(|provider| self.scheme(provider.scheme.as_ref()?));
        if let Some(text) = schemes.map(|scheme| scheme.description.trim()).find(|text| !text.is_empty()) {
            advice.push_str(" The description says: ");
            advice.extend(text.chars().take(200));
        }
        Some(advice)
    }

    fn advice_where_none_was_sent(&self, operation: &Operation, choice: Security) -> Option<String> {
        if self.in_headers {
            return None;
        }
        if matches!(choice, Security::Public) && self.any() {
            return Some(
                "No credential was sent, since the description calls this operation public (`security`). \
                 An overlay can mend that."
                    .to_owned(),
            );
        }
        let needed = operation.security.iter().flat_map(|all| all.iter()).map(|requirement| {
            self.settings(requirement.schemes.iter().filter_map(|name| self.scheme(name)), " with ")
        });
        let mut options: IndexSet<_> = needed.filter(|option| !option.is_empty()).collect();
        if options.is_empty() {
            options.extend(self.schemes.iter().map(|scheme| self.settings([scheme], "")));
        }
        if options.is_empty() {
            options.insert(self.setting(None));
        }
        if !self.one_of_several && self.schemes.iter().any(|scheme| scheme.takes_password) {
            options.insert(USER_VARIABLES.to_owned());
        }
        Some(format!(
            "No credential was sent. Whoever runs this server has to set {}. `tollbridge check` lists the ways to log in.",
            Vec::from_iter(options).join(" or ")
        ))
    }

    /// Credentials that operations ask for in vain, once for the whole description.
    pub(super) fn unmet_requirements(&self, description: &Description) -> Vec<Finding> {
        let providers = Providers { list: &self.all, caller: None };
        let (mut unmet, mut partly) = (Unmet::default(), Unmet::default());
        for operation in &description.operations {
            let Security::Best(best) = self.choose(operation, providers) else { continue };
            let mut requirements = operation.security.iter().flat_map(|all| all.iter());
            if !requirements.any(|requirement| self.missing(requirement, providers).next().is_none()) {
                let gap =
                    if providers.chosen(Security::Best(best)).next().is_some() { &mut partly } else { &mut unmet };
                gap.operations += 1;
                gap.schemes.extend(self.missing(best, providers).map(|scheme| scheme.name.as_str()));
            }
        }
        let unmet_requirements =
            [(unmet, "a credential that is not set"), (partly, "more than is set, and only that part is sent")];
        let findings = unmet_requirements.into_iter().filter(|(gap, _)| gap.operations > 0).map(|(gap, what)| {
            let caller = if gap.operations == 1 { "operation asks" } else { "operations ask" };
            let wanted = self.settings(gap.schemes.iter().filter_map(|name| self.scheme(name)), " and ");
            self.warning(format!("{} {caller} for {what}; set {wanted}", gap.operations))
        });
        findings.collect()
    }

    /// Credentials that no operation gets, and those that go where the description says that none is needed.
    pub(super) fn idle_credentials(&self, description: &Description) -> Vec<Finding> {
        let is_sent = |provider: &Provider| {
            let mut sets = self.by_caller.values().chain([&self.default]).map(|list| Providers { list, caller: None });
            sets.any(|set| {
                let mut sent =
                    description.operations.iter().flat_map(|operation| set.chosen(self.choose(operation, set)));
                sent.any(|other| std::ptr::eq(other, provider))
            })
        };
        let idle = self.all.iter().filter(|provider| !description.operations.is_empty() && !is_sent(provider));
        let mut messages: Vec<_> = idle
            .map(|provider| {
                let why = provider.scheme.as_ref().map_or_else(
                    || "all are described as public".to_owned(),
                    |scheme| format!("none asks for `{scheme}` where no other credential fits better"),
                );
                format!(
                    "the credential from {} goes to no operation: {why}; an overlay can mend `security`",
                    provider.origin
                )
            })
            .collect();
        if self.is_mostly_public && !self.all.is_empty() {
            let (public, all) = (count_public(description), description.operations.len());
            messages
                .push(format!("{public} of {all} operations say `security: []`, and get the credential all the same"));
        }
        messages.into_iter().map(|message| self.warning(message)).collect()
    }

    /// For an API that has no credential: the ways to log in that fit its description.
    pub fn ways_to_log_in(&self, config: &Config, api: &Api, description: &Description) -> Vec<Finding> {
        if self.any() {
            return Vec::new();
        }
        let in_file = |form: &str| format!("set `apis.{}.auth.default` to `{{{form}}}`", self.api);
        let with_password = if self.one_of_several {
            in_file("username: NAME, password: PASSWORD")
        } else {
            format!("set {USER_VARIABLES}")
        };
        let of_schemes = description.schemes.iter().filter_map(|scheme| {
            let way = match &scheme.kind {
                _ if has_password_flow(scheme) => format!("has a password flow: {with_password}"),
                SchemeKind::Basic if basic_logins(scheme, config, api, description).is_empty() => {
                    format!("takes a password: {with_password}")
                }
                SchemeKind::OAuth(urls) if urls.client_credentials.is_some() => {
                    format!("has client credentials: {}", in_file("client_id: ID, client_secret: SECRET"))
                }
                SchemeKind::OAuth(urls) if urls.authorization_code.is_some() || urls.discovery.is_some() => {
                    format!(
                        "has a login in the browser: {}, and run `tollbridge login`",
                        in_file("client_id: ID, login: true")
                    )
                }
                _ if is_aws(scheme) => {
                    format!("is an AWS signature: {}", in_file("aws: {region: REGION, service: NAME}"))
                }
                _ => return None,
            };
            Some(format!("the scheme `{}` {way}", scheme.name))
        });
        let of_operations = login_candidates(config, api, description).into_iter().map(|name| {
            let way = if self.one_of_several {
                in_file(&format!("operation: {name}, username: NAME, password: PASSWORD"))
            } else {
                format!("{with_password}, and add --login {name}")
            };
            format!("`{name}` looks like a login: {way}")
        });
        of_schemes.chain(of_operations).map(|way| Finding { severity: Severity::Advice, ..self.warning(way) }).collect()
    }

    /// OAuth clients that will not work, or not safely.
    pub(super) fn oauth_warnings(&self) -> Vec<Finding> {
        let mut faults: Vec<_> = self.logins().filter_map(|login| Some(login.missing()?.to_string())).collect();
        let exposed =
            self.all.iter().filter(|provider| provider.oauth().is_some_and(|client| is_exposed(client.url())));
        faults
            .extend(exposed.map(|provider| format!("{}: the token endpoint is reached without TLS", provider.origin)));
        faults.into_iter().map(|fault| self.warning(fault)).collect()
    }

    pub(super) fn warning(&self, message: String) -> Finding {
        Finding::warning(
            if self.one_of_several { format!("credentials of {}", self.api) } else { "credentials".to_owned() },
            message,
        )
    }

    fn settings<'a>(&self, schemes: impl IntoIterator<Item = &'a Scheme>, between: &str) -> String {
        let setting = |scheme: &Scheme| {
            if scheme.takes_credential {
                self.setting(Some(&scheme.name))
            } else {
                format!("apis.{}.tls.cert", self.api)
            }
        };
        schemes.into_iter().map(setting).collect::<Vec<_>>().join(between)
    }

    fn setting(&self, scheme: Option<&str>) -> String {
        if self.one_of_several {
            format!("apis.{}.auth.{}", self.api, scheme.unwrap_or("default"))
        } else {
            variable(scheme)
        }
    }
}

#[derive(Default)]
struct Unmet<'a> {
    operations: usize,
    schemes: IndexSet<&'a str>,
}

fn is_exposed(url: &Url) -> bool {
    url.scheme() == "http" && !is_loopback(url)
}

fn is_aws(scheme: &SecurityScheme) -> bool {
    let http = if let SchemeKind::Http(name) = &scheme.kind { name } else { "" };
    let text = format!("{} {} {http}", scheme.name, scheme.description).to_ascii_lowercase();
    ["sigv4", "aws4", "aws signature", "amazon signature"].iter().any(|word| text.contains(word))
}
