//! What a model is told about the APIs as a whole: the server's instructions, and a resource for each.

use std::fmt::Write;

use indexmap::IndexMap;

use super::{Api, Contents, Context, Resource, search};
use crate::catalog::prose::shorten;
use crate::reply::Block;

/// In characters, as are the other lengths.
const MAX_TITLE_LENGTH: usize = 60;
/// The APIs share it between them.
const INSTRUCTIONS_LENGTH: usize = 600;
const MAX_ABOUT_LENGTH: usize = 4000;
const MAX_TAG_LENGTH: usize = 200;
const MAX_TAGS: usize = 100;
const MEDIA_TYPE: &str = "text/markdown";

pub fn instructions(context: &Context) -> String {
    let (apis, mut text) = (context.apis(), String::new());
    for (api, _) in &apis {
        let has_prefix = context.generation.apis().len() > 1;
        let prefix = if has_prefix { format!(" ({}_*)", api.settings.name) } else { String::new() };
        let first_paragraph = about(api).trim().split("\n\n").next().unwrap_or_default();
        let about = shorten(first_paragraph, INSTRUCTIONS_LENGTH / apis.len());
        _ = writeln!(text, "{}", format!("Tools for {}{prefix}. {about}", title(api)).trim_end());
    }
    if context.generation.config().files.is_some() {
        text +=
            "There is a folder of files: give {\"path\": …} to upload one, and `_save` with a path to save a reply.\n";
    }
    if context.generation.is_searched() {
        return search::instructions(&text);
    }
    text + "Give `_select`, a JMESPath expression, to get only the part of a reply that you need."
}

pub fn resources(context: &Context) -> impl Iterator<Item = Resource> {
    context.apis().into_iter().map(|(api, _)| Resource {
        uri: uri(api),
        name: format!("{}_overview", api.settings.name),
        description: Some(format!("What {} covers", title(api))),
        media_type: Some(MEDIA_TYPE.to_owned()),
    })
}

pub fn read(asked: &str, context: &Context) -> Option<Contents> {
    let (api, tools) = context.apis().into_iter().find(|(api, _)| uri(api) == asked)?;
    let mut counts = IndexMap::<&str, usize>::new();
    for tag in tools.iter().flat_map(|tool| &tool.attributes.tags) {
        *counts.entry(tag).or_default() += 1;
    }
    let about = shorten(about(api), MAX_ABOUT_LENGTH);
    let mut text = format!("# {}\n\n{about}\n\nTools: {}\n", title(api), tools.len());
    for (name, count) in counts.into_iter().take(MAX_TAGS) {
        let tag = api.introduction().and_then(|it| it.tags.iter().find(|tag| tag.name == name));
        let about = tag.map(|tag| shorten(&tag.description, MAX_TAG_LENGTH).replace('\n', " ")).unwrap_or_default();
        text.push_str(format!("\n- {name} ({count}) {about}").trim_end());
    }
    Some(Contents { block: Block::Text(text), media_type: Some(MEDIA_TYPE.to_owned()) })
}

fn uri(api: &Api) -> String {
    format!("tollbridge://{}/overview", api.settings.name)
}

fn about(api: &Api) -> &str {
    api.introduction().map_or("", |description| &description.about)
}

pub fn title(api: &Api) -> String {
    let title = api.introduction().map(|description| &description.title).filter(|title| !title.trim().is_empty());
    shorten(title.unwrap_or(&api.settings.name), MAX_TITLE_LENGTH).into_owned()
}
