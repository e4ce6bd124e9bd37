//! Prompts, and filling them with a client's arguments.

use serde_json::{Map, Value};

use super::template::Template;
use super::{Block, FillError, Scope, uri};
use crate::text::nearest::UnknownName;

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
    pub content: MessageContent<T>,
}

#[derive(Debug)]
pub enum MessageContent<T> {
    Text(T),
    /// Text that is embedded as the resource with this URI.
    Embedded {
        uri: T,
        text: T,
    },
    File(Block),
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum PromptError {
    /// No prompt, or no argument of the prompt, has this name.
    #[error(transparent)]
    Unknown(#[from] UnknownName),
    #[error("the argument `{0}` is required")]
    MissingArgument(String),
    #[error(transparent)]
    Uri(uri::UriError),
    #[error(transparent)]
    Fill(#[from] FillError),
}

impl Prompt {
    pub fn fill(&self, mut arguments: Map<String, Value>) -> Result<Vec<Message<String>>, PromptError> {
        let known = self.arguments.iter().map(|argument| argument.name.as_str());
        if let Some(name) = arguments.keys().find(|name| !known.clone().any(|known| known == *name)) {
            return Err(UnknownName::new("argument", name, known).into());
        }
        arguments.retain(|_, value| !value.is_null());
        if let Some(missing) = self.arguments.iter().find(|one| one.required && !arguments.contains_key(&one.name)) {
            return Err(PromptError::MissingArgument(missing.name.clone()));
        }
        let scope = Scope::new(arguments);
        let fill = |Message { from_assistant, content }: &Message<Template>| {
            let content = match content {
                MessageContent::Text(text) => MessageContent::Text(text.render(&scope)?),
                MessageContent::Embedded { uri: address, text } => MessageContent::Embedded {
                    uri: uri::escaped(&address.render(&scope)?).map_err(PromptError::Uri)?,
                    text: text.render(&scope)?,
                },
                MessageContent::File(block) => MessageContent::File(block.clone()),
            };
            Ok(Message { from_assistant: *from_assistant, content })
        };
        self.messages.iter().map(fill).collect()
    }
}
