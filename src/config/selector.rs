//! Selectors: how an operator names a set of tools.

use std::fmt;

use http::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use super::value::written_as_text;
use super::{Setting, SettingError};
use crate::text::nearest::did_you_mean;

/// What a call does to the service.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Effect {
    Read,
    Additive,
    Destructive,
}

impl Effect {
    /// MCP takes a write for destructive unless it is known not to be.
    pub fn implied_by(method: &Method) -> Self {
        if matches!(method.as_str(), "GET" | "HEAD" | "OPTIONS" | "QUERY") { Self::Read } else { Self::Destructive }
    }

    pub fn is_read(self) -> bool {
        self == Self::Read
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Additive => "additive",
            Self::Destructive => "destructive",
        }
    }
}

/// What a selector sees of a tool or a step.
#[derive(Clone, Debug)]
pub struct ToolAttributes {
    /// The listed name first; then the name without its API's prefix, and before shortening.
    pub names: Vec<String>,
    pub tags: Vec<String>,
    pub method: Option<Method>,
    pub path: Option<String>,
    pub effect: Effect,
}

/// In a glob, `*` stands for any run of characters, and `?` for one.
#[derive(Clone, Debug, PartialEq)]
pub enum Selector {
    Name(WildMatch),
    Tag(WildMatch),
    Path(WildMatch),
    Method(Method),
    Writes,
    Destructive,
}

#[derive(Debug, thiserror::Error)]
#[error("`{selector}` in `{setting}` matches no tool{hint}")]
pub struct UnmatchedSelector {
    setting: String,
    selector: String,
    hint: String,
}

impl Selector {
    pub fn matches(&self, attributes: &ToolAttributes) -> bool {
        match self {
            Self::Name(glob) | Self::Tag(glob) | Self::Path(glob) => {
                self.texts(attributes).iter().any(|text| glob.matches(text))
            }
            Self::Method(method) => attributes.method.as_ref() == Some(method),
            Self::Writes => !attributes.effect.is_read(),
            Self::Destructive => attributes.effect == Effect::Destructive,
        }
    }

    pub fn any_matches(selectors: &[Self], attributes: &ToolAttributes) -> bool {
        selectors.iter().any(|selector| selector.matches(attributes))
    }

    /// A name, tag or path that matches nothing is a typo, and would guard nothing.
    pub fn require_matches<'a>(
        selectors: &[Self],
        setting: &str,
        known: &(impl Iterator<Item = &'a ToolAttributes> + Clone),
    ) -> Result<(), UnmatchedSelector> {
        for selector in selectors {
            let (Self::Name(glob) | Self::Tag(glob) | Self::Path(glob)) = selector else { continue };
            if !known.clone().any(|attributes| selector.matches(attributes)) {
                let texts = known.clone().flat_map(|attributes| selector.texts(attributes)).map(String::as_str);
                let hint = did_you_mean(&glob.to_string(), texts);
                return Err(UnmatchedSelector { setting: setting.to_owned(), selector: selector.to_string(), hint });
            }
        }
        Ok(())
    }

    fn texts<'a>(&self, attributes: &'a ToolAttributes) -> &'a [String] {
        match self {
            Self::Name(_) => &attributes.names,
            Self::Tag(_) => &attributes.tags,
            Self::Path(_) => attributes.path.as_slice(),
            Self::Method(_) | Self::Writes | Self::Destructive => &[],
        }
    }
}

impl Setting for Selector {
    fn parse(text: &str) -> Result<Self, SettingError> {
        let glob = |pattern: &str| WildMatch::new(pattern.trim());
        match (text.trim(), text.trim().split_once(':')) {
            ("", _) => Err(SettingError::Empty("selector")),
            ("writes", _) => Ok(Self::Writes),
            ("destructive", _) => Ok(Self::Destructive),
            (name, None) => Ok(Self::Name(glob(name))),
            (_, Some(("tag", pattern))) => Ok(Self::Tag(glob(pattern))),
            (_, Some(("path", pattern))) => Ok(Self::Path(glob(pattern))),
            (_, Some(("method", name))) => Method::parse(name).map(Self::Method),
            (_, Some((kind, _))) => Err(SettingError::SelectorKind(kind.to_owned())),
        }
    }
}

/// Any method is accepted, except one that is a single typo away from a standard one.
impl Setting for Method {
    fn parse(text: &str) -> Result<Self, SettingError> {
        const METHODS: [&str; 9] = ["GET", "HEAD", "OPTIONS", "QUERY", "POST", "PUT", "PATCH", "DELETE", "TRACE"];
        let name = &text.trim().to_ascii_uppercase();
        let meant = METHODS.iter().find(|known| strsim::damerau_levenshtein(name, known) == 1);
        match (meant, Method::from_bytes(name.as_bytes())) {
            (Some(meant), _) => Err(SettingError::MisspeltMethod { name: name.clone(), meant }),
            (None, Ok(method)) if !name.contains('*') => Ok(method),
            (None, _) => Err(SettingError::malformed(name, "an HTTP method")),
        }
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(glob) => write!(formatter, "{glob}"),
            Self::Tag(glob) => write!(formatter, "tag:{glob}"),
            Self::Path(glob) => write!(formatter, "path:{glob}"),
            Self::Method(method) => write!(formatter, "method:{method}"),
            Self::Writes => formatter.write_str("writes"),
            Self::Destructive => formatter.write_str("destructive"),
        }
    }
}

written_as_text!(Selector, "A glob on a tool's name, tag:GLOB, method:NAME, path:GLOB, writes or destructive.");
