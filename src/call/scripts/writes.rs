//! The writes of one script, for the person who is asked about the next, and for the model once it has ended.

use std::fmt::Write as _;

use http::StatusCode;
use indexmap::IndexMap;

use crate::text::escape::Escaped;
use crate::text::utf8::prefix;

/// How much of a write's arguments is shown.
const MAX_ARGUMENTS_BYTES: usize = 160;

#[derive(Default)]
pub struct Writes(Vec<Write>);

struct Write {
    tool: String,
    arguments: String,
    fate: Fate,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Fate {
    /// A dry run would have sent this, as curl commands.
    Planned(String),
    UnderWay,
    Answered(StatusCode),
    InDoubt,
    /// It never reached the service.
    NotSent,
}

impl Writes {
    /// Gives the write's index. `arguments` is scrubbed already, since a cut could leave the start of a secret.
    pub fn add(&mut self, tool: &str, arguments: &str, fate: Fate) -> usize {
        let shown = prefix(arguments, MAX_ARGUMENTS_BYTES);
        let arguments = format!("{}{}", Escaped(shown), if shown.len() < arguments.len() { "…" } else { "" });
        self.0.push(Write { tool: tool.to_owned(), arguments, fate });
        self.0.len() - 1
    }

    pub fn settle(&mut self, index: usize, fate: Fate) {
        if let Some(write) = self.0.get_mut(index) {
            write.fate = fate;
        }
    }

    pub fn any_under_way(&self) -> bool {
        self.0.iter().any(|write| write.fate == Fate::UnderWay)
    }

    /// The counts, and then a line for each of the last `max` writes.
    pub fn list(&self, max: usize) -> String {
        let Some(mut text) = self.counts() else { return "No write was sent.".to_owned() };
        let skipped = self.shown().count().saturating_sub(max);
        if skipped > 0 {
            _ = write!(text, " The last {max}:");
        }
        for Write { tool, arguments, fate } in self.shown().skip(skipped) {
            _ = match fate {
                Fate::Planned(curl) => write!(text, "\n# {tool}\n{curl}"),
                Fate::Answered(status) => write!(text, "\n{tool} {arguments}: answered {}", status.as_str()),
                _ => write!(text, "\n{tool} {arguments}: not answered, and may have been carried out"),
            };
        }
        text
    }

    /// For a script that has succeeded: the whole plan of a dry run, or else only the counts.
    pub fn summary(&self) -> Option<String> {
        if self.is_plan() { Some(self.list(usize::MAX)) } else { self.counts() }
    }

    fn counts(&self) -> Option<String> {
        let mut counts = IndexMap::<&str, (usize, usize)>::new();
        for write in self.shown() {
            let (all, failed) = counts.entry(&write.tool).or_default();
            *all += 1;
            *failed += usize::from(
                write.fate == Fate::InDoubt || matches!(write.fate, Fate::Answered(status) if status.as_u16() >= 400),
            );
        }
        let counts = counts.iter().map(|(tool, (all, failed))| match failed {
            0 => format!("{all} × {tool}"),
            _ => format!("{all} × {tool} ({failed} failed)"),
        });
        let heading = if self.is_plan() { "Dry run. Writes that were not sent" } else { "Writes sent" };
        self.shown().next().map(|_| format!("{heading}: {}.", counts.collect::<Vec<_>>().join(", ")))
    }

    fn is_plan(&self) -> bool {
        self.0.iter().any(|write| matches!(write.fate, Fate::Planned(_)))
    }

    fn shown(&self) -> impl Iterator<Item = &Write> {
        self.0.iter().filter(|write| write.fate != Fate::NotSent)
    }
}
