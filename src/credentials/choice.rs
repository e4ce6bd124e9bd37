//! Which of an operation's security requirements is met, and with which keys.

use std::sync::Arc;

use super::key::Key;
use super::placement::Placement;
use super::{Credentials, Who};
use crate::config::Api;
use crate::openapi::{Description, Operation, Requirement, SchemeKind, SecurityScheme};

/// What is known of a declared scheme.
pub struct Scheme {
    pub name: String,
    pub description: String,
    /// Whether a fixed header or a client certificate meets it.
    pub met_otherwise: bool,
    pub takes_key: bool,
}

impl Scheme {
    pub fn all_of(description: &Description, api: &Api) -> Vec<Self> {
        let scheme = |scheme: &SecurityScheme| {
            let placement = Placement::of(scheme);
            let in_header =
                placement.as_ref().and_then(Placement::header).is_some_and(|name| api.headers.contains_key(name));
            let met_otherwise = in_header || (scheme.kind == SchemeKind::MutualTls && api.tls.cert.is_some());
            let (name, description) = (scheme.name.clone(), scheme.description.clone());
            Self { name, description, met_otherwise, takes_key: placement.is_some() }
        };
        description.schemes.iter().map(scheme).collect()
    }
}

/// The keys that one caller can use.
#[derive(Clone, Copy)]
pub struct Keyring<'a> {
    pub keys: &'a [Arc<Key>],
    /// `None` at load time, when every key counts as being at hand.
    pub who: Option<Who<'a>>,
}

#[derive(Clone, Copy)]
pub enum Choice<'a> {
    /// The operation is public.
    Public,
    /// The description does not say, as many do not. All the keys go.
    Unsaid,
    /// The requirement that is best met, which may be not at all.
    Best(&'a Requirement),
}

impl<'a> Keyring<'a> {
    pub fn at_hand(self) -> impl Iterator<Item = &'a Key> {
        self.keys.iter().map(Arc::as_ref).filter(move |key| self.who.is_none_or(|who| key.is_at_hand(who)))
    }

    pub fn chosen(self, choice: Choice<'a>) -> impl Iterator<Item = &'a Key> {
        self.at_hand().filter(move |key| match choice {
            Choice::Public => false,
            Choice::Unsaid => true,
            Choice::Best(requirement) => key.scheme.as_ref().is_none_or(|name| requirement.schemes.contains(name)),
        })
    }
}

impl Credentials {
    pub(super) fn choose<'a>(&self, operation: &'a Operation, keyring: Keyring<'a>) -> Choice<'a> {
        let Some(requirements) = operation.security.as_deref() else { return Choice::Unsaid };
        // An empty requirement makes the others optional, and whoever set a credential wants it used.
        let mut names = requirements.iter().flat_map(|requirement| &requirement.schemes).peekable();
        if names.peek().is_none() {
            return Choice::Public;
        }
        if !names.any(|name| self.scheme(name).is_some()) {
            return Choice::Unsaid;
        }
        let merit = |requirement: &&'a Requirement| {
            let keys = || keyring.chosen(Choice::Best(requirement));
            let (count, whole) = (keys().count(), self.missing(requirement, keyring).next().is_none());
            (keys().any(|key| key.personal), count > 0, whole, count)
        };
        // Of equals, `max_by_key` takes the last.
        requirements.iter().rev().max_by_key(merit).map_or(Choice::Public, Choice::Best)
    }

    /// The schemes of a requirement that nothing meets.
    pub(super) fn missing<'a>(
        &'a self,
        requirement: &'a Requirement,
        keyring: Keyring<'a>,
    ) -> impl Iterator<Item = &'a Scheme> {
        let has_key = move |name| keyring.at_hand().any(|key| key.scheme.as_ref().is_none_or(|scheme| scheme == name));
        let lacking = requirement.schemes.iter().filter(move |name| !has_key(*name));
        lacking.filter_map(|name| self.scheme(name)).filter(|scheme| !scheme.met_otherwise)
    }

    pub(super) fn scheme(&self, name: &str) -> Option<&Scheme> {
        self.schemes.iter().find(|scheme| scheme.name == name)
    }
}
