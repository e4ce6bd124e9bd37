//! Which server each operation goes to. It is decided once, at load time, and a credential is never sent on a guess.

mod address;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};

use url::{Origin, Url};

pub use self::address::{Base, strip_user};
use crate::config::{Api, Source};
use crate::openapi::{Description, Finding, Operation, Server, Severity};

const BASE_URL_SETTING: &str = "--base-url (or `base_url`)";

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ServerError {
    #[error("the description names no server URL; say where the service is with {BASE_URL_SETTING}")]
    Missing,
    #[error("the description's server `{0}` is not a whole HTTP URL; say where the service is with {BASE_URL_SETTING}")]
    Incomplete(String),
    #[error("the path of the description's server `{0}` is not known; give the whole URL with {BASE_URL_SETTING}")]
    UnknownPath(String),
    #[error(
        "the description lists several servers, and a credential is not sent on a guess; choose one with {BASE_URL_SETTING}: {}",
        .0.join(", ")
    )]
    Several(Vec<String>),
    #[error(
        "the description came from {from} but names the server {server}, and a credential is not sent on a guess; \
         choose where it goes with {BASE_URL_SETTING}: {server}, {from}"
    )]
    Foreign { from: String, server: String },
    #[error("a reload does not move credentials to a new address ({0}); restart tollbridge if they are to go there")]
    Moved(String),
}

type Choice = Result<Base, ServerError>;

#[derive(Debug)]
pub struct Servers {
    document: Choice,
    /// For operations with servers of their own, by that list.
    own: HashMap<Vec<Server>, Choice>,
    pub findings: Vec<Finding>,
}

impl Servers {
    pub fn choose(api: &Api, description: &Description, has_credentials: bool) -> Result<Self, ServerError> {
        let source = description.source.as_ref().and_then(Source::url);
        // Over a socket the host does not matter.
        let given = api.base_url.clone().or_else(|| api.socket.as_ref().and_then(|_| "http://localhost".parse().ok()));
        let resolver = Resolver {
            source,
            named: named_origin(api, source),
            given: given.map(Base::new),
            base_path: api.base_path.as_deref(),
            has_credentials,
        };
        let listed = resolver.resolve(&description.servers, source);
        let replaces_all = resolver
            .given
            .as_ref()
            .filter(|given| api.base_url.is_none() || !listed.iter().any(|server| server.prefix() == given.prefix()));
        let document = match (replaces_all, &resolver.given) {
            (Some(given), _) => resolver.replaced(given, &description.servers),
            (None, Some(chosen)) => Ok(resolver.rebased(chosen)),
            (None, None) if description.servers.is_empty() => resolver.description_origin(),
            (None, None) => resolver.by_default(&description.servers, source).map(|base| resolver.rebased(&base)),
        };

        let mut servers = Self { document, own: HashMap::new(), findings: Vec::new() };
        for operation in description.operations.iter().filter(|operation| !operation.servers.is_empty()) {
            if !servers.own.contains_key(&operation.servers) {
                let choice = match replaces_all {
                    Some(given) => resolver.replaced(given, &operation.servers),
                    None => resolver.own(&operation.servers, servers.document.as_ref().ok()),
                };
                servers.own.insert(operation.servers.clone(), choice);
            }
        }
        servers.require_usable(api, description)?;
        servers.findings = servers.unreachable(description);
        if let (None, Ok(first), [_, _, ..]) =
            (&resolver.given, &servers.document, resolver.distinct(listed).as_slice())
        {
            let message = format!("calls go to the first of several, {first}; choose another with {BASE_URL_SETTING}");
            servers.findings.push(Finding::warning("servers", message));
        }
        Ok(servers)
    }

    pub fn of(&self, operation: &Operation) -> Result<&Base, &ServerError> {
        let own = if operation.servers.is_empty() { None } else { self.own.get(&operation.servers) };
        own.unwrap_or(&self.document).as_ref()
    }

    pub fn document(&self) -> Option<&Base> {
        self.document.as_ref().ok()
    }

    pub fn origins(&self) -> HashSet<Origin> {
        self.own.values().chain([&self.document]).flatten().map(Base::origin).collect()
    }

    /// A fault in the document's server stops the start if a tool needs it. One in an operation's own server costs
    /// that operation, unless no other is left.
    fn require_usable(&self, api: &Api, description: &Description) -> Result<(), ServerError> {
        let operations = &description.operations;
        let needs_document = operations.iter().any(|operation| operation.servers.is_empty())
            || (operations.is_empty() && !api.mappings.is_empty());
        match (&self.document, operations.first().map(|first| self.of(first))) {
            (Err(error), _) if needs_document => Err(error.clone()),
            (_, Some(Err(error))) if operations.iter().all(|operation| self.of(operation).is_err()) => {
                Err(error.clone())
            }
            _ => Ok(()),
        }
    }

    fn unreachable(&self, description: &Description) -> Vec<Finding> {
        let finding = |operation: &Operation| {
            let error = self.of(operation).err()?;
            Some(Finding::new(Severity::Error, operation.place(), format!("cannot be called: {error}")))
        };
        description.operations.iter().filter_map(|operation| finding(operation)).collect()
    }
}

fn named_origin(api: &Api, source: Option<&Url>) -> Option<Origin> {
    let is_upgrade =
        |named: &Url, to: &Url| to.scheme() == "https" && to.host() == named.host() && to.port() == named.port();
    match (&api.spec, source?) {
        (Some(Source::Url(named)), source) if !is_upgrade(named, source) => Some(named.origin()),
        (_, source) => Some(source.origin()),
    }
}

struct Resolver<'a> {
    /// Where the description came from.
    source: Option<&'a Url>,
    /// The origin that the operator named for the description. A redirect from there is not the operator's choice.
    named: Option<Origin>,
    given: Option<Base>,
    base_path: Option<&'a str>,
    has_credentials: bool,
}

impl Resolver<'_> {
    fn description_origin(&self) -> Choice {
        self.source.ok_or(ServerError::Missing)?;
        let root = self.by_default(&[Server(String::new())], self.source)?;
        Ok(self.rebased(&root))
    }

    /// The choice where the operator has made none.
    fn by_default(&self, servers: &[Server], context: Option<&Url>) -> Choice {
        let choices = self.distinct(self.resolve(servers, context));
        let Some(first) = choices.first() else {
            return Err(servers.first().map_or(ServerError::Missing, |first| ServerError::Incomplete(first.0.clone())));
        };
        if !self.has_credentials {
            return Ok(first.clone());
        }
        // One that cannot be completed may still be the one that the credential is meant for.
        let incomplete = servers.iter().filter(|server| Base::resolve(server, context).is_none());
        let names: Vec<_> =
            choices.iter().map(Base::to_string).chain(incomplete.map(|server| server.0.clone())).collect();
        match &self.named {
            _ if names.len() > 1 => Err(ServerError::Several(names)),
            Some(from) if self.given.is_none() && *from != first.origin() => {
                Err(ServerError::Foreign { from: from.ascii_serialization(), server: first.to_string() })
            }
            _ => Ok(first.clone()),
        }
    }

    /// An operation's own servers. The one that goes with the document's is no guess.
    fn own(&self, servers: &[Server], document: Option<&Base>) -> Choice {
        let context = self.source.filter(|_| self.given.is_none()).or(document.map(Base::url));
        let choices = self.resolve(servers, context);
        let beside: Vec<_> = choices.iter().filter(|own| Some(own.origin()) == document.map(Base::origin)).collect();
        let same = beside.iter().find(|own| Some(own.prefix()) == document.map(Base::prefix));
        match (same, beside.as_slice()) {
            (Some(own), _) | (None, [own]) => Ok((*own).clone()),
            _ => self.by_default(servers, context),
        }
    }

    /// The operator's URL in place of these servers.
    fn replaced(&self, given: &Base, servers: &[Server]) -> Choice {
        let Some(first) = servers.first().filter(|_| given.is_bare() && self.base_path.is_none()) else {
            return Ok(self.rebased(given));
        };
        let is_there =
            |server: &&Server| Base::resolve(server, None).is_some_and(|base| base.origin() == given.origin());
        let there: Vec<_> = servers.iter().filter(is_there).cloned().collect();
        let choices = self.distinct(self.resolve(&there, None));
        if self.has_credentials && choices.len() > 1 {
            return Err(ServerError::Several(choices.iter().map(Base::to_string).collect()));
        }
        let server = there.first().unwrap_or(first);
        given.with_path_of(server, self.source).ok_or_else(|| ServerError::UnknownPath(server.0.clone()))
    }

    fn rebased(&self, base: &Base) -> Base {
        self.base_path.map_or_else(|| base.clone(), |path| base.with_path(path))
    }

    fn resolve(&self, servers: &[Server], context: Option<&Url>) -> Vec<Base> {
        servers.iter().filter_map(|server| Base::resolve(server, context.or(self.source))).collect()
    }

    /// One server under both schemes is one choice: the scheme that the description came by, or else `https`.
    fn distinct(&self, servers: Vec<Base>) -> Vec<Base> {
        let rank = |base: &Base| (Some(base.origin()) == self.source.map(Url::origin), base.url().scheme() == "https");
        let mut distinct = Vec::<Base>::new();
        for server in servers {
            match distinct.iter_mut().find(|earlier| earlier.differs_only_in_scheme(&server)) {
                Some(earlier) if rank(&server) > rank(earlier) => *earlier = server,
                Some(_) => {}
                None => distinct.push(server),
            }
        }
        distinct
    }
}
