//! A description as the rest of tollbridge sees it, whatever version it was written in.

use std::path::PathBuf;
use std::sync::Arc;

use http::Method;
use serde_json::Value;

use super::{Finding, PathTemplate, Quirks, Schema};
use crate::config::Source;

#[derive(Debug, Default)]
pub struct Description {
    pub title: String,
    pub about: String,
    /// Where it was read from in the end, after any redirect.
    pub source: Option<Source>,
    pub servers: Vec<Server>,
    pub schemes: Vec<SecurityScheme>,
    pub tags: Vec<Tag>,
    pub operations: Vec<Arc<Operation>>,
    pub findings: Vec<Finding>,
    /// The local files that it consists of, including those that are referred to but missing.
    pub files: Vec<PathBuf>,
    /// The bytes of all its files.
    pub size: usize,
    /// A hash of its text, to tell whether a URL has changed.
    pub fingerprint: Option<u64>,
    /// Why its URL could not be read, where it is the last good copy.
    pub outage: Option<String>,
}

/// A URL with its variables filled in. It may be relative, or lack its scheme.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Server(pub String);

#[derive(Debug)]
pub struct Tag {
    pub name: String,
    pub description: String,
}

#[derive(Clone, Debug, Default)]
pub struct Operation {
    pub id: Option<String>,
    pub method: Method,
    /// As the description has it.
    pub path: String,
    pub template: PathTemplate,
    pub summary: String,
    pub description: String,
    pub tags: Vec<String>,
    pub deprecated: bool,
    /// Its own, or else its path's. If empty, the description's apply.
    pub servers: Vec<Server>,
    /// There is one for each variable of the template.
    pub parameters: Vec<Arc<Parameter>>,
    pub body: Option<Body>,
    /// Any one of them will do. `None` where the description does not say, and empty where the operation is public.
    pub security: Option<Arc<[Requirement]>>,
    /// The media types of its successful replies.
    pub produces: Vec<String>,
    /// The schema of its first successful JSON reply.
    pub reply: Option<Schema>,
    /// The declared headers of its replies that are worth showing, in lower case.
    pub reply_headers: Vec<String>,
    pub quirks: Quirks,
}

impl Operation {
    pub fn place(&self) -> String {
        format!("{} {}", self.method, self.path)
    }

    /// About how many bytes it holds. Its schemas only point into the description.
    pub(super) fn size(&self) -> usize {
        let contents = self.body.iter().flat_map(|body| &body.contents);
        let fields =
            contents.flat_map(|content| content.fields.iter().map(|(name, _)| name).chain([&content.media_type]));
        let requirements = self.security.iter().flat_map(|all| all.iter());
        let texts = [&self.summary, &self.description]
            .into_iter()
            .chain(self.id.iter().chain(&self.tags).chain(&self.produces).chain(&self.reply_headers))
            .chain(self.servers.iter().map(|server| &server.0))
            .chain(self.parameters.iter().flat_map(|parameter| [&parameter.name, &parameter.description]))
            .chain(self.body.iter().map(|body| &body.description).chain(fields))
            .chain(requirements.flat_map(|requirement| requirement.schemes.iter().chain(&requirement.scopes)));
        size_of::<Self>() + texts.map(|text| size_of::<String>() + text.len()).sum::<usize>()
    }
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: String,
    pub location: Location,
    pub required: bool,
    pub deprecated: bool,
    pub description: String,
    pub schema: Option<Schema>,
    pub encoding: Encoding,
    /// A path value that keeps its slashes, or a query value that keeps its reserved characters.
    pub allow_reserved: bool,
    /// What is sent where no value is given.
    pub sent_default: Option<Value>,
    pub quirks: Quirks,
}

impl Parameter {
    /// An optional parameter of any type, in the style that its location has by default.
    pub fn new(name: &str, location: Location) -> Self {
        Self {
            name: name.to_owned(),
            location,
            required: location == Location::Path,
            deprecated: false,
            description: String::new(),
            schema: None,
            encoding: Encoding::Styled(Styling::default_in(location)),
            allow_reserved: false,
            sent_default: None,
            quirks: Quirks::default(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Location {
    Path,
    Query,
    /// The whole query string as one value.
    QueryString,
    Header,
    Cookie,
}

impl Location {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Path => "path",
            Self::Query => "query",
            Self::QueryString => "querystring",
            Self::Header => "header",
            Self::Cookie => "cookie",
        }
    }
}

/// How a value is written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Encoding {
    Styled(Styling),
    /// As a document of this media type.
    Media(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Styling {
    pub style: Style,
    pub explode: bool,
}

impl Styling {
    pub fn default_in(location: Location) -> Self {
        match location {
            Location::Path | Location::Header => Self { style: Style::Simple, explode: false },
            Location::Query | Location::QueryString | Location::Cookie => Self { style: Style::Form, explode: true },
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Simple,
    Label,
    Matrix,
    Form,
    SpaceDelimited,
    PipeDelimited,
    TabDelimited,
    DeepObject,
    /// Like `Form`, but without percent-encoding.
    Cookie,
}

#[derive(Clone, Debug)]
pub struct Body {
    pub required: bool,
    pub description: String,
    /// Never empty.
    pub contents: Vec<Content>,
}

/// A body in one media type.
#[derive(Clone, Debug)]
pub struct Content {
    pub media_type: String,
    pub schema: Option<Schema>,
    /// The fields of a form that are not written in the default way.
    pub fields: Vec<(String, Encoding)>,
}

/// Security schemes that are needed together. It is empty where no credential is needed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Requirement {
    pub schemes: Vec<String>,
    pub scopes: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct SecurityScheme {
    pub name: String,
    pub description: String,
    pub kind: SchemeKind,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SchemeKind {
    ApiKey {
        location: Location,
        name: String,
    },
    Basic,
    Bearer,
    /// Another scheme of the `Authorization` header, as the description spells it.
    Http(String),
    /// OAuth 2 or OpenID Connect. The URLs may be relative to the server.
    OAuth(OAuthUrls),
    MutualTls,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OAuthUrls {
    /// The token endpoints of the flows that the scheme declares.
    pub client_credentials: Option<String>,
    pub password: Option<String>,
    pub authorization_code: Option<String>,
    /// That of the first flow, of whatever kind, that has one.
    pub token: Option<String>,
    pub authorization: Option<String>,
    pub discovery: Option<String>,
}
