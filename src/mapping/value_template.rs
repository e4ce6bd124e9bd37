//! Structures whose leaves are filled in. The structure is fixed when the file is read, so no value can change it.

use std::borrow::Cow;
use std::fmt::Display;

use serde_json::{Map, Value};

use super::scope::{Reference, Scope};
use super::source::{At, SourceFile, YamlNode};
use super::template::{MAX_OUTPUT, Template, Usage};
use crate::config::FileError;

#[derive(Debug)]
pub enum ValueTemplate {
    Literal(Value),
    /// Keeps the value's type, and is left out where the value is absent.
    Value(Reference),
    Template(Template),
    /// Parts that always make text.
    Joined(Vec<ValueTemplate>, Usage),
    List(Vec<ValueTemplate>),
    Object(Vec<(String, ValueTemplate)>),
    /// A value, with others set at these paths within it.
    Patched(Box<ValueTemplate>, Vec<(Vec<String>, ValueTemplate)>),
}

/// Why a value or a template could not be filled in at call time.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FillError {
    #[error("`{0}` has no value")]
    NoValue(String),
    #[error("the payload has no place at `/{}`", .0.join("/"))]
    NoSuchPointer(Vec<String>),
    #[error("a template asks a list for `{0}`")]
    NotAnIndex(String),
    #[error("a template's text is past the limit of {} MiB", MAX_OUTPUT >> 20)]
    TooLong,
    #[error("the system gives no random numbers")]
    NoRandomness,
    /// Any other failure, in the words of Handlebars.
    #[error("{0}")]
    Render(String),
}

/// Evaluates one leaf.
type Leaf<'a> = &'a dyn Fn(&ValueTemplate) -> Result<Option<Value>, FillError>;

impl ValueTemplate {
    /// `text` compiles each piece of text in the node. `special` may compile any part of it in another way.
    pub(super) fn of<E: Display>(
        node: &At<YamlNode>,
        source: &SourceFile,
        text: &impl Fn(&str) -> Result<Self, E>,
        special: &impl Fn(&At<YamlNode>) -> Option<Result<Self, FileError>>,
    ) -> Result<Self, FileError> {
        let of = |node| Self::of(node, source, text, special);
        if let Some(compiled) = special(node) {
            return compiled;
        }
        match &node.value {
            YamlNode::Text(leaf) => text(leaf).map_err(|message| source.error(node, message)),
            YamlNode::List(items) => items.iter().map(of).collect::<Result<_, _>>().map(Self::List),
            YamlNode::Map(members) => {
                let members = members.iter().map(|(key, node)| Ok((key.value.clone(), of(node)?)));
                members.collect::<Result<_, _>>().map(Self::Object)
            }
            YamlNode::Null | YamlNode::Bool(_) | YamlNode::Number(_) => Ok(Self::Literal(source.value(node))),
        }
    }

    /// `None` where the whole value is absent.
    pub fn fill(&self, scope: &Scope) -> Result<Option<Value>, FillError> {
        self.build(&|leaf| leaf.leaf(scope))
    }

    /// The members of an object that are present.
    pub fn members(&self, scope: &Scope) -> Result<Map<String, Value>, FillError> {
        Ok(if let Some(Value::Object(members)) = self.fill(scope)? { members } else { Map::new() })
    }

    /// The value, where it is the same at every call.
    pub(super) fn constant(&self) -> Option<Value> {
        if self.reads(&|_| true) { None } else { self.fill(&Scope::new(Map::new())).ok()? }
    }

    /// The arguments that are passed unchanged as a member with one of these names, at any depth.
    pub(super) fn arguments_under(&self, names: &[String]) -> Vec<String> {
        let of_member = |(name, member): &(String, Self)| match member {
            Self::Value(reference) if reference.root() == "args" && names.contains(name) => {
                reference.keys.last().into_iter().cloned().collect()
            }
            _ => member.arguments_under(names),
        };
        match self {
            Self::Object(members) => members.iter().flat_map(of_member).collect(),
            Self::List(items) => items.iter().flat_map(|item| item.arguments_under(names)).collect(),
            _ => Vec::new(),
        }
    }

    /// Like [`Self::fill`], but a leaf that reads a root for which `known` is false shows as it is written.
    pub fn preview(&self, scope: &Scope, known: &dyn Fn(&str) -> bool) -> Option<Value> {
        let leaf = |leaf: &Self| match leaf.leaf(scope) {
            Ok(value) if !leaf.reads(&|root| !known(root)) => Ok(value),
            _ => Ok(Some(leaf.written().into())),
        };
        self.build(&leaf).ok().flatten()
    }

    /// Whether any leaf reads a root of the scope that passes the test.
    pub fn reads(&self, test: &dyn Fn(&str) -> bool) -> bool {
        match self {
            Self::Literal(_) => false,
            Self::Value(reference) => test(reference.root()),
            Self::Template(template) => template.roots().any(test),
            Self::Joined(parts, _) | Self::List(parts) => parts.iter().any(|part| part.reads(test)),
            Self::Object(members) => members.iter().any(|(_, member)| member.reads(test)),
            Self::Patched(base, patches) => base.reads(test) || patches.iter().any(|(_, patch)| patch.reads(test)),
        }
    }

    fn build(&self, leaf: Leaf<'_>) -> Result<Option<Value>, FillError> {
        match self {
            Self::List(items) => items.iter().filter_map(|item| item.build(leaf).transpose()).collect(),
            Self::Object(members) => (members.iter())
                .filter_map(|(key, member)| Some(member.build(leaf).transpose()?.map(|value| (key.clone(), value))))
                .collect(),
            Self::Patched(base, patches) => {
                let mut value = base.build(leaf)?.unwrap_or_default();
                for (path, patch) in patches {
                    let Some(new) = patch.build(leaf)? else { continue };
                    *place(&mut value, path).ok_or_else(|| FillError::NoSuchPointer(path.clone()))? = new;
                }
                Ok(value)
            }
            _ => return leaf(self),
        }
        .map(Some)
    }

    fn leaf(&self, scope: &Scope) -> Result<Option<Value>, FillError> {
        match self {
            Self::Literal(value) => Ok(Some(value.clone())),
            Self::Value(reference) => Ok(scope.get(reference).cloned()),
            Self::Template(template) => template.value(scope),
            Self::Joined(parts, usage) => {
                let text = |part: &Self| match part {
                    Self::Value(reference) => usage.text(scope.get(reference), &reference.written).map(Cow::into_owned),
                    Self::Template(template) => template.render(scope),
                    _ => Ok(part.written()),
                };
                parts.iter().map(text).collect::<Result<String, _>>().map(|text| Some(text.into()))
            }
            Self::List(_) | Self::Object(_) | Self::Patched(..) => self.fill(scope),
        }
    }

    fn written(&self) -> String {
        match self {
            Self::Literal(Value::String(text)) => text.clone(),
            Self::Literal(value) => value.to_string(),
            Self::Value(reference) => format!("{{{{{reference}}}}}"),
            Self::Template(template) => template.to_string(),
            Self::Joined(parts, _) => parts.iter().map(Self::written).collect(),
            _ => String::new(),
        }
    }
}

/// The value at a path. Missing members are made, and `-` is a new last item.
fn place<'a>(root: &'a mut Value, path: &[String]) -> Option<&'a mut Value> {
    path.iter().try_fold(root, |parent, key| match parent {
        Value::Array(items) => {
            if key == "-" {
                items.push(Value::Null);
                return items.last_mut();
            }
            items.get_mut(key.parse::<usize>().ok()?)
        }
        Value::Null | Value::Object(_) => Some(&mut parent[key]),
        _ => None,
    })
}
