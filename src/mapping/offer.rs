//! Prompts and resources.

use serde_json::{Map, Value};

use super::template::Template;
use super::{Plan, Scope, Uri, uri};
use crate::mapping::Block;
use crate::text::nearest::unknown;

#[derive(Debug)]
pub struct Prompt {
    pub name: String,
    /// The `file:line` where it is defined.
    pub place: String,
    pub description: Option<String>,
    pub arguments: Vec<super::file::Argument>,
    pub messages: Vec<Message<Template>>,
}

/// `T` is a template, or the text that it has become.
#[derive(Debug)]
pub struct Message<T> {
    pub from_assistant: bool,
    pub content: Said<T>,
}

#[derive(Debug)]
pub enum Said<T> {
    Text(T),
    /// Text that is embedded as the resource with this URI.
    Embedded {
        uri: T,
        text: T,
    },
    File(Block),
}

impl Prompt {
    pub fn fill(&self, mut arguments: Map<String, Value>) -> Result<Vec<Message<String>>, String> {
        let known = self.arguments.iter().map(|argument| argument.name.as_str());
        if let Some(name) = arguments.keys().find(|name| !known.clone().any(|known| known == *name)) {
            return Err(unknown("argument", name, known));
        }
        arguments.retain(|_, value| !value.is_null());
        if let Some(missing) = self.arguments.iter().find(|one| one.required && !arguments.contains_key(&one.name)) {
            return Err(format!("the argument `{}` is required", missing.name));
        }
        let scope = Scope::new(arguments);
        let fill = |Message { from_assistant, content }: &Message<Template>| {
            let content = match content {
                Said::Text(text) => Said::Text(text.render(&scope)?),
                Said::Embedded { uri: address, text } => {
                    Said::Embedded { uri: uri::escaped(&address.render(&scope)?)?, text: text.render(&scope)? }
                }
                Said::File(block) => Said::File(block.clone()),
            };
            Ok(Message { from_assistant: *from_assistant, content })
        };
        self.messages.iter().map(fill).collect()
    }
}

#[derive(Debug)]
pub struct Resource {
    pub name: String,
    /// The `file:line` where it is defined.
    pub place: String,
    pub uri: Uri,
    pub description: Option<String>,
    pub media_type: Option<String>,
    pub content: ResourceContent,
}

#[derive(Debug)]
pub enum ResourceContent {
    Plan(Plan),
    File(Block),
}
