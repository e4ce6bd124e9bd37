//! What a model is told about the APIs as a whole: the server's instructions, and a resource for each.

use std::fmt::Write;

use indexmap::IndexMap;

use super::{Generation, Resource, search};
use crate::catalog::prose::shorten;
use crate::gate::Caller;
use crate::openapi::Description;

const LONGEST_TITLE: usize = 60;
/// The characters of the instructions that the APIs share between them.
const ROOM: usize = 600;
const LONGEST_ABOUT: usize = 4000;
const MOST_AREAS: usize = 100;

impl Generation {
    pub fn instructions(&self, caller: &Caller) -> String {
        let apis: Vec<_> = self.visible_apis(caller).collect();
        let mut text = String::new();
        for (_, name, description) in &apis {
            let prefix = if self.apis().len() > 1 { format!(" ({name}_*)") } else { String::new() };
            let about = shorten(description.about.trim().split("\n\n").next().unwrap_or_default(), ROOM / apis.len());
            _ = writeln!(text, "{}", format!("Tools for {}{prefix}. {about}", title(name, description)).trim_end());
        }
        if self.is_searched() {
            return search::instructions(&text);
        }
        text + "Give `_select`, a JMESPath expression, to get only the part of a reply that you need."
    }

    pub(super) fn overviews(&self, caller: &Caller) -> impl Iterator<Item = Resource> {
        self.visible_apis(caller).map(|(_, name, description)| Resource {
            uri: uri(name),
            name: format!("{name}_overview"),
            description: Some(format!("What {} covers", title(name, description))),
            media_type: Some("text/markdown".to_owned()),
        })
    }

    pub(super) fn overview(&self, asked: &str, caller: &Caller) -> Option<String> {
        let (place, name, description) = self.visible_apis(caller).find(|(_, name, _)| uri(name) == asked)?;
        let (mut areas, mut count) = (IndexMap::<&str, usize>::new(), 0);
        for tool in self.visible(caller).filter(|tool| tool.api == place) {
            count += 1;
            tool.attributes.tags.iter().for_each(|tag| *areas.entry(tag).or_default() += 1);
        }
        let about = shorten(&description.about, LONGEST_ABOUT);
        let mut text = format!("# {}\n\n{about}\n\nTools: {count}\n", title(name, description));
        for (area, count) in areas.into_iter().take(MOST_AREAS) {
            let about = description.tags.iter().find(|tag| tag.name == area).map(|tag| shorten(&tag.description, 200));
            _ = write!(
                text,
                "\n{}",
                format!("- {area} ({count}) {}", about.unwrap_or_default().replace('\n', " ")).trim_end()
            );
        }
        Some(text)
    }

    /// An API of which the caller may use nothing is not its business.
    pub(super) fn visible_apis(&self, caller: &Caller) -> impl Iterator<Item = (usize, &str, &Description)> {
        let apis = self.config().apis.keys().zip(&self.catalog().apis).enumerate();
        let apis = apis.map(|(place, (name, description))| (place, name.as_str(), &**description));
        apis.filter(|(place, ..)| self.visible(caller).any(|tool| tool.api == *place))
    }
}

fn uri(api: &str) -> String {
    format!("tollbridge://{api}/overview")
}

pub(super) fn title(name: &str, description: &Description) -> String {
    shorten(if description.title.trim().is_empty() { name } else { &description.title }, LONGEST_TITLE).into_owned()
}
