//! Which of an operation's security requirements is met, and with which providers.

use std::sync::Arc;

use super::assign::has_password_flow;
use super::placement::Placement;
use super::provider::Provider;
use super::{CallerContext, Credentials};
use crate::config::Api;
use crate::openapi::{Description, Operation, Requirement, SchemeKind, SecurityScheme};

/// What is known of a declared scheme.
pub struct Scheme {
    pub name: String,
    pub description: String,
    /// Whether a fixed header or a client certificate meets it.
    pub met_otherwise: bool,
    pub takes_credential: bool,
    pub takes_password: bool,
}

impl Scheme {
    pub fn all_of(description: &Description, api: &Api) -> Vec<Self> {
        let scheme = |scheme: &SecurityScheme| {
            let placement = Placement::of(scheme);
            let in_header =
                placement.as_ref().and_then(Placement::header).is_some_and(|name| api.headers.contains_key(name));
            let met_otherwise = in_header || (scheme.kind == SchemeKind::MutualTls && api.tls.cert.is_some());
            let (name, description) = (scheme.name.clone(), scheme.description.clone());
            Self {
                name,
                description,
                met_otherwise,
                takes_credential: placement.is_some(),
                takes_password: has_password_flow(scheme),
            }
        };
        description.schemes.iter().map(scheme).collect()
    }
}

/// The providers that one caller can use.
#[derive(Clone, Copy)]
pub struct Providers<'a> {
    pub list: &'a [Arc<Provider>],
    /// `None` at load time, when every provider counts as available.
    pub caller: Option<CallerContext<'a>>,
}

#[derive(Clone, Copy)]
pub enum Security<'a> {
    /// The operation is public.
    Public,
    /// The description does not say, as many do not. All the providers go.
    Unspecified,
    /// The requirement that is best met, which may be not at all.
    Best(&'a Requirement),
}

impl<'a> Providers<'a> {
    pub fn available(self) -> impl Iterator<Item = &'a Provider> {
        self.list
            .iter()
            .map(Arc::as_ref)
            .filter(move |provider| self.caller.is_none_or(|caller| provider.is_available(caller)))
    }

    pub fn chosen(self, choice: Security<'a>) -> impl Iterator<Item = &'a Provider> {
        self.available().filter(move |provider| match choice {
            Security::Public => false,
            Security::Unspecified => true,
            Security::Best(requirement) => {
                provider.scheme.as_ref().is_none_or(|name| requirement.schemes.contains(name))
            }
        })
    }
}

pub fn says_public(operation: &Operation) -> bool {
    operation.security.as_deref().is_some_and(<[_]>::is_empty)
}

pub fn count_public(description: &Description) -> usize {
    description.operations.iter().filter(|operation| says_public(operation)).count()
}

impl Credentials {
    pub(super) fn choose<'a>(&self, operation: &'a Operation, providers: Providers<'a>) -> Security<'a> {
        let Some(requirements) = operation.security.as_deref() else { return Security::Unspecified };
        // An empty requirement makes the others optional, and whoever set a credential wants it used.
        let mut names = requirements.iter().flat_map(|requirement| &requirement.schemes).peekable();
        if names.peek().is_none() {
            let is_mistaken = self.is_mostly_public && says_public(operation);
            return if is_mistaken { Security::Unspecified } else { Security::Public };
        }
        if !names.any(|name| self.scheme(name).is_some()) {
            return Security::Unspecified;
        }
        let rank = |requirement: &&'a Requirement| {
            let list = || providers.chosen(Security::Best(requirement));
            let (count, whole) = (list().count(), self.missing(requirement, providers).next().is_none());
            (list().any(|provider| provider.personal), count > 0, whole, count)
        };
        // Of equals, `max_by_key` takes the last.
        requirements.iter().rev().max_by_key(rank).map_or(Security::Public, Security::Best)
    }

    /// The schemes of a requirement that nothing meets.
    pub(super) fn missing<'a>(
        &'a self,
        requirement: &'a Requirement,
        providers: Providers<'a>,
    ) -> impl Iterator<Item = &'a Scheme> {
        let has_provider = move |name| {
            providers.available().any(|provider| provider.scheme.as_ref().is_none_or(|scheme| scheme == name))
        };
        let lacking = requirement.schemes.iter().filter(move |name| !has_provider(*name));
        lacking.filter_map(|name| self.scheme(name)).filter(|scheme| !scheme.met_otherwise)
    }

    pub(super) fn scheme(&self, name: &str) -> Option<&Scheme> {
        self.schemes.iter().find(|scheme| scheme.name == name)
    }
}
