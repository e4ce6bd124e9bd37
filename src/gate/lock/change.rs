//! How one lock differs from another, in words for a reviewer.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::Serialize;

use super::{Entry, Introduction, Lock};

/// A tool, a resource or an introduction that came, went or changed. It displays as one line, with text from a description in it.
#[derive(Clone, Debug, Serialize)]
pub struct Change {
    /// A tool's name, a resource's URI, or `(introduction)`.
    pub name: String,
    pub kind: ChangeKind,
    pub details: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ChangeKind {
    Added,
    Removed,
    Changed,
}

impl ChangeKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Added => "added",
            Self::Removed => "removed",
            Self::Changed => "changed",
        }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} `{}`: {}", self.kind.name(), self.name, self.details)
    }
}

impl Lock {
    pub fn changes_to(&self, later: &Self) -> Vec<Change> {
        let sent = changes(&self.tools, &later.tools).chain(changes(&self.resources, &later.resources));
        sent.chain(changes(&self.introductions, &later.introductions)).collect()
    }
}

/// Something that a lock holds.
trait Locked: PartialEq {
    fn summary(&self) -> String;

    fn differences(&self, later: &Self) -> Vec<String>;
}

fn changes<'a, T: Locked>(
    earlier: &'a BTreeMap<String, T>,
    later: &'a BTreeMap<String, T>,
) -> impl Iterator<Item = Change> {
    paired(earlier, later).filter_map(|(name, before, after)| {
        let (kind, details) = match (before, after) {
            (Some(before), Some(after)) if before == after => return None,
            (Some(before), Some(after)) => (ChangeKind::Changed, before.differences(after).join("; ")),
            (None, after) => (ChangeKind::Added, after?.summary()),
            (before, None) => (ChangeKind::Removed, before?.summary()),
        };
        Some(Change { name: name.clone(), kind, details })
    })
}

impl Locked for Introduction {
    fn summary(&self) -> String {
        format!("{:?}", self.title)
    }

    /// These texts can run to pages, which the file's own diff shows better.
    fn differences(&self, later: &Self) -> Vec<String> {
        let own = [("the title", self.title != later.title), ("the text", self.text != later.text)];
        let own = own.into_iter().filter(|(_, differs)| *differs).map(|(what, _)| format!("{what} differs"));
        let tags = paired(&self.tags, &later.tags).filter(|(_, before, after)| before != after);
        own.chain(tags.map(|(name, ..)| format!("the text of the tag `{name}` differs"))).collect()
    }
}

impl Entry {
    fn requests(&self) -> String {
        match (&self.method, &self.path) {
            (Some(method), Some(path)) => format!("{method} {path}"),
            _ if self.steps.is_empty() => "no request".to_owned(),
            _ => self.steps.join(", "),
        }
    }
}

impl Locked for Entry {
    fn summary(&self) -> String {
        format!("{} ({})", self.requests(), self.effect.name())
    }

    fn differences(&self, later: &Self) -> Vec<String> {
        let mut found = Vec::new();
        let mut compare = |what: &str, text: fn(&Self) -> String| {
            let (before, after) = (text(self), text(later));
            found.extend((before != after).then(|| format!("{what} was {before}, and is {after}")));
        };
        compare("the request", Self::requests);
        compare("the effect", |entry| entry.effect.name().to_owned());
        compare("the list of tags", |entry| format!("[{}]", entry.tags.join(", ")));
        compare("the description", |entry| format!("{:?}", entry.description));
        found.extend(paired(&self.arguments, &later.arguments).filter_map(|(name, before, after)| {
            let how = match (before, after) {
                (None, _) => "is new",
                (_, None) => "is gone",
                _ => (before != after).then_some("has another schema, description or place")?,
            };
            Some(format!("the argument `{name}` {how}"))
        }));
        if found.is_empty() {
            found.push("its title, a shared or output schema, a media type, a server or a step differs".to_owned());
        }
        found
    }
}

/// Each key of either map in order, with its value in each.
fn paired<'a, T>(
    one: &'a BTreeMap<String, T>,
    other: &'a BTreeMap<String, T>,
) -> impl Iterator<Item = (&'a String, Option<&'a T>, Option<&'a T>)> {
    let keys: BTreeSet<_> = one.keys().chain(other.keys()).collect();
    keys.into_iter().map(|key| (key, one.get(key), other.get(key)))
}
