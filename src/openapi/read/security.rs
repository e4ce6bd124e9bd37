//! Security schemes and requirements.

use std::sync::Arc;

use super::Reader;
use super::parameters::location_named;
use crate::openapi::document::{Member, Node};
use crate::openapi::{Location, OAuthUrls, Requirement, SchemeKind, SecurityScheme};

pub fn requirements(list: Node<'_>) -> Arc<[Requirement]> {
    let requirements = list.one_or_many().map(|requirement| Requirement {
        schemes: requirement.entries().map(|(name, _)| name).chain(requirement.as_str()).map(Into::into).collect(),
        scopes: requirement.entries().flat_map(|(_, scopes)| Some(scopes).texts()).collect(),
    });
    requirements.collect()
}

impl<'a> Reader<'a> {
    pub(super) fn schemes(&mut self, root: Node<'a>) -> Vec<SecurityScheme> {
        let listed = self.follow(root.get("components")).and_then(|components| components.get("securitySchemes"));
        let listed = self.follow(listed.or(root.get("securityDefinitions")));
        let schemes = listed.each_entry().filter_map(|(name, scheme)| {
            let scheme = self.follow(Some(scheme)).filter(|scheme| scheme.is_object())?;
            let Some(kind) = kind(scheme) else {
                self.warnings.push(format!(
                    "the security scheme `{name}` does not say where its credential goes, and is left out"
                ));
                return None;
            };
            Some(SecurityScheme { name: name.into_owned(), description: scheme.get("description").text(), kind })
        });
        schemes.collect()
    }
}

fn kind(scheme: Node<'_>) -> Option<SchemeKind> {
    let [kind, http, location, name] = scheme.pick(["type", "scheme", "in", "name"]).map(Member::text);
    Some(match (kind.to_ascii_lowercase().as_str(), http.to_ascii_lowercase().as_str()) {
        ("basic", _) | ("http", "basic") => SchemeKind::Basic,
        ("bearer", _) | ("http", "bearer" | "") => SchemeKind::Bearer,
        ("http", _) => SchemeKind::Http(http),
        ("apikey", _) if !name.trim().is_empty() => {
            let location = if location.is_empty() { Location::Header } else { location_named(&location)? };
            SchemeKind::ApiKey { location, name: name.trim().to_owned() }
        }
        ("oauth2" | "openidconnect", _) => {
            // Swagger has one flow, in the scheme itself, and other names for two of them.
            let own = (scheme.get("flow").text().into(), scheme);
            let flows: Vec<_> = scheme.get("flows").each_entry().chain([own]).collect();
            let url = |names: &[&str], key| {
                let mut named = flows.iter().filter(|(name, _)| names.is_empty() || names.contains(&&**name));
                named.find_map(|(_, flow)| Some(flow.get(key)?.as_str()?.into_owned()))
            };
            let code = ["authorizationCode", "accessCode"];
            SchemeKind::OAuth(OAuthUrls {
                client_credentials: url(&["clientCredentials", "application"], "tokenUrl"),
                password: url(&["password"], "tokenUrl"),
                authorization_code: url(&code, "tokenUrl"),
                token: url(&[], "tokenUrl"),
                authorization: url(&code, "authorizationUrl").or_else(|| url(&[], "authorizationUrl")),
                discovery: url(&[], "openIdConnectUrl").or_else(|| url(&[], "oauth2MetadataUrl")),
            })
        }
        ("mutualtls", _) => SchemeKind::MutualTls,
        _ => return None,
    })
}
