//! Tells a model what there is to search for, in the same space however large or many the APIs are.

use std::cmp::Reverse;

use indexmap::IndexMap;

use crate::call::{Context, overview};
use crate::catalog::Tool;

/// In bytes of JSON. The rest of the 5 KB is the fixed text of the five tools.
const COVERAGE_BUDGET: usize = 1000;
const INTRODUCTION_BUDGET: usize = 500;
const MAX_AREA_LENGTH: usize = 60;

/// A line for each API: its title, and the areas in which the caller has most tools.
pub fn coverage(context: &Context) -> String {
    let apis = context.apis();
    let lines = apis.iter().map(|(api, tools)| {
        let opening = format!("\n{} ({} tools)", overview::title(api), tools.len());
        let budget = (COVERAGE_BUDGET / apis.len()).saturating_sub(size(&opening) + size(": …"));
        let areas = clip(&areas(tools).join(", "), budget);
        if areas.is_empty() { opening } else { format!("{opening}: {areas}") }
    });
    clip(&lines.collect::<String>(), COVERAGE_BUDGET)
}

/// The server's instructions, given what they would say of the APIs in direct mode.
pub fn instructions(introduction: &str) -> String {
    format!(
        "{}\nFind a tool with search_tools, then call it through the tool that its hit names in `call`. Use \
         describe_tool where a hit does not say enough.",
        clip(introduction.trim_end(), INTRODUCTION_BUDGET),
    )
}

/// The largest come first.
fn areas<'a>(tools: &[&'a Tool]) -> Vec<&'a str> {
    let mut counts: IndexMap<&str, usize> = IndexMap::new();
    for area in tools.iter().filter_map(|tool| tool.area()).filter(|area| area.len() <= MAX_AREA_LENGTH) {
        *counts.entry(area).or_default() += 1;
    }
    counts.sort_by_cached_key(|_, count| Reverse(*count));
    counts.into_keys().collect()
}

/// The most bytes that a text takes in JSON, where some encoders escape all that is not ASCII.
fn size(text: &str) -> usize {
    text.chars().map(width).sum()
}

fn width(letter: char) -> usize {
    match letter {
        '"' | '\\' | '\n' => 2,
        ' '..='~' => 1,
        _ => 6 * letter.len_utf16(),
    }
}

/// As much as fits in `budget`, up to a break where there is one, and then `…`.
fn clip(text: &str, budget: usize) -> String {
    let mut used = 0;
    let Some((kept, _)) = text.char_indices().find_map(|(at, letter)| {
        used += width(letter);
        (used > budget).then(|| text.split_at(at))
    }) else {
        return text.to_owned();
    };
    let kept = kept.rsplit_once([',', '.', '\n', '。']).map_or(kept, |(whole, _)| whole);
    if kept.is_empty() { String::new() } else { format!("{kept}…") }
}
