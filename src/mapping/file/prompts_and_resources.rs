//! Prompts and resources.

use std::path::PathBuf;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::{Compiled, Compiler, format};
use crate::config::file;
use crate::mapping::Block;
use crate::mapping::scope::Names;
use crate::mapping::source::{At, YamlNode};
use crate::mapping::template::Template;
use crate::mapping::{Flow, Message, MessageContent, Output, Plan, Prompt, Resource, ResourceContent, Uri};
use crate::net::media_type::is_well_formed;

const MAX_ATTACHMENT_SIZE: u64 = 8 << 20;

impl Compiler<'_> {
    pub(super) fn prompt(
        &self,
        name: &At<String>,
        prompt: &format::Prompt,
        files: &mut Vec<PathBuf>,
    ) -> Compiled<Prompt> {
        self.check_name(name)?;
        let names = Names::of_arguments(prompt.arguments.iter().map(|argument| argument.name.clone()));
        let messages = match (&prompt.template, &prompt.messages[..]) {
            (Some(text), []) => {
                vec![Message { from_assistant: false, content: MessageContent::Text(self.template(text, &names)?) }]
            }
            (None, messages @ [_, ..]) => {
                messages.iter().map(|message| self.message(message, &names, files)).collect::<Compiled<_>>()?
            }
            _ => return Err(self.source.error(name, format!("`{name}` needs either a `template` or `messages`"))),
        };
        Ok(Prompt {
            name: name.value.clone(),
            place: self.source.place(name),
            description: prompt.description.clone(),
            arguments: prompt.arguments.clone(),
            messages,
        })
    }

    fn message(
        &self,
        message: &At<format::Message>,
        names: &Names,
        files: &mut Vec<PathBuf>,
    ) -> Compiled<Message<Template>> {
        let content = match (&message.template, &message.uri, &message.file) {
            (Some(text), None, None) => MessageContent::Text(self.template(text, names)?),
            (Some(text), Some(uri), None) => {
                MessageContent::Embedded { uri: self.template(uri, names)?, text: self.template(text, names)? }
            }
            (None, None, Some(file)) => MessageContent::File(self.attachment(file, files)?),
            _ => return Err(self.source.error(message, "a message has either a `template` or a `file`")),
        };
        Ok(Message { from_assistant: message.role == format::Role::Assistant, content })
    }

    pub(super) fn resource(
        &self,
        name: &At<String>,
        resource: &format::Resource,
        files: &mut Vec<PathBuf>,
    ) -> Compiled<Resource> {
        self.check_name(name)?;
        let uri = self.source.parse(&resource.uri, Uri::parse)?;
        if let Some(wrong) = resource.media_type.as_ref().filter(|given| !is_well_formed(given)) {
            return Err(self.source.error(name, format!("`{wrong}` is not a media type such as text/plain")));
        }
        let mut only = format::Step {
            id: name.clone(),
            operation: resource.operation.clone(),
            arguments: resource.arguments.clone(),
            request: resource.request.clone(),
            pages: resource.pages.clone(),
            ..format::Step::default()
        };
        if only.operation.is_some() && only.arguments.is_empty() {
            let forwarded = |name: &String| resource.uri.with(YamlNode::Text(format!("{{{{args.[{name}]}}}}")));
            only.arguments.extend(uri.variables.iter().map(|name| (resource.uri.with(name.clone()), forwarded(name))));
        }
        let mut names = Names::of_arguments(uri.variables.clone());
        let steps = self.steps(&only, &resource.steps, resource.error.as_ref(), &mut names)?;
        let is_static = steps.is_empty() && resource.result.is_none();
        let content = match (&resource.template, &resource.file) {
            (None, None) if !steps.is_empty() => {
                let output = self.output(resource.result.as_ref(), &names, &steps)?;
                ResourceContent::Plan(Plan::of(Flow { steps, ..Flow::default() }, output))
            }
            (Some(text), None) if is_static => {
                ResourceContent::Plan(Plan::of(Flow::default(), Output::Text(self.template(text, &names)?)))
            }
            (None, Some(file)) if is_static => ResourceContent::File(self.attachment(file, files)?),
            _ => {
                let message = format!("`{name}` needs one of `operation`, `request`, `steps`, `template` and `file`");
                return Err(self.source.error(name, message));
            }
        };
        let guessed = resource.file.as_ref().and_then(|name| mime_guess::from_path(name.as_str()).first_raw());
        Ok(Resource {
            name: name.value.clone(),
            place: self.source.place(name),
            uri,
            description: resource.description.clone(),
            media_type: resource.media_type.clone().or(guessed.map(str::to_owned)),
            content,
        })
    }

    fn attachment(&self, name: &At<String>, files: &mut Vec<PathBuf>) -> Compiled<Block> {
        let path = self.source.beside(name);
        let data = file::read_up_to(&path, MAX_ATTACHMENT_SIZE)
            .map_err(|error| self.source.error(name, format!("`{name}` cannot be read: {error}")))?
            .ok_or_else(|| {
                self.source.error(name, format!("`{name}` is past the limit of {} MiB", MAX_ATTACHMENT_SIZE >> 20))
            })?;
        let media_type = mime_guess::from_path(&path).first_raw().unwrap_or("application/octet-stream").to_owned();
        let uri = format!("tollbridge://file/{}", utf8_percent_encode(name, NON_ALPHANUMERIC));
        files.push(path);
        Ok(match (media_type.split('/').next(), file::decode(data.clone(), name)) {
            (Some("image"), _) if !media_type.ends_with("+xml") => Block::Image { media_type, data: data.into() },
            (Some("audio"), _) => Block::Audio { media_type, data: data.into() },
            (_, Ok(text)) if media_type != "application/pdf" && !text.contains('\0') => Block::Text(text),
            _ => Block::Resource { uri, media_type, data: data.into() },
        })
    }
}
