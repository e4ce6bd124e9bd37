//! A reply into a result that fits the budget, and reading on where it did not.

use std::sync::Arc;
use std::time::Instant;

use super::body::{File, structure_in};
use super::kept::{Held, Kept, KeptResults};
use super::outline::{is_hollow, outline};
use super::piece::Piece;
use super::{Block, Body, Notes, Reply, Selection, SelectionError, ToolResult, aside, structured};
use crate::config::Config;
use crate::text::utf8::prefix;

/// The most that a note on trimming, or on a selection's miss, takes of the budget.
const NOTE_ROOM: usize = 1000;
/// Some clients fail a result past 1 MB. A picture up to this size in base64 is shown whole to a model that asks for it.
const LARGEST_PICTURE: usize = 950_000;

/// Cheap to clone.
#[derive(Clone)]
pub struct Shaper {
    budget: usize,
    structured: bool,
    kept: Kept,
}

pub struct Shaped {
    pub result: ToolResult,
    /// Where the text or JSON of a success was trimmed.
    pub oversize: Option<Oversize>,
}

/// What a summary needs.
pub struct Oversize {
    whole: Arc<Body>,
    handle: Option<String>,
    notes: Notes,
}

/// One result in the making.
struct Job {
    shaper: Shaper,
    owner: String,
    whole: Arc<Body>,
    /// That of `whole`, where it is kept already.
    handle: Option<String>,
    selection: Option<Selection>,
    offset: Option<usize>,
    notes: Notes,
    is_error: bool,
}

impl Shaper {
    pub fn new(config: &Config, kept: &KeptResults) -> Self {
        let kept = Kept::new(&config.limits, kept.clone());
        Self { budget: config.result_budget, structured: config.structured, kept }
    }

    /// The selection is not applied to an error, whose body says what went wrong.
    pub async fn shape(&self, reply: Reply, selection: Option<&Selection>, owner: &str) -> Shaped {
        let is_error = reply.is_error();
        let Reply { body, notes, .. } = reply;
        let selection = selection.filter(|_| !is_error && body != Body::Empty).cloned();
        if selection.is_none() && self.fits(&body, &notes) {
            return self.assemble(body, notes, is_error).into();
        }
        let (shaper, owner) = (self.clone(), owner.to_owned());
        let job = aside(move || {
            let labelled_as_text = if let Body::Text(text) = &body { structure_in(text) } else { None };
            let whole = Arc::new(labelled_as_text.map_or(body, Body::Json));
            Job { shaper, owner, whole, handle: None, selection, offset: None, notes, is_error }.run()
        });
        job.await.unwrap_or_else(|| stopping().into())
    }

    /// Reads a kept result: what `selection` picks from it, from `offset` on.
    pub async fn read(
        &self,
        owner: &str,
        handle: &str,
        selection: Option<Selection>,
        offset: Option<usize>,
    ) -> ToolResult {
        let Some(found) = self.kept.find(owner, handle, Instant::now()) else {
            return ToolResult::error(
                "No result with this handle is kept for you. It may have expired, or made room for newer ones. \
                 Fetch the data again, with _select to keep it small.",
            );
        };
        let selection = match (found.select, selection) {
            (None, selection) => Ok(selection),
            (Some(earlier), None) => Selection::parse(&earlier).map(Some),
            (Some(earlier), Some(later)) => Selection::parse(&format!("{earlier} | {}", later.source())).map(Some),
        };
        let job = match selection {
            Ok(selection) => Job {
                shaper: self.clone(),
                owner: owner.into(),
                whole: found.body,
                handle: Some(found.handle),
                selection,
                offset,
                notes: Notes::default(),
                is_error: false,
            },
            Err(error) => return ToolResult::error(format!("The selection {error}.")),
        };
        aside(move || job.run().result).await.unwrap_or_else(stopping)
    }

    /// The number of kept results and their bytes.
    pub fn kept(&self) -> (usize, usize) {
        self.kept.usage(Instant::now())
    }

    fn fits(&self, body: &Body, notes: &Notes) -> bool {
        body.size() + notes.size() <= self.budget || *body == Body::Empty
    }

    fn note_room(&self) -> usize {
        NOTE_ROOM.min(self.budget / 2)
    }

    /// What is left for a piece of the body. Long headers cannot take all of it.
    fn body_room(&self, notes: &Notes) -> usize {
        self.budget.saturating_sub(notes.size() + self.note_room() + 1).max(self.budget / 4)
    }

    fn assemble(&self, body: Body, notes: Notes, is_error: bool) -> ToolResult {
        let is_empty = body.size() == 0;
        let notes = notes.into_text().or_else(|| is_empty.then(|| "The result is empty.".into()));
        let structured = if self.structured && !is_error { structured::content(&body, notes.as_deref()) } else { None };
        let content = (!is_empty).then(|| body.into_block()).into_iter().chain(notes.map(Block::Text)).collect();
        ToolResult { content, is_error, structured }
    }
}

impl Job {
    fn run(mut self) -> Shaped {
        let whole = Arc::clone(&self.whole);
        let Some(selection) = &self.selection else { return self.fit(whole) };
        match whole.pick(selection) {
            Ok(picked) => {
                if is_hollow(picked.root()) {
                    let note = self.second_chance();
                    self.notes.lines.push(format!("The selection picked nothing. {note}"));
                }
                self.fit(Arc::new(Body::Json(picked)))
            }
            Err(error @ SelectionError::NotJson) => {
                self.notes.lines.push(format!("The selection was not applied: it {error}."));
                self.selection = None;
                self.run()
            }
            Err(error) => {
                // A model that took this for a failure of the call would repeat a write.
                let done = if self.handle.is_none() { " The call itself succeeded." } else { "" };
                let message = format!("The selection {error}.{done} {}", self.second_chance());
                self.shaper.assemble(Body::Text(message), self.notes, true).into()
            }
        }
    }

    /// Shows the keys that exist, and keeps the reply, so that another selection needs no other request.
    fn second_chance(&mut self) -> String {
        let keys = self.whole.as_json().map(|json| outline(json.root(), self.shaper.note_room() / 5 * 3));
        let again = self.keep().map(|handle| format!("\nSelect again with read_result and the handle {handle}."));
        format!("The whole reply has this shape: {}{}", keys.unwrap_or_default(), again.unwrap_or_default())
    }

    fn fit(mut self, body: Arc<Body>) -> Shaped {
        let offset = self.offset.unwrap_or_default();
        let asked_for_picture = self.handle.is_some() && self.offset.is_none() && is_showable(&body);
        if (offset == 0 && self.shaper.fits(&body, &self.notes)) || asked_for_picture {
            return self.shaper.assemble(Arc::unwrap_or_clone(body), self.notes, self.is_error).into();
        }
        if let (Body::File(file), None) = (&*body, &self.handle) {
            let description = describe(file, is_showable(&body), self.keep().as_deref());
            return self.shaper.assemble(Body::Text(description), self.notes, self.is_error).into();
        }
        let piece = match Piece::of(&body, offset, self.shaper.body_room(&self.notes)) {
            Ok(piece) => piece,
            Err(past) => return self.shaper.assemble(Body::Text(past.to_string()), self.notes, true).into(),
        };
        if piece.is_last() {
            let subject =
                if piece.path.is_empty() { "the result" } else { prefix(&piece.path, self.shaper.note_room() / 2) };
            self.notes.lines.push(format!("This is the end of {subject}."));
            return self.shaper.assemble(piece.body, self.notes, self.is_error).into();
        }
        let handle = self.keep_selected();
        let mut notes = self.notes.clone();
        notes.lines.push(piece.note(body.size(), handle.as_deref(), self.shaper.note_room()));
        let oversize = (!self.is_error).then_some(Oversize { whole: body, handle, notes: self.notes });
        Shaped { result: self.shaper.assemble(piece.body, notes, self.is_error), oversize }
    }

    fn keep(&mut self) -> Option<String> {
        if self.handle.is_none() {
            self.handle = self.shaper.kept.keep(&self.owner, Held::Whole(Arc::clone(&self.whole)), Instant::now());
        }
        self.handle.clone()
    }

    /// A handle for what the model was shown a piece of, so that the paths and offsets in the note hold for it.
    fn keep_selected(&mut self) -> Option<String> {
        let of = self.keep()?;
        let Some(selection) = &self.selection else { return Some(of) };
        self.shaper.kept.keep(&self.owner, Held::Part { of, select: selection.source().into() }, Instant::now())
    }
}

impl Oversize {
    /// In bytes.
    pub fn size(&self) -> usize {
        self.whole.size()
    }

    /// As much of the result as fits in `room` bytes.
    pub async fn excerpt(&self, room: usize) -> Option<String> {
        let whole = Arc::clone(&self.whole);
        let piece = aside(move || Piece::of(&whole, 0, room)).await?.ok()?;
        let note = piece.extent(self.size(), NOTE_ROOM);
        let is_whole = piece.is_last();
        let Block::Text(text) = piece.body.into_block() else { return None };
        Some(if is_whole { text } else { format!("{text}\n{note}") })
    }

    /// The result with `summary` in the place of its body.
    pub fn summarized(self, summary: &str, shaper: &Shaper) -> ToolResult {
        let summary = prefix(summary, shaper.body_room(&self.notes));
        let note =
            format!("This is a model's summary of a result of {} bytes.{}", self.size(), self.way_to_the_whole());
        let mut notes = self.notes;
        notes.lines.push(note);
        shaper.assemble(Body::Text(summary.into()), notes, false)
    }

    /// A sentence to follow another, where the result is kept.
    pub fn way_to_the_whole(&self) -> String {
        let way = |handle| format!(r#" Read the result itself with read_result {{"handle":"{handle}"}}."#);
        self.handle.as_ref().map(way).unwrap_or_default()
    }
}

impl From<ToolResult> for Shaped {
    fn from(result: ToolResult) -> Self {
        Self { result, oversize: None }
    }
}

fn is_showable(body: &Body) -> bool {
    matches!(body, Body::File(File { viewable: true, .. })) && body.size() <= LARGEST_PICTURE
}

fn describe(file: &File, showable: bool, handle: Option<&str>) -> String {
    let way = match handle {
        Some(handle) if showable => format!(r#"read_result {{"handle":"{handle}"}} shows the picture."#),
        Some(handle) => format!(r#"read_result {{"handle":"{handle}","offset":0}} gives its bytes in pieces."#),
        None => "It is too large to keep.".into(),
    };
    format!(
        "The reply is a file of {} bytes ({}), too large to include. {way}",
        file.data.len(),
        prefix(&file.media_type, 100)
    )
}

fn stopping() -> ToolResult {
    ToolResult::error("The reply arrived, but the server stopped before it could be shown.")
}
