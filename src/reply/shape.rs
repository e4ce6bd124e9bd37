//! A reply into a result that fits the budget, and reading on where it did not.

use std::sync::Arc;
use std::time::Instant;

use super::body::{File, structure_in};
use super::find::Finder;
use super::kept::{Kept, KeptResults, Stored};
use super::piece::{Piece, main_part};
use super::result::structured_content;
use super::{Block, Body, Notes, Reply, Selection, SelectionError, ToolResult, run_blocking, table};
use crate::config::Config;
use crate::json::{Json, is_all_null, outline};
use crate::memory::Share;
use crate::text::utf8::prefix;

/// The most that a note on trimming, or on a selection's miss, takes of the budget.
const MAX_NOTE_SIZE: usize = 1000;
/// Some clients fail a result past 1 MB. A picture up to this size in base64 is shown whole to a model that asks for it.
const MAX_IMAGE_SIZE: usize = 950_000;

/// Cheap to clone.
#[derive(Clone)]
pub struct Shaper {
    budget: usize,
    structured: bool,
    kept: Kept,
    /// What selections draw on.
    memory: Share,
}

pub struct Shaped {
    pub result: ToolResult,
    /// Where the text or JSON of a success was trimmed.
    pub oversize: Option<Oversize>,
}

/// What `read_result` asks of a kept result, in the order in which it applies.
#[derive(Default)]
pub struct ReadOptions {
    pub selection: Option<Selection>,
    pub offset: Option<usize>,
    /// Words that a line has to hold.
    pub find: Option<String>,
}

/// What a summary needs.
pub struct Oversize {
    whole: Arc<Body>,
    handle: Option<String>,
    notes: Notes,
}

/// The state of shaping one result, on a blocking thread.
struct Shaping {
    shaper: Shaper,
    owner: String,
    whole: Arc<Body>,
    /// That of `whole`, where it is kept already.
    handle: Option<String>,
    is_csv: bool,
    options: ReadOptions,
    notes: Notes,
    is_error: bool,
}

impl Shaper {
    pub fn new(config: &Config, kept: &KeptResults) -> Self {
        let kept = Kept::new(&config.limits, kept.clone());
        Self { budget: config.result_budget_for(None), structured: config.structured, kept, memory: Share::unlimited() }
    }

    pub fn budget(&self) -> usize {
        self.budget
    }

    pub fn with_budget(&self, budget: usize) -> Self {
        Self { budget, ..self.clone() }
    }

    pub fn drawing_on(self, memory: &Share) -> Self {
        Self { memory: memory.clone(), ..self }
    }

    /// The selection is not applied to an error, whose body says what went wrong. Dropping the future stops it.
    pub async fn shape(&self, reply: Reply, selection: Option<&Selection>, owner: &str) -> Shaped {
        let is_error = reply.is_error();
        let Reply { body, notes, headers, memory, .. } = reply;
        let selection = selection.filter(|_| !is_error && body != Body::Empty);
        if selection.is_none() && self.fits(&body, &notes) {
            return self.assemble(body, notes, is_error).into();
        }
        let (selection, _guard) = selection.map(Selection::cancel_on_drop).unzip();
        let (shaper, owner) = (self.clone(), owner.to_owned());
        let job = run_blocking(move || {
            let _memory = memory;
            let labelled_as_text = if let Body::Text(text) = &body { structure_in(text) } else { None };
            let whole = Arc::new(labelled_as_text.map_or(body, Body::Json));
            let is_csv = whole.is_csv(table::is_labelled(&headers));
            let options = ReadOptions { selection, ..ReadOptions::default() };
            Shaping { shaper, owner, whole, handle: None, is_csv, options, notes, is_error }.run()
        });
        job.await.unwrap_or_else(|| interrupted().into())
    }

    /// Reads a kept result. Dropping the future stops it.
    pub async fn read(&self, owner: &str, handle: &str, options: ReadOptions) -> ToolResult {
        let Some(found) = self.kept.find(owner, handle, Instant::now()) else {
            return ToolResult::error(
                "No result with this handle is kept for you. It may have expired, or made room for newer ones. \
                 Fetch the data again, with _select to keep it small.",
            );
        };
        let selection = match (found.select, options.selection) {
            (None, selection) => Ok(selection),
            (Some(earlier), None) => Selection::parse(&earlier).map(Some),
            (Some(earlier), Some(later)) => Selection::parse(&format!("{earlier} | {}", later.source())).map(Some),
        };
        let (selection, _guard) = match selection {
            Ok(selection) => selection.as_ref().map(Selection::cancel_on_drop).unzip(),
            Err(error) => return ToolResult::error(format!("The selection {error}.")),
        };
        let (shaper, owner, notes) = (self.clone(), owner.into(), Notes::default());
        let (whole, handle, is_csv) = (found.body, Some(found.handle), found.is_csv);
        let options = ReadOptions { selection, ..options };
        let job = Shaping { shaper, owner, whole, handle, is_csv, options, notes, is_error: false };
        run_blocking(move || job.run().result).await.unwrap_or_else(interrupted)
    }

    /// Keeps a body, and gives its handle, unless it is larger than all kept results may be.
    pub fn keep(&self, owner: &str, body: Body) -> Option<String> {
        self.kept.keep(owner, Stored::Whole { body: body.into(), is_csv: false }, Instant::now())
    }

    /// All that a handle stands for.
    pub fn whole(&self, owner: &str, handle: &str) -> Option<Arc<Body>> {
        let found = self.kept.find(owner, handle, Instant::now())?;
        let Some(source) = found.select else { return Some(found.body) };
        let picked = found.body.pick(&Selection::parse(&source).ok()?, found.is_csv, &self.memory);
        Some(Body::Json(picked.ok()?).into())
    }

    pub fn takes_whole(&self, reply: &Reply) -> bool {
        self.fits(&reply.body, &reply.notes)
    }

    /// Keeps a picture that a model can look at, and says how to.
    pub fn offer_picture(&self, body: Body, owner: &str) -> Option<String> {
        let picture = Stored::Whole { body: Some(body).filter(is_displayable)?.into(), is_csv: false };
        Some(format!(
            r#"read_result {{"handle":"{}"}} shows the picture."#,
            self.kept.keep(owner, picture, Instant::now())?
        ))
    }

    pub fn kept_results(&self) -> &Kept {
        &self.kept
    }

    /// The number of kept results and their bytes.
    pub fn kept(&self) -> (usize, usize) {
        self.kept.usage(Instant::now())
    }

    fn fits(&self, body: &Body, notes: &Notes) -> bool {
        body.size() + notes.size() <= self.budget || *body == Body::Empty
    }

    fn note_budget(&self) -> usize {
        MAX_NOTE_SIZE.min(self.budget / 2)
    }

    /// What is left for a piece of the body. Long headers cannot take all of it.
    fn body_budget(&self, notes: &Notes) -> usize {
        self.budget.saturating_sub(notes.size() + self.note_budget() + 1).max(self.budget / 4)
    }

    fn assemble(&self, body: Body, notes: Notes, is_error: bool) -> ToolResult {
        let is_empty = body.size() == 0;
        let notes = notes.into_text().or_else(|| is_empty.then(|| "The result is empty.".into()));
        let structured = if self.structured && !is_error { structured_content(&body, notes.as_deref()) } else { None };
        let content = (!is_empty).then(|| body.into_block()).into_iter().chain(notes.map(Block::Text)).collect();
        ToolResult { content, is_error, structured }
    }
}

impl Shaping {
    fn run(mut self) -> Shaped {
        let whole = Arc::clone(&self.whole);
        let Some(selection) = &self.options.selection else { return self.fit(whole) };
        let mut converted = self.shaper.memory.empty();
        let json = whole.as_json(self.is_csv, &mut converted);
        if self.is_csv && json.is_ok() {
            self.notes
                .lines
                .push("The CSV was read as an array of objects. Each value is a string; see to_number().".into());
        }
        let json = json.as_deref().map_err(Clone::clone);
        match json.clone().and_then(|json| selection.pick_within(json, &self.shaper.memory)) {
            Ok(picked) => {
                if is_all_null(picked.root()) {
                    let note = self.retry_hint(json.ok());
                    self.notes.lines.push(format!("The selection picked nothing. {note}"));
                }
                self.fit(Arc::new(Body::Json(picked)))
            }
            Err(error @ SelectionError::NotJson) => {
                self.notes.lines.push(format!("The selection was not applied: it {error}."));
                self.options.selection = None;
                self.run()
            }
            Err(SelectionError::Cancelled) => interrupted().into(),
            Err(error) => {
                // A model that took this for a failure of the call would repeat a write.
                let done = if self.handle.is_none() { " The call itself succeeded." } else { "" };
                let message = format!("The selection {error}.{done} {}", self.retry_hint(json.ok()));
                self.shaper.assemble(Body::Text(message), self.notes, true).into()
            }
        }
    }

    /// Shows the keys that exist, and keeps the reply, so that another selection needs no other request.
    fn retry_hint(&mut self, json: Option<&Json>) -> String {
        let keys = json.map(|json| outline(json.root(), self.shaper.note_budget() / 5 * 3));
        let again = self.keep().map(|handle| format!("\nSelect again with read_result and the handle {handle}."));
        format!("The whole reply has this shape: {}{}", keys.unwrap_or_default(), again.unwrap_or_default())
    }

    fn fit(mut self, body: Arc<Body>) -> Shaped {
        let offset = self.options.offset.unwrap_or_default();
        if let Some(words) = self.options.find.take() {
            return self.find(&body, &words, offset).into();
        }
        let asked_for_picture = self.handle.is_some() && self.options.offset.is_none() && is_displayable(&body);
        if (offset == 0 && self.shaper.fits(&body, &self.notes)) || asked_for_picture {
            return self.shaper.assemble(Arc::unwrap_or_clone(body), self.notes, self.is_error).into();
        }
        if let (Body::File(file), None) = (&*body, &self.handle) {
            let description = describe(file, is_displayable(&body), self.keep().as_deref());
            return self.shaper.assemble(Body::Text(description), self.notes, self.is_error).into();
        }
        if self.is_csv && self.options.selection.is_none() && offset == 0 {
            self.notes.lines.push("This is CSV. A select reads it as an array of objects.".into());
        }
        let piece = match Piece::of(&body, offset, self.shaper.body_budget(&self.notes)) {
            Ok(piece) => piece,
            Err(past) => return self.shaper.assemble(Body::Text(past.to_string()), self.notes, true).into(),
        };
        if piece.is_last() {
            let subject =
                if piece.path.is_empty() { "the result" } else { prefix(&piece.path, self.shaper.note_budget() / 2) };
            self.notes.lines.push(format!("This is the end of {subject}."));
            return self.shaper.assemble(piece.body, self.notes, self.is_error).into();
        }
        let handle = self.keep_selected();
        let mut notes = self.notes.clone();
        notes.lines.push(piece.note(body.size(), handle.as_deref(), self.shaper.note_budget()));
        let oversize = (!self.is_error).then_some(Oversize { whole: body, handle, notes: self.notes });
        Shaped { result: self.shaper.assemble(piece.body, notes, self.is_error), oversize }
    }

    fn find(mut self, body: &Body, words: &str, offset: usize) -> ToolResult {
        let mut finder = Finder::new(words, self.shaper.body_budget(&self.notes));
        let subject = match body {
            Body::Text(text) => {
                finder.search_text(text, offset);
                String::from("lines")
            }
            Body::Json(json) => {
                let (path, node) = main_part(json.root());
                finder.search_json(node, offset);
                let path = if path.is_empty() { "the result" } else { prefix(&path, self.shaper.note_budget() / 4) };
                format!("parts of {path}")
            }
            Body::Empty | Body::File(_) => {
                return ToolResult::error("`find` searches text and JSON, and this is a file.");
            }
        };
        self.notes.lines.push(match (finder.count, finder.next_offset) {
            (0, _) => format!("No {subject} hold all of these words."),
            (count, None) => format!("Matching {subject}: {count}. Each starts with its offset."),
            (count, Some(next)) => format!(
                "Matching {subject}: {count}. Each starts with its offset. For the rest, repeat this with the offset {next}."
            ),
        });
        self.shaper.assemble(Body::Text(finder.text), self.notes, false)
    }

    fn keep(&mut self) -> Option<String> {
        if self.handle.is_none() {
            let stored = Stored::Whole { body: Arc::clone(&self.whole), is_csv: self.is_csv };
            self.handle = self.shaper.kept.keep(&self.owner, stored, Instant::now());
        }
        self.handle.clone()
    }

    /// A handle for what the model was shown a piece of, so that the paths and offsets in the note hold for it.
    fn keep_selected(&mut self) -> Option<String> {
        let of = self.keep()?;
        let Some(selection) = &self.options.selection else { return Some(of) };
        self.shaper.kept.keep(&self.owner, Stored::Part { of, select: selection.source().into() }, Instant::now())
    }
}

impl Oversize {
    /// In bytes.
    pub fn size(&self) -> usize {
        self.whole.size()
    }

    /// As much of the result as fits in `budget` bytes.
    pub async fn excerpt(&self, budget: usize) -> Option<String> {
        let whole = Arc::clone(&self.whole);
        let piece = run_blocking(move || Piece::of(&whole, 0, budget)).await?.ok()?;
        let note = piece.extent(self.size(), MAX_NOTE_SIZE);
        let is_whole = piece.is_last();
        let Block::Text(text) = piece.body.into_block() else { return None };
        Some(if is_whole { text } else { format!("{text}\n{note}") })
    }

    /// The result with `summary` in the place of its body.
    pub fn summarized(self, summary: &str, shaper: &Shaper) -> ToolResult {
        let summary = prefix(summary, shaper.body_budget(&self.notes));
        let note = format!("This is a model's summary of a result of {} bytes.{}", self.size(), self.handle_hint());
        let mut notes = self.notes;
        notes.lines.push(note);
        shaper.assemble(Body::Text(summary.into()), notes, false)
    }

    /// A sentence to follow another, where the result is kept.
    pub fn handle_hint(&self) -> String {
        let way = |handle| format!(r#" Read the result itself with read_result {{"handle":"{handle}"}}."#);
        self.handle.as_ref().map(way).unwrap_or_default()
    }
}

impl From<ToolResult> for Shaped {
    fn from(result: ToolResult) -> Self {
        Self { result, oversize: None }
    }
}

fn is_displayable(body: &Body) -> bool {
    matches!(body, Body::File(File { viewable: true, .. })) && body.size() <= MAX_IMAGE_SIZE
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

fn interrupted() -> ToolResult {
    ToolResult::error("The reply arrived, but the server stopped before it could be shown.")
}
